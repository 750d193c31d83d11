#include <flatir/ir/print/text.h>
#include <flatir/script/syntax/parser.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace flatir::ir::script::syntax {
namespace {

using Kind = Token::Kind;

/// Whether a float that no double holds is too large, rather than too small.
bool is_huge(const std::string& digits) {
  const std::size_t mark = std::min(digits.find_first_of("eE"), digits.size());
  const auto point = static_cast<double>(std::min(digits.find('.'), mark));
  const auto first = static_cast<double>(digits.find_first_not_of("0."));
  const double exponent = mark < digits.size() ? std::strtod(&digits[mark + 1], nullptr) : 0;
  return point - first + exponent > 0;
}

}  // namespace

bool Parser::at_expression() const {
  if (at(Kind::Symbol))
    return at("(") || at("[") || at("{") || at("-") || at("+") || at("~") || at("*") || at("...");
  if (at(Kind::Keyword))
    return at("not") || at("True") || at("False") || at("None") || at("lambda");
  return at(Kind::Name) || at(Kind::Number) || at(Kind::String);
}

Parser::Parsed Parser::list_of(Rule item) {
  const Span start = next_->span;
  const Expr* first = TRY((this->*item)());
  if (!at(",")) return first;
  std::vector<const Expr*> items{first};
  while (take(",") && (at_expression() || (item == &Parser::index && at(":")))) {
    items.push_back(TRY((this->*item)()));
  }
  return make(start, Sequence{keep(items)});
}

Parser::Parsed Parser::element() {
  const Span start = next_->span;
  if (!take("*")) return expression();
  const Expr* items = TRY(operators(Precedence::BitOr));
  return make(start, Starred{items});
}

Parser::Parsed Parser::expression() {
  if (at("lambda")) return lambda();
  if (at("yield")) return unsupported("`yield`");
  if (at("await")) return unsupported("`await`");
  if (at(Kind::Name) && next_[1].text == ":=") return unsupported("the `:=` operator");

  const Span start = next_->span;
  const Expr* value = TRY(operators(Precedence::Or));
  if (!take("if")) return value;
  Nesting nesting(*this);
  TRY(nesting.deepen());
  const Expr* condition = TRY(operators(Precedence::Or));
  TRY(expect("else"));
  const Expr* otherwise = TRY(expression());
  return make(start, Conditional{condition, value, otherwise});
}

Parser::Parsed Parser::lambda() {
  Nesting nesting(*this);
  TRY(nesting.deepen());
  const Span start = next_++->span;
  Def def{.name = "lambda"};
  def.parameters = TRY(parameters(":"));
  const Expr* value = TRY(expression());
  def.body = {keep_one(Stmt{value->span, Return{value}}), 1};
  return make(start, Lambda{keep_one(def)});
}

std::optional<Operator> Parser::infix() const {
  if (!at(Kind::Symbol) && !at(Kind::Keyword)) return std::nullopt;
  if (at("not") && next_[1].text == "in") return Operator::NotIn;
  if (at("is") && next_[1].text == "not") return Operator::IsNot;
  return binary_operator(next_->text);
}

Parser::Parsed Parser::operators(Precedence loosest) {
  Nesting nesting(*this);
  TRY(nesting.deepen());
  const Span start = next_->span;
  const Expr* left = TRY(unary(loosest));
  std::optional<Operator> op = infix();
  while (op && precedence(*op) >= loosest) {
    const Precedence level = precedence(*op);
    std::vector<Link> links;
    for (; op && precedence(*op) == level; op = infix()) {
      next_ += op == Operator::NotIn || op == Operator::IsNot ? 2 : 1;
      // `**` alone groups to the right, and takes a sign there.
      const Precedence right = op == Operator::Power ? Precedence::Unary : tighter(level);
      const Expr* operand = TRY(operators(right));
      links.push_back({*op, operand});
    }
    left = make(start, Chain{left, keep(links)});
  }
  return left;
}

Parser::Parsed Parser::unary(Precedence loosest) {
  const std::optional<Operator> op =
      at(Kind::Symbol) || at(Kind::Keyword) ? prefix_operator(next_->text) : std::nullopt;
  if (!op || precedence(*op) < loosest) return postfix();
  const Span start = next_++->span;
  const Expr* operand = TRY(operators(precedence(*op)));
  return make(start, Unary{*op, operand});
}

Parser::Parsed Parser::postfix() {
  const Span start = next_->span;
  const Expr* object = TRY(atom());
  for (int length = 0; at(".") || at("(") || at("["); ++length) {
    if (length == kMaxSuffixes) {
      return error(Code::Limit, "more than {} calls, subscripts and attributes in a row", length)
          .at({file_, next_->span});
    }
    if (take(".")) {
      const std::string_view member = TRY(name());
      object = make(start, Attribute{object, member});
    } else if (take("(")) {
      const std::span<const Argument> given = TRY(arguments());
      object = make(start, Call{object, given});
    } else if (take("[")) {
      const Expr* indices = TRY(list_of(&Parser::index));
      TRY(expect("]"));
      object = make(start, Subscript{object, indices});
    }
  }
  return object;
}

