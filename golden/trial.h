#pragma once

// Internal: the arguments of one run, and what the function must make of them.

#include <flatir/golden/callee.h>
#include <flatir/golden/loaded_case.h>
#include <flatir/golden/weak.h>

namespace flatir::golden {

/// A run that is ready to call: its references are computed, and its outputs poisoned.
class Trial {
 public:
  static Result<Trial> prepare(const LoadedCase& loaded, const Run& run);

  [[nodiscard]] const ir::Module& module() const { return module_; }
  [[nodiscard]] const ir::Function& function() const { return function_; }
  [[nodiscard]] const engine::Arguments& arguments() const { return initial_; }

  [[nodiscard]] Result<std::unique_ptr<Callee>> load(const engine::RunOptions& options) const;
  /// Whether the code compiles for its own target, whatever card there is.
  [[nodiscard]] bool compiles() const;

  /// Compares the outputs in `after` with their references, and checks that the inputs are
  /// unchanged.
  Result<std::vector<Problem>> judge(engine::Arguments& after, std::span<const ir::Value> returned);
  /// The arguments again, with `filling` in each poisoned output that the function may read.
  /// `std::nullopt` if there is no such output.
  [[nodiscard]] Result<std::optional<engine::Arguments>> refilled(double filling) const;
  /// Each comparison that `judge` makes, with the reason if passing it would prove nothing.
  Result<std::vector<Comparison>> comparisons(std::span<const ir::Value> returned);

 private:
  Trial(const LoadedCase& loaded, const Run& run, ir::Module script, ir::Module module,
        ir::Function function, engine::Arguments initial)
      : loaded_(&loaded),
        run_(&run),
        script_(std::move(script)),
        module_(std::move(module)),
        function_(std::move(function)),
        initial_(std::move(initial)) {}

  [[nodiscard]] bool ignores(std::string_view tensor) const;
  /// The outputs, ignored ones too, that are not inputs as well.
  [[nodiscard]] std::vector<std::string> poisoned() const;

  const LoadedCase* loaded_;
  const Run* run_;
  /// The whole script, including the reference functions.
  ir::Module script_;
  ir::Module module_;
  ir::Function function_;
  engine::Arguments initial_;
  /// One for each output of the run.
  std::vector<runtime::Array> expected_;
};

[[nodiscard]] Problem problem_of(std::string_view heading, Mismatch mismatch);
/// Says how the returned numbers differ, if they do. `other` introduces those that are expected.
[[nodiscard]] std::optional<Problem> compare_returned(std::span<const ir::Value> actual,
                                                      std::span<const ir::Value> expected,
                                                      std::string_view other);

}  // namespace flatir::golden
