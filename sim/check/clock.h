#pragma once

#include <flatir/sim/machine/lanes.h>

#include <algorithm>
#include <vector>

namespace flatir::sim {

/// Something whose accesses are ordered among themselves: a warp, or a stream of asynchronous work.
enum class Agent : u16 {};
/// One agent for all other clusters together. Its time counts the strong writes of the whole
/// launch.
inline constexpr Agent kOtherClusters{0};

/// How much of an agent's past is known: all lanes up to one time, and some up to a later one.
///
/// A clock for each thread would cost 32 times as much. Joining two partial epochs credits both
/// sets of lanes with the later time, which can hide a race but never invents one.
struct Epoch {
  u32 all = 0;
  u32 some = 0;
  LaneMask lanes = 0;

  [[nodiscard]] u32 latest() const { return std::max(all, some); }
  /// Which of these lanes' accesses at `time` are not known.
  [[nodiscard]] LaneMask misses(u32 time, LaneMask of) const {
    return time <= all ? 0 : time <= some ? of & ~lanes : of;
  }
  void join(const Epoch& other) {
    all = std::max(all, other.all);
    lanes = (some > all ? lanes : 0) | (other.some > all ? other.lanes : 0);
    some = std::max(some, other.some);
  }
};

class Clock {
 public:
  Epoch operator[](Agent agent) const {
    const auto at = static_cast<std::size_t>(agent);
    return at < epochs_.size() ? epochs_[at] : Epoch{};
  }
  void raise(Agent agent, const Epoch& epoch);
  void join(const Clock& other);
  void clear() { epochs_.clear(); }

 private:
  std::vector<Epoch> epochs_;
};

/// What happens before a thread's next instruction. There is one vector clock for each strength of
/// ordering in the memory model.
struct Knowledge {
  /// Accesses that were executed earlier. A conflict with any other access is a race.
  Clock ordered;
  /// Those of them that are also ordered by a release and an acquire.
  Clock visible;
  /// Those that are also ordered by a proxy fence, for shared and for global memory.
  Clock shared_proxied;
  Clock global_proxied;

  void join(const Knowledge& other) {
    ordered.join(other.ordered);
    join_fenced(other);
  }
  /// Joins every clock but `ordered`.
  void join_fenced(const Knowledge& other) {
    visible.join(other.visible);
    shared_proxied.join(other.shared_proxied);
    global_proxied.join(other.global_proxied);
  }
  void raise(Agent agent, const Epoch& epoch) {
    ordered.raise(agent, epoch);
    visible.raise(agent, epoch);
  }
  void clear() {
    for (Clock* clock : {&ordered, &visible, &shared_proxied, &global_proxied}) clock->clear();
  }
};

}  // namespace flatir::sim
