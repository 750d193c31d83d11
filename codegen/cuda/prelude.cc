#include <flatir/codegen/cuda/helpers.h>
#include <flatir/codegen/cuda/pairs.h>
#include <flatir/codegen/cuda/prelude.h>
#include <flatir/codegen/cuda/scalar_types.h>
#include <flatir/support/c_names.h>

#include <algorithm>
#include <array>
#include <unordered_map>
#include <vector>

namespace flatir::codegen {
namespace {

/// Arithmetic, vectors and checks.
constexpr auto kFunctions = std::to_array<Definition>({
    {"round_to_odd", R"(
// Rounding this float to a narrower type gives what rounding x itself would.
template <class T>
__device__ __forceinline__ float round_to_odd(T x) {
  const float truncated = T(0.5) != 0 ? __double2float_rz(x) : T(-1) < 0 ? __ll2float_rz(x) : __ull2float_rz(x);
  return __uint_as_float(__float_as_uint(truncated) | (T(truncated) != x));
}
)"},
    {"saturate_to", R"(
template <class Integer, class Float>
__device__ __forceinline__ Integer saturate_to(Float x) {
  constexpr bool is_signed = Integer(-1) < 0;
  constexpr Integer most = Integer(~0UL >> (64 - 8 * sizeof(Integer) + is_signed));
  constexpr Integer least = is_signed ? -most - 1 : 0;
  if constexpr (sizeof(Float) == 4 && sizeof(Integer) <= 4) {
    // For these, the instruction itself saturates and takes NaN to 0.
    decltype(most + 0) word;
    if constexpr (decltype(word)(-1) < 0) asm("cvt.rzi.s32.f32 %0, %1;" : "=r"(word) : "f"(x));
    else asm("cvt.rzi.u32.f32 %0, %1;" : "=r"(word) : "f"(x));
    return word < least ? least : word > most ? most : word;
  } else {
    return x != x ? 0 : x <= Float(least) ? least : x >= Float(most) ? most : Integer(x);
  }
}
)"},
    {"floor_div", R"(
template <class T>
__device__ __forceinline__ T floor_div(T a, T b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}
)"},
    {"ceil_div", R"(
template <class T>
__device__ __forceinline__ T ceil_div(T a, T b) {
  return a / b + (a % b != 0 && (a < 0) == (b < 0));
}
)"},
    {"trunc_mod", R"(
template <class T>
__device__ __forceinline__ T trunc_mod(T a, T b) {
  return b == -1 ? 0 : a % b;
}
)"},
    {"floor_mod", R"(
template <class T>
__device__ __forceinline__ T floor_mod(T a, T b) {
  const T rest = trunc_mod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
)"},
    {"minimum", R"(
// Skips NaN, and puts -0.0 below 0.0.
__device__ __forceinline__ float minimum(float a, float b) {
  asm("min.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ __forceinline__ double minimum(double a, double b) {
  asm("min.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  return a;
}
template <class T>
__device__ __forceinline__ T minimum(T a, T b) {
  return __float_as_uint(minimum(float(a), float(b))) == __float_as_uint(float(a)) ? a : b;
}
)"},
    {"maximum", R"(
// Skips NaN, and puts -0.0 below 0.0.
__device__ __forceinline__ float maximum(float a, float b) {
  asm("max.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
}
__device__ __forceinline__ double maximum(double a, double b) {
  asm("max.f64 %0, %0, %1;" : "+d"(a) : "d"(b));
  return a;
}
template <class T>
__device__ __forceinline__ T maximum(T a, T b) {
  return __float_as_uint(maximum(float(a), float(b))) == __float_as_uint(float(a)) ? a : b;
}
)"},
    {"absolute", R"(
__device__ __forceinline__ float absolute(float x) { return fabsf(x); }
__device__ __forceinline__ double absolute(double x) { return fabs(x); }
template <class T>
__device__ __forceinline__ auto absolute(T x) -> decltype(T(x % 1)) {
  return x < 0 ? -x : x;
}
template <class T>
__device__ __forceinline__ auto absolute(T x) -> decltype(x.bits, T()) {
  x.bits &= (1u << (8 * sizeof x - 1)) - 1;
  return x;
}
)"},
    {"fused_multiply_add", R"(
__device__ __forceinline__ float fused_multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
__device__ __forceinline__ double fused_multiply_add(double a, double b, double c) { return fma(a, b, c); }
__device__ __forceinline__ half fused_multiply_add(half a, half b, half c) {
  asm("fma.rn.f16 %0, %1, %2, %0;" : "+h"(c.bits) : "h"(a.bits), "h"(b.bits));
  return c;
}
__device__ __forceinline__ bfloat16 fused_multiply_add(bfloat16 a, bfloat16 b, bfloat16 c) {
  asm("fma.rn.bf16 %0, %1, %2, %0;" : "+h"(c.bits) : "h"(a.bits), "h"(b.bits));
  return c;
}
)"},
    {"choose", R"(
template <class T>
__device__ __forceinline__ T choose(bool condition, T if_true, T if_false) {
  return condition ? if_true : if_false;
}
)"},
    {"next_index", R"(
// Stops at `end`, where adding the step could overflow.
template <class T>
__device__ __forceinline__ T next_index(T index, T step, T end) {
  return uint64_t(end) - uint64_t(index) > uint64_t(step) ? T(index + step) : end;
}
)"},

    {"Vec", R"(
template <class T, int N>
struct Vec {
  T lane[N];
};
)"},
    {"lanewise", R"(
template <class Function, int N, class... T>
__device__ __forceinline__ auto lanewise(Function function, const Vec<T, N>&... operands) {
  Vec<decltype(function(operands.lane[0]...)), N> result;
#pragma unroll
  for (int i = 0; i < N; ++i) result.lane[i] = function(operands.lane[i]...);
  return result;
}
)"},
    {"ramp", R"(
template <int N, class T>
__device__ __forceinline__ Vec<T, N> ramp(T base, T stride) {
  Vec<T, N> result{{base}};
#pragma unroll
  for (int i = 1; i < N; ++i) result.lane[i] = result.lane[i - 1] + stride;
  return result;
}
)"},
    {"broadcast", R"(
template <int N, class T>
__device__ __forceinline__ Vec<T, N> broadcast(T value) {
  Vec<T, N> result;
#pragma unroll
  for (int i = 0; i < N; ++i) result.lane[i] = value;
  return result;
}
)"},
    {"gather", R"(
template <class T, class Index, int N>
__device__ __forceinline__ Vec<T, N> gather(const T* tensor, const Vec<Index, N>& indices) {
  return lanewise([&](Index index) { return tensor[index]; }, indices);
}
)"},
    {"scatter", R"(
template <class T, class Index, int N>
__device__ __forceinline__ void scatter(T* tensor, const Vec<Index, N>& indices, const Vec<T, N>& values) {
#pragma unroll
  for (int i = 0; i < N; ++i) tensor[indices.lane[i]] = values.lane[i];
}
)"},
    {"WideWords", R"(
// The bytes of a vector, in the widest words that one instruction moves. Floats stay floats, or the
// compiler would keep a sum in two kinds of register.
template <int Bytes, class T = void> struct WideWords { uint4 word[Bytes / 16]; };
template <int Bytes> struct WideWords<Bytes, float> { float4 word[Bytes / 16]; };
template <> struct WideWords<8, float> { float2 word[1]; };
template <class T> struct WideWords<8, T> { uint2 word[1]; };
template <class T> struct WideWords<4, T> { uint32_t word[1]; };
template <class T> struct WideWords<2, T> { uint16_t word[1]; };
)"},
    {"load_wide", R"(
template <int N, class T>
__device__ __forceinline__ Vec<T, N> load_wide(const T* address) {
  const auto words = *reinterpret_cast<const WideWords<N * sizeof(T), T>*>(address);
  return bit_cast<Vec<T, N>>(words);
}
)"},
    {"store_wide", R"(
template <class T, int N>
__device__ __forceinline__ void store_wide(T* address, const Vec<T, N>& values) {
  using Words = WideWords<N * sizeof(T), T>;
  *reinterpret_cast<Words*>(address) = bit_cast<Words>(values);
}
)"},

    {"shared_address", R"(
__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return uint32_t(__cvta_generic_to_shared(pointer));
}
)"},
    {"TensorMap", R"(
struct alignas(128) TensorMap {
  uint64_t opaque[16];
};
)"},
    {"pin_words", R"(
template <int N>
__device__ __forceinline__ void pin_words(void* registers) {
#pragma unroll
  for (int i = 0; i < N; ++i) asm volatile("" : "+r"(static_cast<uint32_t*>(registers)[i]) : : "memory");
}
)"},
    {"pin_registers", R"(
template <int N>
__device__ __forceinline__ void pin_registers(float* registers) {
#pragma unroll
  for (int i = 0; i < N; ++i) asm volatile("" : "+f"(registers[i]) : : "memory");
}
template <int N>
__device__ __forceinline__ void pin_registers(void* registers) { pin_words<N>(registers); }
)"},
    {"fail_at", R"(
// Tells the host which check failed. The host sets failure[1] if the thread may exit alone.
__device__ __forceinline__ void fail_at(uint64_t* failure, uint64_t site) {
  if (failure[1] != 0) {
    *failure = site;
    asm volatile("exit;" ::: "memory");
  }
  *static_cast<volatile uint64_t*>(failure) = site;
  __threadfence_system();
  __trap();
}
)"},
    {"checked_index", R"(
template <class T>
__device__ __forceinline__ T checked_index(T index, T extent, uint64_t* failure, uint64_t site) {
  if (index < 0 || index >= extent) fail_at(failure, site);
  return index;
}
)"},
    {"checked_that", R"(
template <class T>
__device__ __forceinline__ T checked_that(bool holds, T value, uint64_t* failure, uint64_t site) {
  if (!holds) fail_at(failure, site);
  return value;
}
)"},
    {"checked_add", R"(
template <class T>
__device__ __forceinline__ T checked_add(T a, T b, uint64_t* failure, uint64_t site) {
  const T sum = T(uint64_t(a) + uint64_t(b));
  return checked_that(((a ^ sum) & (b ^ sum)) >= 0, sum, failure, site);
}
)"},
    {"checked_sub", R"(
template <class T>
__device__ __forceinline__ T checked_sub(T a, T b, uint64_t* failure, uint64_t site) {
  const T difference = T(uint64_t(a) - uint64_t(b));
  return checked_that(((a ^ b) & (a ^ difference)) >= 0, difference, failure, site);
}
)"},
    {"checked_mul", R"(
template <class T>
__device__ __forceinline__ T checked_mul(T a, T b, uint64_t* failure, uint64_t site) {
  const int64_t low = int64_t(uint64_t(a) * uint64_t(b));
  const bool fits = sizeof(T) < 8 ? T(low) == low : __mul64hi(a, b) == low >> 63;
  return checked_that(fits, T(low), failure, site);
}
)"},
    {"flag_mask", R"(
// The bits of one word that lie in a run of flags.
__device__ __forceinline__ uint32_t flag_mask(int word, int first, int count) {
  const int low = max(first - 32 * word, 0), high = min(first + count - 32 * word, 32);
  return high > low ? ~0u >> (32 - (high - low)) << low : 0;
}
)"},
    {"mark_written", R"(
template <int Count>
__device__ __forceinline__ void mark_written(uint32_t* flags, int first) {
#pragma unroll
  for (int i = 0; i < (Count + 62) / 32; ++i) {
    if (const uint32_t mask = flag_mask((first >> 5) + i, first, Count)) flags[(first >> 5) + i] |= mask;
  }
}
)"},
    {"is_written", R"(
template <int Count>
__device__ __forceinline__ bool is_written(const uint32_t* flags, int first) {
  uint32_t missing = 0;
#pragma unroll
  for (int i = 0; i < (Count + 62) / 32; ++i) {
    if (const uint32_t mask = flag_mask((first >> 5) + i, first, Count)) missing |= mask & ~flags[(first >> 5) + i];
  }
  return missing == 0;
}
)"},
});

/// Each may use those before it.
const std::vector<Definition>& definitions() {
  static const auto all = [] {
    std::vector<Definition> joined;
    for (const std::span<const Definition> part :
         {scalar_definitions(), std::span<const Definition>(kFunctions), packed_definitions(),
          pair_definitions(), helper_definitions()})
      joined.insert(joined.end(), part.begin(), part.end());
    return joined;
  }();
  return all;
}

using Needed = std::vector<bool>;

const std::unordered_map<std::string_view, std::size_t>& positions() {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, std::size_t> all;
    for (std::size_t i = 0; i < definitions().size(); ++i) all.emplace(definitions()[i].name, i);
    return all;
  }();
  return by_name;
}

void mark_mentioned(std::string_view code, Needed& needed) {
  for (const auto* start = code.begin(); start != code.end();) {
    const auto* end = std::find_if_not(start, code.end(), is_in_c_name);
    if (const auto found = positions().find({start, end}); found != positions().end())
      needed[found->second] = true;
    start = std::find_if(end, code.end(), is_in_c_name);
  }
}

}  // namespace

std::string prelude_for(std::string_view code) {
  Needed needed(definitions().size());
  mark_mentioned(code, needed);
  for (std::size_t i = needed.size(); i-- > 0;) {
    if (needed[i]) mark_mentioned(definitions()[i].text, needed);
  }
  std::string prelude;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) prelude += definitions()[i].text;
  }
  return prelude;
}

bool is_prelude_name(std::string_view name) { return positions().contains(name); }

}  // namespace flatir::codegen
