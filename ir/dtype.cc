#include <flatir/ir/dtype.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace flatir::ir {
namespace {

struct Row {
  std::string_view name;
  int bits;
  /// Of two mixed operands, the higher rank wins.
  int rank;
};

constexpr auto kScalars = std::to_array<Row>({
    {"bool", 8, 0},
    {"int8", 8, 1},
    {"int16", 16, 3},
    {"int32", 32, 5},
    {"int64", 64, 7},
    {"uint8", 8, 2},
    {"uint16", 16, 4},
    {"uint32", 32, 6},
    {"uint64", 64, 8},
    {"float16", 16, 12},
    {"bfloat16", 16, 11},
    {"float32", 32, 13},
    {"float64", 64, 14},
    {"float8_e4m3fn", 8, 9},
    {"float8_e5m2", 8, 10},
});

constexpr auto kScopes =
    std::to_array<std::string_view>({"global", "shared", "shared.dyn", "local", "tmem"});

const Row& row(DType type) { return kScalars[static_cast<std::size_t>(type.scalar)]; }

}  // namespace

int DType::bits() const { return row(*this).bits; }

std::string to_string(DType type) {
  const std::string name(row(type).name);
  return type.is_scalar() ? name : name + 'x' + std::to_string(type.lanes);
}

std::optional<DType> parse_dtype(std::string_view name) {
  int lanes = 1;
  if (const std::size_t cross = name.rfind('x'); cross != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const bool numeric = std::from_chars(name.data() + cross + 1, end, lanes).ptr == end;
    if (!numeric || lanes < 2 || lanes > kMaxLanes) return std::nullopt;
    name = name.substr(0, cross);
  }
  const auto* found = std::ranges::find(kScalars, name, &Row::name);
  if (found == kScalars.end()) return std::nullopt;
  return DType{static_cast<ScalarKind>(found - kScalars.begin())}.with_lanes(lanes);
}

DType promote(DType a, DType b) {
  return (row(a).rank >= row(b).rank ? a : b).with_lanes(std::max(a.lanes, b.lanes));
}

std::string_view to_string(MemoryScope scope) { return kScopes[static_cast<std::size_t>(scope)]; }

std::optional<MemoryScope> parse_scope(std::string_view name) {
  const auto* found = std::ranges::find(kScopes, name);
  if (found == kScopes.end()) return std::nullopt;
  return static_cast<MemoryScope>(found - kScopes.begin());
}

}  // namespace flatir::ir
