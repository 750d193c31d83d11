#include <flatir/script/evaluate/assign.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/evaluate/function.h>
#include <flatir/script/evaluate/stmt.h>
#include <flatir/script/imports/importer.h>

#include <algorithm>
#include <array>

namespace flatir::ir::script {
namespace {

Result<> discard(Evaluator& script, const syntax::Expr& node) {
  const Object value = TRY(evaluate(script, node));
  if (value.is<None>() || value.is<Text>()) return {};
  if (!std::holds_alternative<syntax::Call>(node.form)) {
    return error(Code::Misplaced, "this expression does nothing")
        .at(script.at(node.span), describe(value))
        .help(value.is_dynamic() ? "write T.evaluate(...) to keep it" : "");
  }
  if (value.is<const RegionHead*>()) {
    TRY(script.emitter.emitting("a region", node.span));
    script.emitter.open_bare_region(**value.as<const RegionHead*>());
  } else if (value.is<Expr>()) {
    TRY(script.emitter.emitting("this call", node.span));
    const Expr effect = TRY(script.convert.expr(value));
    script.builder_at(node.span).evaluate(effect);
  }
  return {};
}

Result<Flow> branch(Evaluator& script, const syntax::If& node, Span span) {
  const Object test = TRY(evaluate(script, *node.condition));
  if (!test.is_dynamic())
    return execute(script, TRY(script.convert.truth(test)) ? node.then_block : node.else_block);
  TRY(script.emitter.emitting("an `if` on a run-time value", span));
  const Expr holds = TRY(script.convert.condition(test));
  const SeqStmt then_case = TRY(execute_body(script, node.then_block));
  std::optional<SeqStmt> else_case;
  if (!node.else_block.empty()) else_case = TRY(execute_body(script, node.else_block));
  script.builder().emit(script.builder_at(span).make<If>(holds, then_case, else_case));
  return Flow::Next;
}

Result<Flow> unroll(Evaluator& script, const syntax::For& node, Sequence items) {
  const Override frame(script.frame,
                       Frame{Frame::Loop::Unrolled, script.frame.call_is_conditional});
  for (const Object& item : items) {
    std::optional<Scopes::Nested> iteration;
    if (script.emitter.is_emitting()) {
      iteration.emplace(script.scopes, script.scopes.current(), node.body, /*in_function=*/true);
      script.scopes.current().is_inner_body = true;
    }
    TRY(unpack(script, *node.target, item));
    const Flow flow = TRY(execute(script, node.body));
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) break;
  }
  return Flow::Next;
}

/// Emits the loop after those whose variables are in `vars`.
Result<> emit_loops(Evaluator& script, const syntax::For& node, Loops loops, std::vector<Var>& vars,
                    Span span) {
  const syntax::Exprs targets = syntax::items_of(node.target);
  if (vars.size() == loops.levels.size()) {
    script.builder().emit(TRY(execute_body(script, node.body, targets, vars)));
    return {};
  }
  const Budget::Level deeper = TRY(script.budget.descend(span));
  const Loops::Level& level = loops.levels[vars.size()];
  if (level.step.is<Wide>() && *level.step.as<Wide>() < 1) {
    return error(Code::Operands, "a loop's step must be at least 1")
        .at(script.at(level.step.span))
        .help("count up, and compute the index from the loop's variable");
  }
  const Operands bounds =
      TRY(script.convert.numbers(std::array{level.begin, level.end, level.step}));
  auto annotations = TRY(script.convert.named_operands(level.annotations));
  const LoopOptions options{bounds[2], level.kind, std::move(annotations)};
  Result<> inner;
  script.builder_at(span).for_range(syntax::name_at(targets, vars.size()), bounds[0], bounds[1],
                                    options, [&](Var var) {
                                      vars.push_back(var);
                                      inner = emit_loops(script, node, loops, vars, span);
                                    });
  return inner;
}

Result<Flow> loop(Evaluator& script, const syntax::While& node, Span span) {
  if (script.emitter.is_emitting()) {
    const Expr holds = TRY(script.convert.condition(TRY(evaluate_lazily(script, *node.condition))));
    const Override inside(script.frame.loop, Frame::Loop::Emitted);
    const SeqStmt repeated = TRY(execute_body(script, node.body));
    script.builder().emit(script.builder_at(span).make<While>(holds, repeated));
    return Flow::Next;
  }
  const Override inside(script.frame.loop, Frame::Loop::Unrolled);
  while (TRY(script.convert.truth(TRY(evaluate(script, *node.condition))))) {
    const Flow flow = TRY(execute(script, node.body));
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) break;
  }
  return Flow::Next;
}

