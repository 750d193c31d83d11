#include <flatir/ir/arch.h>

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace flatir::ir {

std::string to_string(Archs archs) {
  std::vector<std::string_view> names;
  for (const Arch arch : kArchs) {
    if (archs.contains(arch)) names.push_back(to_string(arch));
  }
  if (names.size() < 2) return names.empty() ? "a target that flatir lacks" : std::string(names[0]);
  const std::size_t newer =
      std::ranges::count_if(kArchs, [&](Arch arch) { return arch > archs.oldest; });
  if (archs.oldest != kArchs.front() && names.size() == newer + 1)
    return fmt::format("{} or newer", names.front());
  return fmt::format("{} or {}", fmt::join(names.begin(), names.end() - 1, ", "), names.back());
}

}  // namespace flatir::ir
