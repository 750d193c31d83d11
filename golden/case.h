#pragma once

// What a case file asks for. docs/golden-tests.md describes each key.

#include <flatir/engine/arguments.h>
#include <flatir/golden/compare.h>
#include <flatir/golden/launch/launch.h>
#include <flatir/ir/script.h>
#include <flatir/sim/simulator.h>

#include <set>

namespace flatir::golden {

/// The warning that a function could meet a reference without computing anything.
inline constexpr std::string_view kWeakReference = "weak-reference";

/// Whether `allow` and `deny` take this name: that of a finding, of a kind, or `kWeakReference`.
Result<> check_name(std::string_view name);
/// Whether the simulator, and not the harness, reports it.
[[nodiscard]] inline bool names_a_finding(std::string_view name) { return name != kWeakReference; }

/// What is left out, and what is made an error. No name is in both.
struct Levels {
  std::set<std::string, std::less<>> allowed;
  std::set<std::string, std::less<>> denied;

  /// These outweigh what was set before, as a run does its case, and a case the command line.
  void set(std::span<const std::string> allow, std::span<const std::string> deny);
  /// Replaces the lists in `options` with the names that the simulator knows.
  void apply_to(sim::Options& options) const;
};

using Definitions = decltype(ir::ScriptOptions::definitions);

/// What the script is read and compiled with. A run inherits its case's.
struct Setup {
  Definitions definitions;
  std::string function;
  std::optional<ir::Arch> arch;
  /// Whether the simulator also looks for races and missing waits.
  bool check = false;
  Levels levels;
  /// As in `engine::RunOptions`.
  std::uint32_t seeds = 0;
  bool fast_math = false;
  /// Where the case file has `function`, and each `define`.
  Location function_key{};
  std::map<std::string, Location> definition_keys{};
};

/// A reference that is a host function of the script. Its parameters have the same names as the
/// kernel's.
struct HostFunction {
  std::string name;
};
/// The product of two inputs, which may be batches: exact for integers, and else in float64.
struct Matmul {
  struct Factor {
    std::string name;
    bool transposed = false;
  };
  std::array<Factor, 2> factors;
};
/// A function in a Python file, which takes the arguments that it names.
struct PythonFunction {
  /// "numpy" or "torch", whose arrays it takes.
  std::string library;
  std::string path;
  std::string name;
};
using Reference = std::variant<engine::Input, HostFunction, Matmul, PythonFunction>;

struct Output {
  /// Where the case file has it.
  Location location;
  std::string name;
  Reference reference;
  /// A tolerance that is absent takes the dtype's default.
  std::optional<double> rtol;
  std::optional<double> atol;
  std::optional<Ulps> ulps;
  /// Whether the values are only what the kernel once gave.
  bool recorded = false;
};

/// What `at_most` can bound: the resources of each kernel, and then the simulator's counters.
inline constexpr auto kMeasures = std::to_array<std::string_view>(
    {"registers", "stack_bytes", "shared_bytes", "instructions", "global_read_bytes",
     "global_written_bytes", "global_sectors", "bank_conflicts", "tensor_core_instructions"});
inline constexpr std::size_t kResources = 3;

[[nodiscard]] bool any_ceiling(std::span<const std::optional<std::int64_t>> ceilings);

struct Run {
  /// Where the case file has it.
  Location location;
  /// Which point of a sweep it is, such as "n=1, arch=sm_80".
  std::string point;
  Setup setup;
  engine::Inputs inputs;
  std::uint64_t seed = 0;
  std::vector<Output> outputs;
  /// The tensors that the function may change, and that are not compared.
  std::vector<Written> ignored;
  std::optional<std::vector<ir::Value>> returns;
  /// Text that an error must contain, or the name of a finding; the run must then fail.
  std::optional<std::string> error;
  /// Text that a warning must contain. Any other warning is a failure.
  std::optional<std::string> warning;
  std::array<std::optional<std::int64_t>, kMeasures.size()> ceilings;
  /// Whether a card and the simulator must agree in every bit.
  bool bit_exact = true;
};

struct Case {
  /// Empty for the script beside the case file.
  std::string script;
  /// A `.cu` or `.ptx` file, which the case then has in the place of a script.
  std::string source;
  std::optional<Launch> launch;
  /// Where imports are sought, after the folder of the script.
  std::vector<std::string> include_dirs;
  Setup setup;
  /// "tree", "script", "cuda", "ptx", or "after-" and the name of a pass.
  std::vector<std::string> snapshots{"tree"};
  /// In place of the standard pipeline, for the snapshots.
  std::vector<std::string> passes;
  /// Text that the error of compiling must contain.
  std::optional<std::string> error;
  /// With each sweep written out.
  std::vector<Run> runs;
  /// One for each key that has no effect.
  std::vector<Diagnostic> warnings;

  /// The files that its references in Python are in.
  [[nodiscard]] std::set<std::string> python_files() const;
};

[[nodiscard]] Diagnostic case_warning(Location location, std::string message);

/// Makes a failure one of the case file, which no `error` key can expect.
template <class T>
Result<T> of_the_case(Result<T> result, const Location& location) {
  if (result) return result;
  result.error().code = Code::Case;
  return std::move(result.error()).or_at(location);
}

/// Refuses unknown keys, and whatever would check nothing. Paths are resolved against `path`.
/// `levels` are those of the command line.
Result<Case> parse_case(std::string_view toml, const std::string& path, const Levels& levels);

}  // namespace flatir::golden
