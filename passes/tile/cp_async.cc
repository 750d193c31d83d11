// cp.async: each thread starts its own part of a copy from global to shared memory.

#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// The address of a run of the source, moved back into the tensor on the axes that are clamped.
Expr source_address(Tile& tile, const Slice& src, const Point& point, int width) {
  Operands indices;
  for (const Expr index : src.at(point)) {
    const std::size_t axis = indices.size();
    const Expr last = src.edge(axis) - (axis + 1 == src.begins.size() ? width : 1);
    indices.emplace_back(tile.simplify(src.is_clamped(axis) ? min(max(index, 0), last) : index));
  }
  return tile.out.address_of(src.tensor, indices);
}

}  // namespace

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

  // Where the predicate is false, the copy gives zeros or is left out.
  const Attrs attrs = tile.call.attrs();
  const Expr predicate = attrs.find("predicate").value_or(tile.out.expr(true));
  const bool fills = attrs.string("fill_mode") == "zero";
  if (!predicate.dtype().is_scalar() || predicate.dtype().is_float())
    return refuse("predicate must be a bool");
  if (attrs.find("fill_mode") && !fills && attrs.string("fill_mode") != "")
    return refuse("fill_mode must be \"zero\"");
  const Expr wanted = tile.out.convert(predicate, boolean);
  const std::int64_t prefetch = attrs.integer("prefetch_size").value_or(-1);
  if (attrs.find("prefetch_size") && prefetch != 64 && prefetch != 128 && prefetch != 256 &&
      attrs.integer("prefetch_size") != -1) {
    return refuse("prefetch_size must be 64, 128 or 256");
  }

  const std::int64_t threads = TRY(tile.threads());
  const Expr thread = TRY(tile.thread());
  const auto copy = [&](int width) {
    return tile.distribute(
        dst.extents, width, thread, threads, [&](const Point& point) -> Result<> {
          TRY(tile.indices(dst, point, width));
          TRY(tile.indices(src, point, width));
          // A tile is read once, so it should bypass the L1 cache. Only the 16-byte form can.
          const int bytes = element.bytes_for(width);
          const std::string_view level = bytes == kWidestAccessBytes ? "cg" : "ca";
          const Expr to = tile.address(dst, point);
          const Expr from = source_address(tile, src, point, width);
          const Expr inside = tile.inside(src, point);
          const Expr zeros = tile.simplify(!(fills ? inside && wanted : inside));
          if (prefetch > 0) {
            return emit_ptx(tile, fmt::format("cp.async.{}.shared.global.L2::{}B", level, prefetch),
                            {to, from, bytes, zeros});
          }
          tile.emit_call("tirx.ptx.cp_async", {to, from, bytes, level, zeros});
          return {};
        });
  };
  return tile.when(fills ? tile.out.expr(true) : wanted, [&] {
    return tile.with_widest(element.elements_in(kWidestAccessBytes),
                            std::max(element.elements_in(kNarrowestBytes), 1), copy);
  });
}

}  // namespace flatir::passes
