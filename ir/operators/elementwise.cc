// The table of elementwise tile operations. A row gives an operator and both of its lowerings.

#include <flatir/ir/builder.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>

#include <numbers>

namespace flatir::ir {
namespace {

using Elements = std::span<const Expr>;

/// The math operators take no fp8. A double holds its products and sums, so the result rounds once.
Expr math(std::string_view op, Elements x) {
  Builder& out = builder_of(x[0]);
  const DType type = x[0].dtype();
  const DType wide = type.bits() > 8 ? type : x.size() > 1 ? float64 : float32;
  Operands operands;
  for (const Expr operand : x)
    operands.emplace_back(out.convert(operand, wide.with_lanes(type.lanes)));
  return out.convert(out.call(op, operands), type);
}

/// An activation works in at least 32 bits. In 16, its steps would overflow or cancel where the
/// result does not.
template <Expr (*Function)(Expr)>
Expr activation(Elements x) {
  Builder& out = builder_of(x[0]);
  const DType type = x[0].dtype();
  const DType wide = type.element() == float64 ? type : float32.with_lanes(type.lanes);
  return out.convert(Function(out.convert(x[0], wide)), type);
}

Expr times_sigmoid(Expr x, Expr of) { return x / (1.0 + math("tirx.exp", std::array{-of})); }

Expr silu(Expr x) { return times_sigmoid(x, x); }

Expr gelu(Expr x) {
  return 0.5 * x * (1.0 + math("tirx.erf", std::array{x * (std::numbers::sqrt2 / 2)}));
}

/// Half of 1 + tanh(y) is the sigmoid of 2 y, which does not cancel for a negative y.
Expr gelu_tanh(Expr x) {
  constexpr double kSlope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return times_sigmoid(x, x * (kSlope + kSlope * 0.044715 * x * x));
}

Expr magnitude(Elements x) { return builder_of(x[0]).call("tirx.abs", {x[0]}); }

Expr choose(Elements x) { return builder_of(x[0]).select(x[0], x[1], x[2]); }

Expr after_fma(std::string_view op, Elements x) {
  return math(op, std::array{math("tirx.fma", x)});
}

Expr unchanged(Elements x) { return x[0]; }

}  // namespace

std::span<const ElementwiseOperation> elementwise_operations() {
  using From = ElementwiseOperation::Sources;
  constexpr bool kFloats = true;
  constexpr bool kAny = false;
  static constexpr auto kRows = std::to_array<ElementwiseOperation>({
      {.name = op::kTileCopy,
       .summary = "Copies a slice to one of the same dtype.",
       .sources = From::Slice,
       .formula = unchanged,
       .converts = false},
      {op::kTileCast, "Copies a slice, and converts it to the destination's dtype.", From::Slice,
       unchanged},
      {op::kTileFill, "Sets every element to one number.", From::Number, unchanged},
      {"tirx.tile.zero", "Sets every element to zero.", From::None, unchanged},
      {"tirx.tile.add", "`a + b`, for slices or numbers.", From::Two,
       [](Elements x) { return x[0] + x[1]; }, kAny, "add"},
      {"tirx.tile.sub", "`a - b`, for slices or numbers.", From::Two,
       [](Elements x) { return x[0] - x[1]; }, kAny, "sub"},
      {"tirx.tile.mul", "`a * b`, for slices or numbers.", From::Two,
       [](Elements x) { return x[0] * x[1]; }, kAny, "mul"},
      {"tirx.tile.maximum", "The larger of `a` and `b`, for slices or numbers.", From::Two,
       [](Elements x) { return max(x[0], x[1]); }},
      {"tirx.tile.minimum", "The smaller of `a` and `b`, for slices or numbers.", From::Two,
       [](Elements x) { return min(x[0], x[1]); }},
      {"tirx.tile.fdiv", "`a / b`, for slices or numbers.", From::Two,
       [](Elements x) { return x[0] / x[1]; }, kFloats, "div"},
      {"tirx.tile.fma", "`src * scale + bias`, rounded once.", From::Three,
       [](Elements x) { return math("tirx.fma", x); }, kFloats, "fma"},
      {"tirx.tile.reciprocal", "1 divided by each element.", From::Slice,
       [](Elements x) { return 1.0 / x[0]; }, kFloats},
      {"tirx.tile.exp", "e to the power of each element.", From::Slice,
       [](Elements x) { return math("tirx.exp", x); }, kFloats},
      {"tirx.tile.exp2", "2 to the power of each element.", From::Slice,
       [](Elements x) { return math("tirx.exp2", x); }, kFloats},
      {"tirx.tile.log2", "The logarithm to base 2 of each element.", From::Slice,
       [](Elements x) { return math("tirx.log2", x); }, kFloats},
      {"tirx.tile.sqrt", "The square root of each element.", From::Slice,
       [](Elements x) { return math("tirx.sqrt", x); }, kFloats},
      {"tirx.tile.tanh", "The hyperbolic tangent of each element.", From::Slice,
       [](Elements x) { return math("tirx.tanh", x); }, kFloats},
      {"tirx.tile.silu", "Each element times its sigmoid.", From::Slice, activation<silu>, kFloats},
      {"tirx.tile.gelu", "The GELU of each element, by `erf`.", From::Slice, activation<gelu>,
       kFloats},
      {"tirx.tile.gelu_tanh", "The GELU of each element, by the usual approximation.", From::Slice,
       activation<gelu_tanh>, kFloats},
      {"tirx.tile.rsqrt", "1 divided by the square root of each element.", From::Slice,
       [](Elements x) { return math("tirx.rsqrt", x); }, kFloats},
      {"tirx.tile.abs", "The absolute value of each element.", From::One, magnitude},
      {"tirx.tile.select", "`a` where the condition is not 0, and else `b`.", From::Choice, choose},
      {kTileMap,
       "Sets each element to a function of the sources' elements, and perhaps of its indices.",
       From::Function, nullptr},
      {.name = "tirx.tile.atomic_add",
       .summary = "Adds `src` to global or shared memory, each element by a relaxed atomic.",
       .sources = From::Slice,
       .formula = unchanged,
       .adds = true},
      {"tirx.tile.exp_fma", "`exp(src * scale + bias)`.", From::Three,
       [](Elements x) { return after_fma("tirx.exp", x); }, kFloats},
      {"tirx.tile.exp2_fma", "`exp2(src * scale + bias)`.", From::Three,
       [](Elements x) { return after_fma("tirx.exp2", x); }, kFloats},
      {"tirx.tile.log2_fma", "`log2(src * scale + bias)`.", From::Three,
       [](Elements x) { return after_fma("tirx.log2", x); }, kFloats},
      {"tirx.tile.sqrt_fma", "`sqrt(src * scale + bias)`.", From::Three,
       [](Elements x) { return after_fma("tirx.sqrt", x); }, kFloats},
  });
  return kRows;
}

}  // namespace flatir::ir
