#pragma once

#include <flatir/sim/check/ledger.h>
#include <flatir/sim/machine/launch.h>

#include <vector>

// A launch may start while the one before it still runs. Here that one has ended, so the values are
// right, and the checker compares the accesses as if it had not.
namespace flatir::sim {

struct Touch;

/// What a launch did, for a later one that starts early.
struct EarlierLaunch {
  /// A tensor of the host's may have another device address in each launch.
  struct Buffer {
    const std::byte* data = nullptr;
    u64 bytes = 0;
    u64 address = 0;
  };

  EarlierLaunch(const Launch& ended, Ledger accesses, Dependence dependence);

  Launch launch;
  Ledger accesses;
  /// Whether it let its dependents start. If not, they start after its last thread has exited, but
  /// perhaps before its writes can be seen.
  bool triggers = false;
  std::vector<Buffer> buffers;
};

/// For an access to global memory, which need not have waited for the launches before its own.
void check_against_earlier_launches(const Touch& touch, u64 address, u64 bytes);

}  // namespace flatir::sim
