#include <flatir/cli/console.h>
#include <flatir/ir/dump.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>

namespace flatir::cli {
namespace {

struct Side {
  std::string path;
  char mark;
  ir::Module module;
};

/// The source span of the node at `path`. Constants and variables are shared between their uses, so
/// for them it is the span of the nearest enclosing node.
ir::Node place_of(ir::Node root, std::string_view path) {
  for (std::size_t end = path.size(); end != std::string_view::npos && end > 0;
       end = path.find_last_of(".[", end - 1)) {
    const Result<ir::Node> node = ir::node_at(root, path.substr(0, end));
    if (node && !ir::kShareable.contains(node->kind()) && node->span()) return *node;
  }
  return root;
}

/// " in lib/tiles.py" for a node from an imported script.
std::string imported_from(ir::Node node) {
  return node.file_span().file != 0 ? " in " + node.location().file : "";
}

/// The node as script, with its type where that is what differs, and the line of its statement.
std::string show(const Side& side, ir::Node root, const ir::Difference& difference, ir::Node node) {
  constexpr int kShownLines = 8;
  std::string text = ir::print_script(node);
  if (node.is<ir::Expr>() && ir::print_script(difference.a) == ir::print_script(difference.b)) {
    text += "  # " + describe(node.to<ir::Expr>().type());
    if (node.is<ir::Var>() && node.span())
      text += fmt::format(", defined at line {}{}", node.span().line, imported_from(node));
  }
  const ir::Node place = place_of(root, difference.path);
  std::string out = fmt::format(
      "{0}{0}{0} {1}{2}\n", side.mark, side.path,
      place.span() ? fmt::format(":{}{}", place.span().line, imported_from(place)) : "");
  std::string_view rest = text;
  for (int lines = 0; !rest.empty() && lines < kShownLines; ++lines) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    out += fmt::format("{} {}\n", side.mark, line);
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return rest.empty() ? out : out + side.mark + " ...\n";
}

std::string compare(const Side& a, ir::Node first, const Side& b, ir::Node second,
                    std::string_view what) {
  const std::optional<ir::Difference> difference = ir::first_difference(first, second);
  if (!difference) return "";
  return fmt::format("{} differs{}{}\n", what, difference->path.empty() ? "" : " at ",
                     difference->path) +
         show(a, first, *difference, difference->a) + show(b, second, *difference, difference->b);
}

std::string compare(const Side& a, ir::Attrs first, const Side& b, ir::Attrs second,
                    std::string_view what) {
  const auto left = first.dict();
  const auto right = second.dict();
  if (left && right) return compare(a, *left, b, *right, fmt::format("the module's `{}`", what));
  return first.empty() == second.empty()
             ? ""
             : fmt::format("only {} has `{}`\n", (first.empty() ? b : a).path, what);
}

}  // namespace

Answer diff(Console& console, const DiffOptions& options) {
  if (options.paths[0] == "-" && options.paths[1] == "-")
    return error(Code::Usage, "only one FILE can be standard input");
  // One side may be packed, or may not use a constant that the other does.
  Console::Names used;
  const ir::Module first = TRY(console.select({options.paths[0], options.reading}, &used));
  const ir::Module second = TRY(console.select({options.paths[1], options.reading}, &used));
  const Side a{options.paths[0], '-', first};
  const Side b{options.paths[1], '+', second};
  for (const auto& [name, value] : TRY(split_pairs(options.reading.definitions, "-D"))) {
    if (!used.contains(name)) return error(Code::Definition, "-D {} is used by neither file", name);
  }

  std::string text;
  for (const auto& [here, there] : {std::pair(&a, &b), {&b, &a}}) {
    for (const ir::Function& function : TRY(here->module.functions())) {
      if (!there->module.contains(function.name())) {
        text += fmt::format("only {} has the function `{}`\n", here->path, function.name());
      } else if (here == &a) {
        const ir::Function other = TRY(b.module[function.name()]);
        text += compare(a, function.def(), b, other.def(), fmt::format("`{}`", function.name()));
      }
    }
  }
  text += compare(a, a.module.attrs(), b, b.module.attrs(), "attrs");
  text += compare(a, a.module.global_infos(), b, b.module.global_infos(), "global_infos");
  TRY(Console::write(text));
  return text.empty();
}

}  // namespace flatir::cli
