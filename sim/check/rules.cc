#include <flatir/sim/check/rules.h>

#include <algorithm>
#include <array>

namespace flatir::sim {
namespace {

struct RuleRow {
  Rule rule;
  Lint lint;
};

using enum Rule;
using enum Severity;

// Users write these names in commands and case files, so a name never changes.
constexpr RuleRow kRows[] = {
    {DataRace,
     {"data-race", Kind::Race, Error,
      "put a barrier, or a release and an acquire that reach both threads, between the accesses"}},
    {FenceOrder,
     {"fence-order", Kind::Race, Error,
      "two fence.sc fell between the accesses on this run, but nothing makes them; wait for a flag "
      "that is set after the first"}},
    {EarlyStart,
     {"early-start", Kind::Race, Error,
      "execute griddepcontrol.wait before this access, or do not let the kernel start early"}},
    {StreamRace,
     {"stream-race", Kind::Race, Error,
      "record an event after the first and let the other stream wait for it, or use one stream"}},
    {HostRace,
     {"host-race", Kind::Race, Error,
      "wait for the stream, an event or the device before the host uses this memory"}},
    {StaleLoad,
     {"stale-load", Kind::Race, Error,
      "use an ordinary load, without __ldg or const __restrict__, for what the kernel writes"}},
    {SharedBarrier,
     {"shared-barrier", Kind::Race, Error, "give each group of warps a barrier of its own"}},
    {LateExpectation,
     {"late-expectation", Kind::Race, Error,
      "let this thread arrive afterwards, as mbarrier.arrive.expect_tx does"}},
    {PeerNotStarted,
     {"peer-not-started", Kind::Race, Error,
      "pass a cluster barrier before using another block's shared memory"}},
    {EarlyExit,
     {"early-exit", Kind::Race, Error,
      "wait for the access before the block exits, with a cluster barrier if another block makes "
      "it"}},
    {UnwrittenValue,
     {"unwritten-value", Kind::Uninitialized, Error,
      "write the memory first, or select another value where it is not written"}},
    {AbsentLane,
     {"absent-lane", Kind::Uninitialized, Error,
      "read only lanes that exist and are in the member mask, or discard what the others give"}},
    {EarlyUse, {"early-use", Kind::NotArrived, Error, "wait for the work before using its result"}},
    {ArrayBounds,
     {"array-bounds", Kind::OutOfRange, Error, "keep the index inside the array, or enlarge it"}},
    {DivergentLanes,
     {"divergent-lanes", Kind::Misuse, Error,
      "move the barrier out of the branch, or use barrier.sync, which is not .aligned"}},
    {BarrierMismatch,
     {"barrier-mismatch", Kind::Misuse, Error,
      "let all the warps give one count, and all or none use bar.red"}},
    {PartialWarpgroup,
     {"partial-warpgroup", Kind::Misuse, Error, "branch on the warpgroup, and not on the warp"}},
    {MbarrierOverwritten,
     {"mbarrier-overwritten", Kind::Misuse, Error, "give the mbarrier eight bytes of its own"}},

    {SameValue, {"same-value", Kind::Race, Warning, "let one thread store the value"}},
    {VolatileData,
     {"volatile-data", Kind::Race, Warning,
      "volatile orders nothing; put __syncwarp, a barrier or fences between the accesses"}},
    {SwapGuess,
     {"swap-guess", Kind::Race, Warning,
      "take the first guess with a relaxed load, as cuda::atomic_ref does, or a volatile one"}},
    {HostSignal,
     {"host-signal", Kind::Race, Warning,
      "this is right only if the host has waited for a signal from the host function behind the "
      "earlier work; an event would show that"}},
    {ReadOnlyWritten,
     {"read-only-written", Kind::Race, Warning,
      "use an ordinary load, without __ldg or const __restrict__, for what the kernel writes"}},
    {MissedPhase,
     {"missed-phase", Kind::Race, Warning, "order the wait before an arrival of the next phase"}},
    {SkippedPhase,
     {"skipped-phase", Kind::Race, Warning,
      "wait for every phase in turn, or synchronise with a thread that has"}},
    {UnawaitedPhase,
     {"unawaited-phase", Kind::Race, Warning,
      "check the mbarrier's count, and let some thread wait for each phase before the next "
      "begins"}},
    {PipelineOrder,
     {"pipeline-order", Kind::Race, Warning,
      "wait for a tcgen05.commit of the first instruction before issuing the second"}},
    {PeerAssumed, {"peer-assumed", Kind::Race, Warning, "pass a cluster barrier first"}},
    {ExitInFlight,
     {"exit-in-flight", Kind::Race, Warning,
      "end the kernel with a cluster barrier for a signal, or cp.async.bulk.wait_group for a "
      "store"}},
    {UnwrittenGlobal,
     {"unwritten-global", Kind::Uninitialized, Warning,
      "clear the memory first; on a card it holds whatever was there before"}},
    {ReleaseAcquire,
     {"release-acquire", Kind::MissingFence, Warning,
      "release and acquire the flag or the mbarrier, or fence on both sides, with a scope that "
      "holds both threads"}},
    {WarpSync,
     {"warp-sync", Kind::MissingFence, Warning,
      "put bar.warp.sync between them, since an .aligned instruction orders no memory"}},
    {ProxyFence,
     {"proxy-fence", Kind::MissingFence, Warning,
      "execute fence.proxy.async after the write and before the barrier that follows it"}},
    {TensorMapFence,
     {"tensormap-fence", Kind::MissingFence, Warning,
      "execute fence.proxy.tensormap::generic.release after writing the map, and .acquire before "
      "using it"}},
    {TensorFence,
     {"tcgen05-fence", Kind::MissingFence, Warning,
      "execute tcgen05.fence::before_thread_sync before the threads synchronise, and "
      "after_thread_sync after"}},
    {TensorWait,
     {"tcgen05-wait", Kind::MissingFence, Warning,
      "execute tcgen05.wait::ld, since using a load's registers orders no memory"}},
    {WgmmaFence,
     {"wgmma-fence", Kind::MissingFence, Warning,
      "execute wgmma.fence after the last write to the registers"}},
    {ArrivalScope,
     {"arrival-scope", Kind::MissingFence, Warning, "write .release.cluster on the arrival"}},
    {BarrierInit,
     {"barrier-init", Kind::MissingFence, Warning,
      "follow mbarrier.init with fence.mbarrier_init and a cluster barrier"}},
    {StoreInFlight,
     {"store-in-flight", Kind::MissingFence, Warning,
      "end with cp.async.bulk.wait_group 0, without .read"}},
    {UnawaitedGrid,
     {"unawaited-grid", Kind::MissingFence, Warning,
      "execute griddepcontrol.wait before this access"}},
    {DivergentWarps,
     {"divergent-warps", Kind::Misuse, Warning,
      "move it out of the branch; a barrier may instead be barrier.sync, which is not .aligned"}},
    {MbarrierReused,
     {"mbarrier-reused", Kind::Misuse, Warning,
      "execute mbarrier.inval before using the memory for anything else"}},
    {MatrixStorage,
     {"matrix-storage", Kind::Misuse, Warning,
      "align the matrix to 32 bytes, and give a stride of at least its row's or column's length"}},
    {DoubleArrival, {"double-arrival", Kind::Misuse, Warning, "leave out the bar.arrive"}},
    {RaggedStore,
     {"ragged-store", Kind::Misuse, Warning, "pad the rows to a multiple of 16 bytes"}},
    {DoubleFree, {"double-free", Kind::TensorMemory, Warning, "let one warp free the columns"}},
    {TensorLanes,
     {"tensor-lanes", Kind::TensorMemory, Warning,
      "name lanes below 128, and in a load or a store the warp's own 32"}},
};

}  // namespace

std::span<const Lint> lints() {
  static constexpr auto kLints = [] {
    std::array<Lint, std::size(kRows)> all;
    for (const auto& [rule, lint] : kRows) all.at(static_cast<u32>(rule)) = lint;
    return all;
  }();
  static_assert(std::ranges::none_of(kLints, &std::string_view::empty, &Lint::name));
  return kLints;
}

const Lint& lint_of(Rule rule) { return lints()[static_cast<u32>(rule)]; }

std::optional<Severity> level_of(Rule rule, const Options& options) {
  const Lint& lint = lint_of(rule);
  for (const std::string_view name : {lint.name, to_string(lint.kind)}) {
    if (std::ranges::count(options.deny, name) != 0) return Error;
    if (std::ranges::count(options.allow, name) != 0) return std::nullopt;
  }
  return lint.severity;
}

std::optional<Finding> finding_of(Rule rule, const Options& options) {
  const std::optional<Severity> level = level_of(rule, options);
  if (!level) return std::nullopt;
  const Lint& lint = lint_of(rule);
  return Finding{.severity = *level,
                 .kind = lint.kind,
                 .name = std::string(lint.name),
                 .help = std::string(lint.help)};
}

}  // namespace flatir::sim
