#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/passes/rewriter.h>

namespace flatir::passes {

using namespace ir;

namespace {

/// Gives what is built during its life the place of a node, if that node has one and was read
/// from the same script.
class Placed {
 public:
  Placed(Builder& out, Node node) : out_(out), outer_(out.file_span()) {
    if (node.span() && node.nodes().file == out.file()) out.locate_at(node);
  }
  Placed(const Placed&) = delete;
  Placed& operator=(const Placed&) = delete;
  ~Placed() { out_.set_file_span(outer_); }

 private:
  Builder& out_;
  FileSpan outer_;
};

}  // namespace

Rewriter::Rewriter(Function in, Builder& out)
    : in_(std::move(in)), out_(&out), copies_(in_.tree().size()) {}

Rewriter::Rewriter(const Function& in, const Context& context)
    : in_(in),
      owned_(std::make_unique<Builder>(in, *context.operators)),
      out_(owned_.get()),
      kept_(&out_->nodes()),
      copies_(in.tree().size()) {}

Facts& Rewriter::facts() {
  if (!facts_) facts_ = std::make_unique<Facts>(out_->operators());
  return *facts_;
}

Result<Function> Rewriter::run() {
  start();
  emit(in_.body());
  return finish();
}

void Rewriter::start() {
  out_->locate_at(in_.def());
  std::vector<Var> kept;
  for (const Var param : in_.params()) {
    if (param.is_tensor() || !copies_[param.id()]) kept.push_back(param);
  }
  // Tensors come last, since their types may name any of the others.
  for (const Var symbol : in_.symbols()) {
    if (!copies_[symbol.id()]) define(symbol);
  }
  for (const Var param : kept) {
    if (!param.is_tensor()) define(param);
  }
  for (Var& param : kept) {
    param = out_->param(copies_[param.id()] ? (*this)(param).to<Var>() : define(param));
  }

  out_->make_private();
  const std::optional<Dict> dict = in_.attrs().dict();
  const Attrs attrs = dict ? Attrs(copy_in_type(*dict).to<Dict>()) : Attrs();
  for (std::size_t i = 0; i < attrs.size(); ++i)
    out_->set_attr(attrs.keys()[i].value(), attrs.values()[i]);
  out_->set_return_type((*this)(in_.ret_type()));
  if (facts_) facts_->enter_function(kept, attrs);
}

Result<Function> Rewriter::finish() {
  out_->locate_at(in_.def());
  return out_->finish();
}

bool Rewriter::is_kept(Node rewritten, Node original) const {
  return rewritten.is(Node(kept_, original.id()));
}

Var Rewriter::define(Var var) {
  const Placed placed(*out_, var);
  const Type type = (*this)(var.type());
  // A body that is rewritten again needs variables of its own.
  const bool keeps = !copies_[var.id()] && is_kept(type, var.type());
  const Var fresh = keeps ? Var(kept_, var.id()) : out_->var(var.name(), type);
  substitute(var, fresh);
  return fresh;
}

void Rewriter::substitute(Var var, Expr value) { copies_[var.id()] = value; }

std::optional<Node> Rewriter::apply(const std::vector<Entry>& rules, Node node) {
  for (const Entry& entry : rules) {
    if (!entry.kinds.contains(node.kind())) continue;
    if (const std::optional<Node> replacement = entry.rule(*this, node)) return replacement;
  }
  return std::nullopt;
}

Expr Rewriter::operator()(Expr expr) {
  const bool is_leaf = kShareable.contains(expr.kind());
  if (is_leaf && !ruled_.contains(expr.kind())) return copy_in_type(expr).to<Expr>();
  // A variable's place is where it is defined, not where it is used.
  const Placed placed(*out_, expr.is<Var>() ? Node(expr.type()) : expr);
  if (!ruled_.contains(expr.kind())) return rebuild(expr);
  if (const std::optional<Node> replacement = apply(before_, expr)) return replacement->to<Expr>();
  const Node rebuilt = rebuild_node(expr);
  return apply(after_, rebuilt).value_or(rebuilt).to<Expr>();
}

Type Rewriter::operator()(Type type) { return copy_in_type(type).to<Type>(); }

Operands Rewriter::operator()(List<Expr> exprs) {
  Operands rewritten;
  rewritten.reserve(exprs.size());
  for (const Expr expr : exprs) rewritten.emplace_back((*this)(expr));
  return rewritten;
}

void Rewriter::emit(Stmt stmt) {
  if (const auto sequence = stmt.as<SeqStmt>()) {
    for (const Stmt element : sequence->seq()) emit(element);
    return;
  }
  if (out_->failure()) return;
  const Placed placed(*out_, stmt);
  if (apply(before_, stmt)) return;
  const Stmt rebuilt = rebuild(stmt);
  if (!apply(after_, rebuilt)) append(rebuilt);
}

void Rewriter::append(Stmt rebuilt) {
  out_->emit(rebuilt);
  if (facts_ && !out_->failure()) facts_->pass(rebuilt);
}

SeqStmt Rewriter::body(SeqStmt body) {
  const Facts::Scope scope(facts_.get());
  return out_->body([&] { emit(body); });
}

/// The node with `rewrite(child, field)` for each child. It is kept if none of them changes.
template <class Rewrite>
Node Rewriter::with_children(Node node, const Rewrite& rewrite) {
  const auto type = node.is<Expr>() ? std::optional((*this)(node.to<Expr>().type())) : std::nullopt;
  bool keeps = kept_ != nullptr && (!type || is_kept(*type, node.to<Expr>().type()));
  const std::size_t first = children_.size();
  for_each_child(node, [&](Node child, const FieldInfo& field) {
    const Node rewritten = rewrite(child, field);
    keeps = keeps && is_kept(rewritten, child);
    children_.push_back(rewritten);
  });
  std::size_t next = first;
  const Node rebuilt =
      keeps ? Node(kept_, node.id())
            : out_->remake(node, type, [&](Node, const FieldInfo&) { return children_[next++]; });
  children_.resize(first);
  return rebuilt;
}

Node Rewriter::copy_in_type(Node node) {
  const std::optional<Node>& known = copies_[node.id()];
  return known ? *known : remake_in_type(node);
}

Node Rewriter::remake_in_type(Node node) {
  if (kept_ != nullptr && node.entry().closed) return copies_[node.id()].emplace(kept_, node.id());
  // A variable that nothing has defined becomes a free one, which the verifier will report.
  if (node.is<Var>()) return define(node.to<Var>());
  Node copy =
      with_children(node, [&](Node child, const FieldInfo&) { return copy_in_type(child); });

  // Fixing a shape symbol gives constant extents, not arithmetic on constants.
  const auto binary = node.entry().closed ? std::nullopt : copy.as<Binary>();
  if (binary && binary->a().is<IntImm>() && binary->b().is<IntImm>()) {
    const Result<Value> folded =
        evaluate(binary->op(), binary->a().to<IntImm>().value(), binary->b().to<IntImm>().value());
    if (folded) copy = out_->constant(*folded);
  } else if (const auto conversion = node.entry().closed ? std::nullopt : copy.as<Cast>();
             conversion && conversion->value().is<IntImm>()) {
    copy = out_->constant(cast(conversion->value().to<IntImm>().value(), conversion->dtype()));
  }
  if (node.entry().closed && kShareable.contains(node.kind())) copies_[node.id()] = copy;
  return copy;
}

/// Tells the facts what holds within a field of `node`, given the children rewritten so far.
void Rewriter::learn_before(Node node, std::string_view field, std::span<const Node> earlier) {
  const auto child = [&](std::size_t index) { return earlier[index].to<Expr>(); };
  if (node.is<If>() || node.is<While>()) {
    facts_->assume(child(0), field != "else_case");
  } else if (node.is<For>()) {
    facts_->enter_loop(child(0).to<Var>(), child(1), child(2), child(3));
  } else if (node.is<Let>()) {
    facts_->define(child(0).to<Var>(), child(1));
  } else if (node.is<RegionStmt>() && node.to<RegionStmt>().op().name() == op::kDeviceEntry) {
    facts_->enter_device(LaunchConfig::of(node.to<RegionStmt>()).map([&](Expr value) {
      return copy_in_type(value).to<Expr>();
    }));
  }
}

/// `first` is where the owner's earlier children are in `children_`.
Node Rewriter::rebuild_body(Node owner, Node body, std::string_view field, std::size_t first) {
  const Facts::Scope scope(facts_.get());
  if (facts_ && !out_->failure()) learn_before(owner, field, std::span(children_).subspan(first));
  if (body.is<Expr>()) return (*this)(body.to<Expr>());
  return out_->body([&] { emit(body.to<SeqStmt>()); });
}

Node Rewriter::rebuild_node(Node node) {
  if (kShareable.contains(node.kind())) return copy_in_type(node);
  const std::size_t first = children_.size();
  return with_children(node, [&](Node child, const FieldInfo& field) -> Node {
    if (field.defines) return define(child.to<Var>());
    if (child.is<SeqStmt>() || (node.is<Let>() && field.name == "body"))
      return rebuild_body(node, child, field.name, first);
    return child.is<Expr>() ? (*this)(child.to<Expr>()) : copy_in_type(child);
  });
}

}  // namespace flatir::passes
