#pragma once

#include <flatir/sim/machine/address.h>
#include <flatir/sim/machine/warp.h>

#include <cstddef>

namespace flatir::sim {

/// An address operand.
struct Address {
  Reg base;
  u64 offset = 0;
  Window window = Window::Generic;

  /// The generic address that a lane names.
  [[nodiscard]] u64 of(const Warp& warp, u32 lane) const {
    if (base_of(window) != 0)
      return base_of(window) + static_cast<u32>(warp.get(base, lane) + offset);
    return warp.get_bits(base, lane) + offset;
  }
};

/// Whether a generic address lies in a state space.
bool admits(Window window, const Warp& warp, u64 address);

/// What an access needs of its address.
struct Extent {
  u64 bytes = 0;
  u32 alignment = 1;
  bool writes = false;
};

/// The host's memory behind an address. If there is none, faults the cluster and returns null.
std::byte* locate(Warp& warp, u32 lane, Window window, u64 address, Extent extent);

struct Places {
  PerLane<u64> address;
  PerLane<std::byte*> data;
  /// Under the checker: the lanes that leave the shared array which their address came from.
  LaneMask strays = 0;
  const SharedArray* array = nullptr;
};

/// Room for what each lane would store or load.
struct Scratch : Places {
  Scratch() {
    for (u32 lane = 0; lane < kLanes; ++lane) data[lane] = bytes[lane].data();
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  PerLane<std::array<std::byte, 32>> bytes{};
};

/// Under the checker: the shared array that an operand must stay in, if that is known.
const SharedArray* array_of(const Warp& warp, const Address& address);

/// Locates a naturally aligned access for each of the lanes. Returns false after a fault.
bool locate(Warp& warp, LaneMask lanes, const Address& address, u32 bytes, bool writes,
            Places& places);

/// The same for a whole warp, whose lanes are at offsets from the one address that they all name.
bool locate(Warp& warp, const Address& address, const PerLane<u64>& offsets, Extent extent,
            Places& places);

/// Adds an access's global traffic and bank conflicts to its line's counts, if they are kept.
void count_access(const Warp& warp, LaneMask lanes, const PerLane<u64>& addresses, u32 bytes,
                  bool writes);
void count_range(const Warp& warp, u64 address, u64 bytes, bool writes);

}  // namespace flatir::sim
