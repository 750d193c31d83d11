#include <flatir/ir/builtins.h>
#include <flatir/ir/print/spelling.h>

#include <array>
#include <cmath>

namespace flatir::ir::script {
namespace syntax {
namespace {

struct OperatorRow {
  std::string_view spelling;
  Precedence precedence;
};

/// In the order of `Operator`.
constexpr auto kOperators = [] {
  using enum Precedence;
  return std::to_array<OperatorRow>({{"or", Or},
                                     {"and", And},
                                     {"not", Not},
                                     {"<", Comparison},
                                     {"<=", Comparison},
                                     {">", Comparison},
                                     {">=", Comparison},
                                     {"==", Comparison},
                                     {"!=", Comparison},
                                     {"is", Comparison},
                                     {"is not", Comparison},
                                     {"in", Comparison},
                                     {"not in", Comparison},
                                     {"|", BitOr},
                                     {"^", BitXor},
                                     {"&", BitAnd},
                                     {"<<", Shift},
                                     {">>", Shift},
                                     {"+", Sum},
                                     {"-", Sum},
                                     {"*", Product},
                                     {"@", Product},
                                     {"/", Product},
                                     {"//", Product},
                                     {"%", Product},
                                     {"+", Unary},
                                     {"-", Unary},
                                     {"~", Unary},
                                     {"**", Power}});
}();
static_assert(kOperators.size() == static_cast<std::size_t>(Operator::Power) + 1);

bool is_prefix(Precedence level) { return level == Precedence::Not || level == Precedence::Unary; }

std::optional<Operator> find_operator(std::string_view text, bool prefix) {
  for (std::size_t i = 0; i < kOperators.size(); ++i) {
    const auto& [spelling, precedence] = kOperators[i];
    if (text.starts_with(spelling.front()) && spelling == text && is_prefix(precedence) == prefix)
      return static_cast<Operator>(i);
  }
  return std::nullopt;
}

}  // namespace

std::string_view spelling(Operator op) { return kOperators[static_cast<int>(op)].spelling; }
Precedence precedence(Operator op) { return kOperators[static_cast<int>(op)].precedence; }
std::optional<Operator> binary_operator(std::string_view text) {
  return find_operator(text, /*prefix=*/false);
}
std::optional<Operator> prefix_operator(std::string_view text) {
  return find_operator(text, /*prefix=*/true);
}

Precedence tighter(Precedence level) {
  return static_cast<Precedence>(static_cast<int>(level) + 1);
}

}  // namespace syntax

std::string path_of_operator(std::string_view name) {
  return name.starts_with("tirx.") ? "T" + std::string(name.substr(4)) : std::string(name);
}

std::string tile_spelling(std::string_view name, std::string_view scope) {
  return fmt::format("Tx.{}{}{}", scope == "warpgroup" ? "wg" : scope, scope.empty() ? "" : ".",
                     name.substr(op::kTilePrefix.size()));
}

Result<Value> special_float(DType dtype, std::string_view name) {
  const bool negative = name.starts_with('-');
  const std::string_view magnitude = name.substr(negative || name.starts_with('+') ? 1 : 0);
  if (magnitude != "inf" && magnitude != "nan") {
    return error(Code::Type, R"(a float as a string is "inf", "-inf" or "nan")");
  }
  using enum ScalarInfo::Specials;
  const ScalarInfo& info = dtype.info();
  const bool is_nan = magnitude == "nan";
  if ((is_nan ? info.specials == None : info.specials != NanAndInfinity) ||
      (negative && !info.has_sign_bit())) {
    return error(Code::Type, "{} has no {}", to_string(dtype), name);
  }
  // Converting an infinity would saturate, so it is built from its exponent of all ones.
  const std::uint64_t infinity = ((std::uint64_t{1} << info.exponent_bits) - 1)
                                 << info.fraction_bits();
  Value value = is_nan ? Value::from_double(dtype, std::nan("")) : Value{dtype, infinity};
  value.bits |= std::uint64_t{negative} << (dtype.bits() - 1);
  return value;
}

}  // namespace flatir::ir::script
