#include <flatir/sim/tests/harness.h>

#include <numeric>

// The rarer modes of tensor copies. Expected values are worked out from the manual's figures.
namespace flatir::sim {
namespace {

using std::uint32_t;

/// One copy between a tensor and a tile of shared memory.
struct TileCopy {
  TensorMapArgument map;
  /// Such as "2d.tile::gather4", and "0, 1".
  std::string_view mode;
  std::string_view coordinates;
  /// What a load expects. Without any, the copy is a store.
  uint32_t loaded_bytes = 0;
  /// Changes to the PTX: each first text is replaced by its second.
  std::vector<std::pair<std::string_view, std::string_view>> changes{};

  std::string run(std::vector<uint32_t>& tensor, std::vector<uint32_t>& tile) const {
    const std::string copy =
        loaded_bytes != 0 ? fmt::format(R"(mbarrier.arrive.expect_tx.shared.b64 _, [done], {2};
                cp.async.bulk.tensor.{0}.shared::cta.global.mbarrier::complete_tx::bytes [tile], [map, {{{1}}}], [done];
                again: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra again;
                cp.async.bulk.global.shared::cta.bulk_group [raw], [tile], {3};)",
                                        mode, coordinates, loaded_bytes, 4 * tile.size())
                          : fmt::format(R"(mbarrier.arrive.expect_tx.shared.b64 _, [done], {2};
                cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [tile], [raw], {2}, [done];
                again: mbarrier.try_wait.parity.shared.b64 p, [done], 0; @!p bra again;
                cp.async.bulk.tensor.{0}.global.shared::cta.bulk_group [map, {{{1}}}], [tile];)",
                                        mode, coordinates, 4 * tile.size());
    TensorMapArgument pointer = map;
    pointer.by_pointer = true;
    std::string ptx = fmt::format(R"(.version 9.0 .target sm_100a .address_size 64
                       .entry k(.param .u64 first, .param .u64 second) {{
                         .shared .align 1024 .b8 tile[1024]; .shared .b64 done;
                         .reg .b64 map, raw; .reg .pred p;
                         ld.param.u64 map, [first]; ld.param.u64 raw, [second];
                         mbarrier.init.shared.b64 [done], 1;
                         {}
                         cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
                       }})",
                                  copy);
    for (const auto& [from, to] : changes) ptx.replace(ptx.find(from), from.size(), to);
    return simulate({.ptx = ptx,
                     .buffers = {bytes_of(tensor), bytes_of(tile)},
                     .arguments = {pointer, Pointer{1}}})
        .text();
  }
};

