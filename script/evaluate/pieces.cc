// Imports. The few names that stand for code of their own are written as a script, in pieces.py.

#include <flatir/script/evaluate/evaluator.h>

namespace flatir::ir::script {
namespace {

constexpr Text kSource =
#include "pieces.inc"
    ;

const syntax::Tree& pieces() {
  static const syntax::Tree tree = syntax::parse(kSource, "pieces.py", /*spans=*/false).value();
  return tree;
}

bool is_piece(Text name) {
  const bool mentioned = kSource.find(fmt::format("\ndef {}(", name)) != Text::npos;
  return mentioned && !name.starts_with('_');
}

}  // namespace

Result<> Evaluator::import(const syntax::Import& node, Span span) {
  for (const auto [name, member] : node.names) {
    if (is_piece(member) && pieces_ == nullptr) {
      // Below an empty scope, so that -D cannot reach them and none is taken for a factory.
      const Nested root(*this, nullptr, {});
      scope_->captured = true;
      scope_->in_function = false;
      const Nested scope(*this, scope_, pieces().body);
      scope_->in_function = false;
      pieces_ = scope_;
      const Override frame(frame_, Frame());
      TRY(execute(pieces().body));
    }
    define(name, is_piece(member) ? pieces_->names.at(member).value : resolve(member), span);
  }
  return {};
}

}  // namespace flatir::ir::script
