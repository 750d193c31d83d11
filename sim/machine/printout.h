#pragma once

#include <flatir/sim/machine/lanes.h>

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace flatir::sim {

/// What threads have printed. It keeps the start and counts the rest, so the result is the same
/// however the clusters are divided among the host's threads.
class Printout {
 public:
  static constexpr std::size_t kMaxBytes = std::size_t{8} << 20;

  void add(std::string_view text) {
    const std::string_view kept = text.substr(0, kMaxBytes - text_.size());
    text_ += kept;
    cut_bytes_ += text.size() - kept.size();
  }
  /// Moves in what was printed after this.
  void absorb(Printout& later) {
    add(std::exchange(later.text_, {}));
    cut_bytes_ += std::exchange(later.cut_bytes_, 0);
  }

  [[nodiscard]] std::string text() const {
    if (cut_bytes_ == 0) return text_;
    return fmt::format("{}\n[the kernel printed {} more bytes, which the simulator left out]\n",
                       text_, cut_bytes_);
  }

 private:
  std::string text_;
  u64 cut_bytes_ = 0;
};

}  // namespace flatir::sim
