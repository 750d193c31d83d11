// Refuses a kernel that is certain to fault. It follows a few threads through what they are sure to
// execute, computing the integers that depend only on constants and on who the thread is. So it
// never refuses a kernel that is right, and whatever it cannot tell is left to `--check`.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/tile/tile.h>
#include <flatir/support/c_names.h>

#include <algorithm>
#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

using Known = std::optional<Value>;
using Extents = std::optional<std::array<std::int64_t, 3>>;

Extents constant_extents(const Operands& given) {
  std::array<std::int64_t, 3> extents{1, 1, 1};
  for (std::size_t axis = 0; axis < given.size(); ++axis) {
    const Expr* extent = given[axis].expr();
    extents[axis] = extent != nullptr ? extent->as_int().value_or(0) : 1;
    if (extents[axis] < 1 || extents[axis] > INT32_MAX) return std::nullopt;
  }
  return extents;
}

std::optional<Call> as_tile_call(Node node) {
  const auto call = node.as<Call>();
  return call && call->op_name().starts_with(op::kTilePrefix) ? call : std::nullopt;
}

/// Whether it is code of the user's own that may end the thread, as PTX's `exit` and `ret` do.
bool may_exit(Node node) {
  const std::optional<Asm> assembly = Asm::of(node);
  const std::optional<FuncCall> snippet = FuncCall::of(node);
  const std::string_view text = assembly ? assembly->text : snippet ? snippet->source : "";
  for (const auto* start = text.begin(); start != text.end();) {
    const auto* end = std::find_if_not(start, text.end(), is_in_c_name);
    if (const std::string_view word(start, end); word == "exit" || word == "ret") return true;
    start = std::find_if(end, text.end(), is_in_c_name);
  }
  return false;
}

struct Thread {
  Extents grid;
  Extents block;
  std::int64_t rank = 0;
  /// Whether it is in the last block and takes the last iteration of each loop, or else the first.
  bool at_end = false;
};

/// What a thread does at a tile operation: it skips it, or reaches it with these slice bounds.
struct Arrival {
  Call operation;
  std::optional<std::vector<Known>> bounds;
};

class Trace {
 public:
  Trace(const Thread& thread, SeqStmt kernel) : thread_(thread) { follow(kernel); }

  [[nodiscard]] const std::optional<Diagnostic>& fault() const { return fault_; }
  /// By the id of the operation.
  [[nodiscard]] const std::map<std::uint32_t, Arrival>& arrivals() const { return arrivals_; }

 private:
  /// After a statement the thread goes on, certainly jumps, or may have jumped.
  enum class Flow : std::uint8_t { Next, Jumps, Unsure };

  void fail(Diagnostic diagnostic, Node at) {
    if (fault_) return;
    fault_ = std::move(diagnostic).or_at(at.location());
    if (thread_.rank != 0)
      fault_->notes.push_back(fmt::format("thread {} of the block gets here", thread_.rank));
  }

  // ---- Statements ----

  /// Accounts for code that may or may not run, without following it.
  Flow skim(Node node) {
    bool returns = false;
    walk(node, [&](Node inner) {
      if (inner.is<Var>()) unwritten_.erase(inner.id());
      returns = returns || inner.is<Return>() || may_exit(inner);
    });
    return returns || leaves_early(node) ? Flow::Unsure : Flow::Next;
  }

  void pass_by(Node node) {
    walk(node, [&](Node inner) {
      if (const auto call = as_tile_call(inner)) arrivals_.emplace(call->id(), Arrival{*call});
    });
  }

