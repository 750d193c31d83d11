#include <flatir/sim/tests/rig.h>

#include <fmt/format.h>

namespace flatir::sim {
namespace {

constexpr u64 kVersion = u64{1} << 46;
constexpr u32 kStartOfB = 4096;
constexpr u32 kColumnOfA = 256;
constexpr u32 kScalesOfA = 272;
constexpr u32 kScalesOfB = 280;

/// One `tcgen05.mma` on unswizzled operands, laid out by the manual and by CuTe's `tmem_frg`,
/// `tmem_frg_ws` and `tmem_sf_frg`.
struct TensorCase {
  std::string_view kind = "f16";
  Number a = "f16";
  Number b = a;
  Number d = "f32";
  u32 m = 128;
  u32 n = 32;
  u32 group = 1;
  bool ws = false;
  bool a_in_tensor = false;
  bool mn_major = false;
  /// With block scaling: the modifier, the count for each row, their type, and their first bytes.
  std::string_view size;
  u32 scales = 0;
  Number scale = "ue8m0";
  u32 a_id = 0;
  u32 b_id = 0;

  [[nodiscard]] u32 depth() const { return scales > 1 ? 64 : 256 / std::max(a.bits, 8U); }
  [[nodiscard]] u32 rows() const { return m / group; }
  [[nodiscard]] bool is_spread() const { return m == 64 && !ws; }
  [[nodiscard]] u32 folds() const { return is_spread() ? 1 : 128 / rows(); }
  [[nodiscard]] u32 lane(u32 row, u32 fold) const {
    return is_spread() ? row / 16 * 32 + row % 16 : row + fold * rows();
  }

  [[nodiscard]] u32 code(const Number& type) const {
    if (scales > 1) return 1;
    for (const auto& [name, code] : {std::pair("bf16", 1),
                                     {"tf32", 2},
                                     {"e5m2", 1},
                                     {"e2m3", 3},
                                     {"e3m2", 4},
                                     {"e2m1", 5},
                                     {"s8", 1}}) {
      if (type.name == name) return code;
    }
    return 0;
  }

  [[nodiscard]] u32 descriptor() const {
    const u32 common = code(a) << 7 | code(b) << 10 | (mn_major ? 3 << 15 : 0) | n / 8 << 17;
    if (scales == 0)
      return common | m / 16 << 24 | (d.name == "f16" ? 0 : d.name == "f32" ? 1 : 2) << 4;
    return common | b_id << 4 | u32{scale.name == "ue8m0"} << 23 | m / 128 << 27 | a_id << 29;
  }

  [[nodiscard]] std::string statement(std::string_view modifier = "", std::string_view last = "1",
                                      u32 flipped = 0) const {
    return fmt::format(
        "tcgen05.mma{}.cta_group::{}.kind::{}{}{}{} [t], {}, %B, {:#x}, {}{};\n", ws ? ".ws" : "",
        group, kind, scales != 0 ? ".block_scale" : "", size, modifier,
        a_in_tensor ? fmt::format("[t+{}]", kColumnOfA) : "%A", descriptor() ^ flipped,
        scales != 0 ? fmt::format("[t+{}], [t+{}], ", kScalesOfA, kScalesOfB) : "", last);
  }
};

struct TensorRun {
  explicit TensorRun(const TensorCase& it)
      : it(it),
        rig("sm_100a", {.registers = 4,
                        .shared_bytes = 12 * 1024,
                        .tensor_columns = 512,
                        .cta_group = it.group}),
        a(Values::small(it.m, it.depth(), it.a, 1)),
        b(Values::small(it.n, it.depth(), it.b, 2)),
        c(Values::small(it.m, it.n, it.d, 3)) {
    rig.written_columns = 288;
    for (u32 block = 0; block < it.group; ++block) {
      rig.b_descriptor = put_shared(kStartOfB, b, it.b, it.n / it.group, block);
      if (it.a_in_tensor) {
        put_tensor_a(block);
      } else {
        rig.a_descriptor = put_shared(0, a, it.a, it.rows(), block);
      }
    }
    for (u32 at = 0; at < it.m * it.n; ++at) d(at / it.n, at % it.n) = it.d.bits_of(c.all[at]);
    if (it.scales != 0) put_scales();
  }

