#include <flatir/codegen/host/export.h>
#include <flatir/engine/export.h>

#include <filesystem>

namespace flatir::engine {

Result<> export_c(const ir::Module& module, const std::string& path, const CompileOptions& options,
                  std::string_view prefix) {
  std::filesystem::path file(path);
  if (file.extension() != ".c") {
    return error(Code::Usage, "C is written as a source and a header, so it needs a file name")
        .help("give one that ends in .c, as in `-o gemm.c`");
  }
  const codegen::ExportedC exported = TRY(codegen::emit_c(
      TRY(compile(module, options)), {file.stem(), std::string(prefix), options.operators}));
  // A build system takes the source for the sign that both are there.
  TRY(write_file(file.replace_extension(".h"), exported.header));
  return write_file(path, exported.source);
}

}  // namespace flatir::engine
