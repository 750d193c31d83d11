#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/overlap.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>

namespace flatir::sim {
namespace {

using Status = Cluster::Status;

/// The findings and footprints of a run of consecutive clusters.
struct Batch {
  Report report;
  std::vector<Footprint> footprints;
  Dependence dependence;

  void take_from(Cluster& cluster) {
    report.absorb(cluster.report);
    dependence |= cluster.dependence;
  }
};

/// A cluster that shares the host's thread with others.
struct Resident {
  std::unique_ptr<Cluster> cluster;
  /// Whether it has seemed to wait for another since a cluster last started or ended.
  bool is_stuck = false;
  /// Its steps when it last seemed so.
  u64 steps = 0;
};

class Grid {
 public:
  explicit Grid(const Launch& launch)
      : launch_(launch), clusters_(launch.clusters().volume()), report_(launch) {}

  LaunchResult run() {
    const unsigned wanted = launch_.options.threads != 0 ? launch_.options.threads
                                                         : std::thread::hardware_concurrency();
    const u64 threads = launch_.kernel.communicates ? 1 : std::clamp<u64>(wanted, 1, clusters_);
    batch_size_ = std::clamp<u64>(clusters_ / (threads * 64), 1, 64) * launch_.cancellable_run();
    std::vector<std::vector<Counts>> counts(threads);
    for (auto& lines : counts)
      lines.resize(launch_.options.count ? launch_.kernel.lines.size() : 0);
    const auto counts_of = [&](u64 thread) {
      return launch_.options.count ? counts[thread].data() : nullptr;
    };

    watch();
    if (launch_.kernel.communicates) {
      interleave(counts_of(0));
    } else {
      // Unlike a thread, a future passes `std::bad_alloc` on to the caller.
      std::vector<std::future<void>> helpers;
      for (u64 thread = 1; thread < threads; ++thread) {
        helpers.push_back(std::async([&, thread] { work_or_abort(counts_of(thread)); }));
      }
      work_or_abort(counts_of(0));
      for (std::future<void>& helper : helpers) {
        while (helper.wait_for(kUnwatchedWait) == std::future_status::timeout) watch();
        helper.get();
      }
    }

    LaunchResult result{.fault = report_.fault(),
                        .findings = report_.findings(),
                        .printed = report_.printout.text(),
                        .failed_assertion = report_.failed_assertion()};
    // The launch is over, so it is too late for the watcher to stop it.
    if (launch_.options.watcher && !result.printed.empty())
      launch_.options.watcher(progress(/*has_output=*/true));
    if (result.fault) return result;
    for (u64 thread = 1; thread < threads; ++thread) {
      for (std::size_t line = 0; line < counts[0].size(); ++line) {
        counts[0][line] += counts[thread][line];
      }
    }
    result.counts = std::move(counts[0]);
    result.running = still_running();
    return result;
  }

 private:
  /// How long the watcher may go without a call: in rounds of a cluster, and while its thread
  /// waits.
  static constexpr u64 kUnwatchedRounds = 64;
  static constexpr std::chrono::milliseconds kUnwatchedWait{20};

  [[nodiscard]] RunProgress progress(bool has_output = false) const {
    return {launch_.kernel.name, clusters_done_ * launch_.cluster.volume(), launch_.grid.volume(),
            has_output};
  }

  /// Asks the watcher whether to go on. Only the thread that launched may call it.
  void watch() {
    const Watcher& watcher = launch_.options.watcher;
    if (!watcher || std::this_thread::get_id() != launcher_ || watcher(progress())) return;
    const std::scoped_lock lock(mutex_);
    report_.fail(Kind::StepLimit, "the kernel was interrupted", {});
    failed_ = true;
    progress_.notify_all();
  }

