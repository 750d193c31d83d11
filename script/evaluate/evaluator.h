#pragma once

#include <flatir/ir/script.h>
#include <flatir/script/builtins/library.h>

#include <deque>
#include <set>
#include <unordered_map>

namespace flatir::ir::script {

/// The work that a script may cause, beyond an allowance for each of its bytes. Evaluating an
/// expression or a statement is one step.
inline constexpr std::size_t kMaxSteps = 1 << 22;
/// How deep the script's own functions may call each other while it is read.
inline constexpr int kMaxCallDepth = kMaxDepth;

struct Binding {
  Object value;
  Span defined;
  /// Whether the name holds a value of the running function, rather than an alias or a constant.
  bool is_bound = false;
};

/// The names of one call, or of one body in the IR.
struct Scope {
  Scope* parent = nullptr;
  syntax::Block block;
  bool in_function = false;
  bool is_call = false;
  /// Whether it is the body of a branch, a loop or a region, whose names Python would keep.
  bool is_inner_body = false;
  /// Whether a closure refers to it, so that it must outlive its block.
  bool captured = false;
  std::unordered_map<Text, Binding> names;
  /// How often `block` assigns to each name; counted when first needed.
  std::optional<std::unordered_map<Text, int>> assignments;
};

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
  std::set<Text> attr_keys;
  Type return_type;
  /// By a slice's id, the axes that its subscript gave an index for.
  std::unordered_map<std::uint32_t, std::vector<std::int64_t>> indexed_axes;
};

/// Walks the syntax tree. Constants are computed as Python would, and everything else becomes IR.
/// Each group of members is defined in the file that its heading names.
class Evaluator {
 public:
  Evaluator(const ScriptOptions& options, std::string_view source);

  Result<Module> run(syntax::Block script);

  // ---- evaluator.cc: state, budgets and names ----

  /// The open function's builder. Outside functions, one for nodes that they will import.
  Builder& builder() { return function_ != nullptr ? function_->builder : outer_; }
  Builder& builder_at(Span span);
  /// Fails unless statements may be emitted here.
  Result<OpenFunction*> emitting(Text what, Span span);
  [[nodiscard]] Location at(Span span) const {
    return {options_.file, span ? span : piece_call_.span};
  }
  /// Null outside a function.
  [[nodiscard]] OpenFunction* open_function() const { return function_; }
  /// Whether the open function is a `T.prim_func`, which has Apache TVM's meaning.
  [[nodiscard]] bool follows_tvm() const {
    return function_ != nullptr && function_->decorator.role == Decorator::Role::PrimFunc;
  }
  /// Whether the script starts as `flatir print` starts one.
  [[nodiscard]] bool is_printout() const;
  /// Keeps one warning for each place, however often the script is expanded there.
  void warn(Diagnostic warning);
  Result<> charge(std::size_t steps, Span span);

  template <class T>
  std::span<const T> keep(std::span<const T> items) {
    static_assert(std::is_trivially_destructible_v<T>, "the arena runs no destructors");
    steps_ += items.size_bytes() / sizeof(Object);
    T* copy = static_cast<T*>(arena_.allocate(items.size_bytes(), alignof(T)));
    std::uninitialized_copy(items.begin(), items.end(), copy);
    return {copy, items.size()};
  }
  template <class T>
  const T* keep_one(const T& item) {
    return keep(std::span(&item, 1)).data();
  }
  Text text(std::string_view characters);
  Sequence sequence(std::span<const Object> items) { return {keep(items).data(), items.size()}; }
  Mapping mapping(std::span<const Entry> items) { return {keep(items).data(), items.size()}; }

  // ---- convert.cc: objects as what a use needs ----

  [[nodiscard]] Diagnostic mismatch(const Object& found, std::string_view wanted) const;
  Result<Operand> operand(const Object& object);
  /// Likewise, but a slice of one row is a vector.
  Result<Operand> number(const Object& object);
  Result<Operands> numbers(std::span<const Object> objects);
  /// Apache TVM prints the element of a one-element tensor as the bare name. This gives that
  /// element for such a tensor under `T.prim_func`, and any other object as it is.
  [[nodiscard]] Object as_scalar(const Object& object) const;
  Result<Expr> expr(const Object& object);
  Result<Expr> condition(const Object& object);
  Result<bool> truth(const Object& object) const;
  Result<std::int64_t> integer(const Object& object) const;
  Result<Text> string(const Object& object) const;
  Result<DType> dtype(const Object& object) const;
  Result<MemoryScope> scope(const Object& object, MemoryScope if_none) const;
  Result<Type> type(const Object& object);
  Result<LayoutNode> layout(const Object& object);
  Result<Var> tensor(const Object& object);
  Result<Mapping> dict(const Object& object) const;
  Result<Sequence> iterate(const Object& object);
  /// Each of these takes a tuple, one item alone, or None for no items.
  static std::span<const Object> items(const Object& object);
  /// Extents, of which Apache TVM prints some as strings, such as "n * 2".
  Result<Operands> shape(const Object& object);
  Result<Operands> operands(std::span<const Object> objects);
  Result<Operands> operands(const Object& object) { return operands(items(object)); }
  Result<std::vector<Type>> types(const Object& object);
  Result<NamedOperands> named_operands(std::span<const Entry> entries);

