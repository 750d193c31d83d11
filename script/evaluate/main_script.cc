#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/definitions.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/main_script.h>
#include <flatir/script/evaluate/stmt.h>
#include <flatir/script/imports/importer.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

/// With its arguments from -D.
Result<> call_factory(Evaluator& script, const Closure& factory, Definitions& definitions) {
  Invocation call;
  for (const syntax::Parameter& parameter : factory.def->parameters) {
    if (const std::optional<Object> value = definitions.take(parameter.name)) {
      call.arguments.push_back({parameter.name, *value});
    } else if (parameter.default_value == nullptr) {
      return error(Code::Definition, "`{}` needs a value for `{}`", factory.name(), parameter.name)
          .at(script.at(parameter.span))
          .help(fmt::format("pass -D {}=VALUE", parameter.name));
    }
  }
  TRY(call_object(script, &factory, std::move(call)));
  return {};
}

/// Calls the factory that the options name, or else the only one that the script has not called.
Result<> build_entry(Evaluator& script, Definitions& definitions) {
  const ScriptOptions& options = script.session.options;
  const std::vector<const Closure*> factories = script.factories;
  const auto named = std::ranges::find(factories, options.entry, &Closure::name);
  if (named != factories.end()) return call_factory(script, **named, definitions);

  std::vector<Text> choices;
  for (const Closure* factory : factories) choices.push_back(factory->name());
  if (factories.size() == 1) TRY(call_factory(script, *factories[0], definitions));
  if (options.entry.empty()) {
    if (factories.size() <= 1) return {};
    return error(Code::Definition, "{} has several factories", options.file)
        .help(fmt::format("pick one with --func: {}", fmt::join(choices, ", ")));
  }
  std::ranges::copy(script.linker.names(), std::back_inserter(choices));
  if (std::ranges::count(choices, options.entry) != 0) return {};
  return error(Code::NotFound, "{} has no function `{}`", options.file, options.entry)
      .help(fmt::format("it has {}", fmt::join(choices, ", ")));
}

}  // namespace

Result<Module> evaluate_main_script(std::string_view source, const ScriptOptions& options) {
  TRY(check_include_dirs(options));
  Session session(options);
  const syntax::Block top_level = TRY(session.add_file(options.file, source));
  Importer importer(session);
  Evaluator script(session, importer, /*is_imported=*/false);
  Definitions definitions = TRY(Definitions::read(script));
  script.scopes.globals().definitions = &definitions;

  TRY(execute(script, top_level));
  TRY(build_entry(script, definitions));
  TRY(definitions.check_used(options));
  std::vector<Function> functions = TRY(script.linker.link());
  if (functions.empty() && !script.module) {
    return error(Code::NotFound, "{} defines no function", options.file)
        .help("mark one @T.function");
  }
  return script.module.value_or(Module()).with_functions(std::move(functions));
}

}  // namespace flatir::ir::script
