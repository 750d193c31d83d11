// Copies, casts and arithmetic. The two lowerings differ only in which thread takes which elements.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/ir/operators/tile_slices.h>
#include <flatir/passes/tile/element_function.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

/// A slice, and for each of its dimensions the destination's that it goes with.
struct Aligned {
  Slice slice;
  std::vector<std::size_t> follows;
};

class Elementwise {
 public:
  static Result<Elementwise> of(Tile& tile) {
    Elementwise self(tile);
    TRY(self.add_slice(TRY(tile.slice(tile.call.args()[0]))));
    self.working_ = TRY(tile.working_dtype(usual_working_dtype(tile.call.op_name(), self.dtype())));
    for (const Expr operand : tile.call.args().drop(self.function_ ? 2 : 1)) {
      if (operand.is<TensorRegion>()) {
        self.sources_.emplace_back(self.slices_.size());
        TRY(self.add_slice(TRY(tile.slice(operand))));
      } else if (operand.dtype().is_scalar() || operand.dtype() == self.dtype()) {
        self.sources_.emplace_back(operand);
      } else {
        return refuse("an operand must be a slice or a number, not {}", describe(operand.type()));
      }
    }
    if (self.sources_.empty() && !self.function_) self.sources_.emplace_back(tile.out.expr(0));
    if (!self.padding_.dtype().is_scalar()) return refuse("the padding must be a number");
    if (self.operation_.needs_floats && !self.working_.is_float())
      return refuse("it works on floats, not {}", to_string(self.working_));
    if (!self.operation_.converts) TRY(require_one_dtype(self.dst(), self.slices_.back().slice));
    if (tile.call.attrs().find("rounding_mode")) self.rounded_ = TRY(self.rounding_instruction());
    if (self.function_) {
      if (tile.call.attrs().find(attr::kCompute)) return refuse("the function chooses its types");
      TRY(self.function_->check(tile));
    }
    const DType stored = self.dtype();
    if (self.operation_.adds && (self.dst().is_in(MemoryScope::Local) || !stored.is_scalar() ||
                                 !stored.has_arithmetic() || stored.bits() < 32)) {
      return refuse("it adds to numbers of 32 or 64 bits in global or shared memory");
    }
    return self;
  }

  [[nodiscard]] const Slice& dst() const { return slices_.front().slice; }
  /// The destination comes first.
  [[nodiscard]] std::span<const Aligned> slices() const { return slices_; }

  /// Emits `distribute(width, compute)` for the widest vectors that every operand allows.
  Result<> emit(const std::function<Result<>(int, const Visit&)>& distribute) const {
    return tile_.with_widest(widest(), 1, [&](int width) {
      return distribute(width, [&](const Point& point) { return compute(point, width); });
    });
  }

 private:
  explicit Elementwise(Tile& tile)
      : tile_(tile),
        operation_(*find_elementwise(tile.call.op_name())),
        function_(ElementFunction::of(tile.call)),
        padding_(tile.call.attrs().find(attr::kPadding).value_or(tile.out.expr(0))) {}

  [[nodiscard]] DType dtype() const { return dst().dtype(); }

  [[nodiscard]] bool runs_along_rows(const Aligned& operand) const {
    return !operand.follows.empty() && operand.follows.back() + 1 == dst().axes.size();
  }

  [[nodiscard]] int widest() const {
    if (!rounded_.empty() || operation_.adds) return 1;
    int widest = 1;
    for (const Aligned& operand : slices_) {
      const DType type = operand.slice.dtype();
      if (!runs_along_rows(operand)) continue;
      if (!operand.slice.is_in(MemoryScope::Local)) {
        widest = std::max(widest, type.elements_in(kWidestAccessBytes));
      } else if (type.bits() < 32 && type.is_scalar()) {
        // The hardware converts narrow numbers, and computes with them, two at a time.
        widest = std::max(widest, 2);
      }
    }
    return widest;
  }

