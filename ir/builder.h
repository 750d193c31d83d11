#pragma once

// Builds a function in C++ that reads like the script:
//
//   Builder b("scale");
//   const Var n = b.symbol("n");
//   const Tensor x = b.tensor_param("x", {n}, float32);
//   b.for_range("i", n, [&](Var i) { x[i] = x[i] * 2; });
//   Result<Function> scale = b.finish();
//
// An Expr emits nothing until a statement uses it, and is evaluated anew at each use. `bind` and
// `Scalar` hold a value. Nothing is folded, and errors wait for `finish`.

#include <flatir/ir/layout.h>
#include <flatir/ir/module.h>
#include <flatir/ir/operator.h>
#include <flatir/ir/views.h>

#include <concepts>
#include <functional>
#include <memory>
#include <variant>

namespace flatir::ir {

/// An expression, or a bare literal that takes its type from where it is used.
class Operand {
 public:
  using Variant = std::variant<Expr, bool, Wide, double, std::string>;

  template <std::derived_from<Expr> View>
  Operand(const View& expr) : value_(static_cast<const Expr&>(expr)) {}
  template <std::same_as<bool> Bool>
  Operand(Bool value) : value_(value) {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Operand(Integer value) : value_(Wide{value}) {}
  template <std::same_as<Wide> Integer>
  Operand(Integer value) : value_(value) {}
  template <std::floating_point Float>
  Operand(Float value) : value_(static_cast<double>(value)) {}
  template <std::convertible_to<std::string_view> Text>
  Operand(const Text& text) : value_(std::string(text)) {}

  [[nodiscard]] const Variant& value() const { return value_; }
  [[nodiscard]] const Expr* expr() const { return std::get_if<Expr>(&value_); }

 private:
  Variant value_;
};

using Operands = std::vector<Operand>;
using NamedOperands = std::vector<std::pair<std::string, Operand>>;

/// An element of a tensor. As an expression it is a load, and assigning to it emits a store.
struct Element : TensorLoad {
  explicit Element(TensorLoad load) : TensorLoad(load) {}
  Element(const Element&) = default;
  ~Element() = default;

  void operator=(const Operand& value) const;
  void operator=(const Element& value) const { *this = Operand(value); }
};

/// A variable of tensor type: `x[i]`, `x[{i, j}]`.
struct Tensor : Var {
  Tensor() = default;
  explicit Tensor(Var var) : Var(var) {}

  Element operator[](const Operand& index) const { return (*this)[{index}]; }
  Element operator[](std::initializer_list<Operand> indices) const;
};

/// A mutable scalar, which is a local tensor of one element. As an expression it reads the value
/// that the scalar has at each use.
struct Scalar : TensorLoad {
  explicit Scalar(TensorLoad load) : TensorLoad(load) {}
  Scalar(const Scalar&) = default;
  Scalar& operator=(const Scalar&) = delete;
  ~Scalar() = default;

  void set_as(const Operand& value) const { Element(*this) = value; }
};

/// A scalar parameter, whose value the caller gives.
using InputScalar = Var;

struct TensorOptions {
  MemoryScope scope = MemoryScope::Global;
  std::optional<LayoutNode> layout;
  std::uint32_t alignment = kDefaultAlignment;
};

struct LoopOptions {
  Operand step = 1;
  ForKind kind = ForKind::Default;
  NamedOperands annotations;
};

/// One field of a node being made: absent, a word or an id, 64 bits, text, or ids.
using Field = std::variant<std::monostate, std::uint32_t, std::uint64_t, std::string_view,
                           std::vector<std::uint32_t>>;

class Slots;

class Builder {
 public:
  using Body = std::function<void()>;

  /// The function is exported under its name, unless it is made private.
  explicit Builder(std::string name, const Registry& operators = Registry::builtin());
  /// For a pass. The new function starts empty, but `nodes` has a copy of each node of `original`,
  /// under the same id. Using one of those is much cheaper than making it again.
  Builder(const Function& original, const Registry& operators);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  [[nodiscard]] const Registry& operators() const;

  /// Copies out what the function uses, and verifies it.
  Result<Function> finish();
  /// Instead of a function, a tree that holds only these attributes, for a module.
  Result<Tree> finish_attrs(const NamedOperands& attrs);
  /// Records an error for `finish` to return. The first one stands.
  void fail(Diagnostic diagnostic);
  [[nodiscard]] const std::optional<Diagnostic>& failure() const;

