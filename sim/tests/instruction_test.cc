#include <flatir/sim/machine/narrow.h>
#include <flatir/sim/tests/harness.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

namespace flatir::sim {
namespace {

/// Statements, and the bits that they leave in the register `d`. Expected values are worked out
/// from the manual's definitions.
struct Example {
  const char* result_type;
  const char* statements;
  u64 expected;
};

Trial execute(std::string_view type, std::string_view statements, std::vector<u32>& words,
              std::string_view arch = "sm_100a") {
  return simulate(launch_on(fmt::format(R"(.version 9.0
      .target {0}
      .address_size 64
      .entry k(.param .u64 out, .param .u32 number) {{
        .reg .{1} d; .reg .b16 h, i; .reg .b32 r, s; .reg .b64 at, w; .reg .pred p, q;
        .shared .align 16 .b8 cell[16];
        ld.param.u64 at, [out];
        {2};
        st.global.{1} [at], d;
      }})",
                                        arch, type, statements),
                            words, 1),
                  {}, arch);
}

void expect_all(std::initializer_list<Example> examples) {
  for (const auto& [type, statements, expected] : examples) {
    std::vector<u32> words(2);
    EXPECT_EQ(execute(type, statements, words).text(), "") << statements;
    EXPECT_EQ(fmt::format("{:#x}", words[0] | u64{words[1]} << 32), fmt::format("{:#x}", expected))
        << statements;
  }
}

TEST(Instructions, OnlyIntegerConstantsAreSummed) {
  expect_all({{"b32", "mov.b32 d, 5+2-1", 6}});
  std::vector<u32> words(2);
  EXPECT_THAT(execute("f32", "mov.f32 d, 1.0+2.0", words, "sm_80").text(),
              HasSubstr("a sum of constants is modelled only for integers"));
}

TEST(Instructions, AVectorAtomicReadsItsOperandsBeforeItWritesItsResults) {
  // Memory holds zeros, so it gets 2.0 and then 1.0.
  expect_all({{"b64",
               "mov.f32 r, 1.0; mov.f32 s, 2.0; atom.global.add.v2.f32 {r, s}, [at], {s, r};"
               "ld.global.b64 d, [at]",
               0x3F80000040000000}});
}

TEST(Instructions, IntegerArithmetic) {
  expect_all({
      {"b16", "add.s16 d, 32767, 2", 0x8001},
      {"b32", "add.sat.s32 d, 2147483647, 2", 0x7FFFFFFF},
      {"b64", "sub.s64 d, 0x100000000, 1", 0xFFFFFFFF},
      {"b32", "mul.hi.s32 d, -2, 3", 0xFFFFFFFF},
      {"b32", "mul.hi.u32 d, -2, 3", 2},
      {"b64", "mul.hi.u64 d, -1, -1", 0xFFFFFFFFFFFFFFFE},
      {"b32", "mul.wide.u16 d, 65535, 65535", 0xFFFE0001},
      {"b64", "mad.wide.s32 d, -65536, 65536, 5", 0xFFFFFFFF00000005},
      {"b32", "div.s32 d, -9, 4", 0xFFFFFFFE},
      {"b32", "rem.s32 d, -9, 4", 0xFFFFFFFF},
      {"b32", "div.s32 d, -2147483648, -1", 0x80000000},
      {"b32", "mad24.lo.s32 d, 0x7FFFFFFF, 3, 10", 7},
      {"b32", "mad24.hi.u32 d, 0xFFFFFF, 0x100, 1", 0x10000},
      {"b32", "dp2a.lo.s32.u32 d, 0xFFFF0002, 0x0102FF03, 1", 0xFFFFFF08},
      {"b32", "dp2a.hi.u32.s32 d, 0xFFFF0002, 0x01FF0000, 0", 0xFFFD},
      {"b32", "sad.s32 d, -2147483648, 2147483647, 2", 1},
      {"b16", "sad.u16 d, 1, -1, 0", 0xFFFE},
      {"b16", "min.s16 d, -1, 1", 0xFFFF},
      {"b16", "min.u16 d, -1, 1", 1},
      {"b16", "abs.s16 d, -5", 5},
      {"b64", "neg.s64 d, 1", ~u64{0}},
      {"b32", "add.cc.u32 r, -1, 1; addc.u32 d, 4, 5", 10},
      {"b32", "sub.cc.u32 r, 0, 1; subc.u32 d, 9, 5", 3},
      {"b64", "mad.lo.cc.u64 w, -1, 1, 1; madc.hi.u64 d, -1, 2, 7", 9},
      {"b32", "add.s16x2 d, 0x0001FFFF, 0x00010002", 0x00020001},
      {"b32", "max.relu.s16x2 d, 0xFFFF0003, 0xFFFEFFFF", 3},
      {"b32", "mul24.hi.s32 d, 0x7FFFFFFF, 0x20000", 0xFFFFFFFE},
      {"b32", "dp4a.s32.u32 d, 0xFF020000, 0xFF030000, 1000", 751},
  });
}

TEST(Instructions, Bits) {
  expect_all({
      {"b32", "fns.b32 d, 0xAAAAAAAA, 3, 2", 5},
      {"b32", "fns.b32 d, 0xAAAAAAAA, 2, -1", 1},
      {"b32", "fns.b32 d, 0xAAAAAAAA, 2, 0", 0xFFFFFFFF},
      {"b32", "shl.b32 d, 1, 32", 0},
      {"b32", "mov.b32 r, 40; shr.s32 d, -8, r", 0xFFFFFFFF},
      {"b16", "shr.u16 d, -1, 15", 1},
      {"b16", "shr.s16 d, 0x8000, 14", 0xFFFE},
      {"b32", "shf.l.wrap.b32 d, 0x80000000, 1, 33", 3},
      {"b32", "shf.r.clamp.b32 d, 5, 7, 99", 7},
      {"b32", "lop3.b32 d, 0xF0, 0xCC, 0xAA, 0x1A", 0x1A},
      {"b32", "clz.b64 d, 1", 63},
      {"b32", "popc.b64 d, -2", 63},
      {"b32", "brev.b32 d, 6", 0x60000000},
      {"b32", "bfind.s32 d, -3", 1},
      {"b32", "bfind.shiftamt.u32 d, 0", 0xFFFFFFFF},
      {"b32", "bfe.s32 d, 0x00000B00, 8, 4", 0xFFFFFFFB},
      {"b32", "bfe.s32 d, 0x80000000, 40, 4", 0xFFFFFFFF},
      {"b64", "bfi.b64 d, 0xABC, -1, 56, 12", 0xBCFFFFFFFFFFFFFF},
      {"b32", "szext.wrap.s32 d, 0x18, 36", 0xFFFFFFF8},
      {"b32", "bmsk.clamp.b32 d, 28, 8", 0xF0000000},
      {"b32", "prmt.b32 d, 0x33221180, 0x77665544, 0x7810", 0x77FF1180},
      {"b64", "mov.b32 {h, i}, 0x11112222; mov.b64 d, {i, h, h, i}", 0x1111222222221111},
      {"b64", "st.shared.u8 [cell+3], 0x80; ld.shared.s8 d, [cell+3]", 0xFFFFFFFFFFFFFF80},
  });
}

TEST(Instructions, FloatsRoundAsTheySay) {
  expect_all({
      {"b32", "add.rn.f32 d, 1.0, 0f33800000", 0x3F800000},
      {"b32", "add.rp.f32 d, 1.0, 0f30000000", 0x3F800001},
      {"b32", "sub.rz.f32 d, 1.0, 0f30000000", 0x3F7FFFFF},
      {"b32", "fma.rm.f32 d, 0f3F800001, 0fBF800001, 0.0", 0xBF800003},
      {"b32", "fma.rn.f32 d, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},
      {"b32", "div.rz.f32 d, 1.0, 3.0", 0x3EAAAAAA},
      {"b64", "sqrt.rm.f64 d, 2.0", 0x3FF6A09E667F3BCC},
      {"b32", "mul.f32 d, 0f00800000, -0.5", 0x80400000},
      {"b32", "mul.ftz.f32 d, 0f00800000, -0.5", 0x80000000},
      {"b32", "add.sat.f32 d, 0f7FC00000, 1.0", 0},
      {"b32", "sub.f32 d, 0f7F800000, 0f7F800000", 0x7FFFFFFF},
      {"b32", "min.f32 d, 0.0, -0.0", 0x80000000},
      {"b32", "max.f32 d, 0f7FC00000, -2.0, -1.0", 0xBF800000},
      {"b32", "max.NaN.f32 d, 0f7FC00000, 1.0", 0x7FFFFFFF},
      {"b32", "copysign.f32 d, -0.0, 2.0", 0xC0000000},
      {"b32", "ex2.approx.ftz.f32 d, -130.0", 0},
      {"b64", "rcp.approx.ftz.f64 d, 3.0", 0x3FD5555500000000},
      {"b32", "add.f16x2 d, 0x7BFF3C00, 0x7BFF1000", 0x7C003C00},
      {"b32", "fma.rn.f32.f16 d, 0x4000, 0x4200, 1.0", 0x40E00000},
      {"b64", "add.f32x2 d, 0x400000003F800000, 0x3F8000003F800000", 0x4040000040000000},
      {"b32", "neg.bf16x2 d, 0x3F80BF80", 0xBF803F80},
      // 1.5 * 1.0078125 is a tie, which the tiny addend must break downward.
      {"b16", "fma.rn.bf16 d, 0x3FC0, 0x3F81, 0x8080", 0x3FC1},
      {"b16", "fma.rn.relu.f16 d, 0x3C00, 0xBC00, 0", 0},
  });
}

TEST(Instructions, Comparisons) {
  expect_all({
      {"b32", "setp.lt.s16 p, -1, 0; selp.b32 d, 7, 9, p", 7},
      {"b32", "setp.lo.u64 p, -1, 0; selp.b32 d, 7, 9, p", 9},
      {"b32", "set.ne.u32.f32 d, 0f7FC00000, 1.0", 0},
      {"b32", "set.neu.f32.f64 d, 0d7FF8000000000000, 1.0", 0x3F800000},
      {"b32", "set.gt.f16x2.f16x2 d, 0x40003C00, 0x3C004000", 0x3C000000},
      {"b32",
       "mov.pred p, 0; setp.eq.and.s32 p|q, 1, 2, !p; selp.b32 r, 1, 0, p; selp.b32 d, 2, r, q", 2},
      {"b32", "testp.subnormal.f32 p, 0f00000001; mov.b32 d, 1; @!p mov.b32 d, 2", 1},
  });
}

TEST(Instructions, Conversions) {
  expect_all({
      {"b64", "cvt.u64.s8 d, 0x180", 0xFFFFFFFFFFFFFF80},
      {"b32", "cvt.u16.s8 d, 0x80", 0xFF80},
      {"b32", "cvt.s8.u32 d, 0x1FF", 0xFFFFFFFF},
      {"b32", "cvt.sat.u8.s32 d, -5", 0},
      {"b32", "cvt.sat.s16.s64 d, -100000", 0xFFFF8000},
      {"b32", "cvt.rni.s32.f32 d, 2.5", 2},
      {"b32", "cvt.rmi.s32.f32 d, -2.5", 0xFFFFFFFD},
      {"b32", "cvt.rzi.u32.f32 d, 1e20", 0xFFFFFFFF},
      {"b32", "cvt.rzi.s32.f32 d, 0f7FC00000", 0},
      {"b64", "cvt.rzi.s64.f32 d, 0f7FC00000", 0x8000000000000000},
      {"b32", "cvt.rzi.s32.f64 d, 0d7FF8000000000000", 0x80000000},
      {"b32", "cvt.rn.f32.u64 d, 0x8000008000000001", 0x5F000001},
      {"b32", "cvt.rz.f32.s32 d, -16777219", 0xCB800001},
      {"b64", "cvt.rp.f64.u64 d, 0x8000000000000001", 0x43E0000000000001},
      {"b32", "cvt.rpi.f32.f32 d, -0.5", 0x80000000},
      {"b16", "cvt.rn.f16.f32 d, 65520.0", 0x7C00},
      {"b16", "cvt.rz.f16.f32 d, 1e9", 0x7BFF},
      {"b16", "cvt.rn.f16.f64 d, 0d3FF0020000000001", 0x3C01},
      {"b32", "cvt.rn.relu.bf16x2.f32 d, 1.0, -1.0", 0x3F800000},
      {"b32", "cvt.rna.tf32.f32 d, 0f3F801000", 0x3F802000},
      {"b16", "cvt.rn.satfinite.e4m3x2.f32 d, 0fFF800000, 0f7FC00000", 0xFE7F},
      {"b16", "cvt.rn.satfinite.e5m2x2.f16x2 d, 0x7C003C00", 0x7B3C},
      {"b32", "cvt.rn.f16x2.e4m3x2 d, 0x7E01", 0x5F001800},
  });
}

/// The values of e2m1 are 0, 0.5, 1, 1.5, 2, 3, 4 and 6. Those of e2m3 end at 7.5, and of e3m2
/// at 28.
TEST(Instructions, ConversionsOfFewBits) {
  expect_all({
      {"b16", "cvt.rn.satfinite.e2m1x2.f32 d, 2.5, -0.75", 0x4A},
      {"b16", "cvt.rn.satfinite.e2m1x2.f32 d, 0fFFC00000, -1e9", 0x7F},
      {"b16", "cvt.rn.satfinite.relu.e2m1x2.f32 d, -3.0, 5.0", 0x06},
      {"b32", "cvt.rn.f16x2.e2m1x2 d, 0xF1", 0xC6003800},
      {"b16", "cvt.rn.satfinite.e2m3x2.f32 d, -8.0, 0.1875", 0x3F02},
      {"b16", "cvt.rn.satfinite.e3m2x2.bf16x2 d, 0x41E0BD80", 0x1F21},
      {"b32", "cvt.rn.f16x2.e2m3x2 d, 0x1F21", 0x4780B000},
      {"b32", "cvt.rn.relu.f16x2.e3m2x2 d, 0x1F21", 0x4F000000},
      {"b32", "cvt.rn.bf16x2.e4m3x2 d, 0x7E81", 0x43E0BB00},
      {"b16", "cvt.rz.ue8m0x2.f32 d, -3.0, 0.0", 0x8000},
      {"b16", "cvt.rp.ue8m0x2.f32 d, 0f3F800001, 0f7F000001", 0x80FF},
      {"b16", "cvt.rp.ue8m0x2.f32 d, 0f00400000, 0f00400001", 0x0001},
      {"b16", "cvt.rp.satfinite.ue8m0x2.bf16x2 d, 0x7F807FC0", 0xFEFF},
      {"b32", "cvt.rn.bf16x2.ue8m0x2 d, 0xFF00", 0x7FFF0040},
      {"b32", "cvt.rs.bf16x2.f32 d, 0f3F804000, 0fBF804000, 0xBFFFC000", 0x3F80BF81},
      {"b32", "cvt.rs.f16x2.f32 d, 0f3F800001, 0f477FF000, 0x1FFF1000", 0x3C017C00},
      {"b32", "cvt.pack.sat.s16.s32 d, -40000, 40000", 0x80007FFF},
      {"b32", "cvt.pack.sat.u4.s32.b32 d, 17, -1, 0x12345678", 0x345678F0},
  });
}

TEST(Instructions, ParametersLieInTheGlobalWindow) {
  expect_all({
      {"b32", "cvta.param.u64 w, number; ld.global.u32 r, [w]; add.u32 d, r, 3", 3},
      {"b32", "cvta.param.u64 w, number; isspacep.global p, w; selp.b32 d, 7, 9, p", 7},
  });
}

TEST(Instructions, DiscardLeavesPoison) {
  std::vector<u32> words(65);
  EXPECT_EQ(execute("b32", "discard.global.L2 [at+128], 128; mov.b32 d, 0", words).text(), "");
  EXPECT_THAT((std::array{words[31], words[32], words[63], words[64]}),
              ElementsAre(0, ~0U, ~0U, 0));
}

TEST(Instructions, ARegisterIsNotTheFamilyOfItsName) {
  expect_all(
      {{"b16", ".reg .b16 r<2>; mov.b32 r, 0x20001; mov.b32 {r0, r1}, r; mov.b16 d, r1", 2}});
}

TEST(Instructions, Atomics) {
  expect_all({
      {"b32", "st.shared.u32 [cell], 5; atom.shared.inc.u32 r, [cell], 5; ld.shared.u32 d, [cell]",
       0},
      {"b32", "st.shared.u32 [cell], 0; red.shared.dec.u32 [cell], 5; ld.shared.u32 d, [cell]", 5},
      {"b32", "atom.global.min.s32 r, [at], -4; atom.global.cas.b32 d, [at], -4, 1", 0xFFFFFFFC},
      {"b32",
       "st.async.release.gpu.global.u32 [at], 5; red.async.release.gpu.global.add.u32 [at], 2; "
       "ld.global.u32 d, [at]",
       7},
      {"b32", "red.global.add.f32 [at], 0f00000001; ld.global.u32 d, [at]", 0},
      {"b32", "red.global.add.noftz.f16x2 [at], 0x3C000001; ld.global.u32 d, [at]", 0x3C000001},
  });
}

TEST(Instructions, ExtremaByMagnitude) {
  expect_all({
      {"b32", "min.xorsign.abs.f32 d, -3.0, 2.0", 0xC0000000},
      {"b32", "max.xorsign.abs.f32 d, -3.0, -2.0", 0x40400000},
      {"b32", "max.xorsign.abs.f32 d, 0fFFC00000, 2.0", 0xC0000000},
      {"b32", "max.NaN.xorsign.abs.f32 d, 0fFFC00000, 2.0", 0x7FFFFFFF},
      {"b32", "mov.b32 r, 0xC0003C00; mov.b32 s, 0x3C004200; max.xorsign.abs.f16x2 d, r, s",
       0xC0004200},
  });
}

TEST(Instructions, PermutationModes) {
  expect_all({
      {"b32", "prmt.b32.f4e d, 0xA3A2A1A0, 0xA7A6A5A4, 7", 0xA6A5A4A3},
      {"b32", "prmt.b32.b4e d, 0xA3A2A1A0, 0xA7A6A5A4, 1", 0xA6A7A0A1},
      {"b32", "prmt.b32.rc8 d, 0xA3A2A1A0, 0xA7A6A5A4, 2", 0xA2A2A2A2},
      {"b32", "prmt.b32.ecl d, 0xA3A2A1A0, 0xA7A6A5A4, 1", 0xA3A2A1A1},
      {"b32", "prmt.b32.ecr d, 0xA3A2A1A0, 0xA7A6A5A4, 2", 0xA2A2A1A0},
      {"b32", "prmt.b32.rc16 d, 0xA3A2A1A0, 0xA7A6A5A4, 3", 0xA3A2A3A2},
  });
}

TEST(Instructions, SpecialRegisters) {
  expect_all({
      {"b32", "mov.u32 d, %nwarpid", 64},
      {"b64", "mov.u64 d, %gridid", 1},
      {"b32", "mov.u32 d, %envreg31", 0},
      {"b32", "mov.u32 r, %clock_hi; mov.u32 s, %globaltimer_hi; or.b32 d, r, s", 0},
      // 16 static bytes and 32 KiB of dynamic ones, in units of 128.
      {"b32", "mov.u32 d, %total_smem_size", 32896},
      {"b32", "mov.u32 d, %aggr_smem_size", 33920},
      {"b32", "mov.u32 d, %reserved_smem_offset_cap", 1024},
  });
}

TEST(Instructions, OnlyAnArrivalThatCannotCompleteGivesThePendingCount) {
  expect_all(
      {{"b32",
        "mbarrier.init.shared.b64 [cell], 9; mbarrier.arrive.shared.b64 w, [cell]; "
        "mbarrier.arrive.noComplete.shared.b64 w, [cell], 3; mbarrier.pending_count.b64 d, w",
        8}});
  std::vector<u32> words(2);
  EXPECT_EQ(execute("b32",
                    "mbarrier.init.shared.b64 [cell], 9; mbarrier.arrive.shared.b64 w, [cell]; "
                    "mbarrier.pending_count.b64 d, w",
                    words)
                .names(),
            "misuse");
}

TEST(Instructions, WhatIsNotModelledIsAnErrorThatNamesIt) {
  std::vector<u32> words(2);
  for (const auto& [statements, message] : {
           std::pair("tex.1d.v4.s32.s32 {d, d, d, d}, [at, {r}]",
                     "`tex.1d.v4.s32.s32`: textures and surfaces are not simulated"),
           {"sust.b.1d.b32.trap [at, {r}], {d}", "textures and surfaces are not simulated"},
           {"pmevent 1", "`pmevent`: the instruction is not modelled"},
           {"fma.rn.oob.f16x2 d, r, r, r", "the modifier .oob is not modelled"},
           {"min.xorsign.abs.f32 d, r, r", "needs .target sm_86 or later"},
           {"mov.u32 d, %aggr_smem_size", "needs .target sm_90 or later"},
           {"mov.u32 d, %envreg32", "`%envreg32` is not declared"},
           {"add.s32 d, 1, 2, 3", "more operands than are modelled"},
           {"add.s32 d, 1", "an operand is missing"},
           {"add.s64 w, r, 1", "`r` is too narrow"},
           {"mov.u32 d, %pm0", "`%pm0` is not declared, or not modelled"},
           {"bra nowhere", "there is no label `nowhere`"},
           {"call malloc, ()", "the call of `malloc`"},
           {"wgmma.fence.sync.aligned", "needs .target sm_90a"},
           {"elect.sync r|p, -1", "needs .target sm_90 or later"},
           {"add.s32 d, 1 2", "PTX line 8: expected `,`, found `2`"},
       }) {
    const Trial trial = execute("b32", statements, words, "sm_80");
    EXPECT_NE(trial.error, "");
    EXPECT_THAT(trial.text(), HasSubstr(message));
  }
}

TEST(NarrowFloats, AgreeWithTheCompilersOwnConversions) {
  std::mt19937_64 random(3);
  for (const FloatFormat format :
       {kFloat16, kBFloat16, kFloat8E4M3, kFloat8E5M2, FloatFormat{2, 1, false, false},
        FloatFormat{2, 3, false, false}, FloatFormat{3, 2, false, false}}) {
    for (u32 bits = 0; bits < 2 * sign_bit_of(format); ++bits) {
      const double value = decode(bits, format);
      ASSERT_EQ(std::isnan(widen(bits, format)), std::isnan(value));
      if (std::isnan(value)) continue;
      ASSERT_EQ(std::bit_cast<u64>(widen(bits, format)), std::bit_cast<u64>(value));
      // Few bits in the factor make ties common.
      const double nearby =
          value * (1 + std::ldexp(static_cast<double>(random() % 16), -format.fraction_bits - 3));
      ASSERT_EQ(narrow(nearby, format, Rounding::Nearest, Overflow::Saturate),
                encode(nearby, format, Overflow::Saturate));
      if (!format.has_nan) continue;
      ASSERT_EQ(narrow(nearby, format), encode(nearby, format));
    }
  }
}

TEST(Programs, LibdeviceIsWithinItsStatedError) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(double* io, int) {
        double* own = io + threadIdx.x * 10;
        const double x = own[0];
        const float y = x;
        own[0] = expf(y / 64), own[1] = logf(y), own[2] = tanhf(y / 64), own[3] = sinf(y * y * y);
        own[4] = powf(y, 1.5f), own[5] = exp(x / 64), own[6] = log(x), own[7] = cos(x * 1e12);
        own[8] = erf(x / 64), own[9] = cbrt(x);
      })",
                               "sm_80");
  std::vector<double> values(640);
  for (std::size_t at = 0; at < 64; ++at) values[at * 10] = 0.25 + 3.0 * static_cast<double>(at);
  const std::vector<double> inputs = values;
  ASSERT_EQ(simulate({.ptx = ptx,
                      .block = {64},
                      .buffers = {bytes_of(values)},
                      .arguments = {Pointer{0}, Value::of(0)}})
                .text(),
            "");
  for (std::size_t at = 0; at < values.size(); ++at) {
    const double x = inputs[at / 10 * 10];
    const auto y = static_cast<float>(x);
    const std::array expected{
        std::exp(x / 64), std::log(x),      std::tanh(x / 64), std::sin(double{y * y * y}),
        std::pow(x, 1.5), std::exp(x / 64), std::log(x),       std::cos(x * 1e12),
        std::erf(x / 64), std::cbrt(x)};
    const double ulp = at % 10 < 5 ? 0x1p-23 : 0x1p-52;
    EXPECT_NEAR(values[at], expected[at % 10], 4 * ulp * std::abs(expected[at % 10]))
        << "function " << at % 10 << " of " << x;
  }
}

