#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/lanewise.h>

#include <algorithm>
#include <limits>

namespace flatir::sim {
namespace {

__extension__ using s128 = __int128;
__extension__ using u128 = unsigned __int128;

/// A type that holds any product of two `T`, and that 16-bit operands do not overflow as `int`.
template <class T>
using Widened = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 8, s128, std::conditional_t<sizeof(T) == 4, s64, s32>>,
    std::conditional_t<sizeof(T) == 8, u128, std::conditional_t<sizeof(T) == 4, u64, u32>>>;

template <class T>
T high_product(T a, T b) {
  return static_cast<T>(Widened<T>{a} * b >> 8 * sizeof(T));
}

/// As `with_width`, for the sums that most address arithmetic is.
template <class Visit>
void with_summand(const Type& type, Visit visit) {
  type.bits == 64 ? visit(Halves{}) : visit(u32{});
}

Reg emit_product(Decoder& d, const Type& type, std::string_view mode, Reg out) {
  const Reg a = d.source(type);
  const Reg b = d.source(type);
  if (mode == "lo") {
    with_width(type, [&]<class T>(T) { compute(d, out, {a, b}, [](T x, T y) { return x * y; }); });
    return out;
  }
  with_integer(type, [&]<class T>(T) {
    if (mode == "hi") {
      compute(d, out, {a, b}, [](T x, T y) { return high_product(x, y); });
    } else if constexpr (sizeof(T) < 8) {
      compute(d, out, {a, b}, [](T x, T y) { return Widened<T>{x} * y; });
    } else {
      d.reject(".wide needs 16 or 32 bits");
    }
  });
  return out;
}

/// `add.cc`, `subc`, `madc` and the like.
void with_carry(Decoder& d) {
  std::optional<Reg>& flag = d.frame.assembly.carry;
  if (!flag) flag = d.temporary();
  const bool subtracts = d.mnemonic().starts_with("sub");
  const bool multiplies = d.mnemonic().starts_with("mad");
  const std::string_view mode = multiplies ? d.require("lo hi") : "";
  const Reg carry_in = d.mnemonic().ends_with('c') ? *flag : d.constant(0);
  const Reg carry_out = d.take("cc") ? *flag : d.temporary();
  const Type type = d.type("u32 s32 u64 s64");
  const Reg out = d.destination(type);
  const Reg a = multiplies ? emit_product(d, type, mode, d.temporary(type.rows())) : d.source(type);
  const Reg b = d.source(type);
  with_width(type, [&]<class T>(T) {
    d.emit([=](Warp& warp) {
      for (const u32 lane : Each(warp.active)) {
        const u128 right = u128{warp.get<T>(b, lane)} + (warp.get(carry_in, lane) & 1);
        const u128 sum = warp.get<T>(a, lane) + (subtracts ? -right : right);
        warp.set(out, lane, static_cast<T>(sum));
        warp.set(carry_out, lane, static_cast<u32>(sum >> 8 * sizeof(T)));
      }
      return Step::Next;
    });
  });
}

void add_or_subtract(Decoder& d) {
  if (d.has("cc")) return with_carry(d);
  const Type type = d.type(kIntegerTypes);
  const bool subtracts = d.mnemonic() == "sub";
  if (type == "s32" && d.take("sat")) {
    compute(d, [subtracts](s32 a, s32 b) {
      return static_cast<s32>(std::clamp<s64>(a + (subtracts ? -s64{b} : b), INT32_MIN, INT32_MAX));
    });
    return;
  }
  with_summand(type, [&]<class T>(T) {
    subtracts ? compute(d, [](T a, T b) { return a - b; })
              : compute(d, [](T a, T b) { return a + b; });
  });
}

void multiply(Decoder& d) {
  if (d.has("cc")) return with_carry(d);
  const std::string_view mode = d.require("lo hi wide");
  const Type type = d.type(kIntegerTypes);
  const Type result = mode == "wide" && type.bits == 32 ? Type::named("b64") : type;
  const Reg out = d.destination(result);
  const bool adds = d.mnemonic() == "mad";
  const Reg product = emit_product(d, type, mode, adds ? d.temporary(result.rows()) : out);
  if (!adds) return;
  with_summand(result, [&]<class T>(T) {
    compute(d, out, {product, d.source(result)}, [](T a, T b) { return a + b; });
  });
}

/// The manual leaves division by zero to the machine. Here it gives all ones, like poison.
void divide(Decoder& d) {
  const bool remainder = d.mnemonic() == "rem";
  with_integer(d.type(kIntegerTypes), [&]<class T>(T) {
    compute(d, [remainder](T a, T b) {
      if (b == 0) return static_cast<T>(-1);
      if (std::is_signed_v<T> && b == static_cast<T>(-1)) {
        return static_cast<T>(remainder ? 0 : -static_cast<u64>(a));
      }
      return static_cast<T>(remainder ? a % b : a / b);
    });
  });
}

/// `add`, `min` and `max` on two 16-bit integers at once.
void on_halves(Decoder& d) {
  if (!is_among(d.mnemonic(), "add min max")) d.reject("it has no such form");
  const bool is_signed = d.require("s16x2 u16x2") == "s16x2";
  const s32 floor = d.take("relu") ? 0 : INT32_MIN;
  compute(d, [=, adds = d.mnemonic() == "add", largest = d.mnemonic() == "max"](u32 a, u32 b) {
    const auto half = [&](u32 shift) {
      const auto value = [&](u32 bits) -> s32 {
        return is_signed ? static_cast<s16>(bits >> shift) : static_cast<u16>(bits >> shift);
      };
      const s32 x = value(a);
      const s32 y = value(b);
      return u32{static_cast<u16>(std::max(adds                 ? x + y
                                           : (x < y) == largest ? y
                                                                : x,
                                           floor))}
             << shift;
    };
    return half(0) | half(16);
  });
}

void extremum(Decoder& d) {
  const bool largest = d.mnemonic() == "max";
  with_integer(d.type(kIntegerTypes), [&]<class T>(T) {
    const T floor = d.take("relu") ? 0 : std::numeric_limits<T>::min();
    compute(d, [=](T a, T b) { return std::max((a < b) == largest ? b : a, floor); });
  });
}

void change_sign(Decoder& d) {
  const Type type = d.type("s32 s16 s64");
  const u32 sign_bit = type.bits - 1;
  with_width(type, [&]<class T>(T) {
    const T always = d.mnemonic() == "neg" ? 1 : 0;
    compute(d, [=](T a) { return ((a >> sign_bit | always) & 1) != 0 ? -a : a; });
  });
}

s64 field(u32 word, u32 low, u32 width, bool is_signed) {
  const s64 sign = is_signed ? s64{1} << (width - 1) : 0;
  return (bit_field(word, low, width) ^ sign) - sign;
}

void multiply_24(Decoder& d) {
  const u32 shift = d.require("lo hi") == "hi" ? 16 : 0;
  const Type type = d.type("u32 s32");
  const Reg out = d.destination(type);
  compute(
      d, out,
      {d.source(type), d.source(type), d.mnemonic() == "mad24" ? d.source(type) : d.constant(0)},
      [shift, is_signed = type.is_signed()](u32 a, u32 b, u32 c) {
        return static_cast<u32>(field(a, 0, 24, is_signed) * field(b, 0, 24, is_signed) >> shift) +
               c;
      });
}

/// `dp4a`, and `dp2a`, whose first operand has halves and which takes two of the second's bytes.
void dot_of_bytes(Decoder& d) {
  const u32 count = d.mnemonic() == "dp4a" ? 4 : 2;
  const u32 first = count == 2 && d.require("lo hi") == "hi" ? 2 : 0;
  const bool a_signed = d.type("u32 s32").is_signed();
  const bool b_signed = d.type("u32 s32").is_signed();
  compute(d, [=, width = 32 / count](u32 a, u32 b, u32 c) {
    for (u32 at = 0; at < count; ++at)
      c += static_cast<u32>(field(a, at * width, width, a_signed) *
                            field(b, (first + at) * 8, 8, b_signed));
    return c;
  });
}

void add_distance(Decoder& d) {
  with_integer(d.type(kIntegerTypes), [&]<class T>(T) {
    using Bits = std::make_unsigned_t<T>;
    compute(d, [](T a, T b, Bits c) {
      return static_cast<Bits>(c + static_cast<Bits>(std::max(a, b)) -
                               static_cast<Bits>(std::min(a, b)));
    });
  });
}

template <void (*Integer)(Decoder&)>
void by_type(Decoder& d) {
  if (d.has("s16x2 u16x2")) return on_halves(d);
  d.has(kFloatTypes) ? decode_floating(d) : Integer(d);
}

}  // namespace

std::span<const Family> arithmetic_families() {
  static constexpr Family kFamilies[] = {
      {"add sub", by_type<add_or_subtract>},
      {"mul mad", by_type<multiply>},
      {"div", by_type<divide>},
      {"rem", divide},
      {"min max", by_type<extremum>},
      {"abs neg", by_type<change_sign>},
      {"addc subc madc", with_carry},
      {"mul24 mad24", multiply_24},
      {"dp4a dp2a", dot_of_bytes},
      {"sad", add_distance},
      {"fma copysign rcp sqrt rsqrt sin cos lg2 ex2 tanh", decode_floating},
  };
  return kFamilies;
}

}  // namespace flatir::sim
