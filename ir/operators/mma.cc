#include <flatir/ir/operators/mma.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::ir {
namespace {

Layout::Iter by_lanes(std::int64_t extent, std::int64_t stride) {
  return {extent, stride, std::string(axis::kLane)};
}

Layout::Iter by_warps(std::int64_t extent) { return {extent, 1, std::string(axis::kWarp)}; }

// In every fragment, a warp's lanes form eight groups of four, and a group shares a row. Digits
// with no axis named count a thread's own elements. The PTX manual draws each fragment.
Layout::Iter group() { return by_lanes(8, 4); }
Layout::Iter in_group() { return by_lanes(4, 1); }

/// What all families have in common. One instruction takes 32 bytes of each row.
MmaAtom atom_of(MmaFamily family, std::string_view name, Feature needs, std::int64_t rows,
                std::vector<MmaType> inputs) {
  const DType input = inputs.front().dtype;
  return {.family = family,
          .name = name,
          .needs = needs,
          .shape = {rows, 8, input.elements_in(32)},
          .inputs = std::move(inputs),
          .accumulator = input.is_float() ? MmaType{float32, "f32", 1} : MmaType{int32, "s32", 2}};
}

MmaAtom mma_sync(std::string_view name, std::vector<MmaType> inputs,
                 Feature needs = Feature::None) {
  MmaAtom atom = atom_of(MmaFamily::Sync, name, needs, 16, std::move(inputs));
  const std::int64_t word = atom.inputs.front().dtype.elements_in(4);
  atom.a = {{{2, word}, group()}, {{2, 2 * word}, in_group(), {word, 1}}};
  atom.b = {{group()}, {{2, word}, in_group(), {word, 1}}};
  atom.c = {{{2, 2}, group()}, {in_group(), {2, 1}}};
  return atom;
}

/// The same with only the first half of K.
MmaAtom halved(MmaAtom atom) {
  atom.shape.k /= 2;
  for (MmaFragment* operand : {&atom.a, &atom.b}) operand->columns.erase(operand->columns.begin());
  return atom;
}

/// Each of four warps holds its 16 rows as mma.sync would.
MmaAtom wgmma(std::string_view name, std::vector<MmaType> inputs) {
  MmaAtom atom = mma_sync(name, std::move(inputs), Feature::Wgmma);
  atom.family = MmaFamily::Wgmma;
  atom.shape.m *= 4;
  atom.max_n = 256;
  atom.transposes = atom.inputs.front().dtype.bits() == 16;
  for (MmaFragment* operand : {&atom.a, &atom.c})
    operand->rows.insert(operand->rows.begin(), by_warps(4));
  atom.b = {};
  return atom;
}

MmaAtom tcgen05(std::string_view kind, std::vector<MmaType> inputs, std::string_view name = {},
                Feature needs = Feature::Tcgen05) {
  MmaAtom atom = atom_of(MmaFamily::Tcgen05, name, needs, 128, std::move(inputs));
  const int bits = atom.inputs.front().dtype.bits();
  atom.max_n = 256;
  atom.kind = kind;
  atom.transposes = bits == 8 || bits == 16;
  return atom;
}

MmaAtom scaled(MmaAtom atom, const MmaType& scale, std::int64_t block) {
  atom.scale = scale;
  atom.scale_block = block;
  return atom;
}

std::vector<MmaAtom> make_mma_atoms() {
  const std::vector<MmaType> f16{{float16, "f16", 0}, {bfloat16, "bf16", 1}};
  const std::vector<MmaType> fp8{{float8_e4m3fn, "e4m3", 0}, {float8_e5m2, "e5m2", 1}};
  const std::vector<MmaType> i8{{int8, "s8", 1}, {uint8, "u8", 0}};
  const MmaType tf32{float32, "tf32", 2};
  const MmaType fp4{float4_e2m1fn, "e2m1", 1};
  const MmaType ue8m0{float8_e8m0fnu, "ue8m0", 1};

  return {
      mma_sync("mma.m16n8k16", f16),
      halved(mma_sync("mma.m16n8k8", f16)),
      mma_sync("mma.m16n8k8_tf32", {tf32}),
      mma_sync("mma.m16n8k32_fp8", fp8, Feature::Fp8),
      mma_sync("mma.m16n8k32_i8", i8),

      wgmma("wgmma.mma_async", f16),
      wgmma("wgmma.mma_async_tf32", {tf32}),
      wgmma("wgmma.mma_async_fp8", fp8),
      wgmma("wgmma.mma_async_i8", i8),

      tcgen05("f16", f16, "tcgen05.mma"),
      tcgen05("tf32", {tf32}),
      tcgen05("f8f6f4", fp8),
      tcgen05("i8", i8, "tcgen05.mma_i8", Feature::Tcgen05Int8),
      scaled(tcgen05("mxf8f6f4", fp8), ue8m0, 32),
      scaled(tcgen05("mxf4", {fp4}), ue8m0, 32),
      scaled(tcgen05("mxf4nvf4", {fp4}), {float8_e4m3fn, "ue4m3", 0}, 16),
  };
}

}  // namespace

std::int64_t MmaFragment::elements() const {
  return Layout{rows}.span() + Layout{columns}.span() - 1;
}

const MmaType* MmaAtom::input(DType dtype) const {
  const auto found = std::ranges::find(inputs, dtype, &MmaType::dtype);
  return found != inputs.end() ? &*found : nullptr;
}

std::span<const MmaAtom> mma_atoms() {
  static const std::vector<MmaAtom> atoms = make_mma_atoms();
  return atoms;
}

Result<std::vector<const MmaAtom*>> find_mma_atoms(MmaFamily family, DType a, DType b,
                                                   DType accumulator) {
  std::vector<const MmaAtom*> found;
  std::vector<std::string> offered;
  for (const MmaAtom& atom : mma_atoms()) {
    if (atom.family != family) continue;
    if (atom.input(a) != nullptr && atom.accumulator.dtype == accumulator &&
        (a == b || (atom.mixes() && atom.input(b) != nullptr))) {
      found.push_back(&atom);
    }
    std::vector<std::string> inputs;
    for (const MmaType& type : atom.inputs) inputs.push_back(to_string(type.dtype));
    const std::string types =
        fmt::format("{} into {}", fmt::join(inputs, " or "), to_string(atom.accumulator.dtype));
    if (std::ranges::count(offered, types) == 0) offered.push_back(types);
  }
  if (!found.empty()) return found;
  if (a != b) return error(Code::NoLowering, "A and B have different dtypes");
  return error(Code::NoLowering, "it multiplies {}, not {} into {}", fmt::join(offered, ", or "),
               to_string(a), to_string(accumulator));
}

}  // namespace flatir::ir