  u32& d(u32 row, u32 column) {
    const u32 width = it.n / it.folds();
    return rig.cell(it.lane(row % it.rows(), column / width), column % width, row / it.rows());
  }

  u64 put_shared(u32 start, const Values& values, const Number& type, u32 rows, u32 block) {
    if (!it.mn_major) {
      rig.put_plain(start, values, type, block * rows, rows, block);
      return Rig::plain_descriptor(start) | kVersion;
    }
    // A chunk has one k of several rows. tf32 has atoms of 32 rows by 4 of K, swizzled in 32 bytes.
    const u32 chunk_rows = 16 * it.depth() / 32;
    const bool is_tf32 = type.bits == 32;
    for (u32 row = 0; row < rows; ++row) {
      for (u32 k = 0; k < it.depth(); ++k) {
        const u32 chunk = is_tf32 ? row / 32 * 1024 + k * 128 + (row % 32 / 4 ^ k % 4 * 2) * 16
                                  : (row / chunk_rows * it.depth() + k) * 16;
        put_bits(rig.shared_of(block), 8 * (start + chunk) + row % chunk_rows * type.bits,
                 type.bits, type.bits_of(values(block * rows + row, k)));
      }
    }
    return start / 16 | kVersion |
           (is_tf32 ? u64{64} << 16 | u64{32} << 32 | u64{1} << 61
                    : u64{8} << 16 | u64{it.depth()} << 32);
  }

  void put_tensor_a(u32 block) {
    const u32 room = 256 / it.depth();
    for (u32 row = 0; row < it.rows(); ++row) {
      std::array<u32, 8> words{};
      for (u32 k = 0; k < it.depth(); ++k) {
        put_bits(words, k * room + (room == 8 && it.a.bits == 4 ? 2 : 0), it.a.bits,
                 it.a.bits_of(a(block * it.rows() + row, k)));
      }
      for (u32 at = 0; at < 8 * it.folds(); ++at)
        rig.cell(it.lane(row, at / 8), kColumnOfA + at % 8, block) = words[at % 8];
    }
  }

  void put_scales() {
    const Values of_a = Values::scales(it.m, it.scales, it.scale, 4);
    const Values of_b = Values::scales(it.n, it.scales, it.scale, 5);
    const auto put = [&](u32& cell, u32 byte, const Values& from, u32 row) {
      for (u32 at = 0; at < it.scales; ++at)
        put_bits({&cell, 1}, 8 * (byte + at), 8, it.scale.bits_of(from(row, at)));
    };
    const u32 width = it.n / it.folds();
    for (u32 at = 0; at < 4 * it.group; ++at) {
      const u32 block = at / 4;
      const u32 lane = at % 4 * 32;
      for (u32 row = 0; row < it.rows(); ++row)
        put(rig.cell(lane + row % 32, kScalesOfA + row / 32, block), it.a_id, of_a,
            block * it.rows() + row);
      for (u32 row = 0; row < width; ++row)
        put(rig.cell(lane + row % 32, kScalesOfB + row / 32, block), it.b_id, of_b,
            lane / it.rows() * width + row);
    }
    a = a.scaled(of_a);
    b = b.scaled(of_b);
  }

  /// How many elements differ from `expected(row, product, c)`.
  template <class Expected>
  u32 count_wrong(Expected expected) {
    u32 wrong = 0;
    for (u32 row = 0; row < it.m; ++row) {
      for (u32 column = 0; column < it.n; ++column)
        wrong +=
            it.d.value_of(d(row, column)) != expected(row, a.dot(row, b, column), c(row, column));
    }
    return wrong;
  }

