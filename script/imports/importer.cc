#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/stmt.h>
#include <flatir/script/imports/importer.h>
#include <flatir/script/library/pieces.h>
#include <flatir/script/tvm/names.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

/// A failed search asks the file system and keeps a diagnostic, so it costs many steps.
constexpr std::size_t kStepsOfAFailure = 100;

}  // namespace

Importer::Importer(Session& session) : session_(session) {
  by_file_.push_back(&scripts_.emplace_back(Script{main_script_file(session.options)}));
}

Importer::~Importer() = default;

Result<> Importer::import(const syntax::Import& node, Span span, Scope& scope) {
  for (const syntax::Imported& each : node.names) {
    const bool is_builtin = is_builtin_import(each.path, *session_.options.operators);
    if (each.name == "*") {
      if (is_builtin) return session_.unsupported("`import *` from a package", span);
      TRY(import_all({each.path, span}, scope));
    } else if (is_builtin) {
      scope.names.insert_or_assign(each.name, Binding{TRY(builtin(each.bound)), span});
    } else {
      // A cycle through an imported script is an error even if nothing uses this import.
      if (const Script& importer = script_at(span); &importer != &scripts_.front()) {
        const Result<FoundScript> found = find_script(each.path, importer.file, session_.options);
        if (found) TRY(record(*found, {each.path, span}));
      }
      const Import* import = session_.arena.keep_one(Import{each.bound, span});
      scope.names.insert_or_assign(each.name, Binding{.defined = span, .import = import});
    }
  }
  return {};
}

Result<Object> Importer::value_of(Binding& binding) {
  if (binding.import != nullptr) {
    binding.value = TRY(resolve(*binding.import));
    binding.import = nullptr;
  }
  return binding.value;
}

Result<Object> Importer::attribute(Imported imported, Text name) {
  const Text path = session_.arena.text(fmt::format("{}.{}", imported.import->path, name));
  return resolve(*session_.arena.keep_one(Import{path, imported.import->span}));
}

Result<Object> Importer::builtin(Text path) {
  const Text package = path.substr(0, path.find('.'));
  if (package != "flatir" && !tvm::is_package(package)) return script::resolve(path);
  // Upstream has moved its names between modules, so only the last part of the path counts.
  const Text member = path.substr(path.rfind('.') + 1);
  return is_piece(member) ? piece(member) : script::resolve(member);
}

Result<Object> Importer::piece(Text name) {
  if (!pieces_) {
    auto pieces = std::make_unique<Evaluator>(session_, *this, /*is_imported=*/true);
    TRY(execute(*pieces, pieces_script()));
    pieces_ = std::move(pieces);
  }
  return pieces_->scopes.globals().names.at(name).value;
}

Result<> Importer::import_all(const Import& import, Scope& scope) {
  const Target target = TRY(find(import));
  if (!target.member.empty()) {
    return error(Code::NotFound, "{} is a script, so `{}` cannot be one", target.script->file.name,
                 import.path)
        .at(session_.sources.at(import.span));
  }
  const auto& names = TRY(globals_of(*target.script, import))->names;
  const auto listed = names.find("__all__");
  const auto is_exported = [&](Text name) {
    if (listed == names.end()) return !name.starts_with('_');
    return std::ranges::any_of(items_of(listed->second.value), [&](const Object& item) {
      return item.is<Text>() && *item.as<Text>() == name;
    });
  };
  TRY(session_.budget.charge(names.size(), import.span));
  for (const auto& [name, binding] : names) {
    if (is_exported(name)) scope.names.insert_or_assign(name, binding);
  }
  return {};
}

Result<Object> Importer::resolve(const Import& import) {
  Result<Object> value = try_resolve(import);
  if (value || session_.budget.is_spent()) return value;
  session_.budget.spend(kStepsOfAFailure);
  return Object(Imported{&import, &failures_.emplace_back(std::move(value).error())});
}

