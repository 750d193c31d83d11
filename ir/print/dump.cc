#include <flatir/ir/dump.h>
#include <flatir/ir/print/text.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace flatir::ir {
namespace {

using Shape = FieldInfo::Shape;

constexpr auto kFoldedFields = std::to_array<std::string_view>(
    {"source", "dest", "indices", "op", "begin", "end", "step", "dtype"});
constexpr auto kLoopKinds =
    std::to_array<std::string_view>({"DEFAULT", "PARALLEL", "VECTORIZED", "UNROLLED"});

/// As Python's `repr` chooses its quotes.
std::string repr(std::string_view text) {
  const bool apostrophes_only = text.find('\'') != text.npos && text.find('"') == text.npos;
  return script::quote(text, apostrophes_only ? '"' : '\'');
}

std::string name_of(Var var) {
  return script::is_identifier(var.name()) ? std::string(var.name()) : repr(var.name());
}

std::string_view title(Node node) {
  if (const auto binary = node.as<Binary>()) return to_string(binary->op());
  if (const auto unary = node.as<Unary>()) return to_string(unary->op());
  if (node.is<Dict>()) return "Map";
  return node.is<FunctionDef>() ? "Function" : to_string(node.kind());
}

/// A field that holds no node, as text. `std::nullopt` if it has its default value, or the node's
/// title already shows it.
std::optional<std::string> scalar_text(Node node, int position, const FieldInfo& field) {
  if (field.shape == Shape::Child) {
    if (field.name == "annotations" || field.name == "layout") return std::nullopt;
    return "None";
  }
  if (field.shape == Shape::Text) return repr(node.text(position));
  if (const auto constant = node.as<IntImm>()) return fmt::to_string(constant->value().integer());
  if (const auto constant = node.as<FloatImm>()) return to_string(constant->value());

  const std::uint32_t word = node.word(position);
  if (field.name == "op" || (field.name == "data_alignment" && word == kDefaultAlignment)) {
    return std::nullopt;
  }
  if (field.name != "kind" && field.name != "scope") return std::to_string(word);
  if (word == 0) return std::nullopt;
  if (field.name == "kind") return fmt::format("ForKind({})", kLoopKinds[word]);
  return fmt::format("MemoryScope({})", to_string(static_cast<MemoryScope>(word)));
}

/// A line beneath a node: a child, or else an empty list.
struct Branch {
  std::string label;
  std::optional<Node> child;
  bool defines = false;
};

class Dumper {
 public:
  explicit Dumper(const DumpOptions& options) : options_(options) {}

  void tree(Node node, bool defines) {
    if (const auto var = node.as<Var>(); var && defines) {
      out_ += fmt::format("{} = Var(ty={})\n", name_of(*var), folded(var->type()));
    } else if (var) {
      out_ += name_of(*var) + '\n';
    } else {
      const Parts parts = split(node, false);
      out_ += title(node);
      if (!parts.header.empty() || parts.branches.empty()) {
        out_ += fmt::format("({})", fmt::join(parts.header, ", "));
      }
      branches(parts.branches);
    }
  }

  /// Ends the current line, and draws the branches beneath it.
  void branches(const std::vector<Branch>& all) {
    out_ += '\n';
    const std::size_t outer = margin_.size();
    for (const Branch& branch : all) {
      const bool last = &branch == &all.back();
      out_ += margin_ + (last ? "└── " : "├── ") + branch.label + ": ";
      margin_ += last ? "    " : "│   ";
      if (branch.child && !is_empty_dict(*branch.child)) {
        tree(*branch.child, branch.defines);
      } else {
        out_.append(branch.child ? "{}" : "[]") += '\n';
      }
      margin_.resize(outer);
    }
  }

  std::string take() { return std::move(out_); }

 private:
  struct Parts {
    std::vector<std::string> header;
    std::vector<Branch> branches;
  };

  static bool is_empty_dict(Node node) { return node.is<Dict>() && node.to<Dict>().keys().empty(); }

  [[nodiscard]] bool hides(std::string_view field) const {
    return std::ranges::find(options_.hide, field) != options_.hide.end();
  }

  [[nodiscard]] bool omits(Node node, std::string_view field) const {
    if (node.is<FunctionDef>()) {
      if (field == "symbols") return true;
      if (field == "attrs" || field == "ret_type") return !options_.types || hides(field);
    }
    if (field == "step" && node.to<For>().step().constant() == Value{int32, 1}) return true;
    return hides(field);
  }

  /// The type of any other expression is plain from its kind.
  [[nodiscard]] bool shows_type(Node node) const {
    if (!options_.types || !node.is<Expr>() || hides("ty")) return false;
    return node.is<Call>() || node.to<Expr>().dtype();
  }

  [[nodiscard]] Parts split(Node node, bool fold_all) const {
    Parts parts;
    const auto add = [&](std::string_view name, std::string_view text) {
      parts.header.push_back(fmt::format("{}={}", name, text));
    };
    if (const auto dict = node.as<Dict>()) {
      for (std::size_t i = 0; i < dict->keys().size(); ++i) {
        parts.branches.push_back({repr(dict->keys()[i].value()), dict->values()[i]});
      }
      return parts;
    }
    if (const auto prim = node.as<PrimType>()) return {{"dtype=" + folded(*prim)}};
    if (shows_type(node)) add("ty", folded(node.to<Expr>().type()));

    int position = -1;
    for (const FieldInfo& field : fields_of(node.kind())) {
      ++position;
      const std::string name(field.name == "bits" ? "value" : field.name);
      if (omits(node, name)) continue;
      const bool fold = fold_all || std::ranges::count(kFoldedFields, name) != 0;
      if (field.shape == Shape::Children) {
        const List<Node> children = node.children(position);
        if (fold) add(name, folded(children));
        if (!fold && children.empty()) parts.branches.push_back({name});
        for (std::size_t i = 0; !fold && i < children.size(); ++i) {
          parts.branches.push_back({fmt::format("{}[{}]", name, i), children[i], field.defines});
        }
      } else if (field.shape != Shape::Child || !node.has(position)) {
        if (const auto text = scalar_text(node, position, field)) add(name, *text);
      } else if (fold) {
        add(name, folded(node.child(position)));
      } else {
        parts.branches.push_back({name, node.child(position), field.defines});
      }
    }
    return parts;
  }

