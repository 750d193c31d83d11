// Control flow. A condition or a loop over constants is decided while the script is read.

#include <flatir/script/evaluate/evaluator.h>

namespace flatir::ir::script {
namespace {

Text name_of(syntax::Exprs targets, std::size_t index) {
  const auto* name =
      index < targets.size() ? std::get_if<syntax::Name>(&targets[index]->form) : nullptr;
  return name != nullptr ? name->text : "_";
}

/// A region's body parameters, and then its results.
std::vector<Var> vars_of(Builder& out, const RegionHead& head, syntax::Exprs targets) {
  std::vector<Var> vars;
  for (const std::span<const Type> types : {head.body_params, head.result_vars}) {
    for (const Type type : types) {
      out.set_span(vars.size() < targets.size() ? targets[vars.size()]->span : head.span);
      vars.push_back(out.var(name_of(targets, vars.size()), out.import(type)));
    }
  }
  return vars;
}

}  // namespace

Result<Evaluator::Flow> Evaluator::execute(syntax::Block block) {
  for (const syntax::Stmt& statement : block) {
    const Flow flow = TRY(execute(statement));
    if (builder().failure()) return *builder().failure();
    if (flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Result<Evaluator::Flow> Evaluator::execute(const syntax::Stmt& node) {
  const Span span = node.span;
  const Override deeper(depth_, depth_ + 1);
  TRY(descend(span));
  builder_at(span);
  const auto then_next = [](Result<> done) -> Result<Flow> {
    TRY(std::move(done));
    return Flow::Next;
  };
  return match(
      node.form, [&](syntax::Evaluate bare) { return then_next(discard(*bare.value)); },
      [&](const syntax::Assign& assigned) { return then_next(assignment(assigned, span)); },
      [&](const syntax::Update& updated) { return then_next(update(updated, span)); },
      [&](const syntax::If& choice) { return branch(choice, span); },
      [&](const syntax::While& repeated) { return loop(repeated, span); },
      [&](const syntax::For& repeated) { return loop(repeated, span); },
      [&](const syntax::With& with) { return region(with); },
      [&](syntax::Assert asserted) { return then_next(assertion(asserted, span)); },
      [&](syntax::Return exit) { return leave_call(exit, span); },
      [&](syntax::Break) { return leave_iteration(Flow::Break, span); },
      [&](syntax::Continue) { return leave_iteration(Flow::Continue, span); },
      [](syntax::Pass) -> Result<Flow> { return Flow::Next; },
      [&](syntax::Import names) { return then_next(import(names, span)); },
      [&](const syntax::Def* def) { return then_next(define_function(*def, span)); },
      [&](const syntax::Class& module) { return then_next(define_module(module, span)); },
      [&](syntax::Unsupported other) -> Result<Flow> {
        return unsupported(other.construct, span);
      });
}

Result<SeqStmt> Evaluator::body(syntax::Block block, syntax::Exprs targets,
                                std::span<const Var> vars) {
  const Nested scope(*this, scope_, block);
  scope_->is_inner_body = !scope_->parent->block.empty();
  for (std::size_t i = 0; i < std::min(targets.size(), vars.size()); ++i) {
    const auto* name = std::get_if<syntax::Name>(&targets[i]->form);
    if (name == nullptr) return error(Code::Syntax, "expected a name").at(at(targets[i]->span));
    define(name->text, vars[i], targets[i]->span, /*is_bound=*/true);
  }
  const Override frame(frame_, Frame{frame_.role, frame_.loop, true, true});
  const std::size_t enclosing_regions = open_regions_.size();
  builder().open_body();
  TRY(execute(block));
  for (; open_regions_.size() > enclosing_regions; open_regions_.pop_back()) {
    const RegionHead& head = *open_regions_.back();
    emit_region(head, vars_of(builder(), head, {}), builder_at(head.span).close_body());
  }
  for (const auto& [name, binding] : scope_->names) ended_[name] = binding.defined;
  return builder_at(block.front().span).close_body();
}

Result<> Evaluator::discard(const syntax::Expr& node) {
  const Object value = TRY(evaluate(node));
  if (value.is<None>() || value.is<Text>()) return {};
  if (!std::holds_alternative<syntax::Call>(node.form)) {
    return error(Code::Misplaced, "this expression does nothing")
        .at(at(node.span), describe(value))
        .help(value.is_dynamic() ? "write T.evaluate(...) to keep it" : "");
  }
  if (value.is<const RegionHead*>()) {
    TRY(emitting("a region", node.span));
    open_regions_.push_back(*value.as<const RegionHead*>());
    builder().open_body();
  } else if (value.is<Expr>()) {
    TRY(emitting("this call", node.span));
    const Expr effect = TRY(expr(value));
    builder_at(node.span).evaluate(effect);
  }
  return {};
}

Result<Evaluator::Flow> Evaluator::branch(const syntax::If& node, Span span) {
  const Object test = TRY(evaluate(*node.condition));
  if (!test.is_dynamic()) return execute(TRY(truth(test)) ? node.then_block : node.else_block);
  TRY(emitting("an `if` on a run-time value", span));
  const Expr holds = TRY(condition(test));
  const SeqStmt then_case = TRY(body(node.then_block));
  std::optional<SeqStmt> else_case;
  if (!node.else_block.empty()) else_case = TRY(body(node.else_block));
  builder().emit(builder_at(span).make<If>(holds, then_case, else_case));
  return Flow::Next;
}

Result<Evaluator::Flow> Evaluator::loop(const syntax::While& node, Span span) {
  if (is_emitting()) {
    const Expr holds = TRY(condition(TRY(evaluate_lazily(*node.condition))));
    const Override inside(frame_.loop, Frame::Loop::Emitted);
    const SeqStmt repeated = TRY(body(node.body));
    builder().emit(builder_at(span).make<While>(holds, repeated));
    return Flow::Next;
  }
  const Override inside(frame_.loop, Frame::Loop::Unrolled);
  while (TRY(truth(TRY(evaluate(*node.condition))))) {
    const Flow flow = TRY(execute(node.body));
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) break;
  }
  return Flow::Next;
}

Result<Evaluator::Flow> Evaluator::loop(const syntax::For& node, Span span) {
  const Object range = TRY(evaluate(*node.items));
  if (!is_emitting() || !range.is<Loops>()) return unroll(node, TRY(iterate(range)));
  const Loops loops = *range.as<Loops>();
  if (const std::size_t names = syntax::items_of(node.target).size();
      names != loops.levels.size()) {
    return error(Code::Operands, "{} loops need as many names, not {}", loops.levels.size(), names)
        .at(at(node.target->span));
  }
  const Override inside(frame_.loop, Frame::Loop::Emitted);
  std::vector<Var> vars;
  TRY(emit_loops(node, loops, vars, span));
  return Flow::Next;
}

Result<Evaluator::Flow> Evaluator::unroll(const syntax::For& node, Sequence items) {
  const Override frame(frame_,
                       Frame{frame_.role, Frame::Loop::Unrolled, frame_.call_is_conditional});
  for (const Object& item : items) {
    std::optional<Nested> iteration;
    if (is_emitting()) {
      iteration.emplace(*this, scope_, node.body);
      scope_->is_inner_body = true;
    }
    TRY(unpack(*node.target, item));
    const Flow flow = TRY(execute(node.body));
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) break;
  }
  return Flow::Next;
}

/// Emits the loop after those whose variables are in `vars`.
Result<> Evaluator::emit_loops(const syntax::For& node, Loops loops, std::vector<Var>& vars,
                               Span span) {
  const syntax::Exprs targets = syntax::items_of(node.target);
  if (vars.size() == loops.levels.size()) {
    builder().emit(TRY(body(node.body, targets, vars)));
    return {};
  }
  const Override deeper(depth_, depth_ + 1);
  TRY(descend(span));
  const Loops::Level& level = loops.levels[vars.size()];
  if (level.step.is<Wide>() && *level.step.as<Wide>() < 1) {
    return error(Code::Operands, "a loop's step must be at least 1")
        .at(at(level.step.span))
        .help("count up, and compute the index from the loop's variable");
  }
  const Operands bounds = TRY(numbers(std::array{level.begin, level.end, level.step}));
  const LoopOptions options{bounds[2], level.kind, TRY(named_operands(level.annotations))};
  Result<> inner;
  builder_at(span).for_range(name_of(targets, vars.size()), bounds[0], bounds[1], options,
                             [&](Var var) {
                               vars.push_back(var);
                               inner = emit_loops(node, loops, vars, span);
                             });
  return inner;
}

Result<Evaluator::Flow> Evaluator::leave_iteration(Flow flow, Span span) {
  const Text keyword = flow == Flow::Break ? "break" : "continue";
  if (frame_.loop == Frame::Loop::None) {
    return error(Code::Misplaced, "`{}` is outside a loop", keyword).at(at(span));
  }
  if (frame_.loop == Frame::Loop::Emitted) {
    flow == Flow::Break ? builder().break_loop() : builder().continue_loop();
    return Flow::Next;
  }
  if (!frame_.loop_is_conditional) return flow;
  return error(Code::Misplaced, "a loop over a tuple cannot `{}` on a run-time condition", keyword)
      .at(at(span))
      .help("loop over T.unroll(n) instead");
}

Result<Evaluator::Flow> Evaluator::leave_call(const syntax::Return& node, Span span) {
  const Object value = TRY(evaluate_or_none(node.value));
  if (frame_.role == Decorator::Role::Function) {
    const Expr result = TRY(returned_value(value, function_->return_type));
    builder().emit(builder_at(span).make<Return>(result));
    return Flow::Next;
  }
  if (call_depth_ == 0)
    return error(Code::Misplaced, "`return` is outside a function").at(at(span));
  if (frame_.call_is_conditional) {
    return error(Code::Misplaced, "an inline function cannot return from a run-time branch or loop")
        .at(at(span))
        .help("set a scalar there, and return it at the end");
  }
  returned_ = value;
  return Flow::Return;
}

Result<Expr> Evaluator::returned_value(const Object& value, Type declared) {
  const auto tuple = declared.as<TupleType>();
  if (value.is<None>()) return Expr(builder().tuple({}));
  if (!tuple || !value.is<Sequence>() || items(value).size() != tuple->fields().size()) {
    const Operand result = TRY(number(value));
    return builder_at(value.span).convert(result, declared.prim());
  }
  Operands fields;
  for (const Object& item : items(value)) {
    fields.emplace_back(TRY(returned_value(item, tuple->fields()[fields.size()])));
  }
  return Expr(builder_at(value.span).tuple(fields));
}

Result<Evaluator::Flow> Evaluator::region(const syntax::With& node) {
  const Object context = TRY(evaluate(*node.context));
  // Some of Apache TVM's attributes say something, and enclose nothing.
  if (context.is<None>() && builtin_called(*node.context) == "T.attr") return execute(node.body);
  if (!context.is<const RegionHead*>()) return mismatch(context, "a region");
  TRY(emitting("a region", context.span));
  const RegionHead& head = **context.as<const RegionHead*>();
  const syntax::Exprs targets = syntax::items_of(node.target);
  const std::vector<Var> vars = vars_of(builder(), head, targets);
  if (targets.size() > vars.size()) {
    return error(Code::Operands, "this region defines {} variables, not {}", vars.size(),
                 targets.size())
        .at(at(node.target->span));
  }
  const std::size_t params = head.body_params.size();
  emit_region(head, vars, TRY(body(node.body, targets, std::span(vars).first(params))));
  for (std::size_t i = params; i < targets.size(); ++i) {
    TRY(check_first_definition(name_of(targets, i), targets[i]->span));
    define(name_of(targets, i), vars[i], targets[i]->span, /*is_bound=*/true);
  }
  return Flow::Next;
}

void Evaluator::emit_region(const RegionHead& head, std::span<const Var> vars, SeqStmt body) {
  const std::size_t params = head.body_params.size();
  builder().emit(builder_at(head.span).make<RegionStmt>(
      head.op, head.attrs, head.args, vars.first(params), body, vars.subspan(params)));
}

Result<> Evaluator::assertion(const syntax::Assert& node, Span span) {
  const Object test = TRY(evaluate(*node.condition));
  // `assert False` marks a path that must not run; any other constant is checked here and now.
  const bool spelled_out =
      is_emitting() && std::holds_alternative<syntax::Boolean>(node.condition->form);
  if (!test.is_dynamic() && !spelled_out) {
    if (TRY(truth(test))) return {};
    const Result<Object> message = evaluate_or_none(node.message);
    const Text why = message && message->is<Text>() ? *message->as<Text>() : "assertion failed";
    return error(Code::Assertion, "{}", why).at(at(node.condition->span), "this is false");
  }
  TRY(emitting("an assertion on a run-time value", span));
  const Expr holds = TRY(condition(test));
  Object message = TRY(evaluate_or_none(node.message));
  Text kind = "RuntimeError";
  if (const Sequence* pair = message.as<Sequence>(); pair != nullptr && pair->size == 2) {
    kind = TRY(string((*pair)[0]));
    message = (*pair)[1];
  }
  std::vector<std::string> parts;
  for (const Object& part : items(message)) parts.emplace_back(TRY(string(part)));
  builder_at(span).assert_that(holds, parts, kind);
  return {};
}

}  // namespace flatir::ir::script
