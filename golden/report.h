#pragma once

#include <flatir/golden/suite.h>

namespace flatir::golden {

/// Each problem of a case, and then the command that reruns it. Empty unless it failed.
[[nodiscard]] std::string explain(const Verdict& verdict, bool colour = false);

/// "3 passed, 1 failed", and the numbers of skipped cases and of warnings if there are any.
[[nodiscard]] std::string tally(std::span<const Verdict> verdicts);

[[nodiscard]] std::string junit_report(std::span<const Verdict> verdicts);

/// One page that needs no other file, with the failures first.
[[nodiscard]] std::string html_report(std::span<const Verdict> verdicts);

/// In quotes, if a shell would split or expand it.
[[nodiscard]] std::string shell_word(std::string_view text);

}  // namespace flatir::golden
