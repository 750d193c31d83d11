// wgmma: a warpgroup multiplies matrices in shared memory into its registers, 64 rows at a time.

#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/shared_matrix.h>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kWgmmaRows = 64;
constexpr std::int64_t kMaxWgmmaColumns = 256;

Result<> check_accumulator(Tile& tile, const Slice& slice) {
  SliceLayout layout = TRY(Fragment::of(tile, slice)).dimensions;
  if (layout.size() != 2 || slice.type().dtype() != float32)
    return refuse("the slice of `{}` is not a float32 matrix", slice.name());
  const std::int64_t columns = slice.extents[1].as_int().value_or(0);
  if (columns % 8 != 0 || columns > kMaxWgmmaColumns)
    return refuse("N is {}, but must be a multiple of 8 up to {}", columns, kMaxWgmmaColumns);
  if (take_block(layout[0], layout[1]) &&
      take(layout[0], {{4, kWarpThreads, std::string(kThreadAxis)}, {2, 2}}) &&
      take(layout[1], {{columns / 8, 4}}) && !swizzle_of(slice.type())) {
    return {};
  }
  return refuse("`{}` is not laid out as wgmma holds its result; see wgmma_fragment", slice.name());
}

Descriptors descriptors_of(Builder& out, std::string_view name, const SharedMatrix& matrix) {
  return {out, name, matrix, matrix.swizzle_code() << 62};
}

}  // namespace

Result<> lower_wgmma(Tile& tile) {
  Builder& out = tile.out;
  const List<Expr> args = tile.call.args();
  if (tile.scope() != "warpgroup") return refuse("a warpgroup does it, not a {}", tile.scope());
  const Slice c = TRY(tile.slice(0));
  TRY(check_accumulator(tile, c));
  const SharedProduct product = TRY(SharedProduct::of(tile));
  const std::int64_t rows = c.extents[0].as_int().value_or(0);
  const std::int64_t columns = c.extents[1].as_int().value_or(0);
  TRY(product.check_fits(rows, columns, 1));

  std::vector<Descriptors> a;
  const bool transposed = args[3].as_int() != 0;
  for (std::int64_t top = 0; top < rows; top += kWgmmaRows) {
    Slice part = TRY(tile.slice(1));
    const std::size_t dimension = transposed ? 1 : 0;
    part.begins[part.axes[dimension]] = part.begins[part.axes[dimension]] + top;
    part.extents[dimension] = out.expr(kWgmmaRows);
    a.push_back(descriptors_of(out, "a_descriptor", TRY(describe_matrix(tile, part, transposed))));
  }
  const Descriptors b = descriptors_of(out, "b_descriptor", product.b);

  // Only the compiler knows what touches the registers, so this fence is not left to the user.
  tile.emit_call("tirx.ptx.wgmma.fence", {});
  for (std::size_t step = 0; step < product.a.steps.size(); ++step) {
    for (std::size_t part = 0; part < a.size(); ++part) {
      tile.emit_call("tirx.ptx.wgmma.mma_async",
                     {tile.address(c, {out.expr(part * kWgmmaRows), out.expr(0)}), a[part][step],
                      b[step], product.accumulates(step), columns, ptx_name(product.dtype),
                      int{product.a.mn_major}, int{product.b.mn_major}});
    }
  }
  return {};
}

}  // namespace flatir::passes
