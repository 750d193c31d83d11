#include <flatir/codegen/c_text.h>
#include <flatir/codegen/host/host_emitter.h>
#include <flatir/ir/operators/checks.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/output.h>
#include <flatir/ir/operators/tile_operations.h>

namespace flatir::codegen {

using namespace ir;

namespace {

const Text kNothing{"(void)0", Precedence::Unary};

/// Evaluates `first`, and then gives `value`.
Text after(const Text& first, const Text& value) {
  if (first.code.empty()) return value;
  return {fmt::format("({}, {})", first.code, value.code)};
}

Text unless(const Text& condition, Node at, std::string_view fault) {
  return {fmt::format(R"({} ? (void)0 : FL_FAULT({}, "%s", {}))",
                      condition.within(Precedence::Unary), line_literal(at), string_literal(fault)),
          Precedence::Conditional};
}

Text chosen(std::span<const Text> x) {
  return {fmt::format("{} ? {} : {}", x[0].within(Precedence::Unary),
                      x[1].within(Precedence::Unary), x[2].within(Precedence::Unary)),
          Precedence::Conditional};
}

}  // namespace

/// C evaluates operands in any order. Where that could show, each is first put in a temporary.
Text HostEmitter::in_order(std::span<const Expr> operands, const Combine& combine, bool always) {
  const auto has_effects = [&](Call call) {
    const Operator* row = unit_.operators.find(call.op_name());
    return row == nullptr || row->effect == Effect::Opaque;
  };
  always = always || std::ranges::any_of(operands, [&](Expr operand) {
             return any_of<Call>(operand, has_effects);
           });
  std::vector<Text> texts;
  Text assignments;
  for (const Expr operand : operands) {
    texts.push_back(expression(operand));
    if (!always || kShareable.contains(operand.kind())) continue;
    const std::string name = temporary("operand", operand.type(), operand);
    assignments.code += fmt::format("{}{} = {}", assignments.code.empty() ? "" : ", ", name,
                                    std::exchange(texts.back(), {name}).code);
  }
  return after(assignments, combine(texts));
}

Text HostEmitter::expression(Expr expr) {
  const DType dtype = expr.dtype();
  if (dtype && !c::holds(dtype)) return cannot_export("hold " + to_string(dtype), expr);
  const auto computing = [&](std::span<const Expr> operands, const Combine& combine) {
    for (const DType type : {dtype, operands[0].dtype()}) {
      if (!c::computes(type)) return cannot_export("compute with " + to_string(type), expr);
    }
    return in_order(operands, combine);
  };
  return match(
      expr, [&](Var var) { return bindings_[var.id()]; },
      [](NumberImm imm) { return c::constant(imm.constant().value()); },
      [&](Binary binary) {
        const auto combine = [&](Texts x) {
          return c::binary(binary.op(), binary.a().dtype(), x[0], x[1],
                           {names_lines_ ? line_literal(binary) : R"("")"});
        };
        if (binary.op() == BinaryOp::And || binary.op() == BinaryOp::Or)
          return combine(std::array{expression(binary.a()), expression(binary.b())});
        return computing(std::array{binary.a(), binary.b()}, combine);
      },
      [&](Unary unary) {
        const std::string a = expression(unary.a()).within(Precedence::Unary);
        return dtype.is_bool() ? Text{'!' + a, Precedence::Unary} : c::as(dtype, {'~' + a});
      },
      [&](Cast cast) {
        if (cast.value().dtype() == dtype) return expression(cast.value());
        return computing(std::array{cast.value()},
                         [&](Texts x) { return c::cast(cast.value().dtype(), dtype, x[0]); });
      },
      [&](Select select) {
        // Both values are evaluated, which a conditional alone would not do.
        return in_order(std::array{select.condition(), select.true_value(), select.false_value()},
                        chosen, /*always=*/true);
      },
      [&](Let let) {
        const Text value = expression(let.value());
        const std::string name = temporary(let.var().name(), let.var().type(), let);
        bindings_[let.var().id()] = {name};
        return after({name + " = " + value.code}, expression(let.body()));
      },
      [&](TensorLoad load) { return access(load, load.source(), load.indices(), std::nullopt); },
      [&](Call node) { return node.op().is<GlobalVar>() ? call_function(node) : call(node); },
      [&](OneOf<Ramp, Broadcast, Shuffle> vector) {
        return cannot_export("hold a vector", vector);
      },
      [&](Tuple tuple) {
        return tuple.fields().empty() ? kNothing : cannot_export("hold a tuple", tuple);
      },
      [&](TupleGetItem item) { return cannot_export("hold a tuple", item); },
      [&](Descriptive other) { return cannot_export("hold " + describe(other.type()), other); });
}

/// Compares the extents and strides of each tensor argument with its parameter's, where they are
/// not the same text. `given` has the arguments, and then the callee's shape symbols.
Text HostEmitter::check_shapes(const Function& callee, List<Expr> args, Texts given, Node at) {
  HostEmitter inside(unit_, callee);
  std::size_t next = 0;
  for (const List<Var> vars : {callee.params(), callee.symbols()}) {
    for (const Var var : vars) inside.bindings_[var.id()] = given[next++];
  }
  const auto numbers_of = [](TensorType type) {
    std::vector<Expr> numbers = type.shape().to_vector();
    if (const auto layout = type.layout()) {
      for (const Iter iter : layout->tile().shard())
        numbers.insert(numbers.end(), {iter.extent(), iter.stride()});
    }
    return numbers;
  };
  // Each function names its own lines in its faults, which must not count as a difference.
  inside.names_lines_ = false;
  const bool named_lines = std::exchange(names_lines_, false);
  Text checks;
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Var param = callee.params()[i];
    if (!param.is_tensor()) continue;
    const std::vector<Expr> has = numbers_of(args[i].type().to<TensorType>());
    const std::vector<Expr> needs = numbers_of(param.tensor_type());
    for (std::size_t k = 0; k < has.size(); ++k) {
      const Text have = expression(has[k]);
      const Text need = inside.expression(needs[k]);
      if (have.code == need.code) continue;
      const Text agree = c::binary(BinaryOp::EQ, int64, c::as(int64, have), c::as(int64, need), {});
      checks = after(checks, unless(agree, at,
                                    fmt::format("`{}` does not have the shape that `{}` takes",
                                                param.name(), callee.name())));
    }
  }
  names_lines_ = named_lines;
  if (inside.failure_) fail(*inside.failure_, at);
  return checks;
}

