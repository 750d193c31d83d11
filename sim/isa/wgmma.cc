#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/fragments.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>
#include <charconv>

namespace flatir::sim {

constexpr u32 kGroupWarps = 4;
constexpr u32 kRows = kGroupWarps * kStripRows;

/// Products into one accumulator, which are done together so that it leaves its registers only
/// once.
struct WgmmaChain {
  struct Link {
    Product product;
    /// A is in shared memory, or was read from registers.
    std::optional<SharedMatrix> a;
    std::vector<OperandRow> a_rows;
    SharedMatrix b;
    /// For the checker, by warp: where undefined operands came from.
    std::array<std::optional<Undefined::Origin>, kGroupWarps> origins;
  };

  std::span<Warp> group;
  AccumulatorFragment accumulator;
  std::vector<Link> links;

  void perform() {
    if (links.empty()) return;
    std::array<std::array<Strip, kMaxOperandRows>, kGroupWarps> sums;
    for (u32 at = 0; at < kGroupWarps; ++at) accumulator.read(group[at].registers, sums[at].data());
    const std::vector<Link> done = std::exchange(links, {});
    for (const Link& link : done) {
      alignas(Strip) std::array<OperandRow, kRows> left;
      alignas(Strip) std::array<OperandRow, kMaxOperandRows> right;
      if (link.a) link.a->read(*group[0].block, left.data());
      link.b.read(*group[0].block, right.data());
      multiply(link.product, {link.a ? std::span<const OperandRow>(left) : link.a_rows},
               {std::span(right).first(link.b.rows)},
               std::array{sums[0].data(), sums[1].data(), sums[2].data(), sums[3].data()});
    }
    for (u32 at = 0; at < kGroupWarps; ++at)
      accumulator.write(group[at].registers, sums[at].data());
    if (group[0].checker != nullptr) mark_undefined(done);
  }

  void mark_undefined(std::span<const Link> done) const {
    Undefined& undefined = group[0].checker->undefined;
    for (u32 at = 0; at < kGroupWarps; ++at) {
      std::optional<Undefined::Origin> origin;
      for (const Link& link : done) {
        if (!link.product.accumulate) undefined.define(group[at], accumulator.regs);
        if (link.origins[at] || !link.product.accumulate) origin = link.origins[at];
      }
      const bool are_halves = done[0].product.accumulator == Accumulator::Float16;
      if (origin) undefined.mark_nans(group[at], accumulator.regs, are_halves, *origin);
    }
  }
};

namespace {

/// `wgmma.mma_async`. The last warp of the warpgroup to reach it issues it for all four.
struct GroupMultiply {
  Product form;
  u32 columns = 0;
  std::vector<Reg> accumulator;
  /// A is in these registers, or else behind the descriptor.
  std::vector<Reg> a_fragment;
  Reg a_descriptor;
  Reg b_descriptor;
  Reg accumulates;
  bool a_mn_major = false;
  bool b_mn_major = false;

  Step operator()(Warp& warp) const {
    if (warp.warpgroup.pass(kAllLanes) == 0) return Step::Next;
    if (const auto step = warp.gather_whole_warp()) return *step;
    const u32 first = warp.index_in_block / kGroupWarps * kGroupWarps;
    if (first + kGroupWarps > warp.block->warps.size()) {
      return warp.fail(Kind::Misuse, "wgmma needs a whole warpgroup of 128 threads");
    }
    const std::span<Warp> group = warp.block->warps.subspan(first, kGroupWarps);
    warp.warpgroup.arrived = kAllLanes;
    const auto has_arrived = [](const Warp& member) { return member.warpgroup.arrived != 0; };
    if (const auto late = std::ranges::find_if_not(group, has_arrived); late != group.end()) {
      return warp.hold(kAllLanes, [&] {
        return fmt::format("waits for warp {} to reach this wgmma", late->index_in_block);
      });
    }
    if (const auto step = check_agreement(warp, group)) return *step;
    for (Warp& member : group) {
      member.warpgroup.release(kAllLanes);
      member.pc = warp.pc;
    }
    warp.warpgroup.pass(kAllLanes);
    warp.cluster->signal();
    return issue(warp, group);
  }

