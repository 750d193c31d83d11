#pragma once

#include <flatir/sim/isa/decoder.h>

#include <utility>

namespace flatir::sim {

/// One matrix of a `wmma` product, as a warp holds it.
///
/// The manual leaves the layout open, so it is that of `mma.sync`: tiles of eight rows, down the
/// matrix and then across it. Four lanes share a row of a tile, and each holds `run` neighbours.
struct WmmaFragment {
  /// A is M by K, B is N by K, and an accumulator is M by N.
  u32 rows = 0;
  u32 columns = 0;
  u32 element_bits = 0;
  u32 run = 0;
  /// Of a lane's registers. Those for A and B in float16 repeat the elements to fill 32 bytes.
  u32 bytes = 0;

  [[nodiscard]] u32 distinct_bytes() const { return rows * columns * element_bits / 8 / kLanes; }
  /// The row and the column of one of a lane's elements.
  [[nodiscard]] std::pair<u32, u32> position(u32 lane, u32 element) const {
    const u32 tile = element / run;
    const u32 eights = rows / 8;
    return {tile % eights * 8 + lane / 4, (tile / eights * 4 + lane % 4) * run + element % run};
  }
};

/// What `wmma.load` and `wmma.store` say besides their shape and their operands.
struct WmmaStorage {
  WmmaFragment fragment;
  /// Of the registers.
  Type type;
  /// Whether the fragment's rows are contiguous in memory, or else its columns.
  bool by_rows = true;
  bool is_accumulator = false;
  bool stores = false;
};

void decode_wmma_transfer(Decoder& d, const WmmaStorage& storage);

}  // namespace flatir::sim
