#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/phases.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

bool knows_any(const std::vector<Moment>& waits, const Phases::Misses& misses) {
  return std::ranges::any_of(waits, [&](const Moment& wait) { return misses(wait) != wait.lanes; });
}

}  // namespace

Phases::Misses Phases::seen_from(const Warp& warp, LaneMask lanes) {
  return [&warp, lanes](const Moment& moment) {
    return warp.checker->order.unknown(warp, lanes, senses(Sense::Ordered), moment).to_all;
  };
}

void Phases::check_start(const Warp& warp, const Site& site, const Misses& misses) const {
  if (completed_ == 0 || knows_any(first_waits_, misses)) return;
  warp.report(Rule::UnawaitedPhase, site,
              "nothing orders this arrival after a wait for the mbarrier's previous phase, so it "
              "could be counted there");
}

void Phases::settle_extensions(const Misses& misses) {
  for (Attendance& extension : extensions_) extension.moment.lanes = misses(extension.moment);
  awaits_bytes_ |=
      std::erase_if(extensions_, [](const Attendance& it) { return it.moment.lanes == 0; }) != 0;
}

void Phases::arrive(const Warp& warp, const Site& site, const Misses& misses, bool expects_bytes) {
  check_start(warp, site, misses);
  settle_extensions(misses);
  awaits_bytes_ |= expects_bytes;
}

void Phases::extend(const Warp& warp, const Attendance& extension) {
  check_start(warp, extension.site, seen_from(warp, extension.moment.lanes));
  extensions_.push_back(extension);
}

void Phases::deliver(const Misses& misses) {
  if (awaits_bytes_) settle_extensions(misses);
}

void Phases::observe(const Warp& warp, const Attendance& wait, bool by_parity) {
  const auto covers = [&](const Moment& first) {
    return first.agent == wait.moment.agent && contains(first.lanes, wait.moment.lanes);
  };
  if (std::ranges::none_of(first_waits_, covers)) {
    const Misses misses = seen_from(warp, wait.moment.lanes);
    if (by_parity && completed_ >= 2 && !knows_any(earlier_waits_, misses) &&
        !knows_any(first_waits_, misses)) {
      warp.report(Rule::SkippedPhase, wait.site,
                  "nothing orders this wait after the end of the phase before its own, so it could "
                  "pass at once on an old parity");
    }
    first_waits_.push_back(wait.moment);
  }
  std::erase_if(last_waits_, [&](const Attendance& it) { return it.site.warp == wait.site.warp; });
  last_waits_.push_back(wait);
}

void Phases::complete(const Warp& any, const Clock& arrived) {
  for (const auto& [site, moment] : last_waits_) {
    if (arrived.knows_a_lane(moment)) continue;
    any.report(Rule::MissedPhase, site,
               "nothing keeps the mbarrier's next phase from completing before this wait, which "
               "would then miss its own");
  }
  for (const Attendance& extension : extensions_) {
    any.report(Rule::LateExpectation, extension.site,
               "no arrival follows this, so the mbarrier's phase could end without waiting for it");
  }
  ++completed_;
  earlier_waits_.swap(first_waits_);
  first_waits_.clear();
  last_waits_.clear();
  extensions_.clear();
  awaits_bytes_ = false;
}

}  // namespace flatir::sim
