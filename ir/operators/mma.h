#pragma once

// Internal: the tensor-core instructions. One row gives an instruction's operator, the layouts that
// scripts build for it, and the layouts that its lowering recognises.

#include <flatir/ir/arch.h>
#include <flatir/ir/layout.h>

namespace flatir::ir {

enum class MmaFamily : std::uint8_t {
  /// A warp multiplies registers into registers.
  Sync,
  /// A warpgroup multiplies shared memory into registers. A may be in registers too.
  Wgmma,
  /// One thread has shared memory multiplied into tensor memory.
  Tcgen05,
};

struct MmaType {
  DType dtype;
  std::string_view ptx;
  /// What tcgen05's instruction descriptor calls it.
  std::uint32_t code = 0;
};

/// Which thread holds each element of one instruction's operand, and as which of its elements.
/// Each dimension is a list of digits, most significant first.
struct MmaFragment {
  /// Along M, or for B along N.
  std::vector<Layout::Iter> rows;
  /// Along K, or for the accumulator along N.
  std::vector<Layout::Iter> columns;

  /// How many elements a thread holds.
  [[nodiscard]] std::int64_t elements() const;
};

struct MmaAtom {
  struct Shape {
    std::int64_t m;
    std::int64_t n;
    std::int64_t k;
  };

  MmaFamily family;
  /// Of the operator, after "tirx.ptx.". Empty if it is emitted as plain PTX.
  std::string_view name;
  Feature needs = Feature::None;
  Shape shape;
  /// If not 0, one instruction covers several times `shape.n` columns, up to this many.
  std::int64_t max_n = 0;
  /// What A and B may be. All of these have one width.
  std::vector<MmaType> inputs;
  MmaType accumulator;
  /// The `.kind` of a tcgen05 instruction.
  std::string_view kind;
  /// If there is one, each block of `scale_block` elements along K has a factor of this type.
  std::optional<MmaType> scale;
  std::int64_t scale_block = 0;
  /// Whether an operand in shared memory may run along M or N, as well as along K.
  bool transposes = false;
  /// Empty for an operand that is not in registers.
  MmaFragment a;
  MmaFragment b;
  MmaFragment c;

  /// Null if the instruction does not multiply this type.
  [[nodiscard]] const MmaType* input(DType dtype) const;
  /// Whether A and B may have different types.
  [[nodiscard]] bool mixes() const { return inputs.front().dtype.bits() == 8; }
  /// One instruction of this many columns must have a multiple of the result.
  [[nodiscard]] std::int64_t column_step(std::int64_t columns) const {
    return accumulator.dtype.is_integer() && columns > 32 ? 2 * shape.n : shape.n;
  }
  [[nodiscard]] std::string operator_name() const { return "tirx.ptx." + std::string(name); }
};

/// Ends the name of a wgmma operator that takes A from registers.
inline constexpr std::string_view kFromRegisters = "_rs";

/// Where several would do, the first is used.
[[nodiscard]] std::span<const MmaAtom> mma_atoms();

/// The instructions of a family that multiply `a` by `b` into `accumulator`. If there is none, the
/// error says what the family does multiply.
Result<std::vector<const MmaAtom*>> find_mma_atoms(MmaFamily family, DType a, DType b,
                                                   DType accumulator);

}  // namespace flatir::ir
