#include <flatir/tests/fuzz/tiles/operands.h>
#include <flatir/tests/fuzz/tiles/plants.h>

#include <fmt/ranges.h>

#include <algorithm>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

/// Changes an operation so that it breaks a rule, and says how. If the operation has no room for
/// that, it returns nothing, and the caller drops what it changed.
using Breaker = std::optional<std::string> (*)(Kernel&, Operation&, bool at_run_time);

std::string number(Kernel& kernel, int value, bool at_run_time) {
  return at_run_time ? kernel.scalar(value) : std::to_string(value);
}

Slice* any_source(Kernel& kernel, Operation& operation) {
  std::vector<Slice*> slices = operation.slices();
  slices.resize(slices.size() - operation.unread_sources);
  return slices.size() == 1 ? nullptr : slices[1 + kernel.choices.below(slices.size() - 1)];
}

bool clips(const Operation& operation, const Slice& slice) {
  return slice.space() == Space::Global && (operation.clip || operation.lowering == "tma");
}

/// The elements between the last actor's slice and the end of the axis.
int room_after(const Kernel& kernel, const Operation& operation, const Slice& slice, int axis) {
  const Range& range = slice.ranges[axis];
  return slice.tensor->shape[axis] - range.extent -
         range.start.at({kernel.blocks - 1, operation.team.parts - 1});
}

std::optional<std::string> leave_tensor(Kernel& kernel, Operation& operation, bool at_run_time) {
  Slice& slice = *kernel.choices.pick(operation.slices());
  if (clips(operation, slice)) return std::nullopt;
  const int axis = kernel.choices.below(slice.ranges.size());
  Range& range = slice.ranges[axis];
  const auto beyond = [&](int room) { return ((room / range.grain) + 1) * range.grain; };
  const int room = room_after(kernel, operation, slice, axis);
  const int way = kernel.choices.below(4);
  const int amount = way == 0   ? -beyond(range.start.at({}))
                     : way == 1 ? beyond(room + range.extent - 1)
                                : beyond(room);
  shift(kernel, range.start, amount, at_run_time, range.grain);
  return fmt::format("axis {} of `{}` {}", axis, slice.tensor->name,
                     way == 0 ? "starts before it" : "ends after it");
}

std::optional<std::string> overlap(Kernel& kernel, Operation& operation, bool at_run_time) {
  Choices& choices = kernel.choices;
  const Slice& destination = operation.destination;
  const bool elementwise = operation.lowering == "vec_auto" || operation.lowering == "fragment";
  const bool reduces = operation.lowering == "memory";
  Slice* source = any_source(kernel, operation);
  if (source == nullptr || operation.clip) return std::nullopt;
  if (reduces) {
    // The first column of the source receives the result.
    if (source->space() == Space::Local || source->shape().back() == 1) return std::nullopt;
    operation.destination = *source;
    const auto last =
        std::ranges::find(operation.destination.ranges.rbegin(),
                          operation.destination.ranges.rend(), false, &Range::dropped);
    *last = {.start = last->start, .dropped = true};
    shift(kernel, last->start, 1, at_run_time);
    return "the result is a column of the source";
  }
  const bool is_fragment = destination.space() == Space::Local && operation.team.size > 1;
  if (!elementwise || is_fragment || source->space() == Space::Local ||
      is_reduction(operation.name)) {
    return std::nullopt;
  }

  const int axis = choices.below(destination.ranges.size());
  if (destination.ranges[axis].extent < 2) return std::nullopt;
  *source = destination;
  Range& range = source->ranges[axis];
  const Tensor& tensor = *destination.tensor;
  const bool has_room_after = room_after(kernel, operation, destination, axis) > 0;
  std::string how = "shifted by one";
  if (tensor.viewable && axis == 0 && has_room_after && destination.space() != Space::Local) {
    Tensor view = tensor;
    view.name = kernel.name("v");
    --view.shape[0];
    kernel.line(fmt::format(R"({} = T.decl_buffer({}, "{}", data={}.data, elem_offset={}{}))",
                            view.name, tuple_text(view.shape), to_string(view.dtype), tensor.name,
                            number(kernel, size_of(tensor.shape) / tensor.shape[0], at_run_time),
                            destination.space() == Space::Shared ? R"(, scope="shared")" : ""));
    source->tensor = &kernel.keep(view);
    return "through a view at an offset";
  }
  if (has_room_after || range.start.at({}) > 0) {
    shift(kernel, range.start, has_room_after ? 1 : -1, at_run_time);
  } else {
    range = {.start = range.start};
    shift(kernel, range.start, 1, at_run_time);
    how = "broadcast over itself";
  }
  if (tensor.viewable && choices.one_in(2)) {
    Tensor view = tensor;
    view.name = kernel.name("v");
    kernel.line(
        fmt::format("{} = {}.view({})", view.name, tensor.name, fmt::join(view.shape, ", ")));
    source->tensor = &kernel.keep(view);
    how += ", through a view";
  }
  return how;
}

