// Blackwell's tensor cores, which multiply into tensor memory. The layout of the result says which
// form of the instruction computes it.

#include <flatir/passes/tile/fragment.h>
#include <flatir/passes/tile/shared_matrix.h>
#include <flatir/passes/tile/tensor_memory.h>

namespace flatir::passes {

using namespace ir;

namespace {

Layout::Iter on_lanes(std::int64_t extent, std::int64_t stride) {
  return {extent, stride, std::string(axis::kTmemLane)};
}

/// Adjacent elements along a lane.
Digits on_columns(std::int64_t extent) { return {{extent, 1, std::string(axis::kTmemColumn)}}; }

/// Where one block keeps its rows of a result. The PTX manual calls these data-path layouts.
struct Datapath {
  std::int64_t cta_group;
  Digits rows;
  /// Whether the second half of the columns lies 64 lanes further on.
  bool folds = false;
  bool weight_stationary = false;
  /// A result starts at a multiple of this within the first 32 lanes.
  std::int64_t lane_step = kWarpThreads;

  [[nodiscard]] Digits columns(std::int64_t count) const {
    return folds ? Digits{on_lanes(2, 64), on_columns(count / 2)[0]} : on_columns(count);
  }
};

std::span<const Datapath> datapaths() {
  static const auto paths = std::to_array<Datapath>({
      {.cta_group = 1, .rows = {on_lanes(128, 1)}},
      {.cta_group = 1, .rows = {on_lanes(128, 1)}, .weight_stationary = true},
      {.cta_group = 1, .rows = {on_lanes(4, 32), on_lanes(16, 1)}, .lane_step = 16},
      {.cta_group = 1, .rows = {on_lanes(64, 1)}, .folds = true, .weight_stationary = true},
      {.cta_group = 2, .rows = {on_lanes(128, 1)}},
      {.cta_group = 2, .rows = {on_lanes(64, 1)}, .folds = true},
  });
  return paths;
}

Result<const Datapath*> datapath_of(const Tile& tile, const TmemSlice& c) {
  const std::int64_t group = TRY(cta_group_of(tile));
  const std::optional<std::int64_t> stationary = tile.call.attrs().integer("weight_stationary");
  for (const Datapath& path : datapaths()) {
    if (path.cta_group == group && c.layout.size() == 2 && c.replicas.empty() &&
        (!stationary || (*stationary != 0) == path.weight_stationary) && c.layout[0] == path.rows &&
        c.layout[1] == path.columns(Layout{c.layout[1]}.size())) {
      return &path;
    }
  }
  return refuse(
      "`{}` is not laid out as the instruction writes a result; in the simplest form, 128 rows are "
      "on TLane and the columns on TCol",
      c.slice.name());
}

/// The factors that scale the blocks of A's rows, or of B's.
class Scales {
 public:
  static Result<Scales> of(Tile& tile, Expr operand, const Product& product, std::int64_t rows) {
    Scales self{TRY(TmemSlice::of(tile, TRY(tile.slice(operand)))),
                product.atom.shape.k / product.atom.scale_block};
    const TmemSlice& tmem = self.tmem_;
    const Layout down{tmem.layout.empty() ? Digits() : tmem.layout[0]};
    const Layout along{tmem.layout.size() == 2 ? tmem.layout[1] : Digits()};
    const std::int64_t blocks = product.depth / product.atom.scale_block;
    if (tmem.layout.size() > 2 || down.size() < rows ||
        (along.size() != blocks && along.size() != self.per_step_)) {
      return refuse("the slice of `{}` is {}, but must have {} rows of {} factors",
                    tmem.slice.name(), tmem.slice.shape_text(), rows, blocks);
    }
    self.repeats_ = along.size() != blocks;

    bool fits =
        tmem.replicas == Digits{on_lanes(4, kWarpThreads)} && along.span(axis::kTmemLane) == 1;
    for (std::int64_t row = 0; row < rows; ++row) {
      fits = fits && down.locate(row, axis::kTmemLane) == row % kWarpThreads &&
             down.locate(row, axis::kTmemColumn) == row / kWarpThreads * tmem.per_column;
    }
    for (std::int64_t i = 0; i < along.size(); ++i) {
      const std::int64_t within = i % self.per_step_;
      fits = fits && along.locate(i, axis::kTmemColumn) ==
                         along.locate(i - within, axis::kTmemColumn) + within;
    }
    if (fits) return self;
    return refuse(
        "`{}` must have row r on lane r % 32 of each quarter of tensor memory and in column r // "
        "32, with the factors of one instruction adjacent",
        tmem.slice.name());
  }

