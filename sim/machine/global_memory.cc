#include <flatir/sim/machine/global_memory.h>

#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace flatir::sim {
namespace {

/// An allocation starts a quarter of the way into its slot, and may fill half of it.
constexpr u64 kMargin = u64{1} << (kSlotShift - 2);
constexpr u64 kMaxBytes = 2 * kMargin;

u64 physical_bytes() {
  return static_cast<u64>(sysconf(_SC_PHYS_PAGES)) * static_cast<u64>(sysconf(_SC_PAGESIZE));
}

}  // namespace

std::optional<u64> GlobalMemory::allocate(u64 bytes) {
  // Poisoning touches every page, so overcommitted memory would end the process.
  if (bytes > std::min(kMaxBytes, physical_bytes())) return std::nullopt;
  auto* data = static_cast<std::byte*>(std::malloc(std::max<u64>(bytes, 1)));
  if (data == nullptr) return std::nullopt;
  std::memset(data, kPoison, bytes);
  return insert({.bytes = bytes, .data = data, .owned{data, Free{}}}, 0);
}

std::optional<u64> GlobalMemory::map(void* host, u64 bytes, bool writable) {
  if (bytes > kMaxBytes) return std::nullopt;
  return insert({.bytes = bytes, .data = static_cast<std::byte*>(host), .writable = writable},
                reinterpret_cast<std::uintptr_t>(host) & 0xFF);
}

void GlobalMemory::release(const Allocation& allocation) {
  slots_[(allocation.address >> kSlotShift) - kFirstGlobalSlot] = {};
}

const GlobalMemory::Allocation* GlobalMemory::mapping_of(const void* host, u64 bytes) const {
  const auto start = reinterpret_cast<std::uintptr_t>(host);
  for (const Allocation& slot : slots_) {
    const auto mapped = reinterpret_cast<std::uintptr_t>(slot.data);
    if (!slot.owned && start < mapped + slot.bytes && mapped < start + bytes) return &slot;
  }
  return nullptr;
}

u64 GlobalMemory::insert(Allocation allocation, u64 low_bits) {
  const auto index =
      static_cast<u64>(std::ranges::find(slots_, nullptr, &Allocation::data) - slots_.begin());
  if (index == slots_.size()) slots_.emplace_back();
  allocation.address = ((kFirstGlobalSlot + index) << kSlotShift) + kMargin + low_bits;
  slots_[index] = std::move(allocation);
  return slots_[index].address;
}

}  // namespace flatir::sim
