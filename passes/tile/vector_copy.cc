// A copy that one thread makes with one load and one store. The script vouches for the alignment,
// and may say how a load from global memory uses the caches.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::passes {

using namespace ir;

namespace {

/// The modifiers that the options add to a load, in the order in which PTX wants them.
Result<std::string> cache_modifiers(const Tile& tile, const Slice& src) {
  static const std::array<std::pair<std::string_view, std::vector<std::string_view>>, 4> options{{
      {"cache", {"nc"}},
      {"l1_evict",
       {"L1::evict_normal", "L1::evict_unchanged", "L1::evict_first", "L1::evict_last",
        "L1::no_allocate"}},
      {"l2_evict", {"L2::evict_normal", "L2::evict_first", "L2::evict_last"}},
      {"prefetch_size", {"L2::64B", "L2::128B", "L2::256B"}},
  }};
  std::string modifiers;
  for (const auto& [name, choices] : options) {
    const Attrs attrs = tile.call.attrs();
    if (!attrs.find(name) || attrs.string(name) == "") continue;
    if (!src.is_in(MemoryScope::Global))
      return refuse("`{}` is for a load from global memory", name);
    const auto chosen = std::ranges::find(choices, attrs.string(name).value_or(""));
    if (chosen == choices.end())
      return refuse("`{}` must be \"{}\"", name, fmt::join(choices, "\" or \""));
    modifiers.append(".").append(*chosen);
  }
  return modifiers;
}

/// Whether the elements follow one another in memory, in row-major order.
bool is_one_run(Tile& tile, const Slice& slice, std::int64_t count) {
  if (count == 1 || (!slice.type().layout() && slice.axes.size() == 1 && slice.has_rows()))
    return true;
  const Result<SliceLayout> layout = tile.layout(slice);
  const std::optional<Swizzle> swizzle = swizzle_of(slice.type());
  if (!layout || (swizzle && count > std::int64_t{1} << swizzle->per_element)) return false;
  Digits digits;
  for (const Digits& some : *layout) digits.insert(digits.end(), some.begin(), some.end());
  return match_digits(digits, {{count, 1}});
}

Point point_at(Builder& out, const Slice& slice, std::int64_t position) {
  Point point(slice.extents.size());
  for (std::size_t i = point.size(); i-- > 0;) {
    const std::int64_t extent = slice.extents[i].as_int().value();
    point[i] = out.expr(std::exchange(position, position / extent) % extent);
  }
  return point;
}

}  // namespace

Result<> lower_vector_copy(Tile& tile, int bits) {
  Builder& out = tile.out;
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  TRY(tile.require_alike(dst, src));
  const std::int64_t count = bits / dst.dtype().total_bits();
  Wide size = dst.dtype().total_bits();
  for (const Expr extent : dst.extents)
    size = std::min<Wide>(size * extent.as_int().value_or(0), bits + 1);
  if (size != bits)
    return refuse("the slice of `{}` does not have exactly {} bits", dst.name(), bits);
  for (const Slice* slice : {&dst, &src}) {
    if (slice->is_in(MemoryScope::Tmem) || is_fragment(*slice))
      return refuse("one thread cannot reach all of `{}`", slice->name());
    if (slice->is_in(MemoryScope::Local)) continue;
    if (!is_one_run(tile, *slice, count))
      return refuse("the elements of the slice of `{}` are not adjacent in memory", slice->name());
    if (bits > 8 * kWidestAccessBytes && !slice->is_in(MemoryScope::Global))
      return refuse("only global memory has accesses of {} bits", bits);
  }
  const std::string modifiers = TRY(cache_modifiers(tile, src));

  const DType word = bits == 16 ? uint16 : uint32;
  const int length = bits / word.bits();
  const Tensor words = out.alloc_local("words", {length}, word);
  const Tensor elements =
      out.view("elements", out.tensor_type({count}, dst.dtype(), {.scope = MemoryScope::Local}),
               out.data(words));
  const auto move = [&](const Slice& slice, bool loads) -> Result<> {
    if (slice.is_in(MemoryScope::Local)) {
      for (std::int64_t i = 0; i < count; ++i) {
        const Element own(
            out.load(slice.tensor, TRY(tile.indices(slice, point_at(out, slice, i)))));
        loads ? elements[i] = own : own = elements[i];
      }
      return {};
    }
    Operands args;
    for (int i = 0; i < length; ++i) args.emplace_back(words[i]);
    args.insert(loads ? args.end() : args.begin(), tile.address(slice, point_at(out, slice, 0)));
    return emit_ptx(
        tile,
        fmt::format("{}.{}{}{}.b{}", loads ? "ld" : "st",
                    slice.is_in(MemoryScope::Global) ? "global" : "shared", loads ? modifiers : "",
                    length == 1 ? "" : fmt::format(".v{}", length), word.bits()),
        args);
  };
  TRY(move(src, /*loads=*/true));
  return move(dst, /*loads=*/false);
}

}  // namespace flatir::passes
