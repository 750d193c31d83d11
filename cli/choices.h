#pragma once

// From the words of the command line to the engine's options. The parser has checked the words.

#include <flatir/cli/commands.h>
#include <flatir/engine/program.h>

namespace flatir::cli {

inline engine::CompileOptions compile_options(const Compiling& compiling) {
  return {.arch = ir::parse_arch(compiling.arch),
          .check = compiling.check,
          .fast_math = compiling.fast_math};
}

inline engine::DeviceChoice device_choice(std::string_view word) {
  using enum engine::DeviceChoice;
  return word == "sim" ? Simulator : word == "cuda" ? Cuda : Auto;
}

inline engine::RunOptions run_options(const Calling& calling) {
  engine::RunOptions options{device_choice(calling.device), compile_options(calling.compiling)};
  options.simulator.check = calling.compiling.check || calling.checking.implies_check();
  options.simulator.allow = calling.checking.allow;
  options.simulator.deny = calling.checking.deny;
  options.seeds = calling.checking.seeds;
  options.simulator.seed = calling.seed;
  options.simulator.max_steps = calling.max_steps.value_or(options.simulator.max_steps);
  options.max_host_steps = calling.max_steps.value_or(0);
  return options;
}

}  // namespace flatir::cli
