// Checks two things that bounds checks cannot: that a view stays within its allocation, and that a
// local is written before it is read. It works on flat tensors. Offsets and sizes count bytes, so
// that views of any dtype, and the registers of instructions, go by one rule. In a function with
// packed tensors they count half bytes instead.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>

#include <algorithm>
#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

bool holds_registers(const Parameter& parameter) {
  return parameter.accepts == Accepts::RegistersIn || parameter.accepts == Accepts::RegistersOut ||
         parameter.accepts == Accepts::RegistersInOut;
}

/// The scalars of a body whose first use is a store in that body itself.
std::unordered_set<std::uint32_t> scalars_stored_first(SeqStmt body) {
  std::unordered_set<std::uint32_t> unused;
  std::unordered_set<std::uint32_t> stored;
  for (const Stmt stmt : body.seq()) {
    const auto store = stmt.as<TensorStore>();
    const bool sets_first =
        store && store->indices().size() == 1 && store->indices()[0].is<IntImm>();
    if (!unused.empty())
      walk<Var>(sets_first ? Node(store->value()) : Node(stmt),
                [&](Var var) { unused.erase(var.id()); });
    if (sets_first && unused.erase(store->dest().id()) != 0) stored.insert(store->dest().id());
    const auto bind = stmt.as<Bind>();
    if (bind && as_call(bind->value(), op::kAllocTensor) &&
        bind->var().tensor_type().static_shape() == std::vector<std::int64_t>{1}) {
      unused.insert(bind->var().id());
    }
  }
  return stored;
}

/// The locals that need no flags: scalars that are stored first, and those whose address goes where
/// it cannot be followed, so that anything may have written them.
std::unordered_set<std::uint32_t> untracked_locals(const Function& function,
                                                   const Registry& operators) {
  std::unordered_set<std::uint32_t> untracked;
  Facts facts(operators);
  walk(function.body(), [&](Node node) {
    if (const auto bind = node.as<Bind>()) facts.define(bind->var(), bind->value());
    if (node.is<SeqStmt>()) untracked.merge(scalars_stored_first(node.to<SeqStmt>()));
    const auto call = node.as<Call>();
    // A view or a pointer is followed further.
    if (!call || (facts.origin(*call).root && !call->dtype())) return;
    const Operator* row = operators.find(call->op_name());
    const std::vector<Expr> results = results_of(*call);
    for (std::size_t i = 0; i < call->args().size(); ++i) {
      const std::optional<Var> root = facts.origin(call->args()[i]).root;
      if (root && std::ranges::count(results, call->args()[i].id(), &Expr::id) == 0 &&
          (row == nullptr || i >= row->parameters.size() || !holds_registers(row->parameters[i]))) {
        untracked.insert(root->id());
      }
    }
  });
  return untracked;
}

class MemoryChecker {
 public:
  MemoryChecker(const Function& function, const Context& context)
      : function_(function),
        rewriter_(function, context),
        out_(rewriter_.out()),
        facts_(rewriter_.facts()),
        checks_(out_, facts_),
        simplify_(out_, facts_),
        uses_(count_uses(function)),
        untracked_(untracked_locals(function, *context.operators)),
        unit_bits_(
            function.has<TensorType>([](TensorType type) { return type.dtype().is_packed(); })
                ? 4
                : 8) {}

  Result<Function> run() {
    rewriter_.on([&](Rewriter&, Bind bind) { return rewrite_bind(bind); })
        .on([&](Builder&, TensorLoad load) { return rewrite_load(load); })
        .on([&](Builder&, TensorStore store) { return rewrite_store(store); })
        .on([&](Builder&, Evaluate statement) { return rewrite_instruction(statement); })
        .on([&](Builder&, Call call) { return checks_.across_shuffle(call); });
    rewriter_.start();
    // A function knows no more of its caller's memory than its parameters.
    for (const Var param : function_.params()) {
      if (param.is_tensor() && param.tensor_type().scope() != MemoryScope::Global)
        add_allocation(rewriter_(param).to<Var>(), /*tracked=*/false);
    }
    rewriter_.emit(function_.body());
    return rewriter_.finish();
  }

 private:
  struct Allocation {
    Var tensor;
    std::int64_t size;
    /// A bit for each unit that has been written, if it is a local that is tracked.
    std::optional<Var> flags{};
  };
  struct Place {
    Allocation allocation;
    Expr offset;
  };

  Expr wide(const Operand& number) { return out_.convert(number, int64); }

  [[nodiscard]] int size_of(DType dtype) const { return dtype.total_bits() / unit_bits_; }

  Place advanced(Place place, Expr elements, DType dtype) {
    place.offset = simplify_(place.offset + wide(elements) * size_of(dtype));
    return place;
  }

