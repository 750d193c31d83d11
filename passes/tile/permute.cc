// permute_layout: a copy whose source and destination may share their memory. Every thread reads
// its part into registers before any thread writes.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

using namespace ir;

Result<> lower_permute_layout(Tile& tile) {
  constexpr std::int64_t kMaxStaged = 256;
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  TRY(tile.require_alike(dst, src));
  const std::int64_t threads = TRY(tile.threads());
  for (const Slice* slice : {&dst, &src}) {
    if (slice->is_in(MemoryScope::Tmem) || is_fragment(*slice) ||
        (threads > 1 && slice->is_in(MemoryScope::Local))) {
      return refuse("not every thread of the scope can reach `{}`", slice->name());
    }
  }
  if (tile.scope() == Scope::Warpgroup) return refuse("a warpgroup has no barrier of its own");
  Wide total = 1;
  for (const Expr extent : dst.extents) {
    total *= std::max<std::int64_t>(extent.as_int().value_or(INT64_MAX), 0);
    if (total > kMaxStaged * threads)
      return refuse("each thread can take a constant number of elements, up to {}", kMaxStaged);
  }
  if (total == 0) return {};
  tile.ignore(operands.src);

  const Expr thread = TRY(tile.thread());
  const Tensor staged = tile.out.alloc_local("staged", {(total - 1) / threads + 1}, dst.dtype());
  const auto each_then_wait = [&](const Slice& slice, bool reads) -> Result<> {
    TRY(tile.distribute(slice.extents, 1, thread, threads, [&](const Point& point) -> Result<> {
      Expr position = tile.out.expr(0);
      for (std::size_t i = 0; i < point.size(); ++i)
        position = position * slice.extents[i] + point[i];
      const Element held = staged[tile.simplify(floordiv(position, threads))];
      const Element element(tile.out.load(slice.tensor, TRY(tile.indices(slice, point))));
      reads ? held = element : element = held;
      return {};
    }));
    if (tile.scope() != Scope::Thread)
      tile.emit_call(tile.scope() == Scope::Warp ? "tirx.cuda.warp_sync" : "tirx.cuda.cta_sync",
                     {});
    return {};
  };
  TRY(each_then_wait(src, /*reads=*/true));
  return each_then_wait(dst, /*reads=*/false);
}

}  // namespace flatir::passes
