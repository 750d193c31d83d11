#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flatir::bench {

/// A way to break one PTX instruction.
struct Edit {
  /// Such as "without bar.sync". Instructions that are broken together share it.
  std::string description;
  /// What stands in the instruction's place.
  std::string ptx;
};

/// Each way to remove or weaken a barrier, a wait, a fence or a count. Other instructions have
/// none.
[[nodiscard]] std::vector<Edit> edits_of(std::string_view opcode, std::string_view operands);

}  // namespace flatir::bench
