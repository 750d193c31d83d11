#include <flatir/sim/machine/global_memory.h>
#include <flatir/support/descriptor.h>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace flatir::sim {
namespace {

/// An allocation starts a quarter of the way into its slot, and may fill half of it.
constexpr u64 kMargin = u64{1} << (kSlotShift - 2);
constexpr u64 kMaxBytes = 2 * kMargin;
/// The gap after memory whose address is the host's too.
constexpr u64 kHostMargin = u64{1} << 24;
/// This many slots stay empty after their release, so that a use after free finds nothing there.
constexpr std::size_t kQuarantine = 1024;

/// Maps fresh memory for the program, and again for the simulator, with a gap after each.
bool map_twice(GlobalMemory::Allocation& allocation) {
  const u64 half = round_up(allocation.bytes, kHostMargin) + kHostMargin;
  void* const start = ::mmap(nullptr, 2 * half, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return false;
  allocation.storage = {start, [half](void* it) { ::munmap(it, 2 * half); }};
  allocation.address = reinterpret_cast<std::uintptr_t>(start);
  allocation.data = static_cast<std::byte*>(start) + half;

  const Descriptor file(::memfd_create("flatir", MFD_CLOEXEC));
  const auto map_at = [&](void* place) {
    return ::mmap(place, allocation.bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                  file.number(), 0) == place;
  };
  return ::ftruncate(file.number(), static_cast<off_t>(allocation.bytes)) == 0 && map_at(start) &&
         map_at(allocation.data);
}

}  // namespace

u64 GlobalMemory::total_bytes() {
  return static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * static_cast<u64>(sysconf(_SC_PAGESIZE));
}

std::optional<u64> GlobalMemory::allocate(u64 bytes, Residence residence) {
  // Poisoning touches every page, so overcommitted memory would end the process.
  static const u64 limit = std::min(kMaxBytes, total_bytes());
  if (bytes > limit) return std::nullopt;
  Allocation allocation{.bytes = bytes, .residence = residence};
  if (allocation.is_mapped_twice()) {
    if (!map_twice(allocation)) return std::nullopt;
  } else {
    allocation.storage = {std::malloc(std::max<u64>(bytes, 1)), [](void* it) { std::free(it); }};
    allocation.data = static_cast<std::byte*>(allocation.storage.get());
    if (allocation.data == nullptr) return std::nullopt;
  }
  std::memset(allocation.data, kPoison, bytes);
  return insert(std::move(allocation));
}

std::optional<u64> GlobalMemory::map(void* host, u64 bytes, bool writable, bool keeps_address) {
  if (bytes > kMaxBytes) return std::nullopt;
  const u64 address = reinterpret_cast<std::uintptr_t>(host);
  return insert({.address = keeps_address ? address : 0,
                 .bytes = bytes,
                 .data = static_cast<std::byte*>(host),
                 .residence = Residence::Registered,
                 .writable = writable},
                address & 0xFF);
}

void GlobalMemory::release(const Allocation& allocation) {
  slots_by_host_address_.erase(allocation.host_address());
  slots_[free_slots_.emplace_back(&allocation - slots_.data())] = {};
}

const GlobalMemory::Allocation* GlobalMemory::mapping_of(const void* host, u64 bytes) const {
  const u64 start = reinterpret_cast<std::uintptr_t>(host);
  const auto after = slots_by_host_address_.lower_bound(start + bytes);
  if (after == slots_by_host_address_.begin()) return nullptr;
  const auto [address, slot] = *std::prev(after);
  return start < address + slots_[slot].bytes ? &slots_[slot] : nullptr;
}

const GlobalMemory::Allocation* GlobalMemory::near_host_address(u64 address) const {
  const auto after = slots_by_host_address_.upper_bound(address);
  if (after == slots_by_host_address_.begin()) return nullptr;
  const Allocation& before = slots_[std::prev(after)->second];
  // What follows registered memory is any other memory of the host's.
  const u64 reach = before.bytes + (before.is_mapped_twice() ? kHostMargin : 0);
  return address - before.address < reach ? &before : nullptr;
}

u64 GlobalMemory::insert(Allocation allocation, u64 low_bits) {
  u64 slot = slots_.size();
  if (free_slots_.size() > kQuarantine) {
    slot = free_slots_.front();
    free_slots_.pop_front();
  } else {
    slots_.emplace_back();
  }
  if (allocation.address == 0)
    allocation.address = ((kFirstGlobalSlot + slot) << kSlotShift) + kMargin + low_bits;
  if (const u64 host = allocation.host_address()) slots_by_host_address_[host] = slot;
  slots_[slot] = std::move(allocation);
  return slots_[slot].address;
}

}  // namespace flatir::sim
