// A vectorized loop runs each statement for all iterations at once. That keeps the result only if
// no iteration touches what another writes, so a loop for which this is not proved stays as it is.

#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

/// Every store is compared with every access.
constexpr std::size_t kMaxAccesses = 256;

/// Works on a loop that is already in the builder.
class Vectorizer {
 public:
  Vectorizer(Builder& out, Facts& facts, For loop, int lanes)
      : out_(out), facts_(facts), loop_(loop), lanes_(lanes) {}

  /// The statements that replace the loop.
  std::optional<SeqStmt> run() {
    out_.open_body();
    const Expr first =
        loop_.begin().is<IntImm>() ? loop_.begin() : bind(loop_.var().name(), loop_.begin());
    varying_[loop_.var().id()] = out_.ramp(first, 1, lanes_);
    const bool widened =
        std::ranges::all_of(loop_.body().seq(), [&](Stmt stmt) { return widen(stmt); });
    const SeqStmt body = out_.close_body();
    return widened && is_independent() ? std::optional(body) : std::nullopt;
  }

  /// Whether the loop is right only if parameters that overlap start at one address.
  [[nodiscard]] bool needs_whole_overlap() const { return needs_whole_overlap_; }

 private:
  struct Access {
    TensorLoad element;
    bool stores;
  };

  Var bind(std::string_view name, Expr value) {
    const Var var = out_.bind(name, value);
    facts_.define(var, value);
    return var;
  }

  bool widen(Stmt stmt) {
    out_.locate_at(stmt);
    if (const auto statement = stmt.as<Bind>()) {
      const std::optional<Expr> value = widen(statement->value());
      if (!value) return false;
      // A ramp stays one under its new name, so that it can still index wide accesses.
      const auto ramp = value->as<Ramp>();
      const Var var = bind(statement->var().name(), ramp ? ramp->base() : *value);
      varying_[statement->var().id()] = ramp ? out_.ramp(var, 1, lanes_) : Expr(var);
      return true;
    }
    const auto store = stmt.as<TensorStore>();
    const std::optional<Expr> value = store ? widen(store->value()) : std::nullopt;
    const auto element =
        value ? widen_access(store->dest(), store->indices(), /*stores=*/true) : std::nullopt;
    // Adjacent elements are distinct, so no two lanes store to one place.
    if (!element || element->indices().empty() || !element->indices().back().is<Ramp>())
      return false;
    Element{* element} = *value;
    return true;
  }

  std::optional<TensorLoad> widen_access(Var tensor, List<Expr> indices, bool stores) {
    Operands widened;
    for (const Expr index : indices) {
      const std::optional<Expr> value = widen(index);
      if (!value || (value->dtype().is_vector() && widened.size() + 1 != indices.size()))
        return std::nullopt;
      widened.emplace_back(*value);
    }
    if (!tensor.tensor_type().dtype().is_scalar() ||
        (stores && !is_one_to_one(tensor.tensor_type())))
      return std::nullopt;
    return accesses_.emplace_back(Access{out_.load(tensor, widened), stores}).element;
  }

  /// Whether no two elements lie at one address.
  static bool is_one_to_one(TensorType type) {
    if (!type.layout()) return true;
    std::optional<Layout> layout = Layout::of(type);
    if (!layout) return false;
    std::ranges::sort(layout->shard, {}, &Layout::Iter::stride);
    Wide reach = 1;
    return std::ranges::all_of(layout->shard, [&](const Layout::Iter& iter) {
      const bool beyond = iter.extent == 1 || (iter.axis == axis::kMemory && iter.stride >= reach);
      reach += Wide{iter.extent - 1} * iter.stride;
      return beyond;
    });
  }