std::vector<uint32_t> counting(std::size_t count) {
  std::vector<uint32_t> words(count);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

TEST(Tma, GathersAndScattersFourRows) {
  std::vector<uint32_t> tensor = counting(40);
  std::vector<uint32_t> tile(16);
  TensorMapArgument map{.type = "u32", .extents = {8, 5}, .box = {4, 1}};
  EXPECT_EQ((TileCopy{map, "2d.tile::gather4", "4, 3, -1, 0, 3", 64}.run(tensor, tile)), "");
  EXPECT_THAT(tile, ElementsAre(28, 29, 30, 31, 0, 0, 0, 0, 4, 5, 6, 7, 28, 29, 30, 31));

  tile = counting(16);
  tensor.assign(12, 99);
  map.extents = {4, 3};
  EXPECT_EQ((TileCopy{map, "2d.tile::scatter4", "0, 2, 7, 0, 3"}.run(tensor, tile)), "");
  EXPECT_THAT(tensor, ElementsAre(8, 9, 10, 11, 99, 99, 99, 99, 0, 1, 2, 3));
  map.box = {4, 2};
  EXPECT_THAT((TileCopy{map, "2d.tile::scatter4", "0, 0, 0, 0, 0"}.run(tensor, tile)),
              HasSubstr("whose box has one row"));
}

TEST(Tma, FillsWithNanRoundsToTf32AndStepsFromAnOffset) {
  std::vector<uint32_t> tensor{0, 0, 0, 0, 0x3F801000, 0x3F803000, 0x80400000, 0};
  std::vector<uint32_t> tile(4);
  TensorMapArgument map{
      .type = "tf32.ftz", .extents = {3}, .box = {4}, .offset = 16, .fills_with_nan = true};
  EXPECT_EQ((TileCopy{map, "1d", "0", 16}.run(tensor, tile)), "");
  EXPECT_THAT(tile, ElementsAre(0x3F800000, 0x3F804000, 0x80000000, 0x7FF77FF7));
  map.type = "u32";
  EXPECT_THAT((TileCopy{map, "1d", "0", 16}.run(tensor, tile)), HasSubstr("only floats"));

  tensor = counting(16);
  tile.resize(8);
  map = {.type = "u32", .extents = {4, 4}, .box = {4, 4}, .steps = {1, 2}};
  EXPECT_EQ((TileCopy{map, "2d", "0, 1", 32}.run(tensor, tile)), "");
  EXPECT_THAT(tile, ElementsAre(4, 5, 6, 7, 12, 13, 14, 15));
}

TEST(Tma, PadsPackedTypesAndCountsOnlyTheirData) {
  constexpr uint32_t kPadding = 0xFFFFFFFF;
  std::vector<uint32_t> tensor = counting(48);
  std::vector<uint32_t> tile(4);
  TensorMapArgument map{.type = "b4x16", .extents = {256}, .box = {32}};
  EXPECT_EQ((TileCopy{map, "1d", "64", 16}.run(tensor, tile)), "");
  EXPECT_THAT(tile, ElementsAre(8, 9, 10, 11));

  tile.resize(8);
  map = {.type = "b4x16_p64", .extents = {256}, .box = {128}};
  EXPECT_EQ((TileCopy{map, "1d", "128", 64}.run(tensor, tile)), "");
  EXPECT_THAT(tile, ElementsAre(16, 17, kPadding, kPadding, 18, 19, kPadding, kPadding));
  EXPECT_THAT((TileCopy{map, "1d", "32", 64}.run(tensor, tile)),
              HasSubstr("a multiple of 64 bytes"));
  EXPECT_THAT((TileCopy{map, "1d", "0"}.run(tensor, tile)), HasSubstr("can only be loaded"));
  map.type = "b6x16_p32";
  EXPECT_EQ((TileCopy{map, "1d", "128", 96}.run(tensor, tile)), "");
  EXPECT_THAT(tile, ElementsAre(24, 25, 26, kPadding, 27, 28, 29, kPadding));

  // The elements 1, 2, 3 and 63, with bits set in their padding, pack to 0xFC3081.
  tile.assign(32, 0xFF438201);
  EXPECT_EQ((TileCopy{map, "1d", "0"}.run(tensor, tile)), "");
  EXPECT_THAT(std::span(tensor).subspan(21, 4),
              ElementsAre(0x81FC3081, 0x3081FC30, 0xFC3081FC, 24));
  map.box = {64};
  EXPECT_THAT((TileCopy{map, "1d", "0"}.run(tensor, tile)), HasSubstr("128 elements wide"));
}

TEST(Tma, SwizzlesWiderAtomsAsTheManualsTablesDo) {
  const auto last_row = [](uint32_t atom) {
    std::vector<uint32_t> tensor = counting(128);
    std::vector<uint32_t> tile(128);
    const TensorMapArgument map{
        .type = "u32", .extents = {32, 4}, .box = {32, 4}, .swizzle = 128, .swizzle_atom = atom};
    EXPECT_EQ((TileCopy{map, "2d", "0, 0", 512}.run(tensor, tile)), "");
    std::vector<uint32_t> chunks;
    for (std::size_t at = 96; at < 128; at += 4) chunks.push_back(tile[at] / 4 - 24);
    return chunks;
  };
  EXPECT_THAT(last_row(16), ElementsAre(3, 2, 1, 0, 7, 6, 5, 4));
  EXPECT_THAT(last_row(32), ElementsAre(6, 7, 4, 5, 2, 3, 0, 1));
  EXPECT_THAT(last_row(64), ElementsAre(4, 5, 6, 7, 0, 1, 2, 3));
}

TEST(Tma, RefusesWhatTheMapsTypeOrSwizzleRulesOut) {
  std::vector<uint32_t> tensor = counting(48);
  std::vector<uint32_t> tile(32);
  TensorMapArgument padded{
      .type = "b6x16_p32", .extents = {256}, .box = {128}, .swizzle = 128, .swizzle_atom = 64};
  EXPECT_THAT((TileCopy{padded, "1d", "0", 96}.run(tensor, tile)), HasSubstr("atoms of 64 bytes"));

  TileCopy packed{
      {.type = "b4x16", .extents = {256}, .box = {256}}, "1d", "0", 128, {{"sm_100a", "sm_120a"}}};
  EXPECT_EQ(packed.run(tensor, tile), "");
  packed.changes.emplace_back("shared::cta.global", "shared::cluster.global");
  EXPECT_THAT(packed.run(tensor, tile), HasSubstr("need .shared::cta"));

  TileCopy sum{{.type = "u64", .extents = {16}, .box = {16}},
               "1d",
               "0",
               0,
               {{"cp.async.bulk.tensor.1d.global.shared::cta",
                 "cp.reduce.async.bulk.tensor.1d.global.shared::cta.add"}}};
  EXPECT_EQ(sum.run(tensor, tile), "");
  sum.map.type = "f64";
  EXPECT_THAT(sum.run(tensor, tile), HasSubstr("no .add reduction"));
}

TEST(Tma, APlainSumOfFloatsFlushesSubnormals) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* sums, int) {
        *reinterpret_cast<uint4*>(pool) = {0x00000001, 0x00800000, 0x80C00000, 0x3F800000};
        PTX("fence.proxy.async;");
        PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 16;",
            "l"(sums), "r"(shared(pool)));
        PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
      })");
  // A subnormal in the source, in the destination and in the result, and then 1 + 1.
  std::vector<uint32_t> sums{0, 0x00000001, 0x00800000, 0x3F800000};
  EXPECT_EQ(simulate(launch_on(ptx, sums, 1)).text(), "");
  EXPECT_THAT(sums, ElementsAre(0, 0x00800000, 0x80000000, 0x40000000));
}