std::optional<std::string> leave_threads_out(Kernel& kernel, Operation& operation,
                                             bool at_run_time) {
  Team& team = operation.team;
  if (team.size == 1) return std::nullopt;
  const int edge = kernel.choices.pick({1, 8, team.size - 1, team.size > 32 ? 32 : 16});
  const char* comparison = kernel.choices.pick({"<", ">=", "!="});
  team.headers.push_back(
      fmt::format("if {} {} {}:", team.member(), comparison, number(kernel, edge, at_run_time)));
  return team.headers.back();
}

std::optional<std::string> vary_operand(Kernel& kernel, Operation& operation, bool at_run_time) {
  const Team& team = operation.team;
  if (team.size == 1) return std::nullopt;
  // 0 in the first threads, and 1 in the rest: one lane, half a warp, or all warps but the first.
  const int edge = kernel.choices.pick({team.size - 1, 16, team.size > 32 ? 32 : 1});
  const std::string varying =
      fmt::format("T.min({} // {}, 1)", team.member(), number(kernel, edge, at_run_time));
  for (Operand& source : operation.sources) {
    if (auto* scalar = std::get_if<Number>(&source)) {
      scalar->text = varying;
      return "a number";
    }
  }
  Slice& slice = *kernel.choices.pick(operation.slices());
  const int axis = kernel.choices.below(slice.ranges.size());
  Range& range = slice.ranges[axis];
  const bool forward = room_after(kernel, operation, slice, axis) >= range.grain;
  if (!forward && range.start.at({}) < range.grain) return std::nullopt;
  range.start.add_term(fmt::format("{} * {}", varying, forward ? range.grain : -range.grain));
  return fmt::format("axis {} of `{}`", axis, slice.tensor->name);
}

/// A tensor like the slice's, which nothing writes.
const Tensor& twin_of(Kernel& kernel, const Slice& slice, DType dtype) {
  Memory& memory = kernel.memory(slice.space(), dtype, size_of(slice.tensor->shape));
  return kernel.declare({.memory = &memory,
                         .dtype = dtype,
                         .shape = slice.tensor->shape,
                         .layout = slice.tensor->layout});
}

std::optional<std::string> read_unwritten(Kernel& kernel, Operation& operation, bool at_run_time) {
  Slice* source = any_source(kernel, operation);
  // What goes with a clipped element need not be read.
  if (source == nullptr || operation.clip ||
      (source->space() != Space::Shared && source->space() != Space::Local)) {
    return std::nullopt;
  }
  const bool shared = source->space() == Space::Shared;
  source->tensor = &twin_of(kernel, *source, source->tensor->dtype);
  Operation fill{
      {"zero", whole(*source->tensor)}, "", shared ? kernel.whole_block() : operation.team};
  const int last = source->tensor->shape[0] - room_after(kernel, operation, *source, 0) - 1;
  std::string how = shared ? "shared memory" : "local memory";
  if (at_run_time) {
    fill.team.headers.push_back(fmt::format("if {} > 0:", kernel.scalar(0)));
    how += " that a branch not taken writes";
  } else if (last > 0 && operation.lowering != "tma" && (shared || operation.team.size == 1)) {
    fill.destination.ranges[0].extent = last;
    how += " whose last row is not written";
  } else {
    return how;
  }
  kernel.emit(fill);
  if (kernel.arch != Arch::Sm80) kernel.sync_with_async(kernel.pairs);
  kernel.touch_memory();
  return how;
}

std::optional<std::string> step_below_one(Kernel& kernel, Operation& operation, bool at_run_time) {
  const int step = kernel.choices.pick({-1, 0, -3});
  const char* bounds = kernel.choices.pick({"2, 0", "0, 2"});
  operation.team.headers.push_back(
      fmt::format("for _ in range({}, {}):", bounds, number(kernel, step, at_run_time)));
  return operation.team.headers.back();
}

std::optional<std::string> shorten(Kernel& kernel, Operation& operation, bool at_run_time) {
  Slice* source = any_source(kernel, operation);
  if (source == nullptr) return std::nullopt;
  const int axis = kernel.choices.below(source->ranges.size());
  Range& range = source->ranges[axis];
  const int rows = size_of(operation.destination.shape());
  range.extent -= range.extent > 2 * range.grain ? range.grain : 1;
  if (range.extent < 2) return std::nullopt;
  const Shape shape = source->shape();
  const bool still_fits =
      is_reduction(operation.name)
          ? size_of(shape) / shape.back() == rows
          : !operation.name.starts_with("gemm") && broadcast(shape, operation.destination.shape());
  if (still_fits) return std::nullopt;
  range.extent_parameter = at_run_time ? kernel.scalar(range.extent) : "";
  return fmt::format("axis {} of `{}`", axis, source->tensor->name);
}

