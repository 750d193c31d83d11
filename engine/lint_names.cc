#include <flatir/engine/lint_names.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <array>
#include <set>

namespace flatir::engine {
namespace {

constexpr std::array kKindsThatOnlyStop{sim::Kind::Refused,  sim::Kind::Unsupported,
                                        sim::Kind::Trap,     sim::Kind::Misaligned,
                                        sim::Kind::Deadlock, sim::Kind::StepLimit};

/// A name that contains what was written is nearer than any that does not.
std::string_view nearest_name(std::string_view written, const std::set<std::string_view>& names) {
  return *std::ranges::min_element(names, {}, [&](std::string_view name) {
    return std::pair(name.find(written) == std::string_view::npos, edit_distance(written, name));
  });
}

bool only_stops(std::string_view name) {
  return std::ranges::any_of(kKindsThatOnlyStop,
                             [&](sim::Kind kind) { return to_string(kind) == name; });
}

}  // namespace

bool is_finding_name(std::string_view name) { return only_stops(name) || check_lint_name(name); }

Result<> check_lint_name(std::string_view name, std::span<const std::string_view> others) {
  std::set<std::string_view> names(others.begin(), others.end());
  for (const sim::Lint& lint : sim::lints()) names.insert({lint.name, to_string(lint.kind)});
  if (names.contains(name)) return {};

  Diagnostic refusal =
      only_stops(name)
          ? error(Code::Usage, "`{}` stops the kernel, so it cannot be allowed or denied", name)
          : error(Code::Usage, "no finding is named `{}`", name);
  return std::move(refusal)
      .note("the names are " + comma_list(names))
      .help(fmt::format("the nearest name is `{}`", nearest_name(name, names)));
}

Result<> check_lint_names(const sim::Options& options) {
  for (const std::string& name : options.allow) TRY(check_lint_name(name));
  for (const std::string& name : options.deny) TRY(check_lint_name(name));
  return {};
}

}  // namespace flatir::engine
