// The thread hierarchy, and synchronisation within it.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/rows.h>

namespace flatir::ir {
namespace {

using enum Accepts;

Operator index(std::string_view name, const std::string& cuda) {
  return {.name = std::string(name),
          .parameters = {{"axis", Text, "x", {"x", "y", "z"}}},
          .result = int32,
          .effect = Effect::Pure,
          .place = Place::Device,
          .cuda = cuda};
}

/// A thread's coordinate at one level. Its extent also says how the kernel is launched.
Operator level(std::string_view name, std::vector<Parameter::Literal> axes = {0}) {
  return {.name = std::string(name),
          .parameters = {{"extent", Integer}, {"axis", Constant, 0, std::move(axes)}},
          .result = int32,
          .effect = Effect::Declares,
          .place = Place::Device};
}

Operator shuffle(const std::string& name, const std::string& lane) {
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
          .cuda = fmt::format("__{}_sync(0xffffffffu, $value, ${})", name, lane)};
}

}  // namespace

std::vector<Operator> thread_rows() {
  Operator cluster_block_idx = index(op::kClusterBlockIdx, "");
  cluster_block_idx.archs = Archs::with(Feature::Clusters);
  cluster_block_idx.ptx = "mov.u32 $result, %cluster_ctaid.$axis;";
  return {
      index(op::kThreadIdx, "int(threadIdx.$axis)"),
      index(op::kBlockIdx, "int(blockIdx.$axis)"),
      index(op::kBlockDim, "int(blockDim.$axis)"),
      index(op::kGridDim, "int(gridDim.$axis)"),
      cluster_block_idx,
      // How many multiprocessors the device has, for the grid of a persistent kernel.
      {.name = std::string(op::kSmCount),
       .result = int32,
       .effect = Effect::Declares,
       .place = Place::Host},
      // The thread's position in its block, with x fastest.
      {.name = std::string(op::kThreadRank),
       .result = int32,
       .effect = Effect::Pure,
       .place = Place::Device,
       .cuda = "int(threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z))"},

      level(op::kCtaId, {0, 1, 2}),
      level(op::kCtaIdInCluster, {0, 1, 2}),
      level(op::kThreadId, {0, 1, 2}),
      level(op::kWarpgroupId),
      level(op::kWarpId),
      level(op::kWarpIdInWg),
      level(op::kThreadIdInWg),
      level(op::kLaneId),

      {.name = "tirx.cuda.warp_sync", .place = Place::Device, .cuda = "__syncwarp()"},
      {.name = "tirx.cuda.warpgroup_sync",
       .parameters = {{"barrier", Integer}},
       .place = Place::Device,
       .ptx = "bar.sync $barrier, 128;"},
      // The same barrier, and a vote: whether the condition holds in any of the threads.
      {.name = "tirx.cuda.warpgroup_any",
       .parameters = {{"condition", Bool}, {"barrier", Integer}},
       .result = boolean,
       .place = Place::Device,
       .ptx = ".reg .pred vote;\nsetp.ne.u32 vote, $condition, 0;\n"
              "bar.red.or.pred vote, $barrier, 128, vote;\nselp.u32 $result, 1, 0, vote;"},
      {.name = "tirx.cuda.cta_sync", .place = Place::Device, .cuda = "__syncthreads()"},
      {.name = "tirx.cuda.cluster_sync",
       .place = Place::Device,
       .archs = Archs::with(Feature::Clusters),
       .ptx = "barrier.cluster.arrive.aligned;\nbarrier.cluster.wait.aligned;"},
      shuffle("shfl", "lane"),
      shuffle("shfl_xor", "mask"),
      shuffle("shfl_up", "delta"),
      shuffle("shfl_down", "delta"),
  };
}

}  // namespace flatir::ir
