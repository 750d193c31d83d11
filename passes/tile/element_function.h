#pragma once

// Internal: the function that `map` applies to each element.

#include <flatir/passes/tile/tile.h>

namespace flatir::passes {

class ElementFunction {
 public:
  /// `std::nullopt` for any other operation.
  static std::optional<ElementFunction> of(ir::Call operation);

  /// Refuses a function that does more than give a value, or reads one thread's array. Which thread
  /// calls it, and when, is the lowering's affair.
  [[nodiscard]] Result<> check(Tile& tile) const;
  /// The tensors that it indexes.
  [[nodiscard]] std::vector<ir::Var> tensors() const;
  /// The numbers that it takes from the code around it.
  [[nodiscard]] std::vector<ir::Expr> captured() const;

  /// Its results for `width` elements that follow one another in the last dimension. The values
  /// are vectors of that many lanes or scalars, and the indices are those of the first element.
  [[nodiscard]] ir::Expr operator()(Tile& tile, std::span<const ir::Expr> values, Point indices,
                                    int width) const;

 private:
  explicit ElementFunction(ir::Lambda lambda) : lambda_(lambda) {}

  [[nodiscard]] ir::Expr apply(Tile& tile, std::span<const ir::Expr> arguments) const;

  ir::Lambda lambda_;
};

}  // namespace flatir::passes
