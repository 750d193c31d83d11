#include <flatir/sim/isa/fragments.h>
#include <flatir/sim/machine/vectors.h>

namespace flatir::sim {
namespace {

/// The vectors of two registers.
template <u32 Bytes>
struct RegisterPair {
  using V = Vectors<Bytes>;
  static constexpr u32 kEach = 2 * V::kParts;

  [[gnu::always_inline]] void load(const Row& first, const Row& second) {
    V::template load_some<kEach>(&first, words);
    V::template load_some<kEach>(&second, words + kEach);
  }
  [[gnu::always_inline]] void store(Row& first, Row& second) const {
    V::template store_some<kEach>(words, &first);
    V::template store_some<kEach>(words + kEach, &second);
  }

  // One register has rows 0 to 7 of every other column, and the second has rows 8 to 15.

  [[gnu::always_inline]] void to_strips(Strip* strips) {
    V::to_columns(words);
    FLATIR_UNROLL(4)
    for (std::size_t at = 0; at < 4; ++at)
      V::template store_some<V::kParts>(words + at * V::kParts, &strips[2 * at]);
  }
  [[gnu::always_inline]] void from_strips(const Strip* strips) {
    FLATIR_UNROLL(4)
    for (std::size_t at = 0; at < 4; ++at)
      V::template load_some<V::kParts>(&strips[2 * at], words + at * V::kParts);
    V::zip(words);
    V::zip(words);
  }

  typename V::Words words[2 * kEach];
};

template <u32 Bytes>
struct ReadOperand {
  [[gnu::always_inline]] static void run(const OperandFragment& fragment, const Row* registers,
                                         OperandRow* rows) {
    const std::size_t eights = fragment.regs.size() / 2;
    for (std::size_t at = 0; at < eights; ++at) {
      RegisterPair<Bytes> pair;
      pair.load(registers[fragment.regs[at].row], registers[fragment.regs[eights + at].row]);
      Vectors<Bytes>::template zip<4>(pair.words);
      Vectors<Bytes>::store(pair.words, rows + 8 * at);
    }
  }
};

template <u32 Bytes>
struct ReadAccumulator {
  [[gnu::always_inline]] static void run(const AccumulatorFragment& fragment, const Row* registers,
                                         Strip* strips) {
    const bool is_half = fragment.is_half;
    const std::size_t apart = is_half ? 1 : 2;
    for (std::size_t first = 0; first < fragment.regs.size(); first += 2 * apart, strips += 8) {
      for (u32 odd = 0; odd < 2; ++odd) {
        const Reg* const regs = &fragment.regs[first + (is_half ? 0 : odd)];
        RegisterPair<Bytes> pair;
        pair.load(registers[regs[0].row], registers[regs[apart].row]);
        if (is_half) {
          FLATIR_UNROLL(16)
          for (auto& word : pair.words) word = word >> 16 * odd & 0xFFFF;
        }
        pair.to_strips(strips + odd);
      }
    }
  }
};

template <u32 Bytes>
struct WriteAccumulator {
  [[gnu::always_inline]] static void run(const AccumulatorFragment& fragment, Row* registers,
                                         const Strip* strips) {
    const Reg* const end = fragment.regs.data() + fragment.regs.size();
    for (const Reg* regs = fragment.regs.data(); regs != end; strips += 8) {
      RegisterPair<Bytes> even;
      RegisterPair<Bytes> odd;
      even.from_strips(strips);
      odd.from_strips(strips + 1);
      if (fragment.is_half) {
        FLATIR_UNROLL(16)
        for (std::size_t at = 0; at < 4 * Vectors<Bytes>::kParts; ++at)
          even.words[at] |= odd.words[at] << 16;
        even.store(registers[regs[0].row], registers[regs[1].row]);
        regs += 2;
      } else {
        even.store(registers[regs[0].row], registers[regs[2].row]);
        odd.store(registers[regs[1].row], registers[regs[3].row]);
        regs += 4;
      }
    }
  }
};

}  // namespace

void OperandFragment::read(const Row* registers, OperandRow* rows, Simd simd) const {
  run_loop<ReadOperand>(simd, *this, registers, rows);
}

void AccumulatorFragment::read(const Row* registers, Strip* strips, Simd simd) const {
  run_loop<ReadAccumulator>(simd, *this, registers, strips);
}

void AccumulatorFragment::write(Row* registers, const Strip* strips, Simd simd) const {
  run_loop<WriteAccumulator>(simd, *this, registers, strips);
}

}  // namespace flatir::sim
