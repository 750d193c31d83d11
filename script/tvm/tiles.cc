#include <flatir/ir/assembly/instruction.h>
#include <flatir/ir/builtins.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/tiles.h>

namespace flatir::ir::script::tvm {
namespace {

Result<Object> storage_sync(Evaluator& script, const Arguments& args) {
  const Text scope = TRY(script.convert.string(args[0]));
  if (scope != "warp" && scope != "shared" && scope != "shared.dyn")
    return script.convert.mismatch(args[0], R"("shared" or "warp")");
  return call_row(script, scope == "warp" ? "tirx.cuda.warp_sync" : "tirx.cuda.cta_sync", args, {});
}

/// A pointer `offset` elements on. The extent and the mask only told TVM's analyses what is read.
Result<Object> access_pointer(Evaluator& script, const Arguments& args) {
  const DType dtype = TRY(script.convert.dtype(args[0]));
  const Expr bits =
      script.builder().convert(TRY(script.convert.number(args[2])), int64) * dtype.total_bits();
  Invocation call{.span = args.call.span};
  call.arguments = {{"", args[1]}, {"", floordiv(bits, 8)}, {"", dtype}};
  return call_object(script, Path{"T.ptr_byte_offset"}, call);
}

Result<Operand> tmem_address(Evaluator& script, const Object& base, const Object& row,
                             const Object& column) {
  Operands parts;
  for (const Object* part : {&base, &row, &column})
    parts.push_back(part->is<None>() ? 0 : TRY(script.convert.number(*part)));
  return Operand(script.builder().call("tirx.cuda.get_tmem_addr", parts));
}

Result<Object> instruction(Evaluator& script, const Arguments& args, std::string opcode,
                           const Operands& operands) {
  PtxInstruction made{std::move(opcode)};
  for (const Operand& operand : operands) made.operands.push_back({operand});
  return Object(TRY(ir::call_ptx(script.builder_at(args.call.span), made)));
}

/// Version 0.26 lists the registers one by one, after the address. It prints the options between.
template <bool Loads>
Result<Object> move_registers(Evaluator& script, const Arguments& args) {
  const std::span<const Object> given = args.rest;
  const bool is_printed = given.size() > 6 && given[3].is<Text>();
  if (!is_printed && (given.empty() || args["shape"].is<None>())) {
    const Text ours = Loads ? "tirx.ptx.tcgen05.ld" : "tirx.ptx.tcgen05.st";
    return call_operator(script, *script.builder().operators().find(ours), args.call);
  }
  if (!args.keywords.empty())
    return error(Code::Operands, "`{}` has no option `{}`", args.call.callee, args.keywords[0].key);
  const std::function<Object(std::size_t, Text)> option = [&](std::size_t position, Text name) {
    return is_printed ? given[position] : args[name];
  };
  const Text packs = Loads ? "pack" : "unpack";
  const Text shape = TRY(script.convert.string(option(3, "shape")));
  const std::int64_t repeats = TRY(script.convert.integer(option(4, "num")));
  const bool is_packed =
      !option(5, packs).is<None>() && TRY(script.convert.integer(option(5, packs))) != 0;
  Operands operands = TRY(script.convert.numbers(given.subspan(is_printed ? 6 : 1)));
  const Operand address = TRY(tmem_address(script, given[0], option(1, "row"), option(2, "col")));
  operands.insert(Loads ? operands.end() : operands.begin(), address);
  return instruction(script, args,
                     fmt::format("tcgen05.{}.sync.aligned.{}.x{}{}.b32", Loads ? "ld" : "st", shape,
                                 repeats, is_packed ? fmt::format(".{}::16b", packs) : ""),
                     operands);
}

Result<Object> copy_to_tmem(Evaluator& script, const Arguments& args) {
  std::string opcode = fmt::format("tcgen05.cp.cta_group::{}",
                                   args.has(3) ? TRY(script.convert.integer(args[3])) : 1);
  for (const Object& modifier : {args[2], args[4], args[5]}) {
    const Text text = modifier.is<None>() ? "" : TRY(script.convert.string(modifier));
    if (!text.empty()) opcode.append(".").append(text);
  }
  const Operand address = TRY(tmem_address(script, args[0], args[6], args[7]));
  const Operand descriptor = TRY(script.convert.number(args[1]));
  return instruction(script, args, opcode, {address, descriptor});
}

}  // namespace

LayoutNode fit_layout(Evaluator& script, LayoutNode node, const Operands& shape) {
  if (!script.emitter.follows_tvm()) return node;
  std::optional<Layout> layout = Layout::of(node);
  std::vector<std::int64_t> extents;
  for (const Operand& extent : shape)
    extents.push_back(script.builder().expr(extent).as_int().value_or(0));
  const std::int64_t size = Layout::row_major(extents).size();
  if (!layout || size < 1 || layout->size() < 1 || layout->size() == size) return node;

  std::vector<Layout::Iter>& shard = layout->shard;
  const bool is_bare_swizzle =
      layout->swizzle && shard == std::vector<Layout::Iter>{{layout->swizzle->period(), 1}};
  if (layout->size() < size && !is_bare_swizzle) return node;
  for (; !shard.empty() && shard[0].axis == axis::kMemory; shard.erase(shard.begin())) {
    shard[0].extent = 1;
    if (size % layout->size() != 0) continue;
    shard[0].extent = size / layout->size();
    return script.builder().layout(*layout);
  }
  return node;
}

bool takes_half_lanes(const Operator& row, const Operands& operands) {
  if (row.name != op::kTileCopyAsync) return false;
  const auto slice_in = [&](MemoryScope scope) -> std::optional<TensorRegion> {
    for (const Operand& operand : operands) {
      const auto slice =
          operand.expr() != nullptr ? operand.expr()->as<TensorRegion>() : std::nullopt;
      if (slice && slice->source().tensor_type().scope() == scope) return slice;
    }
    return std::nullopt;
  };
  const std::optional<TensorRegion> slice = slice_in(MemoryScope::Tmem);
  if (!slice || !slice_in(MemoryScope::Local) || slice->extents().size() < 2) return false;
  const TensorType type = slice->source().tensor_type();
  const std::optional<Layout> layout = Layout::of(type);
  const std::size_t rows = type.shape().size() - 2;
  return layout && type.shape()[rows].as_int() == 128 && slice->begins()[rows].as_int() == 0 &&
         slice->extents()[rows].as_int() == 64 &&
         layout->locate(type.shape().back().as_int().value() * 63, axis::kTmemLane) == 63;
}

void note_tmem_address(Evaluator& script, Expr tensor, Expr address, const Operand& offset) {
  if (!script.emitter.follows_tvm() ||
      !any_of<TensorLoad>(address, [](TensorLoad) { return true; }))
    return;
  script.emitter.open_function()->late_addresses.emplace(
      tensor.id(), script.builder().call(op::kDeclTensor, {address, offset}, {}, {tensor.type()}));
}

void reread_tmem_addresses(Evaluator& script, Operands& operands, Span span) {
  const auto& declarations = script.emitter.open_function()->late_addresses;
  for (Operand& operand : operands) {
    const auto slice =
        operand.expr() != nullptr ? operand.expr()->as<TensorRegion>() : std::nullopt;
    const auto found = slice ? declarations.find(slice->source().id()) : declarations.end();
    if (found == declarations.end()) continue;
    Builder& out = script.builder_at(span);
    operand =
        out.region(out.bind(slice->source().name(), found->second),
                   slice->begins().to_vector<Operand>(), slice->extents().to_vector<Operand>());
  }
}

std::vector<Builtin> tile_builtins() {
  return {
      {"T.tvm_storage_sync", "storage_scope is_load? num_blocks?", storage_sync,
       "Apache TVM's barrier: for \"shared\" that of the block, and for \"warp\" that of the warp.",
       Gives::Nothing},
      {"T.tvm_access_ptr", "ptype data offset extent rw_mask", access_pointer,
       "Apache TVM's pointer `offset` elements after `data`.", Gives::Value},
      {"T.ptx.tcgen05.ld", "* shape? num? row? col? pack? **", move_registers<true>},
      {"T.ptx.tcgen05.st", "* shape? num? row? col? unpack? **", move_registers<false>},
      {"T.ptx.tcgen05.cp", "taddr src_desc shape cta_group? multicast? decompress? row? col?",
       copy_to_tmem, "Starts a copy from shared memory to tensor memory.", Gives::Nothing}};
}

}  // namespace flatir::ir::script::tvm