  std::optional<Step> check_agreement(const Warp& warp, std::span<const Warp> group) const {
    for (const Warp& member : group) {
      if (&member != &warp && member.strands[0].pc != warp.pc) {
        return warp.fail(Kind::Misuse, "warp {} of the warpgroup is at another wgmma",
                         member.index_in_block);
      }
      for (const Reg operand : {a_descriptor, b_descriptor, accumulates}) {
        if (member.is_uniform(operand) && member.get_bits(operand, 0) == warp.get_bits(operand, 0))
          continue;
        return warp.fail(
            Kind::Misuse,
            "the descriptors and scale of a wgmma must be the same in all 128 threads");
      }
    }
    return std::nullopt;
  }

  static std::optional<SharedMatrix> matrix(Warp& warp, Reg reg, const MatrixShape& shape) {
    const auto descriptor = warp.get<u64>(reg);
    return SharedMatrix::from(warp, descriptor, {kSwizzleSpans[descriptor >> 62]}, shape);
  }

  Step issue(Warp& warp, std::span<Warp> group) const {
    const std::optional<SharedMatrix> b =
        matrix(warp, b_descriptor, MatrixShape::of(form.b, columns, b_mn_major));
    const std::optional<SharedMatrix> a =
        a_fragment.empty() ? matrix(warp, a_descriptor, MatrixShape::of(form.a, kRows, a_mn_major))
                           : std::nullopt;
    if (!b || (a_fragment.empty() && !a)) return Step::Fault;
    std::vector<OperandRow> held(a ? 0 : kRows);
    for (u32 at = 0; !a && at < kGroupWarps; ++at)
      OperandFragment{a_fragment}.read(group[at].registers, &held[std::size_t{at} * kStripRows]);
    Product product = form;
    product.adder = warp.cluster->launch.chip.core.adder_for(form.a);
    product.accumulate = warp.get(accumulates) != 0;

    std::shared_ptr<WgmmaChain> chain = group[0].open_chain.lock();
    if (!chain || !std::ranges::equal(chain->accumulator.regs, accumulator)) {
      group[0].open_chain = chain = std::make_shared<WgmmaChain>(
          WgmmaChain{group, {accumulator, form.accumulator == Accumulator::Float16}});
    }
    chain->links.push_back({product, a, std::move(held), *b});
    Queue& leader = group[0].queue(Work::Wgmma);
    const Ticket ticket = leader.push([chain] { chain->perform(); });
    for (Warp& member : group.subspan(1)) {
      member.queue(Work::Wgmma).push([&leader, ticket] { leader.perform_through(ticket); });
    }
    if (warp.checker != nullptr) check(group, ticket, chain->links.back());
    for (Warp& member : group) member.promise(accumulator, Work::Wgmma, ticket);
    count_multiplication(warp, kRows * columns);
    return Step::Next;
  }

  void check(std::span<Warp> group, Ticket ticket, WgmmaChain::Link& link) const {
    Checker& checker = *group[0].checker;
    const u32 rank = group[0].block->rank;
    const bool has_nan = encoding_of(form.a).has_nan();
    const Touch reading{group,
                        kAllLanes,
                        checker.order.issue_together(group, ticket),
                        {.async_proxy = true, .collective = true}};
    Touch all = reading;
    link.b.check(all, rank, 0, columns);
    link.origins.fill(checker.undefined.as_nan(all, has_nan));
    for (u32 at = 0; at < kGroupWarps; ++at) {
      Touch own = reading;
      own.warps = group.subspan(at, 1);
      if (link.a) link.a->check(own, rank, at * kStripRows, kStripRows);
      if (const auto origin = link.a ? checker.undefined.as_nan(own, has_nan)
                                     : checker.undefined.as_nan(group[at], a_fragment, has_nan))
        link.origins[at] = origin;
      check_fence(group[at], link.product.accumulate);
    }
  }

