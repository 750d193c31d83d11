// ptxas cannot see that `threadIdx.x / 32` is one number for a whole warp, but it knows that of a
// shuffle's result. It can then keep what follows from the warp's index in uniform registers, which
// leaves the others to the kernel's data.
//
// Kernels written in PTX count on this, because Apache TVM does it for them. Any other kernel
// shuffles the index itself, if it gains by that.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/builtins.h>
#include <flatir/passes/analysis/uses.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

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

}  // namespace

Result<Function> uniform_warps(const Function& function, const Context& context) {
  const std::vector<std::int64_t> block = function.attrs().integers(attr::kBlock);
  const bool has_whole_warps = !block.empty() && block[0] > 0 && block[0] % kWarp == 0;
  if (!function.is_kernel() || !has_whole_warps || !uses_operator(function, op::kAsm) ||
      !function.has<Binary>([](Binary node) { return warps_dividing(node).has_value(); })) {
    return function;
  }
  Rewriter rewriter(function, context);
  Builder& out = rewriter.out();
  rewriter.start();
  const Expr of_thread = out.binary(BinaryOp::Div, out.call(op::kThreadIdx, {"x"}), kWarp);
  const Var warp = out.bind("warp", out.call("tirx.cuda.shfl", {of_thread, 0}));
  rewriter.on([&](Builder&, Binary node) -> std::optional<Expr> {
    const std::optional<std::int64_t> warps = warps_dividing(node);
    if (!warps) return std::nullopt;
    if (*warps == 1) return warp;
    // NVRTC no longer knows that the index is not negative.
    return out.cast(out.binary(BinaryOp::Div, out.cast(warp, uint32), *warps), int32);
  });
  rewriter.emit(function.body());
  return rewriter.finish();
}

}  // namespace flatir::passes
