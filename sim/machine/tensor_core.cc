#include <flatir/sim/machine/narrow.h>
#include <flatir/sim/machine/product_loops.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace flatir::sim {
namespace {

Factor factor(u32 bits, FloatFormat format) {
  const auto field = static_cast<int>(bit_field(bits, format.fraction_bits, format.exponent_bits));
  return {widen(bits, format), std::max(field, 1) - bias_of(format)};
}

Factor operator*(Factor x, Factor y) { return {x.value * y.value, x.exponent + y.exponent}; }

Factor element_at(const OperandRow& row, u32 k, Element element) {
  const Encoding& encoding = encoding_of(element);
  const u32 position = k * encoding.room;
  const u32 bits = bit_field(row[position / 32], position % 32 + encoding.low, encoding.bits);
  if (!encoding.is_integer()) return factor(bits, encoding.format);
  const u32 sign = encoding.is_signed() ? bits & 1U << (encoding.bits - 1) : 0;
  return {bits - 2.0 * sign, 0};
}

/// The terms of one block, which are aligned to the largest exponent among those that `take_part`.
class AlignedSum {
 public:
  void add(Factor term, bool takes_part) {
    values_[count_++] = term.value;
    if (takes_part) top_ = std::max(top_, term.exponent);
  }
  void add(Factor term) { add(term, term.value != 0); }

  [[nodiscard]] double total(s32 fraction_bits) const {
    const double scale = std::ldexp(1.0, fraction_bits - top_);
    double sum = 0;
    for (u32 at = 0; at < count_; ++at) sum += std::trunc(values_[at] * scale);
    return sum / scale;
  }

 private:
  std::array<double, 4 * kRowWords + 1> values_;
  u32 count_ = 0;
  int top_ = kLowestExponent;
};

FloatFormat format_of(Accumulator accumulator) {
  return accumulator == Accumulator::Float16 ? kFloat16 : kFloat32;
}

u32 round_sum(double sum, Accumulator accumulator, u32 result_bits) {
  const FloatFormat format = format_of(accumulator);
  // Truncation stops at the largest finite number, but the hardware overflows.
  const bool truncates = accumulator == Accumulator::Float32 && std::abs(sum) < 0x1p128;
  const u32 bits = truncates ? narrow(sum, format, Rounding::Zero) & result_mask(result_bits)
                             : narrow(sum, format);
  return bits == sign_bit_of(format) ? 0 : bits;
}

/// A row of A and a row of B.
struct Rows {
  const Product& product;
  const OperandRow& a;
  const OperandRow& b;
  u32 a_scales;
  u32 b_scales;

  [[nodiscard]] u32 depth() const { return kRowWords * encoding_of(product.a).per_word(); }

  [[nodiscard]] Factor term(u32 k) const {
    const Factor sign{product.negate ? -1.0 : 1.0, 0};
    return sign * element_at(a, k, product.a) * element_at(b, k, product.b);
  }

  [[nodiscard]] Factor scale(u32 group) const {
    return scale_factor(product.scaling, a_scales, group) *
           scale_factor(product.scaling, b_scales, group);
  }

  [[nodiscard]] double exact_sum(u32 first, u32 count) const {
    double sum = 0;
    for (u32 k = first; k < first + count; ++k) sum += term(k).value;
    return sum;
  }

  [[nodiscard]] u32 add_integers(u32 c) const {
    const s64 sum = static_cast<s32>(c) + static_cast<s64>(exact_sum(0, depth()));
    const bool saturates = product.accumulator == Accumulator::SaturatingInt32;
    return static_cast<u32>(saturates ? std::clamp<s64>(sum, INT32_MIN, INT32_MAX) : sum);
  }

  [[nodiscard]] u32 add_groups(u32 c) const {
    const u32 length = depth() / kGroups;
    AlignedSum sum;
    sum.add(factor(c, kFloat32));
    for (u32 group = 0; group < kGroups; ++group) {
      const Factor factors = scale(group);
      sum.add(factors * Factor{exact_sum(group * length, length), 0}, factors.value != 0);
    }
    return round_sum(sum.total(kGroupedFractionBits), Accumulator::Float32, kFloat32.fraction_bits);
  }

  [[nodiscard]] u32 add_blocks(u32 c) const {
    const FloatFormat format = format_of(product.accumulator);
    const u32 length = product.adder.block_words * encoding_of(product.a).per_word();
    const Factor factors = scale(0);
    for (u32 first = 0; first < depth(); first += length) {
      const Factor before = factor(c, format);
      // Rows of padding are often all NaN, and need not cost much.
      if (std::isnan(before.value)) return nan_of(format);
      AlignedSum sum;
      sum.add(before);
      for (u32 k = first; k < first + length; ++k) sum.add(factors * term(k));
      c = round_sum(sum.total(product.adder.fraction_bits), product.accumulator,
                    product.adder.result_bits);
    }
    return c;
  }
};

}  // namespace

Factor scale_factor(BlockScaling scaling, u32 scales, u32 group) {
  if (scaling.count == 0) return {1, 0};
  const u32 byte = bit_field(scales, group * scaling.count / kGroups * 8, 8);
  if (scaling.type == ScaleType::UE4M3) return factor(byte & 0x7F, kFloat8E4M3);
  const int exponent = static_cast<int>(byte) - 127;
  const auto power = std::bit_cast<double>(static_cast<u64>(exponent + 1023) << 52);
  return {byte == 0xFF ? std::numeric_limits<double>::quiet_NaN() : power, exponent};
}

u32 dot(const Product& product, const OperandRow& a, const OperandRow& b, u32 c, u32 a_scales,
        u32 b_scales) {
  const Rows rows{product, a, b, a_scales, b_scales};
  if (!product.accumulate) c = 0;
  if (encoding_of(product.a).is_integer()) return rows.add_integers(c);
  return product.a == Element::PackedE2M1 ? rows.add_groups(c) : rows.add_blocks(c);
}

void multiply(const Product& product, const Operand& a, const Operand& b, std::span<Strip* const> d,
              Simd simd) {
  const bool is_exact = encoding_of(product.a).is_integer() || product.a == Element::PackedE2M1;
  (is_exact ? multiply_exact : multiply_aligned)(product, a, b, d, simd);
}

}  // namespace flatir::sim
