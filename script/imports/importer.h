#pragma once

#include <flatir/script/evaluate/scopes.h>
#include <flatir/script/evaluate/session.h>
#include <flatir/script/imports/search.h>

#include <deque>
#include <map>
#include <memory>
#include <set>

namespace flatir::ir::script {

struct Evaluator;

/// What `import` means. A script is sought and evaluated only when one of its names is first used,
/// and a failure there becomes an `Imported` object, which is an error only where a value is
/// needed. A script can therefore keep the imports of the Python that drives it.
class Importer {
 public:
  explicit Importer(Session& session);
  ~Importer();

  /// Defines the names of an import statement in `scope`.
  Result<> import(const syntax::Import& node, Span span, Scope& scope);
  /// The value of a name, which is fetched now if it was imported and has not been used yet.
  Result<Object> value_of(Binding& binding);
  /// `m.name`, where `m` is a script or a folder.
  Result<Object> attribute(Imported imported, Text name);
  /// What a path within a built-in package stands for.
  Result<Object> builtin(Text path);
  /// A definition of the built-in library.
  Result<Object> piece(Text name);

 private:
  struct Script {
    ScriptFile file;
    /// The scripts that it is known to import. These edges never form a cycle.
    std::vector<const Script*> imports;
    Bytes text;
    /// Neither is set until it is read.
    std::unique_ptr<Evaluator> evaluator;
    std::optional<Diagnostic> failure;
  };
  /// A script, and the name within it that the rest of an import's path gives.
  struct Target {
    Script* script;
    Text member;
  };

  Result<> import_all(const Import& import, Scope& scope);
  /// Gives a failure as an object, unless nothing more can be read anyway.
  Result<Object> resolve(const Import& import);
  Result<Object> try_resolve(const Import& import);

  [[nodiscard]] Script& script_at(Span span) const;
  Result<Target> find(const Import& import);
  Result<Target> record(FoundScript found, const Import& import);
  /// Evaluates a script, unless that has been done.
  Result<Scope*> globals_of(Script& script, const Import& import);
  Result<> read(Script& script);
  /// The scripts that lead from `from` to `to` by imports, last first; none if there is no way.
  static std::vector<Text> route(const Script& from, const Script& to,
                                 std::set<const Script*>& visited);

  Session& session_;
  /// The first is the main script.
  std::deque<Script> scripts_;
  std::map<std::string, Script*> by_identity_;
  /// In the order of the source map's files.
  std::vector<Script*> by_file_;
  std::map<std::pair<const Script*, Text>, Target> targets_;
  /// What `Imported` objects point to.
  std::deque<Diagnostic> failures_;
  std::unique_ptr<Evaluator> pieces_;
};

}  // namespace flatir::ir::script
