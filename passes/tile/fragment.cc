#include <flatir/passes/tile/fragment.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

class FragmentWalk {
 public:
  FragmentWalk(Tile& tile, const SliceLayout& layout, Expr thread, int width, const Visit& visit)
      : tile_(tile), layout_(layout), thread_(thread), width_(width), visit_(visit) {}

  Result<> from(std::size_t dimension, std::size_t position, Point point) {
    if (dimension == layout_.size()) return visit_(point);
    if (position == 0) point.push_back(tile_.out.expr(0));
    if (position == layout_[dimension].size()) return from(dimension + 1, 0, point);

    const Layout::Iter& iter = layout_[dimension][position];
    const bool last = dimension + 1 == layout_.size() && position + 1 == layout_[dimension].size();
    const int step = last ? width_ : 1;
    const auto next = [&](Expr digit) {
      Point extended = point;
      extended.back() = point.back() * iter.extent + digit * step;
      return from(dimension, position + 1, extended);
    };
    if (iter.extent % step != 0 || (step > 1 && iter.axis != axis::kMemory))
      return refuse("too few adjacent elements");
    if (iter.axis != axis::kMemory) return next(floordiv(thread_, iter.stride) % iter.extent);
    return tile_.loop("part", tile_.out.expr(iter.extent / step), next);
  }

 private:
  Tile& tile_;
  const SliceLayout& layout_;
  Expr thread_;
  int width_;
  const Visit& visit_;
};

}  // namespace

std::optional<std::int64_t> threads_per_step(std::string_view axis) {
  for (const auto& [name, threads] : kThreadAxes) {
    if (name == axis) return threads;
  }
  return std::nullopt;
}

bool is_fragment(const Slice& slice) {
  const std::optional<LayoutNode> layout = slice.type().layout();
  return layout && any_of<Iter>(*layout, [](Iter iter) { return iter.axis() != axis::kMemory; });
}

Digits owners_of(const Digits& digits) {
  Digits owners;
  for (Layout::Iter digit : digits) {
    if (digit.axis == axis::kMemory) digit.stride = 0;
    if (!owners.empty() && owners.back().stride == digit.stride * digit.extent) {
      owners.back() = {owners.back().extent * digit.extent, digit.stride, digit.axis};
    } else {
      owners.push_back(digit);
    }
  }
  return owners;
}

bool match_digits(Digits& digits, const Digits& lowest) {
  for (std::size_t i = lowest.size(); i-- > 0;) {
    for (Layout::Iter wanted = lowest[i]; wanted.extent > 1;) {
      if (digits.empty()) return false;
      Layout::Iter& last = digits.back();
      const std::int64_t taken = std::min(last.extent, wanted.extent);
      if (last.axis != wanted.axis || last.stride != wanted.stride || last.extent % taken != 0 ||
          wanted.extent % taken != 0) {
        return false;
      }
      for (Layout::Iter* iter : {&last, &wanted}) {
        iter->extent /= taken;
        iter->stride *= taken;
      }
      if (last.extent == 1) digits.pop_back();
    }
  }
  return true;
}

bool match_fragment(Digits& rows, Digits& columns, const MmaFragment& atom) {
  const auto in_threads = [](Digits digits) {
    for (Layout::Iter& digit : digits) {
      if (const std::optional<std::int64_t> step = threads_per_step(digit.axis))
        digit = {digit.extent, digit.stride * *step, std::string(kThreadAxis)};
    }
    return digits;
  };
  return match_digits(rows, in_threads(atom.rows)) &&
         match_digits(columns, in_threads(atom.columns));
}

Result<Fragment> Fragment::of(Tile& tile, const Slice& slice) {
  if (!is_fragment(slice)) return refuse("the layout of `{}` names no threads", slice.name());
  if (!slice.is_in(MemoryScope::Local))
    return refuse("`{}` has a layout over threads, but is not local", slice.name());
  Fragment fragment{TRY(tile.layout(slice)), Layout::of(slice.type()).value().replica};
  std::erase_if(fragment.replicas, [](const Layout::Iter& iter) { return iter.extent == 1; });
  Digits owners;
  const auto count_threads = [&](Layout::Iter& iter) -> Result<> {
    if (iter.axis == axis::kMemory) return {};
    const std::optional<std::int64_t> step = threads_per_step(iter.axis);
    if (!step || iter.stride > 1024 || tile.start(slice, iter.axis).as_int() != 0) {
      return refuse("the slice of `{}` does not start at thread 0 on the axis `{}`", slice.name(),
                    iter.axis);
    }
    iter = owners.emplace_back(
        Layout::Iter{iter.extent, iter.stride * *step, std::string(kThreadAxis)});
    return {};
  };
  for (Digits& dimension : fragment.dimensions) {
    for (Layout::Iter& iter : dimension) TRY(count_threads(iter));
  }
  for (Layout::Iter& iter : fragment.replicas) TRY(count_threads(iter));

  std::ranges::sort(owners, {}, &Layout::Iter::stride);
  Wide covered = 1;
  for (const Layout::Iter& iter : owners)
    covered = iter.stride == covered ? covered * iter.extent : 0;
  const std::int64_t threads = TRY(tile.threads());
  if (covered != threads ||
      std::ranges::count(fragment.replicas, axis::kMemory, &Layout::Iter::axis) != 0) {
    return refuse("the slice of `{}` is not spread over exactly the {} threads of the scope",
                  slice.name(), threads);
  }
  return fragment;
}

Result<Expr> register_address(Tile& tile, const Slice& slice, const Point& point) {
  const int per_register = 32 / slice.dtype().bits();
  if (per_register > 1 &&
      tile.facts.range(tile.coordinate(slice, point)).modulo(per_register) != 0) {
    return refuse("the {} of `{}` do not start at a register", per_register == 2 ? "pairs" : "runs",
                  slice.name());
  }
  return tile.address(slice, point);
}

Expr is_first(Builder& out, Expr thread, const Digits& digits) {
  Expr first = out.expr(true);
  for (const Layout::Iter& digit : digits) {
    if (digit.axis == kThreadAxis)
      first = first && floordiv(thread, digit.stride) % digit.extent == 0;
  }
  return first;
}

Result<> for_each_held(Tile& tile, const SliceLayout& layout, int width, const Visit& visit) {
  return FragmentWalk(tile, layout, TRY(tile.thread()), width, visit).from(0, 0, {});
}

}  // namespace flatir::passes
