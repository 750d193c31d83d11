#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/reduction.h>
#include <flatir/sim/machine/cluster.h>

#include <cstring>

namespace flatir::sim {
namespace {

constexpr std::string_view kSpaces =
    "global const local shared shared::cta shared::cluster param param::entry param::func";
constexpr std::string_view kMovedTypes =
    "b32 b8 b16 b64 b128 u8 u16 u32 u64 s8 s16 s32 s64 f32 f64";
constexpr std::string_view kCacheHints =
    "ca cg cs lu cv wb wt nc L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
    "L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B";

/// What the modifiers of `ld`, `st`, `atom` and `red` have in common.
struct Addressing {
  explicit Addressing(Decoder& d)
      : semantics(d.choose("weak volatile relaxed acquire release acq_rel")),
        window(d.window(kSpaces)),
        has_policy(d.take("L2::cache_hint")) {
    d.ignore("cta cluster gpu sys");
    d.ignore(kCacheHints);
    const std::string_view vector = d.choose("v2 v4 v8");
    if (!vector.empty()) count = static_cast<u32>(vector[1] - '0');
  }

  [[nodiscard]] bool is_strong() const { return !semantics.empty() && semantics != "weak"; }
  [[nodiscard]] Strength strength_of(std::string_view ordering) const {
    return is_among(semantics, ordering) ? Strength::Ordering : Strength::Relaxed;
  }
  void finish(Decoder& d, Instruction& access, bool strong, u32 bytes) const {
    if (has_policy) d.operand();
    if (bytes > 16) d.needs(Feature::WideAccess);
    if (bytes > 32) d.reject("an access is at most 32 bytes wide");
    access.communicates = strong && (window == Window::Generic || window == Window::Global);
  }

