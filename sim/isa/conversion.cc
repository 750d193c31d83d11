#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/lanewise.h>

#include <algorithm>
#include <cmath>

namespace flatir::sim {
namespace {

constexpr std::string_view kConvertedTypes =
    "u32 s32 u8 s8 u16 s16 u64 s64 f32 f64 f16 bf16 tf32 f16x2 bf16x2 e4m3x2 e5m2x2 "
    "e2m1x2 e2m3x2 e3m2x2 ue8m0x2";
/// Pairs of 4, 6 or 8 bits with a sign. Conversions to them must saturate.
constexpr std::string_view kTinyFloats = "e4m3x2 e5m2x2 e2m1x2 e2m3x2 e3m2x2";

/// An integer type's values, each as 64 bits that are extended by its own sign.
struct Range {
  explicit Range(const Type& type)
      : unused(64 - type.bits),
        is_signed(type.is_signed()),
        largest(~u64{0} >> (unused + (is_signed ? 1 : 0))),
        smallest(is_signed ? ~largest : 0) {}

  [[nodiscard]] u64 wrap(u64 bits) const {
    return is_signed ? static_cast<u64>(static_cast<s64>(bits << unused) >> unused)
                     : bits & largest;
  }
  [[nodiscard]] bool is_negative(u64 value) const { return is_signed && value >> 63 != 0; }

  u32 unused;
  bool is_signed;
  u64 largest;
  u64 smallest;
};

double round_to_integer(double value, Rounding rounding) {
  switch (rounding) {
    case Rounding::Zero: return std::trunc(value);
    case Rounding::Down: return std::floor(value);
    case Rounding::Up: return std::ceil(value);
    default: return std::nearbyint(value);
  }
}

// A ue8m0 is a power of two, with no sign, zero or infinity. NVIDIA's cuda_fp8.h gives the cases
// that the manual leaves out: a sign is dropped, and what is too small becomes the smallest.
constexpr int kScaleBias = 127;
constexpr u32 kScaleNan = 0xFF;

double widen_scale(u32 bits) {
  return bits == kScaleNan ? NAN : std::ldexp(1.0, static_cast<int>(bits) - kScaleBias);
}

u32 narrow_scale(double value, Rounding rounding, Overflow overflow) {
  if (std::isnan(value)) return kScaleNan;
  const double magnitude = std::clamp(std::abs(value), 0x1p-127, 0x1p128);
  const auto below = static_cast<u32>(std::ilogb(magnitude) + kScaleBias);
  const bool rounds_up = rounding == Rounding::Up && magnitude > widen_scale(below);
  return std::min(below + (rounds_up ? 1 : 0),
                  kScaleNan - (overflow == Overflow::Saturate ? 1 : 0));
}

/// Reads and writes the elements of a floating-point type as doubles.
struct Floats {
  Floats(const Type& type, bool ftz)
      : format(type.format.value_or(kFloat32)),
        width(type.bits / type.elements),
        padding(type == "tf32" ? 13 : 0),
        flushes(ftz && type == "f32"),
        is_scale(type == "ue8m0x2") {}

  [[nodiscard]] double read(u64 bits, u32 element = 0) const {
    if (width == 64) return std::bit_cast<double>(bits);
    const u32 own = bit_field(bits, element * width, width);
    if (is_scale) return widen_scale(own);
    return widen(flushes ? flush_subnormal(own, format) : own, format);
  }
  [[nodiscard]] u64 write(double value, Rounding rounding,
                          Overflow overflow = Overflow::Infinite) const {
    if (width == 64) return std::bit_cast<u64>(value);
    if (is_scale) return narrow_scale(value, rounding, overflow);
    const u32 bits = narrow(value, format, rounding, overflow);
    return (flushes ? flush_subnormal(bits, format) : bits) << padding;
  }

