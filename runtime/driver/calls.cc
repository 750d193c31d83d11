#include <flatir/runtime/driver/calls.h>

#include <algorithm>
#include <array>

namespace flatir::runtime {
namespace {

/// The errors after which, as <cuda.h> says, any further work returns the same error.
constexpr std::array kLoseContext{
    CUDA_ERROR_ILLEGAL_ADDRESS,       CUDA_ERROR_LAUNCH_TIMEOUT,      CUDA_ERROR_ASSERT,
    CUDA_ERROR_HARDWARE_STACK_ERROR,  CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS,
    CUDA_ERROR_INVALID_ADDRESS_SPACE, CUDA_ERROR_INVALID_PC,          CUDA_ERROR_LAUNCH_FAILED};

}  // namespace

Diagnostic with_lost_context(Diagnostic failure) {
  return std::move(failure)
      .note(std::string(kLostContext))
      .help("start a new process to use the GPU again");
}

Result<> check_call(const Driver& driver, CUresult result, std::string_view action) {
  if (result == CUDA_SUCCESS) return {};
  const char* name = nullptr;
  const char* meaning = nullptr;
  driver.get_error_name(driver.context, result, &name);
  driver.get_error_string(driver.context, result, &meaning);
  Diagnostic failure = error(Code::Driver, "cannot {}: {} ({})", action,
                             meaning != nullptr ? meaning : "unknown error",
                             name != nullptr ? name : std::to_string(result));
  const bool lost = std::ranges::count(kLoseContext, result) != 0;
  return lost ? with_lost_context(std::move(failure)) : failure;
}

}  // namespace flatir::runtime
