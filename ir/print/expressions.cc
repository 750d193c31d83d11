#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/ir/print/printer.h>
#include <flatir/ir/print/spelling.h>
#include <flatir/ir/print/text.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace flatir::ir::script {
namespace {

using syntax::Precedence;

/// For each BinaryOp, its Python operator or its function, if it has either.
constexpr auto kBinarySpellings = std::to_array<std::string_view>(
    {"+", "-", "*", "/",  "T.truncmod", "//", "%",  "T.ceildiv", "T.min", "T.max", "<<", ">>",
     "&", "|", "^", "==", "!=",         "<",  "<=", ">",         ">=",    "and",   "or"});
static_assert(kBinarySpellings.size() == static_cast<std::size_t>(BinaryOp::Or) + 1);

/// Two of these side by side would be folded by the parser.
bool is_bare(Expr expr) { return expr.is<IntImm>() && expr.dtype() == int32; }

/// Upstream's parser folds `x * 0.0` and `x + 0.0`, which is wrong for infinities and for -0.0.
bool is_float_zero(Expr expr) {
  return expr.is<FloatImm>() && expr.to<FloatImm>().value().to_double() == 0;
}

std::string constant(Value value) {
  const std::string digits = to_string(value);
  const std::string type = "T." + to_string(value.type);
  if (value.type == int32) return digits;
  if (!value.type.is_float() || std::isfinite(value.to_double())) return called(type, {digits});
  const Result<Value> usual = special_float(value.type, digits);
  if (usual && *usual == value) return called(type, {quote(digits)});
  return called("T.from_bits", {type, fmt::format("0x{:X}", value.bits)});
}

bool is_literal(Expr expr, const Parameter::Literal& literal) {
  return match(
      literal, [&](bool value) { return expr.constant() == Value::from_bool(value); },
      [&](int value) { return is_int32(expr, value); },
      [&](const std::string& text) {
        return expr.is<StringImm>() && expr.to<StringImm>().value() == text;
      });
}

/// Whether an index for each axis of extent 1 would make the call broadcast otherwise.
bool needs_unit_slices(Call call) {
  if (call.args().empty() || !call.args()[0].is<TensorRegion>()) return false;
  std::vector<TensorRegion> slices;
  SliceAxes indexed;
  for (const Expr operand : call.args()) {
    if (!operand.is<TensorRegion>()) continue;
    const List<Expr> extents = slices.emplace_back(operand.to<TensorRegion>()).extents();
    indexed.emplace_back();
    for (std::int64_t axis = 0; axis < std::ssize(extents); ++axis) {
      if (is_int32(extents[axis], 1)) indexed.back().push_back(axis);
    }
  }
  const Squeezing squeezing = squeezing_of(slices, indexed, /*printed=*/false);
  return !squeezing.axes.empty() || squeezing.differs_from_numpy;
}

}  // namespace

std::string called(std::string_view callee, const std::vector<std::string>& parts) {
  return fmt::format("{}({})", callee, fmt::join(parts, ", "));
}

std::string list(const std::vector<std::string>& parts) {
  return fmt::format("[{}]", fmt::join(parts, ", "));
}

std::string tuple(const std::vector<std::string>& parts) {
  return parts.size() == 1 ? "(" + parts[0] + ",)" : called("", parts);
}

Printer::Code Printer::code(Expr node) {
  const auto lanes = [&] { return std::to_string(node.dtype().lanes); };
  return match(
      node, [&](Var var) { return Code{tensor(var)}; },
      [](IntImm imm) { return Code{constant(imm.value())}; },
      [](FloatImm imm) { return Code{constant(imm.value())}; },
      [](StringImm imm) { return Code{quote(imm.value())}; },
      [&](TypeImm imm) { return Code{type(imm.value())}; },
      [](Op op) { return Code{called("T.Op", {quote(op.name())})}; },
      [](GlobalVar global) { return Code{called("T.GlobalVar", {quote(global.name())})}; },
      [&](Binary both) { return binary(both); }, [&](Unary one) { return unary(one); },
      [&](Cast cast) {
        return Code{called("T.Cast", {quote(to_string(cast.dtype())), expr(cast.value())})};
      },
      [&](Select select) {
        return Code{called("T.Select", {expr(select.condition()), expr(select.true_value()),
                                        expr(select.false_value())})};
      },
      [&](Let let) {
        if (var_names_.contains(let.var().id())) {
          const std::string where =
              fmt::format("where={{{}: {}}}", name(let.var()), expr(let.value()));
          return Code{called("T.Let", {expr(let.body()), where})};
        }
        // Outside a function, nothing has declared the variable.
        return Code{called("T.Let", {expr(let.value()), lambda({let.var()}, let.body())})};
      },
      [&](Ramp ramp) {
        return Code{called("T.Ramp", {expr(ramp.base()), expr(ramp.stride()), lanes()})};
      },
      [&](Broadcast broadcast) {
        return Code{called("T.Broadcast", {expr(broadcast.value()), lanes()})};
      },
      [&](Shuffle shuffle) {
        return Code{called(
            "T.Shuffle", {list(arguments(shuffle.vectors())), list(arguments(shuffle.indices()))})};
      },
      [&](TensorLoad load) { return Code{element(load.source(), load.indices())}; },
      [&](TensorRegion box) { return Code{region(box)}; },
      [&](Call applied) { return Code{call(applied)}; },
      [&](Tuple fields) { return Code{tuple(arguments(fields.fields()))}; },
      [&](TupleGetItem item) {
        const std::string whole = expr(item.tuple_value());
        if (item.tuple_value().is<Var>()) return Code{fmt::format("{}[{}]", whole, item.index())};
        return Code{called("T.TupleGetItem", {whole, std::to_string(item.index())})};
      },
      [&](Dict entries) { return Code{dict(Attrs(entries))}; },
      [&](Lambda function) {
        return Code{called("T.Lambda", {types(function.type().to<FuncType>().arg_types()),
                                        lambda(function.vars().to_vector(), function.body())})};
      });
}

