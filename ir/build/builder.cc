// The builder's core: making nodes, the signature, types and finishing.

#include <flatir/ir/build/state.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/verify/verifier.h>

#include <cstdio>
#include <cstdlib>
#include <unordered_map>

namespace flatir::ir {

Builder::Builder(std::string name, const Registry& operators)
    : state_(new State{.name = std::move(name), .operators = &operators}) {
  state_->scratch.nodes().builder = this;
  // Node 0 stands in for a node from another tree.
  type(int32);
  set_attr(attr::kGlobalSymbol, state_->name);
}

Builder::Builder(const Function& original, const Registry& operators)
    : state_(new State{.name = original.name(), .operators = &operators}) {
  state_->scratch.nodes().builder = this;
  state_->scratch.start_from(original.tree());
  state_->interned.add_all(nodes());
  // Only the built-in operators are sure to be those that the function was verified against.
  if (&operators == &Registry::builtin()) state_->verified = original.tree().size();
  set_attr(attr::kGlobalSymbol, state_->name);
}

Builder::~Builder() = default;

const Registry& Builder::operators() const { return *state_->operators; }

const Nodes& Builder::nodes() const { return state_->scratch.nodes(); }

Result<Tree> Builder::seal(Node root) const {
  if (state_->failure) return *state_->failure;
  auto [tree, new_nodes] = NodeWriter::compact(root, /*keep_locations=*/true, state_->verified);
  TRY(verify_new_nodes(tree, new_nodes, operators()));
  return std::move(tree);
}

Result<Function> Builder::finish() {
  if (state_->bodies.size() != 1) fail(error(Code::Usage, "a body is still open"));
  const auto root = make<FunctionDef>(attrs(state_->attrs), symbols_in(state_->params),
                                      state_->params, state_->return_type.value_or(void_type()),
                                      make<SeqStmt>(state_->bodies.front()));
  return Function(state_->name, TRY(seal(root)));
}

Result<Tree> Builder::finish_attrs(const NamedOperands& attrs) { return seal(dict(attrs)); }

void Builder::fail(Diagnostic diagnostic) {
  if (!state_->failure) state_->failure = std::move(diagnostic).or_at(location());
}

const std::optional<Diagnostic>& Builder::failure() const { return state_->failure; }

Expr Builder::poison(Diagnostic diagnostic) {
  fail(std::move(diagnostic));
  return constant({int32});
}

void Builder::set_file(std::string name) { state_->scratch.nodes().file = std::move(name); }
const std::string& Builder::file() const { return state_->scratch.nodes().file; }

std::uint32_t Builder::imported_file(std::string_view name) {
  return state_->scratch.imported_file(name);
}

void Builder::locate_at(Node node) {
  FileSpan place = node.file_span();
  if (place.file != 0) place.file = imported_file(node.nodes().imported_files[place.file - 1]);
  set_file_span(place);
}

void Builder::set_file_span(FileSpan place) { state_->place = place; }
void Builder::set_span(Span span) { state_->place.span = span; }
FileSpan Builder::file_span() const { return state_->place; }
Span Builder::span() const { return state_->place.span; }
Location Builder::location() const { return state_->scratch.nodes().location(file_span()); }

Var Builder::param(Var var) { return state_->params.emplace_back(var); }

Tensor Builder::tensor_param(std::string_view name, const Operands& shape, DType dtype,
                             const TensorOptions& options) {
  return Tensor(param(var(name, tensor_type(shape, dtype, options))));
}

void Builder::set_return_type(Type type) { state_->return_type = type; }
std::optional<Type> Builder::return_type() const { return state_->return_type; }

void Builder::set_attr(std::string_view key, const Operand& value) {
  state_->attrs.emplace_back(key, value);
}

void Builder::erase_attr(std::string_view key) {
  std::erase_if(state_->attrs, [&](const auto& attr) { return attr.first == key; });
}

void Builder::make_private() { erase_attr(attr::kGlobalSymbol); }

Type Builder::type(DType dtype) { return make<PrimType>(dtype.scalar, std::uint32_t{dtype.lanes}); }
Type Builder::tuple_type(const std::vector<Type>& fields) { return make<TupleType>(fields); }
Type Builder::opaque_type(std::string_view name) { return make<OpaqueType>(name); }
PtrType Builder::pointer_type(Type element, MemoryScope scope) {
  return make<PtrType>(element, scope);
}

TensorType Builder::tensor_type(const Operands& shape, DType dtype, const TensorOptions& options) {
  return make<TensorType>(exprs(shape), type(dtype), options.scope, options.alignment,
                          options.layout);
}

TensorType Builder::aligned(TensorType type, std::int64_t alignment) {
  return tensor_type(type.shape().to_vector<Operand>(), type.dtype(),
                     {type.scope(), type.layout(), static_cast<std::uint32_t>(alignment)});
}

LayoutNode Builder::layout(const Layout& layout) {
  const auto iters = [&](const std::vector<Layout::Iter>& values) {
    std::vector<Iter> nodes;
    nodes.reserve(values.size());
    for (const auto& [extent, stride, axis] : values) {
      nodes.push_back(make<Iter>(expr(extent), expr(stride), axis));
    }
    return nodes;
  };
  const auto tile = make<TileLayout>(iters(layout.shard), iters(layout.replica),
                                     attrs({layout.offset.begin(), layout.offset.end()}));
  if (!layout.swizzle) return tile;
  return make<ComposeLayout>(layout.swizzle->per_element, layout.swizzle->length,
                             layout.swizzle->atom_length, tile);
}

std::uint32_t Builder::id_of(Node node) {
  if (&node.nodes() == &state_->scratch.nodes()) return node.id();
  fail(error(Code::Usage, "a {} of another function was used without being rewritten or imported",
             to_string(node.kind())));
  return 0;
}

Node Builder::make(Kind kind, std::optional<Type> type, std::span<const Field> fields) {
  return add(kind, type, Slots(fields));
}

Node Builder::add(Kind kind, std::optional<Type> type, const Slots& slots) {
  NodeWriter& scratch = state_->scratch;
  const std::uint32_t type_id = type ? id_of(*type) : Nodes::kNone;
  const bool shared = Interner::kKinds.contains(kind);
  if (shared) {
    const std::uint32_t id = state_->interned.intern(scratch.nodes(), kind, type_id, slots);
    if (id < scratch.nodes().entries.size()) return {&scratch.nodes(), id};
  }
  // A type keeps the place of its first use, for errors in the type itself.
  const bool placed = !shared || kind == Kind::TensorType || kind == Kind::Iter;
  const Node node = scratch.append(kind, type_id, slots, placed ? state_->place : FileSpan());
  if (!is_within_limits(node)) {
    fail(limit_exceeded(node));
    // Callers may walk what they get back, so an expression over the limits is not handed out.
    if (kind == Kind::Binary) return constant({int32});
  }
  return node;
}

Node Builder::remake(Node node, std::optional<Type> type,
                     const std::function<Node(Node, const FieldInfo&)>& map) {
  const auto new_id = [&](Node child, const FieldInfo& field) { return id_of(map(child, field)); };
  return add(node.kind(), type, Slots(node, state_->lists, new_id));
}

/// Copies from one other tree.
class Builder::Importer {
 public:
  explicit Importer(Builder& out) : out_(out) {}