Result<std::span<const Argument>> Parser::arguments() {
  std::vector<Argument> given;
  while (!take(")")) {
    std::string_view keyword;
    if (at(Kind::Name) && next_[1].text == "=") {
      keyword = next_->text;
      next_ += 2;
    } else if (take("**")) {
      keyword = "**";
    } else if (!given.empty() && !given.back().keyword.empty()) {
      return error(Code::Syntax, "a positional argument follows a keyword argument")
          .at({file_, next_->span});
    }
    const Expr* value = TRY(element());
    if (at("for")) value = TRY(comprehension(value));
    given.push_back({keyword, value});
    if (!at(")") && !take(",")) return expected("`,` or `)`");
  }
  return keep(given);
}

Parser::Parsed Parser::index() {
  const Span start = next_->span;
  const Expr* lower = at(":") ? nullptr : TRY(element());
  if (!take(":")) return lower;
  const Expr* upper = at_expression() ? TRY(expression()) : nullptr;
  const Expr* step = take(":") && at_expression() ? TRY(expression()) : nullptr;
  return make(start, Slice{lower, upper, step});
}

Parser::Parsed Parser::atom() {
  const Token& token = *next_;
  if (take(Kind::Name)) return make(token.span, Name{token.text});
  if (at(Kind::Number)) return number();
  if (at(Kind::String)) return strings();
  if (at("(")) return bracketed(")");
  if (at("[")) return bracketed("]");
  if (at("{")) return dict();
  if (take("True") || take("False")) return make(token.span, Boolean{token.text == "True"});
  if (take("None")) return make(token.span, None{});
  if (take("...")) return make(token.span, Ellipsis{});
  return expected("an expression");
}

Parser::Parsed Parser::bracketed(std::string_view closer) {
  const Span start = next_++->span;
  std::vector<const Expr*> items;
  while (!take(closer)) {
    items.push_back(TRY(element()));
    if (items.size() == 1 && at("for")) {
      const Expr* generated = TRY(comprehension(items[0]));
      TRY(expect(closer));
      return generated;
    }
    if (items.size() == 1 && closer == ")" && take(closer)) return items[0];
    if (!at(closer) && !take(",")) return expected(fmt::format("`,` or `{}`", closer));
  }
  return make(start, Sequence{keep(items)});
}

Parser::Parsed Parser::comprehension(const Expr* element) {
  TRY(expect("for"));
  const Expr* variables = TRY(list_of(&Parser::target));
  TRY(expect("in"));
  const Expr* items = TRY(operators(Precedence::Or));
  const Expr* condition = take("if") ? TRY(operators(Precedence::Or)) : nullptr;
  if (at("for") || at("if")) return unsupported("a comprehension with several clauses");
  return make(element->span, Comprehension{element, variables, items, condition});
}

Parser::Parsed Parser::dict() {
  const Span start = next_++->span;
  std::vector<Entry> entries;
  while (!take("}")) {
    const Expr* key = TRY(at("**") ? unsupported("`**` in a dict") : expression());
    const Expr* value = TRY(expression_after(":"));
    if (value == nullptr) value = TRY(unsupported("a set"));
    if (at("for")) key = TRY(unsupported("a dict comprehension"));
    entries.push_back({key, value});
    if (!at("}") && !take(",")) return expected("`,` or `}`");
  }
  return make(start, Dict{keep(entries)});
}

Parser::Parsed Parser::number() {
  const Token& token = *next_++;
  std::string digits(token.text);
  std::erase(digits, '_');
  const char* const end = digits.data() + digits.size();
  const int radix = digits.size() > 2 && digits[0] == '0' ? digits[1] | 0x20 : 0;
  const int base = radix == 'x' ? 16 : radix == 'o' ? 8 : radix == 'b' ? 2 : 10;

  std::uint64_t integer = 0;
  const auto whole = std::from_chars(digits.data() + (base == 10 ? 0 : 2), end, integer, base);
  if (whole.ptr == end) {
    if (whole.ec != std::errc{}) {
      return error(Code::Limit, "this integer does not fit in 64 bits").at({file_, token.span});
    }
    if (base != 10 || digits[0] != '0' || integer == 0) return make(token.span, Integer{integer});
  } else if (double real = 0; base == 10) {
    const auto read = std::from_chars(digits.data(), end, real);
    if (read.ec == std::errc::result_out_of_range) real = is_huge(digits) ? INFINITY : 0;
    if (read.ptr == end) return make(token.span, Float{real});
  }
  return error(Code::Syntax, "`{}` is not a number", token.text).at({file_, token.span});
}

Parser::Parsed Parser::strings() {
  const Span start = next_->span;
  std::string value;
  std::string_view refused;
  for (; at(Kind::String); ++next_) {
    const std::string_view prefix = next_->text.substr(0, next_->text.find_first_of("'\""));
    if (prefix.find_first_of("fF") != std::string_view::npos) refused = "an f-string";
    if (prefix.find_first_of("bB") != std::string_view::npos) refused = "a bytes literal";
    Result<std::string> part = unquote(next_->text);
    if (!part) return std::move(part.error()).at({file_, next_->span});
    value += *part;
  }
  if (!refused.empty()) return make(start, Unsupported{refused});
  return make(start, String{{keep(std::span<const char>(value)).data(), value.size()}});
}

/// Skips to the end of the innermost brackets or of the line. The lexer has balanced them.
Parser::Parsed Parser::unsupported(std::string_view construct) {
  const Span first = next_->span;
  for (int open = 0; !at(Kind::Newline); ++next_) {
    if (at("(") || at("[") || at("{")) ++open;
    if ((at(")") || at("]") || at("}")) && --open < 0) break;
  }
  return keep_one(Expr{first, Unsupported{construct}});
}

}  // namespace flatir::ir::script::syntax
