#include <flatir/engine/driver_version.h>
#include <flatir/engine/findings.h>
#include <flatir/engine/program.h>

#include <algorithm>

namespace flatir::engine {

using namespace ir;

namespace {

Result<runtime::Device> open_gpu(const RunOptions& options) {
  const Driver* driver = options.driver != nullptr ? options.driver : TRY(runtime::cuda_driver());
  return runtime::Device::open(*driver, options.gpu_ordinal);
}

Result<bool> needs_device(const Module& module) {
  return std::ranges::any_of(TRY(module.functions()), [](const Function& function) {
    return function.is_kernel() || function.has<RegionStmt>([](RegionStmt) { return true; });
  });
}

}  // namespace

struct Program::State {
  RunOptions options;
  std::string device = "the host";
  std::optional<Arch> card_arch;
  /// Declared before the executable, whose destructor still calls into the simulator.
  std::optional<sim::Simulator> simulator;
  std::optional<runtime::Executable> executable;
  std::optional<Sites> sites;
  /// Whether the GPU was passed over because its driver is too old.
  bool driver_too_old = false;

  Result<> load_on_host(const Module& compiled) {
    executable = TRY(runtime::Executable::load(compiled, *options.compile.operators));
    return {};
  }

  Result<> load_on_gpu(const Module& module, const runtime::Device& gpu) {
    const runtime::DeviceInfo& card = gpu.info();
    const auto refuse = [&](std::string_view arch) {
      return error(Code::Architecture, "{} (sm_{}{}) cannot run code for {}", card.name, card.major,
                   card.minor, arch);
    };
    CompileOptions compiling = options.compile;
    if (!compiling.arch && module.images().empty()) compiling.arch = card.own_arch();
    if (compiling.arch && !card.runs(*compiling.arch)) return refuse(to_string(*compiling.arch));
    const bool older_nvrtc = !compiling.cuda_major && needs_older_nvrtc(card);
    if (older_nvrtc) compiling.cuda_major = kOldestCudaMajor;
    Result<Module> made = compile(module, compiling);
    driver_too_old = older_nvrtc && !made && made.error().code == Code::Driver;
    if (driver_too_old) return no_nvrtc_for(card, made.error());
    const Module compiled = TRY(std::move(made));
    if (compiled.images().empty()) return load_on_host(compiled);

    const Arch arch = TRY(lower(compiled)).arch;
    if (!card.runs(arch)) return refuse(to_string(arch));
    const Result<Image> cubin = image_of(compiled, Image::Kind::Cubin);
    const Image image =
        cubin && card.runs_cubin(arch) ? *cubin : TRY(image_of(compiled, Image::Kind::Ptx));
    if (Result<> loadable = check_driver(card, compiled, image.kind); !loadable) {
      driver_too_old = true;
      return loadable;
    }
    executable = TRY(runtime::Executable::load(compiled, gpu, image, *compiling.operators));
    device = fmt::format("{} ({})", card.name, to_string(arch));
    card_arch = card.own_arch();
    return {};
  }

  Result<> load_on_simulator(const Module& module) {
    CompileOptions compiling = options.compile;
    compiling.assemble = false;
    const Module compiled = TRY(compile(module, compiling));
    if (compiled.images().empty()) return load_on_host(compiled);

    const Image ptx = TRY(image_of(compiled, Image::Kind::Ptx));
    std::optional<sim::DeviceModel> model =
        sim::model_for(options.simulated_card ? to_string(*options.simulated_card) : ptx.arch);
    if (!model) return error(Code::Architecture, "the simulator has no model of {}", ptx.arch);
    model->integrated = !options.simulate_copies;
    device = fmt::format("the simulator ({}, {})", model->name, ptx.arch);
    sim::Simulator& made = simulator.emplace(*model, options.simulator);
    sites.emplace(TRY(compiled.functions()));

    Result<runtime::Executable> loaded = runtime::Executable::load(
        compiled, TRY(runtime::Device::open(made.driver())), ptx, *compiling.operators);
    if (!loaded && !made.findings().empty())
      return explain(made.findings().front(), *sites, nullptr);
    executable = TRY(std::move(loaded));
    return {};
  }

