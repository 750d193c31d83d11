#pragma once

#include <flatir/sim/isa/assembly.h>
#include <flatir/sim/machine/access.h>
#include <flatir/support/narrow_float.h>

#include <array>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace flatir::sim {

/// An instruction's type modifier.
struct Type {
  std::string_view name;
  /// Of the whole, when it is packed.
  u32 bits = 32;
  /// Set for floating-point types.
  std::optional<FloatFormat> format;
  u32 elements = 1;

  [[nodiscard]] u32 rows() const { return (bits + 31) / 32; }
  [[nodiscard]] bool is_signed() const { return name.starts_with('s'); }
  [[nodiscard]] bool is_float() const { return format.has_value(); }
  bool operator==(std::string_view other) const { return name == other; }

  static Type named(std::string_view name);
};

/// Reads one statement's modifiers and operands, and emits what executes it.
///
/// A family of instructions takes what it understands. Whatever is missing or left over becomes an
/// error that names the statement, so a family needs no error handling and can never guess.
/// Lists of choices are written as the manual's are, with spaces between them.
class Decoder {
 public:
  Decoder(Frame& frame, u32 scope, const ptx::Operation& operation, u32 line);

  /// The opcode up to its first dot.
  [[nodiscard]] std::string_view mnemonic() const { return mnemonic_; }
  [[nodiscard]] bool has(std::string_view choices) const;
  /// Removes the first modifier that is among the choices, and returns it or "".
  std::string_view choose(std::string_view choices);
  bool take(std::string_view choices) { return !choose(choices).empty(); }
  std::string_view require(std::string_view choices);
  /// Removes modifiers that change nothing that is simulated, such as cache hints.
  void ignore(std::string_view choices);
  /// Removes a modifier such as "x4" or "m64n8k16", and returns what follows the prefix.
  std::string_view take_prefixed(std::string_view prefix);
  Type type(std::string_view choices) { return Type::named(require(choices)); }
  /// The state space among the choices, or the generic one.
  Window window(std::string_view choices);

  /// Rejects the statement unless the module's `.target` has the feature.
  void needs(Feature feature);
  void reject(std::string why);

  [[nodiscard]] u64 used_bytes() const { return operation_.used_bytes; }
  [[nodiscard]] bool has_operand() const { return next_ < operation_.operands.size(); }
  [[nodiscard]] std::size_t operands_left() const {
    return has_operand() ? operation_.operands.size() - next_ : 0;
  }
  [[nodiscard]] const ptx::Operand& peek() const;
  const ptx::Operand& operand();
  Reg source(const Type& type);
  Reg source(std::string_view type) { return source(Type::named(type)); }
  /// With `may_be_wider`, the register may have more rows than the type, as for `ld` and `cvt`.
  Reg destination(const Type& type, bool may_be_wider = false);
  Reg destination(std::string_view type) { return destination(Type::named(type)); }
  /// `d|p`. The second is a scratch register if it is absent.
  std::pair<Reg, Reg> destination_pair(const Type& type);
  std::vector<Reg> sources(const Type& type, std::size_t count);
  std::vector<Reg> destinations(const Type& type, std::size_t count, bool may_be_wider = false);
  /// Registers that an asynchronous instruction updates in place, in order with its own kind.
  std::vector<Reg> accumulators(std::size_t count);
  /// Says that the last sources are only passed on, and returns them.
  std::vector<Reg> carried(std::vector<Reg> sources);
  Address address(Window window);
  /// The coordinates of the operand that `address` has just read.
  std::vector<Reg> coordinates(std::size_t count);
  s64 immediate();
  LabelId label(std::string_view name);

  Reg temporary(u32 rows = 1) { return frame.assembly.variable(rows); }
  Reg constant(u64 bits, u32 rows = 1) { return frame.assembly.constant(bits, rows); }
  Instruction& emit(Action action);
  /// Emits a move, row by row.
  void copy(const std::vector<Reg>& out, const std::vector<Reg>& in);
  /// For instructions with no effect here.
  void emit_nothing();
  /// Extends a result of `type` through the rest of a wider register.
  void extend(Reg reg, const Type& type);

  /// Checks that nothing is left over.
  Result<> finish();

  Frame& frame;
  const u32 scope;
  Flow flow = Flow::Uses;

 private:
  Reg read(const ptx::Term& term, const Type& type);
  Reg written(const ptx::Term& term, const Type& type, bool may_be_wider);
  std::optional<Symbol> resolve(std::string_view name);
  std::span<const ptx::Term> terms(std::size_t count);

  const ptx::Operation& operation_;
  u32 line_;
  std::size_t first_instruction_;
  std::string_view mnemonic_;
  std::vector<std::string_view> modifiers_;
  std::size_t next_ = 0;
  bool has_coordinates_ = false;
  std::optional<Reg> guard_;
  std::vector<RegisterUse> reads_;
  std::vector<RegisterUse> writes_;
  ptx::Operand missing_{ptx::Operand::Form::Plain, {ptx::Term{}}};
  std::string complaint_;
};

/// How the instructions with some mnemonics are decoded.
struct Family {
  std::string_view mnemonics;
  void (*decode)(Decoder&);
};

/// Whether a list with spaces between its words has this one.
bool is_among(std::string_view word, std::string_view choices);

/// The registers, as single rows.
std::vector<Reg> words_of(const std::vector<Reg>& regs);

/// Hands a statement to the family that has its mnemonic.
void decode_by_family(Decoder& decoder);

/// A branch, under the statement's guard.
void emit_jump(Decoder& d, LabelId label);

/// For the instruction that follows `annotate.nibble`.
void decode_nibble_access(Decoder& d, Reg position);

/// `st.async` and `red.async` to the shared memory of a cluster.
void decode_async_store(Decoder& d);

// One for each file of this folder.
std::span<const Family> arithmetic_families();
std::span<const Family> bitwise_families();
std::span<const Family> comparison_families();
std::span<const Family> conversion_families();
std::span<const Family> control_families();
std::span<const Family> memory_families();
std::span<const Family> fence_families();
std::span<const Family> collective_families();
std::span<const Family> barrier_families();
std::span<const Family> mbarrier_families();
std::span<const Family> copy_families();
std::span<const Family> tensormap_families();
std::span<const Family> launch_control_families();
std::span<const Family> mma_families();
std::span<const Family> matrix_transfer_families();
std::span<const Family> wmma_families();
std::span<const Family> wgmma_families();
std::span<const Family> tcgen05_families();
std::span<const Family> annotation_families();

}  // namespace flatir::sim
