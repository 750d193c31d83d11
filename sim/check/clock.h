#pragma once

#include <flatir/sim/machine/lanes.h>

#include <memory>
#include <span>

namespace flatir::sim {

/// Something whose accesses are ordered among themselves, lane by lane: a warp, or a stream of
/// asynchronous work.
enum class Agent : u16 {};

/// What some lanes of an agent did at one time. Times count from 1.
struct Moment {
  u32 cluster = 0;
  Agent agent{};
  u32 time = 0;
  LaneMask lanes = kAllLanes;

  friend bool operator==(const Moment&, const Moment&) = default;
};

/// A vector clock with a time for every thread of a launch.
///
/// Three things keep it small. Lanes that are known up to the same time share an entry. A cluster
/// that is not known takes no room. And copies share what they have in common, so that passing on
/// what a thousand blocks did costs little more than passing on what one did.
class Clock {
 public:
  /// The lanes of the moment that are not known.
  [[nodiscard]] LaneMask misses(const Moment& moment) const;
  [[nodiscard]] bool knows(const Moment& moment) const { return misses(moment) == 0; }
  [[nodiscard]] bool knows_a_lane(const Moment& moment) const {
    return misses(moment) != moment.lanes;
  }
  /// By agent, the time up to which all its lanes are known. Valid until the clock changes.
  [[nodiscard]] std::span<const u32> whole_times(u32 cluster) const;
  [[nodiscard]] bool empty() const { return home_ == nullptr; }

  void raise(const Moment& moment);
  void join(const Clock& other) {
    if (!other.empty() && *this != other) absorb(other);
  }

  /// Whether one is a copy of the other. Joining a clock that knows as much or more makes a copy.
  friend bool operator==(const Clock&, const Clock&) = default;

  struct Times;
  struct Tree;

 private:
  [[nodiscard]] const Times* times_of(u32 cluster) const;
  void absorb(const Clock& other);
  void move_home(u32 cluster);

  /// The cluster that was heard of last, which overrides its entry in the tree.
  std::shared_ptr<Times> home_;
  std::shared_ptr<const Tree> others_;
};

}  // namespace flatir::sim
