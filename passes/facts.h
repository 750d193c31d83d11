#pragma once

#include <flatir/ir/launch.h>
#include <flatir/passes/range.h>

#include <array>
#include <unordered_map>

namespace flatir::passes {

/// Where a tensor or a pointer points.
struct Origin {
  /// The parameter or allocation that it lies within, if that is known.
  std::optional<ir::Var> root;
  /// Whether the root is an allocation, which nothing else overlaps.
  bool allocated = false;
  /// In bytes from the root.
  Range offset = Range::of(ir::int64);
  /// In bytes.
  std::int64_t alignment = 1;
};

/// What is known at one point of a function. Whoever walks the function tells it of each
/// definition and condition on the way; a Rewriter does so for the function that it builds.
class Facts {
 public:
  explicit Facts(const ir::Registry& operators) : operators_(&operators) {}

  // ---- Asking ----

  /// Of a scalar integer or bool.
  Range range(ir::Expr expr);
  std::optional<std::int64_t> constant(ir::Expr expr);
  bool proves(ir::Expr condition) { return range(condition).min == 1; }
  /// Whether `0 <= index < extent`.
  bool proves_within(ir::Expr index, ir::Expr extent);

  /// Whether evaluating it does more than give a value. Loads and faults do not count.
  bool has_effects(ir::Expr expr) { return (traits(expr) & kEffects) != 0; }
  /// Whether its value can differ from one place to another.
  bool reads_memory(ir::Expr expr) { return (traits(expr) & (kEffects | kLoads)) != 0; }

  Origin origin(ir::Expr tensor_or_pointer);
  /// Whether two tensors could share an element.
  bool may_alias(ir::Var a, ir::Var b);

  /// The conditions that hold here, oldest first. None of them reads memory.
  [[nodiscard]] std::span<const ir::Expr> conditions() const { return conditions_; }
  /// The extents of the block, in device code where they are constant.
  [[nodiscard]] const std::optional<std::array<std::int64_t, 3>>& block() const {
    return launch_.block;
  }

  // ---- Telling ----

  void enter_function(std::span<const ir::Var> params, ir::Attrs attrs);
  void enter_device(const ir::LaunchConfig& launch);
  void enter_loop(ir::Var var, ir::Expr begin, ir::Expr end, ir::Expr step);
  void define(ir::Var var, ir::Expr value);
  void assume(ir::Expr condition, bool value = true);
  /// Records what is known once a statement has run.
  void pass(ir::Stmt stmt);

  /// Forgets, at the end of its life, the conditions and the launch that were learnt during it.
  class Scope;

 private:
  enum Trait : std::uint8_t { kKnown = 1, kEffects = 2, kLoads = 4 };

  struct Launch {
    std::optional<std::array<std::int64_t, 3>> grid;
    std::optional<std::array<std::int64_t, 3>> block;
  };
  struct Entry {
    Range range{};
    /// For a variable, not 0 if `range` is set. For any other node, the epoch in which it was
    /// computed.
    std::uint32_t epoch = 0;
  };

  Entry& entry(ir::Node node);
  std::uint8_t traits(ir::Node node);
  Range compute(ir::Expr expr);
  Range compute_call(ir::Call call);
  void refine(ir::Expr expr, const Range& known);
  void assume_comparison(ir::BinaryOp op, ir::Expr a, ir::Expr b);
  bool recalls(ir::BinaryOp op, ir::Expr a, ir::Expr b) const;

  struct Comparison {
    ir::BinaryOp op;
    ir::Expr a;
    ir::Expr b;
  };

  const ir::Registry* operators_;
  /// Both are by id, and grow as they are asked.
  std::vector<Entry> entries_;
  std::vector<std::uint8_t> traits_;
  /// Advances whenever a condition comes or goes, which outdates the ranges of compound nodes.
  std::uint32_t epoch_ = 1;
  std::unordered_map<std::uint32_t, Origin> origins_;
  bool no_alias_ = false;
  Launch launch_;

  std::vector<ir::Expr> conditions_;
  /// `<`, `<=`, `==` and `!=` that hold, beyond what ranges can say.
  std::vector<Comparison> comparisons_;
  /// The range that each variable had before a condition narrowed it.
  std::vector<std::pair<ir::Var, Range>> narrowed_;
};

class Facts::Scope {
 public:
  /// Does nothing for null.
  explicit Scope(Facts* facts);
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

 private:
  Facts* facts_;
  std::size_t conditions_ = 0;
  std::size_t comparisons_ = 0;
  std::size_t narrowed_ = 0;
  Launch launch_;
};

}  // namespace flatir::passes
