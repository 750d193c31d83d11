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
  const Parameter dst{"dst", Region};
  const Parameter src{"src", Region};
  std::vector<Operator> rows{
      tile(op::kTileCopy, {dst, src}),
      tile(op::kTileCopyAsync, {dst, src}),
      tile(op::kTileCast, {dst, src}),
      tile(op::kTileFill, {dst, {"value", Number}}),
      tile("tirx.tile.zero", {dst}),
      tile("tirx.tile.fma", {dst, {"src"}, {"scale"}, {"bias"}}),
      // D = alpha A B + beta C. Untransposed, A is (M, K) and B is (K, N).
      tile(op::kTileGemm, {{"D", Region},
                           {"A", Region},
                           {"B", Region},
                           {"C", Region},
                           {"transpose_A", Constant, false},
                           {"transpose_B", Constant, false},
                           {"alpha", Any, 1},
                           {"beta", Any, 0}}),
      // C = A B^T, plus C if `accum`. Untransposed, A is (M, K) and B is (N, K).
      tile(op::kTileGemmAsync, {{"C", Region},
                                {"A", Region},
                                {"B", Region},
                                {"transA", Constant, false},
                                {"transB", Constant, false},
                                {"accum", Any, false}}),
  };
  const auto add = [&](std::initializer_list<std::string_view> names,
                       const std::vector<Parameter>& parameters) {
    for (const std::string_view name : names)
      rows.push_back(tile(std::string(op::kTilePrefix).append(name), parameters));
  };
  add({"exp", "exp2", "log2", "sqrt", "tanh", "reciprocal", "silu"}, {dst, src});
  // An operand that may be anything is a slice or a number.
  add({"add", "sub", "mul", "fdiv", "maximum", "minimum"}, {dst, {"a"}, {"b"}});
  add({"sum", "max", "min"}, {dst, src, {"axes", Any, -1}, {"accum", Constant, false}});
  return rows;
}

}  // namespace flatir::ir
