#include <flatir/sim/check/checker.h>
#include <flatir/sim/check/fresh_memory.h>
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
    "ca cg cs lu cv wb wt L1::evict_normal L1::evict_unchanged L1::evict_first L1::evict_last "
    "L1::no_allocate L2::evict_normal L2::evict_first L2::evict_last L2::64B L2::128B L2::256B";

/// What the modifiers of `ld`, `st`, `atom` and `red` have in common.
struct Addressing {
  explicit Addressing(Decoder& d)
      : semantics(d.choose("weak volatile relaxed acquire release acq_rel")),
        window(d.window(kSpaces)),
        has_policy(d.take("L2::cache_hint")),
        non_coherent(d.take("nc") || d.mnemonic() == "ldu"),
        scope(scope_named(d.choose("cta cluster gpu sys"))) {
    d.ignore(kCacheHints);
    const std::string_view vector = d.choose("v2 v4 v8");
    if (!vector.empty()) count = static_cast<u32>(vector[1] - '0');
  }

  [[nodiscard]] bool is_strong() const { return !semantics.empty() && semantics != "weak"; }
  [[nodiscard]] StrongAccess strongly(const Type& type, StrongAccess access) const {
    access.acquires = access.returns && is_among(semantics, "acquire acq_rel");
    access.releases = access.writes && is_among(semantics, "release acq_rel");
    access.is_volatile = semantics == "volatile";
    access.scope = scope;
    access.element_bytes = static_cast<u8>(type.bits / 8 / type.elements);
    access.elements = static_cast<u8>(count * type.elements);
    return access;
  }
  void finish(Decoder& d, Instruction& access, u32 bytes) const {
    if (has_policy) d.operand();
    if (bytes > 16) d.needs(Feature::WideAccess);
    if (bytes > 32) d.reject("an access is at most 32 bytes wide");
    access.communicates = access.strong && (window == Window::Generic || window == Window::Global);
  }

  std::string_view semantics;
  Window window;
  bool has_policy;
  bool non_coherent;
  Scope scope;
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

std::optional<PerLane<u32>> fresh_bytes(const Warp& warp, const Places& places, u32 bytes,
                                        u32 element_bytes) {
  const FreshMemory* fresh = warp.cluster->launch.fresh;
  return fresh != nullptr ? fresh->met_by(warp, places, bytes, element_bytes) : std::nullopt;
}

struct Load {
  Address from;
  u32 bytes = 0;
  std::vector<Reg> words;
  void (*gather)(Warp&, const Places&, const std::vector<Reg>&) = nullptr;
  /// A compiler widens a load of three elements to one of four, and says so in this mask.
  u32 declared_bytes = ~0U;
  bool strong = false;
  bool non_coherent = false;

  Step operator()(Warp& warp) const {
    Places places;
    if (!locate(warp, warp.active, from, bytes, false, places)) return Step::Fault;
    gather(warp, places, words);
    if (strong) poll(warp, places, words[0]);
    count_access(warp, warp.active, places.address, bytes, false);
    if (warp.checker != nullptr) check(warp, places);
    return Step::Next;
  }

  /// A bit for each byte whose value can have an effect.
  [[nodiscard]] u32 used_bytes(const Kernel& kernel) const {
    const auto width = static_cast<u32>(bytes / words.size());
    u32 used = 0;
    for (u32 at = 0; at < words.size(); ++at)
      used |= kernel.used_rows[words[at].row] ? bit_field(~0U, 0, width) << at * width : 0;
    return used & declared_bytes;
  }

  void check(Warp& warp, const Places& places) const {
    Checker& checker = *warp.checker;
    const u32 used = used_bytes(*warp.kernel);
    const Instruction& load = warp.instruction();
    const Use use{.non_coherent = non_coherent, .excusable = load.is_conditional || load.guesses};
    bool met_unwritten = strong && checker.touch_strongly(warp, places.address);
    for (u32 left = strong ? 0 : used; left != 0;) {
      const u32 offset = first_lane(left);
      const auto length = static_cast<u32>(std::countr_one(left >> offset));
      left &= ~bit_field(~0U, 0, offset + length);
      PerLane<u64> starts = places.address;
      for (u64& start : starts) start += offset;
      Touch touch = checker.by(warp, warp.active & ~places.strays, use);
      checker.touch_lanes(touch, starts, length);
      met_unwritten |= touch.unwritten.has_value();
    }
    const auto fresh = fresh_bytes(warp, places, bytes, static_cast<u32>(bytes / words.size()));
    checker.undefined.load(warp, {warp.active, places, bytes, words, used, fresh}, met_unwritten,
                           [this, &warp](const Places& marks) { gather(warp, marks, words); });
  }
};

void load(Decoder& d) {
  const Addressing form(d);
  const Type type = d.type(kMovedTypes);
  const std::vector<Reg> out = d.destinations(type, form.count, true);
  Load load{.from = d.address(form.window),
            .bytes = type.bits / 8 * form.count,
            .words = out,
            .declared_bytes = static_cast<u32>(d.used_bytes()),
            .strong = form.is_strong(),
            .non_coherent = form.non_coherent};
  for (Reg& reg : load.words) reg.rows = type.rows();
  load.words = words_of(load.words);

  if (load.from.window == Window::Parameter && load.from.base.row < 0 && type.bits >= 32) {
    load_parameter(d, load.from, load.words);
  } else {
    load.gather = type.bits >= 32   ? gather_words<u32>
                  : type.bits == 16 ? (type.is_signed() ? gather_words<s16> : gather_words<u16>)
                                    : (type.is_signed() ? gather_words<s8> : gather_words<u8>);
    Instruction& access = d.emit(load);
    access.is_weak_load = !load.strong && !load.non_coherent;
    if (load.strong) access.strong = form.strongly(type, {.reads = true, .returns = true});
    form.finish(d, access, load.bytes);
  }
  for (const Reg reg : out) d.extend(reg, type);
}

struct Store {
  Address to;
  u32 bytes = 0;
  std::vector<Reg> words;
  void (*scatter)(Warp&, const Places&, const std::vector<Reg>&) = nullptr;

