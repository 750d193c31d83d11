#pragma once

// A pass names only the nodes that it changes, and the rewriter keeps or rebuilds the rest:
//
//   return rewrite(function, context, [](Builder&, Binary sum) -> std::optional<Expr> {
//     if (sum.op() == BinaryOp::Add && sum.b().as_int() == 0) return sum.a();
//     return std::nullopt;
//   });
//
// A rule's first parameter says when it runs, and its second on which nodes:
//
//   (Builder& out, View node)        after the children; `node` is already rebuilt in `out`
//   (Rewriter& rewriter, View node)  before them; `node` is the input's, and the rule rewrites
//                                    whichever children it wants
//
// A rule on an expression returns its replacement, or nothing to keep it. A rule on a statement
// emits any number of statements and returns Replaced, or returns Keep. To fail, call `out.fail`.
// What a rule makes takes the location of the node that it replaces. Rules do not run on types.

#include <flatir/ir/builder.h>
#include <flatir/passes/facts.h>
#include <flatir/passes/pass.h>

namespace flatir::passes {

enum class Outcome : std::uint8_t { Keep, Replaced };

class Rewriter {
 public:
  /// Rewrites nodes of `in` into `out`.
  Rewriter(ir::Function in, ir::Builder& out);
  /// The same, into a new function of the same name. What no rule changes is not made again.
  Rewriter(const ir::Function& in, const Context& context);

  [[nodiscard]] ir::Builder& out() { return *out_; }
  /// What is known of the output at the point reached. Ask for it before rewriting starts.
  Facts& facts();

  /// Rules on one kind of node run in the order given, until one replaces it.
  template <class Rule>
  Rewriter& on(Rule rule) {
    add(std::move(rule), &Rule::operator());
    return *this;
  }

  /// Rewrites the whole function.
  Result<ir::Function> run();
  /// The steps of `run`, for a pass that has something to do between them. `start` leaves out the
  /// scalar parameters that have been substituted.
  void start();
  Result<ir::Function> finish();

  ir::Expr operator()(ir::Expr expr);
  ir::Type operator()(ir::Type type);
  ir::Operands operator()(ir::List<ir::Expr> exprs);
  /// Appends what a statement becomes, or what those of a SeqStmt become, to the open body.
  void emit(ir::Stmt stmt);
  /// Appends a statement of the output, and tells the facts of it.
  void append(ir::Stmt rebuilt);
  ir::SeqStmt body(ir::SeqStmt body);
  /// The node with its children rewritten, but no rule applied to itself.
  template <class View>
  View rebuild(View node) {
    return rebuild_node(node).template to<View>();
  }

  /// A new variable like `var`, which stands for it from now on.
  ir::Var define(ir::Var var);
  /// If `var` appears in a type, `value` must be integer arithmetic on variables.
  void substitute(ir::Var var, ir::Expr value);

 private:
  /// A rule on a statement returns that same statement to say that it was replaced.
  using Rule = std::function<std::optional<ir::Node>(Rewriter&, ir::Node)>;
  struct Entry {
    ir::Kinds kinds;
    Rule rule;
  };

  template <class Callable, class Returned, class First, class View>
  void add(Callable rule, Returned (Callable::* /*call*/)(First&, View) const) {
    constexpr bool kBefore = std::same_as<First, Rewriter>;
    const auto erased = [rule](Rewriter& self, ir::Node node) -> std::optional<ir::Node> {
      Returned returned = [&] {
        if constexpr (kBefore) {
          return rule(self, node.to<View>());
        } else {
          return rule(self.out(), node.to<View>());
        }
      }();
      if constexpr (std::derived_from<View, ir::Stmt>) {
        return returned == Outcome::Replaced ? std::optional(node) : std::nullopt;
      } else {
        return std::optional<ir::Expr>(returned);
      }
    };
    (kBefore ? before_ : after_).push_back({View::kKinds, erased});
    ruled_ = ruled_ | View::kKinds;
  }

  std::optional<ir::Node> apply(const std::vector<Entry>& rules, ir::Node node);
  ir::Node rebuild_node(ir::Node node);
  ir::Node rebuild_body(ir::Node owner, ir::Node body, std::string_view field, std::size_t first);
  template <class Rewrite>
  ir::Node with_children(ir::Node node, const Rewrite& rewrite);
  [[nodiscard]] bool is_kept(ir::Node rewritten, ir::Node original) const;
  ir::Node copy_in_type(ir::Node node);
  ir::Node remake_in_type(ir::Node node);
  void learn_before(ir::Node node, std::string_view field, std::span<const ir::Node> earlier);

  ir::Function in_;
  std::unique_ptr<ir::Builder> owned_;
  ir::Builder* out_;
  /// The builder's nodes, if they start with copies of the input's.
  const ir::Nodes* kept_ = nullptr;
  std::unique_ptr<Facts> facts_;
  ir::Kinds ruled_{};
  std::vector<Entry> before_;
  std::vector<Entry> after_;
  /// By input id: what each variable stands for, and the copies of shared nodes that hold none.
  std::vector<std::optional<ir::Node>> copies_;
  /// The rewritten children of the nodes that are being rebuilt.
  std::vector<ir::Node> children_;
};

/// Applies rules to a whole function.
template <class... Rules>
Result<ir::Function> rewrite(const ir::Function& function, const Context& context, Rules... rules) {
  Rewriter rewriter(function, context);
  (rewriter.on(std::move(rules)), ...);
  return rewriter.run();
}

}  // namespace flatir::passes
