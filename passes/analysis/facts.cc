#include <flatir/ir/equality.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/operators/checks.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/facts.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;
using enum BinaryOp;

namespace {

/// Only the latest comparisons are searched, so that many assertions cost linear time.
constexpr std::size_t kRecalled = 32;
constexpr std::array<std::int64_t, 3> kMaxBlock{1024, 1024, 64};
constexpr std::array<std::int64_t, 3> kMaxGrid{INT32_MAX, 65535, 65535};

BinaryOp negated(BinaryOp comparison) {
  constexpr std::array kOpposites{std::pair(EQ, NE), std::pair(LT, GE), std::pair(LE, GT)};
  const auto [one, other] = *std::ranges::find_if(kOpposites, [&](const auto& pair) {
    return pair.first == comparison || pair.second == comparison;
  });
  return comparison == one ? other : one;
}

std::optional<std::array<std::int64_t, 3>> three(const std::vector<std::int64_t>& extents) {
  const bool valid = extents.size() == 3 && std::ranges::min(extents) > 0 &&
                     std::ranges::max(extents) <= INT32_MAX;
  if (!valid) return std::nullopt;
  return std::array{extents[0], extents[1], extents[2]};
}

Origin advanced(Origin origin, const Range& elements, DType dtype) {
  const Range bytes = dtype.is_packed()
                          ? apply(FloorDiv, elements, Range::point(dtype.elements_in(1)))
                          : apply(Mul, elements, Range::point(dtype.bytes()));
  origin.offset = apply(Add, origin.offset, bytes).wrapped(int64);
  origin.alignment = bytes.alignment(origin.alignment);
  return origin;
}

}  // namespace

Facts::Entry& Facts::entry(Node node) {
  if (node.id() >= entries_.size()) entries_.resize(node.nodes().entries.size() * 9 / 8);
  return entries_[node.id()];
}

std::uint8_t Facts::traits(Node node) {
  if (kShareable.contains(node.kind())) return kKnown;
  if (node.id() >= traits_.size()) traits_.resize(2 * node.nodes().entries.size());
  if (traits_[node.id()] != 0) return traits_[node.id()];
  std::uint8_t found = node.is<TensorLoad>() ? kKnown | kLoads : kKnown;
  if (const auto call = node.as<Call>()) {
    const Operator* row = operators_->find(call->op_name());
    if (row == nullptr || row->effect != Effect::Pure) found |= kEffects;
  }
  for_each_child(node, [&](Node child, const FieldInfo&) { found |= traits(child); });
  return traits_[node.id()] = found;
}

Range Facts::range(Expr expr) {
  if (expr.is<IntImm>()) return Range::point(expr.to<IntImm>().value().integer());
  if (expr.is<Var>()) return entry(expr).epoch != 0 ? entry(expr).range : Range::of(expr.dtype());
  if (entry(expr).epoch != epoch_) {
    const Range computed = compute(expr);
    entry(expr).range = computed;
    entry(expr).epoch = epoch_;
  }
  return entry(expr).range;
}

Range Facts::compute(Expr expr) {
  const DType type = expr.dtype();
  return match(
      expr,
      [&](Binary binary) {
        const BinaryOp op = binary.op();
        if (!is_integral(binary.a())) return Range::of(type);
        if (is_comparison(op) && recalls(op, binary.a(), binary.b())) return Range::point(1);
        if (is_comparison(op) && recalls(negated(op), binary.a(), binary.b()))
          return Range::point(0);
        return apply(op, range(binary.a()), range(binary.b()), binary.a().dtype());
      },
      [&](Unary unary) {
        return apply(Sub, Range::point(type.is_signed() ? -1 : max_of(type)), range(unary.a()));
      },
      [&](Cast cast) {
        return is_integral(cast.value()) && type.bits() <= 64 ? range(cast.value()).wrapped(type)
                                                              : Range::of(type);
      },
      [&](Select select) { return range(select.true_value()).unite(range(select.false_value())); },
      [&](Let let) { return range(let.body()); }, [&](Call call) { return compute_call(call); },
      [&](OneOf<NumberImm, Var, Ramp, Broadcast, Shuffle, TensorLoad, Tuple, TupleGetItem,
                Descriptive>) { return Range::of(type); });
}

