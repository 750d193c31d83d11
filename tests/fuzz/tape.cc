#include <flatir/tests/fuzz/tape.h>

#include <algorithm>
#include <random>

namespace flatir::fuzz {

Tape random_tape(std::uint64_t seed, std::size_t least) {
  std::mt19937_64 random(seed);
  Tape tape(least + (random() % 300));
  for (std::uint32_t& choice : tape) choice = random() >> 40;
  return tape;
}

Tape shrink(Tape tape, int attempts, const std::function<bool(const Tape&)>& fails) {
  for (bool smaller = true; smaller;) {
    smaller = false;
    for (std::size_t run = 128; run > 0; run /= 2) {
      for (std::size_t end = tape.size(); end > 0; end -= std::min(end, run)) {
        const std::size_t begin = end - std::min(end, run);
        Tape dropped = tape;
        dropped.erase(dropped.begin() + begin, dropped.begin() + end);
        Tape zeroed = tape;
        std::fill(zeroed.begin() + begin, zeroed.begin() + end, 0);
        for (const Tape& candidate : {dropped, zeroed}) {
          if (candidate == tape || attempts-- <= 0 || !fails(candidate)) continue;
          tape = candidate;
          smaller = true;
          break;
        }
      }
    }
  }
  return tape;
}

}  // namespace flatir::fuzz
