#pragma once

// Breaks each barrier, wait, fence and count of a kernel in turn, and requires the checker to
// notice. What it need not notice is listed with the reason, and the list must be exact.
// With FLATIR_SHOW_MUTANTS set, it prints each mutant and what was found.

#include <flatir/ir/script.h>

#include <map>
#include <string>
#include <vector>

namespace flatir::bench {

using Definitions = decltype(ir::ScriptOptions::definitions);
/// Sizes and arguments, as `flatir run` takes them. Other tensors get small integers.
using Sizes = std::map<std::string, std::string>;

/// Mutants that are still right.
struct Redundancy {
  std::string_view reason;
  std::vector<std::string> mutants;
};

inline constexpr std::string_view kInitReleased =
    "The barrier that follows releases the initialisation by itself.";
inline constexpr std::string_view kInitFenced =
    "fence.mbarrier_init has released all that is needed.";
inline constexpr std::string_view kOnlyFaster = "It only lets the next kernel start sooner.";
inline constexpr std::string_view kFreesStage =
    "The signal publishes no data. It says that a tensor core has finished reading a stage.";
inline constexpr std::string_view kCopyReleases =
    "The copy releases its own data when it completes, and the thread has written none.";
inline constexpr std::string_view kTensorFenced =
    "Only tensor memory is passed on, and tcgen05 fences compose with relaxed signals.";
inline constexpr std::string_view kOnlyLifetime = "It only says that the other block is there.";
inline constexpr std::string_view kOnlyConverges =
    "It gathers the warp's lanes for an .aligned instruction, which waits for them too.";
inline constexpr std::string_view kBeforeDealloc =
    "Every load has been awaited, and the fences order no dealloc, which is synchronous.";
inline constexpr std::string_view kOwnPipeline =
    "The products before are this thread's own, into the same accumulator.";

inline const Redundancy kInitFence{
    kInitReleased, {"T.ptx.fence.mbarrier_init(): without fence.mbarrier_init.release.cluster"}};
inline const Redundancy kEarlyLaunch{
    kOnlyFaster,
    {"T.ptx.griddepcontrol.launch_dependents(): without griddepcontrol.launch_dependents"}};

/// The name of the mutant that lacks a script's n-th fence of this kind.
std::string after_fence(int number);

/// `name` is a script of bench/gemm. The sizes should give each block several tiles, and each tile
/// more steps than there are stages.
void mutate(std::string_view name, const Definitions& definitions, const Sizes& sizes,
            const std::vector<Redundancy>& redundancies);

}  // namespace flatir::bench
