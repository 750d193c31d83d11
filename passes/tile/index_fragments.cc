// An index into a fragment names a logical element, which only some threads hold. Only those
// threads carry out a store to it, and a read by any other thread is a fault.

#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/equality.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

bool is_over_threads(Iter iter) { return threads_per_step(iter.axis()).has_value(); }

bool names_threads(Var tensor) {
  const std::optional<LayoutNode> layout = tensor.tensor_type().layout();
  return layout && any_of<Iter>(*layout, is_over_threads);
}

/// The addresses of the elements of fragments that some PTX writes. None for any other node.
std::vector<Call> fragment_results(Node node) {
  std::vector<Call> found;
  for (const Expr result : results_of(node)) {
    const std::optional<Call> address = as_call(result, op::kAddressOf);
    if (address && names_threads(address->args()[0].to<Var>())) found.push_back(*address);
  }
  return found;
}

class FragmentIndexer {
 public:
  FragmentIndexer(const Function& function, const Context& context, bool checks)
      : rewriter_(function, context),
        out_(rewriter_.out()),
        facts_(rewriter_.facts()),
        input_facts_(*context.operators),
        addressing_(out_, facts_),
        simplify_(out_, facts_),
        checks_(out_, facts_),
        is_checking_(checks) {}

  Result<Function> run() {
    return rewriter_.on([&](Builder&, TensorLoad load) { return rewrite_load(load); })
        .on([&](Rewriter&, TensorStore store) { return rewrite_store(store); })
        .on([&](Builder&, Evaluate statement) { return check_results(statement); })
        .on([&](Builder&, Call call) { return checks_.across_shuffle(call); })
        .run();
  }

 private:
  bool is_fragment(Var tensor) {
    if (!names_threads(tensor)) return false;
    const TensorType type = tensor.tensor_type();
    if (type.scope() == MemoryScope::Local && Layout::of(type)) return true;
    out_.fail(error(Code::Layout,
                    "`{}` has a layout over threads, so it must be local and of a constant shape",
                    tensor.name())
                  .at(out_.location()));
    return false;
  }

  /// Whether this thread holds the element. As for a tile operation, a layout that fits in a warp
  /// or a warpgroup holds in each of them, and one that names only warps holds in all their lanes.
  Expr owns(TensorType type, std::span<const Expr> indices) {
    const Layout layout = Layout::of(type).value();
    Expr first_owner = out_.expr(0);
    std::int64_t spanned = 1;
    std::int64_t finest = kWarpThreads;
    for (const auto& [axis, unit] : kThreadAxes) {
      if (std::ranges::count(layout.shard, axis, &Layout::Iter::axis) +
              std::ranges::count(layout.replica, axis, &Layout::Iter::axis) +
              layout.offset.count(axis) ==
          0) {
        continue;
      }
      first_owner = first_owner + addressing_.coordinate(type, indices, axis) * unit;
      spanned += (layout.span(axis) - 1) * unit;
      finest = std::min(finest, unit);
    }
    Expr thread = out_.call(op::kThreadRank);
    if (spanned <= kWarpgroupThreads)
      thread = thread % (spanned <= kWarpThreads ? kWarpThreads : kWarpgroupThreads);
    Expr distance = floordiv(thread, finest) * finest - first_owner;

    Digits replicas = layout.replica;
    for (Layout::Iter& replica : replicas)
      replica.stride *= threads_per_step(replica.axis).value_or(0);
    std::ranges::sort(replicas, std::greater(), &Layout::Iter::stride);
    for (const auto& [extent, stride, axis] : replicas) {
      if (stride != 0)
        distance =
            simplify_(distance - max(min(floordiv(distance, stride), extent - 1), 0) * stride);
    }
    return simplify_(distance == 0);
  }

  /// The indices of each element that an access moves.
  std::vector<Point> elements(Point indices) {
    if (indices.empty()) return {indices};
    std::vector<Point> each;
    for (const Expr lane : checks_.lanes(indices.back())) each.emplace_back(indices).back() = lane;
    return each;
  }

  Expr is_inside(TensorType type, const Point& element) {
    Expr inside = out_.expr(true);
    for (std::size_t axis = 0; axis < element.size(); ++axis)
      inside = inside && element[axis] >= 0 && element[axis] < type.shape()[axis];
    return inside;
  }

  static std::string outside(Var tensor) {
    return fmt::format("an index is outside `{}`", tensor.name());
  }

