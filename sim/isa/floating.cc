#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/lanewise.h>

#include <cfenv>
#include <cmath>

namespace flatir::sim {
namespace {

float canonical(float value) {
  return value == value ? value : std::bit_cast<float>(nan_of(kFloat32));
}
double canonical(double value) { return value; }

/// An operation on exact values, which is rounded to its type afterwards.
struct Operation {
  std::string_view mnemonic;
  u32 arity;
  double (*apply)(double, double, double);
};

constexpr Operation kOperations[] = {
    {"add", 2, [](double a, double b, double) { return a + b; }},
    {"sub", 2, [](double a, double b, double) { return a - b; }},
    {"mul", 2, [](double a, double b, double) { return a * b; }},
    {"fma", 3, fused_for_narrowing},
    {"mad", 3, fused_for_narrowing},
    {"min", 2, [](double a, double b, double nan_wins) { return minimum(a, b, nan_wins != 0); }},
    {"max", 2, [](double a, double b, double nan_wins) { return -minimum(-a, -b, nan_wins != 0); }},
    // The hardware's approximations are not public. These give the correctly rounded result.
    {"div", 2,
     [](double a, double b, double) {
       return std::abs(b) > 0x1p126 ? a * std::copysign(0.0, b) : a / b;
     }},
    {"rcp", 1, [](double a, double, double) { return 1 / a; }},
    {"sqrt", 1, [](double a, double, double) { return std::sqrt(a); }},
    {"rsqrt", 1, [](double a, double, double) { return 1 / std::sqrt(a); }},
    {"sin", 1, [](double a, double, double) { return std::sin(a); }},
    {"cos", 1, [](double a, double, double) { return std::cos(a); }},
    {"lg2", 1, [](double a, double, double) { return std::log2(a); }},
    {"ex2", 1, [](double a, double, double) { return std::exp2(a); }},
    {"tanh", 1, [](double a, double, double) { return std::tanh(a); }},
};

const Operation& operation_of(const Decoder& d) {
  return *std::ranges::find(kOperations, d.mnemonic(), &Operation::mnemonic);
}

/// `.xorsign.abs`: the least or the greatest magnitude, with the sign that a product would have.
double by_magnitude(const Operation& extremum, double a, double b, double nan_wins) {
  const double magnitude = extremum.apply(std::abs(a), std::abs(b), nan_wins);
  return std::signbit(a) != std::signbit(b) ? -magnitude : magnitude;
}

/// Halves, approximations and rare forms go through double, an element at a time.
void through_double(Decoder& d, const Type& type, FloatFormat format) {
  const Operation& operation = operation_of(d);
  d.ignore("rn");
  const bool flushes = d.take("ftz");
  const bool saturates = d.take("sat");
  const bool rectifies = d.take("relu");
  const bool is_extremum = is_among(d.mnemonic(), "min max");
  const double nan_wins = is_extremum && d.take("NaN") ? 1 : 0;
  const bool xors_signs = is_extremum && d.take("xorsign");
  if (xors_signs) d.require("abs");
  const Reg out = d.destination(type);
  std::vector<Reg> in;
  while (in.size() < operation.arity) in.push_back(d.source(type));

  const u32 width = type.bits / type.elements;
  d.emit([=, &operation, bits = type.bits](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      u32 packed = 0;
      for (u32 shift = 0; shift < bits; shift += width) {
        std::array<double, 3> x{0, 0, nan_wins};
        for (std::size_t at = 0; at < in.size(); ++at) {
          const u32 element = bit_field(warp.get(in[at], lane), shift, width);
          x[at] = widen(flushes ? flush_subnormal(element, format) : element, format);
        }
        double value = xors_signs ? by_magnitude(operation, x[0], x[1], x[2])
                                  : operation.apply(x[0], x[1], x[2]);
        if (saturates) value = saturate(value);
        if (rectifies && value <= 0) value = 0;
        const u32 element = narrow(value, format);
        packed |= (flushes ? flush_subnormal(element, format) : element) << shift;
      }
      warp.set(out, lane, packed);
    }
    return Step::Next;
  });
}

/// `rcp` and `rsqrt`. With `.ftz` they see and give only the upper 32 bits.
void approximate_double(Decoder& d) {
  if (!is_among(d.mnemonic(), "rcp rsqrt")) d.reject("it has no such form");
  const bool coarse = d.take("ftz");
  compute(d, [coarse, apply = operation_of(d).apply](double a) {
    if (!coarse) return apply(a, 0, 0);
    const auto upper = [](double value) {
      const u64 bits = std::bit_cast<u64>(value);
      return std::bit_cast<double>(bits &
                                   (std::abs(value) < 0x1p-1022 ? u64{1} << 63 : ~u64{0} << 32));
    };
    const double result = apply(upper(a), 0, 0);
    return result == result ? upper(result) : std::bit_cast<double>(u64{0x7FFFFFFF} << 32);
  });
}

template <class T>
Instruction& emit_ieee(Decoder& d, Reg out, const std::vector<Reg>& in, bool nan_wins) {
  const std::string_view name = d.mnemonic();
  if (name == "rcp") return compute(d, out, {in[0]}, [](T a) { return canonical(1 / a); });
  if (name == "sqrt") return compute(d, out, {in[0]}, [](T a) { return canonical(std::sqrt(a)); });
  const auto binary = [&](auto function) -> Instruction& {
    return compute(d, out, {in[0], in[1]}, function);
  };
  if (name == "add") return binary([](T a, T b) { return canonical(a + b); });
  if (name == "sub") return binary([](T a, T b) { return canonical(a - b); });
  if (name == "mul") return binary([](T a, T b) { return canonical(a * b); });
  if (name == "div") return binary([](T a, T b) { return canonical(a / b); });
  if (name == "min") return binary([=](T a, T b) { return canonical(minimum(a, b, nan_wins)); });
  if (name == "max") return binary([=](T a, T b) { return canonical(-minimum(-a, -b, nan_wins)); });
  return compute(d, out, {in[0], in[1], in[2]},
                 [](T a, T b, T c) { return canonical(std::fma(a, b, c)); });
}

/// Single and double precision are the host's own.
void ieee(Decoder& d, const Type& type) {
  const bool is_extremum = is_among(d.mnemonic(), "min max");
  const bool is_single = type != "f64";
  if (d.mnemonic() == "div") d.ignore("full");
  const Rounding rounding = rounding_named(d.choose("rn rz rm rp"));
  const bool flushes = is_single && d.take("ftz");
  const bool saturates = is_single && d.take("sat");
  const bool nan_wins = is_extremum && d.take("NaN");
  const Reg out = d.destination(type);
  std::vector<Reg> in;
  while (in.size() < operation_of(d).arity || (is_extremum && type == "f32" && d.has_operand())) {
    in.push_back(d.source(type));
  }
  if (is_extremum && in.size() > 2) d.needs(Feature::ExtendedFloat32);
  // With mixed precision, all but the last operand are halves.
  if (type == "f32" && d.has("f16 bf16") && is_among(d.mnemonic(), "add sub fma")) {
    d.needs(Feature::ExtendedFloat32);
    const Type half = d.type("f16 bf16");
    for (Reg& reg : std::span(in).first(in.size() - 1)) reg = widened(d, reg, half);
  }
  if (!is_single) return set_rounding(emit_ieee<double>(d, out, in, nan_wins), rounding);

  for (u32 element = 0; element < type.elements; ++element) {
    std::vector<Reg> words;
    for (const Reg reg : in)
      words.push_back(flushes ? flushed(d, reg.word(element)) : reg.word(element));
    while (is_extremum && words.size() > 2) {
      const Reg partial = d.temporary();
      emit_ieee<float>(d, partial, words, nan_wins);
      words[1] = partial;
      words.erase(words.begin());
    }
    const Reg result = out.word(element);
    set_rounding(emit_ieee<float>(d, result, words, nan_wins), rounding);
    if (flushes) compute(d, result, {result}, [](u32 a) { return flush_subnormal(a, kFloat32); });
    if (saturates) compute(d, result, {result}, [](float a) { return saturate(a); });
  }
}

/// `abs`, `neg` and `copysign` only move sign bits.
void change_sign(Decoder& d, const Type& type) {
  const bool flushes = type == "f32" && d.take("ftz");
  const Reg out = d.destination(type);
  const Reg sign = flushes ? flushed(d, d.source(type)) : d.source(type);
  const Reg rest = d.mnemonic() == "copysign" ? d.source(type) : sign;
  const u64 top = u64{1} << (type.bits - 1);
  const u64 signs = type.elements == 2 ? top | top >> type.bits / 2 : top;
  with_width(type, [&]<class T>(T) {
    const T mask = static_cast<T>(signs);
    const T kept = d.mnemonic() == "abs" ? 0 : mask;
    const T flipped = d.mnemonic() == "neg" ? mask : 0;
    compute(d, out, {sign, rest},
            [=](T a, T b) -> T { return ((a & kept) ^ flipped) | (b & ~mask); });
  });
}

}  // namespace

