#include "table.h"

#include <flatir/ir/print/text.h>
#include <flatir/support/c_names.h>
#include <flatir/support/strings.h>

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

namespace flatir::bench {
namespace {

using ir::script::quote;

/// The constant that -D makes of the text, where a string needs no quotes.
std::string as_constant(std::string_view text) {
  if (text == "True" || text == "False" || text == "None") return std::string(text);
  if (text.empty() || text.find_first_of("#\n\r") != std::string_view::npos ||
      std::string_view("0123456789-+.([\"'").find(text[0]) == std::string_view::npos) {
    return quote(text);
  }
  return std::string(text);
}

std::string as_dict(const Values& values) {
  return '{' +
         comma_list(values,
                    [](const auto& entry) {
                      return fmt::format("{}: {}", quote(entry.first), as_constant(entry.second));
                    }) +
         '}';
}

bool is_count(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace

std::string Table::file_name() const {
  const Candidate& any = best.front().second;
  std::string words = std::filesystem::path(any.path).stem();
  for (const auto& [name, value] : any.definitions) {
    if (std::ranges::count(swept, name) == 0) words += fmt::format(" {} {}", name, value);
  }
  std::string name;
  for (const char letter : words + ' ' + card) {
    if (is_in_c_name(letter)) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.ends_with('_')) {
      name += '_';
    }
  }
  return name + ".py";
}

std::string Table::script() const {
  // Shapes that agree on their options share one compiled kernel.
  std::vector<std::pair<Values, std::vector<Values>>> choices;
  for (auto [sizes, candidate] : best) {
    Values& options = candidate.definitions;
    std::erase_if(options,
                  [&](const auto& entry) { return std::ranges::count(swept, entry.first) == 0; });
    std::erase_if(sizes, [](const auto& entry) { return !is_count(entry.second); });
    auto found = std::ranges::find(choices, options, &decltype(choices)::value_type::first);
    if (found == choices.end()) found = choices.insert(found, {options, {}});
    found->second.push_back(sizes);
  }
  std::string text = fmt::format(
      "# The fastest options that flatir bench found for each shape.\n\n"
      "TABLE = dict(\n    card={},\n    multiprocessors={},\n    choices=(\n",
      quote(card), multiprocessors);
  for (const auto& [options, shapes] : choices) {
    text += fmt::format("        ({}, (\n", as_dict(options));
    for (const Values& sizes : shapes) text += fmt::format("            {},\n", as_dict(sizes));
    text += "        )),\n";
  }
  return text + "    ),\n)\n";
}

}  // namespace flatir::bench
