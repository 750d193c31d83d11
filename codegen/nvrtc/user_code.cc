#include <flatir/codegen/nvrtc/user_code.h>
#include <flatir/support/strings.h>

#include <array>
#include <filesystem>

namespace flatir::codegen {
namespace {

/// NVRTC has no C library, yet kernels and CUDA's own headers include parts of it.
struct StandIn {
  std::string_view name;
  std::string_view text;
};
constexpr auto kStandIns = std::to_array<StandIn>({
    {"assert", ""},
    {"float", R"(
#define FLT_EPSILON 0x1p-23F
#define FLT_MIN 0x1p-126F
#define FLT_MAX 0x1.FFFFFEp127F
#define DBL_EPSILON 0x1p-52
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.FFFFFFFFFFFFFp1023)"},
    {"limits", "#include <cuda/std/climits>"},
    {"math", R"(
#ifndef INFINITY
#define INFINITY __int_as_float(0x7F800000)
#define NAN __int_as_float(0x7FC00000)
#endif
#define M_PI 3.14159265358979323846)"},
    {"stddef", "namespace std { using ::ptrdiff_t, ::size_t; }"},
    {"stdint", R"(
#include <cuda/std/cstdint>
namespace std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::intptr_t;
using ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uintptr_t;
})"},
    {"stdio", ""},
    {"stdlib", ""},
    {"string", ""},
});

/// Those beside the NVRTC that was loaded come first, since the build's may be on another machine.
Result<std::vector<std::string>> cuda_include_dirs(int cuda_major) {
  std::vector<std::string> roots{TRY(nvrtc_root(cuda_major)) + "/include"};
  for (const std::string_view root : split(FLATIR_CUDA_HEADERS, ':')) roots.emplace_back(root);
  std::vector<std::string> folders;
  for (const std::string& root : roots) folders.insert(folders.end(), {root, root + "/cccl"});
  return folders;
}

}  // namespace

std::string UserCode::alias() const {
  return "/flatir/" + std::filesystem::path(path).filename().string();
}

Result<NvrtcResult> compile_user_code(const UserCode& code, const NvrtcOptions& options) {
  NvrtcProgram program{.name = code.alias(),
                       .source = code.text,
                       .flags = {target_flag(options), "-std=c++20", "-lineinfo", "--device-int128",
                                 "--ptxas-options=--verbose"},
                       .names = code.names};
  // NVRTC refuses even the declaration of a host function, and <cuda.h> is full of those.
  program.flags.emplace_back("-default-device");
  if (options.fast_math) program.flags.emplace_back("--use_fast_math");
  for (const auto& [name, value] : code.macros)
    program.flags.push_back(fmt::format("-D{}={}", name, value));

  const auto search = [&](const std::filesystem::path& folder) {
    std::error_code missing;
    const std::string found = std::filesystem::canonical(folder, missing);
    if (!missing) program.flags.push_back("-I" + found);
  };
  search(std::filesystem::path(code.path).replace_filename("."));
  for (const std::string& folder : code.include_dirs) search(folder);
  for (const std::string& folder : TRY(cuda_include_dirs(options.cuda_major))) search(folder);

  for (const auto& [name, text] : kStandIns) {
    program.headers.emplace_back(fmt::format("{}.h", name),
                                 fmt::format("#pragma once\n{}\n", text));
    program.headers.emplace_back(fmt::format("c{}", name), fmt::format("#include <{}.h>\n", name));
  }
  return run_nvrtc(program, options);
}

}  // namespace flatir::codegen
