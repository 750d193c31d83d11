// Lowers T.print of tiles and vectors to prints of scalars. A tile is printed in logical order, a
// short run of one row at a time. Each run is a whole line that names its elements, so the output
// can still be read where a card mixes the lines of several blocks.

#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/operators/output.h>
#include <flatir/passes/check/checks.h>
#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/tensor_memory.h>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr int kNumbersPerLine = 16;

/// Adjacent elements of a slice's last dimension.
struct Run {
  /// The tensor's indices of the first.
  Point start;
  Expr count;
};

/// A vector is written as "(1, 2, 3)".
void append_number(Builder& out, Operands& parts, Expr number) {
  if (!number.dtype().is_vector()) return parts.push_back(number);
  const Expr vector = out.bind("vector", number);
  for (int lane = 0; lane < number.dtype().lanes; ++lane)
    parts.insert(parts.end(), {lane == 0 ? "(" : ", ", out.shuffle({vector}, {lane})});
  parts.emplace_back(")");
}

void emit_line(Builder& out, const Operands& parts) {
  out.evaluate(out.call(op::kPrint, parts, {{std::string(attr::kSeparator), ""}}));
}

/// The lanes of `among` that name the same slice as this one.
Expr lanes_that_agree(Builder& out, const Slice& slice, Expr among) {
  Point numbers = slice.begins;
  numbers.insert(numbers.end(), slice.extents.begin(), slice.extents.end());
  if (!slice.is_in(MemoryScope::Local) && !slice.is_in(MemoryScope::Tmem))
    numbers.push_back(out.call(op::kReinterpret, {out.data(slice.tensor)}, {}, {out.type(uint64)}));
  Expr agreeing = out.bind("lanes", out.call("tirx.cuda.ballot_sync", {among, true}));
  for (const Expr number : numbers) {
    if (number.constant()) continue;
    agreeing = agreeing & out.bind("lanes", out.call("tirx.cuda.match_any_sync",
                                                     {among, out.convert(number, uint64)}));
  }
  return agreeing;
}

class TilePrinter {
 public:
  /// `lead` starts each line.
  TilePrinter(Tile& tile, Slice slice, Operands lead)
      : tile_(tile),
        out_(tile.out),
        slice_(std::move(slice)),
        lead_(std::move(lead)),
        width_(std::max(kNumbersPerLine / slice_.dtype().lanes, 1)) {}

  /// For a tile that one thread can read whole.
  Result<> print_from_memory() {
    Expr is_empty = out_.expr(false);
    for (const Expr extent : slice_.extents) is_empty = is_empty || extent < 1;
    if (!tile_.facts.proves(!is_empty)) {
      Operands parts = lead_;
      parts.emplace_back(fmt::format("this slice of {} is empty", slice_.name()));
      out_.if_scope(is_empty, [&] { emit_line(out_, parts); });
    }
    return for_each_run({}, [&](const Run& run) {
      return print_run(run, [&](int i) { return load(advanced(run.start, out_.expr(i))); });
    });
  }

  Result<> print_from_fragment() {
    const Slice whole = TRY(tile_.slice(out_.region(slice_.tensor)));
    const Fragment fragment = TRY(Fragment::of(tile_, whole));
    const Expr is_first_copy = is_first(out_, TRY(tile_.thread()), fragment.replicas);
    // Each thread offers all that it holds, because a register needs a constant index.
    return print_gathered([&](const Run& run, const Deliver& deliver) {
      return for_each_held(tile_, fragment.dimensions, 1, [&](const Point& point) {
        const Point held = whole.at(point);
        const Expr place = slice_.axes.empty() ? out_.expr(0) : held[along()] - run.start[along()];
        Expr is_wanted = is_first_copy && place >= 0 && place < run.count;
        for (std::size_t axis = 0; axis < held.size(); ++axis) {
          if (!runs_along(axis)) is_wanted = is_wanted && held[axis] == run.start[axis];
        }
        out_.if_scope(is_wanted, [&] { deliver(place, load(held)); });
        return Result<>();
      });
    });
  }

  Result<> print_from_tensor_memory() {
    const TmemSlice tmem = TRY(TmemSlice::of(tile_, TRY(tile_.slice(out_.region(slice_.tensor)))));
    const Expr thread = TRY(tile_.thread());
    const Expr quarter = floordiv(thread, kWarpThreads) * kWarpThreads;
    const int bits = slice_.dtype().total_bits();
    const DType as_integer = parse_dtype(fmt::format("uint{}", bits)).value();
    return print_gathered([&](const Run& run, const Deliver& deliver) {
      out_.for_range("place", run.count, [&](Var place) {
        Addressing addressing(out_, tile_.facts);
        const Point element = advanced(run.start, place);
        const Expr lane = addressing.coordinate(slice_.type(), element, axis::kTmemLane);
        const Expr along_lane = addressing.coordinate(slice_.type(), element, axis::kTmemColumn);
        // A warp reaches only its own quarter of the lanes, and reads a word of each.
        out_.if_scope(lane >= quarter && lane < quarter + kWarpThreads, [&] {
          const Tensor word = out_.alloc_local("word", {1}, uint32);
          const Expr offset = quarter * kTmemLaneStride + floordiv(along_lane, tmem.per_column);
          tile_.emit_call("tirx.ptx.tcgen05.ld",
                          {out_.data(word), tmem.base + out_.convert(offset, uint32), 1});
          tile_.emit_call("tirx.ptx.tcgen05.wait.ld", {});
          const Expr shift = out_.convert(along_lane % tmem.per_column * bits, uint32);
          const Expr value =
              out_.call(op::kReinterpret, {out_.convert(word[0] >> shift, as_integer)}, {},
                        {out_.type(slice_.dtype())});
          out_.if_scope(lane == thread, [&] { deliver(place, value); });
        });
      });
      return Result<>();
    });
  }

