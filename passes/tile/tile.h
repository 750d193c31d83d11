#pragma once

// Internal: what a lowering of a tile operation is given, and the table of lowerings.

#include <flatir/passes/lower/addressing.h>

#include <map>
#include <unordered_map>

namespace flatir::passes {

using Point = std::vector<ir::Expr>;
using Visit = std::function<Result<>(const Point&)>;

/// A box within a tensor, seen without its dimensions of extent 1.
struct Slice {
  ir::Var tensor;
  /// One for each dimension of the tensor.
  std::vector<ir::Expr> begins;
  /// The dimensions that remain, and their extents.
  std::vector<std::size_t> axes;
  std::vector<ir::Expr> extents;
  /// Whether it may reach past the tensor's edges.
  bool clipped = false;
  /// False for a source that the operation ignores, which may therefore overlap the destination.
  bool is_read = true;

  [[nodiscard]] std::string_view name() const { return tensor.name(); }
  [[nodiscard]] ir::TensorType type() const { return tensor.tensor_type(); }
  [[nodiscard]] bool is_in(ir::MemoryScope scope) const { return type().scope() == scope; }
  /// Whether its last dimension is the tensor's.
  [[nodiscard]] bool has_rows() const { return !axes.empty() && axes.back() + 1 == begins.size(); }
  /// On any axis of the tensor.
  [[nodiscard]] ir::Expr extent(std::size_t axis) const;
  /// The tensor's indices for a point of the slice.
  [[nodiscard]] Point at(std::span<const ir::Expr> point) const;
  [[nodiscard]] std::string shape_text() const;
};

/// For each dimension of a slice, how its steps move, most significant first.
using SliceLayout = std::vector<std::vector<ir::Layout::Iter>>;

/// What the tile operations of one kernel share.
struct KernelTiles {
  /// The address of each tensor in tensor memory, by the variable's id.
  std::unordered_map<std::uint32_t, ir::Expr> tmem_addresses;
  /// Variables with a lower id were defined by the host.
  std::uint32_t first_device_id = 0;
  /// What the host must bind before the launch, by the tensor's id, the swizzle and the box.
  std::map<std::vector<std::int64_t>, ir::Bind> tensor_maps;
  /// The maps that the kernel should fetch as it starts, by id.
  std::map<std::uint32_t, ir::Var> prefetched;
  /// Whether the rules that cannot be proved are checked at run time.
  bool checks = false;
  /// How many values the simulator has been asked to compare between threads.
  int marks = 0;
};

/// One tile operation, already in the builder.
struct Tile {
  ir::Builder& out;
  Facts& facts;
  ir::Call call;
  KernelTiles& kernel;
  Addressing addressing{out, facts};
  Simplifier simplify{out, facts};
  /// The slices that the lowering has asked for, by their position among the operands.
  std::map<std::size_t, Slice> slices{};

  /// "copy", "gemm" and so on.
  [[nodiscard]] std::string_view name() const;
  /// "thread", "warp", "warpgroup", "cta" or "cluster".
  [[nodiscard]] std::string_view scope() const;
  /// How many threads take part.
  [[nodiscard]] Result<std::int64_t> threads() const;
  /// Which of them this is.
  Result<ir::Expr> thread();

  /// A slice of a global tensor is clipped if the operation says `clip=True`.
  Result<Slice> slice(std::size_t operand) { return slice(operand, call.attrs().flag("clip")); }
  Result<Slice> slice(std::size_t operand, bool clip);
  Result<SliceLayout> layout(const Slice& slice);
  /// Where a point lies in memory before any swizzle, given that the slice is within its tensor.
  /// Only the facts may be asked about it, since it may hold variables that nothing defines.
  ir::Expr offset_for_proofs(Slice slice, const Point& point);
  bool are_equal(std::span<const ir::Expr> a, std::span<const ir::Expr> b);
  /// Refuses unless the two have one shape and one dtype.
  Result<> require_alike(const Slice& dst, const Slice& src);

  /// The simplified indices of `width` elements from a point onward in the last dimension. Refuses
  /// unless one instruction can move them, and they are all inside the tensor or all outside.
  Result<ir::Operands> indices(const Slice& slice, const Point& point, int width);
  /// Whether the point is inside the tensor.
  ir::Expr inside(const Slice& slice, const Point& point);
  ir::Expr address(const Slice& slice, const Point& point);

  /// Emits a loop from 0 that the facts know of, for the compiler to unroll if it is short.
  Result<> loop(std::string_view name, ir::Expr extent,
                const std::function<Result<>(ir::Expr)>& body);
  /// Deals out the vectors of a box, adjacent ones to adjacent workers, and visits those of one.
  Result<> deal(Point extents, int width, ir::Expr worker, std::int64_t workers,
                const Visit& visit);
  /// Emits `body` under a condition, or bare if that always holds.
  Result<> when(ir::Expr condition, const std::function<Result<>()>& body);
  /// Emits `attempt` for the widest of `widest`, half of that and so on down to `narrowest` that
  /// it does not refuse.
  Result<> with_widest(int widest, int narrowest, const std::function<Result<>(int)>& attempt);
  /// The dtype that `compute=` gives, or else the usual one.
  [[nodiscard]] Result<ir::DType> working_dtype(ir::DType usual) const;
  /// An operation on elements, which under `--check` reports its overflow.
  ir::Expr checked(ir::Expr arithmetic);
  void emit_call(std::string_view op, const ir::Operands& args) {
    out.evaluate(out.call(op, args));
  }
};

inline constexpr int kWarpThreads = 32;
inline constexpr int kWarpgroupThreads = 128;
inline constexpr int kWidestAccessBytes = 16;

/// How many threads a scope has. Those of a block or a cluster depend on the launch.
[[nodiscard]] std::optional<std::int64_t> threads_in(std::string_view scope);

Result<> require_one_dtype(const Slice& dst, const Slice& src);

/// The fault of a slice that is not within its tensor.
[[nodiscard]] std::string leaves_tensor(ir::Var tensor, std::size_t axis);

/// For an operation that has been lowered: refuses it if it is certain to break a rule that all
/// lowerings share, and under `--check` emits the checks of the rest.
Result<> enforce_rules(Tile& tile);

/// Why a lowering does not apply.
template <class... Args>
[[nodiscard]] Diagnostic refuse(fmt::format_string<Args...> format, Args&&... args) {
  return error(Code::NoLowering, format, std::forward<Args>(args)...);
}

// Each either emits the operation or refuses it; what it emitted before refusing is discarded.
Result<> lower_by_threads(Tile& tile);
Result<> lower_by_fragments(Tile& tile);
Result<> lower_fragment_reduction(Tile& tile);
Result<> lower_memory_reduction(Tile& tile);
Result<> lower_ldmatrix(Tile& tile);
Result<> lower_stmatrix(Tile& tile);
Result<> lower_cp_async(Tile& tile);
Result<> lower_tma(Tile& tile);
Result<> lower_tmem_copy(Tile& tile);
Result<> lower_mma_sync(Tile& tile);
Result<> lower_wgmma(Tile& tile);
Result<> lower_tcgen05_gemm(Tile& tile);

}  // namespace flatir::passes
