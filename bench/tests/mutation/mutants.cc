#include "mutants.h"

#include <flatir/engine/compile.h>
#include <flatir/ir/storage/site.h>
#include <flatir/sim/ptx/syntax.h>
#include <flatir/support/file.h>
#include <flatir/support/strings.h>

#include <map>
#include <ranges>

#include "edits.h"

namespace flatir::bench {
namespace {

struct Place {
  std::string file;
  std::uint32_t line = 0;
  /// Tells apart the rings that one line initialises, since each has a count of its own.
  std::uint32_t ring = 0;

  friend auto operator<=>(const Place&, const Place&) = default;
};

struct Splice {
  std::size_t start = 0;
  std::size_t length = 0;
  std::string text;
};

/// By the description of the edit, and in the order of the PTX.
using Splices = std::map<std::string, std::vector<Splice>>;

Result<Place> place_of(const sim::ptx::Operation& operation, const sim::ptx::Module& ptx,
                       const ir::Sites& sites) {
  const auto file = ptx.files.find(operation.source.file);
  const std::optional<ir::Node> node = sites.find(operation.source.line);
  if (file == ptx.files.end() || file->second != ir::kSiteFile || !node)
    return error(Code::NotFound, "line {} of the PTX is from no script", operation.ptx_line);
  const Location location = node->location();
  return Place{location.file, location.span.line,
               operation.opcode.starts_with("mbarrier.init") ? operation.source.line : 0};
}

Result<std::map<Place, Splices>> find_places(const sim::ptx::Module& ptx, const ir::Sites& sites) {
  const std::string_view text = *ptx.text;
  std::map<Place, Splices> places;
  for (const auto& [name, function] : ptx.functions) {
    for (const sim::ptx::Statement& statement : function.body) {
      const auto* operation = std::get_if<sim::ptx::Operation>(&statement.what);
      if (operation == nullptr) continue;
      const auto start = static_cast<std::size_t>(operation->opcode.data() - text.data());
      const std::string_view whole = text.substr(start, text.find(';', start) - start);
      for (Edit& edit : edits_of(operation->opcode, whole.substr(operation->opcode.size()))) {
        places[TRY(place_of(*operation, ptx, sites))][edit.description].push_back(
            {start, whole.size() + 1, std::move(edit.ptx)});
      }
    }
  }
  return places;
}

Result<std::string> script_line(const Place& place, const std::string& folder) {
  const Bytes script = TRY(read_file(folder + "/" + place.file));
  const std::string_view line = split(script.view(), '\n').at(place.line - 1);
  return std::string(line.substr(line.find_first_not_of(' ')));
}

std::string spliced(std::string text, const std::vector<Splice>& splices) {
  for (const Splice& splice : std::views::reverse(splices))
    text.replace(splice.start, splice.length, splice.text);
  return text;
}

}  // namespace

Result<std::vector<Mutant>> mutants_of(const ir::Module& compiled, const std::string& folder) {
  const ir::Image image = TRY(engine::image_of(compiled, ir::Image::Kind::Ptx));
  const sim::ptx::Module ptx = TRY(sim::ptx::parse(std::string(image.data.view())));
  const std::map<Place, Splices> places =
      TRY(find_places(ptx, ir::Sites(TRY(compiled.functions()))));

  std::vector<Mutant> mutants;
  std::map<std::string, int> namesakes;
  for (const auto& [place, edits] : places) {
    std::string line = TRY(script_line(place, folder));
    if (const int number = ++namesakes[line]; number > 1) line += fmt::format(" #{}", number);
    for (const auto& [description, splices] : edits)
      mutants.push_back({fmt::format("{}: {}", line, description), spliced(*ptx.text, splices)});
  }
  return mutants;
}

}  // namespace flatir::bench
