#pragma once

#include <flatir/bench/kernels/cuda/workloads.h>
#include <flatir/support/tests/testing.h>

#include <string>
#include <vector>

namespace flatir::sim {

using flatir::testing::ElementsAre;
using flatir::testing::HasSubstr;
using flatir::testing::must;
using workloads::bytes_of;

struct Trial {
  /// The launch's error, or "".
  std::string error;
  std::vector<Finding> findings;
  std::vector<LineCounts> counters;

  /// Such as "error[race] warning[missing-fence]": each sort of finding once, or "" for none.
  [[nodiscard]] std::string kinds() const;
  /// The names of the findings, each once and in alphabetical order.
  [[nodiscard]] std::string names() const;
  /// The error and all the findings, in full.
  [[nodiscard]] std::string text() const;
};

/// Runs on the architecture that the PTX is for, unless another is named.
Trial simulate(const PtxLaunch& launch, const Options& options = {.check = true},
               std::string_view arch = {});

/// Where the GEMM workloads and ptx.cuh are.
std::string kernel_folder();

/// Compiles CUDA that may use ptx.cuh. Its first line is line 1 of "test.cu".
std::string cuda(const std::string& source, std::string_view arch = "sm_90a");

/// Compiles a file of sim/tests/kernels/ for sm_100a.
std::string test_kernels(std::string_view file);

/// A launch whose arguments are one buffer of words and one number.
PtxLaunch launch_on(std::string ptx, std::vector<std::uint32_t>& words, std::uint32_t threads,
                    int number = 0, std::uint32_t blocks = 1);

}  // namespace flatir::sim
