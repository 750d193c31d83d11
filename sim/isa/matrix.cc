#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <cstring>

namespace flatir::sim {
namespace {

/// Reads an MN-major matrix whose elements are of this type.
template <class T>
void read_transposed(const SharedMatrix& matrix, const std::byte* shared, OperandRow* out) {
  constexpr u32 kChunkRows = kChunkBytes / sizeof(T);
  constexpr u32 kPerWord = 4 / sizeof(T);
  for (u32 word = 0; word < matrix.chunks.size() / kPerWord; ++word) {
    std::array<u32, kChunkRows> words{};
#pragma GCC unroll 4
    for (u32 at = 0; at < kPerWord; ++at) {
      const auto elements = std::bit_cast<std::array<T, kChunkRows>>(
          matrix.packing.read(shared + matrix.chunks[word * kPerWord + at]));
      for (u32 row = 0; row < kChunkRows; ++row)
        words[row] |= u32{elements[row]} << at * 8 * sizeof(T);
    }
    for (u32 row = 0; row < kChunkRows; ++row)
      out[word / kRowWords * kChunkRows + row][word % kRowWords] = words[row];
  }
}

}  // namespace

Element element_named(std::string_view name) {
  return static_cast<Element>(std::ranges::find(kEncodings, name, &Encoding::name) - kEncodings);
}

Accumulator decode_accumulator(Decoder& d, std::string_view type) {
  if (type != "s32") return type == "f16" ? Accumulator::Float16 : Accumulator::Float32;
  return d.take("satfinite") ? Accumulator::SaturatingInt32 : Accumulator::Int32;
}

void count_multiplication(const Warp& warp, u32 elements) {
  warp.cluster->steps += elements / kStripRows;
  if (Counts* counts = warp.line_counts()) ++counts->tensor_core_instructions;
}

void check_collective_transfer(Warp& warp, const Undefined::Transfer& transfer, bool stores,
                               const Undefined::Move& move) {
  Checker& checker = *warp.checker;
  const auto is_used = [&](Reg reg) { return stores || warp.kernel->used_rows[reg.row]; };
  if (std::ranges::none_of(transfer.regs, is_used)) return;
  const Places& places = transfer.places;
  Touch touch =
      checker.by(warp, transfer.lanes & ~places.strays, {.writes = stores, .collective = true});
  if (stores) {
    Scratch values;
    move(values);
    checker.touch_lanes(touch, places.address, transfer.bytes, &values.data);
    checker.undefined.store(warp, transfer, move);
  } else {
    checker.touch_lanes(touch, places.address, transfer.bytes);
    checker.undefined.load(warp, transfer, touch.unwritten.has_value(), move);
  }
}

Chunk Packing::expand(const std::byte* from) const {
  Chunk chunk;
  // Eight elements fill as many bytes as each has bits.
  for (u32 half = 0; half < 2; ++half) {
    u64 packed = 0;
    std::memcpy(&packed, from + half * bits, sizeof packed);
    for (u32 at = 0; at < 8; ++at)
      chunk[half * 8 + at] = static_cast<u8>(bit_field(packed, at * bits, bits) << low);
  }
  return chunk;
}

Packing packing_of(Element element) {
  const Encoding& encoding = encoding_of(element);
  return encoding.room == 8 ? Packing{encoding.bits, encoding.low} : Packing{};
}

MatrixShape MatrixShape::of(Element element, u32 rows, bool mn_major) {
  return {.rows = rows,
          .mn_major = mn_major,
          .element_bytes = std::max(encoding_of(element).room / 8, 1U),
          .packing = packing_of(element)};
}

std::optional<SharedMatrix> SharedMatrix::from(Warp& warp, u64 descriptor, Swizzle pattern,
                                               const MatrixShape& shape) {
  const u32 span = pattern.span;
  const bool swizzled = span != kChunkBytes;
  if (swizzled && bit_field(descriptor, 49, 3) != 0) {
    warp.fail(Kind::Unsupported, "matrix descriptor {:#018x}: a base offset is not modelled",
              descriptor);
    return std::nullopt;
  }
  const u32 start = bit_field(descriptor, 0, 14) * kChunkBytes;
  const u32 leading = bit_field(descriptor, 16, 14) * kChunkBytes;
  const u32 stride = bit_field(descriptor, 32, 14) * kChunkBytes;

  // The manual's canonical layouts, in bytes: within a group of rows, and from one to the next.
  const u32 group_rows =
      shape.mn_major ? kChunkBytes / shape.element_bytes : std::min(shape.rows, 8U);
  const u32 group_chunks = group_rows * shape.row_chunks;
  const u32 period = pattern.moves_pairs ? 4 : 8;
  std::array<u32, 2 * kChunkBytes> within;
  for (u32 at = 0; at < group_chunks; ++at) {
    within[at] = shape.mn_major ? at % period * span + at / period * (swizzled ? stride : leading)
                                : at / shape.row_chunks * span +
                                      at % shape.row_chunks * (swizzled ? kChunkBytes : leading);
  }
  SharedMatrix matrix{shape, std::vector<u32>(std::size_t{shape.rows} * shape.row_chunks)};
  u32 lowest = UINT32_MAX;
  u32 highest = 0;
  for (u32 group = 0; group < shape.rows / group_rows; ++group) {
    const u32 along = group * kChunkBytes;
    const u32 corner = start + (shape.mn_major && swizzled ? along % span + along / span * leading
                                                           : group * stride);
    u32* const chunks = &matrix.chunks[std::size_t{group} * group_chunks];
    for (u32 at = 0; at < group_chunks; ++at) {
      const u32 offset = corner + within[at];
      chunks[at] = pattern.moves_pairs ? offset ^ (offset >> 2 & 0x60) : swizzle(offset, span);
      lowest = std::min(lowest, chunks[at]);
      highest = std::max(highest, chunks[at]);
    }
  }
  for (const u32 offset : {lowest, highest}) {
    const u64 address = shared_address(warp.block->rank, offset);
    if (locate(warp, first_lane(warp.active), Window::Shared, address, {kChunkBytes}) == nullptr)
      return std::nullopt;
  }
  return matrix;
}

void SharedMatrix::read(const Block& block, OperandRow* out) const {
  const std::byte* const shared = block.shared.data();
  if (mn_major) {
    if (element_bytes == 1) return read_transposed<u8>(*this, shared, out);
    if (element_bytes == 2) return read_transposed<u16>(*this, shared, out);
    return read_transposed<u32>(*this, shared, out);
  }
  const u32* offset = chunks.data();
  for (OperandRow& row : std::span(out, rows)) {
    for (std::size_t half = 0; half < row_chunks; ++half) {
      const Chunk chunk = packing.read(shared + *offset++);
      std::memcpy(&row[4 * half], chunk.data(), kChunkBytes);
    }
  }
}

void SharedMatrix::check(Touch& touch, u32 rank, u32 first_row, u32 row_count) const {
  touch.warps[0].checker->touch_chunks(
      touch, rank,
      std::span(chunks).subspan(std::size_t{row_chunks} * first_row,
                                std::size_t{row_chunks} * row_count),
      packing.used_bytes());
}

}  // namespace flatir::sim