  FloatFormat format;
  u32 width;
  u32 padding;
  bool flushes;
  bool is_scale;
};

void between_integers(Decoder& d, const Type& to, const Type& from, Reg out) {
  const Reg in = d.source(from);
  if (d.take("sat")) {
    d.emit([=, source = Range(from), target = Range(to)](Warp& warp) {
      for (const u32 lane : Each(warp.active)) {
        const u64 value = source.wrap(warp.get_bits(in, lane));
        const u64 floor = target.is_signed ? std::max(value, target.smallest) : 0;
        warp.set_bits(out, lane,
                      source.is_negative(value) ? floor : std::min(value, target.largest));
      }
      return Step::Next;
    });
    return;
  }
  // The low word is extended from the source's width, and then from the result's.
  Reg low = in;
  const auto extend_low = [&](const Type& type) {
    const u32 unused = 32 - std::min(type.bits, 32U);
    if (type.is_signed()) {
      compute(d, out, {low}, [unused](u32 a) { return static_cast<s32>(a << unused) >> unused; });
    } else {
      compute(d, out, {low}, [unused](u32 a) { return a << unused >> unused; });
    }
    low = out;
  };
  if (from.bits < to.bits) extend_low(from);
  if (from.bits >= to.bits || to.bits < 32) extend_low(to);
  if (to.bits < 64) return d.extend(out, to);
  if (from.bits < 64) return d.extend(out, from);
  compute(d, out.word(1), {in.word(1)}, [](u32 high) { return high; });
}

void to_integer(Decoder& d, const Type& to, const Type& from, Reg out) {
  const Rounding rounding = rounding_named(d.require("rni rzi rmi rpi"));
  d.ignore("sat");
  const Floats source(from, d.take("ftz"));
  const Range target(to);
  const u64 for_nan = from.bits == 64 || to.bits == 64 ? target.wrap(u64{1} << (to.bits - 1)) : 0;
  const double beyond = std::ldexp(1.0, static_cast<int>(to.bits) - (to.is_signed() ? 1 : 0));
  d.emit([=, in = d.source(from)](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      const double value = round_to_integer(source.read(warp.get_bits(in, lane)), rounding);
      u64 bits = for_nan;
      if (value >= 0) bits = value >= beyond ? target.largest : static_cast<u64>(value);
      if (value < 0) {
        bits = !target.is_signed || value <= -beyond ? target.smallest : -static_cast<u64>(-value);
      }
      warp.set_bits(out, lane, bits);
    }
    return Step::Next;
  });
}

void from_integer(Decoder& d, const Type& to, const Type& from, Reg out) {
  const Rounding rounding = rounding_named(d.require("rn rz rm rp"));
  d.ignore("ftz");
  const Range source(from);
  const Floats target(to, false);
  Instruction& conversion = d.emit([=, in = d.source(from)](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      u64 value = source.wrap(warp.get_bits(in, lane));
      // Where a double would round, fold the low bits into one that keeps a narrower result right.
      const u64 magnitude = source.is_negative(value) ? -value : value;
      if (target.width < 64 && magnitude >> 53 != 0 && (value & 0xFFF) != 0)
        value = (value & ~u64{0xFFF}) | 0x800;
      const double wide = source.is_negative(value) ? static_cast<double>(static_cast<s64>(value))
                                                    : std::abs(static_cast<double>(value));
      warp.set_bits(out, lane, target.write(wide, rounding));
    }
    return Step::Next;
  });
  if (to == "f64") set_rounding(conversion, rounding);
}

/// `.rs`: random bits are added to those that are dropped, and a carry rounds away from zero.
void round_stochastically(Decoder& d, const Type& to, const Type& from, Reg out) {
  if (!is_among(to.name, "f16x2 bf16x2") || from != "f32") d.reject("it has no such form");
  const bool rectifies = d.take("relu");
  const Overflow overflow = d.take("satfinite") ? Overflow::Saturate : Overflow::Infinite;
  const FloatFormat format = to.format.value_or(kFloat16);
  const u32 dropped = (1U << (kFloat32.fraction_bits - format.fraction_bits)) - 1;
  const Reg upper = d.source(from);
  const std::array<Reg, 2> in{d.source(from), upper};
  d.emit([=, random = d.source("b32"), is_half = to == "f16x2"](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      u32 bits = 0;
      for (u32 element = 0; element < 2; ++element) {
        float value = warp.get<float>(in[element], lane);
        if (rectifies && value <= 0) value = 0;
        if (is_half && value != 0 && std::abs(value) < 0x1p-14F) {
          return warp.fail(Kind::Unsupported, warp.site(lane),
                           "stochastic rounding to a subnormal f16 is not modelled, since the "
                           "manual does not say where its random bits go");
        }
        const u32 noise =
            std::isfinite(value) ? warp.get(random, lane) >> 16 * element & dropped : 0;
        const u32 cut = std::isnan(value) ? 0 : dropped;
        const auto rounded = std::bit_cast<float>((std::bit_cast<u32>(value) + noise) & ~cut);
        bits |= narrow(rounded, format, Rounding::Nearest, overflow) << 16 * element;
      }
      warp.set(out, lane, bits);
    }
    return Step::Next;
  });
}

/// The rounding modifier, which the types of less than 16 bits restrict.
std::string_view rounding_between(Decoder& d, const Type& to, const Type& from) {
  const auto other_is = [&](const Type& other, std::string_view choices) {
    if (!is_among(other.name, choices)) d.reject("it has no such form");
  };
  if (to == "ue8m0x2") {
    other_is(from, "f32 bf16x2");
    return d.require("rz rp");
  }
  if (is_among(to.name, kTinyFloats)) {
    other_is(from, "f32 f16x2 bf16x2");
    if (!d.has("satfinite")) d.require("satfinite");
  } else if (from == "ue8m0x2" || is_among(from.name, kTinyFloats)) {
    other_is(to, from == "ue8m0x2" ? "bf16x2" : "f16x2 bf16x2");
    if (to == "bf16x2") d.needs(Feature::SubByteConversion);
  } else {
    return d.choose("rn rz rm rp rna rni rzi rmi rpi");
  }
  return d.require("rn");
}

