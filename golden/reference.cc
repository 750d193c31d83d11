#include <flatir/golden/reference.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>

#include <algorithm>
#include <cmath>

namespace flatir::golden {
namespace {

using ir::Value;
using runtime::Array;

/// A NaN, unless one is expected or the type has none. Its sign and payload tell it from those that
/// arithmetic makes.
Value poison_for(Value expected, ir::DType dtype) {
  if (dtype.is_bool()) return Value::from_bool(expected.bits == 0);
  if (dtype.info().specials == ir::ScalarInfo::Specials::None)
    return Value::from_bits(dtype, cast(expected, dtype).bits ^ 0xA5A5A5A5A5A5A5A5);
  return Value::from_bits(dtype,
                          std::isnan(expected.to_double()) ? 0x5A5A5A5A5A5A5A5A : UINT64_MAX);
}

/// A matrix with the summed dimension last.
struct Factor {
  std::int64_t kept = 0;
  std::int64_t summed = 0;
  std::vector<Value> values;
};

Result<Factor> factor_of(const Matmul& product, std::size_t side, engine::Arguments& initial) {
  const auto& [name, transposed] = product.factors[side];
  const Array& matrix = *TRY(initial.tensor(name));
  if (matrix.shape().size() != 2) return error(Code::Case, "`{}` is not a matrix", name);
  const bool sums_last = transposed == (side == 1);
  Factor factor{matrix.shape()[sums_last ? 0 : 1], matrix.shape()[sums_last ? 1 : 0]};
  for (std::int64_t i = 0; i < factor.kept; ++i) {
    for (std::int64_t k = 0; k < factor.summed; ++k)
      factor.values.push_back(matrix[sums_last ? i * factor.summed + k : k * factor.kept + i]);
  }
  return factor;
}

Result<Array> float_product(const Factor& a, const Factor& b) {
  const auto doubles = [](const Factor& factor) {
    std::vector<double> numbers(factor.values.size());
    std::ranges::transform(factor.values, numbers.begin(), &Value::to_double);
    return numbers;
  };
  const std::vector<double> left = doubles(a);
  const std::vector<double> right = doubles(b);
  Array result = TRY(Array::zeros(ir::float64, {a.kept, b.kept}));
  for (std::int64_t i = 0; i < a.kept; ++i) {
    for (std::int64_t j = 0; j < b.kept; ++j) {
      double sum = 0;
      for (std::int64_t k = 0; k < a.summed; ++k)
        sum += left[i * a.summed + k] * right[j * a.summed + k];
      result.set(i * b.kept + j, Value::from_double(ir::float64, sum));
    }
  }
  return result;
}

/// Exact, where float64 would lose the low bits of a large sum.
Result<Array> integer_product(const Factor& a, const Factor& b, ir::DType dtype) {
  Array result = TRY(Array::zeros(dtype, {a.kept, b.kept}));
  for (std::int64_t i = 0; i < a.kept; ++i) {
    for (std::int64_t j = 0; j < b.kept; ++j) {
      ir::Wide sum = 0;
      bool overflows = false;
      for (std::int64_t k = 0; k < a.summed; ++k) {
        ir::Wide term = 0;
        overflows |= __builtin_mul_overflow(a.values[i * a.summed + k].integer(),
                                            b.values[j * a.summed + k].integer(), &term);
        overflows |= __builtin_add_overflow(sum, term, &sum);
      }
      if (overflows || !fits(sum, dtype)) {
        return error(Code::Case, "the product at [{}, {}] does not fit in {}", i, j,
                     to_string(dtype));
      }
      result.set(i * b.kept + j, Value::from_integer(dtype, sum));
    }
  }
  return result;
}

Result<Array> multiply(const Matmul& product, ir::DType output, engine::Arguments& initial) {
  const Factor a = TRY(factor_of(product, 0, initial));
  const Factor b = TRY(factor_of(product, 1, initial));
  if (a.summed != b.summed) {
    return error(Code::Case, "a matrix of {} columns cannot multiply one of {} rows", a.summed,
                 b.summed)
        .help("write NAME.T to transpose a factor");
  }
  bool has_floats = output.is_float();
  for (const Matmul::Factor& factor : product.factors)
    has_floats |= TRY(initial.tensor(factor.name))->dtype().is_float();
  return has_floats ? float_product(a, b) : integer_product(a, b, output);
}

Result<Array> interpret(const HostFunction& reference, const Output& output, const Run& run,
                        const ir::Module& module, const engine::Arguments& initial) {
  const ir::Function function = TRY(module[reference.name]);
  if (!function.global_symbol()) {
    return error(Code::Case, "the reference `{}` cannot be private", reference.name)
        .at(function.location());
  }
  const runtime::Executable host = TRY(runtime::Executable::load(module));
  const bool is_input = run.inputs.contains(output.name);
  const auto result_over = [&](std::byte filling) -> Result<Array> {
    engine::Arguments arguments = TRY(initial.clone());
    Array& result = *TRY(arguments.tensor(output.name));
    if (!is_input) std::ranges::fill(result.bytes(), filling);
    TRY(host.call(function.global_symbol().value_or(""), TRY(arguments.views(function)),
                  {.max_host_steps = kMaxHostSteps}));
    return std::move(result);
  };

  // An element that still holds the fill pattern may have been written with that value. A second
  // run with another pattern tells.
  constexpr std::byte kFilling{0x11};
  Array result = TRY(result_over(kFilling));
  const Value filled = Value::from_bits(result.dtype().element(), 0x1111111111111111);
  bool suspect = false;
  for (std::int64_t i = 0; !is_input && i < result.size(); ++i)
    suspect = suspect || result[i].bits == filled.bits;
  if (suspect && compare(result, TRY(result_over(std::byte{0})), Ulps{})) {
    return error(Code::Case, "the reference `{}` does not write all of `{}`", reference.name,
                 output.name)
        .at(function.location());
  }
  return result;
}

Result<> check_listed(const engine::Input& values, std::string_view output, ir::DType dtype) {
  const auto* listed = std::get_if<engine::Numbers>(&values);
  if (listed == nullptr || !dtype.is_float()) return {};
  for (const Value value : listed->values) {
    if (survives_conversion(value, dtype)) continue;
    return error(Code::Case, "`{}` is {}, so its reference {} would become {}", output,
                 to_string(dtype), to_string(value), to_string(cast(value, dtype)));
  }
  return {};
}

}  // namespace

bool survives_conversion(Value value, ir::DType type) {
  if (value.type == type) return true;
  const double before = value.to_double();
  if (std::isfinite(before)) return before >= 0 || type.info().has_sign_bit();
  return !std::isfinite(cast(value, type).to_double());
}

Result<Array> expected_value(const Output& output, const Run& run, const ir::Module& module,
                             engine::Arguments& initial) {
  const Array& like = *TRY(initial.tensor(output.name));
  Array expected = TRY(match(
      output.reference,
      [&](const engine::Input& values) -> Result<Array> {
        TRY(check_listed(values, output.name, like.dtype().element()));
        return engine::make_array(values, like.dtype(), like.shape(), output.name, run.seed);
      },
      [&](const HostFunction& function) {
        return interpret(function, output, run, module, initial);
      },
      [&](const Matmul& product) { return multiply(product, like.dtype().element(), initial); }));
  if (expected.shape() != like.shape() || expected.size() != like.size()) {
    return error(Code::Case, "`{}` has shape {}, but its reference has {}", output.name,
                 runtime::shape_text(like.shape()), runtime::shape_text(expected.shape()));
  }
  return expected;
}

Tolerance tolerance_of(const Output& output, ir::DType dtype) {
  if (output.ulps) return *output.ulps;
  const Close usual = default_tolerance(dtype);
  return Close{output.rtol.value_or(usual.rtol), output.atol.value_or(usual.atol)};
}

void poison(Array& output, const Array& expected) {
  for (std::int64_t i = 0; i < output.size(); ++i)
    output.set(i, poison_for(expected[i], output.dtype().element()));
}

bool may_read(const ir::Function& function, std::string_view parameter) {
  const auto is_it = [&](ir::Var var) { return var.name() == parameter; };
  // Each use is counted, and those that only write are taken off again.
  int reads = 0;
  ir::walk(function.body(), [&](ir::Node node) {
    if (const auto var = node.as<ir::Var>()) reads += is_it(*var) ? 1 : 0;
    if (const auto store = node.as<ir::TensorStore>()) reads -= is_it(store->dest()) ? 1 : 0;
    const auto call = node.as<ir::Call>();
    if (!call) return;
    const ir::ElementwiseOperation* elementwise = ir::find_elementwise(call->op_name());
    const bool replaces = elementwise != nullptr ? !elementwise->adds
                                                 : call->op_name() == ir::op::kTileCopyAsync &&
                                                       !call->attrs().find("use_tma_reduce");
    if (replaces) reads -= is_it(call->args()[0].to<ir::TensorRegion>().source()) ? 1 : 0;
  });
  return reads != 0;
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