  /// The role in broadcasting of each axis of the slice that is being added.
  [[nodiscard]] Result<std::vector<AxisRole>> roles_of(const Slice& slice) const {
    std::vector<AxisRole> roles(slice.begins.size(), AxisRole::Unit);
    for (const std::size_t axis : slice.axes) roles[axis] = AxisRole::Long;
    const std::optional<Expr> squeeze = tile_.call.attrs().find(attr::kSqueeze);
    if (!squeeze) return roles;
    const auto fields = [](Expr tuple) {
      return tuple.is<Tuple>() ? std::optional(tuple.to<Tuple>().fields()) : std::nullopt;
    };
    const auto lists = fields(*squeeze);
    const auto axes =
        lists && slices_.size() < lists->size() ? fields((*lists)[slices_.size()]) : std::nullopt;
    if (!axes) return refuse("`squeeze` must have a tuple of axes for each slice");
    for (const Expr given : *axes) {
      const auto axis = static_cast<std::size_t>(given.as_int().value_or(-1));
      if (axis >= roles.size() || roles[axis] == AxisRole::Long)
        return refuse("`squeeze` names an axis of `{}` whose extent is not 1", slice.name());
      roles[axis] = AxisRole::Squeezed;
    }
    return roles;
  }

  /// A slice of another shape than the destination's is broadcast.
  Result<> add_slice(const Slice& slice) {
    if (slice.is_in(MemoryScope::Tmem))
      return refuse("`{}` is in tensor memory, which only copy_async reaches", slice.name());
    const std::vector<AxisRole> roles = TRY(roles_of(slice));
    if (slices_.empty()) dst_roles_ = roles;
    Aligned& added = slices_.emplace_back(Aligned{slice});
    const auto partners = broadcast_axes(dst_roles_, roles);
    Point wanted;
    for (const std::size_t axis : partners.value_or(std::vector<std::size_t>())) {
      added.follows.push_back(std::ranges::find(dst().axes, axis) - dst().axes.begin());
      wanted.push_back(dst().extents[added.follows.back()]);
    }
    if (partners && tile_.are_equal(slice.extents, wanted)) return {};
    return refuse("the shapes {} and {} differ", dst().shape_text(), slice.shape_text());
  }

  [[nodiscard]] Result<Expr> read(const Aligned& operand, const Point& point, int width) const {
    Point own;
    for (const std::size_t dimension : operand.follows) own.push_back(point[dimension]);
    const Slice& slice = operand.slice;
    const Expr value = tile_.out.load(
        slice.tensor, TRY(tile_.indices(slice, own, runs_along_rows(operand) ? width : 1)));
    const Expr inside = tile_.inside(slice, own);
    if (inside.as_int() == 1) return value;
    return tile_.out.call(op::kIfThenElse,
                          {inside, value, tile_.out.convert(padding_, value.dtype())});
  }

  [[nodiscard]] Result<std::string> rounding_instruction() const {
    const std::string_view mode = tile_.call.attrs().string("rounding_mode").value_or("");
    if (mode != "rn" && mode != "rz" && mode != "rm" && mode != "rp")
      return refuse(R"(rounding_mode must be "rn", "rz", "rm" or "rp")");
    if (operation_.rounded_by.empty() || (working_ != float32 && working_ != float64))
      return refuse("rounding_mode is for add, sub, mul, fdiv and fma, in float32 or float64");
    return fmt::format("{}.{}.f{}", operation_.rounded_by, mode, working_.bits());
  }

  [[nodiscard]] Result<Expr> round(std::span<const Expr> values) const {
    const Scalar result = tile_.out.scalar("rounded", working_);
    Operands operands{result};
    operands.insert(operands.end(), values.begin(), values.end());
    TRY(emit_ptx(tile_, rounded_, operands));
    return Expr(result);
  }

