// wgmma: a warpgroup multiplies matrices in shared memory into its registers, 64 rows at a time.

#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/shared_matrix.h>

namespace flatir::passes {

using namespace ir;

namespace {

Result<> check_accumulator(Tile& tile, const Slice& slice, const MmaAtom& atom) {
  SliceLayout layout = TRY(Fragment::of(tile, slice)).dimensions;
  if (layout.size() != 2) return refuse("the slice of `{}` is not a matrix", slice.name());
  const std::int64_t columns = slice.extents[1].as_int().value_or(0);
  if (columns % atom.shape.n != 0 || columns > atom.max_n)
    return refuse("N is {}, but must be a multiple of {} up to {}", columns, atom.shape.n,
                  atom.max_n);
  // One instruction writes all the columns, to adjacent registers.
  if (match_fragment(layout[0], layout[1], atom.c) &&
      match_digits(layout[1], {{columns / atom.shape.n, atom.c.elements()}}) &&
      !swizzle_of(slice.type())) {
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
  const AsyncGemmOperands gemm(tile.call);
  const Slice c = TRY(tile.slice(gemm.c));
  const Product product = TRY(Product::of(tile, gemm, MmaFamily::Wgmma));
  const MmaAtom& atom = product.atom;
  TRY(check_accumulator(tile, c, atom));
  const std::int64_t rows = c.extents[0].as_int().value_or(0);
  const std::int64_t columns = c.extents[1].as_int().value_or(0);
  TRY(product.check_fits(rows, columns, 1));

  std::vector<Descriptors> a;
  SharedMatrix left{};
  for (std::int64_t top = 0; top < rows; top += atom.shape.m) {
    const Slice part = rows_of(product.a, product.transpose_a, top, atom.shape.m);
    left = TRY(describe_matrix(tile, part, product.transpose_a, atom));
    a.push_back(descriptors_of(out, "a_descriptor", left));
  }
  const SharedMatrix right = TRY(describe_matrix(tile, product.b, product.transpose_b, atom));
  const Descriptors b = descriptors_of(out, "b_descriptor", right);

  // Only the compiler knows what touches the registers, so this fence is not left to the user.
  tile.emit_call("tirx.ptx.wgmma.fence", {});
  for (std::size_t step = 0; step < right.steps.size(); ++step) {
    for (std::size_t part = 0; part < a.size(); ++part) {
      tile.emit_call(atom.operator_name(),
                     {tile.address(c, {out.expr(part * atom.shape.m), out.expr(0)}), a[part][step],
                      b[step], product.accumulates(step), columns, product.input.ptx,
                      int{left.mn_major}, int{right.mn_major}});
    }
  }
  return {};
}

}  // namespace flatir::passes
