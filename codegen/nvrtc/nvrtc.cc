#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/support/dynamic_library.h>

#include <cuda.h>
#include <nvrtc.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <vector>

namespace flatir::codegen {
namespace {

namespace fs = std::filesystem;

/// The library that the build found. Elsewhere the dynamic loader looks for one of its name.
constexpr const char* kBuiltWith = FLATIR_NVRTC_LIBRARY;

/// Looks in two places, and reports the first one's failure. A bare name also finds a library that
/// PyTorch, say, has loaded already.
Result<DynamicLibrary> open_library(int cuda_major) {
  const std::string name = fmt::format("libnvrtc.so.{}", cuda_major);
  const bool is_built_with = cuda_major == built_cuda_major();
  Result<DynamicLibrary> first = DynamicLibrary::open(is_built_with ? kBuiltWith : name);
  if (first) return first;
  const Result<DynamicLibrary> second = DynamicLibrary::open(
      is_built_with ? name : fmt::format("/usr/local/cuda-{}/lib64/{}", cuda_major, name));
  return second ? second : first;
}

class Nvrtc {
 public:
  static Result<Nvrtc> open(int cuda_major) {
    Nvrtc nvrtc;
    const Result<> loaded = nvrtc.load(cuda_major);
    if (loaded) return nvrtc;
    return error(Code::Driver, "NVRTC {} cannot be loaded: {}", cuda_major, loaded.error().message)
        .help("install the CUDA toolkit, or put the folder of its libraries on LD_LIBRARY_PATH");
  }

  [[nodiscard]] std::pair<int, int> release() const {
    std::pair<int, int> number;
    version(&number.first, &number.second);
    return number;
  }

  decltype(&nvrtcVersion) version{};
  decltype(&nvrtcCreateProgram) create{};
  decltype(&nvrtcDestroyProgram) destroy{};
  decltype(&nvrtcCompileProgram) compile{};
  decltype(&nvrtcGetProgramLogSize) log_size{};
  decltype(&nvrtcGetProgramLog) log{};
  decltype(&nvrtcGetPTXSize) ptx_size{};
  decltype(&nvrtcGetPTX) ptx{};
  decltype(&nvrtcGetCUBINSize) cubin_size{};
  decltype(&nvrtcGetCUBIN) cubin{};
  decltype(&nvrtcAddNameExpression) add_name{};
  decltype(&nvrtcGetLoweredName) lowered_name{};

