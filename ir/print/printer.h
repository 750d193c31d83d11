#pragma once

// Sugar is used only where parsing it rebuilds the same node; everything has a generic form.

#include <flatir/ir/module.h>
#include <flatir/ir/print/spelling.h>

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace flatir::ir {
struct Asm;
struct PtxInstruction;
}  // namespace flatir::ir

namespace flatir::ir::script {

/// Gives each thing a Python name that nothing else in scope has.
class Names {
 public:
  /// As close to `hint` as possible. It is taken until the scope ends.
  std::string claim(std::string_view hint);
  [[nodiscard]] std::size_t open_scope() const { return claimed_.size(); }
  void close_scope(std::size_t opened);

 private:
  std::unordered_set<std::string> taken_;
  /// The last suffix tried for each stem, so that many clashes stay linear.
  std::unordered_map<std::string, int> suffixes_;
  std::vector<std::pair<std::string, std::string>> claimed_;
};

/// A function that calls may name as `Module.name`.
struct Member {
  Function function;
  std::string name;
};
using MemberTable = std::unordered_map<std::string_view, const Member*>;

/// Prints one tree. Its parts are in expressions.cc, assembly.cc and statements.cc.
class Printer {
 public:
  explicit Printer(const MemberTable* members = nullptr, int indent = 0)
      : members_(members), indent_(indent) {}

  void function(FunctionDef def, std::string_view name, std::string_view python_name);
  void statement(Stmt stmt);
  std::string expr(Expr expr) { return code(expr).text; }
  std::string type(Type type);
  std::string layout(LayoutNode layout);
  std::string stride(Expr amount, std::string_view axis);
  std::string dict(Attrs attrs);

  [[nodiscard]] const std::string& lines() const { return lines_; }

 private:
  using Parts = std::vector<std::string>;

  struct Code {
    std::string text;
    syntax::Precedence precedence = syntax::Precedence::Atom;
  };

  Code code(Expr expr);
  /// In parentheses, unless it binds at least so tightly.
  std::string operand(Expr expr, syntax::Precedence tightness);
  /// Where no operator can fold it, a bool needs no `T.bool`.
  std::string argument(Expr expr);
  Parts arguments(List<Expr> exprs);
  std::string types(List<Type> list);
  Code binary(Binary node);
  Code unary(Unary node);
  std::string tensor(Var var);
  std::string element(Var var, List<Expr> indices);
  /// An axis of extent 1 is written as an index, or with `unit_slices` as a slice.
  std::string region(TensorRegion node, bool unit_slices = false);
  std::optional<std::string> slice(Expr begin, Expr extent, Expr whole);
  std::string lambda(const std::vector<Var>& vars, Expr body);
  std::string call(Call node);
  std::string operator_call(Call node, const Operator& row);
  [[nodiscard]] const Member* member_called(Call node) const;
  Parts tensor_arguments(TensorType type, bool with_scope);

  /// `std::nullopt` if only the generic form gives the same call back.
  std::optional<std::string> assembly(const Asm& parts);
  std::string instruction(const PtxInstruction& parts);
  std::string written_element(Expr address);

  void line(std::string_view text);
  void body(SeqStmt body);
  void statements(List<Stmt> list);
  /// `first_store` follows the declaration of a mutable scalar.
  void bind(Bind node, std::string_view first_store);
  void loop(For node);
  void branch(If node);
  void assertion(AssertStmt node);
  void region(RegionStmt node);
  std::optional<std::string> device_entry(RegionStmt node);

  const std::string& define(Var var);
  /// A variable that the printed node does not define keeps its own name.
  [[nodiscard]] std::string name(Var var) const;

  const MemberTable* members_;
  int indent_;
  Names names_;
  std::unordered_map<std::uint32_t, std::string> var_names_;
  /// The tensors that print as mutable scalars.
  std::unordered_set<std::uint32_t> cells_;
  std::string lines_;
};

/// `callee(a, b)`.
[[nodiscard]] std::string called(std::string_view callee, const std::vector<std::string>& parts);
/// `[a, b]`.
[[nodiscard]] std::string list(const std::vector<std::string>& parts);
/// `(a, b)` or `(a,)`.
[[nodiscard]] std::string tuple(const std::vector<std::string>& parts);
[[nodiscard]] inline bool is_int32(Expr expr, std::int64_t value) {
  return expr.dtype() == int32 && expr.as_int() == value;
}

}  // namespace flatir::ir::script
