#pragma once

// One call to time: its arguments, how much work it is, and how to tell a right result.

#include "candidate.h"
#include "reference.h"

namespace flatir::bench {

class Workload {
 public:
  /// A tensor that `shape` gives no value gets random ones, the same for every implementation.
  static Result<Workload> make(Task task, const ir::Function& function, const Values& shape);

  std::string shape;
  /// For each parameter.
  std::vector<runtime::Argument> arguments;
  /// Likewise, and null for a number.
  std::vector<runtime::Array*> arrays;
  /// The position of the tensor that is checked. It is full of NaN, which cannot pass for right.
  std::optional<std::size_t> result;
  std::optional<Product> product;
  /// Multiplications and additions, or 0 where they are not the measure.
  double operations = 0;

  /// Of all its tensors, each counted once.
  [[nodiscard]] std::int64_t bytes() const;
  /// Compares a small result with float64 whole, and a large one at its corners and at thousands of
  /// places. Every element must be finite.
  [[nodiscard]] Result<> check_sample(const runtime::Array& actual) const;
  /// Compares every element with a result that has passed that.
  [[nodiscard]] Result<> check_against(const runtime::Array& actual,
                                       const runtime::Array& checked) const;

 private:
  explicit Workload(engine::Arguments owner) : owner_(std::move(owner)) {}

  Result<> expect_gemm(const ir::Function& function);
  Result<> expect_attention(bool causal);
  Result<> expect_rms_norm();
  void sample(const Reference& reference, double slack);
  [[nodiscard]] Result<> check_element(std::int64_t position, double actual,
                                       Expected expected) const;

  engine::Arguments owner_;
  std::string result_name_;
  std::vector<std::pair<std::int64_t, Expected>> samples_;
  /// An element may be off by these parts of its value and of its magnitude.
  double unit_ = 0;
  double slack_ = 0;
};

}  // namespace flatir::bench
