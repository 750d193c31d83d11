#include <flatir/engine/driver_version.h>
#include <flatir/engine/findings.h>
#include <flatir/engine/lint_names.h>
#include <flatir/engine/program.h>
#include <flatir/engine/schedules.h>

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

/// One schedule of a call. Its findings are collected elsewhere.
struct ScheduleResult {
  Result<std::vector<Value>> returned;
  std::vector<sim::LineCounts> counters{};
  bool launched = false;
};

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
    TRY(check_lint_names(options.simulator));
    const bool inspects = options.simulator.check || options.simulator.count || options.seeds > 1;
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

  /// The same code on a new simulator, since a simulator keeps the seed that it was made with.
  [[nodiscard]] Result<std::unique_ptr<State>> reseeded(std::uint64_t seed, bool count) const {
    auto other = std::make_unique<State>();
    other->options = options;
    other->options.simulator.seed = seed;
    other->options.simulator.count = count;
    TRY(other->load_on_simulator(executable.value().module()));
    return other;
  }

  ScheduleResult run_once(std::string_view symbol, std::span<const runtime::Argument> arguments,
                          runtime::CallOptions how, Findings::Seed seed, Findings& findings) {
    ScheduleResult result;
    std::optional<Diagnostic> trap;
    bool found_error = false;
    if (simulator) {
      how.after_launch = [&](const Function& kernel,
                             std::span<const runtime::PlacedTensor> tensors) {
        const LaunchView launch{kernel, tensors};
        for (const sim::Finding& finding : simulator.value().findings()) {
          const auto explained = [&] { return explain(finding, sites.value(), &launch); };
          if (finding.kind != sim::Kind::Trap) {
            findings.add(finding, seed, explained);
            found_error |= finding.severity == Severity::Error;
          } else if (!trap) {
            trap = explained();
          }
        }
        std::ranges::copy(simulator.value().counters(), std::back_inserter(result.counters));
        simulator.value().clear();
        simulator.value().assume_waited(false);
        result.launched = true;
      };
    }

    result.returned = executable.value().call(symbol, arguments, how);
    // No kernel of the next call overlaps this one's.
    if (simulator) simulator->assume_waited(true);
    if (result.returned) return result;
    // A finding explains more than the driver's error code, and a failed assertion more than the
    // trap that it caused.
    const bool from_driver = result.returned.error().code == Code::Driver;
    if (from_driver && trap) {
      findings.add_failure(*std::move(trap), seed);
    } else if (!from_driver || !found_error) {
      findings.add_failure(result.returned.error(), result.launched ? seed : std::nullopt);
    }
    return result;
  }

  Outcome run(std::string_view symbol, std::span<const runtime::Argument> arguments,
              runtime::CallOptions how, const AfterSchedule& after_schedule) {
    how.max_host_steps = options.max_host_steps;
    how.watcher = options.watcher;
    Outcome outcome;
    Findings findings(sites ? &*sites : nullptr);
    Schedules schedules(options.simulator.seed, options.seeds,
                        options.seeds > 1 ? host_memory_of(arguments) : Schedules::Memory());
    for (bool go_on = true; go_on;) {
      Result<std::unique_ptr<State>> other;
      if (!schedules.is_first()) other = reseeded(schedules.seed(), /*count=*/false);
      if (!other) {
        findings.add_failure(other.error(), schedules.named_seed());
        break;
      }
      ScheduleResult result =
          (*other ? **other : *this)
              .run_once(symbol, arguments, how, schedules.named_seed(), findings);
      const bool wanted =
          !result.returned || !after_schedule || after_schedule(schedules.seed(), *result.returned);
      const bool interrupted = !result.returned && options.watcher && !options.watcher({});
      if (schedules.is_first()) {
        if (result.returned) outcome.returned = *std::move(result.returned);
        if (sites) outcome.stats = stats_by_line(result.counters, *sites);
      }
      // Until a kernel is launched, every schedule is the same.
      go_on = wanted && result.launched && !interrupted && schedules.next();
    }
    outcome.diagnostics = findings.sorted();
    outcome.variants = findings.variants();
    return outcome;
  }
};

Program::Program(std::unique_ptr<State> state) : state_(std::move(state)) {}
Program::Program(Program&&) noexcept = default;
Program& Program::operator=(Program&&) noexcept = default;
Program::~Program() = default;

Result<Program> Program::load(const Module& module, const RunOptions& options) {
  auto state = std::make_unique<State>();
  state->options = options;
  if (options.watcher) state->options.simulator.watcher = options.watcher;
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
  return run_with({stream, read_only}, symbol, arguments);
}

Outcome Program::run_with(const CallSettings& settings, std::string_view symbol,
                          std::span<const runtime::Argument> arguments) {
  const runtime::CallOptions how{.stream = on_gpu() ? settings.stream : nullptr,
                                 .read_only = settings.read_only};
  if (!settings.seed && !settings.count) return state_->run(symbol, arguments, how, {});
  const sim::Options& usual = state_->options.simulator;
  const Result<std::unique_ptr<State>> other =
      on_gpu()
          ? error(Code::Usage, "a seed and counting need the simulator, not a GPU")
          : state_->reseeded(settings.seed.value_or(usual.seed), settings.count || usual.count);
  if (!other) return {.diagnostics = {other.error()}};
  return (*other)->run(symbol, arguments, how, {});
}

Outcome Program::run_each(std::string_view symbol, std::span<const runtime::Argument> arguments,
                          const AfterSchedule& after_schedule) {
  return state_->run(symbol, arguments, {}, after_schedule);
}

Result<std::vector<Value>> Program::call(std::string_view symbol,
                                         std::span<const runtime::Argument> arguments) {
  Outcome outcome = run(symbol, arguments);
  if (outcome.failed()) return std::move(outcome.diagnostics.front());
  return std::move(outcome.returned);
}

}  // namespace flatir::engine
