#pragma once

// A script is read by walking its syntax tree. Constants are computed as Python would compute them,
// and everything else becomes IR. The walk is the functions of expr.h, call.h, stmt.h, assign.h and
// function.h. The parts that it uses each hold their own state, and none of them calls it back,
// except for the importer, which walks another script with an `Evaluator` of its own.

#include <flatir/script/evaluate/arithmetic.h>
#include <flatir/script/evaluate/converter.h>
#include <flatir/script/evaluate/emitter.h>
#include <flatir/script/evaluate/linker.h>
#include <flatir/script/evaluate/scopes.h>
#include <flatir/script/evaluate/session.h>

#include <set>

namespace flatir::ir::script {

class Importer;

/// One call of the script's own functions, or its top level.
struct Frame {
  enum class Loop : std::uint8_t { None, Unrolled, Emitted };

  Loop loop = Loop::None;
  /// Whether a body of the IR was opened since the call began, and since the loop did. Control
  /// cannot leave such a body while the script is being read.
  bool call_is_conditional = false;
  bool loop_is_conditional = false;
};

/// The evaluation of one script: its parts, and where the walk over its syntax stands.
struct Evaluator {
  Evaluator(Session& session, Importer& importer, bool is_imported)
      : session(session), importer(importer), is_imported(is_imported) {}

  [[nodiscard]] Location at(Span span) const { return session.sources.at(span); }
  Builder& builder() { return emitter.builder(); }
  Builder& builder_at(Span span) { return emitter.builder_at(span); }
  /// Opens a scope within `parent`, which lasts as long as the result.
  Scopes::Nested open_scope(Scope& parent, syntax::Block block = {}) {
    return {scopes, parent, block, emitter.open_function() != nullptr};
  }

  Session& session;
  Importer& importer;
  bool is_imported;
  Arena& arena = session.arena;
  Budget& budget = session.budget;

  Scopes scopes;
  Emitter emitter{session.options, session.sources};
  Converter convert{session, emitter};
  Arithmetic arithmetic{session, emitter, convert};
  Linker linker{session.sources};

  // ---- Of calls and expressions ----

  Frame frame;
  int call_depth = 0;
  /// The value of the last `return`.
  Object returned;
  /// The name that a built-in piece's result is being assigned to, which prefixes its variables.
  Text piece_name;
  /// Operands that wait for a later one, whose inline calls may emit stores before they are read.
  std::vector<std::span<const Object>> waiting;

  // ---- Of functions and classes ----

  /// The statements that a function's header has read already.
  std::set<const syntax::Assign*> symbol_declarations;
  /// Top-level functions that define functions, and that the script has not called.
  std::vector<const Closure*> factories;
  /// The functions of the class being read, which are built once all have their names.
  std::vector<const Closure*>* class_functions = nullptr;
  /// The attributes of the module, once the script has a class for it.
  std::optional<Module> module;
};

}  // namespace flatir::ir::script
