#include <flatir/sim/driver/device.h>
#include <flatir/sim/launch_ptx.h>
#include <flatir/sim/machine/cluster.h>
#include <flatir/sim/tests/model/recording.h>

#include <algorithm>
#include <map>
#include <span>
#include <tuple>

namespace flatir::sim::model {
namespace {

/// Turns the instructions that warps execute into operations.
class Log {
 public:
  Log(const Program& program, Execution& execution)
      : program_(program), execution_(execution), blocked_(program.shape.warps()) {}

  /// `tried` are the lanes that executed the instruction, and `passed` those that it did not hold.
  void add(const Statement& statement, u32 ptx_line, u32 warp, LaneMask tried, LaneMask passed) {
    // A lane that was held executes the instruction again, but arrives only once.
    const LaneMask arrived = tried & ~blocked_[warp];
    blocked_[warp] = (blocked_[warp] | tried) & ~passed;
    ++issue_;

    const auto add_each = [&](LaneMask lanes, Operation::Type type, Semantics semantics) {
      for (const u32 lane : Each(lanes)) {
        const Thread thread = program_.shape.thread(warp, lane);
        const bool is_barrier = type == Operation::Arrive || type == Operation::Wait;
        execution_.push_back(
            {.type = type,
             .semantics = semantics,
             .scope = is_barrier ? Scope::Cluster : statement.scope,
             .thread = thread,
             .location = is_barrier ? phase_of(statement, type, thread) : bytes_of(statement, lane),
             .issue = issue_,
             .ptx_line = ptx_line});
      }
    };
    switch (statement.type) {
      case Statement::Load: return add_each(tried, Operation::Load, statement.semantics);
      case Statement::Store: return add_each(tried, Operation::Store, statement.semantics);
      case Statement::Atom: return add_each(tried, Operation::Atom, statement.semantics);
      case Statement::Red: return add_each(tried, Operation::Red, statement.semantics);
      case Statement::Fence: return add_each(tried, Operation::Fence, statement.semantics);
      case Statement::WarpSync:
      case Statement::BlockSync:
        add_each(arrived, Operation::Arrive, Semantics::Release);
        return add_each(passed, Operation::Wait, Semantics::Acquire);
      case Statement::BlockArrive: return add_each(arrived, Operation::Arrive, Semantics::Release);
      case Statement::ClusterArrive:
        return add_each(arrived, Operation::Arrive, statement.semantics);
      case Statement::ClusterWait: return add_each(passed, Operation::Wait, Semantics::Acquire);
      case Statement::Shuffle:
      case Statement::Exit: return;
    }
  }

 private:
  /// Its sort, the warp, block or cluster that it is in, and its mask or number.
  using Barrier = std::tuple<Statement::Type, u32, u32>;

  static Barrier barrier_of(const Statement& statement, const Thread& thread) {
    switch (statement.type) {
      case Statement::WarpSync: return {Statement::WarpSync, thread.warp, statement.threads.lanes};
      case Statement::BlockArrive:
      case Statement::BlockSync: return {Statement::BlockSync, thread.block, statement.barrier};
      default: return {Statement::ClusterWait, thread.cluster, 0};
    }
  }

  /// A thread's nth arrival at a barrier meets the nth of every other thread there.
  Location phase_of(const Statement& statement, Operation::Type type, const Thread& thread) {
    const Barrier barrier = barrier_of(statement, thread);
    const auto unused = static_cast<u32>(program_.variables.size() + objects_.size());
    const u32 object = objects_.try_emplace(barrier, unused).first->second;
    u32& arrivals = arrivals_[{object, thread.warp}][thread.lane];
    if (type == Operation::Arrive) ++arrivals;
    return {object, arrivals, 1};
  }

  [[nodiscard]] Location bytes_of(const Statement& statement, u32 lane) const {
    if (!statement.is_access()) return {};
    const Place& place = statement.place;
    const Variable& variable = program_.variables[place.variable];
    const u32 element = variable.is_array ? lane ^ place.twist : 0;
    return {place.variable, element * variable.element_bytes + place.offset, place.bytes};
  }

  const Program& program_;
  Execution& execution_;
  std::vector<LaneMask> blocked_;
  u32 issue_ = 0;
  std::map<Barrier, u32> objects_;
  /// By object and warp.
  std::map<std::pair<u32, u32>, PerLane<u32>> arrivals_;
};

/// A simulated card whose kernels write to a log.
struct TappedDevice : Device {
  const Listing* listing = nullptr;
  Log* log = nullptr;

  void tap(Instruction& instruction) const {
    const auto found = listing->statements.find(instruction.ptx_line);
    if (found == listing->statements.end() || !instruction.starts_statement) return;
    instruction.run = [this, found, run = std::move(instruction.run)](Warp& warp) {
      const LaneMask tried = warp.active;
      const Step step = run(warp);
      const Cluster& cluster = *warp.cluster;
      const auto index = cluster.index * cluster.warps.size() + warp.index_in_cluster;
      log->add(found->second, found->first, static_cast<u32>(index), tried, tried & warp.present);
      return step;
    };
  }

  static CUresult get_function(void* context, CUfunction* out, CUmodule module, const char* name) {
    auto& device = static_cast<TappedDevice&>(*static_cast<Device*>(context));
    const CUresult status = driver_for(device).module_get_function(context, out, module, name);
    if (status != CUDA_SUCCESS) return status;
    for (Instruction& instruction : device.function_at(*out)->kernel.code) device.tap(instruction);
    return status;
  }
};

}  // namespace

Recording record(const Program& program, u64 seed) {
  const Program whole = program.framed();
  const Shape& shape = whole.shape;
  const auto variable_bytes = static_cast<u32>(whole.variables.size() * kVariableBytes);
  Recording recording{.listing = list(whole)};
  std::vector<std::byte> variables(variable_bytes);
  recording.results.resize(whole.statements.size() * shape.warps() * kLanes);

  Log log(whole, recording.execution);
  TappedDevice device;
  device.model = model_for("sm_90a").value();
  device.options = {.check = true, .seed = seed, .max_steps = 100'000, .threads = 1};
  device.listing = &recording.listing;
  device.log = &log;
  Driver driver = driver_for(device);
  driver.module_get_function = TappedDevice::get_function;

  const Result<> result = launch_ptx(
      driver, {.ptx = recording.listing.ptx,
               .grid = {shape.blocks()},
               .block = {shape.block_warps * kLanes},
               .cluster = Dim3{shape.cluster_blocks},
               .shared_bytes = variable_bytes,
               .buffers = {variables, std::as_writable_bytes(std::span(recording.results))},
               .arguments = {Pointer{0}, Pointer{1}}});
  if (!result) {
    recording.error = result.error().message;
    // A run that hangs polls too often for the model, and its start shows what went wrong.
    recording.execution.resize(std::min<std::size_t>(recording.execution.size(), 500));
  }
  for (const auto& [finding, count] : device.findings) recording.findings.push_back(finding);
  return recording;
}

}  // namespace flatir::sim::model
