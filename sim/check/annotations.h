#pragma once

#include <flatir/sim/machine/report.h>

#include <map>
#include <vector>

namespace flatir::sim {

struct Warp;

/// Checks the promises that a kernel's annotations make, for one block. A card sees an annotation
/// as a comment, so checking one must not order any memory accesses.
class Annotations {
 public:
  /// Each group of `threads` passes the mark equally often, and with the same values in turn.
  /// These return false once they have reported a broken promise.
  bool pass_mark(const Warp& warp, u32 lane, u32 threads, u32 mark, u64 value);
  /// A thread's sources must not overlap the destinations that it has named since its last `done`.
  void add_destination(const Warp& warp, u32 lane, u64 address, u32 bytes);
  bool add_source(const Warp& warp, u32 lane, u64 address, u32 bytes);
  void done(const Warp& warp, u32 lane);

  /// Reports a mark that only some threads of a group have passed.
  void finish(Report& report) const;

 private:
  struct Visit {
    u64 value;
    Site site;
  };
  struct Mark {
    /// Each visit, as recorded by the first thread that made it.
    std::vector<Visit> visits;
    /// For each thread of the group.
    std::vector<u32> counts;
  };

  /// By the mark, the size of the group and its first thread.
  std::map<std::array<u32, 3>, Mark> marks_;
  /// For each thread, the end of each run of bytes by its start. No two runs touch.
  std::map<u32, std::map<u64, u64>> destinations_;
};

}  // namespace flatir::sim