TEST(Programs, DivergeCallAndReconverge) {
  const std::string ptx = cuda(R"(
      __device__ const u32 primes[4] = {2, 3, 5, 7};
      __device__ __noinline__ u32 collatz(u32 n, u32* peak) {
        u32 steps = 0;
        for (; n != 1; ++steps) n = n % 2 ? 3 * n + 1 : n / 2, *peak = max(*peak, n);
        return steps;
      }
      extern "C" __global__ void k(u32* out, int) {
        u32 peaks[4] = {};
        const u32 steps = collatz(threadIdx.x + 1, &peaks[threadIdx.x % 4]);
        out[threadIdx.x] = steps * primes[threadIdx.x % 4] + peaks[out[threadIdx.x] % 4];
        out[40 + threadIdx.x] = __activemask();
      })");
  std::vector<u32> words(80);
  std::iota(words.begin(), words.end(), 0);
  ASSERT_EQ(simulate(launch_on(ptx, words, 40)).text(), "");
  for (u32 thread = 0; thread < 40; ++thread) {
    u32 steps = 0;
    u32 peak = 0;
    for (u32 n = thread + 1; n != 1; ++steps)
      peak = std::max(peak, n = n % 2 != 0 ? 3 * n + 1 : n / 2);
    EXPECT_EQ(words[thread], (steps * std::array{2, 3, 5, 7}[thread % 4] + peak));
    EXPECT_EQ(words[40 + thread], thread < 32 ? 0xFFFFFFFF : 0xFF);
  }
}

