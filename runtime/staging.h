#pragma once

// Internal: makes host tensors visible to one launch.

#include <flatir/runtime/driver_calls.h>
#include <flatir/runtime/memory.h>

namespace flatir::runtime {

/// Maps host memory into an integrated device, and copies it to any other. Tensors that overlap on
/// the host overlap on the device too.
class Staging {
 public:
  Staging(const Driver& driver, bool integrated) : driver_(driver), integrated_(integrated) {}
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  void add(std::byte* start, std::int64_t bytes, bool written);
  [[nodiscard]] bool empty() const { return ranges_.empty(); }

  Result<> upload();
  /// After `upload`. An empty tensor has the address 0.
  [[nodiscard]] CUdeviceptr address_of(const std::byte* host) const;
  Result<> download() const;

 private:
  struct Range {
    std::byte* start;
    std::byte* end;
    bool written;
    CUdeviceptr address = 0;
    CUdeviceptr allocation = 0;
    bool registered = false;
  };

  const Driver& driver_;
  bool integrated_;
  std::vector<Range> ranges_;
};

}  // namespace flatir::runtime