  void check_fence(const Warp& warp, bool reads_accumulator) const {
    const auto is_unfenced = [&](Reg reg) {
      return reg.row >= 0 && warp.producers[reg.row].written_after > warp.wgmma_fences;
    };
    if (warp.wgmma_fences == 0 || std::ranges::any_of(a_fragment, is_unfenced) ||
        (reads_accumulator && std::ranges::any_of(accumulator, is_unfenced))) {
      warp.report(Rule::WgmmaFence, warp.site(0),
                  "no wgmma.fence lies between this wgmma and the last use of its registers");
    }
  }
};

/// The types that go together.
struct GroupForm {
  std::string_view inputs;
  std::string_view accumulators;
};

constexpr GroupForm kGroupForms[] = {
    {"bf16", "f32"},  {"tf32", "f32"},    {"e4m3 e5m2", "f32 f16"},
    {"s8 u8", "s32"}, {"f16", "f32 f16"},
};

void multiply_async(Decoder& d) {
  const std::string_view shape = d.take_prefixed("m64n");
  const auto* types =
      std::ranges::find_if(kGroupForms, [&](const GroupForm& it) { return d.has(it.inputs); });
  if (types == std::end(kGroupForms)) return d.reject("its types are not modelled");
  GroupMultiply multiply;
  Product& form = multiply.form;
  form.accumulator = decode_accumulator(d, d.require(types->accumulators));
  form.a = element_named(d.require(types->inputs));
  form.b = element_named(d.require(types->inputs));
  const Encoding& encoding = encoding_of(form.a);

  u32& columns = multiply.columns;
  const char* rest = std::from_chars(shape.data(), shape.data() + shape.size(), columns).ptr;
  const std::string_view depth(rest, shape.data() + shape.size());
  const u32 step = encoding.is_integer() && columns > 32 ? 16 : 8;
  if (columns == 0 || columns > kMaxOperandRows || columns % step != 0 ||
      depth != fmt::format("k{}", kRowWords * encoding.per_word())) {
    return d.reject("it has no such shape");
  }

  const bool is_half = form.accumulator == Accumulator::Float16;
  multiply.accumulator = d.accumulators(columns / (is_half ? 4 : 2));
  const bool a_in_registers = d.peek().form == ptx::Operand::Form::Vector;
  if (a_in_registers) multiply.a_fragment = d.carried(d.sources(Type::named("b32"), 4));
  multiply.a_descriptor = a_in_registers ? d.constant(0, 2) : d.source("b64");
  multiply.b_descriptor = d.source("b64");
  multiply.accumulates = d.source("pred");
  const auto flag = [&](s64 off, s64 on) {
    const s64 value = d.immediate();
    if (value != off && value != on) d.reject(fmt::format("an operand must be {} or {}", off, on));
    return value == on;
  };
  if (!encoding.is_integer()) {
    const bool negates_a = flag(1, -1);
    form.negate = negates_a != flag(1, -1);
  }
  if (encoding.room == 16) {
    multiply.a_mn_major = !a_in_registers && flag(0, 1);
    multiply.b_mn_major = flag(0, 1);
  }
  d.frame.assembly.kernel.uses_wgmma = true;
  d.emit(multiply);
}

void wgmma(Decoder& d) {
  d.require("sync");
  d.require("aligned");
  const std::string_view operation = d.require("mma_async fence commit_group wait_group");
  if (operation == "mma_async") return multiply_async(d);
  const u64 left = operation == "wait_group" ? static_cast<u64>(d.immediate()) : 0;
  d.emit([=](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    Queue& queue = warp.queue(Work::Wgmma);
    if (operation == "fence") ++warp.wgmma_fences;
    if (operation == "commit_group") {
      queue.commit(kAllLanes);
      warp.open_chain.reset();
    }
    if (operation == "wait_group") warp.finish_wait(Work::Wgmma, queue.wait(kAllLanes, left));
    return Step::Next;
  });
}

}  // namespace

std::span<const Family> wgmma_families() {
  static constexpr Family kFamilies[] = {{"wgmma", wgmma}};
  return kFamilies;
}

}  // namespace flatir::sim
