#include <flatir/ir/equality.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/output.h>
#include <flatir/ir/operators/rows.h>
#include <flatir/ir/verify/verifier.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::ir {
namespace {

/// What the operand should have been, or nothing if it is fine.
std::optional<std::string_view> objection(Accepts accepts, Expr operand) {
  const auto unless = [](bool fits, std::string_view wanted) {
    return fits ? std::nullopt : std::optional(wanted);
  };
  const DType dtype = operand.dtype();
  const auto pointer = operand.type().as<PtrType>();
  switch (accepts) {
    case Accepts::Any: return std::nullopt;
    case Accepts::Bool: return unless(dtype == boolean, "a bool");
    case Accepts::Integer:
    case Accepts::Integer16:
    case Accepts::Integer64:
      if (!dtype.is_integer() || !dtype.is_scalar()) return "an integer";
      return unless(dtype.has_arithmetic(), "an integer of 8 to 64 bits");
    case Accepts::Number: return unless(static_cast<bool>(dtype), "a number");
    case Accepts::Float:
      return unless(dtype.is_float() && dtype.bits() > 8, "a float of 16 bits or more");
    case Accepts::Pointer: return unless(pointer.has_value(), "a pointer");
    case Accepts::SharedPointer:
      return unless(pointer && is_shared(pointer->scope()), "a pointer to shared memory");
    case Accepts::Tensor:
      return unless(operand.is<Var>() && operand.to<Var>().is_tensor(), "a tensor");
    case Accepts::Region: return unless(operand.is<TensorRegion>(), "a slice of a tensor");
    case Accepts::Constant: return unless(operand.as_int().has_value(), "a constant");
    case Accepts::Text: return unless(operand.is<StringImm>(), "a string");
    case Accepts::RegistersIn:
    case Accepts::RegistersOut:
    case Accepts::RegistersInOut:
      return unless(pointer && pointer->scope() == MemoryScope::Local, "a pointer to local memory");
    case Accepts::TensorMap:
      return unless(operand.type().is_opaque(opaque::kTensorMap), "a tensor map");
  }
  return std::nullopt;
}

Result<> check_choice(const Operator& row, const Parameter& parameter, Expr operand) {
  std::vector<std::string> listed;
  for (const Parameter::Literal& choice : parameter.choices) {
    const auto* text = std::get_if<std::string>(&choice);
    const int number = match(choice, [](const std::string&) { return 0; }, [](int n) { return n; });
    if (text != nullptr ? operand.is<StringImm>() && operand.to<StringImm>().value() == *text
                        : operand.as_int() == number) {
      return {};
    }
    listed.push_back(text != nullptr ? '"' + *text + '"' : std::to_string(number));
  }
  return error(Code::Operands, "`{}` of `{}` must be one of {}", parameter.name, row.name,
               comma_list(listed));
}

Result<> check_operands(const Operator& row, List<Expr> args) {
  const std::size_t fixed = row.parameters.size();
  if (args.size() < fixed) {
    return error(Code::Operands, "`{}` is missing its operand `{}`", row.name,
                 row.parameters[args.size()].name);
  }
  if (args.size() > fixed && !row.rest) {
    return error(Code::Operands, "`{}` takes {} operands, not {}", row.name, fixed, args.size());
  }
  DType shared_type;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Accepts accepts = i < fixed ? row.parameters[i].accepts : row.rest.value_or(Accepts::Any);
    if (const auto wanted = objection(accepts, args[i])) {
      return error(Code::Type, "operand {} of `{}` must be {}, but it is {}",
                   i < fixed ? '`' + row.parameters[i].name + '`' : std::to_string(i + 1), row.name,
                   *wanted, describe(args[i].type()));
    }
    if (i < fixed && !row.parameters[i].choices.empty()) {
      TRY(check_choice(row, row.parameters[i], args[i]));
    }
    if (accepts != Accepts::Number && accepts != Accepts::Float) continue;
    if (shared_type && shared_type != args[i].dtype()) {
      return error(Code::Type, "`{}` needs operands of one type, not {} and {}", row.name,
                   to_string(shared_type), to_string(args[i].dtype()));
    }
    shared_type = args[i].dtype();
  }
  return {};
}

