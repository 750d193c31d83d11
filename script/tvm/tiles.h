#pragma once

// Where Apache TVM's tiles mean something else than they say, or are spelt otherwise than ours.

#include <flatir/script/builtins/library.h>

namespace flatir::ir::script::tvm {

/// Apache TVM lets a layout place more elements than the tensor has, and prints a bare swizzle over
/// one period. Under `T.prim_func`, this gives the layout of just the tensor's elements.
[[nodiscard]] LayoutNode fit_layout(Evaluator& script, LayoutNode layout, const Operands& shape);

/// Whether this is a copy between registers and the first 64 rows of a tensor with a row on each
/// lane. No instruction does that, and Apache TVM takes 16 lanes of each warp's 32 instead.
[[nodiscard]] bool takes_half_lanes(const Operator& row, const Operands& operands);

/// Apache TVM reads the address of a tensor in tensor memory wherever the tensor is used, so a
/// kernel may declare it before the allocation is complete. The first function notes such an
/// address, and the second declares the tensors among the operands again.
void note_tmem_address(Evaluator& script, Expr tensor, Expr address, const Operand& offset);
void reread_tmem_addresses(Evaluator& script, Operands& operands, Span span);

std::vector<Builtin> tile_builtins();

}  // namespace flatir::ir::script::tvm
