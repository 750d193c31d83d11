#include <flatir/sim/explain.h>
#include <flatir/support/file.h>

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>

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

std::string shared_place(const Access& access) {
  if (access.address >= 0) return fmt::format("byte {} of dynamic shared memory", access.address);
  if (access.variable.empty())
    return fmt::format("{} bytes before dynamic shared memory", -access.address);
  return fmt::format("byte {} of {}", access.variable_offset, source_name(access.variable));
}

void read_source(const std::string& path, Sources& sources) {
  // Line information may name anything, such as standard input.
  std::error_code missing;
  if (sources.contains(path) || !std::filesystem::is_regular_file(path, missing)) return;
  if (const Result<Bytes> text = read_file(path)) sources[path] = text->view();
}

Location start_of_line(const std::string& file, std::uint32_t line, const Sources& sources) {
  const std::string_view text = source_line(sources, {file, {line}}).value_or("");
  const auto start = std::max(static_cast<std::uint32_t>(text.find_first_not_of(" \t") + 1), 1U);
  return {file, {line, start, line, start}};
}

std::string source_name(std::string_view symbol) {
  // The demangler would take a plain name such as `f` for a type.
  if (!symbol.starts_with("_Z")) return std::string(symbol);
  const std::unique_ptr<char, void (*)(void*)> demangled(
      abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
  if (demangled == nullptr) return std::string(symbol);
  std::string name;
  int depth = 0;
  for (const char c : std::string_view(demangled.get())) {
    depth += c == '<' || c == '(' || c == '[' ? 1 : 0;
    if (depth == 0) name += c;
    depth -= c == '>' || c == ')' || c == ']' ? 1 : 0;
  }
  return name.substr(name.find_last_of(" :") + 1);
}

std::string progress_text(const RunProgress& progress) {
  if (progress.kernel.empty()) return "host code";
  return fmt::format("{}: {} of {} blocks", source_name(progress.kernel), progress.blocks_done,
                     progress.blocks);
}

}  // namespace flatir::sim
