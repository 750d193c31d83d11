#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/tcgen05.h>

#include <algorithm>

// `tcgen05.cp`. In a pair, each block copies from its own shared memory to its own tensor memory.
namespace flatir::sim {
namespace {

/// Which row each lane gets. The manual leaves this to pictures; these are CuTe's `Copy_Traits`.
struct CopyShape {
  std::string_view name;
  std::string_view multicast;
  u32 rows;
  u32 row_chunks;
  /// The distance between the lanes that are written.
  u32 lane_step;
  u32 (*row_of)(u32 lane);
};

constexpr CopyShape kCopyShapes[] = {
    {"128x256b", "", 128, 2, 1, [](u32 lane) { return lane; }},
    {"128x128b", "", 128, 1, 1, [](u32 lane) { return lane; }},
    {"64x128b", "warpx2::02_13", 64, 1, 1, [](u32 lane) { return lane % 64; }},
    {"64x128b", "warpx2::01_23", 64, 1, 1, [](u32 lane) { return lane / 64 * 32 + lane % 32; }},
    {"32x128b", "warpx4", 32, 1, 1, [](u32 lane) { return lane % 32; }},
    {"4x256b", "", 4, 2, 32, [](u32 lane) { return lane / 32; }},
};

struct IssuedCopy {
  const CopyShape& shape;
  std::span<Block> blocks;
  SharedMatrix from;
  TensorPlace to;

  [[nodiscard]] u32 columns() const { return shape.row_chunks * 4; }

  void operator()() const {
    for (Block& block : blocks) {
      std::array<OperandRow, TensorMemory::kRows> rows;
      from.read(block, rows.data());
      for (u32 lane = to.lane; lane < TensorMemory::kRows; lane += shape.lane_step) {
        const OperandRow& row = rows[shape.row_of(lane)];
        for (u32 word = 0; word < columns(); ++word)
          block.tensor.at(lane, to.column + word) = row[word];
      }
    }
  }

  void check(Warp& warp, Ticket ticket) const {
    const Stamp stamp = warp.checker->order.enter_pipeline(warp, ticket, std::nullopt);
    Touch read{{&warp, 1}, warp.active, stamp, {.async_proxy = true}};
    Touch write{{&warp, 1}, warp.active, stamp, {.writes = true, .async_proxy = true}};
    Undefined& undefined = warp.checker->undefined;
    const bool is_dense = shape.lane_step == 1;
    const u32 step = std::max(shape.lane_step, kStripRows);
    const auto lanes = is_dense ? kWholeStrip : static_cast<u16>(1U << to.lane % kStripRows);
    for (const Block& block : blocks) {
      from.check(read, block.rank, 0, from.rows);
      const auto origin = undefined.as_nan(read);
      for (u32 lane = to.lane / kStripRows * kStripRows; lane < TensorMemory::kRows; lane += step) {
        warp.checker->touch_tensor(write, block.rank, lane, to.column, columns(), lanes);
        if (origin) undefined.spoil_tensor(block.rank, lane, to.column, columns(), *origin);
      }
    }
  }
};

struct TensorCopy {
  const CopyShape* shape;
  u32 group_size;
  Packing packing;
  TensorAddress address;
  Reg descriptor;

  Step operator()(Warp& warp) const {
    const std::span<Block> blocks = blocks_of_group(warp, group_size);
    if (blocks.empty()) return Step::Fault;
    std::optional<SharedMatrix> from = described_matrix(
        warp, warp.get<u64>(descriptor),
        {.rows = shape->rows, .row_chunks = shape->row_chunks, .packing = packing});
    if (!from) return Step::Fault;
    const auto to = locate_tensor(warp, blocks, address.of(warp), shape->row_chunks * 4);
    if (!to) return Step::Fault;
    if (to->lane >= shape->lane_step) {
      return warp.fail(Kind::TensorMemory, "a copy of {} cannot start at lane {} of tensor memory",
                       shape->name, to->lane);
    }
    issue_to_pipeline(warp, IssuedCopy{*shape, blocks, *std::move(from), *to});
    return Step::Next;
  }
};

}  // namespace

void decode_tensor_copy(Decoder& d) {
  const u32 group_size = decode_cta_group(d);
  const std::string_view name = d.require("128x256b 128x128b 64x128b 32x128b 4x256b");
  const std::string_view multicast = d.choose("warpx2::02_13 warpx2::01_23 warpx4");
  const CopyShape* shape = std::ranges::find_if(kCopyShapes, [&](const CopyShape& it) {
    return it.name == name && it.multicast == multicast;
  });
  if (shape == std::end(kCopyShapes)) return d.reject("its shape and its multicast do not fit");
  // The elements come out as a product wants them in tensor memory.
  Packing packing;
  if (d.take("b8x16")) {
    const bool is_six = d.require("b6x16_p32 b4x16_p64") == "b6x16_p32";
    packing = packing_of(is_six ? Element::E2M3 : Element::E2M1);
  }
  emit_for_each_thread(d,
                       TensorCopy{shape, group_size, packing, TensorAddress(d), d.source("b64")});
}

}  // namespace flatir::sim
