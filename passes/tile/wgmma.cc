// wgmma: a warpgroup multiplies into its registers, 64 rows at a time. B is in shared memory, and A
// there or in registers.

#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/shared_matrix.h>

namespace flatir::passes {

using namespace ir;

namespace {

Result<> check_accumulator(Tile& tile, const Slice& slice, const MmaAtom& atom) {
  SliceLayout layout = TRY(Fragment::of(tile, slice)).dimensions;
  if (layout.size() != 2) return refuse("the slice of `{}` is not a matrix", slice.name());
  const std::int64_t columns = slice.extents[1].as_int().value_or(0);
  if (columns % atom.column_step(columns) != 0 || columns > atom.max_n)
    return refuse("N is {}, but must be a multiple of {} up to {}", columns,
                  atom.column_step(columns), atom.max_n);
  // One instruction writes all the columns, to adjacent registers.
  if (match_fragment(layout[0], layout[1], atom.c) &&
      match_digits(layout[1], {{columns / atom.shape.n, atom.c.elements()}}) &&
      !swizzle_of(slice.type())) {
    return {};
  }
  return refuse("`{}` is not laid out as wgmma holds its result; see wgmma_fragment", slice.name());
}

Descriptors descriptors_of(Builder& out, std::string_view name, SharedMatrix matrix) {
  // This encodes a stage's whole address at each step, and not once. It is the form in which
  // Hopper's GEMM was measured, so change it only with a card at hand.
  auto& [tensor, offset] = matrix.address;
  tensor = tensor + out.convert(std::exchange(offset, out.expr(0)), uint32);
  return {out, name, matrix, matrix.swizzle_code() << 62};
}

/// What A is to each instruction.
struct LeftBlocks {
  /// For each block of 64 rows, an operand for each step along K.
  std::vector<std::vector<Expr>> operands;
  bool mn_major = false;
};

Result<LeftBlocks> blocks_in_shared(Tile& tile, const Product& product, std::int64_t rows) {
  const MmaAtom& atom = product.atom;
  LeftBlocks left;
  for (std::int64_t top = 0; top < rows; top += atom.shape.m) {
    const Slice part = rows_of(product.a, product.transpose_a, top, atom.shape.m);
    const SharedMatrix matrix = TRY(describe_matrix(tile, part, product.transpose_a, atom));
    const Descriptors descriptors = descriptors_of(tile.out, "a_descriptor", matrix);
    std::vector<Expr>& steps = left.operands.emplace_back();
    for (std::size_t step = 0; step < matrix.steps.size(); ++step)
      steps.push_back(descriptors[step]);
    left.mn_major = matrix.mn_major;
  }
  return left;
}

Result<LeftBlocks> blocks_in_registers(Tile& tile, const Product& product, std::int64_t rows) {
  const MmaAtom& atom = product.atom;
  const Slice& a = product.a;
  SliceLayout layout = TRY(Fragment::of(tile, a)).dimensions;
  if (product.transpose_a) std::swap(layout[0], layout[1]);
  if (!match_fragment(layout[0], layout[1], atom.a) || swizzle_of(a.type()))
    return refuse("`{}` is not laid out as wgmma takes A; see wgmma_a_fragment", a.name());
  LeftBlocks left;
  for (std::int64_t top = 0; top < rows; top += atom.shape.m) {
    std::vector<Expr>& steps = left.operands.emplace_back();
    for (std::int64_t k = 0; k < product.depth; k += atom.shape.k) {
      Point corner{tile.out.expr(top), tile.out.expr(k)};
      if (product.transpose_a) std::swap(corner[0], corner[1]);
      steps.push_back(TRY(register_address(tile, a, corner)));
      // The registers must be written before the fence, and not just before their instruction.
      tile.emit_call("tirx.cuda.pin_words",
                     {steps.back(), atom.a.elements() / a.dtype().elements_in(4)});
    }
  }
  return left;
}

}  // namespace

Result<> lower_wgmma(Tile& tile) {
  Builder& out = tile.out;
  const AsyncGemmOperands gemm(tile.call);
  const Slice c = TRY(tile.slice(gemm.c));
  const Product product = TRY(Product::of(tile, gemm, MmaFamily::Wgmma));
  const MmaAtom& atom = product.atom;
  TRY(check_accumulator(tile, c, atom));
  const std::int64_t rows = c.extents[0].as_int().value_or(0);
  const std::int64_t columns = c.extents[1].as_int().value_or(0);
  TRY(product.check_fits(rows, columns, 1));

  const bool a_in_registers = product.a.is_in(MemoryScope::Local);
  const LeftBlocks a =
      TRY((a_in_registers ? blocks_in_registers : blocks_in_shared)(tile, product, rows));
  const SharedMatrix right = TRY(describe_matrix(tile, product.b, product.transpose_b, atom));
  const Descriptors b = descriptors_of(out, "b_descriptor", right);

  Operands form{columns, product.type_of(product.a).ptx};
  if (atom.mixes()) form.emplace_back(product.type_of(product.b).ptx);
  if (atom.transposes && !a_in_registers) form.emplace_back(int{a.mn_major});
  if (atom.transposes) form.emplace_back(int{right.mn_major});
  const std::string op = atom.operator_name().append(a_in_registers ? kFromRegisters : "");

  // Only the compiler knows what touches the registers, so this fence is not left to the user.
  tile.emit_call("tirx.ptx.wgmma.fence", {});
  for (std::size_t step = 0; step < right.steps.size(); ++step) {
    for (std::size_t part = 0; part < a.operands.size(); ++part) {
      Operands operands{tile.address(c, {out.expr(part * atom.shape.m), out.expr(0)}),
                        a.operands[part][step], b[step], product.accumulates(step)};
      operands.insert(operands.end(), form.begin(), form.end());
      tile.emit_call(op, operands);
    }
  }
  return {};
}

}  // namespace flatir::passes
