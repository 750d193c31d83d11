#pragma once

#include <flatir/sim/machine/lanes.h>
#include <flatir/sim/tests/harness.h>
#include <flatir/support/narrow_float.h>

#include <optional>
#include <span>
#include <string>
#include <vector>

// Runs single tensor-core instructions on memory and registers that a test has laid out.
namespace flatir::sim {

/// A PTX type, as the tests know it apart from the simulator's own table.
struct Number {
  /// Such as "e4m3", "s8" or "ue8m0".
  Number(std::string_view name);
  Number(const char* name) : Number(std::string_view(name)) {}

  /// The value must be exact.
  [[nodiscard]] u32 bits_of(double value) const;
  [[nodiscard]] double value_of(u32 word) const;

  std::string_view name;
  u32 bits = 0;
  std::optional<FloatFormat> format;
};

struct Values {
  /// Integers from -3 to 3, or from 0 for an unsigned type. Their products sum exactly.
  static Values small(u32 rows, u32 columns, const Number& type, u32 seed);
  /// Scale factors near 1.
  static Values scales(u32 rows, u32 columns, const Number& type, u32 seed);

  [[nodiscard]] double operator()(u32 row, u32 column) const { return all[row * columns + column]; }
  /// Each block of a row times its scale factor.
  [[nodiscard]] Values scaled(const Values& factors) const;
  [[nodiscard]] double dot(u32 row, const Values& other, u32 other_row) const;

  u32 columns = 0;
  std::vector<double> all;
};

/// Replaces `width` bits, counted through the words from the lowest.
void put_bits(std::span<u32> words, std::size_t position, u32 width, u32 value);

/// Blocks of 128 threads, whose state is loaded before some statements and stored after them.
///
/// The statements see the words `r0`, `r1` and so on, the spare `x` and `w0` to `w15`, `thread`,
/// the shared address `memory`, and the address `t` of tensor memory. `%A` and `%B` are the
/// descriptors `a_descriptor` and `b_descriptor`, whose start is counted from `memory`.
struct Rig {
  static constexpr u32 kThreads = 128;

  struct Sizes {
    u32 registers = 0;
    u32 shared_bytes = 0;
    /// With tensor memory, one thread of each group of blocks runs the statements and commits them.
    u32 tensor_columns = 0;
    u32 cta_group = 1;
    u32 blocks = cta_group;
  };

  Rig(std::string_view target, Sizes sizes);

  u32& reg(u32 index, u32 thread, u32 block = 0) {
    return registers[(block * sizes.registers + index) * kThreads + thread];
  }
  u32& cell(u32 lane, u32 column, u32 block = 0) {
    return tensor[(block * sizes.tensor_columns + column) * kThreads + lane];
  }
  std::span<u32> shared_of(u32 block = 0) {
    return std::span(shared).subspan(block * sizes.shared_bytes / 4, sizes.shared_bytes / 4);
  }

  /// Where an unswizzled K-major operand has a byte of a row, and its descriptor.
  static u32 plain_offset(u32 row, u32 byte) {
    return row / 8 * 256 + byte / 16 * 128 + row % 8 * 16 + byte % 16;
  }
  static u64 plain_descriptor(u32 start) { return start / 16 | u64{8} << 16 | u64{16} << 32; }
  /// Lays out rows of `values` so. Sixteen bytes hold half of a row, and then any padding.
  void put_plain(u32 start, const Values& values, const Number& type, u32 first_row, u32 rows,
                 u32 block = 0);

  /// "{r4, r5}" for (4, 2).
  static std::string list(u32 first, u32 count, char prefix = 'r');

  /// `after` runs in every thread, once tensor-core work that was committed has completed.
  Trial run(std::string_view statements, std::string_view after = {},
            const Options& options = {.check = true});

  std::string_view target;
  Sizes sizes;
  u64 a_descriptor = 0;
  u64 b_descriptor = 0;
  /// Columns of tensor memory from here on are left unwritten.
  u32 written_columns;
  std::vector<u32> registers;
  std::vector<u32> shared;
  std::vector<u32> tensor;
};

}  // namespace flatir::sim
