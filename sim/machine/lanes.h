#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>

namespace flatir::sim {

// Spelt as PTX spells them, since most of the simulator restates its manual.
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using s8 = std::int8_t;
using s16 = std::int16_t;
using s32 = std::int32_t;
using s64 = std::int64_t;

inline constexpr u32 kLanes = 32;

/// One bit for each lane of a warp.
using LaneMask = u32;
inline constexpr LaneMask kAllLanes = ~LaneMask{0};

constexpr LaneMask lane_bit(u32 lane) { return LaneMask{1} << lane; }
constexpr u32 first_lane(LaneMask lanes) { return static_cast<u32>(std::countr_zero(lanes)); }
constexpr bool contains(LaneMask outer, LaneMask inner) { return (inner & ~outer) == 0; }

/// The positions of the set bits, as a range: `for (u32 lane : Each(mask))`.
class Each {
 public:
  explicit constexpr Each(u32 bits) : bits_(bits) {}

  [[nodiscard]] constexpr Each begin() const { return *this; }
  [[nodiscard]] static constexpr Each end() { return Each(0); }
  constexpr u32 operator*() const { return first_lane(bits_); }
  constexpr void operator++() { bits_ &= bits_ - 1; }
  friend constexpr bool operator==(Each, Each) = default;

 private:
  u32 bits_;
};

/// The same loop, but for a whole warp one that the compiler can vectorize.
template <class Visit>
[[gnu::always_inline]] inline void for_lanes(LaneMask lanes, Visit visit) {
  if (lanes == kAllLanes) {
    for (u32 lane = 0; lane < kLanes; ++lane) visit(lane);
  } else {
    for (const u32 lane : Each(lanes)) visit(lane);
  }
}

template <class T>
using PerLane = std::array<T, kLanes>;

/// 32 bits of a register, across a warp. A wider register takes consecutive rows, lowest bits
/// first. Above a narrower one the bits mean nothing. A predicate is all ones or all zeros.
struct alignas(64) Row : PerLane<u32> {};

/// Lets loops over lanes test a mask without a shift, which baseline x86-64 cannot vectorize.
inline constexpr PerLane<u32> kLaneBits = [] {
  PerLane<u32> bits{};
  for (u32 lane = 0; lane < kLanes; ++lane) bits[lane] = lane_bit(lane);
  return bits;
}();

inline LaneMask true_lanes(const Row& predicate) {
  LaneMask lanes = 0;
  for (u32 lane = 0; lane < kLanes; ++lane) lanes |= predicate[lane] & kLaneBits[lane];
  return lanes;
}

inline Row predicate_of(LaneMask lanes) {
  Row predicate;
  for (u32 lane = 0; lane < kLanes; ++lane)
    predicate[lane] = (lanes & kLaneBits[lane]) != 0 ? ~0U : 0U;
  return predicate;
}

/// A 64-bit integer as its two rows hold it. Arithmetic on these needs no shuffles to vectorize.
struct Halves {
  u32 low;
  u32 high;

  friend Halves operator+(Halves a, Halves b) {
    const u32 low = a.low + b.low;
    return {low, a.high + b.high + (low < a.low ? 1 : 0)};
  }
  friend Halves operator-(Halves a, Halves b) {
    return {a.low - b.low, a.high - b.high - (a.low < b.low ? 1 : 0)};
  }
};

template <class T>
inline constexpr u32 kRowsOf = sizeof(T) == 8 ? 2 : 1;

template <class T>
T get_lane(const Row* rows, u32 lane) {
  if constexpr (std::is_same_v<T, Halves>) {
    return {rows[0][lane], rows[1][lane]};
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(rows[0][lane] | u64{rows[1][lane]} << 32);
  } else if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(rows[0][lane]);
  } else {
    return static_cast<T>(rows[0][lane]);
  }
}

template <class T>
void set_lane(Row* rows, u32 lane, T value) {
  if constexpr (std::is_same_v<T, Halves>) {
    rows[0][lane] = value.low;
    rows[1][lane] = value.high;
  } else if constexpr (sizeof(T) == 8) {
    rows[0][lane] = static_cast<u32>(std::bit_cast<u64>(value));
    rows[1][lane] = static_cast<u32>(std::bit_cast<u64>(value) >> 32);
  } else if constexpr (std::is_same_v<T, float>) {
    rows[0][lane] = std::bit_cast<u32>(value);
  } else if constexpr (std::is_same_v<T, bool>) {
    rows[0][lane] = value ? ~0U : 0U;
  } else {
    rows[0][lane] = static_cast<u32>(value);
  }
}

/// What fresh registers and memory hold: NaN in every float format, and -1.
inline constexpr u8 kPoison = 0xFF;

template <class T>
constexpr T round_up(T value, std::type_identity_t<T> multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// `width` bits of `value`, starting at bit `low`.
constexpr u32 bit_field(u64 value, u32 low, u32 width) {
  return static_cast<u32>(value >> low & ((u64{1} << width) - 1));
}

}  // namespace flatir::sim
