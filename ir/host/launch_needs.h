#pragma once

// Internal: what a kernel needs of whoever launches it, be that the interpreter or exported C.

#include <flatir/ir/module.h>

namespace flatir::ir {

/// What a kernel's assertions and bounds checks, and those of its callees, mean for its launch.
enum class Assertions : std::uint8_t {
  None,
  /// No thread waits for another, so one that fails can just exit.
  Exit,
  /// The other threads might wait for ever for one that exited, so it traps. On a card, a trap
  /// loses the context.
  Trap,
};

struct LaunchNeeds {
  Assertions assertions = Assertions::None;
  /// A card shows what a kernel has printed only once the host has waited for it.
  bool prints = false;
  /// The least dynamic shared memory to launch it with.
  std::int64_t shared_bytes = 0;
  /// For each parameter: whether it is a tensor, or a map of one, that the kernel may write.
  std::vector<bool> writes;

  static Result<LaunchNeeds> of(const Function& kernel, const Module& module,
                                const Registry& operators);
};

}  // namespace flatir::ir
