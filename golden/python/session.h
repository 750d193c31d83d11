#pragma once

// Internal: references in Python. This is the only place where flatir runs any.

#include <flatir/golden/case.h>
#include <flatir/support/subprocess.h>

namespace flatir::golden {

/// One interpreter for all the runs of a case, since importing PyTorch takes seconds. It starts on
/// first use, and runs serve.py, which describes what the two sides exchange.
class PythonSession {
 public:
  /// What the function gives for one output. `initial` holds the arguments before the call.
  Result<runtime::Array> call(const PythonFunction& function, const std::string& output,
                              const Run& run, engine::Arguments& initial);

 private:
  Result<std::string> exchange(std::span<const std::string> request);

  std::unique_ptr<Subprocess> process_;
};

}  // namespace flatir::golden
