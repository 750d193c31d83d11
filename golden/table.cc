#include <flatir/golden/case.h>
#include <flatir/golden/table.h>

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

namespace flatir::golden {

Span span_of(const toml::source_region& region) {
  return {region.begin.line, region.begin.column, region.end.line, region.end.column};
}

std::string spelled(const toml::node& node) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* whole = node.as_integer()) return std::to_string(whole->get());
  if (const auto* real = node.as_floating_point())
    return to_string(ir::Value::from_double(ir::float64, real->get()));
  if (const auto* flag = node.as_boolean()) return flag->get() ? "True" : "False";
  if (!node.is_array()) return "";
  std::vector<std::string> items;
  for (const toml::node& item : *node.as_array()) items.push_back(spelled(item));
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string Table::resolve(const std::string& relative) const {
  return std::filesystem::path(path_).parent_path() / relative;
}

const toml::node* Table::find(std::string_view key) {
  if (std::ranges::count(known_, key) == 0) known_.push_back(key);
  return table_.get(key);
}

Result<std::optional<std::string>> Table::text(std::string_view key) {
  const std::optional<std::string> value = TRY(get<std::string>(key, "a string"));
  if (value == "") return wrong(*table_.get(key), "a string that is not empty");
  return value;
}

Diagnostic Table::wrong(const toml::node& node, std::string_view wanted) const {
  return error(Code::Case, "expected {}", wanted).at(at(node));
}

void Table::has_no_effect(std::string_view key, std::string_view reason) const {
  const auto found = table_.find(key);
  if (found == table_.end()) return;
  warnings_.push_back(
      case_warning(at(found->first), fmt::format("`{}` has no effect, since {}", key, reason))
          .help("remove it"));
}

Result<> Table::finish() const {
  for (const auto& [key, value] : table_) {
    if (std::ranges::count(known_, key.str()) != 0) continue;
    return error(Code::Case, "unknown key `{}`", key.str())
        .at(at(key))
        .help(fmt::format("the keys here are {}", fmt::join(known_, ", ")));
  }
  return {};
}

}  // namespace flatir::golden
