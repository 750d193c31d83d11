#pragma once

#include <type_traits>
#include <utility>
#include <variant>

namespace flatir {

template <class... Arm>
struct Overloaded : Arm... {
  using Arm::operator()...;
};
template <class... Arm>
Overloaded(Arm...) -> Overloaded<Arm...>;

/// Calls the arm that takes the variant's alternative. A missing arm does not compile.
template <class Variant, class... Arm>
  requires requires { std::variant_size<std::remove_cvref_t<Variant>>::value; }
decltype(auto) match(Variant&& variant, Arm... arms) {
  return std::visit(Overloaded{std::move(arms)...}, std::forward<Variant>(variant));
}

}  // namespace flatir
