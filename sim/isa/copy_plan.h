#pragma once

#include <flatir/sim/isa/reduction.h>
#include <flatir/sim/machine/tensor_map.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

namespace flatir::sim {

/// Bulk copies move, align and swizzle memory in pieces of this many bytes.
inline constexpr u32 kChunk = 16;

/// A bulk copy between a tile of shared memory and rows that lie anywhere.
struct CopyPlan {
  /// The part of a row that is inside its tensor.
  struct Run {
    u64 address = 0;
    std::byte* data = nullptr;
    /// From the start of the tile, before the swizzle.
    u32 offset = 0;
    u32 bytes = 0;
  };

  std::vector<Run> runs;
  u32 tile_bytes = 0;
  TensorMap::Swizzle swizzle = TensorMap::kSwizzles[0];
  const TensorMap::ElementType* element = TensorMap::kTypes.data();
  bool is_clipped = false;
  bool fills_with_nan = false;
  std::optional<Reduction> reduction;
  bool reduction_flushes = false;

  /// The bytes of a row that make one chunk of the tile. Padding fills the rest.
  [[nodiscard]] u32 piece_bytes() const { return kChunk * element->bits / element->shared_bits; }
  [[nodiscard]] u32 unpadded_bytes() const { return tile_bytes / kChunk * piece_bytes(); }

  /// Calls `visit` with each piece of a run, its offset in shared memory and its size in the run.
  template <class Visit>
  void for_each_piece(u32 tile, Visit visit) const {
    const u32 piece = piece_bytes();
    std::size_t ahead = 8;
    for (const Run& run : runs) {
      // Rows are too far apart for the processor's own prefetcher.
      const Run& next = runs[std::min(++ahead, runs.size() - 1)];
      for (const u32 at : {0U, next.bytes / 2, next.bytes}) __builtin_prefetch(next.data + at);
      for (u32 at = 0, offset = tile + run.offset; at < run.bytes; at += piece, offset += kChunk)
        visit(run.data + at, swizzle(offset), std::min(piece, run.bytes - at));
    }
  }

  /// `tile` is an offset in a block's shared memory.
  void load(std::byte* shared, u32 tile) const;
  void store(const std::byte* shared, u32 tile) const;
};

}  // namespace flatir::sim
