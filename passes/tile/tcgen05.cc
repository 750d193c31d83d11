// Blackwell's tensor cores, and the tensor memory that holds their results.

#include <flatir/passes/tile/shared_matrix.h>
#include <flatir/passes/tile/tensor_memory.h>

#include <bit>

namespace flatir::passes {

using namespace ir;

namespace {

/// The number of columns, if the slice has a row for each lane of tensor memory, and its rows and
/// columns each take single steps along one axis.
std::optional<std::int64_t> columns_of(const SliceLayout& layout, std::string_view rows,
                                       std::string_view columns) {
  const auto steps = [](const std::vector<Layout::Iter>& iters, std::string_view axis) {
    return iters.size() == 1 && iters[0].stride == 1 && iters[0].axis == axis;
  };
  if (layout.empty() || !steps(layout[0], rows) || layout[0][0].extent != kTmemLanes)
    return std::nullopt;
  if (layout.size() == 1) return 1;
  return layout.size() == 2 && steps(layout[1], columns) ? std::optional(layout[1][0].extent)
                                                         : std::nullopt;
}

struct TmemMatrix {
  std::int64_t columns;
  Expr address;
};

Result<TmemMatrix> describe_tmem(Tile& tile, const Slice& slice) {
  const auto base = tile.kernel().tmem_addresses.find(slice.tensor.id());
  if (base == tile.kernel().tmem_addresses.end())
    return refuse("`{}` is not in tensor memory", slice.tensor.name());
  const auto columns = columns_of(TRY(tile.layout(slice)), axis::kTmemLane, axis::kTmemColumn);
  if (!columns || slice.dtype().bytes() != 4) {
    return refuse("the slice of `{}` must be {} rows on TLane by columns of 32 bits on TCol",
                  slice.tensor.name(), kTmemLanes);
  }
  if (tile.start(slice, axis::kTmemLane).as_int() != 0)
    return refuse("the slice of `{}` must start at lane 0", slice.name());
  const Expr column = tile.start(slice, axis::kTmemColumn);
  return TmemMatrix{*columns, base->second + tile.out.convert(column, uint32)};
}

Descriptors tcgen05_descriptors(Builder& out, std::string_view name, const SharedMatrix& matrix) {
  constexpr std::uint64_t kVersion = 1ULL << 46;
  return {out, name, matrix, kVersion | (matrix.swizzle_code() << 62)};
}

std::uint32_t instruction_descriptor(const SharedProduct& product, std::int64_t m, std::int64_t n) {
  const std::uint32_t input = product.input.code;
  return (product.atom.accumulator.code << 4) | (input << 7) | (input << 10) |
         (product.a.mn_major ? 1U << 15 : 0) | (product.b.mn_major ? 1U << 16 : 0) |
         static_cast<std::uint32_t>((n / 8 << 17) | (m / 16 << 24));
}

}  // namespace

Result<> lower_tcgen05_gemm(Tile& tile) {
  Builder& out = tile.out;
  const AsyncGemmOperands gemm(tile.call);
  const std::int64_t group = TRY(cta_group_of(tile));
  const TmemMatrix c = TRY(describe_tmem(tile, TRY(tile.slice(gemm.c))));
  const SharedProduct product = TRY(SharedProduct::of(tile, gemm, MmaFamily::Tcgen05));
  const MmaAtom& atom = product.atom;
  // In a pair, each block holds its own rows of A and of C, and half of B's.
  TRY(product.check_fits(atom.shape.m, c.columns, group));
  if (c.columns % (atom.shape.n * group) != 0 || c.columns > atom.max_n) {
    return refuse("N is {}, but must be a multiple of {} up to {}", c.columns, atom.shape.n * group,
                  atom.max_n);
  }

  const Descriptors a = tcgen05_descriptors(out, "a_descriptor", product.a);
  const Descriptors b = tcgen05_descriptors(out, "b_descriptor", product.b);
  const Expr shape =
      out.convert(instruction_descriptor(product, atom.shape.m * group, c.columns), uint32);
  for (std::size_t step = 0; step < product.a.steps.size(); ++step) {
    tile.emit_call(atom.operator_name(),
                   {c.address, a[step], b[step], shape, product.accumulates(step), group});
  }
  return {};
}

}  // namespace flatir::passes
