// The builder's statements and scopes.

#include <flatir/ir/build/state.h>
#include <flatir/ir/builtins.h>

namespace flatir::ir {

void Builder::emit(Stmt stmt) {
  if (const auto sequence = stmt.as<SeqStmt>()) {
    for (const Stmt element : sequence->seq()) emit(element);
  } else if (!stmt.is<Evaluate>() || !stmt.to<Evaluate>().value().is<IntImm>()) {
    state_->bodies.back().push_back(stmt);
  }
}

void Builder::open_body() { state_->bodies.emplace_back(); }

SeqStmt Builder::close_body() {
  const auto body = make<SeqStmt>(state_->bodies.back());
  if (state_->bodies.size() == 1) {
    fail(error(Code::Usage, "no body is open"));
  } else {
    state_->bodies.pop_back();
  }
  return body;
}

SeqStmt Builder::body(const Body& fill) {
  const FileSpan outer = file_span();
  open_body();
  fill();
  set_file_span(outer);
  return close_body();
}

Var Builder::bind(std::string_view name, const Operand& value) {
  const Expr bound = expr(value);
  return bind(var(name, bound.type()), bound);
}

Var Builder::bind(Var var, Expr value) {
  emit(make<Bind>(var, value));
  return var;
}

Tensor Builder::alloc(std::string_view name, TensorType type) {
  return Tensor(bind(name, call(op::kAllocTensor, {}, {}, {type})));
}

Tensor Builder::alloc_local(std::string_view name, const Operands& shape, DType dtype) {
  return alloc(name, tensor_type(shape, dtype, {.scope = MemoryScope::Local}));
}

Tensor Builder::view(std::string_view name, TensorType type, Expr data, const Operand& offset) {
  return Tensor(bind(name, call(op::kDeclTensor, {data, offset}, {}, {type})));
}

Scalar Builder::scalar(std::string_view name, DType dtype,
                       const std::optional<Operand>& init_value) {
  const Scalar result(alloc_local(name, {1}, dtype)[0]);
  if (init_value) result.set_as(*init_value);
  return result;
}

void Builder::store(Expr tensor, const Operands& indices, const Operand& value) {
  Element(load(tensor, indices)) = value;
}

void Element::operator=(const Operand& value) const {
  Builder& out = builder_of(*this);
  out.emit(out.make<TensorStore>(source(), indices(), out.convert(value, dtype())));
}

void Builder::evaluate(const Operand& value) { emit(make<Evaluate>(expr(value))); }

void Builder::assert_that(const Operand& condition, const std::vector<std::string>& message_parts,
                          std::string_view error_kind) {
  std::vector<StringImm> parts;
  parts.reserve(message_parts.size());
  for (const std::string& part : message_parts) parts.push_back(string(part));
  emit(make<AssertStmt>(expr(condition), string(error_kind), parts));
}

void Builder::return_value(const Operand& value) {
  const std::optional<Type> declared = return_type();
  emit(make<Return>(convert(value, declared ? declared->prim() : DType())));
}

void Builder::for_range(std::string_view name, const Operand& begin, const Operand& end,
                        const LoopOptions& options, const std::function<void(Var)>& body) {
  const DType common = common_type(std::array{begin, end, options.step});
  const Var index = var(name, type(common ? common : int32));
  const Expr first = convert(begin, common);
  const Expr last = convert(end, common);
  const Expr step = convert(options.step, common);
  const SeqStmt statements = this->body([&] { body(index); });
  emit(make<For>(index, first, last, step, options.kind, statements, attrs(options.annotations)));
}

void Builder::while_scope(const Operand& condition, const Body& body) {
  const Expr test = expr(condition);
  emit(make<While>(test, this->body(body)));
}

void Builder::if_scope(const Operand& condition, const Body& then_body, const Body& else_body) {
  const Expr test = expr(condition);
  const SeqStmt then_case = body(then_body);
  emit(make<If>(test, then_case, else_body ? std::optional(body(else_body)) : std::nullopt));
}

std::vector<Var> Builder::region_scope(std::string_view op, const Operands& args,
                                       const NamedOperands& attrs,
                                       const std::function<void(std::span<const Var>)>& body) {
  const Operator* row = operators().find(op);
  if (row == nullptr) {
    fail(error(Code::UnknownOperator, "there is no operator `{}`", op));
    return {};
  }
  const Operands operands = complete(*row, args);
  const auto vars = [&](std::string_view name, const std::vector<TypeRule>& rules) {
    std::vector<Var> made;
    made.reserve(rules.size());
    for (const TypeRule& rule : rules) made.push_back(var(name, infer(rule, operands)));
    return made;
  };
  const std::vector<Var> params = vars("param", row->body_params);
  const SeqStmt statements = this->body([&] { body(params); });
  std::vector<Var> results = vars("result", row->result_vars);
  emit(make<RegionStmt>(this->op(op), this->attrs(attrs), exprs(operands), params, statements,
                        results));
  return results;
}

}  // namespace flatir::ir
