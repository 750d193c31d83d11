#pragma once

// Internal: expands the CUDA and PTX templates of operators' rows.

#include <flatir/codegen/cuda/names.h>
#include <flatir/codegen/cuda/scalars.h>
#include <flatir/ir/operator.h>

#include <map>

namespace flatir::codegen {

/// The row's CUDA with these operands in it.
[[nodiscard]] Text expand_cuda(const ir::Operator& row, ir::Call call,
                               std::span<const Text> operands);

/// Wraps each form of a PTX instruction in a function of its own, so that kernels read as calls.
class Instructions {
 public:
  explicit Instructions(Names& globals) : globals_(globals) {}

  /// Defines the function for this call, if there is none yet.
  Result<> declare(const ir::Operator& row, ir::Call call);
  /// After `declare`.
  [[nodiscard]] Text call(const ir::Operator& row, ir::Call call,
                          std::span<const Text> operands) const;

  [[nodiscard]] const std::string& definitions() const { return definitions_; }

 private:
  struct Function {
    std::string name;
    /// The positions of the operands that are not part of the instruction's text.
    std::vector<std::size_t> passed;
  };

  Names& globals_;
  /// By the operator's name, its text and its operands' types.
  std::map<std::string, Function> functions_;
  std::string definitions_;
};

}  // namespace flatir::codegen
