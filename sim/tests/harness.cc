#include <flatir/sim/tests/harness.h>

namespace flatir::sim {

std::string Trial::kinds() const {
  std::string all;
  for (const Finding& finding : findings) {
    const std::string line = to_string(finding);
    const std::string kind = line.substr(0, line.find(':'));
    if (!all.ends_with(kind)) all += (all.empty() ? "" : " ") + kind;
  }
  return all;
}

std::string Trial::text() const {
  std::string all = error;
  for (const Finding& finding : findings) all += to_string(finding);
  return all;
}

Trial simulate(const PtxLaunch& launch, const Options& options, std::string_view arch) {
  Simulator simulator(
      model_for(arch.empty() ? must(arch_for(launch.ptx)) : std::string(arch)).value(), options);
  const Result<> result = launch_ptx(simulator.driver(), launch);
  return {result ? "" : result.error().message + "\n", simulator.findings(), simulator.counters()};
}

std::string kernel_folder() { return flatir::testing::source_path("bench/kernels/cuda"); }

std::string cuda(const std::string& source, std::string_view arch) {
  return must(
      workloads::compile(kernel_folder(), "#include \"ptx.cuh\"\n#line 1\n" + source, arch));
}

PtxLaunch launch_on(std::string ptx, std::vector<std::uint32_t>& words, std::uint32_t threads,
                    int number, std::uint32_t blocks) {
  return {.ptx = std::move(ptx),
          .grid = {blocks},
          .block = {threads},
          .shared_bytes = 32 * 1024,
          .buffers = {bytes_of(words)},
          .arguments = {Pointer{0}, Value::of(number)}};
}

}  // namespace flatir::sim
