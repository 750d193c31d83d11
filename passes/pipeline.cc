#include <flatir/passes/passes.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::passes {

using ir::Function;
using ir::Module;

namespace {

enum class Role : std::uint8_t {
  /// A module may be unable to run without it.
  Essential,
  Optional,
  /// It belongs only in a pipeline that checks.
  Check,
};

struct Row {
  std::string_view name;
  Role role;
  std::string_view summary;
  /// A pass sets exactly one of these two.
  Result<Function> (*function)(const Function&, const Context&) = nullptr;
  Result<Module> (*module)(const Module&, const Context&) = nullptr;
  /// What takes the place of `function` in a pipeline that checks.
  Result<Function> (*checking)(const Function&, const Context&) = nullptr;
};

// clang-format off
constexpr auto kRows = std::to_array<Row>({
    {"lower-operators", Role::Essential, "replace a library's operators by their lowerings", lower_operators},
    {"inline", Role::Optional, "expand calls of functions that return only at their end", nullptr, inline_calls},
    {"inline-device", Role::Essential, "the same, in device code only", nullptr, inline_device_calls},
    {"specialize", Role::Optional, "fix shape symbols and scalar parameters to given values", nullptr, specialize},
    {"bind-scalars", Role::Essential, "turn scalars that are assigned once into bindings", bind_scalars},
    {"fold-constants", Role::Essential, "compute what is constant, and propagate it", fold_constants},
    {"bind-threads", Role::Essential, "derive launches and thread indices from the thread hierarchy", bind_threads},
    {"refuse-faults", Role::Optional, "refuse a kernel that is certain to fault", refuse_evident_faults},
    {"index-fragments", Role::Essential, "leave a store to a fragment's element to its owners", index_fragments, nullptr, index_checked_fragments},
    {"dispatch-tiles", Role::Essential, "lower tile operations by scope, layout and dispatch", dispatch_tiles, nullptr, dispatch_checked_tiles},
    {"split", Role::Essential, "move each device region into a kernel that the host launches", nullptr, split_host_device},
    {"allocate-shared", Role::Essential, "place a kernel's shared tensors in one array", allocate_shared},
    {"check-bounds", Role::Check, "check each index that cannot be proved to be in range", check_bounds},
    {"check-arithmetic", Role::Check, "check each operation, step and assumption that could fault", check_arithmetic},
    {"check-memory", Role::Check, "check that views stay in their memory, and that locals are written", check_memory},
    {"check-calls", Role::Check, "check the extents that device code passes to a function", nullptr, check_calls},
    {"unroll", Role::Optional, "unroll the loops that ask for it", unroll},
    {"vectorize", Role::Optional, "vectorize the loops that ask for it, where that is safe", vectorize},
    {"flatten", Role::Essential, "apply layouts, leaving one offset for each access", flatten},
    {"simplify", Role::Optional, "simplify integer arithmetic and branches, by range and divisibility", simplify},
    {"narrow", Role::Optional, "use 32-bit offsets, plain division and wide accesses where proved", narrow},
    {"split-offsets", Role::Optional, "take constants out of the indices of tile copies, for their instructions to add", split_offsets},
    {"uniform-indices", Role::Optional, "keep the indices of the warp and the block out of a thread's registers", uniform_indices},
    {"hoist", Role::Optional, "move what does not change out of loops", hoist_invariants},
    {"cse", Role::Optional, "compute common subexpressions once", share_subexpressions},
    {"dce", Role::Optional, "remove dead code", remove_dead_code},
    {"dead-functions", Role::Optional, "remove private functions that nothing calls", nullptr, remove_dead_functions},
    {"pin-accumulators", Role::Essential, "keep uses of registers that are written late behind their waits", pin_accumulators},
    {"describe-kernels", Role::Essential, "record the alignment each argument needs, and which are written", describe_kernel},
});
// clang-format on

Pass pass_of(const Row& row, ModuleRewrite (*over)(FunctionRewrite)) {
  return {std::string(row.name), std::string(row.summary),
          row.function != nullptr ? over(row.function) : row.module, row.role == Role::Essential};
}

bool shares_functions(const Module& a, const Module& b) {
  const auto bytes = [](const Function& function) { return function.tree().bytes().data(); };
  const auto left = a.functions();
  const auto right = b.functions();
  return left && right && std::ranges::equal(*left, *right, {}, bytes, bytes) &&
         std::ranges::equal(*left, *right, {}, &Function::name, &Function::name);
}

}  // namespace

