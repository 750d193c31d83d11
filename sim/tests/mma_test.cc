#include <flatir/sim/tests/rig.h>

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace flatir::sim {
namespace {

/// Fills registers of A, or with one eight of rows those of B, by the manual's formulas.
u32 put_fragment(Rig& rig, u32 first, const Values& values, const Number& type, u32 room,
                 u32 eights) {
  const u32 per_word = 32 / room;
  const u32 count = eights * values.columns / per_word / 4;
  const auto rows = static_cast<u32>(values.all.size() / values.columns);
  for (u32 thread = 0; thread < Rig::kThreads; ++thread) {
    for (u32 i = 0; i < count * per_word; ++i) {
      const u32 reg = i / per_word;
      const u32 row = (thread / 32 * 16 + thread % 32 / 4 + reg % eights * 8) % rows;
      const u32 k = (reg / eights * 4 + thread % 4) * per_word + i % per_word;
      put_bits({&rig.reg(first + reg, thread), 1},
               i % per_word * room + (room == 8 && type.bits == 4 ? 2 : 0), type.bits,
               type.bits_of(values(row, k)));
    }
  }
  return count;
}

/// An accumulator in the registers from `r0` on.
struct Fragment {
  Rig& rig;
  Number type;
  u32 rows;
  u32 columns;

  [[nodiscard]] u32 registers() const { return std::min(rows, 16U) * columns * type.bits / 1024; }

  template <class Visit>
  void each(Visit visit) const {
    const u32 per_word = 32 / type.bits;
    for (u32 thread = 0; thread < std::max(2 * rows, 32U); ++thread) {
      for (u32 i = 0; i < registers() * per_word; ++i) {
        visit(thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8,
              i / 4 * 8 + thread % 4 * 2 + i % 2, rig.reg(i / per_word, thread),
              i % per_word * type.bits);
      }
    }
  }

  /// Runs the statements on a small C, and expects A·Bᵀ + C.
  void expect_product(const std::string& statements, const Values& a, const Values& b) const {
    SCOPED_TRACE(fmt::format("{} on {}", statements, rig.target));
    const Values c = Values::small(rows, columns, type, 3);
    each([&](u32 row, u32 column, u32& word, u32 shift) {
      put_bits({&word, 1}, shift, type.bits, type.bits_of(c(row, column)));
    });
    ASSERT_EQ(rig.run(statements).text(), "");
    u32 wrong = 0;
    each([&](u32 row, u32 column, u32 word, u32 shift) {
      wrong += type.value_of(word >> shift) != a.dot(row, b, column) + c(row, column);
    });
    EXPECT_EQ(wrong, 0);
  }
};

struct MmaCase {
  std::string_view target;
  u32 m;
  u32 k;
  Number d;
  Number a;
  Number b;
  std::string_view kind;
  u32 scales = 0;
  Number scale = "ue8m0";
};

/// Puts scale factors in the last bytes of `r10` and `r11`, in the last lanes of each four.
std::string put_selectors(Rig& rig, const MmaCase& it, Values& a, Values& b) {
  const Values of_a = Values::scales(16, it.scales, it.scale, 4);
  const Values of_b = Values::scales(8, it.scales, it.scale, 5);
  const u32 byte = 4 - it.scales;
  for (u32 at = 0; at < it.scales; ++at) {
    for (u32 row = 0; row < 16; ++row) {
      put_bits({&rig.reg(10, row % 8 * 4 + 2 + row / 8), 1}, 8 * (byte + at), 8,
               it.scale.bits_of(of_a(row, at)));
      put_bits({&rig.reg(11, row % 8 * 4 + 3), 1}, 8 * (byte + at), 8,
               it.scale.bits_of(of_b(row % 8, at)));
    }
  }
  a = a.scaled(of_a);
  b = b.scaled(of_b);
  return fmt::format(", r10, {{{0}, 1}}, r11, {{{0}, 3}}", byte);
}

TEST(MmaSync, MultipliesEachTypeInEachShape) {
  for (const MmaCase& it : std::vector<MmaCase>{
           {"sm_80", 16, 16, "f16", "f16", "f16"},
           {"sm_80", 16, 8, "f16", "f16", "f16"},
           {"sm_80", 16, 8, "f32", "bf16", "bf16"},
           {"sm_80", 16, 8, "f32", "tf32", "tf32"},
           {"sm_90", 16, 4, "f32", "tf32", "tf32"},
           {"sm_80", 16, 32, "s32", "s8", "u8"},
           {"sm_80", 16, 16, "s32", "u8", "s8", ".satfinite"},
           {"sm_80", 8, 16, "s32", "s8", "s8"},
           {"sm_80", 16, 64, "s32", "s4", "u4"},
           {"sm_80", 16, 32, "s32", "u4", "s4"},
           {"sm_80", 8, 32, "s32", "s4", "s4"},
           {"sm_89", 16, 32, "f32", "e4m3", "e5m2"},
           {"sm_89", 16, 16, "f16", "e5m2", "e4m3"},
           {"sm_90", 16, 16, "f32", "e5m2", "e4m3"},
           {"sm_100a", 16, 32, "f16", "e4m3", "e5m2", ".kind::f8f6f4"},
           {"sm_120", 16, 32, "f32", "e4m3", "e4m3"},
           {"sm_120a", 16, 32, "f32", "e2m1", "e3m2", ".kind::f8f6f4"},
           {"sm_120a", 16, 32, "f16", "e2m3", "e2m1", ".kind::f8f6f4"},
           {"sm_120a", 16, 32, "f32", "e4m3", "e2m1", ".kind::mxf8f6f4.block_scale", 1},
           {"sm_120a", 16, 64, "f32", "e2m1", "e2m1", ".kind::mxf4.block_scale", 2},
           {"sm_120f", 16, 64, "f32", "e2m1", "e2m1", ".kind::mxf4nvf4.block_scale.scale_vec::4X",
            4, "ue4m3"},
       }) {
    Rig rig(it.target, {.registers = 12});
    Values a = Values::small(it.m, it.k, it.a, 1);
    Values b = Values::small(8, it.k, it.b, 2);
    const u32 room = it.a.name[0] == 'e' && it.k != 64 ? 8 : it.a.bits;
    const std::string left = Rig::list(4, put_fragment(rig, 4, a, it.a, room, it.m / 8));
    const std::string right = Rig::list(8, put_fragment(rig, 8, b, it.b, room, 1));
    const std::string selectors = it.scales != 0 ? put_selectors(rig, it, a, b) : "";
    const Fragment d{rig, it.d, it.m, 8};
    d.expect_product(
        fmt::format(
            "mma.sync.aligned.m{0}n8k{1}.row.col{2}.{3}.{4}.{5}.{3}{6} {7}, {8}, {9}, {7}{10};",
            it.m, it.k, it.kind, it.d.name, it.a.name, it.b.name,
            it.scales != 0 ? fmt::format(".{}", it.scale.name) : "", Rig::list(0, d.registers()),
            left, right, selectors),
        a, b);
  }
}

/// Runs a statement on the doubles `w0` to `w15`, and returns those of the first warp.
std::vector<double> run_on_doubles(std::vector<double> doubles, const std::string& statement) {
  Rig rig("sm_90", {.registers = 32});
  std::string before;
  std::string after;
  for (u32 at = 0; at < 16; ++at) {
    before += fmt::format("mov.b64 w{}, {};", at, Rig::list(2 * at, 2));
    after += fmt::format("mov.b64 {}, w{};", Rig::list(2 * at, 2), at);
  }
  const auto word = [&](u32 at) -> u32& { return rig.reg(at / 64 * 2 + at % 2, at / 2 % 32); };
  std::vector<u32> words(2 * doubles.size());
  std::memcpy(words.data(), doubles.data(), 4 * words.size());
  for (u32 at = 0; at < words.size(); ++at) word(at) = words[at];
  EXPECT_EQ(rig.run(before + statement + after).text(), "");
  for (u32 at = 0; at < words.size(); ++at) words[at] = word(at);
  std::memcpy(doubles.data(), words.data(), 4 * words.size());
  return doubles;
}

TEST(MmaSync, FusesDoublesInOrderOfK) {
  std::vector<double> in(std::size_t{16} * 32);
  for (u32 at = 0; at < in.size(); ++at) in[at] = std::sin(at);
  for (const auto& [m, k] : {std::pair(8U, 4U), {16, 4}, {16, 8}, {16, 16}}) {
    const std::vector<double> out = run_on_doubles(
        in, fmt::format("mma.sync.aligned.m{0}n8k{1}.row.col.f64.f64.f64.f64 {2}, {3}, {4}, {2};",
                        m, k, Rig::list(0, m / 4, 'w'), Rig::list(4, m * k / 32, 'w'),
                        Rig::list(12, k / 4, 'w')));
    for (u32 row = 0; row < m; ++row) {
      for (u32 column = 0; column < 8; ++column) {
        const u32 at = (row / 8 * 2 + column % 2) * 32 + row % 8 * 4 + column / 2;
        double sum = in[at];
        for (u32 i = 0; i < k; ++i) {
          sum = std::fma(in[(4 + i / 4 * m / 8 + row / 8) * 32 + row % 8 * 4 + i % 4],
                         in[(12 + i / 4) * 32 + column * 4 + i % 4], sum);
        }
        ASSERT_EQ(out[at], sum) << m << " by " << k;
      }
    }
  }
}

TEST(MmaSync, RoundsDoublesAsAsked) {
  std::vector<double> in(std::size_t{16} * 32, 0x1p-40);
  in[0] = 1;
  for (const auto& [rounding, expected] :
       {std::pair("rn", 1.0), {"rz", 1.0}, {"rp", 1 + 0x1p-50}}) {
    EXPECT_EQ(run_on_doubles(in, fmt::format("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.{} "
                                             "{{w0, w1}}, {{w2}}, {{w3}}, {{w0, w1}};",
                                             rounding))[0],
              expected);
  }
}

/// With C = 1 and one product of 1.5 units in the last place, each way of adding shows.
TEST(MmaSync, AddsEightBitFloatsAsEachCardDoes) {
  for (const auto& [target, expected] : {std::pair("sm_89", 1.0F),
                                         {"sm_90", 1 + 0x1p-22F},
                                         {"sm_100", 1 + 0x1p-22F},
                                         {"sm_120", 1 + 0x1p-23F}}) {
    Rig rig(target, {.registers = 10});
    rig.reg(0, 0) = std::bit_cast<u32>(1.0F);
    rig.reg(4, 0) = Number("e5m2").bits_of(0x1.8p-12);
    rig.reg(8, 0) = Number("e5m2").bits_of(0x1p-11);
    ASSERT_EQ(rig.run("mma.sync.aligned.m16n8k32.row.col.f32.e5m2.e5m2.f32 {r0, r1, r2, r3}, "
                      "{r4, r5, r6, r7}, {r8, r9}, {r0, r1, r2, r3};")
                  .text(),
              "");
    EXPECT_EQ(std::bit_cast<float>(rig.reg(0, 0)), expected) << target;
  }
}

TEST(MmaSync, RefusesWhatDoesNotGoTogether) {
  const std::string operands = " {r0, r1, r2, r3}, {r4, r5, r6, r7}, {r8, r9}, {r0, r1, r2, r3}";
  for (const auto& [opcode, rest, message] : std::vector<std::array<std::string, 3>>{
           {"m16n8k32.f32.e2m1.e2m1.f32", "", "its types are not modelled"},
           {"m16n8k16.f32.f16.bf16.f32", "", "modifiers: bf16"},
           {"m16n8k256.s32.b1.b1.s32.and.popc", "", "its types are not modelled"},
           {"m16n8k64.kind::mxf4nvf4.block_scale.scale_vec::2X.f32.e2m1.e2m1.f32.ue4m3",
            ", r0, {0, 0}, r0, {0, 0}", ".ue4m3 needs .scale_vec::4X"},
           {"m16n8k64.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", ", r0, {1, 0}, r0, {0, 0}",
            "no scale selector {1, 0}"},
           {"m16n8k64.kind::mxf4.block_scale.f32.e2m1.e2m1.f32.ue8m0", ", r0, {0, 2}, r0, {0, 0}",
            "no scale selector {0, 2}"},
       }) {
    EXPECT_THAT(
        Rig("sm_120a", {}).run("mma.sync.aligned.row.col." + opcode + operands + rest + ";").text(),
        HasSubstr(message));
  }
}

TEST(Wgmma, MultipliesEachTypeFromSharedMemoryAndRegisters) {
  for (const MmaCase& it : std::vector<MmaCase>{
           {"sm_90a", 64, 16, "f16", "f16", "f16"},
           {"sm_90a", 64, 8, "f32", "tf32", "tf32"},
           {"sm_90a", 64, 32, "f32", "e4m3", "e5m2"},
           {"sm_90a", 64, 32, "f16", "e5m2", "e4m3"},
           {"sm_90a", 64, 32, "s32", "s8", "u8"},
           {"sm_90a", 64, 32, "s32", "u8", "s8", ".satfinite"},
       }) {
    for (const bool in_registers : {false, true}) {
      Rig rig(it.target, {.registers = 16, .shared_bytes = 4096});
      const Values a = Values::small(64, it.k, it.a, 1);
      const Values b = Values::small(24, it.k, it.b, 2);
      in_registers ? static_cast<void>(put_fragment(rig, 12, a, it.a, it.a.bits, 2))
                   : rig.put_plain(0, a, it.a, 0, 64);
      rig.put_plain(2048, b, it.b, 0, 24);
      rig.a_descriptor = Rig::plain_descriptor(0);
      rig.b_descriptor = Rig::plain_descriptor(2048);
      const Fragment d{rig, it.d, 64, 24};
      const char* flags = !it.a.format   ? ""
                          : it.k != 16   ? ", -1, -1"
                          : in_registers ? ", 1, 1, 0"
                                         : ", 1, 1, 0, 0";
      d.expect_product(
          fmt::format("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n24k{}{}.{}.{}.{} "
                      "{}, {}, %B, 1{};"
                      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
                      it.k, it.kind, it.d.name, it.a.name, it.b.name, Rig::list(0, d.registers()),
                      in_registers ? Rig::list(12, 4) : "%A", flags),
          a, b);
    }
  }
}

/// Triton takes a float16 accumulator apart before the wait, which ptxas makes free.
TEST(Wgmma, LetsMovesPassAPendingResultOn) {
  const auto kinds = [](std::string_view before_wait) {
    return Rig("sm_90a", {.shared_bytes = 512})
        .run(fmt::format(R"(.reg .b16 low, high;
        wgmma.fence.sync.aligned;
        wgmma.mma_async.sync.aligned.m64n8k16.f16.f16.f16 {{r0, r1}}, %A, %B, 0, 1, 1, 0, 0;
        wgmma.commit_group.sync.aligned;
        mov.b32 {{low, high}}, r0; mov.b32 r2, {{high, low}}; {}
        wgmma.wait_group.sync.aligned 0; add.u32 x, r2, 1;)",
                         before_wait))
        .kinds();
  };
  EXPECT_EQ(kinds(""), "");
  EXPECT_EQ(kinds("add.u32 x, r2, 1;"), "error[not-arrived]");
}

/// The first warp runs the statement on numbered bytes, with `x` at a row for each lane.
Rig transferred(std::string_view statement) {
  Rig rig("sm_100a", {.registers = 4, .shared_bytes = 512});
  for (u32 at = 0; at < 512; ++at) put_bits(rig.shared, 8 * at, 8, at + at / 256);
  for (u32 lane = 0; lane < 32; ++lane) rig.reg(3, lane) = 0x03020100 + 0x04040404 * lane;
  EXPECT_EQ(rig.run(fmt::format("mad.lo.u32 x, thread, 16, memory; @first {};", statement)).text(),
            "");
  return rig;
}

/// The expected bytes are worked out from CuTe's `Copy_Traits`.
TEST(MatrixTransfers, MoveAndExpandBytes) {
  Rig rig = transferred("ldmatrix.sync.aligned.m16n16.x2.trans.shared.b8 {r0, r1, r2, r3}, [x]");
  EXPECT_THAT((std::array{rig.reg(0, 9), rig.reg(1, 9), rig.reg(2, 9)}),
              ElementsAre(0x72625242, 0x7A6A5A4A, 0x73635343));
  // Row 2 starts with the bytes 20, 21, 22, 23, 24 and 25.
  rig = transferred("ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b4x16_p64 {r0}, [x]");
  EXPECT_EQ(rig.reg(0, 9), 0x02030202);
  rig = transferred("ldmatrix.sync.aligned.m8n16.x1.shared.b8x16.b6x16_p32 {r0}, [x]");
  EXPECT_EQ(rig.reg(0, 9), 0x09121023);
  rig = transferred("stmatrix.sync.aligned.m16n8.x1.trans.shared.b8 [x], {r3}");
  EXPECT_THAT(std::span(rig.shared).subspan(12, 4),
              ElementsAre(0x35251505, 0x75655545, 0x37271707, 0x77675747));
}

}  // namespace
}  // namespace flatir::sim
