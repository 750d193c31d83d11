#pragma once

#include <flatir/ir/arch.h>
#include <flatir/support/diagnostic.h>
#include <flatir/tests/fuzz/tape.h>
#include <flatir/tests/fuzz/tiles/model.h>

#include <set>

namespace flatir::fuzz::tiles {

/// A rule of the docs, and how flatir may report that it is broken.
struct Rule {
  std::string_view name;
  /// What running under `--check` may give.
  std::vector<Code> codes;
  /// Whether the fault is one line's, so that compiling may refuse it and the error must point
  /// there.
  bool has_line = true;
  /// What a finding of the simulator must say.
  std::string_view finding;
};

/// A rule that a program breaks on purpose.
struct Plant {
  const Rule* rule = nullptr;
  /// Where and how, for the report.
  std::string lowering;
  std::string how;
  int line = 0;
};

struct TensorArgument {
  std::string name;
  /// The parameter's. The values have the dtype of the view through which the kernel works.
  ir::DType dtype;
  Shape shape;
  std::vector<Cell> before;
  std::vector<Cell> after;
  std::string writer;
};

/// A script whose function "main" takes the tensors, and then the int32 scalars p0, p1, and so on.
struct Program {
  std::string script;
  std::vector<TensorArgument> tensors;
  std::vector<int> scalars;
  ir::Arch arch = ir::Arch::Sm80;
  bool check = false;
  int simulator_seed = 0;
  std::optional<Plant> plant;
  bool fits_shared_memory = true;
  /// What it exercises, such as "lowering wgmma" and "dtype int8".
  std::set<std::string> features;
  /// How much of the tape made it.
  std::size_t choices_used = 0;
};

[[nodiscard]] Program generate(const Tape& tape);

/// The features that a campaign must exercise: every lowering, and every planted rule.
[[nodiscard]] std::vector<std::string> required_features();

}  // namespace flatir::fuzz::tiles
