#pragma once

#include <chrono>

namespace flatir {

/// Paces something that a long run does now and then, and that a short run need not do at all.
class Ticker {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Ticker(Clock::duration period) : period_(period) {}

  /// Whether a period has passed since the start, or since this last returned true.
  bool tick() {
    const Clock::time_point now = Clock::now();
    if (now - last_ < period_) return false;
    last_ = now;
    return true;
  }

  [[nodiscard]] std::chrono::seconds elapsed() const {
    return std::chrono::floor<std::chrono::seconds>(Clock::now() - start_);
  }

 private:
  Clock::duration period_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_ = start_;
};

}  // namespace flatir
