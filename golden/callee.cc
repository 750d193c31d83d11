#include <flatir/golden/callee.h>

namespace flatir::golden {
namespace {

class ScriptFunction final : public Callee {
 public:
  ScriptFunction(ir::Module module, ir::Function function, bool fast_math, engine::Program program)
      : module_(std::move(module)),
        function_(std::move(function)),
        fast_math_(fast_math),
        program_(std::move(program)) {}

  [[nodiscard]] const std::string& device() const override { return program_.device(); }
  [[nodiscard]] std::optional<ir::Arch> card() const override { return program_.card(); }
  [[nodiscard]] bool has_kernel() const override { return !compiled().images().empty(); }

  Result<engine::Outcome> run(engine::Arguments& arguments,
                              const engine::AfterSchedule& after_schedule) override {
    return program_.run_each(function_.global_symbol().value_or(function_.name()),
                             TRY(arguments.views(function_)), after_schedule);
  }

  Result<std::vector<engine::KernelResources>> resources(
      engine::Arguments& /*arguments*/) override {
    // What the simulator ran has no cubin, and may hold bounds checks.
    const ir::Arch arch = TRY(engine::lower(compiled())).arch;
    return engine::resources_of(
        TRY(engine::compile(module_, {.arch = arch, .fast_math = fast_math_})));
  }

  [[nodiscard]] Result<std::unique_ptr<Callee>> reload(
      const engine::RunOptions& options) const override {
    return load_function(compiled(), function_, options);
  }

 private:
  [[nodiscard]] const ir::Module& compiled() const { return program_.executable().module(); }

  ir::Module module_;
  ir::Function function_;
  bool fast_math_;
  engine::Program program_;
};

}  // namespace

Result<std::unique_ptr<Callee>> load_function(const ir::Module& module,
                                              const ir::Function& function,
                                              const engine::RunOptions& options) {
  return std::make_unique<ScriptFunction>(module, function, options.compile.fast_math,
                                          TRY(engine::Program::load(module, options)));
}

}  // namespace flatir::golden
