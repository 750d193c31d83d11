#include <flatir/sim/isa/fragments.h>
#include <flatir/sim/machine/fp8_emulation.h>
#include <flatir/sim/tests/rig.h>

#include <bit>
#include <cmath>
#include <cstring>
#include <random>

namespace flatir::sim {
namespace {

using enum Element;

constexpr Adder kAmpereAdder = kAdaCore.wide;
constexpr Adder kHopperAdder = kHopperCore.wide;
constexpr u32 kNaN = 0x7FFFFFFF;

using Factors = std::vector<std::pair<double, double>>;

u32 dot_bits(const Product& product, const Factors& factors, u32 c, u32 a_scales = 0,
             u32 b_scales = 0) {
  const Encoding& encoding = encoding_of(product.a);
  const FloatFormat format = encoding.format;
  OperandRow a{};
  OperandRow b{};
  const Overflow overflow = format.has_infinity ? Overflow::Infinite : Overflow::Saturate;
  for (std::size_t k = 0; k < factors.size(); ++k) {
    put_bits(a, k * encoding.room + encoding.low, encoding.bits,
             encode(factors[k].first, format, overflow));
    put_bits(b, k * encoding.room + encoding.low, encoding.bits,
             encode(factors[k].second, format, overflow));
  }
  return dot(product, a, b, c, a_scales, b_scales);
}

float dot_of(Element element, const Factors& factors, float c, Adder adder = kHopperAdder) {
  return std::bit_cast<float>(dot_bits({adder, element}, factors, std::bit_cast<u32>(c)));
}

TEST(TensorCore, TruncatesEachTermToItsGenerationsWidth) {
  const Factors four(4, {0x1p-12, 0x1p-13});
  EXPECT_EQ(dot_of(Float16, four, 1, kHopperAdder), 1 + 0x1p-23F);
  EXPECT_EQ(dot_of(Float16, four, 1, kAmpereAdder), 1);
  EXPECT_EQ(dot_of(Float16, {{-0x1.8p-12, 0x1p-12}}, -1), -1);
}

TEST(TensorCore, KeepsThirteenBitsOfEightBitProductsBeforeBlackwell) {
  EXPECT_EQ(dot_of(E5M2, {{0x1p-7, 0x1.8p-6}}, 1, kHopperCore.narrow), 1 + 0x1p-13F);
  EXPECT_EQ(dot_of(E5M2, {{0x1p-7, 0x1.8p-6}}, 1, kBlackwellCore.narrow), 1 + 0x1.8p-13F);
  // The sum has 14 fraction bits after its carry.
  EXPECT_EQ(dot_of(E5M2, {{1, 1}, {0x1p-7, 0x1p-6}}, 1, kHopperCore.narrow), 2);
  // Ada's first block has cancelled before the second is aligned.
  Factors apart(17);
  apart[0] = {-1, 1};
  apart[16] = {0x1p-7, 0x1p-7};
  EXPECT_EQ(dot_of(E5M2, apart, 1, kAdaCore.narrow), 0x1p-14F);
  EXPECT_EQ(dot_of(E5M2, apart, 1, kHopperCore.narrow), 0);
}

TEST(TensorCore, RoundsHalvesOnceToNearest) {
  const Product product{.adder = kHopperAdder, .accumulator = Accumulator::Float16};
  EXPECT_EQ(dot_bits(product, {{0x1p-11, 1}}, 0x3C00), 0x3C00);
  EXPECT_EQ(dot_bits(product, {{0x1p-11, 1}, {0x1p-12, 0x1p-13}}, 0x3C00), 0x3C01);
  EXPECT_EQ(dot_bits(product, {{256, -256}}, 0), 0xFC00);
  EXPECT_EQ(dot_bits(product, {{0x1p-13, -0x1p-13}}, 0), 0);
}

TEST(TensorCore, HandlesSubnormalsInfinitiesAndNaN) {
  const double infinity = HUGE_VAL;
  EXPECT_EQ(dot_of(Float16, {{0x1p-24, 0x1p-24}}, 0), 0x1p-48F);
  EXPECT_EQ(dot_of(BFloat16, {{0x1p-100, 0x1p-40}}, 0), 0x1p-140F);
  EXPECT_EQ(dot_of(Float16, {}, 0x1p-149F), 0x1p-149F);
  EXPECT_EQ(dot_of(BFloat16, {{0x1p100, -0x1p100}}, 0), -infinity);
  EXPECT_EQ(dot_of(BFloat16, {{0x1p100, 0x1p100}, {0x1p100, -0x1p100}}, 0), 0);
  EXPECT_EQ(dot_of(Float16, {{infinity, 2}}, 1), infinity);
  EXPECT_EQ(std::bit_cast<u32>(dot_of(Float16, {{infinity, 0}}, 1)), kNaN);
  EXPECT_EQ(std::bit_cast<u32>(dot_of(Float16, {{infinity, 1}}, -HUGE_VALF)), kNaN);
}

TEST(TensorCore, ReadsEveryNarrowNumber) {
  for (const auto& [element, name, low] : {std::tuple(E4M3, "e4m3", 0),
                                           {E5M2, "e5m2", 0},
                                           {E2M3, "e2m3", 0},
                                           {E3M2, "e3m2", 0},
                                           {E2M1, "e2m1", 2}}) {
    const Number type(name);
    for (u32 byte = 0; byte < 256; ++byte) {
      const double expected = type.value_of(byte >> low);
      const u32 result = dot({.a = element, .b = E4M3}, {byte}, {0x38}, 0);
      ASSERT_TRUE(std::isnan(expected) ? result == kNaN : std::bit_cast<float>(result) == expected)
          << name << " " << byte;
    }
  }
}

TEST(TensorCore, ScalesBlocksBeforeAligningThem) {
  const auto scaled = [](const Product& product, const Factors& factors, float c, u32 a, u32 b) {
    return std::bit_cast<float>(dot_bits(product, factors, std::bit_cast<u32>(c), a, b));
  };
  const Product bytes{.a = E4M3, .scaling{1}};
  EXPECT_EQ(scaled(bytes, Factors(4, {1, 1}), 1, 127 - 12, 127 - 13), 1 + 0x1p-23F);
  EXPECT_EQ(scaled(bytes, Factors(8, {1, 1}), 1, 127 - 13, 127 - 13), 1);
  EXPECT_EQ(scaled(bytes, {{3, 1}}, 0, 0, 254), 3);
  EXPECT_TRUE(std::isnan(scaled(bytes, {}, 0, 255, 127)));

  // The first group cancels C, which leaves the second as far as 35 bits reach.
  Factors groups(17);
  groups[0] = {-1, 1};
  groups[16] = {1.5, 1};
  EXPECT_EQ(scaled({.a = PackedE2M1, .scaling{4}}, groups, 1, 127 | (127 - 35) << 8, 0x7F7F),
            0x1p-35F);
  EXPECT_EQ(scaled({.a = PackedE2M1, .scaling{2}}, groups, 1, 128, 127), 2);
  EXPECT_EQ(scaled({.a = PackedE2M1, .scaling{4, ScaleType::UE4M3}}, groups, 0, 0x0138, 0x3C38),
            0x1.2p-8F - 1);
}

std::vector<Simd> instruction_sets() {
  std::vector sets{Simd::Portable, Simd::Avx2, Simd::Avx512};
  std::erase_if(sets, [](Simd simd) { return simd > best_simd(); });
  return sets;
}

TEST(TensorCore, WidensEveryByteWhereItEmulates) {
  for (const Simd simd : instruction_sets()) {
    for (u32 at = 0; at < 512; ++at) {
      const Element element = at < 256 ? E4M3 : E5M2;
      const double expected = decode(at % 256, encoding_of(element).format) + 1;
      std::array<OperandRow, kStripRows> a{};
      std::array<OperandRow, kMmaColumns> b{};
      std::array<Strip, kMmaColumns> c{};
      a[9][5] = at % 256 << at % 4 * 8;
      b[3][5] = 0x38 << at % 4 * 8;
      c[3][9] = std::bit_cast<u32>(1.0F);
      emulate_fp8_mma({.a = element, .b = E4M3}, kHopperAdder, a, b, c, simd);
      ASSERT_TRUE(std::isnan(expected) ? c[3][9] == kNaN
                                       : std::bit_cast<float>(c[3][9]) == expected)
          << at;
    }
  }
}

TEST(TensorCore, FindsFragmentsWithEveryInstructionSet) {
  constexpr Reg kRegs[] = {{0}, {1}, {2}, {3}};
  std::array<Row, 4> file;
  for (u32 at = 0; at < 128; ++at) file[at / 32][at % 32] = at | (at + 128) << 16;
  for (const Simd simd : instruction_sets()) {
    std::array<OperandRow, kStripRows> rows;
    OperandFragment{kRegs}.read(file.data(), rows.data(), simd);
    for (u32 at = 0; at < 128; ++at)
      ASSERT_EQ(rows[at / 8][at % 8], file[at / 64 + at % 8 / 4 * 2][at / 8 % 8 * 4 + at % 4]);

    for (const bool is_half : {false, true}) {
      std::array<Strip, 16> strips;
      std::array<Row, 4> copy{};
      AccumulatorFragment{kRegs, is_half}.read(file.data(), strips.data(), simd);
      AccumulatorFragment{kRegs, is_half}.write(copy.data(), strips.data(), simd);
      ASSERT_EQ(copy, file);
      for (u32 at = 0; at < 128; ++at) {
        const u32 row = at % 16;
        const u32 column = at / 16;
        const u32 lane = row % 8 * 4 + column / 2;
        ASSERT_EQ(strips[column][row], is_half ? bit_field(file[row / 8][lane], column % 2 * 16, 16)
                                               : file[row / 8 * 2 + column % 2][lane]);
      }
    }
  }
}

TEST(TensorCore, ReusesAnOperandOnlyIfItMeansTheSame) {
  std::array<OperandRow, kStripRows> rows{};
  rows[0][0] = 0x40;
  const std::vector<u32> halving(kStripRows, 126);
  const auto squared = [&](const Product& product) {
    std::array<Strip, 8> d{};
    multiply(product, {rows, halving}, {std::span(rows).first(8), halving}, std::array{d.data()});
    return std::bit_cast<float>(d[0][0]);
  };
  EXPECT_EQ(squared({.a = E4M3}), 4);
  EXPECT_EQ(squared({.a = E4M3, .scaling{1}}), 1);
  EXPECT_EQ(squared({.a = E4M3}), 4);
  EXPECT_EQ(squared({.a = E4M3, .negate = true}), -4);
  rows[0][0] = 0x48;
  EXPECT_EQ(squared({.a = E4M3, .negate = true}), -16);
  EXPECT_EQ(squared({.a = E5M2, .negate = true}), -64);
}

/// A product of random types, on one of the cards.
Product random_product(std::mt19937& random) {
  constexpr std::array kCores{kAdaCore, kHopperCore, kBlackwellCore};
  const auto pick = [&](std::initializer_list<Element> among) {
    return among.begin()[random() % among.size()];
  };
  Product product{.a = static_cast<Element>(random() % std::size(kEncodings)),
                  .accumulate = random() % 4 != 0};
  const Encoding& encoding = encoding_of(product.a);
  product.adder = kCores[random() % kCores.size()].adder_for(product.a);
  const u32 variant = random() % 3;
  if (encoding.is_integer()) {
    product.b = encoding.room == 8 ? pick({S8, U8}) : pick({S4, U4});
    product.accumulator = variant == 0 ? Accumulator::Int32 : Accumulator::SaturatingInt32;
    return product;
  }
  product.negate = random() % 2 == 0;
  if (encoding.room == 8 && random() % 2 == 0) product.b = pick({E4M3, E5M2, E2M3, E3M2, E2M1});
  if (encoding.room == 4) {
    product.scaling = {variant == 0 ? 2U : 4U, variant == 2 ? ScaleType::UE4M3 : ScaleType::UE8M0};
  } else if (variant == 0 && encoding.format.exponent_bits < 8) {
    product.accumulator = Accumulator::Float16;
  } else if (variant == 1 && encoding.room == 8) {
    product.scaling.count = 1;
  }
  return product;
}

TEST(TensorCore, GivesTheSameBitsWithEveryInstructionSet) {
  std::mt19937 random(11);
  // The bits that are random, and those that are set.
  using Mask = std::pair<u32, u32>;
  constexpr Mask kOperands[] = {
      {~0U, 0},                  // anything
      {0x87FF87FF, 0x38003800},  // moderate numbers
      {0xBBBBBBBB, 0},           // finite bytes
      {0x9FFF9FFF, 0x20002000},  // exponents far apart
      {0x84038403, 0},           // subnormals and zeros
      {0x80008000, 0},           // zeros
      {0x80838083, 0x26802680},  // bfloat16 at the edge of the moderate
      {0x00010001, 0x3FFE3FFE},  // sums of halves that overflow 32 bits
      {0x01000100, 0x3E3F3E3F},  // and of bytes
  };
  constexpr Mask kAccumulators[] = {
      {~0U, 0},                  // anything
      {0x87FF87FF, 0x38003800},  // moderate numbers
      {0x9FFF9FFF, 0x20002000},  // exponents far apart
      {0x8FFF8FFF, 0},           // tiny ones
      {0x807F83FF, 0},           // subnormals
      {0x80000000, 0},           // zeros
      {0x000F00FF, 0x3FF03F00},  // just below two
      {0x800000FF, 0x7FFFFF00},  // NaN, and integers near their limit
  };
  constexpr Mask kScales[] = {
      {~0U, 0}, {0x07070707, 0x78787878}, {0x3F3F3F3F, 0x40404040}, {0x01010101, 0}};
  const auto fill = [&](auto& words, const auto& masks, u32 choice) {
    const Mask mask = masks[choice % std::size(masks)];
    for (u32& word : words) word = (random() & mask.first) | mask.second;
  };
  for (u32 round = 0; round < 4096; ++round) {
    const Product product = random_product(random);
    std::array<OperandRow, kStripRows + 8> rows;
    std::array<u32, rows.size()> scales;
    std::array<Strip, 8> c;
    for (OperandRow& row : rows) fill(row, kOperands, round);
    for (Strip& strip : c) fill(strip, kAccumulators, round / 9);
    fill(scales, kScales, round / 72);
    std::array<Strip, 8> expected;
    for (u32 at = 0; at < 8 * kStripRows; ++at) {
      const u32 row = at % 16;
      const u32 column = at / 16;
      expected[column][row] = dot(product, rows[row], rows[kStripRows + column], c[column][row],
                                  scales[row], scales[kStripRows + column]);
    }
    for (const Simd simd : instruction_sets()) {
      std::array<Strip, 8> d = c;
      multiply(product, {std::span(rows).first(kStripRows), scales},
               {std::span(rows).last(8), std::span(scales).last(8)}, std::array{d.data()}, simd);
      ASSERT_EQ(std::memcmp(&d, &expected, sizeof d), 0)
          << "round " << round << " in " << encoding_of(product.a).name << ", set "
          << static_cast<int>(simd);
    }
  }
}

}  // namespace
}  // namespace flatir::sim
