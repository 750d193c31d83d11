#include <flatir/script/evaluate/scopes.h>

#include <utility>

namespace flatir::ir::script {

Scopes::Nested::Nested(Scopes& scopes, Scope& parent, syntax::Block block, bool in_function)
    : scopes_(scopes), outer_(scopes.current_) {
  scopes.current_ =
      &scopes.scopes_.emplace_back(Scope{&parent, parent.globals, block, in_function});
}

Scopes::Nested::~Nested() {
  const Scope* ending = std::exchange(scopes_.current_, outer_);
  if (ending == &scopes_.scopes_.back() && !ending->captured) scopes_.scopes_.pop_back();
}

Scopes::Scopes() : current_(&scopes_.emplace_back()) { current_->globals = current_; }

void Scopes::define(Text name, Object value, Span span, bool is_bound) {
  current_->names.insert_or_assign(name, Binding{value, span, is_bound});
}

Binding* Scopes::find(Text name) const {
  for (Scope* scope = current_; scope != nullptr; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      return &found->second;
    }
  }
  return nullptr;
}

Scopes::Local Scopes::find_local(Text name) const {
  bool in_caller = false;
  for (const Scope* scope = current_; scope->in_function; scope = scope->parent) {
    if (const auto found = scope->names.find(name); found != scope->names.end()) {
      // An alias of an enclosing body would keep its old meaning once this body ends.
      return {&found->second, !found->second.is_bound && (scope == current_ || in_caller)};
    }
    in_caller = in_caller || scope->is_call;
  }
  return {};
}

void Scopes::end_body() {
  for (const auto& [name, binding] : current_->names)
    ended_[name] = {binding.defined, current_->globals};
}

std::optional<Span> Scopes::find_ended(Text name) const {
  const auto found = ended_.find(name);
  if (found == ended_.end() || found->second.globals != current_->globals) return std::nullopt;
  return found->second.defined;
}

}  // namespace flatir::ir::script