  EarlierLaunches still_running() {
    constexpr std::size_t kMaxOverlap = 4;
    if (!launch_.options.check) return {};
    const bool shields = dependence_.waits && !dependence_.triggers_before_waiting;
    EarlierLaunches running = shields ? EarlierLaunches() : launch_.earlier;
    if (running.size() == kMaxOverlap) running.erase(running.begin());
    running.push_back(std::make_shared<EarlierLaunch>(launch_, std::move(ledger_), dependence_));
    return running;
  }

  void work_or_abort(Counts* counts) try { work(counts); } catch (...) {
    const std::scoped_lock lock(mutex_);
    failed_ = true;
    progress_.notify_all();
    throw;
  }

  /// One thread's share of clusters that cannot affect each other.
  void work(Counts* counts) {
    Cluster cluster(launch_, counts);
    u64 number = 0;
    cluster.await_turn = [&] {
      const auto has_turn = [&] {
        std::unique_lock lock(mutex_);
        return progress_.wait_for(lock, kUnwatchedWait,
                                  [&] { return committed_ == number || failed_; });
      };
      while (!has_turn()) watch();
      return !failed_;
    };
    u64 rounds = 0;
    while (!failed_ && (number = next_batch_++) * batch_size_ < clusters_) {
      Batch batch{Report(launch_)};
      const u64 end = std::min(clusters_, (number + 1) * batch_size_);
      for (u64 started = number * batch_size_; started < end && !batch.report.fault();) {
        cluster.start(started);
        Status status = Status::Running;
        while (status != Status::Finished && status != Status::Faulted) {
          if (++rounds % kUnwatchedRounds == 0) watch();
          if (failed_) return;
          status = cluster.run_round();
        }
        if (cluster.checker && status == Status::Finished)
          batch.footprints.push_back(Footprint::take(cluster.checker->commons));
        batch.take_from(cluster);
      }
      const bool faulted = batch.report.fault().has_value();
      submit(number, std::move(batch));
      if (faulted) return;
    }
  }

  void submit(u64 number, Batch batch) {
    const std::scoped_lock lock(mutex_);
    finished_.emplace(number, std::move(batch));
    while (!failed_ && finished_.contains(committed_)) {
      commit(finished_.extract(committed_++).mapped());
    }
    clusters_done_ = std::min(committed_ * batch_size_, clusters_);
    progress_.notify_all();
  }

  void commit(Batch& batch) {
    for (const Footprint& footprint : batch.footprints) {
      ledger_.compare(footprint, report_);
      ledger_.add(footprint);
    }
    dependence_ |= batch.dependence;
    report_.absorb(batch.report);
    failed_ = report_.fault().has_value();
  }

  /// Runs a cluster until it ends, yields or seems to wait for another, and adds up the time spent
  /// waiting. A seed also cuts turns short.
  Status take_turn(Resident& resident, u64& steps_waited, u64& rounds) {
    constexpr u64 kSpinSteps = 256;
    // A loop that reads a new value each time does not look like a spin, but may still be waiting
    // for another cluster.
    constexpr u64 kLongTurn = u64{1} << 22;
    Cluster& cluster = *resident.cluster;
    Status status = Status::Running;
    do {
      status = cluster.run_round();
      if (++rounds % kUnwatchedRounds == 0) watch();
      if (status == Status::Finished || status == Status::Faulted || failed_) break;
      const bool is_long = cluster.steps - resident.steps > kLongTurn &&
                           std::ranges::any_of(cluster.warps, &Warp::polled);
      if (status == Status::Spinning || is_long) {
        steps_waited += is_long ? kLongTurn : kSpinSteps;
        resident.steps = cluster.steps;
        resident.is_stuck = true;
        return Status::Spinning;
      }
    } while (status == Status::Running && (launch_.options.seed == 0 || cluster.random(3) != 0));
    return status;
  }

