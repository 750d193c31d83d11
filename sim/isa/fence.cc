#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/decoder.h>

// `fence` and `membar`. Every store is visible at once here, so only the checker heeds them.
namespace flatir::sim {
namespace {

template <class Effect>
Instruction& emit_fence(Decoder& d, Effect effect) {
  return d.emit([effect](Warp& warp) {
    if (warp.checker != nullptr) effect(warp.checker->order, warp);
    return Step::Next;
  });
}

void proxy_fence(Decoder& d) {
  const std::string_view kind = d.require("async async::generic alias tensormap::generic");
  const bool acquires = kind != "async" && d.take("acquire");
  if (kind != "async") d.ignore("release cta cluster gpu sys");
  while (!kind.starts_with("async") && d.has_operand()) d.operand();
  // No memory has two addresses here.
  if (kind == "alias") return d.emit_nothing();
  if (kind == "tensormap::generic") {
    emit_fence(d, [acquires](Order& order, const Warp& warp) {
      acquires ? order.promote(warp, senses(Sense::MapReleased), Sense::MapAcquired)
               : order.promote(warp, kCausal, Sense::MapReleased);
    });
    return;
  }
  const std::string_view space = kind == "async" ? d.choose("global shared::cta shared::cluster")
                                                 : d.take_prefixed("sync_restrict::");
  emit_fence(d, [shared = space != "global", global = !space.starts_with("shared")](
                    Order& order, const Warp& warp) {
    if (shared) order.promote(warp, kCausal | senses(Sense::SharedOnly), Sense::SharedProxied);
    if (global) order.promote(warp, kCausal, Sense::GlobalProxied);
  });
}

void fence(Decoder& d) {
  if (d.take("proxy")) return proxy_fence(d);
  const std::string_view semantics = d.choose("sc acq_rel acquire release");
  using enum Fence::Restriction;
  const Fence fence{
      .acquires = semantics != "release",
      .releases = semantics != "acquire",
      .is_sequential = semantics == "sc" || d.mnemonic() == "membar",
      .scope = scope_named(d.require("cta cluster gpu sys gl")),
      .restriction = d.take("mbarrier_init")                                               ? Inits
                     : d.take("sync_restrict::shared::cta sync_restrict::shared::cluster") ? Shared
                                                                                           : None};
  Instruction& made =
      emit_fence(d, [fence](Order& order, const Warp& warp) { order.fence(warp, fence); });
  made.fence = fence;
  made.communicates = fence.is_sequential && fence.scope == Scope::Device;
}

}  // namespace

std::span<const Family> fence_families() {
  static constexpr Family kFamilies[] = {{"fence membar", fence}};
  return kFamilies;
}

}  // namespace flatir::sim
