#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/collector.h>
#include <flatir/sim/machine/narrow.h>

#include <algorithm>
#include <cmath>

namespace flatir::sim {
namespace {

/// Scale factors in tensor memory. Each quarter of the lanes has its own copy, in which a lane
/// holds one of every 32 rows, a column apart. The manual leaves this to pictures; it is CuTe's
/// `tmem_sf_frg`.
struct ScaleMatrix {
  u32 column = 0;
  u32 byte = 0;

  /// Reads rows from a multiple of 32 on, in the quarter that starts at `lane`.
  void read(Block& block, u32 lane, u32 first, std::span<u32> out) const {
    for (u32 at = 0; at < out.size(); ++at)
      out[at] = block.tensor.at(lane + at % kLanes, column + (first + at) / kLanes) >> 8 * byte;
  }

  void check(Touch& touch, u32 rank, u32 lane, u32 first, u32 rows) const {
    for (u32 at = 0; at < rows; at += kStripRows) {
      const auto lanes = static_cast<u16>((1U << std::min(rows - at, kStripRows)) - 1);
      touch.warps[0].checker->touch_tensor(touch, rank, lane + at % kLanes,
                                           column + (first + at) / kLanes, 1, lanes);
    }
  }
};

/// An issued `tcgen05.mma`. Each block of a pair has its own rows of A and of D, and half of B.
struct Multiplication {
  Cluster* cluster = nullptr;
  std::span<Block> blocks;
  Product product;
  bool weight_stationary = false;
  /// For each block.
  u32 rows = 0;
  TensorPlace d;
  std::optional<SharedMatrix> a;
  TensorPlace a_place;
  SharedMatrix b;
  ScaleMatrix a_scales;
  ScaleMatrix b_scales;
  /// D is divided by this power of two first.
  int d_shift = 0;
  /// For each block, a bit for each lane that keeps its D.
  std::array<std::array<u32, 4>, 2> disabled{};
  CollectorAccess collector;

  /// With 64 rows in a single block and no `.ws`, each 16 take half of a warp's 32 lanes.
  [[nodiscard]] bool is_spread() const {
    return blocks.size() == 1 && rows == 64 && !weight_stationary;
  }
  /// Otherwise fewer than 128 rows fill the lanes by cutting N into parts, one below the other.
  [[nodiscard]] u32 folds() const { return is_spread() ? 1 : TensorMemory::kRows / rows; }
  [[nodiscard]] u32 columns() const { return b.rows * static_cast<u32>(blocks.size()) / folds(); }
  [[nodiscard]] u32 lane_of(TensorPlace place, u32 row, u32 fold) const {
    return place.lane + (is_spread() ? row / kStripRows * kLanes + row % kStripRows : row) +
           fold * rows;
  }
  /// Of the strip that starts at a lane.
  [[nodiscard]] u16 enabled_lanes(const Block& block, u32 lane) const {
    return static_cast<u16>(~disabled[&block - blocks.data()][lane / kLanes] >> lane % kLanes);
  }

  void operator()() const {
    alignas(Strip) std::array<OperandRow, kMaxOperandRows> right;
    for (std::size_t at = 0; at < blocks.size(); ++at) b.read(blocks[at], &right[at * b.rows]);
    if (weight_stationary) collector.see(*cluster, 0, {right.data(), b.rows});
    std::size_t index = 0;
    for (Block& block : blocks) {
      alignas(Strip) std::array<OperandRow, TensorMemory::kRows> left;
      if (a) a->read(block, left.data());
      for (u32 fold = 0; fold < folds(); ++fold) {
        for (u32 row = 0; !a && row < rows; ++row) {
          for (u32 word = 0; word < kRowWords; ++word)
            left[row][word] = block.tensor.at(lane_of(a_place, row, fold), a_place.column + word);
        }
        if (!weight_stationary) collector.see(*cluster, index++, {left.data(), rows});
        perform(block, fold, {left.data(), rows},
                {&right[std::size_t{fold} * columns()], columns()});
      }
    }
  }

  void perform(Block& block, u32 fold, std::span<const OperandRow> left,
               std::span<const OperandRow> right) const {
    std::array<Strip*, TensorMemory::kRows / kStripRows> storage{};
    const std::span strips(storage.data(), rows / kStripRows);
    std::array<std::vector<Strip>, storage.size()> kept;
    for (u32 at = 0; at < strips.size(); ++at) {
      const u32 lane = lane_of(d, at * kStripRows, fold);
      strips[at] = block.tensor.strip(lane, d.column);
      if (enabled_lanes(block, lane) != kWholeStrip)
        kept[at].assign(strips[at], strips[at] + columns());
      if (d_shift != 0) scale_down({strips[at], columns()});
    }
    if (product.scaling.count == 0) {
      multiply(product, {left}, {right}, strips);
    } else {
      multiply_scaled(block, fold, left, right, strips);
    }
    for (u32 at = 0; at < strips.size(); ++at) {
      for (const u32 row :
           Each(kWholeStrip ^ enabled_lanes(block, lane_of(d, at * kStripRows, fold)))) {
        for (u32 column = 0; column < columns(); ++column)
          strips[at][column][row] = kept[at][column][row];
      }
    }
  }

