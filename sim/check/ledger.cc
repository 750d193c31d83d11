#include <flatir/sim/check/ledger.h>

namespace flatir::sim {

void Ledger::add(const Footprint& footprint, Report& report) {
  const auto first_witness = static_cast<u32>(witnesses_.size());
  witnesses_.insert(witnesses_.end(), footprint.witnesses.begin(), footprint.witnesses.end());
  for (const Footprint::Mark& mark : footprint.marks) {
    u32& head = heads_[mark.granule];
    const Entry entry{head, first_witness + mark.witness, mark.bytes, mark.lane,
                      footprint.witnesses[mark.witness].use};
    // One access of each kind stands for the earlier ones, so a list stays short.
    Entry* same = nullptr;
    for (u32 at = head; at != 0; at = entries_[at].next) {
      Entry& earlier = entries_[at];
      if (earlier.use == entry.use && earlier.bytes == entry.bytes) same = &earlier;
      if (earlier.witness < first_witness && (earlier.bytes & entry.bytes) != 0 &&
          earlier.use.conflicts_with(entry.use)) {
        compare(entry, earlier, mark.granule, report);
      }
    }
    if (same != nullptr) {
      same->witness = entry.witness;
      same->lane = entry.lane;
    } else {
      head = static_cast<u32>(entries_.size());
      entries_.push_back(entry);
    }
  }
}

void Ledger::compare(const Entry& later, const Entry& earlier, u64 granule, Report& report) const {
  const Footprint::Witness& a = witnesses_[later.witness];
  const Footprint::Witness& b = witnesses_[earlier.witness];
  // Clusters are added as they finish, so either access may have come first.
  const bool a_first = a.published.ordered <= b.horizon.ordered;
  const bool ordered = a_first || b.published.ordered <= a.horizon.ordered;
  const auto& [first, second] = a_first ? std::tie(a, b) : std::tie(b, a);
  if (ordered && (!first.use.writes || first.published.visible <= second.horizon.visible)) return;

  const Severity severity = ordered ? Severity::Warning : Severity::Error;
  const Kind kind = ordered ? Kind::MissingFence : Kind::Race;
  if (!report.wants(severity, kind, a.pc, b.pc)) return;
  const u64 address = granule * kGranule + first_lane(later.bytes & earlier.bytes);
  const auto party = [&](const Entry& entry) {
    const Footprint::Witness& witness = witnesses_[entry.witness];
    return Report::Party{{witness.cluster, witness.warp, entry.lane, witness.pc, address},
                         witness.use.writes ? "write" : "read"};
  };
  report.add(severity, kind,
             ordered ? "no release and acquire lie between two blocks' accesses to global memory"
                     : "nothing orders two blocks' accesses to global memory",
             {party(a_first ? earlier : later), party(a_first ? later : earlier)});
}

}  // namespace flatir::sim
