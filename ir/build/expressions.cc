// The builder's expressions: literals, promotion and type inference. The verifier judges them.

#include <flatir/ir/builder.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>

#include <algorithm>

namespace flatir::ir {
namespace {

/// The type of an operand that stands alone; false for one that is no number.
DType own_type(const Operand& operand) {
  return match(
      operand.value(), [](Expr expr) { return expr.dtype(); }, [](bool) { return boolean; },
      [](Wide value) { return fits(value, int32)   ? int32
                              : fits(value, int64) ? int64
                                                   : uint64; },
      [](double) { return float32; }, [](const std::string&) { return DType(); });
}

bool literal_fits(const Operand& operand, DType dtype) {
  if (const auto* value = std::get_if<Wide>(&operand.value())) {
    return dtype.is_float() || (dtype.is_integer() && fits(*value, dtype));
  }
  return std::holds_alternative<bool>(operand.value()) || dtype.is_float();
}

Builder& owner(const Operand& a, const Operand& b) {
  return builder_of(a.expr() != nullptr ? *a.expr() : std::get<Expr>(b.value()));
}

/// A sum of terms with constant factors.
struct Sum {
  std::vector<std::pair<Expr, Wide>> terms;
  Wide constant = 0;

  void add(Expr expr, Wide factor) {
    const auto binary = expr.as<Binary>();
    const auto is = [&](BinaryOp op) {
      return binary && binary->op() == op && fits(factor, int32);
    };
    if (expr.is<IntImm>()) {
      constant += factor * expr.to<IntImm>().value().integer();
    } else if (is(BinaryOp::Add) || is(BinaryOp::Sub)) {
      add(binary->a(), factor);
      add(binary->b(), is(BinaryOp::Add) ? factor : -factor);
    } else if (is(BinaryOp::Mul) && small(binary->b())) {
      add(binary->a(), factor * binary->b().as_int().value_or(0));
    } else if (is(BinaryOp::Mul) && small(binary->a())) {
      add(binary->b(), factor * binary->a().as_int().value_or(0));
    } else {
      const auto like =
          std::ranges::find_if(terms, [&](const auto& t) { return same(t.first, expr); });
      (like == terms.end() ? terms.emplace_back(expr, 0) : *like).second += factor;
    }
  }

