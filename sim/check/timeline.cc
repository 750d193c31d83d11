#include <flatir/sim/check/timeline.h>

#include <algorithm>
#include <tuple>

namespace flatir::sim {
namespace {

void extend(std::vector<Interval>& intervals, Interval next) {
  if (!intervals.empty() && intervals.back().start <= next.start &&
      next.start <= intervals.back().end) {
    intervals.back().end = std::max(intervals.back().end, next.end);
  } else {
    intervals.push_back(next);
  }
}

/// The first address at which two visits conflict.
std::optional<u64> conflict_between(const Visit& a, const Visit& b) {
  if (!a.writes && !b.writes) return std::nullopt;
  for (const Interval mine : a.intervals) {
    const auto theirs = std::ranges::upper_bound(b.intervals, mine.start, {}, &Interval::end);
    if (theirs != b.intervals.end() && theirs->start < mine.end)
      return std::max(mine.start, theirs->start);
  }
  return std::nullopt;
}

}  // namespace

std::optional<Finding> Timeline::race_between(Rule rule, const Entry& later, const Entry& earlier,
                                              const Options& options) const {
  if (later.visit.is_strong && earlier.visit.is_strong) {
    if (!later.visit.volatile_data || !earlier.visit.volatile_data) return std::nullopt;
    rule = Rule::VolatileData;
  }
  if (signalled_.has_passed(earlier.work->point)) rule = Rule::HostSignal;
  const std::optional<u64> address = conflict_between(later.visit, earlier.visit);
  if (!address) return std::nullopt;
  std::optional<Finding> race = finding_of(rule, options);
  if (!race) return std::nullopt;
  // The place is named once, in the terms of the later work.
  const auto party = [&](const Entry& entry) {
    return Access{
        .what = fmt::format("{} by {}", entry.visit.writes ? "write" : "read", entry.work->name),
        .source = entry.visit.source,
        .space = &entry == &later ? Space::Global : Space::None,
        .address = static_cast<s64>(*address),
        .names_thread = false};
  };
  race->message = fmt::format("{} does not wait for {}", later.work->name, earlier.work->name);
  race->accesses = {party(later), party(earlier)};
  return race;
}

std::vector<Visit> visits_of(const EarlierLaunch& launch) {
  const Kernel& kernel = launch.launch.kernel;
  // The allocation, the line, and whether the access writes, is strong and is volatile.
  using Key = std::tuple<u64, u32, bool, bool, bool>;
  std::map<Key, std::vector<Interval>> touched;
  launch.accesses.for_each_access([&](u64 granule, u32 bytes, Use use, u32 pc) {
    const u64 base = granule * kGranule;
    std::vector<Interval>& intervals = touched[{
        launch.launch.memory.near(base + first_lane(bytes))->address, kernel.code[pc].line,
        bool{use.writes}, use.is_strong_with(use, Scope::Device), bool{use.volatile_data}}];
    while (bytes != 0) {
      const u32 start = first_lane(bytes);
      const u32 end = start + std::countr_one(bytes >> start);
      extend(intervals, {base + start, base + end});
      bytes = bytes >> end << end;
    }
  });

  std::vector<Visit> visits;
  for (auto& [key, intervals] : touched) {
    const auto [allocation, line, writes, is_strong, volatile_data] = key;
    visits.push_back({allocation, writes, is_strong, {}, kernel.lines[line], volatile_data});
    std::ranges::sort(intervals);
    for (const Interval interval : intervals) extend(visits.back().intervals, interval);
  }
  return visits;
}

std::vector<Finding> Timeline::add(Work work, const Progress& ordered, std::vector<Visit> visits,
                                   const GlobalMemory& memory, const Options& options) {
  const auto shared = std::make_shared<const Work>(std::move(work));
  const bool signals_host = std::ranges::any_of(visits, [&](const Visit& it) {
    return it.writes && it.is_strong && memory.near(it.allocation)->host_address() != 0;
  });
  std::vector<Finding> races;
  for (Visit& visit : visits) {
    std::vector<Entry>& entries = unfinished_[visit.allocation];
    Entry entry{std::move(visit), shared, signals_host};
    for (const Entry& earlier : entries) {
      if (ordered.has_passed(earlier.work->point)) continue;
      if (auto race = race_between(Rule::StreamRace, entry, earlier, options))
        races.push_back(*std::move(race));
    }
    // Whatever misses the earlier of two like visits misses this one too. So a loop that never
    // waits does not fill the host's memory.
    std::erase_if(entries, [&](const Entry& it) {
      return ordered.has_passed(it.work->point) && it.visit.writes == entry.visit.writes &&
             it.visit.is_strong == entry.visit.is_strong &&
             it.visit.volatile_data == entry.visit.volatile_data &&
             it.signals_host == signals_host && it.visit.intervals == entry.visit.intervals;
    });
    entries.push_back(std::move(entry));
    ++changes_;
  }
  return races;
}

std::optional<Finding> Timeline::host_access(u64 allocation, u64 address, bool writes,
                                             const Progress& ordered,
                                             const Options& options) const {
  const auto found = unfinished_.find(allocation);
  if (found == unfinished_.end()) return std::nullopt;
  const Entry host{{.writes = writes, .intervals = {{address, address + 1}}},
                   std::make_shared<const Work>(Work{"the host"})};
  for (const Entry& earlier : found->second) {
    if (!earlier.can_race_with_host(ordered)) continue;
    if (auto race = race_between(Rule::HostRace, host, earlier, options)) return race;
  }
  return std::nullopt;
}

void Timeline::wait_for(const Progress& progress) {
  awaited_.join(progress);
  signalled_.drop_known(awaited_);
  for (auto& [allocation, entries] : unfinished_) {
    changes_ += std::erase_if(entries,
                              [&](const Entry& it) { return progress.has_passed(it.work->point); });
  }
  std::erase_if(unfinished_, [](const auto& it) { return it.second.empty(); });
}

}  // namespace flatir::sim