TEST(Programs, ACallThatIsNotModelledStopsOnlyAKernelThatReachesIt) {
  const std::string ptx = cuda(R"(
      struct Shape { __device__ virtual int sides() { return 4; } };
      extern "C" __global__ void other(Shape* room) { Shape made; memcpy(room, &made, sizeof made); }
      extern "C" __global__ void k(u32* out, int path) {
        if (path == 1) out = static_cast<u32*>(malloc(4));
        out[0] = path == 2 ? reinterpret_cast<Shape*>(out)->sides() : 7;
      })");
  std::vector<u32> words(2);
  const auto run = [&](int path) {
    PtxLaunch launch = launch_on(ptx, words, 1, path);
    launch.kernel = "k";
    return simulate(launch).text();
  };
  EXPECT_THAT(run(1), HasSubstr("cannot simulate the call of `malloc`"));
  EXPECT_EQ(run(0), "");
  EXPECT_EQ(words[0], 7);
}

/// FlashAttention-4's backward pass has one warp arrive and then wait, and counts it twice.
TEST(Programs, AWarpThatArrivesAtABarrierTwiceIsAWarningOnlyIfItThenWaits) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int arrivals) {
        if (threadIdx.x == 32) out[0] = 5;
        for (int at = 0; at < arrivals && threadIdx.x < 32; ++at) PTX("bar.arrive 1, 96;");
        PTX("bar.sync 1, 96;");
        if (threadIdx.x == 0) out[1] = out[0];
      })");
  std::vector<u32> words(2);
  EXPECT_EQ(simulate(launch_on(ptx, words, 64, 1)).kinds(), "warning[misuse]");
  EXPECT_EQ(words[1], 5);
  EXPECT_EQ(simulate(launch_on(ptx, words, 64, 2)).kinds(), "error[misuse]");
}

