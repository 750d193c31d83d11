// The rules that every tile operation keeps, whatever its lowering: slices lie within their
// tensors, a source is the destination or lies apart from it, and the threads of the scope act as
// one.

#include <flatir/ir/script.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/tile/element_function.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>
#include <unordered_set>

namespace flatir::passes {

using namespace ir;

namespace {

/// Larger views are compared only under `--check`.
constexpr std::size_t kMaxListedElements = 1 << 16;

std::string overlap_fault(const Slice& source, const Slice& dst) {
  return source.tensor.is(dst.tensor)
             ? fmt::format("a source overlaps the destination in `{}`, and is not the same slice",
                           dst.name())
             : fmt::format(
                   "the source in `{}` overlaps the destination in `{}`, and is not the "
                   "same slice",
                   source.name(), dst.name());
}

/// The size of an element in half bytes, which is whole for every dtype.
int nibbles_of(const Slice& slice) { return slice.dtype().total_bits() / 4; }

class Rules {
 public:
  /// The destination comes first.
  Rules(Tile& tile, std::vector<Slice> slices)
      : tile_(tile),
        out_(tile.out),
        checks_(out_, tile.facts),
        slices_(std::move(slices)),
        dst_(slices_.front()),
        function_(ElementFunction::of(tile.call)) {}

  /// `read` are the sources that the operation does not ignore.
  Result<> run(std::span<const Slice> read) {
    if (tile_.kernel().checks) {
      TRY(annotate_uniform());
      for (const Slice& slice : slices_) require_within(slice);
    }
    for (const Slice& source : read) {
      if (!may_meet(source)) continue;
      const bool one_tensor = source.tensor.is(dst_.tensor);
      const std::optional<bool> overlaps =
          one_tensor ? boxes_overlap(source) : elements_overlap(source);
      if (overlaps == true) return refuse("{}", overlap_fault(source, dst_));
      if (overlaps || !tile_.kernel().checks) continue;
      one_tensor ? require_boxes_apart(source)
                 : annotate_elements(source, TRY(tile_.thread()), is_one_to_one(source));
    }
    if (!function_) return {};
    for (const Var tensor : function_->tensors()) TRY(require_apart_from_all_of(tensor));
    return {};
  }

 private:
  Expr wide(const Operand& number) { return out_.convert(number, int64); }

  // ---- Bounds ----

  void require_within(const Slice& slice) {
    Expr empty = out_.expr(false);
    for (const Expr extent : slice.extents) empty = empty || extent <= 0;
    for (std::size_t axis = 0; axis < slice.begins.size(); ++axis) {
      if (slice.is_clamped(axis)) {
        checks_.require(
            empty || slice.edge(axis) > 0,
            fmt::format("`{}` has no element to clamp to on its axis {}", slice.name(), axis));
      } else if (!slice.clipped) {
        const Expr begin = wide(slice.begins[axis]);
        const Expr last_begin = wide(slice.edge(axis)) - wide(slice.extent(axis));
        checks_.require(empty || (begin >= 0 && begin <= last_begin),
                        leaves_tensor(slice.tensor, axis));
      }
    }
  }

  // ---- Overlap ----

  /// False where the tensors as a whole lie apart.
  bool may_meet(const Slice& source) {
    const MemoryScope read = source.type().scope();
    const MemoryScope written = dst_.type().scope();
    if ((read != written && !(is_shared(read) && is_shared(written))) ||
        !tile_.facts.may_alias(source.tensor, dst_.tensor)) {
      return false;
    }
    // Tensor memory has no pointers, so two tensors there cannot be compared.
    if (read == MemoryScope::Tmem) return source.tensor.is(dst_.tensor);
    const Origin a = tile_.facts.origin(source.tensor);
    const Origin b = tile_.facts.origin(dst_.tensor);
    const auto ends_before = [&](const Slice& slice, const Origin& own, const Origin& other) {
      return own.offset.max + tile_.facts.range(bytes_of(slice)).max <= other.offset.min;
    };
    return !a.root || !b.root || !a.root->is(*b.root) ||
           !(ends_before(source, a, b) || ends_before(dst_, b, a));
  }

