#pragma once

#include <flatir/ir/script.h>
#include <flatir/script/evaluate/object.h>

#include <map>

namespace flatir::ir::script {

struct Evaluator;

/// The values of `-D NAME=VALUE`, and which of them the script has used.
class Definitions {
 public:
  static Result<Definitions> read(Evaluator& script);

  /// The value of a name, which then counts as used.
  std::optional<Object> take(Text name);
  /// Fails if one was never taken, unless the options ask for the names of those that were.
  Result<> check_used(const ScriptOptions& options) const;

 private:
  struct Definition {
    Object value;
    bool used = false;
  };

  std::map<Text, Definition> definitions_;
};

}  // namespace flatir::ir::script
