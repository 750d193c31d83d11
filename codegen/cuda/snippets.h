#pragma once

#include <flatir/ir/operators/cuda.h>

#include <set>
#include <string>

namespace flatir::codegen {

/// The CUDA that a module's users have written. It gets a namespace of its own, so that none of its
/// functions becomes an overload of one that the generated code calls.
class Snippets {
 public:
  /// Gives the name to call. The site is that of the call, for the compiler's messages.
  std::string add(const ir::FuncCall& call, std::optional<std::uint64_t> site);
  [[nodiscard]] std::string definitions() const;

 private:
  std::set<std::string_view> sources_;
  std::set<std::string_view> names_;
  std::string text_;
  std::string callers_;
};

}  // namespace flatir::codegen
