// Calls and regions. An operator needs nothing here: its row says how it is called. These are the
// generic forms, and the spellings that differ from a row.

#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/script/builtins/library.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/tvm/prim_func.h>
#include <flatir/script/tvm/printout.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

Result<Object> generic_call(Evaluator& script, const Arguments& args) {
  Builder& out = script.builder();
  const Expr callee =
      args[0].is<Text>() ? out.op(*args[0].as<Text>()) : TRY(script.convert.expr(args[0]));
  const Operands operands = TRY(args["args"].is<None>() ? script.convert.operands(args.rest)
                                                        : script.convert.operands(args["args"]));
  const Type result = TRY(script.convert.type(args["ty"]));
  const NamedOperands attrs =
      TRY(script.convert.named_operands(TRY(script.convert.dict(args["attrs"]))));
  const std::vector<Type> ty_args = TRY(script.convert.types(args["ty_args"]));
  return Object(script.builder_at(args.call.span).call(callee, operands, result, attrs, ty_args));
}

Result<Object> generic_region(Evaluator& script, const Arguments& args) {
  const Text name = TRY(script.convert.string(args[0]));
  const Operands operands = TRY(script.convert.operands(args.rest));
  const NamedOperands attrs =
      TRY(script.convert.named_operands(TRY(script.convert.dict(args["attrs"]))));
  const std::vector<Type> params = TRY(script.convert.types(args["params"]));
  return region_head(script, name, operands, attrs, params,
                     TRY(script.convert.types(args["results"])), args.call.span);
}

/// The arguments as a dict, which is all that a record of options needs to be.
Result<Object> record(Evaluator& script, const Arguments& args) {
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < args.slots.size(); ++i) {
    if (args.has(i)) entries.push_back({args.signature.slots[i].name, args[i]});
  }
  return Object(script.arena.mapping(entries));
}

Result<Object> device_region(Evaluator& script, const Arguments& args) {
  if (!args["attrs"].is<None>()) return tvm::stored_device_region(script, args);
  if (args.rest.size() > (args.has(0) ? 0 : 1))
    return script.convert.mismatch(args.rest.back(), "a keyword");
  LaunchConfig launch;
  for (const auto& [field, value] :
       TRY(script.convert.dict(args.rest.empty() ? args[0] : args.rest[0]))) {
    Operands* extents = field == "grid"      ? &launch.grid
                        : field == "block"   ? &launch.block
                        : field == "cluster" ? &launch.cluster
                                             : nullptr;
    if (std::optional<Operand>* scalar = launch.scalar(field)) {
      // A flag is stored as 0 or 1.
      *scalar = value.is<bool>() ? Operand(*value.as<bool>() ? 1 : 0)
                                 : TRY(script.convert.operand(value));
    } else if (extents == nullptr) {
      return script.convert.mismatch(args["launch"], "a T.cuda.LaunchConfig");
    } else if (*extents = TRY(script.convert.operands(value));
               extents->empty() || extents->size() > 3) {
      return script.convert.mismatch(value, "one to three extents");
    }
  }
  launch.kernel_attrs =
      TRY(script.convert.named_operands(TRY(script.convert.dict(args["kernel_attrs"]))));

  // The IR decides how a region holds its launch, so take the head of one that it has built.
  Builder& out = script.builder_at(args.call.span);
  const auto built = out.body([&] { device_entry(out, launch, [] {}); })[0].to<RegionStmt>();
  return Object(script.arena.keep_one(RegionHead{built.op(),
                                                 built.attrs().dict(),
                                                 script.arena.keep<Expr>(built.args().to_vector()),
                                                 {},
                                                 {},
                                                 args.call.span}));
}

