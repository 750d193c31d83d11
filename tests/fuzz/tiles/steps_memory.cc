#include <flatir/tests/fuzz/tiles/arithmetic.h>
#include <flatir/tests/fuzz/tiles/steps.h>

#include <algorithm>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

/// A team, and the spaces that its operands may be in.
struct Setting {
  Team team;
  bool has_locals;
  int most_elements;

  static Setting any(Kernel& kernel) {
    const Scope scope = kernel.any_scope();
    const bool has_locals = scope == Scope::Thread && kernel.choices.one_in(2);
    const Team team = kernel.team(scope, 4, /*may_loop=*/!has_locals);
    return {team, has_locals, scope == Scope::Thread ? 16 : team.size * 4 / team.parts};
  }

  Slice operand(Kernel& kernel, const Operation& operation, DType dtype, const Shape& shape,
                bool written) const {
    Choices& choices = kernel.choices;
    const Space space = has_locals && choices.one_in(2) ? Space::Local : any_memory(choices);
    const bool clipped = operation.clip && space == Space::Global && !choices.one_in(4);
    return place(
        kernel, team,
        {.space = space, .dtype = dtype, .shape = shape, .written = written, .clipped = clipped});
  }
};

/// Halves a slice along an axis, and returns the other half, which lies apart from it.
Slice split(Kernel& kernel, Slice& slice, std::size_t dimension) {
  const auto axis = std::ranges::find_if(
      slice.ranges, [&](const Range& range) { return !range.dropped && dimension-- == 0; });
  axis->extent /= 2;
  Slice other = slice;
  Range& moved = kernel.choices.one_in(2) ? *axis : other.ranges[axis - slice.ranges.begin()];
  shift(kernel, moved.start, moved.extent, kernel.choices.one_in(2));
  kernel.note("with two slices of one tensor");
  return other;
}

/// Hides one extent from the compiler, if all operands have the same shape.
void hide_extent(Kernel& kernel, Operation& operation) {
  const Shape shape = operation.destination.shape();
  const std::vector<Slice*> slices = operation.slices();
  const std::size_t dimension = kernel.choices.below(shape.size());
  const auto differs = [&](const Slice* slice) {
    return slice->shape() != shape || slice->space() == Space::Local;
  };
  if (shape[dimension] == 1 || std::ranges::any_of(slices, differs)) return;
  const std::string parameter = kernel.scalar(shape[dimension]);
  for (Slice* slice : slices) {
    std::size_t seen = 0;
    for (Range& range : slice->ranges) {
      if (!range.dropped && seen++ == dimension) range.extent_parameter = parameter;
    }
  }
  kernel.note("with a run-time extent");
}

}  // namespace

void elementwise_in_memory(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Setting setting = Setting::any(kernel);
  Operation operation{{}, "vec_auto", setting.team, /*clip=*/choices.one_in(5)};
  if (operation.clip) operation.padding = choices.below(2);

  // The first source may be an earlier step's result, or lie in the destination's own tensor.
  std::optional<Slice> first = reread(kernel, setting.most_elements);
  const Shape shape = first ? first->shape() : any_shape(choices, setting.most_elements);
  const DType dtype = first && choices.one_in(2) ? first->tensor->dtype : any_dtype(choices);
  if (first && setting.team.parts == 1 && choices.one_in(3)) {
    operation.destination = *first;
  } else if (!first && choices.one_in(6)) {
    Shape doubled = shape;
    const std::size_t dimension = choices.below(shape.size());
    doubled[dimension] *= 2;
    operation.destination = setting.operand(kernel, operation, dtype, doubled, true);
    first = split(kernel, operation.destination, dimension);
  } else {
    operation.destination = setting.operand(kernel, operation, dtype, shape, true);
  }

  const auto make_source = [&](DType wanted, bool is_first) {
    if (is_first && first) return *first;
    if (choices.one_in(6)) return operation.destination;
    return setting.operand(kernel, operation, wanted, broadcast_shape(kernel, shape), false);
  };
  choose_elementwise(kernel, operation, make_source, first.has_value());
  if (choices.one_in(6)) hide_extent(kernel, operation);
  perform(kernel, operation);
  offer(kernel, setting.team, operation.destination);
}