ModuleRewrite each_function(FunctionRewrite rewrite) {
  return [rewrite = std::move(rewrite)](const Module& module,
                                        const Context& context) -> Result<Module> {
    std::vector<Function> functions = TRY(module.functions());
    for (Function& function : functions) function = TRY(rewrite(function, context));
    return module.with_functions(std::move(functions));
  };
}

ModuleRewrite each_device_function(FunctionRewrite rewrite) {
  return each_function(
      [rewrite = std::move(rewrite)](const Function& function, const Context& context) {
        return function.on_device() ? rewrite(function, context) : function;
      });
}

std::span<const Pass> builtin_passes() {
  static const std::vector<Pass> passes = [] {
    std::vector<Pass> all;
    for (const Row& row : kRows) all.push_back(pass_of(row, each_function));
    return all;
  }();
  return passes;
}

Result<Pass> find_pass(std::string_view name) {
  const auto found = std::ranges::find(builtin_passes(), name, &Pass::name);
  if (found != builtin_passes().end()) return *found;
  return error(Code::NotFound, "there is no pass `{}`", name)
      .note("the passes are " + comma_list(kRows, &Row::name));
}

Pipeline Pipeline::standard(bool check_bounds) {
  Pipeline pipeline;
  const auto add = [&](auto over, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      Row row = *std::ranges::find(kRows, name, &Row::name);
      if (row.role == Role::Check && !check_bounds) continue;
      if (row.checking != nullptr && check_bounds) row.function = row.checking;
      pipeline.passes.push_back(pass_of(row, over));
    }
  };
  add(each_function, {"lower-operators", "check-calls", "inline-device", "bind-scalars",
                      "fold-constants", "bind-threads", "refuse-faults", "index-fragments",
                      "dispatch-tiles", "split", "dead-functions"});
  // Host functions stay as they are from here, so that the interpreter reports each of their
  // faults.
  add(each_device_function,
      {"allocate-shared", "unroll", "vectorize", "check-arithmetic", "check-bounds", "flatten",
       "check-memory", "simplify", "narrow", "split-offsets", "uniform-indices", "cse", "dce",
       "pin-accumulators", "describe-kernels"});
  return pipeline;
}

Result<> Pipeline::insert_before(std::string_view name, Pass pass) {
  const auto place = std::ranges::find(passes, name, &Pass::name);
  if (place == passes.end()) return error(Code::NotFound, "the pipeline has no pass `{}`", name);
  passes.insert(place, std::move(pass));
  return {};
}

Result<Module> Pipeline::run(Module module, const Context& context,
                             const Observer& observer) const {
  using Clock = std::chrono::steady_clock;
  TRY(check(module, *context.operators));
  for (const Pass& pass : passes) {
    const Clock::time_point start = Clock::now();
    // Building a function verifies it, so only the calls between functions are left to check.
    Result<Module> after = pass.run(module, context);
    if (after && !shares_functions(module, *after)) {
      if (Result<> sound = check(*after, *context.operators); !sound)
        after = std::move(sound).error();
    }
    if (!after) return std::move(after).error().note(fmt::format("in the pass `{}`", pass.name));
    if (observer) TRY(observer({pass, module, *after, Clock::now() - start}));
    module = *std::move(after);
  }
  return module;
}

}  // namespace flatir::passes
