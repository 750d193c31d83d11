// mma.sync: each warp multiplies the blocks that it holds in registers.

#include <flatir/ir/equality.h>
#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/shared_matrix.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// A matrix in the blocks that one instruction takes. Its rows run along M, or for B along N.
struct Blocks {
  Slice slice;
  bool transposed;
  std::int64_t height;
  std::int64_t width;
  Digits rows{};
  Digits columns{};

  static Result<Blocks> of(Tile& tile, std::size_t operand, bool transposed, std::int64_t height,
                           std::int64_t width) {
    Blocks self{TRY(tile.slice(operand)), transposed, height, width};
    const SliceLayout layout = TRY(Fragment::of(tile, self.slice)).dimensions;
    if (layout.size() != 2) return refuse("the slice of `{}` is not a matrix", self.slice.name());
    self.rows = layout[transposed ? 1 : 0];
    self.columns = layout[transposed ? 0 : 1];
    // An instruction's 8 by 8 blocks go down first, and then across.
    if (take_block(self.rows, self.columns) && take(self.rows, {{height / 8, 2}}) &&
        take(self.columns, {{width / 8, height / 4}}) && !swizzle_of(self.slice.type())) {
      return self;
    }
    return refuse("`{}` is not laid out as mma.sync holds this operand; see mma_fragments",
                  self.slice.name());
  }

  Result<Expr> address(Tile& tile, Expr row, Expr column) const {
    Point corner{row * height, column * width};
    if (transposed) std::swap(corner[0], corner[1]);
    const Expr first = tile.addressing.coordinate(slice.type(), slice.at(corner), axis::kMemory);
    if (slice.type().dtype() != float32 && tile.facts.range(first).modulo(2) != 0)
      return refuse("the pairs of `{}` do not start at a register", slice.name());
    return tile.address(slice, corner);
  }
};

bool equals(Expr expr, double number) {
  return expr.constant() && expr.constant().value().to_double() == number;
}

}  // namespace

Result<> lower_mma_sync(Tile& tile) {
  const List<Expr> args = tile.call.args();
  const bool adds = equals(args[7], 1);
  if (!equals(args[6], 1) || (!adds && !equals(args[7], 0)))
    return refuse("alpha must be 1, and beta 0 or 1");
  const Blocks d = TRY(Blocks::of(tile, 0, false, 16, 8));
  const Blocks a = TRY(Blocks::of(tile, 1, args[4].as_int() != 0, 16, kMmaDepth));
  const Blocks b = TRY(Blocks::of(tile, 2, args[5].as_int() == 0, 8, kMmaDepth));
  const DType inputs = a.slice.type().dtype();
  if (d.slice.type().dtype() != float32 || b.slice.type().dtype() != inputs ||
      (inputs != float16 && inputs != bfloat16)) {
    return refuse("it multiplies float16 or bfloat16 into float32");
  }
  const Digits depth = owners_of(a.columns);
  if (owners_of(d.rows) != owners_of(a.rows) || owners_of(d.columns) != owners_of(b.rows) ||
      depth != owners_of(b.columns) || depth.size() > 1 ||
      (!depth.empty() && depth[0].axis == kThreadAxis)) {
    return refuse(
        "each warp must hold the whole rows of A {} and columns of B {} for its part of D {}",
        a.slice.shape_text(), b.slice.shape_text(), d.slice.shape_text());
  }

  TRY(tile.slice(3));
  tile.slices.at(3).is_read = adds;

  // The instruction adds in place.
  if (!adds || !same(args[0], args[3])) {
    const Expr start = tile.out.call(adds ? "tirx.tile.copy" : "tirx.tile.zero",
                                     adds ? Operands{args[0], args[3]} : Operands{args[0]},
                                     {{"scope", tile.scope()}});
    Tile first{tile.out, tile.facts, start.to<Call>(), tile.kernel};
    TRY(lower_by_fragments(first));
  }
  // With K outermost, no instruction waits for the one just before it.
  return for_each_held(tile, {depth, d.rows, d.columns}, 1, [&](const Point& block) -> Result<> {
    const Expr k = block[0];
    tile.emit_call("tirx.ptx.mma.m16n8k16",
                   {TRY(d.address(tile, block[1], block[2])), TRY(a.address(tile, block[1], k)),
                    TRY(b.address(tile, block[2], k)), ptx_name(inputs)});
    return {};
  });
}

}  // namespace flatir::passes
