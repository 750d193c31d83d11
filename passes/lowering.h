#pragma once

// Tile lowerings: what one is given, and the table that a library adds its own to.

#include <flatir/ir/builder.h>
#include <flatir/ir/layout.h>
#include <flatir/passes/facts.h>

#include <functional>
#include <map>

namespace flatir::passes {

/// The threads that carry out a tile operation together.
enum class Scope : std::uint8_t { Thread, Warp, Warpgroup, Cta, Cluster };

/// As the attribute `scope` spells it.
[[nodiscard]] std::string_view to_string(Scope scope);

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
  /// What `clip=` gives as the ends of the last dimensions, if it is a tuple.
  std::vector<ir::Expr> bounds{};
  /// The dimensions on which `clamp=` moves an index back into the tensor.
  std::vector<std::size_t> clamped{};

  [[nodiscard]] std::string_view name() const { return tensor.name(); }
  [[nodiscard]] ir::TensorType type() const { return tensor.tensor_type(); }
  [[nodiscard]] ir::DType dtype() const { return type().dtype(); }
  [[nodiscard]] bool is_in(ir::MemoryScope scope) const { return type().scope() == scope; }
  /// Whether its last dimension is the tensor's.
  [[nodiscard]] bool has_rows() const { return !axes.empty() && axes.back() + 1 == begins.size(); }
  /// On any axis of the tensor.
  [[nodiscard]] ir::Expr extent(std::size_t axis) const;
  /// Where clipping starts on an axis of the tensor: at its extent, or at a lower bound.
  [[nodiscard]] ir::Expr edge(std::size_t axis) const;
  [[nodiscard]] bool is_clamped(std::size_t axis) const;
  /// The tensor's indices for a point of the slice.
  [[nodiscard]] Point at(std::span<const ir::Expr> point) const;
  /// "(64, n)".
  [[nodiscard]] std::string shape_text() const;
};

/// The iters that one dimension runs through, most significant first, like the digits of a number.
using Digits = std::vector<ir::Layout::Iter>;
/// The digits of each dimension of a slice.
using SliceLayout = std::vector<Digits>;

/// One tile operation, already in the builder, with the means to emit code in its place.
class Tile {
 public:
  /// Internal, as is `kernel()`: what the tile operations of one kernel share.
  struct Kernel;
  Tile(ir::Builder& out, Facts& facts, ir::Call call, Kernel& kernel)
      : out(out), facts(facts), call(call), kernel_(kernel) {}
  [[nodiscard]] Kernel& kernel() const { return kernel_; }

  ir::Builder& out;
  /// What is known at the point where code is being emitted.
  Facts& facts;
  const ir::Call call;

  // ---- The operation ----

  /// "copy", "gemm" and so on.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] Scope scope() const;
  /// How many threads take part.
  [[nodiscard]] Result<std::int64_t> threads() const;
  /// Which of them this is.
  [[nodiscard]] Result<ir::Expr> thread() const;
  /// The dtype that `compute=` gives, or else the usual one.
  [[nodiscard]] Result<ir::DType> working_dtype(ir::DType usual) const;

  // ---- Its slices ----

  /// The slice that an operand names. One of a global tensor is clipped if the operation says
  /// `clip=`, or after `always_clip`.
  [[nodiscard]] Result<Slice> slice(ir::Expr operand) const;
  /// For an instruction that itself keeps within a tensor's edges.
  void always_clip() { always_clips_ = true; }
  /// Says that a source is not read, so that it may overlap the destination.
  void ignore(ir::Expr operand) { ignored_.push_back(operand.id()); }
  [[nodiscard]] bool is_ignored(ir::Expr operand) const;