  /// A function may read any element of a tensor that it indexes, and in any order.
  Result<> require_apart_from_all_of(Var tensor) {
    Slice whole = TRY(tile_.slice(out_.region(tensor)));
    whole.bounds.clear();
    if (!may_meet(whole)) return {};
    if (tensor.is(dst_.tensor) || have_one_root(whole)) {
      return refuse(
          "the function reads `{}`, which may overlap the destination; pass a slice of "
          "it as a source",
          tensor.name());
    }
    if (tile_.kernel().checks) annotate_elements(whole, TRY(tile_.thread()), /*in_place=*/false);
    return {};
  }

  bool have_one_root(const Slice& source) {
    const std::optional<Var> root = tile_.facts.origin(source.tensor).root;
    const std::optional<Var> other = tile_.facts.origin(dst_.tensor).root;
    return root && other && root->is(*other);
  }

  Expr bytes_of(const Slice& slice) {
    const Expr span = wide(Addressing(out_, tile_.facts).span(slice.type()));
    return slice.dtype().is_packed() ? ceildiv(span, slice.dtype().elements_in(1))
                                     : span * slice.dtype().bytes();
  }

  /// For two slices of one tensor: true if they are certain to overlap in part, given that they are
  /// not empty. `std::nullopt` if that cannot be told.
  std::optional<bool> boxes_overlap(const Slice& source) {
    bool differs = false;
    for (std::size_t axis = 0; axis < source.begins.size(); ++axis) {
      const auto shift = tile_.simplify(source.begins[axis] - dst_.begins[axis]).as_int();
      const std::optional<std::int64_t> read = source.extent(axis).as_int();
      const std::optional<std::int64_t> written = dst_.extent(axis).as_int();
      if (!shift || *shift >= written.value_or(1) || -*shift >= read.value_or(1))
        return std::nullopt;
      differs = differs || *shift != 0 || read != written;
    }
    return differs ? std::optional(true) : std::nullopt;
  }

  void require_boxes_apart(const Slice& source) {
    Expr equal = out_.expr(true);
    Expr apart = out_.expr(false);
    for (std::size_t axis = 0; axis < source.begins.size(); ++axis) {
      const Expr read = wide(source.begins[axis]);
      const Expr written = wide(dst_.begins[axis]);
      const Expr read_extent = wide(source.extent(axis));
      const Expr written_extent = wide(dst_.extent(axis));
      const Expr end = min(read + read_extent, written + written_extent);
      equal = equal && read == written && read_extent == written_extent;
      apart = apart || max(max(read, written), 0) >= min(end, source.edge(axis));
    }
    checks_.require(equal || apart, overlap_fault(source, dst_));
  }

  /// The nibble of its allocation at which each element starts, if all of that is constant.
  std::optional<std::vector<std::int64_t>> list_elements(const Slice& slice) {
    const std::optional<Layout> layout = Layout::of(slice.type());
    const std::optional<Wide> start = tile_.facts.origin(slice.tensor).offset.constant();
    if (!layout || !start || slice.clipped) return std::nullopt;
    std::vector<std::int64_t> places{0};
    for (std::size_t axis = 0; axis < slice.begins.size(); ++axis) {
      const auto begin = tile_.facts.constant(slice.begins[axis]);
      const auto extent = slice.extent(axis).as_int();
      if (!begin || !extent || Wide{*extent} * places.size() > kMaxListedElements)
        return std::nullopt;
      for (const std::int64_t outer : std::exchange(places, {})) {
        const std::int64_t first = (outer * slice.type().shape()[axis].as_int().value()) + *begin;
        for (std::int64_t i = 0; i < *extent; ++i) places.push_back(first + i);
      }
    }
    for (std::int64_t& place : places)
      place = (2 * static_cast<std::int64_t>(*start)) + (layout->locate(place) * nibbles_of(slice));
    return places;
  }

