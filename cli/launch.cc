// `flatir launch`: a kernel from any compiler, given as PTX.
#include <flatir/cli/console.h>
#include <flatir/cli/stats.h>
#include <flatir/engine/foreign/launch.h>
#include <flatir/engine/lint_names.h>
#include <flatir/runtime/device.h>
#include <flatir/sim/explain.h>
#include <flatir/support/npy.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>
#include <limits>

namespace flatir::cli {
namespace {

/// From the name of an argument's file to the file that its result goes to.
using Outputs = std::map<std::string, std::string, std::less<>>;

template <class T>
Result<T> number(std::string_view text, std::string_view what) {
  T value{};
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), value);
  if (problem == std::errc{} && end == text.end()) return value;
  return error(Code::Usage, "{} takes whole numbers up to {}, not `{}`", what,
               std::numeric_limits<T>::max(), text);
}

Result<sim::Dim3> dimensions(std::string_view text, std::string_view option) {
  std::vector<std::string_view> parts = split(text, ',');
  if (parts.size() > 3) return error(Code::Usage, "{} takes X, X,Y or X,Y,Z", option);
  parts.resize(3, "1");
  const std::uint32_t x = TRY(number<std::uint32_t>(parts[0], option));
  const std::uint32_t y = TRY(number<std::uint32_t>(parts[1], option));
  const std::uint32_t z = TRY(number<std::uint32_t>(parts[2], option));
  return sim::Dim3{x, y, z};
}

/// A `.npy` file, with elements that the kernel may change.
struct NpyFile {
  std::string path;
  NpyArray file;
  std::vector<std::byte> bytes;

  [[nodiscard]] engine::Buffer buffer() {
    return {path, bytes, file.shape, static_cast<std::int64_t>(8 * file.item_size), map_type()};
  }

  /// The element type of a tensor map over this file. Only reductions depend on more than its
  /// width.
  [[nodiscard]] std::string map_type() const {
    const std::size_t bits = 8 * file.item_size;
    if (file.kind == 'V' && bits == 16) return "bf16";
    if (file.kind == 'f' && bits >= 16) return fmt::format("f{}", bits);
    return fmt::format("{}{}", file.kind == 'i' && bits >= 32 ? 's' : 'u', bits);
  }

  [[nodiscard]] std::string as_npy() const {
    const std::string_view data(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    return serialize_npy({file.kind, file.item_size, file.shape, {nullptr, data}});
  }
};

class Arguments {
 public:
  Result<sim::Argument> parse(const std::string& text) {
    const auto find = [&](const std::string& path) { return open(path); };
    if (auto argument = TRY(engine::parse_launch_argument(text, find))) return *std::move(argument);
    if (text.ends_with(".npy")) return sim::Pointer{TRY(open(text)).first};
    return error(Code::Usage, "`{}` is not an argument", text)
        .help(
            "write FILE.npy, null, TYPE:NUMBER such as s32:7, map:FILE.npy,... or value:FILE.npy");
  }

  std::vector<NpyFile> files;

 private:
  Result<std::pair<std::size_t, engine::Buffer>> open(const std::string& path) {
    const std::size_t at = std::ranges::find(files, path, &NpyFile::path) - files.begin();
    if (at == files.size()) {
      const NpyArray file = TRY(read_npy(path));
      const auto bytes = std::as_bytes(std::span(file.data.view()));
      files.push_back(
          {path, {file.kind, file.item_size, file.shape}, {bytes.begin(), bytes.end()}});
    }
    return std::pair(at, files[at].buffer());
  }
};

Result<> write_outputs(const Outputs& outputs, std::span<const NpyFile> files) {
  for (const auto& [name, path] : outputs)
    TRY(write_binary(path, std::ranges::find(files, name, &NpyFile::path)->as_npy()));
  return {};
}

sim::Options simulator_options(const LaunchOptions& options) {
  sim::Options how{.check = options.check || options.checking.implies_check(),
                   .count = options.stats,
                   .seed = options.seed,
                   .allow = options.checking.allow,
                   .deny = options.checking.deny};
  how.max_steps = options.max_steps.value_or(how.max_steps);
  return how;
}

Answer simulate(Console& console, const LaunchOptions& options, const engine::ForeignLaunch& launch,
                std::span<const NpyFile> files, const Outputs& outputs) {
  const std::string arch = options.arch.empty() ? TRY(sim::arch_for(launch.ptx.ptx)) : options.arch;
  sim::Options how = simulator_options(options);
  how.watcher = console.status().watcher();
  const auto [outcome, finished] =
      TRY(engine::simulate(launch, sim::model_for(arch).value(), how, options.checking.seeds));
  console.status().clear();
  console.report_all(outcome.diagnostics);
  if (!finished) return false;

  // The kernel runs to its end despite the checker's findings, so its outputs are still written.
  TRY(write_outputs(outputs, files));
  if (options.stats) TRY(Console::write(stats_table(outcome.stats, &Location::file)));
  return std::ranges::all_of(outcome.diagnostics, [&](const Diagnostic& diagnostic) {
    return diagnostic.severity == Severity::Warning && !options.deny_warnings;
  });
}

}  // namespace

Answer launch(Console& console, const LaunchOptions& options) {
  const bool on_gpu = options.device == "cuda";
  const sim::Options how = simulator_options(options);
  TRY(engine::check_lint_names(how));
  if (on_gpu && (how.check || how.count))
    return error(Code::Usage, "checking and counting need the simulator, not a GPU");

  engine::ForeignLaunch launch{{.kernel = options.kernel, .shared_bytes = options.shared_bytes}};
  sim::PtxLaunch& ptx = launch.ptx;
  ptx.grid = TRY(dimensions(options.grid, "--grid"));
  ptx.block = TRY(dimensions(options.block, "--block"));
  if (!options.cluster.empty()) ptx.cluster = TRY(dimensions(options.cluster, "--cluster"));
  Arguments arguments;
  for (const std::string& text : options.arguments)
    ptx.arguments.push_back(TRY(arguments.parse(text)));
  for (NpyFile& file : arguments.files) {
    launch.buffers.push_back(file.buffer());
    ptx.buffers.emplace_back(file.bytes);
  }
  const Outputs outputs = TRY(split_pairs(options.outputs, "--out"));
  for (const auto& [name, path] : outputs) {
    if (std::ranges::count(arguments.files, name, &NpyFile::path) == 0)
      return error(Code::Usage, "--out names `{}`, which no argument points to", name);
  }
  console.sources()[options.path] = ptx.ptx = TRY(read_file(options.path)).view();
  launch.locate = [&](const sim::Access& access) {
    return sim::start_of_line(options.path, access.ptx_line, console.sources());
  };

  if (!on_gpu) return simulate(console, options, launch, arguments.files, outputs);
  TRY(sim::launch_ptx(*TRY(runtime::cuda_driver()), ptx));
  TRY(write_outputs(outputs, arguments.files));
  return true;
}

}  // namespace flatir::cli
