#include <flatir/engine/findings.h>
#include <flatir/engine/foreign/launch.h>
#include <flatir/engine/schedules.h>

#include <algorithm>

namespace flatir::engine {
namespace {

constexpr std::string_view kOrigin = " was compiled from ";

std::optional<std::string> element_of(const sim::Access& access, std::span<const Buffer> buffers,
                                      std::span<const std::uint64_t> addresses) {
  if (access.space == sim::Space::Shared) return sim::shared_place(access);
  for (std::size_t at = 0; access.space == sim::Space::Global && at < addresses.size(); ++at) {
    const Buffer& buffer = buffers[at];
    const std::uint64_t offset = static_cast<std::uint64_t>(access.address) - addresses[at];
    if (offset >= buffer.bytes.size()) continue;
    return element_name(buffer.name, buffer.shape,
                        static_cast<std::int64_t>(8 * offset) / buffer.element_bits);
  }
  return std::nullopt;
}

/// Adds the source lines that the PTX was compiled from, if it has line information.
Diagnostic with_origins(Diagnostic diagnostic, const sim::Finding& finding) {
  for (const sim::Access& access : finding.accesses) {
    const std::string origin = fmt::format("line {}{}{}:{}", access.ptx_line, kOrigin,
                                           access.source.file, access.source.line);
    if (access.source.line != 0 && std::ranges::count(diagnostic.notes, origin) == 0)
      diagnostic.notes.push_back(origin);
  }
  return diagnostic;
}

}  // namespace

bool names_an_origin(std::string_view note) {
  return note.starts_with("line ") && note.find(kOrigin) != std::string_view::npos;
}

Result<Simulated> simulate(const ForeignLaunch& launch, const sim::DeviceModel& model,
                           sim::Options options, std::uint32_t seeds,
                           const AfterSchedule& after_schedule) {
  Simulated simulated;
  Findings findings;
  Schedules schedules(options.seed, seeds, launch.ptx.buffers);
  for (bool go_on = true; go_on;) {
    options.seed = schedules.seed();
    sim::Simulator simulator(model, options);
    std::vector<std::uint64_t> addresses;
    const Result<> launched = sim::launch_ptx(simulator.driver(), launch.ptx, &addresses);

    const std::vector<sim::Finding> found = simulator.findings();
    // The simulator's finding explains a failure better than the driver's error code does.
    if (!launched && std::ranges::count(found, Severity::Error, &sim::Finding::severity) == 0)
      return launched.error();
    const Naming naming{launch.locate, [&](const sim::Access& access) {
                          return element_of(access, launch.buffers, addresses);
                        }};
    for (const sim::Finding& finding : found) {
      findings.add(finding, schedules.named_seed(), [&] {
        const Diagnostic explained = explain(finding, naming);
        return launch.shows_ptx ? with_origins(explained, finding) : explained;
      });
    }
    if (schedules.is_first()) {
      simulated.finished = launched.has_value();
      for (const auto& [source, counts] : simulator.counters())
        simulated.outcome.stats.push_back({{source.file, {source.line}}, counts});
    }
    const bool wanted = !launched || !after_schedule || after_schedule(schedules.seed(), {});
    go_on = wanted && schedules.next();
  }
  simulated.outcome.diagnostics = findings.sorted();
  simulated.outcome.variants = findings.variants();
  return simulated;
}

}  // namespace flatir::engine
