#include <flatir/tests/fuzz/tiles/arithmetic.h>
#include <flatir/tests/fuzz/tiles/steps.h>

#include <fmt/ranges.h>

#include <algorithm>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

struct Digit {
  int extent;
  /// How far it moves among the threads of the scope; 0 if it moves among registers.
  int threads = 0;
};

/// Which threads of a scope own each element of a matrix.
struct Ownership {
  /// The digits of the rows and of the columns, most significant first.
  std::array<std::vector<Digit>, 2> dimensions;
  std::vector<Digit> replicas;

  [[nodiscard]] Shape shape() const {
    Shape extents{1, 1};
    for (std::size_t axis = 0; axis < 2; ++axis) {
      for (const Digit& digit : dimensions[axis]) extents[axis] *= digit.extent;
    }
    return extents;
  }

  /// The first of the element's owners.
  [[nodiscard]] int owner(std::array<int, 2> element) const {
    int thread = 0;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      for (auto digit = dimensions[axis].rbegin(); digit != dimensions[axis].rend(); ++digit) {
        thread += element[axis] % digit->extent * digit->threads;
        element[axis] /= digit->extent;
      }
    }
    return thread;
  }

  /// One element for each row or column, which all the owners of that row or column hold.
  [[nodiscard]] Ownership collapsed(std::size_t axis) const {
    Ownership result = *this;
    for (const Digit& digit : std::exchange(result.dimensions[axis], {})) {
      if (digit.threads != 0) result.replicas.push_back(digit);
    }
    return result;
  }
};

/// Spreads a matrix over exactly the team's threads.
Ownership any_ownership(Choices& choices, const Team& team, bool rows_within_warps) {
  Ownership made;
  const auto insert = [&](std::size_t axis, Digit digit) {
    std::vector<Digit>& digits = made.dimensions[axis];
    digits.insert(digits.begin() + choices.below(digits.size() + 1), digit);
  };
  for (int stride = 1; stride < team.size;) {
    const int left = (stride < 32 ? 32 : team.size) / stride;
    int extent = choices.pick({left, 2, 4, 8});
    if (left % extent != 0) extent = left;
    const int where = choices.below(5);
    if (where == 4) {
      made.replicas.push_back({extent, stride});
    } else {
      insert(rows_within_warps && stride >= 32 ? 0 : where % 2, {extent, stride});
    }
    stride *= extent;
  }
  if (choices.one_in(3)) insert(0, {2});
  const int run = choices.pick({1, 2, 2, 3, 4, 8});
  if (choices.one_in(3)) {
    insert(1, {run});
  } else {
    made.dimensions[1].push_back({run});
  }
  if (made.shape()[1] == 1) made.dimensions[1].push_back({2});
  return made;
}

/// Spells a layout with one of the sets of axes that the scope has, and with the registers in
/// row-major order or its reverse.
std::string layout_text(Choices& choices, const Team& team, const Ownership& ownership) {
  const bool linear = team.scope != Scope::Warp && choices.one_in(2);
  const bool in_warpgroup = team.scope == Scope::Warpgroup;
  const auto thread_stride = [&](int stride) {
    if (linear) return fmt::format("{} @ {}", stride, in_warpgroup ? "tid_in_wg" : "tx");
    if (stride < 32) return fmt::format("{} @ laneid", stride);
    return fmt::format("{} @ {}", stride / 32, in_warpgroup ? "wid_in_wg" : "warpid");
  };
  const auto digits_text = [&](const std::vector<Digit>& digits, bool reversed) {
    Shape extents;
    for (const Digit& digit : digits) extents.push_back(digit.extent);
    std::vector<std::string> strides(digits.size());
    int registers = 1;
    for (std::size_t i = 0; i < digits.size(); ++i) {
      const std::size_t at = reversed ? i : digits.size() - 1 - i;
      strides[at] = digits[at].threads != 0
                        ? thread_stride(digits[at].threads)
                        : std::to_string(std::exchange(registers, registers * digits[at].extent));
    }
    return fmt::format("[{} : {}]", tuple_text(extents), tuple_text(strides));
  };
  std::vector<Digit> digits = ownership.dimensions[0];
  digits.insert(digits.end(), ownership.dimensions[1].begin(), ownership.dimensions[1].end());
  if (digits.empty()) digits.push_back({1});
  return fmt::format(
      "TileLayout(S{}{})", digits_text(digits, choices.one_in(4)),
      ownership.replicas.empty() ? "" : " + R" + digits_text(ownership.replicas, false));
}