  /// Whether each element of the source goes to the destination's element at the same point.
  bool is_one_to_one(const Slice& source) { return tile_.are_equal(source.extents, dst_.extents); }

  /// For slices of two views, where their places are constant.
  std::optional<bool> elements_overlap(const Slice& source) {
    if (!have_one_root(source)) return std::nullopt;
    const auto read = list_elements(source);
    const auto written = list_elements(dst_);
    if (!read || !written) return std::nullopt;
    std::unordered_set<std::int64_t> changed;
    for (const std::int64_t place : *written) {
      for (int part = 0; part < nibbles_of(dst_); ++part) changed.insert(place + part);
    }
    const bool one_to_one = is_one_to_one(source);
    for (std::size_t i = 0; i < read->size(); ++i) {
      if (one_to_one && (*read)[i] == (*written)[i]) continue;
      for (int part = 0; part < nibbles_of(source); ++part) {
        if (changed.contains((*read)[i] + part)) return true;
      }
    }
    return false;
  }

  Expr as_number(Expr pointer) {
    return out_.call(op::kReinterpret, {pointer}, {}, {out_.type(int64)});
  }

  void for_each_element(const Slice& slice, const std::function<void(const Point&)>& visit,
                        const Point& outer = {}) {
    if (outer.size() == slice.extents.size())
      return out_.if_scope(tile_.inside(slice, outer), [&] { visit(outer); });
    const LoopOptions options{.annotations = {{std::string(attr::kCheckedSlices), true},
                                              {std::string(attr::kDisableUnroll), true}}};
    out_.for_range("element", 0, slice.extents[outer.size()], options, [&](Var index) {
      Point point = outer;
      point.push_back(index);
      for_each_element(slice, visit, point);
    });
  }

  /// Any two layouts may interleave without meeting, so one thread lists the elements for the
  /// simulator to compare. `in_place` allows an element to be read from where it will be written.
  void annotate_elements(const Slice& source, Expr thread, bool in_place) {
    // The simulator only compares these numbers, so with packed elements they count half bytes.
    const bool in_nibbles = source.dtype().is_packed() || dst_.dtype().is_packed();
    const auto address = [&](const Slice& slice, const Point& point) {
      if (!in_nibbles) return as_number(tile_.address(slice, point));
      const Expr offset = Addressing(out_, tile_.facts).offset(slice.type(), slice.at(point));
      return as_number(out_.data(slice.tensor)) * 2 + wide(offset) * nibbles_of(slice);
    };
    const auto annotate = [&](std::string_view role, const Slice& slice, const Point& point) {
      tile_.emit_call(
          role, {address(slice, point), in_nibbles ? nibbles_of(slice) : slice.dtype().bytes()});
    };
    const Expr distance = as_number(out_.data(source.tensor)) - as_number(out_.data(dst_.tensor));
    out_.if_scope(thread == 0 && distance < bytes_of(dst_) && -distance < bytes_of(source), [&] {
      for_each_element(dst_,
                       [&](const Point& at) { annotate(op::kAnnotateDestination, dst_, at); });
      for_each_element(source, [&](const Point& at) {
        out_.if_scope(in_place ? address(source, at) != address(dst_, at) : out_.expr(true),
                      [&] { annotate(op::kAnnotateSource, source, at); });
      });
      tile_.emit_call(op::kAnnotateDone, {});
    });
  }

  // ---- Threads ----

