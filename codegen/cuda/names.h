#pragma once

// Internal: gives variables their own names, as far as C++ allows.

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace flatir::codegen {

/// Whether C or C++ keeps the word for itself.
[[nodiscard]] bool is_keyword(std::string_view name);
/// Whether generated CUDA can declare the text as it is.
[[nodiscard]] bool is_usable_name(std::string_view name);

class Names {
 public:
  /// It also keeps clear of the names that `outer` has, which must claim no more.
  explicit Names(const Names* outer = nullptr) : outer_(outer) {}

  /// A name like `hint` that nothing in scope has.
  std::string claim(std::string_view hint);

  /// `release` frees the names claimed since `mark`.
  [[nodiscard]] std::size_t mark() const { return claimed_.size(); }
  void release(std::size_t mark);

 private:
  struct Claim {
    std::string name;
    std::string stem;
    int previous_suffix;
  };

  const Names* outer_;
  std::unordered_set<std::string> taken_;
  /// Where to go on counting, so that many variables of one name cost linear time.
  std::unordered_map<std::string, int> suffixes_;
  std::vector<Claim> claimed_;
};

}  // namespace flatir::codegen
