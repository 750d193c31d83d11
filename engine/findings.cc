#include <flatir/engine/findings.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::engine {

using namespace ir;

namespace {

Location location_of(const sim::SourceLine& source, const Sites& sites) {
  const std::optional<Node> node =
      source.file == kSiteFile ? sites.find(source.line) : std::nullopt;
  return node ? node->location() : Location();
}

/// The element at an offset in memory.
std::optional<std::string> element_at(std::string_view tensor, std::span<const std::int64_t> shape,
                                      const std::optional<Layout>& layout, std::int64_t offset) {
  constexpr std::int64_t kMaxSearched = 1 << 20;
  std::int64_t position = offset;
  if (layout) {
    const std::int64_t size = std::min(layout->size(), kMaxSearched);
    for (position = 0; position < size && layout->locate(position) != offset;) ++position;
    if (position == size) return std::nullopt;
  }
  return element_name(tensor, shape, position);
}

/// The element that holds a byte of a tensor. For a packed tensor, the two that share it.
std::optional<std::string> elements_in_byte(std::string_view tensor, DType dtype,
                                            std::span<const std::int64_t> shape,
                                            const std::optional<Layout>& layout,
                                            std::int64_t byte) {
  const std::int64_t first = dtype.elements_in(byte);
  const std::optional<std::string> lower = element_at(tensor, shape, layout, first);
  const bool has_upper =
      dtype.is_packed() && (layout || first + 1 < Layout::row_major(shape).size());
  const auto upper = has_upper ? element_at(tensor, shape, layout, first + 1) : std::nullopt;
  if (lower && upper) return *lower + " or " + *upper;
  return lower ? lower : upper;
}

std::optional<std::string> global_element(const LaunchView& launch, std::int64_t address) {
  for (const runtime::PlacedTensor& tensor : launch.tensors) {
    const std::int64_t offset = address - static_cast<std::int64_t>(tensor.address);
    if (offset < 0 || offset >= tensor.bytes) continue;
    return elements_in_byte(tensor.param.name(), tensor.dtype, tensor.shape, tensor.layout, offset);
  }
  return std::nullopt;
}

/// The element of shared memory at an address. A view is declared after the tensor that it views,
/// so the last tensor that holds the address is the most specific.
std::optional<std::string> shared_element(const Function& kernel, std::int64_t address) {
  std::optional<std::string> found;
  for (const SharedTensor& tensor : shared_tensors(kernel)) {
    const std::optional<Layout> layout = Layout::of(tensor.type);
    const std::int64_t offset = address - tensor.offset;
    if (!layout || offset < 0 || tensor.type.dtype().elements_in(offset) >= layout->span())
      continue;
    const auto name = elements_in_byte(tensor.name, tensor.type.dtype(),
                                       tensor.type.static_shape().value(), layout, offset);
    if (name) found = name;
  }
  return found;
}

}  // namespace

std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape,
                         std::int64_t position) {
  std::vector<std::int64_t> indices(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis])
    indices[axis] = position % shape[axis];
  return fmt::format("{}[{}]", tensor, comma_list(indices));
}

Diagnostic explain(const sim::Finding& finding, const Sites& sites, const LaunchView* launch) {
  const auto location = [&](const sim::Access& access) {
    return location_of(access.source, sites);
  };
  const auto element = [&](const sim::Access& access) -> std::optional<std::string> {
    if (launch == nullptr) return std::nullopt;
    if (access.space == sim::Space::Global) return global_element(*launch, access.address);
    if (access.space == sim::Space::Shared) return shared_element(launch->kernel, access.address);
    return std::nullopt;
  };
  return explain(finding, {location, element})
      .or_at(launch != nullptr ? launch->kernel.location() : Location());
}

Findings::Key Findings::key_of(const sim::Finding& finding) const {
  Key key{finding.accesses.empty() ? finding.message : finding.name, {}};
  for (const sim::Access& access : finding.accesses) {
    const Location script = sites_ != nullptr ? location_of(access.source, *sites_) : Location();
    key.second.insert(script.span               ? sim::SourceLine{script.file, script.span.line}
                      : access.source.line != 0 ? access.source
                                                : sim::SourceLine{"", access.ptx_line});
  }
  return key;
}

void Findings::add(const sim::Finding& finding, Seed seed,
                   const std::function<Diagnostic()>& explained) {
  const auto [entry, is_new] = entries_.try_emplace(key_of(finding), Entry{found_.size()});
  if (entry->second.messages.insert(finding.message).second)
    (is_new ? found_ : variants_).emplace_back(explained()).seed = seed;
  Diagnostic& known = found_[entry->second.position];
  if (!is_new && known.finding && known.seed == seed) known.finding->count += finding.count;
}

void Findings::add_failure(Diagnostic failure, Seed seed) {
  const auto is_same = [&](const Diagnostic& known) {
    return known.message == failure.message &&
           std::ranges::equal(known.labels, failure.labels, [](const Label& a, const Label& b) {
             return a.location.file == b.location.file && a.location.span == b.location.span;
           });
  };
  if (std::ranges::none_of(failures_, is_same))
    failures_.emplace_back(std::move(failure)).seed = seed;
}

std::vector<Diagnostic> Findings::sorted() const {
  std::vector<Diagnostic> all = failures_;
  all.insert(all.end(), found_.begin(), found_.end());
  std::ranges::stable_partition(
      all, [](const Diagnostic& diagnostic) { return diagnostic.severity == Severity::Error; });
  return all;
}

std::vector<Diagnostic> abridged(std::span<const Diagnostic> diagnostics) {
  constexpr std::size_t kShownOfEachName = 10;
  struct Tally {
    std::size_t total = 0;
    std::size_t last_shown = 0;
  };
  std::map<std::string, Tally> tallies;
  std::vector<Diagnostic> shown;
  for (const Diagnostic& diagnostic : diagnostics) {
    if (diagnostic.finding) {
      Tally& tally = tallies[diagnostic.finding->name];
      if (++tally.total > kShownOfEachName) continue;
      tally.last_shown = shown.size();
    }
    shown.push_back(diagnostic);
  }
  for (const auto& [name, tally] : tallies) {
    if (tally.total <= kShownOfEachName) continue;
    shown[tally.last_shown].notes.push_back(
        fmt::format("the list is cut here: of {} `{}` findings on different lines, {} left out",
                    tally.total, name,
                    tally.total == kShownOfEachName + 1
                        ? "1 is"
                        : fmt::format("{} are", tally.total - kShownOfEachName)));
  }
  return shown;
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
