#include <flatir/golden/diff.h>

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

namespace flatir::golden {
namespace {

/// A line of any text. In a tree dump, a node that has only been renumbered, or has become the last
/// of its siblings, counts as unchanged.
struct Line {
  explicit Line(std::string_view text) : text(text), node(text) {
    constexpr std::string_view kBranch = "── ";
    const std::size_t branch = text.find(kBranch);
    if (branch == std::string_view::npos) return;
    const auto is_character = [](char c) { return (c & 0xC0) != 0x80; };
    depth = 1 + (std::ranges::count_if(text.substr(0, branch), is_character) / 4);
    node = text.substr(branch + kBranch.size());
    label = node.substr(0, node.find(": "));
    if (label.starts_with("seq[")) node.remove_prefix(label.size());
  }

  bool operator==(const Line& other) const { return depth == other.depth && node == other.node; }

  std::string_view text;
  std::string_view node;
  /// The field that holds the node.
  std::string_view label;
  /// 0 for a root, and outside a tree.
  std::size_t depth = 0;
};

using Lines = std::span<const Line>;

constexpr std::size_t kContextLines = 2;
/// Past this many pairs of lines, a changed stretch is shown as replaced whole.
constexpr std::size_t kMaxPairs = 1 << 24;

struct Edit {
  /// ' ', '-' or '+'.
  char mark;
  Line line;
};

std::vector<Line> lines_of(std::string_view text) {
  std::vector<Line> lines;
  while (!text.empty()) {
    lines.emplace_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().text.size() + 1, text.size()));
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
  for (const Line& line : before.subspan(i)) edits.push_back({'-', line});
  for (const Line& line : after.subspan(j)) edits.push_back({'+', line});
}

std::vector<Edit> edits_between(Lines before, Lines after) {
  const auto [old_first, new_first] = std::ranges::mismatch(before, after);
  const auto [old_last, new_last] = std::mismatch(before.rbegin(), std::reverse_iterator(old_first),
                                                  after.rbegin(), std::reverse_iterator(new_first));
  std::vector<Edit> edits;
  for (const Line& line : Lines(before.begin(), old_first)) edits.push_back({' ', line});
  align({old_first, old_last.base()}, {new_first, new_last.base()}, edits);
  for (const Line& line : Lines(old_last.base(), before.end())) edits.push_back({' ', line});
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
    if (is_near_change) out += fmt::format("{} {}\n", edits[i].mark, edits[i].line.text);
    in_hunk = is_near_change;
  }
  return out.empty() && before != after
             ? "only the last line's end, or the drawing of the tree, differs\n"
             : out;
}

std::string first_changed_node(std::string_view before, std::string_view after) {
  const std::vector<Line> old_lines = lines_of(before);
  const std::vector<Line> new_lines = lines_of(after);
  const auto [old_change, new_change] = std::ranges::mismatch(old_lines, new_lines);
  const bool removed = new_change == new_lines.end() ||
                       (old_change != old_lines.end() && old_change->depth > new_change->depth);
  const Lines lines = removed ? old_lines : new_lines;
  const std::size_t changed = new_change - new_lines.begin();

  std::vector<std::string_view> labels;
  for (const Line& line : lines.first(std::min(changed + 1, lines.size()))) {
    if (line.depth == 0) continue;
    labels.resize(line.depth - 1);
    labels.push_back(line.label);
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
