#pragma once

// Internal: the C of one host function. It calls the helpers of prelude.c, whose names start with
// `fl_`. A script's own names get an underscore, so that no macro of the C library can meet them.

#include <flatir/codegen/cuda/names.h>
#include <flatir/codegen/host/numbers.h>
#include <flatir/ir/module.h>

#include <functional>
#include <map>

namespace flatir::codegen {

/// What the functions of one C file share.
struct HostUnit {
  const ir::Module& module;
  const ir::Registry& operators;
  /// By their names in the module: the C function that runs a host function, or launches a kernel.
  std::map<std::string, std::string, std::less<>> functions;
};

/// "gemm.py:12: " as a string literal, which is empty if the node's line is unknown.
[[nodiscard]] std::string line_literal(ir::Node node);

/// An array literal of int64_t.
[[nodiscard]] std::string integer_array(std::span<const Text> values);

class HostEmitter {
 public:
  HostEmitter(const HostUnit& unit, ir::Function function);

  struct Source {
    std::string signature;
    std::string body;
  };
  /// The function itself, as the static function `name`.
  Result<Source> host_function(std::string_view name);
  /// For a kernel: the function that checks its arguments, packs them and launches it.
  Result<Source> launcher(int number, const std::optional<std::string>& tensor_guard);
  /// The function that users call. Its body has the signature too, with other parameter names.
  Result<Source> entry(std::string_view symbol);

 private:
  using Texts = std::span<const Text>;
  using Combine = std::function<Text(Texts)>;

  // statements.cc
  std::string c_type(ir::Type type, ir::Node user);
  std::string claim(std::string_view hint) { return names_.claim(std::string(hint) + '_'); }
  std::string declare(ir::Var var);
  std::string temporary(std::string_view hint, ir::Type type, ir::Node user);
  std::vector<Text> parameters();
  Result<Source> finish(std::string signature);
  void line(std::string_view text);
  void block(std::string_view head, ir::SeqStmt body, std::string_view first = {});
  void statement(ir::Stmt stmt);
  void bind(ir::Bind statement);
  std::string loop_head(ir::For statement);

  // expressions.cc
  Text expression(ir::Expr expr);
  Text in_order(std::span<const ir::Expr> operands, const Combine& combine, bool always = false);
  Text call(ir::Call node);
  Text call_function(ir::Call node);
  /// `lead` makes the C arguments that come before the callee's own, from the values of `leading`.
  Text call_with(ir::Call node, const ir::Function& callee, ir::List<ir::Expr> args,
                 std::vector<ir::Expr> leading,
                 const std::function<std::vector<Text>(Texts)>& lead);
  Text check_shapes(const ir::Function& callee, ir::List<ir::Expr> args, Texts given, ir::Node at);
  Text output(ir::Call node);

  // tensors.cc
  std::vector<Text> expressions(ir::List<ir::Expr> values);
  std::string layout(ir::LayoutNode node);
  std::string bytes(ir::TensorType type, std::string_view name, ir::Node user);
  std::string element_offset(ir::Var tensor, Texts indices, ir::Node access);
  Text access(ir::Node node, ir::Var tensor, ir::List<ir::Expr> indices,
              std::optional<ir::Expr> stored);
  Text pointer(ir::Call node);

  // launches.cc
  Text launch(ir::Call node);
  Text tensor_map(ir::Call node);
  Text encode_tensor_map(ir::Call node);

  /// Keeps the first error, and gives a text to carry on with.
  Text fail(Diagnostic diagnostic, ir::Node at);
  Text cannot_export(std::string_view what, ir::Node at);

  const HostUnit& unit_;
  ir::Function function_;
  Names names_;
  /// By id.
  std::vector<Text> bindings_;
  /// By id: the tensors that are only ever indexed.
  std::vector<bool> only_indexed_;
  /// By id: those of them that are plain C arrays.
  std::vector<bool> is_array_;
  /// By id: the tensor maps that this function has allocated, to encode them itself.
  std::vector<bool> is_blank_map_;
  bool names_lines_ = true;
  std::string temporaries_;
  std::string out_;
  int indent_ = 1;
  std::optional<Diagnostic> failure_;
};

/// Whether the function calls others, and so takes the depth of its own call first.
[[nodiscard]] bool counts_depth(const ir::Function& function);

}  // namespace flatir::codegen
