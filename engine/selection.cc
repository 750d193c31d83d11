#include <flatir/engine/compile.h>
#include <flatir/engine/selection.h>

#include <algorithm>
#include <set>

namespace flatir::engine {

Result<ir::Module> narrowed_to(const std::string& root, const ir::Module& module) {
  if (!module.contains(root) || !module.images().empty()) return module;
  std::vector<ir::Function> kept{TRY(module[root])};
  std::set<std::string, std::less<>> seen{root};
  for (std::size_t next = 0; next < kept.size(); ++next) {
    const ir::Tree tree = kept[next].tree();
    for (std::size_t id = 0; id < tree.size(); ++id) {
      const auto callee = tree[id].as<ir::GlobalVar>();
      if (callee && seen.emplace(callee->name()).second) kept.push_back(TRY(module[*callee]));
    }
  }
  return module.with_functions(std::move(kept));
}

Result<passes::Pipeline> pipeline_of(std::span<const std::string> names, bool with_values) {
  if (with_values && std::ranges::count(names, "specialize") == 0)
    return error(Code::Usage, "values are given, but `specialize` is not among the passes");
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

std::vector<ir::Arch> without_lesser(std::span<const ir::Arch> archs) {
  std::vector<ir::Arch> kept;
  for (const ir::Arch arch : archs) {
    const auto covers = [&](ir::Arch earlier) {
      return target_of(earlier).has(target_of(arch).features) &&
             max_shared_bytes(earlier) >= max_shared_bytes(arch);
    };
    if (std::ranges::none_of(kept, covers)) kept.push_back(arch);
  }
  return kept;
}

ir::Arch usual_arch(const ir::Module& module) {
  const Result<Lowered> lowered = lower(module);
  return lowered ? lowered->arch : without_lesser(ir::kArchs).back();
}

}  // namespace flatir::engine
