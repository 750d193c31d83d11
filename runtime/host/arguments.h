#pragma once

// Internal: checks arguments against parameters, and gives shape symbols their values.

#include <flatir/runtime/host/interpreter.h>

namespace flatir::runtime {

/// For a call from another function, whose types the verifier has compared.
Result<> bind_arguments(Frame& callee, const Fields& arguments);

/// For a call from outside. A missing argument binds nothing.
Result<> bind_arguments(Frame& callee, std::span<const std::optional<Argument>> arguments);

}  // namespace flatir::runtime