  [[nodiscard]] std::string folded(List<Node> nodes) const {
    std::vector<std::string> items;
    for (const Node node : nodes) items.push_back(folded(node));
    return fmt::format("[{}]", fmt::join(items, ", "));
  }

  /// The whole subtree on one line.
  [[nodiscard]] std::string folded(Node node) const {
    if (const auto var = node.as<Var>()) return name_of(*var);
    if (const auto prim = node.as<PrimType>()) return to_string(prim->prim());
    if (const auto op = node.as<Op>()) return std::string(op->name());
    Parts parts = split(node, true);
    if (!node.is<Dict>()) return fmt::format("{}({})", title(node), fmt::join(parts.header, ", "));
    for (const Branch& entry : parts.branches) {
      parts.header.push_back(entry.label + ": " + folded(*entry.child));
    }
    return fmt::format("{{{}}}", fmt::join(parts.header, ", "));
  }

  const DumpOptions& options_;
  std::string margin_;
  std::string out_;
};

/// Consumes `[...]` from the front of a path, and gives what is between the brackets.
Result<std::string_view> take_subscript(std::string_view& path) {
  const std::size_t end = path.find(']');
  if (end == std::string_view::npos) return error(Code::NotFound, "a `[` is never closed");
  return std::exchange(path, path.substr(end + 1)).substr(1, end - 1);
}

Result<Node> take_element(List<Node> list, std::string_view field, std::string_view& path) {
  if (!path.starts_with('[')) {
    return error(Code::NotFound, "`{}` is a list", field)
        .help(fmt::format("pick an element, as in `{}[0]`", field));
  }
  const std::string_view text = TRY(take_subscript(path));
  std::size_t index = list.size();
  if (std::from_chars(text.begin(), text.end(), index).ptr != text.end() || index >= list.size()) {
    return error(Code::NotFound, "there is no `{}[{}]`: its length is {}", field, text,
                 list.size());
  }
  return list[index];
}

Result<Node> take_step(Node node, std::string_view& path) {
  if (path.starts_with('[') && node.is<SeqStmt>())
    return take_element(node.children(0), "seq", path);
  if (path.starts_with('[') && node.is<Dict>()) {
    const std::string_view key = TRY(take_subscript(path));
    const auto value =
        Attrs(node.to<Dict>()).find(key.size() < 2 ? key : key.substr(1, key.size() - 2));
    if (!value) return error(Code::NotFound, "there is no key {}", key);
    return Node(*value);
  }

  if (path.starts_with('.')) path.remove_prefix(1);
  const std::string_view name = path.substr(0, path.find_first_of(".[", 1));
  path.remove_prefix(name.size());
  if (name == "ty" && node.is<Expr>()) return Node(node.to<Expr>().type());
  std::vector<std::string_view> known;
  int position = -1;
  for (const FieldInfo& field : fields_of(node.kind())) {
    ++position;
    if (field.shape == Shape::Children) {
      if (field.name == name) return take_element(node.children(position), name, path);
    } else if (field.shape != Shape::Child || !node.has(position)) {
      continue;
    } else if (field.name == name) {
      return node.child(position);
    }
    known.push_back(field.name);
  }
  Diagnostic failure = error(Code::NotFound, "this {} has no child `{}`", title(node), name);
  if (!known.empty()) failure.hint = fmt::format("it has {}", fmt::join(known, ", "));
  return failure;
}

}  // namespace

std::string dump(Node node, const DumpOptions& options) {
  Dumper dumper(options);
  dumper.tree(node, true);
  return dumper.take();
}

Result<std::string> dump(const Module& module, const DumpOptions& options) {
  const std::vector<Function> functions = TRY(module.functions());
  std::vector<Branch> branches;
  for (const Function& function : functions) {
    branches.push_back({fmt::format("functions[{}]", repr(function.name())), function.def()});
  }
  if (!module.attrs().empty()) branches.push_back({"attrs", module.attrs().dict()});
  if (!module.global_infos().empty()) {
    branches.push_back({"global_infos", module.global_infos().dict()});
  }
  if (functions.size() == 1 && branches.size() == 1) return dump(functions[0].def(), options);
  Dumper dumper(options);
  dumper.branches(branches);
  return "IRModule" + dumper.take();
}

Result<Node> node_at(Node root, std::string_view path) {
  Node node = root;
  for (std::string_view rest = path; !rest.empty();) {
    Result<Node> next = take_step(node, rest);
    if (!next) return std::move(next.error()).note(fmt::format("in the path `{}`", path));
    node = *next;
  }
  return node;
}

bool is_field_name(std::string_view name) {
  for (int kind = 1; kind <= static_cast<int>(Node::kKinds.last); ++kind) {
    if (std::ranges::count(fields_of(static_cast<Kind>(kind)), name, &FieldInfo::name) != 0)
      return true;
  }
  return name == "ty";
}

}  // namespace flatir::ir
