#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace flatir::ir {

/// The GPU architectures that flatir compiles for: Ampere, Hopper and Blackwell.
enum class Arch : std::uint8_t { Sm80, Sm90a, Sm100a };

inline constexpr std::array kArchs{Arch::Sm80, Arch::Sm90a, Arch::Sm100a};

/// The architectures from `oldest` to `newest`.
struct Archs {
  Arch oldest = kArchs.front();
  Arch newest = kArchs.back();

  [[nodiscard]] constexpr bool contains(Arch arch) const {
    return oldest <= arch && arch <= newest;
  }
};

[[nodiscard]] constexpr std::string_view to_string(Arch arch) {
  constexpr auto kNames = std::to_array<std::string_view>({"sm_80", "sm_90a", "sm_100a"});
  return kNames[static_cast<std::size_t>(arch)];
}

[[nodiscard]] constexpr std::optional<Arch> parse_arch(std::string_view name) {
  for (const Arch arch : kArchs) {
    if (to_string(arch) == name) return arch;
  }
  return std::nullopt;
}

/// The most shared memory that one block can ask for.
[[nodiscard]] constexpr std::int64_t max_shared_bytes(Arch arch) {
  return std::int64_t{arch == Arch::Sm80 ? 163 : 227} * 1024;
}

}  // namespace flatir::ir
