#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace flatir::fuzz {

/// The choices that make a program. Any tape gives a well-typed one, and a shorter tape or a
/// smaller number gives a simpler one, which is what lets a failure shrink.
using Tape = std::vector<std::uint32_t>;

/// It has `least` choices, and up to 300 more.
[[nodiscard]] Tape random_tape(std::uint64_t seed, std::size_t least = 100);

/// Drops runs of choices, and then zeroes them, for as long as the tape still fails.
[[nodiscard]] Tape shrink(Tape tape, int attempts, const std::function<bool(const Tape&)>& fails);

/// Reads a tape from its start.
class Choices {
 public:
  explicit Choices(const Tape& tape) : tape_(tape) {}

  /// Past its end, the tape is all zeros.
  int below(std::size_t count) {
    return next_ < tape_.size() ? static_cast<int>(tape_[next_++] % count) : 0;
  }
  bool one_in(int count) { return below(count) == count - 1; }
  template <class Range>
  auto pick(const Range& options) {
    return options[below(options.size())];
  }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[below(options.size())];
  }

  [[nodiscard]] std::size_t used() const { return next_; }

 private:
  const Tape& tape_;
  std::size_t next_ = 0;
};

}  // namespace flatir::fuzz
