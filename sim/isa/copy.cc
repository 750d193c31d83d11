#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/bulk_copy.h>
#include <flatir/sim/isa/mbarrier.h>
#include <flatir/sim/machine/simd.h>

#include <bit>
#include <cstring>

// `cp.async`, which copies a few bytes for each thread.
namespace flatir::sim {
namespace {

struct Copy {
  Address to;
  Address from;
  u32 bytes = 0;
  /// How many bytes are read, or a predicate that none are. Zeros fill the rest.
  Reg limit;
  bool limit_is_predicate = false;

  /// How many bytes each lane reads, and which lanes read all and any.
  struct Sizes {
    PerLane<u8> of;
    LaneMask whole;
    LaneMask nonzero;
  };

  [[nodiscard]] Sizes sizes_in(const Warp& warp) const {
    Row sizes = *warp[limit];
    if (limit_is_predicate) {
      for (u32& size : sizes) size = size != 0 ? 0 : bytes;
    }
    Sizes result{};
    Row is_whole;
    Row is_nonzero;
    for (u32 lane = 0; lane < kLanes; ++lane) {
      result.of[lane] = static_cast<u8>(sizes[lane]);
      is_whole[lane] = sizes[lane] == bytes ? ~0U : 0U;
      is_nonzero[lane] = sizes[lane] != 0 ? ~0U : 0U;
    }
    result.whole = true_lanes(is_whole);
    result.nonzero = true_lanes(is_nonzero);
    return result;
  }

  Step operator()(Warp& warp) const {
    Places target;
    Places source;
    if (!locate(warp, warp.active, to, bytes, true, target)) return Step::Fault;
    const Sizes sizes = vectorized([&] { return sizes_in(warp); });
    const LaneMask whole = sizes.whole & warp.active;
    const LaneMask partial = sizes.nonzero & warp.active & ~whole;
    for (const u32 lane : Each(partial)) {
      if (const u32 size = warp.get(limit, lane); size > bytes)
        return warp.fail(Kind::Misuse, "cp.async reads {} bytes to copy {}", size, bytes);
    }
    if (!locate(warp, whole, from, bytes, false, source)) return Step::Fault;
    for (const u32 lane : Each(partial)) {
      source.address[lane] = from.of(warp, lane);
      source.data[lane] =
          locate(warp, lane, from.window, source.address[lane], {sizes.of[lane], bytes});
      if (source.data[lane] == nullptr) return Step::Fault;
      count_range(warp, source.address[lane], sizes.of[lane], false);
    }
    count_access(warp, whole, source.address, bytes, false);
    count_access(warp, warp.active, target.address, bytes, true);

    // The copy is put off, which gives the host's caches time to fetch its source.
    for (const u32 lane : Each(whole & 0x11111111)) __builtin_prefetch(source.data[lane], 0, 2);
    const Ticket ticket =
        warp.queue(Work::Copy)
            .push([sizes = sizes.of, size = bytes, lanes = warp.active,
                   plain = bytes == 16 ? whole : 0, into = target.data, out_of = source.data] {
              for_lanes(plain, [&](u32 lane) { std::memcpy(into[lane], out_of[lane], 16); });
              for (const u32 lane : Each(lanes & ~plain)) {
                std::memset(into[lane], 0, size);
                if (sizes[lane] != 0) std::memcpy(into[lane], out_of[lane], sizes[lane]);
              }
            });
    if (Checker* checker = warp.checker) {
      const auto check = [&, stamp = checker->order.queued(warp, Work::Copy, ticket)](
                             LaneMask lanes, bool writes, u32 size) {
        Touch touch{{&warp, 1}, lanes, stamp, {.writes = writes}};
        checker->touch_lanes(touch, (writes ? target : source).address, size);
      };
      check(whole, false, bytes);
      for (const u32 lane : Each(partial)) check(lane_bit(lane), false, sizes.of[lane]);
      check(warp.active, true, bytes);
    }
    return Step::Next;
  }
};

void copy(Decoder& d) {
  const bool bypasses_l1 = d.require("ca cg") == "cg";
  d.require("shared shared::cta");
  d.require("global");
  d.ignore("L2::64B L2::128B L2::256B");
  const std::size_t policies = d.take("L2::cache_hint") ? 1 : 0;
  Copy copy{d.address(Window::Shared), d.address(Window::Global), static_cast<u32>(d.immediate())};
  if (copy.bytes != 16 && (bypasses_l1 || (copy.bytes != 4 && copy.bytes != 8))) {
    d.reject("it copies 4, 8 or 16 bytes, and 16 with .cg");
  }
  copy.limit = d.constant(copy.bytes);
  if (d.operands_left() > policies) {
    const auto symbol = d.frame.symbol(d.scope, d.peek().terms[0].name);
    copy.limit_is_predicate = symbol && symbol->is_predicate;
    copy.limit = d.source("u32");
  }
  if (policies != 0) d.operand();
  d.emit(copy);
}

void arrive_when_copied(Decoder& d) {
  d.require("arrive");
  d.require("b64");
  const bool raises_count = !d.take("noinc");
  d.emit([=, address = d.address(d.window("shared shared::cta"))](Warp& warp) {
    if (!warp.is_uniform(address.base)) {
      return warp.fail(Kind::Unsupported,
                       "a different mbarrier for each lane is not modelled here");
    }
    const u64 at = address.of(warp, first_lane(warp.active));
    if (const auto step = await_mbarrier(warp, first_lane(warp.active), Window::Shared, at))
      return *step;
    MBarrier& barrier = use_mbarrier(warp, warp.active, at);
    const auto count = static_cast<u32>(std::popcount(warp.active));
    arrive_after(warp, barrier, count, Work::Copy, raises_count);
    return Step::Next;
  });
}

void asynchronous_copy(Decoder& d) {
  d.require("async");
  if (d.take("bulk")) return decode_bulk_copy(d);
  if (d.take("mbarrier")) return arrive_when_copied(d);
  const std::string_view control = d.choose("commit_group wait_group wait_all");
  if (control.empty()) return copy(d);
  const bool commits = control != "wait_group";
  const bool waits = control != "commit_group";
  d.emit([=, left = commits ? 0 : static_cast<u64>(d.immediate())](Warp& warp) {
    Queue& queue = warp.queue(Work::Copy);
    if (commits) queue.commit(warp.active);
    if (waits) warp.finish_wait(Work::Copy, queue.wait(warp.active, left));
    return Step::Next;
  });
}

}  // namespace

std::span<const Family> copy_families() {
  static constexpr Family kFamilies[] = {{"cp", asynchronous_copy}};
  return kFamilies;
}

}  // namespace flatir::sim
