#include <flatir/passes/optimize/rule.h>

#include <algorithm>
#include <cctype>
#include <cstdlib>

namespace flatir::passes {

using ir::BinaryOp;
using enum ir::BinaryOp;

namespace {

struct Spelling {
  std::string_view text;
  BinaryOp op;
  /// As in Python; 0 for a function.
  int precedence;
};

/// A spelling comes before any that it starts with.
constexpr auto kSpellings = std::to_array<Spelling>({
    {"min(", Min, 0},    {"max(", Max, 0},     {"ceildiv(", CeilDiv, 0},
    {"or ", Or, 1},      {"and ", And, 2},     {"<<", LShift, 7},
    {">>", RShift, 7},   {"==", EQ, 3},        {"!=", NE, 3},
    {"<=", LE, 3},       {"<", LT, 3},         {">", GT, 3},
    {"|", BitwiseOr, 4}, {"^", BitwiseXor, 5}, {"&", BitwiseAnd, 6},
    {"+", Add, 8},       {"- ", Sub, 8},       {"*", Mul, 9},
    {"//", FloorDiv, 9}, {"%", FloorMod, 9},
});

class Parser {
 public:
  explicit Parser(std::string_view text) : whole_(text), rest_(text) {}

  Pattern expression(int lowest = 1) {
    Pattern left = atom();
    while (const Spelling* infix = upcoming()) {
      if (infix->precedence < lowest) break;
      expect(infix->text);
      left = operation(infix->op, std::move(left), expression(infix->precedence + 1));
    }
    return left;
  }

  bool take(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) { require(take(token)); }
  void expect_end() const { require(rest_.empty()); }

 private:
  static Pattern operation(BinaryOp op, Pattern a, Pattern b) {
    Pattern result{.kind = Pattern::Kind::Operation, .op = op};
    result.operands.reserve(2);
    result.operands.push_back(std::move(a));
    result.operands.push_back(std::move(b));
    return result;
  }

  Pattern atom() {
    if (take("True")) return {Pattern::Kind::Bool, 1};
    if (take("False")) return {Pattern::Kind::Bool, 0};
    if (take("(")) return closed_by(")");
    if (const Spelling* function = upcoming(); function != nullptr && function->precedence == 0) {
      expect(function->text);
      Pattern first = closed_by(",");
      return operation(function->op, std::move(first), closed_by(")"));
    }
    require(!rest_.empty());
    const char letter = rest_.front();
    rest_.remove_prefix(1);
    if (std::isdigit(letter) != 0) return {Pattern::Kind::Integer, letter - '0'};
    require(Pattern::kWildcards.find(letter) != std::string_view::npos);
    return {Pattern::Kind::Wildcard, static_cast<int>(Pattern::kWildcards.find(letter))};
  }

  Pattern closed_by(std::string_view token) {
    Pattern inner = expression();
    expect(token);
    return inner;
  }

  const Spelling* upcoming() {
    skip_spaces();
    const auto* found = std::ranges::find_if(
        kSpellings, [&](const Spelling& s) { return rest_.starts_with(s.text); });
    return found == kSpellings.end() ? nullptr : found;
  }

  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(' '), rest_.size())); }

  void require(bool holds) const {
    if (holds) return;
    fmt::print(stderr, "flatir: cannot read the rule `{}` at `{}`\n", whole_, rest_);
    std::abort();
  }

  std::string_view whole_;
  std::string_view rest_;
};

bool divides(BinaryOp op) { return op == FloorDiv || op == FloorMod || op == CeilDiv; }

/// Whether `test(operation)` holds of every operation in the pattern.
template <class Test>
bool every_operation(const Pattern& pattern, const Test& test) {
  return pattern.operands.empty() || (every_operation(pattern.operands[0], test) &&
                                      every_operation(pattern.operands[1], test) && test(pattern));
}

}  // namespace

bool Pattern::is_constant() const {
  if (kind == Kind::Wildcard) return value >= kFirstConstant;
  return std::ranges::all_of(operands, &Pattern::is_constant);
}

Range range_of(const Pattern& pattern, const Ranges& ranges) {
  if (pattern.kind == Pattern::Kind::Wildcard) return ranges[pattern.value];
  if (pattern.operands.empty()) return Range::point(pattern.value);
  return apply(pattern.op, range_of(pattern.operands[0], ranges),
               range_of(pattern.operands[1], ranges));
}

Rule::Rule(std::string_view text) : text(text) {
  Parser parser(text);
  pattern = parser.expression();
  parser.expect("->");
  result = parser.expression();
  if (parser.take("if ")) guard = parser.expression();
  parser.expect_end();
}

bool Rule::is_safe(const Ranges& ranges, ir::DType type) const {
  const auto fits = [&](const Pattern& step) { return range_of(step, ranges).fits(type); };
  const auto defined = [&](const Pattern& step) {
    return !divides(step.op) || !range_of(step.operands[1], ranges).contains(0);
  };
  if (guard && (range_of(*guard, ranges).min != 1 || !every_operation(*guard, defined)))
    return false;
  if (type.is_unsigned() && !every_operation(pattern, fits)) return false;
  // The last step gives the pattern's own value, which fits.
  return every_operation(result, [&](const Pattern& step) {
    return defined(step) && (&step == &result || fits(step));
  });
}

}  // namespace flatir::passes
