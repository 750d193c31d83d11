#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <cstring>

namespace flatir::sim {
namespace {

constexpr u32 kUnitBytes = 16;

/// Transposes four by four words. Strides are in words.
[[gnu::always_inline]] inline void transpose(const u32* from, std::size_t from_stride, u32* to,
                                             std::size_t to_stride) {
  using Four [[gnu::vector_size(16)]] = u32;
  const auto load = [&](std::size_t row) {
    Four four;
    std::memcpy(&four, from + row * from_stride, sizeof four);
    return four;
  };
  const auto store = [&](std::size_t row, Four four) {
    std::memcpy(to + row * to_stride, &four, sizeof four);
  };
  const auto low = [](Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; };
  const auto high = [](Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; };
  const Four a = low(load(0), load(2));
  const Four b = low(load(1), load(3));
  const Four c = high(load(0), load(2));
  const Four d = high(load(1), load(3));
  store(0, low(a, b));
  store(1, high(a, b));
  store(2, low(c, d));
  store(3, high(c, d));
}

}  // namespace

Element element_of(const Type& type) {
  return type == "f16"    ? Element::Float16
         : type == "bf16" ? Element::BFloat16
                          : Element::TensorFloat32;
}

void count_multiplication(const Warp& warp, u32 elements) {
  warp.cluster->steps += elements / kStripRows;
  if (Counts* counts = warp.line_counts()) ++counts->tensor_core_instructions;
}

std::optional<SharedMatrix> SharedMatrix::from(Warp& warp, u64 descriptor, u32 swizzle_span,
                                               bool mn_major, u32 rows) {
  const bool swizzled = swizzle_span != kUnitBytes;
  if (swizzled && bit_field(descriptor, 49, 3) != 0) {
    warp.fail(Kind::Unsupported, "matrix descriptor {:#018x}: a base offset is not modelled",
              descriptor);
    return std::nullopt;
  }
  const u32 start = bit_field(descriptor, 0, 14) * kUnitBytes;
  const u32 leading = bit_field(descriptor, 16, 14) * kUnitBytes;
  const u32 stride = bit_field(descriptor, 32, 14) * kUnitBytes;

  // The manual's canonical layouts, in bytes: within eight rows, and from one eight to the next.
  std::array<u32, 16> within;
  for (u32 at = 0; at < within.size(); ++at) {
    within[at] = mn_major ? at % 8 * swizzle_span + at / 8 * (swizzled ? stride : leading)
                          : at / 2 * swizzle_span + at % 2 * (swizzled ? kUnitBytes : leading);
  }
  SharedMatrix matrix{mn_major, rows, std::vector<u32>(std::size_t{2} * rows)};
  u32 lowest = UINT32_MAX;
  u32 highest = 0;
  for (u32 eight = 0; eight < rows / 8; ++eight) {
    const u32 along = eight * kUnitBytes;
    const u32 corner =
        start + (mn_major && swizzled ? along % swizzle_span + along / swizzle_span * leading
                                      : eight * stride);
    u32* const chunks = &matrix.chunks[eight * within.size()];
    for (std::size_t at = 0; at < within.size(); ++at) {
      chunks[at] = swizzle(corner + within[at], swizzle_span);
      lowest = std::min(lowest, chunks[at]);
      highest = std::max(highest, chunks[at]);
    }
  }
  for (const u32 offset : {lowest, highest}) {
    const u64 address = shared_address(warp.block->rank, offset);
    if (locate(warp, first_lane(warp.active), Window::Shared, address, {kUnitBytes}) == nullptr)
      return std::nullopt;
  }
  return matrix;
}

void SharedMatrix::read(const Block& block, OperandRow* out) const {
  const std::byte* const shared = block.shared.data();
  if (!mn_major) {
    for (u32 index = 0; index < 2 * rows; ++index) {
      std::memcpy(&out[index / 2][std::size_t{index % 2} * 4], shared + chunks[index], kUnitBytes);
    }
    return;
  }
  for (u32 index = 0; index < 2 * rows; index += 2) {
    std::array<u16, 8> even;
    std::array<u16, 8> odd;
    std::memcpy(even.data(), shared + chunks[index], kUnitBytes);
    std::memcpy(odd.data(), shared + chunks[index + 1], kUnitBytes);
    for (u32 row = 0; row < 8; ++row)
      out[index / 16 * 8 + row][index % 16 / 2] = even[row] | u32{odd[row]} << 16;
  }
}

void SharedMatrix::check(Touch& touch, u32 rank, u32 first_row, u32 row_count) const {
  for (u32 index = 2 * first_row; index < 2 * (first_row + row_count); ++index) {
    touch.warps[0].checker->touch(touch, shared_address(rank, chunks[index]), kUnitBytes);
  }
}

void read_a_fragment(const Warp& warp, std::span<const Reg> regs, OperandRow* rows) {
  for (std::size_t at = 0; at < regs.size(); ++at)
    read_fragment(*warp[regs[at]], rows + at % 2 * 8, at / 2);
}

void read_fragment(const Row& row, OperandRow* rows, std::size_t half) {
  for (std::size_t group = 0; group < 8; ++group)
    std::memcpy(&rows[group][4 * half], &row[4 * group], kUnitBytes);
}

// Sixteen lanes of a register hold four rows by four columns, and a strip needs them transposed.

void read_accumulator(const Warp& warp, std::span<const Reg> regs, Strip* strips) {
  for (std::size_t at = 0; at < regs.size(); ++at) {
    const u32* const lanes = warp[regs[at]]->data();
    u32* const corner = &strips[at / 4 * 8 + at % 2][at / 2 % 2 * 8];
    transpose(lanes, 4, corner, 2 * kStripRows);
    transpose(lanes + 16, 4, corner + 4, 2 * kStripRows);
  }
}

void write_accumulator(Warp& warp, std::span<const Reg> regs, const Strip* strips) {
  for (std::size_t at = 0; at < regs.size(); ++at) {
    u32* const lanes = warp[regs[at]]->data();
    const u32* const corner = &strips[at / 4 * 8 + at % 2][at / 2 % 2 * 8];
    transpose(corner, 2 * kStripRows, lanes, 4);
    transpose(corner + 4, 2 * kStripRows, lanes + 16, 4);
  }
}

}  // namespace flatir::sim
