#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <cstring>

namespace flatir::sim {
namespace {

constexpr u32 kChunk = 16;

}  // namespace

Element element_of(const Type& type) {
  return type == "f16"    ? Element::Float16
         : type == "bf16" ? Element::BFloat16
                          : Element::TensorFloat32;
}

std::optional<SharedMatrix> SharedMatrix::from(Warp& warp, u64 descriptor, u32 swizzle_span,
                                               bool mn_major, u32 rows) {
  if (bit_field(descriptor, 49, 3) != 0) {
    warp.fail(Kind::Unsupported, "a matrix descriptor with a base offset is not modelled");
    return std::nullopt;
  }
  const SharedMatrix matrix{.start = bit_field(descriptor, 0, 14) * kChunk,
                            .leading_offset = bit_field(descriptor, 16, 14) * kChunk,
                            .stride_offset = bit_field(descriptor, 32, 14) * kChunk,
                            .swizzle_span = swizzle_span,
                            .mn_major = mn_major,
                            .rows = rows};
  u32 lowest = UINT32_MAX;
  u32 highest = 0;
  for (u32 index = 0; index < 2 * rows; ++index) {
    lowest = std::min(lowest, matrix.chunk(index));
    highest = std::max(highest, matrix.chunk(index));
  }
  for (const u32 offset : {lowest, highest}) {
    const u64 address = shared_address(warp.block->rank, offset);
    if (locate(warp, first_lane(warp.active), Window::Shared, address, {kChunk}) == nullptr)
      return std::nullopt;
  }
  return matrix;
}

/// The manual's canonical layouts, with everything in bytes.
u32 SharedMatrix::chunk(u32 index) const {
  const bool swizzled = swizzle_span != kChunk;
  const u32 eights = index / 16;
  u32 offset = 0;
  if (!mn_major) {
    offset = eights * stride_offset + index / 2 % 8 * swizzle_span +
             index % 2 * (swizzled ? kChunk : leading_offset);
  } else if (const u32 k = index % 16; swizzled) {
    const u32 along = eights * kChunk;
    offset = (along & (swizzle_span - 1)) +
             (along >> std::countr_zero(swizzle_span)) * leading_offset + k % 8 * swizzle_span +
             k / 8 * stride_offset;
  } else {
    offset = eights * stride_offset + k % 8 * kChunk + k / 8 * leading_offset;
  }
  return swizzle(start + offset, swizzle_span);
}

void SharedMatrix::read(const Block& block, OperandRow* out) const {
  const std::byte* const shared = block.shared.data();
  if (!mn_major) {
    for (u32 index = 0; index < 2 * rows; ++index) {
      std::memcpy(&out[index / 2][std::size_t{index % 2} * 4], shared + chunk(index), kChunk);
    }
    return;
  }
  for (u32 index = 0; index < 2 * rows; index += 2) {
    std::array<u16, 8> even;
    std::array<u16, 8> odd;
    std::memcpy(even.data(), shared + chunk(index), kChunk);
    std::memcpy(odd.data(), shared + chunk(index + 1), kChunk);
    for (u32 row = 0; row < 8; ++row)
      out[index / 16 * 8 + row][index % 16 / 2] = even[row] | u32{odd[row]} << 16;
  }
}

void SharedMatrix::check(Touch& touch, u32 rank, u32 first_row, u32 row_count) const {
  for (u32 index = 2 * first_row; index < 2 * (first_row + row_count); ++index) {
    touch.warps[0].checker->touch(touch, shared_address(rank, chunk(index)), kChunk);
  }
}

void read_a_fragment(const Warp& warp, std::span<const Reg> regs, OperandRow* rows) {
  for (u32 at = 0; at < regs.size(); ++at) {
    for (u32 lane = 0; lane < kLanes; ++lane)
      rows[lane / 4 + at % 2 * 8][lane % 4 + at / 2 * 4] = warp.get(regs[at], lane);
  }
}

void read_accumulator(const Warp& warp, std::span<const Reg> regs, Strip* strips) {
  for (std::size_t at = 0; at < regs.size(); ++at) {
    const Row row = *warp[regs[at]];
    Strip* const columns = strips + at / 4 * 8 + at % 2;
    const std::size_t top = at / 2 % 2 * 8;
    for (std::size_t group = 0; group < 8; ++group) {
#pragma GCC unroll 4
      for (std::size_t pair = 0; pair < 4; ++pair)
        columns[2 * pair][top + group] = row[4 * group + pair];
    }
  }
}

void write_accumulator(Warp& warp, std::span<const Reg> regs, const Strip* strips) {
  for (std::size_t at = 0; at < regs.size(); ++at) {
    Row row;
    const Strip* const columns = strips + at / 4 * 8 + at % 2;
    const std::size_t top = at / 2 % 2 * 8;
    for (std::size_t group = 0; group < 8; ++group) {
#pragma GCC unroll 4
      for (std::size_t pair = 0; pair < 4; ++pair)
        row[4 * group + pair] = columns[2 * pair][top + group];
    }
    *warp[regs[at]] = row;
  }
}

}  // namespace flatir::sim
