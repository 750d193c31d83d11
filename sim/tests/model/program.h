#pragma once

#include <flatir/sim/tests/model/operation.h>

#include <optional>
#include <vector>

namespace flatir::sim::model {

/// The same lanes in each of some warps. Warps are counted through the whole grid.
struct Group {
  u32 warps = 0;
  LaneMask lanes = 0;

  [[nodiscard]] Group with_lanes(LaneMask others) const { return {warps, others}; }
  [[nodiscard]] Group leader() const { return {warps, lane_bit(first_lane(lanes))}; }
  [[nodiscard]] bool meets(Group other) const {
    return (warps & other.warps) != 0 && (lanes & other.lanes) != 0;
  }
};

struct Shape {
  u32 clusters = 1;
  u32 cluster_blocks = 1;
  u32 block_warps = 1;
  /// The other lanes of each warp exit at once.
  LaneMask lanes = 1;

  [[nodiscard]] u32 blocks() const { return clusters * cluster_blocks; }
  [[nodiscard]] u32 warps() const { return blocks() * block_warps; }
  [[nodiscard]] Thread thread(u32 warp, u32 lane) const {
    return {warp / block_warps / cluster_blocks, warp / block_warps, warp, lane};
  }
  [[nodiscard]] Thread first_of(Group group) const {
    return thread(first_lane(group.warps), first_lane(group.lanes));
  }

  [[nodiscard]] Group warp(u32 index) const { return run_of(1, index); }
  [[nodiscard]] Group block(u32 index) const { return run_of(block_warps, index); }
  [[nodiscard]] Group cluster(u32 index) const {
    return run_of(cluster_blocks * block_warps, index);
  }
  [[nodiscard]] Group grid() const { return run_of(warps(), 0); }

 private:
  [[nodiscard]] Group run_of(u32 length, u32 index) const {
    return {((1U << length) - 1) << length * index, lanes};
  }
};

/// It starts as zero.
struct Variable {
  /// The block whose shared memory holds it, or `std::nullopt` for global memory.
  std::optional<u32> block;
  u32 element_bytes = 4;
  /// Whether it has an element for each lane, instead of a single one.
  bool is_array = false;
};

/// Part of an element of a variable.
struct Place {
  u32 variable = 0;
  u32 offset = 0;
  u32 bytes = 4;
  /// In an array, a lane takes the element `lane ^ twist`.
  u32 twist = 0;
};

/// What a statement writes. Once a variable is not zero, none of these makes it zero again, except
/// a store of `Zero` or `Loaded`.
enum class Operand : u8 {
  /// A value that no other thread or statement writes. An `atom` exchanges it.
  Unique,
  /// Bits that no unique value has. An `atom` or `red` sets them.
  Mark,
  /// An `atom` adds it.
  Zero,
  /// The thread's last result.
  Loaded,
};

/// Choices in the PTX that do not change what a statement means.
struct Spelling {
  /// Leave out default qualifiers, and prefer `volatile`, `membar` and the aligned barriers.
  bool is_terse = false;
  /// Branch around the instruction, instead of giving it a guard.
  bool branches = false;
  bool is_generic = false;
  /// Lanes that reach a warp barrier through an instruction of their own.
  LaneMask apart = 0;
};

struct Statement {
  enum Type : u8 {
    Load,
    Store,
    Atom,
    Red,
    Fence,
    Shuffle,
    WarpSync,
    BlockArrive,
    BlockSync,
    ClusterArrive,
    ClusterWait,
    Exit,
  };

  Type type = Load;
  /// For an access, a shuffle or a warp barrier, they are all in one warp.
  Group threads;
  Semantics semantics = Semantics::Weak;
  Scope scope = Scope::Sys;
  Place place;
  Operand operand = Operand::Unique;
  /// Whether it repeats until it reads something other than zero.
  bool polls = false;
  /// Barrier 0 is for the whole block. Each other barrier is for two warps.
  u32 barrier = 0;
  Spelling spelling;

  [[nodiscard]] bool is_access() const { return type <= Red; }
};

/// Each thread runs, in order, the statements that name it.
struct Program {
  Shape shape;
  std::vector<Variable> variables;
  std::vector<Statement> statements;

  /// Whether the statement accesses the shared memory of another block.
  [[nodiscard]] bool reaches_peer(const Statement& statement) const;
  [[nodiscard]] bool uses_peers() const;
  /// Adds what shared memory needs: zeros and a barrier at the start, and with peers a barrier at
  /// the end.
  [[nodiscard]] Program framed() const;
};

}  // namespace flatir::sim::model
