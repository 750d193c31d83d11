// The typing rule of each node kind.

#include <flatir/ir/equality.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/verify/verifier.h>

#include <algorithm>
#include <bit>
#include <unordered_set>

namespace flatir::ir {
namespace {

constexpr std::size_t kMaxRank = 32;

Result<> require(bool holds, std::string_view rule) {
  if (!holds) return error(Code::Type, "{}", rule);
  return {};
}

[[gnu::cold]] Diagnostic mismatch(std::string_view what, std::string_view expected, Expr found) {
  return error(Code::Type, "{} must be {}, but it is {}", what, expected, describe(found.type()))
      .at(kShareable.contains(found.kind()) ? Location() : found.location());
}

[[gnu::cold]] Diagnostic mismatch(std::string_view what, DType expected, Expr found) {
  return mismatch(what, to_string(expected), found);
}

Result<> expect(std::string_view what, Expr expr, DType dtype) {
  if (expr.dtype() != dtype) return mismatch(what, dtype, expr);
  return {};
}

Result<> expect(std::string_view what, Expr expr, Type type) {
  if (!same(expr.type(), type)) return mismatch(what, describe(type), expr);
  return {};
}

/// Adds the cure to an error about an operand of a type that is only for storage.
[[gnu::cold]] Diagnostic with_cast_hint(Diagnostic failure, DType operand) {
  if (!operand || operand.has_arithmetic()) return failure;
  return std::move(failure).help(
      fmt::format("{} is for storage and has no arithmetic; convert it with T.Cast first",
                  to_string(operand.element())));
}

Result<> expect_integer(std::string_view what, Expr expr) {
  if (const DType dtype = expr.dtype(); !dtype.is_integer() || !dtype.is_scalar()) {
    return mismatch(what, "an integer", expr);
  }
  if (!expr.dtype().has_arithmetic())
    return with_cast_hint(mismatch(what, "an integer of 8 to 64 bits", expr), expr.dtype());
  return {};
}

Result<> expect_opaque(Expr expr, std::string_view name) {
  if (!expr.type().is_opaque(name)) return mismatch(to_string(expr.kind()), name, expr);
  return {};
}

/// An expression in a type must have the same value wherever it is evaluated.
Result<> check_type_operand(std::string_view what, Expr expr) {
  TRY(expect_integer(what, expr));
  const bool plain = !any_of<Expr>(expr, [](Expr part) {
    return !(part.is<IntImm>() || part.is<Var>() || part.is<Binary>() || part.is<Cast>()) ||
           !part.dtype().is_integer() || !part.dtype().is_scalar();
  });
  if (!plain) {
    return error(Code::Type, "{} must be integer arithmetic on constants and bound names", what)
        .at(expr.location())
        .help("bind the value to a name first");
  }
  if (expr.as_int().value_or(0) < 0) return error(Code::Type, "{} cannot be negative", what);
  return {};
}

Result<> check_tensor_type(TensorType type) {
  TRY(require(static_cast<bool>(type.dtype()), "a tensor's elements must be numbers"));
  TRY(require(type.dtype().is_scalar() || !type.dtype().is_packed(),
              "a tensor's vectors must fill whole bytes"));
  TRY(require(std::has_single_bit(type.data_alignment()), "an alignment must be a power of two"));
  if (type.shape().size() > kMaxRank) {
    return error(Code::Limit, "a tensor has more than the limit of {} dimensions", kMaxRank);
  }
  for (const Expr extent : type.shape()) TRY(check_type_operand("an extent", extent));
  if (!type.layout()) return {};
  const auto shape = type.static_shape();
  const std::optional<Layout> layout = Layout::of(type);
  if (shape && layout && layout->size() != Layout::row_major(*shape).size()) {
    return error(Code::Layout, "the layout places {} elements, but {} has {}", layout->size(),
                 describe(type), Layout::row_major(*shape).size());
  }
  return {};
}

Result<> check(Type type) {
  return match(
      type,
      [](PrimType prim) {
        return require(prim.word(1) >= 1 && prim.word(1) <= kMaxLanes,
                       "a vector has 2 to 64 lanes");
      },
      [](PtrType pointer) {
        return require(pointer.element_type().prim() || pointer.element_type().is_void(),
                       "a pointer points to numbers, or is untyped");
      },
      [](TensorType tensor) { return check_tensor_type(tensor); },
      [](TupleType) { return Result<>(); }, [](FuncType) { return Result<>(); },
      [](OpaqueType) { return Result<>(); });
}

Result<> check_layout(Node node) {
  if (const auto iter = node.as<Iter>()) {
    TRY(check_type_operand("a layout's extent", iter->extent()));
    return check_type_operand("a layout's stride", iter->stride());
  }
  if (const auto tile = node.as<TileLayout>()) {
    for (const Expr offset : tile->offset().values()) {
      TRY(check_type_operand("a layout's offset", offset));
    }
    return {};
  }
  const auto compose = node.to<ComposeLayout>();
  TRY(require(compose.child(3).is<TileLayout>(), "a layout cannot be swizzled twice"));
  return require(compose.per_element() <= 10 && compose.atom_len() <= 10 &&
                     compose.swizzle_len() <= compose.atom_len(),
                 "a swizzle needs per_element <= 10 and swizzle_len <= atom_len <= 10");
}

Result<TensorType> tensor_with_rank(Expr tensor, std::size_t indices) {
  if (!tensor.is<Var>() || !tensor.type().is<TensorType>()) {
    return mismatch("what is indexed", "a tensor", tensor);
  }
  const TensorType type = tensor.to<Var>().tensor_type();
  if (type.shape().size() != indices) {
    return error(Code::Type, "`{}` is {}, so it needs {} indices, not {}", tensor.to<Var>().name(),
                 describe(type), type.shape().size(), indices);
  }
  return type;
}

/// The type of what a load or a store moves.
Result<DType> accessed_type(Expr tensor, List<Expr> indices) {
  const DType element = TRY(tensor_with_rank(tensor, indices.size())).dtype();
  for (std::size_t i = 0; i < indices.size(); ++i) {
    const DType index = indices[i].dtype();
    if (i + 1 == indices.size() && index.is_integer() && index.has_arithmetic() &&
        index.is_vector() && element.is_scalar()) {
      return element.with_lanes(index.lanes);
    }
    TRY(expect_integer("an index", indices[i]));
  }
  return element;
}

Result<> check_binary(Binary binary) {
  const DType operands = binary.a().dtype();
  // Equal types are nearly always one node, and comparing ids is quicker than reading them.
  const bool agree = binary.a().type().is(binary.b().type()) || operands == binary.b().dtype();
  if (!agree || !accepts(binary.op(), operands)) {
    return with_cast_hint(
        error(Code::Type, "{} is not defined on {} and {}", to_string(binary.op()),
              describe(binary.a().type()), describe(binary.b().type())),
        operands);
  }
  return expect("the result", binary,
                is_comparison(binary.op()) ? boolean.with_lanes(operands.lanes) : operands);
}

Result<> check_shuffle(Shuffle shuffle) {
  const DType result = shuffle.dtype();
  std::int64_t lanes = 0;
  for (const Expr vector : shuffle.vectors()) {
    if (!vector.dtype() || vector.dtype().scalar != result.scalar) {
      return mismatch("what is shuffled", to_string(result.element()), vector);
    }
    lanes += vector.dtype().lanes;
  }
  for (const Expr index : shuffle.indices()) {
    const std::int64_t lane = index.dtype() == int32 ? index.as_int().value_or(-1) : -1;
    TRY(require(0 <= lane && lane < lanes,
                "a shuffle's index must be a constant within its lanes"));
  }
  return require(result && shuffle.indices().size() == result.lanes,
                 "a shuffle has one index for each lane");
}

Result<> check_region(TensorRegion region) {
  TRY(tensor_with_rank(region.source(), region.begins().size()));
  TRY(tensor_with_rank(region.source(), region.extents().size()));
  for (const Expr begin : region.begins()) TRY(expect_integer("a slice's start", begin));
  for (const Expr extent : region.extents()) {
    TRY(expect_integer("a slice's extent", extent));
    TRY(require(extent.as_int().value_or(0) >= 0, "a slice cannot end before it starts"));
  }
  return expect_opaque(region, opaque::kRegion);
}

Result<> check_dict(Dict dict) {
  const List<StringImm> keys = dict.keys();
  TRY(require(keys.size() == dict.values().size(), "a dict has one value for each key"));
  for (std::size_t i = 1; i < keys.size(); ++i) {
    TRY(require(keys[i - 1].value() < keys[i].value(),
                "a dict's keys must be sorted and distinct"));
  }
  return expect_opaque(dict, opaque::kDict);
}

template <class View>
bool have_types(List<View> exprs, List<Type> types) {
  return std::ranges::equal(exprs, types,
                            [](Expr expr, Type type) { return same(expr.type(), type); });
}

Result<> check_use(Node node, Expr op, const Registry& operators) {
  const Operator* row = op.is<Op>() ? operators.find(op.to<Op>().name()) : nullptr;
  return row != nullptr ? check_operator(node, *row) : Result<>();
}

Result<> check(Expr expr, const Registry& operators) {
  const DType dtype = expr.dtype();
  return match(
      expr,
      [&](IntImm imm) {
        return require(dtype.is_scalar() && !dtype.is_float() &&
                           Value::from_bits(dtype, imm.value().bits) == imm.value(),
                       "an integer constant must fit its type");
      },
      [&](FloatImm imm) {
        return require(dtype.is_scalar() && dtype.is_float() &&
                           Value::from_bits(dtype, imm.value().bits) == imm.value(),
                       "a float constant must fit its type");
      },
      [](StringImm imm) { return expect_opaque(imm, opaque::kString); },
      [](TypeImm imm) { return expect_opaque(imm, opaque::kType); },
      [](Op op) { return expect_opaque(op, opaque::kCallee); },
      [](GlobalVar global) { return expect_opaque(global, opaque::kCallee); },
      [](Var var) { return require(!var.type().is_void(), "this has no value to bind"); },
      [](Binary binary) { return check_binary(binary); },
      [&](Unary unary) -> Result<> {
        const DType operand = unary.a().dtype();
        if (!(unary.op() == UnaryOp::Not ? operand.is_bool() : operand.is_integer()) ||
            !operand.has_arithmetic()) {
          return with_cast_hint(error(Code::Type, "{} is not defined on {}", to_string(unary.op()),
                                      describe(unary.a().type())),
                                operand);
        }
        return expect("the result", unary, operand);
      },
      [&](Cast cast) -> Result<> {
        if (dtype && cast.value().dtype().lanes == dtype.lanes) return {};
        return error(Code::Type, "cannot convert {} to {}", describe(cast.value().type()),
                     describe(cast.type()));
      },
      [&](Select select) -> Result<> {
        TRY(require(static_cast<bool>(dtype), "Select chooses between numbers"));
        const bool by_lane = select.condition().dtype() == boolean.with_lanes(dtype.lanes);
        if (!by_lane) TRY(expect("a condition", select.condition(), boolean));
        TRY(expect("the first value", select.true_value(), dtype));
        return expect("the second value", select.false_value(), dtype);
      },
      [&](Let let) -> Result<> {
        TRY(require(dtype && let.var().dtype(), "Let binds a number and gives a number"));
        TRY(expect("the bound value", let.value(), let.var().dtype()));
        return expect("the body", let.body(), dtype);
      },
      [&](Ramp ramp) -> Result<> {
        TRY(require(dtype.is_integer() && dtype.has_arithmetic() && dtype.is_vector(),
                    "a ramp is a vector of integers of 8 to 64 bits"));
        TRY(expect("a ramp's base", ramp.base(), dtype.element()));
        return expect("a ramp's stride", ramp.stride(), dtype.element());
      },
      [&](Broadcast broadcast) -> Result<> {
        TRY(require(dtype.is_vector(), "a broadcast makes a vector of a number"));
        return expect("what is broadcast", broadcast.value(), dtype.element());
      },
      [](Shuffle shuffle) { return check_shuffle(shuffle); },
      [](TensorLoad load) -> Result<> {
        return expect("the load", load, TRY(accessed_type(load.source(), load.indices())));
      },
      [](TensorRegion region) { return check_region(region); },
      [&](Call call) -> Result<> {
        TRY(require(call.op().is<Op>() || call.op().is<GlobalVar>(),
                    "only an operator or a function of the module can be called"));
        return check_use(call, call.op(), operators);
      },
      [](Tuple tuple) {
        const auto type = tuple.type().as<TupleType>();
        return require(type && have_types(tuple.fields(), type->fields()),
                       "a tuple's type must list the types of its fields");
      },
      [](TupleGetItem item) -> Result<> {
        const auto tuple = item.tuple_value().type().as<TupleType>();
        if (!tuple || item.index() >= tuple->fields().size()) {
          return error(Code::Type, "{} has no item {}", describe(item.tuple_value().type()),
                       item.index());
        }
        return expect("the item", item, tuple->fields()[item.index()]);
      },
      [](Dict dict) { return check_dict(dict); },
      [](Lambda lambda) {
        const auto type = lambda.type().as<FuncType>();
        return require(type && have_types(lambda.vars(), type->arg_types()) &&
                           same(lambda.body().type(), type->ret_type()),
                       "a lambda's type must list the types of its variables and its body");
      });
}

Result<> check(Stmt stmt, const Registry& operators) {
  return match(
      stmt, [](Bind bind) { return expect("the bound value", bind.value(), bind.var().type()); },
      [](TensorStore store) -> Result<> {
        return expect("the stored value", store.value(),
                      TRY(accessed_type(store.dest(), store.indices())));
      },
      [](Evaluate evaluate) {
        return require(!evaluate.value().is<IntImm>(), "a constant is no statement");
      },
      [](For loop) -> Result<> {
        TRY(expect_integer("a loop's variable", loop.var()));
        TRY(expect("a loop's start", loop.begin(), loop.var().dtype()));
        TRY(expect("a loop's end", loop.end(), loop.var().dtype()));
        return expect("a loop's step", loop.step(), loop.var().dtype());
      },
      [](While loop) { return expect("a condition", loop.condition(), boolean); },
      [](If branch) { return expect("a condition", branch.condition(), boolean); },
      [](AssertStmt check) { return expect("a condition", check.condition(), boolean); },
      [&](RegionStmt region) -> Result<> {
        TRY(require(region.child(0).is<Op>(), "a region needs an operator"));
        return check_use(region, region.op(), operators);
      },
      [](SeqStmt) { return Result<>(); }, [](Break) { return Result<>(); },
      [](Continue) { return Result<>(); }, [](Return) { return Result<>(); });
}

bool is_returnable(Type type) {
  if (const auto tuple = type.as<TupleType>())
    return std::ranges::all_of(tuple->fields(), is_returnable);
  return type.is<PrimType>();
}

Result<> check(FunctionDef function) {
  TRY(require(is_returnable(function.ret_type()), "a function returns numbers or nothing"));
  const std::vector<Var> params = function.params().to_vector();
  TRY(require(std::ranges::equal(function.symbols(), symbols_in(params),
                                 [](Var a, Var b) { return a.is(b); }),
              "a function's symbols are those of its parameters' types, in order"));

  std::unordered_set<std::uint32_t> bound;
  for (const Var param : params) {
    if (!param.is_tensor()) continue;
    for (const Expr extent : param.tensor_type().shape()) bound.insert(extent.id());
    if (const auto layout = param.tensor_type().layout()) {
      for (const Iter iter : layout->tile().shard()) bound.insert(iter.stride().id());
    }
  }
  for (const Var symbol : function.symbols()) {
    if (bound.contains(symbol.id())) continue;
    return error(Code::OutOfScope, "no argument gives `{}` its value", symbol.name())
        .help("make it a whole extent of some parameter, or a scalar parameter");
  }
  return {};
}

}  // namespace

Result<> check_types(Node node, const Registry& operators) {
  if (node.is<Expr>()) return check(node.to<Expr>(), operators);
  if (node.is<Stmt>()) return check(node.to<Stmt>(), operators);
  if (node.is<Type>()) return check(node.to<Type>());
  if (node.is<FunctionDef>()) return check(node.to<FunctionDef>());
  return check_layout(node);
}

}  // namespace flatir::ir
