#pragma once

// The benchmark's command line, which two programs have.

#include <CLI/App.hpp>

#include "command.h"

namespace flatir::bench {

inline void add_options(CLI::App& command, Options& options) {
  const auto repeated = [&](const char* name, std::vector<std::string>& values, const char* type,
                            const char* help) {
    command.add_option(name, values, help)->allow_extra_args(false)->type_name(type);
  };
  const auto named = [&](const char* name, std::string& value, const char* type, const char* help) {
    command.add_option(name, value, help)->type_name(type);
  };
  const auto positive = [&](const char* name, auto& value, const char* help) {
    command.add_option(name, value, help)->check(CLI::PositiveNumber)->capture_default_str();
  };
  command.add_option("SCRIPT_OR_SUITE", options.subject, "By default the suite `gemm`");
  command
      .add_option("ARGUMENTS", options.arguments, "Sizes and arguments; other tensors are random")
      ->type_name("NAME=VALUE");
  command.add_flag("--list", options.list, "List the suites");
  named("--suite", options.suite, "NAME", "Give a script this suite's shapes and reference");
  command.add_flag("--unchecked", options.unchecked, "Time it with no reference and no baseline");
  named("--folder", options.folder, "DIR", "Where the suites' scripts are");
  repeated("-D", options.definitions, "NAME=VALUE", "An option of the script");
  repeated("-I", options.include_dirs, "DIR",
           "Where imports are sought, after the script's own folder");
  repeated("--sweep", options.sweeps, "NAME=A,B",
           "Try every combination, and keep the best for each shape");
  named("--table", options.table_folder, "DIR",
        "Save those best options here, as a script to import");
  repeated("--shape", options.shapes, "MxNxK",
           "Or one SIZE for all three, in place of the usual ones");
  named("--shard", options.shard, "i/n", "Only the i-th of n equal shares of the shapes");
  positive("--sample,--lap", options.timing.sample_seconds,
           "The seconds that a kernel runs for one sample");
  positive("--trials,--heats", options.timing.trials,
           "Samples of each candidate, to find the fastest");
  positive("--rounds", options.timing.rounds, "Samples of the fastest of each side");
  named("-o", options.output, "RUN.json", "Save the run");
  named("--compare", options.saved, "RUN.json", "Fail if a ratio is lower than in this saved run");
  command.add_option("--tolerance", options.tolerance, "By what fraction it may be lower")
      ->check(CLI::Range(0.0, 1.0))
      ->capture_default_str();
  named("--chart", options.chart, "OUT.svg", "Draw the results");
  named("--replay", options.replayed, "RUN.json", "Take the results from a saved run, with no GPU");
  command.add_flag("--needs-card", options.needs_card, "Fail if there is no GPU");
}

}  // namespace flatir::bench
