#pragma once

// Internal: gives meaning to the names of a `[launch]`.

#include <flatir/golden/case.h>

namespace flatir::golden {

/// A function with the launch's parameters and no body, from which `engine::Arguments` infers
/// shapes and makes inputs as it does for a script. A scalar that is an extent is one of its
/// symbols.
Result<ir::Function> signature_of(const Launch& launch, const Definitions& definitions);

/// A name is a scalar or a symbol of the arguments, or else a definition.
Result<std::int64_t> evaluate(const Formula& formula, const engine::Arguments& arguments,
                              const Definitions& definitions);

}  // namespace flatir::golden
