#include <flatir/golden/plain_ptx.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <array>
#include <span>

namespace flatir::golden {
namespace {

constexpr std::string_view kBlanks = " \t\r";
/// Directives, and the labels that only they and the debug sections refer to.
constexpr auto kDebugOnly = std::to_array<std::string_view>(
    {".loc ", ".loc\t", ".file ", ".file\t", "$L__func_begin", "$L__func_end", "$L__tmp"});

/// Without its comment, and the space at its end.
std::string_view code_of(std::string_view line) {
  if (line.find('"') > line.find("//")) line = line.substr(0, line.find("//"));
  return line.substr(0, line.find_last_not_of(kBlanks) + 1);
}

std::string_view unindented(std::string_view line) {
  return line.substr(std::min(line.find_first_not_of(kBlanks), line.size()));
}

/// An `assert` keeps the path of its file in an array of bytes.
std::string without_paths(std::string_view line, std::span<const std::string_view> paths) {
  for (const std::string_view path : paths) {
    const std::string bytes =
        comma_list(path, [](char c) { return +static_cast<unsigned char>(c); });
    if (!line.ends_with("= {" + bytes + "};") && !line.ends_with("= {" + bytes + ", 0};")) continue;
    return fmt::format("{}[] = \"{}\";", line.substr(0, line.find('[')),
                       path.substr(path.rfind('/') + 1));
  }
  return std::string(line);
}

}  // namespace

std::string plain_ptx(std::string_view ptx) {
  const std::vector<std::string_view> lines = split(ptx, '\n');
  std::vector<std::string_view> paths;
  for (const std::string_view line : lines) {
    if (unindented(line).starts_with(".file") && std::ranges::count(line, '"') >= 2)
      paths.push_back(split(line, '"')[1]);
  }

  std::string text(kPlainPtxOpening);
  bool in_section = false;
  for (const std::string_view whole : lines) {
    const std::string_view line = code_of(whole);
    const std::string_view code = unindented(line);
    in_section |= code.starts_with(".section");
    const auto starts_it = [&](std::string_view start) { return code.starts_with(start); };
    // Code may follow a label on its line, and must not be lost with it.
    const bool has_code = code.find(';') != std::string_view::npos;
    if (!in_section && !code.empty() && (has_code || std::ranges::none_of(kDebugOnly, starts_it)))
      text += (code.starts_with(".global") ? without_paths(line, paths) : std::string(line)) + '\n';
    in_section &= !code.ends_with('}');
  }
  return text;
}

}  // namespace flatir::golden
