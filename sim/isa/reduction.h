#pragma once

#include <flatir/sim/isa/decoder.h>

#include <cstddef>

namespace flatir::sim {

/// How `atom`, `red`, `redux` and the bulk reductions combine two values.
class Reduction {
 public:
  /// `std::nullopt` if PTX does not have this operation on this type.
  static std::optional<Reduction> of(std::string_view operation, const Type& type);

  /// Values are the type's bits. Only `cas` has a second operand.
  [[nodiscard]] u64 apply(u64 old, u64 operand, u64 second = 0, bool flushes = false) const;
  /// Reduces into memory, and returns what it held.
  u64 update(std::byte* target, u64 operand, u64 second = 0, bool flushes = false) const;
  /// The bits of the result that do not depend on the old value.
  [[nodiscard]] u64 forced_bits(u64 operand) const {
    switch (operation_) {
      case Operation::Exchange: return ~u64{0};
      case Operation::And: return ~operand;
      case Operation::Or: return operand;
      default: return 0;
    }
  }
  [[nodiscard]] u32 bytes() const { return type_.bits / 8; }

 private:
  enum class Operation : u8 { Add, Min, Max, And, Or, Xor, Inc, Dec, Exchange, CompareAndSwap };

  Reduction(Operation operation, const Type& type) : operation_(operation), type_(type) {}
  [[nodiscard]] u64 apply_to_floats(u64 old, u64 operand, bool flushes) const;

  Operation operation_;
  Type type_;
};

}  // namespace flatir::sim
