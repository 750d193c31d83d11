#include <flatir/codegen/nvrtc/nvrtc.h>
#include <flatir/engine/compile.h>
#include <flatir/engine/driver_version.h>

#include <charconv>
#include <map>

namespace flatir::engine {
namespace {

using CudaVersion = ir::Version;

CudaVersion version_of(const runtime::DeviceInfo& card) {
  return {card.cuda_version / 1000, card.cuda_version % 1000 / 10};
}

/// NVRTC names its release in a comment at the top.
std::optional<CudaVersion> compiler_of(std::string_view ptx) {
  constexpr std::string_view kLead = "Cuda compilation tools, release ";
  const std::size_t at = ptx.find(kLead);
  if (at == std::string_view::npos) return std::nullopt;
  CudaVersion version;
  const char* dot = std::from_chars(ptx.begin() + at + kLead.size(), ptx.end(), version.major).ptr;
  if (dot != ptx.end()) std::from_chars(dot + 1, ptx.end(), version.minor);
  return version;
}

/// "driver 580 or newer".
std::string driver_for(CudaVersion version) {
  static const std::map<CudaVersion, int> first_drivers{{{12, 0}, 525}, {{13, 0}, 580}};
  const auto known = first_drivers.find(version);
  return known != first_drivers.end()
             ? fmt::format("driver {} or newer", known->second)
             : fmt::format("a driver for CUDA {}.{} or newer", version.major, version.minor);
}

Diagnostic too_old(const runtime::DeviceInfo& card, CudaVersion needed) {
  const CudaVersion has = version_of(card);
  return error(Code::Driver,
               "the driver of {} is for CUDA {}.{}, and code from CUDA {}.{} needs {}", card.name,
               has.major, has.minor, needed.major, needed.minor, driver_for(needed));
}

}  // namespace

bool needs_older_nvrtc(const runtime::DeviceInfo& card) {
  return version_of(card).major < codegen::built_cuda_major();
}

Diagnostic no_nvrtc_for(const runtime::DeviceInfo& card, const Diagnostic& reason) {
  return too_old(card, {codegen::built_cuda_major()})
      .note(reason.message)
      .help(
          "update the driver, or give flatir CUDA 12's NVRTC: `pip install nvidia-cuda-nvrtc-cu12` "
          "beside the Python package, or put the folder of libnvrtc.so.12 on LD_LIBRARY_PATH");
}

Result<> check_driver(const runtime::DeviceInfo& card, const ir::Module& compiled,
                      ir::Image::Kind kind) {
  const Result<ir::Image> ptx = image_of(compiled, ir::Image::Kind::Ptx);
  return ptx ? check_driver(card, ptx->data.view(), kind) : Result<>();
}

Result<> check_driver(const runtime::DeviceInfo& card, std::string_view ptx, ir::Image::Kind kind) {
  std::optional<CudaVersion> needed = compiler_of(ptx);
  if (!needed) return {};
  if (kind == ir::Image::Kind::Cubin) needed->minor = 0;
  if (*needed <= version_of(card)) return {};
  return too_old(card, *needed)
      .help("update the driver, or compile the module from its source with an NVRTC as old as it");
}

}  // namespace flatir::engine