/// `T.cta_id([x, y])` gives one coordinate for each extent.
Result<Object> coordinates(Evaluator& script, const Arguments& args) {
  const Operator& row = *find_operator(args.call.callee, script.builder().operators()).row;
  if (!args[0].is<Sequence>() || args.has(1)) return call_operator(script, row, args.call);
  if (args.has(2)) {
    TRY(script.emitter.emitting("a preferred cluster", args.call.span));
    Operands hint = TRY(script.convert.operands(args[2]));
    hint.insert(hint.begin(), launch_attr::kPreferredCluster);
    script.builder().evaluate(script.builder_at(args.call.span).call(op::kLaunchAttr, hint));
  }
  std::vector<Object> axes;
  for (const Object& extent : items_of(args[0])) {
    axes.push_back(
        TRY(call_row(script, row.name, args, std::array{extent, Object(Wide{axes.size()})})));
    axes.back().span = args.call.span;
  }
  return axes.size() == 1 ? axes[0] : Object(script.arena.sequence(axes));
}

/// `T.reinterpret(x, ty=type)`, or in Apache TVM `T.reinterpret(type, x)`.
Result<Object> reinterpret(Evaluator& script, const Arguments& args) {
  if (args.has(1) == args.has(2))
    return error(Code::Operands, "`T.reinterpret` takes a value and a type, as in `ty=T.uint32`");
  const Type type = TRY(script.convert.type(args[args.has(1) ? 0 : 2]));
  const Operand value = TRY(script.convert.number(args[args.has(1) ? 1 : 0]));
  return Object(script.builder_at(args.call.span).call(op::kReinterpret, {value}, {}, {type}));
}

/// The result has the type that the pointer points to.
Result<Object> load_acquire(Evaluator& script, const Arguments& args) {
  const Expr pointer = TRY(script.convert.expr(args[0]));
  const auto type = pointer.type().as<PtrType>();
  if (!type) return script.convert.mismatch(args[0], "a pointer");
  Operands operands{pointer};
  if (args.has(1)) operands.emplace_back(TRY(script.convert.string(args[1])));
  std::vector<Type> result = TRY(script.convert.types(args["ty_args"]));
  if (result.empty()) result.push_back(type->element_type());
  return Object(
      script.builder_at(args.call.span).call("tirx.cuda.load_acquire", operands, {}, result));
}

}  // namespace

Signature signature_of(const Operator& row) {
  Signature signature;
  for (const Parameter& parameter : row.parameters) {
    signature.slots.push_back({parameter.name, !parameter.fallback});
  }
  if (row.rest) signature.star = signature.slots.size();
  if (std::holds_alternative<returns::TypeArgument>(row.result))
    signature.slots.push_back({"ty_args"});
  if (row.has_attrs) signature.slots.push_back({"attrs", false});
  signature.takes_keywords = row.has_attrs;
  return signature;
}

Result<Operand> operand_for(Evaluator& script, const Object& given, Accepts accepts) {
  if (accepts == Accepts::Number || accepts == Accepts::Float) return script.convert.number(given);
  if (accepts == Accepts::Tensor) return Operand(TRY(script.convert.tensor(given)));
  const bool takes_tensor = accepts == Accepts::Any || accepts == Accepts::Region;
  const Operand value =
      TRY(script.convert.operand(takes_tensor ? given : tvm::as_scalar(script.emitter, given)));
  if (accepts != Accepts::Region || value.expr() == nullptr) return value;
  Builder& out = script.builder_at(given.span);
  if (const auto element = value.expr()->as<TensorLoad>()) {
    TRY(refuse_step(script, *element, given.span));
    const Operands begins = element->indices().to_vector<Operand>();
    return Operand(out.region(element->source(), begins, Operands(begins.size(), 1)));
  }
  return given.is_tensor() ? out.region(*value.expr()) : value;
}

