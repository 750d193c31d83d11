#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/fragments.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/isa/mma.h>
#include <flatir/sim/machine/cluster.h>
#include <flatir/sim/machine/fp8_emulation.h>

#include <algorithm>
#include <charconv>
#include <cmath>

// `mma.sync`. Whatever the type, a register of A or B holds eight rows by four words.
namespace flatir::sim {
namespace {

/// The modifiers that go together.
struct MmaForm {
  std::string_view kind;
  std::string_view inputs;
  std::string_view shapes;
  std::string_view accumulators;
  /// With block scaling. The first size is the default, where there is only one.
  std::string_view scale_sizes;
  std::string_view scale_types;
};

constexpr std::string_view kByteFloats = "e4m3 e5m2 e3m2 e2m3 e2m1";

/// The first that has the statement's kind and one of its types applies, so "f16" comes last.
constexpr MmaForm kMmaForms[] = {
    {"kind::f8f6f4", kByteFloats, "m16n8k32", "f32 f16"},
    {"kind::mxf8f6f4", kByteFloats, "m16n8k32", "f32", "scale_vec::1X", "ue8m0"},
    {"kind::mxf4", "e2m1", "m16n8k64", "f32", "scale_vec::2X", "ue8m0"},
    {"kind::mxf4nvf4", "e2m1", "m16n8k64", "f32", "scale_vec::2X scale_vec::4X", "ue8m0 ue4m3"},
    {"", "e4m3 e5m2", "m16n8k32 m16n8k16", "f32 f16"},
    {"", "s8 u8", "m16n8k32 m16n8k16 m8n8k16", "s32"},
    {"", "s4 u4", "m16n8k64 m16n8k32 m8n8k32", "s32"},
    {"", "f64", "m8n8k4 m16n8k4 m16n8k8 m16n8k16", "f64"},
    {"", "tf32", "m16n8k8 m16n8k4", "f32"},
    {"", "bf16", "m16n8k16 m16n8k8", "f32"},
    {"", "f16", "m16n8k16 m16n8k8", "f32 f16"},
};

/// An operand's scale factors: a register, and which of its bytes and of each four lanes hold them.
struct ScaleSelector {
  Reg data;
  Reg byte;
  Reg thread;

  static ScaleSelector decode(Decoder& d) {
    const Reg data = d.source("b32");
    const std::vector<Reg> ids = d.sources(Type::named("u16"), 2);
    return {data, ids[0], ids[1]};
  }

  /// Each eight rows take one lane of four. Returns false after a fault.
  bool read(Warp& warp, BlockScaling scaling, std::span<u32> out) const {
    const u32 first_byte = warp.get<u16>(byte);
    const auto eights = static_cast<u32>(out.size() / 8);
    const u32 first = warp.get<u16>(thread) * eights;
    if (first_byte >= 4 || first_byte % scaling.count != 0 || first >= 4) {
      warp.fail(Kind::Misuse, "there is no scale selector {{{}, {}}} for this operand", first_byte,
                first / eights);
      return false;
    }
    for (u32 row = 0; row < out.size(); ++row)
      out[row] = warp.get(data, row % 8 * 4 + first + row / 8) >> 8 * first_byte;
    return true;
  }
};

struct WarpMultiply {
  Product form;
  /// A float16 accumulator has only the first two.
  std::array<Reg, 4> d;
  std::array<Reg, 4> a;
  std::array<Reg, 2> b;
  std::array<Reg, 4> c;
  ScaleSelector a_selector;
  ScaleSelector b_selector;

  [[nodiscard]] AccumulatorFragment accumulator(std::span<const Reg> regs) const {
    const bool is_half = form.accumulator == Accumulator::Float16;
    return {regs.first(is_half ? 2 : 4), is_half};
  }

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    alignas(Strip) std::array<OperandRow, kStripRows> left;
    alignas(Strip) std::array<OperandRow, kMmaColumns> right;
    std::array<Strip, kMmaColumns> sums;
    OperandFragment{a}.read(warp.registers, left.data());
    OperandFragment{b}.read(warp.registers, right.data());
    accumulator(c).read(warp.registers, sums.data());
    std::array<u32, kStripRows> a_scales;
    std::array<u32, kMmaColumns> b_scales;
    if (form.scaling.count != 0 && !(a_selector.read(warp, form.scaling, a_scales) &&
                                     b_selector.read(warp, form.scaling, b_scales))) {
      return Step::Fault;
    }

    const TensorCore& core = warp.cluster->launch.chip.core;
    if (core.emulates_fp8_mma && (form.a == Element::E4M3 || form.a == Element::E5M2)) {
      emulate_fp8_mma(form, core.wide, left, right, sums);
    } else {
      Product product = form;
      product.adder = core.adder_for(form.a);
      multiply(product, {left, a_scales}, {right, b_scales}, std::array{sums.data()});
    }
    accumulator(d).write(warp.registers, sums.data());
    count_multiplication(warp, kStripRows * kMmaColumns);
    return Step::Next;
  }
};

/// A chain of fused multiply-adds, in the order of k. A register holds eight rows by four of K.
struct DoubleMultiply {
  std::vector<Reg> d;
  std::vector<Reg> a;
  std::vector<Reg> b;
  std::vector<Reg> c;