 private:
  /// Hands the printing thread the element at a place in the run.
  using Deliver = std::function<void(Expr place, Expr value)>;

  [[nodiscard]] std::size_t along() const { return slice_.axes.back(); }
  [[nodiscard]] bool runs_along(std::size_t axis) const {
    return !slice_.axes.empty() && axis == along();
  }
  [[nodiscard]] Point advanced(Point indices, Expr steps) const {
    if (!slice_.axes.empty()) indices[along()] = indices[along()] + steps;
    return indices;
  }
  Expr load(const Point& indices) {
    return out_.load(slice_.tensor, {indices.begin(), indices.end()});
  }

  Result<> for_each_run(Point point, const std::function<Result<>(const Run&)>& visit) {
    if (slice_.axes.empty()) return visit({slice_.begins, out_.expr(1)});
    const Expr extent = slice_.extents[point.size()];
    const bool is_last = point.size() + 1 == slice_.axes.size();
    Result<> visited;
    const LoopOptions options{.step = is_last ? width_ : 1,
                              .annotations = {{std::string(attr::kDisableUnroll), true}}};
    out_.for_range("index", 0, extent, options, [&](Var index) {
      point.push_back(index);
      visited = is_last ? visit({slice_.at(point), out_.bind("count", min(extent - index, width_))})
                        : for_each_run(point, visit);
    });
    return visited;
  }

  /// One print for each length that a run can have, since a print has a fixed list of operands.
  Result<> print_run(const Run& run, const std::function<Expr(int)>& element) {
    const std::optional<std::int64_t> extent =
        slice_.axes.empty() ? 1 : tile_.facts.constant(slice_.extents.back());
    for (int count = 1; count <= width_; ++count) {
      if (extent && count != std::min<std::int64_t>(*extent, width_) && count != *extent % width_)
        continue;
      out_.if_scope(run.count == count, [&] {
        Operands parts = label(run);
        for (int i = 0; i < count; ++i) {
          parts.emplace_back(" ");
          append_number(out_, parts, element(i));
        }
        emit_line(out_, parts);
      });
    }
    return {};
  }

  /// Such as "A[3, 16:32] =".
  [[nodiscard]] Operands label(const Run& run) const {
    Operands parts = lead_;
    parts.emplace_back(fmt::format("{}[", slice_.name()));
    for (std::size_t axis = 0; axis < run.start.size(); ++axis) {
      if (axis != 0) parts.emplace_back(", ");
      parts.emplace_back(run.start[axis]);
      if (runs_along(axis)) parts.insert(parts.end(), {":", run.start[axis] + run.count});
    }
    parts.emplace_back("] =");
    return parts;
  }

  /// The threads of the scope put each run together in shared memory, where the first prints it.
  Result<> print_gathered(const std::function<Result<>(const Run&, const Deliver&)>& gather) {
    const std::int64_t threads = TRY(tile_.threads());
    const auto [x, y, z] = tile_.facts.block().value();
    const DType dtype = slice_.dtype();
    const DType staged = !dtype.is_packed() ? dtype : dtype.is_float() ? float32 : int32;
    const Tensor line = out_.alloc("line", out_.tensor_type({x * y * z / threads, width_}, staged,
                                                            {.scope = MemoryScope::Shared}));
    const Expr group = floordiv(out_.call(op::kThreadRank), threads);
    const Expr thread = TRY(tile_.thread());
    const auto synchronize = [&] { return emit_group_barrier(threads == x * y * z); };

    require_all_holders(threads == x * y * z);
    // Nothing else would notice, since no thread holds such an element.
    Checks checks(out_, tile_.facts);
    for (std::size_t axis = 0; axis < slice_.begins.size(); ++axis) {
      const Expr begin = slice_.begins[axis];
      checks.require(begin >= 0 && begin + slice_.extent(axis) <= slice_.type().shape()[axis],
                     leaves_tensor(slice_.tensor, axis));
    }
    return for_each_run({}, [&](const Run& run) -> Result<> {
      TRY(gather(run, [&](Expr place, Expr value) { line[{group, place}] = value; }));
      TRY(synchronize());
      TRY(tile_.when(thread == 0,
                     [&] { return print_run(run, [&](int i) { return line[{group, i}]; }); }));
      return synchronize();
    });
  }

