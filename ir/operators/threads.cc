// The thread hierarchy, and synchronisation within it.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/rows.h>

namespace flatir::ir {
namespace {

using enum Accepts;

Operator index(std::string_view name, const std::string& summary, const std::string& cuda) {
  return {.name = std::string(name),
          .parameters = {{"axis", Text, "x", {"x", "y", "z"}}},
          .result = int32,
          .effect = Effect::Pure,
          .place = Place::Device,
          .cuda = cuda,
          .summary = summary};
}

/// A thread's coordinate at one level.
Operator level(std::string_view name, std::string_view meaning,
               std::vector<Parameter::Literal> axes = {0}) {
  return {.name = std::string(name),
          .parameters = {{"extent", Integer}, {"axis", Constant, 0, std::move(axes)}},
          .result = int32,
          .effect = Effect::Declares,
          .place = Place::Device,
          .summary = fmt::format(
              "The index of {}. The extent also says how the kernel is launched.", meaning)};
}

Operator shuffle(const std::string& name, std::string_view source, const std::string& lane) {
  return {.name = "tirx.cuda." + name,
          .parameters = {{"value", Number}, {lane, Integer}},
          .result = returns::LikeOperand{0},
          .place = Place::Device,
          .check = [](Node node) -> Result<> {
            const DType type = node.to<Call>().dtype();
            if (type.is_scalar() && (type.bits() == 32 || type.bits() == 64)) return {};
            return error(Code::Type, "a warp shuffles numbers of 32 or 64 bits, not {}",
                         to_string(type));
          },
          .cuda = fmt::format("__{}_sync(0xffffffffu, $value, ${})", name, lane),
          .summary = fmt::format("The `value` of {}. The whole warp takes part.", source)};
}

}  // namespace

std::vector<Operator> thread_rows() {
  Operator cluster_block_idx =
      index(op::kClusterBlockIdx, "The block's index in its cluster, along one axis.", "");
  cluster_block_idx.archs = Archs::with(Feature::Clusters);
  cluster_block_idx.ptx = "mov.u32 $result, %cluster_ctaid.$axis;";
  return {
      index(op::kThreadIdx, "CUDA's `threadIdx`: the thread's index in its block.",
            "int(threadIdx.$axis)"),
      index(op::kBlockIdx, "CUDA's `blockIdx`: the block's index in the grid.",
            "int(blockIdx.$axis)"),
      index(op::kBlockDim, "CUDA's `blockDim`: the block's extent in threads.",
            "int(blockDim.$axis)"),
      index(op::kGridDim, "CUDA's `gridDim`: the grid's extent in blocks.", "int(gridDim.$axis)"),
      cluster_block_idx,
      {.name = std::string(op::kSmCount),
       .result = int32,
       .effect = Effect::Declares,
       .place = Place::Host,
       .summary = "How many multiprocessors the device has, for the grid of a persistent kernel."},
      {.name = std::string(op::kThreadRank),
       .result = int32,
       .effect = Effect::Pure,
       .place = Place::Device,
       .cuda = "int(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))",
       .summary = "The thread's position in its block, with x fastest."},

      level(op::kCtaId, "the block in the grid", {0, 1, 2}),
      level(op::kCtaIdInCluster, "the block in its cluster", {0, 1, 2}),
      level(op::kThreadId, "the thread in its block", {0, 1, 2}),
      level(op::kWarpgroupId, "the warpgroup in its block"),
      level(op::kWarpId, "the warp in its block"),
      level(op::kWarpIdInWg, "the warp in its warpgroup"),
      level(op::kThreadIdInWg, "the thread in its warpgroup"),
      level(op::kLaneId, "the thread in its warp"),

      {.name = "tirx.cuda.warp_sync",
       .place = Place::Device,
       .cuda = "__syncwarp()",
       .summary = "A barrier for the warp: `__syncwarp()`."},
      {.name = "tirx.cuda.warpgroup_sync",
       .parameters = {{"barrier", Integer}},
       .place = Place::Device,
       .ptx = "bar.sync $barrier, 128;",
       .summary = "A barrier for the 128 threads of a warpgroup. `barrier` is a number from 1 to "
                  "15 that no other threads are using."},
      {.name = "tirx.cuda.warpgroup_any",
       .parameters = {{"condition", Bool}, {"barrier", Integer}},
       .result = boolean,
       .place = Place::Device,
       .ptx = ".reg .pred vote;\nsetp.ne.u32 vote, $condition, 0;\n"
              "bar.red.or.pred vote, $barrier, 128, vote;\nselp.u32 $result, 1, 0, vote;",
       .summary = "The barrier of `warpgroup_sync`, and a vote: whether the condition holds in any "
                  "of the threads."},
      {.name = "tirx.cuda.cta_sync",
       .place = Place::Device,
       .cuda = "__syncthreads()",
       .summary = "A barrier for the block: `__syncthreads()`."},
      {.name = "tirx.cuda.cluster_sync",
       .place = Place::Device,
       .archs = Archs::with(Feature::Clusters),
       .ptx = "barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;",
       .summary = "A barrier for all the blocks of the cluster."},
      shuffle("shfl", "that lane", "lane"),
      shuffle("shfl_xor", "the lane whose index is this one's xor `mask`", "mask"),
      shuffle("shfl_up", "the lane `delta` below this one", "delta"),
      shuffle("shfl_down", "the lane `delta` above this one", "delta"),
  };
}

}  // namespace flatir::ir
