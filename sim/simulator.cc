#include <flatir/sim/driver/device.h>
#include <flatir/sim/simulator.h>

namespace flatir::sim {

std::string_view to_string(Kind kind) {
  switch (kind) {
    case Kind::Refused: return "refused";
    case Kind::Unsupported: return "unsupported";
    case Kind::Trap: return "trap";
    case Kind::OutOfRange: return "out-of-range";
    case Kind::Misaligned: return "misaligned";
    case Kind::Misuse: return "misuse";
    case Kind::TensorMemory: return "tensor-memory";
    case Kind::Deadlock: return "deadlock";
    case Kind::StepLimit: return "step-limit";
    case Kind::Race: return "race";
    case Kind::Uninitialized: return "uninitialized";
    case Kind::NotArrived: return "not-arrived";
    case Kind::MissingFence: return "missing-fence";
  }
  return {};
}

namespace {

std::string place_of(const Access& access) {
  switch (access.space) {
    case Space::None: return "";
    case Space::Global: return fmt::format(", global address {:#x}", access.address);
    case Space::Shared: return fmt::format(", dynamic shared offset {}", access.address);
    case Space::Tensor:
      return fmt::format(", tensor lane {} column {}", access.address >> 16,
                         access.address & 0xFFFF);
    case Space::Local: return fmt::format(", local offset {}", access.address);
    case Space::Parameter: return fmt::format(", parameter offset {}", access.address);
  }
  return "";
}

}  // namespace

std::string to_string(const Finding& finding) {
  std::string text =
      fmt::format("{}[{}]: {}\n", finding.severity == Severity::Error ? "error" : "warning",
                  to_string(finding.kind), finding.message);
  for (const Access& access : finding.accesses) {
    const std::string source = access.source.line == 0
                                   ? ""
                                   : fmt::format("{}:{}, ", access.source.file, access.source.line);
    text += fmt::format("  {}PTX line {}, block ({}, {}, {}) warp {} lane {}{}: {}\n", source,
                        access.ptx_line, access.block.x, access.block.y, access.block.z,
                        access.warp, access.lane, place_of(access), access.what);
  }
  if (!finding.help.empty()) text += fmt::format("  {}: {}\n", finding.name, finding.help);
  return text;
}

Counts& Counts::operator+=(const Counts& other) {
  instructions += other.instructions;
  global_read_bytes += other.global_read_bytes;
  global_written_bytes += other.global_written_bytes;
  global_sectors += other.global_sectors;
  bank_conflicts += other.bank_conflicts;
  tensor_core_instructions += other.tensor_core_instructions;
  return *this;
}

struct Simulator::State {
  Device device;
  Driver driver = driver_for(device);
};

Simulator::Simulator(DeviceModel model, Options options) : state_(std::make_unique<State>()) {
  state_->device.model = std::move(model);
  state_->device.options = std::move(options);
}

Simulator::Simulator(Simulator&&) noexcept = default;
Simulator& Simulator::operator=(Simulator&&) noexcept = default;
Simulator::~Simulator() = default;

const Driver& Simulator::driver() const { return state_->driver; }

std::vector<Finding> Simulator::findings() const {
  std::vector<Finding> all;
  for (const auto& [finding, count] : state_->device.findings)
    all.emplace_back(finding).count = count;
  return all;
}

std::vector<LineCounts> Simulator::counters() const {
  std::vector<LineCounts> lines;
  for (const auto& [source, counts] : state_->device.counters) lines.push_back({source, counts});
  return lines;
}

void Simulator::assume_waited(bool waited) {
  for (auto& [handle, stream] : state_->device.streams) stream.has_waited = waited;
}

void Simulator::clear() {
  state_->device.findings.clear();
  state_->device.counters.clear();
}

}  // namespace flatir::sim
