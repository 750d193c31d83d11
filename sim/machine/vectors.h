#pragma once

#include <flatir/sim/machine/simd.h>

#include <cstddef>
#include <cstring>
#include <utility>

// With a sanitizer's checks on every access, the unrolled loops would take minutes to compile.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define FLATIR_UNROLL(count)
#else
#define FLATIR_PRAGMA(text) _Pragma(#text)
#define FLATIR_UNROLL(count) FLATIR_PRAGMA(GCC unroll count)
#endif

// Loops in the compiler's generic vectors of `Bytes` bytes, which are inlined into one function for
// each instruction set. Vectors are passed by reference, so that their ABI never matters.
namespace flatir::sim {

template <class T, u32 Bytes>
struct Vector {
  using Type [[gnu::vector_size(Bytes)]] = T;
  /// For any memory. `memcpy` may move a vector in halves, and reading it whole then stalls.
  using InMemory [[gnu::vector_size(Bytes), gnu::may_alias, gnu::aligned(1)]] = T;
};

template <u32 Bytes>
struct Vectors {
  static constexpr u32 kWidth = Bytes / 4;
  /// How many hold sixteen words.
  static constexpr u32 kParts = 16 / kWidth;

  using Ints = typename Vector<s32, Bytes>::Type;
  using Words = typename Vector<u32, Bytes>::Type;
  using Floats = typename Vector<float, Bytes>::Type;
  using Shorts = typename Vector<s16, Bytes>::Type;
  using Halves = typename Vector<u16, Bytes>::Type;

  /// Fills `Count` vectors, or all of an array's. One copy of the whole would not stay in
  /// registers.
  template <std::size_t Count>
  [[gnu::always_inline]] static void load_some(const void* from, Words* out) {
    FLATIR_UNROLL(32)
    for (std::size_t at = 0; at < Count; ++at)
      out[at] = static_cast<const typename Vector<u32, Bytes>::InMemory*>(from)[at];
  }
  template <std::size_t Count>
  [[gnu::always_inline]] static void load(const void* from, Words (&out)[Count]) {
    load_some<Count>(from, out);
  }

  template <std::size_t Count>
  [[gnu::always_inline]] static void store_some(const Words* in, void* to) {
    FLATIR_UNROLL(32)
    for (std::size_t at = 0; at < Count; ++at)
      static_cast<typename Vector<u32, Bytes>::InMemory*>(to)[at] = in[at];
  }
  template <std::size_t Count>
  [[gnu::always_inline]] static void store(const Words (&in)[Count], void* to) {
    store_some<Count>(in, to);
  }

  /// The bits that are set in any lane.
  [[gnu::always_inline]] static u32 any_bits(const Words& words) {
    u32 bits = 0;
    for (u32 lane = 0; lane < kWidth; ++lane) bits |= words[lane];
    return bits;
  }

  /// Moves the even words to the first half, and the odd ones to the second.
  template <std::size_t Count>
  [[gnu::always_inline]] static void unzip(Words (&words)[Count]) {
    unzip(words, std::make_index_sequence<kWidth>());
  }

  /// Takes `Run` words from the first half and from the second in turn.
  template <std::size_t Run = 1, std::size_t Count>
  [[gnu::always_inline]] static void zip(Words (&words)[Count]) {
    zip<Run>(words, std::make_index_sequence<kWidth>());
  }

  /// Turns sixteen rows of four words into four of sixteen.
  [[gnu::always_inline]] static void to_columns(Words (&words)[4 * kParts]) {
    if constexpr (kWidth == 8) {
      Words in[8];
      load(words, in);
      FLATIR_UNROLL(2)
      for (std::size_t half = 0; half < 2; ++half) {
        Words rows[4];
        load(in + 4 * half, rows);
        zip<4>(rows);
        transpose_halves(rows);
        FLATIR_UNROLL(4)
        for (std::size_t column = 0; column < 4; ++column) words[2 * column + half] = rows[column];
      }
    } else {
      unzip(words);
      unzip(words);
    }
  }

 private:
  /// Transposes the four by four words in the low halves, and those in the high halves. AVX2 does
  /// that much faster than anything that crosses between them.
  [[gnu::always_inline]] static void transpose_halves(Words (&rows)[4]) {
    FLATIR_UNROLL(2)
    for (int round = 0; round < 2; ++round) {
      const Words in[4] = {rows[0], rows[1], rows[2], rows[3]};
      FLATIR_UNROLL(2)
      for (std::size_t at = 0; at < 2; ++at) {
        rows[2 * at] = __builtin_shufflevector(in[at], in[at + 2], 0, 8, 1, 9, 4, 12, 5, 13);
        rows[2 * at + 1] = __builtin_shufflevector(in[at], in[at + 2], 2, 10, 3, 11, 6, 14, 7, 15);
      }
    }
  }

  template <std::size_t Count, std::size_t... Lane>
  [[gnu::always_inline]] static void unzip(Words (&words)[Count], std::index_sequence<Lane...>) {
    Words in[Count];
    load(words, in);
    FLATIR_UNROLL(16)
    for (std::size_t at = 0; at < Count / 2; ++at) {
      words[at] = __builtin_shufflevector(in[2 * at], in[2 * at + 1], 2 * Lane...);
      words[Count / 2 + at] = __builtin_shufflevector(in[2 * at], in[2 * at + 1], 2 * Lane + 1 ...);
    }
  }

  static constexpr std::size_t zipped(std::size_t run, std::size_t lane) {
    return lane / run % 2 * kWidth + lane / (2 * run) * run + lane % run;
  }

  template <std::size_t Run, std::size_t Count, std::size_t... Lane>
  [[gnu::always_inline]] static void zip(Words (&words)[Count], std::index_sequence<Lane...>) {
    Words in[Count];
    load(words, in);
    FLATIR_UNROLL(16)
    for (std::size_t at = 0; at < Count / 2; ++at) {
      const Words& first = in[at];
      const Words& second = in[Count / 2 + at];
      words[2 * at] = __builtin_shufflevector(first, second, zipped(Run, Lane)...);
      words[2 * at + 1] = __builtin_shufflevector(first, second, zipped(Run, kWidth + Lane)...);
    }
  }
};

template <template <u32> class Loop, class... Args>
FLATIR_AVX2 void run_avx2(const Args&... args) {
  Loop<32>::run(args...);
}

template <template <u32> class Loop, class... Args>
FLATIR_AVX512 void run_avx512(const Args&... args) {
  Loop<64>::run(args...);
}

template <template <u32> class Loop, class... Args>
[[gnu::noinline]] void run_portable(const Args&... args) {
  Loop<16>::run(args...);
}

/// Calls `Loop<Bytes>::run`, compiled for the instruction set.
template <template <u32> class Loop, class... Args>
void run_loop(Simd simd, const Args&... args) {
  if (simd == Simd::Avx512) return run_avx512<Loop>(args...);
  if (simd == Simd::Avx2) return run_avx2<Loop>(args...);
  run_portable<Loop>(args...);
}

}  // namespace flatir::sim
