#pragma once

#include <flatir/sim/tests/model/causality.h>
#include <flatir/sim/tests/model/recording.h>

#include <string>

namespace flatir::sim::model {

/// A line for each way in which the checker's findings contradict the model, or "" if they agree.
///
/// The checker forgets an access once a race has overwritten it. So it has to report some race on
/// each variable that has one, and each pair of lines that it reports has to be true.
[[nodiscard]] std::string disagreements(const Recording& recording, const Verdict& verdict);

/// The numbered PTX, the order in which its lines ran, and both verdicts.
[[nodiscard]] std::string describe(const Recording& recording, const Verdict& verdict);

}  // namespace flatir::sim::model
