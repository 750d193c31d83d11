// Calls and regions. An operator needs nothing here: its row says how it is called. These are the
// generic forms, and the spellings that differ from a row.

#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/script/evaluate/evaluator.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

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
  if (accepts == Accepts::Number || accepts == Accepts::Float) return script.number(given);
  if (accepts == Accepts::Tensor) return Operand(TRY(script.tensor(given)));
  const bool takes_tensor = accepts == Accepts::Any || accepts == Accepts::Region;
  const Operand value = TRY(script.operand(takes_tensor ? given : script.as_scalar(given)));
  if (accepts != Accepts::Region || value.expr() == nullptr) return value;
  Builder& out = script.builder_at(given.span);
  if (const auto element = value.expr()->as<TensorLoad>()) {
    TRY(refuse_step(script, *element, given.span));
    const Operands begins = element->indices().to_vector<Operand>();
    return Operand(out.region(element->source(), begins, Operands(begins.size(), 1)));
  }
  return given.is_tensor() ? out.region(*value.expr()) : value;
}

Result<Object> region_head(Evaluator& script, Text name, const Operands& operands,
                           const NamedOperands& attrs, const std::vector<Type>& body_params,
                           const std::vector<Type>& result_vars, Span span) {
  TRY(script.emitting("a region", span));
  Builder& out = script.builder_at(span);
  std::vector<Expr> args;
  for (const Operand& operand : operands) args.push_back(out.expr(operand));
  return Object(script.keep_one(RegionHead{out.op(name), out.attrs(attrs), script.keep<Expr>(args),
                                           script.keep<Type>(body_params),
                                           script.keep<Type>(result_vars), span}));
}

Result<Object> generic_call(Evaluator& script, const Arguments& args) {
  Builder& out = script.builder();
  const Expr callee = args[0].is<Text>() ? out.op(*args[0].as<Text>()) : TRY(script.expr(args[0]));
  const Operands operands =
      TRY(args["args"].is<None>() ? script.operands(args.rest) : script.operands(args["args"]));
  const Type result = TRY(script.type(args["ty"]));
  const NamedOperands attrs = TRY(script.named_operands(TRY(script.dict(args["attrs"]))));
  const std::vector<Type> ty_args = TRY(script.types(args["ty_args"]));
  return Object(script.builder_at(args.call.span).call(callee, operands, result, attrs, ty_args));
}

Result<Object> generic_region(Evaluator& script, const Arguments& args) {
  const Text name = TRY(script.string(args[0]));
  const Operands operands = TRY(script.operands(args.rest));
  const NamedOperands attrs = TRY(script.named_operands(TRY(script.dict(args["attrs"]))));
  const std::vector<Type> params = TRY(script.types(args["params"]));
  return region_head(script, name, operands, attrs, params, TRY(script.types(args["results"])),
                     args.call.span);
}

/// The arguments as a dict, which is all that a record of options needs to be.
Result<Object> record(Evaluator& script, const Arguments& args) {
  std::vector<Entry> entries;
  for (std::size_t i = 0; i < args.slots.size(); ++i) {
    if (args.has(i)) entries.push_back({args.signature.slots[i].name, args[i]});
  }
  return Object(script.mapping(entries));
}

/// apache-tvm-tirx prints a device region as it is stored, with kernel attributes that are unset.
Result<Object> stored_device_region(Evaluator& script, const Arguments& args) {
  const Mapping given = TRY(script.dict(args["attrs"]));
  std::vector<Entry> attrs(given.begin(), given.end());
  for (auto& [key, value] : attrs) {
    if (key != kKernelAttrs) continue;
    std::vector<Entry> limits;
    for (const Entry& limit : TRY(script.dict(value))) {
      if (TRY(script.truth(limit.value))) limits.push_back(limit);
    }
    value.value = script.mapping(limits);
  }
  const Operands values = TRY(script.operands(args.rest));
  return region_head(script, op::kDeviceEntry, values, TRY(script.named_operands(attrs)), {}, {},
                     args.call.span);
}

