// cp.async: each thread starts its own part of a copy from global to shared memory.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

using namespace ir;

Result<> lower_cp_async(Tile& tile) {
  constexpr int kNarrowestBytes = 4;
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  if (!is_shared(dst.type().scope()) || !src.is_in(MemoryScope::Global) || is_fragment(dst) ||
      is_fragment(src)) {
    return refuse("it copies from global to shared memory, not from {} to {}",
                  to_string(src.type().scope()), to_string(dst.type().scope()));
  }
  TRY(tile.require_alike(dst, src));
  const DType element = dst.dtype();
  if (kWidestAccessBytes % element.bytes() != 0)
    return refuse("it cannot move elements of {} bytes", element.bytes());

  const std::int64_t threads = TRY(tile.threads());
  const Expr thread = TRY(tile.thread());
  const auto copy = [&](int width) {
    return tile.distribute(
        dst.extents, width, thread, threads, [&](const Point& point) -> Result<> {
          TRY(tile.indices(dst, point, width));
          TRY(tile.indices(src, point, width));
          // A tile is read once, so it should bypass the L1 cache. Only the 16-byte form can.
          const int bytes = element.bytes_for(width);
          tile.emit_call("tirx.ptx.cp_async", {tile.address(dst, point), tile.address(src, point),
                                               bytes, bytes == kWidestAccessBytes ? "cg" : "ca",
                                               tile.simplify(!tile.inside(src, point))});
          return {};
        });
  };
  return tile.with_widest(element.elements_in(kWidestAccessBytes),
                          std::max(element.elements_in(kNarrowestBytes), 1), copy);
}

}  // namespace flatir::passes
