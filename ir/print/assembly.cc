// PTX prints as upstream's `T.ptx` where that gives the same call back, and else as `T.asm`.

#include <flatir/ir/assembly/families.h>
#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/print/printer.h>
#include <flatir/ir/print/text.h>

#include <algorithm>

namespace flatir::ir::script {

std::string Printer::written_element(Expr address) {
  const List<Expr> args = address.to<Call>().args();
  return element(args[0].to<Var>(), args.drop(1));
}

std::string Printer::instruction(const PtxInstruction& parts) {
  Parts operands;
  for (const PtxOperand& each : parts.operands) {
    if (!each.value) {
      operands.emplace_back("T.ptx.SINK");
      continue;
    }
    const Expr* value = each.value->expr();
    std::string text = value == nullptr  ? fmt::format("{}", std::get<Wide>(each.value->value()))
                       : each.is_written ? written_element(*value)
                                         : argument(*value);
    // A bare number would take the type of its place.
    if (value != nullptr && value->is<IntImm>() && value->dtype() == int32)
      text = called("T.int32", {text});
    if (each.offset) text = called("T.ptx.addr", {text, expr(*each.offset->expr())});
    operands.push_back(each.is_predicate ? called("T.ptx.pred", {text}) : text);
  }
  if (parts.guard) operands.push_back("pred=" + argument(*parts.guard->expr()));
  if (parts.preserves) operands.emplace_back("preserve_dst=True");

  std::string opcode = parts.opcode;
  const std::size_t family = syntaxes_of(Opcode(opcode)).front().family.size();
  std::replace(opcode.begin(), opcode.begin() + family, '.', '_');
  return called("T.ptx" + list({quote(opcode)}), operands);
}

std::optional<std::string> Printer::assembly(const Asm& parts) {
  if (const std::optional<PtxInstruction> single = as_ptx(parts)) return instruction(*single);

  using enum Constraint::Access;
  using Form = Constraint::Form;
  Parts all{quote(parts.text)};
  std::size_t next = 0;
  for (const auto& [keyword, access] :
       {std::pair("outputs=", Write), {"updates=", Update}, {"inputs=", Read}}) {
    Parts group;
    for (; next < parts.operands.size() && parts.constraints[next].access == access; ++next) {
      const Constraint constraint = parts.constraints[next];
      const Expr value = parts.operands[next];
      if (constraint.form == Form::Byte || (access != Read && !as_call(value, op::kAddressOf)))
        return std::nullopt;
      const std::string text = access == Read ? argument(value) : written_element(value);
      const bool is_tagged =
          constraint.form == Form::Predicate && carried_type(constraint, value) != boolean;
      group.push_back(constraint.form == Form::Immediate ? called("T.ptx.imm", {text})
                      : is_tagged                        ? called("T.ptx.pred", {text})
                                                         : text);
    }
    if (!group.empty()) all.push_back(keyword + list(group));
  }
  return next == parts.operands.size() ? std::optional(called("T.asm", all)) : std::nullopt;
}

}  // namespace flatir::ir::script