Result<Object> device_region(Evaluator& script, const Arguments& args) {
  if (!args["attrs"].is<None>()) return stored_device_region(script, args);
  if (args.rest.size() > (args.has(0) ? 0 : 1))
    return script.mismatch(args.rest.back(), "a keyword");
  LaunchConfig launch;
  for (const auto& [field, value] : TRY(script.dict(args.rest.empty() ? args[0] : args.rest[0]))) {
    Operands* extents = field == "grid"      ? &launch.grid
                        : field == "block"   ? &launch.block
                        : field == "cluster" ? &launch.cluster
                                             : nullptr;
    if (std::optional<Operand>* scalar = launch.scalar(field)) {
      // A flag is stored as 0 or 1.
      *scalar = value.is<bool>() ? Operand(*value.as<bool>() ? 1 : 0) : TRY(script.operand(value));
    } else if (extents == nullptr) {
      return script.mismatch(args["launch"], "a T.cuda.LaunchConfig");
    } else if (*extents = TRY(script.operands(value)); extents->empty() || extents->size() > 3) {
      return script.mismatch(value, "one to three extents");
    }
  }
  launch.kernel_attrs = TRY(script.named_operands(TRY(script.dict(args["kernel_attrs"]))));

  // The IR decides how a region holds its launch, so take the head of one that it has built.
  Builder& out = script.builder_at(args.call.span);
  const auto built = out.body([&] { device_entry(out, launch, [] {}); })[0].to<RegionStmt>();
  return Object(script.keep_one(RegionHead{built.op(),
                                           built.attrs().dict(),
                                           script.keep<Expr>(built.args().to_vector()),
                                           {},
                                           {},
                                           args.call.span}));
}

Result<Object> call_row(Evaluator& script, Text name, const Arguments& args,
                        std::span<const Object> operands) {
  Invocation call{args.call.callee, args.call.span};
  for (const Object& operand : operands) call.arguments.push_back({"", operand});
  return call_operator(script, *script.builder().operators().find(name), call);
}

/// `T.cta_id([x, y])` gives one coordinate for each extent.
Result<Object> coordinates(Evaluator& script, const Arguments& args) {
  const Operator& row = *find_operator(args.call.callee, script.builder().operators()).row;
  if (!args[0].is<Sequence>() || args.has(1)) return call_operator(script, row, args.call);
  std::vector<Object> axes;
  for (const Object& extent : Evaluator::items(args[0])) {
    axes.push_back(
        TRY(call_row(script, row.name, args, std::array{extent, Object(Wide{axes.size()})})));
    axes.back().span = args.call.span;
  }
  return axes.size() == 1 ? axes[0] : Object(script.sequence(axes));
}

/// `T.reinterpret(x, ty=type)`, or in Apache TVM `T.reinterpret(type, x)`.
Result<Object> reinterpret(Evaluator& script, const Arguments& args) {
  if (args.has(1) == args.has(2))
    return error(Code::Operands, "`T.reinterpret` takes a value and a type, as in `ty=T.uint32`");
  const Type type = TRY(script.type(args[args.has(1) ? 0 : 2]));
  const Operand value = TRY(script.number(args[args.has(1) ? 1 : 0]));
  return Object(script.builder_at(args.call.span).call(op::kReinterpret, {value}, {}, {type}));
}

Result<Object> map_address(Evaluator& script, const Arguments& args) {
  if (args.has(2) && !TRY(script.string(args[2])).empty()) {
    return script.mismatch(args[2], "\"\", since only generic addresses are mapped");
  }
  return call_row(script, "tirx.ptx.mapa", args, std::span(args.slots).first(2));
}

/// The operands that follow the barrier, which are a count or bytes, a rank and a predicate.
using Arrival = std::array<Object, 3>;

