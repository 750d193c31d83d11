// The few of Python's own functions that a script may use.

#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>

#include <cmath>

namespace flatir::ir::script {
namespace {

template <BinaryOp Op>
Result<Object> extreme(Evaluator& script, const Arguments& args) {
  const Sequence values = args.rest.size() == 1 ? TRY(script.convert.iterate(args.rest[0]))
                                                : script.arena.sequence(args.rest);
  if (values.size == 0)
    return error(Code::Operands, "`{}` needs at least one value", args.call.callee);
  TRY(script.budget.charge(values.size, args.call.span));
  Object best = values[0];
  for (std::size_t i = 1; i < values.size; ++i)
    best = TRY(script.arithmetic.fold(Op, best, values[i], args.call.span));
  return best;
}

Result<Object> absolute(Evaluator& script, const Arguments& args) {
  if (!args[0].is_literal()) return call_object(script, Path{"T.abs"}, args.call);
  const Object negated =
      TRY(script.arithmetic.fold(BinaryOp::Sub, Wide{0}, args[0], args.call.span));
  return script.arithmetic.fold(BinaryOp::Max, args[0], negated, args.call.span);
}

Result<Object> length(Evaluator& script, const Arguments& args) {
  return Object(Wide{TRY(script.convert.iterate(args[0])).size});
}

Result<Object> to_tuple(Evaluator& script, const Arguments& args) {
  return Object(TRY(script.convert.iterate(args[0])));
}

Result<Object> to_int(Evaluator& script, const Arguments& args) {
  if (const double* real = args[0].as<double>()) {
    if (std::fabs(*real) < 0x1p64) return Object(static_cast<Wide>(*real));
    return script.convert.mismatch(args[0], "a number that fits in 64 bits");
  }
  return Object(Wide{TRY(script.convert.integer(args[0]))});
}

Result<Object> to_float(Evaluator& script, const Arguments& args) {
  if (args[0].is<double>()) return args[0];
  if (!args[0].is<Text>()) return Object(static_cast<double>(TRY(script.convert.integer(args[0]))));
  return Object(TRY(special_float(float64, *args[0].as<Text>())).to_double());
}

Result<Object> to_str(Evaluator& script, const Arguments& args) {
  if (args[0].is<Text>()) return args[0];
  if (!args[0].is<Wide>()) return script.convert.mismatch(args[0], "a constant integer");
  return Object(script.arena.text(fmt::format("{}", *args[0].as<Wide>())));
}

Result<Object> is_callable(Evaluator& /*script*/, const Arguments& args) {
  return Object(args[0].is<const Closure*>());
}

Result<Object> to_dict(Evaluator& script, const Arguments& args) {
  return Object(script.arena.mapping(args.keywords));
}

Result<Object> enumerate(Evaluator& script, const Arguments& args) {
  std::vector<Object> pairs;
  for (const Object& item : TRY(script.convert.iterate(args[0]))) {
    pairs.emplace_back(script.arena.sequence(std::array{Object(Wide{pairs.size()}), item}));
  }
  return Object(script.arena.sequence(pairs));
}

}  // namespace

std::vector<Builtin> python_builtins() {
  return {
      {"min", "*", extreme<BinaryOp::Min>},
      {"max", "*", extreme<BinaryOp::Max>},
      {"abs", "x", absolute},
      {"len", "items", length},
      {"tuple", "items", to_tuple},
      {"list", "items", to_tuple},
      {"int", "x", to_int},
      {"float", "x", to_float},
      {"str", "x", to_str},
      {"callable", "object", is_callable},
      {"dict", "**", to_dict},
      {"enumerate", "items", enumerate},
  };
}

}  // namespace flatir::ir::script
