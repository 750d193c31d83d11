#pragma once

#include <flatir/ir/module.h>
#include <flatir/runtime/array.h>
#include <flatir/tests/fuzz/tape.h>

namespace flatir::fuzz {

/// The function "main" works on one row of each tensor for each of a few threads.
enum class Form : std::uint8_t { HostLoop, Kernel };

struct Program {
  ir::Module module;
  std::vector<runtime::Array> tensors;
  /// The last argument.
  ir::Value number;
};

/// Both forms of one tape compute the same. An error is a bug in the generator or the verifier.
Result<Program> generate(const Tape& tape, Form form);

}  // namespace flatir::fuzz
