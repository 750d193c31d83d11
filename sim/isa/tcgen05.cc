#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/isa/mbarrier.h>
#include <flatir/sim/isa/tensor_memory.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr u32 kOperandColumns = std::tuple_size_v<OperandRow>;

struct InstructionDescriptor {
  explicit InstructionDescriptor(u32 bits)
      : bits(bits),
        a_type(bit_field(bits, 7, 3)),
        b_type(bit_field(bits, 10, 3)),
        negates(bit_field(bits, 13, 1) != bit_field(bits, 14, 1)),
        a_mn_major(bit_field(bits, 15, 1) != 0),
        b_mn_major(bit_field(bits, 16, 1) != 0),
        n(bit_field(bits, 17, 6) * 8),
        m(bit_field(bits, 24, 5) * 16) {}

  [[nodiscard]] std::optional<Step> validate(const Warp& warp, bool is_tf32, u32 blocks) const {
    const auto refuse = [&](Kind kind, std::string_view why) {
      return warp.fail(kind, "instruction descriptor {:#010x}: {}", bits, why);
    };
    constexpr u32 kReserved = 1U << 3 | 1U << 6 | 1U << 23 | 7U << 29;
    if ((bits & kReserved) != 0) return refuse(Kind::Misuse, "reserved bits are set");
    if (bit_field(bits, 2, 1) != 0) return refuse(Kind::Unsupported, "sparsity is not modelled");
    if (bit_field(bits, 4, 2) != 1)
      return refuse(Kind::Unsupported, "only float32 accumulators are modelled");
    if (a_type != b_type || (is_tf32 ? a_type != 2 : a_type > 1))
      return refuse(Kind::Misuse, "its types do not fit the .kind");
    if (is_tf32 && (a_mn_major || b_mn_major))
      return refuse(Kind::Unsupported, "MN-major tf32 is not modelled");
    if ((m != 64 * blocks && m != 128 * blocks) || n == 0 || n > kMaxOperandRows ||
        n % (8 * blocks) != 0) {
      return refuse(Kind::Misuse,
                    fmt::format("there is no {} by {} shape with .cta_group::{}", m, n, blocks));
    }
    return std::nullopt;
  }

  u32 bits;
  u32 a_type;
  u32 b_type;
  bool negates;
  bool a_mn_major;
  bool b_mn_major;
  u32 n;
  u32 m;
};

std::optional<SharedMatrix> shared_matrix(Warp& warp, u64 descriptor, bool mn_major, u32 rows) {
  constexpr std::array<u32, 4> kSwizzleSpans{16, 128, 64, 32};
  const u32 mode = bit_field(descriptor, 61, 3);
  if (bit_field(descriptor, 46, 3) != 1 || bit_field(descriptor, 53, 8) != 0 ||
      (mode % 2 != 0 && mode != 1)) {
    warp.fail(Kind::Misuse,
              "matrix descriptor {:#018x}: its fixed bits or its swizzle mode are wrong",
              descriptor);
  } else if (mode == 1 || bit_field(descriptor, 52, 1) != 0) {
    warp.fail(Kind::Unsupported,
              "matrix descriptor {:#018x}: 32-byte atoms and absolute offsets are not modelled",
              descriptor);
  } else {
    return SharedMatrix::from(warp, descriptor, kSwizzleSpans[mode / 2], mn_major, rows);
  }
  return std::nullopt;
}

/// An issued `tcgen05.mma`. Each block of a pair has its own rows of A and of D, and half of B.
struct Multiplication {
  std::span<Block> blocks;
  Product product;
  /// For each block.
  u32 rows = 0;
  TensorPlace d;
  std::optional<SharedMatrix> a;
  TensorPlace a_place;
  SharedMatrix b;

  /// With 64 rows in each block of a pair, the second half of N lies in lanes 64 to 127.
  [[nodiscard]] u32 folds() const { return blocks.size() == 2 && rows == 64 ? 2 : 1; }
  [[nodiscard]] u32 columns() const { return b.rows * static_cast<u32>(blocks.size()) / folds(); }
  /// With 64 rows in a single block, each 16 take half of a warp's 32 lanes.
  [[nodiscard]] u32 lane_of(TensorPlace place, u32 strip, u32 fold) const {
    const bool is_spread = blocks.size() == 1 && rows == 64;
    return place.lane + strip * (is_spread ? kLanes : kStripRows) + fold * 64;
  }

