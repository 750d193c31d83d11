#include <flatir/sim/tests/harness.h>

#include <fmt/ranges.h>

#include <set>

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

std::string Trial::names() const {
  std::set<std::string> sorted;
  for (const Finding& finding : findings) sorted.insert(finding.name);
  return fmt::format("{}", fmt::join(sorted, " "));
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

std::string test_kernels(std::string_view file) {
  return cuda(fmt::format("#include \"{0}/kernel.cuh\"\n#include \"{0}/{1}\"",
                          flatir::testing::source_path("sim/tests/kernels"), file),
              "sm_100a");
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
