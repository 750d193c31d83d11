#include <flatir/sim/isa/tcgen05.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr decltype(MmaKind::elements) kByteFloatCodes{Element::E4M3, Element::E5M2, std::nullopt,
                                                      Element::E2M3, Element::E3M2, Element::E2M1};

constexpr MmaKind kMmaKinds[] = {
    {"kind::f16", {Element::Float16, Element::BFloat16}},
    {"kind::tf32", {std::nullopt, std::nullopt, Element::TensorFloat32}},
    {"kind::f8f6f4", kByteFloatCodes},
    {"kind::i8", {Element::U8, Element::S8}},
    {"kind::mxf8f6f4", kByteFloatCodes, 1},
    {"kind::mxf4", {std::nullopt, Element::PackedE2M1}, 2},
    {"kind::mxf4nvf4", {std::nullopt, Element::PackedE2M1}, 2},
};

u32 decode_scale_count(Decoder& d, const MmaKind& kind) {
  d.require("block_scale");
  if (kind.name == "kind::mxf4nvf4") {
    const std::string_view size = d.require("scale_vec::2X scale_vec::4X block16 block32");
    return is_among(size, "scale_vec::4X block16") ? 4 : 2;
  }
  d.take(kind.scales_of_32 == 1 ? "scale_vec::1X block32" : "scale_vec::2X block32");
  return kind.scales_of_32;
}

u32 reserved_bits(const MmaOpcode& opcode) {
  if (opcode.scales != 0) return 3U | 1U << 3 | 1U << 6 | 7U << 24 | 1U << 31;
  const u32 saturate = opcode.kind->name == "kind::i8" ? 0 : 1U << 3;
  const u32 maximum_shift = opcode.weight_stationary ? 0 : 3U << 30;
  return saturate | 1U << 6 | 1U << 23 | 1U << 29 | maximum_shift;
}

std::optional<Accumulator> accumulator_in(u32 bits, Element element) {
  const u32 code = bit_field(bits, 4, 2);
  if (encoding_of(element).is_integer()) {
    if (code != 2) return std::nullopt;
    return bit_field(bits, 3, 1) != 0 ? Accumulator::SaturatingInt32 : Accumulator::Int32;
  }
  if (code == 1) return Accumulator::Float32;
  const bool has_range_of_half =
      encoding_of(element).format.exponent_bits <= kFloat16.exponent_bits;
  return code == 0 && has_range_of_half ? std::optional(Accumulator::Float16) : std::nullopt;
}

bool has_shape(const MmaOpcode& opcode, const InstructionDescriptor& it) {
  if (it.n == 0 || it.n > kMaxOperandRows) return false;
  if (opcode.weight_stationary) {
    return std::has_single_bit(it.m) && it.m >= 32 && it.m <= 128 && std::has_single_bit(it.n) &&
           it.n >= 64;
  }
  const Encoding& b = encoding_of(it.product.b);
  const bool is_coarse =
      (b.is_integer() && (it.n > 32 || opcode.blocks == 2)) || (b.room == 8 && it.b_mn_major);
  return (it.m == 64 * opcode.blocks || it.m == 128 * opcode.blocks) &&
         it.n % ((is_coarse ? 16 : 8) * opcode.blocks) == 0;
}

/// Fills in the types, and returns what is wrong with them, if anything.
std::string_view read_types(const MmaOpcode& opcode, u32 bits, InstructionDescriptor& it) {
  const std::optional<Element> a = opcode.kind->elements[bit_field(bits, 7, 3)];
  const std::optional<Element> b = opcode.kind->elements[bit_field(bits, 10, 3)];
  if (!a || !b || (encoding_of(*a).room == 16 && a != b)) return "its types do not fit the .kind";
  it.product.a = *a;
  it.product.b = *b;
  if (encoding_of(*a).is_integer() && bit_field(bits, 13, 2) != 0)
    return "integers cannot be negated";
  if (*a == Element::PackedE2M1 && (it.a_mn_major || it.b_mn_major))
    return "packed 4-bit operands cannot be MN-major";
  if (opcode.scales == 0) {
    const std::optional<Accumulator> accumulator = accumulator_in(bits, *a);
    if (!accumulator) return "its accumulator's type does not fit the operands'";
    it.product.accumulator = *accumulator;
    return {};
  }
  it.product.scaling = {opcode.scales,
                        bit_field(bits, 23, 1) != 0 ? ScaleType::UE8M0 : ScaleType::UE4M3};
  if (it.product.scaling.type == ScaleType::UE4M3 && opcode.scales != 4)
    return "ue4m3 scale factors need .scale_vec::4X or .block16";
  it.a_scale_byte = bit_field(bits, 29, 2);
  it.b_scale_byte = bit_field(bits, 4, 2);
  if (it.a_scale_byte % opcode.scales != 0 || it.b_scale_byte % opcode.scales != 0)
    return "a scale factor ID is not a multiple of the scale vector's size";
  return {};
}

}  // namespace

