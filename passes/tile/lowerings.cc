// The table of tile lowerings.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/tile.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

template <class Row>
std::vector<std::string> names_of(std::span<const Row> rows) {
  std::vector<std::string> names;
  for (const Row& row : rows) names.emplace_back(row.name);
  return names;
}

Lowering one_vector(int bits) {
  return {.name = fmt::format("vec_{}b", bits),
          .operators = {std::string(op::kTileCopy)},
          .scope = Scope::Thread,
          // The widest accesses came with Blackwell.
          .archs = bits > 8 * kWidestAccessBytes ? Archs::with(Feature::Tcgen05) : Archs(),
          .options = {"cache", "l1_evict", "l2_evict", "prefetch_size"},
          .lower = [bits](Tile& tile) { return lower_vector_copy(tile, bits); },
          .only_by_name = true};
}

std::vector<Lowering> builtin_rows() {
  const std::vector<std::string> elementwise = names_of(elementwise_operations());
  const std::vector<std::string> reductions = names_of(reduction_operations());
  const std::vector<std::string> elementwise_options{"clip", "padding", "compute", "squeeze",
                                                     "rounding_mode"};
  const std::string copy(op::kTileCopy);
  const std::string copy_async(op::kTileCopyAsync);
  const std::string gemm_async(op::kTileGemmAsync);
  return {
      {.name = "vec_auto",
       .aliases = {"fallback"},
       .operators = elementwise,
       .options = elementwise_options,
       .lower = lower_by_threads},
      {.name = "ldmatrix", .aliases = {"ldstmatrix"}, .operators = {copy}, .lower = lower_ldmatrix},
      {.name = "stmatrix",
       .aliases = {"ldstmatrix"},
       .operators = {copy, std::string(op::kTileCast)},
       .archs = Archs::with(Feature::Stmatrix),
       .lower = lower_stmatrix},
      {.name = "fragment",
       .aliases = {"vec_auto"},
       .operators = elementwise,
       .options = elementwise_options,
       .lower = lower_by_fragments},
      {.name = "fragment",
       .operators = reductions,
       .options = {"compute", "thread_reduce", "barrier"},
       .lower = lower_fragment_reduction},
      {.name = "memory",
       .operators = reductions,
       .options = {"compute"},
       .lower = lower_memory_reduction},
      one_vector(16),
      one_vector(32),
      one_vector(64),
      one_vector(128),
      one_vector(256),
      {.name = "staged",
       .aliases = {"warp_xor_swizzle"},
       .operators = {std::string(kTilePermuteLayout)},
       .lower = lower_permute_layout},
      {.name = "cp.async",
       .aliases = {"ldgsts"},
       .operators = {copy_async},
       .options = {"clip", "clamp", "predicate", "fill_mode", "direct", "prefetch_size"},
       .lower = lower_cp_async},
      {.name = "tma",
       .aliases = {"tma_auto", "tma_explicit"},
       .operators = {copy_async},
       .scope = Scope::Thread,
       .archs = Archs::with(Feature::Tma),
       .options = {"mbar", "cta_mask", "cta_group", "clip", "cache_hint", "prefetch_tensormap",
                   "tensormap_l2_promotion", "oob", "tma_dtype", "use_tma_reduce", "gather4",
                   "src_selector"},
       .lower = lower_tma},
      {.name = "tmem<->local",
       .operators = {copy_async},
       .archs = Archs::with(Feature::Tcgen05),
       .options = {"half_lanes"},
       .lower = lower_tmem_copy},
      {.name = "smem->tmem",
       .operators = {copy_async},
       .scope = Scope::Thread,
       .archs = Archs::with(Feature::Tcgen05),
       .options = {"cta_group", "shape", "multicast"},
       .lower = lower_shared_to_tmem},
      {.name = "dsmem",
       .operators = {copy_async},
       .scope = Scope::Thread,
       .archs = Archs::with(Feature::Tma),
       .options = {"mbar", "remote_cta_id"},
       .lower = lower_cluster_copy},
      {.name = "mma.sync",
       .aliases = {"mma.m16n8k*"},
       .operators = {std::string(op::kTileGemm)},
       .options = {"is_AB_tf32"},
       .lower = lower_mma_sync},
      {.name = "wgmma",
       .operators = {gemm_async},
       .scope = Scope::Warpgroup,
       .archs = Archs::with(Feature::Wgmma),
       .options = {"is_AB_tf32"},
       .lower = lower_wgmma},
      {.name = "tcgen05",
       .operators = {gemm_async, std::string(kTileScaledGemmAsync)},
       .archs = Archs::with(Feature::Tcgen05),
       .options = {"cta_group", "mma_m", "mma_n", "weight_stationary", "is_AB_tf32", "smem_desc"},
       .lower = lower_tcgen05_gemm},
  };
}

}  // namespace

const Lowerings& Lowerings::builtin() {
  static const Lowerings table = [] {
    Lowerings all;
    all.rows_ = builtin_rows();
    return all;
  }();
  return table;
}

Result<> Lowerings::add(Lowering row) {
  if (!row.lower) return error(Code::Usage, "the lowering \"{}\" has no `lower`", row.name);
  for (const std::string& name : row.operators) {
    if (!name.starts_with(op::kTilePrefix)) {
      return error(Code::Usage,
                   "`{}` is no tile operation, since its name does not start with `{}`", name,
                   op::kTilePrefix);
    }
    const auto clashes = [&](const Lowering& other) {
      return other.name == row.name && std::ranges::count(other.operators, name) != 0;
    };
    if (std::ranges::any_of(rows_, clashes))
      return error(Code::Redefinition, "`{}` already has a lowering \"{}\"", name, row.name);
  }
  rows_.insert(rows_.begin(), std::move(row));
  return {};
}

}  // namespace flatir::passes
