#pragma once

#include <flatir/support/diagnostic.h>

#include <tl/expected.hpp>

#include <type_traits>
#include <utility>
#include <variant>

namespace flatir {

/// A value or the reason why there is none. `return error(...)` and `return value` both convert.
template <class T = std::monostate>
class [[nodiscard]] Result : public tl::expected<T, Diagnostic> {
  using Base = tl::expected<T, Diagnostic>;

 public:
  using Base::Base;
  Result(Diagnostic&& failure) : Base(tl::unexpect, std::move(failure)) {}
  Result(const Diagnostic& failure) : Base(tl::unexpect, failure) {}
};

}  // namespace flatir

/// Rust's `?`: yields the value of a `Result`, or returns its diagnostic from the function.
///
/// Do not use it after the first element of `{...}`, of a lambda's captures, or of an aggregate
/// that is initialised with parentheses. When it returns from there, GCC does not destroy the
/// elements that it has already built, so they leak. Give the value a name first:
///
///     Module module = FLATIR_TRY(load(path));
///     return Side{path, std::move(module)};
///
/// It is safe among the arguments of a function or of a constructor.
#define FLATIR_TRY(...)                                             \
  __extension__({                                                   \
    auto flatir_tried = (__VA_ARGS__);                              \
    if (!flatir_tried) [[unlikely]]                                 \
      return std::move(flatir_tried).error();                       \
    static_cast<decltype(*std::move(flatir_tried))>(*flatir_tried); \
  })

// The short spelling is for flatir's own sources; users' code keeps the name free.
#ifdef FLATIR_SHORT_MACROS
#define TRY FLATIR_TRY
#endif