  // ---- Locations ----

  /// The name of the script that the function is read from.
  void set_file(std::string name);
  [[nodiscard]] const std::string& file() const;
  /// The number that a `FileSpan` gives to a script that this one imports.
  std::uint32_t imported_file(std::string_view name);
  /// Where the nodes made from now on come from. The function's own is the one set at `finish`.
  void set_file_span(FileSpan place);
  /// The same file and span as `node`, which may belong to another function.
  void locate_at(Node node);
  /// Another span in the same file.
  void set_span(Span span);
  [[nodiscard]] FileSpan file_span() const;
  [[nodiscard]] Span span() const;
  [[nodiscard]] Location location() const;

  // ---- The signature ----

  /// A shape symbol, which a parameter's extent binds.
  Var symbol(std::string_view name, DType dtype = int32) { return var(name, type(dtype)); }
  Var param(Var var);
  Tensor tensor_param(std::string_view name, const Operands& shape, DType dtype,
                      const TensorOptions& options = {});
  InputScalar input_scalar(std::string_view name, DType dtype) {
    return param(symbol(name, dtype));
  }
  void set_return_type(Type type);
  void set_attr(std::string_view key, const Operand& value);
  void erase_attr(std::string_view key);
  void make_private();

  // ---- Types ----

  Type type(DType dtype);
  Type void_type() { return tuple_type({}); }
  Type tuple_type(const std::vector<Type>& fields);
  Type opaque_type(std::string_view name);
  PtrType pointer_type(Type element, MemoryScope scope = MemoryScope::Global);
  TensorType tensor_type(const Operands& shape, DType dtype, const TensorOptions& options = {});
  /// The same type with another alignment.
  TensorType aligned(TensorType type, std::int64_t alignment);
  LayoutNode layout(const Layout& layout);

  // ---- Expressions ----

  /// A variable that something has yet to define.
  Var var(std::string_view name, Type type);
  Expr constant(Value value);
  /// A literal alone is a bool, an int32 or the first wider type that holds it, or a float32.
  Expr expr(const Operand& operand);
  /// Retypes a literal, which must fit. Casts and broadcasts an expression, if it needs that.
  Expr convert(const Operand& operand, DType dtype);
  StringImm string(std::string_view text);
  GlobalVar global_var(std::string_view name);
  Tuple tuple(const Operands& fields);
  Expr tuple_item(Expr tuple, std::uint32_t index);
  /// Sorts by key; of two equal keys the later stands.
  Dict dict(const NamedOperands& entries);
  /// Likewise, but absent when empty.
  std::optional<Dict> attrs(const NamedOperands& entries);

  /// Converts both operands to the type in which they meet.
  Expr binary(BinaryOp op, const Operand& a, const Operand& b);
  Expr unary(UnaryOp op, const Operand& a);
  /// `0 - a`, or `-0.0 - a` for a float, which keeps the sign of zero right.
  Expr negate(const Operand& a);
  /// Always makes a Cast.
  Expr cast(const Operand& value, DType dtype);
  Expr select(const Operand& condition, const Operand& true_value, const Operand& false_value);
  Expr let(Var var, Expr value, Expr body);
  Expr lambda(const std::vector<Var>& vars, Expr body);
  Expr ramp(const Operand& base, const Operand& stride, int lanes);
  Expr broadcast(const Operand& value, int lanes);
  Expr shuffle(const Operands& vectors, const Operands& indices);

  TensorLoad load(Expr tensor, const Operands& indices);
  TensorRegion region(Expr tensor, const Operands& begins, const Operands& extents);
  /// The whole tensor.
  TensorRegion region(Expr tensor);
  /// `end - begin` with like terms cancelled, so that `e : e + 128` has the extent 128.
  Expr extent_between(const Operand& begin, const Operand& end);
  Expr data(Expr tensor);
  Expr address_of(Expr tensor, const Operands& indices);

  /// Calls a registered operator: fills in omitted operands, types literals and infers the type.
  Expr call(std::string_view op, const Operands& args = {}, const NamedOperands& attrs = {},
            const std::vector<Type>& ty_args = {});
  /// Calls a function of the module, or any operator, with operands as they are.
  Expr call(Expr callee, const Operands& args, Type result, const NamedOperands& attrs = {},
            const std::vector<Type>& ty_args = {});
  Op op(std::string_view name);