TEST(Programs, WarpsAndBlocksExchangeValues) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int) {
        const u32 t = threadIdx.x, half = t % 32 < 16 ? 0xFFFF : 0xFFFF0000;
        out += t * 10;
        out[0] = __shfl_up_sync(~0u, t, 3, 8);
        out[1] = __shfl_down_sync(~0u, t, 3, 8);
        out[2] = __shfl_xor_sync(~0u, t, 5);
        out[3] = __shfl_sync(half, t, 2, 16);
        out[4] = __ballot_sync(half, t % 2);
        out[5] = __match_any_sync(~0u, t / 4);
        out[6] = __reduce_add_sync(half, t);
        out[7] = __all_sync(~0u, t < 40) + 2 * __any_sync(~0u, t == 40);
        out[8] = __syncthreads_count(t % 3 == 0);
        out[9] = __syncthreads_and(t < 63) + 2 * __syncthreads_or(t == 63);
      })");
  std::vector<u32> words(640);
  ASSERT_EQ(simulate(launch_on(ptx, words, 64)).text(), "");
  for (u32 t = 0; t < 64; ++t) {
    const std::span own(&words[std::size_t{t} * 10], 10);
    EXPECT_THAT(std::vector(own.begin(), own.end()),
                ElementsAre(t % 8 < 3 ? t : t - 3, t % 8 < 5 ? t + 3 : t, t ^ 5, t / 16 * 16 + 2,
                            0xAAAAU << (t & 16), 0xFU << (t & 28), t / 16 * 256 + 120,
                            t < 32 ? 1 : 2, 22, 2));
  }
}

