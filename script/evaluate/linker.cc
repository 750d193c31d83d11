#include <flatir/script/evaluate/linker.h>

namespace flatir::ir::script {

Result<> Linker::check_name_is_free(const Closure& closure) const {
  if (const Built* twin = find(closure.name())) return defined_twice(closure, *twin->closure);
  return {};
}

void Linker::add(const Closure& closure, Function function, std::vector<const Closure*> callees) {
  positions_.emplace(closure.name(), built_.size());
  built_.push_back({&closure, std::move(function), std::move(callees)});
}

std::vector<Text> Linker::names() const {
  std::vector<Text> names;
  for (const Built& built : built_) names.push_back(built.closure->name());
  return names;
}

Result<std::vector<Function>> Linker::link() const {
  std::vector<const Built*> linked;
  std::unordered_map<Text, const Built*> by_name;
  const auto include = [&](const Built* built) -> Result<> {
    if (built == nullptr) return {};
    const auto [known, is_new] = by_name.emplace(built->closure->name(), built);
    if (is_new) linked.push_back(built);
    if (known->second == built) return {};
    return defined_twice(*built->closure, *known->second->closure)
        .help(
            "a module needs one name for each function: change one, or pass `name=` to its "
            "decorator");
  };

  for (const Built& built : built_) TRY(include(&built));
  std::vector<Function> functions;
  while (functions.size() < linked.size()) {
    const Built& caller = *linked[functions.size()];
    functions.push_back(caller.function);
    for (const Closure* callee : caller.callees) TRY(include(callee->linker->find(callee->name())));
    // An imported script may also name its functions by text, as in `T.GlobalVar("f")`.
    const Linker& home = *caller.closure->linker;
    const Tree& tree = caller.function.tree();
    for (std::size_t id = 0; &home != this && id < tree.size(); ++id) {
      if (const auto callee = tree[id].as<GlobalVar>()) TRY(include(home.find(callee->name())));
    }
  }
  return functions;
}

const Linker::Built* Linker::find(Text name) const {
  const auto found = positions_.find(name);
  return found != positions_.end() ? &built_[found->second] : nullptr;
}

Diagnostic Linker::defined_twice(const Closure& second, const Closure& first) const {
  Diagnostic twice = error(Code::Redefinition, "the function `{}` is defined twice", second.name())
                         .at(sources_.at(second.span));
  if (first.span == second.span) return std::move(twice).note("its factory is called twice");
  return std::move(twice).at(sources_.at(first.span), "also here");
}

}  // namespace flatir::ir::script
