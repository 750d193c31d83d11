#include <flatir/sim/check/bystanders.h>
#include <flatir/sim/isa/dataflow.h>
#include <flatir/sim/machine/cluster.h>

namespace flatir::sim {

void Bystanders::start() {
  races_.clear();
  const Kernel& kernel = cluster_.launch.kernel;
  if (!kernel.has_conditional_loads) return;
  predicated_.assign(cluster_.warps.size() * kernel.code.size(), 0);
  for (Warp& warp : cluster_.warps)
    warp.predicated = &predicated_[warp.index_in_cluster * kernel.code.size()];
}

void Bystanders::acquit() {
  std::map<std::pair<u32, LaneMask>, std::vector<bool>> by_reader;
  for (const auto& [race, times] : races_) {
    const LaneMask* const executed = cluster_.warps[race.warp].predicated;
    const auto ran = [&](u32 pc) { return (executed[pc] & race.lanes) != 0; };
    std::vector<bool>& acted_on = by_reader[{race.warp, race.lanes}];
    if (acted_on.empty()) acted_on = loads_acted_on(cluster_.launch.kernel, ran);
    if (!acted_on[race.load])
      cluster_.report.withdraw(Rule::DataRace, race.load, race.write, times);
  }
}

}  // namespace flatir::sim
