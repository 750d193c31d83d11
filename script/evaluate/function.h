#pragma once

// `def` and `class`, from which the functions of the module are built.

#include <flatir/script/evaluate/object.h>

namespace flatir::ir::script {

struct Evaluator;

Result<> define_function(Evaluator& script, const syntax::Def& def, Span span);
Result<> define_module(Evaluator& script, const syntax::Class& node, Span span);
/// `T.module_attrs` or `T.module_global_infos`.
Result<> set_module_attrs(Evaluator& script, const Object& attrs, bool global_infos);

struct Header {
  std::vector<Var> params;
  Type return_type;
  /// The names of the parameters whose type is None.
  std::vector<Text> left_out;
};
/// Defines a function's symbols and parameters in the current scope.
Result<Header> evaluate_header(Evaluator& script, const syntax::Def& def);

}  // namespace flatir::ir::script
