#pragma once

// What docs/tile-operations.md says that each operation computes, one element at a time. The model
// knows no layout, vector or instruction: every tensor is a row-major array.

#include <flatir/ir/value.h>

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

namespace flatir::fuzz::tiles {

using Shape = std::vector<int>;

[[nodiscard]] int size_of(const Shape& shape);

/// One execution of an operation. Its parts are the groups of threads, and the turns of a loop,
/// that each execute it once in a block.
struct Actor {
  int block = 0;
  int part = 0;
};

/// An index, both as the script spells it and as each actor computes it.
struct Index {
  int literal = 0;
  /// What the script adds to the literal, such as "p0 + warp * 4".
  std::string terms;
  /// The value of the terms.
  int parameters = 0;
  int per_block = 0;
  int per_part = 0;

  [[nodiscard]] int at(Actor actor) const {
    return literal + parameters + (per_block * actor.block) + (per_part * actor.part);
  }
  void add_term(const std::string& term) { terms += terms.empty() ? term : " + " + term; }
};

/// The values that an element may have. They differ only after an approximate function.
struct Cell {
  ir::Value low;
  ir::Value high;

  /// All NaNs are alike.
  [[nodiscard]] bool admits(ir::Value value) const;
};

enum class Space : std::uint8_t { Global, Shared, Local, Tmem };

/// One allocation. Each block has its own shared and tensor memory, and each part its own locals.
struct Memory {
  Space space = Space::Global;
  int size = 0;
  int parts = 1;
  std::vector<Cell> cells;
  /// Only a copy may read it.
  bool approximate = false;
  /// The operation that wrote it last, for the report.
  std::string writer;

  [[nodiscard]] std::span<Cell> seen_by(Actor actor);
};

struct Tensor {
  std::string name;
  Memory* memory = nullptr;
  ir::DType dtype;
  Shape shape;
  /// Where it starts in its memory.
  int offset = 0;
  /// The keyword that gives its layout, such as "swizzle=3"; empty if it is row-major.
  std::string layout;
  /// Whether it is an allocation of its own, row-major and of constant shape, as a view needs.
  bool viewable = false;
  /// Whether an extent is a shape symbol, so that `:` would not have a constant extent.
  bool symbolic = false;
};

struct Range {
  Index start;
  int extent = 1;
  /// Spelt as an index, which leaves the dimension out of the slice's shape.
  bool dropped = false;
  /// The lowering needs the start to be a multiple of this.
  int grain = 1;
  /// A parameter that holds the extent, if it is known only at run time.
  std::string extent_parameter;
  /// Only a broken program has one.
  std::string step;
};

struct Slice {
  const Tensor* tensor = nullptr;
  std::vector<Range> ranges;

  [[nodiscard]] Shape shape() const;
  [[nodiscard]] Space space() const { return tensor->memory->space; }
};

struct Number {
  std::string text;
  double value = 0;
};

using Operand = std::variant<Slice, Number>;

/// What an operation computes, whichever threads and lowering compute it.
struct Formula {
  std::string name;
  Slice destination;
  std::vector<Operand> sources;
  std::optional<ir::DType> compute;
  bool accumulate = false;
  /// What a read beyond a tensor's edges gives.
  int padding = 0;
};

[[nodiscard]] bool is_approximate(std::string_view name);
[[nodiscard]] bool is_reduction(std::string_view name);

/// For each element of the destination, the position in the source that goes with it; or nothing
/// if the shapes do not fit.
[[nodiscard]] std::optional<std::vector<int>> broadcast(const Shape& source,
                                                        const Shape& destination);

/// The elements of a slice, in row-major order.
[[nodiscard]] std::vector<Cell> read(const Slice& slice, Actor actor, int padding = 0);
/// Skips the elements that lie outside the tensor.
void write(const Slice& slice, Actor actor, std::span<const Cell> cells);

/// Applies an elementwise operation or a reduction. It changes nothing and returns false if the
/// result is not defined, because an integer overflows or the order of a sum would matter.
[[nodiscard]] bool predict(const Formula& formula, std::span<const Actor> actors);

/// A matrix of whole numbers, on which every order of summing is exact.
struct Matrix {
  int rows = 0;
  int columns = 0;
  std::vector<double> elements;

  static Matrix of(const Slice& slice, Actor actor, bool transpose);
};

/// Stores A times the transpose of B, plus the addend if there is one.
void multiply(const Slice& result, Actor actor, const Matrix& a, const Matrix& b,
              const Slice* addend);

}  // namespace flatir::fuzz::tiles
