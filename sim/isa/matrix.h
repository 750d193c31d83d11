#pragma once

#include <flatir/sim/check/undefined.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/tensor_core.h>

#include <cstring>
#include <optional>
#include <span>
#include <vector>

// Where the tensor-core instructions keep their operands.
namespace flatir::sim {

struct Touch;

/// For the name of a type, such as "e4m3". An "e2m1" has a byte to itself.
Element element_named(std::string_view name);

/// For "f32", "f16" or "s32". With the last, takes `.satfinite` if it is there.
Accumulator decode_accumulator(Decoder& d, std::string_view type);

/// Counts an instruction whose result has this many elements, against the step limit too.
void count_multiplication(const Warp& warp, u32 elements);

/// Shows the checker a load or a store that the warp has made as a whole, and that `move` repeats.
void check_collective_transfer(Warp& warp, const Undefined::Transfer& transfer, bool stores,
                               const Undefined::Move& move);

/// Shared memory is read in chunks of this size.
inline constexpr u32 kChunkBytes = 16;
using Chunk = std::array<u8, kChunkBytes>;

/// A chunk may start with sixteen elements of 4 or 6 bits, and end in padding.
struct Packing {
  u32 bits = 8;
  /// Where each goes in the byte that it is given.
  u32 low = 0;

  [[nodiscard]] u32 used_bytes() const { return kChunkBytes * bits / 8; }
  [[nodiscard]] Chunk read(const std::byte* from) const {
    if (bits != 8) return expand(from);
    Chunk chunk;
    std::memcpy(chunk.data(), from, kChunkBytes);
    return chunk;
  }
  [[nodiscard]] Chunk expand(const std::byte* from) const;
};

/// How the elements lie in shared memory.
Packing packing_of(Element element);

/// By the top two bits of a matrix descriptor.
inline constexpr std::array<u32, 4> kSwizzleSpans{16, 128, 64, 32};

struct Swizzle {
  /// The width of the pattern in bytes, where that of a chunk is no swizzle.
  u32 span = kChunkBytes;
  /// Whether it moves pairs of chunks, and so repeats after four rows instead of eight.
  bool moves_pairs = false;
};

/// What an instruction says of a matrix in shared memory, and its descriptor does not.
struct MatrixShape {
  u32 rows = 0;
  u32 row_chunks = 2;
  bool mn_major = false;
  /// After unpacking. Only an MN-major matrix needs it.
  u32 element_bytes = 1;
  Packing packing;

  /// An operand of a product.
  static MatrixShape of(Element element, u32 rows, bool mn_major);
};

/// A matrix in shared memory, as the places of its chunks.
struct SharedMatrix : MatrixShape {
  /// K-major, each row's chunks in turn. MN-major, a chunk holds several rows, and those rows have
  /// one for each k.
  std::vector<u32> chunks;

  /// Reads the descriptor's fields that wgmma and tcgen05 share. Faults the cluster and gives
  /// nothing if the matrix does not lie in shared memory.
  static std::optional<SharedMatrix> from(Warp& warp, u64 descriptor, Swizzle pattern,
                                          const MatrixShape& shape);

  void read(const Block& block, OperandRow* out) const;
  void check(Touch& touch, u32 rank, u32 first_row, u32 row_count) const;
};

}  // namespace flatir::sim