TEST(Programs, TensorMemoryShapesAreCuTes) {
  // Each cell holds its lane times 100 plus its column. The values below are CuTe's layouts for
  // thread 5.
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int) {
        PTX("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;", "r"(shared(pool)));
        const u32 base = *reinterpret_cast<u32*>(pool);
        for (u32 column = 0; column < 32; ++column) {
          PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};", "r"(base + column), "r"(threadIdx.x * 100 + column));
        }
        PTX("tcgen05.wait::st.sync.aligned;");
        uint4 v[3];
      #define LOAD(i, shape) asm volatile("tcgen05.ld.sync.aligned." shape ".b32 {%0, %1, %2, %3}, [%4]; tcgen05.wait::ld.sync.aligned;" \
            : "=r"(v[i].x), "=r"(v[i].y), "=r"(v[i].z), "=r"(v[i].w) : "r"(base + (16 << 16)))
        LOAD(0, "16x64b.x4");
        LOAD(1, "16x128b.x2");
        LOAD(2, "16x256b.x1");
        PTX("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;", "r"(base));
        if (threadIdx.x == 5) memcpy(out, v, sizeof v);
      })",
                               "sm_100a");
  std::vector<u32> words(12);
  ASSERT_EQ(simulate(launch_on(ptx, words, 32)).text(), "");
  EXPECT_THAT(words,
              ElementsAre(2500, 2502, 2504, 2506, 1701, 2501, 1705, 2505, 1702, 1703, 2502, 2503));
}

