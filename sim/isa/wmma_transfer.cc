#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/isa/wmma.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

// `wmma.load` and `wmma.store`.
namespace flatir::sim {
namespace {

/// A matrix in memory: lines of contiguous bytes, which lie a stride apart.
struct Lines {
  u32 count = 0;
  u32 bytes = 0;

  /// The line and the offset in it at which a piece starts. Pieces go down eight lines and then
  /// across them, as `ldmatrix` reads.
  [[nodiscard]] std::pair<u32, u32> start_of(u32 piece, u32 piece_bytes) const {
    const u32 down = std::min(count, 8U);
    const u32 across = bytes / piece_bytes;
    return {piece / (down * across) * down + piece % down, piece / down % across * piece_bytes};
  }

  /// Of 32 pieces, from the start of the matrix.
  [[nodiscard]] PerLane<u64> offsets(u32 first, u32 piece_bytes, u64 stride) const {
    PerLane<u64> all{};
    for (u32 lane = 0; lane < kLanes; ++lane) {
      const auto [line, offset] = start_of(first + lane, piece_bytes);
      all[lane] = line * stride + offset;
    }
    return all;
  }
};

/// A byte of one of the 32 pieces that a matrix is cut into.
struct PieceByte {
  u8 piece = 0;
  u8 byte = 0;
};

/// For each byte of each of the fragment's rows of registers, where it is in memory.
std::vector<PieceByte> map_fragment(const WmmaStorage& storage, Lines lines) {
  const WmmaFragment& fragment = storage.fragment;
  const u32 piece_bytes = fragment.distinct_bytes();
  std::vector<PieceByte> in_memory(std::size_t{lines.count} * lines.bytes);
  for (u8 piece = 0; piece < kLanes; ++piece) {
    const auto [line, offset] = lines.start_of(piece, piece_bytes);
    for (u32 byte = 0; byte < piece_bytes; ++byte)
      in_memory[line * lines.bytes + offset + byte] = {piece, static_cast<u8>(byte)};
  }

  std::vector<PieceByte> in_registers;
  for (u32 at = 0; at < fragment.bytes * kLanes; ++at) {
    const u32 bit = (at / sizeof(Row) * 4 + at % 4) % piece_bytes * 8;
    const auto [row, column] = fragment.position(at / 4 % kLanes, bit / fragment.element_bits);
    const auto [line, element] = storage.by_rows ? std::pair(row, column) : std::pair(column, row);
    in_registers.push_back(
        in_memory[line * lines.bytes +
                  (element * fragment.element_bits + bit % fragment.element_bits) / 8]);
  }
  return in_registers;
}

/// No lane is known to access any one element, so each stands for one piece of the matrix.
struct WmmaTransfer {
  WmmaFragment fragment;
  bool stores = false;
  Lines lines;
  std::vector<PieceByte> map;
  Address address;
  Reg stride;
  std::vector<Reg> words;

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    const u64 stride_bits = u64{warp.get(stride)} * fragment.element_bits;
    if (const auto fault = check_storage(warp, stride_bits)) return *fault;
    const u32 piece_bytes = fragment.distinct_bytes();
    Places places;
    if (!locate(warp, address, lines.offsets(0, piece_bytes, stride_bits / 8),
                {piece_bytes, 1, stores}, places))
      return Step::Fault;
    move(warp, places);
    count(warp, places.address[0], stride_bits / 8);
    if (warp.checker != nullptr) {
      check_collective_transfer(warp, {kAllLanes, places, piece_bytes, words}, stores,
                                [this, &warp](const Places& other) { move(warp, other); });
    }
    return Step::Next;
  }

  /// The manual aligns each line to the size of a fragment. The programming guide asks for 32 bytes
  /// at the start and 16 for the stride. What either allows is allowed here.
  std::optional<Step> check_storage(const Warp& warp, u64 stride_bits) const {
    const std::string_view opcode = warp.instruction().opcode;
    if (!warp.is_uniform(address.base) || !warp.is_uniform(stride))
      return warp.fail(Kind::Misuse, "{} needs the same address and stride in all lanes", opcode);
    const u64 start = address.of(warp, 0);
    const Site site = warp.site(0, start);
    if (space_of(start) != Space::Global && space_of(start) != Space::Shared)
      return warp.fail(Kind::OutOfRange, "{} needs an address in global or shared memory", opcode);
    const u32 alignment = std::min(fragment.bytes, kChunkBytes);
    if (start % alignment != 0 || stride_bits % (u64{8} * alignment) != 0) {
      return warp.fail(
          Kind::Misaligned, site,
          fmt::format("{} needs an address and a stride that are multiples of {} bytes", opcode,
                      alignment));
    }
    if (stride_bits / 8 < lines.bytes) {
      constexpr std::string_view kOverlap =
          "the stride is so short that the matrix overlaps itself";
      if (stores) return warp.fail(Kind::Misuse, site, std::string(kOverlap));
      warp.report(Rule::MatrixStorage, site, kOverlap);
    }
    if (start % fragment.bytes != 0)
      warp.report(Rule::MatrixStorage, site,
                  "the matrix starts at an address that is not a multiple of 32 bytes");
    return std::nullopt;
  }

  void move(Warp& warp, const Places& places) const {
    const PieceByte* place = map.data();
    for (const Reg word : words) {
      for (std::byte& held : std::as_writable_bytes(std::span(warp[word], 1))) {
        std::byte& stored = places.data[place->piece][place->byte];
        stores ? stored = held : held = stored;
        ++place;
      }
    }
  }

  void count(const Warp& warp, u64 start, u64 stride_bytes) const {
    if (warp.counts == nullptr) return;
    const u32 bytes = std::min(fragment.distinct_bytes(), kChunkBytes);
    for (u32 first = 0; first * bytes < lines.count * lines.bytes; first += kLanes) {
      PerLane<u64> addresses = lines.offsets(first, bytes, stride_bytes);
      for (u64& offset : addresses) offset += start;
      count_access(warp, kAllLanes, addresses, bytes, stores);
    }
  }
};

}  // namespace

void decode_wmma_transfer(Decoder& d, const WmmaStorage& storage) {
  const WmmaFragment& fragment = storage.fragment;
  const u32 length = storage.by_rows ? fragment.columns : fragment.rows;
  const Lines lines{fragment.rows * fragment.columns / length, length * fragment.element_bits / 8};
  WmmaTransfer transfer{fragment, storage.stores, lines, map_fragment(storage, lines)};
  const Window window = d.window("global shared shared::cta");
  const u32 registers = fragment.bytes * 8 / storage.type.bits;
  if (storage.stores) {
    transfer.address = d.address(window);
    transfer.words = words_of(d.carried(d.sources(storage.type, registers)));
  } else {
    transfer.words = words_of(d.destinations(storage.type, registers));
    transfer.address = d.address(window);
  }
  transfer.stride = d.has_operand() ? d.source("u32") : d.constant(length);
  Instruction& access = d.emit(std::move(transfer));
  if (storage.is_accumulator)
    access.accumulator = {fragment.rows, fragment.columns, fragment.element_bits, storage.by_rows};
}

}  // namespace flatir::sim
