#include <flatir/sim/check/clock.h>

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>

namespace flatir::sim {
namespace {

/// Far enough apart that the tree of clusters has several levels.
constexpr std::array<u32, 6> kClusters{0, 1, 7, 8, 64, 5000};
constexpr std::array<LaneMask, 6> kMasks{kAllLanes, 1, 0xFFFF, 0xFFFF0000, ~1U, 0x00FFFF00};
constexpr u32 kAgents = 3;

/// A time for every lane, with nothing shared.
using PlainClock = std::array<PerLane<u32>, kClusters.size() * kAgents>;

TEST(Clock, KnowsWhatAPlainVectorClockKnows) {
  std::mt19937 random(1);
  std::array<Clock, 5> clocks;
  std::array<PlainClock, 5> plain{};
  for (u32 step = 0; step < 20'000; ++step) {
    const u32 to = random() % clocks.size();
    const u32 from = random() % clocks.size();
    const u32 row = random() % plain[0].size();
    const Moment moment{kClusters[row / kAgents], static_cast<Agent>(row % kAgents),
                        static_cast<u32>(1 + step / 100 + random() % 8),
                        kMasks[random() % kMasks.size()]};
    if (const u32 action = random() % 16; action == 0) {
      clocks[to] = {};
      plain[to] = {};
    } else if (action < 6) {
      clocks[to].join(clocks[from]);
      for (u32 at = 0; at < plain[to].size(); ++at)
        std::ranges::transform(plain[to][at], plain[from][at], plain[to][at].begin(),
                               std::ranges::max);
    } else {
      clocks[to].raise(moment);
      for (const u32 lane : Each(moment.lanes))
        plain[to][row][lane] = std::max(plain[to][row][lane], moment.time);
    }

    // Copies share their parts, so a change to one could show in any.
    for (u32 clock = 0; clock < clocks.size(); ++clock) {
      const u32 asked = random() % plain[0].size();
      const PerLane<u32>& times = plain[clock][asked];
      const u32 time = std::max<u32>(1, times[random() % kLanes] + random() % 2);
      LaneMask later = 0;
      for (u32 lane = 0; lane < kLanes; ++lane) later |= times[lane] < time ? lane_bit(lane) : 0;
      ASSERT_EQ(clocks[clock].misses(
                    {kClusters[asked / kAgents], static_cast<Agent>(asked % kAgents), time}),
                later)
          << "at step " << step;
    }
  }
}

}  // namespace
}  // namespace flatir::sim
