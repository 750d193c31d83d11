#pragma once

#include <flatir/script/evaluate/emitter.h>
#include <flatir/script/evaluate/session.h>

namespace flatir::ir::script {

/// Turns an object into what its use needs: an operand of the IR, a type, or a constant. Each
/// conversion fails with an error that points at the object.
class Converter {
 public:
  Converter(Session& session, Emitter& emitter) : session_(session), emitter_(emitter) {}

  /// The error for an object that is not what was wanted.
  [[nodiscard]] Diagnostic mismatch(const Object& found, std::string_view wanted) const;

  // ---- To the IR ----

  Result<Operand> operand(const Object& object);
  /// Likewise, but a slice of one row is a vector.
  Result<Operand> number(const Object& object);
  Result<Expr> expr(const Object& object);
  Result<Expr> condition(const Object& object);
  Result<Type> type(const Object& object);
  Result<LayoutNode> layout(const Object& object);
  /// A layout without a swizzle.
  Result<TileLayout> tile_layout(const Object& object);
  Result<Var> tensor(const Object& object);

  Result<Operands> operands(std::span<const Object> objects);
  Result<Operands> operands(const Object& object) { return operands(items_of(object)); }
  Result<Operands> numbers(std::span<const Object> objects);
  Result<std::vector<Type>> types(const Object& object);
  Result<NamedOperands> named_operands(std::span<const Entry> entries);

  // ---- To constants ----

  Result<bool> truth(const Object& object) const;
  Result<std::int64_t> integer(const Object& object) const;
  Result<Text> string(const Object& object) const;
  Result<DType> dtype(const Object& object) const;
  Result<MemoryScope> scope(const Object& object, MemoryScope if_none) const;
  Result<Mapping> dict(const Object& object) const;
  Result<Sequence> iterate(const Object& object);

 private:
  template <class View>
  Result<View> adopt(View node, Span span);

  Session& session_;
  Emitter& emitter_;
};

}  // namespace flatir::ir::script
