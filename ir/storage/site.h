#pragma once

#include <flatir/ir/module.h>
#include <flatir/ir/operators/checks.h>

namespace flatir::ir {

/// The file that generated code names in its `#line` directives, whose line numbers are sites.
inline constexpr std::string_view kSiteFile = "/flatir/sites";

/// A snippet of the user's CUDA is in a file of this name, followed by the site of its call.
inline constexpr std::string_view kSnippetFile = "/flatir/snippet/";

/// Numbers the nodes of a module in order, so that device code can say where it came from without
/// holding a line number, which would change whenever the script gained a comment.
class Sites {
 public:
  static constexpr std::uint64_t kFirst = 1;

  explicit Sites(std::vector<Function> functions) : functions_(std::move(functions)) {}

  [[nodiscard]] std::optional<Node> find(std::uint64_t site) const {
    std::uint64_t id = site - kFirst;
    for (const Function& function : functions_) {
      if (id < function.tree().size()) return function.tree()[id];
      id -= function.tree().size();
    }
    return std::nullopt;
  }

 private:
  std::vector<Function> functions_;
};

}  // namespace flatir::ir
