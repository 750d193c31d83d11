#pragma once

#include <flatir/sim/machine/lanes.h>

// Hot loops are compiled once for each instruction set, and chosen at run time.
#if defined(__x86_64__)
#define FLATIR_AVX2 [[gnu::target("avx2,fma")]]
#define FLATIR_AVX512 [[gnu::target("avx512f,avx512bw,avx512dq")]]
#else
#define FLATIR_AVX2
#define FLATIR_AVX512
#endif

namespace flatir::sim {

/// All give the same bits.
enum class Simd : u8 { Portable, Avx2, Avx512 };

inline Simd detect_simd() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) return Simd::Avx512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return Simd::Avx2;
#endif
  return Simd::Portable;
}

inline const Simd kBestSimd = detect_simd();

/// The best that this processor has. Before static initialisation, it is the portable one.
inline Simd best_simd() { return kBestSimd; }

template <class Loops>
FLATIR_AVX2 [[gnu::flatten]] auto with_avx2(const Loops& loops) {
  return loops();
}

/// Runs a few short loops over lanes, compiled for AVX2 if the processor has it.
template <class Loops>
auto vectorized(const Loops& loops) {
  return best_simd() >= Simd::Avx2 ? with_avx2(loops) : loops();
}

}  // namespace flatir::sim
