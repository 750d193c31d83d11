#pragma once

// Internal: what the built-in lowerings share beyond <flatir/passes/lowering.h>.

#include <flatir/passes/lower/addressing.h>
#include <flatir/passes/lowering.h>

#include <unordered_map>
#include <unordered_set>

namespace flatir::passes {

struct Tile::Kernel {
  /// The address of each tensor in tensor memory, by the variable's id.
  std::unordered_map<std::uint32_t, ir::Expr> tmem_addresses;
  /// The ids of the tensors that the host has defined. Null outside a device region.
  const std::unordered_set<std::uint32_t>* host_tensors = nullptr;
  /// What the host must bind before the launch, by the tensor's id, the swizzle and the box.
  std::map<std::vector<std::int64_t>, ir::Bind> tensor_maps;
  /// The maps that the kernel should fetch as it starts, by id.
  std::map<std::uint32_t, ir::Var> prefetched;
  /// Whether the rules that cannot be proved are checked at run time.
  bool checks = false;
  /// How many values the simulator has been asked to compare between threads.
  int marks = 0;
};

inline constexpr int kWarpThreads = 32;
inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWidestAccessBytes = 16;
/// Where in shared memory a box without a swizzle may start.
inline constexpr int kTmaAlignmentBytes = 128;

/// How many threads a scope has. Those of a block or a cluster depend on the launch.
[[nodiscard]] std::optional<std::int64_t> threads_in(Scope scope);
[[nodiscard]] Scope scope_of(ir::Call operation);

/// The fields of a tuple, or any other operand alone.
[[nodiscard]] Point items_of(ir::Expr operand);

/// Where a point lies in memory before any swizzle, given that the slice is within its tensor.
/// Only the facts may be asked about it, since it may hold variables that nothing defines.
ir::Expr offset_for_proofs(Tile& tile, Slice slice, const Point& point);

Result<> require_one_dtype(const Slice& dst, const Slice& src);

/// The option `cta_group`: 2 if a pair of blocks carries the operation out, and else 1.
Result<std::int64_t> cta_group_of(const Tile& tile);

/// The option `mbar`, which points to the barrier that counts the bytes of a copy.
Result<ir::Expr> barrier_of(const Tile& tile);

/// Refuses unless the option `is_AB_tf32` is given just where the inputs of a product are float32.
Result<> require_consent_to_tf32(const Tile& tile, ir::DType input);

/// Emits another tile operation, at the same scope, as a step of this one.
Result<> lower_step(Tile& tile, Result<> (*lower)(Tile&), std::string_view op,
                    const ir::Operands& operands);

/// The same slice of a new local tensor, which has this one's shape and layout.
[[nodiscard]] ir::Expr temporary_like(ir::Builder& out, std::string_view name, ir::Expr slice,
                                      ir::DType dtype);

/// Emits an instruction that has no operator of its own. Its results come first.
Result<> emit_ptx(Tile& tile, std::string opcode, const ir::Operands& operands);

/// The fault of a slice that is not within its tensor.
[[nodiscard]] std::string leaves_tensor(ir::Var tensor, std::size_t axis);

/// For an operation that has been lowered: refuses it if it is certain to break a rule that all
/// lowerings share, and under `--check` emits the checks of the rest.
Result<> enforce_rules(Tile& tile);

/// The allocations of shared memory that tile operations need aligned further than they are
/// declared: the bytes for each, by the variable's id.
[[nodiscard]] std::map<std::uint32_t, std::int64_t> needed_alignments(
    const ir::Function& function, const ir::Registry& operators);

/// Who reaches a `T.print` with the same slices. The host is alone, and so is a thread in a
/// function that is not inlined.
enum class Printers : std::uint8_t { Alone, WholeBlock, SomeThreads };
/// For a print that has a tile or a vector among its operands.
Result<> lower_print(Tile& tile, Printers printers);

// The built-in lowerings, which lowerings.cc lists.
Result<> lower_by_threads(Tile& tile);
Result<> lower_by_fragments(Tile& tile);
Result<> lower_fragment_reduction(Tile& tile);
Result<> lower_memory_reduction(Tile& tile);
Result<> lower_vector_copy(Tile& tile, int bits);
Result<> lower_permute_layout(Tile& tile);
Result<> lower_ldmatrix(Tile& tile);
Result<> lower_stmatrix(Tile& tile);
Result<> lower_cp_async(Tile& tile);
Result<> lower_tma(Tile& tile);
Result<> lower_cluster_copy(Tile& tile);
Result<> lower_tmem_copy(Tile& tile);
Result<> lower_shared_to_tmem(Tile& tile);
Result<> lower_mma_sync(Tile& tile);
Result<> lower_wgmma(Tile& tile);
Result<> lower_tcgen05_gemm(Tile& tile);

}  // namespace flatir::passes
