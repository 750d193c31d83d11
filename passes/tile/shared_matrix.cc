// Tensor cores read a matrix in strips that are as wide as the swizzle. A strip's lines lie one
// after another in groups of eight, and the descriptor gives the distance between groups and the
// distance between strips. A line runs along K in a K-major matrix, and along M or N otherwise.

#include <flatir/passes/tile/shared_matrix.h>

#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kGroup = 8;

/// One dimension of the matrix, as it is and as the hardware takes it to be: runs of `run`
/// elements that are `stride` apart.
struct Dimension {
  Layout actual;
  std::int64_t run = 0;
  std::int64_t stride = 0;

  [[nodiscard]] std::int64_t jump() const { return run < actual.size() ? actual.locate(run) : 0; }

  [[nodiscard]] bool is_walkable(std::int64_t first, std::int64_t count) const {
    for (std::int64_t i = 0; i < count; ++i) {
      if (actual.locate(first + i) - actual.locate(first) !=
          (i % run * stride) + (i / run * jump()))
        return false;
    }
    return true;
  }
};

/// The extents of a matrix as (rows, K), or 0 where they are not constant.
std::array<std::int64_t, 2> rows_and_depth(const Slice& matrix, bool transposed) {
  return {matrix.extents[transposed ? 1 : 0].as_int().value_or(0),
          matrix.extents[transposed ? 0 : 1].as_int().value_or(0)};
}

/// The first instruction that takes the product's dtypes, and those of its scales if it has any.
Result<const MmaAtom*> atom_for(Tile& tile, const AsyncGemmOperands& gemm, MmaFamily family) {
  const DType input = TRY(tile.slice(gemm.a)).dtype();
  const DType other = TRY(tile.slice(gemm.b)).dtype();
  const DType scale = gemm.scales ? TRY(tile.slice((*gemm.scales)[0])).dtype() : DType();
  if (gemm.scales && scale != TRY(tile.slice((*gemm.scales)[1])).dtype())
    return refuse("SFA and SFB have different dtypes");
  const DType result = TRY(tile.slice(gemm.c)).dtype();
  const std::vector<const MmaAtom*> atoms = TRY(find_mma_atoms(family, input, other, result));
  TRY(require_consent_to_tf32(tile, input));
  for (const MmaAtom* atom : atoms) {
    if ((atom->scale ? atom->scale->dtype : DType()) == scale) return atom;
  }
  return scale ? refuse("it cannot scale {} by {}", to_string(input), to_string(scale))
               : refuse("it multiplies {} only with scales", to_string(input));
}

}  // namespace

Result<Swizzle> descriptor_swizzle(Tile& tile, const Slice& slice) {
  const std::int64_t chunk = slice.dtype().elements_in(kWidestAccessBytes);
  const int chunk_bits = std::countr_zero(static_cast<std::uint64_t>(chunk));
  const Swizzle swizzle = swizzle_of(slice.type()).value_or(Swizzle{chunk_bits, 0, 3});
  if (swizzle != Swizzle{chunk_bits, swizzle.length, 3} || swizzle.length > 3)
    return refuse("the swizzle of `{}` is not one of the hardware's", slice.name());
  const std::int64_t bytes =
      slice.dtype().bytes_for(swizzle.length == 0 ? chunk : swizzle.period());
  if (tile.facts.origin(slice.tensor).alignment < bytes)
    return refuse("`{}` is not aligned to {} bytes", slice.name(), bytes);
  return swizzle;
}

SharedAddress unswizzled_address(Tile& tile, const Slice& slice) {
  const int bits = slice.dtype().total_bits();
  const Expr start = tile.start(slice);
  return {tile.out.call("tirx.cuda.shared_address", {tile.out.data(slice.tensor)}),
          bits < 8 ? floordiv(start, 8 / bits) : start * (bits / 8)};
}