  /// Runs clusters that communicate, a few at a time. When all of those wait, twice as many run, up
  /// to the number that a card could hold.
  void interleave(Counts* counts) {
    constexpr u64 kFew = 8;
    const auto commons = launch_.options.check ? std::make_unique<Commons>(launch_) : nullptr;
    std::vector<Resident> residents;
    std::unique_ptr<Cluster> spare;
    u64 room = std::min(kFew, launch_.capacity());
    u64 started = 0;
    u64 steps_waited = 0;
    u64 rounds = 0;
    while (started < clusters_ || !residents.empty()) {
      bool has_changed = false;
      for (std::size_t at = 0; at < residents.size() || (at < room && started < clusters_);) {
        if (at == residents.size()) {
          residents.push_back({spare ? std::move(spare)
                                     : std::make_unique<Cluster>(launch_, counts, commons.get())});
          residents.back().cluster->start(started);
          steps_waited = 0;
        }
        Cluster& cluster = *residents[at].cluster;
        const Status status = take_turn(residents[at], steps_waited, rounds);
        if (failed_) break;
        // What a cluster prints after it has waited for another must follow what that one printed.
        report_.printout.absorb(cluster.report.printout);
        if (status == Status::Spinning && steps_waited > launch_.options.max_steps)
          cluster.give_up();
        if (status != Status::Finished && !cluster.report.fault()) {
          ++at;
          continue;
        }
        Batch batch{Report(launch_)};
        batch.take_from(cluster);
        commit(batch);
        if (failed_) break;
        steps_waited = 0;
        has_changed = true;
        spare = std::move(residents[at].cluster);
        residents.erase(residents.begin() + static_cast<std::ptrdiff_t>(at));
        clusters_done_ = started - residents.size();
      }
      if (failed_) break;
      const bool grows = !has_changed && std::ranges::all_of(residents, &Resident::is_stuck);
      if (grows) room = std::min(2 * room, launch_.capacity());
      for (Resident& resident : residents) resident.is_stuck &= !has_changed && !grows;
    }
    // A fault leaves others unfinished, and what they have found may explain it.
    for (const Resident& resident : residents) report_.absorb(resident.cluster->report);
    if (commons != nullptr && !failed_) ledger_.add(Footprint::take(*commons));
  }

  const Launch& launch_;
  u64 clusters_;
  u64 batch_size_ = 1;
  std::atomic<u64> next_batch_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<u64> clusters_done_ = 0;
  std::thread::id launcher_ = std::this_thread::get_id();

  std::mutex mutex_;
  std::condition_variable progress_;
  /// Batches are committed in order, and wait here until it is their turn.
  std::map<u64, Batch> finished_;
  u64 committed_ = 0;
  Report report_;
  Ledger ledger_;
  Dependence dependence_;
};

}  // namespace

u64 Launch::capacity() const {
  const u32 by_memory = (model.max_shared_bytes + kReservedSharedBytes) / shared_end();
  const u32 by_threads = chip.threads_per_sm / kLanes / block_warps();
  const u32 per_sm = std::max(std::min({chip.blocks_per_sm, by_threads, by_memory}), 1U);
  return std::max<u64>(u64{per_sm} * model.sm_count / cluster.volume(), 1);
}

/// Kernels that look back at earlier blocks rely on a card starting them roughly in order. So a
/// seed shuffles only runs that a card could hold together. Seed 1 reverses them, so that two seeds
/// try each pair both ways.
u64 Launch::cluster_in_turn(u64 turn) const {
  if (options.seed == 0) return turn;
  std::array<u8, 64> order{};
  const u64 run = cancellable_run();
  const u64 window = std::clamp<u64>(capacity() / run, 1, order.size());
  const u64 first = turn / run / window * window;
  const u64 size = std::min(window, clusters().volume() / run - first);
  const u64 position = turn / run - first;
  if (position >= size) return turn;

  std::iota(order.begin(), order.end(), 0);
  u64 state = options.seed * 0x2545F4914F6CDD1D + first;
  for (u32 at = 1; at < size; ++at) std::swap(order[at], order[draw(state, at + 1)]);
  return (first + (options.seed == 1 ? size - 1 - position : order[position])) * run + turn % run;
}

LaunchResult run(const Launch& launch) { return Grid(launch).run(); }

}  // namespace flatir::sim
