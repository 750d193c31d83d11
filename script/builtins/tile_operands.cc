// What a script's call of a tile operation says beyond its operator's row: which variant it is, the
// type of its literals, and which axes its indices drop. It also warns of surprising operands.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/printout.h>
#include <flatir/script/tvm/tiles.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::ir::script {
namespace {

std::optional<TensorRegion> slice_in(const Operand& operand) {
  return operand.expr() != nullptr ? operand.expr()->as<TensorRegion>() : std::nullopt;
}

DType dtype_of(Builder& out, const Operand& operand) {
  return element_dtype(out.expr(operand)).element();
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

/// A dtype that holds the values of both.
DType holding(DType own, DType working) {
  if (holds(working.element(), own)) return working.element();
  const DType both = promote(own, working.element());
  if (both.has_arithmetic() && holds(both, own) && holds(both, working)) return both;
  return both.is_float() ? float32 : int64;
}

/// Apache TVM converts only the result of an elementwise operation.
void compute_as_tvm(Builder& out, const Operator& row, const Operands& operands,
                    NamedOperands& attrs, DType stored) {
  if (find_elementwise(row.name) == nullptr || !computes(row)) return;
  const DType usual = usual_working_dtype(row.name, stored).element();
  DType working = usual;
  for (const Operand& operand : operands) {
    const DType own = operand.expr() != nullptr ? dtype_of(out, operand) : DType();
    if (own && &operand != operands.data()) working = holding(own, working);
  }
  if (working != usual) attrs.emplace_back(attr::kCompute, to_string(working));
}

void warn_if_narrowed(Evaluator& script, const Object& given, const Operand& operand,
                      DType working) {
  const DType own = dtype_of(script.builder(), operand);
  if (!own) return;
  const std::optional<Value> constant = script.builder().expr(operand).constant();
  if (constant ? !is_lost(constant->to_double(), working) : holds(working.element(), own)) return;
  script.session.warn(
      error(Code::Type, "this operand is narrowed to {} before the operation", to_string(working))
          .at(script.at(given.span), "it is " + to_string(own))
          .help(fmt::format("add compute=\"{}\" to convert only the result, or compute=\"{}\" if "
                            "this is meant",
                            to_string(holding(own, working)), to_string(working))));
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

void add_half_lanes(Evaluator& script, NamedOperands& attrs, Span span) {
  script.session.warn(
      error(Code::Layout, "this copy takes the first 16 of every 32 lanes, not the first 64")
          .at(script.at(span))
          .help("Apache TVM does so too; add half_lanes=True if this is meant"));
  attrs.emplace_back(attr::kHalfLanes, true);
}

/// Removes the argument that has this keyword, or else this position. None if there is neither.
Object take_argument(Invocation& call, Text keyword, std::size_t position) {
  std::vector<Entry>& all = call.arguments;
  auto found = std::ranges::find(all, keyword, &Entry::key);
  if (found == all.end() && position < all.size() && all[position].key.empty())
    found = all.begin() + static_cast<std::ptrdiff_t>(position);
  if (found == all.end()) return {};
  const Object value = found->value;
  all.erase(found);
  return value;
}

bool is_tile(const Object& object) {
  return object.is_tensor() || (object.is<Expr>() && object.as<Expr>()->is<TensorRegion>());
}

}  // namespace

std::optional<std::pair<const Operator*, Invocation>> respell_tile_call(const Registry& operators,
                                                                        const Operator& row,
                                                                        const Invocation& call) {
  if (!row.name.starts_with(op::kTilePrefix)) return std::nullopt;
  const std::vector<Entry>& given = call.arguments;
  const auto positional = std::ranges::count(given, Text(), &Entry::key);
  const auto has = [&](Text keyword) {
    return std::ranges::count(given, keyword, &Entry::key) != 0;
  };
  if (row.name == op::kTileGemmAsync && (has("SFA") || (positional > 3 && is_tile(given[3].value))))
    return std::pair(operators.find(kTileScaledGemmAsync), call);

  const ElementwiseOperation* operation = find_elementwise(row.name);
  if (operation != nullptr && operation->sources == ElementwiseOperation::Sources::None &&
      positional == 2 && is_tile(given[1].value)) {
    // Apache TVM gives `zero` a source, which it does not read.
    Invocation other = call;
    take_argument(other, "src", 1);
    return std::pair(&row, other);
  }
  if (operation == nullptr || row.parameters.size() != 2 || !operation->computes())
    return std::nullopt;
  Invocation other = call;
  if (positional == 1 && !has("src")) {
    other.arguments.insert(other.arguments.begin(), given[0]);
    return std::pair(&row, other);
  }
  const Operator* fused = operators.find(row.name + "_fma");
  if (fused == nullptr || (positional <= 2 && !has("scale") && !has("bias"))) return std::nullopt;
  const Object scale = take_argument(other, "scale", 3);
  const Object bias = take_argument(other, "bias", 2);
  if (scale.is<None>() && bias.is<None>()) return std::pair(&row, other);
  other.arguments.push_back({"scale", scale.is<None>() ? Object(1.0) : scale});
  // Adding a negative zero changes no number.
  other.arguments.push_back({"bias", bias.is<None>() ? Object(-0.0) : bias});
  return std::pair(fused, other);
}

Result<> type_element_function(Evaluator& script, Arguments& args) {
  const auto* closure = args[1].as<const Closure*>();
  if (closure == nullptr) return {};
  Builder& out = script.builder();
  const Operand dst = TRY(operand_for(script, args[0], Accepts::Region));
  const std::optional<TensorRegion> slice = slice_in(dst);
  if (!slice) return script.convert.mismatch(args[0], "a slice");
  // A literal keeps as many digits as the destination can use.
  const DType literal = element_dtype(*slice) == float64 ? float64 : float32;
  std::vector<Type> types;
  for (Object& source : args.rest) {
    if (source.is<double>()) source.value = out.convert(*source.as<double>(), literal);
    const DType dtype = element_dtype(out.expr(TRY(script.convert.operand(source))));
    if (!dtype) return script.convert.mismatch(source, "a slice or a number");
    types.push_back(out.type(dtype));
  }
  // A parameter with a default keeps it, and is never taken for an index.
  const std::size_t wanted = std::max(required_parameters(**closure), types.size());
  const std::size_t with_indices = types.size() + slice->begins().size();
  if (wanted != types.size() && wanted != with_indices) {
    return script.convert.mismatch(
        args[1], fmt::format("a function of {} parameters, or of {} with the indices of `{}`",
                             types.size(), with_indices, slice->source().name()));
  }
  types.resize(wanted, out.type(int32));
  args.slots[1].value = TRY(lambda_of(script, args[1], types, args[1].span, literal)).value;
  return {};
}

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
  if (script.emitter.follows_tvm()) {
    tvm::reread_tmem_addresses(script, operands, args.call.span);
    if (find(attrs, attr::kCompute) == nullptr) compute_as_tvm(out, row, operands, attrs, stored);
    if (find(attrs, attr::kHalfLanes) == nullptr && tvm::takes_half_lanes(row, operands))
      add_half_lanes(script, attrs, args.call.span);
  }
  if (row.name == kTileMap) {
    for (std::size_t i = 0; i < args.rest.size(); ++i) {
      Operand& source = operands[row.parameters.size() + i];
      if (args.rest[i].is_tensor())
        source = script.builder_at(args.rest[i].span).region(*source.expr());
    }
    add_squeeze(script, operands, attrs, args.call.span);
    return {};
  }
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
    if (args[slot].is_literal() && parameter.name != "condition" &&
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