  Flow follow(Stmt stmt) {
    if (stmt.is<OneOf<Bind, TensorStore, Evaluate>>() && any_of<Call>(stmt, may_exit))
      return skim(stmt);
    return match(
        stmt,
        [&](SeqStmt body) {
          Flow flow = Flow::Next;
          for (const Stmt next : body.seq()) {
            if (flow == Flow::Jumps) pass_by(next);
            if (flow == Flow::Next && !fault_) flow = follow(next);
          }
          return flow;
        },
        [&](Bind bind) {
          if (copies_unwritten(bind.value(), bind.var())) return Flow::Next;
          define(bind.var(), value(bind.value()));
          if (as_call(bind.value(), op::kAllocTensor) &&
              bind.var().tensor_type().scope() == MemoryScope::Local) {
            unwritten_.insert_or_assign(bind.var().id(), std::nullopt);
          }
          return Flow::Next;
        },
        [&](TensorStore store) {
          const TensorType dest = store.dest().tensor_type();
          const bool is_scalar = dest.scope() == MemoryScope::Local && dest.shape().size() == 1 &&
                                 dest.shape()[0].as_int() == 1 && store.indices()[0].as_int() == 0;
          if (is_scalar && copies_unwritten(store.value(), store.dest())) return Flow::Next;
          value(store.value());
          access(store, store.dest(), store.indices());
          unwritten_.erase(store.dest().id());
          return Flow::Next;
        },
        [&](Evaluate statement) {
          value(statement.value());
          return Flow::Next;
        },
        [&](If branch) {
          const Known condition = value(branch.condition());
          if (!condition) return skim(branch);
          std::array cases{branch.else_case(), std::optional(branch.then_case())};
          if (const auto& other = cases[condition->bits ^ 1]) pass_by(*other);
          return cases[condition->bits] ? follow(*cases[condition->bits]) : Flow::Next;
        },
        [&](For loop) { return follow_loop(loop); }, [&](While loop) { return skim(loop); },
        [&](AssertStmt check) {
          return value(check.condition()) == Value::from_bool(false) ? Flow::Unsure : Flow::Next;
        },
        [&](RegionStmt region) { return skim(region); }, [](Break) { return Flow::Jumps; },
        [](Continue) { return Flow::Jumps; }, [](Return) { return Flow::Jumps; });
  }

  Flow follow_loop(For loop) {
    const std::optional<Wide> begin = integer(loop.begin());
    const std::optional<Wide> end = integer(loop.end());
    const std::optional<Wide> step = integer(loop.step());
    if (step && *step < 1)
      fail(error(Code::Fault, "a loop's step is {}, which is below 1", *step), loop);
    if (fault_ || !begin || !end || !step) return skim(loop);
    if (*begin >= *end) {
      pass_by(loop);
      return Flow::Next;
    }
    const bool takes_last = thread_.at_end && skim(loop.body()) == Flow::Next;
    const Wide index = takes_last ? *end - 1 - ((*end - 1 - *begin) % *step) : *begin;
    define(loop.var(), Value::from_integer(loop.var().dtype(), index));
    follow(loop.body());
    return skim(loop);
  }

  // ---- Expressions ----

  void define(Var var, Known known) {
    if (known) values_.insert_or_assign(var.id(), *known);
  }

  std::optional<Wide> integer(Expr expr) {
    const Known known = value(expr);
    return known ? std::optional(known->integer()) : std::nullopt;
  }

  /// Of a scalar integer or bool.
  Known value(Expr expr) {
    return match(
        expr, [](IntImm imm) -> Known { return imm.value(); },
        [&](Var var) -> Known {
          if (var.is_tensor()) unwritten_.erase(var.id());
          read(var, var);
          const auto known = values_.find(var.id());
          return known != values_.end() ? Known(known->second) : std::nullopt;
        },
        [&](Binary binary) { return value_of(binary); },
        [&](Unary unary) -> Known {
          const Known a = value(unary.a());
          return a ? Known(evaluate(unary.op(), *a)) : std::nullopt;
        },
        [&](Cast conversion) -> Known {
          const Known a = value(conversion.value());
          return a && !expr.dtype().is_float() ? Known(cast(*a, expr.dtype())) : std::nullopt;
        },
        [&](Select select) {
          return choose(select.condition(), select.true_value(), select.false_value());
        },
        [&](Let let) {
          define(let.var(), value(let.value()));
          return value(let.body());
        },
        [&](TensorLoad load) -> Known {
          access(load, load.source(), load.indices());
          read(load, load.source());
          return std::nullopt;
        },
        [&](Call call) { return value_of(call); },
        [&](OneOf<FloatImm, Ramp, Broadcast, Shuffle, Tuple, TupleGetItem, Descriptive> other)
            -> Known {
          skim(other);
          return std::nullopt;
        });
  }

  Known choose(Expr condition, Expr if_true, Expr if_false) {
    const Known chosen = value(condition);
    if (chosen) return value(chosen->bits != 0 ? if_true : if_false);
    skim(if_true);
    skim(if_false);
    return std::nullopt;
  }

  Known value_of(Binary binary) {
    using enum BinaryOp;
    const BinaryOp op = binary.op();
    const Known a = value(binary.a());
    if (op == And || op == Or) {
      if (a) return (a->bits != 0) == (op == And) ? value(binary.b()) : a;
      skim(binary.b());
      return std::nullopt;
    }
    const Known b = value(binary.b());
    // A bad divisor or shift is a fault whatever it applies to.
    if (!b || (!a && (op == Add || op == Sub || op == Mul))) return std::nullopt;
    Result<Value> result = evaluate(op, a.value_or(Value::from_integer(b->type, 0)), *b);
    if (result) return a && !fault_ ? Known(*result) : std::nullopt;
    fail(std::move(result).error(), binary);
    return std::nullopt;
  }

