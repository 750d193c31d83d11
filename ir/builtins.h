#pragma once

// Names of the built-in operators and attributes that code has to recognise.

#include <string_view>

namespace flatir::ir {

namespace op {
inline constexpr std::string_view kAllocTensor = "tirx.alloc_tensor";
inline constexpr std::string_view kDeclTensor = "tirx.decl_tensor";
inline constexpr std::string_view kTensorData = "tirx.tensor_data";
inline constexpr std::string_view kAddressOf = "tirx.address_of";
inline constexpr std::string_view kAlignedRamp = "tirx.aligned_ramp";
inline constexpr std::string_view kReinterpret = "tirx.reinterpret";
inline constexpr std::string_view kIfThenElse = "tirx.if_then_else";
inline constexpr std::string_view kAssume = "tirx.assume";
inline constexpr std::string_view kCheckedIndex = "tirx.checked_index";

inline constexpr std::string_view kDeviceEntry = "tirx.device_entry";
inline constexpr std::string_view kLaunch = "tirx.launch";
inline constexpr std::string_view kSmCount = "tirx.cuda.sm_count";
inline constexpr std::string_view kTensorMap = "tirx.cuda.tensor_map";
inline constexpr std::string_view kThreadIdx = "tirx.cuda.thread_idx";
inline constexpr std::string_view kBlockIdx = "tirx.cuda.block_idx";
inline constexpr std::string_view kBlockDim = "tirx.cuda.block_dim";
inline constexpr std::string_view kGridDim = "tirx.cuda.grid_dim";
inline constexpr std::string_view kClusterBlockIdx = "tirx.cuda.cluster_block_idx";
inline constexpr std::string_view kThreadRank = "tirx.cuda.thread_rank";

inline constexpr std::string_view kCtaId = "tirx.cta_id";
inline constexpr std::string_view kCtaIdInCluster = "tirx.cta_id_in_cluster";
inline constexpr std::string_view kThreadId = "tirx.thread_id";
inline constexpr std::string_view kWarpgroupId = "tirx.warpgroup_id";
inline constexpr std::string_view kWarpId = "tirx.warp_id";
inline constexpr std::string_view kWarpIdInWg = "tirx.warp_id_in_wg";
inline constexpr std::string_view kThreadIdInWg = "tirx.thread_id_in_wg";
inline constexpr std::string_view kLaneId = "tirx.lane_id";

/// Every tile operation's name starts so.
inline constexpr std::string_view kTilePrefix = "tirx.tile.";
inline constexpr std::string_view kTileCopy = "tirx.tile.copy";
inline constexpr std::string_view kTileCopyAsync = "tirx.tile.copy_async";
inline constexpr std::string_view kTileCast = "tirx.tile.cast";
inline constexpr std::string_view kTileFill = "tirx.tile.fill";
inline constexpr std::string_view kTileGemm = "tirx.tile.gemm";
inline constexpr std::string_view kTileGemmAsync = "tirx.tile.gemm_async";
}  // namespace op

namespace attr {
/// The name that a function is exported under. A private function has none.
inline constexpr std::string_view kGlobalSymbol = "global_symbol";
/// The function is a kernel, which the host launches.
inline constexpr std::string_view kKernel = "tirx.is_global_func";
/// The function is called by kernels.
inline constexpr std::string_view kDeviceFunction = "tirx.is_device_func";
/// No two tensor arguments overlap.
inline constexpr std::string_view kNoAlias = "tirx.noalias";
/// Tensor arguments that overlap start at one address. Callers check this.
inline constexpr std::string_view kNoPartialOverlap = "tirx.no_partial_overlap";
/// Of a kernel: the extents of its grid and of its block, when they are constant.
inline constexpr std::string_view kGrid = "cuda.grid";
inline constexpr std::string_view kBlock = "cuda.block";
/// Of a kernel: the extents of its cluster, if it has one.
inline constexpr std::string_view kCluster = "cuda.cluster";
/// Of a kernel: the shared memory that it needs.
inline constexpr std::string_view kSharedBytes = "cuda.shared_bytes";
/// Of a kernel: a name, a byte offset and a type for each tensor in that memory, for reports.
inline constexpr std::string_view kSharedTensors = "cuda.shared_tensors";
/// Of a kernel: for each parameter, the alignment that its accesses rely on.
inline constexpr std::string_view kAlignments = "cuda.alignments";
/// Of a kernel: the positions of the tensors and tensor maps that it never writes through.
inline constexpr std::string_view kReadOnly = "tirx.read_only";

/// Of a tile operation: "warp", "warpgroup", "cta" or "cluster"; one thread when absent.
inline constexpr std::string_view kScope = "scope";
/// Of a tile operation: the lowering to use.
inline constexpr std::string_view kDispatch = "dispatch";

/// Of a loop: `#pragma unroll` with True or a count, and `#pragma unroll 1`.
inline constexpr std::string_view kPragmaUnroll = "tirx.pragma_unroll";
inline constexpr std::string_view kDisableUnroll = "tirx.disable_unroll";
}  // namespace attr

}  // namespace flatir::ir