 private:
  Result<> load(int cuda_major) {
    const DynamicLibrary library = TRY(open_library(cuda_major));
    version = TRY(FLATIR_FIND(library, nvrtcVersion));
    create = TRY(FLATIR_FIND(library, nvrtcCreateProgram));
    destroy = TRY(FLATIR_FIND(library, nvrtcDestroyProgram));
    compile = TRY(FLATIR_FIND(library, nvrtcCompileProgram));
    log_size = TRY(FLATIR_FIND(library, nvrtcGetProgramLogSize));
    log = TRY(FLATIR_FIND(library, nvrtcGetProgramLog));
    ptx_size = TRY(FLATIR_FIND(library, nvrtcGetPTXSize));
    ptx = TRY(FLATIR_FIND(library, nvrtcGetPTX));
    cubin_size = TRY(FLATIR_FIND(library, nvrtcGetCUBINSize));
    cubin = TRY(FLATIR_FIND(library, nvrtcGetCUBIN));
    add_name = TRY(FLATIR_FIND(library, nvrtcAddNameExpression));
    lowered_name = TRY(FLATIR_FIND(library, nvrtcGetLoweredName));

    // NVRTC opens its built-ins by name, and finds those beside it only if they are loaded already.
    const auto [major, minor] = release();
    const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
    std::ignore = DynamicLibrary::open(fs::path(library.path()).replace_filename(builtins));
    return {};
  }
};

template <class Size, class Get>
std::string fetch(nvrtcProgram program, Size size_of, Get get) {
  std::size_t size = 0;
  size_of(program, &size);
  std::string bytes(size, '\0');
  if (size != 0) get(program, bytes.data());
  return bytes;
}

std::string without_terminator(const std::string& text) { return text.substr(0, text.find('\0')); }

}  // namespace

int built_cuda_major() { return CUDA_VERSION / 1000; }

std::string target_flag(const NvrtcOptions& options) {
  return fmt::format("-arch={}_{}", options.cubin ? "sm" : "compute",
                     to_string(options.arch).substr(3));
}

std::vector<std::string> nvrtc_flags(const NvrtcOptions& options) {
  return {target_flag(options),
          "-std=c++17",
          "-lineinfo",
          "-w",
          "--ptxas-options=--verbose",
          options.fast_math ? "--use_fast_math" : "--fmad=false"};
}

Result<std::string> nvrtc_identity(int cuda_major) {
  // The file's own name holds its version; its size and time tell two builds of one apart.
  std::error_code missing;
  const fs::path file = fs::canonical(kBuiltWith, missing);
  if (!missing && cuda_major == built_cuda_major()) {
    return fmt::format("{} {} {}", file.filename().string(), fs::file_size(file, missing),
                       fs::last_write_time(file, missing).time_since_epoch().count());
  }
  const auto [major, minor] = TRY(Nvrtc::open(cuda_major)).release();
  return fmt::format("{}.{}", major, minor);
}

Result<std::string> nvrtc_root(int cuda_major) {
  const fs::path library = TRY(open_library(cuda_major)).path();
  return (library.parent_path() / "..").string();
}

Result<NvrtcResult> run_nvrtc(const NvrtcProgram& given, const NvrtcOptions& options) {
  const Nvrtc nvrtc = TRY(Nvrtc::open(options.cuda_major));
  if (const auto [major, minor] = target_of(options.arch).nvrtc;
      nvrtc.release() < std::pair(major, minor)) {
    return error(Code::Driver, "{} needs NVRTC {}.{} or newer, and the one found is {}.{}",
                 to_string(options.arch), major, minor, nvrtc.release().first,
                 nvrtc.release().second);
  }
  std::vector<const char*> header_names;
  std::vector<const char*> header_texts;
  for (const auto& [name, text] : given.headers) {
    header_names.push_back(name.c_str());
    header_texts.push_back(text.c_str());
  }
  nvrtcProgram program = nullptr;
  if (nvrtc.create(&program, given.source.c_str(), given.name.c_str(),
                   static_cast<int>(given.headers.size()), header_texts.data(),
                   header_names.data()) != NVRTC_SUCCESS) {
    return error(Code::Driver, "NVRTC cannot create a program");
  }
  const auto destroy = [&](nvrtcProgram* doomed) { nvrtc.destroy(doomed); };
  const std::unique_ptr<nvrtcProgram, decltype(destroy)> owner(&program, destroy);
  for (const std::string& name : given.names) nvrtc.add_name(program, name.c_str());

  std::vector<std::string> spelt = given.flags;
  if (given.minimal && nvrtc.release() >= std::pair(12, 4)) spelt.emplace_back("--minimal");
  // With a driver present, newer releases keep a cache of their own, whose hits have no remarks.
  if (nvrtc.release() >= std::pair(12, 9)) spelt.emplace_back("--no-cache");
  std::vector<const char*> flags(spelt.size());
  std::ranges::transform(spelt, flags.begin(), &std::string::c_str);
  NvrtcResult result{nvrtc.compile(program, static_cast<int>(flags.size()), flags.data()) ==
                     NVRTC_SUCCESS};
  result.code.remarks = without_terminator(fetch(program, nvrtc.log_size, nvrtc.log));
  if (!result.accepted) return result;
  result.code.ptx = without_terminator(fetch(program, nvrtc.ptx_size, nvrtc.ptx));
  if (options.cubin) result.code.cubin = fetch(program, nvrtc.cubin_size, nvrtc.cubin);
  for (const std::string& name : given.names) {
    const char* symbol = nullptr;
    nvrtc.lowered_name(program, name.c_str(), &symbol);
    result.symbols.emplace_back(symbol != nullptr ? symbol : name);
  }
  return result;
}

Result<DeviceCode> compile_cuda(const std::string& source, const NvrtcOptions& options) {
  NvrtcProgram program{"/flatir/prelude.cu", source, nvrtc_flags(options)};
  program.minimal = true;
  if (source.find("__int128") != std::string::npos) program.flags.emplace_back("--device-int128");
  NvrtcResult result = TRY(run_nvrtc(program, options));
  if (result.accepted) return std::move(result.code);
  return error(Code::Internal,
               "NVRTC rejected the CUDA that flatir generated, which is a bug in flatir")
      .note(result.code.remarks)
      .help("please report it, with the output of `flatir build --emit cuda`");
}

}  // namespace flatir::codegen
