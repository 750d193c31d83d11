#include <flatir/golden/diff.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace flatir::golden {
namespace {

using Lines = std::span<const std::string_view>;

constexpr std::size_t kContextLines = 2;
/// Past this many pairs of lines, a changed stretch is shown as replaced whole.
constexpr std::size_t kMaxPairs = 1 << 24;

struct Edit {
  /// ' ', '-' or '+'.
  char mark;
  std::string_view text;
};

std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

/// Keeps a longest common subsequence.
void align(Lines before, Lines after, std::vector<Edit>& edits) {
  const std::size_t width = after.size() + 1;
  const bool affordable = (before.size() + 1) * width <= kMaxPairs;
  std::vector<std::uint16_t> common(affordable ? (before.size() + 1) * width : 0);
  for (std::size_t i = before.size(); affordable && i-- > 0;) {
    for (std::size_t j = after.size(); j-- > 0;) {
      const std::size_t at = i * width + j;
      common[at] = before[i] == after[j] ? common[at + width + 1] + 1
                                         : std::max(common[at + width], common[at + 1]);
    }
  }
  std::size_t i = 0;
  std::size_t j = 0;
  while (affordable && i < before.size() && j < after.size()) {
    if (before[i] == after[j]) {
      edits.push_back({' ', before[i++]});
      ++j;
    } else if (common[(i + 1) * width + j] >= common[i * width + j + 1]) {
      edits.push_back({'-', before[i++]});
    } else {
      edits.push_back({'+', after[j++]});
    }
  }
  for (const std::string_view line : before.subspan(i)) edits.push_back({'-', line});
  for (const std::string_view line : after.subspan(j)) edits.push_back({'+', line});
}

std::vector<Edit> edits_between(Lines before, Lines after) {
  const auto [old_first, new_first] = std::ranges::mismatch(before, after);
  const auto [old_last, new_last] = std::mismatch(before.rbegin(), std::reverse_iterator(old_first),
                                                  after.rbegin(), std::reverse_iterator(new_first));
  std::vector<Edit> edits;
  for (const std::string_view line : Lines(before.begin(), old_first)) edits.push_back({' ', line});
  align({old_first, old_last.base()}, {new_first, new_last.base()}, edits);
  for (const std::string_view line : Lines(old_last.base(), before.end()))
    edits.push_back({' ', line});
  return edits;
}

}  // namespace

std::string diff_lines(std::string_view before, std::string_view after, std::size_t max_lines) {
  const std::vector<Edit> edits = edits_between(lines_of(before), lines_of(after));
  std::string out;
  std::size_t number = 1;
  bool in_hunk = false;
  for (std::size_t i = 0; i < edits.size(); number += edits[i++].mark == '+' ? 0 : 1) {
    const bool is_near_change =
        std::any_of(edits.begin() + (i - std::min(i, kContextLines)),
                    edits.begin() + std::min(edits.size(), i + kContextLines + 1),
                    [](const Edit& edit) { return edit.mark != ' '; });
    if (is_near_change && max_lines-- == 0) return out + "... and more\n";
    if (is_near_change && !in_hunk) out += fmt::format("@@ line {}\n", number);
    if (is_near_change) out += fmt::format("{} {}\n", edits[i].mark, edits[i].text);
    in_hunk = is_near_change;
  }
  return out.empty() && before != after ? "only the last line's end differs\n" : out;
}

std::string first_changed_node(std::string_view before, std::string_view after) {
  constexpr std::string_view kBranch = "── ";
  const std::vector<std::string_view> old_lines = lines_of(before);
  const std::vector<std::string_view> new_lines = lines_of(after);
  const auto [old_change, new_change] = std::ranges::mismatch(old_lines, new_lines);
  const bool removed = new_change == new_lines.end();
  const std::span<const std::string_view> lines = removed ? old_lines : new_lines;
  const std::size_t changed = new_change - new_lines.begin();

  std::vector<std::string_view> labels;
  for (const std::string_view line : lines.first(std::min(changed + 1, lines.size()))) {
    const std::size_t branch = line.find(kBranch);
    if (branch == std::string_view::npos) continue;
    const auto columns =
        std::ranges::count_if(line.substr(0, branch), [](char c) { return (c & 0xC0) != 0x80; });
    const std::string_view rest = line.substr(branch + kBranch.size());
    labels.resize(columns / 4);
    labels.push_back(rest.substr(0, rest.find(": ")));
  }
  std::string path;
  for (const std::string_view label : labels) {
    if (label.starts_with("seq[")) {
      path += label.substr(3);
    } else if (label.starts_with('\'')) {
      path += fmt::format("[{}]", label);
    } else {
      path.append(path.empty() ? "" : ".") += label;
    }
  }
  return path;
}

}  // namespace flatir::golden
