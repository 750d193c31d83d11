#include <flatir/golden/reference.h>

#include <algorithm>
#include <cmath>

namespace flatir::golden {
namespace {

using ir::Value;
using runtime::Array;

/// A NaN, unless one is expected. Its sign and payload tell it from those that arithmetic makes.
Value poison_for(Value expected, ir::DType dtype) {
  if (dtype.is_bool()) return Value::from_bool(expected.bits == 0);
  if (!dtype.is_float())
    return Value::from_bits(dtype, cast(expected, dtype).bits ^ 0xA5A5A5A5A5A5A5A5);
  return Value::from_bits(dtype,
                          std::isnan(expected.to_double()) ? 0x5A5A5A5A5A5A5A5A : UINT64_MAX);
}

Result<Array> multiply(const Matmul& product, Arguments& initial) {
  // Both factors are laid out with the summed dimension last.
  std::array<std::vector<double>, 2> rows;
  std::array<std::int64_t, 2> kept{};
  std::array<std::int64_t, 2> summed{};
  for (std::size_t side = 0; side < 2; ++side) {
    const auto& [name, transposed] = product.factors[side];
    const Array& matrix = *TRY(initial.tensor(name));
    if (matrix.shape().size() != 2) return error(Code::Case, "`{}` is not a matrix", name);
    const bool sums_last = transposed == (side == 1);
    kept[side] = matrix.shape()[sums_last ? 0 : 1];
    summed[side] = matrix.shape()[sums_last ? 1 : 0];
    for (std::int64_t i = 0; i < kept[side]; ++i) {
      for (std::int64_t k = 0; k < summed[side]; ++k) {
        rows[side].push_back(
            matrix[sums_last ? i * summed[side] + k : k * kept[side] + i].to_double());
      }
    }
  }
  const std::int64_t depth = summed[0];
  if (depth != summed[1]) {
    return error(Code::Case, "a matrix of {} columns cannot multiply one of {} rows", depth,
                 summed[1])
        .help("write NAME.T to transpose a factor");
  }
  Array result = TRY(Array::zeros(ir::float64, {kept[0], kept[1]}));
  for (std::int64_t i = 0; i < kept[0]; ++i) {
    for (std::int64_t j = 0; j < kept[1]; ++j) {
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k)
        sum += rows[0][i * depth + k] * rows[1][j * depth + k];
      result.set(i * kept[1] + j, Value::from_double(ir::float64, sum));
    }
  }
  return result;
}

Result<Array> interpret(const HostFunction& reference, const Output& output, const Run& run,
                        const ir::Module& module, const Arguments& initial) {
  const ir::Function function = TRY(module[reference.name]);
  if (!function.global_symbol()) {
    return error(Code::Case, "the reference `{}` cannot be private", reference.name)
        .at(function.location());
  }
  const runtime::Executable host = TRY(runtime::Executable::load(module));
  const bool is_input = run.inputs.contains(output.name);
  const auto result_over = [&](std::byte filling) -> Result<Array> {
    Arguments arguments = TRY(initial.clone());
    Array& result = *TRY(arguments.tensor(output.name));
    if (!is_input) std::ranges::fill(result.bytes(), filling);
    TRY(host.call(function.global_symbol().value_or(""), TRY(arguments.views(function)),
                  {.max_host_steps = kMaxHostSteps}));
    return std::move(result);
  };

  // An element that still looks like the filling was written only if it looks so over another too.
  constexpr std::byte kFilling{0x01};
  Array result = TRY(result_over(kFilling));
  const Value filled = Value::from_bits(result.dtype().element(), 0x0101010101010101);
  bool suspect = false;
  for (std::int64_t i = 0; !is_input && i < result.size(); ++i)
    suspect = suspect || result[i] == filled;
  if (suspect && compare(result, TRY(result_over(std::byte{0})), Ulps{})) {
    return error(Code::Case, "the reference `{}` does not write all of `{}`", reference.name,
                 output.name)
        .at(function.location());
  }
  return result;
}

}  // namespace

Result<Array> expected_value(const Output& output, const Run& run, const ir::Module& module,
                             Arguments& initial) {
  const Array& like = *TRY(initial.tensor(output.name));
  Array expected = TRY(match(
      output.reference,
      [&](const Input& values) {
        return make_array(values, like.dtype(), like.shape(), output.name, run.seed);
      },
      [&](const HostFunction& function) {
        return interpret(function, output, run, module, initial);
      },
      [&](const Matmul& product) { return multiply(product, initial); }));
  if (expected.shape() != like.shape() || expected.size() != like.size()) {
    return error(Code::Case, "`{}` has shape {}, but its reference has {}", output.name,
                 runtime::shape_text(like.shape()), runtime::shape_text(expected.shape()));
  }
  return expected;
}

void poison(Array& output, const Array& expected) {
  for (std::int64_t i = 0; i < output.size(); ++i)
    output.set(i, poison_for(expected[i], output.dtype().element()));
}

std::optional<std::string> find_unwritten(const Array& output, const Array& expected) {
  std::int64_t count = 0;
  std::int64_t first = 0;
  for (std::int64_t i = output.size(); i-- > 0;) {
    if (output[i] != poison_for(expected[i], output.dtype().element())) continue;
    ++count;
    first = i;
  }
  if (count == 0) return std::nullopt;
  return fmt::format(
      "{} of {} elements were never written, the first at {}; an output that is read too belongs "
      "under `inputs` as well",
      count, output.size(), index_text(output, first));
}

}  // namespace flatir::golden
