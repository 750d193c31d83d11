#include <flatir/cli/choices.h>
#include <flatir/cli/console.h>
#include <flatir/engine/export.h>

#include <filesystem>

namespace flatir::cli {
namespace {

std::string for_make(const std::string& path) {
  std::string escaped;
  for (const char letter : std::filesystem::absolute(path).string()) {
    if (letter == ' ' || letter == '#' || letter == '$') escaped += letter == '$' ? '$' : '\\';
    escaped += letter;
  }
  return escaped;
}

/// The script and each one that it imports, as a rule of Make.
Result<> write_depfile(Console& console, const BuildOptions& options) {
  if (options.output == "-" || options.source.path == "-")
    return error(Code::Usage, "--depfile needs an input file, and an output file from -o");
  std::string rule = for_make(options.output) + ": " + for_make(options.source.path);
  for (const auto& [path, text] : console.sources()) {
    if (path != options.source.path) rule += " \\\n  " + for_make(path);
  }
  return write_file(options.depfile, rule + '\n');
}

}  // namespace

Answer build(Console& console, const BuildOptions& options) {
  const ir::Module module = TRY(console.load(options.source));
  std::vector<Diagnostic> warnings;
  engine::CompileOptions how = compile_options(options.compiling);
  how.warnings = &warnings;
  if (!options.prefix.empty() && options.emit != "c")
    return error(Code::Usage, "--prefix goes with --emit c");
  if (!options.depfile.empty()) TRY(write_depfile(console, options));
  if (options.emit == "cuda") {
    TRY(write_file(options.output, TRY(engine::cuda_source(module, how))));
    return true;
  }
  const ir::Module compiled = TRY(engine::compile(module, how));
  for (const Diagnostic& warning : warnings) console.report(warning);
  if (options.emit == "ptx") {
    TRY(write_file(options.output,
                   TRY(engine::image_of(compiled, ir::Image::Kind::Ptx)).data.view()));
  } else if (options.emit == "cubin") {
    TRY(write_binary(options.output,
                     TRY(engine::image_of(compiled, ir::Image::Kind::Cubin)).data.view()));
  } else if (options.emit == "c") {
    TRY(engine::export_c(compiled, options.output, how, options.prefix));
  } else {
    TRY(write_binary(options.output, TRY(compiled.serialize()).view()));
  }
  return true;
}

}  // namespace flatir::cli
