#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/output.h>
#include <flatir/passes/analysis/divergence.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>
#include <flatir/passes/tile/tile.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

bool lists(const std::vector<std::string>& words, std::string_view word) {
  return std::ranges::count(words, word) != 0;
}

Result<SeqStmt> attempt(const Lowering& lowering, Tile& tile) {
  for (const StringImm key : tile.call.attrs().keys()) {
    if (key.value() != attr::kScope && key.value() != attr::kDispatch &&
        !lists(lowering.options, key.value())) {
      return refuse("it has no option `{}`", key.value());
    }
  }
  if (lowering.scope && lowering.scope != tile.scope()) {
    return refuse("{} it, not a {}",
                  lowering.scope == Scope::Thread
                      ? "one thread issues"
                      : fmt::format("a {} does", to_string(*lowering.scope)),
                  to_string(tile.scope()));
  }
  Result<> lowered;
  const SeqStmt body = tile.out.body([&] { lowered = lowering.lower(tile); });
  TRY(std::move(lowered));
  return body;
}

Result<> dispatch(const Tile& operation, const Context& context) {
  const Lowerings& lowerings =
      context.lowerings != nullptr ? *context.lowerings : Lowerings::builtin();
  const std::optional<std::string_view> wanted = operation.call.attrs().string(attr::kDispatch);
  Diagnostic failure = refuse("no lowering fits this {} at {} scope", operation.name(),
                              to_string(operation.scope()));
  std::vector<std::string_view> others;
  for (const Lowering& lowering : lowerings.all()) {
    if (!lists(lowering.operators, operation.call.op_name()) || (lowering.only_by_name && !wanted))
      continue;
    if (wanted && lowering.name != *wanted && !lists(lowering.aliases, *wanted)) {
      others.push_back(lowering.name);
      continue;
    }
    Tile tile = operation;
    Result<SeqStmt> body = attempt(lowering, tile);
    if (body && lowering.archs.contains(context.arch)) {
      TRY(enforce_rules(tile));
      tile.out.emit(*body);
      return {};
    }
    if (body) failure.code = Code::Architecture;
    failure.notes.push_back(
        fmt::format("\"{}\": {}", lowering.name,
                    body ? fmt::format("it needs {}, and the target is {}",
                                       to_string(lowering.archs), to_string(context.arch))
                         : body.error().message));
  }
  if (wanted && failure.notes.empty())
    failure.notes.push_back(fmt::format("there is no dispatch \"{}\"", *wanted));
  if (!others.empty())
    failure.hint = fmt::format("other dispatches are \"{}\"", fmt::join(others, "\", \""));
  return failure;
}

/// Binds each operand that reads memory to a variable. A lowering may use an operand many times,
/// also after it has begun to write the destination.
Call with_stable_operands(Rewriter& rewriter, Call call) {
  Builder& out = rewriter.out();
  const std::function<Node(Node, const FieldInfo&)> stabilize = [&](Node child,
                                                                    const FieldInfo&) -> Node {
    const auto expr = child.as<Expr>();
    if (!expr || expr->is<Lambda>() || !rewriter.facts().reads_memory(*expr)) return child;
    if (expr->is<TensorRegion>() || expr->is<Dict>() || expr->is<Tuple>())
      return out.remake(child, expr->type(), stabilize);
    const Var var = out.var("operand", expr->type());
    rewriter.append(out.make<Bind>(var, *expr));
    return var;
  };
  return out.remake(call, call.type(), stabilize).to<Call>();
}

bool is_compound_print(Call call) {
  return call.op_name() == op::kPrint && !std::ranges::all_of(call.args(), is_text_or_scalar);
}

