#pragma once

#include <flatir/cli/console.h>
#include <flatir/engine/arguments.h>
#include <flatir/engine/program.h>

namespace flatir::cli {

/// A call that the command line describes, with its file read and its arguments made.
struct Call {
  ir::Module module;
  ir::Function function;
  std::string symbol;
  engine::Arguments arguments;
  engine::RunOptions options;
  /// Set if any argument is random.
  std::optional<std::uint64_t> input_seed;

  static Result<Call> prepare(Console& console, const Calling& calling);
};

}  // namespace flatir::cli
