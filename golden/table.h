#pragma once

// Internal: reads the tables of a case file, with a place for every error.

#include <flatir/support/result.h>

#include <toml++/toml.h>

namespace flatir::golden {

[[nodiscard]] Span span_of(const toml::source_region& region);

/// A number, a string or an array as the command line would spell it.
[[nodiscard]] std::string spelled(const toml::node& node);

/// A table that remembers which keys were asked for, so that it can refuse the others.
class Table {
 public:
  Table(const toml::table& table, const std::string& path, std::vector<Diagnostic>& warnings)
      : table_(table), path_(path), warnings_(warnings) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Location at(const toml::node& node) const {
    return {path_, span_of(node.source())};
  }
  [[nodiscard]] Location at(const toml::key& key) const { return {path_, span_of(key.source())}; }
  [[nodiscard]] Location location() const { return at(table_); }
  [[nodiscard]] Table child(const toml::table& table) const { return {table, path_, warnings_}; }
  /// `..` is left for the operating system to resolve, because after a symbolic link it does not
  /// cancel the previous component.
  [[nodiscard]] std::string resolve(const std::string& relative) const;

  const toml::node* find(std::string_view key);

  template <class T>
  Result<std::optional<T>> get(std::string_view key, std::string_view wanted) {
    const toml::node* node = find(key);
    if (node == nullptr) return std::optional<T>();
    const std::optional<T> value =
        node->is_boolean() == std::same_as<T, bool> ? node->value<T>() : std::nullopt;
    if constexpr (std::is_floating_point_v<T>) {
      if (value && !(*value >= 0)) return wrong(*node, wanted);
    }
    if (!value) return wrong(*node, wanted);
    return value;
  }
  Result<std::optional<std::string>> text(std::string_view key);

  /// An empty one if the key is absent.
  template <class Container>
  Result<const Container*> nested(std::string_view key, std::string_view wanted) {
    static const Container kEmpty;
    const toml::node* node = find(key);
    if (node == nullptr) return &kEmpty;
    if (!node->is<Container>()) return wrong(*node, wanted);
    return node->as<Container>();
  }

  [[nodiscard]] Diagnostic wrong(const toml::node& node, std::string_view wanted) const;
  /// Warns of the key, if the table has it.
  void has_no_effect(std::string_view key, std::string_view reason) const;
  [[nodiscard]] Result<> finish() const;

 private:
  const toml::table& table_;
  const std::string& path_;
  std::vector<Diagnostic>& warnings_;
  std::vector<std::string_view> known_;
};

}  // namespace flatir::golden
