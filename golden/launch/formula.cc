#include <flatir/golden/launch/formula.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <span>

namespace flatir::golden {
namespace {

using ir::BinaryOp;

struct Spelling {
  std::string_view text;
  BinaryOp op;
};
constexpr auto kSums = std::to_array<Spelling>({{"+", BinaryOp::Add}, {"-", BinaryOp::Sub}});
constexpr auto kProducts = std::to_array<Spelling>(
    {{"*", BinaryOp::Mul}, {"//", BinaryOp::FloorDiv}, {"%", BinaryOp::FloorMod}});
constexpr auto kFunctions = std::to_array<Spelling>(
    {{"min", BinaryOp::Min}, {"max", BinaryOp::Max}, {"ceildiv", BinaryOp::CeilDiv}});

/// Each function returns whether it has read what it is named for.
class FormulaReader {
 public:
  explicit FormulaReader(std::string_view text) : rest_(text) {}

  bool whole() { return sum(0) && rest().empty(); }
  std::string_view rest() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_;
  }

  std::vector<Formula::Step> steps;

 private:
  static constexpr int kMaxDepth = 100;

  bool take(std::string_view mark) {
    if (!rest().starts_with(mark)) return false;
    rest_.remove_prefix(mark.size());
    return true;
  }

  bool chain(std::span<const Spelling> operators, const auto& operand) {
    if (!operand()) return false;
    while (true) {
      const auto next = std::ranges::find_if(operators, [&](Spelling it) { return take(it.text); });
      if (next == operators.end()) return true;
      if (!operand()) return false;
      steps.emplace_back(next->op);
    }
  }

  bool sum(int depth) {
    const auto product = [&] { return chain(kProducts, [&] { return term(depth); }); };
    return depth < kMaxDepth && chain(kSums, product);
  }

  bool term(int depth) {
    if (take("(")) return sum(depth + 1) && take(")");
    const std::string_view word(rest_.begin(), std::ranges::find_if_not(rest_, is_name_character));
    if (!is_identifier(word)) {
      std::int64_t number = 0;
      const auto [end, problem] = std::from_chars(rest_.begin(), rest_.end(), number);
      if (problem != std::errc{}) return false;
      rest_.remove_prefix(end - rest_.begin());
      steps.emplace_back(number);
      return true;
    }
    rest_.remove_prefix(word.size());
    const auto* function = std::ranges::find(kFunctions, word, &Spelling::text);
    if (function == kFunctions.end() || !take("(")) {
      steps.emplace_back(std::string(word));
      return true;
    }
    if (!sum(depth + 1) || !take(",") || !sum(depth + 1) || !take(")")) return false;
    steps.emplace_back(function->op);
    return true;
  }

  std::string_view rest_;
};

}  // namespace

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

bool is_identifier(std::string_view text) {
  return !text.empty() && std::isdigit(static_cast<unsigned char>(text.front())) == 0 &&
         std::ranges::all_of(text, is_name_character);
}

Result<Formula> Formula::parse(std::string_view text, const Location& location) {
  FormulaReader reader(text);
  if (reader.whole()) return Formula{std::move(reader.steps), location};
  const std::string_view rest = reader.rest();
  return (rest.empty() ? error(Code::Case, "`{}` ends too soon", text)
                       : error(Code::Case, "`{}` cannot be read from `{}` on", text, rest))
      .at(location)
      .help("write whole numbers and names, with + - * // %, parentheses, min, max and ceildiv");
}

}  // namespace flatir::golden
