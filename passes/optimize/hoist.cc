// Moves an expression in front of the loops that cannot change it. It may then run where it would
// not have, so it must either be unable to fault, or be certain to run in the first iteration.

#include <flatir/ir/builtins.h>
#include <flatir/passes/analysis/memory_state.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

/// Decides, on the input, in front of which loop each expression or binding goes.
class Invariants {
 public:
  Invariants(const Function& function, const Context& context)
      : operators_(*context.operators), facts_(operators_), needs_(function.tree().size()) {
    facts_.enter_function(function.params().to_vector(), function.attrs());
    visit(function.body());
  }

  /// By the loop's id, in order: expressions, and Bind statements.
  [[nodiscard]] const std::unordered_map<std::uint32_t, std::vector<Node>>& hoisted() const {
    return hoisted_;
  }

 private:
  struct Loop {
    Stmt stmt;
    Writes writes;
  };
  /// Depths count enclosing loops: what is at depth 0 is outside all of them.
  struct Needs {
    std::uint32_t depth = 0;
    bool may_fault = false;
    std::uint32_t cost = 0;
  };

  [[nodiscard]] std::uint32_t depth() const { return loops_.size(); }

  void visit(SeqStmt body) {
    for (const Stmt stmt : body.seq()) {
      visit_statement(stmt);
      // After a statement that may jump or fail, the following ones are no longer certain to run.
      const bool straight =
          (stmt.is<Bind>() || stmt.is<TensorStore>()) && !any_of<Call>(stmt, [&](Call call) {
            return facts_.has_effects(call) && call.op_name() != op::kAllocTensor;
          });
      if (!straight) certain_from_ = depth();
    }
  }

  void visit_statement(Stmt stmt) {
    const std::uint32_t outer_certain = certain_from_;
    if (stmt.is<While>()) enter(stmt, /*runs=*/false);
    for_each_child(stmt, [&](Node child, const FieldInfo& field) {
      if (field.defines) needs_[child.id()].depth = depth() + (stmt.is<Bind>() ? 0 : 1);
      if (field.defines || !child.is<Expr>() || child.is<Dict>() || stmt.is<RegionStmt>()) return;
      analyse(child);
      if (stmt.is<Bind>() && is_movable(child.to<Expr>()) && target(child, true) < depth()) {
        needs_[stmt.to<Bind>().var().id()].depth = move(stmt, target(child, true));
      } else {
        choose(child.to<Expr>(), /*certain=*/true);
      }
    });

    // Conditions are left out of the facts, since they do not hold where an expression moves to.
    if (const auto bind = stmt.as<Bind>()) facts_.define(bind->var(), bind->value());
    const Facts::Scope scope(&facts_);
    if (const auto loop = stmt.as<For>()) {
      facts_.enter_loop(loop->var(), loop->begin(), loop->end(), loop->step());
      enter(stmt, facts_.range(loop->begin()).max < facts_.range(loop->end()).min);
    }
    const std::uint32_t outer_floor =
        std::exchange(floor_, stmt.is<RegionStmt>() ? depth() : floor_);
    for_each_child(stmt, [&](Node child, const FieldInfo& field) {
      if (stmt.is<RegionStmt>() && field.defines) needs_[child.id()].depth = depth();
      if (!child.is<SeqStmt>()) return;
      if (!stmt.is<For>()) certain_from_ = depth();
      visit(child.to<SeqStmt>());
    });
    floor_ = outer_floor;
    if (stmt.is<For>() || stmt.is<While>()) loops_.pop_back();
    certain_from_ = outer_certain;
  }

  void enter(Stmt loop, bool runs) {
    loops_.push_back({loop, Writes::within(loop, facts_, operators_)});
    if (!runs) certain_from_ = depth();
  }

  const Needs& analyse(Node node) {
    Needs& needs = needs_[node.id()];
    if (kShareable.contains(node.kind())) return needs;
    needs = {floor_, false, 1};
    for_each_child(node, [&](Node child, const FieldInfo& field) {
      if (field.defines) needs_[child.id()].depth = depth();
      const Needs& part = analyse(child);
      needs = {std::max(needs.depth, part.depth), needs.may_fault || part.may_fault,
               needs.cost + part.cost};
    });
    if (const auto load = node.as<TensorLoad>()) {
      const MemoryPart part = part_of(facts_, load->source());
      for (std::uint32_t inside = depth(); inside > needs.depth; --inside) {
        if (loops_[inside - 1].writes.may_change(part)) needs.depth = inside;
      }
      needs.cost += load->source().tensor_type().scope() == MemoryScope::Local ? -1 : 1;
    }
    needs.may_fault = needs.may_fault || faults(node.to<Expr>());
    return needs;
  }