  void scale_down(std::span<Strip> strips) const {
    const FloatFormat format = product.accumulator == Accumulator::Float16 ? kFloat16 : kFloat32;
    const double factor = std::ldexp(1.0, -d_shift);
    for (Strip& strip : strips) {
      for (u32& cell : strip) cell = narrow(widen(cell, format) * factor, format, Rounding::Zero);
    }
  }

  /// Quarters whose copies of B's scale factors agree, as they should, are multiplied together.
  void multiply_scaled(Block& block, u32 fold, std::span<const OperandRow> left,
                       std::span<const OperandRow> right, std::span<Strip* const> strips) const {
    constexpr u32 kQuarters = TensorMemory::kRows / kLanes;
    std::array<u32, TensorMemory::kRows> of_a;
    std::array<std::array<u32, kMaxOperandRows>, kQuarters> of_b{};
    for (u32 row = 0; row < rows; row += kLanes) {
      const u32 lane = lane_of(d, row, fold);
      a_scales.read(block, lane, row, {&of_a[row], kLanes});
      b_scales.read(block, lane, 0, {of_b[row / kLanes].data(), columns()});
    }
    for (u32 first = 0, end = 0; first < rows; first = end) {
      while (end < rows && of_b[end / kLanes] == of_b[first / kLanes]) end += kLanes;
      multiply(product, {left.subspan(first), std::span(of_a).subspan(first)},
               {right, of_b[first / kLanes]},
               strips.subspan(first / kStripRows, (end - first) / kStripRows));
    }
  }

  /// Calls `visit` with the block, the row and the fold of each strip of D.
  template <class Visit>
  void for_each_strip(Visit visit) const {
    for (const Block& block : blocks) {
      for (u32 at = 0; at < folds() * rows; at += kStripRows) visit(block, at % rows, at / rows);
    }
  }

  void check(Warp& warp, Ticket ticket) const {
    const u64 accumulator = u64{d.lane} << 48 | u64{d.column} << 32 | rows << 16 | columns();
    const Stamp stamp = warp.checker->order.enter_pipeline(warp, ticket, accumulator);
    Checker& checker = *warp.checker;
    Touch operands{{&warp, 1}, warp.active, stamp, {.async_proxy = true}};
    Touch scales = operands;
    Touch sums{
        {&warp, 1}, warp.active, stamp, {.writes = true, .async_proxy = true}, product.accumulate};
    for (const Block& block : blocks) {
      b.check(operands, block.rank, 0, b.rows);
      if (a) a->check(operands, block.rank, 0, rows);
    }
    for_each_strip([&](const Block& block, u32 row, u32 fold) {
      const u32 lane = lane_of(d, row, fold);
      if (!a)
        checker.touch_tensor(operands, block.rank, lane_of(a_place, row, fold), a_place.column,
                             kRowWords);
      if (product.scaling.count != 0 && row % kLanes == 0) {
        a_scales.check(scales, block.rank, lane, row, kLanes);
        b_scales.check(scales, block.rank, lane, 0, columns());
      }
      if (const u16 lanes = enabled_lanes(block, lane))
        checker.touch_tensor(sums, block.rank, lane, d.column, columns(), lanes);
    });

    // Sums that were undefined stay so by themselves.
    Undefined& undefined = checker.undefined;
    if (encoding_of(product.a).is_integer()) undefined.require_written(sums);
    const bool has_nan = encoding_of(product.a).has_nan() && encoding_of(product.b).has_nan();
    for (const auto origin : {undefined.as_nan(operands, has_nan), undefined.as_nan(scales)}) {
      if (!origin) continue;
      for_each_strip([&](const Block& block, u32 row, u32 fold) {
        undefined.spoil_tensor(block.rank, lane_of(d, row, fold), d.column, columns(), *origin);
      });
    }
  }
};

struct TensorMultiply {
  MmaOpcode opcode;
  CollectorUsage collector;
  TensorAddress d;
  std::optional<TensorAddress> a_address;
  Reg a_descriptor;
  Reg b_descriptor;
  Reg descriptor;
  std::optional<TensorAddress> a_scales;
  std::optional<TensorAddress> b_scales;
  std::vector<Reg> disabled_lanes;
  Reg accumulates;
  int d_shift = 0;
  std::optional<Reg> zero_columns;

