#pragma once

// The GPU architectures that flatir compiles for. Each is one row of `kTargets`.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace flatir::ir {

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

/// Which cards run a target's PTX, beside those of its own compute capability.
enum class Portability : std::uint8_t {
  AllLater,
  /// The later ones of the same major version.
  Family,
  None,
};

struct Target {
  Arch arch;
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
      case Portability::None: break;
    }
    return card == capability;
  }
};

/// In the order of `Arch`. With no card and no target named, the first that will do is taken.
inline constexpr std::array kTargets = [] {
  using enum Feature;
  constexpr Feature kHopper =
      Clusters | Tma | TransactionBarriers | Elect | Stmatrix | DependentLaunch;
  constexpr Feature kBlackwell = kHopper | Setmaxnreg | Tcgen05;
  return std::to_array<Target>({
      {Arch::Sm80, "sm_80", {8, 0}, Portability::AllLater, 163, None},
      {Arch::Sm86, "sm_86", {8, 6}, Portability::AllLater, 99, None},
      {Arch::Sm89, "sm_89", {8, 9}, Portability::AllLater, 99, None},
      {Arch::Sm90a, "sm_90a", {9, 0}, Portability::None, 227, kHopper | Setmaxnreg | Wgmma},
      {Arch::Sm100a, "sm_100a", {10, 0}, Portability::None, 227, kBlackwell, {12, 8}},
      {Arch::Sm100f, "sm_100f", {10, 0}, Portability::Family, 227, kBlackwell, {12, 9}},
      {Arch::Sm120, "sm_120", {12, 0}, Portability::AllLater, 99, kHopper, {12, 8}},
  });
}();

inline constexpr std::array kArchs = [] {
  std::array<Arch, kTargets.size()> archs{};
  for (const Target& target : kTargets) archs[&target - kTargets.data()] = target.arch;
  return archs;
}();

[[nodiscard]] constexpr const Target& target_of(Arch arch) {
  return kTargets[static_cast<std::size_t>(arch)];
}

/// Where an operator or a lowering is available: on the targets from `oldest` to `newest` that
/// have the features. The default is everywhere.
struct Archs {
  Arch oldest = kArchs.front();
  Arch newest = kArchs.back();
  Feature features = Feature::None;

  [[nodiscard]] static constexpr Archs with(Feature features) {
    Archs archs{kArchs.back(), kArchs.front(), features};
    for (const Target& target : kTargets) {
      if (!target.has(features)) continue;
      if (target.arch < archs.oldest) archs.oldest = target.arch;
      archs.newest = target.arch;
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
  for (const Target& target : kTargets) {
    if (target.name == name) return target.arch;
  }
  return std::nullopt;
}

/// The most shared memory that one block can ask for.
[[nodiscard]] constexpr std::int64_t max_shared_bytes(Arch arch) {
  return target_of(arch).shared_kib * 1024;
}

}  // namespace flatir::ir
