// Which bits of an instruction's results are undefined, given those of its operands.

#include <flatir/sim/check/undefined.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {
namespace {

using Role = RegisterUse::Role;

/// The bits of a register's row that its declared width has.
u32 row_mask(const RegisterUse& operand) {
  return bit_field(~u64{0}, 0, std::min<u32>(operand.bits, 32));
}

/// The lower or the upper half of a register, or all of it.
u64 part_mask(const RegisterUse& operand, std::optional<u32> half) {
  if (!half) return ~u64{0};
  const u32 width = std::min<u32>(operand.bits, 64) / 2;
  return ((u64{1} << width) - 1) << *half * width;
}

std::span<const RegisterUse> sources_of(const Instruction& instruction) {
  return std::span(instruction.reads).subspan(instruction.guard ? 1 : 0);
}

}  // namespace

Step Undefined::execute(Warp& warp, const Instruction& instruction) {
  const File file = file_of(warp);
  const auto run = [&] { return warp.active != 0 ? instruction.run(warp) : Step::Next; };
  if (!instruction.starts_statement) return run();

  const bool is_pure = instruction.is_pure();
  const LaneMask undecided = instruction.guard ? file.lanes(*instruction.guard) & warp.present : 0;
  if (undecided != 0 && !is_pure) report(warp, instruction.reads[0], undecided);
  const Origin of_guard =
      undecided != 0 ? file.origin(*instruction.guard, first_lane(undecided)) : Origin{};

  const bool is_affected = std::ranges::any_of(sources_of(instruction), [&](const RegisterUse& it) {
    return (file.lanes(it.reg) & warp.active) != 0;
  });
  if (is_affected && instruction.flow == Flow::Product) return through_product(warp, instruction);
  if (is_affected && instruction.flow == Flow::Bitwise) {
    through_bits(warp, instruction);
  } else if (is_affected && instruction.flow == Flow::Elementwise) {
    through_elements(warp, instruction);
  } else {
    for (const RegisterUse& source : sources_of(instruction)) {
      if (source.role != Role::Carried) report(warp, source, warp.active);
    }
    if (instruction.flow != Flow::Own) {
      for (const RegisterUse& result : instruction.writes) file.define(result.reg, warp.active);
    }
  }
  for (const u32 lane : Each(is_pure ? undecided : 0)) {
    for (const RegisterUse& result : instruction.writes) {
      for (u32 word = 0; word < result.reg.rows; ++word)
        file.set(result.reg.word(word), lane, row_mask(result), of_guard);
    }
  }
  return run();
}

/// An element of the result is undefined if any bit that goes into it is. Nothing goes into a
/// product of integers that has a factor of zero.
void Undefined::through_elements(Warp& warp, const Instruction& instruction) {
  const File file = file_of(warp);
  const std::span<const RegisterUse> sources = sources_of(instruction);
  const bool converts = instruction.opcode.starts_with("cvt");
  const bool is_packed = instruction.opcode.find("x2") != std::string_view::npos &&
                         !instruction.opcode.starts_with("setp") &&
                         (!converts || sources.size() <= 2);
  // Two scalars are converted into a pair, the first into its upper half.
  const bool packs = is_packed && converts && sources.size() == 2;

  for (const u32 lane : Each(warp.active)) {
    const bool product_is_zero = std::ranges::any_of(sources, [&](const RegisterUse& it) {
      const u64 unused = it.bits < 32 ? ~u64{row_mask(it)} : 0;
      return it.role == Role::Factor && (warp.get_bits(it.reg, lane) & ~unused) == 0 &&
             !contains(file.lanes(it.reg), lane_bit(lane));
    });
    std::array<bool, 2> halves{};
    Origin origin{};
    for (u32 at = 0; at < sources.size(); ++at) {
      const Reg reg = sources[at].reg;
      const u64 bits = reg.rows == 1 ? file.bits(reg)[lane] : get_lane<u64>(&file.bits(reg), lane);
      if (bits == 0 || (product_is_zero && sources[at].role == Role::Factor)) continue;
      origin = file.origin(reg, lane);
      for (const u32 half : {0, 1})
        halves[half] |=
            packs ? half != at : !is_packed || (bits & part_mask(sources[at], half)) != 0;
    }
    for (const RegisterUse& result : instruction.writes) {
      const u64 bits =
          halves[0] == halves[1] ? (halves[0] ? ~u64{0} : 0) : part_mask(result, halves[1]);
      for (u32 word = 0; word < result.reg.rows; ++word)
        file.set(result.reg.word(word), lane, bit_field(bits, word % 2 * 32, 32) & row_mask(result),
                 origin);
    }
  }
}