  /// The only ramps that this makes have the stride 1.
  std::optional<Expr> widen(Expr expr) {
    using Widened = std::optional<Expr>;
    if (!expr.dtype().is_scalar() || facts_.has_effects(expr)) return std::nullopt;
    Operands operands;
    bool varies = false;
    const auto widen_all = [&](const auto& exprs) {
      for (const Expr operand : exprs) {
        const Widened widened = operand.is<StringImm>() ? operand : widen(operand);
        if (!widened) return false;
        varies = varies || widened->dtype().is_vector();
        operands.emplace_back(*widened);
      }
      return true;
    };
    return match(
        expr,
        [&](Var var) -> Widened {
          const auto known = varying_.find(var.id());
          return known == varying_.end() ? var : known->second;
        },
        [](NumberImm imm) -> Widened { return imm; },
        [&](Binary binary) -> Widened {
          const bool lazy = binary.op() == BinaryOp::And || binary.op() == BinaryOp::Or;
          if (!widen_all(std::array{binary.a(), binary.b()}) || (lazy && varies))
            return std::nullopt;
          return widen_binary(binary.op(), *operands[0].expr(), *operands[1].expr());
        },
        [&](Unary unary) -> Widened {
          return widen_all(std::array{unary.a()}) ? Widened(out_.unary(unary.op(), operands[0]))
                                                  : std::nullopt;
        },
        [&](Cast cast) -> Widened {
          if (!widen_all(std::array{cast.value()})) return std::nullopt;
          const auto ramp = operands[0].expr()->as<Ramp>();
          if (ramp && ramp->dtype().element() == int32 && cast.dtype() == int64) {
            return out_.ramp(out_.cast(ramp->base(), int64), 1, lanes_);
          }
          return out_.cast(operands[0], cast.dtype().with_lanes(varies ? lanes_ : 1));
        },
        [&](Select select) -> Widened {
          if (!widen_all(std::array{select.condition(), select.true_value(), select.false_value()}))
            return std::nullopt;
          return out_.select(operands[0], operands[1], operands[2]);
        },
        [&](TensorLoad load) -> Widened {
          return widen_access(load.source(), load.indices(), /*stores=*/false);
        },
        [&](Call call) -> Widened {
          const Operator* row = out_.operators().find(call.op_name());
          if (!call.ty_args().empty() || !widen_all(call.args())) return std::nullopt;
          const bool by_lane =
              row->evaluate && std::holds_alternative<returns::LikeOperand>(row->result) &&
              std::ranges::all_of(row->parameters, [](const Parameter& parameter) {
                return parameter.accepts == Accepts::Number || parameter.accepts == Accepts::Float;
              });
          return varies && !by_lane ? std::nullopt : Widened(out_.call(row->name, operands));
        },
        [](OneOf<Let, Ramp, Broadcast, Shuffle, Tuple, TupleGetItem, Descriptive>) {
          return Widened();
        });
  }

  Expr widen_binary(BinaryOp op, Expr a, Expr b) {
    // Unsigned lanes could wrap around, and would no longer be adjacent.
    const bool shifts = a.dtype().is_signed() && (op == BinaryOp::Add || op == BinaryOp::Sub);
    if (shifts && a.is<Ramp>() && b.dtype().is_scalar()) {
      return out_.ramp(out_.binary(op, a.to<Ramp>().base(), b), 1, lanes_);
    }
    if (shifts && op == BinaryOp::Add && b.is<Ramp>() && a.dtype().is_scalar()) {
      return out_.ramp(a + b.to<Ramp>().base(), 1, lanes_);
    }
    return out_.binary(op, a, b);
  }

  bool is_independent() {
    if (accesses_.size() > kMaxAccesses) return false;
    for (const Access& store : accesses_) {
      for (const Access& other : accesses_) {
        if (store.stores && !stay_in_lane(store.element, other.element)) return false;
      }
    }
    return true;
  }

  /// Whether two accesses can meet only within one iteration.
  bool stay_in_lane(TensorLoad a, TensorLoad b) {
    if (!facts_.may_alias(a.source(), b.source())) return true;
    if (!std::ranges::equal(a.indices(), b.indices(), same)) return false;
    if (a.source().is(b.source())) return true;

    const auto is_parameter = [&](Var tensor) {
      const std::optional<Var> root = facts_.origin(tensor).root;
      return root && root->is(tensor);
    };
    const TensorType left = a.source().tensor_type();
    const TensorType right = b.source().tensor_type();
    needs_whole_overlap_ = true;
    return is_parameter(a.source()) && is_parameter(b.source()) && left.dtype() == right.dtype() &&
           !left.layout() && !right.layout() &&
           std::ranges::equal(left.shape().drop(1), right.shape().drop(1), same);
  }

  Builder& out_;
  Facts& facts_;
  For loop_;
  int lanes_;
  std::unordered_map<std::uint32_t, Expr> varying_;
  std::vector<Access> accesses_;
  bool needs_whole_overlap_ = false;
};

}  // namespace

Result<Function> vectorize(const Function& function, const Context& context) {
  if (!function.has<For>([](For loop) { return loop.loop_kind() == ForKind::Vectorized; }))
    return function;
  Rewriter rewriter(function, context);
  Facts& facts = rewriter.facts();
  rewriter.on([&](Builder& out, For loop) {
    if (loop.loop_kind() != ForKind::Vectorized || loop.step().as_int() != 1 ||
        !loop.var().dtype().is_signed() || facts.has_effects(loop.begin()) ||
        facts.has_effects(loop.end())) {
      return Outcome::Keep;
    }
    const std::int64_t lanes = out.extent_between(loop.begin(), loop.end()).as_int().value_or(0);
    if (lanes < 2 || lanes > kMaxLanes) return Outcome::Keep;
    Vectorizer vectorizer(out, facts, loop, static_cast<int>(lanes));
    const std::optional<SeqStmt> body = vectorizer.run();
    // Only a launch is sure to check the promise: other callers may be in device code.
    if (!body || (vectorizer.needs_whole_overlap() && !function.is_kernel())) return Outcome::Keep;
    if (vectorizer.needs_whole_overlap()) out.set_attr(attr::kNoPartialOverlap, true);
    out.emit(*body);
    return Outcome::Replaced;
  });
  return rewriter.run();
}

}  // namespace flatir::passes
