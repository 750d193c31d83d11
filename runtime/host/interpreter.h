#pragma once

// Internal: runs host functions, and reports each fault of the program.

#include <flatir/runtime/executable.h>
#include <flatir/runtime/host/memory.h>
#include <flatir/runtime/launch/launcher.h>

namespace flatir::runtime {

/// The state that is shared by all the frames of one outside call.
struct Machine {
  const ir::Module& module;
  const ir::Registry& operators;
  /// Null when there is no device.
  Launcher* launcher;
  const CallOptions& options;
  std::uint64_t steps = 0;
  int depth = 0;
};

/// One activation of a function.
class Frame {
 public:
  Frame(Machine& machine, ir::Function function);

  [[nodiscard]] const ir::Function& function() const { return function_; }
  [[nodiscard]] const std::optional<Datum>& operator[](ir::Var var) const {
    return slots_[var.id()];
  }
  void set(ir::Var var, Datum value) { slots_[var.id()] = std::move(value); }

  /// Runs the body, once the parameters and symbols are set.
  Result<Datum> run();

  Result<std::int64_t> integer(ir::Expr expr);
  /// A tensor of this type, with its shape and layout evaluated but no memory yet.
  Result<TensorRef> describe(ir::TensorType type);

 private:
  enum class Flow : std::uint8_t { Next, Break, Continue, Return };

  Result<Flow> execute(ir::Stmt stmt);
  Result<Flow> execute_for(ir::For loop);
  Result<> execute_store(ir::TensorStore store);

  Result<Datum> evaluate(ir::Expr expr);
  Result<Datum> evaluate_kind(ir::Expr expr);
  Result<Fields> evaluate_all(ir::List<ir::Expr> exprs);
  Result<bool> test(ir::Expr condition);
  Result<Datum> evaluate_binary(ir::Binary binary);
  Result<Datum> evaluate_load(ir::TensorLoad load);
  Result<Datum> evaluate_call(ir::Call call);

  Result<Datum> call_function(ir::Call call);
  Result<Datum> launch(ir::Call call);
  Result<Datum> make_tensor(ir::Call call);
  Result<Datum> reinterpret(ir::Call call);
  Result<Datum> output(ir::Call call);
  Result<Datum> encode_tensor_map(ir::Call call);

  enum class Access : std::uint8_t { Read, Write };
  /// The tensor of that name, made ready for host code to use.
  Result<const TensorRef*> on_host(ir::Var var, Access access);

  /// The byte offset, within the tensor, of the element in one lane of the indices.
  static Result<std::int64_t> offset_of(ir::Var var, const TensorRef& tensor, const Fields& indices,
                                        std::size_t lane);

  Machine& machine_;
  ir::Function function_;
  std::vector<std::optional<Datum>> slots_;
  Datum returned_;
};

}  // namespace flatir::runtime
