#include <flatir/sim/tests/rig.h>

#include <fmt/format.h>

#include <cmath>
#include <random>

namespace flatir::sim {
namespace {

/// Repeats the body with `i` from 0 below `count`, and `at` walking through the block's part of the
/// buffer, one word for each thread at a time.
std::string walk(std::string_view buffer, u32 per_block, u32 count, std::string_view body) {
  if (count == 0) return "";
  return fmt::format(R"({{
      ld.param.u64 at, [{}]; mov.u32 i, %ctaid.x; mad.lo.u32 i, i, {}, thread;
      mad.wide.u32 at, i, 4, at; mov.u32 i, 0;
    next:
      {}
      add.u64 at, at, 512; add.u32 i, i, 1; setp.lt.u32 p, i, {}; @p bra next;
    }}
)",
                     buffer, per_block * Rig::kThreads, body, count);
}

}  // namespace

Number::Number(std::string_view name) : name(name) {
  if (name == "f32" || name == "tf32") format = kFloat32;
  if (name == "f16") format = kFloat16;
  if (name == "bf16") format = kBFloat16;
  if (name == "e5m2") format = kFloat8E5M2;
  if (name.ends_with("e4m3")) format = kFloat8E4M3;
  if (!format && name[0] == 'e') format = {name[1] - '0', name[3] - '0', false, false};
  if (format) {
    bits = 1 + format->exponent_bits + format->fraction_bits;
  } else {
    bits = name == "ue8m0" ? 8 : std::stoi(std::string(name.substr(1)));
  }
}

u32 Number::bits_of(double value) const {
  if (format) return encode(value, *format, Overflow::Saturate);
  if (name == "ue8m0") return std::ilogb(value) + 127;
  return bit_field(static_cast<u64>(static_cast<s64>(value)), 0, bits);
}

double Number::value_of(u32 word) const {
  if (format) return decode(bit_field(word, 0, bits), *format);
  return static_cast<s32>(word);
}

Values Values::small(u32 rows, u32 columns, const Number& type, u32 seed) {
  std::mt19937 random(seed);
  Values values{columns, std::vector<double>(std::size_t{rows} * columns)};
  for (double& value : values.all)
    value = static_cast<double>(random() % 7) - (type.name[0] == 'u' ? 0 : 3);
  return values;
}

Values Values::scales(u32 rows, u32 columns, const Number& type, u32 seed) {
  Values values = small(rows, columns, "s8", seed);
  for (double& value : values.all)
    value = type.format ? 1 + value / 4 : std::exp2(std::round(value / 2));
  return values;
}

Values Values::scaled(const Values& factors) const {
  Values result = *this;
  for (u32 at = 0; at < all.size(); ++at)
    result.all[at] *= factors(at / columns, at % columns * factors.columns / columns);
  return result;
}

double Values::dot(u32 row, const Values& other, u32 other_row) const {
  double sum = 0;
  for (u32 k = 0; k < columns; ++k) sum += (*this)(row, k) * other(other_row, k);
  return sum;
}

void put_bits(std::span<u32> words, std::size_t position, u32 width, u32 value) {
  for (u32 bit = 0; bit < width; ++bit, ++position) {
    u32& word = words[position / 32];
    word = (word & ~(1U << position % 32)) | (value >> bit & 1) << position % 32;
  }
}

Rig::Rig(std::string_view target, Sizes sizes)
    : target(target),
      sizes(sizes),
      written_columns(sizes.tensor_columns),
      registers(std::size_t{sizes.blocks} * sizes.registers * kThreads),
      shared(std::size_t{sizes.blocks} * sizes.shared_bytes / 4, ~0U),
      tensor(std::size_t{sizes.blocks} * sizes.tensor_columns * kThreads, ~0U) {}

void Rig::put_plain(u32 start, const Values& values, const Number& type, u32 first_row, u32 rows,
                    u32 block) {
  const u32 half = values.columns / 2;
  for (u32 row = 0; row < rows; ++row) {
    for (u32 k = 0; k < values.columns; ++k) {
      put_bits(shared_of(block),
               8 * (start + plain_offset(row, k / half * 16)) + k % half * type.bits, type.bits,
               type.bits_of(values(first_row + row, k)));
    }
  }
}

std::string Rig::list(u32 first, u32 count, char prefix) {
  std::string text;
  for (u32 at = 0; at < count; ++at)
    text += fmt::format("{}{}{}", at == 0 ? "" : ", ", prefix, first + at);
  return "{" + text + "}";
}

