#include <flatir/golden/launch/launch.h>
#include <flatir/golden/table.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>

namespace flatir::golden {
namespace {

std::string_view stripped(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

Result<Written> read_string(const Table& table, const toml::node& node) {
  if (!node.is_string()) return table.wrong(node, "a string");
  return Written{std::string(stripped(spelled(node))), table.at(node)};
}

Result<Launch::Parameter> read_parameter(const Table& table, const toml::node& node) {
  const auto [text, location] = TRY(read_string(table, node));
  const std::vector<std::string_view> sides = split(text, ':');
  const std::vector<std::string_view> typed = split(sides.back(), '[');
  Launch::Parameter parameter{std::string(stripped(sides.front())),
                              {std::string(stripped(typed.front())), location}};
  if (sides.size() != 2 || !is_identifier(parameter.name) || !is_identifier(parameter.type.text) ||
      typed.size() != (text.ends_with(']') ? 2 : 1))
    return table.wrong(node,
                       R"(a tensor such as "X: float32[m, n]", or a scalar such as "n: int32")");
  if (parameter.name == "null") return table.wrong(node, "another name than `null`");
  if (typed.size() == 1) return parameter;

  std::vector<Formula>& shape = parameter.shape.emplace();
  const std::string_view extents = stripped(typed[1].substr(0, typed[1].size() - 1));
  if (extents.empty()) return parameter;
  for (const std::string_view extent : split(extents, ',', Parentheses::KeepWhole))
    shape.push_back(TRY(Formula::parse(stripped(extent), location)));
  return parameter;
}

Result<Formula> read_formula(const Table& table, const toml::node& node) {
  if (!node.is_string() && !node.is_integer())
    return table.wrong(node, "a whole number, or an expression in a string");
  return Formula::parse(spelled(node), table.at(node));
}

Result<std::vector<Formula>> read_extents(Table& table, std::string_view key) {
  std::vector<Formula> extents;
  const toml::node* node = table.find(key);
  if (node == nullptr) return extents;
  const toml::array* list = node->as_array();
  if (list == nullptr) {
    extents.push_back(TRY(read_formula(table, *node)));
    return extents;
  }
  if (list->empty() || list->size() > 3) return table.wrong(*node, "one to three extents");
  for (const toml::node& extent : *list) extents.push_back(TRY(read_formula(table, extent)));
  return extents;
}

Result<std::vector<Launch::Pointer>> read_pointers(Table& table) {
  std::vector<Launch::Pointer> pointers;
  for (const auto& [tensor, places] : *TRY(table.nested<toml::table>("pointers", "a table"))) {
    if (!places.is_table()) return table.wrong(places, R"(a table, such as { 0 = "X" })");
    for (const auto& [key, target] : *places.as_table()) {
      const std::string_view digits = key.str();
      std::uint64_t offset = 0;
      const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), offset);
      if (problem != std::errc{} || end != digits.end())
        return error(Code::Case, "expected an offset in bytes").at(table.at(key));
      Written written = TRY(read_string(table, target));
      pointers.push_back(
          {{std::string(tensor.str()), table.at(tensor)}, offset, std::move(written)});
    }
  }
  return pointers;
}

}  // namespace

Result<Launch> read_launch(Table table) {
  Launch launch{table.location()};
  for (const toml::node& node : *TRY(table.nested<toml::array>("parameters", "a list"))) {
    Launch::Parameter parameter = TRY(read_parameter(table, node));
    if (std::ranges::count(launch.parameters, parameter.name, &Launch::Parameter::name) != 0)
      return error(Code::Case, "there are two parameters `{}`", parameter.name).at(table.at(node));
    launch.parameters.push_back(std::move(parameter));
  }
  for (const toml::node& node : *TRY(table.nested<toml::array>("arguments", "a list")))
    launch.arguments.push_back(TRY(read_string(table, node)));
  if (table.find("arguments") == nullptr) {
    for (const Launch::Parameter& parameter : launch.parameters)
      launch.arguments.push_back({parameter.name, parameter.type.location});
  }
  launch.grid = TRY(read_extents(table, "grid"));
  launch.block = TRY(read_extents(table, "block"));
  launch.cluster = TRY(read_extents(table, "cluster"));
  if (const toml::node* shared = table.find("shared"))
    launch.shared = TRY(read_formula(table, *shared));
  launch.cooperative = TRY(table.get<bool>("cooperative", "true or false")).value_or(false);
  launch.pointers = TRY(read_pointers(table));
  for (const auto& [name, node] : *TRY(table.nested<toml::table>("variables", "a table"))) {
    Written tensor = TRY(read_string(table, node));
    launch.variables.push_back({{std::string(name.str()), table.at(name)}, std::move(tensor)});
  }
  TRY(table.finish());
  if (launch.block.empty())
    return error(Code::Case, "a launch needs its `block`").at(launch.location);
  return launch;
}

}  // namespace flatir::golden
