#pragma once

// `flatir.pieces`: built-in functions that are written as a script, and compiled into the library.

#include <flatir/script/syntax/syntax.h>

namespace flatir::ir::script {

/// The statements of pieces.py. They have no spans, so their code takes the place of its caller.
[[nodiscard]] syntax::Block pieces_script();
/// Whether pieces.py defines a public function of this name.
[[nodiscard]] bool is_piece(std::string_view name);

/// The definition that a path such as "T.cuda.warp_sum" stands for, if there is one.
[[nodiscard]] std::optional<std::string> cuda_helper(std::string_view path);

}  // namespace flatir::ir::script
