#pragma once

#include <flatir/engine/compile.h>
#include <flatir/runtime/executable.h>
#include <flatir/sim/simulator.h>

namespace flatir::engine {

enum class DeviceChoice : std::uint8_t {
  /// A GPU and driver that can run the code, or else the simulator. Checking and counting need the
  /// simulator.
  Auto,
  Simulator,
  /// Fails with Code::Driver if there is no GPU or its driver is too old, and Code::Architecture if
  /// it cannot run the code.
  Cuda,
};

struct RunOptions {
  DeviceChoice device = DeviceChoice::Auto;
  /// With no architecture given, a GPU's own is tried first.
  CompileOptions compile;
  /// Its `check` also turns on that of `compile`.
  sim::Options simulator;
  /// The generation of card to simulate, which decides how tensor cores round. By default, the
  /// code's own.
  std::optional<ir::Arch> simulated_card;
  /// Whether the simulator copies tensors, as a card with its own memory does, or maps them.
  bool simulate_copies = false;
  /// How many statements the host may execute; 0 for any number.
  std::uint64_t max_host_steps = 0;
  /// Which GPU, as CUDA counts them.
  int gpu_ordinal = 0;
  /// The table that GPUs are reached through; null for libcuda's.
  const Driver* driver = nullptr;
  /// How many schedules each call runs on the simulator, from `simulator.seed` on. All start from
  /// the same inputs, and the results and counters are those of the first. Each diagnostic names
  /// the first seed that shows it. 0 runs one schedule, and names no seed.
  std::uint32_t seeds = 0;
  /// Follows each call through host code and the simulator, and may stop it.
  Watcher watcher{};
};

/// What the simulator counted on one line of the script.
struct LineStats {
  Location location;
  sim::Counts counts;
};

/// The results, diagnostics and counters of one call.
struct Outcome {
  /// Each number of the returned value.
  std::vector<ir::Value> returned;
  /// Errors first: a failure of the call, or what the simulator found, once for each set of lines.
  std::vector<Diagnostic> diagnostics;
  /// In order of line, when the simulator counts.
  std::vector<LineStats> stats;
  /// Findings that were merged into one of `diagnostics`, but have other words. They are for
  /// callers that search by text.
  std::vector<Diagnostic> variants{};

  [[nodiscard]] bool failed() const {
    return !diagnostics.empty() && diagnostics.front().severity == Severity::Error;
  }
};

/// Called after each schedule that ran to its end, while the tensors hold what it wrote. Returning
/// false skips the remaining schedules.
using AfterSchedule = std::function<bool(std::uint64_t seed, std::span<const ir::Value> returned)>;

/// What may differ from one call of a `Program` to the next.
struct CallSettings {
  /// The CUstream to launch on, if the program is on a GPU.
  void* stream = nullptr;
  /// The positions of the arguments that must not be written.
  std::span<const std::size_t> read_only{};
  /// In the place of `RunOptions::simulator.seed`. This and `count` fail on a GPU.
  std::optional<std::uint64_t> seed{};
  /// Fills `Outcome::stats`, even if the program was not loaded to count.
  bool count = false;
};

/// A module that is compiled, if it needs to be, and loaded onto a device.
class Program {
 public:
  static Result<Program> load(const ir::Module& module, const RunOptions& options = {});
  Program(Program&&) noexcept;
  Program& operator=(Program&&) noexcept;
  ~Program();

  /// "the host", "the simulator (Simulated B200, sm_100a)" or "NVIDIA H100 (sm_90a)".
  [[nodiscard]] const std::string& device() const;
  [[nodiscard]] bool on_gpu() const;
  /// The newest architecture that the GPU runs, if it is on one.
  [[nodiscard]] std::optional<ir::Arch> card() const;
  [[nodiscard]] const runtime::Executable& executable() const;

  /// Calls the function that is exported as `symbol`. On a GPU, it launches on the CUstream given.
  Outcome run(std::string_view symbol, std::span<const runtime::Argument> arguments,
              void* stream = nullptr);
  /// The same, where the arguments at the positions `read_only` must not be written.
  Outcome run(std::string_view symbol, std::span<const runtime::Argument> arguments, void* stream,
              std::span<const std::size_t> read_only);
  /// The same, with settings for this call alone.
  Outcome run_with(const CallSettings& settings, std::string_view symbol,
                   std::span<const runtime::Argument> arguments);
  /// The same, for callers that judge the results of every schedule.
  Outcome run_each(std::string_view symbol, std::span<const runtime::Argument> arguments,
                   const AfterSchedule& after_schedule);
  /// The same, for callers that want only the first error.
  Result<std::vector<ir::Value>> call(std::string_view symbol,
                                      std::span<const runtime::Argument> arguments);

 private:
  struct State;
  explicit Program(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace flatir::engine
