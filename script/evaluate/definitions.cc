#include <flatir/script/evaluate/definitions.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>

namespace flatir::ir::script {
namespace {

/// A copy of a constant that refers neither to the text of its definition nor to a place in it.
Result<Object> detached(Arena& arena, const Object& constant, Text name) {
  if (constant.is_literal() || constant.is<None>() || constant.is<DType>())
    return Object(constant.value);
  if (const Text* characters = constant.as<Text>()) return Object(arena.text(*characters));
  if (!constant.is<Sequence>()) {
    return error(Code::Definition, "-D {} must be a number, a string, a type or a tuple of them",
                 name);
  }
  std::vector<Object> parts;
  for (const Object& part : items_of(constant)) parts.push_back(TRY(detached(arena, part, name)));
  return Object(arena.sequence(parts));
}

}  // namespace

Result<Definitions> Definitions::read(Evaluator& script) {
  Definitions read;
  for (const auto& [name, written] : script.session.options.definitions) {
    Object value = Text(written);
    const Result<syntax::Tree> tree = syntax::parse(written, name);
    const syntax::Expr* only = tree ? syntax::only_expression(*tree) : nullptr;
    if (only != nullptr && !std::holds_alternative<syntax::Name>(only->form)) {
      const Result<Object> evaluated = evaluate(script, *only);
      if (evaluated) value = TRY(detached(script.arena, *evaluated, name));
    }
    read.definitions_[name] = {value};
  }
  return read;
}

std::optional<Object> Definitions::take(Text name) {
  const auto found = definitions_.find(name);
  if (found == definitions_.end()) return std::nullopt;
  found->second.used = true;
  return found->second.value;
}

Result<> Definitions::check_used(const ScriptOptions& options) const {
  auto* const used = options.used_definitions;
  for (const auto& [name, definition] : definitions_) {
    if (definition.used && used != nullptr) used->emplace(name);
    if (definition.used || used != nullptr) continue;
    return error(Code::Definition, "-D {} is not used by {}", name, options.file)
        .help(
            "-D gives an argument of a factory, or replaces a top-level constant of the script "
            "itself");
  }
  return {};
}

}  // namespace flatir::ir::script
