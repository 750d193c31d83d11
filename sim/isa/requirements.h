#pragma once

// Which features an instruction needs of its module's `.target`.

#include <flatir/sim/isa/decoder.h>

namespace flatir::sim {

/// Rejects a statement whose opcode the target lacks. What depends on the operands is left to the
/// instruction's own decoder.
void check_requirements(Decoder& d);

/// The feature that a special register, such as `%clusterid.x`, belongs to.
[[nodiscard]] std::optional<Feature> feature_of_special(std::string_view name);

}  // namespace flatir::sim
