#include <flatir/sim/explain.h>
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

std::optional<std::string> shared_place(s64 address, const Kernel& kernel) {
  if (address >= 0) return fmt::format("byte {} of dynamic shared memory", address);
  for (const SharedArray& array : kernel.arrays) {
    const s64 offset = address + kernel.dynamic_shared_start - kReservedSharedBytes - array.offset;
    if (offset >= 0 && offset < array.bytes)
      return fmt::format("byte {} of {}", offset, source_name(array.name));
  }
  return std::nullopt;
}

/// Line information has no columns that help, so each label points at the start of its line's text.
void skip_indentation(Diagnostic& diagnostic) {
  Sources sources;
  read_sources(diagnostic, sources);
  for (Label& label : diagnostic.labels) {
    const std::string_view text = source_line(sources, label.location).value_or("");
    Span& span = label.location.span;
    span.column = span.end_column = std::max<u32>(text.find_first_not_of(" \t") + 1, 1);
  }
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
  const auto location = [&](const Access& access) {
    const SourceLine place = access.source.line != 0
                                 ? access.source
                                 : SourceLine{fmt::format("<PTX of {}>", kernel), access.ptx_line};
    return Location{place.file, {place.line, 1, place.line, 1}};
  };
  const auto element = [&](const Access& access) -> std::optional<std::string> {
    if (access.space == Space::Global) return global_place(access.address, device, launch);
    if (access.space != Space::Shared || launch == nullptr) return std::nullopt;
    return shared_place(access.address, launch->launch.kernel);
  };
  Diagnostic diagnostic = explain(finding, Naming{location, element});
  skip_indentation(diagnostic);
  if (launch == nullptr) return diagnostic;

  diagnostic.notes.push_back(fmt::format("in `{}`, with a grid of {} and blocks of {}", kernel,
                                         text_of(launch->launch.grid), text_of(launch->launch.block)));
  if (launch->launch.kernel.lines.size() == 1 && !finding.accesses.empty())
    diagnostic.notes.emplace_back("compile with -lineinfo to see the lines of the source");
  return diagnostic;
}

}  // namespace flatir::sim::exec
