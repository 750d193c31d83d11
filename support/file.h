#pragma once

#include <flatir/support/result.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace flatir {

/// Immutable bytes that keep their storage alive, whether it is owned or mapped. Copies share it.
class Bytes {
 public:
  Bytes() = default;
  Bytes(std::shared_ptr<const void> owner, std::string_view view)
      : owner_(std::move(owner)), view_(view) {}

  /// A copy of `text`, aligned for any scalar.
  static Bytes copy_of(std::string_view text);

  [[nodiscard]] std::string_view view() const { return view_; }
  [[nodiscard]] const unsigned char* data() const {
    return reinterpret_cast<const unsigned char*>(view_.data());
  }
  [[nodiscard]] std::size_t size() const { return view_.size(); }
  [[nodiscard]] Bytes slice(std::size_t offset, std::size_t size) const {
    return {owner_, view_.substr(offset, size)};
  }

 private:
  std::shared_ptr<const void> owner_;
  std::string_view view_;
};

/// Maps a regular file, and reads anything else to its end. The path "-" is standard input.
Result<Bytes> read_file(const std::string& path);

/// Replaces a file by rename, so that a failure leaves the old one whole. Devices and pipes are
/// written in place, and the path "-" is standard output.
Result<> write_file(const std::string& path, std::string_view contents);

}  // namespace flatir
