#include <flatir/sim/libraries/cuda/process.h>
#include <flatir/support/file.h>

#include <cstdlib>

namespace flatir::sim::exec {
namespace {

Result<Settings> read_settings() {
  const char* folder = std::getenv(kSessionVariable);
  if (folder == nullptr)
    return error(Code::Usage, "flatir's libcuda works only under `flatir exec`");
  const Result<Bytes> bytes = read_file(folder + std::string(kSettingsFile));
  std::optional<Wire> wire = bytes ? Wire::of_message(bytes->view()) : std::nullopt;
  if (!wire) return error(Code::Usage, "the `flatir exec` that started this program has ended");
  Settings settings;
  transfer(*wire, settings);
  return settings;
}

CUresult initialise(Process& process) {
  if (process.device.initialised) return CUDA_SUCCESS;
  Result<Settings> settings = read_settings();
  if (!settings) {
    process.reporter.add(settings.error());
    return CUDA_ERROR_NO_DEVICE;
  }
  process.settings = *std::move(settings);
  Device& device = process.device;
  device.model = model_for(process.settings.arch).value();
  device.model.integrated = false;
  device.options = process.settings.options;
  device.checks_streams = device.options.check;
  device.initialised = true;
  return CUDA_SUCCESS;
}

}  // namespace

Process& Process::get() {
  static Process& process = *new Process;
  return process;
}

ThreadState& ThreadState::get() {
  thread_local ThreadState state;
  return state;
}

void Process::finish_call(CUresult status, const AcceptedLaunch* launch) {
  // A program may try how much memory there is, or whether a module has some name.
  const bool may_be_probe = status == CUDA_ERROR_OUT_OF_MEMORY || status == CUDA_ERROR_NOT_FOUND;
  for (const auto& [found, count] : std::exchange(device.findings, {})) {
    Finding finding = found;
    finding.count = count;
    if (may_be_probe) finding.severity = Severity::Warning;
    reporter.add(explain(finding, device, launch));
  }
  reporter.send();
  guard.update(device);
}

CUstream Process::stream_for(CUstream handle) {
  ThreadState& thread = ThreadState::get();
  if (handle != CU_STREAM_PER_THREAD && (handle != nullptr || !thread.uses_own_stream))
    return handle;
  if (thread.own_stream == nullptr || !device.streams.contains(thread.own_stream))
    stream_create(device, &thread.own_stream, CU_STREAM_DEFAULT, 0);
  return thread.own_stream;
}

CUresult Process::not_served(std::string_view what, std::string help) {
  reporter.add(error(Code::Driver, "`flatir exec` does not serve {}", what).help(std::move(help)));
  return CUDA_ERROR_NOT_SUPPORTED;
}

}  // namespace flatir::sim::exec

CUresult cuInit(unsigned flags) {
  using namespace flatir::sim;
  return flags == 0 ? exec::serve<Needs::Nothing>(exec::initialise) : CUDA_ERROR_INVALID_VALUE;
}
