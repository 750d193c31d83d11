#include <flatir/engine/rejection.h>
#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/ir/storage/site.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>
#include <map>

namespace flatir::engine {

using namespace ir;

namespace {

/// The number that follows `mark`.
std::optional<std::uint64_t> number_after(std::string_view text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return std::nullopt;
  std::uint64_t number = 0;
  const char* start = text.begin() + at + mark.size();
  return std::from_chars(start, text.end(), number).ptr != start ? std::optional(number)
                                                                 : std::nullopt;
}

/// The site that a file and a line of the generated code stand for.
std::optional<std::uint64_t> site_in(std::string_view file, std::optional<std::uint64_t> line) {
  return file.find(kSiteFile) != std::string_view::npos ? line : number_after(file, kSnippetFile);
}

/// That of the last `.loc` before a line of PTX that has one.
std::optional<std::uint64_t> site_of_ptx_line(std::string_view ptx, std::uint64_t wanted) {
  const std::vector<std::string_view> lines = split(ptx, '\n');
  std::map<std::uint64_t, std::string_view> files;
  for (const std::string_view line : lines) {
    if (const auto file = number_after(line, "\t.file\t")) files[*file] = line;
  }
  for (std::size_t i = std::min<std::size_t>(wanted, lines.size()); i-- > 0;) {
    const std::optional<std::uint64_t> file = number_after(lines[i], "\t.loc\t");
    if (const auto site = file ? site_in(files[*file], number_after(lines[i], " ")) : std::nullopt)
      return site;
  }
  return std::nullopt;
}

bool names_the_target(std::string_view complaint) {
  return complaint.find(".target") != std::string_view::npos;
}

}  // namespace

bool spells_out_code(const Function& function) {
  return function.has<Op>([](Op op) {
    return op.name() == op::kAsm || op.name() == op::kFuncCall || op.name() == "tirx.cuda.mov_sreg";
  });
}

Diagnostic explain_rejection(const Diagnostic& failure, const std::string& source,
                             codegen::NvrtcOptions options,
                             const std::vector<Function>& functions) {
  if (failure.code != Code::Internal || failure.notes.empty()) return failure;
  // These look like `ptxas ..., line 57; error   : text` and `/flatir/sites(12): error: text`.
  const std::vector<std::string_view> log = split(failure.notes.front(), '\n');
  const auto first = std::ranges::find_if(log, [](std::string_view line) {
    return line.find("error") != std::string_view::npos ||
           line.find("fatal") != std::string_view::npos;
  });
  if (first == log.end()) return failure;
  const bool from_assembler = first->starts_with("ptxas");
  const std::size_t severity = std::min(first->find("error"), first->find("fatal"));
  const std::string_view complaint =
      first->substr(std::min(first->find(": ", severity), first->size() - 2) + 2);

  std::optional<std::uint64_t> site = site_in(*first, number_after(*first, "("));
  if (const auto line = from_assembler ? number_after(*first, ", line ") : std::nullopt) {
    options.cubin = false;
    if (const auto code = codegen::compile_cuda(source, options))
      site = site_of_ptx_line(code->ptx, *line);
  }
  const std::optional<Node> node = site ? Sites(functions).find(*site) : std::nullopt;
  Diagnostic explained =
      error(names_the_target(complaint) ? Code::Architecture : Code::Unsupported,
            "{} rejects this: {}", from_assembler ? "ptxas" : "NVRTC", complaint);
  if (first->find(kSnippetFile) != std::string_view::npos)
    explained.notes.push_back(
        fmt::format("that is line {} of the snippet", number_after(*first, "(").value_or(0)));
  if (node) return std::move(explained).at(node->location());
  return std::move(explained).note(std::string(*first));
}

}  // namespace flatir::engine
