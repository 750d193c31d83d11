#pragma once

#include <flatir/ir/views.h>
#include <flatir/support/result.h>

#include <functional>
#include <map>

namespace flatir::ir {

/// The axes that lowerings know. A layout may name any other, too.
namespace axis {
/// Elements of memory, or of a thread's registers.
inline constexpr std::string_view kMemory = "m";
inline constexpr std::string_view kTmemLane = "TLane";
inline constexpr std::string_view kTmemColumn = "TCol";
inline constexpr std::string_view kLane = "laneid";
inline constexpr std::string_view kWarp = "warpid";
inline constexpr std::string_view kWarpInWarpgroup = "wid_in_wg";
inline constexpr std::string_view kThreadInWarpgroup = "tid_in_wg";
inline constexpr std::string_view kThread = "tx";
}  // namespace axis

/// XORs the `length` bits from bit `per_element + atom_length` into those from bit `per_element`.
struct Swizzle {
  int per_element = 0;
  int length = 0;
  int atom_length = 0;

  [[nodiscard]] std::int64_t mask() const {
    return ((std::int64_t{1} << length) - 1) << per_element;
  }
  /// In elements: the pattern repeats after this many.
  [[nodiscard]] std::int64_t period() const {
    return std::int64_t{1} << (per_element + atom_length + length);
  }
  std::int64_t operator()(std::int64_t offset) const {
    return offset ^ ((offset >> atom_length) & mask());
  }
  friend bool operator==(const Swizzle&, const Swizzle&) = default;
};

/// A layout whose numbers are known. Unlike a LayoutNode, it belongs to no function.
struct Layout {
  struct Iter {
    std::int64_t extent;
    std::int64_t stride;
    std::string axis{axis::kMemory};

    friend bool operator==(const Iter&, const Iter&) = default;
  };

  std::vector<Iter> shard;
  std::vector<Iter> replica;
  std::map<std::string, std::int64_t, std::less<>> offset;
  std::optional<Swizzle> swizzle;

  static Layout row_major(std::span<const std::int64_t> shape);
  /// Reads a node, asking `value` for each expression in it.
  static std::optional<Layout> of(
      LayoutNode node,
      const std::function<std::optional<std::int64_t>(Expr)>& value = &Expr::as_int);
  /// Of a tensor whose shape and layout are constant.
  static std::optional<Layout> of(TensorType type);

  /// How many elements it places.
  [[nodiscard]] std::int64_t size() const;
  /// Where on one axis the element with this row-major position lies, in its first copy.
  [[nodiscard]] std::int64_t locate(std::int64_t position,
                                    std::string_view on = axis::kMemory) const;
  /// One more than the largest coordinate on an axis: for memory, the elements to allocate.
  [[nodiscard]] std::int64_t span(std::string_view on = axis::kMemory) const;

  friend bool operator==(const Layout&, const Layout&) = default;
};

/// The width of the rows that the hardware swizzles.
enum class SwizzleMode : std::uint8_t { None, Bytes32, Bytes64, Bytes128 };

/// The shared-memory layout that tensor cores and TMA use. The last dimension is cut into strips
/// as wide as the swizzle, or 16 bytes without one; each strip is stored whole; and dimensions
/// before the last two are outermost.
Result<Layout> mma_shared_layout(DType dtype, SwizzleMode mode,
                                 std::span<const std::int64_t> shape);

}  // namespace flatir::ir
