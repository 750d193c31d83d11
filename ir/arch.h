#pragma once

// The GPU architectures that flatir compiles for. Each is one row of `detail::row_of`.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace flatir::ir {

/// With no card and no target named, the first of these that will do is taken.
enum class Arch : std::uint8_t { Sm80, Sm86, Sm89, Sm90a, Sm100a, Sm100f, Sm120 };

/// What some targets have and others lack. `|` makes a set of them.
enum class Feature : std::uint32_t {
  None = 0,
  /// Clusters of blocks, with their barrier and their view of each other's shared memory.
  Clusters = 1 << 0,
  /// Bulk and tensor copies, and the proxy fence that orders them.
  Tma = 1 << 1,
  /// mbarriers that count bytes, take arrivals in bulk, and can be waited for.
  TransactionBarriers = 1 << 2,
  Elect = 1 << 3,
  Stmatrix = 1 << 4,
  /// A kernel may start before the one ahead of it has ended.
  DependentLaunch = 1 << 5,
  Setmaxnreg = 1 << 6,
  Wgmma = 1 << 7,
  /// Tensor memory, and the tensor cores that use it.
  Tcgen05 = 1 << 8,
  /// Products of fp8 in registers, and conversions to and from it.
  Fp8 = 1 << 9,
  /// Products of 8-bit integers into tensor memory.
  Tcgen05Int8 = 1 << 10,
};

constexpr Feature operator|(Feature a, Feature b) {
  return static_cast<Feature>(static_cast<std::uint32_t>(a) | static_cast<std::uint32_t>(b));
}

/// A compute capability, or a release of CUDA.
struct Version {
  int major = 0;
  int minor = 0;

  friend constexpr auto operator<=>(Version, Version) = default;
};

/// Which cards run a target's PTX.
enum class Portability : std::uint8_t {
  /// Those of its compute capability, and all later ones.
  AllLater,
  /// Those, and the later ones of the same major version.
  Family,
  /// Only those of its own compute capability.
  Exact,
};

struct Target {
  std::string_view name;
  Version capability;
  Portability portability;
  /// The most shared memory that one block can ask for.
  std::int64_t shared_kib;
  Feature features;
  /// The first NVRTC that compiles for it.
  Version nvrtc{12, 0};

  [[nodiscard]] constexpr bool has(Feature wanted) const { return (features | wanted) == features; }

  [[nodiscard]] constexpr bool runs_on(Version card) const {
    switch (portability) {
      case Portability::AllLater: return card >= capability;
      case Portability::Family: return card >= capability && card.major == capability.major;
      case Portability::Exact: break;
    }
    return card == capability;
  }
};

namespace detail {

/// The table is a switch, so that an `Arch` without a row does not compile.
constexpr std::optional<Target> row_of(Arch arch) {
  using enum Feature;
  constexpr Feature kHopper =
      Clusters | Tma | TransactionBarriers | Elect | Stmatrix | DependentLaunch | Fp8;
  constexpr Feature kBlackwell = kHopper | Setmaxnreg | Tcgen05;
  using enum Portability;
  // clang-format off
  switch (arch) {
    case Arch::Sm80:   return Target{"sm_80",   {8, 0},  AllLater, 163, None};
    case Arch::Sm86:   return Target{"sm_86",   {8, 6},  AllLater,  99, None};
    case Arch::Sm89:   return Target{"sm_89",   {8, 9},  AllLater,  99, Fp8};
    case Arch::Sm90a:  return Target{"sm_90a",  {9, 0},  Exact,    227, kHopper | Setmaxnreg | Wgmma};
    case Arch::Sm100a: return Target{"sm_100a", {10, 0}, Exact,    227, kBlackwell | Tcgen05Int8, {12, 8}};
    case Arch::Sm100f: return Target{"sm_100f", {10, 0}, Family,   227, kBlackwell, {12, 9}};
    case Arch::Sm120:  return Target{"sm_120",  {12, 0}, AllLater,  99, kHopper, {12, 8}};
  }
  // clang-format on
  return std::nullopt;
}

constexpr std::size_t count_rows(std::size_t from = 0) {
  return row_of(static_cast<Arch>(from)) ? count_rows(from + 1) : from;
}

}  // namespace detail

inline constexpr std::array kArchs = [] {
  std::array<Arch, detail::count_rows()> archs{};
  for (std::size_t i = 0; i < archs.size(); ++i) archs[i] = static_cast<Arch>(i);
  return archs;
}();

[[nodiscard]] constexpr Target target_of(Arch arch) { return detail::row_of(arch).value(); }

/// Where an operator or a lowering is available: on the targets from `oldest` to `newest` that
/// have the features. The default is everywhere.
struct Archs {
  Arch oldest = kArchs.front();
  Arch newest = kArchs.back();
  Feature features = Feature::None;

  [[nodiscard]] static constexpr Archs with(Feature features) {
    Archs archs{kArchs.back(), kArchs.front(), features};
    for (const Arch arch : kArchs) {
      if (!target_of(arch).has(features)) continue;
      if (arch < archs.oldest) archs.oldest = arch;
      archs.newest = arch;
    }
    return archs;
  }

  [[nodiscard]] constexpr bool contains(Arch arch) const {
    return oldest <= arch && arch <= newest && target_of(arch).has(features);
  }
};

[[nodiscard]] constexpr std::string_view to_string(Arch arch) { return target_of(arch).name; }

/// "sm_90a or newer", "sm_100a or sm_100f".
[[nodiscard]] std::string to_string(Archs archs);

[[nodiscard]] constexpr std::optional<Arch> parse_arch(std::string_view name) {
  for (const Arch arch : kArchs) {
    if (to_string(arch) == name) return arch;
  }
  return std::nullopt;
}

/// The most shared memory that one block can ask for.
[[nodiscard]] constexpr std::int64_t max_shared_bytes(Arch arch) {
  return target_of(arch).shared_kib * 1024;
}

}  // namespace flatir::ir
