#pragma once

// Internal: maps what the simulator says of PTX back to the script.

#include <flatir/engine/program.h>
#include <flatir/ir/storage/site.h>
#include <flatir/sim/explain.h>

#include <functional>
#include <map>
#include <set>

namespace flatir::engine {

using sim::explain;
using sim::Naming;

/// "A[3, 17]", for a row-major position.
[[nodiscard]] std::string element_name(std::string_view tensor, std::span<const std::int64_t> shape,
                                       std::int64_t position);

/// The launch during which something was found.
struct LaunchView {
  const ir::Function& kernel;
  std::span<const runtime::PlacedTensor> tensors;
};

/// `launch` is null if the simulator refused a driver call outside any launch.
[[nodiscard]] Diagnostic explain(const sim::Finding& finding, const ir::Sites& sites,
                                 const LaunchView* launch);

/// The diagnostics of a call or a launch, with each finding once for each set of source lines. The
/// simulator cannot do that alone: it sees each launch and each seed apart, and each unrolled copy
/// of a script's line has a site of its own.
class Findings {
 public:
  using Seed = std::optional<std::uint64_t>;

  /// With no `sites`, the PTX's own line information gives the source lines.
  explicit Findings(const ir::Sites* sites = nullptr) : sites_(sites) {}

  /// Calls `explained` only if the finding or its message is new. Only the seed that first shows it
  /// adds to its count, so that a run with that seed alone gives the same report.
  void add(const sim::Finding& finding, Seed seed, const std::function<Diagnostic()>& explained);
  /// Adds what ended a schedule, unless an earlier one ended in the same way.
  void add_failure(Diagnostic failure, Seed seed);

  /// Failures, then errors, then warnings.
  [[nodiscard]] std::vector<Diagnostic> sorted() const;
  /// The merged findings whose message differs from that of the one that stands for them.
  [[nodiscard]] const std::vector<Diagnostic>& variants() const { return variants_; }

 private:
  /// A name, and the lines of its accesses.
  using Key = std::pair<std::string, std::set<sim::SourceLine>>;
  struct Entry {
    /// In `found_`.
    std::size_t position = 0;
    std::set<std::string> messages{};
  };

  [[nodiscard]] Key key_of(const sim::Finding& finding) const;

  const ir::Sites* sites_;
  std::vector<Diagnostic> failures_;
  std::vector<Diagnostic> found_;
  std::vector<Diagnostic> variants_;
  std::map<Key, Entry> entries_;
};

/// The list for a person to read: the first few findings of each name, so that one complaint never
/// hides another. The last that is kept of a name says how many are left out.
[[nodiscard]] std::vector<Diagnostic> abridged(std::span<const Diagnostic> diagnostics);

/// Sums the counters of each line of the script.
[[nodiscard]] std::vector<LineStats> stats_by_line(std::span<const sim::LineCounts> counters,
                                                   const ir::Sites& sites);

}  // namespace flatir::engine