TEST(Tma, ASwizzlesModeAndItsAtomsAreEditedApart) {
  const auto is_after = [](std::string_view edit, std::uint32_t atom) {
    const std::string ptx = cuda(fmt::format(R"(
        extern "C" __global__ void k(u32* map, const u32* wanted, u32* same) {{
          PTX("tensormap.replace.tile.{};", "l"(map));
          *same = 1;
          for (int i = 0; i < 16; ++i) *same &= map[i] == wanted[i];
        }})",
                                             edit),
                                 "sm_100a");
    const auto map = [](std::uint32_t bytes) {
      return TensorMapArgument{.type = "u32",
                               .extents = {32, 8},
                               .box = {32, 8},
                               .swizzle = 128,
                               .by_pointer = true,
                               .swizzle_atom = bytes};
    };
    std::vector<std::uint32_t> data(256);
    std::vector<std::uint32_t> same(1);
    const auto run = simulate({.ptx = ptx,
                               .buffers = {bytes_of(data), bytes_of(same)},
                               .arguments = {map(32), map(atom), Pointer{1}}});
    EXPECT_EQ(run.text(), "");
    return same[0] == 1;
  };
  EXPECT_TRUE(is_after("swizzle_mode.global.b1024.b32 [%0], 3", 32));
  EXPECT_TRUE(is_after("swizzle_atomicity.global.b1024.b32 [%0], 0", 16));
}

TEST(Tma, AMapBuiltFromZerosHasOneDimension) {
  const std::string ptx = cuda(R"(
      extern "C" __global__ void k(u32* out, int) {
        const u32 map = shared(pool), t = threadIdx.x;
        reinterpret_cast<u32*>(pool)[t] = 0;
        reinterpret_cast<u32*>(pool)[32 + t] = t;
        PTX("fence.proxy.async;");
        __syncwarp();
        if (t == 0) {
          PTX("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;"
              "tensormap.replace.tile.box_dim.shared::cta.b1024.b32 [%0], 0, 32;"
              "tensormap.replace.tile.global_dim.shared::cta.b1024.b32 [%0], 0, 32;"
              "tensormap.replace.tile.element_stride.shared::cta.b1024.b32 [%0], 0, 1;"
              "tensormap.replace.tile.elemtype.shared::cta.b1024.b32 [%0], 3;", "r"(map), "l"(out));
        }
        __syncwarp();
        PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;",
            "l"(out + 32), "r"(map));
        if (t != 0) return;
        PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(out + 32));
        PTX("cp.async.bulk.tensor.1d.global.shared::cta.bulk_group [%0, {0}], [%1];", "l"(out + 32), "r"(map + 128));
        PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;");
      })");
  std::vector<uint32_t> words(64);
  EXPECT_EQ(simulate(launch_on(ptx, words, 32)).text(), "");
  words.resize(32);
  EXPECT_EQ(words, counting(32));
}

}  // namespace
}  // namespace flatir::sim