  /// Of a tensor or a pointer, if it lies in an allocation of local or shared memory.
  std::optional<Place> place_of(Expr expr) {
    if (expr.is<Var>()) {
      const auto known = places_.find(expr.id());
      return known != places_.end() ? std::optional(known->second) : std::nullopt;
    }
    const auto call = expr.as<Call>();
    if (!call || expr.dtype() || !facts_.origin(expr).root) return std::nullopt;
    const std::optional<Place> base = place_of(call->args()[0]);
    if (!base || call->args().size() == 1) return base;
    if (call->op_name() == op::kPointerOffset) return advanced(*base, call->args()[1], uint8);
    const Expr tensor = call->op_name() == op::kDeclTensor ? expr : call->args()[0];
    return advanced(*base, call->args()[1], tensor.type().to<TensorType>().dtype());
  }

  /// `allocate-shared` has made each shared allocation a view of one array.
  bool is_allocation(Expr value) {
    const auto view = as_call(value, op::kDeclTensor);
    const auto pointer = view ? view->args()[0].as<Call>() : std::nullopt;
    return pointer && all_shared_ && !pointer->args().empty() &&
           pointer->args()[0].is(*all_shared_);
  }

  Outcome rewrite_bind(Bind original) {
    if (original.var().dtype()) return Outcome::Keep;
    const Bind bind = rewriter_.rebuild(original);
    const Var var = bind.var();
    if (std::optional<Place> place = place_of(bind.value())) {
      if (!place->offset.is<IntImm>()) place->offset = out_.bind("offset", place->offset);
      places_.emplace(var.id(), *place);
    }
    rewriter_.append(bind);

    const bool allocates = as_call(bind.value(), op::kAllocTensor).has_value();
    if (allocates && var.tensor_type().scope() != MemoryScope::Local) {
      all_shared_ = var;
    } else if (allocates || is_allocation(bind.value())) {
      add_allocation(var, allocates && !untracked_.contains(original.var().id()));
    } else if (var.is_tensor() && places_.contains(var.id()) &&
               uses_[original.var().id()].other != 0) {
      // An instruction or a callee may reach any part of it.
      if (const std::optional<std::int64_t> size = size_of(var))
        require_within(places_.at(var.id()), *size);
    }
    return Outcome::Replaced;
  }

  /// `std::nullopt` if the size is not constant. A pool has none either, since it is declared
  /// empty.
  [[nodiscard]] std::optional<std::int64_t> size_of(Var tensor) const {
    const std::optional<Layout> layout = Layout::of(tensor.tensor_type());
    if (!layout || layout->span() < 1 || layout->span() > INT32_MAX) return std::nullopt;
    return layout->span() * size_of(tensor.tensor_type().dtype());
  }

  void add_allocation(Var tensor, bool tracked) {
    const std::optional<std::int64_t> size = size_of(tensor);
    if (!size) return;
    Allocation allocation{tensor, *size};
    if (tracked) allocation.flags = allocate_flags(allocation);
    places_.insert_or_assign(tensor.id(), Place{allocation, wide(0)});
  }

  Var allocate_flags(const Allocation& allocation) {
    const std::int64_t words = (allocation.size + 31) / 32;
    const Tensor flags =
        out_.alloc_local(fmt::format("{}_written", allocation.tensor.name()), {words}, uint32);
    LoopOptions options;
    if (words <= 64) options.annotations.emplace_back(attr::kPragmaUnroll, true);
    out_.for_range("word", 0, words, options, [&](Var word) { flags[word] = 0; });
    return flags;
  }

  /// The offset of a run of this size, checked to lie within its allocation.
  Expr within(const Place& place, std::int64_t size) {
    const auto& [allocation, offset] = place;
    return checks_.that(
        offset >= 0 && offset <= allocation.size - size,
        fmt::format("this reaches outside the memory of `{}`", allocation.tensor.name()), offset);
  }

  /// Calls `visit` with the place and the size of each run of memory that an access touches.
  void for_each_run(Var tensor, Expr index,
                    const std::function<void(const Place&, std::int64_t)>& visit) {
    const Place& start = places_.at(tensor.id());
    const DType dtype = tensor.tensor_type().dtype();
    const auto ramp = index.as<Ramp>();
    const auto aligned = as_call(index, op::kAlignedRamp);
    if (aligned || (ramp && ramp->stride().as_int() == 1)) {
      visit(advanced(start, aligned ? aligned->args()[0] : ramp->base(), dtype),
            std::int64_t{size_of(dtype)} * index.dtype().lanes);
      return;
    }
    for (const Expr lane : checks_.lanes(index))
      visit(advanced(start, lane, dtype), size_of(dtype));
  }

  /// Whether a tensor's accesses need a check beyond that of their indices.
  bool is_watched(Var tensor) {
    const auto place = places_.find(tensor.id());
    if (place == places_.end() || tensor.tensor_type().shape().size() != 1) return false;
    const auto& [allocation, offset] = place->second;
    const Range end = facts_.range(offset + wide(tensor.tensor_type().shape()[0]) *
                                                size_of(tensor.tensor_type().dtype()));
    return allocation.flags || facts_.range(offset).min < 0 || end.max > allocation.size;
  }

  /// A stand-in for an index, which is a ramp if the index is one.
  Expr repeatable(Expr index, const std::function<Expr(Expr)>& name) {
    if (!facts_.reads_memory(index)) return index;
    if (const auto ramp = index.as<Ramp>(); ramp && ramp->stride().is<IntImm>())
      return out_.ramp(name(ramp->base()), ramp->stride(), index.dtype().lanes);
    return name(index);
  }