/// A slice with these owners: all of a new fragment, or one half of it.
Slice fragment_slice(Kernel& kernel, const Team& team, DType dtype, Ownership ownership) {
  Choices& choices = kernel.choices;
  const Shape shape = ownership.shape();
  const bool halved = choices.one_in(3);
  const int axis = choices.below(2);
  if (halved) ownership.dimensions[axis].insert(ownership.dimensions[axis].begin(), {2});
  Slice slice = whole(
      fragment(kernel, team, dtype, ownership.shape(), layout_text(choices, team, ownership)));
  if (halved) {
    slice.ranges[axis] = {.extent = shape[axis], .grain = shape[axis]};
    const int start = shape[axis] * choices.below(2);
    shift(kernel, slice.ranges[axis].start, start, choices.one_in(6), shape[axis]);
  }
  return slice;
}

Team fragment_team(Kernel& kernel) { return kernel.team(kernel.any_scope(Scope::Warp), 2); }

}  // namespace

void elementwise_in_fragments(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Team team = fragment_team(kernel);
  const Ownership ownership = any_ownership(choices, team, false);
  Operation operation{{}, "fragment", team, /*clip=*/choices.one_in(6)};
  if (operation.clip) operation.padding = choices.below(2);
  const auto in_memory = [&](DType dtype, const Shape& shape, bool written) {
    const Space space = any_memory(choices);
    return place(kernel, team,
                 {.space = space,
                  .dtype = dtype,
                  .shape = shape,
                  .written = written,
                  .clipped = operation.clip && space == Space::Global});
  };

  const bool stores = choices.one_in(2);
  const DType dtype = any_dtype(choices);
  operation.destination = stores ? in_memory(dtype, ownership.shape(), true)
                                 : fragment_slice(kernel, team, dtype, ownership);
  const auto make_source = [&](DType wanted, bool first) {
    const int where = first && stores ? 1 : choices.below(6);
    if (where == 1) return fragment_slice(kernel, team, wanted, ownership);
    if (where == 2) return operation.destination;
    if (where == 3 && !stores) {
      kernel.note("with a broadcast");
      return fragment_slice(kernel, team, wanted, ownership.collapsed(choices.below(2)));
    }
    return in_memory(wanted, broadcast_shape(kernel, ownership.shape()), false);
  };
  choose_elementwise(kernel, operation, make_source, stores);
  perform(kernel, operation);
  offer(kernel, team, operation.destination);
}

void reduction_of_fragment(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Team team = fragment_team(kernel);
  const Ownership ownership = any_ownership(choices, team, true);
  const Slice source = fragment_slice(kernel, team, any_number_dtype(choices), ownership);
  const DType dtype = reduced_dtype(choices, source.tensor->dtype);
  Operation operation{{}, "fragment", team};
  operation.sources = {source};
  if (choices.one_in(2)) {
    operation.destination = fragment_slice(kernel, team, dtype, ownership.collapsed(1));
  } else {
    Shape rows{ownership.shape()[0]};
    if (choices.one_in(2)) rows.push_back(1);
    operation.destination = place(kernel, team, {any_memory(choices), dtype, rows, true});
  }
  if (!choose_reduction(kernel, operation)) return;
  perform(kernel, operation);
  offer(kernel, team, operation.destination);
}

/// All threads store one element, and then one thread reads an element that it owns.
void fragment_elements(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Team team = fragment_team(kernel);
  const Ownership ownership = any_ownership(choices, team, false);
  const Shape shape = ownership.shape();
  const DType dtype = any_dtype(choices);
  const Tensor& held = fragment(kernel, team, dtype, shape, layout_text(choices, team, ownership));
  const Slice shown = place(kernel, team, {.dtype = dtype, .written = true});
  const auto any_element = [&] {
    Slice element = whole(held);
    for (Range& range : element.ranges) {
      const int index = choices.below(range.extent);
      range = {.dropped = true};
      shift(kernel, range.start, index, choices.one_in(3));
    }
    return element;
  };
  const Slice stored = any_element();
  const Slice loaded = choices.one_in(3) ? stored : any_element();
  const Number number = dtype.is_bool() ? Number{"True", 1} : Number{"7", 7};
  const std::vector<Actor> actors = kernel.actors(team);
  if (!predict({"fill", stored, {number}}, actors) || !predict({"copy", shown, {loaded}}, actors))
    return;
  held.memory->writer = shown.tensor->memory->writer = "an element of a fragment";
  kernel.line(text_of(stored) + " = " + number.text, team.headers);

  const std::array element{loaded.ranges[0].start.at({}), loaded.ranges[1].start.at({})};
  int reader = ownership.owner(element);
  if (kernel.wants_plant)
    reader = ownership.owner({choices.below(shape[0]), choices.below(shape[1])});
  const bool foreign = reader != ownership.owner(element);
  for (const Digit& digit : ownership.replicas)
    reader += digit.threads * choices.below(digit.extent);
  std::vector<std::string> headers = team.headers;
  headers.push_back(fmt::format("if {} == {}:", team.member(), reader));
  const int line = kernel.line(text_of(shown) + " = " + text_of(loaded), headers);
  if (foreign) plant(kernel, StepRule::ForeignElement, "fragment", line);
  kernel.note("with an element of a fragment");
}

}  // namespace flatir::fuzz::tiles
