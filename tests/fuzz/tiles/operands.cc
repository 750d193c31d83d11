#include <flatir/tests/fuzz/tiles/operands.h>

#include <fmt/ranges.h>

#include <algorithm>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

int round_up(int number, int multiple) { return (number + multiple - 1) / multiple * multiple; }

enum class Direction : std::uint8_t { Load, Store };

/// A new parameter with a copy of the tensor for each holder. To load, it starts with what the
/// tensor holds now; to store, it must end with that.
const Tensor& mirror_parameter(Kernel& kernel, const Team& holders, const Tensor& tensor,
                               Direction direction) {
  Shape shape = tensor.shape;
  shape.insert(shape.begin(), {kernel.blocks, holders.parts});
  const std::vector<Cell>& cells = tensor.memory->cells;
  Memory& memory = kernel.memory(Space::Global, cells[0].low.type, static_cast<int>(cells.size()));
  if (direction == Direction::Load) memory.cells = cells;
  const Tensor& parameter =
      kernel.declare({.memory = &memory, .dtype = tensor.dtype, .shape = shape});
  memory.cells = cells;
  memory.writer = tensor.memory->writer;
  return parameter;
}

/// Moves all of a shared or local tensor from or to a new parameter. Plain loops move some, so that
/// a lowering's mistake about a layout cannot cancel out.
void mirror(Kernel& kernel, const Team& holders, const Tensor& tensor, Direction direction) {
  const Tensor& parameter = mirror_parameter(kernel, holders, tensor, direction);
  const bool is_fragment = tensor.memory->space == Space::Local && holders.size > 1;
  if (is_fragment || (holders.size > 1 && kernel.choices.one_in(4))) {
    Slice outside = whole(parameter);
    outside.ranges[0] = {.start = {.terms = "block"}, .dropped = true};
    outside.ranges[1] = {.start = {.terms = holders.part}, .dropped = true};
    Slice inside = whole(tensor);
    if (direction == Direction::Store) std::swap(inside, outside);
    kernel.emit({{"copy", inside, {outside}}, "", holders});
    return;
  }
  std::vector<std::string> digits;
  int stride = size_of(tensor.shape);
  for (const int extent : tensor.shape)
    digits.push_back(fmt::format("i // {} % {}", stride /= extent, extent));
  std::string inside = fmt::format("{}[{}]", tensor.name, fmt::join(digits, ", "));
  std::string outside =
      fmt::format("{}[block, {}, {}]", parameter.name, holders.part, fmt::join(digits, ", "));
  if (direction == Direction::Store) std::swap(inside, outside);
  std::vector<std::string> headers = holders.headers;
  headers.push_back(fmt::format("for i in T.serial({}, {}, step={}, unroll=False):  # {}",
                                holders.size > 1 ? "thread" : "0", size_of(tensor.shape),
                                holders.size, parameter.name));
  kernel.line(inside + " = " + outside, headers);
}

/// Fills the tensor now, and shows it at the end if it is written, and now and then if it is not.
void watch(Kernel& kernel, const Team& team, const Tensor& tensor) {
  const bool shared = tensor.memory->space == Space::Shared;
  const Team holders = shared ? kernel.whole_block() : team;
  mirror(kernel, holders, tensor, Direction::Load);
  if (shared) kernel.touch_memory();
  kernel.at_end([&kernel, &tensor, holders, shared] {
    if (tensor.memory->writer.empty() && !kernel.choices.one_in(4)) return;
    if (shared) kernel.sync();
    mirror(kernel, holders, tensor, Direction::Store);
  });
}

/// Column-major, or row-major with a gap after each row.
std::string strided_layout(Choices& choices, const Shape& shape) {
  const bool by_columns = choices.one_in(2);
  Shape strides(shape.size());
  int stride = 1;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const std::size_t axis = by_columns ? i : shape.size() - 1 - i;
    strides[axis] = stride;
    stride = (stride * shape[axis]) + (i == 0 && shape[axis] >= 4 ? choices.below(2) : 0);
  }
  return fmt::format("layout=TileLayout(S[{} : {}])", tuple_text(shape), tuple_text(strides));
}

enum class View : std::uint8_t { None, Offset, Reshaped, OtherDType };

