#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>
#include <flatir/passes/tile/tile.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

/// The three strings are lists of words.
struct Lowering {
  std::string_view ops;
  /// What `dispatch=` calls it, and then upstream's other names for that.
  std::string_view names;
  Result<> (*lower)(Tile&);
  Archs archs{};
  /// The attributes that it understands, beside the scope and the dispatch.
  std::string_view options{};

  [[nodiscard]] std::string_view name() const { return names.substr(0, names.find(' ')); }
};

bool lists(std::string_view words, std::string_view word) {
  for (std::size_t start = 0, end = 0; start < words.size(); start = end + 1) {
    end = std::min(words.find(' ', start), words.size());
    if (words.substr(start, end - start) == word) return true;
  }
  return false;
}

constexpr Archs kHopperOn{Arch::Sm90a};
constexpr Archs kHopper{Arch::Sm90a, Arch::Sm90a};
constexpr Archs kBlackwell{Arch::Sm100a, Arch::Sm100a};

constexpr std::string_view kElementwise =
    "copy cast fill zero add sub mul fdiv maximum minimum fma exp exp2 log2 sqrt tanh reciprocal "
    "silu";

/// The first that applies is used.
constexpr auto kLowerings = std::to_array<Lowering>({
    {kElementwise, "vec_auto", lower_by_threads, {}, "clip padding compute squeeze"},
    {"copy", "ldmatrix ldstmatrix", lower_ldmatrix},
    {"copy", "stmatrix ldstmatrix", lower_stmatrix, kHopperOn},
    {kElementwise, "fragment", lower_by_fragments, {}, "clip padding compute squeeze"},
    {"sum max min", "fragment", lower_fragment_reduction, {}, "compute"},
    {"sum max min", "memory", lower_memory_reduction, {}, "compute"},
    {"copy_async", "cp.async ldgsts", lower_cp_async, {}, "clip"},
    {"copy_async", "tma tma_auto tma_explicit", lower_tma, kHopperOn,
     "mbar cta_mask cta_group clip cache_hint prefetch_tensormap"},
    {"copy_async", "tmem<->local", lower_tmem_copy, kBlackwell},
    {"gemm", "mma.sync mma.m16n8k*", lower_mma_sync},
    {"gemm_async", "wgmma", lower_wgmma, kHopper},
    {"gemm_async", "tcgen05", lower_tcgen05_gemm, kBlackwell, "cta_group"},
});

Result<SeqStmt> attempt(const Lowering& lowering, Tile& tile) {
  for (const StringImm key : tile.call.attrs().keys()) {
    if (key.value() != attr::kScope && key.value() != attr::kDispatch &&
        !lists(lowering.options, key.value())) {
      return refuse("it has no option `{}`", key.value());
    }
  }
  tile.slices.clear();
  Result<> lowered;
  const SeqStmt body = tile.out.body([&] { lowered = lowering.lower(tile); });
  TRY(std::move(lowered));
  return body;
}

Result<> dispatch(Tile tile, Arch arch) {
  const std::optional<std::string_view> wanted = tile.call.attrs().string(attr::kDispatch);
  Diagnostic failure = refuse("no lowering fits this {} at {} scope", tile.name(), tile.scope());
  std::string others;
  for (const Lowering& lowering : kLowerings) {
    if (!lists(lowering.ops, tile.name())) continue;
    if (wanted && !lists(lowering.names, *wanted)) {
      others += fmt::format("{}\"{}\"", others.empty() ? "" : ", ", lowering.name());
      continue;
    }
    Result<SeqStmt> body = attempt(lowering, tile);
    if (body && lowering.archs.contains(arch)) {
      TRY(enforce_rules(tile));
      tile.out.emit(*body);
      return {};
    }
    if (body) failure.code = Code::Architecture;
    failure.notes.push_back(
        fmt::format("\"{}\": {}", lowering.name(),
                    body ? fmt::format("it needs {}, and the target is {}",
                                       to_string(lowering.archs.oldest), to_string(arch))
                         : body.error().message));
  }
  if (wanted && failure.notes.empty())
    failure.notes.push_back(fmt::format("there is no dispatch \"{}\"", *wanted));
  if (!others.empty()) failure.hint = "other dispatches are " + others;
  return failure;
}

/// A lowering may use an operand any number of times, or while the operation changes memory.
Call with_stable_operands(Rewriter& rewriter, Call call) {
  Builder& out = rewriter.out();
  const std::function<Node(Node, const FieldInfo&)> stabilize = [&](Node child,
                                                                    const FieldInfo&) -> Node {
    const auto expr = child.as<Expr>();
    if (!expr || !rewriter.facts().reads_memory(*expr)) return child;
    if (expr->is<TensorRegion>() || expr->is<Dict>())
      return out.remake(child, expr->type(), stabilize);
    const Var var = out.var("operand", expr->type());
    rewriter.append(out.make<Bind>(var, *expr));
    return var;
  };
  return out.remake(call, call.type(), stabilize).to<Call>();
}

Result<Function> lower_tiles(const Function& function, const Context& context, bool checks) {
  const auto in_tmem = [](TensorType type) { return type.scope() == MemoryScope::Tmem; };
  if (!uses_operator(function, op::kTilePrefix) && !function.has<TensorType>(in_tmem))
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
  KernelTiles kernel{.checks = checks};

  rewriter.on([&](Rewriter&, RegionStmt region) {
    if (region.op().name() != op::kDeviceEntry) return Outcome::Keep;
    Builder& out = rewriter.out();
    kernel = {.first_device_id = out.var("", out.void_type()).id(), .checks = checks};
    const RegionStmt lowered = rewriter.rebuild(region);
    const KernelTiles made = std::exchange(kernel, {.checks = checks});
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

  // No instruction but a tile's can reach tensor memory, so its tensors become their addresses.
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
    if (kernel.first_device_id == 0 && !function.is_kernel() && call->attrs().find(attr::kScope))
      return Outcome::Keep;
    Result<> lowered =
        dispatch({out, facts, with_stable_operands(rewriter, *call), kernel}, context.arch);
    if (!lowered) out.fail(std::move(lowered).error());
    return Outcome::Replaced;
  });
  return rewriter.run();
}

}  // namespace

Result<Function> dispatch_tiles(const Function& function, const Context& context) {
  return lower_tiles(function, context, /*checks=*/false);
}

Result<Function> dispatch_checked_tiles(const Function& function, const Context& context) {
  return lower_tiles(function, context, /*checks=*/true);
}

}  // namespace flatir::passes
