#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/isa/mbarrier.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr u32 kMaxCount = (1U << 20) - 1;

/// What an arrival returns has the phase in its low word. With `.noComplete`, the high word has the
/// count that was pending before, which is never 0.
u64 state_of(const MBarrier& barrier, bool with_count) {
  return barrier.phase | u64{with_count ? barrier.pending : 0} << 32;
}

std::string describe(const Warp& warp, u64 address) {
  const std::string place =
      fmt::format("the mbarrier at shared offset {}", offset_of(address) - kReservedSharedBytes);
  return rank_of(address) == warp.block->rank
             ? place
             : fmt::format("{} of the block of rank {}", place, rank_of(address));
}

std::string shortfall(const MBarrier& barrier) {
  const std::string arrivals =
      fmt::format("{} of {} arrivals missing", barrier.pending, barrier.expected);
  if (barrier.pending_bytes == 0) return arrivals;
  return barrier.pending_bytes > 0
             ? fmt::format("{} and {} bytes missing", arrivals, barrier.pending_bytes)
             : fmt::format("{} and {} bytes more than expected", arrivals, -barrier.pending_bytes);
}

Step too_many_arrivals(const Warp& warp, const Site& site, const MBarrier& barrier, u32 count) {
  return warp.fail(Kind::Misuse, site,
                   fmt::format("{} arrivals at {}, whose phase {} has {}", count,
                               describe(warp, barrier.address), barrier.phase, shortfall(barrier)));
}

Attendance attendance(const Warp& warp, LaneMask lanes, const MBarrier& barrier) {
  return {warp.site(first_lane(lanes), barrier.address), warp.checker->order.now(warp, lanes)};
}

/// Calls `visit` with each address that the active lanes name, and the lanes that name it.
template <class Visit>
std::optional<Step> for_each_address(Warp& warp, const Address& address, Visit visit) {
  const bool is_uniform = warp.is_uniform(address.base);
  for (LaneMask left = warp.active; left != 0;) {
    const u64 at = address.of(warp, first_lane(left));
    LaneMask lanes = is_uniform ? left : 0;
    for (const u32 lane : Each(left & ~lanes))
      lanes |= address.of(warp, lane) == at ? lane_bit(lane) : 0;
    if (const std::optional<Step> step = visit(at, lanes)) return step;
    left &= ~lanes;
  }
  return std::nullopt;
}

std::optional<Step> await_all(Warp& warp, const Address& address) {
  return for_each_address(warp, address, [&](u64 at, LaneMask lanes) {
    return await_mbarrier(warp, first_lane(lanes), address.window, at);
  });
}

/// Operations that only the barrier's own block may do.
Address own_address(Decoder& d) { return d.address(d.window("shared shared::cta")); }

Scope decode_scope(Decoder& d) {
  return d.choose("cta cluster") == "cluster" ? Scope::Cluster : Scope::Block;
}

Window own_window(const Address& address) {
  return address.window == Window::Generic ? Window::Shared : address.window;
}

void initialise(Decoder& d, bool valid) {
  const Address address = own_address(d);
  const Reg count = valid ? d.source("u32") : d.constant(1);
  d.emit([=](Warp& warp) {
    const auto one = [&](u64 at, LaneMask lanes) -> std::optional<Step> {
      const u32 lane = first_lane(lanes);
      if (locate(warp, lane, own_window(address), at, {MBarrier::kBytes, MBarrier::kBytes, true}) ==
          nullptr) {
        return Step::Fault;
      }
      const u32 expected = warp.get(count, lane);
      if (expected == 0 || expected > kMaxCount) {
        return warp.fail(
            Kind::Misuse, warp.site(lane, at),
            fmt::format("an mbarrier counts from 1 to {} arrivals, not {}", kMaxCount, expected));
      }
      if (warp.checker != nullptr) warp.checker->initialise(warp, lanes, at, valid);
      warp.cluster->mbarrier_at(at) = {
          .address = at, .valid = valid, .expected = expected, .pending = expected};
      return std::nullopt;
    };
    warp.cluster->signal();
    return for_each_address(warp, address, one).value_or(Step::Next);
  });
}

/// `arrive`, `arrive_drop`, `expect_tx` and `complete_tx`.
struct Arrival {
  Address address;
  Reg count;
  Reg bytes;
  s64 bytes_sign = 1;
  std::optional<Reg> state;
  bool drops = false;
  bool must_not_complete = false;
  Semantics semantics;

  Step operator()(Warp& warp) const {
    if (const auto step = await_all(warp, address)) return *step;
    return for_each_address(warp, address,
                            [&](u64 at, LaneMask lanes) { return apply(warp, at, lanes); })
        .value_or(Step::Next);
  }