MmaOpcode MmaOpcode::decode(Decoder& d) {
  MmaOpcode opcode{.blocks = decode_cta_group(d)};
  const std::string_view name = d.require(
      "kind::f16 kind::tf32 kind::f8f6f4 kind::i8 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4");
  opcode.kind = std::ranges::find(kMmaKinds, name, &MmaKind::name);
  if (opcode.kind->scales_of_32 != 0) opcode.scales = decode_scale_count(d, *opcode.kind);
  opcode.weight_stationary = d.take("ws");
  if (opcode.weight_stationary && (opcode.blocks != 1 || opcode.scales != 0))
    d.reject(".ws goes with neither .cta_group::2 nor block scaling");
  return opcode;
}

std::optional<InstructionDescriptor> InstructionDescriptor::from(const Warp& warp,
                                                                 const MmaOpcode& opcode,
                                                                 u32 bits) {
  const auto refuse = [&](Kind kind, std::string_view why) {
    warp.fail(kind, "instruction descriptor {:#010x}: {}", bits, why);
    return std::nullopt;
  };
  if (opcode.scales > 1 && bit_field(bits, 31, 1) != 0)
    return refuse(Kind::Unsupported, "K = 96 is not modelled");
  if ((bits & reserved_bits(opcode)) != 0) return refuse(Kind::Misuse, "reserved bits are set");
  if (bit_field(bits, 2, 1) != 0) return refuse(Kind::Unsupported, "sparsity is not modelled");

  InstructionDescriptor it{.product{.negate = bit_field(bits, 13, 1) != bit_field(bits, 14, 1)},
                           .m = bit_field(bits, 24, 5) * 16,
                           .n = bit_field(bits, 17, 6) * 8,
                           .a_mn_major = bit_field(bits, 15, 1) != 0,
                           .b_mn_major = bit_field(bits, 16, 1) != 0};
  if (const std::string_view fault = read_types(opcode, bits, it); !fault.empty())
    return refuse(Kind::Misuse, fault);
  if (!has_shape(opcode, it)) {
    return refuse(Kind::Misuse,
                  fmt::format("there is no {} by {} shape with {}.cta_group::{} and these types",
                              it.m, it.n, opcode.weight_stationary ? ".ws" : "", opcode.blocks));
  }
  it.product.adder = warp.cluster->launch.chip.core.adder_for(it.product.a);
  return it;
}

std::optional<SharedMatrix> described_matrix(Warp& warp, u64 descriptor, const MatrixShape& shape) {
  const auto refuse = [&](Kind kind, std::string_view why) {
    warp.fail(kind, "matrix descriptor {:#018x}: {}", descriptor, why);
    return std::nullopt;
  };
  const u32 mode = bit_field(descriptor, 61, 3);
  if (bit_field(descriptor, 46, 3) != 1 || bit_field(descriptor, 53, 8) != 0 ||
      (mode % 2 != 0 && mode != 1)) {
    return refuse(Kind::Misuse, "its fixed bits or its swizzle mode are wrong");
  }
  if (bit_field(descriptor, 52, 1) != 0)
    return refuse(Kind::Unsupported, "absolute offsets are not modelled");
  const Swizzle swizzle = mode == 1 ? Swizzle{128, true} : Swizzle{kSwizzleSpans[mode / 2]};
  if (swizzle.moves_pairs && !shape.mn_major)
    return refuse(Kind::Unsupported, "32-byte atoms are modelled only for MN-major operands");
  if (shape.mn_major && swizzle.moves_pairs != (shape.element_bytes == 4))
    return refuse(Kind::Misuse,
                  "MN-major operands have 32-byte atoms if and only if they are tf32");
  return SharedMatrix::from(warp, descriptor, swizzle, shape);
}

}  // namespace flatir::sim