Result<Flow> loop(Evaluator& script, const syntax::For& node, Span span) {
  const Object range = TRY(evaluate(script, *node.items));
  if (!script.emitter.is_emitting() || !range.is<Loops>())
    return unroll(script, node, TRY(script.convert.iterate(range)));
  const Loops loops = *range.as<Loops>();
  if (const std::size_t names = syntax::items_of(node.target).size();
      names != loops.levels.size()) {
    return error(Code::Operands, "{} loops need as many names, not {}", loops.levels.size(), names)
        .at(script.at(node.target->span));
  }
  const Override inside(script.frame.loop, Frame::Loop::Emitted);
  std::vector<Var> vars;
  TRY(emit_loops(script, node, loops, vars, span));
  return Flow::Next;
}

Result<Flow> leave_iteration(Evaluator& script, Flow flow, Span span) {
  const Text keyword = flow == Flow::Break ? "break" : "continue";
  if (script.frame.loop == Frame::Loop::None) {
    return error(Code::Misplaced, "`{}` is outside a loop", keyword).at(script.at(span));
  }
  if (script.frame.loop == Frame::Loop::Emitted) {
    flow == Flow::Break ? script.builder().break_loop() : script.builder().continue_loop();
    return Flow::Next;
  }
  if (!script.frame.loop_is_conditional) return flow;
  return error(Code::Misplaced, "a loop over a tuple cannot `{}` on a run-time condition", keyword)
      .at(script.at(span))
      .help("loop over T.unroll(n) instead");
}

Result<Expr> returned_value(Evaluator& script, const Object& value, Type declared) {
  const auto tuple = declared.as<TupleType>();
  // Apache TVM leaves a kernel by `return 0`.
  const bool is_status = script.emitter.follows_tvm() && declared.is_void() && value.is<Wide>() &&
                         *value.as<Wide>() == 0;
  if (value.is<None>() || is_status) return Expr(script.builder().tuple({}));
  if (!tuple || !value.is<Sequence>() || items_of(value).size() != tuple->fields().size()) {
    const Operand result = TRY(script.convert.number(value));
    return script.builder_at(value.span).convert(result, declared.prim());
  }
  Operands fields;
  for (const Object& item : items_of(value)) {
    fields.emplace_back(TRY(returned_value(script, item, tuple->fields()[fields.size()])));
  }
  return Expr(script.builder_at(value.span).tuple(fields));
}

Result<Flow> leave_call(Evaluator& script, const syntax::Return& node, Span span) {
  const Object value = TRY(evaluate_or_none(script, node.value));
  if (script.emitter.role() == Decorator::Role::Function) {
    const Expr result =
        TRY(returned_value(script, value, script.emitter.open_function()->return_type));
    script.builder().emit(script.builder_at(span).make<Return>(result));
    return Flow::Next;
  }
  if (script.call_depth == 0)
    return error(Code::Misplaced, "`return` is outside a function").at(script.at(span));
  if (script.frame.call_is_conditional) {
    return error(Code::Misplaced, "an inline function cannot return from a run-time branch or loop")
        .at(script.at(span))
        .help("set a scalar there, and return it at the end");
  }
  script.returned = value;
  return Flow::Return;
}

Result<Flow> region(Evaluator& script, const syntax::With& node) {
  const Object context = TRY(evaluate(script, *node.context));
  // Some of Apache TVM's attributes say something, and enclose nothing.
  if (context.is<None>() && builtin_called(script, *node.context) == "T.attr")
    return execute(script, node.body);
  if (!context.is<const RegionHead*>()) return script.convert.mismatch(context, "a region");
  TRY(script.emitter.emitting("a region", context.span));
  const RegionHead& head = **context.as<const RegionHead*>();
  const syntax::Exprs targets = syntax::items_of(node.target);
  const std::vector<Var> vars = script.emitter.region_vars(head, targets);
  if (targets.size() > vars.size()) {
    return error(Code::Operands, "this region defines {} variables, not {}", vars.size(),
                 targets.size())
        .at(script.at(node.target->span));
  }
  const std::size_t params = head.body_params.size();
  script.emitter.emit_region(
      head, vars, TRY(execute_body(script, node.body, targets, std::span(vars).first(params))));
  for (std::size_t i = params; i < targets.size(); ++i) {
    TRY(check_first_definition(script, syntax::name_at(targets, i), targets[i]->span));
    script.scopes.define(syntax::name_at(targets, i), vars[i], targets[i]->span, /*is_bound=*/true);
  }
  return Flow::Next;
}