  /// Without one of them, a line would show what an earlier one left. A warp that misses a
  /// warpgroup's barrier needs no check, because the others then wait for ever.
  void require_all_holders(bool is_whole_block) {
    const std::vector<std::string> message{
        fmt::format("all the threads that hold `{}` must print it together, with the same slice",
                    slice_.name())};
    const Expr whole_warp = out_.convert(UINT32_MAX, uint32);
    out_.assert_that(lanes_that_agree(out_, slice_, whole_warp) == whole_warp, message);
    if (!is_whole_block || tile_.scope() == Scope::Warp) return;
    const Scalar arrived = out_.scalar("arrived", int32);
    const std::array<Constraint, 2> constraints{
        {{.access = Constraint::Access::Write}, {.form = Constraint::Form::Predicate}}};
    out_.evaluate(
        call_asm(out_, "bar.red.popc.u32 %0, 0, %1;", constraints, {arrived, out_.expr(true)}));
    out_.assert_that(arrived == tile_.threads().value(), message);
  }

  Result<> emit_group_barrier(bool is_whole_block) {
    const std::optional<Expr> number = tile_.call.attrs().find("barrier");
    if (tile_.scope() == Scope::Warp) {
      tile_.emit_call("tirx.cuda.warp_sync", {});
    } else if (is_whole_block) {
      tile_.emit_call("tirx.cuda.cta_sync", {});
    } else if (number && number->dtype().is_integer() && number->dtype().is_scalar()) {
      tile_.emit_call("tirx.cuda.warpgroup_sync", {*number});
    } else {
      return refuse(
          "a warpgroup prints `{}` together, so `barrier=` must number a barrier that only "
          "this warpgroup is using",
          slice_.name());
    }
    return {};
  }

  Tile& tile_;
  Builder& out_;
  Slice slice_;
  Operands lead_;
  int width_;
};

/// The same print, as the threads of a scope would carry it out together.
Tile at_scope(const Tile& tile, Scope scope) {
  NamedOperands attrs{{std::string(attr::kScope), to_string(scope)}};
  if (const auto barrier = tile.call.attrs().find("barrier"))
    attrs.emplace_back("barrier", *barrier);
  const Expr call = tile.out.call(tile.call.op(), {}, tile.call.type(), attrs);
  return {tile.out, tile.facts, call.to<Call>(), tile.kernel()};
}

/// Whether this thread is the one that prints a slice which others name too.
Expr is_elected(Builder& out, const Slice& slice, Printers printers) {
  const Expr thread = out.call(op::kThreadRank);
  if (printers == Printers::WholeBlock) return thread == 0;
  const Expr lower_lanes =
      (out.convert(1, uint32) << out.convert(thread % kWarpThreads, uint32)) - 1;
  const Expr present = out.bind("present", out.call("tirx.cuda.__activemask"));
  return (lanes_that_agree(out, slice, present) & lower_lanes) == 0;
}

Result<> print_tile(Tile& tile, const Slice& slice, const Operands& lead, Printers printers) {
  if (!is_fragment(slice) && (printers == Printers::Alone || slice.is_in(MemoryScope::Local)))
    return TilePrinter(tile, slice, lead).print_from_memory();
  if (slice.is_in(MemoryScope::Tmem)) {
    Tile together = at_scope(tile, Scope::Warpgroup);
    return TilePrinter(together, slice, lead).print_from_tensor_memory();
  }
  if (!slice.is_in(MemoryScope::Local)) {
    return tile.when(is_elected(tile.out, slice, printers),
                     [&] { return TilePrinter(tile, slice, lead).print_from_memory(); });
  }
  const Slice whole = TRY(tile.slice(tile.out.region(slice.tensor)));
  for (const Scope scope : {Scope::Warp, Scope::Warpgroup, Scope::Cta}) {
    Tile together = at_scope(tile, scope);
    if (scope == Scope::Cta || Fragment::of(together, whole))
      return TilePrinter(together, slice, lead).print_from_fragment();
  }
  return {};
}

}  // namespace

Result<> lower_print(Tile& tile, Printers printers) {
  Builder& out = tile.out;
  const std::string separator(separator_of(tile.call));
  // The values before a tile start its lines, and those of any tile right after it.
  Operands lead;
  bool follows_tile = false;
  for (const Expr operand : tile.call.args()) {
    const bool is_tile = operand.is<TensorRegion>() || operand.type().is<TensorType>();
    if (is_tile) {
      const Slice slice = TRY(tile.slice(operand.is<Var>() ? out.region(operand) : operand));
      TRY(print_tile(tile, slice, lead, printers));
    } else {
      if (follows_tile) lead.clear();
      append_number(out, lead, operand);
      lead.emplace_back(separator);
    }
    follows_tile = is_tile;
  }
  if (!follows_tile) emit_line(out, {lead.begin(), lead.end() - 1});
  return {};
}

}  // namespace flatir::passes
