#include <flatir/codegen/cuda/cuda.h>
#include <flatir/codegen/nvrtc/cache.h>
#include <flatir/codegen/nvrtc/cubin.h>
#include <flatir/engine/compile.h>
#include <flatir/engine/selection.h>
#include <flatir/ir/builtins.h>

#include <algorithm>
#include <cstdlib>

namespace flatir::engine {

using namespace ir;

namespace {

/// Lowerings and sizes may still rule the target out.
Result<bool> has_operators(Arch arch, const Module& module, const Registry& operators) {
  const auto is_missing = [&](Op op) {
    const Operator* row = operators.find(op.name());
    return row != nullptr && !row->archs.contains(arch);
  };
  return std::ranges::none_of(TRY(module.functions()), [&](const Function& function) {
    return function.has<Op>(is_missing);
  });
}

struct Generated {
  Lowered lowered;
  std::string source;
};

Result<Generated> generate_for(Arch arch, const Module& module, const CompileOptions& options,
                               bool sites) {
  const passes::Context context{options.operators, arch, {}, options.lowerings};
  Module lowered =
      TRY(options.pipeline ? options.pipeline->run(module, context)
                           : passes::Pipeline::standard(options.check).run(module, context));
  std::string source = TRY(codegen::emit_cuda(lowered, {arch, sites, options.operators}));
  return Generated{{std::move(lowered), arch}, std::move(source)};
}

Result<Generated> generate(const Module& module, const CompileOptions& options, bool sites) {
  if (options.arch) return generate_for(*options.arch, module, options, sites);
  std::vector<Arch> candidates;
  for (const Arch arch : kArchs) {
    if (TRY(has_operators(arch, module, *options.operators))) candidates.push_back(arch);
  }
  // With no candidate, compiling names an operator that the target lacks.
  candidates = without_lesser(candidates.empty() ? std::span<const Arch>(kArchs) : candidates);
  for (const Arch arch : std::span(candidates).first(candidates.size() - 1)) {
    Result<Generated> generated = generate_for(arch, module, options, sites);
    const bool unfit = !generated && (generated.error().code == Code::Architecture ||
                                      generated.error().code == Code::Resources);
    if (!unfit) return generated;
  }
  return generate_for(candidates.back(), module, options, sites);
}

/// Compiled code cannot change its architecture.
Result<Arch> arch_of(const Module& compiled, const CompileOptions& options) {
  const std::string& name = compiled.images().front().arch;
  const std::optional<Arch> arch = parse_arch(name);
  if (!arch || options.arch.value_or(*arch) != arch) {
    return error(Code::Architecture, "the module is already compiled, for {}", name)
        .help("build it again from its source");
  }
  return *arch;
}

}  // namespace

std::string default_cache_folder() {
  if (const char* chosen = std::getenv("FLATIR_CACHE")) return chosen;
  if (const char* caches = std::getenv("XDG_CACHE_HOME"); caches != nullptr && *caches != '\0') {
    return std::string(caches) + "/flatir";
  }
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::string(home) + "/.cache/flatir" : "";
}

Result<Lowered> lower(const Module& module, const CompileOptions& options) {
  if (module.images().empty()) return TRY(generate(module, options, /*sites=*/false)).lowered;
  const Arch arch = TRY(arch_of(module, options));
  return Lowered{module, arch};
}

Result<std::string> cuda_source(const Module& module, const CompileOptions& options) {
  if (module.images().empty()) return TRY(generate(module, options, /*sites=*/false)).source;
  TRY(arch_of(module, options));
  return std::string(TRY(image_of(module, Image::Kind::Cuda)).data.view());
}

Result<Module> compile(const Module& module, const CompileOptions& options) {
  if (!module.images().empty()) return TRY(lower(module, options)).module;
  const auto [lowered, source] = TRY(generate(module, options, /*sites=*/true));
  if (std::ranges::none_of(TRY(lowered.module.functions()), &Function::is_kernel))
    return lowered.module;

  const codegen::DeviceCode code =
      TRY(codegen::Cache(options.cache_folder)
              .compile(source, {lowered.arch, options.fast_math, options.assemble,
                                options.cuda_major.value_or(codegen::built_cuda_major())}));
  const std::string arch(to_string(lowered.arch));
  std::vector<Image> images{
      {Image::Kind::Cuda, arch, Bytes::copy_of(codegen::without_sites(source))},
      {Image::Kind::Ptx, arch, Bytes::copy_of(code.ptx)}};
  if (options.assemble) images.push_back({Image::Kind::Cubin, arch, Bytes::copy_of(code.cubin)});
  return lowered.module.with_images(std::move(images));
}

Result<Image> image_of(const Module& compiled, Image::Kind kind) {
  const auto found = std::ranges::find(compiled.images(), kind, &Image::kind);
  if (found != compiled.images().end()) return *found;
  return error(Code::NotFound, "the module has no {}",
               compiled.images().empty() ? "device code" : "image of that kind");
}

Result<std::vector<KernelResources>> resources_of(const Module& compiled) {
  std::vector<KernelResources> kernels;
  if (compiled.images().empty()) return kernels;
  auto usage = TRY(codegen::read_usage(TRY(image_of(compiled, Image::Kind::Cubin)).data.view()));
  for (const Function& function : TRY(compiled.functions())) {
    if (!function.is_kernel()) continue;
    const auto found = usage.find(function.name());
    if (found == usage.end())
      return error(Code::DamagedFile, "the cubin has no kernel `{}`", function.name());
    kernels.push_back({function.name(), found->second.registers, found->second.stack_bytes,
                       function.attrs().integer(attr::kSharedBytes).value_or(0)});
  }
  return kernels;
}

}  // namespace flatir::engine
