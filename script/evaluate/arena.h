#pragma once

#include <flatir/script/evaluate/budget.h>
#include <flatir/script/evaluate/object.h>

#include <memory>
#include <memory_resource>

namespace flatir::ir::script {

/// Owns whatever objects point to, until the reading ends. The memory counts against the budget.
class Arena {
 public:
  explicit Arena(Budget& budget) : budget_(budget) {}

  template <class T>
  std::span<const T> keep(std::span<const T> items) {
    static_assert(std::is_trivially_destructible_v<T>, "the arena runs no destructors");
    budget_.spend(items.size_bytes() / sizeof(Object));
    T* copy = static_cast<T*>(memory_.allocate(items.size_bytes(), alignof(T)));
    std::uninitialized_copy(items.begin(), items.end(), copy);
    return {copy, items.size()};
  }
  template <class T>
  const T* keep_one(const T& item) {
    return keep(std::span(&item, 1)).data();
  }

  Text text(std::string_view characters) {
    return {keep(std::span(characters)).data(), characters.size()};
  }
  Sequence sequence(std::span<const Object> items) { return {keep(items).data(), items.size()}; }
  Mapping mapping(std::span<const Entry> items) { return {keep(items).data(), items.size()}; }

 private:
  Budget& budget_;
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace flatir::ir::script
