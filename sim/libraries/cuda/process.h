#pragma once

// The state behind libcuda. Its interface demands one for the whole process.

#include <flatir/sim/driver/calls.h>
#include <flatir/sim/libraries/cuda/arguments.h>
#include <flatir/sim/libraries/cuda/host_guard.h>
#include <flatir/sim/libraries/cuda/reporter.h>

#include <mutex>
#include <new>
#include <set>

namespace flatir::sim::exec {

struct Process {
  /// It is never destroyed, because programs call the driver from their own destructors.
  static Process& get();

  /// Reports what a call has found, and protects the memory that its work may still be using.
  void finish_call(CUresult status, const AcceptedLaunch* launch = nullptr);
  /// The device's stream for a handle that the calling thread gave.
  CUstream stream_for(CUstream handle);
  CUresult not_served(std::string_view what, std::string help = {});

  /// Calls take turns. A call that faults on guarded memory enters again.
  std::recursive_mutex mutex;
  Settings settings;
  Device device;
  Reporter reporter;
  HostGuard guard;

  /// All contexts share the device's memory and streams. The primary one is not among these.
  std::set<CUcontext> contexts;
  u64 contexts_made = 0;
  std::map<CUlimit, std::size_t> limits;
  /// The paths of the cases that have been made.
  std::set<std::string> recorded;
  bool frees_wait = true;
  bool has_launched = false;
};

/// It is trivial, so that it outlasts the destructors of a thread and of the program.
struct ThreadState {
  static ThreadState& get();

  [[nodiscard]] CUcontext context() const { return depth != 0 ? contexts[depth - 1] : nullptr; }

  std::array<CUcontext, 64> contexts{};
  u32 depth = 0;
  CUstream own_stream = nullptr;
  bool uses_own_stream = false;
};

inline CUcontext primary_context() { return reinterpret_cast<CUcontext>(&Process::get()); }

/// Performs a call of the Driver API. `body` takes the process.
template <Needs Need = Needs::Context, class Body>
CUresult serve(Body body) {
  Process& process = Process::get();
  const std::scoped_lock lock(process.mutex);
  // Clients find out in this way whether they have to set the driver up.
  if (Need != Needs::Nothing && !process.device.initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (Need == Needs::Context && ThreadState::get().context() == nullptr)
    return CUDA_ERROR_INVALID_CONTEXT;
  try {
    const CUresult status = body(process);
    process.finish_call(status);
    return status;
  } catch (const std::bad_alloc&) {
    process.reporter.add(error(Code::Limit, "the simulator has run out of memory"));
    process.reporter.send();
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
}

/// The same for a function of calls.h.
template <auto Call, Needs Need = Needs::Context, class... Args>
CUresult forward(Args... args) {
  return serve<Need>([&](Process& process) {
    [[maybe_unused]] const auto translated = [&]<class T>(T argument) {
      if constexpr (std::is_same_v<T, CUstream>) argument = process.stream_for(argument);
      return argument;
    };
    return Call(process.device, translated(args)...);
  });
}

/// For a call that only gives a value.
template <class T>
CUresult answer(T* out, std::type_identity_t<T> value) {
  if (out == nullptr) return CUDA_ERROR_INVALID_VALUE;
  *out = value;
  return CUDA_SUCCESS;
}

}  // namespace flatir::sim::exec
