#pragma once

#include <flatir/ir/module.h>

namespace flatir::ir {

/// The file that generated code names in its `#line` directives, whose line numbers are sites.
inline constexpr std::string_view kSiteFile = "/flatir/sites";

/// Numbers every node of a module from 1, so that device code can say where it came from without
/// holding a line number, which would change whenever the script gained a comment.
class Sites {
 public:
  explicit Sites(std::vector<Function> functions) : functions_(std::move(functions)) {}

  /// The site of node 0 of the function at this position.
  [[nodiscard]] std::uint64_t first(std::size_t function) const {
    std::uint64_t site = 1;
    for (std::size_t i = 0; i < function; ++i) site += functions_[i].tree().size();
    return site;
  }

  [[nodiscard]] std::optional<Node> find(std::uint64_t site) const {
    std::uint64_t id = site - 1;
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
