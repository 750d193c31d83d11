#include <flatir/sim/tests/rig.h>
#include <flatir/support/npy.h>

#include <fmt/format.h>

#include <cstring>

// Dot products that were recorded on cards. Each is put on the diagonal of a product.
namespace flatir::sim {
namespace {

struct Records {
  Records(const NpyArray& file, Number input, Number output)
      : input(input),
        output(output),
        count(static_cast<u32>(file.shape[0])),
        depth(static_cast<u32>(file.shape[1] - 2) / 2),
        values(file.data.size() / sizeof(float)) {
    std::memcpy(values.data(), file.data.data(), file.data.size());
  }

  [[nodiscard]] float at(u32 record, u32 index) const {
    return values[record * (2 * depth + 2) + index];
  }
  [[nodiscard]] u32 c(u32 record) const { return output.bits_of(at(record, 2 * depth)); }
  [[nodiscard]] u32 d(u32 record) const { return output.bits_of(at(record, 2 * depth + 1)); }

  /// Operand 0 or 1, padded with zeros to 32 bytes.
  [[nodiscard]] std::array<u32, 8> row(u32 record, u32 operand) const {
    std::array<u32, 8> words{};
    for (u32 k = 0; k < depth; ++k)
      words[k * input.bits / 32] |= input.bits_of(at(record, operand * depth + k))
                                    << k * input.bits % 32;
    return words;
  }

  /// Lays out both operands in shared memory, `rows` to a block.
  void put_shared(Rig& rig, u32 rows) const {
    for (u32 at = 0; at < 2 * count; ++at) {
      const std::array<u32, 8> words = row(at / 2, at % 2);
      for (u32 word = 0; word < 8; ++word)
        rig.shared_of(at / 2 /
                      rows)[Rig::plain_offset(at % 2 * rows + at / 2 % rows, 4 * word) / 4] =
            words[word];
    }
    rig.a_descriptor = Rig::plain_descriptor(0);
    rig.b_descriptor = Rig::plain_descriptor(32 * rows);
  }

  /// `cell` gives a record's word of the accumulator, and where in it the element starts.
  template <class Cell>
  u32 matches(Rig& rig, const std::string& statements, Cell cell) const {
    for (u32 record = 0; record < count; ++record) {
      const auto [word, shift] = cell(record);
      put_bits({word, 1}, shift, output.bits, c(record));
    }
    EXPECT_EQ(rig.run(statements, "", {}).text(), "");
    u32 matching = 0;
    for (u32 record = 0; record < count; ++record) {
      const auto [word, shift] = cell(record);
      matching += bit_field(*word, shift, output.bits) == d(record);
    }
    return matching;
  }

  /// Element `i` of a thread's accumulator.
  std::pair<u32*, u32> in_fragment(Rig& rig, u32 i, u32 thread, u32 block) const {
    return {&rig.reg(i * output.bits / 32, thread, block), i * output.bits % 32};
  }

  [[nodiscard]] u32 through_mma(std::string_view target) const {
    Rig rig(target, {.registers = 10, .blocks = (count + 31) / 32});
    const u32 halves = depth * input.bits / 128;
    for (u32 record = 0; record < count; ++record) {
      const std::array operands{row(record, 0), row(record, 1)};
      for (u32 word = 0; word < 8; ++word) {
        const u32 thread = record % 32 * 4 + word % 4;
        rig.reg(4 + word / 4 * 2, thread, record / 32) = operands[0][word];
        rig.reg(8 + word / 4, thread, record / 32) = operands[1][word];
      }
    }
    return matches(
        rig,
        fmt::format("mma.sync.aligned.m16n8k{0}.row.col.{1}.{2}.{2}.{1} {3}, {4}, {5}, {3};", depth,
                    output.name, input.name, Rig::list(0, output.bits / 8),
                    Rig::list(4, 2 * halves), Rig::list(8, halves)),
        [&](u32 record) {
          return in_fragment(rig, record % 2, record % 32 * 4 + record % 8 / 2, record / 32);
        });
  }