std::string Printer::operand(Expr node, Precedence tightness) {
  Code inner = code(node);
  return inner.precedence >= tightness ? std::move(inner.text) : "(" + inner.text + ")";
}

std::string Printer::argument(Expr node) {
  return node.is<IntImm>() && node.dtype() == boolean ? to_string(node.to<IntImm>().value())
                                                      : expr(node);
}

Printer::Parts Printer::arguments(List<Expr> exprs) {
  Parts parts;
  for (const Expr each : exprs) parts.push_back(argument(each));
  return parts;
}

std::string Printer::types(List<Type> all) {
  Parts parts;
  for (const Type each : all) parts.push_back(type(each));
  return list(parts);
}

std::string Printer::dict(Attrs attrs) {
  Parts parts;
  for (std::size_t i = 0; i < attrs.size(); ++i) {
    parts.push_back(quote(attrs.keys()[i].value()) + ": " + argument(attrs.values()[i]));
  }
  return fmt::format("{{{}}}", fmt::join(parts, ", "));
}

Printer::Code Printer::binary(Binary node) {
  const std::string_view spelling = kBinarySpellings[static_cast<std::size_t>(node.op())];
  const bool truncates = node.op() == BinaryOp::Div && node.dtype().is_integer();
  constexpr std::array kFolded{BinaryOp::Add, BinaryOp::Sub, BinaryOp::Mul, BinaryOp::Div};
  const bool folds_wrongly =
      std::ranges::count(kFolded, node.op()) != 0 &&
      (is_float_zero(node.b()) || (is_float_zero(node.a()) && node.op() != BinaryOp::Sub));
  if (truncates || folds_wrongly || (is_bare(node.a()) && is_bare(node.b()))) {
    return {called(fmt::format("T.{}", to_string(node.op())), {expr(node.a()), expr(node.b())})};
  }
  const std::optional<syntax::Operator> infix = syntax::binary_operator(spelling);
  if (!infix) return {called(spelling, {expr(node.a()), expr(node.b())})};
  const Precedence level = precedence(*infix);
  std::string text = operand(node.a(), level == Precedence::Comparison ? tighter(level) : level);
  text.append(" ").append(spelling).append(" ").append(operand(node.b(), tighter(level)));
  return {std::move(text), level};
}

Printer::Code Printer::unary(Unary node) {
  if (node.op() == UnaryOp::Not)
    return {"not " + operand(node.a(), Precedence::Not), Precedence::Not};
  if (is_bare(node.a())) return {called("T.BitwiseNot", {expr(node.a())})};
  return {"~" + operand(node.a(), Precedence::Unary), Precedence::Unary};
}

std::string Printer::tensor(Var var) {
  return cells_.contains(var.id()) ? name(var) + ".buffer" : name(var);
}

std::string Printer::element(Var var, List<Expr> indices) {
  if (cells_.contains(var.id()) && is_int32(indices[0], 0)) return name(var);
  if (indices.empty()) return name(var) + "[()]";
  return name(var) + list(arguments(indices));
}

