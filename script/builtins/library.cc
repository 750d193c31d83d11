#include <flatir/ir/builtins.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/tvm/intrinsics.h>
#include <flatir/script/tvm/names.h>
#include <flatir/script/tvm/printout.h>
#include <flatir/script/tvm/tiles.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

constexpr auto kTileScopes = std::to_array<Text>({"warp", "warpgroup", "cta", "cluster"});

}  // namespace

const std::vector<Builtin>& all_builtins() {
  static const std::vector<Builtin> table = [] {
    std::vector<Builtin> all;
    for (const auto group : {python_builtins, type_builtins, expression_builtins, tensor_builtins,
                             statement_builtins, operator_builtins, mma_builtins, assembly_builtins,
                             tvm::builtins, tvm::intrinsic_builtins, tvm::tile_builtins}) {
      std::ranges::move(group(), std::back_inserter(all));
    }
    std::ranges::sort(all, {}, &Builtin::name);
    return all;
  }();
  return table;
}

const Builtin* find_builtin(Text name) {
  const auto found = std::ranges::lower_bound(all_builtins(), name, {}, &Builtin::name);
  return found != all_builtins().end() && found->name == name ? &*found : nullptr;
}

Object resolve(Text name) {
  name = tvm::usual_name(name);
  if (name.starts_with("T.")) {
    if (const std::optional<DType> dtype = parse_dtype(name.substr(2))) return *dtype;
  }
  if (const std::optional<int> mode = tvm::swizzle_mode(name)) return Wide{*mode};
  return Path{name};
}

std::optional<Object> predefined(Text name) {
  if (name == "__name__") return Text("flatir");
  if (name == "T" || name == "Tx" || name == "I" || find_builtin(name) != nullptr)
    return resolve(name);
  return std::nullopt;
}

std::string suggest(Text unknown, Text written, const Registry& operators) {
  const auto owner = [](Text path) { return path.substr(0, path.rfind('.') + 1); };
  std::vector<std::string> known;
  for (const Builtin& builtin : all_builtins()) known.push_back(builtin.name);
  for (const Operator* row : operators.all()) {
    known.push_back(path_of_operator(row->name));
    if (!row->name.starts_with(op::kTilePrefix)) continue;
    for (const Text scope : kTileScopes)
      known.push_back(fmt::format("T.{}.{}", scope, row->name.substr(op::kTilePrefix.size())));
  }
  const auto distance = [&](Text name) { return edit_distance(unknown.substr(0, 100), name); };
  const Text closest = *std::ranges::min_element(known, {}, distance);
  if (distance(closest) > 2) return "";
  const bool is_sibling = owner(closest) == owner(unknown) && !owner(written).empty();
  return fmt::format("did you mean `{}{}`?", owner(is_sibling ? written : closest),
                     closest.substr(owner(closest).size()));
}

NamedOperator find_operator(Text path, const Registry& operators) {
  if (!path.starts_with("T.")) return {operators.find(path)};
  path.remove_prefix(2);
  const Text head = path.substr(0, path.find('.'));
  const auto* scope = std::ranges::find(kTileScopes, head);
  if (scope == kTileScopes.end() || head == path)
    return {operators.find(std::string("tirx.").append(path))};
  return {operators.find(std::string(op::kTilePrefix).append(path.substr(head.size() + 1))),
          *scope};
}

}  // namespace flatir::ir::script
