#include <flatir/script/evaluate/evaluator.h>

namespace flatir::ir::script {

Evaluator::Evaluator(const ScriptOptions& options, std::string_view source)
    : options_(options),
      source_(source),
      outer_("", *options.operators),
      max_steps_(kMaxSteps + 8 * source.size()),
      scope_(&scopes_.emplace_back()) {
  outer_.set_file(options.file);
}

Builder& Evaluator::builder_at(Span span) {
  builder().set_span(span ? span : piece_call_.span);
  return builder();
}

Result<OpenFunction*> Evaluator::emitting(Text what, Span span) {
  if (is_emitting()) return function_;
  return error(Code::Misplaced, "{} can only stand in a function", what)
      .at(at(span))
      .help(function_ != nullptr ? "mark this helper @T.inline" : "mark the function @T.function");
}

bool Evaluator::is_printout() const {
  constexpr std::size_t kPreambleBytes = 4096;
  return source_.substr(0, kPreambleBytes).find("# from tvm_tirx.script import tirx as T") !=
         Text::npos;
}

void Evaluator::warn(Diagnostic warning) {
  const Span place = warning.labels.empty() ? Span() : warning.labels[0].location.span;
  if (options_.warnings == nullptr ||
      !warned_.emplace(place.line, place.column, warning.message).second) {
    return;
  }
  warning.severity = Severity::Warning;
  options_.warnings->push_back(std::move(warning));
}

Result<> Evaluator::charge(std::size_t steps, Span span) {
  steps_ += steps;
  if (steps_ <= max_steps_) return {};
  return error(Code::Limit, "reading the script takes more than the limit of {} steps", kMaxSteps)
      .at(at(span))
      .help("loops over constants, and inline functions, are expanded while the script is read");
}

Result<> Evaluator::descend(Span span) {
  // A level of syntax is a few levels of evaluation, and calls stack them up.
  constexpr int kLimit = 2 * syntax::kMaxNesting;
  if (depth_ <= kLimit) return charge(1, span);
  return error(Code::Limit, "evaluation nests deeper than the limit of {} levels", kLimit)
      .at(at(span));
}

Diagnostic Evaluator::unsupported(Text construct, Span span) const {
  return error(Code::UnsupportedSyntax, "{} is not supported in a script", construct)
      .at(at(span))
      .note("a script is read by flatir, and never run as Python");
}

Text Evaluator::text(std::string_view characters) {
  return {keep(std::span(characters)).data(), characters.size()};
}

Evaluator::Nested::Nested(Evaluator& script, Scope* parent, syntax::Block block)
    : script_(script), outer_(script.scope_) {
  script.scope_ = &script.scopes_.emplace_back(
      Scope{.parent = parent, .block = block, .in_function = script.function_ != nullptr});
}

Evaluator::Nested::~Nested() {
  const Scope* ending = std::exchange(script_.scope_, outer_);
  if (ending == &script_.scopes_.back() && !ending->captured) script_.scopes_.pop_back();
}

const Binding* Evaluator::find(Text name) const {
  for (const Scope* scope = scope_; scope != nullptr; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

Result<Object> Evaluator::look_up(Text name, Span span) {
  if (const Binding* binding = find(name)) return binding->value;
  if (const auto ended = ended_.find(name); ended != ended_.end()) {
    return error(Code::OutOfScope, "`{}` is not in scope here", name)
        .at(at(span))
        .at(at(ended->second), "it is visible only to the end of this body")
        .help(fmt::format("declare a scalar before that body, as in `{}: T.int32 = 0`", name));
  }
  if (const std::optional<Object> defined = take_definition(name)) return *defined;
  if (const std::optional<Object> known = predefined(name)) return *known;
  return error(Code::UnknownName, "`{}` is not defined", name).at(at(span));
}

void Evaluator::define(Text name, Object value, Span span, bool is_bound) {
  scope_->names.insert_or_assign(name, Binding{value, span, is_bound});
}

std::optional<Object> Evaluator::take_definition(Text name) {
  const auto found = definitions_.find(name);
  if (found == definitions_.end()) return std::nullopt;
  found->second.used = true;
  return found->second.value;
}

}  // namespace flatir::ir::script
