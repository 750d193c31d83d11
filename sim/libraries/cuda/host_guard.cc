#include <flatir/sim/libraries/cuda/process.h>

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace flatir::sim::exec {
namespace {

void protect(Interval interval, int protection) {
  const auto page = static_cast<u64>(::sysconf(_SC_PAGESIZE));
  const u64 start = interval.start / page * page;
  ::mprotect(reinterpret_cast<void*>(start), interval.end - start, protection);
}

void open_up(const Allocation& allocation) {
  protect({allocation.address, allocation.address + allocation.bytes}, PROT_READ | PROT_WRITE);
}

struct sigaction& displaced_action() {
  static struct sigaction action{};
  return action;
}

/// The fault comes from the program's own load or store, so this is as safe as a call would be.
void on_fault(int, siginfo_t* info, void*) {
  const int saved_errno = errno;
  bool admitted = false;
  serve<Needs::Nothing>([&](Process& process) {
    admitted = info->si_code == SEGV_ACCERR &&
               process.guard.admit(process.device, reinterpret_cast<std::uintptr_t>(info->si_addr));
    return CUDA_SUCCESS;
  });
  // On return the access is made again, and any other fault goes where it would have gone.
  if (!admitted) ::sigaction(SIGSEGV, &displaced_action(), nullptr);
  if (info->si_code <= 0) ::raise(SIGSEGV);
  errno = saved_errno;
}

/// A program may install a handler of its own at any time, as Python's faulthandler does.
void catch_faults() {
  struct sigaction ours{};
  struct sigaction previous{};
  ours.sa_sigaction = on_fault;
  ours.sa_flags = SA_SIGINFO;
  ::sigaction(SIGSEGV, &ours, &previous);
  if (previous.sa_sigaction != on_fault) displaced_action() = previous;
}

}  // namespace

void HostGuard::update(const Device& device) {
  if (!level_of(Rule::HostRace, device.options)) return;
  if (std::exchange(changes_seen_, device.timeline.changes()) == device.timeline.changes()) return;
  for (const u64 address : std::exchange(guarded_, {})) {
    const Allocation* allocation = device.memory.holding(address);
    if (allocation != nullptr && allocation->is_mapped_twice()) open_up(*allocation);
  }
  for (const auto& [address, entries] : device.timeline.unfinished()) {
    if (!device.memory.near(address)->is_mapped_twice()) continue;
    if (guarded_.empty()) catch_faults();
    guarded_.push_back(address);
    for (const bool writes : {false, true}) {
      for (const Timeline::Entry& entry : entries) {
        if (entry.visit.writes != writes || !entry.can_race_with_host(excused_)) continue;
        for (const Interval interval : entry.visit.intervals)
          protect(interval, writes ? PROT_NONE : PROT_READ);
      }
    }
  }
}

bool HostGuard::admit(Device& device, u64 address) {
  const Allocation* allocation = device.memory.holding(address);
  if (allocation == nullptr || !allocation->is_mapped_twice()) return false;

  // The access is first taken for a read. If it faults again once it may read, it is a write.
  thread_local std::pair<u64, u64> last_fault;
  const std::pair fault(address, device.timeline.changes());
  const bool writes = std::exchange(last_fault, fault) == fault;
  const std::optional<Finding> race =
      device.timeline.host_access(allocation->address, address, writes, excused_, device.options);
  if (race) {
    device.record(*race);
    open_up(*allocation);
  } else {
    protect({address, address + 1}, writes ? PROT_READ | PROT_WRITE : PROT_READ);
  }
  return true;
}

}  // namespace flatir::sim::exec
