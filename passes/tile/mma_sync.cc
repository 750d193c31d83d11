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
  const auto cut_for = [&](const MmaAtom* atom) -> Result<BlockProduct> {
    const Blocks d_blocks = TRY(Blocks::of(tile, d, false, atom->c));
    const Blocks a_blocks = TRY(Blocks::of(tile, a, gemm.transpose_a, atom->a));
    const Blocks b_blocks = TRY(Blocks::of(tile, b, !gemm.transpose_b, atom->b));
    return BlockProduct{atom, d_blocks, a_blocks, b_blocks};
  };
  const std::vector<const MmaAtom*> atoms =
      TRY(find_mma_atoms(MmaFamily::Sync, a.dtype(), b.dtype(), d.dtype()));
  TRY(require_consent_to_tf32(tile, a.dtype()));
  for (const MmaAtom* atom : std::span(atoms).first(atoms.size() - 1)) {
    if (Result<BlockProduct> product = cut_for(atom)) return product;
  }
  return cut_for(atoms.back());
}

bool equals(Expr expr, double number) {
  return expr.constant() && expr.constant().value().to_double() == number;
}

/// Adds A B to `sums`, which is laid out as D is.
Result<> accumulate(Tile& tile, const BlockProduct& product, Expr sums) {
  const MmaAtom& atom = *product.atom;
  Blocks d = product.d;
  d.slice = TRY(tile.slice(sums));
  // With K outermost, no instruction waits for the one just before it.
  const SliceLayout blocks{owners_of(product.a.columns), d.rows, d.columns};
  return for_each_held(tile, blocks, 1, [&](const Point& block) -> Result<> {
    const Expr k = block[0];
    Operands operands{TRY(d.address(tile, block[1], block[2]))};
    operands.emplace_back(TRY(product.a.address(tile, block[1], k)));
    operands.emplace_back(TRY(product.b.address(tile, block[2], k)));
    operands.emplace_back(atom.input(product.a.slice.dtype())->ptx);
    if (atom.mixes()) operands.emplace_back(atom.input(product.b.slice.dtype())->ptx);
    tile.emit_call(atom.operator_name(), operands);
    return {};
  });
}

/// Sets D to beta C.
Result<> start_sums(Tile& tile, const GemmOperands& gemm) {
  const auto zero = [&] {
    return lower_step(tile, lower_by_fragments, "tirx.tile.zero", {gemm.d});
  };
  const auto scale = [&] {
    return lower_step(tile, lower_by_fragments, "tirx.tile.mul", {gemm.d, gemm.c, gemm.beta});
  };
  // As in BLAS, a beta of 0 leaves C unread, so that it may hold anything.
  if (equals(gemm.beta, 0)) return zero();
  if (!gemm.beta.constant()) {
    TRY(tile.when(gemm.beta == 0, zero));
    return tile.when(!(gemm.beta == 0), scale);
  }
  if (!equals(gemm.beta, 1)) return scale();
  if (same(gemm.d, gemm.c)) return {};
  return lower_step(tile, lower_by_fragments, op::kTileCopy, {gemm.d, gemm.c});
}

Result<> check_factor(Expr factor, DType sums) {
  if (!factor.dtype().is_scalar()) return refuse("alpha and beta must be numbers");
  if (sums.is_float() || !factor.dtype().is_float() || equals(factor, 0) || equals(factor, 1))
    return {};
  return refuse("the sums are integers, so alpha and beta must be too");
}

}  // namespace

Result<> lower_mma_sync(Tile& tile) {
  const GemmOperands gemm(tile.call);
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
  for (const Expr factor : {gemm.alpha, gemm.beta}) TRY(check_factor(factor, d.slice.dtype()));
  const Slice c = TRY(tile.slice(gemm.c));
  if (equals(gemm.beta, 0)) {
    tile.ignore(gemm.c);
  } else {
    TRY(require_one_dtype(d.slice, c));
  }

  // The instruction adds in place, so a product that must be scaled needs registers of its own.
  TRY(start_sums(tile, gemm));
  if (equals(gemm.alpha, 1)) return accumulate(tile, product, gemm.d);
  const Expr sums = temporary_like(tile.out, "product", gemm.d, d.slice.dtype());
  TRY(lower_step(tile, lower_by_fragments, "tirx.tile.zero", {sums}));
  TRY(accumulate(tile, product, sums));
  TRY(lower_step(tile, lower_by_fragments, "tirx.tile.mul", {sums, sums, gemm.alpha}));
  return lower_step(tile, lower_by_fragments, "tirx.tile.add", {gemm.d, gemm.d, sums});
}

}  // namespace flatir::passes
