#pragma once

#include <flatir/sim/chips.h>
#include <flatir/sim/machine/kernel.h>
#include <flatir/sim/ptx/syntax.h>

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace flatir::sim {

/// The device addresses of a module's global variables.
using GlobalAddresses = std::map<std::string_view, u64>;

/// A function's address is not that of any memory. It follows from the name alone, so a pointer
/// that comes from another module does not name some other function here.
u64 function_address(std::string_view name);

/// Decodes an entry point and all that it calls. Fails on the first instruction that is not
/// modelled. A call that is not modelled fails only if it is executed.
Result<Kernel> assemble(const ptx::Module& module, const GlobalAddresses& globals,
                        const ptx::Function& entry);

/// What a name stands for.
struct Symbol {
  ptx::Storage storage = ptx::Storage::Register;
  /// The register, or for a variable in memory one that holds its address.
  Reg reg;
  bool is_predicate = false;
  /// Of the register.
  u8 bits = 64;
  /// Of a variable in local memory.
  u64 bytes = 0;
};

enum class LabelId : u32 {};

/// A kernel under construction.
class Assembly {
 public:
  Assembly(const ptx::Module& module, const GlobalAddresses& globals)
      : module(module),
        features(features_of(module.target).value_or(Features())),
        globals_(globals) {}

  Reg variable(u32 rows);
  Reg constant(u64 bits, u32 rows = 1);
  /// Holds the word at an offset from a kernel parameter's symbol, if there is one.
  std::optional<Reg> parameter_word(Reg symbol, u64 offset);
  /// A special register such as `%tid.x`, or a variable declared outside all functions.
  std::optional<Symbol> outer_symbol(std::string_view name);
  /// Makes room for a variable. A device function's parameters live in local memory.
  Symbol place(const ptx::Variable& variable, bool is_kernel_parameter = false);

  LabelId new_label();
  void bind(LabelId label);
  u32 line_of(ptx::Position position);

  /// Resolves labels, and works out what the scheduler needs to know about control flow.
  Result<Kernel> finish() &&;

  const ptx::Module& module;
  /// Those of the module's `.target`.
  const Features features;
  Kernel kernel;
  /// The `.cta_group` of the tcgen05 instructions so far, or 0.
  u32 cta_group = 0;
  /// The flag of the extended-precision instructions, once one is used.
  std::optional<Reg> carry;
  /// Where lanes leave the operands of a shuffle or a vote until the others come.
  std::optional<Reg> exchange;

 private:
  Reg preset(u32 rows, std::function<u32(const Warp&, u32 lane)> low, bool per_cluster = false,
             u32 high = 0);

  const GlobalAddresses& globals_;
  std::map<std::pair<u64, u32>, Reg> constants_;
  std::map<std::string_view, Symbol> outer_symbols_;
  /// Every copy of a function has the same shared variables.
  std::map<const ptx::Variable*, Symbol> shared_variables_;
  std::map<ptx::Position, u32> lines_;
  std::vector<u32> labels_;
  u64 parameter_bytes_ = 0;
  u64 local_bytes_ = 0;
  u64 shared_bytes_ = 0;
  u32 dynamic_alignment_ = 16;
};

/// The names of one inlined copy of a function.
class Frame {
 public:
  struct Target {
    LabelId id;
    const ptx::Label* label;
  };

  Frame(Assembly& assembly, const ptx::Function& function);

  /// A declared register takes room only once it is used.
  void declare(u32 scope, const ptx::Variable& variable);
  void define(u32 scope, std::string_view name, Symbol symbol) { symbols_[{scope, name}] = symbol; }
  std::optional<Symbol> symbol(u32 scope, std::string_view name);
  [[nodiscard]] std::optional<Target> label(u32 scope, std::string_view name) const;

  Assembly& assembly;
  const ptx::Function& function;
  /// Where `ret` goes.
  LabelId end;
  /// After `annotate.nibble`: holds the position of the four bits that the next access is for.
  std::optional<Reg> next_nibble;

 private:
  using Key = std::pair<u32, std::string_view>;

  [[nodiscard]] const ptx::Variable* declaration(u32 scope, std::string_view name) const;

  std::map<Key, const ptx::Variable*> registers_;
  /// Those declared as `%r<N>`, which leaves `%r` itself free.
  std::map<Key, const ptx::Variable*> families_;
  std::map<Key, Symbol> symbols_;
  std::map<Key, Target> labels_;
};

}  // namespace flatir::sim