  Expr is_written(const Place& place, std::int64_t size) {
    const Expr first = within(place, size);
    if (!place.allocation.flags) return first >= 0;
    return out_.call(op::kIsWritten, {out_.data(*place.allocation.flags), first, size});
  }

  void require_within(const Place& place, std::int64_t size) {
    if (const Expr first = within(place, size); facts_.has_effects(first)) out_.evaluate(first);
  }

  void mark_written(const Place& place, std::int64_t size) {
    const std::optional<Var>& flags = place.allocation.flags;
    if (!flags) return require_within(place, size);
    out_.evaluate(out_.call(op::kMarkWritten, {out_.data(*flags), within(place, size), size}));
  }

  static std::string unwritten(Var tensor) {
    return fmt::format("this reads an element of `{}` that nothing wrote", tensor.name());
  }

  std::optional<Expr> rewrite_load(TensorLoad load) {
    const Var tensor = load.source();
    if (!is_watched(tensor)) return std::nullopt;
    std::vector<std::pair<Var, Expr>> bound;
    const auto bind = [&](Expr value) -> Expr {
      facts_.define(bound.emplace_back(out_.var("index", value.type()), value).first, value);
      return bound.back().first;
    };
    const Expr index = repeatable(load.indices()[0], bind);
    Expr written = out_.expr(true);
    for_each_run(tensor, index, [&](const Place& place, std::int64_t size) {
      written = written && is_written(place, size);
    });
    Expr value = checks_.that(written, unwritten(tensor), out_.load(tensor, {index}));
    for (const auto& [var, bound_value] : bound) value = out_.let(var, bound_value, value);
    return value;
  }

  Outcome rewrite_store(TensorStore store) {
    const Var tensor = store.dest();
    if (!is_watched(tensor)) return Outcome::Keep;
    const auto bind = [&](Expr value) -> Expr {
      const Var var = out_.bind("stored", value);
      facts_.define(var, value);
      return var;
    };
    // The value may read what is about to be marked.
    const Expr value = facts_.reads_memory(store.value()) ? bind(store.value()) : store.value();
    const Expr index = repeatable(store.indices()[0], bind);
    for_each_run(tensor, index,
                 [&](const Place& place, std::int64_t size) { mark_written(place, size); });
    out_.store(tensor, {index}, value);
    return Outcome::Replaced;
  }

  /// What PTX does with a result's earlier value is unknown, so only its writes count.
  Outcome mark_results(Evaluate statement) {
    // An index may read what the instruction overwrites, and an input what is about to be marked.
    std::vector<std::pair<Place, int>> written;
    for (const Expr address : results_of(statement.value())) {
      std::optional<Place> place = place_of(address);
      if (!place) continue;
      const int size = size_of(address.type().to<PtrType>().element_type().prim());
      if (!place->offset.is<IntImm>()) place->offset = out_.bind("offset", within(*place, size));
      written.emplace_back(*place, size);
    }
    rewriter_.append(statement);
    for (const auto& [place, size] : written) mark_written(place, size);
    return Outcome::Replaced;
  }

  /// An instruction reads and writes as many registers as its row says. One that can accumulate
  /// reads its result only if it does.
  Outcome rewrite_instruction(Evaluate statement) {
    const auto call = statement.value().as<Call>();
    const Operator* row = call ? out_.operators().find(call->op_name()) : nullptr;
    if (row == nullptr) return Outcome::Keep;
    if (row->name == op::kAsm) return mark_results(statement);
    const std::optional<std::size_t> accum = row->position("accum");
    for (const bool writes : {false, true}) {
      for (std::size_t i = 0; i < row->parameters.size(); ++i) {
        const Parameter& parameter = row->parameters[i];
        const auto place = parameter.count ? place_of(call->args()[i]) : std::nullopt;
        if (!place || parameter.accepts == (writes ? Accepts::RegistersIn : Accepts::RegistersOut))
          continue;
        const std::int64_t size = parameter.count(call->args()) * size_of(uint32);
        if (writes) {
          mark_written(*place, size);
          continue;
        }
        const bool optional = accum && parameter.accepts == Accepts::RegistersInOut;
        const Expr written = is_written(*place, size);
        checks_.require(optional ? !call->args()[*accum] || written : written,
                        unwritten(place->allocation.tensor));
      }
    }
    return Outcome::Keep;
  }

  const Function& function_;
  Rewriter rewriter_;
  Builder& out_;
  Facts& facts_;
  Checks checks_;
  Simplifier simplify_;
  /// These two are indexed by the ids of the input function.
  std::vector<Uses> uses_;
  std::unordered_set<std::uint32_t> untracked_;
  int unit_bits_;
  std::unordered_map<std::uint32_t, Place> places_;
  std::optional<Var> all_shared_;
};

}  // namespace

Result<Function> check_memory(const Function& function, const Context& context) {
  return MemoryChecker(function, context).run();
}

}  // namespace flatir::passes
