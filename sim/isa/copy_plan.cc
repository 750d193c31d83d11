#include <flatir/sim/isa/copy_plan.h>
#include <flatir/sim/machine/narrow.h>

#include <array>
#include <cstring>

namespace flatir::sim {
namespace {

/// The manual does not give the bits of its "OOB-NaN". Cards are reported to repeat these through
/// an element of any width.
constexpr u16 kOutOfBoundsNan = 0x7FF7;

void move_piece(std::byte* to, const std::byte* from, u32 bytes, const CopyPlan& plan) {
  const std::optional<Reduction>& reduction = plan.reduction;
  if (!reduction) {
    bytes == kChunk ? std::memcpy(to, from, kChunk) : std::memcpy(to, from, bytes);
    return;
  }
  for (u32 at = 0; at < bytes; at += reduction->bytes()) {
    u64 operand = 0;
    std::memcpy(&operand, from + at, reduction->bytes());
    reduction->update(to + at, operand, 0, plan.reduction_flushes);
  }
}

/// A load through a map of tf32 rounds each float32 to nearest, with ties to even.
void convert_floats(std::byte* piece, u32 bytes, bool flushes, bool rounds) {
  for (std::byte* at = piece; at < piece + bytes; at += sizeof(u32)) {
    u32 bits = 0;
    std::memcpy(&bits, at, sizeof bits);
    if (flushes) bits = flush_subnormal(bits, kFloat32);
    if (rounds) bits = narrow(widen(bits, kFloat32), {8, 10}) << 13;
    std::memcpy(at, &bits, sizeof bits);
  }
}

/// A store of 6-bit elements reads one from each byte, which is not the layout that a load writes.
void pack_sixes(std::byte* to, const std::byte* from) {
  for (u32 group = 0; group < 4; ++group, to += 3, from += 4) {
    u32 packed = 0;
    for (u32 at = 0; at < 4; ++at) packed |= (std::to_integer<u32>(from[at]) & 0x3F) << 6 * at;
    std::memcpy(to, &packed, 3);
  }
}

}  // namespace

void CopyPlan::load(std::byte* shared, u32 tile) const {
  if (is_clipped || element->is_padded()) {
    std::array<u16, kChunk / 2> filler;
    filler.fill(fills_with_nan ? kOutOfBoundsNan : 0);
    // The manual leaves padding uninitialised.
    std::fill(filler.begin() + piece_bytes() / 2, filler.end(), 0xFFFF);
    for (u32 at = 0; at < tile_bytes; at += kChunk)
      std::memcpy(shared + swizzle(tile + at), filler.data(), kChunk);
  }
  const bool flushes = element->name.ends_with(".ftz");
  const bool rounds = element->name.starts_with("tf32");
  for_each_piece(tile, [&](const std::byte* row, u32 offset, u32 bytes) {
    move_piece(shared + offset, row, bytes, *this);
    if (flushes || rounds) convert_floats(shared + offset, bytes, flushes, rounds);
  });
}

void CopyPlan::store(const std::byte* shared, u32 tile) const {
  for_each_piece(tile, [&](std::byte* row, u32 offset, u32 bytes) {
    element->bits == 6 ? pack_sixes(row, shared + offset)
                       : move_piece(row, shared + offset, bytes, *this);
  });
}

}  // namespace flatir::sim
