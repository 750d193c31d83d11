#include <flatir/script/library/pieces.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

constexpr std::string_view kSource =
#include "pieces.inc"
    ;

bool defines(std::string_view name) {
  return kSource.find(fmt::format("\ndef {}(", name)) != std::string_view::npos;
}

}  // namespace

syntax::Block pieces_script() {
  static const syntax::Tree tree = syntax::parse(kSource, "pieces.py", /*spans=*/false).value();
  return tree.body;
}

bool is_piece(std::string_view name) { return !name.starts_with('_') && defines(name); }

std::optional<std::string> cuda_helper(std::string_view path) {
  if (!path.starts_with("T.cuda.")) return std::nullopt;
  std::string name(path.substr(1));
  std::ranges::replace(name, '.', '_');
  return defines(name) ? std::optional(name) : std::nullopt;
}

}  // namespace flatir::ir::script