Rounding rounding_named(std::string_view modifier) {
  if (modifier == "rna") return Rounding::NearestAway;
  if (modifier.starts_with("rz")) return Rounding::Zero;
  if (modifier.starts_with("rm")) return Rounding::Down;
  if (modifier.starts_with("rp")) return Rounding::Up;
  return Rounding::Nearest;
}

void set_rounding(Instruction& instruction, Rounding rounding) {
  if (rounding == Rounding::Nearest) return;
  const int mode = rounding == Rounding::Zero   ? FE_TOWARDZERO
                   : rounding == Rounding::Down ? FE_DOWNWARD
                                                : FE_UPWARD;
  // The indirect call keeps the compiler from moving the arithmetic outside the two changes of
  // rounding mode.
  instruction.run = [mode, inner = std::move(instruction.run)](Warp& warp) {
    std::fesetround(mode);
    const Step step = inner(warp);
    std::fesetround(FE_TONEAREST);
    return step;
  };
}

Reg flushed(Decoder& d, Reg source) {
  const Reg result = d.temporary();
  compute(d, result, {source}, [](u32 a) { return flush_subnormal(a, kFloat32); });
  return result;
}

Reg widened(Decoder& d, Reg source, const Type& type, u32 element, bool flushes) {
  const Reg result = d.temporary();
  compute(d, result, {source}, [element, flushes, format = type.format.value_or(kFloat16)](u32 a) {
    const u32 bits = bit_field(a, 16 * element, 16);
    return static_cast<float>(widen(flushes ? flush_subnormal(bits, format) : bits, format));
  });
  return result;
}

double fused_for_narrowing(double a, double b, double c) {
  // The product is exact. An inexact sum is rounded to odd, which keeps it off every later tie.
  const double product = a * b;
  const double sum = product + c;
  const double from_c = sum - product;
  const double lost = (product - (sum - from_c)) + (c - from_c);
  if (!std::isfinite(sum) || lost == 0 || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, lost));
}

void decode_floating(Decoder& d) {
  const Type type = d.type(kFloatTypes);
  const FloatFormat format = type.format.value_or(kFloat32);
  if (is_among(d.mnemonic(), "abs neg copysign")) return change_sign(d, type);
  if (is_among(d.mnemonic(), "rsqrt sin cos lg2 ex2 tanh") && !d.has("approx")) d.require("approx");
  const bool approximates = d.take("approx");
  if (type == "f64" && approximates) return approximate_double(d);
  if (type.bits / type.elements == 16 || (type == "f32" && (approximates || d.has("xorsign")))) {
    return through_double(d, type, format);
  }
  if (approximates || is_among(d.mnemonic(), "rsqrt sin cos lg2 ex2 tanh"))
    return d.reject("it has no such form");
  ieee(d, type);
}

}  // namespace flatir::sim
