#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/mbarrier.h>
#include <flatir/sim/isa/tcgen05.h>

namespace flatir::sim {
namespace {

void commit(Decoder& d) {
  decode_cta_group(d);
  d.require("mbarrier::arrive::one");
  d.require("b64");
  const Address address = d.address(d.window("shared::cluster"));
  const std::optional<Reg> multicast =
      d.take("multicast::cluster") ? std::optional(d.source("b16")) : std::nullopt;
  d.emit([=](Warp& warp) {
    std::vector<std::pair<u32, u64>> arrivals;
    for (const u32 lane : Each(warp.active)) {
      const u64 named = address.of(warp, lane);
      if (!multicast) arrivals.emplace_back(lane, named);
      for (const u32 rank : Each(multicast ? warp.get<u16>(*multicast, lane) : 0)) {
        arrivals.emplace_back(lane, shared_address(rank, offset_of(named)));
      }
    }
    for (const auto& [lane, at] : arrivals) {
      if (const auto step = await_mbarrier(warp, lane, address.window, at)) return *step;
    }
    for (const auto& [lane, at] : arrivals) {
      warp.active = lane_bit(lane);
      arrive_after(warp, use_mbarrier(warp, warp.active, at), 1, Work::TensorMma);
    }
    return Step::Next;
  });
}

void wait(Decoder& d, Work work) {
  d.require("sync");
  d.require("aligned");
  d.emit([work](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    warp.finish_wait(work, warp.queue(work).wait_for_all());
    return Step::Next;
  });
}

void tcgen05(Decoder& d) {
  const std::string_view operation = d.require(
      "mma cp commit ld st wait::ld wait::st alloc dealloc relinquish_alloc_permit "
      "fence::before_thread_sync "
      "fence::after_thread_sync");
  if (operation == "mma") return decode_tensor_multiply(d);
  if (operation == "cp") return decode_tensor_copy(d);
  if (operation == "commit") return commit(d);
  if (operation == "ld" || operation == "st") return decode_tensor_transfer(d, operation == "st");
  if (operation.starts_with("wait"))
    return wait(d, operation == "wait::ld" ? Work::TensorLoad : Work::TensorStore);
  if (!operation.starts_with("fence")) return decode_tensor_allocation(d, operation);
  d.emit([is_before = operation == "fence::before_thread_sync"](Warp& warp) {
    if (is_before) warp.fenced_products = warp.queue(Work::TensorMma).issued();
    if (Checker* checker = warp.checker)
      is_before
          ? checker->order.fence_before_thread_sync(warp, warp.fenced_products)
          : checker->order.promote(warp, senses(Sense::TensorReleased), Sense::TensorAcquired);
    return Step::Next;
  });
}

}  // namespace

std::span<Block> blocks_of_group(const Warp& warp, u32 blocks) {
  if (warp.cluster->blocks.size() % blocks == 0)
    return std::span(warp.cluster->blocks).subspan(warp.block->rank & ~(blocks - 1), blocks);
  warp.fail(Kind::Misuse, ".cta_group::2 needs a cluster of pairs of blocks");
  return {};
}

std::optional<TensorPlace> locate_tensor(Warp& warp, std::span<const Block> blocks, u32 address,
                                         u32 columns) {
  std::optional<TensorPlace> place;
  for (const Block& block : blocks) {
    place = locate_tensor(warp, block, address, columns);
    if (!place) break;
  }
  return place;
}

void follow_fenced_work(Warp& warp) {
  for (Warp& other : warp.cluster->warps) {
    Queue& theirs = other.queue(Work::TensorMma);
    if (&other == &warp || other.fenced_products <= theirs.performed()) continue;
    warp.queue(Work::TensorMma).push([&theirs, ticket = other.fenced_products] {
      theirs.perform_through(ticket);
    });
  }
}

std::span<const Family> tcgen05_families() {
  static constexpr Family kFamilies[] = {{"tcgen05", tcgen05}};
  return kFamilies;
}

}  // namespace flatir::sim