Result<SharedMatrix> describe_matrix(Tile& tile, const Slice& slice, bool transposed,
                                     const MmaAtom& atom) {
  const std::string_view name = slice.tensor.name();
  const int bits = slice.dtype().bits();
  // How many elements fill 16 bytes, which is the unit that a swizzle moves.
  const std::int64_t chunk = 8 * kWidestAccessBytes / bits;
  const auto in_bytes = [&](std::int64_t elements) { return elements * bits / 8; };
  if (!is_shared(slice.type().scope())) return refuse("`{}` is not in shared memory", name);
  const SliceLayout layout = TRY(tile.layout(slice));
  if (layout.size() != 2) return refuse("the slice of `{}` is not a matrix", name);

  Dimension rows{{layout[transposed ? 1 : 0]}};
  Dimension depth{{layout[transposed ? 0 : 1]}};
  if (depth.actual.size() % atom.shape.k != 0 || rows.actual.size() > 256 ||
      depth.actual.size() > (1 << 16)) {
    return refuse(
        "`{}` has {} rows and K = {}, but K must be a multiple of {} and the rows at most 256",
        name, rows.actual.size(), depth.actual.size(), atom.shape.k);
  }
  const Swizzle swizzle = TRY(descriptor_swizzle(tile, slice));

  const std::int64_t strip = chunk << swizzle.length;
  const bool mn_major = depth.actual.locate(1) != 1;
  if (mn_major && !atom.transposes) return refuse("`{}` must run along K in memory", name);
  Dimension& along = mn_major ? rows : depth;
  Dimension& across = mn_major ? depth : rows;
  along.run = strip;
  along.stride = 1;
  across.run = kGroup;
  across.stride = strip;

  // Every instruction must start in the first line of the pattern.
  const std::int64_t period = swizzle.length == 0 ? chunk : swizzle.period();
  const Expr corner = offset_for_proofs(tile, slice, Point(2, tile.out.expr(0)));
  const Range phase = tile.facts.range(tile.simplify(corner % period));
  const std::int64_t slack = mn_major || swizzle.length == 0 ? 0 : strip - atom.shape.k;

  bool walkable = rows.is_walkable(0, rows.actual.size()) && phase.modulo(chunk) == 0 &&
                  along.jump() % period == 0 && across.jump() % period == 0;
  std::vector<std::int64_t> steps;
  for (std::int64_t k = 0; k < depth.actual.size(); k += atom.shape.k) {
    const std::int64_t offset = depth.actual.locate(k);
    walkable = walkable && depth.is_walkable(k, atom.shape.k) && offset % chunk == 0 &&
               phase.max + (offset % period) <= slack;
    steps.push_back(in_bytes(offset));
  }
  if (!walkable) {
    return refuse(
        "tensor cores cannot walk the layout of this slice of `{}`; mma_shared_layout gives one "
        "that they can",
        name);
  }

  const bool swapped = mn_major && swizzle.length == 0;
  return SharedMatrix{.mn_major = mn_major,
                      .swizzle_bytes = in_bytes(strip),
                      .leading_offset = in_bytes((swapped ? across : along).jump()),
                      .stride_offset = in_bytes((swapped ? along : across).jump()),
                      .address = unswizzled_address(tile, slice),
                      .steps = std::move(steps)};
}

Descriptors::Descriptors(Builder& out, std::string_view name, const SharedMatrix& matrix,
                         std::uint64_t high_bits)
    : steps_(matrix.steps) {
  constexpr std::uint32_t kAddressMask = 0x3FFFF;
  const auto encode = [](std::int64_t bytes) { return (bytes & kAddressMask) >> 4; };
  // No step carries out of the address, so the arithmetic stays in the low word.
  const auto [tensor, offset] = matrix.address;
  const Expr first = ((tensor & kAddressMask) >> 4) | (encode(matrix.leading_offset) << 16);
  low_ = out.bind(name,
                  offset.as_int() == 0 ? first : first + out.convert(floordiv(offset, 16), uint32));
  high_ = high_bits | (static_cast<std::uint64_t>(encode(matrix.stride_offset)) << 32);
}

Expr Descriptors::operator[](std::size_t step) const {
  return builder_of(low_).cast(low_ + (steps_[step] / 16), uint64) | high_;
}

Descriptors tcgen05_descriptors(Builder& out, std::string_view name, const SharedMatrix& matrix) {
  constexpr std::uint64_t kVersion = 1ULL << 46;
  return {out, name, matrix, kVersion | (matrix.swizzle_code() << 62)};
}

Slice rows_of(Slice matrix, bool transposed, std::int64_t first, std::int64_t count) {
  const std::size_t dimension = transposed ? 1 : 0;
  Expr& begin = matrix.begins[matrix.axes[dimension]];
  if (first != 0) begin = begin + first;
  matrix.extents[dimension] = builder_of(begin).expr(count);
  return matrix;
}

Result<Product> Product::of(Tile& tile, const AsyncGemmOperands& gemm, MmaFamily family) {
  if (!gemm.accumulates.dtype().is_scalar() || gemm.accumulates.dtype().is_float())
    return refuse("accum must be a bool");
  const MmaAtom& atom = *TRY(atom_for(tile, gemm, family));
  const Slice a = TRY(tile.slice(gemm.a));
  const Slice b = TRY(tile.slice(gemm.b));
  for (const Slice* slice : {&a, &b}) {
    if (TRY(tile.layout(*slice)).size() != 2)
      return refuse("the slice of `{}` is not a matrix", slice->name());
  }
  return Product{atom,
                 a,
                 b,
                 gemm.transpose_a,
                 gemm.transpose_b,
                 rows_and_depth(a, gemm.transpose_a)[1],
                 tile.out.convert(gemm.accumulates, boolean)};
}

Result<> Product::check_fits(std::int64_t rows, std::int64_t columns, std::int64_t blocks) const {
  const std::int64_t a_rows = rows_and_depth(a, transpose_a)[0];
  const auto [b_rows, b_depth] = rows_and_depth(b, transpose_b);
  if (a_rows == rows && b_rows * blocks == columns && depth == b_depth) return {};
  return refuse(
      "C is ({}, {}), which does not fit A of (M, K) = ({}, {}) and B of (N, K) = ({}, {})", rows,
      columns, a_rows, depth, b_rows * blocks, b_depth);
}

}  // namespace flatir::passes
