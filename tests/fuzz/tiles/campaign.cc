#include <flatir/support/file.h>
#include <flatir/tests/fuzz/tiles/campaign.h>
#include <flatir/tests/fuzz/tiles/judge.h>

#include <fmt/ranges.h>

#include <map>

namespace flatir::fuzz::tiles {

using enum Verdict::Kind;

namespace {

/// From this many programs on, a campaign must exercise every lowering and planted rule.
constexpr int kWholeCampaign = 400;
constexpr std::size_t kCausesShown = 3;
constexpr std::size_t kSeedsListed = 4;
/// More than any program uses.
constexpr std::size_t kTapeLength = 1000;

struct Tally {
  std::map<Verdict::Kind, int> verdicts;
  std::map<std::string, int> features;
  /// Of the planted features, how many were refused while compiling.
  std::map<std::string, int> refusals;
  std::map<std::string, int> discards;
  /// The seeds that failed, by cause.
  std::map<std::string, std::vector<std::uint64_t>> failures;

  void add(const Program& program, const Verdict& verdict, std::uint64_t seed) {
    ++verdicts[verdict.kind];
    if (verdict.kind == Discarded) {
      ++discards[verdict.cause];
      return;
    }
    if (verdict.kind == Failed) failures[verdict.cause].push_back(seed);
    if (program.plant) {
      const std::string feature = fmt::format("planted {}", program.plant->rule->name);
      ++features[feature];
      refusals[feature] += verdict.kind == Refused ? 1 : 0;
    } else {
      for (const std::string& feature : program.features) ++features[feature];
    }
  }

  void print() {
    for (const auto& [feature, count] : features) {
      fmt::print("{:7} {}{}\n", count, feature,
                 refusals.contains(feature) ? fmt::format(" ({} refused)", refusals[feature]) : "");
    }
    for (const auto& [cause, count] : discards) fmt::print("{:7} discarded: {}\n", count, cause);
    for (const auto& [cause, seeds] : failures) {
      fmt::print("{:7} FAILED: {} (seeds {})\n", seeds.size(), cause,
                 fmt::join(std::span(seeds).first(std::min(seeds.size(), kSeedsListed)), ", "));
    }
    fmt::print(
        "{} right programs agreed; {} broken ones were refused and {} found; {} failed, and {} "
        "were "
        "discarded\n",
        verdicts[Agreed], verdicts[Refused], verdicts[Found], verdicts[Failed],
        verdicts[Discarded]);
  }
};

/// A program that fails for the same cause, from as small a tape as the attempts find.
Program shrunk(Tape tape, const std::string& cause, int attempts) {
  tape.resize(generate(tape).choices_used);
  return generate(shrink(std::move(tape), attempts, [&](const Tape& candidate) {
    const Result<Verdict> verdict = judge(generate(candidate));
    return verdict && verdict->kind == Failed && verdict->cause == cause;
  }));
}

}  // namespace

Result<bool> run(const Campaign& campaign) {
  Tally tally;
  int judged = 0;
  for (std::uint64_t seed = campaign.first_seed; judged < campaign.programs; ++seed) {
    const Tape tape = random_tape(seed, kTapeLength);
    Program program = generate(tape);
    const Verdict verdict = TRY(judge(program));
    tally.add(program, verdict, seed);
    judged += verdict.kind == Discarded ? 0 : 1;
    if (verdict.kind != Failed || tally.failures[verdict.cause].size() > 1) continue;

    fmt::print("seed {}: {}\n", seed, verdict.cause);
    std::string details = verdict.details;
    if (tally.failures.size() <= kCausesShown) {
      program = shrunk(tape, verdict.cause, campaign.shrink_attempts);
      details = TRY(judge(program)).details;
      fmt::print("{}\n{}\n", details, runnable_script(program));
    }
    std::fflush(stdout);
    if (campaign.save_folder.empty()) continue;
    const std::string folder = fmt::format("{}/{}", campaign.save_folder, seed);
    TRY(save(program, folder));
    TRY(write_file(folder + "/failure.txt", verdict.cause + "\n" + details));
  }

  tally.print();
  bool passed = tally.failures.empty();
  for (const std::string& feature : required_features()) {
    if (campaign.programs < kWholeCampaign || tally.features.contains(feature)) continue;
    fmt::print("never exercised: {}\n", feature);
    passed = false;
  }
  return passed;
}

}  // namespace flatir::fuzz::tiles
