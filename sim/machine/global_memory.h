#pragma once

#include <flatir/sim/machine/address.h>

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <vector>

namespace flatir::sim {

/// The device's address space. Allocations lie far apart, so a stray access hits none of them.
class GlobalMemory {
 public:
  enum class Residence : u8 {
    Device,
    /// These two have one address for the host and the device.
    Pinned,
    Managed,
    /// The host's own memory.
    Registered,
  };

  struct Allocation {
    u64 address = 0;
    u64 bytes = 0;
    /// Where the simulator reaches it. For pinned and managed memory this is a second mapping, so
    /// the program's own can be protected.
    std::byte* data = nullptr;
    Residence residence = Residence::Device;
    bool writable = true;
    std::shared_ptr<void> storage;

    [[nodiscard]] bool holds(u64 start, u64 size) const {
      return start - address <= bytes && size <= bytes - (start - address);
    }
    [[nodiscard]] std::byte* at(u64 start) const { return data + (start - address); }
    [[nodiscard]] bool is_on_device() const {
      return residence == Residence::Device || residence == Residence::Managed;
    }
    [[nodiscard]] bool is_mapped_twice() const {
      return residence == Residence::Pinned || residence == Residence::Managed;
    }
    /// 0 for device memory.
    [[nodiscard]] u64 host_address() const {
      if (residence == Residence::Registered) return reinterpret_cast<std::uintptr_t>(data);
      return is_mapped_twice() ? address : 0;
    }
  };

  /// Poisoned memory, aligned to 256 bytes.
  std::optional<u64> allocate(u64 bytes, Residence residence = Residence::Device);
  /// Gives the host's memory an address: its own, or else one with the same low 8 bits.
  std::optional<u64> map(void* host, u64 bytes, bool writable, bool keeps_address);
  void release(const Allocation& allocation);

  /// The allocation that an address was derived from, though it may point outside it.
  [[nodiscard]] const Allocation* near(u64 address) const {
    if (!is_device_address(address)) [[unlikely]]
      return near_host_address(address);
    const u64 slot = (address >> kSlotShift) - kFirstGlobalSlot;
    return slot < slots_.size() && slots_[slot].address >> kSlotShift == address >> kSlotShift
               ? &slots_[slot]
               : nullptr;
  }
  /// The allocation that an address points into.
  [[nodiscard]] const Allocation* holding(u64 address) const {
    const Allocation* allocation = near(address);
    return allocation != nullptr && allocation->holds(address, 1) ? allocation : nullptr;
  }
  /// An allocation that overlaps a range of the host's memory.
  [[nodiscard]] const Allocation* mapping_of(const void* host, u64 bytes) const;
  [[nodiscard]] auto allocations() const {
    return slots_ | std::views::filter([](const Allocation& it) { return it.data != nullptr; });
  }

  static constexpr bool is_device_address(u64 address) {
    return address >> kSlotShift >= kFirstGlobalSlot;
  }
  /// The host's memory is all that there is.
  static u64 total_bytes();

 private:
  [[nodiscard]] const Allocation* near_host_address(u64 address) const;
  /// An allocation that has no address gets that of its slot.
  u64 insert(Allocation allocation, u64 low_bits = 0);

  std::vector<Allocation> slots_;
  /// Oldest first.
  std::deque<u64> free_slots_;
  std::map<u64, u64> slots_by_host_address_;
};

}  // namespace flatir::sim
