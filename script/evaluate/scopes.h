#pragma once

#include <flatir/script/evaluate/object.h>

#include <deque>
#include <unordered_map>

namespace flatir::ir::script {

class Definitions;

struct Binding {
  Object value;
  Span defined;
  /// Whether the name holds a value of the running function, rather than an alias or a constant.
  bool is_bound = false;
  /// Set in place of the value, until an imported name is first used.
  const Import* import = nullptr;
};

/// The names of a script's top level, of one call, or of one body in the IR.
struct Scope {
  Scope* parent = nullptr;
  /// The top level of the script that the code is written in, which may be this scope.
  Scope* globals = nullptr;
  syntax::Block block;
  bool in_function = false;
  bool is_call = false;
  /// Whether it is the body of a branch, a loop or a region, whose names Python would keep.
  bool is_inner_body = false;
  /// Whether a closure refers to it, so that it must outlive its block.
  bool captured = false;
  std::unordered_map<Text, Binding> names;
  /// How often `block` assigns to each name; counted when first needed.
  std::optional<std::unordered_map<Text, int>> assignments;
  /// The values from -D. Only the top level of the main script has them.
  Definitions* definitions = nullptr;
};

/// The scopes that one script's evaluation has opened, and which of them is current.
class Scopes {
 public:
  /// Makes a new scope the current one until the end of a C++ scope.
  class [[nodiscard]] Nested {
   public:
    Nested(Scopes& scopes, Scope& parent, syntax::Block block, bool in_function);
    Nested(const Nested&) = delete;
    ~Nested();

   private:
    Scopes& scopes_;
    Scope* outer_;
  };

  Scopes();
  Scopes(const Scopes&) = delete;

  [[nodiscard]] Scope& current() const { return *current_; }
  [[nodiscard]] Scope& globals() { return scopes_.front(); }

  void define(Text name, Object value, Span span, bool is_bound = false);
  /// The innermost binding of a name, or null.
  [[nodiscard]] Binding* find(Text name) const;

  struct Local {
    const Binding* binding = nullptr;
    /// Whether an assignment in the current scope may simply replace it.
    bool replaceable = true;
  };
  /// The innermost binding of a name within the open function.
  [[nodiscard]] Local find_local(Text name) const;

  /// Remembers the names of the current body, which is ending, to explain a later use of one.
  void end_body();
  void forget_ended_bodies() { ended_.clear(); }
  /// Where a body that has ended defined the name.
  [[nodiscard]] std::optional<Span> find_ended(Text name) const;

 private:
  struct Ended {
    Span defined;
    const Scope* globals;
  };

  std::deque<Scope> scopes_;
  Scope* current_;
  std::unordered_map<Text, Ended> ended_;
};

}  // namespace flatir::ir::script
