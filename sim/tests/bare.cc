#include <flatir/sim/isa/initial_value.h>
#include <flatir/sim/tests/bare.h>

#include <cstring>

namespace flatir::sim {

LaunchResult BareLaunch::run() {
  const ptx::Module module = must(ptx::parse(ptx));
  GlobalMemory memory;
  const auto data_at = [&](u64 address) { return memory.near(address)->at(address); };
  GlobalAddresses globals;
  for (const auto& [name, variable] : module.variables) {
    if (variable.storage == ptx::Storage::Global)
      globals[name] = memory.allocate(variable.bytes()).value();
  }
  for (const auto& [name, address] : globals)
    must(initialise(module.variables.at(name), module, globals, data_at(address)));
  const std::size_t bytes = words.size() * sizeof(u32);
  const u64 buffer = memory.allocate(bytes).value();
  std::memcpy(data_at(buffer), words.data(), bytes);

  const Kernel kernel = must(assemble(module, globals, module.functions.at("k")));
  const DeviceModel model = model_for(module.target.name()).value();
  Launch launch{.model = model,
                .chip = chip_of(model),
                .options = options,
                .memory = memory,
                .kernel = kernel,
                .grid{blocks},
                .block{threads},
                .parameters = std::vector<std::byte>(sizeof buffer + sizeof number)};
  std::memcpy(launch.parameters.data(), &buffer, sizeof buffer);
  std::memcpy(&launch.parameters[sizeof buffer], &number, sizeof number);
  LaunchResult result = sim::run(launch);
  result.running.clear();
  std::memcpy(words.data(), data_at(buffer), bytes);
  return result;
}

std::string text_of(const LaunchResult& result) {
  return Trial{.findings = result.findings}.text();
}

}  // namespace flatir::sim