Range Facts::compute_call(Call call) {
  const std::string_view name = call.op_name();
  const List<Expr> args = call.args();
  const auto below = [](Wide extent) { return Range{0, std::max<Wide>(extent - 1, 0)}; };
  const bool of_block = name == op::kThreadIdx || name == op::kBlockDim;
  if (of_block || name == op::kBlockIdx || name == op::kGridDim) {
    const auto& known = of_block ? launch_.block : launch_.grid;
    const std::int64_t extent =
        known.value_or(of_block ? kMaxBlock : kMaxGrid)[args[0].to<StringImm>().value()[0] - 'x'];
    return name == op::kThreadIdx || name == op::kBlockIdx ? below(extent)
                                                           : Range{known ? extent : 1, extent};
  }
  if (name == op::kThreadRank) {
    const auto [x, y, z] = launch_.block.value_or(kMaxBlock);
    return below(std::min<Wide>(Wide{x} * y * z, kMaxBlock[0]));
  }
  if (name == op::kClusterBlockIdx) return below(16);
  if (name == op::kIfThenElse) return range(args[1]).unite(range(args[2]));
  if (name == op::kCheckedIndex) return range(args[0]).intersect(below(range(args[1]).max));
  if (name == op::kCheckedThat) return range(args[2]);
  if (const CheckedArithmetic* checked = find_checked_arithmetic(name))
    return apply(checked->op, range(args[0]), range(args[1]), call.dtype());
  return Range::of(call.dtype());
}

std::optional<std::int64_t> Facts::constant(Expr expr) {
  if (!is_integral(expr) || has_effects(expr)) return std::nullopt;
  const Range known = range(expr);
  return known.constant() && known.fits(int64) ? std::optional<std::int64_t>(known.min)
                                               : std::nullopt;
}

bool Facts::proves_within(Expr index, Expr extent) {
  const Range known = range(index);
  return known.min >= 0 && (known.max < range(extent).min || recalls(LT, index, extent));
}

bool Facts::recalls(BinaryOp op, Expr a, Expr b) const {
  if (op == GT || op == GE) return recalls(op == GT ? LT : LE, b, a);
  const auto recent = std::span(comparisons_).last(std::min(comparisons_.size(), kRecalled));
  return std::ranges::any_of(recent, [&](const Comparison& known) {
    const bool implies = known.op == op || (known.op == LT && (op == LE || op == NE));
    return implies && same(known.a, a) && same(known.b, b);
  });
}

Origin Facts::origin(Expr expr) {
  if (expr.is<Var>()) {
    const auto known = origins_.find(expr.id());
    return known == origins_.end() ? Origin() : known->second;
  }
  const auto call = expr.as<Call>();
  const std::string_view name = call ? call->op_name() : "";
  if (name == op::kPointerOffset)
    return advanced(origin(call->args()[0]), range(call->args()[1]), uint8);
  if (name != op::kTensorData && name != op::kReinterpret && name != op::kDeclTensor &&
      name != op::kAddressOf) {
    return {};
  }
  const List<Expr> args = call->args();
  const Origin base = origin(args[0]);
  if (name == op::kDeclTensor)
    return advanced(base, range(args[1]), expr.type().to<TensorType>().dtype());
  if (name != op::kAddressOf) return base;

  const auto tensor = args[0].type().to<TensorType>();
  const bool flat = args.size() == 2 && !tensor.layout();
  const auto indices = as_ints(args.drop(1));
  const bool at_start =
      !tensor.layout() && indices && std::ranges::count(*indices, 0) == std::ssize(*indices);
  return advanced(base,
                  flat       ? range(args[1])
                  : at_start ? Range::point(0)
                             : Range{0, max_of(int64)},
                  tensor.dtype());
}

bool Facts::may_alias(Var a, Var b) {
  const Origin first = origin(a);
  const Origin second = origin(b);
  if (!first.root || !second.root || first.root->is(*second.root)) return true;
  return !first.allocated && !second.allocated && !no_alias_;
}

void Facts::enter_function(std::span<const Var> params, Attrs attrs) {
  no_alias_ = attrs.flag(attr::kNoAlias);
  launch_ = {three(attrs.integers(attr::kGrid)), three(attrs.integers(attr::kBlock))};
  for (const Var param : params) {
    if (!param.is_tensor()) continue;
    const TensorType type = param.tensor_type();
    for (const Expr extent : type.shape()) refine(extent, {0, max_of(extent.dtype())});
    // A launch checks the alignment that a kernel relies on; nothing checks a call on the device.
    const std::int64_t alignment = attrs.flag(attr::kDeviceFunction) ? 1 : type.data_alignment();
    origins_[param.id()] = {param, false, Range::point(0), alignment};
  }
}

