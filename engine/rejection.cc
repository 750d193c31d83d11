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
std::optional<std::uint64_t> site_in(const sim::SourceLine& place) {
  if (place.file.find(kSiteFile) != std::string_view::npos) return place.line;
  return number_after(place.file, kSnippetFile);
}

}  // namespace

std::vector<Complaint> complaints_in(std::string_view log) {
  // These look like `ptxas ..., line 57; error   : text` and `/flatir/sites(12): error: text`.
  constexpr std::array kSeverities{" error:", " error #", " error  ", " fatal  "};
  std::vector<Complaint> complaints;
  for (const std::string_view line : split(log, '\n')) {
    std::size_t severity = std::string_view::npos;
    for (const char* mark : kSeverities) severity = std::min(severity, line.find(mark));
    const std::size_t colon = line.find(": ", severity);
    // An indented line quotes the source, or goes on with the line before it.
    if (colon == std::string_view::npos || line.starts_with(' ')) continue;
    const bool from_assembler = line.starts_with("ptxas");
    const std::string_view head = line.substr(0, severity);
    const std::string_view mark = from_assembler ? ", line " : "(";
    const std::string_view file = head.substr(0, head.rfind(mark));
    const std::uint64_t number = number_after(head.substr(file.size()), mark).value_or(0);
    complaints.push_back({{std::string(file), static_cast<std::uint32_t>(number)},
                          std::string(line.substr(colon + 2)),
                          from_assembler});
  }
  return complaints;
}

Diagnostic Complaint::explained() const {
  const bool names_the_target = text.find(".target") != std::string::npos;
  return error(names_the_target ? Code::Architecture : Code::Unsupported, "{} rejects this: {}",
               from_assembler ? "ptxas" : "NVRTC", text);
}

std::vector<sim::SourceLine> lines_before(std::string_view ptx, std::uint32_t ptx_line) {
  const std::vector<std::string_view> lines = split(ptx, '\n');
  std::map<std::uint64_t, std::string> files;
  for (const std::string_view line : lines) {
    const std::vector<std::string_view> quoted = split(line, '"');
    if (const auto file = number_after(line, "\t.file\t"); file && quoted.size() > 1)
      files[*file] = quoted[1];
  }
  std::vector<sim::SourceLine> found;
  for (std::size_t i = std::min<std::size_t>(ptx_line, lines.size()); i-- > 0;) {
    if (const auto file = number_after(lines[i], "\t.loc\t")) {
      found.push_back(
          {files[*file], static_cast<std::uint32_t>(number_after(lines[i], " ").value_or(0))});
    }
  }
  return found;
}

bool spells_out_code(const Function& function) {
  return function.has<Op>([](Op op) {
    return op.name() == op::kAsm || op.name() == op::kFuncCall || op.name() == "tirx.cuda.mov_sreg";
  });
}

Diagnostic explain_rejection(const Diagnostic& failure, const std::string& source,
                             codegen::NvrtcOptions options,
                             const std::vector<Function>& functions) {
  if (failure.code != Code::Internal || failure.notes.empty()) return failure;
  const std::vector<Complaint> complaints = complaints_in(failure.notes.front());
  if (complaints.empty()) return failure;
  const Complaint& first = complaints.front();

  std::vector places{first.place};
  if (first.from_assembler) {
    options.cubin = false;
    if (const auto code = codegen::compile_cuda(source, options))
      places = lines_before(code->ptx, first.place.line);
  }
  std::optional<std::uint64_t> site;
  for (std::size_t i = 0; !site && i < places.size(); ++i) site = site_in(places[i]);
  const std::optional<Node> node = site ? Sites(functions).find(*site) : std::nullopt;
  Diagnostic explained = first.explained();
  if (first.place.file.find(kSnippetFile) != std::string_view::npos)
    explained.notes.push_back(fmt::format("that is line {} of the snippet", first.place.line));
  if (node) return std::move(explained).at(node->location());
  return std::move(explained).note(
      fmt::format("that is line {} of {}", first.place.line, first.place.file));
}

}  // namespace flatir::engine
