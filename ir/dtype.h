#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace flatir::ir {

enum class ScalarKind : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Float8E4M3,
  Float8E5M2,
  Float4E2M1,
  Float8E8M0,
  Int4,
  UInt4,
  UInt128,
};

/// Everything about one scalar type.
struct ScalarInfo {
  enum class Family : std::uint8_t { Bool, Signed, Unsigned, Float };
  enum class Specials : std::uint8_t { None, Nan, NanAndInfinity };

  ScalarKind kind;
  std::string_view name;
  Family family;
  /// In memory.
  int bits;
  /// Of two mixed operands, the one of higher rank gives the type.
  int rank;
  /// Its `DLDataTypeCode`, as a number because older DLPack headers lack some.
  std::uint8_t dlpack_code;
  /// Of a float. One that has no other bits is a power of two, with no sign.
  int exponent_bits = 0;
  Specials specials = Specials::None;
  /// False for a type that is only loaded, stored, selected, cast and reinterpreted.
  bool has_arithmetic = true;
  /// The first version of the file format that has it.
  std::uint32_t format_version = 1;

  [[nodiscard]] constexpr bool has_sign_bit() const {
    return family == Family::Signed || (family == Family::Float && exponent_bits < bits);
  }
  /// Of a float.
  [[nodiscard]] constexpr int fraction_bits() const {
    return bits - exponent_bits - (has_sign_bit() ? 1 : 0);
  }
};

/// In the order of `ScalarKind`.
inline constexpr std::array kScalars = [] {
  using enum ScalarKind;
  using enum ScalarInfo::Specials;
  using Is = ScalarInfo::Family;
  constexpr bool kStorageOnly = false;
  // clang-format off
  return std::to_array<ScalarInfo>({
      // kind      name              family        bits rank DLPack exponent
      {Bool,       "bool",           Is::Bool,       8,   0,  6},
      {Int8,       "int8",           Is::Signed,     8,  30,  0},
      {Int16,      "int16",          Is::Signed,    16,  50,  0},
      {Int32,      "int32",          Is::Signed,    32,  70,  0},
      {Int64,      "int64",          Is::Signed,    64,  90,  0},
      {UInt8,      "uint8",          Is::Unsigned,   8,  40,  1},
      {UInt16,     "uint16",         Is::Unsigned,  16,  60,  1},
      {UInt32,     "uint32",         Is::Unsigned,  32,  80,  1},
      {UInt64,     "uint64",         Is::Unsigned,  64, 100,  1},
      {Float16,    "float16",        Is::Float,     16, 160,  2,  5, NanAndInfinity},
      {BFloat16,   "bfloat16",       Is::Float,     16, 150,  4,  8, NanAndInfinity},
      {Float32,    "float32",        Is::Float,     32, 180,  2,  8, NanAndInfinity},
      {Float64,    "float64",        Is::Float,     64, 190,  2, 11, NanAndInfinity},
      {Float8E4M3, "float8_e4m3fn",  Is::Float,      8, 130, 10,  4, Nan},
      {Float8E5M2, "float8_e5m2",    Is::Float,      8, 140, 12,  5, NanAndInfinity},
      {Float4E2M1, "float4_e2m1fn",  Is::Float,      4, 120, 17,  2, None, kStorageOnly, 2},
      {Float8E8M0, "float8_e8m0fnu", Is::Float,      8, 170, 14,  8, Nan,  kStorageOnly, 2},
      {Int4,       "int4",           Is::Signed,     4,  10,  0,  0, None, kStorageOnly, 2},
      {UInt4,      "uint4",          Is::Unsigned,   4,  20,  1,  0, None, kStorageOnly, 2},
      {UInt128,    "uint128",        Is::Unsigned, 128, 110,  1,  0, None, kStorageOnly, 2},
  });
  // clang-format on
}();

inline constexpr int kMaxLanes = 64;

/// A number type or a vector of one. The default has no lanes, and stands for "not a number type".
struct DType {
  ScalarKind scalar = ScalarKind::Bool;
  std::uint16_t lanes = 0;

  explicit constexpr operator bool() const { return lanes != 0; }
  friend constexpr bool operator==(DType, DType) = default;

