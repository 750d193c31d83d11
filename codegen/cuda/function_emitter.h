#pragma once

// Internal: the CUDA of one device function.

#include <flatir/codegen/cuda/cuda.h>
#include <flatir/codegen/cuda/instructions.h>
#include <flatir/codegen/cuda/snippets.h>
#include <flatir/ir/assembly/asm.h>
#include <flatir/ir/operators/cuda.h>

#include <functional>
#include <set>

namespace flatir::codegen {

/// What the functions of one source file share.
struct Unit {
  const ir::Module& module;
  const CudaOptions& options;
  Names globals{nullptr};
  Instructions instructions{globals};
  /// The C++ names of the device functions, by their names in the module.
  std::map<std::string, std::string, std::less<>> functions;
  Snippets snippets;
  /// Whether every function takes the address at which to report a failed check.
  bool reports_failures = false;
};

class FunctionEmitter {
 public:
  FunctionEmitter(Unit& unit, ir::Function function, std::uint64_t first_site);

  struct Source {
    std::string signature;
    std::string body;
  };
  Result<Source> run();

 private:
  /// What a variable is called. A local tensor of one element is declared as a plain variable.
  struct Binding {
    Text text;
    bool is_scalar = false;
  };
  using Combine = std::function<Text(std::span<const Text>)>;

  // statements.cc
  std::string signature();
  std::string declare(ir::Var var);
  void line(std::string_view text);
  void mark(ir::Node node);
  void block(std::string_view head, ir::SeqStmt body, std::string_view tail = "}");
  void statement(ir::Stmt stmt);
  void bind(ir::Bind statement);
  void allocate(ir::Var tensor, std::string_view initial = {});
  bool initialize_scalar(ir::Stmt first, ir::Stmt second);
  void store(ir::TensorStore statement);
  void loop(ir::For statement);
  void branch(ir::If statement, std::string_view prefix = {});

  // assembly.cc
  void assembly(const ir::Asm& parts, ir::Node at);
  Text place_of(ir::Expr address);
  Text call_snippet(const ir::FuncCall& snippet, ir::Call node);

  // expressions.cc
  std::string type(ir::Type type, ir::Node user);
  Text expression(ir::Expr expr);
  Text in_order(std::span<const ir::Expr> operands, const Combine& combine);
  Text by_lane(ir::DType result, std::span<const ir::Expr> operands, const Combine& scalar);
  Text by_pair_or_lane(std::string_view opcode, ir::DType result,
                       std::span<const ir::Expr> operands, const Combine& scalar);
  Text pointer_to(ir::Var tensor);
  Text element(ir::Var tensor, const Text& index);
  Text access_nibble(std::string_view verb, ir::Var tensor, std::span<const Text> operands);
  Text wide_address(ir::Var tensor, const Text& index);
  std::optional<ir::Expr> flat_index(ir::Node access, ir::Var tensor, ir::List<ir::Expr> indices);
  Text load(ir::TensorLoad access);
  Text shuffle(ir::Shuffle node);
  Text call(ir::Call node);
  Text call_function(ir::Call node);
  Text print(ir::Call node);
  Text call_operator(ir::Call node);
  [[nodiscard]] bool has_effects(ir::Node node) const { return effects_[node.id()]; }

  /// Keeps the first error, and gives a text to carry on with.
  Text fail(Diagnostic diagnostic, ir::Node at);

  Unit& unit_;
  ir::Function function_;
  std::uint64_t first_site_;
  Names names_;
  std::string failure_name_;
  std::vector<Binding> bindings_;
  std::vector<bool> effects_;
  std::string out_;
  int indent_ = 0;
  std::optional<Diagnostic> failure_;
};

}  // namespace flatir::codegen
