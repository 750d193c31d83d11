// PTX has no access to four bits. A compiler loads the whole byte, and stores with two atomics on
// the whole word: `red.and` clears the four bits and `red.or` sets them. It says so by writing
// `//flatir annotate.nibble POSITION;` before each instruction, with the position of the lowest
// bit.
//
// The checker then sees an ordinary access to those bits alone. So it finds a race on one element,
// which atomics would hide, and none between neighbours.

#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/cluster.h>

#include <atomic>

namespace flatir::sim {
namespace {

constexpr u32 kNibble = 0xF;

/// The byte that each lane's four bits lie in.
struct NibblePlaces : Places {
  /// The lanes that name the upper half of it.
  LaneMask upper = 0;

  /// `bytes` is the size of the instruction's own access. Returns false after a fault.
  bool find(Warp& warp, const Address& from, Reg position, u32 bytes, bool writes) {
    PerLane<u64> words{};
    for (const u32 lane : Each(warp.active)) {
      const u32 bit = warp.get(position, lane);
      words[lane] = from.of(warp, lane);
      if (bit % 4 != 0 || bit >= 8 * bytes || words[lane] % bytes != 0) {
        warp.fail(Kind::Misaligned, warp.site(lane, words[lane]),
                  "the four bits are not in an aligned word");
        return false;
      }
      address[lane] = words[lane] + (bit / 8);
      upper |= bit % 8 != 0 ? lane_bit(lane) : 0;
      data[lane] = locate(warp, lane, from.window, address[lane], {1, 1, writes});
      if (data[lane] == nullptr) return false;
    }
    count_access(warp, warp.active, words, bytes, writes);
    return true;
  }

  /// Other clusters, on other host threads, may be changing the other half.
  [[nodiscard]] std::atomic_ref<u8> pair(u32 lane) const {
    return std::atomic_ref(*reinterpret_cast<u8*>(data[lane]));
  }

  void check(Warp& warp, const PerLane<std::byte*>* stored = nullptr) const {
    if (warp.checker == nullptr) return;
    for (const bool is_upper : {false, true}) {
      Use use{.writes = stored != nullptr};
      use.spared_half = is_upper ? 1 : 2;
      const LaneMask lanes = warp.active & (is_upper ? upper : ~upper);
      Touch touch = warp.checker->by(warp, lanes, use);
      warp.checker->touch_lanes(touch, address, 1, stored);
      warp.checker->undefined.require_written(touch);
    }
  }
};

void load_nibble(Decoder& d, Reg position) {
  const Reg out = d.destination(d.type("u8"), true);
  const Address from = d.address(Window::Generic);
  d.emit([=](Warp& warp) {
    NibblePlaces places{};
    if (!places.find(warp, from, position, 1, false)) return Step::Fault;
    for (const u32 lane : Each(warp.active)) warp.set_bits(out, lane, places.pair(lane).load());
    places.check(warp);
    return Step::Next;
  });
}

void store_nibble(Decoder& d, Reg position) {
  const bool sets = d.require("and or") == "or";
  const Type type = d.type("b32");
  const Address to = d.address(Window::Generic);
  const Reg operand = d.source(type);
  d.emit([=](Warp& warp) {
    NibblePlaces places{};
    if (!places.find(warp, to, position, 4, true)) return Step::Fault;
    PerLane<u8> changed{};
    for (const u32 lane : Each(warp.active)) {
      const u32 bit = warp.get(position, lane);
      const u32 word = sets ? warp.get(operand, lane) : ~warp.get(operand, lane);
      if ((word & ~(kNibble << bit)) != 0)
        return warp.fail(Kind::Misuse, "this changes more than the four bits that it names");
      changed[lane] = static_cast<u8>(word >> (bit / 8 * 8));
      sets ? places.pair(lane) |= changed[lane]
           : places.pair(lane) &= static_cast<u8>(~changed[lane]);
    }
    if (!sets) return Step::Next;
    Scratch stored;
    for (const u32 lane : Each(warp.active)) stored.bytes[lane][0] = std::byte{changed[lane]};
    places.check(warp, &stored.data);
    return Step::Next;
  });
}

}  // namespace

void decode_nibble_access(Decoder& d, Reg position) {
  if (d.mnemonic() == "ld") return load_nibble(d, position);
  if (d.mnemonic() == "red") return store_nibble(d, position);
  d.reject("only `ld` and `red` can follow annotate.nibble");
}

}  // namespace flatir::sim
