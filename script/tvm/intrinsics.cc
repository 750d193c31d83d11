#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/intrinsics.h>

#include <array>

namespace flatir::ir::script::tvm {
namespace {

Result<Object> tensor_map_type(Evaluator& script, const Arguments& /*args*/) {
  return Object(script.builder().opaque_type(opaque::kTensorMap));
}

/// Of TVM's packed functions, only the one that encodes a tensor map is known.
Result<Object> call_packed(Evaluator& script, const Arguments& args) {
  constexpr Text kEncoder = "runtime.cuTensorMapEncodeTiled";
  constexpr auto kOptions = std::to_array<const char*>(
      {"interleave", "swizzle", "l2_promotion", "oob_fill", "force_cu_dtype"});
  if (TRY(script.convert.string(args[0])) != kEncoder)
    return script.convert.mismatch(args[0], fmt::format("\"{}\"", kEncoder));
  const std::span<const Object> given = args.rest;
  const std::int64_t rank = given.size() > 2 ? TRY(script.convert.integer(given[2])) : 0;
  const std::int64_t options = std::ssize(given) - (4 * std::clamp<std::int64_t>(rank, 0, 5)) - 3;
  if (rank < 1 || (options != 4 && options != 5)) {
    return error(Code::Operands, "these are not the arguments of a tensor map of rank {}", rank)
        .note(
            "they are the map, a dtype, the rank, the data, the extents, the strides, the box, "
            "the steps, and four or five options");
  }
  Operands operands = TRY(script.convert.numbers(given.subspan(3, 4 * rank)));
  operands.insert(operands.begin(), TRY(script.convert.operand(given[0])));
  const DType dtype = TRY(script.convert.dtype(given[1]));
  NamedOperands attrs{{"descriptor_dtype", to_string(dtype)}, {"rank", rank}};
  for (std::int64_t i = 0; i < options; ++i)
    attrs.emplace_back(kOptions[i], TRY(script.convert.integer(given.last(options)[i])));
  return Object(script.builder_at(args.call.span).call(op::kEncodeTensorMap, operands, attrs));
}

/// The result points into the same memory, at elements of `dtype` if that is given.
Result<Object> pointer_offset(Evaluator& script, const Arguments& args) {
  const Expr pointer = TRY(script.convert.expr(args[0]));
  const auto from = pointer.type().as<PtrType>();
  if (!from) return script.convert.mismatch(args[0], "a pointer");
  const Operand bytes = TRY(script.convert.number(args[1]));
  std::vector<Type> result = TRY(script.convert.types(args["ty_args"]));
  if (result.empty()) {
    const Type element = args.has(2) ? TRY(script.convert.type(args[2])) : from->element_type();
    result.push_back(script.builder().pointer_type(element, from->scope()));
  }
  return Object(
      script.builder_at(args.call.span).call(op::kPointerOffset, {pointer, bytes}, {}, result));
}

Result<Object> is_null(Evaluator& script, const Arguments& args) {
  const Expr pointer = TRY(script.convert.expr(args[0]));
  Builder& out = script.builder_at(args.call.span);
  return Object(out.call(op::kReinterpret, {pointer}, {}, {out.type(uint64)}) == 0);
}

Result<Object> special_register(Evaluator& script, const Arguments& args) {
  const std::int64_t bits = TRY(script.convert.integer(args[0]));
  const Text name = TRY(script.convert.string(args[1]));
  Builder& out = script.builder_at(args.call.span);
  return Object(
      out.call("tirx.cuda.mov_sreg", {bits, name}, {}, {out.type(bits == 64 ? int64 : int32)}));
}

/// An expression, so that it loads only where the conditions around it hold.
Result<Object> load_read_only(Evaluator& script, const Arguments& args) {
  const Expr pointer = TRY(script.convert.expr(args[0]));
  const DType dtype = TRY(script.convert.dtype(args[1]));
  const DType word = parse_dtype(fmt::format("uint{}", dtype.total_bits())).value_or(DType());
  if (!word || word.bits() < 8 || word.bits() > 64)
    return script.convert.mismatch(args[1], "a type of 8, 16, 32 or 64 bits");
  Builder& out = script.builder_at(args.call.span);
  const Expr bits =
      out.convert(out.call("tirx.cuda.load_read_only", {pointer, word.bytes()}), word);
  return Object(dtype == word ? bits : out.call(op::kReinterpret, {bits}, {}, {out.type(dtype)}));
}

/// `T.tvm_warp_shuffle_up` is CUDA's `__shfl_up_sync`, with the warp's size as a last argument.
Result<Object> warp_shuffle(Evaluator& script, const Arguments& args) {
  const Text way = args.call.callee.substr(Text("T.tvm_warp_shuffle").size());
  return call_row(script, fmt::format("tirx.cuda.__shfl{}_sync", way), args,
                  std::span(args.slots).first(4));
}

}  // namespace

std::vector<Builtin> intrinsic_builtins() {
  std::vector<Builtin> table{
      {"T.TensorMap", "", tensor_map_type, "The type of a tensor map, for a parameter.",
       Gives::Type},
      {"T.call_packed", "name *", call_packed,
       "Apache TVM's call of \"runtime.cuTensorMapEncodeTiled\". No other name is known.",
       Gives::Nothing},
      {"T.ptr_byte_offset", "pointer bytes dtype? ty_args?", pointer_offset, "", Gives::Value},
      {"T.isnullptr", "pointer", is_null, "Whether a pointer is null.", Gives::Value},
      {"T.cuda.ldg", "addr dtype", load_read_only,
       "Loads a number through the read-only cache. The kernel must not write it.", Gives::Value},
      {"T.cuda.mov_sreg", "bits name ty_args?", special_register, "", Gives::Value},
  };
  for (const std::string way : {"", "_up", "_down", "_xor"})
    table.push_back({"T.tvm_warp_shuffle" + way, "mask value lane width warp_size", warp_shuffle,
                     fmt::format("Apache TVM's name for `T.cuda.__shfl{}_sync`.", way),
                     Gives::Value});
  return table;
}

}  // namespace flatir::ir::script::tvm
