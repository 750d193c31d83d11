#pragma once

#include <flatir/sim/chips.h>
#include <flatir/sim/machine/global_memory.h>
#include <flatir/sim/machine/kernel.h>

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace flatir::sim {

class FreshMemory;

/// The position of item `index` in a box whose x varies fastest.
constexpr Dim3 position_in(Dim3 box, u64 index) {
  return {static_cast<u32>(index % box.x), static_cast<u32>(index / box.x % box.y),
          static_cast<u32>(index / box.x / box.y)};
}

/// SplitMix64, because the standard's distributions differ between libraries.
constexpr u32 draw(u64& state, u32 bound) {
  u64 mixed = state += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
  return static_cast<u32>((mixed ^ mixed >> 31) % bound);
}

struct EarlierLaunch;
using EarlierLaunches = std::vector<std::shared_ptr<const EarlierLaunch>>;

/// The `griddepcontrol` instructions that a launch has executed.
struct Dependence {
  bool waits = false;
  bool triggers = false;
  bool triggers_before_waiting = false;

  void operator|=(Dependence other) {
    waits |= other.waits;
    triggers |= other.triggers;
    triggers_before_waiting |= other.triggers_before_waiting;
  }
};

/// A launch that the driver has accepted. All clusters share it.
struct Launch {
  const DeviceModel& model;
  const Chip& chip;
  const Options& options;
  const GlobalMemory& memory;
  const Kernel& kernel;
  Dim3 grid;
  Dim3 block;
  Dim3 cluster;
  bool explicit_cluster = false;
  u32 dynamic_shared_bytes = 0;
  std::vector<std::byte> parameters;
  /// For the checker: those that may still be running when this one starts, oldest first.
  EarlierLaunches earlier;
  /// For a cooperative launch: the address of eight zeroed bytes, in which the grid synchronises.
  u64 grid_workspace = 0;
  /// Of the launch in its context, for `%gridid`.
  u32 number = 1;
  /// For the checker, if the launch is part of a whole program.
  const FreshMemory* fresh = nullptr;

  /// How many clusters a card could hold at once, if registers were no limit.
  [[nodiscard]] u64 capacity() const;
  /// The index of the cluster that starts after `turn` others.
  [[nodiscard]] u64 cluster_in_turn(u64 turn) const;
  [[nodiscard]] Dim3 clusters() const {
    return {grid.x / cluster.x, grid.y / cluster.y, grid.z / cluster.z};
  }
  /// The grid is cut into runs of this many clusters, and a cluster can cancel the rest of its own
  /// run. So some requests succeed and some fail, in the same way on any number of cores.
  [[nodiscard]] u64 cancellable_run() const {
    return kernel.cancels_clusters ? 1 + (options.seed + 3) % 8 : 1;
  }
  [[nodiscard]] u32 block_warps() const {
    return static_cast<u32>((block.volume() + kLanes - 1) / kLanes);
  }
  [[nodiscard]] u32 shared_end() const {
    return kernel.dynamic_shared_start + dynamic_shared_bytes;
  }
  [[nodiscard]] Dim3 block_at(u64 cluster_index, u32 rank) const {
    const Dim3 outer = position_in(clusters(), cluster_index);
    const Dim3 inner = position_in(cluster, rank);
    return {outer.x * cluster.x + inner.x, outer.y * cluster.y + inner.y,
            outer.z * cluster.z + inner.z};
  }
};

struct LaunchResult {
  /// What stopped the kernel, if anything did.
  std::optional<Kind> fault;
  std::vector<Finding> findings;
  /// For each of `Kernel::lines`. Empty after a fault.
  std::vector<Counts> counts;
  /// What a launch that starts early after this one would overlap.
  EarlierLaunches running;
  /// The output of `printf`, up to any fault. If it is cut, its last line says so.
  std::string printed;
  /// Whether the fault is the trap of an `assert`.
  bool failed_assertion = false;
};

/// Runs every cluster. The outcome is that of running them in turn, however many threads work.
LaunchResult run(const Launch& launch);

}  // namespace flatir::sim
