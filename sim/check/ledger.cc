#include <flatir/sim/check/ledger.h>

namespace flatir::sim {

void Ledger::add(const Footprint& footprint, Report& report) {
  const auto first_witness = static_cast<u32>(witnesses_.size());
  witnesses_.insert(witnesses_.end(), footprint.witnesses.begin(), footprint.witnesses.end());
  const auto entry_of = [&](const Footprint::Mark& mark) {
    return Entry{0, first_witness + mark.witness, mark.stretch,
                 footprint.witnesses[mark.witness].use};
  };
  // Compare with the other clusters first and record afterwards, because the cluster has already
  // checked its accesses against each other.
  for (const Footprint::Mark& mark : footprint.marks) {
    const Entry entry = entry_of(mark);
    for (u32 at = heads_[mark.granule]; at != 0; at = entries_[at].next) {
      const Entry& earlier = entries_[at];
      if ((earlier.stretch.bytes & entry.stretch.bytes) != 0 &&
          earlier.use.conflicts_with(entry.use))
        compare(entry, earlier, mark.granule, report);
    }
  }
  for (const Footprint::Mark& mark : footprint.marks)
    remember(heads_[mark.granule], entry_of(mark));
}

/// Only the latest access of each kind is kept, so that the lists stay short.
void Ledger::remember(u32& head, const Entry& entry) {
  for (u32 at = head; at != 0; at = entries_[at].next) {
    Entry& earlier = entries_[at];
    if (earlier.use != entry.use || earlier.stretch.bytes != entry.stretch.bytes) continue;
    earlier = {earlier.next, entry.witness, entry.stretch, entry.use};
    return;
  }
  entries_.push_back({head, entry.witness, entry.stretch, entry.use});
  head = static_cast<u32>(entries_.size() - 1);
}

void Ledger::compare(const Entry& later, const Entry& earlier, u64 granule, Report& report) const {
  const Footprint::Witness& a = witnesses_[later.witness];
  const Footprint::Witness& b = witnesses_[earlier.witness];
  // Clusters are added as they finish, so either access may have come first.
  const bool a_first = a.published.ordered <= b.horizon.ordered;
  const bool ordered = a_first || b.published.ordered <= a.horizon.ordered;
  const auto& [first, second] = a_first ? std::tie(a, b) : std::tie(b, a);
  if (ordered && (!first.use.writes || first.published.visible <= second.horizon.visible)) return;

  const u32 byte = first_lane(later.stretch.bytes & earlier.stretch.bytes);
  const auto party = [&](const Entry& entry) {
    const Footprint::Witness& witness = witnesses_[entry.witness];
    return Report::Party{{witness.cluster, witness.warp, entry.stretch.lane_at(byte), witness.pc,
                          granule * kGranule + byte},
                         witness.use.writes ? "write" : "read"};
  };
  report.add(ordered ? Rule::ReleaseAcquire : Rule::DataRace, a.pc, b.pc, [&] {
    return Report::Account{
        ordered ? "no release and acquire lie between two blocks' accesses to global memory"
                : "nothing orders two blocks' accesses to global memory",
        {party(a_first ? earlier : later), party(a_first ? later : earlier)}};
  });
}

}  // namespace flatir::sim
