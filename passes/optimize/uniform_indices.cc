// The indices of the warp and of the block are used all through a kernel. Held in a register of
// each thread, they take room from its data, and a kernel that fills its registers then spills.
//
// - ptxas cannot see that `threadIdx.x / 32` is one number for a whole warp, but it knows that of a
//   shuffle's result, and keeps what follows from it in uniform registers.
// - The block's index is read again at each use. Otherwise ptxas joins the loops that start from
//   it, one for each role of a warp, into one long-lived register.
//
// Kernels written in PTX count on both, because Apache TVM does them.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/builtins.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <unordered_map>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kWarp = 32;

/// If this divides the thread's index by whole warps, by how many.
std::optional<std::int64_t> warps_dividing(Binary division) {
  if (division.op() != BinaryOp::Div && division.op() != BinaryOp::FloorDiv) return std::nullopt;
  const std::optional<Call> index = as_call(division.a(), op::kThreadIdx);
  const std::int64_t threads = division.b().as_int().value_or(0);
  if (!index || index->args()[0].to<StringImm>().value() != "x" || threads <= 0 ||
      threads % kWarp != 0) {
    return std::nullopt;
  }
  return threads / kWarp;
}

/// How many warps lie along x, if they are whole and the kernel asks for their index.
std::optional<std::int64_t> indexed_warps(const Function& kernel) {
  const std::vector<std::int64_t> block = kernel.attrs().integers(attr::kBlock);
  if (block.empty() || block[0] <= 0 || block[0] % kWarp != 0 ||
      !kernel.has<Binary>([](Binary node) { return warps_dividing(node).has_value(); })) {
    return std::nullopt;
  }
  return block[0] / kWarp;
}

void shuffle_warp_index(Rewriter& rewriter, std::int64_t count) {
  Builder& out = rewriter.out();
  const Expr of_thread = out.binary(BinaryOp::Div, out.call(op::kThreadIdx, {"x"}), kWarp);
  const Var warp = out.bind("warp", out.call("tirx.cuda.shfl", {of_thread, 0}));
  // The shuffle hides the index's range from NVRTC.
  out.evaluate(out.call("tirx.cuda.assume", {out.cast(warp, uint32) < count}));
  rewriter.on([warp](Builder& out, Binary node) -> std::optional<Expr> {
    const std::optional<std::int64_t> warps = warps_dividing(node);
    if (!warps) return std::nullopt;
    if (*warps == 1) return warp;
    return out.cast(out.binary(BinaryOp::Div, out.cast(warp, uint32), *warps), int32);
  });
}

}  // namespace

Result<Function> uniform_indices(const Function& function, const Context& context) {
  if (!function.is_kernel() || !uses_operator(function, op::kAsm)) return function;
  Rewriter rewriter(function, context);
  // By the id of the variable. Its binding stays, since a type may name it.
  std::unordered_map<std::uint32_t, Call> block_indices;
  rewriter.on([&](Rewriter&, Bind bind) {
    if (const auto index = as_call(bind.value(), op::kBlockIdx))
      block_indices.emplace(bind.var().id(), *index);
    return Outcome::Keep;
  });
  rewriter.on([&](Rewriter&, Var var) {
    const auto index = block_indices.find(var.id());
    return index != block_indices.end() ? std::optional(rewriter(index->second)) : std::nullopt;
  });
  rewriter.start();
  if (const auto warps = indexed_warps(function)) shuffle_warp_index(rewriter, *warps);
  rewriter.emit(function.body());
  return rewriter.finish();
}

}  // namespace flatir::passes