  struct Place {
    Expr address;
    /// Which byte of each column holds the first factor.
    Expr byte;
  };

  Result<Place> at(Tile& tile, std::int64_t row, std::int64_t step) const {
    Point point{tile.out.expr(row), tile.out.expr(repeats_ ? 0 : step * per_step_)};
    point.resize(tmem_.layout.size());
    const Expr element = tile.coordinate(tmem_.slice, point, axis::kTmemColumn);
    if (tile.coordinate(tmem_.slice, point, axis::kTmemLane).as_int() != 0 ||
        tile.facts.range(element).modulo(per_step_) != 0) {
      return refuse(
          "each instruction's factors must start at lane 0 of `{}`, and at a multiple of {}",
          tmem_.slice.name(), per_step_);
    }
    const auto word = [&](Expr number) { return tile.out.convert(tile.simplify(number), uint32); };
    return Place{tmem_.base + word(floordiv(element, tmem_.per_column)),
                 word(element % tmem_.per_column)};
  }

 private:
  Scales(TmemSlice tmem, std::int64_t per_step) : tmem_(std::move(tmem)), per_step_(per_step) {}

  TmemSlice tmem_;
  /// How many factors of a row one instruction takes.
  std::int64_t per_step_;
  /// Whether every instruction along K takes the same ones.
  bool repeats_ = false;
};

/// What A is to each instruction along K.
struct LeftOperands {
  std::vector<Expr> steps;
  bool mn_major = false;
};

Result<LeftOperands> left_in_shared(Tile& tile, const Product& product) {
  const SharedMatrix matrix =
      TRY(describe_matrix(tile, product.a, product.transpose_a, product.atom));
  const Descriptors descriptors = tcgen05_descriptors(tile.out, "a_descriptor", matrix);
  LeftOperands left{.mn_major = matrix.mn_major};
  for (std::size_t step = 0; step < matrix.steps.size(); ++step)
    left.steps.push_back(descriptors[step]);
  return left;
}

Result<LeftOperands> left_in_tmem(Tile& tile, const Product& product, const TmemSlice& c,
                                  const Datapath& path) {
  const TmemSlice a = TRY(TmemSlice::of(tile, product.a));
  if (product.transpose_a || path.folds ||
      a.layout != SliceLayout{path.rows, on_columns(product.depth)} ||
      !tile.facts.proves(tile.start(a.slice, axis::kTmemLane) ==
                         tile.start(c.slice, axis::kTmemLane))) {
    return refuse("in tensor memory, `{}` must have each whole row on the lane of the result's",
                  a.slice.name());
  }
  LeftOperands left;
  for (std::int64_t k = 0; k < product.depth; k += product.atom.shape.k) {
    left.steps.push_back(
        TRY(a.address(tile, {tile.out.expr(0), tile.out.expr(k)}, path.lane_step, kWarpThreads)));
  }
  return left;
}

/// How many columns one instruction computes: `mma_n`, or else as many as it can.
Result<std::int64_t> columns_per_instruction(const Tile& tile, const MmaAtom& atom,
                                             const Datapath& path, std::int64_t columns) {
  // A pair has no short forms for integers.
  const auto step_for = [&](std::int64_t n) {
    return path.cta_group * atom.column_step(path.cta_group == 1 ? n : atom.max_n);
  };
  const auto is_allowed = [&](std::int64_t n) {
    return n > 0 && n <= atom.max_n && columns % n == 0 && n % step_for(n) == 0 &&
           (!path.weight_stationary || n == 64 || n == 128 || n == 256);
  };
  // Cutting the columns would change which of them each block or each half of the lanes has.
  const bool cuts = path.cta_group == 1 && !path.folds;
  const std::optional<std::int64_t> asked = tile.call.attrs().integer("mma_n");
  std::int64_t n = asked.value_or(columns);
  while (cuts && !asked && n > 1 && !is_allowed(n)) --n;
  if (is_allowed(n) && (cuts || n == columns)) return n;
  if (asked) return refuse("instructions of {} columns cannot make up these {}", n, columns);
  return path.weight_stationary
             ? refuse("N is {}, but must be 64, 128 or 256", columns)
             : refuse("N is {}, but must be a multiple of {}{}", columns, step_for(columns),
                      cuts ? "" : fmt::format(" up to {}", atom.max_n));
}

std::uint32_t instruction_descriptor(const Product& product, std::int64_t m, std::int64_t n,
                                     bool a_mn_major, bool b_mn_major) {
  const MmaAtom& atom = product.atom;
  // The bits of the result's type hold a byte of the scales instead, and M is a multiple of 128.
  const std::uint32_t types = atom.scale ? atom.scale->code << 23 : atom.accumulator.code << 4;
  return types | (product.type_of(product.a).code << 7) | (product.type_of(product.b).code << 10) |
         (a_mn_major ? 1U << 15 : 0) | (b_mn_major ? 1U << 16 : 0) |
         static_cast<std::uint32_t>((n / 8 << 17) | (m / 16 << 24));
}

std::string opcode_of(const MmaAtom& atom, const Datapath& path) {
  return fmt::format("tcgen05.mma{}.cta_group::{}.kind::{}{}", path.weight_stationary ? ".ws" : "",
                     path.cta_group, atom.kind,
                     atom.scale ? fmt::format(".block_scale.block{}", atom.scale_block) : "");
}

Result<> multiply(Tile& tile) {
  Builder& out = tile.out;
  const AsyncGemmOperands gemm(tile.call);
  const TmemSlice c = TRY(TmemSlice::of(tile, TRY(tile.slice(gemm.c))));
  const Datapath& path = *TRY(datapath_of(tile, c));
  const Product product = TRY(Product::of(tile, gemm, MmaFamily::Tcgen05));
  const MmaAtom& atom = product.atom;
  const std::int64_t rows = Layout{path.rows}.size();
  const std::int64_t columns = Layout{c.layout[1]}.size();
  // In a pair, each block holds its own rows of A and of C, and half of B's.
  TRY(product.check_fits(rows, columns, path.cta_group));
  const std::int64_t m = rows * path.cta_group;
  const std::int64_t n = TRY(columns_per_instruction(tile, atom, path, columns));
  if (tile.call.attrs().integer("mma_m").value_or(m) != m)
    return refuse("for this result, mma_m must be {}", m);

  std::vector<Scales> scales;
  if (gemm.scales) {
    if (rows != kTmemLanes || path.weight_stationary)
      return refuse("with scales, each block computes {} rows", kTmemLanes);
    scales.push_back(TRY(Scales::of(tile, (*gemm.scales)[0], product, rows)));
    scales.push_back(TRY(Scales::of(tile, (*gemm.scales)[1], product, columns)));
  }
  const bool a_in_tmem = product.a.is_in(MemoryScope::Tmem);
  const LeftOperands a =
      TRY(a_in_tmem ? left_in_tmem(tile, product, c, path) : left_in_shared(tile, product));

  for (std::int64_t left = 0; left < columns; left += n) {
    const Slice part = rows_of(product.b, product.transpose_b, left, n / path.cta_group);
    const SharedMatrix matrix = TRY(describe_matrix(tile, part, product.transpose_b, atom));
    if (matrix.mn_major && product.b.dtype().bits() == 8 && n % (16 * path.cta_group) != 0) {
      return refuse(
          "an instruction has {} columns, but with bytes that run along N in `{}` it needs a "
          "multiple of {}",
          n, product.b.name(), 16 * path.cta_group);
    }
    const Descriptors b = tcgen05_descriptors(out, "b_descriptor", matrix);
    const Expr d =
        TRY(c.address(tile, {out.expr(0), out.expr(left)}, path.lane_step, kWarpThreads));
    const Expr shape =
        out.convert(instruction_descriptor(product, m, n, a.mn_major, matrix.mn_major), uint32);
    for (std::size_t step = 0; step < a.steps.size(); ++step) {
      Operands operands{d, a.steps[step], b[step], shape};
      if (!scales.empty()) {
        const Scales::Place of_a = TRY(scales[0].at(tile, 0, static_cast<std::int64_t>(step)));
        const Scales::Place of_b = TRY(scales[1].at(tile, left, static_cast<std::int64_t>(step)));
        operands.back() = shape | (of_a.byte << 29) | (of_b.byte << 4);
        operands.insert(operands.end(), {of_a.address, of_b.address});
      }
      operands.push_back(product.accumulates(step));
      if (atom.name.empty() || a_in_tmem || path.weight_stationary) {
        TRY(emit_ptx(tile, opcode_of(atom, path), operands));
      } else {
        operands.emplace_back(path.cta_group);
        tile.emit_call(atom.operator_name(), operands);
      }
    }
  }
  return {};
}

}  // namespace

Result<> lower_tcgen05_gemm(Tile& tile) {
  if (tile.scope() == Scope::Thread) return multiply(tile);
  if (tile.scope() != Scope::Warp)
    return refuse("one thread issues it, or a warp elects one, not a {}", to_string(tile.scope()));
  return tile.when(tile.out.call("tirx.ptx.elect_sync"), [&] { return multiply(tile); });
}

}  // namespace flatir::passes