/// A host function and a kernel's launcher both take their arguments, and then their shape symbols.
Text HostEmitter::call_with(Call node, const Function& callee, List<Expr> args,
                            std::vector<Expr> leading,
                            const std::function<std::vector<Text>(Texts)>& lead) {
  const std::size_t count = leading.size();
  leading.insert(leading.end(), args.begin(), args.end());
  // A shape may name a scalar argument again, and a load must then not be repeated.
  return in_order(
      leading,
      [&](Texts x) {
        std::vector<Text> given(x.begin() + static_cast<std::ptrdiff_t>(count), x.end());
        const std::vector<Expr> extents = symbol_arguments(callee, args);
        for (std::size_t i = 0; i < extents.size(); ++i) {
          const DType type = callee.symbols()[i].dtype();
          const Text extent = expression(extents[i]);
          given.push_back(extents[i].dtype() == type ? extent : c::as(type, extent));
        }
        const Text checks = check_shapes(callee, args, given, node);
        std::vector<Text> all = lead(x.first(count));
        all.insert(all.end(), given.begin(), given.end());
        return after(checks, call_text(unit_.functions.at(callee.name()), all));
      },
      std::ranges::any_of(args, contains<TensorLoad>));
}

Text HostEmitter::call_function(Call node) {
  const Function callee = unit_.module[node.op().to<GlobalVar>()].value();
  if (callee.on_device()) return cannot_export("call a device function", node);
  return call_with(node, callee, node.args(), {}, [&](Texts) {
    std::vector<Text> depth;
    if (counts_depth(callee))
      depth.push_back({fmt::format("fl_deeper(fl_depth, {})", line_literal(node))});
    return depth;
  });
}

Text HostEmitter::output(Call node) {
  const Result<Format> format = Format::of(node);
  if (!format) return fail(format.error(), node);
  return in_order(format->numbers, [&](Texts numbers) {
    // Compilers warn of an empty format.
    std::vector<Text> args{{string_literal(format->text.empty() ? "refused" : format->text)}};
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      const DType type = format->numbers[i].dtype();
      if (!c::computes(type)) return cannot_export("print " + to_string(type), node);
      args.push_back(type.is_bool()
                         ? chosen(std::array{numbers[i], Text{R"("True")"}, Text{R"("False")"}})
                         : c::as(Conversion::of(type).passed_as, numbers[i]));
    }
    if (node.op_name() == op::kPrint)
      return Text{"(void)" + call_text("printf", args).code, Precedence::Unary};
    // A guard has no line of its own, and leaves the launch's.
    if (!node.span()) return call_text("FL_REFUSE", args);
    args.insert(args.begin(), {line_literal(node)});
    return call_text("FL_FAULT", args);
  });
}

Text HostEmitter::call(Call node) {
  const std::string_view name = node.op_name();
  const std::vector<Expr> args = node.args().to_vector();
  const Text at{line_literal(node)};
  if (name == op::kLaunch) return launch(node);
  if (name == op::kTensorMap || name == kTensorMapWithOptions) return tensor_map(node);
  if (name == op::kBlankTensorMap) return {"&(struct fl_blank_map){{0}}.map", Precedence::Unary};
  if (name == op::kEncodeTensorMap) return encode_tensor_map(node);
  if (name == op::kSmCount) return {"fl_gpu()->sm_count"};
  if (name == op::kPrint || name == op::kRefuse) return output(node);
  if (node.type().is<TensorType>() || node.type().is<PtrType>()) return pointer(node);
  if (name == op::kIfThenElse)
    return chosen(std::array{expression(args[0]), expression(args[1]), expression(args[2])});
  if (name == op::kAssume) return unless(expression(args[0]), node, "this assumption is false");
  if (name == op::kCheckedThat) {
    const Text check = unless(expression(args[0]), node, failure_of(node).message);
    return after(check, expression(args[2]));
  }
  if (name == op::kCheckedIndex) {
    return in_order(std::span(args).first(2), [&](Texts x) {
      const Text tensor{string_literal(args[2].to<StringImm>().value())};
      return c::as(node.dtype(), call_text("fl_index", std::array{x[0], x[1], tensor, at}));
    });
  }
  if (name == op::kReinterpret && args[0].dtype()) {
    return {fmt::format("FL_BIT_CAST({}, {}, {})", c_type(node.type(), node),
                        c_type(args[0].type(), node), expression(args[0]).code)};
  }
  if (!c::computes(node.dtype()) || !std::ranges::all_of(args, c::computes, &Expr::dtype))
    return cannot_export(fmt::format("run `{}` on these types", name), node);
  return in_order(args, [&](Texts x) {
    if (const CheckedArithmetic* checked = find_checked_arithmetic(name))
      return c::binary(checked->op, node.dtype(), x[0], x[1], at);
    const std::optional<Text> value = c::math(name, node.dtype(), x, at);
    return value ? *value : cannot_export(fmt::format("run `{}`", name), node);
  });
}

}  // namespace flatir::codegen
