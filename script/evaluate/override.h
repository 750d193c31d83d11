#pragma once

#include <utility>

namespace flatir::ir::script {

/// Gives a variable a value until the end of a C++ scope.
template <class T>
class [[nodiscard]] Override {
 public:
  Override(T& variable, T value) : variable_(variable), outer_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  ~Override() { variable_ = outer_; }

 private:
  T& variable_;
  T outer_;
};

}  // namespace flatir::ir::script
