#include "reference.h"

#include <algorithm>
#include <cmath>

namespace flatir::bench {

using runtime::Array;

namespace {

class Sum {
 public:
  void add(double term) {
    total_ += term;
    squares_ += term * term;
  }
  [[nodiscard]] Expected times(double factor) const {
    return {total_ * factor, std::sqrt(squares_) * std::abs(factor)};
  }

 private:
  double total_ = 0;
  double squares_ = 0;
};

/// The factor of one element of A or of B.
using Factor = std::function<double(std::int64_t row, std::int64_t k)>;

Factor factor_of(const Product& product, const Array& array, bool of_b) {
  using Row = std::int64_t;
  constexpr std::int64_t kSide = 128;
  const Elements factors(array);
  const std::int64_t width = array.shape().size() > 1 ? array.shape()[1] : 0;
  if (product.scaling == Product::Scaling::Chunks) {
    const std::int64_t length = array.dtype() == ir::float8_e8m0fnu ? 32 : 16;
    return [=](Row row, std::int64_t k) {
      const std::int64_t block = k / length;
      const std::int64_t chunk = (row / kSide * width) + (block / 4);
      return factors[(chunk * 512) + (row % 32 * 16) + (row % kSide / 32 * 4) + (block % 4)];
    };
  }
  if (product.scaling == Product::Scaling::Blocks && of_b)
    return [=](Row row, std::int64_t k) { return factors[(row / kSide * width) + (k / kSide)]; };
  return [=](Row row, std::int64_t k) { return factors[(k / kSide * width) + row]; };
}

}  // namespace

Elements::Elements(const Array& array) : array_(&array) {
  const ir::DType dtype = array.dtype();
  table_.resize(dtype.bits() <= 16 ? std::size_t{1} << dtype.bits() : 0);
  for (std::size_t bits = 0; bits < table_.size(); ++bits)
    table_[bits] = ir::Value::from_bits(dtype.element(), bits).to_double();
}

double Elements::operator[](std::int64_t position) const {
  // A script's factors may be fewer than their layout needs.
  if (position >= array_->size()) return NAN;
  if (table_.empty()) return (*array_)[position].to_double();
  const std::int64_t first = position * array_->dtype().bits();
  const std::byte* bytes = &array_->bytes()[first / 8];
  const auto low = std::to_integer<std::size_t>(bytes[0]) >> (first % 8);
  const auto high = table_.size() > 256 ? std::to_integer<std::size_t>(bytes[1]) << 8 : 0;
  return table_[(low | high) & (table_.size() - 1)];
}

Reference gemm_reference(const Product& product, Arrays arrays) {
  const Elements a(*arrays[product.a]);
  const Elements b(*arrays[product.b]);
  const Elements c(*arrays[product.c.value_or(product.d)]);
  const Factor of_a = product.sfa ? factor_of(product, *arrays[*product.sfa], false) : Factor();
  const Factor of_b = product.sfb ? factor_of(product, *arrays[*product.sfb], true) : Factor();
  const auto element = [=, m = product.m, n = product.n, depth = product.k](std::int64_t position) {
    const std::int64_t item = position / (m * n);
    const std::int64_t i = position / n % m;
    const std::int64_t j = position % n;
    std::int64_t matrix = item;
    for (std::int64_t rest = i; product.sizes && rest >= product.groups[matrix];)
      rest -= product.groups[matrix++];
    Sum sum;
    for (std::int64_t k = 0; k < depth; ++k) {
      const double left = a[(item * m * depth) + (product.along_m ? (k * m) + i : (i * depth) + k)];
      const double right =
          b[(matrix * n * depth) + (product.along_n ? (k * n) + j : (j * depth) + k)];
      sum.add(product.alpha * left * right * (of_a ? of_a(i, k) : 1) * (of_b ? of_b(j, k) : 1));
    }
    if (product.beta != 0) sum.add(product.beta * c[position]);
    return std::vector{sum.times(1)};
  };
  return {1, product.k, element};
}

Reference attention_reference(Arrays arrays, bool causal) {
  const Elements q(*arrays[0]);
  const Elements k(*arrays[1]);
  const Elements v(*arrays[2]);
  const std::int64_t sharing = arrays[0]->shape()[0] / arrays[1]->shape()[0];
  const std::int64_t m = arrays[0]->shape()[1];
  const std::int64_t n = arrays[1]->shape()[1];
  const std::int64_t length = arrays[0]->shape()[2];
  const auto row = [=](std::int64_t query) {
    const std::int64_t first = query / m / sharing * n;
    std::vector<Expected> values(length);
    std::vector<double> scores(std::max<std::int64_t>(causal ? (query % m) + 1 + n - m : n, 0));
    if (scores.empty()) return values;
    for (std::int64_t j = 0; j < std::ssize(scores); ++j) {
      for (std::int64_t d = 0; d < length; ++d)
        scores[j] += q[(query * length) + d] * k[((first + j) * length) + d];
    }
    const double peak = std::ranges::max(scores);
    double total = 0;
    std::vector<Sum> sums(length);
    for (std::int64_t j = 0; j < std::ssize(scores); ++j) {
      const double weight = std::exp((scores[j] - peak) / std::sqrt(length));
      total += weight;
      for (std::int64_t d = 0; d < length; ++d) sums[d].add(weight * v[((first + j) * length) + d]);
    }
    for (std::int64_t d = 0; d < length; ++d) values[d] = sums[d].times(1 / total);
    return values;
  };
  return {length, 2 * n * length, row};
}

Reference rms_norm_reference(Arrays arrays, double epsilon) {
  const Elements x(*arrays[0]);
  const Elements w(*arrays[1]);
  const std::int64_t n = arrays[1]->size();
  const auto row = [=](std::int64_t i) {
    double squares = 0;
    for (std::int64_t j = 0; j < n; ++j) squares += x[(i * n) + j] * x[(i * n) + j];
    const double root = std::sqrt((squares / static_cast<double>(n)) + epsilon);
    std::vector<Expected> values;
    for (std::int64_t j = 0; j < n; ++j) {
      const double value = x[(i * n) + j] / root * w[j];
      values.push_back({value, std::abs(value)});
    }
    return values;
  };
  return {n, 2 * n, row};
}

}  // namespace flatir::bench
