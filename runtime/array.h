#pragma once

#include <flatir/ir/value.h>
#include <flatir/support/npy.h>
#include <flatir/support/result.h>

#include <dlpack/dlpack.h>

#include <memory>
#include <span>
#include <vector>

namespace flatir::runtime {

[[nodiscard]] DLDataType to_dlpack(ir::DType dtype);
/// False for a type that the IR does not have.
[[nodiscard]] ir::DType from_dlpack(DLDataType dtype);

/// "(2, 3)", "(4,)".
[[nodiscard]] std::string shape_text(std::span<const std::int64_t> shape);

/// A row-major tensor in host memory that owns its elements, for callers that have none at hand.
class Array {
 public:
  static Result<Array> zeros(ir::DType dtype, std::vector<std::int64_t> shape);
  /// Converts each number as a Cast does. With no shape given, it has one dimension.
  static Result<Array> of(ir::DType dtype, const std::vector<double>& numbers,
                          std::optional<std::vector<std::int64_t>> shape = std::nullopt);
  /// Raw void items are taken as `expected` if they have its size. A vector type takes the
  /// last dimension as its lanes. A storage type may come as uint8, with the last extent in bytes.
  static Result<Array> from_npy(const NpyArray& file, ir::DType expected = {});
  /// The same for a tensor whose last extent is known. Packed rows of an odd length need that,
  /// since a file pads each of them to a whole byte.
  static Result<Array> from_npy(const NpyArray& file, ir::DType expected, std::int64_t last_extent);

  [[nodiscard]] Result<Array> clone() const;
  /// Packed elements become uint8. It may share the elements, so it must not outlive the array.
  [[nodiscard]] NpyArray to_npy() const;
  /// Valid while the array lives, even if it is moved.
  [[nodiscard]] DLTensor view();

  [[nodiscard]] ir::DType dtype() const { return dtype_; }
  [[nodiscard]] const std::vector<std::int64_t>& shape() const { return shape_; }
  /// Counts scalars, and so each lane of a vector.
  [[nodiscard]] std::int64_t size() const { return size_; }
  [[nodiscard]] std::span<std::byte> bytes() { return {data_.get(), bytes_}; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return {data_.get(), bytes_}; }

  /// By row-major position.
  ir::Value operator[](std::int64_t position) const;
  void set(std::int64_t position, ir::Value value);
  [[nodiscard]] std::vector<double> to_doubles() const;

 private:
  struct Unmap {
    std::size_t size;
    void operator()(std::byte* start) const;
  };

  Array() = default;

  ir::DType dtype_;
  std::vector<std::int64_t> shape_;
  std::int64_t size_ = 0;
  std::size_t bytes_ = 0;
  /// A mapping of its own: aligned for any kernel, and free until it is touched.
  std::unique_ptr<std::byte, Unmap> data_{nullptr, {0}};
};

}  // namespace flatir::runtime
