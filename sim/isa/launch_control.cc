#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/isa/mbarrier.h>

#include <array>
#include <cstring>

// `clusterlaunchcontrol`: a cluster cancels one that has not started, and does its work.
namespace flatir::sim {
namespace {

/// The 16 opaque bytes: the position of the cancelled cluster's first block, and then a verdict.
using Response = std::array<u32, 4>;
constexpr u32 kVerdict = 3;
constexpr u32 kCancelled = 0x454B4154;
/// The position is undefined, so it is poison.
constexpr Response kNotCancelled{~0U, ~0U, ~0U, 0};

Response cancel_another(Cluster& cluster) {
  const std::optional<u64> index = cluster.cancel_another();
  if (!index) return kNotCancelled;
  const Dim3 first = cluster.launch.block_at(*index, 0);
  return {first.x, first.y, first.z, kCancelled};
}

struct CancelRequest {
  Address response;
  Address barrier;
  bool multicasts = false;

  Step operator()(Warp& warp) const {
    if (warp.block->saw_failed_cancel) {
      return warp.fail(Kind::Misuse,
                       "the block asks to cancel a cluster after it has seen a request fail");
    }
    const LaneMask lanes = warp.active;
    for (const u32 lane : Each(lanes)) {
      if (const auto step = await_barriers(warp, lane)) return *step;
    }
    for (const u32 lane : Each(lanes)) {
      warp.active = lane_bit(lane);
      const Response answer = cancel_another(*warp.cluster);
      const u32 offset = offset_of(response.of(warp, lane));
      for (const u32 rank : Each(targets(warp))) {
        deliver(warp,
                {.barrier = barrier_in(rank, warp, lane),
                 .address = shared_address(rank, offset),
                 .bytes = sizeof answer,
                 .use = {.writes = true, .async_proxy = true}},
                [answer, to = &warp.cluster->blocks[rank].shared[offset]] {
                  std::memcpy(to, answer.data(), sizeof answer);
                });
      }
    }
    return Step::Next;
  }

  /// A bit for the rank of each block that gets the response.
  [[nodiscard]] u32 targets(const Warp& warp) const {
    return multicasts ? (1U << warp.cluster->blocks.size()) - 1 : 1U << warp.block->rank;
  }

  [[nodiscard]] u64 barrier_in(u32 rank, const Warp& warp, u32 lane) const {
    return shared_address(rank, offset_of(barrier.of(warp, lane)));
  }

  std::optional<Step> await_barriers(Warp& warp, u32 lane) const {
    constexpr Extent kResponse{sizeof(Response), sizeof(Response), true};
    if (locate(warp, lane, Window::Shared, response.of(warp, lane), kResponse) == nullptr)
      return Step::Fault;
    if (const auto step = await_mbarrier(warp, lane, Window::Shared, barrier.of(warp, lane)))
      return step;
    for (const u32 rank : Each(targets(warp))) {
      if (const auto step =
              await_mbarrier(warp, lane, Window::SharedCluster, barrier_in(rank, warp, lane)))
        return step;
    }
    return std::nullopt;
  }
};

void try_cancel(Decoder& d) {
  d.require("async");
  d.require("mbarrier::complete_tx::bytes");
  const Window window = d.window("shared::cta");
  d.emit(CancelRequest{d.address(window), d.address(window), d.take("multicast::cluster::all")});
  d.frame.assembly.kernel.cancels_clusters = true;
}

void query_cancel(Decoder& d) {
  const std::string_view question = d.require(
      "is_canceled get_first_ctaid get_first_ctaid::x get_first_ctaid::y get_first_ctaid::z");
  if (question == "is_canceled") {
    const Reg out = d.destination(d.type("pred"));
    d.emit([out, verdict = d.source("b128").word(kVerdict)](Warp& warp) {
      for (const u32 lane : Each(warp.active)) {
        const bool cancelled = warp.get(verdict, lane) == kCancelled;
        warp.block->saw_failed_cancel |= warp.get(verdict, lane) == kNotCancelled[kVerdict];
        warp.set(out, lane, cancelled);
      }
      return Step::Next;
    });
  } else if (question == "get_first_ctaid") {
    d.require("v4");
    const std::vector<Reg> out = d.destinations(d.type("b32"), 4);
    d.copy(out, {d.source("b128")});
  } else {
    const Reg out = d.destination(d.type("b32"));
    d.copy({out}, {d.source("b128").word(static_cast<u32>(question.back() - 'x'))});
  }
}

void launch_control(Decoder& d) {
  d.require("b128");
  d.require("try_cancel query_cancel") == "try_cancel" ? try_cancel(d) : query_cancel(d);
}

}  // namespace

std::span<const Family> launch_control_families() {
  static constexpr Family kFamilies[] = {{"clusterlaunchcontrol", launch_control}};
  return kFamilies;
}

}  // namespace flatir::sim
