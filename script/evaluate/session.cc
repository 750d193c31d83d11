#include <flatir/script/evaluate/session.h>

namespace flatir::ir::script {

Result<syntax::Block> Session::add_file(std::string name, std::string_view text) {
  budget.allow_for(text);
  return sources.add(std::move(name), text);
}

void Session::warn(Diagnostic warning) {
  const auto [file, span] = warning.labels.empty() ? Location() : warning.labels[0].location;
  if (options.warnings == nullptr ||
      !warned_.emplace(file, span.line, span.column, warning.message).second) {
    return;
  }
  warning.severity = Severity::Warning;
  options.warnings->push_back(std::move(warning));
}

Diagnostic Session::unsupported(Text construct, Span span) const {
  return error(Code::UnsupportedSyntax, "{} is not supported in a script", construct)
      .at(sources.at(span))
      .note("a script is read by flatir, and never run as Python");
}

}  // namespace flatir::ir::script
