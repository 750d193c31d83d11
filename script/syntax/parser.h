#pragma once

#include <flatir/script/syntax/lexer.h>
#include <flatir/script/syntax/syntax.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace flatir::ir::script::syntax {

/// Recursive descent over Python's grammar. Its two halves are in parse_expr.cc and parse_stmt.cc.
class Parser {
 public:
  Parser(std::span<const Token> tokens, const std::string& file, std::pmr::memory_resource& arena)
      : next_(tokens.data()), file_(file), arena_(arena) {}

  Result<Block> file();

 private:
  using Parsed = Result<const Expr*>;
  using Rule = Parsed (Parser::*)();

  Result<Block> statements_until(Token::Kind end);
  Result<Block> block();
  Result<> simple_statements(std::vector<Stmt>& out);
  Result<Stmt> simple_statement();
  Result<Stmt> assignment_or_expression();
  Result<Stmt> import();
  Result<std::string> dotted_name();
  Result<Stmt> if_statement();
  Result<Stmt> loop();
  Result<Stmt> with_statement();
  Result<Stmt> definition();
  Result<std::span<const Parameter>> parameters(std::string_view closer);
  void skip_line();
  void skip_clause();

  /// One `item`, or a sequence of them if there is a comma.
  Parsed list_of(Rule item);
  Parsed expressions() { return list_of(&Parser::element); }
  Parsed element();
  Parsed target() { return operators(Precedence::BitOr); }
  Parsed expression();
  /// `mark expression`, or null if the mark is not next.
  Parsed expression_after(std::string_view mark) { return take(mark) ? expression() : nullptr; }
  Parsed lambda();
  Parsed operators(Precedence loosest);
  Parsed unary(Precedence loosest);
  Parsed postfix();
  Result<std::span<const Argument>> arguments();
  Parsed index();
  Parsed atom();
  Parsed bracketed(std::string_view closer);
  Parsed comprehension(const Expr* element);
  Parsed dict();
  Parsed number();
  Parsed strings();
  Parsed unsupported(std::string_view construct);
  [[nodiscard]] std::optional<Operator> infix() const;
  [[nodiscard]] bool at_expression() const;

  [[nodiscard]] bool at(std::string_view text) const { return next_->text == text; }
  [[nodiscard]] bool at(Token::Kind kind) const { return next_->kind == kind; }
  bool take(auto what) { return at(what) && (++next_, true); }
  Result<> expect(std::string_view text);
  Result<std::string_view> name();
  /// From `start` to the end of the last token taken.
  [[nodiscard]] Span since(Span start) const { return join(start, next_[-1].span); }
  [[nodiscard]] Diagnostic expected(std::string_view what) const;

  /// Restores the nesting depth at the end of a rule, however often the rule deepened it.
  class Nesting {
   public:
    explicit Nesting(Parser& parser) : parser_(parser), outer_(parser.depth_) {}
    Nesting(const Nesting&) = delete;
    ~Nesting() { parser_.depth_ = outer_; }
    Result<> deepen();

   private:
    Parser& parser_;
    int outer_;
  };

  template <class T>
  std::span<const T> keep(std::span<const T> items) {
    static_assert(std::is_trivially_destructible_v<T>, "the arena runs no destructors");
    T* copy = static_cast<T*>(arena_.allocate(items.size_bytes(), alignof(T)));
    std::uninitialized_copy(items.begin(), items.end(), copy);
    return {copy, items.size()};
  }
  template <class T>
  std::span<const T> keep(const std::vector<T>& items) {
    return keep(std::span<const T>(items));
  }
  template <class T>
  const T* keep_one(const T& item) {
    return keep(std::span(&item, 1)).data();
  }
  const Expr* make(Span start, decltype(Expr::form) form) {
    return keep_one(Expr{since(start), form});
  }

  const Token* next_;
  const std::string& file_;
  std::pmr::memory_resource& arena_;
  int depth_ = 0;
};

}  // namespace flatir::ir::script::syntax
