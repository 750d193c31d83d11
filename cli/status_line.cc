#include <flatir/cli/status_line.h>
#include <flatir/sim/explain.h>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

namespace flatir::cli {
namespace {

constexpr const char* kEraseRestOfLine = "\033[K";
/// The text between these is cut at the right margin, and the cursor then goes back.
constexpr const char* kSaveCursor = "\0337\033[?7l";
constexpr const char* kRestoreCursor = "\033[?7h\0338";

bool is_on_terminal() {
  const char* kind = std::getenv("TERM");
  return ::isatty(STDERR_FILENO) != 0 && kind != nullptr && std::string_view(kind) != "dumb";
}

/// The cursor is then on the line that the user is typing.
bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDERR_FILENO);
  return foreground > 0 && foreground != ::getpgrp();
}

}  // namespace

StatusLine::StatusLine(bool wanted) : is_enabled_(wanted && is_on_terminal()) {}

void StatusLine::show(std::string_view text) {
  if (text.empty()) return clear();
  if (!is_enabled_ || is_in_background()) return;
  // The name of a case may hold any byte.
  std::string line = fmt::format(" {} ({} s)", text, ticker_.elapsed().count());
  std::ranges::replace_if(line, [](unsigned char c) { return c < ' '; }, '?');
  std::fputs((kSaveCursor + (kEraseRestOfLine + line) + kRestoreCursor).c_str(), stderr);
  is_shown_ = true;
}

void StatusLine::update(std::string_view text) {
  if (ticker_.tick()) show(text);
}

void StatusLine::clear() {
  if (std::exchange(is_shown_, false) && !is_in_background()) std::fputs(kEraseRestOfLine, stderr);
}

Watcher StatusLine::watcher() {
  if (!is_enabled_) return {};
  return [this](const RunProgress& progress) {
    if (progress.has_output) {
      clear();
    } else if (ticker_.tick()) {
      show(sim::progress_text(progress));
    }
    return true;
  };
}

}  // namespace flatir::cli
