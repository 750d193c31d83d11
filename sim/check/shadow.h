#pragma once

#include <flatir/sim/check/clock.h>

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

namespace flatir::sim {

/// How memory is accessed.
struct Use {
  bool writes : 1 = false;
  /// Atomic, volatile, relaxed, acquiring or releasing. Two such accesses never race.
  bool strong : 1 = false;
  /// By TMA or a tensor core.
  bool async_proxy : 1 = false;
  /// An operation on an mbarrier object.
  bool on_barrier : 1 = false;
  /// A bit for the half of each byte that it leaves alone, if it is of 4-bit elements. The lower
  /// bit is for the lower half.
  u8 spared_half : 2 = 0;

  [[nodiscard]] bool conflicts_with(Use other) const {
    return (writes || other.writes) && !(strong && other.strong) &&
           (spared_half | other.spared_half) != 3;
  }
  friend bool operator==(Use, Use) = default;
};

/// The checker's unit is 16 bytes, or 16 lanes of one column of tensor memory.
inline constexpr u32 kGranule = 16;

/// An earlier access that a later one may conflict with.
struct Record {
  u32 time = 0;
  u32 pc : 24 = 0;
  Use use;
  LaneMask lanes = 0;
  Agent agent{};
  /// A bit for each byte of the granule.
  u16 bytes = 0;

  /// Whether whatever is ordered after the one is ordered after the other.
  [[nodiscard]] bool is_like(const Record& other) const {
    return time == other.time && agent == other.agent && lanes == other.lanes && pc == other.pc;
  }
};

struct Cell {
  std::vector<Record> records;
  /// A bit for each byte that is wholly written, and for each whose lower or upper half is.
  u16 written = 0;
  std::array<u16, 2> halves_written{};
};

/// A sparse array with a value for each granule. Clearing it keeps its memory.
template <class T, u32 PageSize>
class Shadow {
 public:
  struct Page {
    u64 first = 0;
    std::array<T, PageSize> values{};
  };

  T& operator[](u64 granule) {
    const u64 first = granule / PageSize * PageSize;
    Page*& page = recent_[(granule / PageSize * 0x9E3779B97F4A7C15) >> (64 - kRecentBits)];
    if (page == nullptr || page->first != first) page = find(first);
    return page->values[granule - first];
  }

  /// Visits pages in the order of their first use.
  template <class Visit>
  void for_each(Visit visit) {
    for (std::size_t at = 0; at < index_.size(); ++at) {
      for (u32 offset = 0; offset < PageSize; ++offset) {
        visit(pages_[at]->first + offset, pages_[at]->values[offset]);
      }
    }
  }

  template <class Reset>
  void clear(Reset reset) {
    for_each([&](u64, T& value) { reset(value); });
    for (std::size_t at = 0; at < index_.size(); ++at) pages_[at]->first = kUnused;
    index_.clear();
  }

 private:
  static constexpr u32 kRecentBits = 12;
  static constexpr u64 kUnused = 1;

  Page* find(u64 first) {
    const auto [entry, is_new] = index_.try_emplace(first);
    if (is_new) {
      if (index_.size() > pages_.size()) pages_.push_back(std::make_unique<Page>());
      entry->second = pages_[index_.size() - 1].get();
      entry->second->first = first;
    }
    return entry->second;
  }

  std::vector<std::unique_ptr<Page>> pages_;
  std::unordered_map<u64, Page*> index_;
  std::vector<Page*> recent_ = std::vector<Page*>(std::size_t{1} << kRecentBits);
};

}  // namespace flatir::sim