bool follows(Type type, const TypeRule& rule, List<Expr> args, List<Type> ty_args) {
  return match(
      rule, [&](returns::Nothing) { return type.is_void(); },
      [&](DType dtype) { return type.prim() == dtype; },
      [&](returns::LikeOperand like) {
        return like.index < args.size() && same(type, args[like.index].type());
      },
      [&](returns::PointerInto into) {
        const auto pointer = type.as<PtrType>();
        const auto tensor =
            into.index < args.size() ? args[into.index].type().as<TensorType>() : std::nullopt;
        return pointer && tensor && pointer->scope() == tensor->scope() &&
               pointer->element_type().prim() == tensor->dtype();
      },
      [&](returns::TypeArgument) { return ty_args.size() == 1 && same(type, ty_args[0]); },
      [&](const returns::Opaque& opaque) { return type.is_opaque(opaque.name); });
}

Result<> check_call(Call call, const Operator& row) {
  TRY(check_operands(row, call.args()));
  const std::size_t ty_args = std::holds_alternative<returns::TypeArgument>(row.result) ? 1 : 0;
  if (call.ty_args().size() != ty_args) {
    return error(Code::Operands, "`{}` takes {} type argument", row.name,
                 ty_args == 1 ? "one" : "no");
  }
  if (!follows(call.type(), row.result, call.args(), call.ty_args())) {
    return error(Code::Type, "`{}` does not give {}", row.name, describe(call.type()));
  }
  return {};
}

Result<> check_region(RegionStmt region, const Operator& row) {
  TRY(check_operands(row, region.args()));
  const auto typed = [&](Var var, const TypeRule& rule) {
    return follows(var.type(), rule, region.args(), {});
  };
  if (!std::ranges::equal(region.body_params(), row.body_params, typed) ||
      !std::ranges::equal(region.result_vars(), row.result_vars, typed)) {
    return error(Code::Operands, "`{}` defines {} body parameters and {} results, of its own types",
                 row.name, row.body_params.size(), row.result_vars.size());
  }
  return {};
}

}  // namespace

Result<> check_operator(Node node, const Operator& row) {
  const bool is_call = node.is<Call>();
  if (is_call != (row.form == Operator::Form::Call)) {
    return error(Code::Misplaced, "`{}` is {}", row.name,
                 is_call ? "a region, and needs a body" : "a call, and takes no body");
  }
  TRY(is_call ? check_call(node.to<Call>(), row) : check_region(node.to<RegionStmt>(), row));
  const Attrs attrs = is_call ? node.to<Call>().attrs() : node.to<RegionStmt>().attrs();
  if (!row.has_attrs && !attrs.empty()) {
    return error(Code::Operands, "`{}` has no option `{}`", row.name, attrs.keys()[0].value());
  }
  return row.check ? row.check(node) : Result<>();
}

std::optional<std::size_t> Operator::position(std::string_view parameter) const {
  const auto found = std::ranges::find(parameters, parameter, &Parameter::name);
  if (found == parameters.end()) return std::nullopt;
  return found - parameters.begin();
}

const Registry& Registry::builtin() {
  static const Registry registry = [] {
    Registry all;
    for (const auto rows : {core_rows, check_rows, math_rows, thread_rows, atomic_rows, tile_rows,
                            ptx_rows, copy_rows, tensor_core_rows, cuda_rows, output_rows}) {
      for (Operator& row : rows()) static_cast<void>(all.add(std::move(row)));
    }
    return all;
  }();
  return registry;
}

Result<> Registry::add(Operator row) {
  const auto shared = std::make_shared<const Operator>(std::move(row));
  if (!rows_.emplace(shared->name, shared).second) {
    return error(Code::Redefinition, "the operator `{}` is already registered", shared->name);
  }
  return {};
}

const Operator* Registry::find(std::string_view name) const {
  const auto found = rows_.find(name);
  return found == rows_.end() ? nullptr : found->second.get();
}

std::vector<const Operator*> Registry::all() const {
  std::vector<const Operator*> rows;
  rows.reserve(rows_.size());
  for (const auto& [name, row] : rows_) rows.push_back(row.get());
  std::ranges::sort(rows, {}, &Operator::name);
  return rows;
}

}  // namespace flatir::ir