TEST(Programs, MovmatrixTransposes) {
  std::vector<u32> words(32);
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int) {
        asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %1;" : "=r"(out[threadIdx.x]) : "r"(threadIdx.x * 0x20002 + 0x10000));
      })");
  ASSERT_EQ(simulate(launch_on(ptx, words, 32)).text(), "");
  for (u32 lane = 0; lane < 32; ++lane)
    EXPECT_EQ(words[lane], (lane % 4 * 16 + lane / 4) * 0x10001 + 0x80000) << lane;
}

/// Moves a box of 4 by 2 by ... by 2 words from the far corner of one tensor to the origin of
/// another.
TEST(Programs, TmaLoadsAndStoresInEveryRank) {
  for (u32 rank = 1; rank <= 5; ++rank) {
    const std::string_view from = std::string_view("4, 1, 1, 1, 1").substr(0, 3 * rank - 2);
    const std::string_view to = std::string_view("0, 0, 0, 0, 0").substr(0, 3 * rank - 2);
    const std::string ptx = cuda(fmt::format(R"(
        extern "C" __global__ void k(const __grid_constant__ TensorMap in, const TensorMap* out) {{
          const u32 tile = shared(pool), barrier = tile + 1024;
          init(barrier, 1);
          expect(barrier, 8 << {0});
          PTX("cp.async.bulk.tensor.{0}d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {{{1}}}], [%2];",
              "r"(tile), "l"(&in), "r"(barrier));
          wait(barrier, 0);
          PTX("cp.async.bulk.tensor.{0}d.global.shared::cta.bulk_group [%0, {{{2}}}], [%1];", "l"(out), "r"(tile));
          PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
        }})",
                                             rank, from, to));
    TensorMapArgument source{.type = "u32", .extents = {8}, .box = {4}};
    source.extents.resize(rank, 3);
    source.box.resize(rank, 2);
    TensorMapArgument target = source;
    target.buffer = 1;
    target.by_pointer = true;
    std::vector<u32> in(8 * 81);
    std::iota(in.begin(), in.end(), 0);
    std::vector<u32> out(in.size());
    ASSERT_EQ(simulate({.ptx = ptx,
                        .shared_bytes = 2048,
                        .buffers = {bytes_of(in), bytes_of(out)},
                        .arguments = {source, target}})
                  .text(),
              "");

    std::vector<u32> expected(in.size());
    for (u32 corner = 0; corner < 1U << (rank - 1); ++corner) {
      u32 start = 0;
      u32 shift = 4;
      for (u32 axis = 1, stride = 8; axis < rank; ++axis, stride *= 3) {
        start += (corner >> (axis - 1) & 1) * stride;
        shift += stride;
      }
      std::iota(&expected[start], &expected[start + 4], start + shift);
    }
    EXPECT_EQ(out, expected) << rank;
  }
}

