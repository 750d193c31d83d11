#pragma once

#include <flatir/ir/script.h>
#include <flatir/script/evaluate/object.h>
#include <flatir/script/evaluate/override.h>
#include <flatir/script/evaluate/source_map.h>

#include <set>
#include <unordered_map>

namespace flatir::ir::script {

/// Bump allocation in shared memory.
struct PoolState {
  Var tensor;
  std::int64_t cursor = 0;
};

/// The function whose body is being built.
struct OpenFunction {
  Builder builder;
  Decorator decorator;
  std::vector<PoolState> pools;
  /// The pool as Apache TVM prints it, with the end of its last view.
  std::optional<PoolState> printed_pool;
  /// By the id of a view that has an offset, the pointer that it counts from.
  std::unordered_map<std::uint32_t, Expr> view_bases;
  std::set<Text> attr_keys;
  Type return_type;
  /// By a slice's id, the axes that its subscript gave an index for.
  std::unordered_map<std::uint32_t, std::vector<std::int64_t>> indexed_axes;
  /// By the id of a tensor in tensor memory, its declaration, if each use makes that anew.
  std::unordered_map<std::uint32_t, Expr> late_addresses;
  /// The module's functions that it names.
  std::vector<const Closure*> callees;
};

/// Where nodes and statements go, and whether statements are allowed there.
class Emitter {
 public:
  using Role = Decorator::Role;

  Emitter(const ScriptOptions& options, const SourceMap& sources);

  /// The open function's builder. Outside functions, one for nodes that they will import.
  Builder& builder() { return function_ != nullptr ? function_->builder : outer_; }
  /// The same, set to place its next nodes at `span`.
  Builder& builder_at(Span span);

  /// Nodes go to `function` while the result lives.
  Override<OpenFunction*> open(OpenFunction& function) { return {function_, &function}; }
  /// Null outside a function.
  [[nodiscard]] OpenFunction* open_function() const { return function_; }
  /// Whether the open function is a `T.prim_func`, which has Apache TVM's meaning.
  [[nodiscard]] bool follows_tvm() const {
    return function_ != nullptr && function_->decorator.role == Role::PrimFunc;
  }

  /// While the result lives, the code being evaluated is the body of a `def` with this role.
  Override<Role> enter(Role role) { return {role_, role}; }
  [[nodiscard]] Role role() const { return role_; }
  [[nodiscard]] bool is_emitting() const { return role_ != Role::Plain; }
  /// Fails unless statements may be emitted here.
  Result<OpenFunction*> emitting(Text what, Span span) const;

  /// Names a function of the module, which makes the open function depend on it.
  GlobalVar reference(const Closure& callee);

  /// A region's body parameters and then its results, named after `targets`.
  std::vector<Var> region_vars(const RegionHead& head, syntax::Exprs targets);
  void emit_region(const RegionHead& head, std::span<const Var> vars, SeqStmt body);
  /// Opens a region without a `with`, which takes the rest of the enclosing body.
  void open_bare_region(const RegionHead& head);
  /// Gives what `close_body` needs to find the bare regions of this body.
  [[nodiscard]] std::size_t open_body();
  SeqStmt close_body(std::size_t opened, Span span);

 private:
  const SourceMap& sources_;
  Builder outer_;
  OpenFunction* function_ = nullptr;
  Role role_ = Role::Plain;
  std::vector<const RegionHead*> bare_regions_;
};

}  // namespace flatir::ir::script
