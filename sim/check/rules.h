#pragma once

#include <flatir/sim/machine/lanes.h>
#include <flatir/sim/simulator.h>

#include <optional>

namespace flatir::sim {

/// The findings that let a kernel run on. Each has a row in rules.cc.
enum class Rule : u8 {
  DataRace,
  FenceOrder,
  EarlyStart,
  StreamRace,
  HostRace,
  StaleLoad,
  SharedBarrier,
  LateExpectation,
  PeerNotStarted,
  EarlyExit,
  UnwrittenValue,
  AbsentLane,
  EarlyUse,
  ArrayBounds,
  DivergentLanes,
  BarrierMismatch,
  PartialWarpgroup,
  MbarrierOverwritten,

  SameValue,
  VolatileData,
  SwapGuess,
  HostSignal,
  ReadOnlyWritten,
  MissedPhase,
  SkippedPhase,
  UnawaitedPhase,
  PipelineOrder,
  PeerAssumed,
  ExitInFlight,
  UnwrittenGlobal,
  ReleaseAcquire,
  WarpSync,
  ProxyFence,
  TensorMapFence,
  TensorFence,
  TensorWait,
  WgmmaFence,
  ArrivalScope,
  BarrierInit,
  StoreInFlight,
  UnawaitedGrid,
  DivergentWarps,
  MbarrierReused,
  MatrixStorage,
  DoubleArrival,
  RaggedStore,
  DoubleFree,
  TensorLanes,
};

[[nodiscard]] const Lint& lint_of(Rule rule);

/// How the options have a rule reported, or `std::nullopt` if they allow it.
[[nodiscard]] std::optional<Severity> level_of(Rule rule, const Options& options);
/// A finding of the rule at that level, which still lacks its message and its accesses.
[[nodiscard]] std::optional<Finding> finding_of(Rule rule, const Options& options);

}  // namespace flatir::sim