  Step operator()(Warp& warp) const {
    if (const auto step = warp.gather_whole_warp()) return *step;
    std::array<PerLane<double>, 4> sums;
    vectorized([&] {
      for (u32 at = 0; at < c.size(); ++at) accumulate(warp, at, sums[at]);
    });
    for (u32 at = 0; at < d.size(); ++at) {
      for (u32 lane = 0; lane < kLanes; ++lane) warp.set(d[at], lane, sums[at][lane]);
    }
    count_multiplication(warp, static_cast<u32>(d.size()) * kLanes);
    return Step::Next;
  }

  void accumulate(const Warp& warp, u32 index, PerLane<double>& sum) const {
    const auto load = [&](Reg reg) {
      const Row* const rows = warp[reg];
      PerLane<double> values;
      for (u32 lane = 0; lane < kLanes; ++lane) values[lane] = get_lane<double>(rows, lane);
      return values;
    };
    sum = load(c[index]);
    for (std::size_t step = 0; step < b.size(); ++step) {
      const PerLane<double> left = load(a[step * c.size() / 2 + index / 2]);
      const PerLane<double> right = load(b[step]);
      for (u32 k = 0; k < 4; ++k) {
        std::array<double, 4> columns;
        for (u32 at = 0; at < 4; ++at) columns[at] = right[(2 * at + index % 2) * 4 + k];
        for (u32 row = 0; row < kLanes; row += 4) {
#pragma omp simd
          for (u32 at = 0; at < 4; ++at)
            sum[row + at] = std::fma(left[row + k], columns[at], sum[row + at]);
        }
      }
    }
  }
};

BlockScaling decode_scaling(Decoder& d, const MmaForm& form) {
  d.require("block_scale");
  const bool has_default = form.scale_sizes.find(' ') == std::string_view::npos;
  if (has_default) d.take(form.scale_sizes);
  const std::string_view size = has_default ? form.scale_sizes : d.require(form.scale_sizes);
  const BlockScaling scaling{
      static_cast<u32>(size[size.size() - 2] - '0'),
      d.require(form.scale_types) == "ue4m3" ? ScaleType::UE4M3 : ScaleType::UE8M0};
  if (scaling.type == ScaleType::UE4M3 && scaling.count != 4)
    d.reject(".ue4m3 needs .scale_vec::4X");
  return scaling;
}

void multiply_accumulate(Decoder& d) {
  for (const std::string_view modifier : {"sync", "aligned", "row", "col"}) d.require(modifier);
  const auto* form = std::ranges::find_if(kMmaForms, [&](const MmaForm& it) {
    return (it.kind.empty() || d.has(it.kind)) && d.has(it.inputs);
  });
  if (form == std::end(kMmaForms)) return d.reject("its types are not modelled");
  d.take(form->kind);
  const std::string_view shape = d.require(form->shapes);
  const u32 eights = shape.starts_with("m16") ? 2 : 1;
  u32 depth = 0;
  std::from_chars(&shape[shape.find('k') + 1], shape.data() + shape.size(), depth);
  const std::string_view d_type = d.require(form->accumulators);
  const std::string_view a_type = d.require(form->inputs);
  const std::string_view b_type = d.require(form->inputs);
  d.require(d_type);
  if (d_type == "f64") return multiply_doubles(d, eights, depth);

  WarpMultiply multiply{.form{.a = element_named(a_type),
                              .b = element_named(b_type),
                              .accumulator = decode_accumulator(d, d_type)}};
  Product& product = multiply.form;
  if (!form->scale_sizes.empty()) product.scaling = decode_scaling(d, *form);
  if (product.scaling.count > 1) product.a = product.b = Element::PackedE2M1;

  const Type word = Type::named("b32");
  const std::size_t halves = depth / encoding_of(product.a).per_word() / 4;
  const std::size_t sums = d_type == "f16" ? eights : 2 * eights;
  // A smaller shape is computed as the largest, padded with zeros.
  const auto fill = [](std::span<Reg> regs, const std::vector<Reg>& named, Reg padding) {
    std::fill(std::ranges::copy(named, regs.begin()).out, regs.end(), padding);
  };
  const Reg zero = d.constant(0);
  fill(multiply.d, d.destinations(word, sums), eights == 1 ? d.temporary() : zero);
  fill(multiply.a, d.sources(word, eights * halves), zero);
  fill(multiply.b, d.sources(word, halves), zero);
  fill(multiply.c, d.sources(d_type == "f32" ? Type::named("f32") : word, sums), zero);
  if (product.scaling.count != 0) {
    multiply.a_selector = ScaleSelector::decode(d);
    multiply.b_selector = ScaleSelector::decode(d);
  }
  d.emit(multiply);
}

}  // namespace

void multiply_doubles(Decoder& d, u32 eights, u32 depth) {
  if (eights == 2) d.needs(Feature::WideDoubleMma);
  const Type type = Type::named("f64");
  const Rounding rounding = rounding_named(d.choose("rn rz rm rp"));
  const DoubleMultiply multiply{d.destinations(type, std::size_t{2} * eights),
                                d.sources(type, eights * depth / 4), d.sources(type, depth / 4),
                                d.sources(type, std::size_t{2} * eights)};
  set_rounding(d.emit(multiply), rounding);
}

std::span<const Family> mma_families() {
  static constexpr Family kFamilies[] = {{"mma", multiply_accumulate}};
  return kFamilies;
}

}  // namespace flatir::sim
