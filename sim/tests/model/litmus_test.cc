#include <flatir/sim/tests/model/comparison.h>

#include <gtest/gtest.h>

#include <functional>

// The classic tests of a memory model, each with the verdict that the model and the checker must
// both reach, and the outcomes that no run may have.
namespace flatir::sim::model {
namespace {

using enum Scope;
using enum Semantics;

constexpr u32 kX = 0;
constexpr u32 kY = 1;
constexpr u32 kZ = 2;
constexpr u64 kSeeds = 8;

Statement access(Statement::Type type, u32 variable, Semantics semantics, Scope scope) {
  return {.type = type, .semantics = semantics, .scope = scope, .place = {variable}};
}
Statement load(u32 variable, Semantics semantics = Weak, Scope scope = Sys) {
  return access(Statement::Load, variable, semantics, scope);
}
Statement store(u32 variable, Semantics semantics = Weak, Scope scope = Sys) {
  return access(Statement::Store, variable, semantics, scope);
}
Statement exchange(u32 variable, Semantics semantics, Scope scope) {
  return access(Statement::Atom, variable, semantics, scope);
}
Statement reduce(u32 variable, Scope scope) {
  Statement statement = access(Statement::Red, variable, Relaxed, scope);
  statement.operand = Operand::Mark;
  return statement;
}
Statement fence(Semantics semantics, Scope scope) {
  return {.type = Statement::Fence, .semantics = semantics, .scope = scope};
}
Statement polling(Statement read) {
  read.polls = true;
  return read;
}
Statement copying(Statement write) {
  write.operand = Operand::Loaded;
  return write;
}

/// What each statement read, counted through the first thread and then the second.
using Reads = std::vector<u64>;
using Variables = std::set<u32>;

/// Two threads, and three variables in global memory.
struct Litmus {
  /// The narrowest scope that holds both threads.
  Scope apart = Gpu;
  std::vector<Statement> first;
  std::vector<Statement> second;
  /// The variables that have a race in every run. The others never have one.
  Variables races;
  std::function<bool(const Reads&)> is_forbidden = [](const Reads&) { return false; };
};

Program program_of(const Litmus& litmus, bool is_mirrored) {
  const auto two_if = [&](Scope scope) { return litmus.apart == scope ? 2U : 1U; };
  Program program{{two_if(Gpu), two_if(Cluster), two_if(Cta)}, std::vector<Variable>(3)};
  for (const bool is_second : {false, true}) {
    for (Statement statement : is_second ? litmus.second : litmus.first) {
      statement.threads = program.shape.warp(is_second != is_mirrored ? 1 : 0);
      program.statements.push_back(statement);
    }
  }
  return program;
}

/// Runs under several seeds, with each thread in each of the two warps.
void check(const Litmus& litmus) {
  for (u64 run = 0; run < 2 * kSeeds && !::testing::Test::HasFailure(); ++run) {
    const Program program = program_of(litmus, run % 2 == 1);
    const Recording recording = record(program, run / 2);
    const Verdict verdict = judge(recording.execution);
    SCOPED_TRACE("seed " + std::to_string(run / 2) + "\n" + describe(recording, verdict));

    Variables races;
    for (const Conflict& race : verdict.races) races.insert(race.variable);
    EXPECT_EQ(races, litmus.races);
    EXPECT_EQ(disagreements(recording, verdict), "");

    Reads reads;
    for (const Statement& statement : program.statements) {
      const u32 warp = program.shape.first_of(statement.threads).warp;
      reads.push_back(recording.results[(reads.size() * program.shape.warps() + warp) * kLanes]);
    }
    EXPECT_FALSE(litmus.is_forbidden(reads));
  }
}

TEST(Litmus, OneOfTwoMorallyStrongAtomicsSeesTheOther) {
  for (const Scope scope : {Cta, Cluster, Gpu}) {
    check({.apart = scope,
           .first = {exchange(kX, Relaxed, scope)},
           .second = {exchange(kX, Relaxed, Sys)},
           .is_forbidden = [](const Reads& reads) { return (reads[0] == 0) == (reads[1] == 0); }});
  }
}

TEST(Litmus, AtomicsRaceIfOneScopeLeavesOutTheOtherThread) {
  for (const auto& [apart, scope] : {std::pair(Cluster, Cta), {Gpu, Cta}, {Gpu, Cluster}}) {
    check({.apart = apart,
           .first = {exchange(kX, Relaxed, scope)},
           .second = {exchange(kX, Relaxed, Gpu)},
           .races = {kX}});
  }
}

TEST(Litmus, LoadBufferingInventsNoValue) {
  for (const Semantics semantics : {Weak, Relaxed}) {
    check({.first = {load(kX, semantics), copying(store(kY, semantics))},
           .second = {load(kY, semantics), copying(store(kX, semantics))},
           .races = semantics == Weak ? Variables{kX, kY} : Variables{},
           .is_forbidden = [](const Reads& reads) { return reads[0] != 0 || reads[2] != 0; }});
  }
}

TEST(Litmus, ASecondReadSeesNothingOlderThanTheFirst) {
  for (const Scope apart : {Cta, Cluster, Gpu}) {
    check({.apart = apart,
           .first = {store(kX, Relaxed)},
           .second = {load(kX, Relaxed), load(kX, Relaxed)},
           .is_forbidden = [](const Reads& reads) { return reads[1] != 0 && reads[2] == 0; }});
  }
}

TEST(Litmus, AWeakReadMayFollowAStrongReadOfTheSameWrite) {
  check({.first = {store(kX, Relaxed)},
         .second = {polling(load(kX, Relaxed)), load(kX)},
         .is_forbidden = [](const Reads& reads) { return reads[2] == 0; }});
}

/// The first thread writes x and then sets the flag y. The second waits for y and then reads x.
void pass_message(Scope apart, std::vector<Statement> send, std::vector<Statement> receive,
                  const Variables& races = {}) {
  send.insert(send.begin(), store(kX));
  receive.front().polls = true;
  receive.push_back(load(kX));
  check({.apart = apart,
         .first = send,
         .second = receive,
         .races = races,
         .is_forbidden = [&](const Reads& reads) { return races.empty() && reads.back() == 0; }});
}

TEST(Litmus, AnyReleasePatternPassesAMessageToAnyAcquirePattern) {
  using Patterns = std::vector<std::vector<Statement>>;
  for (const Scope scope : {Cta, Cluster, Gpu}) {
    const Statement set = store(kY, Relaxed, scope);
    const Statement see = load(kY, Relaxed, scope);
    const Patterns releases = {{store(kY, Release, scope)},
                               {store(kY, Release, scope), set},
                               {fence(Release, scope), set},
                               {fence(AcqRel, scope), set}};
    const Patterns acquires = {{load(kY, Acquire, scope)},
                               {see, load(kY, Acquire, scope)},
                               {see, fence(Acquire, scope)},
                               {see, fence(Sc, scope)}};
    for (const auto& release : releases) {
      for (const auto& acquire : acquires) pass_message(scope, release, acquire);
    }
  }
}

TEST(Litmus, AMessageNeedsBothFencesEachOfTheRightSort) {
  const Statement set = store(kY, Relaxed);
  const Statement see = load(kY, Relaxed);
  for (const Scope apart : {Cta, Gpu}) {
    pass_message(apart, {set}, {see, fence(AcqRel, Sys)}, {kX});
    pass_message(apart, {fence(AcqRel, Sys), set}, {see}, {kX});
    pass_message(apart, {set, fence(AcqRel, Sys)}, {see, fence(AcqRel, Sys)}, {kX});
    pass_message(apart, {fence(Acquire, Sys), set}, {see, fence(Acquire, Sys)}, {kX});
    pass_message(apart, {fence(Release, Sys), set}, {see, fence(Release, Sys)}, {kX});
  }
}

TEST(Litmus, AMessageNeedsEveryScopeToHoldBothThreads) {
  const Statement set = store(kY, Relaxed);
  const Statement see = load(kY, Relaxed);
  const Statement wide = fence(AcqRel, Sys);
  for (const auto& [apart, narrow] : {std::pair(Cluster, Cta), {Gpu, Cluster}}) {
    pass_message(apart, {fence(AcqRel, narrow), set}, {see, wide}, {kX});
    pass_message(apart, {wide, set}, {see, fence(AcqRel, narrow)}, {kX});
    pass_message(apart, {wide, store(kY, Relaxed, narrow)}, {see, wide}, {kX, kY});
    pass_message(apart, {wide, set}, {load(kY, Relaxed, narrow), wide}, {kX, kY});
  }
}

TEST(Litmus, AMessageNeedsAStrongFlag) {
  pass_message(Gpu, {fence(AcqRel, Sys), store(kY)}, {load(kY, Acquire)}, {kX, kY});
}

TEST(Litmus, AReductionAcquiresNothing) {
  // Waiting for z makes the update of y come after its store. Nothing is released through z.
  for (const bool returns : {true, false}) {
    check({.first = {store(kX), store(kY, Release, Gpu), store(kZ, Relaxed)},
           .second = {polling(load(kZ, Relaxed)),
                      returns ? exchange(kY, Relaxed, Sys) : reduce(kY, Sys), fence(Acquire, Gpu),
                      load(kX)},
           .races = returns ? Variables{} : Variables{kX},
           .is_forbidden = [&](const Reads& reads) { return returns && reads.back() == 0; }});
  }
}

TEST(Litmus, StoreBufferingWithSequentialFencesShowsAStore) {
  for (const Scope scope : {Cta, Cluster, Gpu}) {
    check({.apart = scope,
           .first = {store(kX, Relaxed), fence(Sc, scope), load(kY, Relaxed)},
           .second = {store(kY, Relaxed), fence(Sc, scope), load(kX, Relaxed)},
           .is_forbidden = [](const Reads& reads) { return reads[2] == 0 && reads[5] == 0; }});
  }
}

TEST(Litmus, StoreBufferingWithLighterFencesOrdersNoWeakAccess) {
  for (const Statement& light : {fence(AcqRel, Sys), fence(Sc, Cluster)}) {
    check({.first = {store(kX), light, load(kY)},
           .second = {store(kY), light, load(kX)},
           .races = {kX, kY}});
  }
}

}  // namespace
}  // namespace flatir::sim::model
