#include <flatir/script/evaluate/emitter.h>

namespace flatir::ir::script {

Emitter::Emitter(const ScriptOptions& options, const SourceMap& sources)
    : sources_(sources), outer_("", *options.operators) {
  outer_.set_file(options.file);
}

Builder& Emitter::builder_at(Span span) {
  Builder& out = builder();
  const SourceMap::Place place = sources_.place_of(span);
  out.set_file_span(
      {place.span, place.file == 0 ? 0 : out.imported_file(sources_[place.file].name)});
  return out;
}

Result<OpenFunction*> Emitter::emitting(Text what, Span span) const {
  if (is_emitting()) return function_;
  return error(Code::Misplaced, "{} can only stand in a function", what)
      .at(sources_.at(span))
      .help(function_ != nullptr ? "mark this helper @T.inline" : "mark the function @T.function");
}

GlobalVar Emitter::reference(const Closure& callee) {
  if (function_ != nullptr) function_->callees.push_back(&callee);
  return builder().global_var(callee.name());
}

std::vector<Var> Emitter::region_vars(const RegionHead& head, syntax::Exprs targets) {
  std::vector<Var> vars;
  for (const std::span<const Type> types : {head.body_params, head.result_vars}) {
    for (const Type type : types) {
      Builder& out =
          builder_at(vars.size() < targets.size() ? targets[vars.size()]->span : head.span);
      vars.push_back(out.var(syntax::name_at(targets, vars.size()), out.import(type)));
    }
  }
  return vars;
}

void Emitter::emit_region(const RegionHead& head, std::span<const Var> vars, SeqStmt body) {
  const std::size_t params = head.body_params.size();
  Builder& out = builder_at(head.span);
  out.emit(out.make<RegionStmt>(head.op, head.attrs, head.args, vars.first(params), body,
                                vars.subspan(params)));
}

void Emitter::open_bare_region(const RegionHead& head) {
  bare_regions_.push_back(&head);
  builder().open_body();
}

std::size_t Emitter::open_body() {
  builder().open_body();
  return bare_regions_.size();
}

SeqStmt Emitter::close_body(std::size_t opened, Span span) {
  for (; bare_regions_.size() > opened; bare_regions_.pop_back()) {
    const RegionHead& head = *bare_regions_.back();
    const SeqStmt rest = builder_at(head.span).close_body();
    emit_region(head, region_vars(head, {}), rest);
  }
  return builder_at(span).close_body();
}

}  // namespace flatir::ir::script
