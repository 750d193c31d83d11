#include <flatir/engine/check_kernels.h>
#include <flatir/engine/selection.h>
#include <flatir/ir/builtins.h>

#include <algorithm>

namespace flatir::engine {

using namespace ir;

namespace {

Result<bool> uses(const Module& module, bool (*test)(Op)) {
  return std::ranges::any_of(TRY(module.functions()),
                             [&](const Function& function) { return function.has<Op>(test); });
}

Result<> check_on_some_target(const Module& module, const passes::Pipeline& pipeline) {
  if (!TRY(uses(module, [](Op op) { return op.name() == op::kDeviceEntry; })) ||
      TRY(uses(module, [](Op op) { return Registry::builtin().find(op.name()) == nullptr; }))) {
    return {};
  }
  const bool has_tiles =
      TRY(uses(module, [](Op op) { return op.name().starts_with(op::kTilePrefix); }));
  std::optional<Diagnostic> failure;
  for (const Arch arch : without_lesser(kArchs)) {
    Result<Module> lowered = pipeline.run(module, {.arch = arch});
    if (lowered || (!has_tiles && lowered.error().code != Code::Fault)) return {};
    failure = std::move(lowered).error();
    if (failure->code != Code::Architecture) break;
  }
  return *failure;
}

}  // namespace

Result<> check_kernels(const Module& module) {
  if (!module.images().empty()) return {};
  passes::Pipeline pipeline = passes::Pipeline::standard();
  pipeline.passes.erase(std::ranges::find(pipeline.passes, "split", &passes::Pass::name),
                        pipeline.passes.end());
  for (const Function& function : TRY(module.functions())) {
    if (function.global_symbol())
      TRY(check_on_some_target(TRY(narrowed_to(function.name(), module)), pipeline));
  }
  return {};
}

}  // namespace flatir::engine