/// One axis as a slice. `std::nullopt` if parsing that would give another extent.
std::optional<std::string> Printer::slice(Expr begin, Expr extent, Expr whole) {
  if (is_int32(begin, 0)) return same(extent, whole) ? ":" : ":" + expr(extent);
  if (is_bare(begin) && is_bare(extent)) {
    return fmt::format("{}:{}", expr(begin),
                       begin.as_int().value_or(0) + extent.as_int().value_or(0));
  }
  // The start is written twice, and its copies must cancel.
  const bool cancels = !begin.is<IntImm>() && !any_of<Expr>(begin, [](Expr part) {
    return part.is<Let>() || part.is<Lambda>() || part.is<TensorRegion>();
  });
  const bool keeps_type = is_bare(extent) ? begin.dtype().bits() >= 32
                                          : extent.is<Var>() && extent.dtype() == begin.dtype();
  if (!cancels || !keeps_type) return std::nullopt;
  return fmt::format("{}:{} + {}", expr(begin), operand(begin, Precedence::Sum), expr(extent));
}

std::string Printer::region(TensorRegion node, bool unit_slices) {
  const List<Expr> begins = node.begins();
  const List<Expr> extents = node.extents();
  const bool is_point =
      std::ranges::all_of(extents, [](Expr extent) { return is_int32(extent, 1); });
  Parts parts;
  for (std::size_t i = 0; i < begins.size(); ++i) {
    // One slice is needed to tell a region from a load.
    if (is_int32(extents[i], 1) && !unit_slices && !(is_point && i + 1 == begins.size())) {
      parts.push_back(expr(begins[i]));
    } else if (auto bounds = slice(begins[i], extents[i], node.source().tensor_type().shape()[i])) {
      parts.push_back(*std::move(bounds));
    } else {
      break;
    }
  }
  if (!parts.empty() && parts.size() == begins.size()) return name(node.source()) + list(parts);
  return called("T.TensorRegion",
                {tensor(node.source()), list(arguments(begins)), list(arguments(extents))});
}

std::string Printer::lambda(const std::vector<Var>& vars, Expr body) {
  const std::size_t scope = names_.open_scope();
  Parts parameters;
  for (const Var var : vars) parameters.push_back(define(var));
  std::string text = fmt::format("lambda{}{}: {}", vars.empty() ? "" : " ",
                                 fmt::join(parameters, ", "), expr(body));
  names_.close_scope(scope);
  return text;
}

/// The callee, if its signature gives the call's types back.
const Member* Printer::member_called(Call node) const {
  if (members_ == nullptr || !node.op().is<GlobalVar>() || !node.attrs().empty() ||
      !node.ty_args().empty()) {
    return nullptr;
  }
  const auto found = members_->find(node.op().to<GlobalVar>().name());
  if (found == members_->end()) return nullptr;
  const Function& callee = found->second->function;
  const bool agree =
      !first_difference(node.type(), callee.ret_type()) &&
      std::ranges::equal(node.args(), callee.params(), {}, &Expr::dtype, &Expr::dtype);
  return agree ? found->second : nullptr;
}

std::string Printer::call(Call node) {
  if (const Member* member = member_called(node))
    return called("Module." + member->name, arguments(node.args()));
  if (const std::optional<Asm> parts = Asm::of(node)) {
    if (std::optional<std::string> sugared = assembly(*parts)) return *std::move(sugared);
  } else if (const Operator* row = Registry::builtin().find(node.op_name())) {
    return operator_call(node, *row);
  }

  Parts parts = arguments(node.args());
  parts.insert(parts.begin(), node.op().is<Op>() ? quote(node.op_name()) : expr(node.op()));
  if (!node.type().is_void()) parts.push_back("ty=" + type(node.type()));
  if (!node.attrs().empty()) parts.push_back("attrs=" + dict(node.attrs()));
  if (!node.ty_args().empty()) parts.push_back("ty_args=" + types(node.ty_args()));
  return called("T.call", parts);
}

