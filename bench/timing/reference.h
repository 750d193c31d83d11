#pragma once

// The right values of some elements of each task's result, in float64. A whole result at the
// benchmark's sizes would take a CPU hours.

#include "product.h"

namespace flatir::bench {

/// Reads narrow numbers by table, since an array may have a hundred million. The array must
/// outlive it.
class Elements {
 public:
  explicit Elements(const runtime::Array& array);

  double operator[](std::int64_t position) const;

 private:
  const runtime::Array* array_;
  std::vector<double> table_;
};

struct Expected {
  double value = 0;
  /// The root of the sum of its terms' squares. Rounding errors grow with this, even where the
  /// terms cancel.
  double magnitude = 0;
};

/// A result, cut into runs of adjacent elements that share most of their work.
struct Reference {
  std::int64_t run;
  /// Roughly how many terms one run adds up.
  std::int64_t terms;
  /// The elements of the n-th run.
  std::function<std::vector<Expected>(std::int64_t)> at;
};

using Arrays = std::span<const runtime::Array* const>;

[[nodiscard]] Reference gemm_reference(const Product& product, Arrays arrays);
/// The arrays are Q, K and V.
[[nodiscard]] Reference attention_reference(Arrays arrays, bool causal);
/// The arrays are X and W.
[[nodiscard]] Reference rms_norm_reference(Arrays arrays, double epsilon);

}  // namespace flatir::bench