Result<Function> lower_tiles(const Function& function, const Context& context, bool checks) {
  const auto in_tmem = [](TensorType type) { return type.scope() == MemoryScope::Tmem; };
  const bool prints = function.has<Call>(is_compound_print);
  if (!uses_operator(function, op::kTilePrefix) && !function.has<TensorType>(in_tmem) && !prints)
    return function;
  for (std::size_t id = 0; id < function.tree().size(); ++id) {
    const Node node = function.tree()[id];
    if ((node.is<TensorLoad>() || node.is<TensorStore>()) &&
        in_tmem(node.child<Var>(0).tensor_type())) {
      return error(Code::Unsupported, "tensor memory has no elements that a thread can index")
          .at(node.location())
          .help("move a slice to or from registers with Tx.wg.copy_async");
    }
  }

  Rewriter rewriter(function, context);
  Facts& facts = rewriter.facts();
  Tile::Kernel kernel{.checks = checks};
  std::unordered_set<std::uint32_t> host_tensors;

  rewriter.on([&](Rewriter&, RegionStmt region) {
    if (region.op().name() != op::kDeviceEntry) return Outcome::Keep;
    Builder& out = rewriter.out();
    kernel = {.host_tensors = &host_tensors, .checks = checks};
    const RegionStmt lowered = rewriter.rebuild(region);
    const Tile::Kernel made = std::exchange(kernel, {.checks = checks});
    for (const auto& [key, map] : made.tensor_maps) rewriter.append(map);
    if (made.prefetched.empty()) {
      rewriter.append(lowered);
      return Outcome::Replaced;
    }
    device_entry(out, LaunchConfig::of(lowered), [&] {
      out.if_scope(out.call(op::kThreadRank) == 0, [&] {
        for (const auto& [id, map] : made.prefetched)
          out.evaluate(out.call("tirx.ptx.prefetch_tensormap", {map}));
      });
      out.emit(lowered.body());
    });
    return Outcome::Replaced;
  });

  const auto alignments = needed_alignments(function, *context.operators);
  rewriter.on([&](Rewriter&, Bind bind) {
    const auto needed = alignments.find(bind.var().id());
    if (needed == alignments.end()) return Outcome::Keep;
    Builder& out = rewriter.out();
    const Type type = out.aligned(rewriter(bind.var().type()).to<TensorType>(), needed->second);
    const Var aligned = out.var(bind.var().name(), type);
    rewriter.append(out.make<Bind>(aligned, out.call(op::kAllocTensor, {}, {}, {type})));
    rewriter.substitute(bind.var(), aligned);
    return Outcome::Replaced;
  });

  rewriter.on([&](Builder&, Bind bind) {
    if (kernel.host_tensors == nullptr) host_tensors.insert(bind.var().id());
    return Outcome::Keep;
  });
  // Only tile operations can access tensor memory, so a tensor there is replaced by its address.
  rewriter.on([&](Builder& out, Bind bind) {
    const auto view = as_call(bind.value(), op::kDeclTensor);
    if (!view || !in_tmem(bind.var().tensor_type())) return Outcome::Keep;
    kernel.tmem_addresses[bind.var().id()] = out.bind(bind.var().name(), view->args()[0]);
    return Outcome::Replaced;
  });
  rewriter.on([&](Builder& out, Evaluate statement) {
    const auto call = statement.value().as<Call>();
    if (!call || !call->op_name().starts_with(op::kTilePrefix)) return Outcome::Keep;
    // Outside a kernel, the scope's threads are unknown. Its callers have inlined such a function.
    if (kernel.host_tensors == nullptr && !function.is_kernel() && call->attrs().find(attr::kScope))
      return Outcome::Keep;
    Result<> lowered =
        dispatch({out, facts, with_stable_operands(rewriter, *call), kernel}, context);
    if (!lowered) out.fail(std::move(lowered).error());
    return Outcome::Replaced;
  });
  const std::vector<bool> by_whole_block =
      prints ? reached_by_whole_block(function, *context.operators) : std::vector<bool>();
  rewriter.on([&](Rewriter&, Evaluate statement) {
    const auto call = statement.value().as<Call>();
    if (!call || !is_compound_print(*call)) return Outcome::Keep;
    const bool in_kernel = kernel.host_tensors != nullptr || function.is_kernel();
    Tile tile(rewriter.out(), facts, with_stable_operands(rewriter, rewriter.rebuild(*call)),
              kernel);
    Result<> lowered = lower_print(tile, !in_kernel                       ? Printers::Alone
                                         : by_whole_block[statement.id()] ? Printers::WholeBlock
                                                                          : Printers::SomeThreads);
    if (!lowered) rewriter.out().fail(std::move(lowered).error());
    return Outcome::Replaced;
  });
  rewriter.start();
  for (const Var param : function.params()) host_tensors.insert(rewriter(param).id());
  rewriter.emit(function.body());
  return rewriter.finish();
}

}  // namespace

Result<Function> dispatch_tiles(const Function& function, const Context& context) {
  return lower_tiles(function, context, /*checks=*/false);
}

Result<Function> dispatch_checked_tiles(const Function& function, const Context& context) {
  return lower_tiles(function, context, /*checks=*/true);
}

}  // namespace flatir::passes
