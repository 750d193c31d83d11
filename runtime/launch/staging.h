#pragma once

// Internal: makes the caller's CPU tensors visible to one launch.

#include <flatir/runtime/driver/stream.h>
#include <flatir/runtime/host/memory.h>

namespace flatir::runtime {

/// Maps host memory into an integrated device, and copies it to any other. Tensors that overlap on
/// the host overlap on the device too. The stream must have been waited for before this ends.
class Staging {
 public:
  Staging(const Stream& stream, bool integrated) : stream_(stream), integrated_(integrated) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// The tensor is not empty, and outlives the staging.
  void add(const TensorRef& tensor, bool written);
  [[nodiscard]] bool empty() const { return ranges_.empty(); }

  Result<> upload();
  /// After `upload`.
  [[nodiscard]] CUdeviceptr address_of(const TensorRef& tensor) const;
  /// Brings back the tensors that are written, and waits for them.
  [[nodiscard]] Result<> download() const;

 private:
  struct Range {
    std::byte* start;
    std::byte* end;
    /// Whether the caller says that all of it is pinned.
    bool pinned;
    CUdeviceptr address = 0;
    CUdeviceptr allocation = 0;
    bool registered = false;
  };

  /// Tries to map the host's memory into the device, and returns whether that worked.
  bool map(Range& range) const;
  [[nodiscard]] const Range& range_of(const TensorRef& tensor) const;

  const Stream& stream_;
  bool integrated_;
  std::vector<Range> ranges_;
  std::vector<const TensorRef*> written_;
};

}  // namespace flatir::runtime
