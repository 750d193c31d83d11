#include <flatir/support/diagnostic.h>

#include <algorithm>

namespace flatir {
namespace {

/// A generated script may hold a line of megabytes; this many bytes of it are quoted.
constexpr std::size_t kQuotedBytes = 160;

bool continues_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) == 0x80; }

/// One `fill` for each character of `text`. Tabs stay, so that the result lines up beneath it.
std::string shadow(std::string_view text, char fill) {
  std::string out;
  for (const char byte : text) {
    if (!continues_character(byte)) out += byte == '\t' && fill == ' ' ? '\t' : fill;
  }
  return out;
}

std::string quote(std::string_view line, const Label& label, char mark, std::size_t gutter) {
  const Span& span = label.location.span;
  const auto offset = [&](std::uint32_t column) {
    return std::min<std::size_t>(std::max(column, 1U) - 1, line.size());
  };
  const std::size_t begin = offset(span.column);
  std::size_t first = begin > kQuotedBytes ? begin - (kQuotedBytes / 4) : 0;
  std::size_t last = std::min(line.size(), begin + kQuotedBytes);
  while (first > 0 && continues_character(line[first])) --first;
  while (last < line.size() && continues_character(line[last])) ++last;
  const std::size_t end =
      span.end_line == span.line ? std::clamp(offset(span.end_column), begin, last) : last;

  const std::string marks = shadow(line.substr(begin, end - begin), mark);
  return fmt::format(
      "{0:>{1}} | {2}\n{3:{1}} | {4}{5}{6}{7}\n", span.line, gutter,
      line.substr(first, last - first), "", shadow(line.substr(first, begin - first), ' '),
      marks.empty() ? std::string(1, mark) : marks, label.text.empty() ? "" : " ", label.text);
}

/// "this is `data-race`, seen 80 times under seed 2", or as much of that as applies.
std::string sighting(const Diagnostic& diagnostic) {
  const std::optional<FindingTag>& finding = diagnostic.finding;
  std::string seen;
  if (finding && finding->count > 1) seen += fmt::format(" {} times", finding->count);
  if (diagnostic.seed) seen += fmt::format(" under seed {}", *diagnostic.seed);
  if (!seen.empty()) seen.insert(0, "seen");
  if (!finding || finding->name == finding->kind) return seen;
  return fmt::format("this is `{}`{}{}", finding->name, seen.empty() ? "" : ", ", seen);
}

}  // namespace

Diagnostic::Diagnostic(Code code, std::string message) : code(code), message(std::move(message)) {}
Diagnostic::Diagnostic(const Diagnostic&) = default;
Diagnostic::Diagnostic(Diagnostic&&) noexcept = default;
Diagnostic& Diagnostic::operator=(const Diagnostic&) = default;
Diagnostic& Diagnostic::operator=(Diagnostic&&) noexcept = default;
Diagnostic::~Diagnostic() = default;

Diagnostic&& Diagnostic::at(Location location, std::string text) && {
  if (location.span) {
    labels.push_back({std::move(location), std::move(text)});
  } else if (!text.empty()) {
    notes.push_back(std::move(text));
  }
  return std::move(*this);
}

Diagnostic&& Diagnostic::or_at(Location location) && {
  return labels.empty() ? std::move(*this).at(std::move(location)) : std::move(*this);
}

Diagnostic&& Diagnostic::note(std::string text) && {
  notes.push_back(std::move(text));
  return std::move(*this);
}

Diagnostic&& Diagnostic::help(std::string text) && {
  hint = std::move(text);
  return std::move(*this);
}

std::string to_string(Code code) { return fmt::format("E{:04}", static_cast<int>(code)); }

std::optional<std::string_view> source_line(const Sources& sources, const Location& location) {
  const auto source = sources.find(location.file);
  if (source == sources.end()) return std::nullopt;
  std::string_view text = source->second;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (std::uint32_t line = 1; line < location.span.line; ++line) {
    const std::size_t end = text.find_first_of("\r\n");
    if (end == std::string_view::npos) return std::nullopt;
    text.remove_prefix(end + (text.substr(end, 2) == "\r\n" ? 2 : 1));
  }
  return text.substr(0, text.find_first_of("\r\n"));
}

std::string render(const Diagnostic& diagnostic, const Sources& sources) {
  std::string out =
      fmt::format("{}[{}]: {}{}{}\n", diagnostic.severity == Severity::Error ? "error" : "warning",
                  to_string(diagnostic.code), diagnostic.error_kind,
                  diagnostic.error_kind.empty() ? "" : ": ", diagnostic.message);

  std::size_t gutter = 1;
  for (const Label& label : diagnostic.labels) {
    gutter = std::max(gutter, std::to_string(label.location.span.line).size());
  }
  for (const Label& label : diagnostic.labels) {
    const auto& [file, span] = label.location;
    out += fmt::format("{:{}}--> {}:{}:{}", "", gutter, file, span.line, span.column);
    if (const auto line = source_line(sources, label.location)) {
      out += '\n' + quote(*line, label, &label == diagnostic.labels.data() ? '^' : '-', gutter);
    } else {
      out += label.text.empty() ? "\n" : ": " + label.text + '\n';
    }
  }
  if (const std::string seen = sighting(diagnostic); !seen.empty())
    out += fmt::format("{:{}} = note: {}\n", "", gutter, seen);
  for (const std::string& note : diagnostic.notes) {
    out += fmt::format("{:{}} = note: {}\n", "", gutter, note);
  }
  if (!diagnostic.hint.empty())
    out += fmt::format("{:{}} = help: {}\n", "", gutter, diagnostic.hint);
  return out;
}

}  // namespace flatir