  Node copy(Node node) {
    if (!node.is<Var>() && !(kShareable.contains(node.kind()) && node.entry().closed))
      return remake(node);
    if (const auto known = shared_.find(node.id()); known != shared_.end()) return known->second;
    const Node made = node.is<Var>() ? variable(node) : remake(node);
    return shared_[node.id()] = made;
  }

 private:
  Node variable(Node var) {
    auto& imported = out_.state_->imported_vars;
    const std::pair key(&var.nodes(), var.id());
    if (!imported.contains(key)) imported.emplace(key, remake(var));
    return imported.at(key);
  }

  Node remake(Node node) {
    const auto type =
        node.is<Expr>() ? std::optional(copy(node.to<Expr>().type()).to<Type>()) : std::nullopt;
    const FileSpan outer = out_.file_span();
    out_.locate_at(node);
    const Node made =
        out_.remake(node, type, [&](Node child, const FieldInfo&) { return copy(child); });
    out_.set_file_span(outer);
    return made;
  }

  Builder& out_;
  /// The copies of constants, types and variables, which are used many times, by their old ids.
  std::unordered_map<std::uint32_t, Node> shared_;
};

Node Builder::import_node(Node node) {
  return &node.nodes() == &nodes() ? node : Importer(*this).copy(node);
}

void Builder::import_as(Var theirs, Var ours) {
  state_->imported_vars[{&theirs.nodes(), theirs.id()}] = ours;
}

Builder& builder_of(Expr expr) {
  if (expr.nodes().builder == nullptr) {
    std::fputs("flatir: an operator was applied to an expression of a finished function\n", stderr);
    std::abort();
  }
  return *expr.nodes().builder;
}

Result<Function> Function::with_attr(std::string_view key, const Operand& value) const {
  Builder out(name_);
  out.make_private();
  out.set_file(tree_.nodes().file);
  for (const Var param : params()) out.param(out.import(param));
  for (std::size_t i = 0; i < attrs().size(); ++i) {
    out.set_attr(attrs().keys()[i].value(), out.import(attrs().values()[i]));
  }
  out.set_attr(key, value.expr() != nullptr ? out.import(*value.expr()) : value);
  out.set_return_type(out.import(ret_type()));
  out.emit(out.import(body()));
  out.locate_at(def());
  return out.finish();
}

}  // namespace flatir::ir
