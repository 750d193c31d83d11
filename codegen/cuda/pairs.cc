#include <flatir/codegen/cuda/pairs.h>

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace flatir::codegen {

using namespace ir;

namespace {

struct PairInstruction {
  std::string_view operation;
  DType from;
  DType to;
  /// %0 is the result. The operands follow, each in one register, or in two if it is float32.
  std::string ptx;
  Feature needs = Feature::None;
  int operands = 1;
  std::string function = fmt::format("{}_{}{}_pair", operation, type_name(from),
                                     from == to ? "" : "_to_" + type_name(to));
};

void add_arithmetic(std::vector<PairInstruction>& rows) {
  const auto add = [&](std::string_view operation, DType type, std::string ptx, int operands = 2) {
    rows.push_back({operation, type, type, std::move(ptx), Feature::None, operands});
  };
  for (const std::string_view operation : {"add", "sub", "mul"})
    add(operation, float16, fmt::format("{}.rn.f16x2 %0, %1, %2;", operation));
  // Before sm_90, bfloat16 has only the fused form. The constants are 1, -1 and -0.
  const auto fused = [](std::uint32_t constant, std::string_view operands) {
    return fmt::format("{{.reg .b32 c; mov.b32 c, {:#x}; fma.rn.bf16x2 %0, {};}}", constant,
                       operands);
  };
  add("add", bfloat16, fused(0x3F803F80, "%1, c, %2"));
  add("sub", bfloat16, fused(0xBF80BF80, "%2, c, %1"));
  add("mul", bfloat16, fused(0x80008000, "%1, %2, c"));
  for (const auto& [type, name] : {std::pair(float16, "f16x2"), std::pair(bfloat16, "bf16x2")}) {
    add("min", type, fmt::format("min.{} %0, %1, %2;", name));
    add("max", type, fmt::format("max.{} %0, %1, %2;", name));
    add("fma", type, fmt::format("fma.rn.{} %0, %1, %2, %3;", name), 3);
  }
}

/// The float16 of the bits 0x6400 + n is 1024 + n. So small integers convert by a subtraction, once
/// flipping the sign bit has made them unsigned.
std::string integers_to_halves(DType from) {
  const std::uint32_t each = 0x10001;
  const std::uint32_t sign = from.is_signed() ? 1U << (from.bits() - 1) : 0;
  return fmt::format(
      "{{.reg .b32 x, zero; cvt.u32.u16 x, %1; {} mov.b32 zero, {:#x}; "
      "lop3.b32 x, x, {:#x}, zero, 0x6a; sub.rn.f16x2 %0, x, zero;}}",
      from.bits() == 4 ? "mul.lo.u32 x, x, 0x1001;" : "prmt.b32 x, x, 0, 0x4140;",
      (0x6400 | sign) * each, ((1U << from.bits()) - 1) * each);
}

void add_conversions(std::vector<PairInstruction>& rows) {
  const auto add = [&](DType from, DType to, std::string ptx, Feature needs = Feature::None) {
    rows.push_back({"cvt", from, to, std::move(ptx), needs});
  };
  add(float32, float16, "cvt.rn.f16x2.f32 %0, %2, %1;");
  add(float32, bfloat16, "cvt.rn.bf16x2.f32 %0, %2, %1;");
  for (const auto& [type, name] :
       {std::pair(float8_e4m3fn, "e4m3x2"), std::pair(float8_e5m2, "e5m2x2")}) {
    add(float32, type, fmt::format("cvt.rn.satfinite.{}.f32 %0, %2, %1;", name), Feature::Fp8);
    add(float16, type, fmt::format("cvt.rn.satfinite.{}.f16x2 %0, %1;", name), Feature::Fp8);
    add(type, float16, fmt::format("cvt.rn.f16x2.{} %0, %1;", name), Feature::Fp8);
  }
  add(float32, float4_e2m1fn,
      "{.reg .b8 x; cvt.rn.satfinite.e2m1x2.f32 x, %2, %1; cvt.u16.u8 %0, x;}", Feature::Tcgen05);
  add(float4_e2m1fn, float16, "{.reg .b8 x; cvt.u8.u16 x, %1; cvt.rn.f16x2.e2m1x2 %0, x;}",
      Feature::Tcgen05);
  for (const ScalarInfo& scalar : kScalars) {
    const DType type{scalar.kind, 1};
    if (type.is_integer() && type.bits() <= 8) add(type, float16, integers_to_halves(type));
  }
}

const std::vector<PairInstruction>& pair_instructions() {
  static const auto all = [] {
    std::vector<PairInstruction> rows;
    add_arithmetic(rows);
    add_conversions(rows);
    return rows;
  }();
  return all;
}

std::string definition_of(const PairInstruction& row) {
  // Inline assembly has no register of a single byte.
  const auto register_bits = [](DType element) { return std::max(2 * element.bits(), 16); };
  const auto constraint = [&](DType element) { return register_bits(element) == 16 ? 'h' : 'r'; };
  const std::string result = type_name(row.to.with_lanes(2));
  std::vector<std::string> parameters;
  std::vector<std::string> inputs;
  for (const char name : std::string_view("abc").substr(0, row.operands)) {
    parameters.push_back(fmt::format("{} {}", type_name(row.from.with_lanes(2)), name));
    const std::string bits = fmt::format("bit_cast<uint{}_t>({})", 2 * row.from.bits(), name);
    inputs.push_back(row.from == float32
                         ? fmt::format(R"("f"({0}.lane[0]), "f"({0}.lane[1]))", name)
                         : fmt::format(R"("{}"({}))", constraint(row.from),
                                       row.from.is_packed() ? "uint16_t(" + bits + ")" : bits));
  }
  return fmt::format(
      "\n__device__ __forceinline__ {0} {1}({2}) {{\n  uint{3}_t pair;\n"
      "  asm(\"{4}\" : \"={5}\"(pair) : {6});\n  return bit_cast<{0}>(pair);\n}}\n",
      result, row.function, fmt::join(parameters, ", "), register_bits(row.to), row.ptx,
      constraint(row.to), fmt::join(inputs, ", "));
}

constexpr Definition kPairwise{"pairwise", R"(
template <auto Function, int N, class... T>
__device__ __forceinline__ auto pairwise(const Vec<T, N>&... operands) {
  decltype(Function(Vec<T, 2>()...)) pairs[N / 2];
#pragma unroll
  for (int i = 0; i < N / 2; ++i) pairs[i] = Function(bit_cast<Vec<Vec<T, 2>, N / 2>>(operands).lane[i]...);
  return join_pairs(pairs);
}
)"};

constexpr Definition kJoinPairs{"join_pairs", R"(
template <class T, int N>
__device__ __forceinline__ Vec<T, 2 * N> join_pairs(const Vec<T, 2> (&pairs)[N]) {
  return bit_cast<Vec<T, 2 * N>>(pairs);
}
)"};

}  // namespace

std::optional<std::string> pair_function(std::string_view operation, DType from, DType to,
                                         Arch arch) {
  if (to.lanes % 2 != 0) return std::nullopt;
  for (const PairInstruction& row : pair_instructions()) {
    if (row.operation == operation && row.from == from.element() && row.to == to.element() &&
        target_of(arch).has(row.needs)) {
      return to.lanes == 2 ? row.function : "pairwise<" + row.function + ">";
    }
  }
  return std::nullopt;
}

std::string_view opcode_of(BinaryOp op) {
  using enum BinaryOp;
  constexpr auto kNames = std::to_array<std::pair<BinaryOp, std::string_view>>(
      {{Add, "add"}, {Sub, "sub"}, {Mul, "mul"}, {Min, "min"}, {Max, "max"}});
  const auto* found = std::ranges::find(kNames, op, &decltype(kNames)::value_type::first);
  return found != kNames.end() ? found->second : "";
}

std::span<const Definition> pair_definitions() {
  static const auto texts = [] {
    std::vector<std::string> all;
    for (const PairInstruction& row : pair_instructions()) all.push_back(definition_of(row));
    return all;
  }();
  static const auto definitions = [] {
    std::vector<Definition> all{kJoinPairs, kPairwise};
    for (std::size_t i = 0; i < texts.size(); ++i)
      all.push_back({pair_instructions()[i].function, texts[i]});
    return all;
  }();
  return definitions;
}

}  // namespace flatir::codegen
