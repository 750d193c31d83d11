// `flatir launch`: a kernel from any compiler, given as PTX.
#include <flatir/cli/console.h>
#include <flatir/cli/stats.h>
#include <flatir/engine/arguments.h>
#include <flatir/engine/findings.h>
#include <flatir/engine/lint_names.h>
#include <flatir/engine/schedules.h>
#include <flatir/engine/tensor_maps.h>
#include <flatir/runtime/device.h>
#include <flatir/sim/launch_ptx.h>
#include <flatir/support/strings.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <limits>

namespace flatir::cli {
namespace {

/// From the name of an argument's file to the file that its result goes to.
using Outputs = std::map<std::string, std::string, std::less<>>;

/// By the names that PTX gives them.
constexpr std::pair<std::string_view, ir::DType> kTypes[] = {
    {"s8", ir::int8},     {"s16", ir::int16},     {"s32", ir::int32},   {"s64", ir::int64},
    {"u8", ir::uint8},    {"u16", ir::uint16},    {"u32", ir::uint32},  {"u64", ir::uint64},
    {"f16", ir::float16}, {"bf16", ir::bfloat16}, {"f32", ir::float32}, {"f64", ir::float64}};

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

/// The user writes the outermost dimension first, as NumPy does, and the driver wants it last.
template <class T>
std::vector<T> innermost_first(std::span<const std::int64_t> numbers) {
  std::vector<T> reversed;
  // The driver refuses a number that is too large, so it must not wrap into range.
  for (const std::int64_t number : numbers)
    reversed.insert(reversed.begin(),
                    std::min<std::uint64_t>(number, std::numeric_limits<T>::max()));
  return reversed;
}

/// A `.npy` file, with elements that the kernel may change.
struct Buffer {
  std::string path;
  NpyArray file;
  std::vector<std::byte> bytes;

  /// The element type of a tensor map over this buffer. Only reductions depend on more than its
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
    if (text == "null") return sim::Value::of(std::uint64_t{0});
    const std::string prefix = text.substr(0, text.find(':'));
    const std::string rest = text.substr(std::min(prefix.size() + 1, text.size()));
    if (prefix == "map") return tensor_map(rest);
    if (prefix == "value") return sim::Value{TRY(read(rest)).bytes};
    for (const auto& [name, dtype] : kTypes) {
      if (name == prefix) return scalar(rest, dtype);
    }
    if (text.ends_with(".npy")) return sim::Pointer{TRY(open(text))};
    return error(Code::Usage, "`{}` is not an argument", text)
        .help(
            "write FILE.npy, null, TYPE:NUMBER such as s32:7, map:FILE.npy,... or value:FILE.npy");
  }

  [[nodiscard]] std::optional<std::size_t> find(std::string_view path) const {
    const auto found = std::ranges::find(buffers, path, &Buffer::path);
    if (found == buffers.end()) return std::nullopt;
    return found - buffers.begin();
  }

  std::vector<Buffer> buffers;

 private:
  static Result<Buffer> read(const std::string& path) {
    const NpyArray file = TRY(read_npy(path));
    const auto bytes = std::as_bytes(std::span(file.data.view()));
    return Buffer{path, {file.kind, file.item_size, file.shape}, {bytes.begin(), bytes.end()}};
  }

  Result<std::size_t> open(const std::string& path) {
    if (const auto known = find(path)) return *known;
    buffers.push_back(TRY(read(path)));
    return buffers.size() - 1;
  }

  static Result<sim::Argument> scalar(const std::string& text, ir::DType dtype) {
    const runtime::Array value =
        TRY(engine::make_array(TRY(engine::parse_input(text)), dtype, {}, "a scalar argument"));
    return sim::Value{{value.bytes().begin(), value.bytes().end()}};
  }

