#pragma once

// Internal: sums, maxima and minima. The elements that fold into one result are a row, along
// whichever axes. Each thread folds its part of a row, and the threads that share the row then
// exchange their results.

#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

/// Calls its argument for each element that this thread has of a row.
using Elements = std::function<Result<>(const Visit&)>;

struct Reduction {
  Tile& tile;
  Slice dst;
  Slice src;
  ir::BinaryOp op;
  bool accumulates;
  /// For each dimension of the source.
  std::vector<bool> folded;
  /// What the elements are converted to.
  ir::DType working;

  static Result<Reduction> of(Tile& tile);

  /// Of something for each dimension of the source, those that are folded or those that are not.
  template <class T>
  [[nodiscard]] std::vector<T> select(const std::vector<T>& all, bool is_folded) const {
    std::vector<T> some;
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (folded[i] == is_folded) some.push_back(all[i]);
    }
    return some;
  }

  /// The point of the source at one column of one row.
  [[nodiscard]] Point merge(const Point& row, const Point& column) const;
  /// Whether the destination has one element for each row.
  [[nodiscard]] bool fills() const;
  [[nodiscard]] Diagnostic misfit() const;

  [[nodiscard]] ir::Expr combine(ir::Expr a, ir::Expr b) const;
  /// Folds the part of a row that one warp has. `lanes` are the digits that tell apart the threads
  /// which share it, and each of them gets the result.
  [[nodiscard]] Result<ir::Expr> fold(const Elements& elements, const Digits& lanes) const;
  /// Where `writes` holds, puts the fold of a whole row into the destination.
  [[nodiscard]] Result<> store(const Point& row, ir::Expr total, ir::Expr writes) const;
};

}  // namespace flatir::passes