void Facts::enter_device(const LaunchConfig& launch) {
  const auto constants = [&](const Operands& extents) {
    std::vector<std::int64_t> values;
    for (const Operand& extent : extents) {
      values.push_back(extent.expr() != nullptr ? constant(*extent.expr()).value_or(0) : 1);
    }
    return three(values);
  };
  launch_ = {constants(launch.grid), constants(launch.block)};
  ++epoch_;
}

void Facts::enter_loop(Var var, Expr begin, Expr end, Expr step) {
  const Range first = range(begin);
  const Range reached = apply(Add, first, apply(Mul, range(step), {0, INT32_MAX}));
  const Range bounds{first.min, std::max(first.min, range(end).max - 1)};
  entry(var) = {Range{bounds.min, bounds.max, reached.modulus, reached.remainder}.intersect(bounds),
                1};
  if (!reads_memory(end) && !end.is<IntImm>()) comparisons_.push_back({LT, var, end});
}

void Facts::define(Var var, Expr value) {
  if (is_integral(var)) {
    const Range known = range(value);
    entry(var) = {known, 1};
  } else if (as_call(value, op::kAllocTensor)) {
    origins_[var.id()] = {var, true, Range::point(0), var.tensor_type().data_alignment()};
  } else if (!var.dtype()) {
    origins_[var.id()] = origin(value);
  }
}

void Facts::refine(Expr expr, const Range& known) {
  if (!expr.is<Var>()) return;
  const Range before = range(expr);
  if (known.max < before.min || known.min > before.max) return;
  narrowed_.emplace_back(expr.to<Var>(), before);
  entry(expr) = {before.intersect(known), 1};
}

void Facts::assume_comparison(BinaryOp op, Expr a, Expr b) {
  if (op == GT || op == GE) return assume_comparison(op == GT ? LT : LE, b, a);
  const Range left = range(a);
  const Range right = range(b);
  comparisons_.push_back({op, a, b});
  if (op == LT || op == LE) {
    const int gap = op == LT ? 1 : 0;
    refine(a, {left.min, std::max(left.min, right.max - gap)});
    refine(b, {std::min(right.max, left.min + gap), right.max});
  } else if (op == EQ) {
    refine(a, right);
    refine(b, left);
    const auto modulo = a.as<Binary>();
    const std::int64_t divisor =
        modulo && modulo->op() == FloorMod ? modulo->b().as_int().value_or(0) : 0;
    if (right.constant() && 0 <= right.min && right.min < divisor && divisor <= INT32_MAX) {
      refine(modulo->a(),
             {min_of(a.dtype()), max_of(a.dtype()), divisor, static_cast<std::int64_t>(right.min)});
    }
  }
}

void Facts::assume(Expr condition, bool value) {
  const auto binary = condition.as<Binary>();
  if (binary && binary->op() == (value ? And : Or)) {
    assume(binary->a(), value);
    return assume(binary->b(), value);
  }
  if (condition.is<Unary>()) return assume(condition.to<Unary>().a(), !value);
  if (reads_memory(condition)) return;
  if (value) conditions_.push_back(condition);
  if (binary && is_comparison(binary->op()) && is_integral(binary->a())) {
    assume_comparison(value ? binary->op() : negated(binary->op()), binary->a(), binary->b());
  }
  refine(condition, Range::point(value ? 1 : 0));
  ++epoch_;
}

void Facts::pass(Stmt stmt) {
  if (const auto bind = stmt.as<Bind>()) {
    define(bind->var(), bind->value());
  } else if (const auto check = stmt.as<AssertStmt>()) {
    assume(check->condition());
  } else if (const auto evaluate = stmt.as<Evaluate>()) {
    if (const auto call = as_call(evaluate->value(), op::kAssume)) assume(call->args()[0]);
  }
}

Facts::Scope::Scope(Facts* facts) : facts_(facts) {
  if (facts == nullptr) return;
  conditions_ = facts->conditions_.size();
  comparisons_ = facts->comparisons_.size();
  narrowed_ = facts->narrowed_.size();
  launch_ = facts->launch_;
}

Facts::Scope::~Scope() {
  if (facts_ == nullptr) return;
  facts_->conditions_.resize(conditions_);
  facts_->comparisons_.resize(comparisons_);
  for (auto& narrowed = facts_->narrowed_; narrowed.size() > narrowed_; narrowed.pop_back()) {
    facts_->entry(narrowed.back().first).range = narrowed.back().second;
  }
  facts_->launch_ = launch_;
  ++facts_->epoch_;
}

}  // namespace flatir::passes
