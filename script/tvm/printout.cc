#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/tvm/printout.h>

#include <array>

namespace flatir::ir::script::tvm {
namespace {

/// The attribute statements that Apache TVM prints.
Result<Object> statement_attr(Evaluator& script, const Arguments& args) {
  Object result;
  for (const auto& [key, value] : TRY(script.convert.dict(args[0]))) {
    if (key == op::kDeviceEntry) {
      result = TRY(call_object(script, Path{"T.device_entry"}, {.span = args.call.span}));
    } else if (key != "tirx.dyn_smem_bytes") {  // Compiling works the pool's size out itself.
      return error(Code::UnsupportedSyntax, "the attribute \"{}\" is not supported", key);
    }
  }
  return result;
}

Result<Object> map_address(Evaluator& script, const Arguments& args) {
  if (args.has(2) && !TRY(script.convert.string(args[2])).empty()) {
    return script.convert.mismatch(args[2], "\"\", since only generic addresses are mapped");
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
    if (!TRY(script.convert.string(qualifier)).empty())
      return script.convert.mismatch(qualifier, "\"\", the default ordering");
  }
  Arrival arrival;
  std::size_t next = 0;
  for (std::size_t i = 0; i < arrival.size(); ++i) {
    const bool present =
        (expects_bytes && i == 0) || TRY(script.convert.integer(all[all.size() - 3 + i])) != 0;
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
    return predicate.is<None>() || TRY(script.convert.truth(predicate)) ? call : Object();
  TRY(script.emitter.emitting("this call", args.call.span));
  const Expr holds = TRY(script.convert.condition(predicate));
  Builder& out = script.builder_at(args.call.span);
  out.if_scope(holds, [&] { out.evaluate(*call.as<Expr>()); });
  return Object();
}

}  // namespace

bool is_printout(const Evaluator& script, Span span) {
  constexpr std::size_t kPreambleBytes = 4096;
  const SourceMap& sources = script.session.sources;
  const Text preamble = sources[sources.place_of(span).file].text.substr(0, kPreambleBytes);
  return preamble.find("# from tvm_tirx.script import tirx as T") != Text::npos;
}

Result<Operands> shape(Evaluator& script, const Object& extents) {
  Operands operands;
  for (Object extent : items_of(extents)) {
    if (const Text* text = extent.as<Text>()) {
      const Result<syntax::Tree> tree =
          syntax::parse(*text, script.session.options.file, /*spans=*/false);
      const syntax::Expr* only = tree ? syntax::only_expression(*tree) : nullptr;
      if (only == nullptr) return script.convert.mismatch(extent, "an extent");
      Result<Object> value = evaluate(script, *only);
      if (!value) return std::move(value).error().or_at(script.at(extent.span));
      if (!value->is<Wide>() && !value->is<Expr>())
        return script.convert.mismatch(extent, "an extent");
      extent.value = value->value;
    }
    operands.push_back(TRY(script.convert.operand(extent)));
  }
  return operands;
}

Result<Object> stored_device_region(Evaluator& script, const Arguments& args) {
  const Mapping given = TRY(script.convert.dict(args["attrs"]));
  std::vector<Entry> attrs(given.begin(), given.end());
  for (auto& [key, value] : attrs) {
    if (key != kKernelAttrs) continue;
    std::vector<Entry> limits;
    for (const Entry& limit : TRY(script.convert.dict(value))) {
      if (TRY(script.convert.truth(limit.value))) limits.push_back(limit);
    }
    value.value = script.arena.mapping(limits);
  }
  const Operands values = TRY(script.convert.operands(args.rest));
  return region_head(script, op::kDeviceEntry, values, TRY(script.convert.named_operands(attrs)),
                     {}, {}, args.call.span);
}

std::vector<Builtin> builtins() {
  return {
      {"T.attr", "attrs", statement_attr},
      {"T.ptx.mapa", "pointer rank space? ptx_type? result_dtype?", map_address},
      {"T.ptx.mbarrier.arrive", "bar * count? remote? cta_id? pred?", arrive<false>},
      {"T.ptx.mbarrier.arrive.expect_tx", "bar * bytes? remote? cta_id? pred?", arrive<true>},
  };
}

}  // namespace flatir::ir::script::tvm
