#include <flatir/sim/isa/dataflow.h>
#include <flatir/sim/isa/decoder.h>

#include <algorithm>
#include <ranges>
#include <set>

namespace flatir::sim {
namespace {

using Role = RegisterUse::Role;

std::string_view mnemonic_of(const Instruction& instruction) {
  return instruction.opcode.substr(0, instruction.opcode.find('.'));
}

/// A flag for each variable row.
class RowSet {
 public:
  explicit RowSet(const Kernel& kernel) : rows(kernel.variable_rows) {}

  /// Returns whether any row is new.
  bool add(Reg reg) {
    bool grew = false;
    for (u32 word = 0; reg.row >= 0 && word < reg.rows; ++word) {
      grew |= !rows[reg.word(word).row];
      rows[reg.word(word).row] = true;
    }
    return grew;
  }
  [[nodiscard]] bool has_result_of(const Instruction& instruction) const {
    return std::ranges::any_of(instruction.writes, [&](const RegisterUse& result) {
      const auto first = rows.begin() + result.reg.row;
      return std::find(first, first + result.reg.rows, true) != first + result.reg.rows;
    });
  }
  /// Adds the values that those in the set are made of, by the instructions that `counts` accepts.
  void close(const Kernel& kernel, const auto& counts) {
    for (bool grew = true; std::exchange(grew, false);) {
      for (const Instruction& instruction : std::views::reverse(kernel.code)) {
        if (!has_result_of(instruction) || !counts(instruction)) continue;
        for (const RegisterUse& source : instruction.reads)
          grew |= source.role != Role::Address && add(source.reg);
      }
    }
  }
  void close(const Kernel& kernel) {
    close(kernel, [](const Instruction&) { return true; });
  }