void between_floats(Decoder& d, const Type& to, const Type& from, Reg out) {
  if (d.take("rs")) return round_stochastically(d, to, from, out);
  const std::string_view mode = rounding_between(d, to, from);
  const Rounding rounding = rounding_named(mode);
  const bool to_whole = mode.ends_with('i');
  const bool saturates = d.take("sat");
  const bool rectifies = d.take("relu");
  const Overflow overflow = d.take("satfinite") ? Overflow::Saturate : Overflow::Infinite;
  const bool flushes = d.take("ftz");
  const Floats source(from, flushes);
  const Floats target(to, flushes);
  // Of two sources, the first gives the upper element.
  const Reg upper = d.source(from);
  const std::array<Reg, 2> in{to.elements > from.elements ? d.source(from) : upper, upper};
  if (from.elements > to.elements || from == "tf32") d.reject("it has no such form");

  d.emit([=, elements = to.elements, is_packed = from.elements == 2](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      u64 bits = 0;
      for (u32 element = 0; element < elements; ++element) {
        double value = source.read(warp.get_bits(in[element], lane), is_packed ? element : 0);
        if (to_whole) value = round_to_integer(value, rounding);
        if (saturates) value = saturate(value);
        if (rectifies && value <= 0) value = 0;
        bits |= target.write(value, rounding, overflow) << element * target.width;
      }
      warp.set_bits(out, lane, bits);
    }
    return Step::Next;
  });
}

/// `cvt.pack`: two saturated integers, below what is left of a third operand.
void pack_integers(Decoder& d) {
  d.require("sat");
  const Type type = d.type("u16 s16 u8 s8 u4 s4 u2 s2");
  d.require("s32");
  if (type.bits < 16) d.require("b32");
  const Range range(type);
  const Reg out = d.destination("u32");
  compute(d, out,
          {d.source("s32"), d.source("s32"), type.bits < 16 ? d.source("b32") : d.constant(0)},
          [width = type.bits, low = static_cast<s32>(range.smallest),
           high = static_cast<s32>(range.largest)](s32 a, s32 b, u32 rest) {
            const auto field = [&](s32 value) {
              return bit_field(static_cast<u32>(std::clamp(value, low, high)), 0, width);
            };
            return (rest << width | field(a)) << width | field(b);
          });
}

void convert(Decoder& d) {
  if (d.take("pack")) return pack_integers(d);
  const Type to = d.type(kConvertedTypes);
  const Type from = d.type(kConvertedTypes);
  const Reg out = d.destination(to, true);
  if ((to == "bf16" && from != "f32") || (from == "bf16" && to != "f32"))
    d.needs(Feature::Bfloat16Arithmetic);
  if (to == "tf32" && !d.has("rna")) d.needs(Feature::Tf32Rounding);
  if (to.is_float() && from.is_float()) return between_floats(d, to, from, out);
  if (to.elements + from.elements > 2) return d.reject("it has no such form");
  if (to.is_float()) return from_integer(d, to, from, out);
  from.is_float() ? to_integer(d, to, from, out) : between_integers(d, to, from, out);
}

constexpr std::string_view kAddressSpaces =
    "global const local shared shared::cta shared::cluster param param::entry";

void convert_address(Decoder& d) {
  const bool to_generic = !d.take("to");
  const u64 base = base_of(d.window(kAddressSpaces));
  d.require("u64");
  if (base == 0) {
    const Reg out = d.destination("u64");
    return d.copy({out}, {d.source("u64")});
  }
  compute(d, [offset = to_generic ? base : -base](u64 address) { return address + offset; });
}

void test_address(Decoder& d) {
  if (d.has("const")) d.reject("constant memory is not told apart from global memory");
  const Window window = d.window(kAddressSpaces);
  const Reg out = d.destination("pred");
  d.emit([=, in = d.source("u64")](Warp& warp) {
    for (const u32 lane : Each(warp.active))
      warp.set(out, lane, admits(window, warp, warp.get<u64>(in, lane)));
    return Step::Next;
  });
}

/// `mapa` and `getctarank`. Generic and shared addresses hold the rank in the same bits.
void rank_in_address(Decoder& d) {
  d.ignore("shared::cluster");
  constexpr u64 kRankMask = u64{0xFF} << kRankShift;
  with_width(d.type("u32 u64"), [&]<class T>(T) {
    if (d.mnemonic() == "getctarank") {
      compute(d, [](T address) { return bit_field(address, kRankShift, 8); });
    } else {
      compute(d, [](T address, u32 rank) {
        return static_cast<T>((address & ~kRankMask) | std::min(rank, 0xFFU) << kRankShift);
      });
    }
  });
}

}  // namespace

std::span<const Family> conversion_families() {
  static constexpr Family kFamilies[] = {
      {"cvt", convert},
      {"cvta", convert_address},
      {"isspacep", test_address},
      {"mapa getctarank", rank_in_address},
  };
  return kFamilies;
}

}  // namespace flatir::sim
