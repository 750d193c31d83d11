#pragma once

// A typed view for each node kind. schema/tree.fbs documents the kinds and their fields.

#include <flatir/ir/dtype.h>
#include <flatir/ir/node.h>
#include <flatir/ir/value.h>
#include <flatir/support/match.h>

namespace flatir::ir {

/// Narrows the view `Base` to the kinds from `First` to `Last`.
template <class Base, Kind First, Kind Last = First>
struct View : Base {
  using Parent = Base;
  static constexpr Kinds kKinds{First, Last};

  View() = default;
  View(const Nodes* nodes, std::uint32_t id) : Base(nodes, id) {}
};

/// A view of any node in these categories.
template <Category... Categories>
struct CategoryView : Node {
  static constexpr Kinds kKinds = (Kinds::in(Categories) | ...);

  CategoryView() = default;
  CategoryView(const Nodes* nodes, std::uint32_t id) : Node(nodes, id) {}
};

/// Any of these views, which have one parent. In a `match`, it makes one arm serve them all.
template <class First, class... Rest>
struct OneOf : First::Parent {
  using Parent = typename First::Parent;
  static constexpr Kinds kKinds = (First::kKinds | ... | Rest::kKinds);

  OneOf(const Nodes* nodes, std::uint32_t id) : Parent(nodes, id) {}
  template <class Member>
    requires(kKinds.contains(Member::kKinds))
  OneOf(Member member) : Parent(member) {}
};

struct Type : CategoryView<Category::Type> {
  using CategoryView::CategoryView;
  /// Of a PrimType; false for any other type.
  [[nodiscard]] DType prim() const {
    if (kind() != Kind::PrimType) return {};
    return {static_cast<ScalarKind>(word(0)), static_cast<std::uint16_t>(word(1))};
  }
  [[nodiscard]] bool is_void() const { return kind() == Kind::TupleType && children(0).empty(); }
  [[nodiscard]] bool is_opaque(std::string_view name) const {
    return kind() == Kind::OpaqueType && text(0) == name;
  }
};

struct Expr : CategoryView<Category::Constant, Category::Variable, Category::Operation> {
  using CategoryView::CategoryView;
  [[nodiscard]] Type type() const { return {&nodes(), entry().type}; }
  /// False unless the expression is a number or a vector.
  [[nodiscard]] DType dtype() const { return type().prim(); }
  /// The value of an IntImm or a FloatImm.
  [[nodiscard]] std::optional<Value> constant() const {
    if (kind() != Kind::IntImm && kind() != Kind::FloatImm) return std::nullopt;
    return Value{dtype(), bits(0)};
  }
  /// The value of an IntImm that an int64 can hold.
  [[nodiscard]] std::optional<std::int64_t> as_int() const {
    if (kind() != Kind::IntImm) return std::nullopt;
    const auto value = static_cast<std::int64_t>(bits(0));
    return value < 0 && dtype().is_unsigned() ? std::nullopt : std::optional(value);
  }
};

/// The values, if all are constants.
[[nodiscard]] std::optional<std::vector<std::int64_t>> as_ints(List<Expr> exprs);

struct Stmt : CategoryView<Category::Statement> {
  using CategoryView::CategoryView;
};

/// The names of the opaque types that expressions of the core IR have.
namespace opaque {
inline constexpr std::string_view kString = "string";
inline constexpr std::string_view kRegion = "region";
inline constexpr std::string_view kDict = "dict";
inline constexpr std::string_view kType = "type";
inline constexpr std::string_view kCallee = "callee";
inline constexpr std::string_view kTensorMap = "tensor_map";
}  // namespace opaque

// ---- Constants and attributes ----

struct IntImm : View<Expr, Kind::IntImm> {
  using View::View;
  [[nodiscard]] Value value() const { return {dtype(), bits(0)}; }
};

struct FloatImm : View<Expr, Kind::FloatImm> {
  using View::View;
  [[nodiscard]] Value value() const { return {dtype(), bits(0)}; }
};

struct StringImm : View<Expr, Kind::StringImm> {
  using View::View;
  [[nodiscard]] std::string_view value() const { return text(0); }
};

struct TypeImm : View<Expr, Kind::TypeImm> {
  using View::View;
  [[nodiscard]] Type value() const { return child<Type>(0); }
};

struct Op : View<Expr, Kind::Op> {
  using View::View;
  [[nodiscard]] std::string_view name() const { return text(0); }
};

struct GlobalVar : View<Expr, Kind::GlobalVar> {
  using View::View;
  [[nodiscard]] std::string_view name() const { return text(0); }
};

struct Dict : View<Expr, Kind::Dict> {
  using View::View;
  [[nodiscard]] List<StringImm> keys() const { return children<StringImm>(0); }
  [[nodiscard]] List<Expr> values() const { return children<Expr>(1); }
};

/// A Dict that may be absent, which is to say empty.
class Attrs {
 public:
  Attrs(std::optional<Dict> dict = std::nullopt) : dict_(dict) {}