/// Declares `tensor` as a view of another one, which it returns.
const Tensor& declare_under(Kernel& kernel, Tensor& tensor, View view, int grain) {
  Choices& choices = kernel.choices;
  Tensor root{.memory = tensor.memory, .dtype = tensor.dtype, .shape = {tensor.memory->size}};
  if (view == View::Reshaped && choices.one_in(2))
    root.shape.assign(tensor.shape.rbegin(), tensor.shape.rend());
  if (view == View::OtherDType) {
    const int row_bytes = tensor.shape.back() * tensor.dtype.bytes();
    root.dtype = choices.pick({uint8, int16, int32, uint64});
    if (row_bytes % root.dtype.bytes() != 0) root.dtype = int8;
    root.shape = tensor.shape;
    root.shape.back() = row_bytes / root.dtype.bytes();
  }
  const Tensor& declared = kernel.declare(root);
  const Space space = tensor.memory->space;
  std::string text;
  if (view == View::Offset) {
    const std::string offset =
        choices.one_in(3) ? fmt::format("{} * {}", kernel.scalar(tensor.offset / grain), grain)
                          : std::to_string(tensor.offset);
    text = fmt::format(R"(T.decl_buffer({}, "{}", data={}.data, elem_offset={}{}))",
                       tuple_text(tensor.shape), to_string(tensor.dtype), declared.name, offset,
                       space == Space::Global   ? ""
                       : space == Space::Shared ? R"(, scope="shared")"
                                                : R"(, scope="local")");
    kernel.note("with a view at an offset");
  } else if (view == View::Reshaped) {
    text = fmt::format("{}.view({})", declared.name, fmt::join(tensor.shape, ", "));
    kernel.note("with a reshaped view");
  } else {
    text = fmt::format(R"({}.view("{}"))", declared.name, to_string(tensor.dtype));
    kernel.note("with a view as another dtype");
  }
  tensor.name = kernel.name("v");
  if (space == Space::Global) {
    kernel.host_line(tensor.name + " = " + text);
  } else {
    kernel.line(tensor.name + " = " + text);
  }
  return declared;
}

/// A tensor of this shape: an allocation in some layout, or a view of one.
const Tensor& make_tensor(Kernel& kernel, const Team& team, const Request& request,
                          const Shape& shape, std::optional<int> swizzle) {
  Choices& choices = kernel.choices;
  const bool global = request.space == Space::Global;
  Tensor tensor{.dtype = request.dtype, .shape = shape};
  if (swizzle) {
    tensor.layout = fmt::format("swizzle={}", *swizzle);
    kernel.note(fmt::format("swizzle {}", *swizzle));
  } else if (!global && request.grains.empty() && choices.one_in(5)) {
    tensor.layout = strided_layout(choices, shape);
  }
  View view = View::None;
  if (tensor.layout.empty() && choices.one_in(3))
    view = choices.pick({View::Offset, View::Reshaped, View::OtherDType});
  if (view == View::OtherDType && (tensor.dtype.is_bool() || request.space == Space::Local))
    view = View::Reshaped;

  const int grain = request.grains.empty() ? 1 : request.grains.back();
  // TMA needs more alignment in shared memory than a row's grain shows.
  const int offset_grain = global || request.grains.empty() ? grain : 128 / tensor.dtype.bytes();
  if (view == View::Offset) tensor.offset = offset_grain * choices.pick({1, 2, 3, 4, 8});
  const int size = size_of(shape) + tensor.offset + (view == View::Offset ? choices.below(3) : 0);
  tensor.memory =
      &kernel.memory(request.space, tensor.dtype, size,
                     request.space == Space::Local ? team.parts : 1, request.whole_numbers);
  if (view != View::None) {
    const Tensor& root = declare_under(kernel, tensor, view, offset_grain);
    if (!global) watch(kernel, team, root);
    return kernel.keep(tensor);
  }
  std::vector<std::string> extents;
  if (global && choices.one_in(5)) {
    for (const int extent : shape) extents.push_back(std::to_string(extent));
    const std::size_t axis = choices.below(shape.size());
    extents[axis] = kernel.shape_symbol(axis + 1 == shape.size() ? grain : 1);
    kernel.note("with a shape symbol");
  }
  const Tensor& declared = kernel.declare(tensor, extents);
  if (!global) watch(kernel, team, declared);
  return declared;
}

/// The request's dimensions, among which may be some that the slice only indexes.
std::vector<Range> ranges_for(Choices& choices, const Request& request) {
  std::vector<Range> ranges;
  for (std::size_t axis = 0; axis < request.shape.size(); ++axis) {
    ranges.push_back({.extent = request.shape[axis],
                      .grain = request.grains.empty() ? 1 : request.grains[axis]});
  }
  if (ranges.empty() || (request.whole_rows && ranges.size() == 1) ||
      (ranges.size() < 5 && choices.one_in(3))) {
    const int where = request.grains.empty() ? choices.below(ranges.size() + 1) : 0;
    ranges.insert(ranges.begin() + where, {.dropped = true});
  }
  return ranges;
}

