// mma.sync: each warp multiplies the blocks that it holds in registers.

#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// A matrix, cut into the blocks that one instruction takes. B's rows run along N.
struct Blocks {
  Slice slice;
  bool transposed;
  /// Of one block.
  std::int64_t height;
  std::int64_t width;
  /// The digits that count blocks.
  Digits rows{};
  Digits columns{};

  static Result<Blocks> of(Tile& tile, const Slice& slice, bool transposed,
                           const MmaFragment& atom) {
    const SliceLayout layout = TRY(Fragment::of(tile, slice)).dimensions;
    if (layout.size() != 2) return refuse("the slice of `{}` is not a matrix", slice.name());
    Blocks self{slice,
                transposed,
                Layout{atom.rows}.size(),
                Layout{atom.columns}.size(),
                layout[transposed ? 1 : 0],
                layout[transposed ? 0 : 1]};
    if (match_fragment(self.rows, self.columns, atom) && !swizzle_of(slice.type())) return self;
    return refuse("`{}` is not laid out as mma.sync holds this operand; see mma_fragments",
                  slice.name());
  }

  Result<Expr> address(Tile& tile, Expr row, Expr column) const {
    Point corner{row * height, column * width};
    if (transposed) std::swap(corner[0], corner[1]);
    return register_address(tile, slice, corner);
  }
};

struct BlockProduct {
  const MmaAtom* atom;
  Blocks d;
  Blocks a;
  Blocks b;
};

/// Finds the instruction whose fragments the operands' layouts repeat.
Result<BlockProduct> cut_into_blocks(Tile& tile, const GemmOperands& gemm) {
  const Slice d = TRY(tile.slice(gemm.d));
  const Slice a = TRY(tile.slice(gemm.a));
  const Slice b = TRY(tile.slice(gemm.b));
  if (a.dtype() != b.dtype()) return refuse("A and B have different dtypes");
  const auto cut_for = [&](const MmaAtom* atom) -> Result<BlockProduct> {
    const Blocks d_blocks = TRY(Blocks::of(tile, d, false, atom->c));
    const Blocks a_blocks = TRY(Blocks::of(tile, a, gemm.transpose_a, atom->a));
    const Blocks b_blocks = TRY(Blocks::of(tile, b, !gemm.transpose_b, atom->b));
    return BlockProduct{atom, d_blocks, a_blocks, b_blocks};
  };
  const std::vector<const MmaAtom*> atoms =
      TRY(find_mma_atoms(MmaFamily::Sync, a.dtype(), d.dtype()));
  for (const MmaAtom* atom : std::span(atoms).first(atoms.size() - 1)) {
    if (Result<BlockProduct> product = cut_for(atom)) return product;
  }
  return cut_for(atoms.back());
}

bool equals(Expr expr, double number) {
  return expr.constant() && expr.constant().value().to_double() == number;
}

}  // namespace

Result<> lower_mma_sync(Tile& tile) {
  const GemmOperands gemm(tile.call);
  const bool adds = equals(gemm.beta, 1);
  if (!equals(gemm.alpha, 1) || (!adds && !equals(gemm.beta, 0)))
    return refuse("alpha must be 1, and beta 0 or 1");
  const BlockProduct product = TRY(cut_into_blocks(tile, gemm));
  const Blocks& d = product.d;
  const Blocks& a = product.a;
  const Blocks& b = product.b;
  const Digits depth = owners_of(a.columns);
  if (owners_of(d.rows) != owners_of(a.rows) || owners_of(d.columns) != owners_of(b.rows) ||
      depth != owners_of(b.columns) || depth.size() > 1 ||
      (!depth.empty() && depth[0].axis == kThreadAxis)) {
    return refuse(
        "each warp must hold the whole rows of A {} and columns of B {} for its part of D {}",
        a.slice.shape_text(), b.slice.shape_text(), d.slice.shape_text());
  }
  TRY(tile.slice(gemm.c));
  if (!adds) tile.ignore(gemm.c);

  // The instruction adds in place, so D must start as C or as zero.
  if (!adds || !same(gemm.d, gemm.c)) {
    const Expr start = tile.out.call(adds ? op::kTileCopy : "tirx.tile.zero",
                                     adds ? Operands{gemm.d, gemm.c} : Operands{gemm.d},
                                     {{"scope", to_string(tile.scope())}});
    Tile first(tile.out, tile.facts, start.to<Call>(), tile.kernel());
    TRY(lower_by_fragments(first));
  }
  // With K outermost, no instruction waits for the one just before it.
  return for_each_held(tile, {depth, d.rows, d.columns}, 1, [&](const Point& block) -> Result<> {
    const Expr k = block[0];
    const Expr d_registers = TRY(d.address(tile, block[1], block[2]));
    const Expr a_registers = TRY(a.address(tile, block[1], k));
    const Expr b_registers = TRY(b.address(tile, block[2], k));
    tile.emit_call(product.atom->operator_name(), {d_registers, a_registers, b_registers,
                                                   product.atom->input(a.slice.dtype())->ptx});
    return {};
  });
}

}  // namespace flatir::passes
