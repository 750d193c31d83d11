// tcgen05.cp copies rows of 16 or 32 bytes from shared memory, which it reads as the tensor cores
// do, to lanes of tensor memory. Some of its shapes give several warps a copy of each row.

#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/shared_matrix.h>
#include <flatir/passes/tile/tensor_memory.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

struct CopyShape {
  std::string_view name;
  std::string_view multicast;
  std::int64_t row_bytes;
  /// For each bit of a row's number from the lowest up, how many lanes it moves the row.
  std::vector<std::int64_t> row_bits;
  /// The same for the number of a copy.
  std::vector<std::int64_t> copy_bits;
};

/// The widest come first.
std::span<const CopyShape> copy_shapes() {
  static const auto shapes = std::to_array<CopyShape>({
      {"128x256b", "", 32, {1, 2, 4, 8, 16, 32, 64}, {}},
      {"128x128b", "", 16, {1, 2, 4, 8, 16, 32, 64}, {}},
      {"4x256b", "", 32, {32, 64}, {}},
      {"64x128b", "warpx2::02_13", 16, {1, 2, 4, 8, 16, 32}, {64}},
      {"64x128b", "warpx2::01_23", 16, {1, 2, 4, 8, 16, 64}, {32}},
      {"32x128b", "warpx4", 16, {1, 2, 4, 8, 16}, {32, 64}},
  });
  return shapes;
}

bool has_replicas(const TmemSlice& tmem, const CopyShape& shape) {
  std::vector<std::int64_t> bits;
  for (const auto& [extent, stride, axis] : tmem.replicas) {
    if (axis != axis::kTmemLane || (extent != 2 && extent != 4)) return false;
    for (std::int64_t copies = 1; copies < extent; copies *= 2) bits.push_back(stride * copies);
  }
  std::ranges::sort(bits);
  return bits == shape.copy_bits;
}

/// Removes the digits that one instruction covers, and gives the descriptor that walks them.
std::optional<SharedMatrix> take_rows(DigitPairs& pairs, const CopyShape& shape, DType dtype,
                                      const Swizzle& swizzle) {
  constexpr std::size_t kGroupBits = 3;
  const std::int64_t chunk = dtype.elements_in(kWidestAccessBytes);
  const std::int64_t strip = chunk << swizzle.length;
  const auto distance = [&](const Stride& in_tmem) {
    return pairs.partner_of(in_tmem).value_or(Stride{0}).stride;
  };
  const std::int64_t next_chunk = swizzle.length == 0 ? distance(along_lane(chunk)) : chunk;
  const std::int64_t next_group =
      shape.row_bits.size() > kGroupBits ? distance(across_lanes(shape.row_bits[kGroupBits])) : 0;

  const bool is_wide = shape.row_bytes > kWidestAccessBytes;
  bool fits =
      pairs.take(chunk, along_lane(1), {1}) &&
      (!is_wide || (next_chunk % chunk == 0 && pairs.take(2, along_lane(chunk), {next_chunk}))) &&
      next_group % (swizzle.length == 0 ? chunk : swizzle.period()) == 0;
  for (std::size_t bit = 0; bit < shape.row_bits.size(); ++bit) {
    fits = fits && pairs.take(2, across_lanes(shape.row_bits[bit]),
                              {bit < kGroupBits ? strip << bit : next_group << (bit - kGroupBits)});
  }
  if (!fits) return std::nullopt;
  return SharedMatrix{.swizzle_bytes = dtype.bytes_for(strip),
                      .leading_offset = is_wide ? dtype.bytes_for(next_chunk) : 0,
                      .stride_offset = dtype.bytes_for(next_group)};
}

Result<> copy_rows(Tile& tile, const TmemSlice& tmem, const Slice& shared, const Swizzle& swizzle,
                   const CopyShape& shape, SharedMatrix matrix, const DigitPairs& pairs) {
  constexpr std::int64_t kColumnAlignment = 4;
  const DType dtype = shared.dtype();
  const std::int64_t chunk = dtype.elements_in(kWidestAccessBytes);
  const std::int64_t strip = chunk << swizzle.length;
  // A swizzled row stays within its strip, and an instruction starts a group of rows.
  const std::int64_t period =
      swizzle.length == 0 ? chunk : strip << std::min<std::size_t>(shape.row_bits.size(), 3);
  const std::int64_t slack = swizzle.length == 0 ? 0 : strip - dtype.elements_in(shape.row_bytes);

  std::vector<Expr> targets;
  for (std::int64_t part = 0; part < count_of(pairs.rest()); ++part) {
    const Point point = advance(tmem.origin(tile), pairs.rest(), part);
    const Range phase =
        tile.facts.range(tile.simplify(offset_for_proofs(tile, shared, point) % period));
    if (phase.modulo(chunk) != 0 || phase.max > slack)
      return refuse("an instruction would start within a group of rows of `{}`", shared.name());
    matrix.steps.push_back(dtype.bytes_for(distance_in_second(pairs.rest(), part)));
    targets.push_back(TRY(tmem.address(tile, point, 1, shape.row_bits[0], kColumnAlignment)));
  }
  matrix.address = unswizzled_address(tile, shared);
  const Descriptors sources = tcgen05_descriptors(tile.out, "descriptor", matrix);
  const std::string opcode =
      fmt::format("tcgen05.cp.cta_group::{}.{}{}{}", TRY(cta_group_of(tile)), shape.name,
                  shape.multicast.empty() ? "" : ".", shape.multicast);
  for (std::size_t part = 0; part < targets.size(); ++part)
    TRY(emit_ptx(tile, opcode, {targets[part], sources[part]}));
  return {};
}

}  // namespace

Result<> lower_shared_to_tmem(Tile& tile) {
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  if (!dst.is_in(MemoryScope::Tmem) || !is_shared(src.type().scope()) || is_fragment(src)) {
    return refuse("it copies from shared to tensor memory, not from {} to {}",
                  to_string(src.type().scope()), to_string(dst.type().scope()));
  }
  TRY(tile.require_alike(dst, src));
  const TmemSlice tmem = TRY(TmemSlice::of(tile, dst));
  const Swizzle swizzle = TRY(descriptor_swizzle(tile, src));
  const DigitPairs pairs = TRY(DigitPairs::of(tmem.layout, TRY(tile.layout(src))));
  const Attrs attrs = tile.call.attrs();
  for (const CopyShape& shape : copy_shapes()) {
    if (attrs.string("shape").value_or(shape.name) != shape.name ||
        attrs.string("multicast").value_or(shape.multicast) != shape.multicast ||
        !has_replicas(tmem, shape)) {
      continue;
    }
    DigitPairs rest = pairs;
    if (const std::optional<SharedMatrix> matrix = take_rows(rest, shape, src.dtype(), swizzle))
      return copy_rows(tile, tmem, src, swizzle, shape, *matrix, rest);
  }
  return refuse("no {}shape of the instruction takes the rows of `{}` to the lanes of `{}`",
                attrs.find("shape") || attrs.find("multicast") ? "such " : "", src.name(),
                dst.name());
}

}  // namespace flatir::passes
