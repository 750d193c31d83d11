#include <flatir/golden/compare.h>
#include <flatir/golden/reference.h>
#include <flatir/support/match.h>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace flatir::golden {
namespace {

using ir::Value;

/// Counts representable numbers from the most negative one.
ir::Wide ordinal(Value value) {
  if (!value.type.info().has_sign_bit()) return value.bits;
  const std::uint64_t sign = std::uint64_t{1} << (value.type.bits() - 1);
  const ir::Wide magnitude = value.bits & ~sign;
  return (value.bits & sign) != 0 ? -1 - magnitude : magnitude;
}

/// A double cannot tell neighbouring 64-bit integers apart.
long double exactly(Value value) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  if (value.type.is_float()) return value.to_double();
  return value.high_bits != 0 ? (value.high_bits * 0x1p64L) + value.bits
                              : static_cast<long double>(value.integer());
}

/// Not even a long double tells neighbouring 128-bit integers apart, so their halves are
/// subtracted.
long double distance(Value actual, Value expected) {
  const long double wanted = exactly(expected);
  if (actual.high_bits == 0 || !(wanted >= 0x1p63L) ||
      (expected.type.is_float() && wanted >= 0x1p128L))
    return std::fabs(exactly(actual) - wanted);
  const Value other = cast(expected, actual.type);
  const auto difference = [](long double a, long double b) { return a - b; };
  return std::fabs((difference(actual.high_bits, other.high_bits) * 0x1p64L) +
                   difference(actual.bits, other.bits));
}

template <class Real>
bool is_close(Real apart, Real expected, Close close) {
  // An infinite `rtol` times zero would be NaN.
  const Real relative = expected == 0 ? 0 : close.rtol * std::fabs(expected);
  return apart <= close.atol + relative;
}

bool integer_matches(Value actual, Value expected, const Tolerance& tolerance) {
  if (!std::isfinite(exactly(expected))) return false;
  const long double apart = distance(actual, expected);
  return match(
      tolerance, [&](Ulps ulps) { return apart <= ulps.count; },
      [&](Close close) { return is_close(apart, exactly(expected), close); });
}

ErrorMap map_of(const std::vector<bool>& wrong, const runtime::Array& array) {
  constexpr std::int64_t kRows = 16;
  constexpr std::int64_t kColumns = 64;
  if (array.size() < kRows) return {};
  const auto blocks = [](std::int64_t total, std::int64_t each) {
    return (total + each - 1) / each;
  };
  const std::int64_t width =
      array.shape().empty() ? array.size() : array.shape().back() * array.dtype().lanes;
  const std::int64_t height = array.size() / width;
  const std::int64_t tall = blocks(height, kRows);
  const std::int64_t wide = blocks(width, kColumns);

  ErrorMap map{{},
               fmt::format("each block is {} x {} of {} x {} elements", tall, wide, height, width)};
  for (std::int64_t top = 0; top < height; top += tall) {
    std::string& row = map.rows.emplace_back();
    for (std::int64_t left = 0; left < width; left += wide) {
      const std::int64_t down = std::min(tall, height - top);
      const std::int64_t across = std::min(wide, width - left);
      std::int64_t count = 0;
      for (std::int64_t y = top; y < top + down; ++y) {
        const auto first = wrong.begin() + (y * width + left);
        count += std::count(first, first + across, true);
      }
      const std::int64_t tenths = std::max<std::int64_t>(1, count * 10 / (down * across));
      row += count == 0 ? '.' : tenths == 10 ? '#' : static_cast<char>('0' + tenths);
    }
  }
  return map;
}

}  // namespace

Close default_tolerance(ir::DType dtype) {
  switch (dtype.scalar) {
    case ir::ScalarKind::Float16: return {1e-3, 1e-5};
    case ir::ScalarKind::BFloat16: return {1.6e-2, 1e-5};
    case ir::ScalarKind::Float32: return {1.3e-6, 1e-5};
    case ir::ScalarKind::Float64: return {1e-7, 1e-7};
    default: return {0, 0};
  }
}

bool matches(Value actual, Value expected, const Tolerance& tolerance) {
  if (!actual.type.is_float()) return integer_matches(actual, expected, tolerance);
  // A cast to float8_e5m2 saturates, although the type has infinities.
  if (std::isinf(expected.to_double())) return actual.to_double() == expected.to_double();
  if (!survives_conversion(expected, actual.type)) return false;
  const Value rounded = expected.type == actual.type ? expected : cast(expected, actual.type);
  const double a = actual.to_double();
  const double b = rounded.to_double();
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) && std::isnan(b);
  if (std::isinf(a) || std::isinf(b)) return a == b;
  return match(
      tolerance,
      [&](Ulps ulps) {
        const ir::Wide apart = ordinal(actual) - ordinal(rounded);
        return std::max(apart, -apart) <= ulps.count;
      },
      [&](Close close) { return is_close(std::fabs(a - b), b, close); });
}

std::string index_text(const runtime::Array& array, std::int64_t position) {
  std::vector<std::int64_t> index = array.shape();
  if (array.dtype().is_vector()) index.push_back(array.dtype().lanes);
  for (std::size_t axis = index.size(); axis-- > 0;)
    position /= std::exchange(index[axis], position % index[axis]);
  return fmt::format("[{}]", fmt::join(index, ", "));
}

std::optional<Mismatch> compare(const runtime::Array& actual, const runtime::Array& expected,
                                const Tolerance& tolerance) {
  std::vector<bool> wrong(actual.size());
  std::int64_t count = 0;
  std::int64_t worst = 0;
  long double worst_error = -1;
  for (std::int64_t i = 0; i < actual.size(); ++i) {
    if (matches(actual[i], expected[i], tolerance)) continue;
    wrong[i] = true;
    ++count;
    const long double apart = distance(actual[i], expected[i]);
    if (const long double size = std::isnan(apart) ? HUGE_VALL : apart; size > worst_error) {
      worst_error = size;
      worst = i;
    }
  }
  if (count == 0) return std::nullopt;
  return Mismatch{fmt::format("{} of {} elements differ; the worst, at {}, is {} instead of {}",
                              count, actual.size(), index_text(actual, worst),
                              to_string(actual[worst]), to_string(expected[worst])),
                  map_of(wrong, actual)};
}

}  // namespace flatir::golden
