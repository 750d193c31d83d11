#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/isa/inliner.h>
#include <flatir/sim/isa/requirements.h>

#include <algorithm>

namespace flatir::sim {
namespace {

/// The families of one file, and what they do with their operands unless they say otherwise.
struct Chapter {
  std::span<const Family> (*families)();
  Flow flow = Flow::Uses;
};

constexpr Chapter kChapters[] = {
    {control_families},
    {arithmetic_families, Flow::Elementwise},
    {bitwise_families, Flow::Elementwise},
    {memory_families},
    {comparison_families, Flow::Elementwise},
    {conversion_families, Flow::Elementwise},
    {collective_families},
    {fence_families},
    {barrier_families},
    {mbarrier_families},
    {copy_families},
    {tensormap_families},
    {launch_control_families},
    {mma_families, Flow::Product},
    {matrix_transfer_families},
    {wmma_families},
    {wgmma_families},
    {tcgen05_families},
    {annotation_families},
};

std::optional<Dim3> extents(const ptx::Function& entry, std::string_view directive) {
  const auto found = entry.directives.find(directive);
  if (found == entry.directives.end()) return std::nullopt;
  std::vector<u32> numbers = found->second;
  numbers.resize(3, 1);
  return Dim3{numbers[0], numbers[1], numbers[2]};
}

}  // namespace

void decode_by_family(Decoder& decoder) {
  for (const auto& [families, flow] : kChapters) {
    for (const Family& family : families()) {
      if (!is_among(decoder.mnemonic(), family.mnemonics)) continue;
      check_requirements(decoder);
      decoder.flow = flow;
      return family.decode(decoder);
    }
  }
  const bool is_for_textures =
      is_among(decoder.mnemonic(), "tex tld4 txq istypep suld sust sured suq");
  decoder.reject(is_for_textures ? "textures and surfaces are not simulated"
                                 : "the instruction is not modelled");
}

Result<Kernel> assemble(const ptx::Module& module, const GlobalAddresses& globals,
                        const ptx::Function& entry) {
  Assembly assembly(module, globals);
  Kernel& kernel = assembly.kernel;
  kernel.name = entry.name;
  kernel.required_block = extents(entry, ".reqntid");
  kernel.largest_block = extents(entry, ".maxntid");
  kernel.required_cluster = extents(entry, ".reqnctapercluster");
  if (const auto limit = extents(entry, ".maxclusterrank")) kernel.max_cluster_blocks = limit->x;
  kernel.needs_cluster = entry.directives.contains(".explicitcluster");
  kernel.blocks_are_clusters = entry.directives.contains(".blocksareclusters");
  if (kernel.blocks_are_clusters && !(kernel.required_block && kernel.required_cluster))
    return error(Code::Simulation,
                 "`.blocksareclusters` needs `.reqntid` and `.reqnctapercluster`");
  if (const auto limit = extents(entry, ".maxnreg")) kernel.max_registers = limit->x;
  if (const auto blocks = extents(entry, ".minnctapersm"))
    kernel.min_blocks = std::max(blocks->x, 1U);
  for (const auto& [directive, numbers] : entry.directives) {
    if (!is_among(directive,
                  ".reqntid .maxntid .reqnctapercluster .explicitcluster .maxnreg "
                  ".minnctapersm .maxclusterrank .blocksareclusters")) {
      return error(Code::Simulation, "the directive `{}` is not modelled", directive);
    }
    if (is_among(directive, ".reqnctapercluster .explicitcluster .maxclusterrank") &&
        !assembly.features.has(Feature::Clusters)) {
      return error(Code::Simulation, "the directive `{}` needs .target {}", directive,
                   targets_with(Feature::Clusters));
    }
  }

  Frame frame(assembly, entry);
  for (const ptx::Variable& parameter : entry.parameters) {
    if (parameter.bytes() == 0)
      return error(Code::Simulation, "the parameter `{}` has no size", parameter.name);
    frame.define(0, parameter.name, assembly.place(parameter, true));
  }
  Inliner inliner;
  TRY(inliner.expand(frame));
  TRY(inliner.decode(frame, 0, {"exit"}, 0));
  return std::move(assembly).finish();
}

}  // namespace flatir::sim
