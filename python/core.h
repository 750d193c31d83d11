#pragma once

// `flatir._core`: handles and plain data. The package's Python files give them their interface.

#include <flatir/ir/module.h>

#include <nanobind/nanobind.h>

namespace flatir::python {

namespace nb = nanobind;

/// Leaves the binding as a `flatir.Error`.
struct Failure {
  Diagnostic diagnostic;
  std::string rendered;
};

template <class T>
T or_raise(Result<T> result, const Sources& sources = {}) {
  if (!result) throw Failure{result.error(), render(result.error(), sources)};
  return *std::move(result);
}

/// A module, with the scripts that diagnostics about it quote.
struct Module {
  ir::Module ir;
  Sources sources;
  /// From reading the script, as they are printed.
  std::vector<std::string> warnings{};

  [[nodiscard]] Module derive(Result<ir::Module> changed) const {
    return {or_raise(std::move(changed), sources), sources};
  }
};

/// None is no choice.
[[nodiscard]] std::optional<ir::Arch> arch_named(const std::optional<std::string>& name);

void bind_module(nb::module_& core);
void bind_program(nb::module_& core);

}  // namespace flatir::python
