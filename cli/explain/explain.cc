// `flatir explain`. Its texts are the sections of codes.md and findings.md, and what the
// simulator's row says of a finding.

#include <flatir/cli/explain/explain.h>
#include <flatir/sim/simulator.h>
#include <flatir/support/strings.h>

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>

namespace flatir::cli {
namespace {

constexpr std::string_view kTexts =
#include "explanations.inc"
    ;

struct Explanation {
  std::string_view name;
  /// Paragraphs of Markdown, of which the first is one line.
  std::string_view meaning;
  /// Fenced blocks, or nothing.
  std::string_view example;
};

std::string_view trimmed(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of('\n'), text.size()));
  return text.substr(0, text.find_last_not_of('\n') + 1);
}

std::vector<Explanation> explanations() {
  constexpr std::string_view kHeading = "\n## ";
  std::vector<Explanation> all;
  for (std::size_t next = kTexts.find(kHeading); next != std::string_view::npos;) {
    const std::size_t start = next + kHeading.size();
    next = kTexts.find(kHeading, start);
    const std::string_view section = kTexts.substr(start, next - start);
    const std::size_t body = section.find('\n');
    const std::size_t fence = std::min(section.find("\n```"), section.size());
    all.push_back({section.substr(0, body), trimmed(section.substr(body, fence - body)),
                   trimmed(section.substr(fence))});
  }
  return all;
}

/// "e101" and "101" are E0101, and "Data_Race" is data-race.
std::string usual_spelling(std::string name) {
  for (char& letter : name)
    letter =
        letter == '_' ? '-' : static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const std::string_view digits = std::string_view(name).substr(name.starts_with('e') ? 1 : 0);
  std::uint16_t number = 0;
  const auto [end, failure] = std::from_chars(digits.begin(), digits.end(), number);
  return failure == std::errc() && end == digits.end() ? to_string(Code{number}) : name;
}

/// Breaks a sentence into lines as wide as those of the texts.
std::string wrapped(std::string text) {
  constexpr std::size_t kWidth = 100;
  for (std::size_t start = 0; text.size() - start > kWidth; ++start) {
    start = text.rfind(' ', start + kWidth);
    text[start] = '\n';
  }
  return text;
}

std::string in_full(const Explanation& explanation) {
  std::string text = fmt::format("# {}\n\n{}\n", explanation.name, explanation.meaning);
  const auto add = [&](std::string paragraph) {
    text += '\n' + wrapped(std::move(paragraph)) + '\n';
  };
  std::vector<std::string_view> of_this_kind;
  for (const sim::Lint& lint : sim::lints()) {
    if (to_string(lint.kind) == explanation.name) of_this_kind.push_back(lint.name);
    if (lint.name != explanation.name) continue;
    add(fmt::format("It is {}, of the kind `{}`.",
                    lint.severity == Severity::Error ? "an error" : "a warning",
                    to_string(lint.kind)));
    add(fmt::format("Cure: {}.", lint.help));
  }
  if (!of_this_kind.empty())
    add(fmt::format("Findings of this kind: {}.", comma_list(of_this_kind, in_backticks)));
  if (!explanation.example.empty()) {
    add("The lines marked `-` make the mistake, and those marked `+` cure it.");
    text += fmt::format("\n{}\n", explanation.example);
  }
  return text;
}

}  // namespace

Answer explain(Console& /*console*/, const std::string& code) {
  const std::vector<Explanation> all = explanations();
  if (code.empty()) {
    std::string text;
    for (const auto& [name, meaning, example] : all)
      text += fmt::format("{:<22}{}\n", name, meaning.substr(0, meaning.find('\n')));
    TRY(Console::write(text));
    return true;
  }
  const std::string wanted = usual_spelling(code);
  // A name that contains what was written is nearer than any that does not.
  const Explanation& nearest = *std::ranges::min_element(all, {}, [&](const Explanation& each) {
    return std::pair(each.name.find(wanted) == std::string_view::npos,
                     edit_distance(wanted, each.name));
  });
  if (nearest.name != wanted) {
    return error(Code::Usage, "no code or finding is named `{}`", code)
        .help(
            fmt::format("the nearest is `{}`, and `flatir explain` lists them all", nearest.name));
  }
  TRY(Console::write(in_full(nearest)));
  return true;
}

void point_to_explanation(const Console& console) {
  if (console.topic().empty() || console.format() != MessageFormat::Human ||
      ::isatty(STDERR_FILENO) == 0) {
    return;
  }
  console.say(
      fmt::format("For an example and its cure, run `flatir explain {}`.", console.topic()));
}

}  // namespace flatir::cli
