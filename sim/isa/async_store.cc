#include <flatir/sim/isa/mbarrier.h>
#include <flatir/sim/isa/reduction.h>

#include <array>
#include <cstring>

// `st.async` and `red.async`: registers go to a block's shared memory, and then its mbarrier counts
// the bytes.
namespace flatir::sim {
namespace {

struct AsyncStore {
  Address to;
  std::vector<Reg> words;
  Address barrier;
  std::optional<Reduction> reduction;

  Step operator()(Warp& warp) const {
    if (warp.cluster->blocks.size() == 1)
      return warp.fail(Kind::Misuse, "an asynchronous store needs a cluster of several blocks");
    const LaneMask lanes = warp.active;
    for (const u32 lane : Each(lanes)) {
      if (const auto step = await_mbarrier(warp, lane, barrier.window, barrier.of(warp, lane)))
        return *step;
    }
    for (const u32 lane : Each(lanes)) {
      warp.active = lane_bit(lane);
      if (issue(warp, lane) == Step::Fault) return Step::Fault;
    }
    return Step::Next;
  }

  Step issue(Warp& warp, u32 lane) const {
    const auto bytes = static_cast<u32>(4 * words.size());
    const u64 address = to.of(warp, lane);
    const u64 signalled = barrier.of(warp, lane);
    std::byte* const target =
        locate(warp, lane, Window::SharedCluster, address, {bytes, bytes, true});
    if (target == nullptr) return Step::Fault;
    if (rank_of(address) != rank_of(signalled)) {
      return warp.fail(Kind::Misuse,
                       "a store to the block of rank {} cannot signal an mbarrier in rank {}",
                       rank_of(address), rank_of(signalled));
    }
    std::array<u32, 4> value{};
    for (std::size_t at = 0; at < words.size(); ++at) value[at] = warp.get(words[at], lane);
    const Use use{.writes = true,
                  .scope = Scope::Cluster,
                  .strong_bytes = static_cast<u8>(reduction ? bytes : 0)};
    deliver(warp, {signalled, address, bytes, use}, [=, this] {
      if (reduction) {
        reduction->update(target, value[0] | u64{value[1]} << 32);
      } else {
        std::memcpy(target, value.data(), bytes);
      }
    });
    return Step::Next;
  }
};

}  // namespace

void decode_async_store(Decoder& d) {
  AsyncStore store;
  const bool reduces = d.mnemonic() == "red";
  if (reduces) {
    d.require("relaxed");
    d.require("cluster");
  } else {
    d.ignore("weak cluster");
  }
  d.require("mbarrier::complete_tx::bytes");
  const Window window = d.window("shared::cluster");
  const Type type = d.type(reduces ? "u32 s32 b32 u64" : "b32 u32 s32 f32 b64 u64 s64 f64");
  const std::string_view vector = reduces ? "" : d.choose(type.bits == 32 ? "v2 v4" : "v2");
  if (reduces) {
    const std::string_view operation = d.require("add min max inc dec and or xor");
    store.reduction = Reduction::of(operation, type);
    const bool fits = is_among(operation, "and or xor") ? type.name == "b32"
                                                        : type.bits == 32 || operation == "add";
    if (!store.reduction || !fits) d.reject("the operation does not take this type");
  }
  store.to = d.address(window);
  store.words = words_of(d.sources(type, vector.empty() ? 1 : vector == "v2" ? 2 : 4));
  store.barrier = d.address(window);
  d.emit(std::move(store));
}

}  // namespace flatir::sim
