#include <flatir/sim/libraries/cuda/process.h>
#include <flatir/sim/libraries/extensions.h>
#include <flatir/support/strings.h>

#include <algorithm>

using namespace flatir::sim;
using namespace flatir::sim::exec;

namespace {

struct Advice {
  /// A part of the function's name.
  std::string_view topic;
  std::string_view help;
};

constexpr std::string_view kNoTextures = "textures are not simulated; read global memory instead";
constexpr std::string_view kNoGraphs = "graphs are not simulated; launch the kernels in a stream";
constexpr std::string_view kOneDevice = "each process has one simulated device, all to itself";

constexpr Advice kAdvice[] = {
    {"cublas", "cuBLAS holds no PTX to simulate; compute the reference on the CPU"},
    {"Tex", kNoTextures},
    {"Surf", kNoTextures},
    {"Array", kNoTextures},
    {"ChannelDesc", kNoTextures},
    {"Graphics", "there is no display; run the program in its mode for testing, if it has one"},
    {"Graph", kNoGraphs},
    {"Capture", kNoGraphs},
    {"Ipc", kOneDevice},
    {"Peer", kOneDevice},
    {"cuLink", "load the PTX as one module"},
    {"", "leave this call out when the variable FLATIR_EXEC is set, or run that test on a card"},
};

}  // namespace

void flatirNotServed(const char* function) {
  const Advice& advice = *std::ranges::find_if(kAdvice, [&](const Advice& it) {
    return std::string_view(function).find(it.topic) != std::string_view::npos;
  });
  serve<Needs::Nothing>([&](Process& process) {
    return process.not_served(flatir::in_backticks(function), std::string(advice.help));
  });
}

void flatirUsePerThreadStream(bool use) { ThreadState::get().uses_own_stream = use; }

const char* flatirTakeFindings(int* errors) {
  Process& process = Process::get();
  const std::scoped_lock lock(process.mutex);
  // The finding has told of it, and the next test should not fail for it too.
  process.device.pending_fault = CUDA_SUCCESS;
  return process.reporter.take_findings(*errors);
}

void* flatirHostPointer(std::uint64_t address) {
  Process& process = Process::get();
  const std::scoped_lock lock(process.mutex);
  const Allocation* allocation = process.device.memory.holding(address);
  return allocation != nullptr ? allocation->at(address) : nullptr;
}

int flatirQueueWork(const char* name, CUstream stream, const FlatirRange* ranges,
                    std::size_t count) {
  return serve<Needs::Initialisation>([&](Process& process) {
    Device& device = process.device;
    if (device.pending_fault != CUDA_SUCCESS) return device.wait_for({});
    Stream* const queue = device.stream_at(process.stream_for(stream));
    if (queue == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    std::vector<Visit> visits;
    for (const auto& [address, bytes, writes] : std::span(ranges, count)) {
      if (const Allocation* allocation = device.memory.holding(address))
        visits.push_back({allocation->address, writes != 0, false, {{address, address + bytes}}});
    }
    device.enqueue(*queue, name, std::move(visits));
    return CUDA_SUCCESS;
  });
}

void flatirFreeWithoutWaiting() {
  Process& process = Process::get();
  const std::scoped_lock lock(process.mutex);
  process.frees_wait = false;
}

void flatirDescribeParameters(CUfunction function, const char* text) {
  serve<Needs::Initialisation>([&](Process& process) {
    LoadedFunction* loaded = process.device.function_at(function);
    if (loaded == nullptr) return CUDA_ERROR_INVALID_HANDLE;
    loaded->parameter_names.clear();
    for (const std::string_view line : flatir::split(text, '\n')) {
      std::vector<std::string_view> words = flatir::split(line, ' ');
      words.resize(2);
      if (!line.empty())
        loaded->parameter_names.push_back({std::string(words[0]), std::string(words[1])});
    }
    return CUDA_SUCCESS;
  });
}
