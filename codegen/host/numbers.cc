#include <flatir/codegen/host/numbers.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::codegen::c {

using namespace ir;
using enum BinaryOp;

namespace {

Text invoke(std::string_view function, std::initializer_list<Text> args) {
  return call_text(function, args);
}

Text bits_of(DType type) { return {std::to_string(type.bits())}; }

/// The operators that C has, with the same meaning where nothing overflows.
Text plain(BinaryOp op, const Text& a, const Text& b) {
  constexpr auto kSymbols = std::to_array<std::pair<BinaryOp, std::string_view>>(
      {{Add, "+"},       {Sub, "-"},        {Mul, "*"},     {Div, "/"},     {FloorDiv, "/"},
       {Mod, "%"},       {FloorMod, "%"},   {LShift, "<<"}, {RShift, ">>"}, {BitwiseAnd, "&"},
       {BitwiseOr, "|"}, {BitwiseXor, "^"}, {EQ, "=="},     {NE, "!="},     {LT, "<"},
       {LE, "<="},       {GT, ">"},         {GE, ">="},     {And, "&&"},    {Or, "||"}});
  const auto* symbol = std::ranges::find(kSymbols, op, [](const auto& row) { return row.first; });
  // Compilers warn of a bare `!` on the left of a comparison.
  const Precedence left = a.code.starts_with('!') ? Precedence::Atom : Precedence::Unary;
  return {fmt::format("{} {} {}", a.within(left), symbol->second, b.within(Precedence::Unary)),
          Precedence::Conditional};
}

Text rounded(DType type, const Text& value) {
  return invoke(type == float32 ? "fl_round_float" : "fl_round_double", {value});
}

Text signed_binary(BinaryOp op, DType type, const Text& a, const Text& b, const Text& at) {
  const auto checked = [&](std::string_view function) {
    return invoke(function, {a, b, bits_of(type), at});
  };
  switch (op) {
    case Add: return checked("fl_add");
    case Sub: return checked("fl_sub");
    case Mul: return checked("fl_mul");
    case Div: return checked("fl_trunc_div");
    case Mod: return checked("fl_trunc_mod");
    case FloorDiv: return checked("fl_floor_div");
    case FloorMod: return checked("fl_floor_mod");
    case CeilDiv: return checked("fl_ceil_div");
    case Min: return invoke("fl_min", {a, b});
    case Max: return invoke("fl_max", {a, b});
    case LShift: return as(type, plain(op, as(uint64, a), b));
    case RShift: return plain(op, as(int64, a), b);
    default: return plain(op, a, b);
  }
}

Text unsigned_binary(BinaryOp op, const Text& a, const Text& b, const Text& at) {
  const Text divisor = invoke("fl_divisor", {b, at});
  switch (op) {
    case Div:
    case Mod:
    case FloorDiv:
    case FloorMod: return plain(op, a, divisor);
    case CeilDiv: return invoke("fl_ceil_div_unsigned", {a, divisor});
    case Min: return invoke("fl_min_unsigned", {a, b});
    case Max: return invoke("fl_max_unsigned", {a, b});
    default: return plain(op, as(uint64, a), b);
  }
}

}  // namespace

bool holds(DType type) { return type.is_scalar() && !type.is_packed() && type.bits() <= 64; }

bool computes(DType type) { return holds(type) && !is_narrow_float(type); }

std::string type_name(DType type) {
  if (type.is_bool()) return "bool";
  if (type.is_float() && !is_narrow_float(type)) return type == float32 ? "float" : "double";
  return fmt::format("{}int{}_t", type.is_signed() ? "" : "u", type.bits());
}

Text as(DType type, const Text& value) {
  const bool has_type =
      value.precedence == Precedence::Unary && value.code.starts_with('(' + type_name(type) + ')');
  if (has_type) return value;
  return {fmt::format("({}){}", type_name(type), value.within(Precedence::Unary)),
          Precedence::Unary};
}

Text constant(Value value) {
  const DType type = value.type;
  if (is_narrow_float(type)) return {fmt::format("{:#x}", value.bits)};
  if (type.is_float() && !std::isfinite(value.to_double())) {
    return {
        fmt::format("FL_BIT_CAST({}, uint{}_t, {:#x}u)", type_name(type), type.bits(), value.bits)};
  }
  // Narrow integers need no type of their own, and the rest are spelt as in CUDA.
  if (type.is_integer() && type.bits() < 32)
    value = ir::cast(value, type.is_signed() ? int32 : uint32);
  return constant_text(value);
}

Text binary(BinaryOp op, DType operands, const Text& a, const Text& b, const Text& at) {
  if (is_comparison(op) || operands.is_bool()) return plain(op, a, b);
  if (operands.is_float()) {
    return op == Min || op == Max
               ? as(operands, invoke(op == Min ? "fl_min_float" : "fl_max_float", {a, b}))
               : rounded(operands, plain(op, a, b));
  }
  const Text second =
      op == LShift || op == RShift ? invoke("fl_shift", {as(uint64, b), bits_of(operands), at}) : b;
  return operands.is_signed() ? signed_binary(op, operands, a, second, at)
                              : as(operands, unsigned_binary(op, a, second, at));
}

Text cast(DType from, DType to, const Text& value) {
  if (to.is_bool()) return from.is_bool() ? value : plain(NE, value, {"0"});
  if (!from.is_float() || to.is_float()) return as(to, value);
  const Text most = constant(Value::from_integer(to, max_of(to)));
  return as(to, invoke(to.is_signed() ? "fl_to_signed" : "fl_to_unsigned", {value, most}));
}

std::optional<Text> math(std::string_view op, DType type, std::span<const Text> operands,
                         const Text& at) {
  // The host computes these in double precision, and C's functions of the same names do so too.
  constexpr auto kOfLibrary =
      std::to_array<std::string_view>({"sqrt", "floor", "ceil", "trunc", "exp", "exp2", "log",
                                       "log2", "sin", "cos", "tanh", "erf", "pow"});
  if (!op.starts_with("tirx.")) return std::nullopt;
  const std::string_view name = op.substr(op.find('.') + 1);
  if (std::ranges::count(kOfLibrary, name) != 0) return as(type, call_text(name, operands));
  if (name == "round") return as(type, call_text("nearbyint", operands));
  if (name == "rsqrt") return as(type, call_text("fl_rsqrt", operands));
  if (name == "fma") return call_text(type == float32 ? "fmaf" : "fma", operands);
  if (name == "popcount") {
    const Text kept = plain(LShift, as(uint64, operands[0]), {std::to_string(64 - type.bits())});
    return as(type, invoke("__builtin_popcountll", {kept}));
  }
  if (name != "abs") return std::nullopt;
  if (type.is_float()) return call_text(type == float32 ? "fabsf" : "fabs", operands);
  return type.is_signed() ? invoke("fl_abs", {operands[0], bits_of(type), at}) : operands[0];
}

}  // namespace flatir::codegen::c
