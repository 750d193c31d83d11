#pragma once

#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/source_map.h>

#include <unordered_map>

namespace flatir::ir::script {

/// The functions that one script has built, from which the module is put together.
class Linker {
 public:
  explicit Linker(const SourceMap& sources) : sources_(sources) {}

  /// Fails if a function has the closure's name already.
  Result<> check_name_is_free(const Closure& closure) const;
  void add(const Closure& closure, Function function, std::vector<const Closure*> callees);
  [[nodiscard]] std::vector<Text> names() const;

  /// This script's functions in order, and then those of imported scripts that they reach.
  [[nodiscard]] Result<std::vector<Function>> link() const;

 private:
  struct Built {
    const Closure* closure;
    Function function;
    std::vector<const Closure*> callees;
  };

  [[nodiscard]] const Built* find(Text name) const;
  [[nodiscard]] Diagnostic defined_twice(const Closure& second, const Closure& first) const;

  const SourceMap& sources_;
  std::vector<Built> built_;
  std::unordered_map<Text, std::size_t> positions_;
};

}  // namespace flatir::ir::script