  static bool small(Expr expr) { return fits(expr.as_int().value_or(INT64_MAX), int32); }
};

DType pointee_of(const Operand& operand) {
  const auto pointer =
      operand.expr() != nullptr ? operand.expr()->type().as<PtrType>() : std::nullopt;
  return pointer ? pointer->element_type().prim() : DType();
}

}  // namespace

Var Builder::var(std::string_view name, Type type) { return make<Var>(type, name); }

Expr Builder::constant(Value value) {
  if (value.high_bits != 0)
    return poison(
        error(Code::Type, "a constant has at most 64 bits, and {} needs more", to_string(value)));
  if (value.type.is_float()) return make<FloatImm>(type(value.type), value.bits);
  return make<IntImm>(type(value.type), value.bits);
}

Expr Builder::expr(const Operand& operand) {
  if (const Expr* expr = operand.expr()) return *expr;
  if (const auto* text = std::get_if<std::string>(&operand.value())) return string(*text);
  return convert(operand, own_type(operand));
}

std::vector<Expr> Builder::exprs(const Operands& operands) {
  std::vector<Expr> result;
  result.reserve(operands.size());
  for (const Operand& operand : operands) result.push_back(expr(operand));
  return result;
}

Expr Builder::convert(const Operand& operand, DType dtype) {
  // An operand that is not a number is left as it is, and the verifier then reports it.
  if (!dtype || !own_type(operand)) return expr(operand);
  const DType element = dtype.element();
  const Expr converted = match(
      operand.value(),
      [&](Expr expr) {
        const DType from = expr.dtype();
        return from.scalar == dtype.scalar ? expr : cast(expr, dtype.with_lanes(from.lanes));
      },
      [&](bool value) { return constant(Value::from_integer(element, value ? 1 : 0)); },
      [&](Wide value) {
        if (element.is_float() || fits(value, element)) {
          return constant(Value::from_integer(element, value));
        }
        return poison(error(Code::Type, "{} does not fit in {}", value, to_string(element)));
      },
      [&](double value) { return constant(Value::from_double(element, value)); },
      [&](const std::string& text) -> Expr { return string(text); });
  const bool widen = dtype.is_vector() && converted.dtype().is_scalar();
  return widen ? broadcast(converted, dtype.lanes) : converted;
}

DType Builder::common_type(std::span<const Operand> operands) {
  DType common;
  const auto meet = [&](DType dtype) { common = common ? promote(common, dtype) : dtype; };
  for (const Operand& operand : operands) {
    if (!own_type(operand)) return {};
    if (operand.expr() != nullptr) meet(own_type(operand));
  }
  for (const Operand& operand : operands) {
    if (operand.expr() != nullptr || (common && literal_fits(operand, common))) continue;
    meet(own_type(operand));
    // A negative literal beside a uint32, or a large one beside an int32.
    if (!literal_fits(operand, common)) meet(int64);
  }
  return common;
}

StringImm Builder::string(std::string_view text) {
  return make<StringImm>(opaque_type(opaque::kString), text);
}

GlobalVar Builder::global_var(std::string_view name) {
  return make<GlobalVar>(opaque_type(opaque::kCallee), name);
}

Op Builder::op(std::string_view name) { return make<Op>(opaque_type(opaque::kCallee), name); }

Tuple Builder::tuple(const Operands& fields) {
  const std::vector<Expr> values = exprs(fields);
  std::vector<Type> types(values.size());
  std::ranges::transform(values, types.begin(), &Expr::type);
  return make<Tuple>(tuple_type(types), values);
}

Expr Builder::tuple_item(Expr tuple, std::uint32_t index) {
  const auto types = tuple.type().as<TupleType>();
  const bool valid = types && index < types->fields().size();
  return make<TupleGetItem>(valid ? types->fields()[index] : type(int32), tuple, index);
}

Dict Builder::dict(const NamedOperands& entries) {
  std::map<std::string_view, const Operand*> sorted;
  for (const auto& [key, value] : entries) sorted[key] = &value;
  std::vector<StringImm> keys;
  std::vector<Expr> values;
  for (const auto& [key, value] : sorted) {
    keys.push_back(string(key));
    values.push_back(expr(*value));
  }
  return make<Dict>(opaque_type(opaque::kDict), keys, values);
}

std::optional<Dict> Builder::attrs(const NamedOperands& entries) {
  return entries.empty() ? std::nullopt : std::optional(dict(entries));
}

Expr Builder::binary(BinaryOp op, const Operand& a, const Operand& b) {
  const DType operands = common_type(std::array{a, b});
  const DType result = is_comparison(op) ? boolean.with_lanes(operands.lanes) : operands;
  const Expr left = convert(a, operands);
  return make<Binary>(type(result ? result : int32), op, left, convert(b, operands));
}

Expr Builder::unary(UnaryOp op, const Operand& a) {
  const Expr operand = expr(a);
  return make<Unary>(operand.type(), op, operand);
}

Expr Builder::negate(const Operand& a) {
  return binary(BinaryOp::Sub, own_type(a).is_float() ? Operand(-0.0) : Operand(0), a);
}

Expr Builder::cast(const Operand& value, DType dtype) {
  return make<Cast>(type(dtype), expr(value));
}

Expr Builder::select(const Operand& condition, const Operand& true_value,
                     const Operand& false_value) {
  const Expr test = expr(condition);
  DType result = common_type(std::array{true_value, false_value});
  if (result && test.dtype().is_vector()) result = result.with_lanes(test.dtype().lanes);
  const Expr first = convert(true_value, result);
  return make<Select>(first.type(), test, first, convert(false_value, result));
}

Expr Builder::let(Var var, Expr value, Expr body) {
  return make<Let>(body.type(), var, value, body);
}

Expr Builder::lambda(const std::vector<Var>& vars, Expr body) {
  std::vector<Type> types(vars.size());
  std::ranges::transform(vars, types.begin(), &Expr::type);
  return make<Lambda>(make<FuncType>(types, body.type()), vars, body);
}

Expr Builder::ramp(const Operand& base, const Operand& stride, int lanes) {
  const DType element = common_type(std::array{base, stride});
  if (lanes < 2 || lanes > kMaxLanes)
    return poison(error(Code::Type, "a vector has 2 to 64 lanes"));
  const Expr first = convert(base, element);
  return make<Ramp>(type(element.with_lanes(lanes)), first, convert(stride, element));
}

Expr Builder::broadcast(const Operand& value, int lanes) {
  if (lanes < 2 || lanes > kMaxLanes)
    return poison(error(Code::Type, "a vector has 2 to 64 lanes"));
  const Expr element = expr(value);
  return make<Broadcast>(type(element.dtype().with_lanes(lanes)), element);
}

Expr Builder::shuffle(const Operands& vectors, const Operands& indices) {
  if (vectors.empty() || indices.empty() || indices.size() > kMaxLanes) {
    return poison(error(Code::Type, "a shuffle picks 1 to 64 lanes from at least one vector"));
  }
  const DType result = own_type(vectors[0]).with_lanes(static_cast<int>(indices.size()));
  const std::vector<Expr> sources = exprs(vectors);
  return make<Shuffle>(type(result), sources, exprs(indices));
}

TensorLoad Builder::load(Expr tensor, const Operands& indices) {
  const auto tensor_type = tensor.type().as<TensorType>();
  DType loaded = tensor_type ? tensor_type->dtype() : int32;
  if (!indices.empty() && own_type(indices.back()).is_vector()) {
    loaded = loaded.with_lanes(own_type(indices.back()).lanes);
  }
  return make<TensorLoad>(type(loaded), tensor, exprs(indices));
}

TensorRegion Builder::region(Expr tensor, const Operands& begins, const Operands& extents) {
  const std::vector<Expr> starts = exprs(begins);
  return make<TensorRegion>(opaque_type(opaque::kRegion), tensor, starts, exprs(extents));
}

TensorRegion Builder::region(Expr tensor) {
  const auto type = tensor.type().as<TensorType>();
  const Operands shape = type ? type->shape().to_vector<Operand>() : Operands();
  return region(tensor, Operands(shape.size(), 0), shape);
}

Expr Builder::extent_between(const Operand& begin, const Operand& end) {
  const Expr first = expr(begin);
  const Expr last = expr(end);
  if (first.as_int() == 0) return last;
  Sum sum;
  sum.add(last, 1);
  sum.add(first, -1);
  std::erase_if(sum.terms, [](const auto& term) { return term.second == 0; });
  if (sum.terms.empty() && fits(sum.constant, int64)) return expr(sum.constant);
  // `e : e + n` gives n itself back, so that printing and parsing agree.
  const auto plus = last.as<Binary>();
  if (plus && plus->op() == BinaryOp::Add && same(plus->a(), first)) return plus->b();
  return binary(BinaryOp::Sub, end, begin);
}

Expr Builder::data(Expr tensor) { return call(op::kTensorData, {tensor}); }

Expr Builder::address_of(Expr tensor, const Operands& indices) {
  Operands args{tensor};
  args.insert(args.end(), indices.begin(), indices.end());
  return call(op::kAddressOf, args);
}

Operands Builder::complete(const Operator& row, Operands args) {
  for (std::size_t i = args.size(); i < row.parameters.size(); ++i) {
    const auto& fallback = row.parameters[i].fallback;
    if (!fallback) break;
    args.push_back(std::visit([](const auto& literal) { return Operand(literal); }, *fallback));
  }
  const auto accepts = [&](std::size_t i) {
    return i < row.parameters.size() ? row.parameters[i].accepts : row.rest.value_or(Accepts::Any);
  };
  const auto meets = [&](std::size_t i) {
    return accepts(i) == Accepts::Number || accepts(i) == Accepts::Float;
  };
  Operands meeting;
  for (std::size_t i = 0; i < args.size(); ++i) {
    if (meets(i)) meeting.push_back(args[i]);
    // A float literal turns integer operands into float32, and leaves float ones as they are.
    if (accepts(i) == Accepts::Float) meeting.emplace_back(0.0);
  }
  DType common = common_type(meeting);
  const bool are_bare = std::ranges::none_of(meeting, &Operand::expr);
  for (std::size_t i = 0; are_bare && i < std::min(args.size(), row.parameters.size()); ++i) {
    if (row.parameters[i].types_literals && pointee_of(args[i])) common = pointee_of(args[i]);
  }
  for (std::size_t i = 0; i < args.size(); ++i)
    args[i] = convert(args[i], meets(i) ? common : DType());
  return args;
}

Type Builder::infer(const TypeRule& rule, const Operands& args, const std::vector<Type>& ty_args) {
  // With an operand missing or wrong any type will do, since the verifier reports the operand.
  const auto operand_type = [&](std::size_t index) {
    return index < args.size() ? expr(args[index]).type() : type(int32);
  };
  return match(
      rule, [&](returns::Nothing) { return void_type(); }, [&](DType dtype) { return type(dtype); },
      [&](returns::LikeOperand like) { return operand_type(like.index); },
      [&](returns::PointerInto into) -> Type {
        const auto tensor = operand_type(into.index).as<TensorType>();
        return tensor ? pointer_type(type(tensor->dtype()), tensor->scope()) : type(int32);
      },
      [&](returns::TypeArgument) { return ty_args.empty() ? type(int32) : ty_args[0]; },
      [&](const returns::Opaque& opaque) { return opaque_type(opaque.name); });
}

Expr Builder::call(std::string_view op, const Operands& args, const NamedOperands& attrs,
                   const std::vector<Type>& ty_args) {
  const Operator* row = operators().find(op);
  if (row == nullptr) return poison(error(Code::UnknownOperator, "there is no operator `{}`", op));
  const Operands operands = complete(*row, args);
  return call(this->op(op), operands, infer(row->result, operands, ty_args), attrs, ty_args);
}

Expr Builder::call(Expr callee, const Operands& args, Type result, const NamedOperands& attrs,
                   const std::vector<Type>& ty_args) {
  const std::vector<Expr> operands = exprs(args);
  return make<Call>(result, callee, operands, this->attrs(attrs), ty_args);
}

Element Tensor::operator[](std::initializer_list<Operand> indices) const {
  return Element(builder_of(*this).load(*this, indices));
}

Expr apply(BinaryOp op, const Operand& a, const Operand& b) { return owner(a, b).binary(op, a, b); }

Expr operator/(const Operand& a, const Operand& b) {
  if (!own_type(a).is_float() && !own_type(b).is_float()) {
    owner(a, b).fail(error(Code::Type, "`/` on two integers is ambiguous")
                         .help("use floor division, or convert one side to a float"));
  }
  return apply(BinaryOp::Div, a, b);
}

}  // namespace flatir::ir
