#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/verify/verifier.h>

#include <algorithm>
#include <unordered_set>

namespace flatir::ir {
namespace {

[[gnu::cold]] Diagnostic malformed(Node node, std::string_view problem) {
  return error(Code::DamagedFile, "node {} ({}) {}", node.id(), to_string(node.kind()), problem)
      .at(node.location());
}

[[gnu::cold]] Diagnostic misfit(Node node, Node child, const FieldInfo& field, bool used) {
  if (!field.kinds.contains(child.kind()))
    return malformed(node,
                     fmt::format("cannot have a {} in `{}`", to_string(child.kind()), field.name));
  if (used)
    return malformed(node, fmt::format("uses node {}, which already has a user", child.id()));
  return malformed(node, fmt::format("has an empty `{}`, which must be left out", field.name));
}

Result<> check_children(Node node, std::vector<std::uint8_t>& used) {
  Result<> fit;
  for_each_child(node, [&](Node child, const FieldInfo& field) {
    const bool taken =
        std::exchange(used[child.id()], 1) != 0 && !kShareable.contains(child.kind());
    if (!field.kinds.contains(child.kind()) || taken ||
        (field.kinds.first == Kind::Dict && child.to<Dict>().keys().empty())) {
      fit = misfit(node, child, field, taken);
    }
  });
  return fit;
}

Result<> check_node(Node node, std::vector<std::uint8_t>& used, const Registry& operators) {
  TRY(check_children(node, used));
  Result<> typed = check_types(node, operators);
  if (!typed) return std::move(typed).error().or_at(node.location());
  return {};
}

/// Walks the tree in program order, tracking what is in scope and what encloses each statement.
class ScopeChecker {
 public:
  ScopeChecker(const Tree& tree, const Registry& operators)
      : states_(tree.size(), State::Undefined), limits_(tree.size(), Limit::None) {
    for (std::size_t id = 0; id < tree.size(); ++id) {
      if (const auto op = tree[id].as<Op>()) limits_[id] = limit_of(op->name(), operators);
    }
  }

  Result<> run(Node root) {
    visit(root, root);
    if (failure_) return *std::move(failure_);
    return {};
  }

 private:
  enum class State : std::uint8_t { Undefined, InScope, Ended };
  /// Where alone an operator may be used.
  enum class Limit : std::uint8_t { None, OnHost, InBinding };

  static Limit limit_of(std::string_view op, const Registry& operators) {
    if (op == op::kAllocTensor || op == op::kDeclTensor) return Limit::InBinding;
    const Operator* row = operators.find(op);
    return row != nullptr && row->place == Place::Host ? Limit::OnHost : Limit::None;
  }

  struct Context {
    std::optional<Type> return_type;
    bool in_loop = false;
    bool loop_outside_region = false;
    bool on_device = false;
  };

  [[gnu::cold]] void fail(Diagnostic diagnostic) {
    if (!failure_) failure_ = std::move(diagnostic);
  }

  void declare(Var var) {
    if (states_[var.id()] != State::Undefined) {
      fail(error(Code::Redefinition, "`{}` is defined twice", var.name()).at(var.location()));
    }
    states_[var.id()] = State::InScope;
    scope_.push_back(var);
  }

  void define(Var var) {
    visit(var.type(), var);
    declare(var);
  }

  [[gnu::cold]] void refuse_use(Var var, Node user) {
    Diagnostic diagnostic =
        error(Code::OutOfScope, "`{}` is not in scope here", var.name()).at(user.location());
    fail(
        states_[var.id()] == State::Ended
            ? std::move(diagnostic).at(var.location(), "it is visible only to the end of this body")
            : std::move(diagnostic).help("a shape symbol must be an extent of some parameter"));
  }

  /// Visits `body` with `vars` in scope, and ends whatever it defines.
  template <class Vars>
  void within(const Vars& vars, Node body) {
    const std::size_t outer = scope_.size();
    for (const Var var : vars) define(var);
    if (body.is<SeqStmt>()) {
      for (const Stmt stmt : body.to<SeqStmt>().seq()) visit(stmt, stmt);
    } else {
      visit(body, body);
    }
    for (; scope_.size() > outer; scope_.pop_back()) states_[scope_.back().id()] = State::Ended;
  }

  void visit_operands(Node node) {
    for_each_child(node, [&](Node child, const FieldInfo& field) {
      if (!field.defines && field.name != "body") visit(child, node);
    });
  }

  void visit_loop(std::span<const Var> vars, SeqStmt body) {
    const bool outer = std::exchange(context_.in_loop, true);
    within(vars, body);
    context_.in_loop = outer;
  }

  void visit_function(FunctionDef function) {
    context_.return_type = function.ret_type();
    context_.on_device =
        function.attrs().flag(attr::kKernel) || function.attrs().flag(attr::kDeviceFunction);
    // A parameter's shape may name a scalar parameter that comes after it.
    for (const Var symbol : function.symbols()) declare(symbol);
    for (const Var param : function.params()) declare(param);
    for (const Var param : function.params()) visit(param.type(), param);
    visit_operands(function);
    visit(function.body(), function);
  }

