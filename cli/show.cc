// The commands that only look at a module: check, print, dump and info.

#include <flatir/cli/console.h>
#include <flatir/engine/check_kernels.h>
#include <flatir/engine/compile.h>
#include <flatir/engine/selection.h>
#include <flatir/ir/dump.h>
#include <flatir/ir/script.h>

#include <set>

namespace flatir::cli {
namespace {

/// A line for each kernel. Only the assembler knows its registers, so this compiles the module.
Result<std::string> describe_kernels(const ir::Module& module, const InfoOptions& options) {
  const ir::Module wanted = TRY(engine::narrowed_to(options.source.reading.function, module));
  TRY(ir::check(wanted));
  const ir::Module compiled = TRY(engine::compile(wanted, {.arch = ir::parse_arch(options.arch)}));
  std::string text;
  for (const engine::KernelResources& kernel : TRY(engine::resources_of(compiled))) {
    text += fmt::format(
        "kernel {} for {}: {} registers, {} bytes of shared memory, {} bytes of stack\n",
        kernel.name, compiled.images().front().arch, kernel.registers, kernel.shared_bytes,
        kernel.stack_bytes);
  }
  return text;
}

}  // namespace

Answer check(Console& console, const Source& source) {
  TRY(engine::check_kernels(TRY(console.load(source))));
  return true;
}

Answer print(Console& console, const Source& source) {
  TRY(Console::write(TRY(ir::print_script(TRY(console.select(source))))));
  return true;
}

Answer dump(Console& console, const DumpOptions& options) {
  for (const std::string& field : options.hide) {
    if (!ir::is_field_name(field))
      return error(Code::Usage, "no node has a field `{}` to hide", field);
  }
  const ir::Module module = TRY(console.select(options.source));
  const ir::DumpOptions how{options.hide, options.types};
  if (options.at.empty()) {
    TRY(Console::write(TRY(ir::dump(module, how))));
    return true;
  }
  if (module.size() != 1) {
    return error(Code::NotFound, "--at starts from one function, and the module has {}",
                 module.size())
        .help("pick one with --func");
  }
  const ir::Function function = TRY(module.at(0));
  TRY(Console::write(ir::dump(TRY(ir::node_at(function.def(), options.at)), how)));
  return true;
}

Answer info(Console& console, const InfoOptions& options) {
  const ir::Module whole = TRY(console.open(options.source));
  const std::string& chosen = options.source.reading.function;
  const ir::Module module = whole.contains(chosen) ? ir::Module(TRY(whole[chosen])) : whole;
  const std::uint32_t version = TRY(module.format_version());
  std::string text =
      fmt::format("format version {}, {} bytes\n", version, TRY(module.serialize()).size());
  std::set<std::string> operators;
  for (const ir::Function& function : TRY(module.functions())) {
    const ir::Tree& tree = function.tree();
    const auto symbol = function.global_symbol();
    text += fmt::format("function {}: {}, {} nodes, {} bytes\n  {}\n", function.name(),
                        symbol ? fmt::format("exported as {}", *symbol) : "private", tree.size(),
                        tree.bytes().size(), ir::print_signature(function));
    for (std::size_t id = 0; id < tree.size(); ++id) {
      if (const auto op = tree[id].as<ir::Op>()) operators.emplace(op->name());
    }
  }
  for (const std::string& name : operators) {
    text += fmt::format("operator {}{}\n", name,
                        ir::Registry::builtin().find(name) != nullptr ? "" : " (unknown)");
  }
  for (const auto& [kind, arch, data] : module.images()) {
    using enum ir::Image::Kind;
    text += fmt::format("image {} for {}: {} bytes\n",
                        kind == Cuda  ? "cuda"
                        : kind == Ptx ? "ptx"
                                      : "cubin",
                        arch, data.size());
  }
  TRY(Console::write(text));

  // A module that does not compile can still be looked at, unless a target was asked for.
  const Result<std::string> kernels = describe_kernels(whole, options);
  if (!kernels && options.arch.empty()) {
    console.say("note: registers are not shown, because " + kernels.error().message);
    return true;
  }
  TRY(Console::write(TRY(kernels)));
  return true;
}

}  // namespace flatir::cli
