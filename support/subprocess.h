#pragma once

#include <flatir/support/result.h>

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace flatir {

/// Another program. Its standard input is a channel in both directions, and what it prints is kept.
/// It is killed when this object is dropped, or when the thread that started it ends.
class Subprocess {
 public:
  /// A program without a slash is sought on the PATH. One that cannot be run ends with status 127,
  /// and prints why.
  static Result<std::unique_ptr<Subprocess>> start(std::vector<std::string> command);
  Subprocess(const Subprocess&) = delete;
  Subprocess& operator=(const Subprocess&) = delete;
  ~Subprocess();

  /// A failure is ignored, because `receive` or `wait` then shows that the program has ended.
  void send(std::string_view bytes) const;
  /// `std::nullopt` if the program ends before it has sent so many.
  [[nodiscard]] std::optional<std::string> receive(std::size_t bytes) const;
  /// Ends its input, and gives its exit status, which for a signal is 128 plus the number.
  int wait();
  /// What it has written to standard output and standard error since the last call.
  std::string take_output();

 private:
  Subprocess() = default;

  pid_t child_ = -1;
  int channel_ = -1;
  int output_ = -1;
  off_t taken_ = 0;
};

}  // namespace flatir
