#pragma once

#include <flatir/ir/module.h>

#include <string>
#include <vector>

namespace flatir::bench {

/// A kernel with one place broken, in all the copies that inlining and unrolling have made of it.
struct Mutant {
  /// The line of the script, and what was done to it: "T.cuda.cta_sync() #2: without bar.sync".
  /// Places that read the same are numbered from the top, so a name outlasts most edits.
  std::string name;
  std::string ptx;
};

/// Works on the PTX, and so also finds what the compiler and the library put in. `folder`
/// holds the scripts that the module's locations name.
Result<std::vector<Mutant>> mutants_of(const ir::Module& compiled, const std::string& folder);

}  // namespace flatir::bench
