// What a script's call of a tile operation says beyond its operator's row: the type of its
// literals, and which axes its indices drop. It also warns of operands that will surprise.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/printout.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::ir::script {
namespace {

std::optional<TensorRegion> slice_in(const Operand& operand) {
  return operand.expr() != nullptr ? operand.expr()->as<TensorRegion>() : std::nullopt;
}

const Operand* find(const NamedOperands& attrs, Text name) {
  const auto found = std::ranges::find(attrs, name, &NamedOperands::value_type::first);
  return found != attrs.end() ? &found->second : nullptr;
}

/// Whether a conversion keeps every value. An integer may round, as it does in any expression.
bool holds(DType to, DType from) {
  if (to.scalar == from.scalar || from.is_bool()) return true;
  if (from.is_float()) {
    return to.is_float() && to.bits() > from.bits() &&
           to.info().exponent_bits >= from.info().exponent_bits &&
           to.info().fraction_bits() >= from.info().fraction_bits();
  }
  if (to.is_float()) return to.bits() > 8 && (to != float16 || max_of(from) <= INT16_MAX);
  return fits(min_of(from), to) && fits(max_of(from), to);
}

/// Whether a literal does more than round to a float.
bool is_lost(double number, DType to) {
  const double kept = Value::from_double(to.element(), number).to_double();
  return to.is_float() ? std::isfinite(number) && std::abs(kept - number) > std::abs(number) / 8
                       : kept != number;
}

/// Whether it computes with its operands, so that it matters when they are converted.
bool computes(const Operator& row) {
  const ElementwiseOperation* elementwise = find_elementwise(row.name);
  return elementwise != nullptr ? elementwise->computes() : find_reduction(row.name) != nullptr;
}

void warn_if_narrowed(Evaluator& script, const Object& given, const Operand& operand,
                      DType working) {
  const std::optional<TensorRegion> slice = slice_in(operand);
  const Expr value = script.builder().expr(operand);
  const DType own = (slice ? slice->source().tensor_type().dtype() : value.dtype()).element();
  if (!slice && !value.dtype()) return;
  const std::optional<Value> constant = value.constant();
  if (constant ? !is_lost(constant->to_double(), working) : holds(working.element(), own)) return;
  const DType both = promote(own, working.element());
  const DType enough = both.has_arithmetic() && holds(both, own) && holds(both, working) ? both
                       : both.is_float()                                                 ? float32
                                                                                         : int64;
  script.session.warn(
      error(Code::Type, "this operand is narrowed to {} before the operation", to_string(working))
          .at(script.at(given.span), "it is " + to_string(own))
          .help(fmt::format("add compute=\"{}\" to convert only the result, or compute=\"{}\" if "
                            "this is meant",
                            to_string(enough), to_string(working))));
}

std::string spell(const SliceAxes& axes) {
  std::vector<std::string> tuples;
  for (const std::vector<std::int64_t>& some : axes)
    tuples.push_back(fmt::format("({}{})", fmt::join(some, ", "), some.size() == 1 ? "," : ""));
  return fmt::format("({})", fmt::join(tuples, ", "));
}

void add_squeeze(Evaluator& script, const Operands& operands, NamedOperands& attrs, Span span) {
  const OpenFunction* function = script.emitter.open_function();
  if (function == nullptr || find(attrs, attr::kSqueeze) != nullptr) return;
  std::vector<TensorRegion> slices;
  SliceAxes indexed;
  for (const Operand& operand : operands) {
    const std::optional<TensorRegion> slice = slice_in(operand);
    if (!slice) continue;
    slices.push_back(*slice);
    const auto known = function->indexed_axes.find(slice->id());
    indexed.push_back(known != function->indexed_axes.end() ? known->second
                                                            : SliceAxes::value_type());
  }
  const Squeezing squeezing =
      squeezing_of(slices, indexed, script.emitter.follows_tvm() || tvm::is_printout(script, span));
  if (squeezing.differs_from_numpy) {
    script.session.warn(
        error(Code::Operands,
              "an index keeps its axis here, so this broadcasts along other "
              "axes than NumPy would")
            .at(script.at(span))
            .help(fmt::format("write the index as a slice, such as 0:1, if this is meant; "
                              "for NumPy's result, add squeeze={}",
                              spell(indexed))));
  }
  if (squeezing.axes.empty()) return;
  Builder& out = script.builder_at(span);
  Operands tuples;
  for (const std::vector<std::int64_t>& axes : squeezing.axes)
    tuples.emplace_back(out.tuple({axes.begin(), axes.end()}));
  attrs.emplace_back(attr::kSqueeze, out.tuple(tuples));
}

}  // namespace

Result<> refuse_step(const Evaluator& script, TensorLoad load, Span span) {
  const auto ramp = load.indices().empty() ? std::nullopt : load.indices().back().as<Ramp>();
  if (!ramp) return {};
  return error(Code::Type, "a tile operation cannot take a slice with a step")
      .at(script.at(span), "its step is " + print_script(ramp->stride()))
      .help("view the tensor with the step as a last dimension, as in `A.view(n // 2, 2)[:, 1]`");
}

Result<> complete_tile_call(Evaluator& script, const Operator& row, const Arguments& args,
                            Operands& operands, NamedOperands& attrs) {
  const std::optional<TensorRegion> tile = operands.empty() ? std::nullopt : slice_in(operands[0]);
  if (!tile) return {};
  Builder& out = script.builder();
  const DType stored = tile->source().tensor_type().dtype();
  const Operand* compute = find(attrs, attr::kCompute);
  const DType chosen = compute != nullptr ? dtype_named_by(out.expr(*compute)) : DType();
  const DType working =
      chosen ? chosen.with_lanes(stored.lanes) : usual_working_dtype(row.name, stored);

  for (std::size_t slot = 1; slot < row.parameters.size(); ++slot) {
    const Parameter& parameter = row.parameters[slot];
    if (parameter.fallback) continue;
    // Beside a tile, a tensor is a tile too.
    if (parameter.accepts == Accepts::Any && args[slot].is_tensor())
      operands[slot] = script.builder_at(args[slot].span).region(*operands[slot].expr());
    if (const Expr* vector = args[slot].as<Expr>();
        vector != nullptr && vector->is<TensorLoad>() && vector->dtype() != stored) {
      TRY(refuse_step(script, vector->to<TensorLoad>(), args[slot].span));
    }
    if (compute == nullptr && computes(row))
      warn_if_narrowed(script, args[slot], operands[slot], working);
    // A literal is converted only once.
    if (args[slot].is_literal() &&
        (parameter.accepts == Accepts::Number || parameter.accepts == Accepts::Any)) {
      operands[slot] = out.convert(operands[slot], working);
    }
  }
  for (auto& [name, value] : attrs) {
    const bool is_element = std::ranges::count(row.element_attrs, name) != 0;
    if (is_element && std::holds_alternative<double>(value.value()) && working.is_float())
      value = out.convert(value, working);
  }
  add_squeeze(script, operands, attrs, args.call.span);
  return {};
}

}  // namespace flatir::ir::script
