// Stands in for libnvrtc.so.12 on a machine that has none. It only renames the release: the NVRTC
// that it links does the rest.

#include <dlfcn.h>
#include <nvrtc.h>

#include <cstring>
#include <string_view>

extern "C" nvrtcResult nvrtcVersion(int* major, int* minor) {
  *major = 12;
  *minor = 8;
  return NVRTC_SUCCESS;
}

extern "C" nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char* ptx) {
  const auto real = reinterpret_cast<decltype(&nvrtcGetPTX)>(::dlsym(RTLD_NEXT, "nvrtcGetPTX"));
  const nvrtcResult result = real(prog, ptx);
  constexpr std::string_view kRelease = "release 12.8";
  kRelease.copy(std::strstr(ptx, "release "), kRelease.size());
  return result;
}
