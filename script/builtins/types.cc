// Types and layouts.

#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/printout.h>
#include <flatir/script/tvm/tiles.h>

#include <bit>

namespace flatir::ir::script {
namespace {

Result<Object> data_type(Evaluator& script, const Arguments& args) {
  return Object(TRY(script.convert.dtype(args[0])));
}

Result<Object> tensor(Evaluator& script, const Arguments& args) {
  return Object(TRY(tensor_type(script, args, MemoryScope::Global)));
}

Result<Object> pointer(Evaluator& script, const Arguments& args) {
  const Type element = TRY(script.convert.type(args[0]));
  return Object(script.builder().pointer_type(
      element, TRY(script.convert.scope(args[1], MemoryScope::Global))));
}

Result<Object> tuple(Evaluator& script, const Arguments& args) {
  return Object(
      script.builder().tuple_type(TRY(script.convert.types(script.arena.sequence(args.rest)))));
}

Result<Object> function(Evaluator& script, const Arguments& args) {
  const std::vector<Type> parameters = TRY(script.convert.types(args[0]));
  return Object(script.builder().make<FuncType>(parameters, TRY(script.convert.type(args[1]))));
}

Result<Object> opaque_type(Evaluator& script, const Arguments& args) {
  return Object(script.builder().opaque_type(TRY(script.convert.string(args[0]))));
}

Result<Object> symbol(Evaluator& script, const Arguments& args) {
  const DType dtype = args.has(1) ? TRY(script.convert.dtype(args[1])) : int32;
  return Object(script.builder().symbol(TRY(script.convert.string(args[0])), dtype));
}

Result<Object> named_axis(Evaluator& script, const Arguments& args) {
  return Object(
      Path{script.arena.text(std::string("Axis.").append(TRY(script.convert.string(args[0]))))});
}

Result<Object> tile_layout(Evaluator& script, const Arguments& args) {
  return Object(TRY(script.convert.tile_layout(args[0])));
}

/// An iter on its own is held as a layout of one.
Result<Object> iter(Evaluator& script, const Arguments& args) {
  const Expr extent = TRY(script.convert.expr(args[0]));
  const Expr stride = TRY(script.convert.expr(args[1]));
  Builder& out = script.builder_at(args.call.span);
  const std::array shard{out.make<Iter>(extent, stride, TRY(script.convert.string(args[2])))};
  return Object(out.make<TileLayout>(shard, List<Iter>(), std::nullopt));
}

Result<Object> from_iters(Evaluator& script, const Arguments& args) {
  std::array<std::vector<Iter>, 2> groups;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (const Object& item : items_of(args[i])) {
      const List<Iter> shard = TRY(script.convert.tile_layout(item)).shard();
      if (shard.size() != 1) return script.convert.mismatch(item, "a T.Iter");
      groups[i].push_back(shard[0]);
    }
  }
  const NamedOperands offset =
      TRY(script.convert.named_operands(TRY(script.convert.dict(args["offset"]))));
  Builder& out = script.builder();
  return Object(out.make<TileLayout>(groups[0], groups[1], out.attrs(offset)));
}

Result<Object> compose_layout(Evaluator& script, const Arguments& args) {
  std::array<std::uint32_t, 3> bits{};
  for (std::size_t i = 0; i < bits.size(); ++i) {
    const std::int64_t count = TRY(script.convert.integer(args[i]));
    if (count < 0 || count > 10)
      return script.convert.mismatch(args[i], "a number of bits from 0 to 10");
    bits[i] = count;
  }
  const TileLayout tile = TRY(script.convert.tile_layout(args[3]));
  return Object(script.builder().make<ComposeLayout>(bits[0], bits[1], bits[2], tile));
}

Result<LayoutNode> swizzled_layout(Evaluator& script, DType dtype, const Object& swizzle,
                                   const Object& extents) {
  const std::int64_t mode = TRY(script.convert.integer(swizzle));
  if (mode < 0 || mode > static_cast<int>(SwizzleMode::Bytes128)) {
    return script.convert.mismatch(swizzle, "a SwizzleMode");
  }
  std::vector<std::int64_t> shape;
  for (const Object& extent : items_of(extents))
    shape.push_back(TRY(script.convert.integer(extent)));
  return script.builder().layout(
      TRY(mma_shared_layout(dtype, static_cast<SwizzleMode>(mode), shape)));
}

Result<Object> shared_layout(Evaluator& script, const Arguments& args) {
  return Object(TRY(swizzled_layout(script, TRY(script.convert.dtype(args[0])), args[1], args[2])));
}

}  // namespace