  std::vector<bool> rows;
};

bool is_shuffle(const Instruction& instruction) { return mnemonic_of(instruction) == "shfl"; }

/// The rows that can have an effect in threads that execute only some of the guarded instructions,
/// and that shuffle with no others.
RowSet used_rows(const Kernel& kernel, const auto& ran) {
  RowSet used(kernel);
  std::vector<const Instruction*> shuffles;
  for (u32 pc = 0; pc < kernel.code.size(); ++pc) {
    const Instruction& instruction = kernel.code[pc];
    if (instruction.is_pure()) continue;
    const bool is_skipped = instruction.guard && !ran(pc);
    const bool only_passes_on = is_shuffle(instruction);
    if (only_passes_on) shuffles.push_back(&instruction);
    for (const RegisterUse& source : instruction.reads) {
      if (only_passes_on && source.role == Role::Carried) continue;
      if (!is_skipped || source.role == Role::Guard) used.add(source.reg);
    }
  }
  used.close(kernel);
  // Lanes that have diverged may meet at different shuffles.
  if (std::ranges::any_of(shuffles, [&](const auto* it) { return used.has_result_of(*it); })) {
    for (const Instruction* shuffle : shuffles) {
      for (const RegisterUse& source : shuffle->reads) used.add(source.reg);
    }
    used.close(kernel);
  }
  return used;
}

/// The rows that decide a branch, or only one that leaves a loop.
RowSet deciding_rows(const Kernel& kernel, bool only_of_loops) {
  RowSet deciding(kernel);
  for (const Instruction& it : kernel.code) {
    if (it.guard && !it.falls_through && (it.leaves_loop || !only_of_loops))
      deciding.add(*it.guard);
  }
  deciding.close(kernel);
  return deciding;
}

/// The instruction that lists the operands of another's statement.
const Instruction& statement_of(const Instruction& instruction) {
  const Instruction* first = &instruction;
  while (!first->starts_statement) --first;
  return *first;
}

void find_conditional_loads(Kernel& kernel) {
  const RowSet always_used = used_rows(kernel, [](u32) { return false; });
  for (Instruction& load : kernel.code) {
    load.is_conditional = load.is_weak_load && !always_used.has_result_of(statement_of(load));
    kernel.has_conditional_loads |= load.is_conditional;
  }
}

/// The rows that hold a value until it is replaced, and that something other than a swap or a
/// branch acts on. A register with several writers is a loop's, and may hold a swap's result.
RowSet kept_rows(const Kernel& kernel) {
  RowSet written(kernel);
  RowSet rewritten(kernel);
  RowSet kept(kernel);
  for (const Instruction& it : kernel.code) {
    for (const RegisterUse& result : it.writes) {
      if (!written.add(result.reg)) rewritten.add(result.reg);
    }
    if (it.is_pure() || mnemonic_of(it) == "bra" ||
        it.opcode.find(".cas") != std::string_view::npos)
      continue;
    for (const RegisterUse& source : it.reads) kept.add(source.reg);
  }
  kept.close(kernel,
             [&](const Instruction& it) { return it.is_pure() && !rewritten.has_result_of(it); });
  for (std::size_t row = 0; row < kept.rows.size(); ++row)
    kept.rows[row] = kept.rows[row] && !rewritten.rows[row];
  return kept;
}

/// A load guesses if it only starts a loop that swaps until it succeeds. A compiler may put a copy
/// of the swap in front of the loop.
void find_guesses(Kernel& kernel) {
  const auto is_swap = [](const Instruction& it) { return it.strong && it.strong->compares; };
  if (std::ranges::none_of(kernel.code, is_swap)) return;
  const RowSet ends_loop = deciding_rows(kernel, true);
  RowSet compared(kernel);
  for (const bool in_loop : {true, false}) {
    for (const Instruction& access : kernel.code | std::views::filter(is_swap)) {
      const Instruction& swap = statement_of(access);
      const bool is_retried =
          in_loop ? swap.loop != 0 && ends_loop.has_result_of(swap) : compared.has_result_of(swap);
      if (is_retried)
        compared.add(std::ranges::find(swap.reads, Role::Value, &RegisterUse::role)->reg);
    }
    compared.close(kernel, [](const Instruction& it) { return it.flow == Flow::Bitwise; });
  }
  const RowSet kept = kept_rows(kernel);
  for (Instruction& load : kernel.code) {
    load.guesses = load.is_weak_load && compared.has_result_of(statement_of(load)) &&
                   !kept.has_result_of(statement_of(load));
  }
}

/// Whether an instruction has the same address on every turn of its loop.
bool stays_put(const Kernel& kernel, const Instruction& load) {
  auto body =
      kernel.code | std::views::filter([&](const Instruction& it) { return it.loop == load.loop; });
  std::set<s32> varying;
  for (const Instruction& instruction : body) {
    for (const RegisterUse& result : instruction.writes) varying.insert(result.reg.row);
  }
  for (const Instruction& instruction : body) {
    const bool varies = std::ranges::any_of(
        instruction.reads, [&](const RegisterUse& it) { return varying.contains(it.reg.row); });
    if (&instruction == &load) break;
    for (const RegisterUse& result : instruction.writes) {
      varies || !instruction.is_pure() ? void(varying.insert(result.reg.row))
                                       : void(varying.erase(result.reg.row));
    }
  }
  return std::ranges::none_of(load.reads, [&](const RegisterUse& it) {
    return it.role == Role::Address && varying.contains(it.reg.row);
  });
}

/// A load polls if it reads one place until its value ends a loop. A compiler may put a copy of it
/// in front of the loop.
void find_polls(Kernel& kernel) {
  const auto is_volatile_load = [](const Instruction& it) {
    return it.strong && it.strong->is_volatile && it.strong->reads;
  };
  auto loads = kernel.code | std::views::filter(is_volatile_load);
  if (loads.empty()) return;
  const RowSet ends_loop = deciding_rows(kernel, true);
  const RowSet branches = deciding_rows(kernel, false);

  std::set<s32> addresses;
  std::set<u32> lines;
  const auto address_of = [](const Instruction& load) {
    const auto found = std::ranges::find(load.reads, Role::Address, &RegisterUse::role);
    return found != load.reads.end() ? found->reg.row : INT32_MIN;
  };
  for (Instruction& load : loads) {
    load.polls = load.loop != 0 && ends_loop.has_result_of(load) && stays_put(kernel, load);
    if (!load.polls) continue;
    addresses.insert(address_of(load));
    if (load.line != 0) lines.insert(load.line);
  }
  for (Instruction& load : loads) {
    load.polls |= branches.has_result_of(load) &&
                  (addresses.contains(address_of(load)) || lines.contains(load.line));
  }
}

/// What a register may point into: one of `Kernel::arrays`, or these.
constexpr u32 kUnseen = UINT32_MAX;
constexpr u32 kNoArray = kUnseen - 1;
constexpr u32 kAnyArray = kUnseen - 2;

/// An address stays in its array when it is copied, converted or has a number added.
u32 array_of_result(const Instruction& instruction, const auto& array_of) {
  if (!instruction.is_pure()) return kNoArray;
  const std::string_view mnemonic = mnemonic_of(instruction);
  const auto sources = std::span(instruction.reads).subspan(instruction.guard ? 1 : 0);
  u32 found = kNoArray;
  for (u32 at = 0; at < sources.size(); ++at) {
    const u32 array = array_of(sources[at].reg);
    if (array == kUnseen) return kUnseen;
    if (array == kNoArray) continue;
    const bool keeps = is_among(mnemonic, "mov cvt cvta add or") ||
                       (is_among(mnemonic, "sub mapa") && at == 0) ||
                       (mnemonic == "mad" && at == 2);
    found = keeps && found == kNoArray ? array : kAnyArray;
  }
  if (mnemonic == "selp" && array_of(sources[0].reg) == array_of(sources[1].reg))
    return array_of(sources[0].reg);
  return found;
}

void find_arrays(Kernel& kernel) {
  if (kernel.static_shared_bytes == 0) return;
  const auto presets = static_cast<s32>(kernel.presets.size());
  std::vector<u32> arrays(presets, kNoArray);
  arrays.resize(presets + kernel.variable_rows, kUnseen);
  const auto array_of = [&](Reg reg) -> u32& { return arrays[presets + reg.row]; };
  for (u32 at = 0; at < kernel.arrays.size(); ++at) array_of(kernel.arrays[at].symbol) = at;

  for (bool changed = true; std::exchange(changed, false);) {
    for (const Instruction& instruction : kernel.code) {
      const u32 made =
          instruction.writes.empty() ? kUnseen : array_of_result(instruction, array_of);
      for (const RegisterUse& result : instruction.writes) {
        u32& held = array_of(result.reg);
        if (made == kUnseen || made == held || held == kAnyArray) continue;
        held = held == kUnseen ? made : kAnyArray;
        changed = true;
      }
    }
  }
  for (s32 row = 0; row < std::ssize(arrays); ++row) {
    if (arrays[row] < kAnyArray) kernel.array_of_row[row - presets] = arrays[row];
  }
}

Synchronisation summarise(const Kernel& kernel, const RowSet& used) {
  Synchronisation all;
  bool has_acquire_fence = false;
  bool has_atom = false;
  for (const Instruction& instruction : kernel.code) {
    if (const std::optional<Fence>& fence = instruction.fence) {
      has_acquire_fence |= fence->acquires;
      all.narrowest = std::min(all.narrowest, fence->scope);
    }
    if (const std::optional<StrongAccess>& access = instruction.strong) {
      has_atom |= access->returns;
      // A statement's results are listed on its first instruction.
      all.listens |=
          access->returns && (access->acquires || !access->writes ||
                              !instruction.starts_statement || used.has_result_of(instruction));
      all.has_acquiring_read |= access->acquires;
      all.has_lesser_write |=
          access->writes && !(access->releases && access->scope == Scope::Device);
      all.narrowest_access = std::min(all.narrowest_access, access->scope);
    }
  }
  all.listens |= (has_atom && has_acquire_fence) || all.narrowest_access != Scope::Device;
  all.narrowest = std::min(all.narrowest, all.narrowest_access);
  return all;
}

}  // namespace

void describe_computation(Instruction& statement) {
  struct Shuffler {
    std::string_view mnemonics;
    /// How many operands give bits. Those after them say which bits.
    u32 values;
  };
  static constexpr Shuffler kShufflers[] = {
      {"mov and or xor not lop3 selp brev", 4}, {"prmt shf bfi", 2}, {"shl shr bfe", 1}};

  const std::string_view opcode = statement.opcode;
  const std::string_view mnemonic = mnemonic_of(statement);
  // The carry flag is an operand that the text does not show.
  if (is_among(mnemonic, "addc subc madc") || opcode.find(".cc") != std::string_view::npos) {
    statement.flow = Flow::Uses;
    return;
  }
  const auto* shuffler = std::ranges::find_if(
      kShufflers, [&](const Shuffler& it) { return is_among(mnemonic, it.mnemonics); });
  const bool resizes_integer =
      mnemonic == "cvt" && opcode.find_first_not_of(".su0123456789", 3) == std::string_view::npos;
  statement.flow =
      shuffler != std::end(kShufflers) || resizes_integer ? Flow::Bitwise : Flow::Elementwise;
  const auto sources = statement.reads | std::views::drop(statement.guard ? 1 : 0);
  if (shuffler != std::end(kShufflers)) {
    for (RegisterUse& source : sources | std::views::drop(shuffler->values))
      source.role = Role::Selector;
  }
  // Only integers have these modes. A float times zero may be NaN, and has a sign.
  const auto has = [&](std::string_view mode) {
    return opcode.find(mode) != std::string_view::npos;
  };
  if (is_among(mnemonic, "mul mad mul24 mad24") && (has(".lo") || has(".hi") || has(".wide"))) {
    for (RegisterUse& source : sources | std::views::take(2)) source.role = Role::Factor;
  }
}

void analyse_dataflow(Kernel& kernel) {
  RowSet used = used_rows(kernel, [](u32) { return true; });
  kernel.synchronisation = summarise(kernel, used);
  kernel.used_rows = std::move(used.rows);
  find_polls(kernel);
  find_conditional_loads(kernel);
  find_guesses(kernel);
  find_arrays(kernel);
}

std::vector<bool> loads_acted_on(const Kernel& kernel, const std::function<bool(u32)>& ran) {
  const RowSet used = used_rows(kernel, ran);
  std::vector<bool> loads;
  loads.reserve(kernel.code.size());
  for (const Instruction& it : kernel.code)
    loads.push_back(it.is_weak_load && used.has_result_of(statement_of(it)));
  return loads;
}

}  // namespace flatir::sim
