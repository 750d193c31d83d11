#include <flatir/passes/tile/digit_pairs.h>

#include <algorithm>
#include <numeric>

namespace flatir::passes {

using namespace ir;

Result<DigitPairs> DigitPairs::of(const SliceLayout& first, const SliceLayout& second) {
  DigitPairs pairs;
  for (std::size_t dimension = first.size(); dimension-- > 0;) {
    std::array sides{first[dimension], second[dimension]};
    for (std::int64_t weight = 1; !sides[0].empty() && !sides[1].empty();) {
      const Layout::Iter& a = sides[0].back();
      const Layout::Iter& b = sides[1].back();
      const std::int64_t common = std::gcd(a.extent, b.extent);
      if (common <= 1) return refuse("the two layouts cut an index at places that do not agree");
      const std::int64_t extent = common % 2 == 0 ? 2 : common;
      pairs.digits_.push_back({extent, {a.stride, a.axis}, {b.stride, b.axis}, dimension, weight});
      weight *= extent;
      for (Digits& side : sides) {
        side.back().extent /= extent;
        side.back().stride *= extent;
        if (side.back().extent == 1) side.pop_back();
      }
    }
  }
  // A digit that moves in neither layout only repeats the same copy.
  std::erase_if(pairs.digits_, [](const DigitPair& digit) {
    return digit.first.stride == 0 && digit.second.stride == 0;
  });
  return pairs;
}

std::optional<DigitPair> DigitPairs::remove(const Stride& first, const Stride& second) {
  const auto found = std::ranges::find_if(digits_, [&](const DigitPair& digit) {
    return digit.first == first && digit.second == second;
  });
  if (found == digits_.end()) return std::nullopt;
  DigitPair digit = std::move(*found);
  digits_.erase(found);
  return digit;
}

bool DigitPairs::take(std::int64_t extent, const Stride& first, const Stride& second) {
  for (std::int64_t taken = 1; taken < extent; taken *= 2) {
    const std::optional<DigitPair> digit = remove(first * taken, second * taken);
    if (!digit || digit->extent != 2) return false;
  }
  return true;
}

std::vector<DigitPair> DigitPairs::take_run(const Stride& first, const Stride& second) {
  std::vector<DigitPair> run;
  while (auto digit = remove(first * count_of(run), second * count_of(run)))
    run.push_back(*std::move(digit));
  return run;
}

std::optional<Stride> DigitPairs::partner_of(const Stride& first) const {
  const auto found = std::ranges::find(digits_, first, &DigitPair::first);
  return found != digits_.end() ? std::optional(found->second) : std::nullopt;
}

std::int64_t count_of(std::span<const DigitPair> digits) {
  std::int64_t count = 1;
  for (const DigitPair& digit : digits) count *= digit.extent;
  return count;
}

std::int64_t distance_in_second(std::span<const DigitPair> digits, std::int64_t index) {
  std::int64_t distance = 0;
  for (const DigitPair& digit : digits)
    distance += std::exchange(index, index / digit.extent) % digit.extent * digit.second.stride;
  return distance;
}

Point advance(Point point, std::span<const DigitPair> digits, std::int64_t index) {
  std::vector<std::int64_t> distances(point.size());
  for (const DigitPair& digit : digits) {
    distances[digit.dimension] += index % digit.extent * digit.weight;
    index /= digit.extent;
  }
  for (std::size_t i = 0; i < point.size(); ++i) {
    if (distances[i] != 0) point[i] = point[i] + distances[i];
  }
  return point;
}

}  // namespace flatir::passes