TEST(Programs, AKernelEditsATensorMap) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(const uint4* given, TensorMap* made, u32* data, u32 box) {
        const u32 map = shared(pool), tile = map + 128;
        // Only the first half of a map matters.
        if (threadIdx.x < 8) reinterpret_cast<uint4*>(pool)[threadIdx.x] = given[threadIdx.x % 4];
        reinterpret_cast<u32*>(pool + 128)[threadIdx.x] = threadIdx.x + 1;
        PTX("fence.proxy.async;");
        __syncwarp();
        if (threadIdx.x == 0) {
          PTX("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;", "r"(map), "l"(data + 4));
          PTX("tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 0, 3;", "r"(map));
          PTX("tensormap.replace.tile.global_stride.shared::cta.b1024.b64 [%0], 0, 32;", "r"(map));
          PTX("tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 1, %1;", "r"(map), "r"(box));
          PTX("tensormap.replace.tile.elemtype.shared::cta.b1024.b32 [%0], 7;", "r"(map));
        }
        PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;",
            "l"(made), "r"(map));
        if (threadIdx.x != 0) return;
        PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(made));
        PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];", "l"(made), "r"(tile));
        PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
      })");
  std::vector<u32> made(32);
  std::vector<u32> data(16);
  const auto with_box = [&](u32 box) {
    const TensorMapArgument given{
        .type = "u32", .extents = {4, 4}, .box = {4, 1}, .by_pointer = true};
    return simulate({.ptx = ptx,
                     .block = {32},
                     .shared_bytes = 256,
                     .buffers = {bytes_of(made), bytes_of(data)},
                     .arguments = {given, Pointer{0}, Pointer{1}, Value::of(box)}})
        .text();
  };
  EXPECT_THAT(with_box(2),
              ::testing::StartsWith("warning[misuse]: the tensor's rows end 12 bytes"));
  EXPECT_THAT(data, ElementsAre(0, 0, 0, 0, 1, 2, 3, 0, 0, 0, 0, 0, 5, 6, 7, 0));
  EXPECT_THAT(with_box(65538), HasSubstr("not a valid tensor map"));
}

