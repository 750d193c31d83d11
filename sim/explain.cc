#include <flatir/sim/explain.h>

namespace flatir::sim {
namespace {

/// Whether two accesses differ only in their warps, which are neighbours.
bool is_same_in_next_warp(Access access, const Access& next) {
  ++access.warp;
  return access == next;
}

/// The same access by one or more neighbouring warps.
std::string describe(std::span<const Access> alike, const Naming& naming) {
  const Access& access = alike.front();
  const std::optional<std::string> element =
      access.space == Space::Tensor ? fmt::format("tensor memory lane {}, column {}",
                                                  access.address >> 16, access.address & 0xFFFF)
                                    : naming.element(access);
  std::string what = element ? fmt::format("{}, at {}", access.what, *element) : access.what;
  if (!access.names_thread) return what;
  const std::string who =
      alike.size() == 1 ? fmt::format("warp {}, lane {}", access.warp, access.lane)
                        : fmt::format("each of warps {} to {}", access.warp, alike.back().warp);
  return fmt::format("block ({}, {}, {}), {}: {}", access.block.x, access.block.y, access.block.z,
                     who, what);
}

}  // namespace

Diagnostic explain(const Finding& finding, const Naming& naming) {
  Diagnostic diagnostic = error(finding.kind == Kind::Refused ? Code::Launch : Code::Simulation,
                                "{}: {}", to_string(finding.kind), finding.message);
  diagnostic.severity = finding.severity;
  diagnostic.finding = {std::string(to_string(finding.kind)), finding.name, finding.count};
  diagnostic.hint = finding.help;
  for (std::span left(finding.accesses); !left.empty();) {
    std::size_t count = 1;
    while (count < left.size() && is_same_in_next_warp(left[count - 1], left[count])) ++count;
    diagnostic = Diagnostic(
        std::move(diagnostic).at(naming.location(left[0]), describe(left.first(count), naming)));
    left = left.subspan(count);
  }
  return diagnostic;
}

}  // namespace flatir::sim
