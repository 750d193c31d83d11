#include <flatir/golden/matmul.h>

#include <algorithm>

namespace flatir::golden {
namespace {

using ir::Value;
using runtime::Array;
using Shape = std::vector<std::int64_t>;

/// A batch of matrices, with the summed dimension last.
struct Factor {
  Shape batches;
  std::int64_t kept = 0;
  std::int64_t summed = 0;
  bool is_float = false;
  std::vector<Value> values{};

  /// Where a row starts in `values`. `batch` is a row-major position in `all`, to which the
  /// factor's own batches are broadcast.
  [[nodiscard]] std::int64_t row_at(const Shape& all, std::int64_t batch, std::int64_t row) const {
    std::int64_t stride = kept;
    for (std::size_t back = 1; back <= batches.size(); ++back) {
      const std::int64_t own = batches[batches.size() - back];
      row += batch % own * stride;
      batch /= all[all.size() - back];
      stride *= own;
    }
    return row * summed;
  }
};

Result<Factor> factor_of(const Matmul& product, std::size_t side, engine::Arguments& initial) {
  const auto& [name, transposed] = product.factors[side];
  const Array& tensor = *TRY(initial.tensor(name));
  const Shape& shape = tensor.shape();
  if (shape.size() < 2 || tensor.dtype().is_vector())
    return error(Code::Case, "`{}` is not a matrix", name);
  const bool sums_last = transposed == (side == 1);
  const auto matrix = shape.end() - 2;
  Factor factor{{shape.begin(), matrix},
                matrix[sums_last ? 0 : 1],
                matrix[sums_last ? 1 : 0],
                tensor.dtype().is_float()};
  for (std::int64_t start = 0; start < tensor.size(); start += factor.kept * factor.summed) {
    for (std::int64_t i = 0; i < factor.kept; ++i) {
      for (std::int64_t k = 0; k < factor.summed; ++k) {
        factor.values.push_back(
            tensor[start + (sums_last ? (i * factor.summed) + k : (k * factor.kept) + i)]);
      }
    }
  }
  return factor;
}

Result<Shape> broadcast(const Shape& a, const Shape& b) {
  Shape all = a.size() > b.size() ? a : b;
  const Shape& shorter = a.size() > b.size() ? b : a;
  for (std::size_t back = 1; back <= shorter.size(); ++back) {
    std::int64_t& extent = all[all.size() - back];
    const std::int64_t other = shorter[shorter.size() - back];
    if (extent == 1) extent = other;
    if (other == extent || other == 1) continue;
    return error(Code::Case, "batches of shape {} and {} do not broadcast", runtime::shape_text(a),
                 runtime::shape_text(b));
  }
  return all;
}

/// `dot(left, right)` gives the element for the rows that start there, if the dtype can hold it.
Result<Array> product_of(const Factor& a, const Factor& b, ir::DType dtype, const auto& dot) {
  const Shape batches = TRY(broadcast(a.batches, b.batches));
  Shape shape = batches;
  shape.insert(shape.end(), {a.kept, b.kept});
  Array result = TRY(Array::zeros(dtype, shape));
  for (std::int64_t at = 0; at < result.size(); ++at) {
    const std::int64_t batch = at / (a.kept * b.kept);
    const std::optional<Value> element =
        dot(a.row_at(batches, batch, at / b.kept % a.kept), b.row_at(batches, batch, at % b.kept));
    if (!element) {
      return error(Code::Case, "the product at {} does not fit in {}", index_text(result, at),
                   to_string(dtype));
    }
    result.set(at, *element);
  }
  return result;
}

Result<Array> float_product(const Factor& a, const Factor& b) {
  const auto doubles = [](const Factor& factor) {
    std::vector<double> numbers(factor.values.size());
    std::ranges::transform(factor.values, numbers.begin(), &Value::to_double);
    return numbers;
  };
  const std::vector<double> left = doubles(a);
  const std::vector<double> right = doubles(b);
  return product_of(a, b, ir::float64, [&](std::int64_t i, std::int64_t j) {
    double sum = 0;
    for (std::int64_t k = 0; k < a.summed; ++k) sum += left[i + k] * right[j + k];
    return Value::from_double(ir::float64, sum);
  });
}

/// Exact, where float64 would lose the low bits of a large sum.
Result<Array> integer_product(const Factor& a, const Factor& b, ir::DType dtype) {
  return product_of(a, b, dtype, [&](std::int64_t i, std::int64_t j) -> std::optional<Value> {
    ir::Wide sum = 0;
    bool overflows = false;
    for (std::int64_t k = 0; k < a.summed; ++k) {
      ir::Wide term = 0;
      overflows |=
          __builtin_mul_overflow(a.values[i + k].integer(), b.values[j + k].integer(), &term);
      overflows |= __builtin_add_overflow(sum, term, &sum);
    }
    if (overflows || !fits(sum, dtype)) return std::nullopt;
    return Value::from_integer(dtype, sum);
  });
}

}  // namespace

Result<Array> multiply(const Matmul& product, ir::DType output, engine::Arguments& initial) {
  const Factor a = TRY(factor_of(product, 0, initial));
  const Factor b = TRY(factor_of(product, 1, initial));
  if (a.summed != b.summed) {
    return error(Code::Case, "a matrix of {} columns cannot multiply one of {} rows", a.summed,
                 b.summed)
        .help("write NAME.T to transpose a factor");
  }
  return output.is_float() || a.is_float || b.is_float ? float_product(a, b)
                                                       : integer_product(a, b, output);
}

}  // namespace flatir::golden