TEST(Programs, TmaClipsSwizzlesAndReduces) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(const __grid_constant__ TensorMap in, const __grid_constant__ TensorMap sum, u32* raw) {
        const u32 tile = shared(pool), barrier = tile + 1024;
        init(barrier, 1);
        expect(barrier, 256);
        PTX("cp.async.bulk.tensor.3d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {4, -1, 0}], [%2];",
            "r"(tile), "l"(&in), "r"(barrier));
        wait(barrier, 0);
        PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;", "l"(raw), "r"(tile));
        PTX("cp.reduce.async.bulk.tensor.1d.global.shared::cta.add.bulk_group [%0, {0}], [%1];", "l"(&sum), "r"(tile + 128));
        PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
      })");
  std::vector<u32> in(48);
  std::iota(in.begin(), in.end(), 100);
  std::vector<u32> sum(18, 1);
  std::vector<u32> raw(64);
  // Rows hold 12 words, of which the map sees 10.
  const TensorMapArgument box{
      .type = "u32", .extents = {10, 2, 2}, .strides = {48, 96}, .box = {8, 4, 2}, .swizzle = 32};
  ASSERT_THAT(
      simulate({.ptx = ptx,
                .shared_bytes = 2048,
                .buffers = {bytes_of(in), bytes_of(sum), bytes_of(raw)},
                .arguments = {box,
                              TensorMapArgument{
                                  .buffer = 1, .type = "u32", .extents = {14}, .box = {32}},
                              Pointer{2}}})
          .text(),
      ::testing::MatchesRegex("warning.misuse.: the tensor's rows end 8 bytes([^\n]*\n){3}"));
  // The manual's table for 32 bytes swaps neighbouring chunks in every second line of 128.
  const std::vector<u32> expected{0,   0,   0,   0,   0,   0,   0,   0,   104, 105, 106, 107, 108,
                                  109, 0,   0,   116, 117, 118, 119, 120, 121, 0,   0,   0,   0,
                                  0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,   0,
                                  0,   132, 133, 0,   0,   128, 129, 130, 131, 144, 145, 0,   0,
                                  140, 141, 142, 143, 0,   0,   0,   0,   0,   0,   0,   0};
  EXPECT_EQ(raw, expected);
  EXPECT_THAT(sum, ElementsAre(1, 1, 1, 1, 1, 1, 1, 1, 133, 134, 1, 1, 129, 130, 1, 1, 1, 1));
}

}  // namespace
}  // namespace flatir::sim