std::optional<std::string> change_dtype(Kernel& kernel, Operation& operation, bool) {
  if (!operation.name.starts_with("copy") && !operation.name.starts_with("gemm"))
    return std::nullopt;
  Slice& slice = kernel.choices.one_in(3) ? operation.destination : *any_source(kernel, operation);
  if (slice.space() == Space::Tmem) return std::nullopt;
  // It keeps its width, so that nothing else about the operation stops fitting.
  const DType dtype = slice.tensor->dtype;
  constexpr std::array kOthers{int8, uint8, int16, uint16, int32, uint32, int64, uint64};
  const DType other = *std::ranges::find_if(kOthers, [&](DType candidate) {
    return candidate != dtype && candidate.bits() == dtype.bits();
  });
  slice.tensor = &twin_of(kernel, slice, other);
  // Reading it unwritten would break a second rule.
  if (slice.space() == Space::Local)
    kernel.emit({{"zero", whole(*slice.tensor)}, "", operation.team});
  return fmt::format("`{}` is {}", slice.tensor->name, to_string(other));
}

std::optional<std::string> add_step(Kernel& kernel, Operation& operation, bool at_run_time) {
  Slice& slice = *kernel.choices.pick(operation.slices());
  Range& range = slice.ranges[kernel.choices.below(slice.ranges.size())];
  if (range.extent < 2) return std::nullopt;
  range.step = number(kernel, 2, at_run_time);
  return fmt::format("in `{}`", slice.tensor->name);
}

struct OperationRule {
  Rule rule;
  Breaker breaker;
  /// How often it is tried, against the others.
  int weight;
};

const std::vector<OperationRule>& operation_rules() {
  static const std::vector<OperationRule> kRules{
      {{"slice out of range", {Code::Fault}}, leave_tensor, 5},
      {{"overlap", {Code::Fault, Code::Simulation}, true, "overlaps"}, overlap, 6},
      {{"threads missing", {Code::Fault, Code::Simulation}}, leave_threads_out, 2},
      {{"operands differ", {Code::Fault, Code::Simulation}, true, "differ"}, vary_operand, 4},
      {{"unwritten source", {Code::Fault, Code::Simulation}}, read_unwritten, 3},
      {{"loop step", {Code::Fault}}, step_below_one, 1},
      {{"unequal shapes", {Code::Fault}}, shorten, 2},
      {{"unequal dtypes", {}}, change_dtype, 2},
      {{"stepped slice", {}}, add_step, 1}};
  return kRules;
}

/// In the order of StepRule.
const std::vector<Rule>& step_rules() {
  static const std::vector<Rule> kRules{{"foreign element", {Code::Fault}},
                                        {"missing barrier", {Code::Simulation}, false},
                                        {"missing wait", {Code::Simulation}, false}};
  return kRules;
}

const OperationRule& any_rule(Choices& choices) {
  std::vector<const OperationRule*> weighted;
  for (const OperationRule& rule : operation_rules())
    weighted.insert(weighted.end(), rule.weight, &rule);
  return *choices.pick(weighted);
}

}  // namespace

std::vector<std::string_view> rule_names() {
  std::vector<std::string_view> names;
  for (const OperationRule& each : operation_rules()) names.push_back(each.rule.name);
  for (const Rule& rule : step_rules()) names.push_back(rule.name);
  return names;
}

void plant(Kernel& kernel, StepRule rule, std::string lowering, int line) {
  kernel.record({.rule = &step_rules()[static_cast<std::size_t>(rule)],
                 .lowering = std::move(lowering),
                 .line = line});
}

bool omits_wait(Kernel& kernel, const std::string& lowering) {
  if (!kernel.wants_plant || !kernel.choices.one_in(5)) return false;
  plant(kernel, StepRule::MissingWait, lowering);
  return true;
}

void perform(Kernel& kernel, Operation operation) {
  std::string label = operation.lowering;
  if (is_reduction(operation.name)) label += " reduction";
  if (label == "tma") label += operation.destination.space() == Space::Global ? " store" : " load";
  operation.destination.tensor->memory->writer = label;
  // A lowering counts as exercised only where it is forced, since another may come before it.
  if (!kernel.choices.one_in(4)) {
    operation.options.push_back(fmt::format(R"(dispatch="{}")", operation.lowering));
    kernel.note("lowering " + label);
  }

  std::optional<Plant> planted;
  for (int tries = 0; kernel.wants_plant && !planted && tries < 8; ++tries) {
    const OperationRule& rule = any_rule(kernel.choices);
    const bool at_run_time = !kernel.choices.one_in(3);
    Operation broken = operation;
    if (const std::optional<std::string> how = rule.breaker(kernel, broken, at_run_time)) {
      operation = std::move(broken);
      planted = {&rule.rule, label, *how};
    }
  }
  kernel.sync();
  const int line = kernel.emit(operation);
  kernel.touch_memory();
  if (!planted) return;
  // A loop's fault is on its own line, just above.
  planted->line = planted->rule->name == "loop step" ? line - 1 : line;
  kernel.record(*std::move(planted));
}

}  // namespace flatir::fuzz::tiles
