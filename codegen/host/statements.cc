#include <flatir/codegen/c_text.h>
#include <flatir/codegen/host/host_emitter.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/operators/cuda.h>

namespace flatir::codegen {

using namespace ir;

namespace {

/// A larger tensor goes on the heap.
constexpr std::int64_t kMaxArrayBytes = 256;

bool calls_function(Call call) { return call.op().is<GlobalVar>(); }

}  // namespace

std::string line_literal(Node node) {
  const Location location = node.location();
  return string_literal(location.span ? fmt::format("{}:{}: ", location.file, location.span.line)
                                      : "");
}

bool counts_depth(const Function& function) { return function.has<Call>(calls_function); }

HostEmitter::HostEmitter(const HostUnit& unit, Function function)
    : unit_(unit),
      function_(std::move(function)),
      bindings_(function_.tree().size()),
      only_indexed_(bindings_.size(), true),
      is_array_(bindings_.size()),
      is_blank_map_(bindings_.size()) {
  for (std::size_t id = 0; id < bindings_.size(); ++id) {
    const Node user = function_.tree()[id];
    if (user.is<TensorLoad>() || user.is<TensorStore>()) continue;
    for_each_child(user, [&](Node child, const FieldInfo& field) {
      if (!field.defines) only_indexed_[child.id()] = false;
    });
  }
}

Text HostEmitter::fail(Diagnostic diagnostic, Node at) {
  if (!failure_) failure_ = std::move(diagnostic).or_at(at.location());
  return {};
}

Text HostEmitter::cannot_export(std::string_view what, Node at) {
  return fail(error(Code::Unsupported, "exported host code cannot {}", what)
                  .help("move that into the kernel, or have the caller pass its result"),
              at);
}

std::string HostEmitter::c_type(Type type, Node user) {
  if (c::holds(type.prim())) return c::type_name(type.prim());
  if (type.is_void()) return "void";
  if (type.is<TensorType>() || type.is<PtrType>()) return "struct fl_pointer";
  if (type.is_opaque(opaque::kTensorMap)) return "struct fl_map*";
  return cannot_export("hold " + describe(type), user).code;
}

std::string HostEmitter::declare(Var var) {
  bindings_[var.id()] = {claim(var.name())};
  return bindings_[var.id()].code;
}

/// An expression cannot declare a variable, so those that it needs stand at the function's start.
std::string HostEmitter::temporary(std::string_view hint, Type type, Node user) {
  const std::string name = claim(hint);
  temporaries_ += fmt::format("  {} {};\n", c_type(type, user), name);
  return name;
}

std::vector<Text> HostEmitter::parameters() {
  std::vector<Text> declared;
  for (const List<Var> vars : {function_.params(), function_.symbols()}) {
    for (const Var var : vars) declared.push_back({c_type(var.type(), var) + ' ' + declare(var)});
  }
  return declared;
}

Result<HostEmitter::Source> HostEmitter::finish(std::string signature) {
  if (failure_) return *std::move(failure_);
  std::string body = fmt::format("{} {{\n{}{}}}\n", signature, temporaries_, out_);
  return Source{std::move(signature), std::move(body)};
}

Result<HostEmitter::Source> HostEmitter::host_function(std::string_view name) {
  std::vector<Text> declared = parameters();
  if (counts_depth(function_)) declared.insert(declared.begin(), {"int fl_depth"});
  if (declared.empty()) declared.push_back({"void"});
  const List<Stmt> body = function_.body().seq();
  for (const Stmt stmt : body) statement(stmt);
  if (!function_.ret_type().is_void() && (body.empty() || !body.back().is<Return>())) {
    line(fmt::format(R"(FL_FAULT({}, "`%s` ended without returning a value", {});)",
                     line_literal(function_.def()), string_literal(function_.name())));
  }
  const std::string result = c_type(function_.ret_type(), function_.def());
  return finish(call_text(fmt::format("static {} {}", result, name), declared).code);
}

void HostEmitter::line(std::string_view text) {
  out_.append(std::size_t{2} * indent_, ' ').append(text) += '\n';
}

void HostEmitter::block(std::string_view head, SeqStmt body, std::string_view first) {
  line(fmt::format("{}{}{{", head, head.empty() ? "" : " "));
  ++indent_;
  if (!first.empty()) line(first);
  for (const Stmt stmt : body.seq()) statement(stmt);
  --indent_;
  line("}");
}

void HostEmitter::statement(Stmt stmt) {
  // What one iteration allocates is freed as the next one starts.
  std::string release;
  if (stmt.is<OneOf<For, While>>() && any_of<Call>(stmt, [](Call call) {
        return calls_function(call) || call.op_name() == op::kAllocTensor;
      })) {
    const std::string kept = claim("kept");
    line(fmt::format("const struct fl_memory* {} = fl_call.newest_allocation;", kept));
    release = fmt::format("fl_release({});", kept);
  }
  match(
      stmt, [&](Bind node) { bind(node); },
      [&](TensorStore node) {
        line(access(node, node.dest(), node.indices(), node.value()).code + ';');
      },
      [&](Evaluate node) {
        const Text value = expression(node.value());
        line((node.value().type().is_void() ? value.code
                                            : "(void)" + value.within(Precedence::Unary)) +
             ';');
      },
      [&](For node) { block(loop_head(node), node.body(), release); },
      [&](While node) {
        block("while (" + expression(node.condition()).code + ')', node.body(), release);
      },
      [&](If node) {
        block("if (" + expression(node.condition()).code + ')', node.then_case());
        const std::optional<SeqStmt> otherwise = node.else_case();
        if (!otherwise || otherwise->seq().empty()) return;
        out_.resize(out_.rfind('\n', out_.size() - 2) + 1);
        block("} else", *otherwise);
      },
      [&](Break) { line("break;"); }, [&](Continue) { line("continue;"); },
      [&](AssertStmt node) {
        line(fmt::format(R"(if (!{}) FL_FAULT({}, "%s", {});)",
                         expression(node.condition()).within(Precedence::Atom), line_literal(node),
                         string_literal(node.failure().message)));
      },
      [&](Return node) {
        const std::string value = expression(node.value()).code;
        if (!node.value().type().is_void()) return line("return " + value + ';');
        if (!node.value().is<Tuple>()) line(value + ';');
        line("return;");
      },
      [&](RegionStmt node) {
        fail(error(Code::UnknownOperator, "the region operator `{}` has no lowering",
                   node.op().name()),
             node);
      },
      [&](SeqStmt node) { block("", node); });
}

void HostEmitter::bind(Bind statement) {
  const Var var = statement.var();
  if (as_call(statement.value(), op::kAllocTensor) && only_indexed_[var.id()]) {
    const DType dtype = var.tensor_type().dtype();
    const std::optional<Layout> layout = Layout::of(var.tensor_type());
    if (layout && c::holds(dtype) && layout->span() > 0 &&
        layout->span() <= dtype.elements_in(kMaxArrayBytes)) {
      is_array_[var.id()] = true;
      return line(
          fmt::format("{} {}[{}] = {{0}};", c::type_name(dtype), declare(var), layout->span()));
    }
  }
  is_blank_map_[var.id()] =
      as_call(statement.value(), op::kBlankTensorMap) || is_blank_map_[statement.value().id()];
  const Text value = expression(statement.value());
  if (var.type().is_void()) {
    bindings_[var.id()] = {"(void)0", Precedence::Unary};
    return line(value.code + ';');
  }
  line(fmt::format("{}{} {} = {};", var.dtype() ? "const " : "", c_type(var.type(), var),
                   declare(var), value.code));
}

/// The bounds are evaluated once, and in order.
std::string HostEmitter::loop_head(For statement) {
  const DType dtype = statement.var().dtype();
  const std::string type = c_type(statement.var().type(), statement);
  const auto once = [&](Expr bound, std::string_view role) -> Text {
    const Text value = expression(bound);
    if (kShareable.contains(bound.kind())) return value;
    const std::string name = claim(fmt::format("{}_{}", statement.var().name(), role));
    line(fmt::format("const {} {} = {};", type, name, value.code));
    return {name};
  };
  const Text begin = once(statement.begin(), "begin");
  const Text end = once(statement.end(), "end");
  const Text step = once(statement.step(), "step");
  if (step.constant.value_or(0) < 1) {
    line(fmt::format(R"(if ({} < 1) FL_FAULT({}, "a loop's step is below 1");)",
                     step.within(Precedence::Unary), line_literal(statement)));
  }
  const Text index{declare(statement.var())};
  const Text next = call_text("fl_next", std::array{index, step, end});
  return fmt::format(
      "for ({0} {1} = {2}; {1} < {3}; {4})", type, index.code, begin.code,
      end.within(Precedence::Unary),
      step.constant == 1 ? "++" + index.code : index.code + " = " + c::as(dtype, next).code);
}

}  // namespace flatir::codegen
