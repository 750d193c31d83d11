// No snapshot holds a location, so moving a line of the script changes none.

#include <flatir/engine/chosen.h>
#include <flatir/golden/diff.h>
#include <flatir/golden/loaded_case.h>
#include <flatir/ir/dump.h>

#include <algorithm>
#include <filesystem>

namespace flatir::golden {
namespace {

Result<std::string> text_after(std::string_view pass, const ir::Module& module, const Case& asked) {
  passes::Pipeline pipeline =
      asked.passes.empty() ? passes::Pipeline::standard() : TRY(engine::pipeline_of(asked.passes));
  const auto last = std::ranges::find(pipeline.passes, pass, &passes::Pass::name);
  if (last == pipeline.passes.end()) {
    return error(Code::Case, "the pipeline has no pass `{}`", pass)
        .help("list the passes to run under `passes`");
  }
  pipeline.passes.erase(last + 1, pipeline.passes.end());
  const ir::Arch arch = asked.setup.arch ? *asked.setup.arch : engine::usual_arch(module);
  return ir::print_script(TRY(pipeline.run(module, {.arch = arch})));
}

Result<std::string> snapshot_text(std::string_view what, const ir::Module& module,
                                  const Case& asked) {
  if (what == "tree") return ir::dump(module, {.types = true});
  if (what == "script") return ir::print_script(module);
  if (what == "cuda") return engine::cuda_source(module, {.arch = asked.setup.arch});
  return text_after(what.substr(what.find('-') + 1), module, asked);
}

/// Without what Git and editors change unasked: a byte-order mark, and space at the end of a line
/// or of the file.
std::string trimmed(std::string_view text) {
  if (text.starts_with("\uFEFF")) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  std::string kept;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    kept.append(line.substr(0, line.find_last_not_of(" \t\r") + 1)) += '\n';
  }
  return kept;
}

Result<> check_snapshot(const std::string& what, const std::string& text, const std::string& path,
                        bool bless, Verdict& verdict) {
  const Result<Bytes> stored = read_file(path);
  const std::string before = stored ? trimmed(stored->view()) : "";
  const std::string after = trimmed(text);
  if (stored && before == after) return {};
  if (bless) {
    TRY(write_file(path, text));
    verdict.notes.push_back("blessed " + path);
  } else if (!stored) {
    verdict.problems.push_back({fmt::format("{} does not exist; --bless writes it", path)});
  } else {
    const std::string node = what == "tree" ? first_changed_node(before, after) : "";
    verdict.problems.push_back(
        {fmt::format("{} differs{}\n{}if the change is right and the runs pass, --bless accepts it",
                     path, node.empty() ? "" : " at " + node, diff_lines(before, after))});
  }
  return {};
}

}  // namespace

void check_snapshots(const LoadedCase& loaded, const CaseFiles& files, const Options& options,
                     Verdict& verdict) {
  if (loaded.asked.snapshots.empty()) return;
  // A snapshot of a kernel that gives wrong results would be a record of the bug.
  const bool bless = options.bless && verdict.problems.empty();
  const auto check_all = [&]() -> Result<> {
    const ir::Module module = TRY(loaded.chosen(loaded.asked.setup));
    for (const std::string& what : loaded.asked.snapshots) {
      TRY(check_snapshot(what, TRY(snapshot_text(what, module, loaded.asked)),
                         files.snapshot_path(what), bless, verdict));
    }
    return {};
  };
  if (const Result<> checked = check_all(); !checked)
    verdict.problems.push_back({render(checked.error(), loaded.sources)});
}

void check_orphans(const CaseFiles& files, std::span<const std::string> wanted,
                   const Options& options, Verdict& verdict) {
  for (const std::string& what : files.snapshots) {
    if (std::ranges::count(wanted, what) != 0) continue;
    const std::string path = files.snapshot_path(what);
    if (std::error_code failure; options.prune && std::filesystem::remove(path, failure)) {
      verdict.notes.push_back("pruned " + path);
    } else {
      verdict.problems.push_back({fmt::format("no case asks for {}; --prune deletes it", path)});
    }
  }
}

}  // namespace flatir::golden
