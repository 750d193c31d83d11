#pragma once

// Internal: the stream that one call queues all its work on.

#include <flatir/runtime/driver/calls.h>

namespace flatir::runtime {

/// The graph that a stream records into, in place of running its work.
struct Capture {
  /// Unique within the process.
  cuuint64_t id;
  CUgraph graph;
};

class Stream {
 public:
  Stream(const Driver& driver, CUstream handle) : driver_(driver), handle_(handle) {}

  /// Asks the driver whether the stream is being captured. Its context must be current.
  Result<> open();

  [[nodiscard]] const Driver& driver() const { return driver_; }
  [[nodiscard]] CUstream handle() const { return handle_; }
  [[nodiscard]] const std::optional<Capture>& capture() const { return capture_; }

  /// Fails if the stream is being captured, since a graph cannot stop for the host.
  /// `reason` completes "because ...".
  [[nodiscard]] Result<> allow_waiting(std::string_view reason) const;
  /// Blocks until all queued work has ended.
  [[nodiscard]] Result<> wait() const;

  /// The host's bytes must stay as they are until the next `wait`.
  [[nodiscard]] Result<> upload(CUdeviceptr to, const std::byte* from, std::size_t bytes) const;
  /// The bytes have arrived after the next `wait`.
  [[nodiscard]] Result<> download(std::byte* to, CUdeviceptr from, std::size_t bytes) const;
  /// Queues a write of one word. Unlike `upload`, it keeps no pointer to host memory.
  [[nodiscard]] Result<> store(CUdeviceptr to, std::uint32_t word) const;

 private:
  const Driver& driver_;
  CUstream handle_;
  std::optional<Capture> capture_;
};

}  // namespace flatir::runtime