  // ---- Statements ----

  Var bind(std::string_view name, const Operand& value);
  Var bind(Var var, Expr value);
  Tensor alloc(std::string_view name, TensorType type);
  Tensor alloc_local(std::string_view name, const Operands& shape, DType dtype);
  /// A tensor over existing memory, `offset` of its own elements past `data`. For tensor memory
  /// `data` is the 32-bit address.
  Tensor view(std::string_view name, TensorType type, Expr data, const Operand& offset = 0);
  Scalar scalar(std::string_view name, DType dtype, const std::optional<Operand>& init_value = {});
  /// Converts the value to the tensor's dtype.
  void store(Expr tensor, const Operands& indices, const Operand& value);
  void evaluate(const Operand& value);
  void assert_that(const Operand& condition, const std::vector<std::string>& message_parts,
                   std::string_view error_kind = "RuntimeError");
  /// Converts the value to the return type.
  void return_value(const Operand& value);
  void return_nothing() { return_value(tuple({})); }
  void break_loop() { emit(make<Break>()); }
  void continue_loop() { emit(make<Continue>()); }

  void for_range(std::string_view name, const Operand& end, const std::function<void(Var)>& body) {
    for_range(name, 0, end, {}, body);
  }
  void for_range(std::string_view name, const Operand& begin, const Operand& end,
                 const LoopOptions& options, const std::function<void(Var)>& body);
  void while_scope(const Operand& condition, const Body& body);
  void if_scope(const Operand& condition, const Body& then_body, const Body& else_body = {});
  /// A region of a registered operator. The body gets its parameters; the results come back.
  std::vector<Var> region_scope(std::string_view op, const Operands& args,
                                const NamedOperands& attrs,
                                const std::function<void(std::span<const Var>)>& body);

  // ---- Raw nodes, for parsers and passes ----

  /// All that have been made, whether or not the function uses them.
  [[nodiscard]] const Nodes& nodes() const;
  /// Appends to the open body. The statements of a SeqStmt are appended one by one. A statement
  /// may be emitted twice: each copy defines variables of its own.
  void emit(Stmt stmt);
  void open_body();
  SeqStmt close_body();
  SeqStmt body(const Body& fill);
  /// The type that a rule of an operator gives for these operands.
  Type infer(const TypeRule& rule, const Operands& args, const std::vector<Type>& ty_args = {});
  /// The operands of an operator, with the omitted ones filled in and the literals typed.
  Operands complete(const Operator& row, Operands args);

  /// A node with exactly these fields, in the schema's order. An expression's type comes first.
  template <class View, class... Fields>
  View make(const Fields&... fields) {
    if constexpr (std::derived_from<View, Expr>) {
      return make_typed<View>(fields...);
    } else {
      const std::array<Field, sizeof...(Fields)> encoded{field(fields)...};
      return make(View::kKinds.first, std::nullopt, encoded).template to<View>();
    }
  }
  Node make(Kind kind, std::optional<Type> type, std::span<const Field> fields);
  /// A node like `node`, which may belong to any tree, with `map(child, field)` for each child.
  Node remake(Node node, std::optional<Type> type,
              const std::function<Node(Node, const FieldInfo&)>& map);
  /// A copy of a node from another tree. Its variables are new ones, the same in each import.
  template <class View>
  View import(View node) {
    return import_node(node).template to<View>();
  }
  /// Makes later imports use `ours` for a variable of another tree.
  void import_as(Var theirs, Var ours);

 private:
  struct State;
  class Importer;

  template <class View, class... Fields>
  View make_typed(Type type, const Fields&... fields) {
    const std::array<Field, sizeof...(Fields)> encoded{field(fields)...};
    return make(View::kKinds.first, type, encoded).template to<View>();
  }

  template <class T>
  Field field(const T& value) {
    if constexpr (std::derived_from<T, Node>) {
      return id_of(value);
    } else if constexpr (std::is_enum_v<T>) {
      return static_cast<std::uint32_t>(value);
    } else if constexpr (std::same_as<T, std::nullopt_t>) {
      return {};
    } else if constexpr (std::same_as<T, Attrs>) {
      return field(value.dict());
    } else if constexpr (std::is_integral_v<T>) {
      return static_cast<std::make_unsigned_t<T>>(value);
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      return std::string_view(value);
    } else if constexpr (requires { value.has_value(); }) {
      return value ? field(*value) : Field();
    } else {
      std::vector<std::uint32_t> ids;
      ids.reserve(value.size());
      for (const Node node : value) ids.push_back(id_of(node));
      return ids;
    }
  }

