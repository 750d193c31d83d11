#include <flatir/codegen/cuda/cuda.h>
#include <flatir/codegen/nvrtc/cache.h>
#include <flatir/codegen/nvrtc/cubin.h>
#include <flatir/codegen/nvrtc/ptxas.h>
#include <flatir/engine/compile.h>
#include <flatir/engine/rejection.h>
#include <flatir/engine/selection.h>
#include <flatir/ir/builtins.h>

#include <algorithm>
#include <cstdlib>

namespace flatir::engine {

using namespace ir;

namespace {

/// Lowerings and sizes may still rule the target out.
Result<bool> has_operators(Arch arch, const Module& module, const Registry& operators) {
  const auto is_missing = [&](Call call) {
    const Operator* row = operators.find(call.op_name());
    return row != nullptr && !row->archs_for(call).contains(arch);
  };
  return std::ranges::none_of(TRY(module.functions()), [&](const Function& function) {
    return function.has<Call>(is_missing);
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

/// Apache TVM's kernels may say which target they were written for.
Result<std::optional<Arch>> declared_arch(const Module& module) {
  for (const Function& function : TRY(module.functions())) {
    if (const auto arch = parse_arch(function.attrs().string("tirx.cuda_arch").value_or("")))
      return arch;
  }
  return std::nullopt;
}

/// What `build(arch)` gives for the chosen target, or else for the first that the module fits.
template <class Build>
auto for_first_fit(const Module& module, const CompileOptions& options, const Build& build)
    -> decltype(build(Arch{})) {
  if (const auto chosen = options.arch ? options.arch : TRY(declared_arch(module)))
    return build(*chosen);
  std::vector<Arch> candidates;
  for (const Arch arch : kArchs) {
    if (TRY(has_operators(arch, module, *options.operators))) candidates.push_back(arch);
  }
  // With no candidate, compiling names an operator that the target lacks.
  candidates = without_lesser(candidates.empty() ? std::span<const Arch>(kArchs) : candidates);
  for (const Arch arch : std::span(candidates).first(candidates.size() - 1)) {
    auto built = build(arch);
    const bool unfit = !built && (built.error().code == Code::Architecture ||
                                  built.error().code == Code::Resources);
    if (!unfit) return built;
  }
  return build(candidates.back());
}

Result<Generated> generate(const Module& module, const CompileOptions& options) {
  return for_first_fit(module, options, [&](Arch arch) {
    return generate_for(arch, module, options, /*sites=*/false);
  });
}

void warn_of_spills(std::span<const Function> functions, std::string_view remarks, Arch arch,
                    std::vector<Diagnostic>& warnings) {
  for (const Function& function : functions) {
    const int bytes = codegen::spilled_bytes_in(remarks, function.name());
    if (bytes == 0) continue;
    warnings.push_back(
        error(Code::Resources, "on {}, `{}` spills {} bytes of each thread's registers to memory",
              to_string(arch), function.name(), bytes)
            .at(function.location())
            .help("keep fewer values live, as with a smaller tile, or launch fewer threads in a "
                  "block so that each may have more registers"));
    warnings.back().severity = Severity::Warning;
  }
}

Result<Module> compile_for(Arch arch, const Module& module, const CompileOptions& options) {
  const auto [lowered, source] = TRY(generate_for(arch, module, options, /*sites=*/true));
  const std::vector<Function> functions = TRY(lowered.module.functions());
  if (std::ranges::none_of(functions, &Function::is_kernel)) return lowered.module;

  // Only the assembler can say whether a card takes the PTX that a user has written.
  const bool has_users_code = std::ranges::any_of(functions, spells_out_code);
  const codegen::NvrtcOptions nvrtc{arch, options.fast_math, options.assemble || has_users_code,
                                    options.cuda_major.value_or(codegen::built_cuda_major())};
  const Result<codegen::DeviceCode> code =
      codegen::Cache(options.cache_folder).compile(source, nvrtc);
  if (!code)
    return has_users_code ? explain_rejection(code.error(), source, nvrtc, functions)
                          : code.error();
  if (options.warnings != nullptr)
    warn_of_spills(functions, code->remarks, arch, *options.warnings);
  const std::string name(to_string(arch));
  std::vector<Image> images{
      {Image::Kind::Cuda, name, Bytes::copy_of(codegen::without_sites(source))},
      {Image::Kind::Ptx, name, Bytes::copy_of(code->ptx)}};
  if (options.assemble) images.push_back({Image::Kind::Cubin, name, Bytes::copy_of(code->cubin)});
  return lowered.module.with_images(std::move(images));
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
  if (module.images().empty()) return TRY(generate(module, options)).lowered;
  const Arch arch = TRY(arch_of(module, options));
  return Lowered{module, arch};
}

Result<std::string> cuda_source(const Module& module, const CompileOptions& options) {
  if (module.images().empty()) return TRY(generate(module, options)).source;
  TRY(arch_of(module, options));
  return std::string(TRY(image_of(module, Image::Kind::Cuda)).data.view());
}

Result<Module> compile(const Module& module, const CompileOptions& options) {
  if (!module.images().empty()) return TRY(lower(module, options)).module;
  return for_first_fit(module, options,
                       [&](Arch arch) { return compile_for(arch, module, options); });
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
