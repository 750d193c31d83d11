#include <flatir/script/evaluate/budget.h>

namespace flatir::ir::script {

Diagnostic Budget::exceeded(Span span) const {
  if (!is_spent()) {
    return error(Code::Limit, "evaluation nests deeper than the limit of {} levels", kMaxLevels)
        .at(sources_.at(span));
  }
  return error(Code::Limit, "reading the script takes more than the limit of {} steps", kMaxSteps)
      .at(sources_.at(span))
      .help("loops over constants, and inline functions, are expanded while the script is read");
}

}  // namespace flatir::ir::script
