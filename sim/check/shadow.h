#pragma once

#include <flatir/sim/machine/lanes.h>

#include <array>
#include <memory>
#include <unordered_map>
#include <vector>

namespace flatir::sim {

/// The checker's unit is 16 bytes, or 16 lanes of one column of tensor memory.
inline constexpr u32 kGranule = 16;

/// A bit for each of some bytes, which lie in one granule.
constexpr u16 granule_mask(u64 address, u64 bytes) {
  return static_cast<u16>(((1U << bytes) - 1) << address % kGranule);
}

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
    Page*& page = recent_[slot_of(granule)];
    if (page == nullptr || page->first != first) page = page_at(first);
    return page->values[granule - first];
  }

  /// Null if the granule's page has not been used.
  [[nodiscard]] const T* find(u64 granule) const {
    const u64 first = granule / PageSize * PageSize;
    const Page* page = recent_[slot_of(granule)];
    if (page == nullptr || page->first != first) {
      const auto found = index_.find(first);
      if (found == index_.end()) return nullptr;
      page = found->second;
    }
    return &page->values[granule - first];
  }

  /// `visit` gets each granule of the pages in use, and its value.
  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t at = 0; at < index_.size(); ++at) {
      for (u32 offset = 0; offset < PageSize; ++offset)
        visit(pages_[at]->first + offset, pages_[at]->values[offset]);
    }
  }

  /// `reset` gets each granule and its value, by pages in the order of their first use.
  template <class Reset>
  void clear(Reset reset) {
    for (std::size_t at = 0; at < index_.size(); ++at) {
      Page& page = *pages_[at];
      for (u32 offset = 0; offset < PageSize; ++offset)
        reset(page.first + offset, page.values[offset]);
      page.first = kUnused;
    }
    index_.clear();
  }

 private:
  static constexpr u32 kRecentBits = 12;
  static constexpr u64 kUnused = 1;

  static u64 slot_of(u64 granule) {
    return (granule / PageSize * 0x9E3779B97F4A7C15) >> (64 - kRecentBits);
  }

  Page* page_at(u64 first) {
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
