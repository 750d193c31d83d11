// The simplifier's rules: "pattern -> result", or "pattern -> result if guard".
//
// Each is an identity over the unbounded integers. x, y and z match any operand without effects,
// and c and d match constants. A rule applies only where its guard is proved, no step of the
// pattern wraps around, and no step of the result overflows. The first that applies wins.

#include <flatir/passes/optimize/rule.h>

namespace flatir::passes {
namespace {

constexpr auto kRules = std::to_array<std::string_view>({
    // Constants move right and outward, where they meet and merge.
    "x + 0 -> x",
    "c + x -> x + c",
    "x + c + d -> x + (c + d)",
    "x - c + d -> x + (d - c)",
    "x + c -> x - (0 - c) if c < 0",
    "x + c + y -> x + y + c",
    "x + (y + c) -> x + y + c",
    "x - y + y -> x",
    "x + (y - x) -> y",
    "x * c + x * d -> x * (c + d)",
    "x * c + x -> x * (c + 1)",
    "x // c * c + x % c -> x",
    "x % c + x // c * c -> x",
    "y + x // c * c + x % c -> y + x",
    "x // c * d + x % c * (d // c) -> x * (d // c) if d % c == 0",
    "x + (y + z) -> x + y + z",

    "x - 0 -> x",
    "x - x -> 0",
    "x + c - d -> x + (c - d)",
    "x - c - d -> x - (c + d)",
    "x + y - x -> y",
    "x + y - y -> x",
    "x - (x + y) -> 0 - y",
    "x - (x - y) -> y",
    "x * c - x * d -> x * (c - d)",
    "x - x // c * c -> x % c",

    "x * 1 -> x",
    "c * x -> x * c",
    "x * c * d -> x * (c * d)",
    "(x + c) * d -> x * d + c * d",
    "(x * c + y) * d -> x * (c * d) + y * d",
    "x // c * c -> x if x % c == 0",

    "x // 1 -> x",
    "x // c // d -> x // (c * d) if c > 0 and d > 0",
    "x * c // d -> x * (c // d) if c % d == 0",
    "x * c // d -> x // (d // c) if c > 0 and d % c == 0",
    "x * y // y -> x",
    "(x + y) // c -> x // c + y // c if x % c == 0 or y % c == 0",
    "(x * c + y) // d -> x // (d // c) if d > 0 and d % c == 0 and 0 <= y and y < c",
    "(x + y + z) // c -> x // c + (y + z) // c if x % c == 0",
    "x % c // d -> x // d % (c // d) if c > 0 and d > 0 and c % d == 0",

    "x % y -> x if 0 <= x and x < y",
    "x % c % d -> x % d if c % d == 0",
    "x * y % y -> 0",
    "(x + y) % c -> y % c if x % c == 0",
    "(x + y) % c -> x % c if y % c == 0",
    "(x + y + z) % c -> (y + z) % c if x % c == 0",
    "(x + y + z) % c -> (x + z) % c if y % c == 0",
    "x * c % d -> x % (d // c) * c if c > 0 and d % c == 0",
    "(x * c + y) % d -> x % (d // c) * c + y if d > 0 and d % c == 0 and 0 <= y and y < c",

    "ceildiv(x, c) -> x // c if x % c == 0",
    "ceildiv(x, c) -> (x + (c - 1)) // c if c > 0",

    "min(x, x) -> x",
    "min(x, y) -> x if x <= y",
    "min(x, y) -> y if y <= x",
    "min(min(x, c), d) -> min(x, min(c, d))",
    "max(x, x) -> x",
    "max(x, y) -> x if y <= x",
    "max(x, y) -> y if x <= y",
    "max(max(x, c), d) -> max(x, max(c, d))",

    "x << 0 -> x",
    "x >> 0 -> x",
    "x & x -> x",
    "x & c -> x if 0 <= x and x <= c and (c & (c + 1)) == 0",
    "x | 0 -> x",
    "0 | x -> x",
    "x | x -> x",
    "x ^ 0 -> x",
    "0 ^ x -> x",
    "x ^ x -> 0",
    "x ^ y ^ y -> x",
    // Outside a swizzle, rows that lie a constant apart can share one address register.
    "(x * c + y) ^ z -> x * c + (y ^ z) if (c & (c - 1)) == 0 and 0 <= min(y, z) and max(y, z) < c",

    "x == x -> True",
    "x != x -> False",
    "x < x -> False",
    "x <= x -> True",
    "x + c == d -> x == d - c",
    "x + c < d -> x < d - c",
    "x + y < x + z -> y < z",
    "x * c < d -> x < ceildiv(d, c) if c > 0",

    "x and True -> x",
    "True and x -> x",
    "x and x -> x",
    "x or False -> x",
    "False or x -> x",
    "x or x -> x",
});

}  // namespace

std::span<const Rule> standard_rules() {
  static const std::vector<Rule> rules(kRules.begin(), kRules.end());
  return rules;
}

}  // namespace flatir::passes
