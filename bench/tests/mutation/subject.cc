#include "subject.h"

#include <flatir/engine/compile.h>
#include <flatir/runtime/executable.h>
#include <flatir/support/driver.h>

#include <algorithm>
#include <span>

namespace flatir::bench {
namespace {

/// Several times what the largest subject needs, so that a mutant that spins is soon stopped.
constexpr std::uint64_t kMaxSteps = 5'000'000;

/// A kernel that may start early needs one before it to race with, so it follows itself.
CUresult launch_after_itself(void* context, const CUlaunchConfig* config, CUfunction function,
                             void** parameters, void** extra) {
  static const auto launch = sim::Simulator(sim::model_for("sm_80").value()).driver().launch_kernel;
  const bool starts_early =
      std::ranges::count(std::span(config->attrs, config->numAttrs),
                         CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION,
                         &CUlaunchAttribute::id) != 0;
  const CUresult status = launch(context, config, function, parameters, extra);
  if (status != CUDA_SUCCESS || !starts_early) return status;
  return launch(context, config, function, parameters, extra);
}

}  // namespace

Result<Subject> Subject::make(const ir::Module& script, const engine::Inputs& inputs) {
  const ir::Module compiled = TRY(engine::compile(script, {.assemble = false}));
  const ir::Function entry = TRY(engine::entry_function(script, ""));
  return Subject(compiled, TRY(engine::image_of(compiled, ir::Image::Kind::Ptx)), entry,
                 TRY(engine::Arguments::make(entry, inputs)));
}

Result<Observation> Subject::run(std::string_view ptx, std::uint64_t seed) const {
  const sim::Simulator simulator(
      sim::model_for(image_.arch).value(),
      {.check = true, .seed = seed, .max_steps = kMaxSteps, .threads = 1});
  Driver driver = simulator.driver();
  driver.launch_kernel = launch_after_itself;

  const runtime::Executable executable =
      TRY(runtime::Executable::load(compiled_, TRY(runtime::Device::open(driver)),
                                    {image_.kind, image_.arch, Bytes::copy_of(ptx)}));
  engine::Arguments arguments = TRY(arguments_.clone());
  const auto called =
      executable.call(entry_.global_symbol().value_or(""), TRY(arguments.views(entry_)));

  const std::vector<sim::Finding> findings = simulator.findings();
  for (const sim::Finding& finding : findings) {
    if (finding.kind == sim::Kind::Unsupported || finding.kind == sim::Kind::Refused)
      return error(Code::Driver, "{}", finding.message);
  }
  if (!called && findings.empty()) return called.error();
  Observation seen{findings, {}};
  for (const std::string& name : arguments.tensor_names())
    std::ranges::copy(TRY(arguments.tensor(name))->bytes(), std::back_inserter(seen.result));
  return seen;
}

}  // namespace flatir::bench
