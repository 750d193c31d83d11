#include <flatir/cli/layout/window.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace flatir::cli {
namespace {

/// `std::nullopt` for a bound that is left out.
Result<std::optional<std::int64_t>> parse_bound(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  text = text.substr(0, text.find_last_not_of(' ') + 1);
  if (text.empty()) return std::nullopt;
  std::int64_t value = 0;
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), value);
  if (failure == std::errc() && end == text.end()) return value;
  return error(Code::Usage, "`{}` is not a whole number", text);
}

Result<IndexRange> parse_range(std::string_view text, std::int64_t extent) {
  std::vector<std::optional<std::int64_t>> bounds;
  for (const std::string_view part : split(text, ':')) bounds.push_back(TRY(parse_bound(part)));
  const auto from_start = [&](std::int64_t index) { return index < 0 ? index + extent : index; };
  if (bounds.size() == 1 && bounds[0]) {
    const std::int64_t index = from_start(*bounds[0]);
    if (0 <= index && index < extent) return IndexRange{.begin = index, .is_index = true};
    return error(Code::Usage, "the index {} is outside an axis of {}", *bounds[0], extent);
  }
  if (bounds.size() != 2 && bounds.size() != 3)
    return error(Code::Usage, "`{}` is neither an index nor a slice such as 0:16", text);
  bounds.resize(3);
  const auto begin = std::clamp<std::int64_t>(from_start(bounds[0].value_or(0)), 0, extent);
  const auto end = std::clamp<std::int64_t>(from_start(bounds[1].value_or(extent)), 0, extent);
  const std::int64_t step = bounds[2].value_or(1);
  if (step < 1) return error(Code::Usage, "a slice's step is at least 1");
  if (end <= begin)
    return error(Code::Usage, "the slice `{}` takes nothing of an axis of {}", text, extent);
  return IndexRange{begin, ((end - begin - 1) / step) + 1, step};
}

}  // namespace

Result<Window> parse_window(std::string_view subscript, std::span<const std::int64_t> shape) {
  Window window;
  if (!subscript.empty()) {
    if (!subscript.ends_with(']')) return error(Code::Usage, "`{}` lacks its `]`", subscript);
    const std::vector<std::string_view> parts =
        split(subscript.substr(1, subscript.size() - 2), ',');
    if (parts.size() > shape.size())
      return error(Code::Usage, "`{}` names {} axes, and the tensor has {}", subscript,
                   parts.size(), shape.size());
    for (const std::string_view part : parts)
      window.push_back(TRY(parse_range(part, shape[window.size()])));
  }
  const auto slices =
      static_cast<std::size_t>(std::ranges::count(window, false, &IndexRange::is_index));
  if (slices > 2) {
    return error(Code::Usage, "a picture has two axes, and `{}` slices {}", subscript, slices)
        .help("give the others one index each");
  }
  while (window.size() < shape.size()) {
    const bool is_drawn = slices + shape.size() - window.size() <= 2;
    window.push_back({.count = is_drawn ? shape[window.size()] : 1, .is_index = !is_drawn});
  }
  return window;
}

std::string subscript_of(const Window& window) {
  const auto spell = [](const IndexRange& range) {
    return range.is_index ? std::to_string(range.begin)
                          : fmt::format("{}:{}", range.begin, range.begin + range.count);
  };
  return fmt::format("[{}]", comma_list(window, spell));
}

}  // namespace flatir::cli
