#pragma once

#include <flatir/sim/check/timeline.h>
#include <flatir/sim/machine/access.h>

#include <map>

namespace flatir::sim {

/// The device memory that no finished work has written. Its poison is NaN, which a test of the form
/// `fabs(a - b) > tolerance` lets through, so a program's own checks may not see that it was used.
class FreshMemory {
 public:
  void add(Interval interval) { ends_[interval.start] = interval.end; }
  void remove(Interval interval);

  /// For the active lanes' access of `bytes`, a bit for each byte of the elements that still hold
  /// poison and that the running cluster has not written either. Nothing if there are none.
  [[nodiscard]] std::optional<PerLane<u32>> met_by(const Warp& warp, const Places& places,
                                                   u32 bytes, u32 element_bytes) const;

 private:
  [[nodiscard]] bool meets(Interval interval) const;

  /// By their starts. They lie apart.
  std::map<u64, u64> ends_;
};

}  // namespace flatir::sim
