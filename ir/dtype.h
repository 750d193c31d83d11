#pragma once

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
};

inline constexpr int kMaxLanes = 64;

/// A number type or a vector of one. The default has no lanes, and stands for "not a number type".
struct DType {
  ScalarKind scalar = ScalarKind::Bool;
  std::uint16_t lanes = 0;

  explicit constexpr operator bool() const { return lanes != 0; }
  friend constexpr bool operator==(DType, DType) = default;

  [[nodiscard]] constexpr bool is_bool() const { return among(ScalarKind::Bool, ScalarKind::Bool); }
  [[nodiscard]] constexpr bool is_signed() const {
    return among(ScalarKind::Int8, ScalarKind::Int64);
  }
  [[nodiscard]] constexpr bool is_unsigned() const {
    return among(ScalarKind::UInt8, ScalarKind::UInt64);
  }
  [[nodiscard]] constexpr bool is_integer() const { return is_signed() || is_unsigned(); }
  [[nodiscard]] constexpr bool is_float() const {
    return among(ScalarKind::Float16, ScalarKind::Float8E5M2);
  }
  [[nodiscard]] constexpr bool is_scalar() const { return lanes == 1; }
  [[nodiscard]] constexpr bool is_vector() const { return lanes > 1; }

  [[nodiscard]] constexpr DType element() const { return {scalar, 1}; }
  [[nodiscard]] constexpr DType with_lanes(std::int64_t count) const {
    return {scalar, static_cast<std::uint16_t>(count)};
  }
  /// Of one lane. A bool is stored in 8 bits.
  [[nodiscard]] int bits() const;
  /// Of all lanes.
  [[nodiscard]] int bytes() const { return bits() / 8 * lanes; }

 private:
  [[nodiscard]] constexpr bool among(ScalarKind first, ScalarKind last) const {
    return lanes != 0 && first <= scalar && scalar <= last;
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