std::string Printer::operator_call(Call node, const Operator& row) {
  const List<Expr> args = node.args();
  if (row.name == op::kTensorData) return name(args[0].to<Var>()) + ".data";
  if (row.name == op::kAddressOf)
    return called(name(args[0].to<Var>()) + ".ptr_to", {list(arguments(args.drop(1)))});
  if (row.name == op::kReinterpret)
    return called("T.reinterpret", {expr(args[0]), "ty=" + type(node.type())});
  if (row.name == op::kTensorMapAddress) return called("T.address_of", {expr(args[0])});
  if (const std::optional<FuncCall> snippet = FuncCall::of(node)) {
    Parts parts = arguments(snippet->args);
    parts.insert(parts.begin(), quote(snippet->name));
    parts.push_back("source_code=" + quote(snippet->source));
    if (!node.type().is_void())
      parts.push_back("return_type=" +
                      (node.dtype() ? quote(to_string(node.dtype())) : type(node.type())));
    return called("T.cuda.func_call", parts);
  }
  if (row.name == op::kAllocTensor) {
    const auto made = node.type().to<TensorType>();
    if (made.scope() == MemoryScope::Local || made.scope() == MemoryScope::Shared) {
      return called(fmt::format("T.alloc_{}", to_string(made.scope())),
                    tensor_arguments(made, false));
    }
  }

  // An operand with a default goes by keyword, and only if it differs; the first always shows.
  Parts parts;
  const bool unit_slices = needs_unit_slices(node);
  for (std::size_t i = 0; i < args.size(); ++i) {
    const Parameter* parameter = i > 0 && !row.rest ? &row.parameters[i] : nullptr;
    if (args[i].is<TensorRegion>() && unit_slices) {
      parts.push_back(region(args[i].to<TensorRegion>(), unit_slices));
    } else if (parameter == nullptr || !parameter->fallback) {
      parts.push_back(argument(args[i]));
    } else if (!is_literal(args[i], *parameter->fallback)) {
      parts.push_back(parameter->name + "=" + argument(args[i]));
    }
  }
  if (!node.ty_args().empty()) parts.push_back("ty_args=" + types(node.ty_args()));

  std::string callee = path_of_operator(row.name);
  const Attrs attrs = node.attrs();
  const bool is_tile = row.name.starts_with(op::kTilePrefix);
  if (is_tile) callee = tile_spelling(row.name, attrs.string(attr::kScope).value_or(""));
  Parts others;
  for (std::size_t i = 0; i < attrs.size(); ++i) {
    const std::string_view key = attrs.keys()[i].value();
    if (is_tile && key == attr::kScope) continue;
    const bool is_keyword = is_identifier(key) && !row.position(key) && key != "attrs";
    (is_keyword ? parts : others)
        .push_back((is_keyword ? std::string(key) + "=" : quote(key) + ": ") +
                   argument(attrs.values()[i]));
  }
  if (!others.empty()) parts.push_back(fmt::format("attrs={{{}}}", fmt::join(others, ", ")));
  return called(callee, parts);
}

Printer::Parts Printer::tensor_arguments(TensorType node, bool with_scope) {
  Parts parts{tuple(arguments(node.shape())), "T." + to_string(node.dtype())};
  if (with_scope && node.scope() != MemoryScope::Global)
    parts.push_back("scope=" + quote(to_string(node.scope())));
  if (node.data_alignment() != kDefaultAlignment)
    parts.push_back(fmt::format("align={}", node.data_alignment()));
  if (const auto placed = node.layout()) parts.push_back("layout=" + layout(*placed));
  return parts;
}

std::string Printer::type(Type node) {
  return match(
      node, [](PrimType prim) { return "T." + to_string(prim.prim()); },
      [&](PtrType pointer) {
        Parts parts{type(pointer.element_type())};
        if (pointer.scope() != MemoryScope::Global)
          parts.push_back("scope=" + quote(to_string(pointer.scope())));
        return called("T.Ptr", parts);
      },
      [&](TensorType shaped) { return called("T.Tensor", tensor_arguments(shaped, true)); },
      [&](TupleType fields) {
        Parts parts;
        for (const Type field : fields.fields()) parts.push_back(type(field));
        return called("T.Tuple", parts);
      },
      [&](FuncType function) {
        return called("T.Func", {types(function.arg_types()), type(function.ret_type())});
      },
      [](OpaqueType known) {
        return known.name() == opaque::kTensorMap ? called("T.TensorMap", {})
                                                  : called("T.Opaque", {quote(known.name())});
      });
}

std::string Printer::stride(Expr amount, std::string_view on) {
  if (on == axis::kMemory) return operand(amount, Precedence::Product);
  return operand(amount, Precedence::Product) + " @ " +
         (is_identifier(on) ? fmt::format("Axis.{}", on) : called("Axis", {quote(on)}));
}

std::string Printer::layout(LayoutNode node) {
  if (const auto swizzled = node.as<ComposeLayout>()) {
    return fmt::format("T.ComposeLayout({}, {}, {}, {})", swizzled->per_element(),
                       swizzled->swizzle_len(), swizzled->atom_len(),
                       layout(swizzled->tile_layout()));
  }
  const auto iters = [&](List<Iter> all) {
    Parts extents;
    Parts strides;
    for (const Iter iter : all) {
      extents.push_back(expr(iter.extent()));
      strides.push_back(stride(iter.stride(), iter.axis()));
    }
    return all.size() == 1 ? list({extents[0] + ":" + strides[0]})
                           : list({tuple(extents) + ":" + tuple(strides)});
  };
  const TileLayout tile = node.tile();
  std::string text = "T.S" + iters(tile.shard());
  if (!tile.replica().empty()) text += " + T.R" + iters(tile.replica());
  for (std::size_t i = 0; i < tile.offset().size(); ++i) {
    text += " + " + stride(tile.offset().values()[i], tile.offset().keys()[i].value());
  }
  return called("T.TileLayout", {text});
}

}  // namespace flatir::ir::script
