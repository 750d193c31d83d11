#pragma once

// Internal: how the host learns that an assertion in a kernel has failed.

#include <flatir/runtime/driver/calls.h>

#include <array>
#include <atomic>

namespace flatir::runtime {

/// Where kernels report a failed assertion. It is host memory, because device memory cannot be read
/// after a trap. It fills a page of its own, because the driver registers whole pages.
class alignas(4096) Reports {
 public:
  /// What the hidden last parameter of device code points at. Stored modules rely on this layout.
  struct Report {
    volatile std::uint64_t site = 0;
    /// Whether a thread that fails exits instead of trapping. Older device code always traps.
    std::uint64_t exits = 0;
  };

  /// All launches that trap share this report, which is safe because no launch runs after a trap.
  static constexpr std::size_t kTrapping = 0;

  Reports();

  Result<> map(const Driver& driver);
  [[nodiscard]] CUdeviceptr address(std::size_t number) const {
    return address_ + (number * sizeof(Report));
  }

  /// Reserves a report for one launch, which lets a failing thread exit instead of trapping.
  /// Returns `kTrapping` if all are taken.
  std::size_t claim();
  /// The site that was reported, or 0. It clears the report, and ends any claim on it.
  std::uint64_t collect(std::size_t number);

 private:
  static constexpr std::size_t kCount = 128;

  std::array<Report, kCount> reports_;
  std::array<std::atomic_flag, kCount> claimed_;
  CUdeviceptr address_ = 0;
};

}  // namespace flatir::runtime
