#pragma once

#include <flatir/support/progress.h>
#include <flatir/support/ticker.h>

namespace flatir::cli {

/// The progress of a long run, if standard error is a terminal. It is drawn after the cursor, which
/// stays in its place, so it spares a line that another program has begun.
class StatusLine {
 public:
  explicit StatusLine(bool wanted);
  StatusLine(const StatusLine&) = delete;
  StatusLine& operator=(const StatusLine&) = delete;
  ~StatusLine() { clear(); }

  [[nodiscard]] bool is_enabled() const { return is_enabled_; }

  /// Shows the text, with the time since the command began. An empty text clears the line.
  void show(std::string_view text);
  /// The same, but only twice a second, so a short run shows nothing.
  void update(std::string_view text);
  void clear();

  /// Keeps the line up to date during a run. It is empty if there is no line.
  [[nodiscard]] Watcher watcher();

 private:
  bool is_enabled_;
  bool is_shown_ = false;
  Ticker ticker_{std::chrono::milliseconds(500)};
};

}  // namespace flatir::cli
