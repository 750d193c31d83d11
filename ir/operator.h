#pragma once

#include <flatir/ir/arch.h>
#include <flatir/ir/views.h>
#include <flatir/support/result.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <unordered_map>
#include <variant>

namespace flatir::ir {

/// What an operand may be.
enum class Accepts : std::uint8_t {
  Any,
  Bool,
  /// A scalar integer of any type; an instruction takes it in 32 bits.
  Integer,
  /// Likewise, in 16 and in 64 bits.
  Integer16,
  Integer64,
  /// A number or a vector. All Number operands of a call have one type, and so do Float operands.
  Number,
  /// float16, bfloat16, float32 or float64, or a vector of one.
  Float,
  Pointer,
  /// A pointer that an instruction takes as an address in shared memory.
  SharedPointer,
  Tensor,
  Region,
  /// An integer or a bool that is known when compiling.
  Constant,
  /// A string constant.
  Text,
  /// A pointer to local memory, whose 32-bit words an instruction reads or writes as registers.
  RegistersIn,
  RegistersOut,
  RegistersInOut,
  TensorMap,
};

struct Parameter {
  using Literal = std::variant<bool, int, std::string>;

  /// A script may pass the operand by this keyword.
  std::string name;
  Accepts accepts = Accepts::Any;
  /// What the builder fills in when the operand is left out. The IR always holds every operand.
  std::optional<Literal> fallback;
  /// If there are any, the only values that a Constant or a Text may have.
  std::vector<Literal> choices;
  /// For registers: how many, given the call's operands.
  std::function<std::int64_t(List<Expr>)> count;
  /// For a pointer or a tensor map: nothing is written through it.
  bool read_only = false;
  /// For a pointer: if the numbers are all bare literals, they take the type that it points to.
  bool types_literals = false;
};

/// How a type follows from an operator's operands.
namespace returns {
struct Nothing {};
struct LikeOperand {
  std::size_t index;
};
/// A pointer to the elements of a tensor operand.
struct PointerInto {
  std::size_t index;
};
/// The call's one type argument.
struct TypeArgument {};
struct Opaque {
  std::string name;
};
}  // namespace returns

using TypeRule = std::variant<returns::Nothing, DType, returns::LikeOperand, returns::PointerInto,
                              returns::TypeArgument, returns::Opaque>;

enum class Effect : std::uint8_t {
  /// The value follows from the operands, and for a thread index from the thread.
  Pure,
  /// It touches no memory, but each call counts: an allocation, say.
  Declares,
  /// It may read or write anything, or synchronise. So may every unknown operator.
  Opaque,
};

enum class Place : std::uint8_t { Anywhere, Host, Device };

struct LateWrite {
  /// The operator that waits until the registers are written.
  std::string wait;
  /// The operator, if there is one, by which their earlier values must be in place.
  std::string fence;
};

/// Everything about one call or region operator. The parser, the printer, the verifier, the
/// interpreter and the code generator all read this row.
struct Operator {
  enum class Form : std::uint8_t { Call, Region };

  /// A script spells "tirx.cuda.cta_sync" as `T.cuda.cta_sync`.
  std::string name;
  Form form = Form::Call;
  std::vector<Parameter> parameters;
  /// What may follow the parameters, any number of times.
  std::optional<Accepts> rest;
  /// Whether it takes attributes; a script passes them as further keywords.
  bool has_attrs = false;

  TypeRule result = returns::Nothing{};
  std::vector<TypeRule> body_params;
  std::vector<TypeRule> result_vars;

  Effect effect = Effect::Opaque;
  Place place = Place::Anywhere;
  Archs archs;

  /// Further rules for a Call or a RegionStmt whose operands and types are already checked.
  std::function<Result<>(Node)> check;

  /// The value on scalars, for the interpreter; vectors go lane by lane.
  std::function<Result<Value>(std::span<const Value>)> evaluate;
  /// Whether `evaluate` gives the GPU's bits, so that constants may be folded.
  bool exact = false;

  /// A CUDA expression in which `$name` is an operand.
  std::string cuda;
  /// Or else PTX, in which `$name` is an operand, `$result` the result, and `?name(text)` is text
  /// that stays only if the operand is not the constant zero or the empty string. Write `${name}`
  /// where a letter follows. `${name.type}` is the type as an opcode has it, such as "s32", and
  /// `${name.unsigned_type}` and `${name.bits}` would be "u32" and "32".
  std::string ptx;

  /// Or else what to compile in its place. The node is already in the builder, so its operands
  /// and body can be used as they are, any number of times.
  std::function<Result<Expr>(Builder&, Call)> lower_call;
  std::function<Result<>(Builder&, RegionStmt)> lower_region;

  /// Set for an instruction that writes its registers some time after it is issued. The CUDA
  /// compiler is then kept from moving their uses across the operators that are named here.
  std::optional<LateWrite> writes_late;

  /// For a tile operation: the attributes that hold an element. A script's float literal there
  /// takes the dtype that the operation works in, as it does in an operand.
  std::vector<std::string> element_attrs;

  /// What a call needs of its target beyond `archs`, if that depends on its operands.
  std::function<Feature(Call)> needs;

  /// What it does, in a sentence or two. Editors show it, and so does the manual's reference.
  std::string summary;

  /// Where this call of it is available.
  [[nodiscard]] Archs archs_for(Call call) const {
    const Feature more = needs ? needs(call) : Feature::None;
    return {std::max(archs.oldest, Archs::with(more).oldest), archs.newest, archs.features | more};
  }
  /// The position of a parameter.
  [[nodiscard]] std::optional<std::size_t> position(std::string_view parameter) const;
};

/// Operators by name. A library copies the built-in registry and adds its own.
class Registry {
 public:
  [[nodiscard]] static const Registry& builtin();

  /// Fails if the name is taken.
  Result<> add(Operator row);
  [[nodiscard]] const Operator* find(std::string_view name) const;
  /// In order of name.
  [[nodiscard]] std::vector<const Operator*> all() const;

 private:
  /// Each key points into its row.
  std::unordered_map<std::string_view, std::shared_ptr<const Operator>> rows_;
};

}  // namespace flatir::ir
