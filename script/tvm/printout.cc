#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/script/evaluate/call.h>
#include <flatir/script/evaluate/evaluator.h>
#include <flatir/script/evaluate/expr.h>
#include <flatir/script/tvm/printout.h>

#include <algorithm>
#include <array>

namespace flatir::ir::script::tvm {
namespace {

/// Compiling sizes a pool by its views, so the printed size is needed only if it differs. A kernel
/// may compute addresses beyond its views, or use only the start of one.
Result<bool> changes_pool(Evaluator& script, const Object& size, Span span) {
  const auto& pool = TRY(script.emitter.emitting("`T.attr`", span))->printed_pool;
  const std::int64_t bytes = TRY(script.convert.integer(size));
  return pool && bytes != pool->cursor && bytes != 0;
}

/// The attribute statements that Apache TVM prints. It joins those that follow each other.
Result<Object> statement_attr(Evaluator& script, const Arguments& args) {
  const Mapping attrs = TRY(script.convert.dict(args[0]));
  const bool opens_kernel = attrs.find(op::kDeviceEntry) != nullptr;
  std::vector<Entry> limits;
  for (const auto& [key, value] : attrs) {
    const std::optional<Text> limit = kernel_attr_of(key);
    const bool is_size = key == launch_attr::kPoolBytes;
    if (is_size && !TRY(changes_pool(script, value, args.call.span))) continue;
    if (!limit && !is_size && key != launch_attr::kRequiredBlockSize && key != op::kDeviceEntry) {
      return error(Code::UnsupportedSyntax, "the attribute \"{}\" is not supported", key);
    }
    if (!opens_kernel) {
      TRY(script.emitter.emitting("`T.attr`", args.call.span));
      const Expr hint = TRY(script.convert.expr(value));
      Builder& out = script.builder_at(args.call.span);
      out.evaluate(out.call(op::kLaunchAttr, {key, hint}));
    } else if (limit) {
      limits.push_back({*limit, value});
    }
  }
  if (!opens_kernel) return Object();
  return call_object(
      script, Path{"T.device_entry"},
      {.span = args.call.span, .arguments = {{"kernel_attrs", script.arena.mapping(limits)}}});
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
      // A symbol that only the header uses is declared nowhere.
      if (!syntax::name_in(*only).empty() && script.emitter.follows_tvm() &&
          script.scopes.find(*text) == nullptr) {
        script.scopes.define(*text, script.builder_at(extent.span).symbol(*text), extent.span,
                             /*is_bound=*/true);
      }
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

Result<Expr> data_of(Evaluator& script, Var tensor, Span span) {
  if (script.emitter.follows_tvm()) {
    const auto& bases = script.emitter.open_function()->view_bases;
    if (const auto base = bases.find(tensor.id()); base != bases.end()) {
      if (!contains<TensorLoad>(base->second)) return base->second;
      return error(Code::Unsupported, "the pointer that `{}` counts from may have changed",
                   tensor.name())
          .at(script.at(span))
          .help("bind that pointer to a name, and declare the view over the name");
    }
  }
  return script.builder_at(span).data(tensor);
}

void note_view(Evaluator& script, Var view, Expr data, const Operand& offset) {
  OpenFunction& function = *script.emitter.open_function();
  const std::optional<Call> whole = as_call(data, op::kTensorData);
  const std::optional<std::int64_t> start = script.builder().expr(offset).as_int();
  const auto inherited = function.view_bases.find(whole ? whole->args()[0].id() : Nodes::kNone);
  if (inherited != function.view_bases.end()) {
    function.view_bases.emplace(view.id(), inherited->second);
  } else if (start != 0) {
    function.view_bases.emplace(view.id(), data);
  }

  std::optional<PoolState>& pool = function.printed_pool;
  if (!pool || !whole || !whole->args()[0].is(pool->tensor)) return;
  const TensorType type = view.tensor_type();
  const std::optional<Layout> layout = Layout::of(type);
  if (!start || !layout) return;
  const Wide end = type.dtype().bytes_for(Wide{*start} + layout->span());
  pool->cursor = static_cast<std::int64_t>(std::clamp<Wide>(end, pool->cursor, INT64_MAX));
}

std::vector<Builtin> builtins() {
  return {
      {"T.attr", "attrs", statement_attr,
       "Apache TVM's attributes of a statement, of which those about the launch are read."},
      {"T.ptx.mapa", "pointer rank space? ptx_type? result_dtype?", map_address, "", Gives::Value},
      {"T.ptx.mbarrier.arrive", "bar * count? remote? cta_id? pred?", arrive<false>, "",
       Gives::Nothing},
      {"T.ptx.mbarrier.arrive.expect_tx", "bar * bytes? remote? cta_id? pred?", arrive<true>, "",
       Gives::Nothing},
  };
}

}  // namespace flatir::ir::script::tvm
