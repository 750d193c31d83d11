// Tile operations. The destination comes first. Attributes give the scope, the dispatch and the
// options of the lowering, which also decides whether the operands' layouts will do.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/rows.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>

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

/// The function takes an element of each source, and then perhaps the destination's indices.
Result<> check_map(Node node) {
  TRY(check_tile(node));
  const List<Expr> args = node.to<Call>().args();
  const auto function = args[1].as<Lambda>();
  if (!function)
    return error(Code::Type, "`map` takes a function, not {}", describe(args[1].type()));
  std::vector<DType> given;
  for (const Expr source : args.drop(2)) given.push_back(element_dtype(source));
  if (function->vars().size() != given.size())
    given.resize(given.size() + args[0].to<TensorRegion>().begins().size(), int32);
  const auto is_number = [](DType type) { return type.is_scalar(); };
  if (!std::ranges::equal(function->vars(), given, {}, &Var::dtype) ||
      !std::ranges::all_of(given, is_number)) {
    return error(Code::Type,
                 "the function must take a number from each source, and then either nothing or an "
                 "int32 for each axis of the destination's tensor");
  }
  if (is_number(function->body().dtype()) && is_number(element_dtype(args[0]))) return {};
  return error(Code::Type, "the function must give one number for one element");
}

Operator tile(std::string_view name, std::string_view summary, std::vector<Parameter> parameters) {
  return {.name = std::string(name),
          .parameters = std::move(parameters),
          .has_attrs = true,
          .place = Place::Device,
          .check = check_tile,
          .element_attrs = {std::string(attr::kPadding)},
          .summary = std::string(summary)};
}

std::vector<Parameter> parameters_for(ElementwiseOperation::Sources sources) {
  using Sources = ElementwiseOperation::Sources;
  const Parameter dst{"dst", Accepts::Region};
  switch (sources) {
    case Sources::None: break;
    case Sources::Number: return {dst, {"value", Accepts::Number}};
    case Sources::Slice:
    case Sources::One: return {dst, {"src", Accepts::Region}};
    case Sources::Two: return {dst, {"a"}, {"b"}};
    case Sources::Three: return {dst, {"src"}, {"scale"}, {"bias"}};
    case Sources::Choice: return {dst, {"condition"}, {"a"}, {"b"}};
    case Sources::Function: return {dst, {"function"}};
  }
  return {dst};
}

bool is_set(Expr flag) { return flag.as_int() != 0; }

}  // namespace

std::span<const ReductionOperation> reduction_operations() {
  static constexpr auto kRows = std::to_array<ReductionOperation>({
      {"tirx.tile.sum", BinaryOp::Add, "sum"},
      {"tirx.tile.max", BinaryOp::Max, "largest element"},
      {"tirx.tile.min", BinaryOp::Min, "smallest element"},
  });
  return kRows;
}

const ElementwiseOperation* find_elementwise(std::string_view op) {
  const auto found = std::ranges::find(elementwise_operations(), op, &ElementwiseOperation::name);
  return found != elementwise_operations().end() ? &*found : nullptr;
}

const ReductionOperation* find_reduction(std::string_view op) {
  const auto found = std::ranges::find(reduction_operations(), op, &ReductionOperation::name);
  return found != reduction_operations().end() ? &*found : nullptr;
}

DType usual_working_dtype(std::string_view op, DType destination) {
  const ElementwiseOperation* elementwise = find_elementwise(op);
  const bool widens = elementwise != nullptr
                          ? elementwise->computes() && !destination.has_arithmetic()
                          : find_reduction(op) != nullptr;
  if (!widens || destination.bits() >= 32) return destination;
  return (destination.is_float() ? float32 : int32).with_lanes(destination.lanes);
}

std::vector<Operator> tile_rows() {
  using enum Accepts;
  const Parameter dst{"dst", Region};
  const Parameter src{"src", Region};
  std::vector<Operator> rows{
      tile(op::kTileCopyAsync,
           "Starts a copy by `cp.async`, by TMA, or to or from tensor memory. The script must wait "
           "for it.",
           {dst, src}),
      tile(kTilePermuteLayout,
           "A copy whose slices may share memory. All threads read, wait at a barrier, write, and "
           "wait again.",
           {dst, src}),
      tile(op::kTileGemm,
           "`D = alpha * A @ B + beta * C`, by `mma.sync` on fragments. Untransposed, A is (M, K) "
           "and B is (K, N).",
           {{"D", Region},
            {"A", Region},
            {"B", Region},
            {"C", Region},
            {"transpose_A", Constant, false},
            {"transpose_B", Constant, false},
            {"alpha", Any, 1},
            {"beta", Any, 0}}),
      tile(op::kTileGemmAsync,
           "Starts `C = A @ B.T`, plus C if `accum`, by `wgmma` or `tcgen05`. Untransposed, A is "
           "(M, K) and B is (N, K).",
           {{"C", Region},
            {"A", Region},
            {"B", Region},
            {"transA", Constant, false},
            {"transB", Constant, false},
            {"accum", Any, false}}),
      tile(kTileScaledGemmAsync,
           "Like `gemm_async`, but first multiplies each block of a row by its scale in `SFA` or "
           "`SFB`.",
           {{"C", Region},
            {"A", Region},
            {"B", Region},
            {"SFA", Region},
            {"SFB", Region},
            {"transA", Constant, false},
            {"transB", Constant, false},
            {"accum", Any, false}}),
  };
  for (const ElementwiseOperation& operation : elementwise_operations()) {
    rows.push_back(tile(operation.name, operation.summary, parameters_for(operation.sources)));
    if (operation.sources != ElementwiseOperation::Sources::Function) continue;
    rows.back().rest = Any;
    rows.back().check = check_map;
  }
  for (const ReductionOperation& operation : reduction_operations()) {
    const std::string summary = fmt::format(
        "The {} of each row, which runs along `axes`. With `accum`, what `dst` holds counts too.",
        operation.result);
    rows.push_back(
        tile(operation.name, summary, {dst, src, {"axes", Any, -1}, {"accum", Constant, false}}));
  }
  return rows;
}

// These follow the order of the parameters above.

CopyOperands::CopyOperands(Call call) : dst(call.args()[0]), src(call.args()[1]) {}

ReductionOperands::ReductionOperands(Call call)
    : dst(call.args()[0]),
      src(call.args()[1]),
      axes(call.args()[2]),
      accumulates(is_set(call.args()[3])) {}

GemmOperands::GemmOperands(Call call)
    : d(call.args()[0]),
      a(call.args()[1]),
      b(call.args()[2]),
      c(call.args()[3]),
      transpose_a(is_set(call.args()[4])),
      transpose_b(is_set(call.args()[5])),
      alpha(call.args()[6]),
      beta(call.args()[7]) {}

AsyncGemmOperands::AsyncGemmOperands(Call call)
    : c(call.args()[0]),
      a(call.args()[1]),
      b(call.args()[2]),
      transpose_a(is_set(call.args()[call.args().size() - 3])),
      transpose_b(is_set(call.args()[call.args().size() - 2])),
      accumulates(call.args().back()) {
  if (call.op_name() == kTileScaledGemmAsync) scales = {call.args()[3], call.args()[4]};
}

}  // namespace flatir::ir
