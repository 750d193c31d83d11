#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/machine/cluster.h>

#include <cstring>

// The warp-level matrix instructions.
namespace flatir::sim {
namespace {

void multiply_accumulate(Decoder& d) {
  for (const std::string_view modifier : {"sync", "aligned", "row", "col", "f32", "f32"})
    d.require(modifier);
  const Type type = d.type("f16 bf16 tf32");
  d.require(type.name);
  const std::string_view shape = d.require(type == "tf32" ? "m16n8k8 m16n8k4" : "m16n8k16 m16n8k8");
  // The shape with the shorter K is computed as the longer one, padded with zeros.
  const u32 halves = shape == (type == "tf32" ? "m16n8k8" : "m16n8k16") ? 2 : 1;
  const Type word = Type::named("b32");
  const std::vector<Reg> out = d.destinations(word, 4);
  const std::vector<Reg> a = d.sources(word, std::size_t{2} * halves);
  const std::vector<Reg> b = d.sources(word, halves);
  const std::vector<Reg> c = d.sources(Type::named("f32"), 4);
  d.emit([=, element = element_of(type)](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    std::array<OperandRow, kStripRows> left{};
    std::array<OperandRow, 8> right{};
    std::array<Strip, 8> sums;
    read_a_fragment(warp, a, left.data());
    for (std::size_t half = 0; half < b.size(); ++half)
      read_fragment(*warp[b[half]], right.data(), half);
    read_accumulator(warp, c, sums.data());
    multiply({warp.cluster->launch.chip.adder, element}, left, right, std::array{sums.data()});
    write_accumulator(warp, out, sums.data());
    count_multiplication(warp, kStripRows * 8);
    return Step::Next;
  });
}

/// Eight by eight. A register across the warp holds one, row by row.
using Matrix = std::array<u16, 64>;

void transpose(Matrix& matrix) {
  for (u32 row = 0; row < 8; ++row) {
    for (u32 column = 0; column < row; ++column)
      std::swap(matrix[8 * row + column], matrix[8 * column + row]);
  }
}

void move_matrix(Decoder& d) {
  for (const std::string_view modifier : {"sync", "aligned", "m8n8", "trans", "b16"})
    d.require(modifier);
  const Reg out = d.destination("b32");
  d.emit([out, in = d.source("b32")](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    auto matrix = std::bit_cast<Matrix>(*warp[in]);
    transpose(matrix);
    warp.write(out, std::bit_cast<Row>(matrix));
    return Step::Next;
  });
}

/// `ldmatrix` and `stmatrix`. Each eight lanes give the addresses of one matrix's rows.
struct MatrixTransfer {
  Address address;
  std::vector<Reg> regs;
  bool stores = false;
  bool transposes = false;

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    constexpr u32 kRowBytes = 16;
    const LaneMask rows = kAllLanes >> (kLanes - 8 * regs.size());
    Places places;
    if (!locate(warp, rows, address, kRowBytes, stores, places)) return Step::Fault;
    if (!admits(Window::Shared, warp, places.address[0])) {
      return warp.fail(Kind::OutOfRange, "{} needs an address in shared memory",
                       warp.instruction().opcode);
    }
    for (std::size_t at = 0; at < regs.size(); ++at) {
      std::byte* const* const data = &places.data[8 * at];
      Matrix matrix;
      if (stores) {
        std::memcpy(matrix.data(), warp[regs[at]], sizeof matrix);
      } else {
        for (std::size_t row = 0; row < 8; ++row)
          std::memcpy(&matrix[8 * row], data[row], kRowBytes);
      }
      if (transposes) transpose(matrix);
      if (stores) {
        for (std::size_t row = 0; row < 8; ++row)
          std::memcpy(data[row], &matrix[8 * row], kRowBytes);
      } else {
        std::memcpy(warp[regs[at]]->data(), matrix.data(), sizeof matrix);
      }
    }
    count_access(warp, rows, places.address, kRowBytes, stores);
    if (Checker* checker = warp.checker) {
      checker->touch_lanes(checker->by(warp, rows, {.writes = stores}), places.address, kRowBytes);
      // The whole warp makes the access, so synchronising with any one lane orders all of it.
      checker->order.converge(warp, kAllLanes);
    }
    return Step::Next;
  }
};

void transfer_matrices(Decoder& d) {
  for (const std::string_view modifier : {"sync", "aligned", "m8n8", "b16"}) d.require(modifier);
  MatrixTransfer transfer{.stores = d.mnemonic() == "stmatrix", .transposes = d.take("trans")};
  const auto count = static_cast<std::size_t>(d.require("x1 x2 x4")[1] - '0');
  const Window window = d.window("shared shared::cta");
  if (transfer.stores) {
    transfer.address = d.address(window);
    transfer.regs = d.sources(Type::named("b32"), count);
  } else {
    transfer.regs = d.destinations(Type::named("b32"), count);
    transfer.address = d.address(window);
  }
  d.emit(transfer);
}

}  // namespace

std::span<const Family> mma_families() {
  static constexpr Family kFamilies[] = {
      {"mma", multiply_accumulate},
      {"ldmatrix stmatrix", transfer_matrices},
      {"movmatrix", move_matrix},
  };
  return kFamilies;
}

}  // namespace flatir::sim