/// Each bit of the result depends on at most one bit of each operand. So the statement is tried
/// with each operand's undefined bits all clear and all set, and what never changes is defined.
void Undefined::through_bits(Warp& warp, const Instruction& instruction) {
  const File file = file_of(warp);
  std::vector<Reg> varied;
  PerLane<std::optional<Origin>> origins;
  std::optional<Origin> any;
  LaneMask lost = 0;
  for (const RegisterUse& source : sources_of(instruction)) {
    const LaneMask lanes = file.lanes(source.reg) & warp.active;
    for (const u32 lane : Each(lanes)) any = origins[lane] = file.origin(source.reg, lane);
    if (source.role == Role::Selector) {
      lost |= lanes;
    } else if (lanes != 0) {
      varied.push_back(source.reg);
    }
  }

  struct Word {
    Reg reg;
    Row saved;
    u32 mask = 0;
    Row first{};
    Row changed{};
  };
  std::vector<Word> inputs;
  std::vector<Word> results;
  for (const Reg reg : varied) {
    for (u32 word = 0; word < reg.rows; ++word)
      inputs.push_back({reg.word(word), *warp[reg.word(word)]});
  }
  for (const RegisterUse& result : instruction.writes) {
    for (u32 word = 0; word < result.reg.rows; ++word)
      results.push_back({result.reg.word(word), *warp[result.reg.word(word)], row_mask(result)});
  }

  for (u32 trial = 0; trial < 1U << varied.size(); ++trial) {
    for (u32 at = 0; at < varied.size(); ++at) {
      for (u32 word = 0; word < varied[at].rows; ++word) {
        Row& row = *warp[varied[at].word(word)];
        const Row& bits = file.bits(varied[at].word(word));
        for (u32 lane = 0; lane < kLanes; ++lane)
          row[lane] = (trial >> at & 1) != 0 ? row[lane] | bits[lane] : row[lane] & ~bits[lane];
      }
    }
    const Instruction* step = &instruction;
    do step->run(warp);
    while (!(++step)->starts_statement);
    for (Word& result : results) {
      const Row& row = *warp[result.reg];
      if (trial == 0) result.first = row;
      for (u32 lane = 0; lane < kLanes; ++lane)
        result.changed[lane] |= row[lane] ^ result.first[lane];
    }
    for (const auto* words : {&results, &inputs}) {
      for (const Word& word : *words) *warp[word.reg] = word.saved;
    }
  }
  for (const Word& result : results) {
    for (const u32 lane : Each(warp.active)) {
      const u32 bits = contains(lost, lane_bit(lane)) ? ~0U : result.changed[lane];
      file.set(result.reg, lane, bits & result.mask,
               origins[lane].value_or(any.value_or(Origin{})));
    }
  }
}

Step Undefined::through_product(Warp& warp, const Instruction& instruction) {
  if (warp.active != kAllLanes) return warp.active != 0 ? instruction.run(warp) : Step::Next;
  const auto has = [&](std::string_view type) {
    return instruction.opcode.find(type) != std::string_view::npos;
  };
  std::vector<Reg> sources;
  std::vector<Reg> results;
  for (const RegisterUse& source : sources_of(instruction)) sources.push_back(source.reg);
  for (const RegisterUse& result : instruction.writes) results.push_back(result.reg);
  const std::optional<Origin> origin =
      as_nan(warp, sources, std::ranges::none_of(std::array{"s32", "f64", "e2m", "e3m"}, has));
  const Step step = instruction.run(warp);
  define(warp, results);
  // The type of the result comes first.
  const bool are_halves = instruction.opcode.find(".f16") < instruction.opcode.find(".f32");
  if (origin) mark_nans(warp, results, are_halves, *origin);
  return step;
}

}  // namespace flatir::sim
