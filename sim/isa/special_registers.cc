#include <flatir/sim/isa/special_registers.h>
#include <flatir/sim/machine/cluster.h>

namespace flatir::sim {
namespace {

const Launch& launch_of(const Warp& warp) { return warp.cluster->launch; }

/// What a shared address is for an offset in the warp's own block.
Dim3 in_own_block(const Warp& warp, u32 offset) {
  return {(warp.block->rank << kRankShift) + offset};
}

/// A block is given shared memory in units of 128 bytes.
u32 allocated_shared_bytes(const Warp& warp) { return round_up(launch_of(warp).shared_end(), 128); }

struct Special {
  std::string_view name;
  Dim3 (*value)(const Warp& warp, u32 lane);
  bool per_cluster = false;
  u32 rows = 1;
  bool opens_scratch = false;
};

/// Those that end in a dot take `x`, `y` or `z`.
constexpr Special kSpecials[] = {
    {"%tid.",
     [](const Warp& w, u32 lane) {
       return position_in(launch_of(w).block, w.index_in_block * kLanes + lane);
     }},
    {"%ntid.", [](const Warp& w, u32) { return launch_of(w).block; }},
    {"%ctaid.", [](const Warp& w, u32) { return w.block->position; }, true},
    {"%nctaid.", [](const Warp& w, u32) { return launch_of(w).grid; }},
    {"%clusterid.",
     [](const Warp& w, u32) { return position_in(launch_of(w).clusters(), w.cluster->index); },
     true},
    {"%nclusterid.", [](const Warp& w, u32) { return launch_of(w).clusters(); }},
    {"%cluster_ctaid.",
     [](const Warp& w, u32) { return position_in(launch_of(w).cluster, w.block->rank); }},
    {"%cluster_nctaid.", [](const Warp& w, u32) { return launch_of(w).cluster; }},
    {"%cluster_ctarank", [](const Warp& w, u32) { return Dim3{w.block->rank}; }},
    {"%cluster_nctarank",
     [](const Warp& w, u32) { return Dim3{static_cast<u32>(w.cluster->blocks.size())}; }},
    {"%is_explicit_cluster",
     [](const Warp& w, u32) { return Dim3{launch_of(w).explicit_cluster ? ~0U : 0U}; }},
    {"%laneid", [](const Warp&, u32 lane) { return Dim3{lane}; }},
    {"%warpid", [](const Warp& w, u32) { return Dim3{w.index_in_block}; }},
    {"%nwarpid",
     [](const Warp& w, u32) { return Dim3{launch_of(w).chip.threads_per_sm / kLanes}; }},
    {"%lanemask_eq", [](const Warp&, u32 lane) { return Dim3{lane_bit(lane)}; }},
    {"%lanemask_lt", [](const Warp&, u32 lane) { return Dim3{lane_bit(lane) - 1}; }},
    {"%lanemask_le", [](const Warp&, u32 lane) { return Dim3{lane_bit(lane) * 2 - 1}; }},
    {"%lanemask_gt", [](const Warp&, u32 lane) { return Dim3{~(lane_bit(lane) * 2 - 1)}; }},
    {"%lanemask_ge", [](const Warp&, u32 lane) { return Dim3{~(lane_bit(lane) - 1)}; }},
    {"%smid",
     [](const Warp& w, u32) {
       const u64 block = w.cluster->index * w.cluster->blocks.size() + w.block->rank;
       return Dim3{static_cast<u32>(block % launch_of(w).model.sm_count)};
     },
     true},
    {"%nsmid",
     [](const Warp& w, u32) { return Dim3{static_cast<u32>(launch_of(w).model.sm_count)}; }},
    {"%dynamic_smem_size",
     [](const Warp& w, u32) { return Dim3{launch_of(w).dynamic_shared_bytes}; }},
    {"%total_smem_size",
     [](const Warp& w, u32) { return Dim3{allocated_shared_bytes(w) - kReservedSharedBytes}; }},
    {"%aggr_smem_size", [](const Warp& w, u32) { return Dim3{allocated_shared_bytes(w)}; }},
    {"%reserved_smem_offset_begin", [](const Warp& w, u32) { return in_own_block(w, 0); }},
    {"%reserved_smem_offset_end",
     [](const Warp& w, u32) { return in_own_block(w, kReservedSharedBytes); }},
    {"%reserved_smem_offset_cap", [](const Warp&, u32) { return Dim3{kReservedSharedBytes}; }},
    {"%reserved_smem_offset_0", [](const Warp& w, u32) { return in_own_block(w, 0); }},
    {.name = "%reserved_smem_offset_1",
     .value = [](const Warp& w, u32) { return in_own_block(w, kGroupScratch); },
     .opens_scratch = true},
    {.name = "%gridid",
     .value = [](const Warp& w, u32) { return Dim3{launch_of(w).number}; },
     .rows = 2},
    {"WARP_SZ", [](const Warp&, u32) { return Dim3{kLanes}; }},
};

u32 Dim3::* axis_named(std::string_view name) {
  return name == "x" ? &Dim3::x : name == "y" ? &Dim3::y : name == "z" ? &Dim3::z : nullptr;
}

/// The driver sets these. Cooperative groups read the address of the grid's workspace from the
/// second and the third, and nothing is documented of the others.
u32 environment_register(const Launch& launch, u32 index) {
  if (index == 1) return bit_field(launch.grid_workspace, 32, 32);
  return index == 2 ? bit_field(launch.grid_workspace, 0, 32) : 0;
}

}  // namespace

std::optional<SpecialRegister> special_register(std::string_view name) {
  for (const Special& special : kSpecials) {
    if (!name.starts_with(special.name)) continue;
    const std::string_view rest = name.substr(special.name.size());
    const auto axis = special.name.ends_with('.') ? axis_named(rest)
                      : rest.empty()              ? &Dim3::x
                                                  : nullptr;
    if (axis == nullptr) continue;
    const auto value = [&special, axis](const Warp& warp, u32 lane) {
      return special.value(warp, lane).*axis;
    };
    return SpecialRegister{value, special.per_cluster, special.rows, special.opens_scratch};
  }
  constexpr u32 kEnvironmentRegisters = 32;
  for (u32 index = 0; index < kEnvironmentRegisters; ++index) {
    if (name != fmt::format("%envreg{}", index)) continue;
    return SpecialRegister{
        [index](const Warp& warp, u32) { return environment_register(launch_of(warp), index); }};
  }
  return std::nullopt;
}

}  // namespace flatir::sim
