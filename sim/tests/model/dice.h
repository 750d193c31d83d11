#pragma once

#include <flatir/sim/tests/model/program.h>

#include <bit>
#include <initializer_list>
#include <iterator>
#include <random>

namespace flatir::sim::model {

/// Random choices that are the same with every standard library, whose distributions are not.
class Dice {
 public:
  explicit Dice(u64 seed) : engine_(seed) {}

  u32 below(std::size_t bound) { return static_cast<u32>(engine_() % bound); }
  bool percent(u32 chance) { return below(100) < chance; }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return std::data(choices)[below(choices.size())];
  }

  /// Each of the bits, with even odds.
  u32 some_of(u32 bits) { return bits & static_cast<u32>(engine_()); }
  /// One of the bits, as a mask.
  u32 bit_of(u32 bits) {
    for (u32 skipped = below(std::popcount(bits)); skipped > 0; --skipped) bits &= bits - 1;
    return lane_bit(first_lane(bits));
  }
  Group thread_of(Group group) { return {bit_of(group.warps), bit_of(group.lanes)}; }

 private:
  std::mt19937_64 engine_;
};

}  // namespace flatir::sim::model