  void operator()() const {
    std::array<OperandRow, kMaxOperandRows> right;
    for (std::size_t at = 0; at < blocks.size(); ++at) b.read(blocks[at], &right[at * b.rows]);
    for (Block& block : blocks) {
      std::array<OperandRow, TensorMemory::kRows> left;
      if (a) a->read(block, left.data());
      for (u32 fold = 0; fold < folds(); ++fold) {
        for (u32 at = 0; !a && at < rows * kOperandColumns; ++at) {
          const u32 row = at / kOperandColumns;
          left[row][at % kOperandColumns] =
              block.tensor.at(lane_of(a_place, row / kStripRows, fold) + row % kStripRows,
                              a_place.column + at % kOperandColumns);
        }
        std::array<Strip*, TensorMemory::kRows / kStripRows> strips{};
        for (u32 strip = 0; strip < rows / kStripRows; ++strip)
          strips[strip] = block.tensor.strip(lane_of(d, strip, fold), d.column);
        multiply(product, {left.data(), rows}, {&right[std::size_t{fold} * columns()], columns()},
                 {strips.data(), rows / kStripRows});
      }
    }
  }

  void check(Warp& warp, Order::Stamp stamp) const {
    Touch read{{&warp, 1}, warp.active, stamp, {.async_proxy = true}};
    Touch write{
        {&warp, 1}, warp.active, stamp, {.writes = true, .async_proxy = true}, product.accumulate};
    for (const Block& block : blocks) {
      b.check(read, block.rank, 0, b.rows);
      if (a) a->check(read, block.rank, 0, rows);
      for (u32 at = 0; at < folds() * rows / kStripRows; ++at) {
        const auto touch = [&](Touch& how, TensorPlace place, u32 count) {
          warp.checker->touch_tensor(how, block.rank, lane_of(place, at / folds(), at % folds()),
                                     place.column, count);
        };
        if (!a) touch(read, a_place, kOperandColumns);

        touch(write, d, columns());
      }
    }
  }
};

struct Issue {
  u32 blocks = 1;
  bool is_tf32 = false;
  TensorAddress d;
  std::optional<TensorAddress> a_address;
  Reg a_descriptor;
  Reg b_descriptor;
  Reg descriptor;
  std::vector<Reg> disabled_lanes;
  Reg accumulates;

  /// Every thread that executes it issues a whole multiplication.
  Step operator()(Warp& warp) const {
    for (const u32 lane : Each(warp.active)) {
      warp.active = lane_bit(lane);
      if (issue(warp) == Step::Fault) return Step::Fault;
    }
    return Step::Next;
  }

  Step issue(Warp& warp) const {
    const InstructionDescriptor shape(warp.get(descriptor));
    if (const auto step = shape.validate(warp, is_tf32, blocks)) return *step;
    if (std::ranges::any_of(disabled_lanes, [&](Reg mask) { return warp.get(mask) != 0; })) {
      return warp.fail(Kind::Unsupported, "disabled output lanes are not modelled");
    }
    if (warp.cluster->blocks.size() % blocks != 0)
      return warp.fail(Kind::Misuse, ".cta_group::2 needs a cluster of pairs of blocks");
    if (a_address && shape.a_mn_major)
      return warp.fail(Kind::Misuse, "A cannot be MN-major in tensor memory");

    Multiplication work{
        .blocks = std::span(warp.cluster->blocks).subspan(warp.block->rank & ~(blocks - 1), blocks),
        .product{warp.cluster->launch.chip.adder, static_cast<Element>(shape.a_type), shape.negates,
                 warp.get(accumulates) != 0},
        .rows = shape.m / blocks};
    const auto b =
        shared_matrix(warp, warp.get<u64>(b_descriptor), shape.b_mn_major, shape.n / blocks);
    if (!b) return Step::Fault;
    work.b = *b;
    if (!place(warp, work, d, work.columns(), work.d)) return Step::Fault;
    if (a_address) {
      if (!place(warp, work, *a_address, kOperandColumns, work.a_place)) return Step::Fault;
    } else {
      work.a = shared_matrix(warp, warp.get<u64>(a_descriptor), shape.a_mn_major, work.rows);
      if (!work.a) return Step::Fault;
    }

    const Ticket ticket = warp.queue(Work::TensorMma).push(work);
    if (warp.checker != nullptr)
      work.check(warp, warp.checker->order.queued(warp, Work::TensorMma, ticket));
    count_multiplication(warp, shape.m * shape.n);
    return Step::Next;
  }

