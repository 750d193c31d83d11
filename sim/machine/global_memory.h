#pragma once

#include <flatir/sim/machine/address.h>

#include <cstddef>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

namespace flatir::sim {

/// The device's address space. Allocations lie far apart, so a stray access hits none of them.
class GlobalMemory {
 public:
  struct Free {
    void operator()(std::byte* data) const { std::free(data); }
  };

  struct Allocation {
    u64 address = 0;
    u64 bytes = 0;
    std::byte* data = nullptr;
    bool writable = true;
    /// Null for the host's own memory.
    std::unique_ptr<std::byte, Free> owned;

    [[nodiscard]] bool holds(u64 start, u64 size) const {
      return start - address <= bytes && size <= bytes - (start - address);
    }
    [[nodiscard]] std::byte* at(u64 start) const { return data + (start - address); }
  };

  /// Poisoned memory, aligned to 256 bytes.
  std::optional<u64> allocate(u64 bytes);
  /// Gives the host's memory an address with the same low 8 bits.
  std::optional<u64> map(void* host, u64 bytes, bool writable);
  void release(const Allocation& allocation);

  /// The allocation that an address was derived from, though it may point outside it.
  [[nodiscard]] const Allocation* near(u64 address) const {
    const u64 slot = (address >> kSlotShift) - kFirstGlobalSlot;
    return slot < slots_.size() && slots_[slot].data != nullptr ? &slots_[slot] : nullptr;
  }
  /// The mapped allocation that overlaps a range of the host's memory.
  [[nodiscard]] const Allocation* mapping_of(const void* host, u64 bytes) const;
  /// Those that have been released are empty.
  [[nodiscard]] const std::vector<Allocation>& allocations() const { return slots_; }

 private:
  u64 insert(Allocation allocation, u64 low_bits);

  std::vector<Allocation> slots_;
};

}  // namespace flatir::sim