/// Cuts edges off a tensor, but leaves some of the first actor's slice inside.
void crop(Choices& choices, std::vector<Range>& ranges, Shape& shape, bool only_ends) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Range& range = ranges[axis];
    const int start = range.start.at({});
    const int inside =
        start + (range.grain * choices.below(round_up(range.extent, range.grain) / range.grain));
    if (!choices.one_in(3))
      shape[axis] =
          inside + (range.grain * (1 + choices.below((shape[axis] - inside) / range.grain)));
    if (!only_ends && choices.one_in(3)) {
      range.start.literal -= inside;
      shape[axis] -= inside;
    }
  }
}

/// Overwrites a corner of the slice's tensor with what an earlier step wrote.
void feed(Kernel& kernel, Slice target) {
  Slice source = kernel.latest.value();
  const auto longest = [](Slice& slice) {
    for (Range& range : slice.ranges) range.dropped = true;
    return std::ranges::max_element(slice.ranges, {}, &Range::extent);
  };
  const auto to = longest(target);
  const auto from = longest(source);
  const int length = std::min(to->extent, from->extent);
  for (Slice* slice : {&target, &source}) {
    for (Range& range : slice->ranges) range.extent = 1;
  }
  to->extent = from->extent = length;
  to->dropped = from->dropped = false;
  const Operation cast{{"cast", target, {source}}, "", kernel.whole_block()};
  if (!predict(cast, kernel.actors(cast.team))) return;
  target.tensor->memory->writer = "a cast between steps";
  kernel.sync();
  kernel.emit(cast);
  kernel.touch_memory();
  kernel.note("with a chain of steps");
}

}  // namespace

DType any_dtype(Choices& choices) {
  if (!choices.one_in(2)) return choices.pick({float32, float16, int32, bfloat16});
  return choices.pick({int8, int16, int64, uint8, uint16, uint32, uint64, float64, float8_e4m3fn,
                       float8_e5m2, boolean});
}

DType any_number_dtype(Choices& choices) {
  const DType dtype = any_dtype(choices);
  return dtype.is_bool() ? int8 : dtype;
}

Space any_memory(Choices& choices) { return choices.pick({Space::Global, Space::Shared}); }

Shape any_shape(Choices& choices, int most_elements) {
  Shape shape;
  for (int rank = choices.pick({1, 2, 2, 2, 3}); rank > 0; --rank) {
    const int extent = !shape.empty() && choices.one_in(3)
                           ? shape.back()
                           : choices.pick({2, 1, 3, 4, 4, 5, 7, 8, 8, 12, 16, 33, 64, 130});
    shape.push_back(std::min(extent, most_elements / size_of(shape)));
  }
  return shape;
}

int strip_of(int swizzle, DType dtype) { return (16 << swizzle) / dtype.bytes(); }

void shift(Kernel& kernel, Index& index, int amount, bool at_run_time, int grain) {
  if (!at_run_time) {
    index.literal += amount;
    return;
  }
  const std::string parameter = kernel.scalar(amount / grain);
  index.add_term(grain == 1 ? parameter : fmt::format("{} * {}", parameter, grain));
  index.parameters += amount;
  kernel.note("with a run-time offset");
}

Slice place(Kernel& kernel, const Team& team, const Request& request) {
  Choices& choices = kernel.choices;
  std::vector<Range> ranges = ranges_for(choices, request);
  const std::size_t free_axes = ranges.size() - (request.whole_rows ? 1 : 0);
  const bool local = request.space == Space::Local;
  const bool by_part = team.parts > 1 && !local && (request.written || !choices.one_in(4));
  const bool by_block = kernel.blocks > 1 && request.space == Space::Global &&
                        (request.written || !choices.one_in(4));
  const std::size_t part_axis = choices.below(free_axes);
  const std::size_t block_axis = choices.below(free_axes);

  Shape shape;
  for (Range& range : ranges) {
    const std::size_t axis = shape.size();
    const int grain = range.grain;
    int edge = round_up(range.extent, grain);
    if (by_part && axis == part_axis) {
      range.start.per_part = edge;
      range.start.add_term(fmt::format("{} * {}", team.part, edge));
      edge *= team.parts;
    }
    if (axis < free_axes) {
      // Margins of 4 keep the alignment that wide vectors need.
      const int unit = grain == 1 && range.extent % 4 == 0 && !local ? choices.pick({1, 4}) : grain;
      const int before = unit * choices.pick({0, 0, 1, grain == 1 ? 2 : 1});
      shift(kernel, range.start, before, choices.one_in(5), unit);
      edge += before + (unit * choices.below(2));
    }
    if (by_block && axis == block_axis) {
      range.start.per_block = edge;
      range.start.add_term(fmt::format("block * {}", edge));
      edge *= kernel.blocks;
    }
    shape.push_back(edge);
  }
  if (request.clipped) {
    crop(choices, ranges, shape, request.starts_inside);
    kernel.note("with clipping");
  }

  std::optional<int> swizzle = request.swizzle;
  if (request.space == Space::Shared && request.grains.empty() && shape.size() > 1 &&
      size_of(shape) / shape.back() < 64 && choices.one_in(3)) {
    swizzle = choices.below(4);
  }
  if (swizzle) {
    shape.back() = round_up(shape.back(), strip_of(*swizzle, request.dtype));
    shape[shape.size() - 2] = round_up(shape[shape.size() - 2], 8);
  }
  const Slice slice{&make_tensor(kernel, team, request, shape, swizzle), ranges};

  const bool is_blocks_own = request.space == Space::Shared || by_block || kernel.blocks == 1;
  if (kernel.latest && is_blocks_own && !local && !request.written && !request.clipped &&
      !request.whole_numbers && choices.one_in(2)) {
    Slice first_part = slice;
    for (Range& range : first_part.ranges) {
      range.start = {.literal = range.start.at({}), .per_block = range.start.per_block};
      if (range.start.per_block != 0)
        range.start.terms = fmt::format("block * {}", range.start.per_block);
    }
    feed(kernel, first_part);
  }
  return slice;
}