  std::optional<Step> apply(Warp& warp, u64 at, LaneMask lanes) const {
    MBarrier& barrier = use_mbarrier(warp, lanes, at);
    if (warp.checker != nullptr) {
      if (warp.get(count) == 0 && bytes_sign * warp.get(bytes, first_lane(lanes)) > 0)
        barrier.phases.extend(warp, attendance(warp, lanes, barrier));
      warp.checker->order.send(warp, lanes, barrier.gathered, semantics);
      if (rank_of(at) != warp.block->rank && semantics.scope == Scope::Block &&
          warp.get(count) != 0) {
        warp.report(
            Rule::ArrivalScope, warp.site(first_lane(lanes), at),
            "an arrival at another block's mbarrier has only .cta scope, and needs .cluster");
      }
    }
    std::optional<u32> joined;
    for (const u32 lane : Each(lanes)) {
      const u32 arrivals = warp.get(count, lane);
      const s64 more_bytes = bytes_sign * warp.get(bytes, lane);
      const u32 phase = barrier.phase;
      if (arrivals > barrier.pending)
        return too_many_arrivals(warp, warp.site(lane, at), barrier, arrivals);
      if (std::abs(barrier.pending_bytes + more_bytes) > kMaxCount) {
        return warp.fail(Kind::Misuse, warp.site(lane, at),
                         fmt::format("an mbarrier counts at most {} bytes", kMaxCount));
      }
      if (warp.checker != nullptr && arrivals != 0 && std::exchange(joined, phase) != phase) {
        barrier.phases.arrive(warp, warp.site(lane, at),
                              Phases::seen_from(warp, lanes & ~(lane_bit(lane) - 1)),
                              more_bytes > 0);
      }
      if (drops) barrier.expected -= std::min(arrivals, barrier.expected);
      if (state) warp.set(*state, lane, state_of(barrier, must_not_complete));
      warp.cluster->arrive(barrier, arrivals, more_bytes);
      if (must_not_complete && barrier.phase != phase) {
        return warp.fail(Kind::Misuse, warp.site(lane, at),
                         "an arrival with .noComplete completes the phase");
      }
    }
    return std::nullopt;
  }
};

void arrive(Decoder& d, std::string_view operation) {
  Arrival arrival{.count = d.constant(0), .bytes = d.constant(0)};
  const bool arrives = operation.starts_with("arrive");
  const bool counts_bytes = !arrives || d.take("expect_tx");
  arrival.drops = operation == "arrive_drop";
  arrival.must_not_complete = d.take("noComplete");
  arrival.semantics = {d.choose("release relaxed") != "relaxed" && arrives, decode_scope(d)};
  if (operation == "complete_tx") arrival.bytes_sign = -1;
  if (arrives) arrival.state = d.destination("b64");
  arrival.address = d.address(d.window("shared shared::cta shared::cluster"));
  if (counts_bytes) arrival.bytes = d.source("u32");
  if (d.has_operand() && !arrival.must_not_complete) d.needs(Feature::MbarrierTransactions);
  if (arrives) arrival.count = d.has_operand() && !counts_bytes ? d.source("u32") : d.constant(1);
  d.emit(arrival);
}

/// `test_wait` and `try_wait`. The first failure is returned, since the kernel may have something
/// else to do. A second with nothing in between is a loop, and is held until something happens.
struct Wait {
  Reg done;
  Address address;
  Reg phase;
  Semantics semantics;
  bool by_parity = false;

  Step operator()(Warp& warp) const {
    LaneMask passed = 0;
    MBarrier* wanted = nullptr;
    const auto test = [&](u64 at, LaneMask lanes) -> std::optional<Step> {
      if (const auto step = await_mbarrier(warp, first_lane(lanes), own_window(address), at))
        return step;
      MBarrier& barrier = warp.cluster->mbarrier_at(at);
      Row is_past;
      const Row& asked = *warp[phase];
      for (u32 lane = 0, current = barrier.phase; lane < kLanes; ++lane)
        is_past[lane] = -((asked[lane] ^ current) & 1);
      const LaneMask through = true_lanes(is_past) & lanes;
      if (through != lanes) (wanted = &barrier)->wanted = true;
      if (through != 0 && warp.checker != nullptr) observe(warp, through, barrier);
      passed |= through;
      return std::nullopt;
    };
    if (const auto step = for_each_address(warp, address, test)) return *step;
    warp.write(done, predicate_of(passed));
    if (wanted == nullptr || !is_retry(warp)) return Step::Next;
    const auto why = [&] {
      return fmt::format("waits for phase {} of {}, with {}", wanted->phase,
                         describe(warp, wanted->address), shortfall(*wanted));
    };
    return warp.hold(warp.active & ~passed, why, wanted->address);
  }

  void observe(Warp& warp, LaneMask lanes, MBarrier& barrier) const {
    use_mbarrier(warp, lanes, barrier.address);
    const Attendance wait = attendance(warp, lanes, barrier);
    barrier.phases.observe(warp, wait, by_parity);
    warp.hollow_wait = barrier.phase == 0 ? std::optional(wait.site) : std::nullopt;
    warp.checker->order.receive(warp, lanes, barrier.completed, semantics);
  }

  static bool is_retry(Warp& warp) {
    if (std::exchange(warp.failed_waits_at, warp.cluster->events) != warp.cluster->events)
      warp.failed_waits.clear();
    if (std::ranges::count(warp.failed_waits, warp.pc) != 0) return true;
    warp.failed_waits.push_back(warp.pc);
    return false;
  }
};

