#pragma once

// Internal: repeats a call without interpreting it.
//
// Host code can neither read device memory nor see an address. So once a call on device tensors has
// passed every check, another with the same signature would pass them too, and make the same
// launches but for where the tensors and its workspace lie.

#include <flatir/runtime/executable.h>
#include <flatir/runtime/launch/launcher.h>

#include <mutex>
#include <unordered_map>

namespace flatir::runtime {

/// All that a call's checks and launches depend on: the symbol, each number, and each tensor's
/// device, type, shape, strides and alignment, whether it is read-only, and which earlier tensor it
/// coincides with.
class Signature {
 public:
  Signature(std::string_view symbol, std::span<const Argument> arguments,
            std::span<const std::size_t> read_only);

  /// False if a tensor is not on the device, or there are very many.
  explicit operator bool() const { return size_ <= bytes_.size(); }
  [[nodiscard]] std::string_view bytes() const { return {bytes_.data(), size_}; }
  /// Where each tensor starts; 0 for a number.
  [[nodiscard]] std::span<const std::uint64_t> starts() const { return {starts_.data(), count_}; }

 private:
  void append(const void* data, std::size_t size);
  void append(const DLTensor& tensor);
  void append(const MappedTensor& mapped);

  std::array<char, 2048> bytes_;
  std::size_t size_ = 0;
  std::array<std::uint64_t, 32> starts_;
  std::size_t count_ = 0;
};

/// What a call did.
struct Recording {
  /// The bytes that each argument spans.
  std::vector<std::int64_t> sizes;
  RecordedLaunches launches;
  std::vector<ir::Value> returned;

  /// Whether one of the call's arguments starts inside another. A signature does not capture that.
  [[nodiscard]] bool overlaps(const Signature& call) const;
};

/// Recordings by signature, for any number of threads.
class Recordings {
 public:
  /// Null if the call has to be interpreted.
  [[nodiscard]] std::shared_ptr<const Recording> find(const Signature& call) const;
  void add(const Signature& call, Recording recording);

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  mutable std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Recording>, Hash, std::equal_to<>> known_;
};

}  // namespace flatir::runtime
