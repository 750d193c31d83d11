#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/ledger.h>

namespace flatir::sim {
namespace {

/// The bytes for each lane if `next` is the same access by the next lane to the next bytes, or 0.
u32 step_between(const Record* record, const Record& next) {
  if (record == nullptr || next.lanes != record->lanes << 1) return 0;
  if (next.agent != record->agent || next.pc != record->pc || next.use != record->use ||
      next.cluster != record->cluster)
    return 0;
  const auto width =
      static_cast<u32>(std::countr_one(u32{record->bytes} >> first_lane(record->bytes)));
  return next.bytes == u32{record->bytes} << width ? width : 0;
}

/// Whether a store's value is all that its cluster has made of the place.
bool has_sole_value(Use use) { return use.has_value && !use.replaced; }

bool agree(const Stored& a, const Stored& b, u32 bytes) {
  for (const u32 byte : Each(bytes)) {
    if (a[byte] != b[byte]) return false;
  }
  return true;
}

}  // namespace

Footprint Footprint::take(Commons& commons) {
  Footprint footprint;
  // Neighbouring granules mostly have the same few witnesses.
  std::array<std::pair<Record, u32>, 256> recent{};
  const auto witness_of = [&](const Record& record) {
    auto& [known, witness] =
        recent[(record.pc * 37 + static_cast<u32>(record.agent)) % recent.size()];
    if (known.time == 0 || known.agent != record.agent || known.pc != record.pc ||
        known.use != record.use || known.cluster != record.cluster) [[unlikely]] {
      known = record;
      witness = static_cast<u32>(footprint.witnesses.size());
      footprint.witnesses.push_back(
          {record.cluster, record.pc, commons.agents.warp_of(record.agent), record.use});
    }
    return witness;
  };
  commons.memory.cells.clear([&](u64 granule, Cell& cell) {
    const Record* previous = nullptr;
    u32 stored = 0;
    for (const Record& record : cell.records()) {
      // What conflicts with the read of a stored value conflicts with the store.
      if (!record.use.writes && contains(stored, record.bytes)) continue;
      if (record.use.has_value) stored |= record.bytes;
      if (const u32 width = step_between(std::exchange(previous, &record), record)) {
        Stretch& stretch = footprint.marks.back().stretch;
        stretch.bytes |= record.bytes;
        stretch.bytes_per_lane = static_cast<u8>(width);
        continue;
      }
      Mark& mark = footprint.marks.emplace_back();
      mark.granule = granule;
      mark.witness = witness_of(record);
      mark.stretch.bytes = record.bytes;
      mark.stretch.first_lane = static_cast<u8>(first_lane(record.lanes));
      if (record.use.is_row) mark.stretch.bytes_per_lane /= std::popcount(record.lanes);
      if (has_sole_value(record.use)) footprint.values.push_back(commons.memory.values[granule]);
    }
    cell.clear();
  });
  return footprint;
}

void Ledger::compare(const Footprint& footprint, Report& report) const {
  auto next_value = footprint.values.begin();
  for (const Footprint::Mark& mark : footprint.marks) {
    const Footprint::Witness& later = footprint.witnesses[mark.witness];
    const Stored* value = has_sole_value(later.use) ? &*next_value++ : nullptr;
    const auto conflict = [&](Use use, const Site& earlier, u32 both) {
      const bool is_same = value != nullptr && has_sole_value(use) &&
                           agree(*value, *values_.find(mark.granule), both);
      report.add(is_same ? Rule::SameValue : Rule::DataRace, later.pc, earlier.pc, [&] {
        return Report::Account{
            is_same ? "nothing orders several stores of the same value to global memory"
                    : "nothing orders two blocks' accesses to global memory",
            {{site_of(later, mark.stretch, mark.granule, both),
              later.use.writes ? "write" : "read"},
             {earlier, use.writes ? "write" : "read"}}};
      });
    };
    for_each_conflict(mark.granule, mark.stretch.bytes, later.use, conflict);
  }
}

void Ledger::add(const Footprint& footprint) {
  const auto first_witness = static_cast<u32>(witnesses_.size());
  witnesses_.insert(witnesses_.end(), footprint.witnesses.begin(), footprint.witnesses.end());
  auto next_value = footprint.values.begin();
  for (const Footprint::Mark& mark : footprint.marks) {
    const Use use = footprint.witnesses[mark.witness].use;
    remember(heads_[mark.granule], {0, first_witness + mark.witness, mark.stretch, use});
    if (!has_sole_value(use)) continue;
    const Stored& value = *next_value++;
    Stored& held = values_[mark.granule];
    if (mark.stretch.bytes == Cell::kAllBytes) {
      held = value;
    } else {
      for (const u32 byte : Each(mark.stretch.bytes)) held[byte] = value[byte];
    }
  }
}

/// One access of each kind shows a race as well as many do, and keeps the lists short.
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

}  // namespace flatir::sim