  Result<> load(const Module& module) {
    const bool inspects = options.simulator.check || options.simulator.count;
    if (options.device == DeviceChoice::Cuda && inspects) {
      return error(Code::Usage, "checking and counting need the simulator, not a GPU");
    }
    options.compile.check = options.compile.check || options.simulator.check;
    if (options.device == DeviceChoice::Simulator || inspects || !TRY(needs_device(module)))
      return load_on_simulator(module);

    const Result<runtime::Device> gpu = open_gpu(options);
    Result<> loaded = gpu ? load_on_gpu(module, *gpu) : gpu.error();
    const bool unfit = !gpu || driver_too_old ||
                       (!loaded && (loaded.error().code == Code::Architecture ||
                                    loaded.error().code == Code::Resources));
    if (!unfit || options.device != DeviceChoice::Auto) return loaded;
    TRY(load_on_simulator(module));
    if (driver_too_old) device += ", because " + loaded.error().message;
    return {};
  }
};

Program::Program(std::unique_ptr<State> state) : state_(std::move(state)) {}
Program::Program(Program&&) noexcept = default;
Program& Program::operator=(Program&&) noexcept = default;
Program::~Program() = default;

Result<Program> Program::load(const Module& module, const RunOptions& options) {
  auto state = std::make_unique<State>();
  state->options = options;
  TRY(state->load(module));
  return Program(std::move(state));
}

const std::string& Program::device() const { return state_->device; }
bool Program::on_gpu() const { return card().has_value(); }
std::optional<Arch> Program::card() const { return state_->card_arch; }
const runtime::Executable& Program::executable() const { return state_->executable.value(); }

Outcome Program::run(std::string_view symbol, std::span<const runtime::Argument> arguments,
                     void* stream) {
  return run(symbol, arguments, stream, {});
}

Outcome Program::run(std::string_view symbol, std::span<const runtime::Argument> arguments,
                     void* stream, std::span<const std::size_t> read_only) {
  Outcome outcome;
  std::vector<sim::LineCounts> counters;
  std::vector<Diagnostic> traps;
  runtime::CallOptions options{.stream = on_gpu() ? stream : nullptr,
                               .max_host_steps = state_->options.max_host_steps,
                               .read_only = read_only};
  if (state_->simulator) {
    options.after_launch = [&](const Function& kernel,
                               std::span<const runtime::PlacedTensor> tensors) {
      sim::Simulator& simulator = state_->simulator.value();
      const LaunchView launch{kernel, tensors};
      for (const sim::Finding& finding : simulator.findings()) {
        (finding.kind == sim::Kind::Trap ? traps : outcome.diagnostics)
            .push_back(explain(finding, state_->sites.value(), &launch));
      }
      std::ranges::copy(simulator.counters(), std::back_inserter(counters));
      simulator.clear();
      simulator.disregard_wait();
    };
  }

  Result<std::vector<Value>> returned = executable().call(symbol, arguments, options);
  // No kernel of the next call overlaps this one's.
  if (const std::optional<sim::Simulator>& simulator = state_->simulator)
    simulator->driver().stream_synchronize(simulator->driver().context, nullptr);
  const auto is_error = [](const Diagnostic& diagnostic) {
    return diagnostic.severity == Severity::Error;
  };
  if (returned) {
    outcome.returned = *std::move(returned);
  } else if (returned.error().code == Code::Driver && !traps.empty()) {
    outcome.diagnostics.insert(outcome.diagnostics.begin(), traps.front());
  } else if (returned.error().code != Code::Driver ||
             std::ranges::none_of(outcome.diagnostics, is_error)) {
    // A finding explains more than the driver's error code, and a failed assertion more than the
    // trap that it caused.
    outcome.diagnostics.insert(outcome.diagnostics.begin(), std::move(returned).error());
  }
  std::ranges::stable_partition(outcome.diagnostics, is_error);
  if (state_->sites) outcome.stats = stats_by_line(counters, *state_->sites);
  return outcome;
}

Result<std::vector<Value>> Program::call(std::string_view symbol,
                                         std::span<const runtime::Argument> arguments) {
  Outcome outcome = run(symbol, arguments);
  if (outcome.failed()) return std::move(outcome.diagnostics.front());
  return std::move(outcome.returned);
}

}  // namespace flatir::engine
