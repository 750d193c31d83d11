#include <flatir/ir/dtype.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace flatir::ir {
namespace {

static_assert(std::ranges::all_of(kScalars,
                                  [](const ScalarInfo& row) {
                                    return &DType{row.kind}.info() == &row;
                                  }),
              "each ScalarKind needs its row in kScalars, in the same order");
static_assert(std::ranges::all_of(kScalars,
                                  [](const ScalarInfo& row) {
                                    return row.bits == 4 || row.bits % 8 == 0;
                                  }),
              "tensors pack elements of 4 bits, and no other part of a byte");

constexpr auto kScopes =
    std::to_array<std::string_view>({"global", "shared", "shared.dyn", "local", "tmem"});

}  // namespace

std::string to_string(DType type) {
  const std::string name(type.info().name);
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
  const auto* found = std::ranges::find(kScalars, name, &ScalarInfo::name);
  if (found == kScalars.end()) return std::nullopt;
  return DType{found->kind}.with_lanes(lanes);
}

DType promote(DType a, DType b) {
  return (a.info().rank >= b.info().rank ? a : b).with_lanes(std::max(a.lanes, b.lanes));
}

std::string_view to_string(MemoryScope scope) { return kScopes[static_cast<std::size_t>(scope)]; }

std::optional<MemoryScope> parse_scope(std::string_view name) {
  const auto* found = std::ranges::find(kScopes, name);
  if (found == kScopes.end()) return std::nullopt;
  return static_cast<MemoryScope>(found - kScopes.begin());
}

}  // namespace flatir::ir
