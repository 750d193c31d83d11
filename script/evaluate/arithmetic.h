#pragma once

#include <flatir/script/evaluate/converter.h>

namespace flatir::ir::script {

/// Python's operators on objects. On literals they compute what Python would, and on anything else
/// they build a node.
class Arithmetic {
 public:
  Arithmetic(Session& session, Emitter& emitter, Converter& convert)
      : session_(session), emitter_(emitter), convert_(convert) {}

  Result<Object> unary(syntax::Operator op, const Object& a, Span span);
  /// Any binary operator other than `and` and `or`.
  Result<Object> combine(syntax::Operator op, const Object& a, const Object& b, Span span);
  /// `and` or `or`, where `a` is known only at run time.
  Result<Object> connect(BinaryOp op, const Object& a, const Object& b, Span span);
  /// Computes the result if both operands are literals, and else builds the node.
  Result<Object> fold(BinaryOp op, const Object& a, const Object& b, Span span);

 private:
  Result<bool> equal(const Object& a, const Object& b);
  /// `T.S[...] + T.R[...] + 2 @ axis`.
  Result<Object> extend_layout(const Object& layout, const Object& more);

  Session& session_;
  Emitter& emitter_;
  Converter& convert_;
};

}  // namespace flatir::ir::script