const Tensor& fragment(Kernel& kernel, const Team& team, DType dtype, const Shape& shape,
                       const std::string& layout, bool whole_numbers) {
  Memory& memory = kernel.memory(Space::Local, dtype, size_of(shape), team.parts, whole_numbers);
  const Tensor& tensor = kernel.declare(
      {.memory = &memory, .dtype = dtype, .shape = shape, .layout = "layout=" + layout});
  watch(kernel, team, tensor);
  return tensor;
}

const Tensor& row_fragment(Kernel& kernel, const Team& team, DType dtype, int columns,
                           bool whole_numbers) {
  const Shape shape{team.size, columns};
  const std::string layout =
      fmt::format("TileLayout(S[{} : (1 @ tid_in_wg, 1)])", tuple_text(shape));
  if (!kernel.choices.one_in(2)) return fragment(kernel, team, dtype, shape, layout, whole_numbers);

  Memory& memory = kernel.memory(Space::Local, dtype, size_of(shape), team.parts, whole_numbers);
  const std::string array =
      kernel.declare({.memory = &memory, .dtype = dtype, .shape = {columns}}).name;
  const Tensor& view =
      kernel.keep({kernel.name("v"), &memory, dtype, shape, 0, "layout=" + layout});
  kernel.line(
      fmt::format("{} = {}.view({}, {})", view.name, array, fmt::join(shape, ", "), view.layout));
  const auto move_row = [&kernel, &view, team, array](Direction direction) {
    std::string inside = array;
    std::string outside =
        fmt::format("{}[block, {}, {}, :]", mirror_parameter(kernel, team, view, direction).name,
                    team.part, team.member());
    if (direction == Direction::Store) std::swap(inside, outside);
    kernel.line(fmt::format("Tx.copy({}, {})", inside, outside), team.headers);
  };
  move_row(Direction::Load);
  kernel.at_end([move_row] { move_row(Direction::Store); });
  kernel.note("with a thread's array viewed as a fragment");
  return view;
}

std::optional<Slice> reread(Kernel& kernel, int most_elements) {
  Choices& choices = kernel.choices;
  if (!kernel.latest || choices.one_in(3)) return std::nullopt;
  Slice slice = *kernel.latest;
  for (auto range = slice.ranges.rbegin(); range != slice.ranges.rend(); ++range) {
    const int room = range->extent;
    range->extent = std::min(choices.one_in(3) ? 1 + choices.below(room) : room, most_elements);
    most_elements /= range->extent;
    range->start.literal += choices.below(room - range->extent + 1);
    range->dropped = range->extent == 1 && range != slice.ranges.rbegin() && !choices.one_in(3);
  }
  kernel.note("with a chain of steps");
  return slice;
}

void offer(Kernel& kernel, const Team& team, Slice written) {
  if (written.tensor->memory->approximate) kernel.latest.reset();
  const Space space = written.space();
  if (written.tensor->memory->approximate || space == Space::Local || space == Space::Tmem) return;
  for (std::size_t axis = 0; axis < written.ranges.size(); ++axis) {
    Range& range = written.ranges[axis];
    const Index start = range.start;
    range = {.start = {.literal = start.at({}), .per_block = start.per_block},
             .extent = range.extent + (start.per_part * (team.parts - 1))};
    if (start.per_block != 0) range.start.terms = fmt::format("block * {}", start.per_block);
    const int end = range.start.at({kernel.blocks - 1}) + range.extent;
    // A clipped slice cannot be read again without clipping.
    if (range.start.literal < 0 || end > written.tensor->shape[axis]) return;
  }
  kernel.latest = std::move(written);
}

}  // namespace flatir::fuzz::tiles
