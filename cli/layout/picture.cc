#include <flatir/cli/layout/picture.h>
#include <flatir/ir/print/text.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace flatir::cli {
namespace {

/// Light enough for black text: a number of the terminal's 256 colours, and the same in RGB.
struct Colour {
  int terminal;
  std::string_view rgb;
};

Colour colour_of(const Picture::Cell& cell) {
  constexpr auto kColours = std::to_array<Colour>({{153, "#afd7ff"},
                                                   {223, "#ffd7af"},
                                                   {157, "#afffaf"},
                                                   {218, "#ffafd7"},
                                                   {229, "#ffffaf"},
                                                   {183, "#d7afff"},
                                                   {159, "#afffff"},
                                                   {252, "#d0d0d0"}});
  return kColours[static_cast<std::uint64_t>(cell.group) % kColours.size()];
}

std::size_t longest(const std::vector<std::string>& texts) {
  std::size_t width = 0;
  for (const std::string& text : texts) width = std::max(width, text.size());
  return width;
}

std::size_t cell_width(const Picture& picture) {
  std::size_t width = longest(picture.columns);
  for (const Picture::Cell& cell : picture.cells) width = std::max(width, cell.text.size());
  return width;
}

}  // namespace

std::size_t text_width(const Picture& picture) {
  return longest(picture.rows) + 2 + (picture.columns.size() * (cell_width(picture) + 1));
}

std::string to_text(const Picture& picture, bool in_colour) {
  const std::size_t margin = longest(picture.rows);
  const std::size_t width = cell_width(picture) + 1;
  std::string text;
  for (const std::string& line : picture.caption) text += line + '\n';
  text += '\n' + std::string(margin + 2, ' ');
  for (const std::string& column : picture.columns) text += fmt::format("{:>{}}", column, width);
  auto cell = picture.cells.begin();
  for (const std::string& row : picture.rows) {
    text += fmt::format("\n{:>{}} |", row, margin);
    for (const auto end = cell + std::ssize(picture.columns); cell != end; ++cell) {
      if (in_colour) text += fmt::format("\033[38;5;16;48;5;{}m", colour_of(*cell).terminal);
      text += fmt::format("{:>{}}", cell->text, width);
    }
    if (in_colour) text += "\033[0m";
  }
  return text + '\n';
}

std::string to_svg(const Picture& picture) {
  // In pixels. A letter of the 12-pixel font is a little narrower than `kLetter`.
  constexpr std::size_t kLetter = 8;
  constexpr std::size_t kLine = 22;
  constexpr std::size_t kBaseline = 15;
  constexpr std::size_t kBorder = 12;
  const std::size_t width = (cell_width(picture) + 1) * kLetter;
  const std::size_t left = kBorder + ((longest(picture.rows) + 1) * kLetter);
  const std::size_t top = kBorder + ((picture.caption.size() + 1) * kLine);

  std::string body;
  const auto write = [&](std::size_t x, std::size_t y, std::string_view text,
                         std::string_view style) {
    body += fmt::format("<text x=\"{}\" y=\"{}\"{}>{}</text>\n", x, y + kBaseline, style,
                        ir::script::escape_markup(text));
  };
  for (std::size_t i = 0; i < picture.caption.size(); ++i) {
    write(kBorder, kBorder + (i * kLine), picture.caption[i],
          i == 0 ? R"( text-anchor="start" font-weight="bold")" : R"( text-anchor="start")");
  }
  for (std::size_t j = 0; j < picture.columns.size(); ++j)
    write(left + (j * width) + (width / 2), top - kLine, picture.columns[j], R"( fill="#666")");
  for (std::size_t i = 0; i < picture.rows.size(); ++i)
    write(left - kLetter, top + (i * kLine), picture.rows[i], R"( text-anchor="end" fill="#666")");
  for (std::size_t i = 0; i < picture.cells.size(); ++i) {
    const std::size_t x = left + (i % picture.columns.size() * width);
    const std::size_t y = top + (i / picture.columns.size() * kLine);
    body += fmt::format(R"(<rect x="{}" y="{}" width="{}" height="{}" fill="{}" stroke="#fff"/>)",
                        x, y, width, kLine, colour_of(picture.cells[i]).rgb);
    write(x + (width / 2), y, picture.cells[i].text, "");
  }
  const std::size_t right = std::max(left + (picture.columns.size() * width),
                                     kBorder + (longest(picture.caption) * kLetter));
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" font-family="monospace" font-size="12" text-anchor="middle">
<rect width="{0}" height="{1}" fill="#fff"/>
{2}</svg>
)",
      right + kBorder, top + (picture.rows.size() * kLine) + kBorder, body);
}

}  // namespace flatir::cli
