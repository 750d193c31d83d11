// Code that a script spells out for the CUDA compiler: `T.asm`, and snippets of CUDA.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>

namespace flatir::ir::script {
namespace {

template <Tagged::Kind Kind>
Result<Object> tag(Evaluator& script, const Arguments& args) {
  return Object(Tagged{Kind, script.arena.sequence(args.slots)});
}

Result<Object> assembly(Evaluator& script, const Arguments& args) {
  using enum Constraint::Access;
  using Form = Constraint::Form;
  std::vector<Constraint> constraints;
  Operands operands;
  for (const auto& [keyword, access] :
       {std::pair("outputs", Write), {"updates", Update}, {"inputs", Read}}) {
    const Object group = args[keyword];
    for (const Object& given : items_of(group)) {
      const Tagged* tagged = given.as<Tagged>();
      if (tagged != nullptr && tagged->kind == Tagged::Kind::Address)
        return script.convert.mismatch(given, "a plain operand, with its offset in the text");
      const Operand value =
          TRY(script.convert.number(tagged != nullptr ? tagged->parts[0] : given));
      if (access != Read && !is_element(value))
        return script.convert.mismatch(given, "a mutable scalar, or an element of a tensor");
      const Expr typed = script.builder_at(given.span).expr(value);
      const bool is_immediate = tagged != nullptr && tagged->kind == Tagged::Kind::Immediate;
      constraints.push_back({access, is_immediate ? Form::Immediate
                                     : tagged != nullptr || typed.dtype() == boolean
                                         ? Form::Predicate
                                         : Form::Register});
      operands.emplace_back(typed);
    }
  }
  const Text text = TRY(script.convert.string(args[0]));
  return Object(call_asm(script.builder_at(args.call.span), text, constraints, operands));
}

Result<Type> returned_type(Evaluator& script, const Object& given) {
  const Text name = given.is<Text>() ? *given.as<Text>() : "a type";
  if (name == "handle") return script.convert.type(Path{"T.handle"});
  return script.convert.type(name.empty() || name == "void" ? Object() : given);
}

Result<Object> func_call(Evaluator& script, const Arguments& args) {
  const Text name = TRY(script.convert.string(args[0]));
  const Text source = TRY(script.convert.string(args["source_code"]));
  Operands operands{name, source};
  std::ranges::move(TRY(script.convert.numbers(args.rest)), std::back_inserter(operands));
  const Type result = TRY(returned_type(script, args["return_type"]));
  return Object(script.builder_at(args.call.span).call(op::kFuncCall, operands, {}, {result}));
}

}  // namespace

std::vector<Builtin> assembly_builtins() {
  using enum Tagged::Kind;
  return {
      {"T.asm", "text outputs? inputs? updates?", assembly, "", Gives::Nothing},
      {"T.ptx.pred", "value", tag<Predicate>, "Marks an operand of an instruction as a predicate."},
      {"T.ptx.imm", "value", tag<Immediate>, "Marks an operand of an instruction as an immediate."},
      {"T.ptx.addr", "base byte_offset", tag<Address>,
       "An address with a constant offset, as an operand of an instruction."},
      {"T.cuda.func_call", "name * source_code return_type?", func_call, "", Gives::Value},
  };
}

}  // namespace flatir::ir::script
