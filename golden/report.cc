#include <flatir/golden/report.h>
#include <flatir/ir/print/text.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::golden {
namespace {

using ir::script::escape_markup;
using Status = Verdict::Status;

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
details { border-left: 4px solid #2a8f4a; margin: .5rem 0; padding: .2rem .8rem; background: #8881; }
.failed { border-color: #d33; } .skipped { border-color: #999; }
.passed:has(.warning) { border-color: #d90; } .warning { background: #d902; }
summary { cursor: pointer; font-weight: 600; } small { font-weight: 400; opacity: .7; }
pre { font: 13px/1.4 ui-monospace, monospace; white-space: pre-wrap; margin: .8rem 0; }
del { background: #d333; text-decoration: none; } ins { background: #2a43; text-decoration: none; }
svg { width: min(100%, 32rem); background: #2a43; fill: #d22; shape-rendering: crispEdges; }
)";

std::size_t count(std::span<const Verdict> verdicts, Status status) {
  return std::ranges::count(verdicts, status, &Verdict::status);
}

struct Marks {
  std::string_view removed;
  std::string_view removed_end;
  std::string_view added;
  std::string_view added_end;
};

/// Wraps the lines of a diff in marks, and ends every line.
std::string highlight(std::string_view text, const Marks& marks) {
  std::string out;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.starts_with("- ")) {
      out += fmt::format("{}{}{}\n", marks.removed, line, marks.removed_end);
    } else if (line.starts_with("+ ")) {
      out += fmt::format("{}{}{}\n", marks.added, line, marks.added_end);
    } else {
      out.append(line) += '\n';
    }
  }
  return out;
}

std::string rerun_command(const Verdict& verdict) {
  return "flatir test " + shell_word(verdict.path) + verdict.flags;
}

std::string heat_map(const ErrorMap& map) {
  if (map.rows.empty()) return "";
  std::string cells;
  for (std::size_t y = 0; y < map.rows.size(); ++y) {
    for (std::size_t x = 0; x < map.rows[y].size(); ++x) {
      const char mark = map.rows[y][x];
      if (mark == '.') continue;
      const int tenths = mark == '#' ? 10 : mark - '0';
      cells += fmt::format(R"(<rect x="{}" y="{}" width="1" height="1" opacity="{}%"/>)", x, y,
                           30 + 7 * tenths);
    }
  }
  return fmt::format(
      R"(<svg viewBox="0 0 {0} {1}" preserveAspectRatio="none" height="{2}" role="img" aria-label="where the wrong elements lie">{3}</svg>)"
      "\n<p><small>{4}: green is right, and red wrong</small></p>\n",
      map.rows[0].size(), map.rows.size(), 20 * map.rows.size(), cells, escape_markup(map.legend));
}

}  // namespace

std::string shell_word(std::string_view text) {
  std::string word;
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  const bool plain = word.find_first_of(" \t\n'\"\\$`&|;<>()*?[]#~!{}") == std::string::npos;
  return plain ? word : "'" + word + "'";
}

std::string explain(const Verdict& verdict, bool colour) {
  if (verdict.problems.empty()) return "";
  const Marks marks = colour ? Marks{"\033[31m", "\033[0m", "\033[32m", "\033[0m"} : Marks{};
  std::string out;
  for (const auto& [text, map] : verdict.problems) {
    out += highlight(text, marks);
    for (const std::string& row : map.rows) out += "  " + row + '\n';
    if (!map.rows.empty())
      out += "  " + map.legend + ": . is right, # wrong, and 1 to 9 the tenths that are wrong\n";
  }
  return out + "rerun with: " + rerun_command(verdict) + '\n';
}

std::string tally(std::span<const Verdict> verdicts) {
  const std::size_t skipped = count(verdicts, Status::Skipped);
  std::size_t warnings = 0;
  for (const Verdict& verdict : verdicts) warnings += verdict.warnings.size();
  std::string text = fmt::format("{} passed, {} failed", count(verdicts, Status::Passed),
                                 count(verdicts, Status::Failed));
  if (skipped != 0) text += fmt::format(", {} skipped", skipped);
  if (warnings != 0) text += fmt::format(", {} warning{}", warnings, warnings == 1 ? "" : "s");
  return text;
}

std::string junit_report(std::span<const Verdict> verdicts) {
  std::string cases;
  double seconds = 0;
  for (const Verdict& verdict : verdicts) {
    seconds += verdict.seconds;
    cases += fmt::format(R"(  <testcase classname="flatir" name="{}" file="{}" time="{:.3f}">)",
                         escape_markup(verdict.name), escape_markup(verdict.path), verdict.seconds);
    if (verdict.status() == Status::Failed)
      cases += fmt::format("<failure>{}</failure>", escape_markup(explain(verdict)));
    if (verdict.status() == Status::Skipped) cases += "<skipped/>";
    if (!verdict.notes.empty()) {
      cases += fmt::format("<system-out>{}</system-out>",
                           escape_markup(fmt::to_string(fmt::join(verdict.notes, "\n"))));
    }
    if (!verdict.warnings.empty()) {
      cases += fmt::format("<system-err>{}</system-err>",
                           escape_markup(fmt::to_string(fmt::join(verdict.warnings, ""))));
    }
    cases += "</testcase>\n";
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
<testsuite name="flatir" tests="{}" failures="{}" skipped="{}" time="{:.3f}">
{}</testsuite>
</testsuites>
)",
                     verdicts.size(), count(verdicts, Status::Failed),
                     count(verdicts, Status::Skipped), seconds, cases);
}

std::string html_report(std::span<const Verdict> verdicts) {
  std::string cases;
  for (const auto& [status, word] : {std::pair(Status::Failed, "failed"),
                                     {Status::Skipped, "skipped"},
                                     {Status::Passed, "passed"}}) {
    for (const Verdict& verdict : verdicts) {
      if (verdict.status() != status) continue;
      cases += fmt::format(
          "<details class=\"{0}\"{1}><summary>{2} <small>{0} in {3:.2f} s</small></summary>\n",
          word, status == Status::Failed || !verdict.warnings.empty() ? " open" : "",
          escape_markup(verdict.name), verdict.seconds);
      for (const std::string& warning : verdict.warnings)
        cases += "<pre class=\"warning\">" + escape_markup(warning) + "</pre>\n";
      for (const auto& [text, map] : verdict.problems) {
        cases += "<pre>" + highlight(escape_markup(text), {"<del>", "</del>", "<ins>", "</ins>"}) +
                 "</pre>\n" + heat_map(map);
      }
      for (const auto* lines : {&verdict.notes, &verdict.runs}) {
        for (const std::string& line : *lines)
          cases += "<small>" + escape_markup(line) + "</small><br>\n";
      }
      cases += "<pre>" + escape_markup(rerun_command(verdict)) + "</pre></details>\n";
    }
  }
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<title>flatir: {0}</title>
<style>{1}</style>
<h1>{0}</h1>
{2}</html>
)",
                     tally(verdicts), kStyle, cases);
}

}  // namespace flatir::golden
