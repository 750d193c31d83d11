#include <flatir/tests/fuzz/tiles/program.h>
#include <flatir/tests/fuzz/tiles/steps.h>

namespace flatir::fuzz::tiles {

using ir::Arch;

namespace {

using Step = void (*)(Kernel&);

/// The steps that the target and the launch allow. One that few kernels can take is listed more
/// often, so that each has its share of a campaign.
std::vector<Step> steps_for(const Kernel& kernel) {
  const bool has_warps = kernel.threads % 32 == 0;
  const bool has_warpgroups = kernel.threads % 128 == 0;
  const bool has_tma = kernel.arch != Arch::Sm80;
  const bool has_tmem = kernel.arch == Arch::Sm100a && has_warpgroups;
  std::vector<Step> steps;
  const auto add = [&](Step step, int weight, bool allowed = true) {
    if (allowed) steps.insert(steps.end(), weight, step);
  };
  add(elementwise_in_memory, 8);
  add(reduction_in_memory, 3, has_warps);
  add(hand_over, kernel.wants_plant ? 2 : 1, has_warps && kernel.threads > 32);
  add(elementwise_in_fragments, 5, has_warps);
  add(reduction_of_fragment, 2, has_warps);
  add(fragment_elements, 2, has_warps);
  add(cp_async, 2);
  add(tma_load, 2, has_tma);
  add(tma_store, 2, has_tma);
  add(tma_multicast, 4, kernel.cluster > 1);
  add(tma_pair, 6, kernel.pairs);
  add(ldmatrix, 2, has_warps);
  add(stmatrix, 2, has_warps && has_tma);
  add(mma_sync, 2, has_warps);
  add(wgmma, 6, kernel.arch == Arch::Sm90a && has_warpgroups);
  add(tmem_copy, 4, has_tmem);
  add(tcgen05, kernel.pairs ? 10 : 4, has_tmem);
  return steps;
}

}  // namespace

Program generate(const Tape& tape) {
  Choices choices(tape);
  Kernel kernel(choices);
  const bool breaks_rule = choices.one_in(3);
  // A broken step comes last, so that its fault is the only one.
  for (int left = breaks_rule ? choices.pick({1, 1, 1, 2}) : choices.pick({1, 1, 2, 2, 3});
       left > 0; --left) {
    kernel.wants_plant = breaks_rule && left == 1;
    choices.pick(steps_for(kernel))(kernel);
  }
  return kernel.finish();
}

std::vector<std::string> required_features() {
  std::vector<std::string> features;
  for (const char* lowering :
       {"vec_auto", "ldmatrix", "stmatrix", "fragment", "fragment reduction", "memory reduction",
        "cp.async", "tma load", "tma multicast", "tma pair", "tma store", "tmem<->local",
        "mma.sync", "wgmma", "tcgen05", "tcgen05 pair"}) {
    features.push_back(fmt::format("lowering {}", lowering));
  }
  for (const std::string_view rule : rule_names())
    features.push_back(fmt::format("planted {}", rule));
  return features;
}

}  // namespace flatir::fuzz::tiles