  std::string_view semantics;
  Window window;
  bool has_policy;
  u32 count = 1;
};

template <class T>
void gather_words(Warp& warp, const Places& places, const std::vector<Reg>& out) {
  for (std::size_t at = 0; at < out.size(); ++at) {
    Row& row = *warp[out[at]];
    for_lanes(warp.active, [&](u32 lane) {
      T value;
      std::memcpy(&value, places.data[lane] + at * sizeof(T), sizeof(T));
      row[lane] = static_cast<u32>(s64{value});
    });
  }
}

template <class T>
void scatter_words(Warp& warp, const Places& places, const std::vector<Reg>& in) {
  for (std::size_t at = 0; at < in.size(); ++at) {
    const Row& row = *warp[in[at]];
    for_lanes(warp.active, [&](u32 lane) {
      const auto value = static_cast<T>(row[lane]);
      std::memcpy(places.data[lane] + at * sizeof(T), &value, sizeof(T));
    });
  }
}

/// The active lanes whose stored value is what memory now holds.
template <class T>
LaneMask agreeing_lanes(const Warp& warp, const Places& places, const std::vector<Reg>& in) {
  LaneMask lanes = warp.active;
  for (const u32 lane : Each(warp.active)) {
    for (std::size_t at = 0; at < in.size(); ++at) {
      T held;
      std::memcpy(&held, places.data[lane] + at * sizeof(T), sizeof(T));
      if (held != warp.get<T>(in[at], lane)) lanes &= ~lane_bit(lane);
    }
  }
  return lanes;
}

void poll(Warp& warp, const Places& places, Reg seen) {
  u64 digest = 0;
  for (const u32 lane : Each(warp.active)) {
    digest =
        (digest + places.address[lane] + (u64{warp.get(seen, lane)} << 20)) * 0x9E3779B97F4A7C15;
  }
  warp.poll(digest);
}

/// Of clusters that trap, only the first may leave its report in memory, as if they ran in order.
bool may_write(Warp& warp) {
  return !warp.instruction().doomed || !warp.cluster->await_turn || warp.cluster->await_turn();
}

Step abandon(Warp& warp) { return warp.fail(Kind::Trap, "an earlier block has failed"); }

/// A kernel parameter by name is the same for the whole launch, so its words are presets.
void load_parameter(Decoder& d, const Address& from, const std::vector<Reg>& out) {
  std::vector<Reg> words;
  while (words.size() < out.size()) {
    const std::optional<Reg> word =
        d.frame.assembly.parameter_word(from.base, from.offset + 4 * words.size());
    if (!word) return d.reject("it reads outside the parameters, or is misaligned");
    words.push_back(*word);
  }
  d.copy(out, words);
}

struct ByteRun {
  u32 offset;
  u32 bytes;
};

/// The parts of a load that the kernel uses. A compiler widens a load of three elements to one of
/// four and says so in a mask, since the spare element may be anything.
std::vector<ByteRun> used_parts(u64 mask, u32 bytes) {
  std::vector<ByteRun> runs;
  for (u32 at = 0; at < bytes && at < 64; ++at) {
    if ((mask >> at & 1) == 0) continue;
    if (runs.empty() || runs.back().offset + runs.back().bytes != at) runs.push_back({at, 0});
    ++runs.back().bytes;
  }
  return runs;
}

void load(Decoder& d) {
  const Addressing form(d);
  const Type type = d.type(kMovedTypes);
  const std::vector<Reg> out = d.destinations(type, form.count, true);
  const Address from = d.address(form.window);
  std::vector<Reg> words = out;
  for (Reg& reg : words) reg.rows = type.rows();
  words = words_of(words);
  const u32 bytes = type.bits / 8 * form.count;
  const std::vector<ByteRun> used = used_parts(d.used_bytes(), bytes);

  if (from.window == Window::Parameter && from.base.row < 0 && type.bits >= 32) {
    load_parameter(d, from, words);
  } else {
    const auto gather = type.bits >= 32 ? gather_words<u32>
                        : type.bits == 16
                            ? (type.is_signed() ? gather_words<s16> : gather_words<u16>)
                            : (type.is_signed() ? gather_words<s8> : gather_words<u8>);
    const bool strong = form.is_strong();
    const Strength strength = form.strength_of("acquire");
    Instruction& access = d.emit([=](Warp& warp) {
      Places places;
      if (!locate(warp, warp.active, from, bytes, false, places)) return Step::Fault;
      gather(warp, places, words);
      if (strong) poll(warp, places, words[0]);
      count_access(warp, warp.active, places.address, bytes, false);
      if (Checker* checker = warp.checker) {
        if (strong) checker->order.strong_read(warp, places.address, strength);
        for (const auto [offset, length] : used) {
          PerLane<u64> starts = places.address;
          for (u64& start : starts) start += offset;
          checker->touch_lanes(checker->by(warp, warp.active, {.strong = strong}), starts, length);
        }
      }
      return Step::Next;
    });
    form.finish(d, access, strong, bytes);
  }
  for (const Reg reg : out) d.extend(reg, type);
}

void store(Decoder& d) {
  const Addressing form(d);
  const Type type = d.type(kMovedTypes);
  const Address to = d.address(form.window);
  const std::vector<Reg> words = words_of(d.sources(type, form.count));
  const u32 bytes = type.bits / 8 * form.count;
  const auto [scatter, agreeing] =
      type.bits >= 32   ? std::pair(&scatter_words<u32>, &agreeing_lanes<u32>)
      : type.bits == 16 ? std::pair(&scatter_words<u16>, &agreeing_lanes<u16>)
                        : std::pair(&scatter_words<u8>, &agreeing_lanes<u8>);
  const bool strong = form.is_strong();
  const Strength strength = form.strength_of("release");
  Instruction& access = d.emit([=](Warp& warp) {
    Places places;
    if (!locate(warp, warp.active, to, bytes, true, places)) return Step::Fault;
    if (!may_write(warp)) return abandon(warp);
    scatter(warp, places, words);
    count_access(warp, warp.active, places.address, bytes, true);
    if (Checker* checker = warp.checker; checker != nullptr && !warp.instruction().doomed) {
      checker->touch_lanes(checker->by(warp, warp.active, {.writes = true, .strong = strong}),
                           places.address, bytes, agreeing(warp, places, words));
      if (strong) checker->order.strong_write(warp, places.address, strength);
    }
    return Step::Next;
  });
  form.finish(d, access, strong, bytes);
}

/// `atom` and `red`. Lanes go in order.
void atomic(Decoder& d) {
  const Addressing form(d);
  const std::string_view operation = d.require("add min max and or xor inc dec exch cas");
  const bool keeps_subnormals = d.take("noftz");
  const Type type = d.type("b32 b16 b64 u32 s32 u64 s64 f32 f64 f16 bf16 f16x2 bf16x2");
  const std::optional<Reduction> reduction = Reduction::of(operation, type);
  if (!reduction) return d.reject("the operation does not take this type");
  const bool returns = d.mnemonic() == "atom";
  const std::vector<Reg> out = returns ? d.destinations(type, form.count) : std::vector<Reg>{};
  const Address at = d.address(form.window);
  const std::vector<Reg> operands = d.sources(type, form.count);
  const Reg second = operation == "cas" ? d.source(type) : operands[0];
  const u32 bytes = reduction->bytes() * form.count;
  const Strength acquiring = form.strength_of("acquire acq_rel");
  const Strength releasing = form.strength_of("release acq_rel");

  Instruction& access = d.emit([=, reduction = *reduction](Warp& warp) {
    Places places;
    if (!locate(warp, warp.active, at, bytes, true, places)) return Step::Fault;
    if (!may_write(warp)) return abandon(warp);
    for (const u32 lane : Each(warp.active)) {
      const bool flushes = !keeps_subnormals && space_of(places.address[lane]) == Space::Global;
      for (std::size_t element = 0; element < operands.size(); ++element) {
        const u64 old = reduction.update(places.data[lane] + element * reduction.bytes(),
                                         warp.get_bits(operands[element], lane),
                                         warp.get_bits(second, lane), flushes);
        if (returns) warp.set_bits(out[element], lane, old);
      }
    }
    if (returns) poll(warp, places, out[0]);
    count_access(warp, warp.active, places.address, bytes, true);
    if (Checker* checker = warp.checker; checker != nullptr && !warp.instruction().doomed) {
      if (returns) checker->order.strong_read(warp, places.address, acquiring);
      Touch touch = checker->by(warp, warp.active, {.writes = true, .strong = true});
      touch.updates = operation != "exch";
      checker->touch_lanes(touch, places.address, bytes);
      checker->order.strong_write(warp, places.address, releasing);
    }
    return Step::Next;
  });
  form.finish(d, access, true, bytes);
}

/// `st` and `red`. With `.async.release` they go to global memory and may finish at any time, so
/// they finish at once.
void write(Decoder& d) {
  if (d.take("async")) {
    if (!d.has("release")) return decode_async_store(d);
    d.needs(Feature::AsyncRelease);
  }
  d.mnemonic() == "st" ? store(d) : atomic(d);
}

/// What is discarded has no value any more, so it is overwritten with poison.
void discard(Decoder& d) {
  constexpr u32 kLine = 128;
  d.ignore("global");
  d.require("L2");
  const Address line = d.address(Window::Global);
  if (d.immediate() != kLine) d.reject("it discards 128 bytes");
  d.emit([line](Warp& warp) {
    Places places;
    if (!locate(warp, warp.active, line, kLine, true, places)) return Step::Fault;
    for (const u32 lane : Each(warp.active)) {
      std::memset(places.data[lane], kPoison, kLine);
      if (warp.checker == nullptr) continue;
      Touch touch = warp.checker->by(warp, lane_bit(lane), {.writes = true});
      warp.checker->touch(touch, places.address[lane], kLine);
    }
    return Step::Next;
  });
}

void fence(Decoder& d) {
  const auto emit = [&](auto effect) {
    d.emit([effect](Warp& warp) {
      if (warp.checker != nullptr) effect(warp.checker->order, warp);
      return Step::Next;
    });
  };
  if (d.take("proxy")) {
    const std::string_view kind = d.require("async async::generic alias tensormap::generic");
    if (kind != "async") d.ignore("acquire release cta cluster gpu sys");
    // Tensor maps are not cached here, and no memory has two addresses.
    if (!kind.starts_with("async")) {
      while (d.has_operand()) d.operand();
      return d.emit_nothing();
    }
    const std::string_view space = kind == "async" ? d.choose("global shared::cta shared::cluster")
                                                   : d.take_prefixed("sync_restrict::");
    emit([shared = space != "global", global = !space.starts_with("shared")](Order& order,
                                                                             const Warp& warp) {
      if (shared) order.proxy_fence(warp, &Knowledge::shared_proxied);
      if (global) order.proxy_fence(warp, &Knowledge::global_proxied);
    });
    return;
  }
  const std::string_view semantics = d.choose("sc acq_rel acquire release");
  d.require("cta cluster gpu sys gl");
  d.ignore("mbarrier_init sync_restrict::shared::cta sync_restrict::shared::cluster");
  emit([acquires = semantics != "release", releases = semantics != "acquire"](
           Order& order, const Warp& warp) { order.memory_fence(warp, acquires, releases); });
}

}  // namespace

std::span<const Family> memory_families() {
  static constexpr Family kFamilies[] = {
      {"ld ldu", load},     {"st red", write},       {"atom", atomic},
      {"discard", discard}, {"fence membar", fence},
  };
  return kFamilies;
}

}  // namespace flatir::sim