  Step operator()(Warp& warp) const {
    const auto shape = InstructionDescriptor::from(warp, opcode, warp.get(descriptor));
    if (!shape) return Step::Fault;
    if (a_address && shape->a_mn_major)
      return warp.fail(Kind::Misuse, "A cannot be MN-major in tensor memory");
    constexpr u64 kMaskAndShift = u64{1} << 39 | u64{0x3F} << 56;
    if (zero_columns && (warp.get<u64>(*zero_columns) & kMaskAndShift) != 0)
      return warp.fail(Kind::Unsupported, "a zero-column mask or a column shift is not modelled");

    Multiplication work{.cluster = warp.cluster,
                        .blocks = blocks_of_group(warp, opcode.blocks),
                        .product = shape->product,
                        .weight_stationary = opcode.weight_stationary,
                        .rows = shape->m / opcode.blocks,
                        .d_shift = d_shift};
    work.product.accumulate = warp.get(accumulates) != 0;
    for (std::size_t at = 0; at < disabled_lanes.size(); ++at)
      work.disabled[at / 4][at % 4] = warp.get(disabled_lanes[at]);
    if (work.blocks.empty() || !find_operands(warp, *shape, work) || !collect(warp, *shape, work))
      return Step::Fault;
    if (a_scales && !(find_scales(warp, work, *a_scales, work.rows, work.a_scales) &&
                      find_scales(warp, work, *b_scales, work.columns(), work.b_scales))) {
      return Step::Fault;
    }
    work.a_scales.byte = shape->a_scale_byte;
    work.b_scales.byte = shape->b_scale_byte;
    issue_to_pipeline(warp, std::move(work));
    count_multiplication(warp, shape->m * shape->n);
    return Step::Next;
  }

  // These return false after a fault.

  bool find_operands(Warp& warp, const InstructionDescriptor& shape, Multiplication& work) const {
    std::optional<SharedMatrix> b = described_matrix(
        warp, warp.get<u64>(b_descriptor),
        MatrixShape::of(shape.product.b, shape.n / opcode.blocks, shape.b_mn_major));
    if (!b) return false;
    work.b = *std::move(b);
    if (!place(warp, work, d.of(warp), work.columns(), work.d)) return false;
    if (!a_address) {
      work.a = described_matrix(warp, warp.get<u64>(a_descriptor),
                                MatrixShape::of(shape.product.a, work.rows, shape.a_mn_major));
      return work.a.has_value();
    }
    if (!place(warp, work, a_address->of(warp), kRowWords, work.a_place)) return false;
    if (work.a_place.lane == work.d.lane) return true;
    warp.fail(Kind::TensorMemory, "A starts at lane {} of tensor memory, but D at lane {}",
              work.a_place.lane, work.d.lane);
    return false;
  }

  static bool find_scales(Warp& warp, const Multiplication& work, const TensorAddress& address,
                          u32 rows, ScaleMatrix& out) {
    // CUTLASS keeps a copy of the scale factor ID in the top two bits, which cards ignore.
    constexpr u32 kAddressBits = ~0U >> 2;
    TensorPlace found;
    if (!place(warp, work, address.of(warp) & kAddressBits, (rows + kLanes - 1) / kLanes, found))
      return false;
    out.column = found.column;
    return true;
  }

  static bool place(Warp& warp, const Multiplication& work, u32 address, u32 columns,
                    TensorPlace& out) {
    const std::optional<TensorPlace> found = locate_tensor(warp, work.blocks, address, columns);
    if (!found) return false;
    out = *found;
    if (out.lane == 0 || (out.lane == kStripRows && work.is_spread())) return true;
    warp.fail(Kind::TensorMemory, "a matrix of this shape cannot start at lane {} of tensor memory",
              out.lane);
    return false;
  }

  bool collect(Warp& warp, const InstructionDescriptor& shape, Multiplication& work) const {
    const u64 a_source = a_address ? a_address->of(warp) : warp.get<u64>(a_descriptor);
    std::optional<CollectorAccess> access = collector.issue(
        warp, work.blocks[0],
        opcode.weight_stationary ? Collected{warp.get<u64>(b_descriptor), shape.n, shape.b_mn_major}
                                 : Collected{a_source, shape.m, shape.a_mn_major});
    if (!access) return false;
    work.collector = *std::move(access);
    return true;
  }
};

}  // namespace

void decode_tensor_multiply(Decoder& d) {
  const MmaOpcode opcode = MmaOpcode::decode(d);
  TensorMultiply multiply{opcode, CollectorUsage::decode(d, opcode.weight_stationary),
                          TensorAddress(d)};
  if (d.peek().form == ptx::Operand::Form::Address) {
    multiply.a_address.emplace(d);
  } else {
    multiply.a_descriptor = d.source("b64");
  }
  multiply.b_descriptor = d.source("b64");
  multiply.descriptor = d.source("b32");
  if (opcode.scales != 0) {
    multiply.a_scales.emplace(d);
    multiply.b_scales.emplace(d);
  } else if (!opcode.weight_stationary && d.peek().form == ptx::Operand::Form::Vector) {
    multiply.disabled_lanes = d.sources(Type::named("b32"), std::size_t{4} * opcode.blocks);
  }
  multiply.accumulates = d.source("pred");
  if (d.has_operand() && opcode.weight_stationary) {
    multiply.zero_columns = d.source("b64");
  } else if (d.has_operand() && is_among(opcode.kind->name, "kind::f16 kind::tf32")) {
    d.needs(Feature::ScaledAccumulator);
    const s64 shift = d.immediate();
    if (shift < 0 || shift > 15) d.reject("the accumulator's scale must be from 0 to 15");
    multiply.d_shift = static_cast<int>(shift);
  }
  emit_for_each_thread(d, std::move(multiply));
}

}  // namespace flatir::sim
