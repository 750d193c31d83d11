#include <flatir/codegen/cuda/scalar_types.h>

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace flatir::codegen {
namespace {

constexpr auto kScalarDefinitions = std::to_array<Definition>({
    {"int8_t", "using int8_t = signed char;\n"},
    {"int16_t", "using int16_t = short;\n"},
    {"int64_t", "using int64_t = long;\n"},
    {"uint8_t", "using uint8_t = unsigned char;\n"},
    {"uint16_t", "using uint16_t = unsigned short;\n"},
    {"uint32_t", "using uint32_t = unsigned;\n"},
    {"uint64_t", "using uint64_t = unsigned long;\n"},

    {"bit_cast", R"(
template <class To, class From>
__device__ __forceinline__ To bit_cast(const From& from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}
)"},
    {"NarrowFloat", R"(
// A float has more than twice the digits, so computing in it and rounding again is exact.
template <class T>
struct NarrowFloat {
  friend __device__ T operator+(T a, T b) { return T(float(a) + float(b)); }
  friend __device__ T operator-(T a, T b) { return T(float(a) - float(b)); }
  friend __device__ T operator*(T a, T b) { return T(float(a) * float(b)); }
  friend __device__ T operator/(T a, T b) { return T(float(a) / float(b)); }
};
)"},
    {"half", R"(
struct half {
  uint16_t bits;
  half() = default;
  explicit __device__ half(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  explicit __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
  __device__ half operator+(half a) const { asm("add.rn.f16 %0, %1, %0;" : "+h"(a.bits) : "h"(bits)); return a; }
  __device__ half operator-(half a) const { asm("sub.rn.f16 %0, %1, %0;" : "+h"(a.bits) : "h"(bits)); return a; }
  __device__ half operator*(half a) const { asm("mul.rn.f16 %0, %1, %0;" : "+h"(a.bits) : "h"(bits)); return a; }
  __device__ half operator/(half a) const { return half(float(*this) / float(a)); }
};
)"},
    {"bfloat16", R"(
struct bfloat16 : NarrowFloat<bfloat16> {
  uint16_t bits;
  bfloat16() = default;
  explicit __device__ bfloat16(float x) { asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  explicit __device__ operator float() const { return __uint_as_float(uint32_t(bits) << 16); }
};
)"},
    {"encode_float8", R"(
// Rounds to nearest even and saturates.
template <int FractionBits>
__device__ __forceinline__ uint8_t encode_float8(float x) {
#if __CUDA_ARCH__ >= 890
  uint16_t pair;
  if (FractionBits == 3) asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
  if (FractionBits == 2) asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %1;" : "=h"(pair) : "f"(x));
  return uint8_t(pair);
#else
  constexpr int bias = FractionBits == 3 ? 7 : 15, dropped = 23 - FractionBits;
  if (x != x) return 0x7F;
  const float size = fminf(fabsf(x), FractionBits == 3 ? 448.0f : 57344.0f);
  const uint32_t bits = __float_as_uint(size);
  const uint32_t rounded = (bits + (1u << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
  const uint32_t code = bits >> 23 > 127 - bias ? rounded - ((127 - bias) << FractionBits)
                                                : __float2uint_rn(size * (1 << (bias - 1 + FractionBits)));
  return uint8_t(code | (__float_as_uint(x) >> 24 & 0x80));
#endif
}
)"},
    {"float8_e4m3", R"(
struct float8_e4m3 : NarrowFloat<float8_e4m3> {
  uint8_t bits;
  float8_e4m3() = default;
  explicit __device__ float8_e4m3(float x) : bits(encode_float8<3>(x)) {}
  explicit __device__ operator float() const {
#if __CUDA_ARCH__ >= 890
    uint32_t pair;
    asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(uint16_t(bits)));
    return float(bit_cast<half>(uint16_t(pair)));
#else
    const int size = (bits & 0x7F) == 0x7F ? 0x7E00 : (bits & 0x7F) << 7;
    return float(bit_cast<half>(uint16_t((bits & 0x80) << 8 | size))) * 256.0f;
#endif
  }
};
)"},
    {"float8_e5m2", R"(
struct float8_e5m2 : NarrowFloat<float8_e5m2> {
  uint8_t bits;
  float8_e5m2() = default;
  explicit __device__ float8_e5m2(float x) : bits(encode_float8<2>(x)) {}
  explicit __device__ operator float() const { return float(bit_cast<half>(uint16_t(bits << 8))); }
};
)"},
    {"float8_e8m0", R"(
// The power of two nearest to the magnitude. Ties go up, and the ends saturate.
struct float8_e8m0 {
  uint8_t bits;
  float8_e8m0() = default;
  explicit __device__ float8_e8m0(float x) {
    const uint32_t size = __float_as_uint(x) & 0x7FFFFFFF;
    bits = size > 0x7F800000 ? 255 : size < 0x600000 ? 0 : min((size + 0x400000) >> 23, 254u);
  }
  explicit __device__ operator float() const {
    return __uint_as_float(bits == 255 ? 0x7FC00000 : bits == 0 ? 0x400000 : uint32_t(bits) << 23);
  }
};
)"},
    {"uint128_t", R"(
struct alignas(16) uint128_t {
  uint64_t low, high;
  uint128_t() = default;
  explicit __device__ uint128_t(uint64_t x) : low(x), high(0) {}
  explicit __device__ uint128_t(int64_t x) : low(x), high(x >> 63) {}
  // Truncates and saturates, and NaN gives 0.
  explicit __device__ uint128_t(double x) {
    x = x > 0 ? x : 0;
    high = __double2ull_rz(x * 0x1p-64);
    low = x >= 0x1p128 ? high : __double2ull_rz(x - __ull2double_rz(high) * 0x1p64);
  }
  explicit __device__ operator bool() const { return (low | high) != 0; }
  // Rounding to odd lets a narrower float round again, and still be right.
  __device__ double to_double(bool to_odd) const {
    const int spare = __clzll(high);
    const uint64_t top = high == 0 ? low : high << spare | low >> 1 >> (63 - spare) | (low << spare != 0);
    const double down = __ull2double_rz(top);
    const double odd = __longlong_as_double(__double_as_longlong(down) | (__double2ull_rz(down) != top));
    return (to_odd ? odd : __ull2double_rn(top)) * __longlong_as_double(int64_t(1023 + 64 - spare) << 52);
  }
};
)"},
});

constexpr auto kPackedDefinitions = std::to_array<Definition>({
    {"Nibble", R"(
// Four bits, in the low half of a byte. Vectors and tensors hold two to a byte.
template <class Code>
struct Nibble {
  uint8_t bits;
  Nibble() = default;
  explicit __device__ Nibble(typename Code::Number x) : bits(Code::encode(x) & 15) {}
  explicit __device__ operator typename Code::Number() const { return Code::decode(bits & 15); }
};
template <class Code, int N>
struct Vec<Nibble<Code>, N> {
  struct Lanes {
    struct Place {
      uint8_t& pair;
      int shift;
      __device__ void operator=(Nibble<Code> x) { pair = pair & ~(15 << shift) | (x.bits & 15) << shift; }
    };
    uint8_t pairs[(N + 1) / 2] = {};
    Lanes() = default;
    template <class... Rest>
    __device__ Lanes(Nibble<Code> first, Rest... rest) {
      int i = 0;
      (*this)[i++] = first, (((*this)[i++] = rest), ...);
    }
    __device__ Place operator[](int i) { return {pairs[i / 2], i % 2 * 4}; }
    __device__ Nibble<Code> operator[](int i) const {
      return bit_cast<Nibble<Code>>(uint8_t(pairs[i / 2] >> i % 2 * 4 & 15));
    }
  } lane;
};
)"},
    {"int4_t", R"(
struct SignedNibbleCode {
  using Number = int;
  static __device__ int encode(int x) { return x; }
  static __device__ int decode(int bits) { return (bits ^ 8) - 8; }
};
using int4_t = Nibble<SignedNibbleCode>;
)"},
    {"uint4_t", R"(
struct UnsignedNibbleCode {
  using Number = int;
  static __device__ int encode(int x) { return x; }
  static __device__ int decode(int bits) { return bits; }
};
using uint4_t = Nibble<UnsignedNibbleCode>;
)"},
    {"float4_e2m1", R"(
struct Float4NibbleCode {
  using Number = float;
  // Counts the midpoints below the magnitude, with ties to even. It saturates, and NaN gives 6.
  static __device__ int encode(float x) {
    const float size = fabsf(x);
    const int code = (size > 0.25f) + (size >= 0.75f) + (size > 1.25f) + (size >= 1.75f) +
                     (size > 2.5f) + (size >= 3.5f) + (size > 5.0f);
    return x != x ? 7 : code | __float_as_uint(x) >> 31 << 3;
  }
  // With its bits in a half's places, the number is 2^14 times too small.
  static __device__ float decode(int bits) {
    return float(bit_cast<half>(uint16_t((bits & 8) << 12 | (bits & 7) << 9))) * 16384.0f;
  }
};
using float4_e2m1 = Nibble<Float4NibbleCode>;
)"},
    {"load_nibble", R"(
// The comment tells flatir's simulator which half of the byte the thread uses.
template <class T>
__device__ __forceinline__ T load_nibble(const T* tensor, int64_t index) {
  const uint32_t shift = (index & 1) * 4;
  uint32_t pair;
  asm volatile("//flatir annotate.nibble %2;\nld.u8 %0, [%1];"
               : "=r"(pair) : "l"(tensor + (index >> 1)), "r"(shift) : "memory");
  return bit_cast<T>(uint8_t(pair >> shift & 15));
}
)"},
    {"store_nibble", R"(
// Another thread may be storing the other half of the byte, so two atomics clear and set this one.
template <class T>
__device__ __forceinline__ T store_nibble(T* tensor, int64_t index, T value) {
  const uint64_t address = reinterpret_cast<uint64_t>(tensor + (index >> 1));
  const uint32_t shift = (address & 3) * 8 + (index & 1) * 4;
  asm volatile("//flatir annotate.nibble %1;\nred.and.b32 [%0], %2;\n"
               "//flatir annotate.nibble %1;\nred.or.b32 [%0], %3;"
               : : "l"(address & ~3UL), "r"(shift), "r"(~(15u << shift)), "r"((value.bits & 15u) << shift)
               : "memory");
  return value;
}
)"},
    {"load_local_nibble", R"(
template <class T>
__device__ __forceinline__ T load_local_nibble(const T* tensor, int64_t index) {
  return bit_cast<T>(uint8_t(tensor[index >> 1].bits >> (index & 1) * 4 & 15));
}
)"},
    {"store_local_nibble", R"(
template <class T>
__device__ __forceinline__ T store_local_nibble(T* tensor, int64_t index, T value) {
  const int shift = (index & 1) * 4;
  tensor[index >> 1].bits = tensor[index >> 1].bits & ~(15 << shift) | (value.bits & 15) << shift;
  return value;
}
)"},
    {"NibbleWords", R"(
template <> struct WideWords<1> { uint8_t word[1]; };
template <int N> using NibbleWords = WideWords<N / 2>;
)"},
    {"load_nibbles", R"(
template <class T, int N>
__device__ __forceinline__ Vec<T, N> load_nibbles(const void* address) {
  const auto words = *static_cast<const NibbleWords<N>*>(address);
  return bit_cast<Vec<T, N>>(words);
}
)"},
    {"store_nibbles", R"(
template <class T, int N>
__device__ __forceinline__ void store_nibbles(void* address, const Vec<T, N>& values) {
  *static_cast<NibbleWords<N>*>(address) = bit_cast<NibbleWords<N>>(values);
}
)"},
});

constexpr std::string_view name_in_cuda(ir::ScalarKind scalar) {
  using enum ir::ScalarKind;
  switch (scalar) {
    case Bool: return "bool";
    case Int4: return "int4_t";
    case Int8: return "int8_t";
    case Int16: return "int16_t";
    case Int32: return "int";
    case Int64: return "int64_t";
    case UInt4: return "uint4_t";
    case UInt8: return "uint8_t";
    case UInt16: return "uint16_t";
    case UInt32: return "uint32_t";
    case UInt64: return "uint64_t";
    case UInt128: return "uint128_t";
    case Float4E2M1: return "float4_e2m1";
    case Float8E4M3: return "float8_e4m3";
    case Float8E5M2: return "float8_e5m2";
    case Float8E8M0: return "float8_e8m0";
    case Float16: return "half";
    case BFloat16: return "bfloat16";
    case Float32: return "float";
    case Float64: break;
  }
  return "double";
}

constexpr bool is_defined(const ir::ScalarInfo& scalar) {
  const std::string_view name = name_in_cuda(scalar.kind);
  return name == "bool" || name == "int" || name == "float" || name == "double" ||
         std::ranges::count(kScalarDefinitions, name, &Definition::name) != 0 ||
         std::ranges::count(kPackedDefinitions, name, &Definition::name) != 0;
}
static_assert(std::ranges::all_of(ir::kScalars, is_defined), "each scalar type needs a definition");

}  // namespace

std::span<const Definition> scalar_definitions() { return kScalarDefinitions; }
std::span<const Definition> packed_definitions() { return kPackedDefinitions; }

std::string type_name(ir::DType type) {
  const std::string_view scalar = name_in_cuda(type.scalar);
  return type.is_scalar() ? std::string(scalar) : fmt::format("Vec<{}, {}>", scalar, type.lanes);
}

}  // namespace flatir::codegen