  TensorCase it;
  Rig rig;
  Values a;
  Values b;
  Values c;
};

void expect_right(const TensorCase& it) {
  SCOPED_TRACE(it.statement());
  TensorRun run(it);
  ASSERT_EQ(run.rig.run(it.statement()).text(), "");
  EXPECT_EQ(run.count_wrong([](u32, double product, double c) { return product + c; }), 0);
}

TEST(Tcgen05Mma, MultipliesEachTypeFromEachPlace) {
  for (TensorCase it : std::vector<TensorCase>{
           {"f16", "f16", "f16", "f16"},
           {"f16", "bf16"},
           {"tf32", "tf32"},
           {"f8f6f4", "e4m3", "e5m2"},
           {"f8f6f4", "e2m3", "e2m1", "f16"},
           {"f8f6f4", "e2m1", "e3m2"},
           {"i8", "s8", "u8", "s32"},
           {"i8", "u8", "s8", "s32"},
       }) {
    expect_right(it);
    it.mn_major = true;
    expect_right(it);
    it.mn_major = false;
    it.a_in_tensor = true;
    expect_right(it);
  }
}

TEST(Tcgen05Mma, LaysOutEachShape) {
  for (const bool a_in_tensor : {false, true}) {
    for (TensorCase it : std::vector<TensorCase>{{.m = 64, .n = 24},
                                                 {.m = 128, .n = 48, .group = 2},
                                                 {.m = 256, .n = 48, .group = 2},
                                                 {.m = 32, .n = 64, .ws = true},
                                                 {.m = 64, .n = 128, .ws = true},
                                                 {.m = 128, .n = 64, .ws = true}}) {
      it.kind = "f8f6f4";
      it.a = it.b = "e4m3";
      it.a_in_tensor = a_in_tensor;
      expect_right(it);
    }
  }
}

TEST(Tcgen05Mma, ScalesBlocks) {
  for (const TensorCase& it : std::vector<TensorCase>{
           {.kind = "mxf8f6f4", .a = "e4m3", .n = 256, .scales = 1, .a_id = 1, .b_id = 3},
           {.kind = "mxf8f6f4",
            .a = "e2m1",
            .b = "e3m2",
            .n = 40,
            .a_in_tensor = true,
            .size = ".block32",
            .scales = 1,
            .a_id = 2},
           {.kind = "mxf8f6f4",
            .a = "e5m2",
            .m = 256,
            .n = 192,
            .group = 2,
            .mn_major = true,
            .size = ".scale_vec::1X",
            .scales = 1,
            .b_id = 1},
           {.kind = "mxf8f6f4", .a = "e4m3", .n = 128, .group = 2, .scales = 1},
           {.kind = "mxf4", .a = "e2m1", .scales = 2, .a_id = 2},
           {.kind = "mxf4nvf4",
            .a = "e2m1",
            .a_in_tensor = true,
            .size = ".block32",
            .scales = 2,
            .b_id = 2},
           {.kind = "mxf4nvf4", .a = "e2m1", .size = ".scale_vec::4X", .scales = 4},
           {.kind = "mxf4nvf4",
            .a = "e2m1",
            .m = 256,
            .n = 160,
            .group = 2,
            .size = ".block16",
            .scales = 4,
            .scale = "ue4m3"},
       }) {
    expect_right(it);
  }
}

TEST(Tcgen05Mma, TakesScalesFromEachQuartersOwnCopy) {
  const TensorCase it{.kind = "mxf8f6f4", .a = "e4m3", .scales = 1};
  TensorRun run(it);
  for (u32 lane = 64; lane < 96; ++lane) ++run.rig.cell(lane, kScalesOfB);
  ASSERT_EQ(run.rig.run(it.statement()).text(), "");
  EXPECT_EQ(run.count_wrong([](u32 row, double product, double c) {
    return (row / 32 == 2 ? 2 : 1) * product + c;
  }),
            0);

  run.rig.written_columns = kScalesOfB;
  EXPECT_EQ(run.rig.run(it.statement()).kinds(), "error[uninitialized]");
}

TEST(Tcgen05Mma, NegatesScalesAndSparesTheAccumulator) {
  const TensorCase it{.m = 256, .group = 2};
  TensorRun run(it);
  ASSERT_EQ(run.rig.run(it.statement("", "{2, 0, 0, 0, 0, 0, 0xFFFF, 0}, 1, 2", 1 << 13)).text(),
            "");
  EXPECT_EQ(run.count_wrong([](u32 row, double product, double c) {
    return row == 1 || row / 16 == 12 ? c : c / 4 - product;
  }),
            0);
}

TEST(Tcgen05Mma, SaturatesIntegersOnRequest) {
  const TensorCase it{"i8", "u8", "u8", "s32"};
  for (const u32 saturates : {0, 1}) {
    TensorRun run(it);
    run.d(0, 0) = INT32_MAX;
    ASSERT_EQ(run.rig.run(it.statement("", "1", saturates << 3)).text(), "");
    EXPECT_EQ(run.d(0, 0),
              INT32_MAX + (saturates != 0 ? 0 : static_cast<u32>(run.a.dot(0, run.b, 0))));
  }
}

TEST(Tcgen05Mma, RefusesDescriptorsThatDoNotFit) {
  const TensorCase nvfp4{.kind = "mxf4nvf4", .a = "e2m1", .size = ".block32", .scales = 2};
  const TensorCase bytes{"i8", "s8", "s8", "s32"};
  TensorRun run({});
  for (const auto& [statement, message] : std::vector<std::pair<std::string, const char*>>{
           {TensorCase{"f16", "bf16", "bf16", "f16"}.statement(), "accumulator's type"},
           {TensorCase{"f8f6f4", "tf32"}.statement(), "do not fit the .kind"},
           {TensorCase{.m = 32}.statement(), "no 32 by 32 shape"},
           {TensorCase{.ws = true}.statement(), "no 128 by 32 shape with .ws"},
           {TensorCase{.n = 64, .ws = true}.statement("", "1, 0x8000000000"), "zero-column mask"},
           {TensorCase{.kind = "tf32", .a = "tf32", .mn_major = true}.statement(), "32-byte atoms"},
           {TensorCase{}.statement("", "1", 1 << 2), "sparsity is not modelled"},
           {TensorCase{}.statement("", "1", 1 << 3), "reserved bits"},
           {bytes.statement("", "1", 1 << 14), "cannot be negated"},
           {bytes.statement("", "1", 1 << 17), "no 128 by 40 shape"},
           {nvfp4.statement("", "1", 1 << 4), "scale factor ID"},
           {nvfp4.statement("", "1", 1 << 15), "cannot be MN-major"},
           {nvfp4.statement("", "1", 1 << 23), "ue4m3 scale factors need"},
           {nvfp4.statement("", "1", 1U << 31), "K = 96"},
           {nvfp4.statement(".ashift"), ".ashift is not modelled"},
       }) {
    EXPECT_THAT(run.rig.run(statement, "", {}).text(), HasSubstr(message)) << statement;
  }
}

TEST(Tcgen05Collector, MustHoldTheOperandThatIsUsed) {
  const TensorCase plain{.n = 64};
  const TensorCase ws{.n = 64, .ws = true};
  const auto a = [&](const char* usage) {
    return plain.statement(fmt::format(".collector::a::{}", usage));
  };
  const auto b = [&](const char* usage) {
    return ws.statement(fmt::format(".collector::{}", usage));
  };
  for (const std::string& statements :
       {a("fill") + a("use") + a("lastuse"), b("b2::fill") + ws.statement() + b("b2::use")}) {
    TensorRun run(plain);
    ASSERT_EQ(run.rig.run(statements).text(), "");
    EXPECT_EQ(run.count_wrong([](u32, double product, double c) { return 3 * product + c; }), 0);
  }

  const TensorCase tensor{.n = 64, .a_in_tensor = true};
  const std::string overwrite =
      fmt::format("tcgen05.cp.cta_group::1.128x256b [t+{}], %A;", kColumnOfA);
  for (const auto& [statements, message] : std::vector<std::pair<std::string, const char*>>{
           {a("use"), "never filled"},
           {a("fill") + a("lastuse") + a("use"), "discarded"},
           {a("fill") + plain.statement() + a("lastuse"), "discarded"},
           {b("b0::fill") + b("b1::use"), "buffer b1 is used"},
           {a("fill") + "add.u64 %A, %A, 16;" + a("use"), "another matrix"},
           {tensor.statement(".collector::a::fill") + overwrite +
                tensor.statement(".collector::a::use"),
            "has changed in memory"},
       }) {
    const Trial trial = TensorRun(plain).rig.run(statements, "", {});
    EXPECT_EQ(trial.kinds(), "error[misuse]") << statements;
    EXPECT_THAT(trial.text(), HasSubstr(message));
  }
}

TEST(Tcgen05Copy, GivesEachLaneItsRow) {
  struct Copy {
    const char* shape;
    u32 columns;
    /// The first row that each quarter of the lanes gets.
    std::array<u32, 4> rows;
    u32 lane = 0;
    u32 lanes = 32;
  };
  for (const Copy& copy : {Copy{"128x256b", 8, {0, 32, 64, 96}},
                           {"128x128b", 4, {0, 32, 64, 96}},
                           {"64x128b.warpx2::02_13", 4, {0, 32, 0, 32}},
                           {"64x128b.warpx2::01_23", 4, {0, 0, 32, 32}},
                           {"32x128b.warpx4", 4, {0, 0, 0, 0}},
                           {"4x256b", 8, {0, 1, 2, 3}, 19, 1}}) {
    Rig rig("sm_100a", {.shared_bytes = 4096, .tensor_columns = 32, .cta_group = 2});
    for (u32 at = 0; at < rig.shared.size(); ++at) rig.shared[at] = at;
    rig.a_descriptor = Rig::plain_descriptor(0) | kVersion;
    ASSERT_EQ(rig.run(fmt::format("tcgen05.cp.cta_group::2.{} [t+{}], %A;", copy.shape,
                                  copy.lane << 16 | 8))
                  .text(),
              "");
    for (u32 at = 0; at < rig.tensor.size(); ++at) {
      const u32 row = at % 32 - copy.lane;
      const u32 column = at / 128 % 32 - 8;
      const u32 word =
          at / 4096 * 1024 + Rig::plain_offset(copy.rows[at / 32 % 4] + row, 4 * column) / 4;
      ASSERT_EQ(rig.tensor[at], row < copy.lanes && column < copy.columns ? word : ~0U)
          << copy.shape;
    }
  }
}

TEST(Tcgen05Copy, DecompressesAnOperandForTheProductAfterIt) {
  for (const auto& [type, format] : {std::pair("e2m1", "b4x16_p64"), {"e3m2", "b6x16_p32"}}) {
    TensorCase it{"f8f6f4", type};
    TensorRun run(it);
    it.a_in_tensor = true;
    ASSERT_EQ(run.rig
                  .run(fmt::format("tcgen05.cp.cta_group::1.128x256b.b8x16.{} [t+{}], %A; {}",
                                   format, kColumnOfA, it.statement()))
                  .text(),
              "");
    EXPECT_EQ(run.count_wrong([](u32, double product, double c) { return product + c; }), 0);
  }
}

TEST(Tcgen05Copy, IsFollowedByTheChecker) {
  const std::string copy = "tcgen05.cp.cta_group::1.32x128b.warpx4 [t], %A;";
  const auto kinds = [](std::string_view statements, std::string_view after) {
    Rig rig("sm_100a", {.shared_bytes = 1024, .tensor_columns = 32});
    rig.a_descriptor = Rig::plain_descriptor(0) | kVersion;
    return rig.run(statements, after).kinds();
  };
  EXPECT_EQ(kinds(copy, ""), "");
  EXPECT_EQ(kinds(copy + "st.shared.b32 [memory+16], 0;", ""), "error[race]");
  EXPECT_EQ(kinds("st.shared.b32 [memory+16], 0;" + copy, ""), "warning[missing-fence]");
  EXPECT_THAT(kinds("", "setp.eq.u32 p, thread, 0; @p " + copy), HasSubstr("error[not-arrived]"));
}

/// The manual's pattern for pipelined instructions in different threads.
TEST(Tcgen05Copy, FeedsAnotherWarpsProductThroughAPairOfFences) {
  const auto run_with = [](bool before, bool after) {
    TensorCase it;
    TensorRun run(it);
    it.a_in_tensor = true;
    const Trial trial = run.rig.run(
        "", fmt::format(R"(
        setp.eq.u32 p, thread, 32; @p tcgen05.cp.cta_group::1.128x256b [t+{}], %A; {}
        bar.sync 0; {}
        setp.ne.u32 p, thread, 64; @p bra again; {}
        tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [pool];
      again:
        mbarrier.try_wait.parity.shared.b64 p, [pool], 1; @!p bra again;
        tcgen05.fence::after_thread_sync;)",
                        kColumnOfA, before ? "tcgen05.fence::before_thread_sync;" : "",
                        after ? "tcgen05.fence::after_thread_sync;" : "", it.statement()));
    return std::pair(trial.kinds(),
                     run.count_wrong([](u32, double product, double c) { return product + c; }));
  };
  EXPECT_EQ(run_with(true, true), std::pair(std::string(), 0U));
  EXPECT_THAT(run_with(false, true).first, HasSubstr("error[not-arrived]"));
  EXPECT_THAT(run_with(true, false).first, HasSubstr("error[not-arrived]"));
}

TEST(Tcgen05Transfer, ReducesWhatEachThreadLoads) {
  constexpr std::array<u32, 4> kLoaded{0x40000000, 0xC0400000, 0x7FC00000, 0x80000000};
  for (const auto& [operation, expected] : {std::pair("max.f32", kLoaded[0]),
                                            {"min.f32", kLoaded[1]},
                                            {"max.abs.f32", 0x40400000},
                                            {"min.abs.f32", 0},
                                            {"max.NaN.f32", 0x7FFFFFFF},
                                            {"max.u32", kLoaded[1]},
                                            {"min.s32", kLoaded[3]}}) {
    Rig rig("sm_103a", {.registers = 5, .tensor_columns = 32});
    for (u32 at = 0; at < 4; ++at) rig.cell(7, at) = kLoaded[at];
    ASSERT_EQ(
        rig.run("",
                fmt::format(
                    "@first tcgen05.ld.red.sync.aligned.32x32b.x4.{} {{r0, r1, r2, r3}}, r4, [t];"
                    "tcgen05.wait::ld.sync.aligned;",
                    operation))
            .text(),
        "");
    EXPECT_EQ(rig.reg(1, 7), kLoaded[1]);
    EXPECT_EQ(rig.reg(4, 7), expected) << operation;
  }
}

TEST(Tcgen05Transfer, RefusesASecondHalfOnOtherLanes) {
  Rig rig("sm_100a", {.registers = 1, .tensor_columns = 32});
  EXPECT_THAT(rig.run("", "tcgen05.ld.sync.aligned.16x32bx2.x1.b32 {r0}, [t], 0x100000;").text(),
              HasSubstr("on other lanes is not modelled"));
}

TEST(Tcgen05Transfer, PacksTheLowHalvesOfTwoColumns) {
  Rig rig("sm_100a", {.registers = 2, .tensor_columns = 32});
  for (u32 at = 0; at < rig.tensor.size(); ++at) rig.tensor[at] = at | 0xABCD0000;
  ASSERT_EQ(rig.run("", R"(shr.u32 x, thread, 5; mad.lo.u32 x, x, 0x200000, t;
      tcgen05.ld.sync.aligned.16x128b.x1.pack::16b.b32 {r0, r1}, [x+8]; tcgen05.wait::ld.sync.aligned;
      tcgen05.st.sync.aligned.32x32b.x1.unpack::16b.b32 [x], {r1}; tcgen05.wait::st.sync.aligned;)")
                .text(),
            "");
  // Thread 6 has the third pair of columns, in lanes 1 and 9.
  EXPECT_EQ(rig.reg(0, 6), (12 * 128 + 1) | (13 * 128 + 1) << 16);
  EXPECT_EQ(rig.cell(6, 0) & 0xFFFF, 12 * 128 + 9);
  EXPECT_EQ(rig.cell(6, 1) & 0xFFFF, 13 * 128 + 9);
}

}  // namespace
}  // namespace flatir::sim
