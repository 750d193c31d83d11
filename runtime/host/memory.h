#pragma once

// Internal: the values that a host function computes with.

#include <flatir/ir/layout.h>
#include <flatir/ir/value.h>
#include <flatir/runtime/tensor_map.h>

#include <memory>
#include <variant>

namespace flatir::runtime {

/// One argument's memory, or one allocation.
struct Memory {
  enum class Kind : std::uint8_t {
    // Memory that the caller owns.
    Cpu,
    Pinned,
    Managed,
    Device,
    /// A host function's own. It has a copy on each side that uses it.
    Allocation,
  };
  enum class Copy : std::uint8_t { Neither, Host, Device };

  /// For an allocation, the host's copy.
  std::byte* start = nullptr;
  std::int64_t size = 0;
  Kind kind = Kind::Cpu;
  /// The parameter, if the caller lent its argument only for reading.
  std::optional<ir::Var> read_only;

  // The rest is for an allocation.
  std::shared_ptr<void> storage;
  /// The device's copy, as the number of a block in the call's workspace.
  std::optional<std::size_t> block;
  /// Which copy has changes that the other lacks.
  Copy newer = Copy::Neither;
  /// Whether `written` is kept. The host cannot see which bytes a kernel writes.
  bool tracked = false;
  /// Which half bytes something has written. It is empty until host code uses the memory.
  std::vector<bool> written;

  [[nodiscard]] Result<> check_writable() const;
  void note_host_use();
  void note_kernel_write();
};

struct Pointer {
  std::shared_ptr<Memory> memory;
  std::int64_t offset = 0;

  [[nodiscard]] std::byte* address() const { return memory->start + offset; }
};

struct TensorRef {
  Pointer data;
  ir::DType dtype;
  std::vector<std::int64_t> shape;
  /// Row-major when absent.
  std::optional<ir::Layout> layout;
  /// From `data` to the end of the last element.
  std::int64_t bytes = 0;
};

/// What TMA needs to know of a tensor. A blank one has no memory. A launch encodes it, once the
/// tensor is on the device.
struct TensorMap {
  TensorRef tensor;
  TensorMapOptions options;
};

struct Datum;
using Lanes = std::vector<ir::Value>;
/// A tuple's fields. An expression that has no value gives an empty tuple.
using Fields = std::vector<Datum>;

struct Datum : std::variant<ir::Value, Lanes, Pointer, std::shared_ptr<const TensorRef>,
                            std::shared_ptr<TensorMap>, Fields> {
  using variant::variant;

  [[nodiscard]] ir::Value number() const { return std::get<ir::Value>(*this); }
  /// A scalar is the same in every lane.
  [[nodiscard]] ir::Value lane(std::size_t index) const {
    const auto* lanes = std::get_if<Lanes>(this);
    return lanes != nullptr ? (*lanes)[index] : number();
  }
  [[nodiscard]] const TensorRef& tensor() const {
    return *std::get<std::shared_ptr<const TensorRef>>(*this);
  }
  [[nodiscard]] const TensorMap& tensor_map() const {
    return *std::get<std::shared_ptr<TensorMap>>(*this);
  }
  /// The tensor that it is, or maps. Null for anything else.
  [[nodiscard]] const TensorRef* tensor_within() const;
  /// A number's or a vector's bytes, as memory holds them.
  [[nodiscard]] std::vector<std::byte> to_bytes() const;
  static Datum from_bytes(const std::byte* bytes, ir::DType dtype);
};

/// The scalar at a position among those that lie from `start` on.
[[nodiscard]] ir::Value read_value(const std::byte* start, std::int64_t position, ir::DType scalar);
void write_value(std::byte* start, std::int64_t position, ir::Value value);

/// The bytes that a tensor spans. Fails on a negative extent, or a size that no machine has.
Result<std::int64_t> storage_bytes(ir::DType dtype, std::span<const std::int64_t> shape,
                                   const std::optional<ir::Layout>& layout);

}  // namespace flatir::runtime
