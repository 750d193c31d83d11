#include <flatir/sim/driver/device.h>
#include <flatir/sim/isa/initial_value.h>

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <set>

namespace flatir::sim {
namespace {

template <class Map>
auto* find_or_refuse(Device& device, Map& map, typename Map::key_type handle,
                     std::string_view complaint) {
  const auto found = map.find(handle);
  if (found == map.end()) device.refuse(CUDA_ERROR_INVALID_HANDLE, "{}", complaint);
  return found != map.end() ? &found->second : nullptr;
}

}  // namespace

u64 ParameterName::element_bytes() const {
  u64 bits = 8;
  if (const std::size_t digits = dtype.find_first_of("123456789"); digits != std::string::npos)
    std::from_chars(&dtype[digits], dtype.data() + dtype.size(), bits);
  return std::max<u64>(bits / 8, 1);
}

LoadedModule* Device::module_at(CUmodule handle) {
  for (LoadedModule& module : modules) {
    if (reinterpret_cast<CUmodule>(&module) == handle) return &module;
  }
  refuse(CUDA_ERROR_INVALID_HANDLE, "the module is not loaded");
  return nullptr;
}

LoadedFunction* Device::function_at(CUfunction handle) {
  LoadedFunction** found = find_or_refuse(*this, functions, handle, "the function is not loaded");
  return found != nullptr ? *found : nullptr;
}

Stream* Device::stream_at(CUstream handle) {
  Stream* const stream = find_or_refuse(
      *this, streams, handle == CU_STREAM_LEGACY ? nullptr : handle, "there is no such stream");
  if (stream == nullptr) return nullptr;

  // Whatever is done in the default stream waits for the blocking streams, and they wait for it.
  Stream& legacy = streams[nullptr];
  if (stream == &legacy) {
    legacy.ordered.join(abandoned_blocking);
    for (const auto& [other_handle, other] : streams) {
      if (other.flags == CU_STREAM_DEFAULT && &other != stream) legacy.ordered.join(other.ordered);
    }
  } else if (stream->flags == CU_STREAM_DEFAULT) {
    stream->ordered.join(legacy.ordered);
  }
  stream->ordered.drop_known(timeline.awaited());
  return stream;
}

Event* Device::event_at(CUevent handle) {
  return find_or_refuse(*this, events, handle, "there is no such event");
}

void Device::enqueue(Stream& stream, std::string_view name, std::vector<Visit> visits) {
  stream.running.clear();
  ++stream.last.work;
  stream.ordered.pass(stream.last);
  if (!checks_streams) return;
  for (const Visit& visit : visits) {
    if (!visit.writes) continue;
    for (const Interval interval : visit.intervals) fresh.remove(interval);
  }
  Timeline::Work work{stream.last.stream == 0
                          ? fmt::format("{} on the default stream", name)
                          : fmt::format("{} on stream {}", name, stream.last.stream),
                      stream.last};
  for (Finding& race :
       timeline.add(std::move(work), stream.ordered, std::move(visits), memory, options))
    record(std::move(race));
}

CUresult Device::wait_for(const Progress& progress) {
  timeline.wait_for(progress);
  for (auto& [handle, stream] : streams)
    stream.has_waited |= timeline.awaited().has_passed(stream.last);
  for (Progress* left : {&abandoned, &abandoned_blocking}) left->drop_known(timeline.awaited());
  if (!pending_output.empty()) {
    std::fwrite(pending_output.data(), 1, pending_output.size(), stdout);
    std::fflush(stdout);
    pending_output.clear();
  }
  return std::exchange(pending_fault, CUDA_SUCCESS);
}

void Device::release(const Allocation& allocation) {
  // The host's memory outlives its mapping, and a launch that starts early may map it again.
  if (allocation.residence != Residence::Registered) {
    for (auto& [handle, stream] : streams) stream.running.clear();
  }
  timeline.forget(allocation.address);
  fresh.remove({allocation.address, allocation.address + allocation.bytes});
  memory.release(allocation);
}

void Device::reset() {
  streams = {{nullptr, {.last = streams[nullptr].last}}};
  std::erase_if(functions, [](const auto& it) { return !it.second->module->is_library; });
  modules.remove_if([](const LoadedModule& it) { return !it.is_library; });
  std::set<const std::byte*> kept;
  for (LoadedModule& library : modules) {
    for (const auto& [name, address] : library.globals) {
      std::byte* const data = memory.near(address)->data;
      // It cannot fail, since it did not when the library was loaded.
      std::ignore =
          initialise(library.syntax.variables[name], library.syntax, library.globals, data);
      kept.insert(data);
    }
  }
  for (const Allocation& allocation : memory.allocations()) {
    if (!kept.contains(allocation.data)) release(allocation);
  }
  events.clear();
}

}  // namespace flatir::sim