  /// Names the indices one by one, and then checks the load.
  Expr checked_load(TensorLoad load, Point indices) {
    if (indices.size() < load.indices().size()) {
      return checks_.once(load.indices()[indices.size()], [&](Expr index) {
        indices.push_back(index);
        return checked_load(load, indices);
      });
    }
    const Var tensor = load.source();
    Expr allowed = out_.expr(true);
    for (const Point& element : elements(indices)) {
      allowed = allowed &&
                (!is_inside(tensor.tensor_type(), element) || owns(tensor.tensor_type(), element));
    }
    return checks_.that(
        allowed,
        fmt::format("this reads an element of `{}` that another thread holds", tensor.name()),
        out_.load(tensor, {indices.begin(), indices.end()}));
  }

  std::optional<Expr> rewrite_load(TensorLoad load) {
    if (!is_fragment(load.source()) || !is_checking_) return std::nullopt;
    return checked_load(load, {});
  }

  /// Only an element's owners compute its value, so that `x[i] += 1` reads nothing foreign. But a
  /// value with effects, such as a shuffle, is computed by every thread.
  Outcome rewrite_store(TensorStore original) {
    if (!is_fragment(original.dest())) return Outcome::Keep;
    const TensorStore store = rewriter_.rebuild(original);
    const Var tensor = store.dest();
    const bool has_effects = input_facts_.has_effects(original.value()) ||
                             std::ranges::any_of(original.indices(), [&](Expr index) {
                               return input_facts_.has_effects(index);
                             });
    const Expr value = has_effects ? out_.bind("stored", store.value()) : store.value();
    Point indices;
    for (const Expr index : store.indices())
      indices.push_back(facts_.reads_memory(index) ? out_.bind("index", index) : index);

    const std::vector<Point> each = elements(indices);
    std::vector<Expr> owned;
    for (const Point& element : each) {
      if (is_checking_) checks_.require(is_inside(tensor.tensor_type(), element), outside(tensor));
      owned.push_back(owns(tensor.tensor_type(), element));
    }
    const auto store_if = [&](Expr condition, const Point& at, Expr stored) {
      const auto emit = [&] { out_.store(tensor, {at.begin(), at.end()}, stored); };
      condition.as_int() == 1 ? emit() : out_.if_scope(condition, emit);
    };
    if (std::ranges::all_of(owned, [&](Expr condition) { return same(condition, owned[0]); })) {
      store_if(owned[0], indices, value);
      return Outcome::Replaced;
    }
    const std::vector<Expr> values = checks_.lanes(out_.bind("stored", value));
    for (std::size_t lane = 0; lane < each.size(); ++lane)
      store_if(owned[lane], each[lane], values[lane]);
    return Outcome::Replaced;
  }

  /// Every thread carries out an instruction, so each must hold the elements that it gives to it.
  Outcome check_results(Evaluate statement) {
    const std::vector<Call> results = fragment_results(statement.value());
    if (!is_checking_ || results.empty()) return Outcome::Keep;
    const std::optional<PtxInstruction> ptx = as_ptx(Asm::of(statement.value()).value());
    for (const Call result : results) {
      const auto tensor = result.args()[0].to<Var>();
      if (!is_fragment(tensor)) continue;
      Expr allowed = owns(tensor.tensor_type(), result.args().drop(1).to_vector());
      if (ptx && ptx->guard) allowed = !out_.convert(*ptx->guard, boolean) || allowed;
      // What has effects cannot be evaluated a second time.
      if (facts_.has_effects(allowed)) continue;
      checks_.require(
          allowed,
          fmt::format("this writes an element of `{}` that another thread holds", tensor.name()));
    }
    return Outcome::Keep;
  }

  Rewriter rewriter_;
  Builder& out_;
  Facts& facts_;
  /// Facts about the input, so that the checks which this pass adds do not count as effects.
  Facts input_facts_;
  Addressing addressing_;
  Simplifier simplify_;
  Checks checks_;
  bool is_checking_;
};

Result<Function> index(const Function& function, const Context& context, bool checks) {
  if (!function.has<Iter>(is_over_threads)) return function;
  const bool needed = function.has<Node>([](Node node) {
    const bool is_access = node.is<TensorLoad>() || node.is<TensorStore>();
    return is_access ? names_threads(node.child<Var>(0)) : !fragment_results(node).empty();
  });
  return needed ? FragmentIndexer(function, context, checks).run() : function;
}

}  // namespace

Result<Function> index_fragments(const Function& function, const Context& context) {
  return index(function, context, /*checks=*/false);
}

Result<Function> index_checked_fragments(const Function& function, const Context& context) {
  return index(function, context, /*checks=*/true);
}

}  // namespace flatir::passes