  bool faults(Expr expr) {
    return match(
        expr,
        [&](Binary binary) {
          const DType type = binary.a().dtype();
          if (type.is_float()) return false;
          return type.is_vector() ||
                 may_fault(binary.op(), facts_.range(binary.a()), facts_.range(binary.b()), type);
        },
        [&](Call call) {
          const Operator* row = operators_.find(call.op_name());
          return row == nullptr || (row->place != Place::Device && !call.dtype().is_float());
        },
        [](OneOf<TensorLoad, Ramp>) { return true; },
        [](OneOf<NumberImm, Var, Unary, Cast, Select, Let, Broadcast, Shuffle, Tuple, TupleGetItem,
                 Descriptive>) { return false; });
  }

  bool is_movable(Expr expr) {
    const bool is_index =
        expr.dtype().is_vector() && !expr.is<TensorLoad>() && expr.dtype().is_integer();
    return expr.dtype() && !is_index && !kShareable.contains(expr.kind()) &&
           !facts_.has_effects(expr);
  }

  std::uint32_t target(Node expr, bool certain) const {
    const Needs& needs = needs_[expr.id()];
    return !needs.may_fault ? needs.depth
           : certain        ? std::max(needs.depth, certain_from_)
                            : depth();
  }

  std::uint32_t move(Node node, std::uint32_t to) {
    hoisted_[loops_[to].stmt.id()].push_back(node);
    return to;
  }

  void choose(Expr expr, bool certain) {
    if (kShareable.contains(expr.kind())) return;
    if (is_movable(expr) && needs_[expr.id()].cost > 1 && target(expr, certain) < depth()) {
      move(expr, target(expr, certain));
      return;
    }
    // An effect among the operands could stop the rest from being evaluated.
    certain = certain && !facts_.has_effects(expr);
    std::size_t position = 0;
    for_each_child(expr, [&](Node child, const FieldInfo&) {
      const bool guarded = is_guarded(expr, position++);
      if (child.is<Expr>()) choose(child.to<Expr>(), certain && !guarded);
    });
  }

  const Registry& operators_;
  Facts facts_;
  std::vector<Needs> needs_;
  std::vector<Loop> loops_;
  /// The outermost depth whose loop, once entered, is certain to run the current statement.
  std::uint32_t certain_from_ = 0;
  /// The depth of the enclosing region, out of which no expression is hoisted.
  std::uint32_t floor_ = 0;
  std::unordered_map<std::uint32_t, std::vector<Node>> hoisted_;
};

}  // namespace

Result<Function> hoist_invariants(const Function& function, const Context& context) {
  if (!function.has<Stmt>([](Stmt stmt) { return stmt.is<For>() || stmt.is<While>(); }))
    return function;
  const Invariants invariants(function, context);
  if (invariants.hoisted().empty()) return function;

  std::unordered_map<std::uint32_t, Expr> moved;
  return rewrite(
      function, context,
      [&](Rewriter& rewriter, Stmt stmt) {
        if (moved.contains(stmt.id())) return Outcome::Replaced;
        const auto before = invariants.hoisted().find(stmt.id());
        if (before == invariants.hoisted().end()) return Outcome::Keep;
        Builder& out = rewriter.out();
        for (const Node node : before->second) {
          if (node.span()) out.locate_at(node);
          if (node.is<Bind>()) out.emit(rewriter.rebuild(node.to<Stmt>()));
          moved[node.id()] =
              node.is<Bind>() ? Expr() : out.bind("invariant", rewriter.rebuild(node.to<Expr>()));
        }
        if (stmt.span()) out.locate_at(stmt);
        return Outcome::Keep;
      },
      [&](Rewriter&, Expr expr) {
        const auto found = moved.find(expr.id());
        return found == moved.end() ? std::nullopt : std::optional(found->second);
      });
}

}  // namespace flatir::passes
