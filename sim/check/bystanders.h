#pragma once

#include <flatir/sim/machine/lanes.h>

#include <map>
#include <vector>

namespace flatir::sim {

struct Cluster;
struct Warp;

/// Finds the lanes that load a value and never act on it. Triton gives a small tensor to many
/// threads, lets them all load it, and predicates the store on one. The others race with that store
/// in name only.
///
/// That is not known until the cluster ends, so such a race is reported like any other, and
/// withdrawn then. If the kernel faults first, it stands.
class Bystanders {
 public:
  explicit Bystanders(Cluster& cluster) : cluster_(cluster) {}
  void start();

  /// A data race between a write and some lanes of a load that `Instruction::is_conditional`.
  struct Race {
    u32 warp = 0;
    LaneMask lanes = 0;
    u32 load = 0;
    u32 write = 0;

    friend auto operator<=>(const Race&, const Race&) = default;
  };
  void note(const Race& race) { ++races_[race]; }
  /// Each active lane has taken a value from the lane that `sources` names.
  void note_shuffle(const Warp& warp, const PerLane<u8>& sources);
  /// Withdraws the races of lanes that executed nothing that the value could have reached.
  void acquit();

 private:
  /// These lanes, and all that shuffles may have taken their values to.
  [[nodiscard]] LaneMask reach_of(u32 warp, LaneMask lanes) const;

  Cluster& cluster_;
  /// By warp: a bit for each `to ^ from` of the lanes in its shuffles.
  std::vector<u32> distances_;
  /// What each `Warp::predicated` points into.
  std::vector<LaneMask> predicated_;
  /// With how often each was reported.
  std::map<Race, u64> races_;
};

}  // namespace flatir::sim
