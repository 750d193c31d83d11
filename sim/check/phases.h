#pragma once

#include <flatir/sim/check/knowledge.h>
#include <flatir/sim/machine/report.h>

#include <functional>
#include <vector>

namespace flatir::sim {

struct Warp;

/// Some lanes at a barrier.
struct Attendance {
  Site site;
  Moment moment;
};

/// Checks that each operation on an mbarrier falls into the same phase under every schedule.
/// Otherwise the order that the mbarrier gives on this run is an accident.
class Phases {
 public:
  /// The lanes of a moment that are not known to whoever acts.
  using Misses = std::function<LaneMask(const Moment&)>;
  static Misses seen_from(const Warp& warp, LaneMask lanes);

  /// An arrival is about to be counted.
  void arrive(const Warp& warp, const Site& site, const Misses& misses, bool expects_bytes = false);
  /// The lanes make the phase wait for more bytes or copies, without arriving.
  void extend(const Warp& warp, const Attendance& extension);
  /// A copy that reports here is issued.
  void deliver(const Misses& misses);
  /// The lanes have seen the previous phase end.
  void observe(const Warp& warp, const Attendance& wait, bool by_parity);
  /// `arrived` is what the arrivals knew.
  void complete(const Warp& any, const Clock& arrived);

 private:
  void check_start(const Warp& warp, const Site& site, const Misses& misses) const;
  void settle_extensions(const Misses& misses);

  u64 completed_ = 0;
  /// Each warp's first and last wait in this phase, and its first in the one before.
  std::vector<Moment> first_waits_;
  std::vector<Attendance> last_waits_;
  std::vector<Moment> earlier_waits_;
  /// Those that nothing has yet put before the end of the phase.
  std::vector<Attendance> extensions_;
  /// Whether the phase is sure to wait for some bytes.
  bool awaits_bytes_ = false;
};

}  // namespace flatir::sim
