// Decorators, attributes and loops.

#include <flatir/ir/builtins.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/function.h>

namespace flatir::ir::script {
namespace {

using Role = Decorator::Role;

template <Role Kind>
Result<Object> decorator(Evaluator& script, const Arguments& args) {
  const bool is_private = TRY(script.convert.truth(args["private"]));
  const bool persistent = TRY(script.convert.truth(args["persistent"]));
  Decorator made{Kind, is_private, persistent};
  if (!args["name"].is<None>()) made.name = TRY(script.convert.string(args["name"]));
  return Object(script.arena.keep_one(made));
}

Result<Object> function_attrs(Evaluator& script, const Arguments& args) {
  OpenFunction& function = *TRY(script.emitter.emitting("`T.func_attr`", args.call.span));
  for (const auto& [key, value] : TRY(script.convert.dict(args[0]))) {
    if (!function.attr_keys.insert(key).second) {
      return error(Code::Redefinition, "the function already has the attribute \"{}\"", key);
    }
    if (key == attr::kGlobalSymbol && function.decorator.is_private) {
      return error(Code::Definition, "a private function has no global symbol");
    }
    function.builder.set_attr(key, TRY(script.convert.operand(value)));
  }
  return Object();
}

template <bool GlobalInfos>
Result<Object> module_attrs(Evaluator& script, const Arguments& args) {
  TRY(set_module_attrs(script, args[0], GlobalInfos));
  return Object();
}

Result<Object> evaluate_statement(Evaluator& script, const Arguments& args) {
  TRY(script.emitter.emitting("`T.evaluate`", args.call.span));
  const Operand value = TRY(script.convert.operand(args[0]));
  script.builder_at(args.call.span).evaluate(value);
  return Object();
}

template <ForKind Kind>
Result<Object> loop(Evaluator& script, const Arguments& args) {
  Loops::Level level{args.has(1) ? args[0] : Object(Wide{0}), args[args.has(1) ? 1 : 0],
                     args.has(2) ? args[2] : Object(Wide{1}), Kind};
  if (level.step.is<Wide>() && *level.step.as<Wide>() == 0) {
    return error(Code::Operands, "a loop's step cannot be zero").at(script.at(level.step.span));
  }
  if (!args["dtype"].is<None>()) {
    const DType dtype = TRY(script.convert.dtype(args["dtype"]));
    for (Object* bound : {&level.begin, &level.end, &level.step}) {
      bound->value = script.builder().convert(TRY(script.convert.operand(*bound)), dtype);
    }
  }
  const Mapping given = TRY(script.convert.dict(args["annotations"]));
  std::vector<Entry> annotations(given.begin(), given.end());
  if (const Object& unroll = args["unroll"]; !unroll.is<None>()) {
    annotations.push_back(TRY(script.convert.truth(unroll)) ? Entry{attr::kPragmaUnroll, unroll}
                                                            : Entry{attr::kDisableUnroll, true});
  }
  level.annotations = script.arena.mapping(annotations);
  return Object(Loops{{script.arena.keep_one(level), 1}});
}

/// Each argument is an extent, or a start and an extent.
Result<Object> grid(Evaluator& script, const Arguments& args) {
  std::vector<Loops::Level> levels;
  for (const Object& range : args.rest) {
    const std::span<const Object> parts = items_of(range);
    if (parts.size() == 1) {
      levels.push_back({Wide{0}, parts[0], Wide{1}});
    } else if (parts.size() == 2) {
      const Object end = TRY(script.arithmetic.fold(BinaryOp::Add, parts[0], parts[1], range.span));
      levels.push_back({parts[0], end, Wide{1}});
    } else {
      return script.convert.mismatch(range, "an extent, or a start and an extent");
    }
  }
  if (levels.empty()) return error(Code::Operands, "`T.grid` needs at least one extent");
  return Object(Loops{script.arena.keep<Loops::Level>(levels)});
}

}  // namespace

std::vector<Builtin> statement_builtins() {
  using enum ForKind;
  return {
      {"T.function", "private? persistent? name?", decorator<Role::Function>,
       "Makes a function of the module, which is exported unless it is private.", Gives::Decorator},
      {"T.prim_func", "private? persistent? name?", decorator<Role::PrimFunc>,
       "Like `T.function`, with Apache TVM's rules for assignment.", Gives::Decorator},
      {"T.inline", "", decorator<Role::Inline>,
       "Makes a function that is expanded at each call. Its arguments are pasted, not copied.",
       Gives::Decorator},
      {"T.ir_module", "", decorator<Role::Module>,
       "Makes a module of a class, whose functions may call each other in any order.",
       Gives::Decorator},
      {"T.func_attr", "attrs", function_attrs,
       "Gives the function attributes, such as `global_symbol`.", Gives::Nothing},
      {"T.module_attrs", "attrs", module_attrs<false>, "Gives the module attributes.",
       Gives::Nothing},
      {"T.module_global_infos", "infos", module_attrs<true>,
       "Stores Apache TVM's global infos in the module.", Gives::Nothing},
      {"T.evaluate", "value", evaluate_statement, "Evaluates an expression as a statement.",
       Gives::Nothing},
      {"range", "start stop? step?", loop<Default>},
      {"T.serial", "start stop? step? dtype? annotations? unroll?", loop<Default>,
       "A loop like `range`. `unroll` asks the CUDA compiler to unroll it, or not to.",
       Gives::Loop},
      {"T.parallel", "start stop? step? dtype? annotations?", loop<Parallel>,
       "A loop whose iterations are marked as independent.", Gives::Loop},
      {"T.vectorized", "start stop? step? dtype? annotations?", loop<Vectorized>,
       "A loop that becomes operations on vectors, if it can.", Gives::Loop},
      {"T.unroll", "start stop? step? dtype? annotations?", loop<Unrolled>,
       "A loop that flatir unrolls, if its bounds are constant.", Gives::Loop},
      {"T.grid", "*", grid, "Nested loops. Each argument is an extent, or a start and an extent.",
       Gives::Loop},
  };
}

}  // namespace flatir::ir::script