void wait(Decoder& d, std::string_view operation) {
  const bool by_parity = d.take("parity");
  const Semantics semantics{d.choose("acquire relaxed") != "relaxed", decode_scope(d)};
  d.emit(Wait{d.destination("pred"), own_address(d), d.source(by_parity ? "u32" : "b64"), semantics,
              by_parity});
  if (operation == "try_wait" && d.has_operand()) d.operand();
}

void pending_count(Decoder& d) {
  const Reg out = d.destination("u32");
  d.emit([out, state = d.source("b64")](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      const u32 count = warp.get(state.word(1), lane);
      if (count == 0 || count > kMaxCount) {
        return warp.fail(Kind::Misuse, warp.site(lane),
                         "mbarrier.pending_count needs the result of an arrival with .noComplete");
      }
      warp.set(out, lane, count);
    }
    return Step::Next;
  });
}

void mbarrier(Decoder& d) {
  const std::string_view operation = d.require(
      "init inval arrive arrive_drop expect_tx complete_tx test_wait try_wait pending_count");
  d.require("b64");
  if (operation == "pending_count") return pending_count(d);
  if (operation == "init" || operation == "inval") return initialise(d, operation == "init");
  operation.ends_with("wait") ? wait(d, operation) : arrive(d, operation);
}

}  // namespace

std::optional<Step> await_mbarrier(Warp& warp, u32 lane, Window window, u64 address) {
  if (window == Window::Generic) window = Window::SharedCluster;
  if (locate(warp, lane, window, address, {MBarrier::kBytes, MBarrier::kBytes}) == nullptr)
    return Step::Fault;
  if (warp.cluster->mbarrier_at(address).valid) return std::nullopt;
  if (rank_of(address) == warp.block->rank) {
    return warp.fail(Kind::Misuse, warp.site(lane, address),
                     fmt::format("{} is used before it is initialised", describe(warp, address)));
  }
  // Kernels that work on cards assume that a peer block has initialised its barrier by now. So wait
  // for it here, and let the checker warn.
  const auto why = [&] {
    return fmt::format("uses {}, which is never initialised", describe(warp, address));
  };
  return warp.hold(warp.active, why, address);
}

MBarrier& use_mbarrier(Warp& warp, LaneMask lanes, u64 address) {
  MBarrier& barrier = warp.cluster->mbarrier_at(address);
  if (warp.checker != nullptr) warp.checker->use(warp, lanes, barrier);
  return barrier;
}

Stamp deliver(Warp& warp, const Delivery& delivery, std::function<void()> write) {
  MBarrier& barrier = use_mbarrier(warp, warp.active, delivery.barrier);
  Stamp stamp;
  if (Checker* checker = warp.checker) {
    barrier.phases.deliver(Phases::seen_from(warp, warp.active));
    stamp = checker->order.deliver(warp, barrier.address, barrier.gathered);
    Touch touch{
        {&warp, 1}, warp.active, stamp, delivery.use, /*updates=*/delivery.use.strong_bytes != 0};
    checker->touch(touch, delivery.address, delivery.bytes);
  }
  auto land = [&warp, &barrier, write = std::move(write), bytes = delivery.counted_bytes,
               phase = barrier.phase, site = warp.site(first_lane(warp.active), barrier.address)] {
    write();
    if (barrier.phase == phase) return warp.cluster->arrive(barrier, 0, -s64{bytes});
    warp.fail(Kind::Misuse, site,
              fmt::format("phase {} of the mbarrier completed without this copy's {} bytes, "
                          "which it did not expect",
                          phase, bytes));
  };
  warp.cluster->signals.push_back({&barrier, nullptr, std::move(land)});
  return stamp;
}

void arrive_after(Warp& warp, MBarrier& barrier, u32 count, Work work, bool raises_count) {
  if (raises_count) barrier.pending += count;
  if (raises_count && warp.checker != nullptr)
    barrier.phases.extend(warp, attendance(warp, warp.active, barrier));
  Queue& queue = warp.queue(work);
  const Ticket ticket = queue.issued();
  const auto known = warp.checker == nullptr
                         ? nullptr
                         : std::make_shared<Mailbox>(
                               warp.checker->order.after_work(warp, work, ticket, barrier.address));
  auto land = [=, &warp, &barrier, &queue,
               site = warp.site(first_lane(warp.active), barrier.address)] {
    queue.perform_through(ticket);
    if (known != nullptr) barrier.gathered.join(*known);
    for (u32 arrival = 0; arrival < count; ++arrival) {
      if (barrier.pending == 0) return static_cast<void>(too_many_arrivals(warp, site, barrier, 1));
      if (known != nullptr && !raises_count) {
        barrier.phases.arrive(warp, site, [&](const Moment& moment) {
          return known->sent[Sense::Ordered].misses(moment);
        });
      }
      warp.cluster->arrive(barrier, 1, 0);
    }
  };
  warp.cluster->signals.push_back({&barrier, &queue, std::move(land)});
}

std::span<const Family> mbarrier_families() {
  static constexpr Family kFamilies[] = {{"mbarrier", mbarrier}};
  return kFamilies;
}

}  // namespace flatir::sim
