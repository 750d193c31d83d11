#include <flatir/cli/choices.h>
#include <flatir/cli/console.h>

namespace flatir::cli {

Answer build(Console& console, const BuildOptions& options) {
  const ir::Module module = TRY(console.load(options.source));
  const engine::CompileOptions how = compile_options(options.compiling);
  if (options.emit == "cuda") {
    TRY(write_file(options.output, TRY(engine::cuda_source(module, how))));
    return true;
  }
  const ir::Module compiled = TRY(engine::compile(module, how));
  if (options.emit == "ptx") {
    TRY(write_file(options.output,
                   TRY(engine::image_of(compiled, ir::Image::Kind::Ptx)).data.view()));
  } else if (options.emit == "cubin") {
    TRY(write_binary(options.output,
                     TRY(engine::image_of(compiled, ir::Image::Kind::Cubin)).data.view()));
  } else {
    TRY(write_binary(options.output, TRY(compiled.serialize()).view()));
  }
  return true;
}

}  // namespace flatir::cli
