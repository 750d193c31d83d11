#include <flatir/sim/isa/floating.h>
#include <flatir/sim/isa/reduction.h>

#include <cstring>

namespace flatir::sim {

std::optional<Reduction> Reduction::of(std::string_view operation, const Type& type) {
  struct Form {
    std::string_view name;
    Operation operation;
    std::string_view types;
  };
  constexpr std::string_view kOrdered = "u32 s32 u64 s64 f16 bf16 f16x2 bf16x2";
  constexpr std::string_view kBits = "b32 b64 u32 s32 u64 s64";
  constexpr Form kForms[] = {
      {"add", Operation::Add, "u32 s32 u64 s64 f32 f64 f16 bf16 f16x2 bf16x2"},
      {"min", Operation::Min, kOrdered},
      {"max", Operation::Max, kOrdered},
      {"and", Operation::And, kBits},
      {"or", Operation::Or, kBits},
      {"xor", Operation::Xor, kBits},
      {"inc", Operation::Inc, "u32"},
      {"dec", Operation::Dec, "u32"},
      {"exch", Operation::Exchange, kBits},
      {"cas", Operation::CompareAndSwap, "b16 b32 b64"},
  };
  for (const Form& form : kForms) {
    if (form.name == operation && is_among(type.name, form.types))
      return Reduction(form.operation, type);
  }
  return std::nullopt;
}

u64 Reduction::apply_to_floats(u64 old, u64 operand, bool flushes) const {
  if (type_.bits == 64)
    return std::bit_cast<u64>(std::bit_cast<double>(old) + std::bit_cast<double>(operand));
  const FloatFormat format = type_.format.value_or(kFloat32);
  const u32 width = type_.bits / type_.elements;
  const auto flush = [&](u32 bits) { return flushes ? flush_subnormal(bits, format) : bits; };
  u64 result = 0;
  for (u32 shift = 0; shift < type_.bits; shift += width) {
    const double a = widen(flush(bit_field(old, shift, width)), format);
    const double b = widen(flush(bit_field(operand, shift, width)), format);
    const double value = operation_ == Operation::Add   ? a + b
                         : operation_ == Operation::Min ? minimum(a, b, false)
                                                        : -minimum(-a, -b, false);
    result |= u64{flush(narrow(value, format))} << shift;
  }
  return result;
}

u64 Reduction::apply(u64 old, u64 operand, u64 second, bool flushes) const {
  if (type_.is_float()) return apply_to_floats(old, operand, flushes);
  // Moving the top bit up to bit 63, and flipping it if it is a sign, orders every type as u64.
  const auto key = [&](u64 bits) {
    return bits << (64 - type_.bits) ^ (type_.is_signed() ? u64{1} << 63 : 0);
  };
  switch (operation_) {
    case Operation::Add: return old + operand;
    case Operation::Min: return key(operand) < key(old) ? operand : old;
    case Operation::Max: return key(operand) > key(old) ? operand : old;
    case Operation::And: return old & operand;
    case Operation::Or: return old | operand;
    case Operation::Xor: return old ^ operand;
    case Operation::Inc: return old >= operand ? 0 : old + 1;
    case Operation::Dec: return old == 0 || old > operand ? operand : old - 1;
    case Operation::Exchange: return operand;
    case Operation::CompareAndSwap: return key(old) == key(operand) ? second : old;
  }
  return old;
}

u64 Reduction::update(std::byte* target, u64 operand, u64 second, bool flushes) const {
  u64 old = 0;
  std::memcpy(&old, target, bytes());
  const u64 updated = apply(old, operand, second, flushes);
  std::memcpy(target, &updated, bytes());
  return old;
}

}  // namespace flatir::sim
