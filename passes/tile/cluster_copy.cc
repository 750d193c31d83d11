// A bulk copy from this block's shared memory to that of another block of the cluster. One
// instruction moves a run of bytes that are adjacent in both.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/digit_pairs.h>
#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

using namespace ir;

Result<> lower_cluster_copy(Tile& tile) {
  constexpr std::int64_t kMaxRuns = 1024;
  Builder& out = tile.out;
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  if (!is_shared(dst.type().scope()) || !is_shared(src.type().scope()) || is_fragment(dst) ||
      is_fragment(src)) {
    return refuse("it copies within shared memory, not from {} to {}",
                  to_string(src.type().scope()), to_string(dst.type().scope()));
  }
  TRY(tile.require_alike(dst, src));
  const Expr barrier = TRY(barrier_of(tile));
  const std::optional<Expr> rank = tile.call.attrs().find("remote_cta_id");
  if (!rank || !rank->dtype().is_integer() || !rank->dtype().is_scalar())
    return refuse("it needs `remote_cta_id`, the rank of the block that receives the copy");
  // The destination is in another block.
  tile.ignore(operands.src);

  const std::optional<Swizzle> swizzle = swizzle_of(src.type());
  if (swizzle != swizzle_of(dst.type())) return refuse("the two swizzles differ");
  const std::int64_t unit = std::max<std::int64_t>(swizzle ? swizzle->period() : 1,
                                                   src.dtype().elements_in(kWidestAccessBytes));
  DigitPairs pairs = TRY(DigitPairs::of(TRY(tile.layout(dst)), TRY(tile.layout(src))));
  const std::int64_t run = count_of(pairs.take_run({1}, {1}));
  const auto misfit = [&] {
    return refuse("both slices must be up to {} aligned runs of a multiple of {} elements",
                  kMaxRuns, unit);
  };
  if (run % unit != 0 || count_of(pairs.rest()) > kMaxRuns) return misfit();

  const auto remote = [&](Expr pointer) -> Result<Expr> {
    const Scalar address = out.scalar("remote", uint32);
    TRY(emit_ptx(
        tile, "mapa.shared::cluster.u32",
        {address, out.call("tirx.cuda.shared_address", {pointer}), out.convert(*rank, uint32)}));
    return Expr(address);
  };
  const Expr remote_barrier = TRY(remote(barrier));
  for (std::int64_t part = 0; part < count_of(pairs.rest()); ++part) {
    const Point point = advance(Point(dst.axes.size(), out.expr(0)), pairs.rest(), part);
    for (const Slice* slice : {&dst, &src}) {
      if (tile.facts.origin(slice->tensor).alignment < kWidestAccessBytes ||
          tile.facts.range(offset_for_proofs(tile, *slice, point)).modulo(unit) != 0) {
        return misfit();
      }
    }
    const Expr target = TRY(remote(tile.address(dst, point)));
    TRY(emit_ptx(tile, "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes",
                 {target, tile.address(src, point), src.dtype().bytes_for(run), remote_barrier}));
  }
  return {};
}

}  // namespace flatir::passes
