#include <flatir/sim/check/annotations.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

u32 thread_of(const Warp& warp, u32 lane) { return (warp.index_in_block * kLanes) + lane; }

}  // namespace

bool Annotations::pass_mark(const Warp& warp, u32 lane, u32 threads, u32 mark, u64 value) {
  const u32 member = thread_of(warp, lane) % threads;
  Mark& passed = marks_[{mark, threads, thread_of(warp, lane) - member}];
  passed.counts.resize(threads);
  const u32 turn = passed.counts[member]++;
  if (turn == passed.visits.size()) passed.visits.push_back({value, warp.site(lane)});
  const Visit& first = passed.visits[turn];
  if (first.value == value) return true;
  const auto has = [](u64 bits) {
    return fmt::format("has {} ({:#x})", static_cast<s64>(bits), bits);
  };
  warp.cluster->report.fail(
      Kind::Misuse,
      fmt::format("the operands of a tile operation differ among the {} threads that share it",
                  threads),
      {{warp.site(lane), has(value)}, {first.site, has(first.value)}});
  return false;
}

void Annotations::add_destination(const Warp& warp, u32 lane, u64 address, u32 bytes) {
  std::map<u64, u64>& runs = destinations_[thread_of(warp, lane)];
  u64 end = address + bytes;
  for (auto next = runs.upper_bound(end);
       next != runs.begin() && std::prev(next)->second >= address;) {
    address = std::min(address, std::prev(next)->first);
    end = std::max(end, std::prev(next)->second);
    runs.erase(std::prev(next));
  }
  runs.emplace(address, end);
}

bool Annotations::add_source(const Warp& warp, u32 lane, u64 address, u32 bytes) {
  const std::map<u64, u64>& runs = destinations_[thread_of(warp, lane)];
  const auto after = runs.lower_bound(address + bytes);
  if (after == runs.begin() || std::prev(after)->second <= address) return true;
  warp.cluster->report.fail(
      Kind::Misuse,
      "a source of a tile operation overlaps the destination, and is not the same slice",
      {{warp.site(lane), "would read what the operation writes"}});
  return false;
}

void Annotations::done(const Warp& warp, u32 lane) { destinations_.erase(thread_of(warp, lane)); }

void Annotations::finish(Report& report) const {
  for (const auto& [key, mark] : marks_) {
    const auto behind = std::ranges::min_element(mark.counts);
    if (*behind == mark.visits.size()) continue;
    const auto threads = static_cast<std::ptrdiff_t>(mark.counts.size());
    report.fail(
        Kind::Misuse,
        fmt::format("only {} of the {} threads that share a tile operation reach it",
                    threads - std::ranges::count(mark.counts, *behind), threads),
        {{mark.visits[*behind].site, fmt::format("gets here, and thread {} of the block does not",
                                                 key[2] + (behind - mark.counts.begin()))}});
  }
}

}  // namespace flatir::sim
