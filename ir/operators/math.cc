// Mathematical functions. The CUDA names are overloads for float and double; 16-bit floats go
// through float, except in fma, which rounds once.

#include <flatir/ir/operators/rows.h>

#include <bit>
#include <cmath>

namespace flatir::ir {
namespace {

using Values = std::span<const Value>;

Operator unary(const std::string& name, const std::string& summary, const std::string& cuda,
               double (*function)(double), bool exact) {
  return {.name = "tirx." + name,
          .parameters = {{"x", Accepts::Float}},
          .result = returns::LikeOperand{0},
          .effect = Effect::Pure,
          .evaluate = [function](Values x) -> Result<Value> {
            return Value::from_double(x[0].type, function(x[0].to_double()));
          },
          .exact = exact,
          .cuda = cuda + "($x)",
          .summary = summary};
}

Operator exact(const std::string& name, const std::string& summary, const std::string& cuda,
               double (*function)(double)) {
  return unary(name, summary, cuda, function, true);
}

Operator approximate(const std::string& name, const std::string& summary,
                     double (*function)(double)) {
  return unary(name, summary, name, function, false);
}

Result<Value> absolute(Values x) {
  const DType type = x[0].type;
  if (type.is_float()) return Value{type, x[0].bits & ~(1ULL << (type.bits() - 1))};
  return x[0].integer() < 0 ? evaluate(BinaryOp::Sub, Value{type}, x[0]) : x[0];
}

Result<Value> count_ones(Values x) {
  return Value::from_integer(x[0].type, std::popcount(x[0].bits << (64 - x[0].type.bits())));
}

Result<> check_arithmetic_type(Node call) {
  const DType type = call.to<Call>().dtype().element();
  if (!type.is_bool() && type.has_arithmetic()) return {};
  return error(Code::Type, "`{}` is not defined on {}", call.to<Call>().op_name(), to_string(type));
}

}  // namespace

std::vector<Operator> math_rows() {
  using enum Accepts;
  return {
      exact("sqrt", "The square root, correctly rounded.", "sqrt", std::sqrt),
      exact("floor", "Rounds down to a whole number.", "floor", std::floor),
      exact("ceil", "Rounds up to a whole number.", "ceil", std::ceil),
      exact("trunc", "Rounds toward zero to a whole number.", "trunc", std::trunc),
      exact("round", "Rounds to the nearest whole number. Ties go to even.", "rint",
            std::nearbyint),
      approximate("exp", "e to the power of `x`.", std::exp),
      approximate("exp2", "2 to the power of `x`.", std::exp2),
      approximate("log", "The natural logarithm.", std::log),
      approximate("log2", "The logarithm to base 2.", std::log2),
      approximate("sin", "The sine of an angle in radians.", std::sin),
      approximate("cos", "The cosine of an angle in radians.", std::cos),
      approximate("tanh", "The hyperbolic tangent.", std::tanh),
      approximate("erf", "The error function.", std::erf),
      approximate("rsqrt", "1 divided by the square root.",
                  [](double x) { return 1 / std::sqrt(x); }),
      {.name = "tirx.pow",
       .parameters = {{"x", Float}, {"y", Float}},
       .result = returns::LikeOperand{0},
       .effect = Effect::Pure,
       .evaluate = [](Values x) -> Result<Value> {
         return Value::from_double(x[0].type, std::pow(x[0].to_double(), x[1].to_double()));
       },
       .cuda = "pow($x, $y)",
       .summary = "`x` to the power of `y`."},
      {.name = "tirx.fma",
       .parameters = {{"a", Float}, {"b", Float}, {"c", Float}},
       .result = returns::LikeOperand{0},
       .effect = Effect::Pure,
       .evaluate = [](Values x) -> Result<Value> { return fused_multiply_add(x[0], x[1], x[2]); },
       .exact = true,
       .cuda = "fused_multiply_add($a, $b, $c)",
       .summary = "`a * b + c`, rounded once."},
      {.name = "tirx.popcount",
       .parameters = {{"x", Integer}},
       .result = returns::LikeOperand{0},
       .effect = Effect::Pure,
       .evaluate = count_ones,
       .exact = true,
       .cuda = "count_ones($x)",
       .summary = "How many bits are 1."},
      {.name = "tirx.abs",
       .parameters = {{"x", Number}},
       .result = returns::LikeOperand{0},
       .effect = Effect::Pure,
       .check = check_arithmetic_type,
       .evaluate = absolute,
       .exact = true,
       .cuda = "absolute($x)",
       .summary = "The absolute value."},
  };
}

}  // namespace flatir::ir