  // ---- arithmetic.cc ----

  Result<Object> combine(syntax::Operator op, const Object& a, const Object& b, Span span);
  /// Computes the result if both operands are literals, and else builds the node.
  Result<Object> fold(BinaryOp op, const Object& a, const Object& b, Span span);

  // ---- evaluate_call.cc ----

  Result<Arguments> bind(const Signature& signature, const Invocation& call) const;
  Result<Object> call(const Object& callee, Invocation call);

  // ---- evaluate_module.cc ----

  Result<> set_module_attrs(const Object& attrs, bool global_infos);

 private:
  enum class Flow : std::uint8_t { Next, Break, Continue, Return };

  /// One call of the script's own functions, or its top level.
  struct Frame {
    enum class Loop : std::uint8_t { None, Unrolled, Emitted };

    Decorator::Role role = Decorator::Role::Plain;
    Loop loop = Loop::None;
    /// Whether a body of the IR was opened since the call began, and since the loop did. Control
    /// cannot leave such a body while the script is being read.
    bool call_is_conditional = false;
    bool loop_is_conditional = false;
  };

  /// Gives a member a value until the end of a C++ scope.
  template <class T>
  class [[nodiscard]] Override {
   public:
    Override(T& member, T value) : member_(member), outer_(std::exchange(member, value)) {}
    Override(const Override&) = delete;
    ~Override() { member_ = outer_; }

   private:
    T& member_;
    T outer_;
  };

  /// Makes a new scope the current one until the end of a C++ scope.
  class [[nodiscard]] Nested {
   public:
    Nested(Evaluator& script, Scope* parent, syntax::Block block);
    Nested(const Nested&) = delete;
    ~Nested();

   private:
    Evaluator& script_;
    Scope* outer_;
  };

  // ---- evaluator.cc ----

  /// Charges a step, and checks the depth that the caller has just increased.
  Result<> descend(Span span);
  [[nodiscard]] Diagnostic unsupported(Text construct, Span span) const;
  [[nodiscard]] bool is_emitting() const { return frame_.role != Decorator::Role::Plain; }
  [[nodiscard]] const Binding* find(Text name) const;
  Result<Object> look_up(Text name, Span span);
  void define(Text name, Object value, Span span, bool is_bound = false);
  std::optional<Object> take_definition(Text name);

  // ---- convert.cc ----

  template <class View>
  Result<View> adopt(View node, Span span);
  /// A path as the script spells it, which may differ from its usual name.
  [[nodiscard]] std::string written(const Object& path) const;

  // ---- evaluate_expr.cc ----

  Result<Object> evaluate(const syntax::Expr& node, Text name_hint = {});
  Result<Object> evaluate_or_none(const syntax::Expr* node);
  /// For the operand that follows those in `earlier`.
  Result<Object> evaluate_after(std::span<const Object> earlier, const syntax::Expr& node);
  /// For a place that runs conditionally or repeatedly, where no statement can stand.
  Result<Object> evaluate_lazily(const syntax::Expr& node);
  Result<> append(const syntax::Expr& node, std::vector<Object>& out);
  Result<Object> attribute(const Object& object, Text name, Span span);
  Result<Object> subscript(const Object& object, const Object& index, Span span);
  Result<Object> subscript_sequence(Sequence sequence, const Object& index);
  Result<Object> conditional(const syntax::Conditional& node, Span span);
  Result<Object> comprehension(const syntax::Comprehension& node);
  Result<Object> dict_display(const syntax::Dict& node);

  // ---- arithmetic.cc ----

  Result<Object> unary(syntax::Operator op, const Object& a, Span span);
  Result<Object> chain(const syntax::Chain& node);
  Result<Object> connect(BinaryOp op, const Object& a, const Object& b, Span span);
  Result<bool> equal(const Object& a, const Object& b);

  // ---- evaluate_call.cc ----

  Result<Object> call(const syntax::Call& node, Span span, Text name_hint);
  Result<Object> expand(const Closure& closure, const Invocation& call);
  Result<Object> call_function(const Closure& callee, const Invocation& call);
  Result<const Closure*> close_over(const syntax::Def& def, Span span, Decorator decorator);
  /// What a call names outright, by a name and attributes; or else None.
  Object callee_of(const syntax::Expr& node);
  /// The built-in that a call names outright, or nothing.
  Text builtin_called(const syntax::Expr& node);

  // ---- evaluate_stmt.cc ----