  [[nodiscard]] std::optional<Dict> dict() const { return dict_; }
  [[nodiscard]] List<StringImm> keys() const { return dict_ ? dict_->keys() : List<StringImm>(); }
  [[nodiscard]] List<Expr> values() const { return dict_ ? dict_->values() : List<Expr>(); }
  [[nodiscard]] std::size_t size() const { return keys().size(); }
  [[nodiscard]] bool empty() const { return size() == 0; }

  [[nodiscard]] std::optional<Expr> find(std::string_view key) const;
  /// These treat a value of another kind like a missing key.
  [[nodiscard]] std::optional<std::int64_t> integer(std::string_view key) const;
  [[nodiscard]] std::optional<std::string_view> string(std::string_view key) const;
  [[nodiscard]] std::vector<std::int64_t> integers(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key) const { return integer(key).value_or(0) != 0; }

 private:
  std::optional<Dict> dict_;
};

// ---- Layouts ----

struct Iter : View<Node, Kind::Iter> {
  using View::View;
  [[nodiscard]] Expr extent() const { return child<Expr>(0); }
  [[nodiscard]] Expr stride() const { return child<Expr>(1); }
  [[nodiscard]] std::string_view axis() const { return text(2); }
};

struct TileLayout;

struct LayoutNode : CategoryView<Category::Layout> {
  using CategoryView::CategoryView;
  /// The layout beneath the swizzle, if there is one.
  [[nodiscard]] TileLayout tile() const;
};

struct TileLayout : View<LayoutNode, Kind::TileLayout> {
  using View::View;
  [[nodiscard]] List<Iter> shard() const { return children<Iter>(0); }
  [[nodiscard]] List<Iter> replica() const { return children<Iter>(1); }
  [[nodiscard]] Attrs offset() const { return optional_child<Dict>(2); }
};

struct ComposeLayout : View<LayoutNode, Kind::ComposeLayout> {
  using View::View;
  [[nodiscard]] std::uint32_t per_element() const { return word(0); }
  [[nodiscard]] std::uint32_t swizzle_len() const { return word(1); }
  [[nodiscard]] std::uint32_t atom_len() const { return word(2); }
  [[nodiscard]] TileLayout tile_layout() const { return child<TileLayout>(3); }
};

inline TileLayout LayoutNode::tile() const {
  return is<TileLayout>() ? to<TileLayout>() : to<ComposeLayout>().tile_layout();
}

// ---- Types ----

inline constexpr std::uint32_t kDefaultAlignment = 64;

struct PrimType : View<Type, Kind::PrimType> {
  using View::View;
};

struct PtrType : View<Type, Kind::PtrType> {
  using View::View;
  [[nodiscard]] Type element_type() const { return child<Type>(0); }
  [[nodiscard]] MemoryScope scope() const { return static_cast<MemoryScope>(word(1)); }
};

struct TensorType : View<Type, Kind::TensorType> {
  using View::View;
  [[nodiscard]] List<Expr> shape() const { return children<Expr>(0); }
  [[nodiscard]] DType dtype() const { return child<Type>(1).prim(); }
  [[nodiscard]] MemoryScope scope() const { return static_cast<MemoryScope>(word(2)); }
  [[nodiscard]] std::uint32_t data_alignment() const { return word(3); }
  [[nodiscard]] std::optional<LayoutNode> layout() const { return optional_child<LayoutNode>(4); }
  /// The extents, if all are constants.
  [[nodiscard]] std::optional<std::vector<std::int64_t>> static_shape() const {
    return as_ints(shape());
  }
};

struct TupleType : View<Type, Kind::TupleType> {
  using View::View;
  [[nodiscard]] List<Type> fields() const { return children<Type>(0); }
};

struct FuncType : View<Type, Kind::FuncType> {
  using View::View;
  [[nodiscard]] List<Type> arg_types() const { return children<Type>(0); }
  [[nodiscard]] Type ret_type() const { return child<Type>(1); }
};

struct OpaqueType : View<Type, Kind::OpaqueType> {
  using View::View;
  [[nodiscard]] std::string_view name() const { return text(0); }
};

// ---- Expressions ----

struct Var : View<Expr, Kind::Var> {
  using View::View;
  [[nodiscard]] std::string_view name() const { return text(0); }
  [[nodiscard]] bool is_tensor() const { return type().is<TensorType>(); }
  /// For a variable that is a tensor.
  [[nodiscard]] TensorType tensor_type() const { return type().to<TensorType>(); }
};

struct Binary : View<Expr, Kind::Binary> {
  using View::View;
  [[nodiscard]] BinaryOp op() const { return static_cast<BinaryOp>(word(0)); }
  [[nodiscard]] Expr a() const { return child<Expr>(1); }
  [[nodiscard]] Expr b() const { return child<Expr>(2); }
};

struct Unary : View<Expr, Kind::Unary> {
  using View::View;
  [[nodiscard]] UnaryOp op() const { return static_cast<UnaryOp>(word(0)); }
  [[nodiscard]] Expr a() const { return child<Expr>(1); }
};

struct Cast : View<Expr, Kind::Cast> {
  using View::View;
  [[nodiscard]] Expr value() const { return child<Expr>(0); }
};

struct Select : View<Expr, Kind::Select> {
  using View::View;
  [[nodiscard]] Expr condition() const { return child<Expr>(0); }
  [[nodiscard]] Expr true_value() const { return child<Expr>(1); }
  [[nodiscard]] Expr false_value() const { return child<Expr>(2); }
};

struct Let : View<Expr, Kind::Let> {
  using View::View;
  [[nodiscard]] Var var() const { return child<Var>(0); }
  [[nodiscard]] Expr value() const { return child<Expr>(1); }
  [[nodiscard]] Expr body() const { return child<Expr>(2); }
};

struct Ramp : View<Expr, Kind::Ramp> {
  using View::View;
  [[nodiscard]] Expr base() const { return child<Expr>(0); }
  [[nodiscard]] Expr stride() const { return child<Expr>(1); }
};

struct Broadcast : View<Expr, Kind::Broadcast> {
  using View::View;
  [[nodiscard]] Expr value() const { return child<Expr>(0); }
};

struct Shuffle : View<Expr, Kind::Shuffle> {
  using View::View;
  [[nodiscard]] List<Expr> vectors() const { return children<Expr>(0); }
  [[nodiscard]] List<Expr> indices() const { return children<Expr>(1); }
};

struct TensorLoad : View<Expr, Kind::TensorLoad> {
  using View::View;
  [[nodiscard]] Var source() const { return child<Var>(0); }
  [[nodiscard]] List<Expr> indices() const { return children<Expr>(1); }
};

struct TensorRegion : View<Expr, Kind::TensorRegion> {
  using View::View;
  [[nodiscard]] Var source() const { return child<Var>(0); }
  [[nodiscard]] List<Expr> begins() const { return children<Expr>(1); }
  [[nodiscard]] List<Expr> extents() const { return children<Expr>(2); }
};

struct Call : View<Expr, Kind::Call> {
  using View::View;
  [[nodiscard]] Expr op() const { return child<Expr>(0); }
  [[nodiscard]] List<Expr> args() const { return children<Expr>(1); }
  [[nodiscard]] Attrs attrs() const { return optional_child<Dict>(2); }
  [[nodiscard]] List<Type> ty_args() const { return children<Type>(3); }
  /// The operator's name; empty when the callee is a function.
  [[nodiscard]] std::string_view op_name() const {
    return op().is<Op>() ? op().to<Op>().name() : std::string_view();
  }
};

/// The expression as a call of the operator `name`.
[[nodiscard]] inline std::optional<Call> as_call(Node node, std::string_view name) {
  const std::optional<Call> call = node.as<Call>();
  return call && call->op_name() == name ? call : std::nullopt;
}

struct Tuple : View<Expr, Kind::Tuple> {
  using View::View;
  [[nodiscard]] List<Expr> fields() const { return children<Expr>(0); }
};

struct TupleGetItem : View<Expr, Kind::TupleGetItem> {
  using View::View;
  [[nodiscard]] Expr tuple_value() const { return child<Expr>(0); }
  [[nodiscard]] std::uint32_t index() const { return word(1); }
};

struct Lambda : View<Expr, Kind::Lambda> {
  using View::View;
  [[nodiscard]] List<Var> vars() const { return children<Var>(0); }
  [[nodiscard]] Expr body() const { return child<Expr>(1); }
};

// ---- Statements ----

struct SeqStmt : View<Stmt, Kind::SeqStmt> {
  using View::View;
  [[nodiscard]] List<Stmt> seq() const { return children<Stmt>(0); }
  Stmt operator[](std::size_t index) const { return seq()[index]; }
};

struct Bind : View<Stmt, Kind::Bind> {
  using View::View;
  [[nodiscard]] Var var() const { return child<Var>(0); }
  [[nodiscard]] Expr value() const { return child<Expr>(1); }
};

struct TensorStore : View<Stmt, Kind::TensorStore> {
  using View::View;
  [[nodiscard]] Var dest() const { return child<Var>(0); }
  [[nodiscard]] List<Expr> indices() const { return children<Expr>(1); }
  [[nodiscard]] Expr value() const { return child<Expr>(2); }
};

struct Evaluate : View<Stmt, Kind::Evaluate> {
  using View::View;
  [[nodiscard]] Expr value() const { return child<Expr>(0); }
};

enum class ForKind : std::uint8_t { Default, Parallel, Vectorized, Unrolled };

struct For : View<Stmt, Kind::For> {
  using View::View;
  [[nodiscard]] Var var() const { return child<Var>(0); }
  [[nodiscard]] Expr begin() const { return child<Expr>(1); }
  [[nodiscard]] Expr end() const { return child<Expr>(2); }
  [[nodiscard]] Expr step() const { return child<Expr>(3); }
  [[nodiscard]] ForKind loop_kind() const { return static_cast<ForKind>(word(4)); }
  [[nodiscard]] SeqStmt body() const { return child<SeqStmt>(5); }
  [[nodiscard]] Attrs annotations() const { return optional_child<Dict>(6); }
};

struct While : View<Stmt, Kind::While> {
  using View::View;
  [[nodiscard]] Expr condition() const { return child<Expr>(0); }
  [[nodiscard]] SeqStmt body() const { return child<SeqStmt>(1); }
};

struct If : View<Stmt, Kind::If> {
  using View::View;
  [[nodiscard]] Expr condition() const { return child<Expr>(0); }
  [[nodiscard]] SeqStmt then_case() const { return child<SeqStmt>(1); }
  [[nodiscard]] std::optional<SeqStmt> else_case() const { return optional_child<SeqStmt>(2); }
};

struct Break : View<Stmt, Kind::Break> {
  using View::View;
};

struct Continue : View<Stmt, Kind::Continue> {
  using View::View;
};

struct AssertStmt : View<Stmt, Kind::AssertStmt> {
  using View::View;
  [[nodiscard]] Expr condition() const { return child<Expr>(0); }
  [[nodiscard]] StringImm error_kind() const { return child<StringImm>(1); }
  [[nodiscard]] List<StringImm> message_parts() const { return children<StringImm>(2); }
  /// What to report when the condition is false.
  [[nodiscard]] Diagnostic failure() const;
};

struct Return : View<Stmt, Kind::Return> {
  using View::View;
  [[nodiscard]] Expr value() const { return child<Expr>(0); }
};

struct RegionStmt : View<Stmt, Kind::RegionStmt> {
  using View::View;
  [[nodiscard]] Op op() const { return child<Op>(0); }
  [[nodiscard]] Attrs attrs() const { return optional_child<Dict>(1); }
  [[nodiscard]] List<Expr> args() const { return children<Expr>(2); }
  [[nodiscard]] List<Var> body_params() const { return children<Var>(3); }
  [[nodiscard]] SeqStmt body() const { return child<SeqStmt>(4); }
  [[nodiscard]] List<Var> result_vars() const { return children<Var>(5); }
};

struct FunctionDef : View<Node, Kind::FunctionDef> {
  using View::View;
  [[nodiscard]] Attrs attrs() const { return optional_child<Dict>(0); }
  [[nodiscard]] List<Var> symbols() const { return children<Var>(1); }
  [[nodiscard]] List<Var> params() const { return children<Var>(2); }
  [[nodiscard]] Type ret_type() const { return child<Type>(3); }
  [[nodiscard]] SeqStmt body() const { return child<SeqStmt>(4); }
};

// ---- Matching and walking ----

/// The expressions that only instruct the compiler, and have no value at run time.
using Descriptive = OneOf<StringImm, TypeImm, Op, GlobalVar, TensorRegion, Dict, Lambda>;
/// A constant number or bool.
using NumberImm = OneOf<IntImm, FloatImm>;

namespace detail {

inline constexpr Kinds kLeaves = OneOf<IntImm, FloatImm, StringImm, Op, GlobalVar, Var>::kKinds;

/// The views that `match` tries on a `Base`, the most common first.
template <class Base, class... Views>
struct Cases {
  static_assert((Views::kKinds | ...) == Base::kKinds, "each kind needs its view in this list");