  /// The result for `width` elements, from the sources' values as they were read.
  [[nodiscard]] Result<Expr> combine(std::vector<Expr> values, const Point& point,
                                     int width) const {
    if (function_) return (*function_)(tile_, values, dst().at(point), width);
    const int lanes = dtype().lanes * width;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const bool decides = i == 0 && operation_.sources == ElementwiseOperation::Sources::Choice;
      values[i] = tile_.out.convert(values[i], (decides ? boolean : working_).with_lanes(lanes));
    }
    return rounded_.empty() ? tile_.checked(operation_.formula(values)) : round(values);
  }

  [[nodiscard]] Result<> compute(const Point& point, int width) const {
    Builder& out = tile_.out;
    const TensorLoad place = out.load(dst().tensor, TRY(tile_.indices(dst(), point, width)));
    std::vector<Expr> values;
    for (const auto& source : sources_) {
      const auto* slice = std::get_if<std::size_t>(&source);
      values.push_back(slice != nullptr ? TRY(read(slices_[*slice], point, width))
                                        : std::get<Expr>(source));
    }
    return tile_.when(tile_.inside(dst(), point), [&]() -> Result<> {
      const Expr result = out.convert(TRY(combine(values, point, width)), place.dtype());
      if (operation_.adds) {
        tile_.emit_call("tirx.cuda.fetch_add", {tile_.address(dst(), point), result});
      } else {
        Element{place} = result;
      }
      return {};
    });
  }

  Tile& tile_;
  const ElementwiseOperation& operation_;
  std::optional<ElementFunction> function_;
  /// What a clipped slice reads outside its tensor.
  Expr padding_;
  /// What the operands are converted to.
  DType working_;
  /// The instruction that computes an element, if `rounding_mode` is given.
  std::string rounded_;
  std::vector<AxisRole> dst_roles_;
  std::vector<Aligned> slices_;
  /// A number, or a position in `slices_`.
  std::vector<std::variant<Expr, std::size_t>> sources_;
};

/// Whether only particular threads can access the operand. Any thread can read shared and global
/// memory, and its own scalars.
bool needs_owner(const Aligned& operand, const Slice& dst) {
  const Slice& slice = operand.slice;
  return is_fragment(slice) ||
         (slice.is_in(MemoryScope::Local) && (!slice.axes.empty() || &slice == &dst));
}

}  // namespace

/// Adjacent threads take adjacent vectors, so that their accesses coalesce.
Result<> lower_by_threads(Tile& tile) {
  const Elementwise operation = TRY(Elementwise::of(tile));
  const std::int64_t threads = TRY(tile.threads());
  for (const Aligned& operand : operation.slices()) {
    const Slice& slice = operand.slice;
    if (is_fragment(slice))
      return refuse("the layout of `{}` already assigns its elements to threads", slice.name());
    if (threads > 1 && needs_owner(operand, operation.dst())) {
      return refuse("`{}` belongs to one thread, and its layout does not spread it over the {}",
                    slice.name(), to_string(tile.scope()));
    }
  }
  const Expr thread = TRY(tile.thread());
  return operation.emit([&](int width, const Visit& compute) {
    return tile.distribute(operation.dst().extents, width, thread, threads, compute);
  });
}

/// Each thread computes the elements that the layouts say it holds.
Result<> lower_by_fragments(Tile& tile) {
  const Elementwise operation = TRY(Elementwise::of(tile));
  const Slice& dst = operation.dst();
  std::vector<std::pair<Fragment, const Aligned*>> held;
  for (const Aligned& operand : operation.slices()) {
    if (needs_owner(operand, dst))
      held.emplace_back(TRY(Fragment::of(tile, operand.slice)), &operand);
  }
  const auto whole = std::ranges::find(
      held, dst.axes.size(), [](const auto& entry) { return entry.first.dimensions.size(); });
  if (whole == held.end()) return refuse("no operand of the whole shape is in registers");
  const Fragment& leader = whole->first;
  for (const auto& [fragment, operand] : held) {
    for (std::size_t i = 0; i < fragment.dimensions.size(); ++i) {
      if (owners_of(fragment.dimensions[i]) != owners_of(leader.dimensions[operand->follows[i]]))
        return refuse("the layouts give the elements to different threads");
    }
  }

  // Of the threads that hold a copy, one writes it out.
  const Expr writes = is_first(tile.out, TRY(tile.thread()),
                               dst.is_in(MemoryScope::Local) ? Digits() : leader.replicas);
  return operation.emit([&](int width, const Visit& compute) {
    return tile.when(writes,
                     [&] { return for_each_held(tile, leader.dimensions, width, compute); });
  });
}

}  // namespace flatir::passes