  Known value_of(Call call) {
    const std::string_view name = call.op_name();
    const List<Expr> args = call.args();
    if (name == op::kIfThenElse) return choose(args[0], args[1], args[2]);
    if (name == op::kCheckedThat) {
      if (value(args[0]) == Value::from_bool(false)) fail(failure_of(call), call);
      return value(args[2]);
    }
    if (const std::optional<std::int64_t> index = thread_index(call))
      return Value::from_integer(int32, *index);
    if (as_tile_call(call)) {
      arrive(call);
    } else if (is_warp_shuffle(call) || name == op::kAsm) {
      // A shuffle may discard this lane's operand, and PTX half of a pair, so a fault in it is not
      // certain to matter.
      skim(call);
    } else {
      for (const Expr arg : args) value(arg);
    }
    return std::nullopt;
  }

  [[nodiscard]] std::optional<std::int64_t> thread_index(Call call) const {
    const std::string_view name = call.op_name();
    if (name == op::kThreadRank) return thread_.rank;
    if (name != op::kThreadIdx && name != op::kBlockIdx) return std::nullopt;
    const std::size_t axis = call.args()[0].to<StringImm>().value()[0] - 'x';
    if (name == op::kBlockIdx)
      return thread_.at_end && thread_.grid ? (*thread_.grid)[axis] - 1 : 0;
    const auto [x, y, z] = thread_.block.value_or(std::array<std::int64_t, 3>{1, 1, 1});
    return std::array{thread_.rank % x, thread_.rank / x % y, thread_.rank / x / y}[axis];
  }

  // ---- Memory ----

  /// A copy of what nothing wrote does no harm until it is used.
  bool copies_unwritten(Expr value, Var copy) {
    const auto load = value.as<TensorLoad>();
    const auto source = load ? unwritten_.find(load->source().id()) : unwritten_.end();
    if (source == unwritten_.end()) return false;
    const TensorLoad first_read = source->second.value_or(*load);
    access(*load, load->source(), load->indices());
    unwritten_.insert_or_assign(copy.id(), first_read);
    return true;
  }

  void read(Node reader, Var tensor) {
    const auto found = unwritten_.find(tensor.id());
    if (found == unwritten_.end()) return;
    if (const std::optional<TensorLoad> first_read = found->second) {
      reader = *first_read;
      tensor = first_read->source();
    }
    fail(error(Code::Fault, "this reads an element of `{}` that nothing wrote", tensor.name())
             .at(reader.location())
             .help(tensor.tensor_type().static_shape() == std::vector<std::int64_t>{1}
                       ? "each thread has its own. Apache TVM prints a shared scalar as if it were "
                         "local; declare that with T.shared_scalar"
                       : ""),
         reader);
  }

  bool is_outside(Wide first, Wide last, Expr extent) {
    const std::optional<Wide> whole = integer(extent);
    return std::min(first, last) < 0 || (whole && std::max(first, last) >= *whole);
  }

  void access(Node node, Var tensor, List<Expr> indices) {
    for (std::size_t axis = 0; axis < indices.size(); ++axis) {
      const auto ramp = indices[axis].as<Ramp>();
      const std::optional<Wide> first = integer(ramp ? ramp->base() : indices[axis]);
      const Wide reach = ramp ? integer(ramp->stride()).value_or(0) * (ramp->dtype().lanes - 1) : 0;
      if (first && is_outside(*first, *first + reach, tensor.tensor_type().shape()[axis])) {
        fail(error(Code::Fault, "an index is outside `{}`", tensor.name())
                 .at(node.location(), fmt::format("it is {} on axis {}", *first, axis)),
             node);
      }
    }
  }

