#include <flatir/engine/chosen_passes.h>
#include <flatir/engine/compile.h>

#include <algorithm>

namespace flatir::engine {

Result<passes::Pipeline> pipeline_of(std::span<const std::string> names) {
  passes::Pipeline pipeline;
  for (const std::string& name : names) {
    if (name == "standard") {
      std::ranges::move(passes::Pipeline::standard().passes, std::back_inserter(pipeline.passes));
    } else {
      pipeline.passes.push_back(TRY(passes::find_pass(name)));
    }
  }
  return pipeline;
}

ir::Arch usual_arch(const ir::Module& module) {
  const Result<Lowered> lowered = lower(module);
  return lowered ? lowered->arch : ir::kArchs.back();
}

}  // namespace flatir::engine