  Result<Flow> execute(syntax::Block block);
  Result<Flow> execute(const syntax::Stmt& node);
  /// Executes a block as a body of the IR, in which `vars` have the names `targets`.
  Result<SeqStmt> body(syntax::Block block, syntax::Exprs targets = {},
                       std::span<const Var> vars = {});
  Result<> discard(const syntax::Expr& node);
  Result<Flow> branch(const syntax::If& node, Span span);
  Result<Flow> loop(const syntax::While& node, Span span);
  Result<Flow> loop(const syntax::For& node, Span span);
  Result<Flow> unroll(const syntax::For& node, Sequence items);
  Result<> emit_loops(const syntax::For& node, Loops loops, std::vector<Var>& vars, Span span);
  Result<Flow> leave_iteration(Flow flow, Span span);
  Result<Flow> leave_call(const syntax::Return& node, Span span);
  Result<Expr> returned_value(const Object& value, Type declared);
  Result<Flow> region(const syntax::With& node);
  void emit_region(const RegionHead& head, std::span<const Var> vars, SeqStmt body);
  Result<> assertion(const syntax::Assert& node, Span span);

  // ---- evaluate_assign.cc ----

  Result<> assignment(const syntax::Assign& node, Span span);
  Result<> declaration(const syntax::Assign& node, Span span);
  Result<> update(const syntax::Update& node, Span span);
  Result<> assign(const syntax::Expr& target, const Object& value, bool alias, Span span);
  Result<> assign_name(Text name, Span target, const Object& value, bool alias, Span span);
  Result<> store(const Object& place, const Object& value, Span span);
  /// Binds whatever in `value` a later statement could change.
  Result<Object> hold(const Object& value, Text name);
  /// Names the parts of a value, as the target of a `for` does.
  Result<> unpack(const syntax::Expr& target, const Object& value);
  Result<Sequence> unpacked(const Object& value, std::size_t count);
  Result<> check_first_definition(Text name, Span span);
  void warn_if_hidden(Text name, Span span);
  /// Warns of each of `operands` that would read `element` only after the store at `span`.
  Result<> warn_of_late_reads(std::span<const Object> operands, TensorLoad element, Span span);
  /// For an operand that the IR will hold twice.
  Result<> check_repeatable(const Object& operand, Span span);
  /// Whether it is the own name of a tensor that `as_scalar` takes.
  [[nodiscard]] bool names_one_element(Text name) const;
  bool is_assigned_again(Text name);

  // ---- evaluate_pieces.cc ----

  Result<> import(const syntax::Import& node, Span span);

  // ---- evaluate_module.cc ----

  struct Header {
    std::vector<Var> params;
    Type return_type;
  };

  Result<Decorator> decorator(syntax::Exprs decorators);
  Result<> define_function(const syntax::Def& def, Span span);
  Result<> define_module(const syntax::Class& node, Span span);
  /// Defines the symbols and parameters in the current scope.
  Result<Header> header(const syntax::Def& def);
  Result<> declare_symbols(syntax::Block body);
  Result<> build(const Closure& closure);
  Result<> read_definitions();
  Result<Object> own(const Object& constant, Text name);
  Result<> call_factory();

  const ScriptOptions& options_;
  std::string_view source_;
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::string>> warned_;
  std::pmr::monotonic_buffer_resource arena_;
  Builder outer_;
  std::size_t steps_ = 0;
  std::size_t max_steps_;
  int depth_ = 0;
  int call_depth_ = 0;

  std::deque<Scope> scopes_;
  Scope* scope_;
  /// Where each name whose body has ended was last defined, to explain a later use.
  std::unordered_map<Text, Span> ended_;
  /// The statements that a function's header has read already.
  std::set<const syntax::Assign*> symbol_declarations_;
  /// Operands that wait for a later one, whose inline calls may emit stores before they are read.
  std::vector<std::span<const Object>> waiting_;
  Frame frame_;
  Object returned_;
  OpenFunction* function_ = nullptr;
  /// Regions that a bare call opened, which last to the end of the enclosing body.
  std::vector<const RegionHead*> open_regions_;

  /// The definitions of pieces.py, once one is imported.
  const Scope* pieces_ = nullptr;
  /// The script's call of the piece being expanded, which has no spans and few names of its own.
  struct PieceCall {
    Span span;
    Text name;
  } piece_call_;

  struct Definition {
    Object value;
    bool used = false;
  };
  std::map<Text, Definition> definitions_;
  /// Top-level functions that define functions, and that the script has not called.
  std::vector<const Closure*> factories_;
  /// The functions of the class being read, which are built once all have their names.
  std::vector<const Closure*>* members_ = nullptr;
  std::vector<Function> functions_;
  std::unordered_map<Text, Span> function_spans_;
  std::optional<Module> module_;
};

}  // namespace flatir::ir::script
