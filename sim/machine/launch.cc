#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/ledger.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <map>
#include <mutex>
#include <thread>

namespace flatir::sim {
namespace {

using Status = Cluster::Status;

/// The findings and footprints of a run of consecutive clusters.
struct Batch {
  Report report;
  std::vector<Footprint> footprints;

  void take_from(Cluster& cluster, Status status) {
    // A footprint is needed only if there are other clusters to compare it with.
    if (cluster.checker && status == Status::Finished && cluster.launch.clusters().volume() > 1) {
      footprints.push_back(cluster.checker->footprint());
    }
    report.absorb(cluster.report);
  }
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

    if (launch_.kernel.communicates) {
      interleave(counts_of(0));
    } else {
      // Unlike a thread, a future passes `std::bad_alloc` on to the caller.
      std::vector<std::future<void>> helpers;
      for (u64 thread = 1; thread < threads; ++thread) {
        helpers.push_back(std::async([&, thread] { work_or_abort(counts_of(thread)); }));
      }
      work_or_abort(counts_of(0));
      for (std::future<void>& helper : helpers) helper.get();
    }

    if (report_.fault()) return {report_.fault(), report_.findings()};
    for (u64 thread = 1; thread < threads; ++thread) {
      for (std::size_t line = 0; line < counts[0].size(); ++line) {
        counts[0][line] += counts[thread][line];
      }
    }
    return {std::nullopt, report_.findings(), std::move(counts[0])};
  }

 private:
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
      std::unique_lock lock(mutex_);
      progress_.wait(lock, [&] { return committed_ == number || failed_; });
      return !failed_;
    };
    while (!failed_ && (number = next_batch_++) * batch_size_ < clusters_) {
      Batch batch{Report(launch_)};
      const u64 end = std::min(clusters_, (number + 1) * batch_size_);
      for (u64 unstarted = number * batch_size_; unstarted < end && !batch.report.fault();) {
        cluster.start(unstarted);
        Status status = Status::Running;
        while (status != Status::Finished && status != Status::Faulted) {
          if (failed_) return;
          status = cluster.run_round();
        }
        batch.take_from(cluster, status);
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
    progress_.notify_all();
  }

  void commit(Batch& batch) {
    for (const Footprint& footprint : batch.footprints) ledger_.add(footprint, report_);
    report_.absorb(batch.report);
    failed_ = report_.fault().has_value();
  }

  /// How many clusters a card could hold at once, if registers were no limit.
  [[nodiscard]] u64 capacity() const {
    const u32 by_memory =
        (launch_.model.max_shared_bytes + kReservedSharedBytes) / launch_.shared_end();
    const u32 by_threads = launch_.chip.threads_per_sm / kLanes / launch_.block_warps();
    const u32 per_sm = std::max(std::min({launch_.chip.blocks_per_sm, by_threads, by_memory}), 1U);
    return std::max<u64>(u64{per_sm} * launch_.model.sm_count / launch_.cluster.volume(), 1);
  }

  /// Runs a cluster until it ends or seems to wait for another, and adds up the time spent waiting.
  static Status take_turn(Cluster& cluster, u64& steps_waited) {
    constexpr u64 kSpinSteps = 256;
    // A loop that reads a new value each time does not look like a spin, but may still be waiting
    // for another cluster.
    constexpr u64 kLongTurn = u64{1} << 22;
    const u64 start = cluster.steps;
    while (true) {
      const Status status = cluster.run_round();
      if (status == Status::Spinning) steps_waited += kSpinSteps;
      if (status != Status::Running) return status;
      if (cluster.steps - start > kLongTurn && std::ranges::any_of(cluster.warps, &Warp::polled)) {
        steps_waited += kLongTurn;
        return Status::Spinning;
      }
    }
  }

  /// Runs clusters that communicate. A new one starts only when the others end or spin.
  void interleave(Counts* counts) {
    std::vector<std::unique_ptr<Cluster>> resident;
    std::unique_ptr<Cluster> spare;
    Exchange exchange;
    u64 started = 0;
    u64 steps_waited = 0;
    const auto admit = [&] {
      resident.push_back(spare ? std::move(spare) : std::make_unique<Cluster>(launch_, counts));
      if (resident.back()->checker) resident.back()->checker->order.exchange = &exchange;
      resident.back()->start(started);
    };
    while (started < clusters_ || !resident.empty()) {
      for (std::size_t at = 0;;) {
        if (at == resident.size()) {
          if (started == clusters_ || resident.size() == capacity()) break;
          admit();
        }
        Cluster& cluster = *resident[at];
        Status status = take_turn(cluster, steps_waited);
        if (status == Status::Spinning) {
          ++at;
          if (steps_waited <= launch_.options.max_steps) continue;
          cluster.give_up();
          status = Status::Faulted;
        }
        Batch batch{Report(launch_)};
        batch.take_from(cluster, status);
        commit(batch);
        if (failed_) return;
        steps_waited = 0;
        spare = std::move(resident[at]);
        resident.erase(resident.begin() + static_cast<std::ptrdiff_t>(at));
      }
    }
  }

  const Launch& launch_;
  u64 clusters_;
  u64 batch_size_ = 1;
  std::atomic<u64> next_batch_ = 0;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;
  std::condition_variable progress_;
  /// Batches are committed in order, and wait here until it is their turn.
  std::map<u64, Batch> finished_;
  u64 committed_ = 0;
  Report report_;
  Ledger ledger_;
};

}  // namespace

LaunchResult run(const Launch& launch) { return Grid(launch).run(); }

}  // namespace flatir::sim
