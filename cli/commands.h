#pragma once

// One function for each command. main.cc fills their options, and is the only file that uses the
// argument parser.

#include <flatir/support/result.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace flatir::bench {
struct Options;
}

namespace flatir::cli {

class Console;

/// A command's verdict. An error or `false` exits with status 1.
using Answer = Result<bool>;

/// How to read a FILE.
struct Reading {
  /// Each is NAME=VALUE.
  std::vector<std::string> definitions;
  std::string function;
  std::vector<std::string> include_dirs;
};

struct Source {
  std::string path;
  Reading reading;
};

struct Compiling {
  /// Empty to let flatir choose.
  std::string arch;
  bool check = false;
  bool fast_math = false;
};

/// Which findings to report, and under how many schedules to look for them.
struct Checking {
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  /// 0 if `--seeds` is not given.
  std::uint32_t seeds = 0;

  /// Whoever asks for a finding or for schedules would be misled by a run that checks nothing.
  [[nodiscard]] bool implies_check() const { return seeds != 0 || !deny.empty(); }
};

Answer check(Console& console, const Source& source);
Answer print(Console& console, const Source& source);

struct InfoOptions {
  Source source;
  /// Empty to let flatir choose.
  std::string arch;
};
Answer info(Console& console, const InfoOptions& options);

struct DumpOptions {
  Source source;
  std::string at;
  std::vector<std::string> hide;
  bool types = false;
};
Answer dump(Console& console, const DumpOptions& options);

struct LayoutOptions {
  Source source;
  /// A name, perhaps with a subscript.
  std::string tensor;
  std::string output = "-";
  /// Among the tensors of that name, from 1. 0 if `--which` is not given.
  std::size_t which = 0;
  bool offsets = false;
};
Answer layout(Console& console, const LayoutOptions& options);

/// With an empty `code`, it lists them all.
Answer explain(Console& console, const std::string& code);

struct PackOptions {
  Source source;
  std::string output;
  bool strip = false;
};
Answer pack(Console& console, const PackOptions& options);

struct DiffOptions {
  std::vector<std::string> paths;
  Reading reading;
};
Answer diff(Console& console, const DiffOptions& options);

struct OptOptions {
  Source source;
  std::vector<std::string> passes{"standard"};
  std::string arch;
  /// Each is NAME=VALUE, for `specialize`.
  std::vector<std::string> values;
  std::string output;
  bool list = false;
  bool print_after_all = false;
  bool diff_after_all = false;
  bool time = false;
};
Answer opt(Console& console, const OptOptions& options);

struct BuildOptions {
  Source source;
  Compiling compiling;
  std::string emit = "cuda";
  std::string output = "-";
  std::string prefix;
  std::string depfile;
};
Answer build(Console& console, const BuildOptions& options);

/// A call of a function, and what it runs on.
struct Calling {
  Source source;
  Compiling compiling;
  std::string device = "auto";
  /// Each is NAME=VALUE.
  std::vector<std::string> arguments;
  std::uint64_t seed = 0;
  /// For random arguments, in place of `seed`.
  std::optional<std::uint64_t> input_seed;
  std::optional<std::uint64_t> max_steps;
  Checking checking;
};

struct RunOptions {
  Calling calling;
  /// Each is NAME=PATH.
  std::vector<std::string> outputs;
  bool deny_warnings = false;
  bool stats = false;
};
Answer run(Console& console, const RunOptions& options);

/// `FILE` may also be a golden case, which then gives the arguments.
Answer bisect(Console& console, const Calling& calling);

struct LaunchOptions {
  std::string path;
  std::string kernel;
  /// Each is X, X,Y or X,Y,Z.
  std::string grid = "1";
  std::string block;
  std::string cluster;
  std::uint32_t shared_bytes = 0;
  std::vector<std::string> arguments;
  /// Each is IN.npy=OUT.npy.
  std::vector<std::string> outputs;
  std::string arch;
  std::string device = "sim";
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> max_steps;
  Checking checking;
  bool check = false;
  bool deny_warnings = false;
  bool stats = false;
};
Answer launch(Console& console, const LaunchOptions& options);

struct ExecOptions {
  std::vector<std::string> command;
  std::string arch = "sm_90a";
  std::string record;
  std::uint64_t record_mib = 256;
  std::uint64_t seed = 0;
  std::optional<std::uint64_t> max_steps;
  Checking checking;
  bool check = false;
  bool deny_warnings = false;
};
/// Passes on the program's exit status, through `Console::exit_status`.
Answer exec(Console& console, const ExecOptions& options);

struct TestOptions {
  std::vector<std::string> paths;
  std::vector<std::string> filters;
  std::vector<std::string> include_dirs;
  std::string device = "auto";
  /// "i/n", counting from 1.
  std::string shard = "1/1";
  std::string junit;
  std::string html;
  Checking checking;
  unsigned jobs = 0;
  double timeout = 300;
  bool bless = false;
  bool prune = false;
  bool check = false;
  bool compare = false;
  bool list = false;
  bool verbose = false;
  bool deny_warnings = false;
};
Answer test(Console& console, const TestOptions& options);

Answer time_kernels(Console& console, const bench::Options& options);

}  // namespace flatir::cli
