#include <flatir/sim/libraries/cuda/arguments.h>
#include <flatir/sim/libraries/session.h>

#include <algorithm>
#include <cstring>

namespace flatir::sim::exec {
namespace {

/// Several arguments may point into one allocation. An address belongs to the last before it.
std::optional<std::string> place_in_argument(u64 address, const Allocation& allocation,
                                             const AcceptedLaunch& accepted) {
  const Launch& launch = accepted.launch;
  const std::vector<ParameterName>& names = accepted.function.parameter_names;
  std::optional<std::pair<u64, std::size_t>> nearest;
  for (std::size_t index = 0; index < launch.kernel.parameters.size(); ++index) {
    for (const FoundPointer& pointer : pointers_among(argument_of(launch, index), launch.memory)) {
      const std::pair candidate(address - pointer.address, index);
      if (pointer.allocation == &allocation)
        nearest = std::min(nearest.value_or(candidate), candidate);
    }
  }
  if (!nearest) return std::nullopt;
  const auto offset = static_cast<s64>(nearest->first);
  const std::size_t index = nearest->second;
  if (index >= names.size()) return fmt::format("byte {} of argument {}", offset, index + 1);
  if (names[index].dtype.empty()) return fmt::format("byte {} of {}", offset, names[index].name);
  return fmt::format("{}[{}]", names[index].name,
                     offset >> std::countr_zero(names[index].element_bytes()));
}

std::optional<std::string> global_place(u64 address, const Device& device,
                                        const AcceptedLaunch* launch) {
  const Allocation* allocation = device.memory.near(address);
  if (allocation == nullptr) return std::nullopt;
  const auto offset = static_cast<s64>(address - allocation->address);
  for (const LoadedModule& module : device.modules) {
    for (const auto& [name, start] : module.globals) {
      if (start == allocation->address)
        return fmt::format("byte {} of {}", offset, source_name(name));
    }
  }
  if (launch != nullptr) {
    if (auto place = place_in_argument(address, *allocation, *launch)) return place;
  }
  return fmt::format("byte {} of an allocation of {} bytes", offset, allocation->bytes);
}

}  // namespace

std::vector<FoundPointer> pointers_among(std::span<const std::byte> bytes,
                                         const GlobalMemory& memory) {
  std::vector<FoundPointer> found;
  for (u64 offset = 0, word = 0; offset + sizeof word <= bytes.size(); offset += sizeof word) {
    std::memcpy(&word, &bytes[offset], sizeof word);
    const Allocation* allocation = memory.near(word);
    if (allocation != nullptr && allocation->holds(word, 0))
      found.push_back({offset, word, allocation});
  }
  return found;
}

std::span<const std::byte> argument_of(const Launch& launch, std::size_t index) {
  const auto [offset, bytes] = launch.kernel.parameters[index];
  return std::span(launch.parameters).subspan(offset, bytes);
}

Diagnostic explain(const Finding& finding, const Device& device, const AcceptedLaunch* launch) {
  const std::string kernel = launch != nullptr ? source_name(launch->launch.kernel.name) : "";
  Sources sources;
  const auto location = [&](const Access& access) {
    const SourceLine place = access.source.line != 0
                                 ? access.source
                                 : SourceLine{fmt::format("<PTX of {}>", kernel), access.ptx_line};
    read_source(place.file, sources);
    return start_of_line(place.file, place.line, sources);
  };
  const auto element = [&](const Access& access) -> std::optional<std::string> {
    if (access.space == Space::Global) return global_place(access.address, device, launch);
    if (access.space == Space::Shared) return shared_place(access);
    return std::nullopt;
  };
  Diagnostic diagnostic = explain(finding, Naming{location, element});
  if (launch == nullptr) return diagnostic;

  diagnostic.notes.push_back(fmt::format("in `{}`, with a grid of {} and blocks of {}", kernel,
                                         text_of(launch->launch.grid),
                                         text_of(launch->launch.block)));
  if (launch->launch.kernel.lines.size() == 1 && !finding.accesses.empty())
    diagnostic.notes.emplace_back("compile with -lineinfo to see the lines of the source");
  return diagnostic;
}

}  // namespace flatir::sim::exec
