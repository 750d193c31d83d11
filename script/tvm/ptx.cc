#include <flatir/ir/assembly/families.h>
#include <flatir/ir/assembly/instruction.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/ptx.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>

namespace flatir::ir::script::tvm {
namespace {

constexpr Text kChainPrefix = "T.ptx.";
/// No attribute can be named so, and no operator is.
constexpr Text kSubscriptPrefix = "T.ptx.[].";

/// In an attribute, `__` stands for `::`, and a keyword of Python has a `_` after it.
std::string unescaped(Text word) {
  std::string plain(word.substr(0, word.size() - (word.ends_with('_') ? 1 : 0)));
  for (auto at = plain.find("__"); at != std::string::npos; at = plain.find("__", at))
    plain.replace(at, 2, "::");
  return plain;
}

/// `std::nullopt` if the chain starts with no family.
std::optional<std::string> opcode_of(Text chain) {
  std::string opcode;
  for (const Text word : split(chain, '.')) {
    const std::string plain = unescaped(word);
    opcode += opcode.empty() ? std::string(family_named(plain).value_or(plain)) : '.' + plain;
  }
  return syntaxes_of(Opcode(opcode)).empty() ? std::nullopt : std::optional(opcode);
}

Result<PtxOperand> operand_of(Evaluator& script, const Object& given) {
  if (given.is_path("T.ptx.SINK")) return PtxOperand();
  const Tagged* tagged = given.as<Tagged>();
  const Object& value = tagged != nullptr ? tagged->parts[0] : given;
  if (!value.is_literal() && !value.is_dynamic())
    return script.convert.mismatch(value, "a number or a pointer");
  const Operand number = TRY(script.convert.number(value));
  if (tagged == nullptr || tagged->kind != Tagged::Kind::Address)
    return PtxOperand{number, tagged != nullptr && tagged->kind == Tagged::Kind::Predicate};
  const Operand offset = TRY(script.convert.number(tagged->parts[1]));
  return PtxOperand{.value = number, .offset = offset};
}

/// The last string of a printed call says what its operands cannot: `pred` that the last is a
/// guard, `keep` that results survive a false one, `sN` that operand N is a sink, and `pN` a
/// predicate.
Result<> apply_flags(Text flags, PtxInstruction& instruction) {
  std::vector<PtxOperand>& operands = instruction.operands;
  std::vector<std::size_t> predicates;
  for (const Text flag : flags.empty() ? std::vector<Text>() : split(flags, ',')) {
    std::size_t position = SIZE_MAX;
    if (!flag.empty() && std::from_chars(flag.begin() + 1, flag.end(), position).ptr != flag.end())
      position = SIZE_MAX;
    if (flag == "pred" && !operands.empty()) {
      instruction.guard = operands.back().value;
      operands.pop_back();
    } else if (flag == "keep") {
      instruction.preserves = true;
    } else if (flag.starts_with('s') && position <= operands.size()) {
      operands.emplace(operands.begin() + static_cast<std::ptrdiff_t>(position));
    } else if (flag.starts_with('p') && position != SIZE_MAX) {
      predicates.push_back(position);
    } else {
      return error(Code::Operands, "`{}` is no flag of a printed instruction", flag)
          .help(
              "the last string holds flags; write the modifiers in the name, or add \"\" after "
              "them");
    }
  }
  for (const std::size_t position : predicates) {
    if (position >= operands.size())
      return error(Code::Operands, "the flag `p{}` names no operand", position);
    operands[position].is_predicate = true;
  }
  return {};
}

Result<PtxInstruction> instruction_of(Evaluator& script, std::string opcode,
                                      const Invocation& call) {
  PtxInstruction instruction{std::move(opcode)};
  std::optional<Text> last_string;
  for (const auto& [keyword, value] : call.arguments) {
    if (keyword == "pred") {
      if (!value.is<None>()) instruction.guard = TRY(operand_of(script, value)).value;
    } else if (keyword == "preserve_dst") {
      instruction.preserves = TRY(script.convert.truth(value));
    } else if (!keyword.empty()) {
      return error(Code::Operands, "an instruction takes `pred` and `preserve_dst`, not `{}`",
                   keyword);
    } else if (value.is<Text>()) {
      if (last_string && !last_string->empty()) instruction.opcode.append(".") += *last_string;
      last_string = *value.as<Text>();
    } else if (last_string) {
      return error(Code::Operands, "an instruction's operands come before its modifiers")
          .note("Apache TVM 0.26 prints some instructions otherwise, and flatir reads only 0.27's")
          .help("write it as in T.ptx[\"ld.global.f32\"](result, address), or with T.asm");
    } else {
      instruction.operands.push_back(TRY(operand_of(script, value)));
    }
  }
  TRY(apply_flags(last_string.value_or(""), instruction));
  // Without a guard the results are always written.
  instruction.preserves = instruction.preserves && instruction.guard;
  return instruction;
}

}  // namespace

Path ptx_path(Evaluator& script, Text opcode) {
  return {script.arena.text(std::string(kSubscriptPrefix).append(opcode))};
}

Result<std::optional<Object>> call_ptx(Evaluator& script, Text path, const Invocation& call) {
  if (!path.starts_with(kChainPrefix)) return std::nullopt;
  const bool is_subscript = path.starts_with(kSubscriptPrefix);
  const Text chain = path.substr(is_subscript ? kSubscriptPrefix.size() : kChainPrefix.size());
  const bool is_taken = find_builtin(path) != nullptr ||
                        find_operator(path, *script.session.options.operators).row != nullptr;
  if (is_taken && chain.find('.') != Text::npos) return std::nullopt;
  std::optional<std::string> opcode = opcode_of(chain);
  if (!opcode && !is_subscript) return std::nullopt;

  Result<PtxInstruction> instruction =
      instruction_of(script, std::move(opcode).value_or(std::string(chain)), call);
  if (is_taken && !(instruction && has_form(*instruction))) return std::nullopt;
  Result<Expr> made = instruction ? ir::call_ptx(script.builder_at(call.span), *instruction)
                                  : std::move(instruction).error();
  if (made) return Object(*made);
  if (std::string hint = is_subscript ? "" : suggest(path, path, *script.session.options.operators);
      !hint.empty() && chain.find('.') != Text::npos) {
    made.error().hint = std::move(hint);
  }
  return std::move(made).error().or_at(script.at(call.span));
}

}  // namespace flatir::ir::script::tvm
