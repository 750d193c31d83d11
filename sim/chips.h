#pragma once

// Internal: the GPUs that the simulator models, and what each PTX target may use.

#include <flatir/sim/machine/tensor_core.h>
#include <flatir/sim/ptx/syntax.h>
#include <flatir/sim/simulator.h>

#include <initializer_list>
#include <span>

namespace flatir::sim {

/// Something that some targets have and others lack. What sm_80 has needs no feature.
enum class Feature : u8 {
  /// `min` and `max` with `.xorsign.abs`.
  XorSign,
  Fp8Conversion,
  /// Arithmetic, comparisons, atomics and conversions on bfloat16, beyond `fma`, `min` and `max`.
  Bfloat16Arithmetic,
  Clusters,
  /// `%aggr_smem_size`.
  AggregateSharedSize,
  /// `griddepcontrol`.
  DependentLaunch,
  Elect,
  /// `try_wait`, `.relaxed`, and counts of arrivals and of bytes.
  MbarrierTransactions,
  /// Two 16-bit integers in a register.
  PackedIntegers,
  Stmatrix,
  /// Rounding to tf32 in any mode but `.rna`.
  Tf32Rounding,
  /// Bulk copies, tensor maps and their proxy fences.
  Tma,
  VectorAtomics,
  /// `f32x2`, mixed precision, and `min` and `max` of three.
  ExtendedFloat32,
  /// Loads and stores of 32 bytes.
  WideAccess,
  FloatRedux,
  /// `clusterlaunchcontrol`, and its response to every block of a cluster.
  LaunchControl,
  MulticastCancel,
  /// `st.async` and `red.async` to global memory.
  AsyncRelease,
  /// TMA of four rows into the block's own shared memory.
  Gather,
  /// Tensor maps of 4- and 6-bit elements, and swizzle atoms of more than 16 bytes.
  PackedTensorMaps,
  /// Conversions of 4- and 6-bit floats and of their scale factors.
  SubByteConversion,
  StochasticRounding,
  /// More than 48 KiB of static shared memory.
  LargeStaticShared,
  Setmaxnreg,
  TensorMapReplace,
  Wgmma,
  Tcgen05,
  Fp8Mma,
  /// `mma.sync` on float64 with 16 rows.
  WideDoubleMma,
  /// `ldmatrix` and `stmatrix` of bytes, and the spelling `.kind::f8f6f4`.
  ByteMatrices,
  /// `mma.sync` on 4- and 6-bit floats, and with block scaling.
  SubByteMma,
  /// `tcgen05.mma` that divides its accumulator by a power of two.
  ScaledAccumulator,
  IntegerTcgen05,
  /// `.scale_vec` on `tcgen05.mma`, where a family has only `.block16` and `.block32`.
  ScaleVectors,
  /// `tcgen05.ld.red`.
  ReducingLoad,
};

class Features {
 public:
  constexpr Features() = default;
  constexpr Features(std::initializer_list<Feature> features) {
    for (const Feature feature : features) bits_ |= bit_of(feature);
  }

  [[nodiscard]] constexpr bool has(Feature feature) const { return (bits_ & bit_of(feature)) != 0; }
  [[nodiscard]] constexpr bool empty() const { return bits_ == 0; }
  friend constexpr Features operator|(Features a, Features b) {
    a.bits_ |= b.bits_;
    return a;
  }

 private:
  static constexpr u64 bit_of(Feature feature) { return u64{1} << static_cast<u32>(feature); }

  u64 bits_ = 0;
};

/// One compute capability, and a card that has it.
struct Chip {
  /// The target that stands for this card. `model_for` also takes the chip's other targets.
  std::string_view arch;
  std::string_view card;
  /// As a target spells it: 86 for compute capability 8.6.
  int capability;
  int sm_count;

  /// A block can have all of it but `kReservedSharedBytes`.
  u32 shared_bytes_per_sm;
  u32 threads_per_sm;
  u32 blocks_per_sm;
  /// Blocks in a cluster, once the kernel allows sizes that are not portable.
  u32 largest_cluster = 1;
  /// Whether a load through one of `Feature::PackedTensorMaps` must name `.shared::cta`.
  bool packed_loads_need_cta = false;
  TensorCore core;

  /// What the plain target has.
  Features baseline;
  /// What the suffix `f` adds to that, and what `a` adds to both.
  Features family;
  Features specific;
};

/// In order of compute capability.
[[nodiscard]] std::span<const Chip> chips();

/// The row of the model's compute capability. One that has no row behaves as the row before it.
[[nodiscard]] const Chip& chip_of(const DeviceModel& model);

/// What PTX with this `.target` may use, or `std::nullopt` if there is no such target.
[[nodiscard]] std::optional<Features> features_of(ptx::Target target);

/// The targets that have the feature, such as "sm_90 or later".
[[nodiscard]] std::string targets_with(Feature feature);

/// Whether a driver loads PTX for `target` on a device of this compute capability.
[[nodiscard]] bool runs_on(ptx::Target target, int capability);

[[nodiscard]] inline int capability_of(const DeviceModel& model) {
  return (model.major * 10) + model.minor;
}

}  // namespace flatir::sim
