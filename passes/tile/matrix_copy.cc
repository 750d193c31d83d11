// ldmatrix and stmatrix, which move up to four 8 by 8 blocks between shared memory and a
// tensor-core fragment. Each lane names one line of one block.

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

/// In each block, four lanes share a row, and each holds two adjacent elements of it.
bool match_block(Digits& rows, Digits& columns) {
  const std::string lane(axis::kLane);
  return match_fragment(rows, columns, {{{kBlock, 4, lane}}, {{4, 1, lane}, {2, 1}}});
}

Result<> copy_blocks(Tile& tile, bool loads) {
  const CopyOperands operands(tile.call);
  const Slice registers = TRY(tile.slice(loads ? operands.dst : operands.src));
  const Slice shared = TRY(tile.slice(loads ? operands.src : operands.dst));
  if (!is_shared(shared.type().scope()) || is_fragment(shared))
    return refuse("`{}` is not in shared memory", shared.name());
  TRY(tile.require_alike(registers, shared));
  const DType dtype = shared.dtype();
  if (dtype.is_vector() || dtype.bits() != 16 || shared.axes.size() != 2)
    return refuse("it moves a matrix of 16-bit elements");
  const Fragment fragment = TRY(Fragment::of(tile, registers));

  // In memory a line runs along the last dimension. If in registers it does not, the instruction
  // transposes.
  SliceLayout blocks = fragment.dimensions;
  const bool transposes = !match_block(blocks[0], blocks[1]);
  if (transposes) blocks = fragment.dimensions;
  if ((transposes && !match_block(blocks[1], blocks[0])) || swizzle_of(registers.type()))
    return refuse("`{}` is not laid out as tensor cores hold a matrix", registers.name());

  // Blocks in adjacent registers go together.
  std::array<std::int64_t, 2> size{kBlock, kBlock};
  std::vector<Neighbour> neighbours;
  int count = 1;
  for (; count < kMostBlocks; count *= 2) {
    const auto is_next = [&](std::size_t dimension) {
      return match_digits(blocks[dimension], {{2, std::int64_t{2} * count}});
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
    TRY(tile.indices(shared, line, kBlock));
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
Result<> lower_stmatrix(Tile& tile) { return copy_blocks(tile, /*loads=*/false); }

}  // namespace flatir::passes