  void visit_region(RegionStmt region) {
    visit_operands(region);
    check_place(region, region.op(), region);
    const Context outer = context_;
    context_.loop_outside_region = outer.loop_outside_region || outer.in_loop;
    context_.in_loop = false;
    if (region.op().name() == op::kDeviceEntry) {
      context_.on_device = true;
      context_.return_type = std::nullopt;
    }
    within(region.body_params(), region.body());
    context_ = outer;
    for (const Var result : region.result_vars()) define(result);
  }

  void check_place(Node node, Expr op, Node user) {
    if (limits_[op.id()] == Limit::InBinding && !user.is<Bind>()) {
      fail(error(Code::Misplaced, "a new tensor must be bound to a name").at(node.location()));
    } else if (limits_[op.id()] == Limit::OnHost && context_.on_device) {
      fail(error(Code::Misplaced, "`{}` cannot be used in device code", op.to<Op>().name())
               .at(node.location()));
    }
  }

  void check_loop_exit(Node exit) {
    if (context_.in_loop) return;
    fail(
        error(Code::Misplaced, "`{}` is outside a loop", exit.is<Break>() ? "break" : "continue")
            .at(exit.location(), context_.loop_outside_region ? "it cannot leave its region" : ""));
  }

  void check_return(Return exit) {
    const Type type = exit.value().type();
    if (context_.return_type ? same(*context_.return_type, type) : type.is_void()) return;
    fail(error(Code::Type, "this returns {}, but {} returns {}", describe(type),
               context_.return_type ? "the function" : "a kernel",
               context_.return_type ? describe(*context_.return_type) : "nothing")
             .at(exit.location()));
  }

  void visit(Node node, Node user) {
    if (node.is<Var>()) {
      if (states_[node.id()] != State::InScope) refuse_use(node.to<Var>(), user);
    } else if (!kShareable.contains(node.kind()) || !node.entry().closed) {
      enter(node, user);
    }
  }

  /// Out of line, so that the many leaves that `visit` turns away do not pay for its stack frame.
  [[gnu::noinline]] void enter(Node node, Node user) {
    if (node.is<Expr>()) visit(node.to<Expr>().type(), node);
    // A shareable node has no location of its own, so an error in it is reported at its user.
    if (kShareable.contains(node.kind())) {
      return for_each_child(node, [&](Node child, const FieldInfo&) { visit(child, user); });
    }
    if (node.is<Expr>()) return enter_expression(node.to<Expr>(), user);
    if (node.is<Stmt>()) return enter_statement(node.to<Stmt>());
    visit_function(node.to<FunctionDef>());
  }

  void enter_expression(Expr expr, Node user) {
    visit_operands(expr);
    match(
        expr, [&](Let let) { within(std::array{let.var()}, let.body()); },
        [&](Lambda lambda) { within(lambda.vars(), lambda.body()); },
        [&](Call call) { check_place(call, call.op(), user); },
        [](OneOf<NumberImm, StringImm, TypeImm, Op, GlobalVar, Var, Binary, Unary, Cast, Select,
                 Ramp, Broadcast, Shuffle, TensorLoad, TensorRegion, Tuple, TupleGetItem, Dict>) {
        });
  }

  void enter_statement(Stmt stmt) {
    if (!stmt.is<OneOf<SeqStmt, RegionStmt>>()) visit_operands(stmt);
    match(
        stmt, [&](SeqStmt body) { within(List<Var>(), body); },
        [&](RegionStmt region) { visit_region(region); }, [&](Bind bind) { define(bind.var()); },
        [&](For loop) { visit_loop(std::array{loop.var()}, loop.body()); },
        [&](While loop) { visit_loop({}, loop.body()); },
        [&](OneOf<Break, Continue> exit) { check_loop_exit(exit); },
        [&](Return exit) { check_return(exit); },
        [](OneOf<TensorStore, Evaluate, If, AssertStmt>) {});
  }

  /// By the id of a variable.
  std::vector<State> states_;
  /// By the id of an operator.
  std::vector<Limit> limits_;
  std::vector<Var> scope_;
  Context context_;
  std::optional<Diagnostic> failure_;
};

}  // namespace

std::vector<Var> symbols_in(std::span<const Var> params) {
  std::unordered_set<std::uint32_t> seen;
  for (const Var param : params) seen.insert(param.id());
  std::vector<Var> symbols;
  for (const Var param : params) {
    walk<Var>(param.type(), [&](Var var) {
      if (seen.insert(var.id()).second) symbols.push_back(var);
    });
  }
  return symbols;
}

Result<> verify(const Tree& tree, const Registry& operators) {
  std::vector<std::uint8_t> used(tree.size());
  for (std::size_t id = 0; id < tree.size(); ++id) TRY(check_node(tree[id], used, operators));
  for (std::size_t id = 0; id + 1 < tree.size(); ++id) {
    if (used[id] == 0 && !kShareable.contains(tree[id].kind()))
      return malformed(tree[id], "has no user");
  }
  return ScopeChecker(tree, operators).run(tree.root());
}

Result<> verify_new_nodes(const Tree& tree, std::span<const std::uint32_t> ids,
                          const Registry& operators) {
  std::vector<std::uint8_t> used(tree.size());
  for (const std::uint32_t id : ids) TRY(check_node(tree[id], used, operators));
  return ScopeChecker(tree, operators).run(tree.root());
}

}  // namespace flatir::ir
