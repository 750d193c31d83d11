#include <flatir/engine/driver_version.h>
#include <flatir/golden/launch/binding.h>
#include <flatir/golden/launch/kernel.h>

namespace flatir::golden {
namespace {

using engine::DeviceChoice;

class ForeignKernel final : public Callee {
 public:
  ForeignKernel(const engine::CudaFile& file, const Launch& launch, const Setup& setup,
                engine::RunOptions options)
      : file_(file), launch_(launch), setup_(setup), options_(std::move(options)) {}

  Result<> load() {
    Result<sim::PtxInterface> found = sim::interface_of(file_.ptx(), file_.symbol(setup_.function));
    // PTX that cannot be read is the kernel's fault, and a wrong name the case's.
    if (!found && found.error().code != Code::NotFound) return found.error();
    kernel_ = TRY(of_the_case(std::move(found),
                              setup_.function.empty() ? launch_.location : setup_.function_key));
    arch_ = setup_.arch ? std::string(to_string(*setup_.arch)) : TRY(sim::arch_for(file_.ptx()));

    const bool inspects =
        options_.simulator.check || options_.simulator.count || options_.seeds > 1;
    if (options_.device != DeviceChoice::Simulator && !inspects) {
      const Result<> loaded = load_on_gpu();
      if (loaded || options_.device == DeviceChoice::Cuda) return loaded;
    }
    model_ = sim::model_for(options_.simulated_card ? to_string(*options_.simulated_card) : arch_);
    device_ = fmt::format("the simulator ({}, {})", model_.value().name, arch_);
    return {};
  }

  [[nodiscard]] const std::string& device() const override { return device_; }
  [[nodiscard]] std::optional<ir::Arch> card() const override {
    return gpu_ ? gpu_->info().own_arch() : std::nullopt;
  }
  [[nodiscard]] bool has_kernel() const override { return true; }

  Result<engine::Outcome> run(engine::Arguments& arguments,
                              const engine::AfterSchedule& after_schedule) override {
    const engine::ForeignLaunch launch = TRY(bind(arguments));
    // As in a script, an empty grid launches nothing, which is what an empty tensor needs.
    const sim::Dim3 grid = launch.ptx.grid;
    const bool is_empty = grid.x == 0 || grid.y == 0 || grid.z == 0;
    if (model_ && !is_empty) {
      Result<engine::Simulated> simulated =
          simulate(launch, *model_, options_.simulator, options_.seeds, after_schedule);
      engine::Outcome outcome = TRY(of_the_case(std::move(simulated), launch_.location)).outcome;
      // A launch that the driver refuses has no line in the kernel.
      for (Diagnostic& found : outcome.diagnostics)
        found = Diagnostic(std::move(found).or_at(launch_.location));
      return outcome;
    }
    if (!is_empty) TRY(sim::launch_ptx(*driver_, launch.ptx));
    after_schedule(options_.simulator.seed, {});
    return engine::Outcome{};
  }

  Result<std::vector<engine::KernelResources>> resources(engine::Arguments& arguments) override {
    engine::KernelResources used = TRY(file_.resources(kernel_.kernel, arch_));
    used.shared_bytes += TRY(bind(arguments)).ptx.shared_bytes;
    return std::vector{used};
  }

  [[nodiscard]] Result<std::unique_ptr<Callee>> reload(
      const engine::RunOptions& options) const override {
    return load_kernel(file_, launch_, setup_, options);
  }

 private:
  Result<engine::ForeignLaunch> bind(engine::Arguments& arguments) const {
    return bind_launch(launch_, setup_.definitions, file_, kernel_, arguments);
  }

  Result<> load_on_gpu() {
    driver_ = TRY(runtime::cuda_driver());
    const runtime::Device gpu = TRY(runtime::Device::open(*driver_));
    const runtime::DeviceInfo& card = gpu.info();
    if (!card.own_arch() || (setup_.arch && !card.runs(*setup_.arch)) ||
        !TRY(sim::card_runs((10 * card.major) + card.minor, file_.ptx()))) {
      return error(Code::Architecture, "{} (sm_{}{}) cannot run code for {}", card.name, card.major,
                   card.minor, arch_);
    }
    TRY(engine::check_driver(card, file_.ptx(), ir::Image::Kind::Ptx));
    device_ = fmt::format("{} ({})", card.name, arch_);
    gpu_ = gpu;
    return {};
  }

  const engine::CudaFile& file_;
  const Launch& launch_;
  const Setup& setup_;
  engine::RunOptions options_;
  sim::PtxInterface kernel_;
  std::string arch_;
  std::string device_;
  /// Set for the simulator.
  std::optional<sim::DeviceModel> model_;
  /// Set for a card. It keeps the context alive from one launch to the next.
  std::optional<runtime::Device> gpu_;
  const Driver* driver_ = nullptr;
};

}  // namespace

Result<std::unique_ptr<Callee>> load_kernel(const engine::CudaFile& file, const Launch& launch,
                                            const Setup& setup, const engine::RunOptions& options) {
  auto kernel = std::make_unique<ForeignKernel>(file, launch, setup, options);
  TRY(kernel->load());
  return kernel;
}

}  // namespace flatir::golden