  Step operator()(Warp& warp) const {
    Places places;
    if (!locate(warp, warp.active, to, bytes, true, places)) return Step::Fault;
    if (!may_write(warp)) return abandon(warp);
    scatter(warp, places, words);
    count_access(warp, warp.active, places.address, bytes, true);
    if (warp.checker != nullptr && !warp.instruction().doomed) check(warp, places);
    return Step::Next;
  }

  void check(Warp& warp, const Places& places) const {
    Checker& checker = *warp.checker;
    if (warp.instruction().strong) {
      checker.touch_strongly(warp, places.address);
    } else {
      // Memory may hold another lane's value by now, or another cluster's.
      Scratch values;
      scatter(warp, values, words);
      Touch touch = checker.by(warp, warp.active, {.writes = true});
      checker.touch_lanes(touch, places.address, bytes, &values.data);
    }
    checker.undefined.store(warp, {warp.active, places, bytes, words},
                            [this, &warp](const Places& marks) { scatter(warp, marks, words); });
  }
};

void store(Decoder& d) {
  const Addressing form(d);
  const Type type = d.type(kMovedTypes);
  const Store store{d.address(form.window), type.bits / 8 * form.count,
                    words_of(d.carried(d.sources(type, form.count))),
                    type.bits >= 32   ? scatter_words<u32>
                    : type.bits == 16 ? scatter_words<u16>
                                      : scatter_words<u8>};
  Instruction& access = d.emit(store);
  if (form.is_strong()) access.strong = form.strongly(type, {.writes = true});
  form.finish(d, access, store.bytes);
}

/// Before an atomic that computes with what it finds.
void require_written(const Warp& warp, const Places& places, u32 bytes, u32 element_bytes) {
  const auto fresh = fresh_bytes(warp, places, bytes, element_bytes);
  for (const u32 lane : Each(fresh ? warp.active : 0)) {
    if (fresh.value()[lane] == 0) continue;
    return warp.report(Rule::UnwrittenGlobal, warp.site(lane, places.address[lane]),
                       "an atomic updates global memory that nothing has written");
  }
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
  const std::vector<Reg> words = words_of(out);
  const auto gather = type.bits >= 32 ? gather_words<u32> : gather_words<u16>;
  const bool computes = !is_among(operation, "exch and or");

  Instruction& access = d.emit([=, reduction = *reduction](Warp& warp) {
    Places places;
    if (!locate(warp, warp.active, at, bytes, true, places)) return Step::Fault;
    if (!may_write(warp)) return abandon(warp);
    if (computes) require_written(warp, places, bytes, reduction.bytes());
    PerLane<u64> forced;
    for (const u32 lane : Each(warp.active)) {
      forced[lane] = reduction.forced_bits(warp.get_bits(operands[0], lane));
      const bool flushes = !keeps_subnormals && space_of(places.address[lane]) == Space::Global;
      // A result may replace the operand of a later element, so all are written at the end.
      std::array<u64, 8> old;
      for (std::size_t element = 0; element < operands.size(); ++element) {
        old[element] = reduction.update(places.data[lane] + element * reduction.bytes(),
                                        warp.get_bits(operands[element], lane),
                                        warp.get_bits(second, lane), flushes);
      }
      for (std::size_t element = 0; element < out.size(); ++element)
        warp.set_bits(out[element], lane, old[element]);
    }
    if (returns) poll(warp, places, out[0]);
    if (returns && warp.kernel->used_rows[out[0].row] &&
        space_of(places.address[first_lane(warp.active)]) == Space::Global)
      warp.note_draw();
    count_access(warp, warp.active, places.address, bytes, true);
    if (Checker* checker = warp.checker; checker != nullptr && !warp.instruction().doomed) {
      const bool met_unwritten = checker->touch_strongly(warp, places.address);
      checker->undefined.load(warp, {warp.active, places, bytes, words}, met_unwritten,
                              [&](const Places& marks) { gather(warp, marks, words); });
      for (const u32 lane : Each(met_unwritten && operands.size() == 1 ? warp.active : 0))
        checker->undefined.replace(warp, lane, places.address[lane], bytes, forced[lane]);
    }
    return Step::Next;
  });
  access.strong = form.strongly(
      type, {.reads = true, .writes = true, .returns = returns, .compares = operation == "cas"});
  form.finish(d, access, bytes);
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

}  // namespace

std::span<const Family> memory_families() {
  static constexpr Family kFamilies[] = {
      {"ld ldu", load},
      {"st red", write},
      {"atom", atomic},
      {"discard", discard},
  };
  return kFamilies;
}

}  // namespace flatir::sim
