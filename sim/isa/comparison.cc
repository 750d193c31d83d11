#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/lanewise.h>

#include <algorithm>
#include <cmath>

namespace flatir::sim {
namespace {

constexpr std::string_view kComparedTypes =
    "s32 u32 b32 s16 u16 b16 s64 u64 b64 f32 f64 f16 f16x2 bf16 bf16x2";

/// A comparison is the set of relations for which it is true.
enum Relation : u8 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

u32 relations_of(std::string_view name) {
  if (name == "nan") return kUnordered;
  if (name == "num") return kLess | kEqual | kGreater;
  const std::string_view base = name.substr(0, 2);
  return (is_among(base, "ne lt le lo ls") ? kLess : 0) |
         (is_among(base, "eq le ge ls hs") ? kEqual : 0) |
         (is_among(base, "ne gt ge hi hs") ? kGreater : 0) | (name.ends_with('u') ? kUnordered : 0);
}

template <class T>
void emit_comparison(Decoder& d, Reg out, Reg a, Reg b, u32 relations) {
  const auto when = [&](Relation relation) { return (relations & relation) != 0 ? ~0U : 0U; };
  compute(d, out, {a, b},
          [less = when(kLess), equal = when(kEqual), greater = when(kGreater),
           unordered = when(kUnordered)](T x, T y) {
            u32 result = unordered;
            result = x < y ? less : result;
            result = x == y ? equal : result;
            return x > y ? greater : result;
          });
}

/// What `setp` and `set` share, from the comparison to the optional third operand.
class Comparison {
 public:
  explicit Comparison(Decoder& d)
      : d_(d),
        relations_(relations_of(
            d.require("eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"))),
        combination_(d.choose("and or xor")),
        flushes_(d.take("ftz")) {}

  void read_operands(const Type& type) {
    type_ = type;
    a_ = d_.source(type);
    b_ = d_.source(type);
    if (!combination_.empty()) c_ = d_.source("pred");
  }

  void emit(Reg out, u32 element, bool inverted = false) {
    const u32 relations = inverted ? ~relations_ : relations_;
    const Reg truth = combination_.empty() ? out : d_.temporary();
    if (type_ == "f64") {
      emit_comparison<double>(d_, truth, a_, b_, relations);
    } else if (type_.is_float()) {
      const Reg a = as_single(a_, element);
      emit_comparison<float>(d_, truth, a, as_single(b_, element), relations);
    } else {
      with_integer(type_, [&]<class T>(T) { emit_comparison<T>(d_, truth, a_, b_, relations); });
    }
    if (combination_.empty()) return;
    compute(d_, out, {truth, c_}, [how = combination_[0]](u32 t, u32 c) {
      return how == 'a' ? t & c : how == 'o' ? t | c : t ^ c;
    });
  }

 private:
  Reg as_single(Reg reg, u32 element) {
    if (type_ == "f32") return flushes_ ? flushed(d_, reg) : reg;
    return widened(d_, reg, type_, element, flushes_);
  }

  Decoder& d_;
  u32 relations_;
  std::string_view combination_;
  bool flushes_;
  Type type_;
  Reg a_;
  Reg b_;
  Reg c_;
};

void set_predicate(Decoder& d) {
  Comparison comparison(d);
  const Type type = d.type(kComparedTypes);
  const bool is_pair = d.peek().form == ptx::Operand::Form::Pair;
  const auto [p, q] =
      is_pair ? d.destination_pair(Type::named("pred")) : std::pair(d.destination("pred"), Reg{});
  comparison.read_operands(type);
  if (!is_pair) return comparison.emit(p, 0);
  // Either result may also be an operand or the guard, so both are written at once.
  const Reg both = d.temporary(2);
  comparison.emit(both.word(0), 0);
  comparison.emit(both.word(1), type.elements - 1, type.elements == 1);
  d.emit([both, first = p, second = q](Warp& warp) {
    warp.write(first, *warp[both.word(0)]);
    warp.write(second, *warp[both.word(1)]);
    return Step::Next;
  });
}

void set_value(Decoder& d) {
  Comparison comparison(d);
  const Type result = d.type("u32 s32 u16 s16 f32 f16 bf16 f16x2 bf16x2");
  const Type type = d.type(kComparedTypes);
  const Reg out = d.destination(result);
  comparison.read_operands(type);
  const Reg truth = d.temporary(2);
  for (u32 element = 0; element < type.elements; ++element)
    comparison.emit(truth.word(element), element);
  const u32 yes = result.format ? narrow(1, *result.format) : ~0U;
  const bool packed = type.elements == 2;
  compute(d, out, {truth.word(0), truth.word(1)}, [=](u32 low, u32 high) {
    return packed ? (low & yes & 0xFFFF) | (high & yes) << 16 : low & yes;
  });
}

void select(Decoder& d) {
  const Type type = d.type("b32 b16 b64 u32 u16 u64 s32 s16 s64 f32 f64");
  const Reg out = d.destination(type);
  const Reg a = d.source(type);
  const Reg b = d.source(type);
  const Reg p = d.source("pred");
  for (u32 word = 0; word < type.rows(); ++word) {
    compute(d, out.word(word), {a.word(word), b.word(word), p},
            [](u32 x, u32 y, u32 chosen) { return (x & chosen) | (y & ~chosen); });
  }
}

void test_property(Decoder& d) {
  const std::string_view property = d.require("finite infinite number notanumber normal subnormal");
  const auto if_among = [&](std::string_view properties, int kind) {
    return is_among(property, properties) ? 1U << kind : 0U;
  };
  // The manual counts zeros as normal.
  const u32 kinds = if_among("finite number normal", FP_NORMAL) |
                    if_among("finite number normal", FP_ZERO) |
                    if_among("finite number subnormal", FP_SUBNORMAL) |
                    if_among("infinite number", FP_INFINITE) | if_among("notanumber", FP_NAN);
  const auto emit = [&]<class T>(T) {
    compute(d, [kinds](T a) { return (kinds >> std::fpclassify(a) & 1) != 0; });
  };
  d.type("f32 f64") == "f32" ? emit(float{}) : emit(double{});
}

}  // namespace

std::span<const Family> comparison_families() {
  static constexpr Family kFamilies[] = {
      {"setp", set_predicate},
      {"set", set_value},
      {"selp", select},
      {"testp", test_property},
  };
  return kFamilies;
}

}  // namespace flatir::sim