/// Apache TVM prints the operands that are there, three strings, and a flag for each optional one.
Result<Arrival> unflag(Evaluator& script, const Arguments& args, bool expects_bytes) {
  const std::size_t flags = expects_bytes ? 2 : 3;
  const std::span<const Object> all = args.rest;
  if (all.size() < flags + 3)
    return error(Code::Operands, "`{}` is given too many arguments", args.call.callee);
  const std::span<const Object> given = all.first(all.size() - flags - 3);
  for (const Object& qualifier : all.subspan(given.size(), 2)) {
    if (!TRY(script.string(qualifier)).empty())
      return script.mismatch(qualifier, "\"\", the default ordering");
  }
  Arrival arrival;
  std::size_t next = 0;
  for (std::size_t i = 0; i < arrival.size(); ++i) {
    const bool present =
        (expects_bytes && i == 0) || TRY(script.integer(all[all.size() - 3 + i])) != 0;
    if (present && next++ < given.size()) arrival[i] = given[next - 1];
  }
  if (next != given.size())
    return error(Code::Operands, "the flags of `{}` do not match its operands", args.call.callee);
  return arrival;
}

template <bool ExpectsBytes>
Result<Object> arrive(Evaluator& script, const Arguments& args) {
  Arrival arrival{args.rest.empty() ? args[ExpectsBytes ? "bytes" : "count"] : args.rest[0],
                  args[args["remote"].is<None>() ? "cta_id" : "remote"], args["pred"]};
  if (args.rest.size() > 1) arrival = TRY(unflag(script, args, ExpectsBytes));
  const auto& [amount, rank, predicate] = arrival;

  std::vector<Object> operands{args[0], rank, amount};
  std::erase_if(operands, [](const Object& operand) { return operand.is<None>(); });
  const std::string name =
      fmt::format("tirx.ptx.mbarrier.arrive{}{}", rank.is<None>() ? "" : "_remote",
                  ExpectsBytes ? ".expect_tx" : "");
  const Object call = TRY(call_row(script, name, args, operands));
  if (!predicate.is_dynamic())
    return predicate.is<None>() || TRY(script.truth(predicate)) ? call : Object();
  TRY(script.emitting("this call", args.call.span));
  const Expr holds = TRY(script.condition(predicate));
  Builder& out = script.builder_at(args.call.span);
  out.if_scope(holds, [&] { out.evaluate(*call.as<Expr>()); });
  return Object();
}

}  // namespace

Result<Object> call_operator(Evaluator& script, const Operator& row, const Invocation& call) {
  const Signature signature = signature_of(row);
  const Arguments args = TRY(script.bind(signature, call));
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
  NamedOperands attrs = TRY(script.named_operands(TRY(script.dict(args["attrs"]))));
  std::ranges::move(TRY(script.named_operands(args.keywords)), std::back_inserter(attrs));
  TRY(complete_tile_call(script, row, args, operands, attrs));
  const std::vector<Type> ty_args = TRY(script.types(args["ty_args"]));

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
  TRY(script.emitting("a new tensor", call.span));
  return Object(out.bind(call.tensor_name(), result));
}

std::vector<Builtin> operator_builtins() {
  std::vector<Builtin> table{
      {"T.call", "op * ty? attrs? ty_args?", generic_call},
      {"T.Call", "op args ty? attrs? ty_args?", generic_call},
      {"T.region", "op * attrs? params? results?", generic_region},
      {"T.device_entry", "* launch? kernel_attrs? attrs?", device_region},
      {"T.cuda.LaunchConfig",
       "grid? block? cluster? dynamic_smem_bytes? programmatic_stream_serialization?", record},
      {"T.cuda.KernelAttributes", "min_blocks_per_sm? max_registers_per_thread?", record},
      {"T.reinterpret", "first value? ty?", reinterpret},
      {"T.ptx.mapa", "pointer rank space? ptx_type? result_dtype?", map_address},
      {"T.ptx.mbarrier.arrive", "bar * count? remote? cta_id? pred?", arrive<false>},
      {"T.ptx.mbarrier.arrive.expect_tx", "bar * bytes? remote? cta_id? pred?", arrive<true>},
  };
  for (const Text level : {op::kCtaId, op::kCtaIdInCluster, op::kThreadId, op::kWarpgroupId,
                           op::kWarpId, op::kWarpIdInWg, op::kThreadIdInWg, op::kLaneId}) {
    table.push_back({path_of_operator(level), "extent axis?", coordinates});
  }
  return table;
}

}  // namespace flatir::ir::script