  void arrive(Call operation) {
    // Which lowering is taken is not known yet, and those of an asynchronous copy may clip.
    const bool clips = operation.attrs().find("clip") || operation.op_name() == op::kTileCopyAsync;
    const List<Expr> args = operation.args();
    std::vector<Known> bounds;
    for (std::size_t i = args.size(); i-- > 0;) {
      const auto slice = args[i].as<TensorRegion>();
      if (!slice) {
        value(args[i]);
        continue;
      }
      const Var tensor = slice->source();
      bool has_elements = true;
      std::optional<std::size_t> leaves;
      for (std::size_t axis = 0; axis < slice->begins().size(); ++axis) {
        const Known begin = bounds.emplace_back(value(slice->begins()[axis]));
        const Known extent = bounds.emplace_back(value(slice->extents()[axis]));
        has_elements = has_elements && extent && extent->integer() > 0;
        if (has_elements && begin &&
            is_outside(begin->integer(), begin->integer() + extent->integer() - 1,
                       tensor.tensor_type().shape()[axis])) {
          leaves = axis;
        }
      }
      if (leaves && has_elements && !(clips && tensor.tensor_type().scope() == MemoryScope::Global))
        fail(Diagnostic(Code::Fault, leaves_tensor(tensor, *leaves)), operation);
      // The first thread reads some of every source, but a product may ignore its C.
      if (i > 0 && has_elements && thread_.rank == 0 && !operation.attrs().find("clip") &&
          operation.op_name() != op::kTileGemm) {
        read(operation, tensor);
      }
      if (i == 0) unwritten_.erase(tensor.id());
    }
    arrivals_.emplace(operation.id(), Arrival{operation, std::move(bounds)});
  }

  Thread thread_;
  std::unordered_map<std::uint32_t, Value> values_;
  /// The locals that certainly hold nothing yet, and copies of them with the load that made each.
  std::unordered_map<std::uint32_t, std::optional<TensorLoad>> unwritten_;
  std::map<std::uint32_t, Arrival> arrivals_;
  std::optional<Diagnostic> fault_;
};

/// Compares what the first thread does at each tile operation with what another in its scope does.
Result<> check_together(const Trace& first, const Trace& other, std::int64_t rank) {
  for (const auto& [id, own] : other.arrivals()) {
    const auto theirs = first.arrivals().find(id);
    const Scope scope = scope_of(own.operation);
    if (theirs == first.arrivals().end() || rank >= threads_in(scope).value_or(INT64_MAX)) continue;
    const auto& expected = theirs->second.bounds;
    if (expected.has_value() != own.bounds.has_value()) {
      return error(Code::Fault, "every thread of the {} must reach this tile operation",
                   to_string(scope))
          .at(own.operation.location(), fmt::format("thread {} does, and thread {} does not",
                                                    expected ? 0 : rank, expected ? rank : 0))
          .help("move it out of the branch, or give it a narrower scope");
    }
    for (std::size_t i = 0; expected && i < expected->size(); ++i) {
      const Known a = (*expected)[i];
      const Known b = (*own.bounds)[i];
      if (!a || !b || a == b) continue;
      return error(Code::Fault, "the operands of this tile operation differ within the {}",
                   to_string(scope))
          .at(own.operation.location(),
              fmt::format("a bound of a slice is {} in thread 0, and {} in thread {}",
                          to_string(*a), to_string(*b), rank))
          .help("give all threads one slice, or have each work alone, as in Tx.copy");
    }
  }
  return {};
}

Result<> check_kernel(RegionStmt region) {
  const LaunchConfig launch = LaunchConfig::of(region);
  const auto is_zero = [](const Operand& extent) {
    return extent.expr() != nullptr && extent.expr()->as_int() == 0;
  };
  if (std::ranges::any_of(launch.grid, is_zero)) return {};
  Thread thread{constant_extents(launch.grid), constant_extents(launch.block)};
  const Trace first(thread, region.body());
  if (first.fault()) return *first.fault();

  const auto [x, y, z] = thread.block.value_or(std::array<std::int64_t, 3>{1, 1, 1});
  const auto last = static_cast<std::int64_t>(std::min<Wide>(Wide{x} * y * z, 1024) - 1);
  // The last thread of the first warp, of the first warpgroup and of the block.
  for (const std::int64_t rank : {std::int64_t{31}, std::int64_t{127}, last}) {
    if (std::exchange(thread.rank, std::min(rank, last)) == last) break;
    const Trace other(thread, region.body());
    TRY(check_together(first, other, thread.rank));
    if (other.fault()) return *other.fault();
  }
  thread.at_end = true;
  const Trace final(thread, region.body());
  return final.fault() ? Result<>(*final.fault()) : Result<>();
}

}  // namespace

Result<Function> refuse_evident_faults(const Function& function, const Context& context) {
  if (!uses_operator(function, op::kDeviceEntry)) return function;
  const Function guarded = TRY(index_checked_fragments(function, context));
  for (std::size_t id = 0; id < guarded.tree().size(); ++id) {
    const auto region = guarded.tree()[id].as<RegionStmt>();
    if (region && region->op().name() == op::kDeviceEntry) TRY(check_kernel(*region));
  }
  return function;
}

}  // namespace flatir::passes
