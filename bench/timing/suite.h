#pragma once

// The problems that the benchmark knows: their scripts, their sizes, and what they compute.

#include <flatir/ir/arch.h>
#include <flatir/support/result.h>

#include <map>
#include <span>
#include <string>
#include <vector>

namespace flatir::bench {

/// By name, as the command line writes them: a script's options, or the arguments of a call.
using Values = std::map<std::string, std::string, std::less<>>;

/// Reads "4096" or "16x4096x11008" as M, N and K.
Result<Values> parse_shape(std::string_view text);
/// "16x4096x11008" for those three, and NAME=VALUE for any other.
[[nodiscard]] std::string shape_text(Values sizes);

/// What a kernel computes, which says how to check it.
enum class Task : std::uint8_t { Gemm, Attention, CausalAttention, RmsNorm, Unknown };

struct Suite {
  std::string_view name;
  Task task;
  /// The file of our fastest kernel for a target. Empty if there is none.
  std::string_view (*script)(ir::Target);
  Values definitions;
  std::vector<Values> shapes;
  /// For the simulator.
  Values small;
};

/// The first is the dense GEMM in float16.
[[nodiscard]] std::span<const Suite> suites();
[[nodiscard]] const Suite* find_suite(std::string_view name);

/// Where the suites' scripts were installed with this program.
[[nodiscard]] std::string installed_scripts();

}  // namespace flatir::bench
