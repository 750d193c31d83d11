#include <flatir/sim/isa/lanewise.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <bit>

namespace flatir::sim {
namespace {

template <class T>
constexpr u32 kBits = 8 * sizeof(T);

template <class T>
T low_ones(u32 count) {
  return count >= kBits<T> ? ~T{0} : (T{1} << count) - 1;
}

/// An operand under `.clamp` or `.wrap`.
u32 bit_count(u32 operand, bool clamps) { return clamps ? std::min(operand, 32U) : operand & 31; }

void logic(Decoder& d) {
  const Type type = d.type("b32 b16 b64 pred");
  const Reg out = d.destination(type);
  const Reg a = d.source(type);
  const Reg b = d.mnemonic() == "not" ? d.constant(~u64{0}, 2) : d.source(type);
  for (u32 word = 0; word < type.rows(); ++word) {
    const auto emit = [&](auto function) {
      compute(d, out.word(word), {a.word(word), b.word(word)}, function);
    };
    if (d.mnemonic() == "and") {
      emit([](u32 x, u32 y) { return x & y; });
    } else if (d.mnemonic() == "or") {
      emit([](u32 x, u32 y) { return x | y; });
    } else {
      emit([](u32 x, u32 y) { return x ^ y; });
    }
  }
}

void lookup_logic(Decoder& d) {
  d.require("b32");
  compute(d, [](u32 a, u32 b, u32 c, u32 table) {
    u32 result = 0;
    for (u32 row = 0; row < 8; ++row) {
      const u32 matches =
          ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
      result |= matches & -(table >> row & 1);
    }
    return result;
  });
}

/// Amounts are clamped to the width.
void shift(Decoder& d) {
  const bool left = d.mnemonic() == "shl";
  const Type type = d.type(left ? "b32 b16 b64" : "b32 b16 b64 u32 u16 u64 s32 s16 s64");
  const Reg out = d.destination(type);
  const Reg a = d.source(type);
  // A constant amount, which is the usual kind, lets the loop be vectorized.
  const ptx::Term amount = d.peek().terms[0];
  const Reg b = d.source("u32");
  const auto emit = [&]<class T>(T, auto function) {
    if (amount.name.empty() && amount.value < type.bits) {
      compute(d, out, {a},
              [=, by = static_cast<u32>(amount.value)](T x) { return function(x, by); });
    } else {
      compute(d, out, {a, b}, [=](T x, u32 by) {
        const u32 clamped = std::min(by, kBits<T> - 1);
        return function(function(x, clamped), by > clamped ? 1 : 0);
      });
    }
  };
  if (left) {
    with_width(type, [&]<class T>(T tag) { emit(tag, [](T x, u32 by) { return x << by; }); });
  } else {
    with_integer(type, [&]<class T>(T tag) {
      emit(tag, [](T x, u32 by) { return static_cast<T>(x >> by); });
    });
  }
}

void funnel_shift(Decoder& d) {
  const bool left = d.require("l r") == "l";
  const bool clamps = d.require("clamp wrap") == "clamp";
  d.require("b32");
  compute(d, [=](u32 low, u32 high, u32 amount) {
    const u32 by = bit_count(amount, clamps);
    return static_cast<u32>((u64{high} << 32 | low) >> (left ? 32 - by : by));
  });
}

void count_bits(Decoder& d) {
  with_width(d.type("b32 b64"), [&]<class T>(T) {
    if (d.mnemonic() == "popc") {
      compute(d, [](T a) { return std::popcount(a); });
    } else {
      compute(d, [](T a) { return std::countl_zero(a); });
    }
  });
}

void reverse_bits(Decoder& d) {
  with_width(d.type("b32 b64"), [&]<class T>(T) {
    compute(d, [](T a) {
      T reversed = 0;
      for (u32 bit = 0; bit < kBits<T>; ++bit) reversed = reversed << 1 | (a >> bit & 1);
      return reversed;
    });
  });
}

void find_bit(Decoder& d) {
  const bool as_shift = d.take("shiftamt");
  const Type type = d.type("u32 u64 s32 s64");
  with_width(type, [&]<class T>(T) {
    compute(d, [as_shift, is_signed = type.is_signed()](T a) -> u32 {
      if (is_signed && a >> (kBits<T> - 1) != 0) a = ~a;
      const auto leading = static_cast<u32>(std::countl_zero(a));
      return a == 0 ? ~0U : as_shift ? leading : kBits<T> - 1 - leading;
    });
  });
}

/// The n-th set bit from a base, downward if n is negative. For 0, it is the base or nothing.
void find_nth_bit(Decoder& d) {
  d.require("b32");
  compute(d, [](u32 mask, u32 base, s32 n) {
    s64 left = std::abs(s64{n});
    for (u32 at = base; at < 32; at += n > 0 ? 1 : ~0U) {
      if ((mask >> at & 1) != 0 && --left <= 0) return at;
      if (n == 0) break;
    }
    return ~0U;
  });
}

void extract_field(Decoder& d) {
  const Type type = d.type("u32 u64 s32 s64");
  with_width(type, [&]<class T>(T) {
    compute(d, [is_signed = type.is_signed()](T a, u32 b, u32 c) -> T {
      const u32 position = std::min(b & 0xFF, kBits<T>);
      const u32 length = c & 0xFF;
      const T mask = low_ones<T>(std::min(length, kBits<T> - position));
      const bool sign =
          is_signed && length != 0 && (a >> std::min(position + length - 1, kBits<T> - 1) & 1) != 0;
      return (a >> position % kBits<T> & mask) | (sign ? ~mask : 0);
    });
  });
}

void insert_field(Decoder& d) {
  with_width(d.type("b32 b64"), [&]<class T>(T) {
    compute(d, [](T field, T into, u32 c, u32 length) -> T {
      const u32 position = c & 0xFF;
      if (position >= kBits<T>) return into;
      const T mask = low_ones<T>(length & 0xFF) << position;
      return (into & ~mask) | (field << position & mask);
    });
  });
}

void extend_field(Decoder& d) {
  const bool clamps = d.require("clamp wrap") == "clamp";
  compute(d, [clamps, is_signed = d.type("u32 s32").is_signed()](u32 a, u32 width) {
    const u32 mask = low_ones<u32>(bit_count(width, clamps));
    return is_signed && (a & (mask ^ mask >> 1)) != 0 ? a | ~mask : a & mask;
  });
}

void make_mask(Decoder& d) {
  const bool clamps = d.require("clamp wrap") == "clamp";
  d.require("b32");
  compute(d, [clamps](u32 position, u32 width) {
    return static_cast<u32>(low_ones<u64>(bit_count(width, clamps)) << bit_count(position, clamps));
  });
}

u32 select_bytes(u32 a, u32 b, u32 selectors) {
  u32 result = 0;
  for (u32 at = 0; at < 4; ++at) {
    const u32 selector = bit_field(selectors, 4 * at, 4);
    const u32 byte = bit_field(u64{b} << 32 | a, 8 * (selector & 7), 8);
    result |= (selector < 8 ? byte : (byte >> 7) * 0xFF) << 8 * at;
  }
  return result;
}

void permute_bytes(Decoder& d) {
  struct Mode {
    std::string_view name;
    /// By the two low bits of the third operand.
    std::array<u16, 4> selectors;
  };
  static constexpr Mode kModes[] = {
      {"f4e", {0x3210, 0x4321, 0x5432, 0x6543}}, {"b4e", {0x5670, 0x6701, 0x7012, 0x0123}},
      {"rc8", {0x0000, 0x1111, 0x2222, 0x3333}}, {"ecl", {0x3210, 0x3211, 0x3222, 0x3333}},
      {"ecr", {0x0000, 0x1110, 0x2210, 0x3210}}, {"rc16", {0x1010, 0x3232, 0x1010, 0x3232}},
  };
  d.require("b32");
  const auto* mode = std::ranges::find_if(kModes, [&](const Mode& it) { return d.take(it.name); });
  if (mode == std::end(kModes)) {
    compute(d, [](u32 a, u32 b, u32 selectors) { return select_bytes(a, b, selectors); });
  } else {
    compute(d, [mode](u32 a, u32 b, u32 c) { return select_bytes(a, b, mode->selectors[c % 4]); });
  }
}

/// There is no time here, so clocks count the cluster's steps.
void read_clock(Decoder& d, Reg out) {
  const u32 low = d.operand().terms[0].name.ends_with("_hi") ? 32 : 0;
  d.emit([out, low](Warp& warp) {
    for (const u32 lane : Each(warp.active)) warp.set_bits(out, lane, warp.cluster->steps >> low);
    return Step::Next;
  });
}

void unpack(Decoder& d, const Type& whole, const Type& part, u32 count) {
  const std::vector<Reg> out = d.destinations(part, count);
  const Reg in = d.source(whole);
  if (part.bits >= 32) return d.copy(out, {in});
  for (u32 at = 0; at < count; ++at) {
    const u32 offset = at * part.bits;
    compute(d, out[at], {in.word(offset / 32)}, [by = offset % 32](u32 a) {
      return a >> by;
    }).is_move = true;
  }
}

void pack(Decoder& d, Reg out, const Type& part, u32 count) {
  const std::vector<Reg> in = d.sources(part, count);
  if (part.bits >= 32) return d.copy({out}, in);
  if (part.bits == 8) {
    compute(d, out, {in[0], in[1], in[count - 2], in[count - 1]}, [](u8 a, u8 b, u8 c, u8 e) {
      return u32{a} | u32{b} << 8 | u32{c} << 16 | u32{e} << 24;
    }).is_move = true;
    return;
  }
  for (u32 at = 0; at < count; at += 2) {
    compute(d, out.word(at / 2), {in[at], in[at + 1]}, [](u16 a, u16 b) {
      return u32{a} | u32{b} << 16;
    }).is_move = true;
  }
}

void move(Decoder& d) {
  const Type type = d.type("b32 b16 b64 b128 u32 u16 u64 s32 s16 s64 f32 f64 pred");
  const auto parts = [&] { return static_cast<u32>(d.peek().terms.size()); };
  const auto part = [&] {
    const bool divides = (parts() == 2 || parts() == 4) && type.bits / parts() >= 8;
    if (!divides) d.reject("it cannot be split that way");
    return Type{"b", divides ? type.bits / parts() : 32};
  };
  if (parts() > 1) return unpack(d, type, part(), parts());
  const Reg out = d.destination(type);
  if (parts() > 1) return pack(d, out, part(), parts());
  if (is_among(d.peek().terms[0].name,
               "%clock %clock_hi %clock64 %globaltimer %globaltimer_lo %globaltimer_hi")) {
    return read_clock(d, out);
  }
  d.copy({out}, {d.source(type)});
}

}  // namespace

std::span<const Family> bitwise_families() {
  static constexpr Family kFamilies[] = {
      {"mov", move},           {"and or xor not", logic}, {"lop3", lookup_logic},
      {"shl shr", shift},      {"shf", funnel_shift},     {"popc clz", count_bits},
      {"brev", reverse_bits},  {"bfind", find_bit},       {"bfe", extract_field},
      {"bfi", insert_field},   {"szext", extend_field},   {"bmsk", make_mask},
      {"prmt", permute_bytes}, {"fns", find_nth_bit},
  };
  return kFamilies;
}

}  // namespace flatir::sim