Trial Rig::run(std::string_view statements, std::string_view after, const Options& options) {
  const auto each_register = [&](bool stores) {
    std::string body;
    for (u32 at = 0; at < sizes.registers; ++at) {
      body += stores ? fmt::format("st.global.b32 [at+{}], r{};\n", 512 * at, at)
                     : fmt::format("ld.global.b32 r{}, [at+{}];\n", at, 512 * at);
    }
    return walk("registers", sizes.registers, 1, body);
  };
  const auto each_shared = [&](std::string_view body) {
    return walk(
        "bytes", sizes.shared_bytes / 512, sizes.shared_bytes / 512,
        fmt::format("mad.lo.u32 place, i, 128, thread; mad.lo.u32 place, place, 4, memory; {}",
                    body));
  };
  const auto each_column = [&](std::string_view body) {
    return walk("cells", sizes.tensor_columns, written_columns,
                fmt::format("shr.u32 place, thread, 5; mad.lo.u32 place, place, 0x200000, t; "
                            "add.u32 place, place, i; {}",
                            body));
  };
  const bool has_tensor = sizes.tensor_columns != 0;
  const std::string group = fmt::format("cta_group::{}", sizes.cta_group);
  const std::string barrier = has_tensor
                                  ? "tcgen05.fence::before_thread_sync; barrier.cluster.arrive; "
                                    "barrier.cluster.wait; tcgen05.fence::after_thread_sync;\n"
                                  : "bar.sync 0;\n";

  std::string ptx = fmt::format(R"(.version 9.0 .target {} .address_size 64
    .extern .shared .align 1024 .b8 pool[];
    .entry k(.param .u64 registers, .param .u64 bytes, .param .u64 cells) {{
    .reg .b32 r<128>, thread, memory, t, x, i, place; .reg .b64 w<16>, at, %A, %B; .reg .pred p, first;
    mov.u32 thread, %tid.x; setp.lt.u32 first, thread, 32; mov.u32 memory, pool; add.u32 memory, memory, 1024;
    shr.u32 x, memory, 4; cvt.u64.u32 at, x; add.u64 %A, at, {:#x}; add.u64 %B, at, {:#x};
)",
                                target, a_descriptor, b_descriptor);
  ptx += each_register(false) + each_shared("ld.global.b32 x, [at]; st.shared.b32 [place], x;");
  if (has_tensor) {
    ptx += fmt::format(
        R"(setp.eq.u32 p, thread, 0; @p mbarrier.init.shared.b64 [pool], 1;
        {} @first tcgen05.alloc.{}.sync.aligned.shared::cta.b32 [pool+8], {};
        {} ld.shared.b32 t, [pool+8];
        {} tcgen05.wait::st.sync.aligned;
)",
        barrier, group, sizes.tensor_columns, barrier,
        each_column("ld.global.b32 x, [at]; tcgen05.st.sync.aligned.32x32b.x1.b32 [place], {x};"));
  }
  if (!target.starts_with("sm_8")) ptx += "fence.proxy.async;\n";
  ptx += barrier;
  if (has_tensor) {
    ptx += fmt::format(
        R"(mov.u32 x, %cluster_ctarank; or.b32 x, x, thread; setp.ne.u32 p, x, 0; @p bra issued;
        {}
        tcgen05.commit.{}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [pool], {};
      issued:
        mbarrier.try_wait.parity.shared.b64 p, [pool], 0; @!p bra issued;
        tcgen05.fence::after_thread_sync;
        {}
        {} {}
        @first tcgen05.dealloc.{}.sync.aligned.b32 t, {};
)",
        statements, group, (1 << sizes.cta_group) - 1, after,
        each_column("tcgen05.ld.sync.aligned.32x32b.x1.b32 {x}, [place]; "
                    "tcgen05.wait::ld.sync.aligned; st.global.b32 [at], x;"),
        barrier, group, sizes.tensor_columns);
  } else {
    ptx += fmt::format("{}\n{}", statements, barrier);
  }
  ptx +=
      each_register(true) + each_shared("ld.shared.b32 x, [place]; st.global.b32 [at], x;") + "}";
  return simulate({.ptx = ptx,
                   .grid = {sizes.blocks},
                   .block = {kThreads},
                   .cluster = has_tensor ? std::optional(Dim3{sizes.cta_group}) : std::nullopt,
                   .shared_bytes = 1024 + sizes.shared_bytes,
                   .buffers = {bytes_of(registers), bytes_of(shared), bytes_of(tensor)},
                   .arguments = {Pointer{0}, Pointer{1}, Pointer{2}}},
                  options);
}

}  // namespace flatir::sim
