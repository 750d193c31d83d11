#include <flatir/sim/check/bystanders.h>
#include <flatir/sim/isa/dataflow.h>
#include <flatir/sim/machine/cluster.h>

namespace flatir::sim {

void Bystanders::start() {
  races_.clear();
  const Kernel& kernel = cluster_.launch.kernel;
  if (!kernel.has_conditional_loads) return;
  distances_.assign(cluster_.warps.size(), 0);
  predicated_.assign(cluster_.warps.size() * kernel.code.size(), 0);
  for (Warp& warp : cluster_.warps)
    warp.predicated = &predicated_[warp.index_in_cluster * kernel.code.size()];
}

void Bystanders::note_shuffle(const Warp& warp, const PerLane<u8>& sources) {
  for (const u32 lane : Each(warp.active))
    distances_[warp.index_in_cluster] |= 1U << (lane ^ sources[lane]) % kLanes;
}

LaneMask Bystanders::reach_of(u32 warp, LaneMask lanes) const {
  // Each distance undoes itself and their order is of no account, so one pass finds them all.
  for (const u32 distance : Each(distances_[warp])) {
    for (const u32 lane : Each(lanes)) lanes |= lane_bit(lane ^ distance);
  }
  return lanes;
}

void Bystanders::acquit() {
  std::map<std::pair<u32, LaneMask>, std::vector<bool>> by_reader;
  for (const auto& [race, times] : races_) {
    const LaneMask* const executed = cluster_.warps[race.warp].predicated;
    const LaneMask lanes = reach_of(race.warp, race.lanes);
    const auto ran = [&](u32 pc) { return (executed[pc] & lanes) != 0; };
    std::vector<bool>& acted_on = by_reader[{race.warp, lanes}];
    if (acted_on.empty()) acted_on = loads_acted_on(cluster_.launch.kernel, ran);
    if (!acted_on[race.load])
      cluster_.report.withdraw(Rule::DataRace, race.load, race.write, times);
  }
}

}  // namespace flatir::sim
