// Tile operations. The destination comes first. Attributes give the scope, the dispatch and the
// options of the lowering, which also decides whether the operands' layouts will do.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/rows.h>

#include <algorithm>

namespace flatir::ir {
namespace {

Result<> check_tile(Node node) {
  constexpr auto kScopes = std::to_array<std::string_view>({"warp", "warpgroup", "cta", "cluster"});
  const Attrs attrs = node.to<Call>().attrs();
  if (attrs.find(attr::kScope) &&
      std::ranges::count(kScopes, attrs.string(attr::kScope).value_or("")) == 0) {
    return error(Code::Operands, R"(a scope is "warp", "warpgroup", "cta" or "cluster")");
  }
  if (attrs.find(attr::kDispatch) && !attrs.string(attr::kDispatch)) {
    return error(Code::Operands, "a dispatch is a string");
  }
  return {};
}

Operator tile(std::string_view name, std::vector<Parameter> parameters) {
  return {.name = std::string(name),
          .parameters = std::move(parameters),
          .has_attrs = true,
          .place = Place::Device,
          .check = check_tile};
}

}  // namespace

std::vector<Operator> tile_rows() {
  using enum Accepts;
  return {
      tile(op::kTileCopy, {{"dst", Region}, {"src", Region}}),
      tile(op::kTileCopyAsync, {{"dst", Region}, {"src", Region}}),
      tile(op::kTileCast, {{"dst", Region}, {"src", Region}}),
      tile(op::kTileFill, {{"dst", Region}, {"value", Number}}),
      // C = A B^T, plus C if `accum`. Untransposed, A is (M, K) and B is (N, K).
      tile(op::kTileGemmAsync, {{"C", Region},
                                {"A", Region},
                                {"B", Region},
                                {"transA", Constant, false},
                                {"transB", Constant, false},
                                {"accum", Any, false}}),
  };
}

}  // namespace flatir::ir
