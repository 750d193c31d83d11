#include <flatir/script/syntax/parser.h>

#include <algorithm>
#include <array>

namespace flatir::ir::script::syntax {
namespace {

using Kind = Token::Kind;

constexpr std::array<std::string_view, 4> kUnsupportedStatements = {"`del`", "`global`",
                                                                    "`nonlocal`", "`raise`"};

std::string describe(const Token& token) {
  switch (token.kind) {
    case Kind::Newline: return "the end of the line";
    case Kind::Indent: return "an indented line";
    case Kind::Dedent: return "the end of the block";
    case Kind::End: return "the end of the file";
    case Kind::String: return "a string";
    case Kind::Name:
    case Kind::Keyword:
    case Kind::Symbol:
    case Kind::Number: break;
  }
  return fmt::format("`{}`", token.text);
}

Span shifted(Span span, std::int64_t lines) {
  span.line += lines;
  span.end_line += lines;
  return span;
}

}  // namespace

Result<Tree> parse(std::string_view source, const std::string& file, bool spans,
                   std::uint32_t lines_before) {
  std::vector<Token> tokens = TRY(tokenize(source, file));
  if (!spans || lines_before != 0) {
    for (Token& token : tokens) token.span = spans ? shifted(token.span, lines_before) : Span();
  }
  auto arena = std::make_unique<std::pmr::monotonic_buffer_resource>(tokens.size() * sizeof(Expr));
  Result<Block> body = Parser(tokens, file, *arena).file();
  if (body) return Tree{std::move(arena), *body};
  for (Label& label : body.error().labels)
    label.location.span = shifted(label.location.span, -std::int64_t{lines_before});
  return std::move(body).error();
}

Diagnostic Parser::expected(std::string_view what) const {
  return error(Code::Syntax, "expected {}, found {}", what, describe(*next_))
      .at({file_, next_->span});
}

Result<> Parser::expect(std::string_view text) {
  if (take(text)) return {};
  return expected(fmt::format("`{}`", text));
}

Result<std::string_view> Parser::name() {
  if (!at(Kind::Name)) return expected("a name");
  return next_++->text;
}

Result<> Parser::Nesting::deepen() {
  if (++parser_.depth_ <= kMaxNesting) return {};
  return error(Code::Limit, "the script nests deeper than the limit of {} levels", kMaxNesting)
      .at({parser_.file_, parser_.next_->span})
      .help("give the inner parts names of their own");
}

Result<Block> Parser::file() { return statements_until(Kind::End); }

Result<Block> Parser::statements_until(Kind end) {
  std::vector<Stmt> statements;
  while (!take(end)) {
    if (at("if")) {
      statements.push_back(TRY(if_statement()));
    } else if (at("for") || at("while")) {
      statements.push_back(TRY(loop()));
    } else if (at("with")) {
      statements.push_back(TRY(with_statement()));
    } else if (at("@") || at("def") || at("class")) {
      statements.push_back(TRY(definition()));
    } else if (at("try") || at("async")) {
      statements.push_back({next_->span, Unsupported{at("try") ? "`try`" : "`async`"}});
      do {
        skip_clause();
      } while (at("except") || at("else") || at("finally"));
    } else {
      TRY(simple_statements(statements));
    }
  }
  return keep(statements);
}

Result<Block> Parser::block() {
  Nesting nesting(*this);
  TRY(nesting.deepen());
  TRY(expect(":"));
  if (take(Kind::Newline)) {
    if (!take(Kind::Indent)) return expected("an indented block");
    return statements_until(Kind::Dedent);
  }
  std::vector<Stmt> statements;
  TRY(simple_statements(statements));
  return keep(statements);
}

void Parser::skip_line() {
  while (!at(Kind::Newline)) ++next_;
}

void Parser::skip_clause() {
  skip_line();
  ++next_;
  if (!take(Kind::Indent)) return;
  for (int open = 1; open > 0; ++next_) open += int{at(Kind::Indent)} - int{at(Kind::Dedent)};
}

Result<> Parser::simple_statements(std::vector<Stmt>& out) {
  if (at(Kind::Indent)) {
    return error(Code::Syntax, "this line is indented, but no block starts here")
        .at({file_, next_->span});
  }
  do {
    out.push_back(TRY(simple_statement()));
  } while (take(";") && !at(Kind::Newline));
  if (!take(Kind::Newline)) return expected("the end of the statement");
  return {};
}

Result<Stmt> Parser::simple_statement() {
  const Span start = next_->span;
  if (!at(Kind::Keyword)) return assignment_or_expression();
  if (take("pass")) return Stmt{start, Pass{}};
  if (take("break")) return Stmt{start, Break{}};
  if (take("continue")) return Stmt{start, Continue{}};
  if (at("import") || at("from")) return import();
  if (take("return")) {
    const Expr* value = at_expression() ? TRY(expressions()) : nullptr;
    return Stmt{since(start), Return{value}};
  }
  if (take("assert")) {
    const Expr* condition = TRY(expression());
    const Expr* message = TRY(expression_after(","));
    return Stmt{since(start), Assert{condition, message}};
  }
  for (const std::string_view construct : kUnsupportedStatements) {
    if (at(construct.substr(1, construct.size() - 2))) {
      skip_line();
      return Stmt{since(start), Unsupported{construct}};
    }
  }
  return assignment_or_expression();
}

Result<Stmt> Parser::assignment_or_expression() {
  const Span start = next_->span;
  const Expr* value = TRY(expressions());
  if (at(Kind::Symbol) && next_->text.ends_with('=')) {
    if (const auto op = binary_operator(next_->text.substr(0, next_->text.size() - 1))) {
      ++next_;
      const Expr* operand = TRY(expressions());
      return Stmt{since(start), Update{value, *op, operand}};
    }
  }
  std::vector<const Expr*> targets;
  const Expr* annotation = TRY(expression_after(":"));
  if (annotation != nullptr && !at("=")) targets.push_back(std::exchange(value, nullptr));
  while (take("=")) {
    targets.push_back(value);
    value = TRY(expressions());
  }
  if (targets.empty()) return Stmt{since(start), Evaluate{value}};
  return Stmt{since(start), Assign{keep(targets), annotation, value}};
}

/// `a.b.c`, without any spaces.
Result<std::string> Parser::dotted_name() {
  std::string path(TRY(name()));
  while (take(".")) path.append(".").append(TRY(name()));
  return path;
}

Result<Stmt> Parser::import() {
  const Span start = next_->span;
  const auto keep_text = [&](const std::string& text) {
    return std::string_view(keep(std::span(text)).data(), text.size());
  };
  std::string module;
  if (take("from")) {
    while (at(".") || at("...")) module += next_++->text;
    if (module.empty() || !at("import")) module += TRY(dotted_name());
  }
  TRY(expect("import"));
  if (!module.empty() && take("*"))
    return Stmt{since(start), Import{{keep_one(Imported{"*", keep_text(module)}), 1}}};

  const std::string prefix = module.empty() || module.ends_with('.') ? module : module + '.';
  const bool bracketed = take("(");
  std::vector<Imported> names;
  do {
    const std::string_view first = next_->text;
    const std::string_view path = keep_text(prefix + TRY(dotted_name()));
    names.push_back(take("as")
                        ? Imported{TRY(name()), path, path}
                        : Imported{first, path, path.substr(0, prefix.size() + first.size())});
  } while (take(",") && !at(")"));
  if (bracketed) TRY(expect(")"));
  return Stmt{since(start), Import{keep(names)}};
}

Result<Stmt> Parser::if_statement() {
  Nesting nesting(*this);
  const Span start = next_++->span;
  If statement{TRY(expression())};
  const Span header = since(start);
  statement.then_block = TRY(block());
  if (at("elif")) {
    TRY(nesting.deepen());
    statement.else_block = {keep_one(TRY(if_statement())), 1};
  } else if (take("else")) {
    statement.else_block = TRY(block());
  }
  return Stmt{header, statement};
}

Result<Stmt> Parser::loop() {
  const Span start = next_->span;
  const Expr* variables = nullptr;
  if (!take("while")) {
    ++next_;
    variables = TRY(list_of(&Parser::target));
    TRY(expect("in"));
  }
  const Expr* head = TRY(expressions());
  const Span header = since(start);
  const Block body = TRY(block());
  if (const Span clause = next_->span; at("else")) {
    skip_clause();
    return Stmt{clause, Unsupported{"`else` after a loop"}};
  }
  if (variables == nullptr) return Stmt{header, While{head, body}};
  return Stmt{header, For{variables, head, body}};
}

/// `with a, b:` is `with a:` around `with b:`.
Result<Stmt> Parser::with_statement() {
  Nesting nesting(*this);
  const Span start = next_++->span;
  With statement{TRY(expression())};
  if (take("as")) statement.target = TRY(target());
  const Span header = since(start);
  if (at(",")) {
    TRY(nesting.deepen());
    statement.body = {keep_one(TRY(with_statement())), 1};
  } else {
    statement.body = TRY(block());
  }
  return Stmt{header, statement};
}

Result<Stmt> Parser::definition() {
  std::vector<const Expr*> decorators;
  while (take("@")) {
    decorators.push_back(TRY(expression()));
    if (!take(Kind::Newline)) return expected("the end of the line");
  }
  const Span start = next_->span;
  const bool is_class = take("class");
  if (!is_class) TRY(expect("def"));
  const std::string_view defined = TRY(name());
  const Span header = since(start);
  if (is_class) {
    if (take("(")) TRY(arguments());
    const auto body = TRY(block());
    return Stmt{header, Class{defined, keep(decorators), body}};
  }

  Def def{defined, keep(decorators)};
  if (take("[")) def.symbols = TRY(parameters("]"));
  TRY(expect("("));
  def.parameters = TRY(parameters(")"));
  def.returns = TRY(expression_after("->"));
  def.body = TRY(block());
  return Stmt{header, keep_one(def)};
}

Result<std::span<const Parameter>> Parser::parameters(std::string_view closer) {
  std::vector<Parameter> declared;
  while (!take(closer)) {
    const bool marked = take("*") || take("**") || take("/");
    if (!marked || at(Kind::Name)) {
      const Span span = next_->span;
      Parameter parameter{.span = span, .variadic = marked};
      parameter.name = TRY(name());
      if (closer != ":") parameter.annotation = TRY(expression_after(":"));
      parameter.default_value = TRY(expression_after("="));
      declared.push_back(parameter);
    }
    if (!at(closer) && !take(",")) return expected(fmt::format("`,` or `{}`", closer));
  }
  return keep(declared);
}

}  // namespace flatir::ir::script::syntax
