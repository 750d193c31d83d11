#include "candidate.h"

#include <flatir/engine/arguments.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <thread>

namespace flatir::bench {

Result<ir::Module> Candidate::module(const Values& shape) const {
  const Bytes source = TRY(read_file(path));
  ir::ScriptOptions options{
      .file = path, .definitions = definitions, .path = path, .include_dirs = include_dirs};
  const auto parse = [&] {
    std::vector<ir::ImportedScript> read{{path, path, std::string(source.view())}};
    options.imported = &read;
    Result<ir::Module> parsed = ir::parse_script(source.view(), options);
    if (sources == nullptr) return parsed;
    for (ir::ImportedScript& script : read) (*sources)[script.name] = std::move(script.text);
    return parsed;
  };
  Result<ir::Module> general = parse();
  const Result<ir::Function> function =
      general ? engine::entry_function(*general, "") : general.error();
  if (function && !function->symbols().empty()) return general;

  for (const char* name : {"M", "N", "K"}) {
    if (const auto size = shape.find(name); size != shape.end()) options.definitions.insert(*size);
  }
  Result<ir::Module> fixed = parse();
  // If the script has no use for them either, the first reading says more.
  return !fixed && fixed.error().code == Code::Definition ? general : fixed;
}

std::string Candidate::text() const {
  std::string text = std::filesystem::path(path).filename();
  for (const auto& [name, value] : definitions) text += fmt::format(" {}={}", name, value);
  return text;
}

Result<std::vector<Candidate>> sweep(const Candidate& base, std::span<const std::string> sweeps) {
  std::vector<Candidate> candidates{base};
  for (const std::string_view written : sweeps) {
    const std::size_t equals = written.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      return error(Code::Argument, "a sweep is NAME=VALUE,VALUE,..., not `{}`", written);
    for (const Candidate& candidate : std::exchange(candidates, {})) {
      for (const std::string_view value :
           split(written.substr(equals + 1), ',', Parentheses::KeepWhole))
        candidates.emplace_back(candidate).definitions[std::string(written.substr(0, equals))] =
            value;
    }
  }
  return candidates;
}

void in_parallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t i = next++; i < count; i = next++) work(i);
    });
  }
}

}  // namespace flatir::bench