  [[nodiscard]] Result<SliceLayout> layout(const Slice& slice) const;
  /// Where a point lies on one axis of the layout, before any swizzle.
  [[nodiscard]] ir::Expr coordinate(const Slice& slice, const Point& point,
                                    std::string_view axis = ir::axis::kMemory) const;
  /// The same for the slice's first element.
  [[nodiscard]] ir::Expr start(const Slice& slice, std::string_view axis = ir::axis::kMemory) const;
  /// The simplified indices of `width` elements from a point onward in the last dimension. Refuses
  /// unless one instruction can move them, and they are all inside the tensor or all outside.
  [[nodiscard]] Result<ir::Operands> indices(const Slice& slice, const Point& point,
                                             int width = 1) const;
  /// Whether the point is inside the tensor.
  [[nodiscard]] ir::Expr inside(const Slice& slice, const Point& point) const;
  [[nodiscard]] ir::Expr address(const Slice& slice, const Point& point) const;
  [[nodiscard]] bool are_equal(std::span<const ir::Expr> a, std::span<const ir::Expr> b) const;
  /// Refuses unless the two have one shape and one dtype.
  [[nodiscard]] Result<> require_alike(const Slice& dst, const Slice& src) const;

  // ---- Emitting ----

  [[nodiscard]] ir::Expr simplify(ir::Expr expr) const;
  /// An operation on elements, which under `--check` reports its overflow.
  [[nodiscard]] ir::Expr checked(ir::Expr arithmetic) const;
  void emit_call(std::string_view op, const ir::Operands& args) {
    out.evaluate(out.call(op, args));
  }
  /// Emits a loop from 0 that the facts know of, for the compiler to unroll if it is short.
  Result<> loop(std::string_view name, ir::Expr extent,
                const std::function<Result<>(ir::Expr)>& body);
  /// Cuts a box into vectors of `width` elements, gives adjacent vectors to adjacent workers, and
  /// visits the first point of each vector that `worker` gets.
  Result<> distribute(Point extents, int width, ir::Expr worker, std::int64_t workers,
                      const Visit& visit);
  /// Emits `body` under a condition, or bare if that always holds.
  Result<> when(ir::Expr condition, const std::function<Result<>()>& body);
  /// Emits `attempt` for the widest of `widest`, half of that and so on down to `narrowest` that
  /// it does not refuse.
  Result<> with_widest(int widest, int narrowest, const std::function<Result<>(int)>& attempt);

 private:
  Kernel& kernel_;
  bool always_clips_ = false;
  std::vector<std::uint32_t> ignored_;
};

/// Why a lowering does not apply.
template <class... Args>
[[nodiscard]] Diagnostic refuse(fmt::format_string<Args...> format, Args&&... args) {
  return error(Code::NoLowering, format, std::forward<Args>(args)...);
}

/// One way to carry out some tile operations. Whichever is used, the first operand is the
/// destination, and the rules on bounds, overlap and uniform operands are checked.
struct Lowering {
  /// What `dispatch=` calls it.
  std::string name;
  /// Other names that choose it, such as upstream's.
  std::vector<std::string> aliases;
  /// The operators that it lowers. Each name starts with "tirx.tile.".
  std::vector<std::string> operators;
  /// The only scope that it works at, if there is only one.
  std::optional<Scope> scope;
  ir::Archs archs;
  /// The attributes that it understands, beside the scope and the dispatch.
  std::vector<std::string> options;
  /// Emits the operation, or refuses it. What it emitted before refusing is discarded.
  std::function<Result<>(Tile&)> lower;
  /// Whether it is tried only when `dispatch=` asks for it.
  bool only_by_name = false;
};

/// The lowerings that `dispatch-tiles` tries. A library copies the built-in table and adds its own.
class Lowerings {
 public:
  [[nodiscard]] static const Lowerings& builtin();

  /// It is tried before those that are there already. Fails if one of them has its name for one of
  /// its operators.
  Result<> add(Lowering row);
  /// In the order in which they are tried. The first that applies is used.
  [[nodiscard]] std::span<const Lowering> all() const { return rows_; }

 private:
  std::vector<Lowering> rows_;
};

}  // namespace flatir::passes
