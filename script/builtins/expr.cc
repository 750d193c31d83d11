// Constants, and the expressions that have no operator in Python.

#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>

#include <algorithm>
#include <cmath>

namespace flatir::ir::script {
namespace {

/// `T.Add(1, 2)` is always a node.
template <BinaryOp Op>
Result<Object> binary(Evaluator& script, const Arguments& args) {
  const Operand a = TRY(script.convert.number(args[0]));
  const Operand b = TRY(script.convert.number(args[1]));
  return Object(script.builder_at(args.call.span).binary(Op, a, b));
}

/// `T.min(1, 2)` is a constant, as `1 + 2` is.
template <BinaryOp Op>
Result<Object> folding(Evaluator& script, const Arguments& args) {
  return script.arithmetic.fold(Op, args[0], args[1], args.call.span);
}

template <UnaryOp Op>
Result<Object> unary(Evaluator& script, const Arguments& args) {
  const Operand a = TRY(script.convert.number(args[0]));
  return Object(script.builder_at(args.call.span).unary(Op, a));
}

Result<Object> cast_node(Evaluator& script, const Arguments& args) {
  const DType dtype = TRY(script.convert.dtype(args[0]));
  const Operand value = TRY(script.convert.number(args[1]));
  return Object(script.builder_at(args.call.span).cast(value, dtype));
}

Result<Object> converted(Evaluator& script, const Object& value, DType dtype, Span span) {
  if (!value.is_literal() && !value.is_dynamic()) return script.convert.mismatch(value, "a number");
  const Operand number = TRY(script.convert.number(value));
  const DType from = number.expr() != nullptr ? number.expr()->dtype() : dtype;
  if (!from) return script.convert.mismatch(value, "a number");
  return Object(script.builder_at(span).convert(number, dtype));
}

Result<Object> convert(Evaluator& script, const Arguments& args) {
  return converted(script, args[0], TRY(script.convert.dtype(args[1])), args.call.span);
}

Result<Object> from_bits(Evaluator& script, const Arguments& args) {
  const DType dtype = TRY(script.convert.dtype(args[0]));
  if (!dtype.is_scalar() || !dtype.is_float())
    return script.convert.mismatch(args[0], "a float type");
  const Wide* bits = args[1].as<Wide>();
  if (bits == nullptr || *bits < 0 || *bits >> dtype.bits() != 0) {
    return script.convert.mismatch(args[1], fmt::format("an integer of {} bits", dtype.bits()));
  }
  return Object(script.builder().constant(Value::from_bits(dtype, *bits)));
}

Result<Object> select(Evaluator& script, const Arguments& args) {
  const Operand test = TRY(script.convert.number(args[0]));
  const Operand a = TRY(script.convert.number(args[1]));
  const Operand b = TRY(script.convert.number(args[2]));
  return Object(script.builder_at(args.call.span).select(test, a, b));
}

Result<int> lane_count(Evaluator& script, const Object& object) {
  const std::int64_t lanes = TRY(script.convert.integer(object));
  if (lanes < 2 || lanes > kMaxLanes)
    return script.convert.mismatch(object, fmt::format("2 to {} lanes", kMaxLanes));
  return static_cast<int>(lanes);
}

Result<Object> ramp(Evaluator& script, const Arguments& args) {
  const Operands parts = TRY(script.convert.operands(std::span(args.slots).first(2)));
  return Object(
      script.builder_at(args.call.span).ramp(parts[0], parts[1], TRY(lane_count(script, args[2]))));
}

Result<Object> broadcast(Evaluator& script, const Arguments& args) {
  const Operand value = TRY(script.convert.operand(args[0]));
  return Object(
      script.builder_at(args.call.span).broadcast(value, TRY(lane_count(script, args[1]))));
}

Result<Object> shuffle(Evaluator& script, const Arguments& args) {
  Operands vectors;
  for (const Object& vector : items_of(args[0]))
    vectors.push_back(TRY(script.convert.number(vector)));
  const Operands indices = TRY(script.convert.operands(args[1]));
  return Object(script.builder_at(args.call.span).shuffle(vectors, indices));
}

Result<Object> tuple_item(Evaluator& script, const Arguments& args) {
  const Expr tuple = TRY(script.convert.expr(args[0]));
  const std::int64_t index = TRY(script.convert.integer(args[1]));
  if (!fits(index, uint32)) return script.convert.mismatch(args[1], "an index");
  return Object(script.builder_at(args.call.span).tuple_item(tuple, index));
}

/// Applies a lambda of the script to new variables, which are named after its parameters. A float
/// literal that it gives takes the type `literal`, if there is one.
Result<Expr> abstract(Evaluator& script, const Object& function, const std::vector<Type>& types,
                      std::vector<Var>& vars, DType literal = {}) {
  const auto* closure = function.as<const Closure*>();
  if (closure == nullptr || (*closure)->def->parameters.size() < types.size() ||
      required_parameters(**closure) > types.size() ||
      (*closure)->decorator.role != Decorator::Role::Plain) {
    return script.convert.mismatch(function,
                                   fmt::format("a lambda of {} parameters", types.size()));
  }
  Invocation call{.span = function.span};
  for (const Type type : types) {
    const syntax::Parameter& parameter = (*closure)->def->parameters[vars.size()];
    vars.push_back(script.builder_at(parameter.span).var(parameter.name, type));
    call.arguments.push_back({"", vars.back()});
  }
  const Object result = TRY(call_object(script, function, call));
  if (literal && result.is<double>())
    return script.builder().convert(*result.as<double>(), literal);
  return script.convert.expr(result);
}

/// `T.Let(body, where={var: value})`, whose dict has become a tuple of the two.
Result<Object> let_where(Evaluator& script, const Arguments& args) {
  const std::span<const Object> pair = items_of(args["where"]);
  if (args.has(1) || pair.size() != 2 || !TRY(script.convert.expr(pair[0])).is<Var>())
    return script.convert.mismatch(args["where"], "a dict of one variable and its value");
  const auto var = TRY(script.convert.expr(pair[0])).to<Var>();
  const Expr value = script.builder().convert(TRY(script.convert.number(pair[1])), var.dtype());
  const Expr body = TRY(script.convert.expr(args[0]));
  return Object(script.builder_at(args.call.span).let(var, value, body));
}

Result<Object> let(Evaluator& script, const Arguments& args) {
  if (!args["where"].is<None>()) return let_where(script, args);
  const Expr value = TRY(script.convert.expr(args[0]));
  std::vector<Var> vars;
  const Expr body = TRY(abstract(script, args[1], {value.type()}, vars));
  return Object(script.builder_at(args.call.span).let(vars[0], value, body));
}

Result<Object> lambda(Evaluator& script, const Arguments& args) {
  return lambda_of(script, args[1], TRY(script.convert.types(args[0])), args.call.span);
}

Expr is_nan(Expr x) { return x != x; }

Expr is_infinite(Expr x) {
  Builder& out = builder_of(x);
  // Some narrow floats have no infinity to compare with.
  const Expr wide =
      out.convert(x, x.dtype().bits() < 32 ? float32.with_lanes(x.dtype().lanes) : x.dtype());
  return out.call("tirx.abs", {wide}) == HUGE_VAL;
}

/// Evaluates its operand once.
template <Expr (*Test)(Expr)>
Result<Object> classify(Evaluator& script, const Arguments& args) {
  Builder& out = script.builder_at(args.call.span);
  Expr value =
      out.convert(TRY(script.convert.number(args[0])), args[0].is<double>() ? float64 : DType());
  if (!value.dtype().is_float()) return script.convert.mismatch(args[0], "a float");
  if (!value.dtype().has_arithmetic())
    value = out.convert(value, float32.with_lanes(value.dtype().lanes));
  const Var x = out.var("x", value.type());
  return Object(out.let(x, value, Test(x)));
}

Result<Object> global_var(Evaluator& script, const Arguments& args) {
  return Object(script.builder().global_var(TRY(script.convert.string(args[0]))));
}

Result<Object> named_op(Evaluator& script, const Arguments& args) {
  return Object(script.builder().op(TRY(script.convert.string(args[0]))));
}

Result<Object> last_argument(Evaluator& /*script*/, const Arguments& args) {
  return args.slots.back();
}

Result<Object> constant(Evaluator& script, const Arguments& args) {
  if (args[0].is_dynamic()) return script.convert.mismatch(args[0], "a constant");
  return args[0];
}

/// The node constructors, which have the names of the tree dump.
template <std::size_t... Op>
void add_binary_nodes(std::vector<Builtin>& table, std::index_sequence<Op...> /*all*/) {
  (table.push_back({"T." + std::string(to_string(BinaryOp{Op})), "a b", binary<BinaryOp{Op}>,
                    fmt::format("The node `{}` of the tree dump, even between literals.",
                                to_string(BinaryOp{Op})),
                    Gives::Value}),
   ...);
}

}  // namespace

std::size_t required_parameters(const Closure& function) {
  return std::ranges::count(function.def->parameters, nullptr, &syntax::Parameter::default_value);
}

Result<Object> lambda_of(Evaluator& script, const Object& function, const std::vector<Type>& types,
                         Span span, DType literal) {
  std::vector<Var> vars;
  const Expr body = TRY(abstract(script, function, types, vars, literal));
  return Object(script.builder_at(span).lambda(vars, body));
}

Result<Object> call_dtype(Evaluator& script, DType dtype, const Invocation& call) {
  const Signature signature("value?");
  const Arguments args = TRY(bind_arguments(signature, call, script.session.sources));
  Builder& out = script.builder_at(call.span);
  if (!args.has(0)) return Object(out.symbol(call.name_hint, dtype));
  if (!args[0].is<Text>()) return converted(script, args[0], dtype, call.span);
  Result<Value> special = special_float(dtype.element(), *args[0].as<Text>());
  if (!special) return std::move(special.error()).at(script.at(args[0].span));
  return Object(out.convert(out.constant(*special), dtype));
}

std::vector<Builtin> expression_builtins() {
  using enum BinaryOp;
  std::vector<Builtin> table{
      {"T.min", "a b", folding<Min>, "The smaller of two numbers. It skips NaN.", Gives::Value},
      {"T.max", "a b", folding<Max>, "The larger of two numbers. It skips NaN.", Gives::Value},
      {"T.floordiv", "a b", folding<FloorDiv>, "`a // b`, which rounds toward minus infinity.",
       Gives::Value},
      {"T.floormod", "a b", folding<FloorMod>, "`a % b`, which has the sign of `b`.", Gives::Value},
      {"T.ceildiv", "a b", folding<CeilDiv>, "`a` divided by `b`, rounded up.", Gives::Value},
      {"T.truncdiv", "a b", folding<Div>, "`a` divided by `b`, rounded toward zero as in C.",
       Gives::Value},
      {"T.truncmod", "a b", folding<Mod>, "The remainder as in C, which has the sign of `a`.",
       Gives::Value},
      {"T.shift_left", "a b", folding<LShift>, "`a << b`.", Gives::Value},
      {"T.shift_right", "a b", folding<RShift>, "`a >> b`.", Gives::Value},
      {"T.bitwise_and", "a b", folding<BitwiseAnd>, "`a & b`.", Gives::Value},
      {"T.bitwise_or", "a b", folding<BitwiseOr>, "`a | b`.", Gives::Value},
      {"T.bitwise_xor", "a b", folding<BitwiseXor>, "`a ^ b`.", Gives::Value},
      {"T.Not", "a", unary<UnaryOp::Not>, "`not a`, always as a node.", Gives::Value},
      {"T.BitwiseNot", "a", unary<UnaryOp::BitwiseNot>, "`~a`, always as a node.", Gives::Value},
      {"T.bitwise_not", "a", unary<UnaryOp::BitwiseNot>, "`~a`.", Gives::Value},
      {"T.Cast", "dtype value", cast_node, "Converts a number to a dtype, always as a node.",
       Gives::Value},
      {"T.cast", "value dtype", convert, "Converts a number to a dtype.", Gives::Value},
      {"Expr.astype", "value dtype", convert, "Converts the number to a dtype.", Gives::Value},
      {"T.from_bits", "dtype bits", from_bits, "The float constant with these bits.", Gives::Value},
      {"T.isnan", "x", classify<is_nan>, "Whether a float is NaN.", Gives::Value},
      {"T.isinf", "x", classify<is_infinite>, "Whether a float is an infinity.", Gives::Value},
      {"T.Select", "condition true_value false_value", select,
       "One of two values, both of which are evaluated.", Gives::Value},
      {"T.Ramp", "base stride lanes", ramp, "The vector `base`, `base + stride` and so on.",
       Gives::Value},
      {"T.Broadcast", "value lanes", broadcast, "A vector with one value in every lane.",
       Gives::Value},
      {"T.Shuffle", "vectors indices", shuffle, "A vector of chosen lanes of other vectors.",
       Gives::Value},
      {"T.TupleGetItem", "tuple index", tuple_item, "One item of a tuple.", Gives::Value},
      {"T.Let", "value body? where?", let,
       "Evaluates `value` once, and applies the lambda `body` to it.", Gives::Value},
      {"T.Lambda", "types body", lambda,
       "A lambda as a value of the IR, whose parameters have these types.", Gives::Value},
      {"T.GlobalVar", "name", global_var, "The module's function of this name.", Gives::Value},
      {"T.Op", "name", named_op, "The operator of this name.", Gives::Value},
      // The assignment around it sees the name, and makes an alias.
      {"T.meta_var", "value", last_argument,
       "In an assignment, names the expression itself and not its value. This is how a function "
       "names a constant."},
      {"T.filter", "thread predicate", last_argument,
       "Gives `predicate`. Apache TVM marks a condition on threads so.", Gives::Value},
      {"T.constexpr", "value", constant, "Gives its argument, which must be a constant."},
  };
  add_binary_nodes(table, std::make_index_sequence<static_cast<std::size_t>(Or) + 1>());
  return table;
}

}  // namespace flatir::ir::script