Result<TensorType> tensor_type(Evaluator& script, const Arguments& args, MemoryScope usual_scope) {
  const Operands shape = TRY(tvm::shape(script, args["shape"]));
  const DType dtype = args["dtype"].is<None>() ? float32 : TRY(script.convert.dtype(args["dtype"]));
  TensorOptions options;
  options.scope = TRY(script.convert.scope(args["scope"], usual_scope));
  if (!args["layout"].is<None>())
    options.layout = tvm::fit_layout(script, TRY(script.convert.layout(args["layout"])), shape);
  if (const Object& swizzle = args["swizzle"]; !swizzle.is<None>()) {
    if (options.layout) return script.convert.mismatch(swizzle, "None, since there is a layout");
    options.layout = TRY(swizzled_layout(script, dtype, swizzle, args["shape"]));
  }
  if (const Object& given = args["strides"]; !given.is<None>()) {
    const Operands strides = TRY(tvm::shape(script, given));
    if (options.layout || strides.size() != shape.size())
      return script.convert.mismatch(given, "a stride for each dimension, and no layout");
    Builder& out = script.builder_at(given.span);
    std::vector<Iter> iters;
    for (std::size_t i = 0; i < shape.size(); ++i)
      iters.push_back(out.make<Iter>(out.expr(shape[i]), out.expr(strides[i]), axis::kMemory));
    options.layout = out.make<TileLayout>(iters, List<Iter>(), std::nullopt);
  }
  for (const Object& align : {args["align"], args["data_alignment"]}) {
    if (align.is<None>()) continue;
    const std::int64_t bytes = TRY(script.convert.integer(align));
    if (!fits(bytes, uint32) || !std::has_single_bit<std::uint32_t>(bytes)) {
      return script.convert.mismatch(align, "a power of two");
    }
    options.alignment = bytes;
  }
  return script.builder_at(args.call.span).tensor_type(shape, dtype, options);
}

Result<Object> subscript_layout(Evaluator& script, const Object& index, bool replica) {
  const Slice* slice = index.as<Slice>();
  const std::span<const Object> extents = items_of(slice != nullptr ? slice->parts[0] : index);
  std::vector<Object> strides(extents.size(), Wide{1});
  if (slice != nullptr) {
    const std::span<const Object> given = items_of(slice->parts[1]);
    if (given.size() != extents.size() || !slice->parts[2].is<None>()) {
      return error(Code::Layout, "a layout is `[extents:strides]`, with one stride for each extent")
          .at(script.at(index.span));
    }
    strides.assign(given.begin(), given.end());
  } else {
    for (std::size_t i = extents.size(); i-- > 1;) {
      strides[i - 1] =
          TRY(script.arithmetic.fold(BinaryOp::Mul, strides[i], extents[i], index.span));
    }
  }

  std::vector<Iter> iters;
  for (std::size_t i = 0; i < extents.size(); ++i) {
    const auto [amount, axis] = on_axis(strides[i]);
    const Expr extent = TRY(script.convert.expr(extents[i]));
    const Expr stride = TRY(script.convert.expr(*amount));
    iters.push_back(script.builder_at(index.span).make<Iter>(extent, stride, axis));
  }
  const std::vector<Iter> none;
  return Object(script.builder().make<TileLayout>(replica ? none : iters, replica ? iters : none,
                                                  std::nullopt));
}

std::vector<Builtin> type_builtins() {
  return {
      {"T.DataType", "name", data_type, "The dtype of a name such as \"float16\".", Gives::DType},
      {"T.Tensor", "shape dtype? scope? align? layout? data_alignment? strides?", tensor,
       "The type of a tensor. The dtype defaults to float32.", Gives::Type},
      {"T.Ptr", "element scope?", pointer, "The type of a pointer.", Gives::Type},
      {"T.handle", "element? scope?", pointer,
       "The type of a pointer, by default to nothing in particular.", Gives::Type},
      {"T.Tuple", "*", tuple, "The type of a tuple.", Gives::Type},
      {"T.Func", "parameters result", function, "The type of a function.", Gives::Type},
      {"T.Opaque", "name", opaque_type, "A type that has only a name.", Gives::Type},
      {"T.dynamic", "name dtype?", symbol,
       "A shape symbol, which the extent or stride of a parameter binds. It is int32 by default.",
       Gives::Value},
      // Apache TVM 0.27 prints a shape symbol so, for a Python older than 3.12.
      {"TypeVar", "name dtype?", symbol},

      {"Axis", "name", named_axis, "The axis of a layout that has this name.", Gives::Axis},
      {"T.TileLayout", "layout", tile_layout,
       "A layout, from `S[extents:strides]` and perhaps replicas and an offset.", Gives::Layout},
      {"T.TileLayout.from_iters", "shard replica? offset?", from_iters,
       "A layout from lists of `T.Iter`.", Gives::Layout},
      {"T.Iter", "extent stride axis", iter, "One digit of a layout.", Gives::Layout},
      {"T.ComposeLayout", "per_element swizzle_len atom_len tile_layout", compose_layout,
       "A layout with a swizzle, which XORs some bits of the offset in memory into lower ones.",
       Gives::Layout},
      {"T.mma_shared_layout", "dtype swizzle_mode shape", shared_layout,
       "The layout of shared memory that the tensor cores and TMA use.", Gives::Layout},
  };
}

}  // namespace flatir::ir::script