  template <class Arms>
  static auto dispatch(Base node, const Arms& arms) {
    return among<Views...>(node, arms);
  }

  template <class First, class... Rest, class Arms>
  static auto among(Base node, const Arms& arms) -> decltype(arms(First())) {
    if constexpr (sizeof...(Rest) > 0) {
      if (node.kind() != First::kKinds.first) return among<Rest...>(node, arms);
    }
    return arms(node.template to<First>());
  }
};

using TypeCases = Cases<Type, PrimType, TensorType, PtrType, TupleType, FuncType, OpaqueType>;
using ExprCases = Cases<Expr, Var, IntImm, Binary, TensorLoad, Call, FloatImm, Cast, Unary, Select,
                        Let, Ramp, Broadcast, Shuffle, TensorRegion, Tuple, TupleGetItem, Dict,
                        Lambda, StringImm, TypeImm, Op, GlobalVar>;
using StmtCases = Cases<Stmt, Bind, TensorStore, Evaluate, For, If, While, SeqStmt, Break, Continue,
                        AssertStmt, Return, RegionStmt>;

}  // namespace detail

// `match` calls the arm for the node's kind, and a missing arm does not compile. An arm for the
// general view takes all that is left, and so would take a kind that is added later. flatir's own
// matches therefore list the remaining kinds with `OneOf`.
using flatir::match;

template <class... Arm>
auto match(Type type, Arm... arms) {
  return detail::TypeCases::dispatch(type, Overloaded{arms...});
}

template <class... Arm>
auto match(Expr expr, Arm... arms) {
  return detail::ExprCases::dispatch(expr, Overloaded{arms...});
}

template <class... Arm>
auto match(Stmt stmt, Arm... arms) {
  return detail::StmtCases::dispatch(stmt, Overloaded{arms...});
}

/// Calls `visit` on each `View` within `node`, parents first. It enters a variable's type where
/// the variable is defined, so it meets every variable that the node depends on.
template <class View = Node, class Visit>
void walk(Node node, const Visit& visit) {
  if (node.is<View>()) visit(node.to<View>());
  for_each_child(node, [&](Node child, const FieldInfo& field) {
    if (field.defines && !child.to<Var>().type().entry().closed) {
      walk<View>(child.to<Var>().type(), visit);
    }
    // Most children are leaves, which are not worth a call.
    if (!detail::kLeaves.contains(child.kind())) return walk<View>(child, visit);
    if (child.is<View>()) visit(child.to<View>());
  });
}

/// Whether some `View` within `node` passes the test.
template <class View, class Test>
[[nodiscard]] bool any_of(Node node, const Test& test) {
  bool found = node.is<View>() && test(node.to<View>());
  for_each_child(node,
                 [&](Node child, const FieldInfo&) { found = found || any_of<View>(child, test); });
  return found;
}

template <class View>
[[nodiscard]] bool contains(Node node) {
  return any_of<View>(node, [](View) { return true; });
}

/// A type as diagnostics name it: "float32", "a float16 tensor of shape (n, 64)".
[[nodiscard]] std::string describe(Type type);

}  // namespace flatir::ir