  Node add(Kind kind, std::optional<Type> type, const Slots& slots);
  Result<Tree> seal(Node root) const;
  std::uint32_t id_of(Node node);
  Node import_node(Node node);
  std::vector<Expr> exprs(const Operands& operands);
  DType common_type(std::span<const Operand> operands);
  std::optional<Type> return_type() const;
  /// Records the error, and gives an expression to carry on with.
  Expr poison(Diagnostic diagnostic);

  std::unique_ptr<State> state_;
};

/// The builder that holds an expression. Only expressions being built have one.
[[nodiscard]] Builder& builder_of(Expr expr);

/// For the operators below, at least one of whose operands is an expression.
[[nodiscard]] Expr apply(BinaryOp op, const Operand& a, const Operand& b);

// clang-format off
inline Expr operator+(const Operand& a, const Operand& b) { return apply(BinaryOp::Add, a, b); }
inline Expr operator-(const Operand& a, const Operand& b) { return apply(BinaryOp::Sub, a, b); }
inline Expr operator*(const Operand& a, const Operand& b) { return apply(BinaryOp::Mul, a, b); }
inline Expr operator%(const Operand& a, const Operand& b) { return apply(BinaryOp::FloorMod, a, b); }
inline Expr operator<<(Expr a, const Operand& b) { return apply(BinaryOp::LShift, a, b); }
inline Expr operator>>(Expr a, const Operand& b) { return apply(BinaryOp::RShift, a, b); }
inline Expr operator&(const Operand& a, const Operand& b) { return apply(BinaryOp::BitwiseAnd, a, b); }
inline Expr operator|(const Operand& a, const Operand& b) { return apply(BinaryOp::BitwiseOr, a, b); }
inline Expr operator^(const Operand& a, const Operand& b) { return apply(BinaryOp::BitwiseXor, a, b); }
inline Expr operator==(Expr a, const Operand& b) { return apply(BinaryOp::EQ, a, b); }
inline Expr operator!=(Expr a, const Operand& b) { return apply(BinaryOp::NE, a, b); }
inline Expr operator<(const Operand& a, const Operand& b) { return apply(BinaryOp::LT, a, b); }
inline Expr operator<=(const Operand& a, const Operand& b) { return apply(BinaryOp::LE, a, b); }
inline Expr operator>(const Operand& a, const Operand& b) { return apply(BinaryOp::GT, a, b); }
inline Expr operator>=(const Operand& a, const Operand& b) { return apply(BinaryOp::GE, a, b); }
inline Expr operator&&(Expr a, Expr b) { return apply(BinaryOp::And, a, b); }
inline Expr operator||(Expr a, Expr b) { return apply(BinaryOp::Or, a, b); }
inline Expr operator!(Expr a) { return builder_of(a).unary(UnaryOp::Not, a); }
inline Expr operator~(Expr a) { return builder_of(a).unary(UnaryOp::BitwiseNot, a); }
inline Expr operator-(Expr a) { return builder_of(a).negate(a); }
inline Expr floordiv(const Operand& a, const Operand& b) { return apply(BinaryOp::FloorDiv, a, b); }
inline Expr ceildiv(const Operand& a, const Operand& b) { return apply(BinaryOp::CeilDiv, a, b); }
inline Expr min(const Operand& a, const Operand& b) { return apply(BinaryOp::Min, a, b); }
inline Expr max(const Operand& a, const Operand& b) { return apply(BinaryOp::Max, a, b); }
// clang-format on

// An operation finds its builder through an operand, so two C++ numbers will not do.
template <class T>
concept Arithmetic = std::is_arithmetic_v<T>;
Expr floordiv(Arithmetic auto a, Arithmetic auto b) = delete;
Expr ceildiv(Arithmetic auto a, Arithmetic auto b) = delete;
Expr min(Arithmetic auto a, Arithmetic auto b) = delete;
Expr max(Arithmetic auto a, Arithmetic auto b) = delete;

/// Divides floats. As in the script, it is an error on two integers: say `floordiv`.
Expr operator/(const Operand& a, const Operand& b);

}  // namespace flatir::ir
