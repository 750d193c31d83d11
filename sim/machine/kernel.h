#pragma once

#include <flatir/sim/machine/consistency.h>
#include <flatir/sim/simulator.h>

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace flatir::sim {

struct Warp;

/// Rows of a warp's register file. Constants and special registers have negative rows, so every
/// operand is read the same way and only the rest needs resetting between blocks.
struct Reg {
  s32 row = 0;
  u32 rows = 1;

  [[nodiscard]] Reg word(u32 index) const { return {row + static_cast<s32>(index), 1}; }
  friend bool operator==(Reg, Reg) = default;
};

/// Where the lanes that executed an instruction go.
enum class Step : u8 {
  Next,
  /// All of them, to `Warp::pc`.
  Jumped,
  /// Some branched, blocked or exited. The rest go to the next instruction.
  Split,
  Fault,
};

using Action = std::function<Step(Warp&)>;

/// A register or a constant that a statement names.
struct RegisterUse {
  enum class Role : u8 {
    Value,
    Guard,
    Address,
    /// It picks bits from the other operands.
    Selector,
    /// One of the two factors of an integer product.
    Factor,
    /// The instruction passes it on, and itself sees to what is undefined in it.
    Carried,
  };

  Reg reg;
  /// As declared.
  u8 bits = 32;
  Role role = Role::Value;
};

/// How a statement's results follow from its operands, as far as undefined values go.
enum class Flow : u8 {
  /// It acts on its operands, so they must be defined.
  Uses,
  /// The same, but it marks its results itself.
  Own,
  /// It only computes: element by element, or bit by bit.
  Elementwise,
  Bitwise,
  /// `mma.sync` and `wmma.mma`.
  Product,
};

/// The accumulator that a `wmma` loads or stores. These decide which lane has each element.
struct StoredAccumulator {
  u32 rows = 0;
  u32 columns = 0;
  u32 element_bits = 0;
  bool by_rows = true;

  friend bool operator==(StoredAccumulator, StoredAccumulator) = default;
};

/// A PTX statement decodes to one or a few of these. What each step reads is in one cache line.
struct alignas(64) Instruction {
  Action run;
  std::optional<Reg> guard;
  /// All ones for `@!p`.
  LaneMask guard_flip = 0;
  /// Of a warp's diverged lanes, those at the lowest rank run first.
  u32 rank = 0;

  std::vector<u32> targets;
  bool falls_through = true;
  /// Whether every path from here ends in a trap.
  bool doomed = false;
  /// Whether it may synchronise with another cluster.
  bool communicates = false;
  /// Copies between registers or their parts, which the assembler is expected to remove.
  bool is_move = false;
  bool starts_statement = false;
  bool leaves_loop = false;
  /// The same for all instructions of its innermost loop, and 0 outside loops.
  u32 loop = 0;
  /// A volatile load that waits for a flag.
  bool polls = false;
  bool is_weak_load = false;
  /// A weak load whose value only predicated instructions can act on.
  bool is_conditional = false;
  /// A weak load that takes the first guess of a compare-and-swap loop.
  bool guesses = false;
  std::optional<StrongAccess> strong;
  std::optional<Fence> fence;
  std::optional<StoredAccumulator> accumulator;
  /// On a statement's first instruction. Its guard is the first that it reads.
  Flow flow = Flow::Uses;
  std::vector<RegisterUse> reads;
  std::vector<RegisterUse> writes;

  std::string_view opcode;
  u32 ptx_line = 0;
  /// An index into `Kernel::lines`.
  u32 line = 0;

  /// Whether its statement only computes, and has no other effect.
  [[nodiscard]] bool is_pure() const { return flow == Flow::Elementwise || flow == Flow::Bitwise; }
};

/// A row whose value is known when a warp starts.
struct Preset {
  s32 row = 0;
  std::function<u32(const Warp&, u32 lane)> value;
  /// Whether it is the same in all lanes, but differs from one cluster to the next.
  bool per_cluster = false;
};

struct Parameter {
  u32 offset = 0;
  u32 bytes = 0;
};

/// A variable in shared memory.
struct SharedArray {
  std::string_view name;
  /// Holds its address.
  Reg symbol;
  /// From the start of static shared memory. Dynamic shared memory has 0 for both.
  u32 offset = 0;
  u32 bytes = 0;

  [[nodiscard]] bool holds(const Warp& warp, u64 address, u64 size) const;
  /// For an access that it does not hold.
  [[nodiscard]] std::string complaint(const Warp& warp, u64 address, bool writes) const;
};

/// An entry point, with the functions that it calls inlined. It views its module's text.
struct Kernel {
  std::string name;
  std::vector<Instruction> code;
  /// The first is the unknown line.
  std::vector<SourceLine> lines{SourceLine{}};

  u32 variable_rows = 0;
  std::vector<Preset> presets;

  std::vector<Parameter> parameters;
  u32 parameter_bytes = 0;
  u32 local_bytes = 0;
  u32 static_shared_bytes = 0;
  /// The offset at which dynamic shared memory starts.
  u32 dynamic_shared_start = 0;

  std::optional<Dim3> required_block;
  std::optional<Dim3> largest_block;
  std::optional<Dim3> required_cluster;
  std::optional<u32> max_cluster_blocks;
  bool needs_cluster = false;
  /// Whether a launch counts its grid in clusters.
  bool blocks_are_clusters = false;
  std::optional<u32> max_registers;
  /// How many blocks must fit on an SM.
  u32 min_blocks = 1;

  std::vector<SharedArray> arrays;
  /// For the rows that can only hold addresses derived from one of those.
  std::map<s32, u32> array_of_row;
  /// By variable row: whether its value can have any effect.
  std::vector<bool> used_rows;
  Synchronisation synchronisation;

  bool communicates = false;
  bool cancels_clusters = false;
  bool uses_wgmma = false;
  bool has_conditional_loads = false;
  /// Whether it asks where `kGroupScratch` is. No other kernel may touch that.
  bool has_group_scratch = false;
};

}  // namespace flatir::sim
