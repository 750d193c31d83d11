#include <flatir/script/library/pieces.h>

namespace flatir::ir::script {
namespace {

constexpr std::string_view kSource =
#include "pieces.inc"
    ;

}  // namespace

syntax::Block pieces_script() {
  static const syntax::Tree tree = syntax::parse(kSource, "pieces.py", /*spans=*/false).value();
  return tree.body;
}

bool is_piece(std::string_view name) {
  return !name.starts_with('_') &&
         kSource.find(fmt::format("\ndef {}(", name)) != std::string_view::npos;
}

}  // namespace flatir::ir::script