Result<Object> Importer::try_resolve(const Import& import) {
  const Budget::Level level = TRY(session_.budget.descend(import.span));
  const auto [script, member] = TRY(find(import));
  if (member.empty()) return Object(Imported{&import});

  auto& names = TRY(globals_of(*script, import))->names;
  const Text name = member.substr(0, member.find('.'));
  const auto found = names.find(name);
  if (found == names.end()) {
    return error(Code::UnknownName, "{} does not define `{}`", script->file.name, name)
        .at(session_.sources.at(import.span))
        .note("it was read from " + script->file.path);
  }
  const Object value = TRY(value_of(found->second));
  if (name == member) return value;
  if (const Imported* inner = value.as<Imported>())
    return attribute(*inner, member.substr(name.size() + 1));
  return error(Code::NotFound, "`{}` in {} is not a script to import from", name, script->file.name)
      .at(session_.sources.at(import.span));
}

Importer::Script& Importer::script_at(Span span) const {
  return *by_file_[session_.sources.place_of(span).file];
}

Result<Importer::Target> Importer::find(const Import& import) {
  const Script& importer = script_at(import.span);
  if (const auto known = targets_.find({&importer, import.path}); known != targets_.end())
    return known->second;
  Result<FoundScript> found = find_script(import.path, importer.file, session_.options);
  if (!found) return std::move(found).error().at(session_.sources.at(import.span));
  return record(*std::move(found), import);
}

/// Notes that an import leads to a file, and fails if that closes a cycle.
Result<Importer::Target> Importer::record(FoundScript found, const Import& import) {
  Script& main = scripts_.front();
  if (by_identity_.empty()) by_identity_[identity_of(main.file)] = &main;
  Script*& script = by_identity_[identity_of(found.file)];
  if (script == nullptr) {
    // Files in two folders may have one name, and locations must tell them apart.
    const std::string name = found.file.name;
    const auto is_taken = [&](const Script& other) { return other.file.name == found.file.name; };
    for (int count = 2; std::ranges::any_of(scripts_, is_taken); ++count)
      found.file.name = fmt::format("{} ({})", name, count);
    script = &scripts_.emplace_back(Script{std::move(found.file)});
  }

  Script& importer = script_at(import.span);
  std::set<const Script*> visited;
  if (const std::vector<Text> way = route(*script, importer, visited); !way.empty()) {
    return error(Code::Misplaced, "the imports form a cycle: {} imports {}",
                 fmt::join(way.rbegin(), way.rend(), " imports "), script->file.name)
        .at(session_.sources.at(import.span))
        .help("move what these scripts share into one that imports none of them");
  }
  if (std::ranges::count(importer.imports, script) == 0) importer.imports.push_back(script);
  return targets_[{&importer, import.path}] = {script, found.member};
}

Result<Scope*> Importer::globals_of(Script& script, const Import& import) {
  if (!script.evaluator && !script.failure) {
    if (Result<> outcome = read(script); !outcome) script.failure = std::move(outcome).error();
  }
  if (!script.failure) return &script.evaluator->scopes.globals();
  Diagnostic failure = *script.failure;
  if (failure.labels.size() > kMaxLabels) return failure;
  return std::move(failure).at(session_.sources.at(import.span), "imported here");
}

Result<> Importer::read(Script& script) {
  script.text = TRY(read_file(script.file.path));
  if (auto* const imported = session_.options.imported)
    imported->push_back({script.file.name, script.file.path, std::string(script.text.view())});
  const Result<syntax::Block> top_level = session_.add_file(script.file.name, script.text.view());
  by_file_.resize(session_.sources.size(), &script);
  if (!top_level) return top_level.error();
  script.evaluator = std::make_unique<Evaluator>(session_, *this, /*is_imported=*/true);
  TRY(execute(*script.evaluator, *top_level));
  return {};
}

std::vector<Text> Importer::route(const Script& from, const Script& to,
                                  std::set<const Script*>& visited) {
  if (&from == &to) return {from.file.name};
  if (!visited.insert(&from).second) return {};
  for (const Script* next : from.imports) {
    std::vector<Text> way = route(*next, to, visited);
    if (way.empty()) continue;
    way.emplace_back(from.file.name);
    return way;
  }
  return {};
}

}  // namespace flatir::ir::script
