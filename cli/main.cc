// The command line's grammar, and its exit statuses.

#include <flatir/bench/timing/grammar.h>
#include <flatir/cli/console.h>
#include <flatir/cli/explain/explain.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include <algorithm>
#include <csignal>
#include <functional>

namespace flatir::cli {
namespace {

enum Status : std::uint8_t { kSuccess = 0, kFailure = 1, kWrongUsage = 2 };

/// An option that may be repeated, with one value each time.
CLI::Option* repeated(CLI::App& command, const std::string& name, std::vector<std::string>& values,
                      const std::string& help) {
  return command.add_option(name, values, help)->allow_extra_args(false);
}

void add_include_dirs(CLI::App& command, std::vector<std::string>& folders) {
  repeated(command, "-I", folders, "Where imports are sought, after the script's own folder")
      ->type_name("DIR")
      ->check(CLI::ExistingDirectory.description(""));
}

void add_reading(CLI::App& command, Reading& reading) {
  add_include_dirs(command, reading.include_dirs);
  repeated(command, "-D", reading.definitions, "An argument of a factory, or a top-level constant")
      ->type_name("NAME=VALUE");
  command.add_option("--func", reading.function, "The function, or the factory, to use")
      ->type_name("NAME");
}

CLI::Option* add_file(CLI::App& command, Source& source) {
  add_reading(command, source.reading);
  return command.add_option("FILE", source.path, "A script or a module, or - for standard input");
}

void add_source(CLI::App& command, Source& source) { add_file(command, source)->required(); }

void add_arch(CLI::App& command, std::string& arch) {
  std::vector<std::string> names;
  for (const ir::Arch known : ir::kArchs) names.emplace_back(to_string(known));
  command.add_option("--arch", arch, "By default the card's, or the oldest that the kernel allows")
      ->check(CLI::IsMember(names));
}

void add_info(CLI::App& command, InfoOptions& options) {
  add_source(command, options.source);
  add_arch(command, options.arch);
}

void add_device(CLI::App& command, std::string& device) {
  command
      .add_option("--device", device,
                  "auto takes a GPU that can run the code, or else the simulator")
      ->check(CLI::IsMember(std::vector<std::string>{"auto", "sim", "cuda"}));
}

void add_compiling(CLI::App& command, Compiling& compiling, const std::string& checks) {
  add_arch(command, compiling.arch);
  command.add_flag("--check", compiling.check, checks);
  command.add_flag("--fast-math", compiling.fast_math,
                   "Let NVRTC fuse, approximate and flush floats");
}

void add_levels(CLI::App& command, Checking& checking) {
  repeated(command, "--allow", checking.allow, "Leave out the findings of this name or kind")
      ->delimiter(',')
      ->type_name("NAME");
  repeated(command, "--deny", checking.deny, "Make them errors; implies --check")
      ->delimiter(',')
      ->type_name("NAME");
}

void add_checking(CLI::App& command, Checking& checking) {
  constexpr std::uint32_t kMaxSeeds = 1'000'000;
  add_levels(command, checking);
  command.add_option("--seeds", checking.seeds, "Check this many schedules; implies --check")
      ->type_name("N")
      ->check(CLI::Range(1U, kMaxSeeds).description(""));
}

void add_max_steps(CLI::App& command, std::optional<std::uint64_t>& steps) {
  command.add_option("--max-steps", steps, "Stop an endless loop after this many steps")
      ->check(CLI::PositiveNumber);
}

void add_calling(CLI::App& command, Calling& calling) {
  add_source(command, calling.source);
  command
      .add_option(
          "ARGUMENTS", calling.arguments,
          "For each parameter: a .npy path, a number, [1,2,3], zeros, randn or integers(LOW,HIGH)")
      ->type_name("NAME=VALUE");
  add_compiling(command, calling.compiling,
                "Check the script's rules, races and ordering on the simulator");
  add_device(command, calling.device);
  command.add_option("--seed", calling.seed,
                     "Varies random arguments, and the simulator's order of warps");
  command.add_option("--input-seed", calling.input_seed,
                     "Varies only the random arguments; by default --seed does");
  add_checking(command, calling.checking);
  add_max_steps(command, calling.max_steps);
}

void add_dump(CLI::App& command, DumpOptions& options) {
  add_source(command, options.source);
  command.add_option("--at", options.at, "The node to start from, such as 'body[0].body'")
      ->type_name("PATH");
  repeated(command, "--hide", options.hide, "Fields to leave out")
      ->delimiter(',')
      ->type_name("A,B");
  command.add_flag("--types", options.types,
                   "Add the type of each expression, and the function's attributes");
}

void add_layout(CLI::App& command, LayoutOptions& options) {
  add_source(command, options.source);
  command
      .add_option("NAME", options.tensor, "A tensor, or a part of one such as 'tile[0:16, ::8]'")
      ->required();
  command.add_option("-o", options.output, "Text, or a drawing if it ends in .svg")
      ->type_name("OUT");
  command.add_option("--which", options.which, "Among several tensors of that name, from 1")
      ->type_name("N")
      ->check(CLI::Range(1, 1 << 20).description(""));
  command.add_flag("--offsets", options.offsets, "In shared memory, show offsets instead of banks");
}

void add_explain(CLI::App& command, std::string& code) {
  command.add_option("CODE", code, "Such as E0201 or data-race; with none, all are listed");
}

void add_pack(CLI::App& command, PackOptions& options) {
  add_source(command, options.source);
  command.add_option("-o", options.output, "The file to write")->type_name("OUT.ftir")->required();
  command.add_flag("--strip", options.strip, "Leave out source locations");
}

void add_diff(CLI::App& command, DiffOptions& options) {
  add_reading(command, options.reading);
  command.add_option("FILE", options.paths, "Two scripts or modules")->expected(2)->required();
}

void add_opt(CLI::App& command, OptOptions& options) {
  add_file(command, options.source);
  repeated(command, "--passes", options.passes,
           "The passes in order; `standard`, the default, is the whole lowering")
      ->delimiter(',')
      ->type_name("A,B");
  add_arch(command, options.arch);
  repeated(command, "--set", options.values, "A symbol or a scalar parameter, for `specialize`")
      ->type_name("NAME=VALUE");
  command.add_option("-o", options.output, "A script, or a module if it ends in .ftir")
      ->type_name("OUT");
  command.add_flag("--list", options.list, "List the passes");
  CLI::Option* print = command.add_flag("--print-after-all", options.print_after_all,
                                        "Print the module after each pass");
  command.add_flag("--diff-after-all", options.diff_after_all, "Print what each pass changes")
      ->excludes(print);
  command.add_flag("--time", options.time, "Say how long each pass takes");
}

void add_build(CLI::App& command, BuildOptions& options) {
  add_source(command, options.source);
  add_compiling(command, options.compiling, "Check at run time each rule that cannot be proved");
  command.add_option("--emit", options.emit, "What to write; cuda by default")
      ->check(CLI::IsMember(std::vector<std::string>{"cuda", "ptx", "cubin", "module", "c"}));
  command.add_option("-o", options.output, "The file to write")->type_name("OUT");
  command.add_option("--prefix", options.prefix,
                     "With --emit c, what each function's name starts with");
  command
      .add_option("--depfile", options.depfile,
                  "Also list the files that were read, for Make or Ninja")
      ->type_name("FILE");
}

void add_run(CLI::App& command, RunOptions& options) {
  add_calling(command, options.calling);
  repeated(command, "--out", options.outputs, "Save a tensor after the call; NAME=- prints it")
      ->type_name("NAME=OUT.npy");
  command.add_flag("--deny-warnings", options.deny_warnings, "Fail on a warning");
  command.add_flag("--stats", options.stats, "Print the simulator's counters for each line");
}

void add_launch(CLI::App& command, LaunchOptions& options) {
  command.add_option("FILE", options.path, "PTX, or - for standard input")->required();
  command.add_option("ARGUMENTS", options.arguments,
                     "In the kernel's order: FILE.npy, null, s32:7, "
                     "map:FILE.npy,box=128x64,swizzle=128 or value:FILE.npy");
  command.add_option("--kernel", options.kernel, "Needed if there are several")->type_name("NAME");
  command.add_option("--grid", options.grid, "Blocks; one by default")->type_name("X[,Y[,Z]]");
  command.add_option("--block", options.block, "Threads")->type_name("X[,Y[,Z]]")->required();
  command.add_option("--cluster", options.cluster, "Blocks in a cluster")->type_name("X[,Y[,Z]]");
  command.add_option("--shared", options.shared_bytes, "Dynamic shared memory")->type_name("BYTES");
  repeated(command, "--out", options.outputs, "Save an array after the launch")
      ->type_name("IN.npy=OUT.npy");
  add_arch(command, options.arch);
  command.add_option("--device", options.device, "sim by default")
      ->check(CLI::IsMember(std::vector<std::string>{"sim", "cuda"}));
  command.add_flag("--check", options.check, "Check races and ordering");
  add_checking(command, options.checking);
  command.add_flag("--deny-warnings", options.deny_warnings, "Fail on a warning");
  command.add_flag("--stats", options.stats, "Print the counters for each source line");
  command.add_option("--seed", options.seed, "Varies the simulator's order of warps");
  add_max_steps(command, options.max_steps);
}

/// The parser would read a word such as [1,2] as a list, so the program's words are taken past it.
void add_exec(CLI::App& command, ExecOptions& options, std::span<char*> words) {
  const auto dashes = std::ranges::find(words, std::string_view("--"));
  if (dashes != words.end()) options.command.assign(dashes + 1, words.end());
  command.add_option("COMMAND", "A program and its arguments, after --")
      ->expected(1, -1)
      ->allow_extra_args()
      ->required();
  command.add_option("--arch", options.arch, "The card to simulate; sm_90a, an H100, by default");
  command.add_flag("--check", options.check, "Check races and ordering, between streams too");
  add_levels(command, options.checking);
  command.add_flag("--deny-warnings", options.deny_warnings, "Fail on a warning");
  command.add_option("--seed", options.seed, "Varies the simulator's order of warps");
  add_max_steps(command, options.max_steps);
  CLI::Option* record =
      command.add_option("--record", options.record, "Save the launches as golden cases")
          ->type_name("DIR");
  command
      .add_option("--record-limit", options.record_mib, "The most that it writes; 256 by default")
      ->type_name("MIB")
      ->check(CLI::Range(1, 1 << 20).description(""))
      ->needs(record);
}

void add_test(CLI::App& command, TestOptions& options) {
  add_include_dirs(command, options.include_dirs);
  command.add_option("DIR", options.paths, "Folders of cases, or the files of single ones")
      ->required();
  command.add_flag("--bless", options.bless, "Accept changed snapshots");
  command.add_flag("--prune", options.prune, "Delete snapshots that no case asks for");
  repeated(command, "--filter", options.filters, "Only cases whose names contain this");
  command.add_option("--shard", options.shard, "Only the i-th of n equal shares")->type_name("i/n");
  command.add_flag("--list", options.list, "List the cases instead of running them");
  add_device(command, options.device);
  command.add_flag("--check", options.check,
                   "Check the script's rules, races and ordering in every run");
  add_checking(command, options.checking);
  command.add_flag("--compare", options.compare,
                   "Run again on the simulator, and compare bit for bit");
  command.add_flag("--deny-warnings", options.deny_warnings, "Fail a case that has a warning");
  command.add_option("-j,--jobs", options.jobs, "Cases at a time; by default one on each core");
  command.add_option("--timeout", options.timeout, "Seconds for each case; 300 by default")
      ->check(CLI::PositiveNumber);
  command.add_option("--junit", options.junit, "Write a JUnit report")->type_name("OUT.xml");
  command.add_option("--html", options.html, "Write a report to open in a browser")
      ->type_name("OUT.html");
  command.add_flag("-v,--verbose", options.verbose, "Say where each run took place");
}

constexpr std::string_view kMessageFormat = "--message-format";

/// The parser only checks this option and lists it in the help. `message_format` reads it.
void add_message_format(CLI::App& command) {
  command
      .add_option(std::string(kMessageFormat),
                  "json writes each diagnostic as one object on a line of standard error")
      ->type_name("FORMAT")
      ->take_last()
      ->check(CLI::IsMember(std::vector<std::string>{"human", "json"}));
}

/// Read ahead of the parser, whose own complaints must come in that format too.
MessageFormat message_format(std::span<char*> words) {
  std::string_view format;
  std::string_view previous;
  for (const std::string_view word : words) {
    if (word == "--") break;
    if (previous == kMessageFormat) format = word;
    if (word.starts_with(std::string(kMessageFormat) + '='))
      format = word.substr(kMessageFormat.size() + 1);
    previous = word;
  }
  return format == "json" ? MessageFormat::Json : MessageFormat::Human;
}

using Action = std::function<Answer(Console&)>;

/// If the command is the one given, parsing leaves it in `chosen`.
template <class Options>
void add_command(CLI::App& app, Action& chosen, const std::string& name, const std::string& summary,
                 const std::type_identity_t<std::function<void(CLI::App&, Options&)>>& declare,
                 Answer (*perform)(Console&, const Options&)) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand(name, summary);
  declare(command, *options);
  add_message_format(command);
  command.callback(
      [=, &chosen] { chosen = [=](Console& console) { return perform(console, *options); }; });
}

int run_program(Console& console, int argc, char** argv) {
  CLI::App app("flatir stores, lowers, runs and tests GPU kernels written in TIRx.", "flatir");
  app.set_version_flag("--version", "flatir " FLATIR_VERSION);
  app.require_subcommand(0, 1);
  add_message_format(app);
  Action chosen;
  add_command(app, chosen, "check", "Verify a script or a module", add_source, check);
  add_command(app, chosen, "dump", "Print the tree", add_dump, dump);
  add_command(app, chosen, "print", "Print the script", add_source, print);
  add_command(app, chosen, "info", "List functions, operators, registers and shared memory",
              add_info, info);
  add_command(app, chosen, "layout", "Draw which thread, register or bank holds each element",
              add_layout, layout);
  add_command(app, chosen, "explain", "Say what an error code or a finding means, and its cure",
              add_explain, explain);
  add_command(app, chosen, "pack", "Write the binary module", add_pack, pack);
  add_command(app, chosen, "diff", "Compare structure, and show where it first differs", add_diff,
              diff);
  add_command(app, chosen, "opt", "Run passes", add_opt, opt);
  add_command(app, chosen, "build", "Compile, with no GPU needed", add_build, build);
  add_command(app, chosen, "run", "Call a function, on a GPU or the simulator", add_run, run);
  add_command(app, chosen, "bisect", "Find the first pass that changes a result", add_calling,
              bisect);
  add_command(app, chosen, "launch", "Run a kernel from any compiler, given as PTX", add_launch,
              launch);
  add_command(
      app, chosen, "exec", "Run a program, with the simulator as its GPU",
      [=](CLI::App& command, ExecOptions& options) {
        add_exec(command, options, std::span(argv, argc));
      },
      exec);
  add_command(app, chosen, "test", "Run golden cases", add_test, test);
  add_command(app, chosen, "bench", "Time a kernel on a GPU, beside cuBLASLt if it is a GEMM",
              bench::add_options, time_kernels);
  const bool as_json = console.format() == MessageFormat::Json;
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& stop) {
    if (!as_json || stop.get_exit_code() == 0) return app.exit(stop) == 0 ? kSuccess : kWrongUsage;
    chosen = [refusal = Diagnostic(Code::Usage, stop.what())](Console&) { return refusal; };
  }
  if (!chosen && as_json)
    chosen = [](Console&) { return error(Code::Usage, "a command is required"); };
  if (!chosen) {
    console.say(app.help());
    return kWrongUsage;
  }

  const Answer answer = chosen(console);
  if (answer) return *answer ? kSuccess : console.exit_status.value_or(kFailure);
  console.report(answer.error());
  return console.exit_status.value_or(answer.error().code == Code::Usage ? kWrongUsage : kFailure);
}

}  // namespace
}  // namespace flatir::cli

int main(int argc, char** argv) {
  // A closed pipe or a file past its limit becomes an error of the write, and is reported as one.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  flatir::cli::Console console(flatir::cli::message_format(std::span(argv, argc)));
  try {
    const int status = flatir::cli::run_program(console, argc, argv);
    point_to_explanation(console);
    return status;
  } catch (const std::bad_alloc&) {
    console.report(flatir::error(flatir::Code::Limit, "there is not enough memory"));
    return flatir::cli::kFailure;
  }
}