  [[nodiscard]] u32 through_wgmma() const {
    Rig rig("sm_90a",
            {.registers = output.bits, .shared_bytes = 4096, .blocks = (count + 63) / 64});
    put_shared(rig, 64);
    return matches(
        rig,
        fmt::format("wgmma.fence.sync.aligned; wgmma.mma_async.sync.aligned.m64n64k{0}.{1}.{2}.{2} "
                    "{3}, %A, %B, 1, 1, 1{4};"
                    "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;",
                    256 / input.bits, output.name, input.name, Rig::list(0, output.bits),
                    input.bits == 16 ? ", 0, 0" : ""),
        [&](u32 record) {
          const u32 at = record % 64;
          return in_fragment(rig, at / 8 * 4 + at / 8 % 2 * 2 + at % 2,
                             at / 16 * 32 + at % 8 * 4 + at % 8 / 2, record / 64);
        });
  }

  [[nodiscard]] u32 through_tcgen05() const {
    Rig rig("sm_100a",
            {.shared_bytes = 8192, .tensor_columns = 128, .blocks = (count + 127) / 128});
    std::ranges::fill(rig.tensor, 0);
    put_shared(rig, 128);
    rig.a_descriptor |= u64{1} << 46;
    rig.b_descriptor |= u64{1} << 46;
    const u32 type = input.name == "f16" ? 0 : input.name == "bf16" ? 1 : 2;
    return matches(
        rig,
        fmt::format(
            "tcgen05.mma.cta_group::1.kind::{} [t], %A, %B, {}, 1;", type == 2 ? "tf32" : "f16",
            output.bits / 32 << 4 | type << 7 | type << 10 | 128 / 8 << 17 | 128 / 16 << 24),
        [&](u32 record) {
          return std::pair(&rig.cell(record % 128, record % 128, record / 128), 0U);
        });
  }

  Number input;
  Number output;
  u32 count;
  u32 depth;
  std::vector<float> values;
};

TEST(Records, MatchBitForBitThroughEachInstruction) {
  const auto folder = flatir::testing::external_path("tensor-core-records");
  if (!folder) GTEST_SKIP() << "the records are not part of the repository";
  struct Kind {
    const char* name;
    Number input;
    Number output = "f32";
  };
  u32 total = 0;
  for (const auto& [card, target] : std::vector<std::pair<std::string, std::string>>{
           {"a100", "sm_80"}, {"ada", "sm_89"}, {"h100", "sm_90a"}, {"b200", "sm_100a"}}) {
    for (const Kind& kind : {Kind{"fp16", "f16"},
                             {"bf16", "bf16"},
                             {"fp16_to_fp16", "f16", "f16"},
                             {"tf32", "tf32"},
                             {"e4m3", "e4m3"},
                             {"e5m2", "e5m2"}}) {
      const bool is_fp8 = kind.input.bits == 8;
      if ((is_fp8 && card == "a100") || (kind.output.bits == 16 && card == "ada")) continue;
      const bool is_basic = kind.input.bits == 16 && kind.output.bits == 32 && card != "ada";
      const std::string name =
          fmt::format("{}/{}{}_{}.npy", *folder, is_basic ? "" : "more/", card, kind.name);
      SCOPED_TRACE(name);
      const Records records(must(read_npy(name)), kind.input, kind.output);
      total += records.count;
      EXPECT_EQ(is_fp8 && card == "h100" ? records.through_wgmma() : records.through_mma(target),
                records.count);
      // The card's other instruction is taken to round alike.
      if (card == "h100" && !is_fp8) {
        EXPECT_EQ(records.through_wgmma(), records.count);
      } else if (card == "b200" && !is_fp8) {
        EXPECT_EQ(records.through_tcgen05(), records.count);
      }
    }
  }
  EXPECT_EQ(total, 105'000);
}

}  // namespace
}  // namespace flatir::sim
