#pragma once

// A scratch suite, and a script to put into it.

#include <flatir/golden/report.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {

inline std::string script(std::string_view body,
                          std::string_view reference = "for i in range(n): B[i] = A[i] * 2") {
  return fmt::format(R"(
@T.function
def twice[n](A: T.Tensor((n,), T.int32), B: T.Tensor((n,), T.int32)):
    {}
@T.function
def plain[n](B: T.Tensor((n,), T.int32), A: T.Tensor((n,), T.int32)):
    {}
)",
                     body, reference);
}

inline constexpr std::string_view kRight = "for i in range(n): B[i] = A[i] + A[i]";
inline constexpr std::string_view kRun =
    "[[run]]\ninputs.A = [1, 2, 3]\noutputs.B = { function = 'plain' }\n";

class Harness : public ::testing::Test {
 protected:
  /// All that is wrong with the folder, or "". By default that includes its warnings.
  std::string problems(const golden::Options& options = {.deny_warnings = true}) {
    const Result<std::vector<golden::CaseFiles>> cases = golden::find_cases(folder.path());
    if (!cases) return render(cases.error());
    std::string text;
    for (const golden::CaseFiles& files : *cases) text += explain(run_case(files, options));
    return text;
  }

  std::string problems_of(std::string_view source, std::string_view toml) {
    folder.write("k.py", source);
    folder.write("k.toml", fmt::format("snapshots = []\n{}", toml));
    return problems();
  }

  ScratchFolder folder;
};

}  // namespace flatir::testing