  [[nodiscard]] constexpr const ScalarInfo& info() const {
    return kScalars[static_cast<std::size_t>(scalar)];
  }
  [[nodiscard]] constexpr bool is_bool() const { return is(ScalarInfo::Family::Bool); }
  [[nodiscard]] constexpr bool is_signed() const { return is(ScalarInfo::Family::Signed); }
  [[nodiscard]] constexpr bool is_unsigned() const { return is(ScalarInfo::Family::Unsigned); }
  [[nodiscard]] constexpr bool is_integer() const { return is_signed() || is_unsigned(); }
  [[nodiscard]] constexpr bool is_float() const { return is(ScalarInfo::Family::Float); }
  [[nodiscard]] constexpr bool has_arithmetic() const {
    return lanes != 0 && info().has_arithmetic;
  }
  [[nodiscard]] constexpr bool is_scalar() const { return lanes == 1; }
  [[nodiscard]] constexpr bool is_vector() const { return lanes > 1; }

  [[nodiscard]] constexpr DType element() const { return {scalar, 1}; }
  [[nodiscard]] constexpr DType with_lanes(std::int64_t count) const {
    return {scalar, static_cast<std::uint16_t>(count)};
  }
  /// Of one lane. A bool is stored in 8 bits.
  [[nodiscard]] constexpr int bits() const { return info().bits; }
  /// Of all lanes.
  [[nodiscard]] constexpr int total_bits() const { return bits() * lanes; }
  /// Whether neighbouring elements of a tensor share a byte.
  [[nodiscard]] constexpr bool is_packed() const { return total_bits() % 8 != 0; }
  /// Of one value by itself, with all its lanes. For the size of several, use `bytes_for`.
  [[nodiscard]] constexpr int bytes() const { return bytes_for(1); }
  /// What so many adjacent elements take, rounded up to a whole byte.
  template <class Count>
  [[nodiscard]] constexpr Count bytes_for(Count elements) const {
    return is_packed() ? ((elements * total_bits()) + 7) / 8 : elements * (total_bits() / 8);
  }
  /// How many whole elements fit in so many bytes.
  template <class Count>
  [[nodiscard]] constexpr Count elements_in(Count bytes) const {
    return bytes * 8 / total_bits();
  }

 private:
  [[nodiscard]] constexpr bool is(ScalarInfo::Family family) const {
    return lanes != 0 && info().family == family;
  }
};

inline constexpr DType boolean{ScalarKind::Bool, 1};
inline constexpr DType int8{ScalarKind::Int8, 1};
inline constexpr DType int16{ScalarKind::Int16, 1};
inline constexpr DType int32{ScalarKind::Int32, 1};
inline constexpr DType int64{ScalarKind::Int64, 1};
inline constexpr DType uint8{ScalarKind::UInt8, 1};
inline constexpr DType uint16{ScalarKind::UInt16, 1};
inline constexpr DType uint32{ScalarKind::UInt32, 1};
inline constexpr DType uint64{ScalarKind::UInt64, 1};
inline constexpr DType float16{ScalarKind::Float16, 1};
inline constexpr DType bfloat16{ScalarKind::BFloat16, 1};
inline constexpr DType float32{ScalarKind::Float32, 1};
inline constexpr DType float64{ScalarKind::Float64, 1};
inline constexpr DType float8_e4m3fn{ScalarKind::Float8E4M3, 1};
inline constexpr DType float8_e5m2{ScalarKind::Float8E5M2, 1};
inline constexpr DType float4_e2m1fn{ScalarKind::Float4E2M1, 1};
inline constexpr DType float8_e8m0fnu{ScalarKind::Float8E8M0, 1};
// CUDA's vectors `int4` and `uint4` would clash with these two under `using namespace flatir::ir`.
inline constexpr DType int4_packed{ScalarKind::Int4, 1};
inline constexpr DType uint4_packed{ScalarKind::UInt4, 1};
inline constexpr DType uint128{ScalarKind::UInt128, 1};

/// "float32", "int8x4", "float8_e4m3fn".
[[nodiscard]] std::string to_string(DType type);
[[nodiscard]] std::optional<DType> parse_dtype(std::string_view name);

/// The type in which mixed operands meet: a float over an integer over a bool, then the wider,
/// then unsigned over signed and float16 over bfloat16. A scalar takes the other's lanes.
[[nodiscard]] DType promote(DType a, DType b);

enum class MemoryScope : std::uint8_t { Global, Shared, SharedDyn, Local, Tmem };

[[nodiscard]] constexpr bool is_shared(MemoryScope scope) {
  return scope == MemoryScope::Shared || scope == MemoryScope::SharedDyn;
}

/// "global", "shared", "shared.dyn", "local" or "tmem".
[[nodiscard]] std::string_view to_string(MemoryScope scope);
[[nodiscard]] std::optional<MemoryScope> parse_scope(std::string_view name);

}  // namespace flatir::ir
