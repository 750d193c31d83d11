#pragma once

// What the assembler says of a kernel from any compiler.

#include <flatir/support/result.h>

#include <string>

namespace flatir::codegen {

struct Footprint {
  int registers = 0;
  /// Of each thread, with the functions that the kernel calls.
  int stack_bytes = 0;
  int static_shared_bytes = 0;
};

/// `remarks` are those of a verbose assembler, as NVRTC and `assemble` give them.
Result<Footprint> footprint_in(std::string_view remarks, std::string_view kernel);

/// The bytes of registers that each thread stores on its stack in this function, for lack of room.
/// It is 0 for a function that the remarks do not name, such as one that was inlined.
[[nodiscard]] int spilled_bytes_in(std::string_view remarks, std::string_view function);

/// Runs the toolkit's ptxas, since NVRTC takes no PTX, and gives its remarks.
Result<std::string> assemble(std::string_view ptx, std::string_view arch);

}  // namespace flatir::codegen
