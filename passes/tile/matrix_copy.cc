// ldmatrix and stmatrix, which move up to four blocks of 8 lines of 16 bytes between shared memory
// and a tensor-core fragment. Each lane names one line of one block.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/tile_operations.h>
#include <flatir/passes/tile/fragment.h>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kBlock = 8;
constexpr int kMostBlocks = 4;

/// A digit that tells apart the blocks of one instruction.
struct Neighbour {
  std::size_t dimension;
  /// In elements.
  std::int64_t distance;
};

/// In each block, four lanes share a row, and each holds one word of it.
bool match_block(Digits& rows, Digits& columns, std::int64_t per_word) {
  const std::string lane(axis::kLane);
  return match_fragment(rows, columns, {{{kBlock, 4, lane}}, {{4, 1, lane}, {per_word, 1}}});
}

Result<> copy_blocks(Tile& tile, bool loads) {
  const CopyOperands operands(tile.call);
  const Slice registers = TRY(tile.slice(loads ? operands.dst : operands.src));
  const Slice shared = TRY(tile.slice(loads ? operands.src : operands.dst));
  if (!is_shared(shared.type().scope()) || is_fragment(shared))
    return refuse("`{}` is not in shared memory", shared.name());
  TRY(tile.require_alike(registers, shared));
  const DType dtype = shared.dtype();
  if (dtype.is_vector() || dtype.bits() > 32 || shared.axes.size() != 2)
    return refuse("it moves a matrix of elements of at most 32 bits");
  const std::int64_t per_word = dtype.elements_in(4);
  const int line_length = dtype.elements_in(kWidestAccessBytes);
  const Fragment fragment = TRY(Fragment::of(tile, registers));

  // In memory a line runs along the last dimension. If in registers it does not, the instruction
  // transposes.
  SliceLayout blocks = fragment.dimensions;
  const bool transposes = !match_block(blocks[0], blocks[1], per_word);
  if (transposes) blocks = fragment.dimensions;
  if ((transposes && !match_block(blocks[1], blocks[0], per_word)) || swizzle_of(registers.type()))
    return refuse("`{}` is not laid out as tensor cores hold a matrix", registers.name());
  if (transposes && dtype.bits() != 16) return refuse("it transposes only 16-bit elements");

  // Blocks in adjacent registers go together.
  std::array<std::int64_t, 2> size{kBlock, line_length};
  std::vector<Neighbour> neighbours;
  int count = 1;
  for (; count < kMostBlocks; count *= 2) {
    const auto is_next = [&](std::size_t dimension) {
      return match_digits(blocks[dimension], {{2, per_word * count}});
    };
    const std::size_t dimension = is_next(0) ? 0 : is_next(1) ? 1 : 2;
    if (dimension == 2) break;
    neighbours.push_back({dimension, std::exchange(size[dimension], size[dimension] * 2)});
  }

  const Expr thread = TRY(tile.thread());
  const auto copy = [&](const Point& block) -> Result<> {
    const Point corner{block[0] * size[0], block[1] * size[1]};
    Point line{corner[0] + thread % kBlock, corner[1]};
    for (std::size_t bit = 0; bit < neighbours.size(); ++bit) {
      const auto [dimension, distance] = neighbours[bit];
      line[dimension] = line[dimension] + floordiv(thread, kBlock << bit) % 2 * distance;
    }
    TRY(tile.indices(shared, line, line_length));
    const Expr held = TRY(register_address(tile, registers, corner));
    const Expr row = tile.address(shared, line);
    tile.emit_call(loads ? "tirx.ptx.ldmatrix" : "tirx.ptx.stmatrix",
                   {loads ? held : row, loads ? row : held, count, transposes});
    return {};
  };
  return tile.when(is_first(tile.out, thread, loads ? Digits() : fragment.replicas),
                   [&] { return for_each_held(tile, blocks, 1, copy); });
}

}  // namespace

Result<> lower_ldmatrix(Tile& tile) { return copy_blocks(tile, /*loads=*/true); }

Result<> lower_stmatrix(Tile& tile) {
  const CopyOperands operands(tile.call);
  const Slice dst = TRY(tile.slice(operands.dst));
  const Slice src = TRY(tile.slice(operands.src));
  if (tile.call.op_name() == op::kTileCopy || dst.dtype() == src.dtype())
    return copy_blocks(tile, /*loads=*/false);
  // A cast converts in registers first.
  TRY(Fragment::of(tile, src));
  const Expr converted = temporary_like(tile.out, "converted", operands.src, dst.dtype());
  TRY(lower_step(tile, lower_by_fragments, op::kTileCast, {converted, operands.src}));
  return lower_step(tile, lower_stmatrix, op::kTileCopy, {operands.dst, converted});
}

}  // namespace flatir::passes
