#pragma once

// Breaks one rule of the docs in a program that would otherwise be right.

#include <flatir/tests/fuzz/tiles/kernel.h>

namespace flatir::fuzz::tiles {

/// The rules that a step breaks by itself, since they are not about one operation's operands.
enum class StepRule : std::uint8_t { ForeignElement, MissingBarrier, MissingWait };

[[nodiscard]] std::vector<std::string_view> rule_names();

/// Records that a step breaks this rule, on the line given if the rule has one.
void plant(Kernel& kernel, StepRule rule, std::string lowering, int line = 0);

/// Whether the step must leave out the wait for its asynchronous operation.
[[nodiscard]] bool omits_wait(Kernel& kernel, const std::string& lowering);

/// Writes a step's main operation after any barrier that is due. If the kernel wants a plant, this
/// breaks one rule in the operation, provided that one can be broken there.
void perform(Kernel& kernel, Operation operation);

}  // namespace flatir::fuzz::tiles
