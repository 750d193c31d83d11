#include <flatir/engine/findings.h>
#include <flatir/ir/conventions.h>
#include <flatir/ir/layout.h>

#include <map>

namespace flatir::engine {

using namespace ir;

namespace {

Location location_of(const sim::SourceLine& source, const Sites& sites) {
  const std::optional<Node> node =
      source.file == kSiteFile ? sites.find(source.line) : std::nullopt;
  return node ? node->location() : Location();
}

/// "A[3, 17]" for the element at an offset in memory.
std::optional<std::string> name_element(std::string_view tensor,
                                        std::span<const std::int64_t> shape,
                                        const std::optional<Layout>& layout, std::int64_t offset) {
  constexpr std::int64_t kMaxSearched = 1 << 20;
  std::int64_t position = offset;
  if (layout) {
    const std::int64_t size = std::min(layout->size(), kMaxSearched);
    for (position = 0; position < size && layout->locate(position) != offset;) ++position;
    if (position == size) return std::nullopt;
  }
  std::string indices;
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    indices.insert(0, fmt::format("{}{}", axis == 0 ? "" : ", ", position % shape[axis]));
  }
  return fmt::format("{}[{}]", tensor, indices);
}

std::optional<std::string> global_element(const LaunchView& launch, std::int64_t address) {
  for (const runtime::PlacedTensor& tensor : launch.tensors) {
    const std::int64_t offset = address - static_cast<std::int64_t>(tensor.address);
    if (offset < 0 || offset >= tensor.bytes) continue;
    const TensorType type = tensor.param.tensor_type();
    if (type.layout() && !Layout::of(type))
      return fmt::format("byte {} of {}", offset, tensor.param.name());
    return name_element(tensor.param.name(), tensor.shape,
                        type.layout() ? Layout::of(type) : std::nullopt,
                        offset / type.dtype().bytes());
  }
  return std::nullopt;
}

/// Views come after what they view, so the last that holds the address is the most specific.
std::optional<std::string> shared_element(const Function& kernel, std::int64_t address) {
  std::optional<std::string> found;
  for (const SharedTensor& tensor : shared_tensors(kernel)) {
    const std::optional<Layout> layout = Layout::of(tensor.type);
    const std::int64_t offset = address - tensor.offset;
    if (!layout || offset < 0 || offset / tensor.type.dtype().bytes() >= layout->span()) continue;
    const auto name = name_element(tensor.name, tensor.type.static_shape().value(), layout,
                                   offset / tensor.type.dtype().bytes());
    if (name) found = name;
  }
  return found;
}

std::string describe_access(const sim::Access& access, const LaunchView* launch) {
  std::optional<std::string> element;
  if (launch != nullptr && access.space == sim::Space::Global)
    element = global_element(*launch, access.address);
  if (launch != nullptr && access.space == sim::Space::Shared)
    element = shared_element(launch->kernel, access.address);
  if (access.space == sim::Space::Tensor) {
    element = fmt::format("tensor memory lane {}, column {}", access.address >> 16,
                          access.address & 0xFFFF);
  }
  return fmt::format("block ({}, {}, {}), warp {}, lane {}: {}{}", access.block.x, access.block.y,
                     access.block.z, access.warp, access.lane, access.what,
                     element ? ", at " + *element : "");
}

}  // namespace

Diagnostic explain(const sim::Finding& finding, const Sites& sites, const LaunchView* launch) {
  Diagnostic diagnostic =
      error(finding.kind == sim::Kind::Refused ? Code::Launch : Code::Simulation, "{}: {}",
            to_string(finding.kind), finding.message);
  diagnostic.severity = finding.severity;
  for (const sim::Access& access : finding.accesses) {
    diagnostic =
        Diagnostic(std::move(diagnostic)
                       .at(location_of(access.source, sites), describe_access(access, launch)));
  }
  return launch != nullptr ? std::move(diagnostic).or_at(launch->kernel.location())
                           : std::move(diagnostic);
}

std::vector<LineStats> stats_by_line(std::span<const sim::LineCounts> counters,
                                     const Sites& sites) {
  std::map<std::pair<std::string, std::uint32_t>, LineStats> lines;
  for (const sim::LineCounts& counted : counters) {
    const Location location = location_of(counted.source, sites);
    lines.try_emplace({location.file, location.span.line}, LineStats{location})
        .first->second.counts += counted.counts;
  }
  std::vector<LineStats> stats;
  stats.reserve(lines.size());
  for (auto& [line, entry] : lines) stats.push_back(std::move(entry));
  return stats;
}

}  // namespace flatir::engine
