#include <flatir/codegen/c_text.h>
#include <flatir/codegen/cuda/function_emitter.h>
#include <flatir/codegen/cuda/pairs.h>
#include <flatir/codegen/cuda/prelude.h>
#include <flatir/ir/operators/checks.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/ir/operators/output.h>
#include <flatir/support/strings.h>

#include <algorithm>

namespace flatir::codegen {

using namespace ir;

namespace {

using Texts = std::span<const Text>;

/// Runs statements inside an expression. Without the parentheses, `A[[&]` would start an attribute.
Text immediately(std::string_view statements, const Text& value) {
  return {fmt::format("([&] {{ {}return {}; }})()", statements, value.code)};
}

Text pointer_cast(std::string_view type, const Text& pointer) {
  return call_text(fmt::format("reinterpret_cast<{}>", type), std::array{pointer});
}

/// A pointer into a packed tensor steps by bytes, and any other by elements.
Text pointer_steps(DType element, const Text& offset) {
  if (!element.is_packed()) return offset;
  return binary_text(BinaryOp::Div, int64, offset,
                     constant_text(Value::from_integer(int32, element.elements_in(1))));
}

}  // namespace

std::string FunctionEmitter::type(Type type, Node user) {
  if (type.prim()) return type_name(type.prim());
  if (type.is_void()) return "void";
  if (type.is_opaque(opaque::kTensorMap)) return "const TensorMap&";
  if (const auto pointer = type.as<PtrType>())
    return this->type(pointer->element_type(), user) + '*';
  if (const auto tensor = type.as<TensorType>()) return type_name(tensor->dtype()) + '*';
  return fail(error(Code::Unsupported, "device code cannot hold {}", describe(type)), user).code;
}

/// C++ evaluates operands in any order. Where the order matters, each is first bound to a name.
Text FunctionEmitter::in_order(std::span<const Expr> operands, const Combine& combine) {
  const auto is_fixed = [](Expr operand) { return kShareable.contains(operand.kind()); };
  const bool shows =
      std::ranges::any_of(operands, [&](Expr operand) { return has_effects(operand); }) &&
      operands.size() - std::ranges::count_if(operands, is_fixed) > 1;
  std::vector<Text> texts;
  std::string statements;
  for (const Expr operand : operands) {
    texts.push_back(operand.is<StringImm>() ? Text() : expression(operand));
    if (!shows || is_fixed(operand)) continue;
    const std::string name = names_.claim("operand");
    statements +=
        fmt::format("const auto {} = {}; ", name, std::exchange(texts.back(), {name}).code);
  }
  return shows ? immediately(statements, combine(texts)) : combine(texts);
}

/// Applies scalar code to each lane of the operands that are vectors.
Text FunctionEmitter::by_lane(DType result, std::span<const Expr> operands, const Combine& scalar) {
  if (!result.is_vector()) return in_order(operands, scalar);
  return in_order(operands, [&](Texts texts) {
    std::vector<Text> lanes(texts.begin(), texts.end());
    std::vector<Text> parameters;
    std::vector<Text> args(1);
    const std::size_t outer = names_.mark();
    for (std::size_t i = 0; i < operands.size(); ++i) {
      const DType type = operands[i].dtype();
      const auto uniform = operands[i].as<Broadcast>();
      if (uniform && kShareable.contains(uniform->value().kind()) && args.size() > 1) {
        lanes[i] = expression(uniform->value());
      } else if (type && !operands[i].constant()) {
        lanes[i] = {names_.claim("lane")};
        parameters.push_back({type_name(type.element()) + ' ' + lanes[i].code});
        args.push_back(type.is_vector() ? texts[i]
                                        : call_text(fmt::format("broadcast<{}>", result.lanes),
                                                    texts.subspan(i, 1)));
      }
    }
    names_.release(outer);
    args[0] = {
        fmt::format("{} {{ return {}; }}", call_text("[&]", parameters).code, scalar(lanes).code)};
    return call_text("lanewise", args);
  });
}

/// The same, but two lanes at a time where the target has an instruction for that.
Text FunctionEmitter::by_pair_or_lane(std::string_view opcode, DType result,
                                      std::span<const Expr> operands, const Combine& scalar) {
  const std::optional<std::string> function =
      pair_function(opcode, operands[0].dtype(), result, unit_.options.arch);
  if (!function) return by_lane(result, operands, scalar);
  return in_order(operands, [&](Texts x) { return call_text(*function, x); });
}

Text FunctionEmitter::pointer_to(Var tensor) {
  const Binding& binding = bindings_[tensor.id()];
  return binding.is_scalar ? Text{'&' + binding.text.code, Precedence::Unary} : binding.text;
}

Text FunctionEmitter::element(Var tensor, const Text& index) {
  const Binding& binding = bindings_[tensor.id()];
  if (binding.is_scalar && index.constant == 0) return binding.text;
  return {fmt::format("{}[{}]", pointer_to(tensor).within(Precedence::Atom),
                      pointer_steps(tensor.tensor_type().dtype(), index).code)};
}

/// The prelude's function that moves one element of a packed tensor.
Text FunctionEmitter::access_nibble(std::string_view verb, Var tensor, Texts operands) {
  const bool is_local = tensor.tensor_type().scope() == MemoryScope::Local;
  std::vector<Text> args{pointer_to(tensor)};
  args.insert(args.end(), operands.begin(), operands.end());
  return call_text(fmt::format("{}_{}nibble", verb, is_local ? "local_" : ""), args);
}

Text FunctionEmitter::wide_address(Var tensor, const Text& index) {
  const std::string first = element(tensor, index).code;
  const DType dtype = tensor.tensor_type().dtype();
  return dtype.is_vector() && !dtype.element().is_packed() ? Text{first + ".lane"}
                                                           : Text{'&' + first, Precedence::Unary};
}

/// The one index of an access, or the base of an aligned ramp.
std::optional<Expr> FunctionEmitter::flat_index(Node access, Var tensor, List<Expr> indices) {
  if (indices.size() != 1 || tensor.tensor_type().layout()) {
    fail(error(Code::Unsupported, "`{}` must be flattened before code is generated", tensor.name()),
         access);
    return std::nullopt;
  }
  const auto aligned = as_call(indices[0], op::kAlignedRamp);
  return aligned ? aligned->args()[0] : indices[0];
}

Text FunctionEmitter::load(TensorLoad access) {
  const Var tensor = access.source();
  const std::optional<Expr> index = flat_index(access, tensor, access.indices());
  if (!index) return {};
  const DType loaded = access.dtype();
  const bool is_wide = is_wide_access(tensor, access.indices());
  if (tensor.tensor_type().dtype().is_packed() && !is_wide) {
    return by_lane(loaded, std::array{*index},
                   [&](Texts x) { return access_nibble("load", tensor, x); });
  }
  const Text offset = expression(*index);
  if (is_wide) {
    return call_text(
        loaded.element().is_packed()
            ? fmt::format("load_nibbles<{}, {}>", type_name(loaded.element()), loaded.lanes)
            : fmt::format("load_wide<{}>", loaded.lanes),
        std::array{wide_address(tensor, offset)});
  }
  return index->dtype().is_vector() ? call_text("gather", std::array{pointer_to(tensor), offset})
                                    : element(tensor, offset);
}

Text FunctionEmitter::shuffle(Shuffle node) {
  std::string statements;
  std::vector<std::string> lanes;
  for (const Expr source : node.vectors()) {
    const Text value = expression(source);
    const std::string name = names_.claim("source");
    statements += fmt::format("const auto {} = {}; ", name, value.code);
    for (int lane = 0; lane < source.dtype().lanes; ++lane) {
      lanes.push_back(source.dtype().is_vector() ? fmt::format("{}.lane[{}]", name, lane) : name);
    }
  }
  const std::string picked =
      comma_list(node.indices(), [&](Expr index) { return lanes[index.bits(0)]; });
  return immediately(statements, {node.dtype().is_vector()
                                      ? fmt::format("{}{{{{{}}}}}", type_name(node.dtype()), picked)
                                      : picked});
}

Text FunctionEmitter::expression(Expr expr) {
  const DType dtype = expr.dtype();
  const auto vector = [&](std::string_view function, std::span<const Expr> operands) {
    return in_order(operands, [&](Texts texts) {
      return call_text(fmt::format("{}<{}>", function, dtype.lanes), texts);
    });
  };
  return match(
      expr, [&](Var var) { return var.is_tensor() ? pointer_to(var) : bindings_[var.id()].text; },
      [](IntImm imm) { return constant_text(imm.value()); },
      [](FloatImm imm) { return constant_text(imm.value()); },
      [&](Binary binary) {
        const auto combine = [&](Texts x) {
          return binary_text(binary.op(), binary.a().dtype().element(), x[0], x[1]);
        };
        if (dtype.is_scalar() && (binary.op() == BinaryOp::And || binary.op() == BinaryOp::Or)) {
          return combine(std::array{expression(binary.a()), expression(binary.b())});
        }
        return by_pair_or_lane(opcode_of(binary.op()), dtype, std::array{binary.a(), binary.b()},
                               combine);
      },
      [&](Unary unary) {
        return by_lane(dtype, std::array{unary.a()},
                       [&](Texts x) { return unary_text(dtype.element(), x[0]); });
      },
      [&](Cast cast) {
        const DType from = cast.value().dtype().element();
        return by_pair_or_lane("cvt", dtype, std::array{cast.value()},
                               [&](Texts x) { return cast_text(from, dtype.element(), x[0]); });
      },
      [&](Select select) {
        const std::array operands{select.condition(), select.true_value(), select.false_value()};
        const auto choose = [](Texts x) { return conditional_text(x[0], x[1], x[2]); };
        if (dtype.is_vector() || !(has_effects(select) || any_of<Call>(select, can_fail)))
          return by_lane(dtype, operands, choose);
        // Both values are evaluated, which a conditional would not do.
        return in_order(operands, [&](Texts x) { return call_text("choose", x); });
      },
      [&](Let let) {
        const Text value = expression(let.value());
        const std::string statement = fmt::format(
            "const {} {} = {}; ", type_name(let.var().dtype()), declare(let.var()), value.code);
        return immediately(statement, expression(let.body()));
      },
      [&](Ramp ramp) { return vector("ramp", std::array{ramp.base(), ramp.stride()}); },
      [&](Broadcast broadcast) { return vector("broadcast", std::array{broadcast.value()}); },
      [&](Shuffle node) { return shuffle(node); }, [&](TensorLoad access) { return load(access); },
      [&](Call node) { return node.op().is<GlobalVar>() ? call_function(node) : call(node); },
      [&](OneOf<Descriptive, Tuple, TupleGetItem> other) {
        return fail(
            error(Code::Unsupported, "device code cannot compute {}", describe(other.type())),
            other);
      });
}

Text FunctionEmitter::call_function(Call node) {
  const std::string_view name = node.op().to<GlobalVar>().name();
  const Result<Function> callee = unit_.module[name];
  if (!callee || !callee->on_device()) {
    return fail(error(Code::Unsupported, "device code cannot call the host function `{}`", name),
                node);
  }
  return in_order(node.args().to_vector(), [&](Texts given) {
    std::vector<Text> args(given.begin(), given.end());
    for (const Expr extent : symbol_arguments(*callee, node.args()))
      args.push_back(expression(extent));
    if (unit_.reports_failures) args.push_back({failure_name_});
    return call_text(unit_.functions.find(name)->second, args);
  });
}

/// The operators that are about tensors, pointers and control.
Text FunctionEmitter::call(Call node) {
  const std::string_view name = node.op_name();
  const List<Expr> args = node.args();
  if (name == op::kTensorData) return pointer_to(args[0].to<Var>());
  if (name == op::kAddressOf) {
    const std::optional<Expr> index = flat_index(node, args[0].to<Var>(), args.drop(1));
    if (!index || index->as_int() == 0) return pointer_to(args[0].to<Var>());
    return {'&' + element(args[0].to<Var>(), expression(*index)).code, Precedence::Unary};
  }
  if (name == op::kDeclTensor && args[0].type().is<PtrType>()) {
    return in_order(args.to_vector(), [&](Texts x) {
      const std::string wanted = type(node.type(), node);
      const Text start = type(args[0].type(), node) == wanted ? x[0] : pointer_cast(wanted, x[0]);
      return x[1].constant == 0
                 ? start
                 : binary_text(BinaryOp::Add, int64, start,
                               pointer_steps(node.type().to<TensorType>().dtype(), x[1]));
    });
  }
  if (name == op::kReinterpret) {
    Text value = expression(args[0]);
    if (args[0].type().is<PtrType>()) {
      if (node.type().is<PtrType>()) return pointer_cast(type(node.type(), node), value);
      // `bit_cast` on an array would copy its elements, and not its address.
      value = pointer_cast("uint64_t", value);
    }
    return call_text(fmt::format("bit_cast<{}>", type(node.type(), node)), std::array{value});
  }
  if (name == op::kPointerOffset) {
    return in_order(args.to_vector(), [&](Texts x) {
      return pointer_cast(type(node.type(), node),
                          binary_text(BinaryOp::Add, int64, pointer_cast("char*", x[0]), x[1]));
    });
  }
  if (const std::optional<FuncCall> snippet = FuncCall::of(node))
    return call_snippet(*snippet, node);
  if (name == op::kIfThenElse) {
    const std::array x{expression(args[0]), expression(args[1]), expression(args[2])};
    return conditional_text(x[0], x[1], x[2]);
  }
  if (name == op::kAlignedRamp) {
    return call_text(
        fmt::format("ramp<{}>", node.dtype().lanes),
        std::array{expression(args[0]), constant_text(Value::from_integer(args[0].dtype(), 1))});
  }
  if (name == op::kPrint) return print(node);
  if (name == op::kAssume) return call_text("void", std::array{expression(args[0])});
  if (can_fail(node)) {
    // The prelude has a function of the same name. The message is left out, since the host reports
    // the failure.
    std::vector<Expr> numbers = args.to_vector();
    std::erase_if(numbers, [](Expr operand) { return operand.is<StringImm>(); });
    return by_lane(node.dtype(), numbers, [&](Texts x) {
      std::vector<Text> operands(x.begin(), x.end());
      operands.push_back({failure_name_});
      operands.push_back({std::to_string(first_site_ + node.id())});
      return call_text(name.substr(name.find('.') + 1), operands);
    });
  }
  return call_operator(node);
}

Text FunctionEmitter::print(Call node) {
  const Result<Format> format = Format::of(node);
  if (!format) return fail(format.error(), node);
  if (format->numbers.size() > kMaxPrintedNumbers) {
    return fail(error(Code::Limit, "a kernel prints at most {} numbers on a line, and this has {}",
                      kMaxPrintedNumbers, format->numbers.size()),
                node);
  }
  return in_order(format->numbers, [&](Texts numbers) {
    std::vector<Text> args{{string_literal(format->text)}};
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const DType type = format->numbers[i].dtype();
      args.push_back(type.is_bool() ? conditional_text(numbers[i], {R"("True")"}, {R"("False")"})
                                    : cast_text(type, Conversion::of(type).passed_as, numbers[i]));
    }
    return call_text("void", std::array{call_text("printf", args)});
  });
}