  Result<sim::Argument> tensor_map(std::string_view text) {
    std::vector<std::string_view> fields = split(text, ',');
    const bool by_pointer = std::erase(fields, "by=pointer") != 0;
    std::erase(fields, "by=value");
    const auto [file, map] = TRY(engine::parse_tensor_map(fmt::to_string(fmt::join(fields, ","))));
    const std::size_t at = TRY(open(file.path));
    const Buffer& buffer = buffers[at];
    return sim::TensorMapArgument{.buffer = at,
                                  .type = map.type.empty() ? buffer.map_type() : map.type,
                                  .extents = innermost_first<std::uint64_t>(
                                      map.shape.empty() ? buffer.file.shape : map.shape),
                                  .strides = innermost_first<std::uint64_t>(map.strides),
                                  .box = innermost_first<std::uint32_t>(map.box),
                                  .swizzle = static_cast<std::uint32_t>(map.swizzle),
                                  .by_pointer = by_pointer,
                                  .offset = static_cast<std::uint64_t>(map.offset),
                                  .steps = innermost_first<std::uint32_t>(map.steps),
                                  .swizzle_atom = static_cast<std::uint32_t>(map.swizzle_atom),
                                  .fills_with_nan = map.fills_with_nan};
  }
};

/// Findings in the user's terms: lines of the PTX file, and elements of the `.npy` files.
engine::Naming naming(const std::string& path, const Sources& sources,
                      std::span<const Buffer> buffers, std::span<const std::uint64_t> addresses) {
  const auto location = [&](const sim::Access& access) {
    const std::uint32_t line = access.ptx_line;
    const std::string_view text = source_line(sources, {path, {line}}).value_or("");
    const auto start = static_cast<std::uint32_t>(text.find_first_not_of(" \t") + 1);
    return Location{path, {line, start, line, start}};
  };
  const auto element = [=](const sim::Access& access) -> std::optional<std::string> {
    if (access.space == sim::Space::Shared) {
      return access.address >= 0
                 ? fmt::format("byte {} of dynamic shared memory", access.address)
                 : fmt::format("{} bytes before dynamic shared memory", -access.address);
    }
    for (std::size_t at = 0; access.space == sim::Space::Global && at < addresses.size(); ++at) {
      const auto& [name, file, bytes] = buffers[at];
      const std::uint64_t offset = static_cast<std::uint64_t>(access.address) - addresses[at];
      if (offset < bytes.size())
        return engine::element_name(name, file.shape,
                                    static_cast<std::int64_t>(offset / file.item_size));
    }
    return std::nullopt;
  };
  return {location, element};
}

/// Adds the source lines that the PTX was compiled from, if it has line information.
Diagnostic with_origins(Diagnostic diagnostic, const sim::Finding& finding) {
  for (const sim::Access& access : finding.accesses) {
    const std::string origin = fmt::format("line {} was compiled from {}:{}", access.ptx_line,
                                           access.source.file, access.source.line);
    if (access.source.line != 0 && std::ranges::count(diagnostic.notes, origin) == 0)
      diagnostic.notes.push_back(origin);
  }
  return diagnostic;
}

Result<> write_outputs(const Outputs& outputs, std::span<const Buffer> buffers) {
  for (const auto& [name, path] : outputs)
    TRY(write_binary(path, std::ranges::find(buffers, name, &Buffer::path)->as_npy()));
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

struct Simulated {
  std::vector<Diagnostic> diagnostics;
  /// Whether the first schedule ran to its end, and what it counted.
  bool finished = false;
  std::vector<engine::LineStats> stats;
};

Result<Simulated> run_schedules(const LaunchOptions& options, const sim::PtxLaunch& launch,
                                std::span<const Buffer> buffers, const Sources& sources) {
  const std::string arch = options.arch.empty() ? TRY(sim::arch_for(launch.ptx)) : options.arch;
  sim::Options how = simulator_options(options);
  Simulated simulated;
  engine::Findings findings;
  engine::Schedules schedules(options.seed, options.checking.seeds, launch.buffers);
  for (bool go_on = true; go_on; go_on = schedules.next()) {
    how.seed = schedules.seed();
    sim::Simulator simulator(sim::model_for(arch).value(), how);
    std::vector<std::uint64_t> addresses;
    const Result<> launched = sim::launch_ptx(simulator.driver(), launch, &addresses);

    const std::vector<sim::Finding> found = simulator.findings();
    // The simulator's finding explains a failure better than the driver's error code does.
    if (!launched && std::ranges::count(found, Severity::Error, &sim::Finding::severity) == 0)
      return launched.error();
    const engine::Naming names = naming(options.path, sources, buffers, addresses);
    for (const sim::Finding& finding : found) {
      findings.add(finding, schedules.named_seed(),
                   [&] { return with_origins(engine::explain(finding, names), finding); });
    }
    if (!schedules.is_first()) continue;
    simulated.finished = launched.has_value();
    for (const auto& [source, counts] : simulator.counters())
      simulated.stats.push_back({{source.file, {source.line}}, counts});
  }
  simulated.diagnostics = findings.sorted();
  return simulated;
}

Answer simulate(Console& console, const LaunchOptions& options, const sim::PtxLaunch& launch,
                std::span<const Buffer> buffers, const Outputs& outputs) {
  const auto [diagnostics, finished, stats] =
      TRY(run_schedules(options, launch, buffers, console.sources()));
  console.report_all(diagnostics);
  if (!finished) return false;

  // The kernel runs to its end despite the checker's findings, so its outputs are still written.
  TRY(write_outputs(outputs, buffers));
  if (options.stats) TRY(Console::write(stats_table(stats, &Location::file)));
  return std::ranges::all_of(diagnostics, [&](const Diagnostic& diagnostic) {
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

  sim::PtxLaunch launch{.kernel = options.kernel, .shared_bytes = options.shared_bytes};
  launch.grid = TRY(dimensions(options.grid, "--grid"));
  launch.block = TRY(dimensions(options.block, "--block"));
  if (!options.cluster.empty()) launch.cluster = TRY(dimensions(options.cluster, "--cluster"));
  Arguments arguments;
  for (const std::string& text : options.arguments)
    launch.arguments.push_back(TRY(arguments.parse(text)));
  for (Buffer& buffer : arguments.buffers) launch.buffers.emplace_back(buffer.bytes);
  const Outputs outputs = TRY(split_pairs(options.outputs, "--out"));
  for (const auto& [name, path] : outputs) {
    if (!arguments.find(name))
      return error(Code::Usage, "--out names `{}`, which no argument points to", name);
  }
  console.sources()[options.path] = launch.ptx = TRY(read_file(options.path)).view();

  if (!on_gpu) return simulate(console, options, launch, arguments.buffers, outputs);
  TRY(sim::launch_ptx(*TRY(runtime::cuda_driver()), launch));
  TRY(write_outputs(outputs, arguments.buffers));
  return true;
}

}  // namespace flatir::cli
