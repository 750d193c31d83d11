#pragma once

#include <flatir/sim/isa/assembly.h>

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace flatir::sim {

/// Decodes a function's statements, and in the place of each call those of the callee. A call
/// through a pointer becomes a choice among copies of all the functions that it could reach.
class Inliner {
 public:
  /// `call_line` is the line of the outermost call, if that is known.
  Result<> expand(Frame& frame, std::optional<u32> call_line = std::nullopt);
  Result<> decode(Frame& frame, u32 scope, const ptx::Operation& operation, u32 line);

 private:
  struct Call;

  Result<> count_statement();
  Result<> call(Frame& caller, u32 scope, const ptx::Operation& operation, u32 line);
  Result<> enter(const Call& call, std::string_view name);
  Result<> dispatch(const Call& call, const ptx::Operand& pointer, LabelId end);

  std::vector<const ptx::Function*> active_;
  std::size_t statements_ = 0;
  /// The functions that a pointer can name, once a call needs them.
  std::optional<std::set<std::string_view>> address_taken_;
};

}  // namespace flatir::sim
