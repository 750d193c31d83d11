// Parses PTX, and runs its kernels under the checker on a small grid.

#include <flatir/sim/isa/assembly.h>
#include <flatir/sim/launch_ptx.h>
#include <flatir/sim/ptx/syntax.h>

#include <algorithm>
#include <array>

#include "target.h"

namespace flatir::sim {
namespace {

// An input may ask for any amount of memory and time. Beyond these limits it is only decoded.
constexpr u64 kMaxGlobalBytes = 1 << 20;
constexpr u64 kMaxThreadBytes = 8 << 10;
constexpr u64 kMaxClusterThreads = 512;
constexpr u64 kMaxSteps = 20'000;
constexpr int kMaxKernels = 3;

constexpr std::size_t kBuffers = 3;
constexpr std::size_t kBufferBytes = 8 << 10;

/// Goes by size: a pointer, a tensor map, or the number 16.
Argument argument_for(Parameter parameter, std::size_t buffer) {
  if (parameter.bytes == 8) return Pointer{buffer};
  if (parameter.bytes == 128)
    return TensorMapArgument{.buffer = buffer, .type = "u32", .extents = {32, 32}, .box = {32, 8}};
  Value value{std::vector<std::byte>(parameter.bytes)};
  if (parameter.bytes != 0) value.bytes[0] = std::byte{16};
  return value;
}

void run(const std::string& text, const Kernel& kernel, const DeviceModel& model) {
  const Dim3 block = kernel.required_block.value_or(Dim3{128});
  const Dim3 cluster = kernel.required_cluster.value_or(Dim3{});
  const u64 thread_bytes = 4 * (kernel.variable_rows + kernel.presets.size()) + kernel.local_bytes;
  if (thread_bytes > kMaxThreadBytes || block.volume() * cluster.volume() > kMaxClusterThreads)
    return;

  std::array<std::array<std::byte, kBufferBytes>, kBuffers> buffers{};
  PtxLaunch launch{.ptx = text,
                   .kernel = kernel.name,
                   .grid = {2 * cluster.x, cluster.y, cluster.z},
                   .block = block,
                   .shared_bytes = kBufferBytes,
                   .buffers = {buffers.begin(), buffers.end()}};
  for (const Parameter parameter : kernel.parameters)
    launch.arguments.push_back(argument_for(parameter, launch.arguments.size() % kBuffers));
  const Simulator simulator(model, {.check = true,
                                    .count = true,
                                    .seed = text.size() % 3,
                                    .max_steps = kMaxSteps,
                                    .threads = 1});
  fuzz::accepted(launch_ptx(simulator.driver(), launch));
  for (const Finding& finding : simulator.findings())
    fuzz::require(!to_string(finding).empty(), "a finding can be shown");
}

void exercise(const std::string& text) {
  const Result<ptx::Module> module = ptx::parse(text);
  if (!fuzz::accepted(module)) return;
  GlobalAddresses globals;
  u64 global_bytes = 0;
  for (const auto& [name, variable] : module->variables) {
    if (variable.storage != ptx::Storage::Global) continue;
    globals[name] = 0;
    global_bytes += variable.bytes();
  }
  const Result<std::string> arch = arch_for(text);
  const std::optional<DeviceModel> model = fuzz::accepted(arch) ? model_for(*arch) : std::nullopt;

  int kernels = 0;
  for (const auto& [name, function] : module->functions) {
    if (!function.is_entry || !function.is_defined || ++kernels > kMaxKernels) continue;
    const Result<Kernel> kernel = assemble(*module, globals, function);
    if (fuzz::accepted(kernel) && model && global_bytes <= kMaxGlobalBytes)
      run(text, *kernel, *model);
  }
}

}  // namespace
}  // namespace flatir::sim

int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  // What kernels print would bury the fuzzer's own report.
  [[maybe_unused]] static const std::FILE* const kSilenced = std::freopen("/dev/null", "w", stdout);
  flatir::sim::exercise({data, size});
  return 0;
}
