#pragma once

#include <flatir/tests/fuzz/tiles/program.h>

#include <deque>
#include <random>

namespace flatir::fuzz::tiles {

enum class Scope : std::uint8_t { Thread, Warp, Warpgroup, Block };

/// The threads that execute an operation: some neighbouring groups of one scope, in every block.
struct Team {
  Scope scope = Scope::Block;
  /// The threads of one group.
  int size = 0;
  int parts = 1;
  /// The expression that numbers the parts.
  std::string part = "0";
  /// The `if` and `for` lines around the operation.
  std::vector<std::string> headers;

  /// The expression that numbers the threads of a group.
  [[nodiscard]] std::string member() const;
};

struct Operation : Formula {
  /// The lowering that it is made for, by its name in `dispatch=`.
  std::string lowering;
  Team team;
  bool clip = false;
  /// Further arguments, as they are spelt.
  std::vector<std::string> options;
  /// How many of the last sources it only names, as a product with beta 0 does its addend.
  int unread_sources = 0;

  /// The destination first.
  std::vector<Slice*> slices();
};

/// "(2, 3)", "(4,)".
[[nodiscard]] std::string tuple_text(const std::vector<std::string>& items);
[[nodiscard]] std::string tuple_text(const Shape& shape);
[[nodiscard]] std::string text_of(const Slice& slice);
[[nodiscard]] Slice whole(const Tensor& tensor);

/// The program under construction: its text, and beside it the model's state.
class Kernel {
 public:
  /// Chooses the target and the launch.
  explicit Kernel(Choices& choices);

  Choices& choices;
  ir::Arch arch;
  int threads;
  int blocks;
  int cluster = 1;
  /// Whether tensor memory and tcgen05 work in pairs of blocks. A kernel cannot mix the two ways.
  bool pairs = false;
  /// Whether the step being made should break a rule.
  bool wants_plant = false;
  /// The part of a tensor that an earlier step wrote, for a later one to read.
  std::optional<Slice> latest;

  // Threads.

  /// A scope that the block has whole groups of.
  Scope any_scope(Scope least = Scope::Thread);
  /// Up to `most_groups` groups of a scope. With `may_loop`, each may take several turns.
  Team team(Scope scope, int most_groups = 4, bool may_loop = false);
  [[nodiscard]] Team whole_block() const { return {.size = threads}; }
  [[nodiscard]] std::vector<Actor> actors(const Team& team) const;

  // Names and memory.

  std::string name(std::string_view stem);
  /// A new parameter, whose value the compiler cannot know.
  std::string scalar(int value);
  /// A parameter's extent that is known only at run time, and is asserted to be a multiple.
  std::string shape_symbol(int multiple);
  /// The model's side of an allocation, which holds random numbers.
  Memory& memory(Space space, ir::DType dtype, int size, int parts = 1, bool whole_numbers = false);
  /// Keeps a tensor that the caller has declared in the script.
  const Tensor& keep(Tensor tensor) { return tensors_.emplace_back(std::move(tensor)); }
  /// Declares a parameter, or shared or local memory. A parameter's extents may be spelt as
  /// symbols.
  const Tensor& declare(Tensor tensor, std::vector<std::string> extents = {});

  // Statements.

  void host_line(std::string text) { host_.push_back(std::move(text)); }
  /// Returns the line's place in the kernel's body.
  int line(const std::string& text, const std::vector<std::string>& headers = {});
  /// Only writes the operation: the caller applies it to the model.
  int emit(const Operation& operation);
  /// Makes a barrier due before the next statement that calls `sync`.
  void touch_memory() { barrier_due_ = true; }
  void forget_barrier() { barrier_due_ = false; }
  void sync();
  /// Orders all that threads did before with what TMA and the tensor cores do next.
  void sync_with_async(bool whole_cluster = false);
  /// Runs once the last step is made, in the order given.
  void at_end(std::function<void()> action) { endings_.push_back(std::move(action)); }
  /// The address of the kernel's columns of tensor memory.
  std::string tmem_address();

  void note(std::string feature) { program_.features.insert(std::move(feature)); }
  void record(Plant plant);
  [[nodiscard]] bool planted() const { return program_.plant.has_value(); }

  Program finish();

 private:
  [[nodiscard]] std::string head() const;
  void begin_body();

  Program program_;
  std::mt19937_64 data_;
  std::deque<Memory> memories_;
  std::deque<Tensor> tensors_;
  /// The memory of each of the program's tensors.
  std::vector<const Memory*> arguments_;
  std::vector<std::string> symbols_;
  std::vector<std::string> parameters_;
  std::vector<std::string> host_;
  std::vector<std::string> body_;
  std::vector<std::string> open_headers_;
  std::vector<std::function<void()>> endings_;
  int names_ = 0;
  int shared_bytes_ = 0;
  bool barrier_due_ = false;
  bool has_tmem_ = false;
};

}  // namespace flatir::fuzz::tiles
