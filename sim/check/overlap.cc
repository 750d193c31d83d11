#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/overlap.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

/// `address` is this launch's, and `theirs` the earlier one's, for the same bytes of a granule.
void check_granule(const Touch& touch, const EarlierLaunch& earlier, u64 address, u64 theirs,
                   u64 bytes) {
  const Warp& warp = touch.warps[0];
  const u16 mask = granule_mask(theirs, bytes);
  earlier.accesses.for_each_conflict(
      theirs / kGranule, mask, touch.use, [&](Use use, Site site, u32) {
        if (!earlier.triggers && !use.writes) return;
        const Rule rule = earlier.triggers ? Rule::EarlyStart : Rule::UnawaitedGrid;
        warp.cluster->report.add(rule, warp.pc, warp.pc, [&] {
          site.address = *site.address - theirs + address;
          const std::string_view verb = use.writes ? "write" : "read";
          return Report::Account{
              fmt::format(
                  "the kernel may start early, and no griddepcontrol.wait orders this {} after "
                  "an earlier kernel's {}",
                  touch.use.writes ? "write" : "read", verb),
              {warp.checker->party(warp.checker->record_of(touch, 0), *site.address),
               {site, fmt::format("{} by the earlier kernel", verb), &earlier.launch}}};
        });
      });
}

}  // namespace

EarlierLaunch::EarlierLaunch(const Launch& ended, Ledger accesses, Dependence dependence)
    : launch(ended), accesses(std::move(accesses)), triggers(dependence.triggers) {
  launch.earlier.clear();
  for (const GlobalMemory::Allocation& it : ended.memory.allocations())
    buffers.push_back({it.data, it.bytes, it.address});
}

void check_against_earlier_launches(const Touch& touch, u64 address, u64 bytes) {
  const Warp& warp = touch.warps[0];
  if (warp.checker->order.follows_earlier_grids(warp, touch.makers())) return;
  const Launch& launch = warp.cluster->launch;
  const auto start = reinterpret_cast<std::uintptr_t>(launch.memory.near(address)->at(address));
  for (const std::shared_ptr<const EarlierLaunch>& earlier : launch.earlier) {
    for (const EarlierLaunch::Buffer& buffer : earlier->buffers) {
      const auto base = reinterpret_cast<std::uintptr_t>(buffer.data);
      const u64 end = std::min(start + bytes, base + buffer.bytes);
      for (u64 at = std::max(start, base); at < end;) {
        const u64 theirs = buffer.address + (at - base);
        const u64 count = std::min(end - at, kGranule - theirs % kGranule);
        check_granule(touch, *earlier, address + (at - start), theirs, count);
        at += count;
      }
    }
  }
}

}  // namespace flatir::sim