Result<Object> call_operator(Evaluator& script, const Operator& row, const Invocation& call) {
  if (const auto other = respell_tile_call(script.builder().operators(), row, call))
    return call_operator(script, *other->first, other->second);
  const Signature signature = signature_of(row);
  Arguments args = TRY(bind_arguments(signature, call, script.session.sources));
  if (row.name == kTileMap) TRY(type_element_function(script, args));
  Operands operands;
  for (const Parameter& parameter : row.parameters) {
    const std::size_t slot = operands.size();
    operands.push_back(args.has(slot) || !parameter.fallback
                           ? TRY(operand_for(script, args[slot], parameter.accepts))
                           : std::visit([](const auto& literal) { return Operand(literal); },
                                        *parameter.fallback));
  }
  for (const Object& more : args.rest) {
    operands.push_back(TRY(operand_for(script, more, row.rest.value_or(Accepts::Any))));
  }
  NamedOperands attrs = TRY(script.convert.named_operands(TRY(script.convert.dict(args["attrs"]))));
  std::ranges::move(TRY(script.convert.named_operands(args.keywords)), std::back_inserter(attrs));
  TRY(complete_tile_call(script, row, args, operands, attrs));
  const std::vector<Type> ty_args = TRY(script.convert.types(args["ty_args"]));

  Builder& out = script.builder_at(call.span);
  if (row.form == Operator::Form::Region) {
    operands = out.complete(row, operands);
    const auto types = [&](const std::vector<TypeRule>& rules) {
      std::vector<Type> inferred;
      for (const TypeRule& rule : rules) inferred.push_back(out.infer(rule, operands));
      return inferred;
    };
    return region_head(script, row.name, operands, attrs, types(row.body_params),
                       types(row.result_vars), call.span);
  }
  const Expr result = out.call(row.name, operands, attrs, ty_args);
  if (row.name != op::kAllocTensor && row.name != op::kDeclTensor) return Object(result);
  TRY(script.emitter.emitting("a new tensor", call.span));
  return Object(out.bind(call.tensor_name(), result));
}

Result<Object> region_head(Evaluator& script, Text name, const Operands& operands,
                           const NamedOperands& attrs, const std::vector<Type>& body_params,
                           const std::vector<Type>& result_vars, Span span) {
  TRY(script.emitter.emitting("a region", span));
  Builder& out = script.builder_at(span);
  std::vector<Expr> args;
  for (const Operand& operand : operands) args.push_back(out.expr(operand));
  return Object(script.arena.keep_one(RegionHead{
      out.op(name), out.attrs(attrs), script.arena.keep<Expr>(args),
      script.arena.keep<Type>(body_params), script.arena.keep<Type>(result_vars), span}));
}

Result<Object> call_row(Evaluator& script, Text name, const Arguments& args,
                        std::span<const Object> operands) {
  Invocation call{args.call.callee, args.call.span};
  for (const Object& operand : operands) call.arguments.push_back({"", operand});
  return call_operator(script, *script.builder().operators().find(name), call);
}

std::vector<Builtin> operator_builtins() {
  std::vector<Builtin> table{
      {"T.call", "op * ty? attrs? ty_args?", generic_call,
       "Calls an operator by its name, or a function. The operator need not be known to flatir.",
       Gives::Value},
      {"T.Call", "op args ty? attrs? ty_args?", generic_call,
       "Like `T.call`, with the operands in a list.", Gives::Value},
      {"T.region", "op * attrs? params? results?", generic_region,
       "After `with`, any operator that has a body, by its name.", Gives::Context},
      {"T.device_entry", "* launch? kernel_attrs? attrs?", device_region,
       "Runs the rest of the body, or the body of a `with`, on the GPU.", Gives::Context},
      {"T.cuda.LaunchConfig",
       "grid? block? cluster? dynamic_smem_bytes? programmatic_stream_serialization?", record,
       "How `T.device_entry` launches its kernel. What is left out follows from the thread "
       "hierarchy.",
       Gives::Options},
      {"T.cuda.KernelAttributes", "min_blocks_per_sm? max_registers_per_thread?", record,
       "Bounds on a kernel's registers, for `T.device_entry`.", Gives::Options},
      {"T.cuda.load_acquire", "pointer scope? ty_args?", load_acquire, "", Gives::Value},
      {"T.reinterpret", "first value? ty?", reinterpret, "", Gives::Value},
  };
  for (const Text level : {op::kCtaId, op::kCtaIdInCluster, op::kThreadId, op::kWarpgroupId,
                           op::kWarpId, op::kWarpIdInWg, op::kThreadIdInWg, op::kLaneId}) {
    table.push_back({path_of_operator(level), "extent axis? preferred?", coordinates});
  }
  return table;
}

}  // namespace flatir::ir::script
