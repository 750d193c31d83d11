#include <flatir/sim/tests/model/comparison.h>
#include <flatir/sim/tests/model/generator.h>
#include <flatir/sim/tests/model/weakening.h>

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>

// A seed gives a program and its schedule, and two weakened twins if the program has no race.
// FLATIR_MODEL_PROGRAMS says how many programs to run, and FLATIR_MODEL_SEED where to start.
namespace flatir::sim::model {
namespace {

constexpr u64 kFailuresInFull = 3;
constexpr u64 kFailuresInBrief = 40;

u64 setting(const char* variable, u64 otherwise) {
  const char* value = std::getenv(variable);
  return value != nullptr ? std::stoull(value) : otherwise;
}

class Agreement : public ::testing::Test {
 protected:
  /// Answers by the model, and fails the test if the checker disagrees with it.
  bool has_race(const Program& program, u64 seed, std::string_view which) {
    const Recording recording = record(program, seed % 8 == 0 ? 0 : seed);
    const Verdict verdict = judge(recording.execution);
    const std::string differences = disagreements(recording, verdict);
    if (!differences.empty() && ++failures <= kFailuresInBrief) {
      ADD_FAILURE() << fmt::format("seed {}, {}:\n{}", seed, which, differences)
                    << (failures <= kFailuresInFull ? describe(recording, verdict) : "");
    }
    ++programs;
    synchronised += verdict.races.empty() && !verdict.ordered.empty();
    by_chance += !verdict.ordered_by_chance.empty();
    return !verdict.races.empty();
  }

  u64 programs = 0;
  u64 synchronised = 0;
  u64 by_chance = 0;
  u64 failures = 0;
};

TEST_F(Agreement, TheCheckerFindsTheRacesOfTheModel) {
  const u64 wanted = setting("FLATIR_MODEL_PROGRAMS", 3000);
  u64 near_misses = 0;
  for (u64 seed = setting("FLATIR_MODEL_SEED", 0); programs < wanted; ++seed) {
    Dice dice(seed);
    const Program program = generate(dice);
    if (has_race(program, seed, "as generated")) continue;
    for (const char* twin : {"first twin", "second twin"})
      near_misses += has_race(weaken(program, dice), seed, twin);
  }
  EXPECT_EQ(failures, 0U) << "of " << programs << " programs";

  const auto percent = [&](u64 count) { return 100 * count / programs; };
  fmt::print(
      "Of {} programs, {}% are race-free thanks to synchronisation, {}% miss that by one step, and "
      "{}% depend on Fence-SC order.\n",
      programs, percent(synchronised), percent(near_misses), percent(by_chance));
  // A few programs are run to study a failure, and say nothing about the generator.
  if (programs < 1000) return;
  EXPECT_GE(percent(synchronised), 40U);
  EXPECT_GE(percent(near_misses), 10U);
  EXPECT_GE(percent(by_chance), 1U);
}

}  // namespace
}  // namespace flatir::sim::model