/// The operators whose rows hold their code.
Text FunctionEmitter::call_operator(Call node) {
  const Operator* row = unit_.options.operators->find(node.op_name());
  if (row == nullptr)
    return fail(error(Code::UnknownOperator, "the operator `{}` is unknown", node.op_name()), node);
  if (row->cuda.empty() && row->ptx.empty()) {
    return fail(error(Code::Unsupported, "`{}` has no lowering here", row->name)
                    .help("tile operations and the thread hierarchy belong in a kernel, or in a "
                          "function that it can inline"),
                node);
  }
  const std::vector<Expr> args = node.args().to_vector();
  if (!row->ptx.empty())
    return in_order(args, [&](Texts x) { return unit_.instructions.call(*row, node, x); });

  const DType element = node.dtype().element();
  const auto scalar = [&](Texts x) {
    // The prelude's own functions take the narrow floats, and CUDA's take float.
    if (!is_narrow_float(node.dtype()) ||
        is_prelude_name(row->cuda.substr(0, row->cuda.find('(')))) {
      return expand_cuda(*row, node, x);
    }
    std::vector<Text> widened(x.begin(), x.end());
    for (std::size_t i = 0; i < x.size(); ++i) {
      if (is_narrow_float(args[i].dtype()))
        widened[i] = cast_text(args[i].dtype().element(), float32, x[i]);
    }
    return cast_text(float32, element, expand_cuda(*row, node, widened));
  };
  return row->name == "tirx.fma" ? by_pair_or_lane("fma", node.dtype(), args, scalar)
                                 : by_lane(node.dtype(), args, scalar);
}

}  // namespace flatir::codegen
