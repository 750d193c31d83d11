#pragma once

#include <flatir/codegen/nvrtc/nvrtc.h>

#include <optional>

namespace flatir::codegen {

/// NVRTC's results on disk, one file for each. Processes may share the folder: an entry appears by
/// rename, and carries a checksum. A cache that cannot be read or written only costs time.
class Cache {
 public:
  static constexpr std::uintmax_t kDefaultBytes = std::uintmax_t{256} << 20;

  /// With an empty folder it holds nothing. Past `max_bytes`, the entries used longest ago go.
  explicit Cache(std::string folder, std::uintmax_t max_bytes = kDefaultBytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  /// `compile_cuda`, unless this source has been compiled with these options by this NVRTC.
  [[nodiscard]] Result<DeviceCode> compile(const std::string& source,
                                           const NvrtcOptions& options) const;

  [[nodiscard]] std::optional<DeviceCode> find(std::string_view key) const;
  void store(std::string_view key, const DeviceCode& code) const;

 private:
  [[nodiscard]] std::string path_of(std::string_view key) const;
  void evict() const;

  std::string folder_;
  std::uintmax_t max_bytes_;
};

}  // namespace flatir::codegen
