// Tensor cores read a matrix in strips that are as wide as the swizzle. A strip's lines lie one
// after another in groups of eight, and the descriptor gives the distance between groups and the
// distance between strips. A line runs along K in a K-major matrix, and along M or N otherwise.

#include <flatir/passes/tile/shared_matrix.h>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kElementBytes = 2;
constexpr std::int64_t kChunk = 8;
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

}  // namespace

Result<SharedMatrix> describe_matrix(Tile& tile, const Slice& slice, bool transposed) {
  const std::string_view name = slice.tensor.name();
  const DType dtype = slice.type().dtype();
  if (!is_shared(slice.type().scope())) return refuse("`{}` is not in shared memory", name);
  if (dtype != float16 && dtype != bfloat16)
    return refuse("`{}` is {}, not float16 or bfloat16", name, to_string(dtype));
  const SliceLayout layout = TRY(tile.layout(slice));
  if (layout.size() != 2) return refuse("the slice of `{}` is not a matrix", name);

  Dimension rows{{layout[transposed ? 1 : 0]}};
  Dimension depth{{layout[transposed ? 0 : 1]}};
  if (depth.actual.size() % kMmaDepth != 0 || rows.actual.size() > 256 ||
      depth.actual.size() > (1 << 16)) {
    return refuse(
        "`{}` has {} rows and K = {}, but K must be a multiple of {} and the rows at most 256",
        name, rows.actual.size(), depth.actual.size(), kMmaDepth);
  }
  const Swizzle swizzle = swizzle_of(slice.type()).value_or(Swizzle{3, 0, 3});
  if (swizzle != Swizzle{3, swizzle.length, 3})
    return refuse("the swizzle of `{}` is not one of the hardware's", name);

  const std::int64_t strip = kChunk << swizzle.length;
  const bool mn_major = depth.actual.locate(1) != 1;
  Dimension& along = mn_major ? rows : depth;
  Dimension& across = mn_major ? depth : rows;
  along.run = strip;
  along.stride = 1;
  across.run = kGroup;
  across.stride = strip;

  // The hardware swizzles addresses, so the pattern must start where the tensor does, and every
  // instruction must start in its first line.
  const std::int64_t period = swizzle.length == 0 ? kChunk : swizzle.period();
  if (tile.facts.origin(slice.tensor).alignment < period * kElementBytes) {
    return refuse("`{}` is not aligned to {} bytes", name, period * kElementBytes);
  }
  const Expr start = tile.addressing.coordinate(slice.type(), slice.begins, axis::kMemory);
  const Expr corner = tile.offset_for_proofs(slice, Point(2, tile.out.expr(0)));
  const Range phase = tile.facts.range(tile.simplify(corner % period));
  const std::int64_t slack = mn_major || swizzle.length == 0 ? 0 : strip - kMmaDepth;

  bool walkable = rows.is_walkable(0, rows.actual.size()) && phase.modulo(kChunk) == 0 &&
                  along.jump() % period == 0 && across.jump() % period == 0;
  std::vector<std::int64_t> steps;
  for (std::int64_t k = 0; k < depth.actual.size(); k += kMmaDepth) {
    const std::int64_t offset = depth.actual.locate(k);
    walkable = walkable && depth.is_walkable(k, kMmaDepth) && offset % kChunk == 0 &&
               phase.max + (offset % period) <= slack;
    steps.push_back(offset * kElementBytes);
  }
  if (!walkable) {
    return refuse(
        "tensor cores cannot walk the layout of this slice of `{}`; mma_shared_layout gives one "
        "that they can",
        name);
  }

  const bool swapped = mn_major && swizzle.length == 0;
  const Expr base = tile.out.call("tirx.cuda.shared_address", {tile.out.data(slice.tensor)});
  return SharedMatrix{.rows = rows.actual.size(),
                      .depth = depth.actual.size(),
                      .mn_major = mn_major,
                      .swizzle_bytes = strip * kElementBytes,
                      .leading_offset = (swapped ? across : along).jump() * kElementBytes,
                      .stride_offset = (swapped ? along : across).jump() * kElementBytes,
                      .address = base + tile.out.convert(start * kElementBytes, uint32),
                      .steps = std::move(steps)};
}

Descriptors::Descriptors(Builder& out, std::string_view name, const SharedMatrix& matrix,
                         std::uint64_t high_bits)
    : steps_(matrix.steps) {
  constexpr std::uint32_t kAddressMask = 0x3FFFF;
  const auto encode = [](std::int64_t bytes) { return (bytes & kAddressMask) >> 4; };
  // No step carries out of the address, so the arithmetic stays in the low word.
  low_ = out.bind(name,
                  ((matrix.address & kAddressMask) >> 4) | (encode(matrix.leading_offset) << 16));
  high_ = high_bits | (static_cast<std::uint64_t>(encode(matrix.stride_offset)) << 32);
}

Expr Descriptors::operator[](std::size_t step) const {
  return builder_of(low_).cast(low_ + (steps_[step] / 16), uint64) | high_;
}

Result<SharedProduct> SharedProduct::of(Tile& tile) {
  const List<Expr> args = tile.call.args();
  if (!args[5].dtype().is_scalar() || args[5].dtype().is_float())
    return refuse("accum must be a bool");
  const Slice left = TRY(tile.slice(1));
  const Slice right = TRY(tile.slice(2));
  SharedMatrix a = TRY(describe_matrix(tile, left, args[3].as_int() != 0));
  SharedMatrix b = TRY(describe_matrix(tile, right, args[4].as_int() != 0));
  if (left.type().dtype() != right.type().dtype()) return refuse("A and B have different dtypes");
  return SharedProduct{std::move(a), std::move(b), left.type().dtype(),
                       tile.out.convert(args[5], boolean)};
}

Result<> SharedProduct::check_fits(std::int64_t rows, std::int64_t columns,
                                   std::int64_t blocks) const {
  if (a.rows == rows && b.rows * blocks == columns && a.depth == b.depth) return {};
  return refuse(
      "C is ({}, {}), which does not fit A of (M, K) = ({}, {}) and B of (N, K) = ({}, {})", rows,
      columns, a.rows, a.depth, b.rows * blocks, b.depth);
}

}  // namespace flatir::passes
