// An expression is reused only where an earlier one with its value has certainly been evaluated,
// so nothing runs that would not have run before.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/equality.h>
#include <flatir/passes/analysis/memory_state.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

/// Finds, for each expression that repeats an earlier one, which that is.
class Repeats {
 public:
  Repeats(const Function& function, const Context& context)
      : operators_(*context.operators), facts_(operators_), summaries_(function.tree().size()) {
    facts_.enter_function(function.params().to_vector(), function.attrs());
    visit(function.body());
  }

  /// Maps the id of each repeat to that of its first occurrence, and that one to itself.
  [[nodiscard]] const std::unordered_map<std::uint32_t, std::uint32_t>& first_of() const {
    return first_of_;
  }

 private:
  struct Summary {
    /// A hash of the expression's structure, and of the versions of the memory that it loads.
    std::uint64_t hash = 0;
    /// The latest write that could have changed its value.
    std::uint64_t version = 0;
    /// About how many instructions it takes.
    std::uint32_t cost = 0;
  };

  void visit(SeqStmt body) {
    const std::size_t outer = trail_.size();
    for (const Stmt stmt : body.seq()) visit_statement(stmt);
    for (; trail_.size() > outer; trail_.pop_back()) available_.erase(trail_.back());
  }

  void visit_statement(Stmt stmt) {
    // Within a loop, the writes of a later statement come before this one too.
    const bool repeats = stmt.is<For>() || stmt.is<While>();
    const auto write = [&](Node node) { record(Writes::within(node, facts_, operators_)); };
    if (stmt.is<While>()) write(stmt);
    if (!stmt.is<While>() && !stmt.is<RegionStmt>() && !has_nested_effects(stmt)) {
      for_each_child(stmt, [&](Node child, const FieldInfo& field) {
        if (!child.is<Expr>() || field.defines || child.is<Dict>()) return;
        summarize(child);
        offer(child.to<Expr>(), /*certain=*/true, stmt.is<Bind>());
      });
    }
    if (stmt.is<RegionStmt>()) {
      // Its body may run elsewhere, so nothing is shared across its boundary.
      auto outer = std::exchange(available_, {});
      visit(stmt.to<RegionStmt>().body());
      available_ = std::move(outer);
    }
    if (stmt.is<If>()) write(stmt.to<If>().condition());
    if (!stmt.is<If>()) write(stmt);
    if (stmt.is<If>() || repeats) {
      for_each_child(stmt, [&](Node child, const FieldInfo&) {
        if (child.is<SeqStmt>()) visit(child.to<SeqStmt>());
      });
    }
  }

  /// Only a call that is the whole statement comes after all of the statement's other work.
  bool has_nested_effects(Stmt stmt) {
    const auto evaluate = stmt.as<Evaluate>();
    const bool is_call = evaluate && evaluate->value().is<Call>();
    bool found = false;
    for_each_child(is_call ? Node(evaluate->value()) : stmt, [&](Node child, const FieldInfo&) {
      found = found || (child.is<Expr>() && facts_.has_effects(child.to<Expr>()));
    });
    return found;
  }

  void record(const Writes& writes) {
    if (!writes.everything && writes.parts.empty()) return;
    ++clock_;
    if (writes.everything) everything_written_ = clock_;
    for (const std::uint32_t part : writes.parts) written_[part] = clock_;
  }

  const Summary& summarize(Node node) {
    Summary& summary = summaries_[node.id()];
    if (kShareable.contains(node.kind())) return summary = {std::uint64_t{node.id()} + 1};
    summary = {static_cast<std::uint64_t>(node.kind()), 0, 1};
    if (node.is<Binary>()) summary.hash += std::uint64_t{node.word(0)} << 8;
    for_each_child(node, [&](Node child, const FieldInfo&) {
      const Summary& part = summarize(child);
      summary = {(summary.hash ^ part.hash) * 0x9E3779B97F4A7C15ULL + (summary.hash >> 31),
                 std::max(summary.version, part.version), summary.cost + part.cost};
    });
    if (const auto load = node.as<TensorLoad>()) {
      const MemoryPart part = part_of(facts_, load->source());
      summary.version =
          std::max({summary.version, everything_written_, part ? written_[*part] : clock_});
      summary.hash += summary.version;
      // A local lives in a register, so loading it costs no more than using a variable.
      summary.cost += load->source().tensor_type().scope() == MemoryScope::Local ? -1 : 1;
    }
    return summary;
  }

  void offer(Expr expr, bool certain, bool is_named = false) {
    const Summary& summary = summaries_[expr.id()];
    // A ramp is an index that later stages must still see as one.
    const bool is_index =
        expr.dtype().is_vector() && !expr.is<TensorLoad>() && expr.dtype().is_integer();
    if (summary.cost > 0 && expr.dtype() && !is_index && !facts_.has_effects(expr)) {
      const auto earlier = available_.find(summary.hash);
      if (earlier == available_.end()) {
        if (certain && (summary.cost > 1 || is_named)) {
          available_.emplace(summary.hash, expr);
          trail_.push_back(summary.hash);
        }
      } else if (summaries_[earlier->second.id()].version == summary.version &&
                 same(earlier->second, expr)) {
        first_of_[expr.id()] = first_of_[earlier->second.id()] = earlier->second.id();
        return;
      }
    }
    std::size_t position = 0;
    for_each_child(expr, [&](Node child, const FieldInfo&) {
      const bool guarded = is_guarded(expr, position++);
      if (!kShareable.contains(child.kind())) offer(child.to<Expr>(), certain && !guarded);
    });
  }

  const Registry& operators_;
  Facts facts_;
  std::vector<Summary> summaries_;
  std::unordered_map<std::uint64_t, Expr> available_;
  std::vector<std::uint64_t> trail_;
  std::unordered_map<std::uint32_t, std::uint32_t> first_of_;

  std::uint64_t clock_ = 0;
  std::uint64_t everything_written_ = 0;
  std::unordered_map<std::uint32_t, std::uint64_t> written_;
};

}  // namespace

Result<Function> share_subexpressions(const Function& function, const Context& context) {
  // Whoever writes PTX has chosen what to keep in registers, and often has none to spare.
  if (uses_operator(function, op::kAsm)) return function;
  const Repeats repeats(function, context);
  const auto& first_of = repeats.first_of();
  if (first_of.empty()) return function;

  const auto is_first = [&](Expr expr) {
    const auto found = first_of.find(expr.id());
    return found != first_of.end() && found->second == expr.id();
  };
  std::unordered_map<std::uint32_t, Var> names;
  return rewrite(
      function, context,
      [&](Rewriter& rewriter, Bind bind) {
        if (!first_of.contains(bind.value().id())) return Outcome::Keep;
        if (!is_first(bind.value())) {
          rewriter.substitute(bind.var(), rewriter(bind.value()));
          return Outcome::Replaced;
        }
        const Expr value = rewriter.rebuild(bind.value());
        names[bind.value().id()] = rewriter.out().bind(rewriter.define(bind.var()), value);
        return Outcome::Replaced;
      },
      [&](Rewriter& rewriter, Expr expr) -> std::optional<Expr> {
        const auto found = first_of.find(expr.id());
        if (found == first_of.end()) return std::nullopt;
        if (is_first(expr))
          names[expr.id()] = rewriter.out().bind("common", rewriter.rebuild(expr));
        return names.at(found->second);
      });
}

}  // namespace flatir::passes
