#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/machine/cluster.h>
#include <flatir/sim/machine/vectors.h>

#include <algorithm>
#include <cstring>

// `ldmatrix`, `stmatrix` and `movmatrix`.
namespace flatir::sim {
namespace {

/// A register across the warp holds eight by eight halves, row by row.
void transpose(Row& row) {
  using Eight = Vector<u16, kChunkBytes>::Type;
  using Matrix = std::array<Eight, 8>;
  auto matrix = std::bit_cast<Matrix>(row);
  // Each round moves the top bit of an element's index to the bottom.
  FLATIR_UNROLL(3)
  for (u32 round = 0; round < 3; ++round) {
    const Matrix in = matrix;
    FLATIR_UNROLL(4)
    for (std::size_t at = 0; at < 4; ++at) {
      matrix[2 * at] = __builtin_shufflevector(in[at], in[4 + at], 0, 8, 1, 9, 2, 10, 3, 11);
      matrix[2 * at + 1] = __builtin_shufflevector(in[at], in[4 + at], 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
  row = std::bit_cast<Row>(matrix);
}

void move_matrix(Decoder& d) {
  for (const std::string_view modifier : {"sync", "aligned", "m8n8", "trans", "b16"})
    d.require(modifier);
  const Reg out = d.destination("b32");
  d.flow = Flow::Own;
  d.emit([out, in = d.carried({d.source("b32")})[0]](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    const auto move = [&] { transpose(*warp[out] = *warp[in]); };
    move();
    if (warp.holds_undefined) warp.checker->undefined.rearrange(warp, out, in, move);
    return Step::Next;
  });
}

/// Which byte of a matrix in shared memory a byte of the warp's registers stands for. The manual
/// shows the transposed bytes only as pictures; they are CuTe's `Copy_Traits` for the instructions.
struct BytePlace {
  u32 row;
  u32 column;
};

/// For `ldmatrix.m16n16`, where two registers hold a matrix.
BytePlace loaded_byte(u32 reg, u32 lane, u32 byte) {
  return {reg / 2 * 16 + lane % 4 * 4 + byte, reg % 2 * 8 + lane / 4};
}

/// For `stmatrix.m16n8`.
BytePlace stored_byte(u32 reg, u32 lane, u32 byte) {
  return {reg * 8 + lane % 4 * 2 + byte % 2, byte / 2 * 8 + lane / 4};
}

/// Fills each register with eight rows. It stores whole vectors, because the load of a vector that
/// was just stored in pieces has to wait for them.
template <u32 Bytes>
struct GatherRows {
  using Words = typename Vectors<Bytes>::Words;

  [[gnu::always_inline]] static void gather(const std::byte* const* rows, Words& out) {
    if constexpr (Bytes == kChunkBytes) {
      std::memcpy(&out, rows[0], Bytes);
    } else {
      typename GatherRows<Bytes / 2>::Words halves[2];
      GatherRows<Bytes / 2>::gather(rows, halves[0]);
      GatherRows<Bytes / 2>::gather(rows + Bytes / 2 / kChunkBytes, halves[1]);
      join(halves, out, std::make_index_sequence<Bytes / 4>());
    }
  }

  template <class Half, std::size_t... Lane>
  [[gnu::always_inline]] static void join(const Half (&halves)[2], Words& out,
                                          std::index_sequence<Lane...>) {
    out = __builtin_shufflevector(halves[0], halves[1], Lane...);
  }

  [[gnu::always_inline]] static void run(const std::vector<Reg>& regs, Row* registers,
                                         const std::byte* const* rows) {
    for (const Reg reg : regs) {
      FLATIR_UNROLL(8)
      for (u32 lane = 0; lane < kLanes; lane += Bytes / 4, rows += Bytes / kChunkBytes) {
        Words words;
        gather(rows, words);
        std::memcpy(&registers[reg.row][lane], &words, Bytes);
      }
    }
  }
};

/// Each lane gives the address of a row, and each register holds as much as eight rows.
struct MatrixTransfer {
  enum class Order : u8 { Rows, TransposedHalves, TransposedBytes };

  Address address;
  std::vector<Reg> regs;
  bool stores = false;
  Order order = Order::Rows;
  Packing packing;

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    const LaneMask rows = kAllLanes >> (kLanes - 8 * regs.size());
    Places places;
    if (!locate(warp, rows, address, kChunkBytes, stores, places)) return Step::Fault;
    if (!admits(Window::Shared, warp, places.address[0])) {
      return warp.fail(Kind::OutOfRange, "{} needs an address in shared memory",
                       warp.instruction().opcode);
    }
    move(warp, places);
    count_access(warp, rows, places.address, kChunkBytes, stores);
    if (warp.checker != nullptr) {
      check_collective_transfer(warp, {rows, places, packing.used_bytes(), regs}, stores,
                                [this, &warp](const Places& other) { move(warp, other); });
    }
    return Step::Next;
  }

  void move(Warp& warp, const Places& places) const {
    if (order == Order::TransposedBytes) {
      stores ? store_bytes(warp, places) : load_bytes(warp, places);
    } else {
      stores ? store(warp, places) : load(warp, places);
    }
  }

  void load(Warp& warp, const Places& places) const {
    if (packing.bits == 8) {
      run_loop<GatherRows>(best_simd(), regs, warp.registers, places.data.data());
    } else {
      for (std::size_t row = 0; row < 8 * regs.size(); ++row)
        std::memcpy(&(*warp[regs[row / 8]])[row % 8 * 4], packing.read(places.data[row]).data(),
                    kChunkBytes);
    }
    for (std::size_t at = 0; order == Order::TransposedHalves && at < regs.size(); ++at)
      transpose(*warp[regs[at]]);
  }

  void store(const Warp& warp, const Places& places) const {
    for (std::size_t at = 0; at < regs.size(); ++at) {
      Row matrix = *warp[regs[at]];
      if (order == Order::TransposedHalves) transpose(matrix);
      for (std::size_t row = 0; row < 8; ++row)
        std::memcpy(places.data[8 * at + row], &matrix[4 * row], kChunkBytes);
    }
  }

  void load_bytes(Warp& warp, const Places& places) const {
    PerLane<Chunk> rows;
    for (std::size_t row = 0; row < 8 * regs.size(); ++row)
      rows[row] = packing.read(places.data[row]);
    for (u32 at = 0; at < regs.size() * kLanes; ++at) {
      u32 word = 0;
      for (u32 byte = 0; byte < 4; ++byte) {
        const BytePlace place = loaded_byte(at / kLanes, at % kLanes, byte);
        word |= u32{rows[place.row][place.column]} << 8 * byte;
      }
      warp.set(regs[at / kLanes], at % kLanes, word);
    }
  }

  void store_bytes(const Warp& warp, const Places& places) const {
    for (u32 at = 0; at < regs.size() * kLanes; ++at) {
      const u32 word = warp.get(regs[at / kLanes], at % kLanes);
      for (u32 byte = 0; byte < 4; ++byte) {
        const BytePlace place = stored_byte(at / kLanes, at % kLanes, byte);
        places.data[place.row][place.column] = static_cast<std::byte>(word >> 8 * byte);
      }
    }
  }
};

void transfer_matrices(Decoder& d) {
  using enum MatrixTransfer::Order;
  d.require("sync");
  d.require("aligned");
  MatrixTransfer transfer{.stores = d.mnemonic() == "stmatrix"};
  const std::string_view shape = d.require(transfer.stores ? "m8n8 m16n8" : "m8n8 m16n16 m8n16");
  if (shape == "m8n8") {
    d.require("b16");
    if (d.take("trans")) transfer.order = TransposedHalves;
  } else if (d.require(transfer.stores ? "b8" : shape == "m8n16" ? "b8x16" : "b8 b8x16") != "b8") {
    transfer.packing.bits = d.require("b6x16_p32 b4x16_p64") == "b6x16_p32" ? 6 : 4;
  }
  if (shape.starts_with("m16")) {
    d.require("trans");
    transfer.order = TransposedBytes;
  }
  const bool is_double = shape == "m16n16";
  const auto matrices =
      static_cast<std::size_t>(d.require(is_double ? "x1 x2" : "x1 x2 x4")[1] - '0');
  const std::size_t count = matrices * (is_double ? 2 : 1);
  const Window window = d.window("shared shared::cta");
  if (transfer.stores) {
    transfer.address = d.address(window);
    transfer.regs = d.carried(d.sources(Type::named("b32"), count));
  } else {
    transfer.regs = d.destinations(Type::named("b32"), count);
    transfer.address = d.address(window);
  }
  d.emit(transfer);
}

}  // namespace

std::span<const Family> matrix_transfer_families() {
  static constexpr Family kFamilies[] = {
      {"ldmatrix stmatrix", transfer_matrices},
      {"movmatrix", move_matrix},
  };
  return kFamilies;
}

}  // namespace flatir::sim
