#include <flatir/sim/chips.h>
#include <flatir/sim/machine/address.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr u32 kKiB = 1024;

constexpr Features kLateAmpere{Feature::XorSign};
constexpr Features kAda = kLateAmpere | Features{Feature::Fp8Conversion, Feature::Fp8Mma};
constexpr Features kHopper = kAda | Features{Feature::AggregateSharedSize,
                                             Feature::Bfloat16Arithmetic,
                                             Feature::Clusters,
                                             Feature::DependentLaunch,
                                             Feature::Elect,
                                             Feature::MbarrierTransactions,
                                             Feature::PackedIntegers,
                                             Feature::Stmatrix,
                                             Feature::Tf32Rounding,
                                             Feature::Tma,
                                             Feature::VectorAtomics,
                                             Feature::WideDoubleMma};
constexpr Features kBlackwell =
    kHopper | Features{Feature::AsyncRelease,  Feature::ExtendedFloat32,  Feature::Gather,
                       Feature::LaunchControl, Feature::PackedTensorMaps, Feature::WideAccess};
/// What every target with a suffix has.
constexpr Features kSuffixed{Feature::Setmaxnreg, Feature::TensorMapReplace};
constexpr Features kBlackwellFamily =
    kSuffixed | Features{Feature::MulticastCancel, Feature::SubByteConversion};
/// What every target with the suffix `a` has.
constexpr Features kSpecific{Feature::LargeStaticShared};

// clang-format off
constexpr Chip kChips[] = {
    {.arch = "sm_80", .card = "A100", .capability = 80, .sm_count = 108,
     .shared_bytes_per_sm = 164 * kKiB, .threads_per_sm = 2048, .blocks_per_sm = 32,
     .core = kAdaCore},
    {.arch = "sm_86", .card = "RTX 3090", .capability = 86, .sm_count = 82,
     .shared_bytes_per_sm = 100 * kKiB, .threads_per_sm = 1536, .blocks_per_sm = 16,
     .core = kAdaCore, .baseline = kLateAmpere},
    {.arch = "sm_87", .card = "Jetson AGX Orin", .capability = 87, .sm_count = 16,
     .shared_bytes_per_sm = 164 * kKiB, .threads_per_sm = 1536, .blocks_per_sm = 16,
     .core = kAdaCore, .baseline = kLateAmpere},
    {.arch = "sm_89", .card = "RTX 4090", .capability = 89, .sm_count = 128,
     .shared_bytes_per_sm = 100 * kKiB, .threads_per_sm = 1536, .blocks_per_sm = 24,
     .core = kAdaCore, .baseline = kAda},
    {.arch = "sm_90a", .card = "H100", .capability = 90, .sm_count = 132,
     .shared_bytes_per_sm = 228 * kKiB, .threads_per_sm = 2048, .blocks_per_sm = 32, .largest_cluster = 16,
     .core = kHopperCore, .baseline = kHopper,
     .specific = kSuffixed | kSpecific | Features{Feature::Wgmma}},
    {.arch = "sm_100a", .card = "B200", .capability = 100, .sm_count = 148,
     .shared_bytes_per_sm = 228 * kKiB, .threads_per_sm = 2048, .blocks_per_sm = 32, .largest_cluster = 16,
     .core = kBlackwellCore, .baseline = kBlackwell,
     .family = kBlackwellFamily | Features{Feature::Tcgen05, Feature::FloatRedux, Feature::ScaledAccumulator, Feature::ByteMatrices},
     .specific = kSpecific | Features{Feature::IntegerTcgen05, Feature::ScaleVectors, Feature::StochasticRounding}},
    {.arch = "sm_100f", .card = "B300", .capability = 103, .sm_count = 148,
     .shared_bytes_per_sm = 228 * kKiB, .threads_per_sm = 2048, .blocks_per_sm = 32, .largest_cluster = 16,
     .core = kBlackwellCore, .baseline = kBlackwell,
     .family = kBlackwellFamily | Features{Feature::ReducingLoad, Feature::Tcgen05, Feature::FloatRedux, Feature::ScaledAccumulator, Feature::ByteMatrices},
     .specific = kSpecific | Features{Feature::ScaleVectors, Feature::StochasticRounding}},
    {.arch = "sm_110a", .card = "Jetson AGX Thor", .capability = 110, .sm_count = 20,
     .shared_bytes_per_sm = 228 * kKiB, .threads_per_sm = 1536, .blocks_per_sm = 24, .largest_cluster = 8,
     .core = kBlackwellCore, .baseline = kBlackwell,
     .family = kBlackwellFamily | Features{Feature::ReducingLoad, Feature::Tcgen05, Feature::ByteMatrices},
     .specific = kSpecific | Features{Feature::IntegerTcgen05, Feature::ScaleVectors}},
    {.arch = "sm_120", .card = "RTX 5090", .capability = 120, .sm_count = 170,
     .shared_bytes_per_sm = 100 * kKiB, .threads_per_sm = 1536, .blocks_per_sm = 24, .largest_cluster = 8,
     .packed_loads_need_cta = true, .core = kRtxBlackwellCore, .baseline = kBlackwell,
     .family = kBlackwellFamily | Features{Feature::SubByteMma, Feature::ByteMatrices},
     .specific = kSpecific},
    {.arch = "sm_121a", .card = "GB10", .capability = 121, .sm_count = 48,
     .shared_bytes_per_sm = 100 * kKiB, .threads_per_sm = 1536, .blocks_per_sm = 24, .largest_cluster = 8,
     .packed_loads_need_cta = true, .core = kRtxBlackwellCore, .baseline = kBlackwell,
     .family = kBlackwellFamily | Features{Feature::SubByteMma, Feature::ByteMatrices},
     .specific = kSpecific},
};
// clang-format on
static_assert(std::ranges::is_sorted(kChips, {}, &Chip::capability));

