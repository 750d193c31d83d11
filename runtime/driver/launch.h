#pragma once

// Internal: the one place that packs a kernel's parameters and launches it.

#include <flatir/runtime/driver/stream.h>

#include <array>
#include <span>
#include <vector>

namespace flatir::runtime {

struct Launch {
  using Extents = std::array<std::int64_t, 3>;

  Extents grid{1, 1, 1};
  Extents block{1, 1, 1};
  std::optional<Extents> cluster;
  std::int64_t shared_bytes = 0;
  bool starts_early = false;
};

/// A kernel's parameters as the driver takes them: an array of pointers to their values.
class PackedParameters {
 public:
  /// At most `capacity` parameters may be added.
  explicit PackedParameters(std::size_t capacity) {
    if (capacity <= kInline) return;
    heap_values_.resize(capacity);
    heap_pointers_.resize(capacity);
    values_ = heap_values_.data();
    pointers_ = heap_pointers_.data();
  }
  PackedParameters(const PackedParameters&) = delete;
  PackedParameters& operator=(const PackedParameters&) = delete;

  /// The bytes are not copied, so they must live until the launch is queued.
  void add(std::span<const std::byte> bytes) {
    pointers_[count_++] = const_cast<std::byte*>(bytes.data());
  }
  void add(CUdeviceptr address) { next_value().address = address; }
  void add(const CUtensorMap& map) { next_value().map = map; }

  [[nodiscard]] void** pointers() const { return pointers_; }

 private:
  union Value {
    CUdeviceptr address;
    CUtensorMap map;
  };

  Value& next_value() {
    pointers_[count_] = &values_[count_];
    return values_[count_++];
  }

  /// Up to this many parameters need no allocation. The arrays are left uninitialised, because
  /// every launch of a hot loop would pay for clearing them.
  static constexpr std::size_t kInline = 32;
  std::array<Value, kInline> inline_values_;
  std::array<void*, kInline> inline_pointers_;
  std::vector<Value> heap_values_;
  std::vector<void*> heap_pointers_;

  Value* values_ = inline_values_.data();
  void** pointers_ = inline_pointers_.data();
  std::size_t count_ = 0;
};

/// Queues the kernel on the stream.
Result<> launch_kernel(CUfunction function, const Launch& launch,
                       const PackedParameters& parameters, const Stream& stream);

}  // namespace flatir::runtime