Result<> assertion(Evaluator& script, const syntax::Assert& node, Span span) {
  const Object test = TRY(evaluate(script, *node.condition));
  // `assert False` marks a path that must not run; any other constant is checked here and now.
  const bool spelled_out =
      script.emitter.is_emitting() && std::holds_alternative<syntax::Boolean>(node.condition->form);
  if (!test.is_dynamic() && !spelled_out) {
    if (TRY(script.convert.truth(test))) return {};
    const Result<Object> message = evaluate_or_none(script, node.message);
    const Text why = message && message->is<Text>() ? *message->as<Text>() : "assertion failed";
    return error(Code::Assertion, "{}", why).at(script.at(node.condition->span), "this is false");
  }
  TRY(script.emitter.emitting("an assertion on a run-time value", span));
  const Expr holds = TRY(script.convert.condition(test));
  Object message = TRY(evaluate_or_none(script, node.message));
  Text kind = "RuntimeError";
  if (const Sequence* pair = message.as<Sequence>(); pair != nullptr && pair->size == 2) {
    kind = TRY(script.convert.string((*pair)[0]));
    message = (*pair)[1];
  }
  std::vector<std::string> parts;
  for (const Object& part : items_of(message)) parts.emplace_back(TRY(script.convert.string(part)));
  script.builder_at(span).assert_that(holds, parts, kind);
  return {};
}

Result<Flow> execute_statement(Evaluator& script, const syntax::Stmt& node) {
  const Span span = node.span;
  const Budget::Level level = TRY(script.budget.descend(span));
  script.builder_at(span);
  const auto then_next = [](Result<> done) -> Result<Flow> {
    TRY(std::move(done));
    return Flow::Next;
  };
  return match(
      node.form, [&](syntax::Evaluate bare) { return then_next(discard(script, *bare.value)); },
      [&](const syntax::Assign& assigned) {
        return then_next(execute_assignment(script, assigned, span));
      },
      [&](const syntax::Update& updated) {
        return then_next(execute_update(script, updated, span));
      },
      [&](const syntax::If& choice) { return branch(script, choice, span); },
      [&](const syntax::While& repeated) { return loop(script, repeated, span); },
      [&](const syntax::For& repeated) { return loop(script, repeated, span); },
      [&](const syntax::With& with) { return region(script, with); },
      [&](syntax::Assert asserted) { return then_next(assertion(script, asserted, span)); },
      [&](syntax::Return exit) { return leave_call(script, exit, span); },
      [&](syntax::Break) { return leave_iteration(script, Flow::Break, span); },
      [&](syntax::Continue) { return leave_iteration(script, Flow::Continue, span); },
      [](syntax::Pass) -> Result<Flow> { return Flow::Next; },
      [&](syntax::Import names) {
        return then_next(script.importer.import(names, span, script.scopes.current()));
      },
      [&](const syntax::Def* def) { return then_next(define_function(script, *def, span)); },
      [&](const syntax::Class& module) { return then_next(define_module(script, module, span)); },
      [&](syntax::Unsupported other) -> Result<Flow> {
        return script.session.unsupported(other.construct, span);
      });
}

}  // namespace

Result<Flow> execute(Evaluator& script, syntax::Block block) {
  for (const syntax::Stmt& statement : block) {
    const Flow flow = TRY(execute_statement(script, statement));
    if (script.builder().failure()) return *script.builder().failure();
    if (flow != Flow::Next) return flow;
  }
  return Flow::Next;
}

Result<SeqStmt> execute_body(Evaluator& script, syntax::Block block, syntax::Exprs targets,
                             std::span<const Var> vars) {
  const Scopes::Nested scope = script.open_scope(script.scopes.current(), block);
  script.scopes.current().is_inner_body = !script.scopes.current().parent->block.empty();
  for (std::size_t i = 0; i < std::min(targets.size(), vars.size()); ++i) {
    const auto* name = std::get_if<syntax::Name>(&targets[i]->form);
    if (name == nullptr)
      return error(Code::Syntax, "expected a name").at(script.at(targets[i]->span));
    script.scopes.define(name->text, vars[i], targets[i]->span, /*is_bound=*/true);
  }
  const Override frame(
      script.frame,
      Frame{.loop = script.frame.loop, .call_is_conditional = true, .loop_is_conditional = true});
  const std::size_t opened = script.emitter.open_body();
  TRY(execute(script, block));
  script.scopes.end_body();
  return script.emitter.close_body(opened, block.front().span);
}

}  // namespace flatir::ir::script
