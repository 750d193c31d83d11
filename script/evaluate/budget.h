#pragma once

#include <flatir/script/evaluate/source_map.h>

namespace flatir::ir::script {

/// The work that a script may cause, beyond an allowance for each of its bytes. Evaluating an
/// expression or a statement is one step.
inline constexpr std::size_t kMaxSteps = 1 << 22;
/// A level of syntax is a few levels of evaluation, and calls stack them up.
inline constexpr int kMaxLevels = 2 * syntax::kMaxNesting;

/// Bounds the time and the stack that reading takes, whatever the script says.
class Budget {
 public:
  /// One level of recursion, which ends with this object.
  class [[nodiscard]] Level {
   public:
    explicit Level(int& depth) : depth_(&++depth) {}
    Level(Level&& other) noexcept : depth_(std::exchange(other.depth_, nullptr)) {}
    ~Level() {
      if (depth_ != nullptr) --*depth_;
    }

   private:
    int* depth_;
  };

  explicit Budget(const SourceMap& sources) : sources_(sources) {}

  void allow_for(std::string_view source) { max_steps_ += 8 * source.size(); }
  [[nodiscard]] bool is_spent() const { return steps_ > max_steps_; }
  /// For work that cannot fail. The next `charge` notices if it was too much.
  void spend(std::size_t steps) { steps_ += steps; }
  Result<> charge(std::size_t steps, Span span) {
    spend(steps);
    if (is_spent()) return exceeded(span);
    return {};
  }
  /// Charges one step, and enters a level.
  Result<Level> descend(Span span) {
    if (++steps_ > max_steps_ || depth_ >= kMaxLevels) return exceeded(span);
    return Level(depth_);
  }

 private:
  [[nodiscard]] Diagnostic exceeded(Span span) const;

  const SourceMap& sources_;
  std::size_t steps_ = 0;
  std::size_t max_steps_ = kMaxSteps;
  int depth_ = 0;
};

}  // namespace flatir::ir::script
