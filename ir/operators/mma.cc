#include <flatir/ir/operators/mma.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::ir {
namespace {

Layout::Iter by_lanes(std::int64_t extent, std::int64_t stride) {
  return {extent, stride, std::string(axis::kLane)};
}

Layout::Iter by_warps(std::int64_t extent) { return {extent, 1, std::string(axis::kWarp)}; }

/// One instruction takes 32 bytes of each row.
MmaAtom tcgen05(std::string_view kind, std::vector<MmaType> inputs, std::string_view name = {}) {
  const DType input = inputs.front().dtype;
  return {.family = MmaFamily::Tcgen05,
          .name = name,
          .needs = Feature::Tcgen05,
          .shape = {128, 8, input.elements_in(32)},
          .max_n = 256,
          .inputs = std::move(inputs),
          .accumulator = {float32, "f32", 1},
          .kind = kind,
          .transposes = input.bits() == 8 || input.bits() == 16};
}

MmaAtom scaled(MmaAtom atom, const MmaType& scale, std::int64_t block) {
  atom.scale = scale;
  atom.scale_block = block;
  return atom;
}

/// Digits with no axis named count a thread's own elements. The PTX manual draws each fragment.
std::vector<MmaAtom> make_mma_atoms() {
  const MmaType f16{float16, "f16", 0};
  const MmaType bf16{bfloat16, "bf16", 1};
  const MmaType f32{float32, "f32", 1};
  const std::vector<MmaType> fp8{{float8_e4m3fn, "e4m3", 0}, {float8_e5m2, "e5m2", 1}};
  const MmaType fp4{float4_e2m1fn, "e2m1", 1};
  const MmaType ue8m0{float8_e8m0fnu, "ue8m0", 1};
  // In every fragment, a warp's lanes form eight groups of four, and a group shares a row.
  const Layout::Iter group = by_lanes(8, 4);
  const Layout::Iter in_group = by_lanes(4, 1);

  return {
      {.family = MmaFamily::Sync,
       .name = "mma.m16n8k16",
       .shape = {16, 8, 16},
       .inputs = {f16, bf16},
       .accumulator = f32,
       .a = {{{2, 2}, group}, {{2, 4}, in_group, {2, 1}}},
       .b = {{group}, {{2, 2}, in_group, {2, 1}}},
       .c = {{{2, 2}, group}, {in_group, {2, 1}}}},

      {.family = MmaFamily::Sync,
       .name = "mma.m16n8k8",
       .shape = {16, 8, 8},
       .inputs = {f16, bf16},
       .accumulator = f32,
       .a = {{{2, 2}, group}, {in_group, {2, 1}}},
       .b = {{group}, {in_group, {2, 1}}},
       .c = {{{2, 2}, group}, {in_group, {2, 1}}}},

      {.family = MmaFamily::Wgmma,
       .name = "wgmma.mma_async",
       .needs = Feature::Wgmma,
       .shape = {64, 8, 16},
       .max_n = 256,
       .inputs = {f16, bf16},
       .accumulator = f32,
       .transposes = true,
       .c = {{by_warps(4), {2, 2}, group}, {in_group, {2, 1}}}},

      tcgen05("f16", {f16, bf16}, "tcgen05.mma"),
      tcgen05("tf32", {{float32, "tf32", 2}}),
      tcgen05("f8f6f4", fp8),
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

Result<std::vector<const MmaAtom*>> find_mma_atoms(MmaFamily family, DType input,
                                                   DType accumulator) {
  std::vector<const MmaAtom*> found;
  std::vector<std::string> offered;
  for (const MmaAtom& atom : mma_atoms()) {
    if (atom.family != family) continue;
    if (atom.input(input) != nullptr && atom.accumulator.dtype == accumulator)
      found.push_back(&atom);
    std::vector<std::string> inputs;
    for (const MmaType& type : atom.inputs) inputs.push_back(to_string(type.dtype));
    const std::string types =
        fmt::format("{} into {}", fmt::join(inputs, " or "), to_string(atom.accumulator.dtype));
    if (std::ranges::count(offered, types) == 0) offered.push_back(types);
  }
  if (!found.empty()) return found;
  return error(Code::NoLowering, "it multiplies {}, not {} into {}", fmt::join(offered, ", or "),
               to_string(input), to_string(accumulator));
}

}  // namespace flatir::ir
