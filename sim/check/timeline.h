#pragma once

// Work in a stream ends here inside the call that queues it, so its values are always those of one
// order. On a card it may run at any time until something waits for it. So what each piece of work
// touched is kept until the host has waited, and compared with all that nothing orders after it.

#include <flatir/sim/check/overlap.h>

#include <map>
#include <span>
#include <string>
#include <vector>

namespace flatir::sim {

/// A vector clock: how many pieces of work are known to have ended, by the number of their stream.
class Progress {
 public:
  struct Point {
    u64 stream = 0;
    u64 work = 0;
  };

  [[nodiscard]] bool has_passed(Point point) const {
    const auto found = ended_.find(point.stream);
    return found != ended_.end() && found->second >= point.work;
  }
  void pass(Point point) { ended_[point.stream] = std::max(ended_[point.stream], point.work); }
  void join(const Progress& other) {
    for (const auto& [stream, work] : other.ended_) pass({stream, work});
  }
  /// Leaves out what the other knows anyway, so that streams that are long gone take no room.
  void drop_known(const Progress& other) {
    std::erase_if(ended_, [&](const auto& it) { return other.has_passed({it.first, it.second}); });
  }

 private:
  std::map<u64, u64> ended_;
};

struct Interval {
  u64 start = 0;
  u64 end = 0;

  friend auto operator<=>(const Interval&, const Interval&) = default;
};

/// What a copy, or one line of a kernel, does to one allocation.
struct Visit {
  u64 allocation = 0;
  bool writes = false;
  /// Atomic or volatile, with a scope that holds the whole device.
  bool is_strong = false;
  /// In order, and apart.
  std::vector<Interval> intervals;
  SourceLine source;
  /// Volatile, and not a load that polls.
  bool volatile_data = false;
};

/// Those of a launch that has been checked.
[[nodiscard]] std::vector<Visit> visits_of(const EarlierLaunch& launch);

class Timeline {
 public:
  struct Work {
    /// Such as "the copy to the host on stream 2".
    std::string name;
    Progress::Point point;
  };
  struct Entry {
    Visit visit;
    std::shared_ptr<const Work> work;
    /// Whether the work sets a flag that the host can poll, and so may be awaited unseen.
    bool signals_host = false;

    /// Whether an access by the host that comes after `ordered` is held against it. The host may
    /// use atomics of its own, and those cannot be told from other accesses.
    [[nodiscard]] bool can_race_with_host(const Progress& ordered) const {
      return !signals_host && !visit.is_strong && !ordered.has_passed(work->point);
    }
  };

  /// Adds work that starts after `ordered` and after all that the host has waited for. Returns its
  /// races with earlier work.
  std::vector<Finding> add(Work work, const Progress& ordered, std::vector<Visit> visits,
                           const GlobalMemory& memory, const Options& options);
  /// The race of a load or a store by the host that comes after `ordered`, if it has one.
  [[nodiscard]] std::optional<Finding> host_access(u64 allocation, u64 address, bool writes,
                                                   const Progress& ordered,
                                                   const Options& options) const;

  void wait_for(const Progress& progress);
  /// A host function has run behind this work, and may or may not have told the host's threads.
  void signal(const Progress& progress) { signalled_.join(progress); }
  void forget(u64 allocation) { changes_ += unfinished_.erase(allocation); }

  /// What the host has waited for. Its threads count as one, since their locks cannot be seen.
  [[nodiscard]] const Progress& awaited() const { return awaited_; }
  /// By allocation, the rest.
  [[nodiscard]] const std::map<u64, std::vector<Entry>>& unfinished() const { return unfinished_; }
  /// Grows whenever `unfinished` changes.
  [[nodiscard]] u64 changes() const { return changes_; }

 private:
  [[nodiscard]] std::optional<Finding> race_between(Rule rule, const Entry& later,
                                                    const Entry& earlier,
                                                    const Options& options) const;

  Progress awaited_;
  Progress signalled_;
  std::map<u64, std::vector<Entry>> unfinished_;
  u64 changes_ = 0;
};

}  // namespace flatir::sim
