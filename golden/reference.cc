#include <flatir/golden/matmul.h>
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
                             PythonSession& python, engine::Arguments& initial) {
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
      [&](const Matmul& product) { return multiply(product, like.dtype().element(), initial); },
      [&](const PythonFunction& function) {
        return of_the_case(python.call(function, output.name, run, initial), output.location);
      }));
  if (expected.shape() != like.shape() || expected.size() != like.size()) {
    return error(Code::Case, "`{}` has shape {}, but its reference has {}", output.name,
                 runtime::shape_text(like.shape()), runtime::shape_text(expected.shape()))
        .at(output.location);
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