  bool place(Warp& warp, const Multiplication& work, const TensorAddress& address, u32 columns,
             TensorPlace& out) const {
    for (const Block& block : work.blocks) {
      const std::optional<TensorPlace> found =
          locate_tensor(warp, block, address.of(warp), columns);
      if (!found) return false;
      out = *found;
    }
    if (out.lane == 0 || (out.lane == kStripRows && blocks == 1 && work.rows == 64)) return true;
    warp.fail(Kind::TensorMemory, "a matrix of this shape cannot start at lane {} of tensor memory",
              out.lane);
    return false;
  }
};

void multiply_into_tensor_memory(Decoder& d) {
  Issue issue{decode_cta_group(d), d.require("kind::f16 kind::tf32") == "kind::tf32",
              TensorAddress(d)};
  if (d.peek().form == ptx::Operand::Form::Address) {
    issue.a_address.emplace(d);
  } else {
    issue.a_descriptor = d.source("b64");
  }
  issue.b_descriptor = d.source("b64");
  issue.descriptor = d.source("b32");
  if (d.peek().form == ptx::Operand::Form::Vector) {
    issue.disabled_lanes = d.sources(Type::named("b32"), std::size_t{4} * issue.blocks);
  }
  issue.accumulates = d.source("pred");
  d.emit(issue);
}

void commit(Decoder& d) {
  decode_cta_group(d);
  d.require("mbarrier::arrive::one");
  d.require("b64");
  const Address address = d.address(d.window("shared::cluster"));
  const std::optional<Reg> multicast =
      d.take("multicast::cluster") ? std::optional(d.source("b16")) : std::nullopt;
  d.emit([=](Warp& warp) {
    std::vector<std::pair<u32, u64>> arrivals;
    for (const u32 lane : Each(warp.active)) {
      const u64 named = address.of(warp, lane);
      if (!multicast) arrivals.emplace_back(lane, named);
      for (const u32 rank : Each(multicast ? warp.get<u16>(*multicast, lane) : 0)) {
        arrivals.emplace_back(lane, shared_address(rank, offset_of(named)));
      }
    }
    for (const auto& [lane, at] : arrivals) {
      if (const auto step = await_mbarrier(warp, lane, address.window, at)) return *step;
    }
    for (const auto& [lane, at] : arrivals) {
      warp.active = lane_bit(lane);
      arrive_after(warp, use_mbarrier(warp, warp.active, at), 1, Work::TensorMma);
    }
    return Step::Next;
  });
}

void wait(Decoder& d, Work work) {
  d.require("sync");
  d.require("aligned");
  d.emit([work](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    warp.finish_wait(work, warp.queue(work).wait_for_all());
    return Step::Next;
  });
}

void tcgen05(Decoder& d) {
  const std::string_view operation = d.require(
      "mma commit ld st wait::ld wait::st alloc dealloc relinquish_alloc_permit "
      "fence::before_thread_sync "
      "fence::after_thread_sync");
  if (operation == "mma") return multiply_into_tensor_memory(d);
  if (operation == "commit") return commit(d);
  if (operation == "ld" || operation == "st") return decode_tensor_transfer(d, operation == "st");
  if (operation.starts_with("wait"))
    return wait(d, operation == "wait::ld" ? Work::TensorLoad : Work::TensorStore);
  if (!operation.starts_with("fence")) return decode_tensor_allocation(d, operation);
  const auto fence = operation == "fence::before_thread_sync" ? &Order::tensor_fence_before
                                                              : &Order::tensor_fence_after;
  d.emit([fence](Warp& warp) {
    if (warp.checker != nullptr) (warp.checker->order.*fence)(warp);
    return Step::Next;
  });
}

}  // namespace

std::span<const Family> tcgen05_families() {
  static constexpr Family kFamilies[] = {{"tcgen05", tcgen05}};
  return kFamilies;
}

}  // namespace flatir::sim