void reduction_in_memory(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Setting setting = Setting::any(kernel);
  Operation operation{{}, "memory", setting.team};

  std::optional<Slice> source = reread(kernel, setting.most_elements);
  // With a last extent of 1, the docs leave open which dimension is reduced.
  if (!source || source->shape().back() == 1 || source->tensor->dtype.is_bool()) {
    Shape shape = any_shape(choices, setting.most_elements);
    shape.back() = std::max(shape.back(), 2);
    source = setting.operand(kernel, operation, any_number_dtype(choices), shape, false);
  }
  Shape rows = source->shape();
  rows.pop_back();
  if (choices.one_in(2)) rows.push_back(1);
  const DType dtype = reduced_dtype(choices, source->tensor->dtype);
  operation.sources = {*source};

  const bool loops =
      !setting.team.headers.empty() && setting.team.headers.back().starts_with("for");
  if (setting.team.scope == Scope::Warp && size_of(rows) == 1 && !loops && choices.one_in(2)) {
    // Every lane has the result in a scalar of its own, and one of them shows it.
    const Slice shown = place(kernel, setting.team, {.dtype = dtype, .written = true});
    Memory& memory = kernel.memory(Space::Local, dtype, 1, setting.team.parts);
    const Value one = Value::from_integer(dtype, 1);
    std::ranges::fill(memory.cells, Cell{one, one});
    const Tensor& scalar = kernel.keep({kernel.name("mine"), &memory, dtype, {1}});
    kernel.line(fmt::format(R"({} = T.alloc_local((1,), "{}"))", scalar.name, to_string(dtype)));
    kernel.line(scalar.name + "[0] = 1");
    operation.destination = whole(scalar);
    if (!choose_reduction(kernel, operation)) return;
    perform(kernel, operation);
    Operation show{{"copy", shown, {operation.destination}}, "", setting.team};
    show.team.headers.push_back(fmt::format("if thread % 32 == {}:", choices.below(32)));
    show.team.scope = Scope::Thread;
    shown.tensor->memory->writer = memory.writer;
    if (predict(show, kernel.actors(show.team))) kernel.emit(show);
    kernel.note("with a reduction into a local scalar");
    return;
  }

  operation.destination = setting.operand(kernel, operation, dtype, rows, true);
  if (!choose_reduction(kernel, operation)) return;
  perform(kernel, operation);
  offer(kernel, setting.team, operation.destination);
}

/// A thread or a warp writes what another then reads.
void hand_over(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Scope scope = choices.pick({Scope::Thread, Scope::Warp});
  const int size = scope == Scope::Warp ? 32 : 1;
  const bool within_warp = scope == Scope::Thread && choices.one_in(2);
  const auto team_of = [&](int group) {
    return Team{.scope = scope,
                .size = size,
                .headers = {fmt::format("if thread // {} == {}:", size, group)}};
  };
  const int groups = within_warp ? 32 : kernel.threads / size;
  const int first = choices.below(groups);
  const Team producer = team_of(first);
  const Team consumer = team_of((first + 1 + choices.below(groups - 1)) % groups);

  const DType dtype = any_dtype(choices);
  const Shape shape = any_shape(choices, producer.size * 8);
  const Slice from = place(kernel, producer, {.dtype = dtype, .shape = shape});
  const Slice between = place(kernel, producer, {any_memory(choices), dtype, shape, true});
  const Slice to = place(kernel, consumer, {.dtype = dtype, .shape = shape, .written = true});
  const Operation produce{{"copy", between, {from}}, "vec_auto", producer};
  const Operation consume{{"copy", to, {between}}, "vec_auto", consumer};
  if (!predict(produce, kernel.actors(producer)) || !predict(consume, kernel.actors(consumer)))
    return;

  const bool forgets = kernel.wants_plant;
  if (forgets) plant(kernel, StepRule::MissingBarrier, "vec_auto");
  perform(kernel, produce);
  if (forgets || within_warp) kernel.forget_barrier();
  if (!forgets && within_warp) kernel.line("T.cuda.warp_sync()");
  perform(kernel, consume);
  offer(kernel, consumer, to);
}

}  // namespace flatir::fuzz::tiles