  /// The operands and slice bounds whose values may differ between threads.
  std::vector<Expr> varying_operands() {
    std::vector<Expr> operands = tile_.call.args().to_vector();
    for (const Expr option : tile_.call.attrs().values())
      std::ranges::copy(items_of(option), std::back_inserter(operands));
    if (function_) std::ranges::copy(function_->captured(), std::back_inserter(operands));
    for (const Slice& slice : slices_) {
      std::ranges::copy(slice.begins, std::back_inserter(operands));
      std::ranges::copy(slice.extents, std::back_inserter(operands));
      if (slice.is_in(MemoryScope::Tmem)) {
        operands.push_back(tile_.kernel().tmem_addresses.at(slice.tensor.id()));
      } else if (!slice.is_in(MemoryScope::Local)) {
        if (!tile_.facts.origin(slice.tensor).offset.constant())
          operands.push_back(as_number(out_.data(slice.tensor)));
      } else if (&slice != &dst_ && !is_fragment(slice) && slice.axes.empty()) {
        operands.push_back(out_.load(slice.tensor, {slice.begins.begin(), slice.begins.end()}));
      }
    }
    std::erase_if(operands,
                  [](Expr operand) { return !operand.dtype().is_scalar() || operand.constant(); });
    return operands;
  }

  Expr bits_of(Expr number) {
    if (!number.dtype().is_float()) return out_.convert(number, uint64);
    const DType bits = number.dtype() == float64 ? uint64 : uint32;
    return out_.call(op::kReinterpret, {bits == uint64 ? number : out_.convert(number, float32)},
                     {}, {out_.type(bits)});
  }

  Result<> annotate_uniform() {
    const std::int64_t threads = TRY(tile_.threads());
    if (threads == 1) return {};
    std::vector<Expr> operands = varying_operands();
    if (operands.empty()) operands.push_back(out_.expr(0));
    for (const Expr operand : operands)
      tile_.emit_call(op::kAnnotateUniform, {threads, tile_.kernel().marks++, bits_of(operand)});
    return {};
  }

  Tile& tile_;
  Builder& out_;
  Checks checks_;
  std::vector<Slice> slices_;
  const Slice& dst_;
  std::optional<ElementFunction> function_;
};

/// The bounds that `clip` gives count in the first global tensor. In another they would cut at the
/// wrong place, unless its slice is at the same indices.
Result<> check_bounds_of_clip(const Tile& tile, std::span<const Slice> slices) {
  const std::optional<Expr> clip = tile.call.attrs().find("clip");
  if (!clip || !clip->is<Tuple>()) return {};
  const auto first = std::ranges::find(slices, true, &Slice::clipped);
  if (first == slices.end() || first->bounds.size() > first->begins.size())
    return refuse("no global tensor of this operation has an axis for each bound of `clip`");
  const auto box = [](const Slice& slice, std::size_t count) {
    Point numbers;
    for (std::size_t axis = slice.begins.size() - count; axis < slice.begins.size(); ++axis)
      numbers.insert(numbers.end(), {slice.begins[axis], slice.extent(axis)});
    return numbers;
  };
  for (const Slice& other : slices) {
    const std::size_t count = std::min(other.bounds.size(), other.begins.size());
    if (tile.are_equal(box(other, count), box(*first, count))) continue;
    return refuse(
        "the bounds of `clip` would cut `{}` and `{}`, whose slices are at different "
        "indices; copy one of them by itself first",
        first->name(), other.name());
  }
  return {};
}

}  // namespace

std::string leaves_tensor(Var tensor, std::size_t axis) {
  return fmt::format("the slice of `{}` leaves its axis {}, of extent {}", tensor.name(), axis,
                     print_script(tensor.tensor_type().shape()[axis]));
}

Result<> enforce_rules(Tile& tile) {
  std::vector<Slice> slices;
  std::vector<Slice> read;
  for (const Expr operand : tile.call.args()) {
    if (!operand.is<TensorRegion>()) continue;
    slices.push_back(TRY(tile.slice(operand)));
    if (slices.size() > 1 && !tile.is_ignored(operand)) read.push_back(slices.back());
  }
  TRY(check_bounds_of_clip(tile, slices));
  return slices.empty() ? Result<>() : Rules(tile, std::move(slices)).run(read);
}

}  // namespace flatir::passes
