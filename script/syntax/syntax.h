#pragma once

#include <flatir/ir/print/spelling.h>
#include <flatir/support/match.h>
#include <flatir/support/result.h>

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

/// The syntax tree of a script. Nodes live in one arena, and their text is the source's own.
namespace flatir::ir::script::syntax {

/// How deep expressions and blocks may nest, which leaves room to print the deepest IR. A run of
/// operators, such as a long sum, is flat.
inline constexpr int kMaxNesting = 2500;
/// How many calls, subscripts and attributes may follow one another.
inline constexpr int kMaxSuffixes = 100;

struct Expr;
struct Stmt;
struct Def;
using Exprs = std::span<const Expr* const>;
using Block = std::span<const Stmt>;

/// Python that a script cannot use. It is an error only if it is reached, so a file may keep the
/// code that drives it from Python under `if __name__ == "__main__"`.
struct Unsupported {
  std::string_view construct;
};

struct Name {
  std::string_view text;
};
struct None {};
struct Ellipsis {};
struct Boolean {
  bool value;
};
struct Integer {
  std::uint64_t value;
};
struct Float {
  double value;
};
struct String {
  std::string_view value;
};
struct Attribute {
  const Expr* object;
  std::string_view name;
};
struct Argument {
  /// Empty if the argument is positional, and "**" if it is a dict of keywords.
  std::string_view keyword;
  const Expr* value;
};
struct Call {
  const Expr* callee;
  std::span<const Argument> arguments;
};
struct Subscript {
  const Expr* object;
  const Expr* index;
};
/// Parts that are left out are null, here and below.
struct Slice {
  const Expr* lower;
  const Expr* upper;
  const Expr* step;
};
struct Unary {
  Operator op;
  const Expr* operand;
};
struct Link {
  Operator op;
  const Expr* operand;
};
/// Operators of one precedence, such as `a + b - c` or `a < b <= c`.
struct Chain {
  const Expr* first;
  std::span<const Link> links;
};
struct Conditional {
  const Expr* condition;
  const Expr* then_value;
  const Expr* else_value;
};
/// A tuple or a list. Nothing in a script mutates either, so they are one.
struct Sequence {
  Exprs items;
};
struct Starred {
  const Expr* items;
};
struct Comprehension {
  const Expr* element;
  const Expr* target;
  const Expr* items;
  /// Null if every item is taken.
  const Expr* condition;
};
struct Entry {
  const Expr* key;
  const Expr* value;
};
struct Dict {
  std::span<const Entry> entries;
};

/// A function whose body is one `return`.
struct Lambda {
  const Def* def;
};

struct Expr {
  Span span;
  std::variant<Name, None, Ellipsis, Boolean, Integer, Float, String, Attribute, Call, Subscript,
               Slice, Unary, Chain, Conditional, Sequence, Starred, Comprehension, Dict, Lambda,
               Unsupported>
      form;
};

struct Evaluate {
  const Expr* value;
};
/// `a = b = value`, `a: annotation = value` or `a: annotation`.
struct Assign {
  Exprs targets;
  const Expr* annotation;
  const Expr* value;
};
/// `target += value` and its kin.
struct Update {
  const Expr* target;
  Operator op;
  const Expr* value;
};
/// An `elif` is an `If` alone in `else_block`.
struct If {
  const Expr* condition;
  Block then_block;
  Block else_block;
};
struct While {
  const Expr* condition;
  Block body;
};
struct For {
  const Expr* target;
  const Expr* items;
  Block body;
};
struct With {
  const Expr* context;
  const Expr* target;
  Block body;
};
struct Assert {
  const Expr* condition;
  const Expr* message;
};
struct Return {
  const Expr* value;
};
struct Break {};
struct Continue {};
struct Pass {};
struct Imported {
  /// The name that the import defines, or "*".
  std::string_view name;
  /// Such as "a.b.x" for `from a.b import x`, and "a.b" for `*`. A relative one starts with dots.
  std::string_view path;
  /// The part of the path that the name stands for, which for `import a.b` is only "a".
  std::string_view bound;
};
struct Import {
  std::span<const Imported> names;
};
struct Parameter {
  std::string_view name;
  Span span;
  const Expr* annotation;
  const Expr* default_value;
  /// `*args` or `**keywords`.
  bool variadic;
};
struct Def {
  std::string_view name;
  Exprs decorators;
  /// The shape symbols of `def f[n, m]`.
  std::span<const Parameter> symbols;
  std::span<const Parameter> parameters;
  const Expr* returns;
  Block body;
};
struct Class {
  std::string_view name;
  Exprs decorators;
  Block body;
};

struct Stmt {
  /// Of a statement with a body, only its header.
  Span span;
  std::variant<Evaluate, Assign, Update, If, While, For, With, Assert, Return, Break, Continue,
               Pass, Import, const Def*, Class, Unsupported>
      form;
};

/// Must not outlive the source.
struct Tree {
  std::unique_ptr<std::pmr::monotonic_buffer_resource> arena;
  Block body;
};

/// `file` only labels errors. The deepest nesting needs more stack than a thread has by default.
/// Without `spans`, the tree says nothing of where its parts stand. Its spans count `lines_before`
/// further lines, and those of an error do not.
Result<Tree> parse(std::string_view source, const std::string& file, bool spans = true,
                   std::uint32_t lines_before = 0);

/// The parts of `a, b`, or `a` alone, or none for null.
[[nodiscard]] inline Exprs items_of(const Expr* const& node) {
  if (node == nullptr) return {};
  const auto* several = std::get_if<Sequence>(&node->form);
  return several != nullptr ? several->items : Exprs(&node, 1);
}

/// The name that an expression is, or nothing.
[[nodiscard]] inline std::string_view name_in(const Expr& node) {
  const auto* name = std::get_if<Name>(&node.form);
  return name != nullptr ? name->text : std::string_view();
}

/// The name of one of several targets, or "_" if it has none.
[[nodiscard]] inline std::string_view name_at(Exprs targets, std::size_t index) {
  const std::string_view name = index < targets.size() ? name_in(*targets[index]) : "";
  return name.empty() ? "_" : name;
}

/// The expression that is all of a tree, or null.
[[nodiscard]] inline const Expr* only_expression(const Tree& tree) {
  const auto* only = tree.body.size() == 1 ? std::get_if<Evaluate>(&tree.body[0].form) : nullptr;
  return only != nullptr ? only->value : nullptr;
}

/// Calls `visit` on each statement of a block, and of the blocks within it.
template <class Visit>
void for_each_statement(Block block, const Visit& visit) {
  for (const Stmt& statement : block) {
    visit(statement);
    match(
        statement.form,
        [&](const If& choice) {
          for_each_statement(choice.then_block, visit);
          for_each_statement(choice.else_block, visit);
        },
        [&](const Def* def) { for_each_statement(def->body, visit); },
        [&](const auto& other) {
          if constexpr (requires { other.body; }) for_each_statement(other.body, visit);
        });
  }
}

/// From the start of `first` to the end of `last`.
[[nodiscard]] inline Span join(Span first, Span last) {
  return {first.line, first.column, last.end_line, last.end_column};
}

}  // namespace flatir::ir::script::syntax