const Chip& chip_at_or_before(int capability) {
  const Chip* after = std::ranges::upper_bound(kChips, capability, {}, &Chip::capability);
  return after == std::begin(kChips) ? *after : after[-1];
}

/// The row that has this target as its `arch`, or else the row of the target's own chip.
const Chip* chip_named(std::string_view arch) {
  const Chip* chip = std::ranges::find(kChips, arch, &Chip::arch);
  if (chip != std::end(kChips)) return chip;
  const std::optional<ptx::Target> target = ptx::Target::parse(arch);
  if (!target || !features_of(*target)) return nullptr;
  chip = &chip_at_or_before(target->capability);
  return chip->capability == target->capability ? chip : nullptr;
}

}  // namespace

std::span<const Chip> chips() { return kChips; }

const Chip& chip_of(const DeviceModel& model) { return chip_at_or_before(capability_of(model)); }

std::optional<DeviceModel> model_for(std::string_view arch) {
  const Chip* chip = chip_named(arch);
  if (chip == nullptr) return std::nullopt;
  return DeviceModel{.name = fmt::format("Simulated {}", chip->card),
                     .major = chip->capability / 10,
                     .minor = chip->capability % 10,
                     .sm_count = chip->sm_count,
                     .max_shared_bytes = chip->shared_bytes_per_sm - kReservedSharedBytes};
}

std::optional<Features> features_of(ptx::Target target) {
  const Chip& chip = chip_at_or_before(target.capability);
  if (target.suffix == ptx::Target::Suffix::None) return chip.baseline;
  const Features added =
      target.suffix == ptx::Target::Suffix::Family ? chip.family : chip.family | chip.specific;
  if (chip.capability != target.capability || added.empty()) return std::nullopt;
  return chip.baseline | added;
}

std::string targets_with(Feature feature) {
  std::vector<std::string> names;
  for (const Chip& chip : kChips) {
    if (chip.baseline.has(feature)) return fmt::format("sm_{} or later", chip.capability);
    if ((chip.family | chip.specific).has(feature))
      names.push_back(fmt::format("sm_{}a", chip.capability));
    if (chip.family.has(feature)) names.push_back(fmt::format("sm_{}f", chip.capability));
  }
  return fmt::format("{}", fmt::join(names, " or "));
}

bool runs_on(ptx::Target target, int capability) {
  switch (target.suffix) {
    case ptx::Target::Suffix::None: return target.capability <= capability;
    case ptx::Target::Suffix::Family:
      return target.capability <= capability && target.capability / 10 == capability / 10;
    case ptx::Target::Suffix::Specific: return target.capability == capability;
  }
  return false;
}

}  // namespace flatir::sim
