#include <flatir/codegen/c_text.h>
#include <flatir/codegen/cuda/function_emitter.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/ir/storage/site.h>

#include <algorithm>

namespace flatir::codegen {

using namespace ir;

namespace {

/// What a thread may keep in local memory.
constexpr std::int64_t kMaxLocalBytes = std::int64_t{512} * 1024;

bool is_scalar(Var tensor) {
  const TensorType type = tensor.tensor_type();
  return type.scope() == MemoryScope::Local && type.shape().size() == 1 &&
         type.shape()[0].as_int() == 1 && !type.layout() && type.dtype().is_scalar() &&
         !type.dtype().is_packed();
}

std::string launch_bounds(Attrs attrs) {
  if (const auto registers = attrs.integer(kMaxRegistersPerThread)) {
    return fmt::format("__maxnreg__({}) ", std::clamp<std::int64_t>(*registers, 24, 255));
  }
  const std::vector<std::int64_t> block = attrs.integers(attr::kBlock);
  Wide threads = block.size() == 3 ? 1 : 0;
  for (const std::int64_t extent : block)
    threads = std::clamp<Wide>(threads * extent, 0, INT32_MAX);
  // A block that no card allows is left for the launch to refuse.
  if (threads < 1 || threads > 1024) return "";
  const auto blocks = attrs.integer(kMinBlocksPerSm);
  return fmt::format("__launch_bounds__({}{}) ", threads,
                     blocks ? fmt::format(", {}", std::min<std::int64_t>(*blocks, 32)) : "");
}

}  // namespace

FunctionEmitter::FunctionEmitter(Unit& unit, Function function, std::uint64_t first_site)
    : unit_(unit),
      function_(std::move(function)),
      first_site_(first_site),
      names_(&unit.globals),
      bindings_(function_.tree().size()),
      effects_(function_.tree().size()) {
  for (std::size_t id = 0; id < effects_.size(); ++id) {
    const Node node = function_.tree()[id];
    const Operator* row =
        node.is<Call>() ? unit_.options.operators->find(node.to<Call>().op_name()) : nullptr;
    bool effects = node.is<Call>() && (row == nullptr || row->effect == Effect::Opaque);
    for_each_child(
        node, [&](Node child, const FieldInfo&) { effects = effects || effects_[child.id()]; });
    effects_[id] = effects;
  }
}

Result<FunctionEmitter::Source> FunctionEmitter::run() {
  const std::string head = signature();
  mark(function_.def());
  block(head, function_.body(), function_.ret_type().is_void() ? "}" : "  __trap();\n}");
  if (failure_) return *std::move(failure_);
  return Source{head, std::move(out_)};
}

Text FunctionEmitter::fail(Diagnostic diagnostic, Node at) {
  if (!failure_) failure_ = std::move(diagnostic).or_at(at.location());
  return {};
}

std::string FunctionEmitter::signature() {
  if (function_.is_kernel() && (!function_.symbols().empty() || !function_.ret_type().is_void())) {
    fail(error(Code::Unsupported,
               "a kernel takes its extents as scalar parameters, and returns nothing"),
         function_.def());
  }
  if (const Archs clustered = Archs::with(Feature::Clusters);
      function_.attrs().find(attr::kCluster) && !clustered.contains(unit_.options.arch)) {
    fail(error(Code::Architecture, "clusters need {}, and the target is {}", to_string(clustered),
               to_string(unit_.options.arch)),
         function_.def());
  }
  std::vector<Text> parameters;
  for (const List<Var> vars : {function_.params(), function_.symbols()}) {
    for (const Var var : vars) {
      // TMA must read a map where the launch put it, and not from a local copy.
      const bool in_place = function_.is_kernel() && var.type().is_opaque(opaque::kTensorMap);
      parameters.push_back(
          {(in_place ? "const __grid_constant__ TensorMap" : type(var.type(), var)) + ' ' +
           declare(var)});
    }
  }
  if (unit_.reports_failures) {
    failure_name_ = names_.claim("failure");
    parameters.push_back({"uint64_t* " + failure_name_});
  }
  // Forcing a tree of calls inline could take exponential time.
  const bool is_leaf = !function_.has<GlobalVar>([](GlobalVar) { return true; });
  const std::string head = function_.is_kernel()
                               ? "extern \"C\" __global__ void " + launch_bounds(function_.attrs())
                               : (is_leaf ? "__device__ __forceinline__ " : "__device__ ") +
                                     type(function_.ret_type(), function_.def()) + ' ';
  return call_text(head + unit_.functions.at(function_.name()), parameters).code;
}

std::string FunctionEmitter::declare(Var var) {
  bindings_[var.id()] = {{names_.claim(var.name())}};
  return bindings_[var.id()].text.code;
}

void FunctionEmitter::line(std::string_view text) {
  out_.append(std::size_t{2} * indent_, ' ');
  out_ += text;
  out_ += '\n';
}

void FunctionEmitter::mark(Node node) {
  if (unit_.options.sites)
    out_ += fmt::format("#line {} \"{}\"\n", first_site_ + node.id(), kSiteFile);
}

void FunctionEmitter::block(std::string_view head, SeqStmt body, std::string_view tail) {
  line(std::string(head) + " {");
  ++indent_;
  const std::size_t outer = names_.mark();
  const List<Stmt> seq = body.seq();
  for (std::size_t i = 0; i < seq.size(); ++i) {
    if (i + 1 < seq.size() && initialize_scalar(seq[i], seq[i + 1])) {
      ++i;
    } else {
      statement(seq[i]);
    }
  }
  names_.release(outer);
  --indent_;
  if (!tail.empty()) line(tail);
}

void FunctionEmitter::statement(Stmt stmt) {
  if (stmt.is<Evaluate>() && as_call(stmt.to<Evaluate>().value(), op::kAssume) &&
      !has_effects(stmt))
    return;
  if (!stmt.is<For>()) mark(stmt);
  match(
      stmt, [&](Bind node) { bind(node); }, [&](TensorStore node) { store(node); },
      [&](Evaluate node) {
        if (const std::optional<Asm> parts = Asm::of(node.value())) return assembly(*parts, node);
        const Text value = expression(node.value());
        line((node.value().type().is_void() ? value.code
                                            : "(void)" + value.within(Precedence::Unary)) +
             ';');
      },
      [&](For node) { loop(node); },
      [&](While node) {
        // A `while` cannot say how to unroll it, and NVRTC's own choice can cost many registers.
        const std::string condition = expression(node.condition()).code;
        line("#pragma unroll 1");
        mark(node);
        block("while (" + condition + ')', node.body());
      },
      [&](If node) { branch(node); }, [&](Break) { line("break;"); },
      [&](Continue) { line("continue;"); },
      [&](AssertStmt node) {
        line(fmt::format("if ({}) fail_at({}, __LINE__);  // {}",
                         unary_text(boolean, expression(node.condition())).code, failure_name_,
                         within_comment(node.failure().message.substr(0, 100))));
      },
      [&](Return node) {
        const bool nothing = node.value().is<Tuple>() && node.value().type().is_void();
        line(nothing ? "return;" : "return " + expression(node.value()).code + ';');
      },
      [&](RegionStmt node) {
        fail(error(Code::UnknownOperator, "the region operator `{}` has no lowering",
                   node.op().name()),
             node);
      },
      [&](SeqStmt node) { block("", node); });
}

void FunctionEmitter::bind(Bind statement) {
  const Var var = statement.var();
  if (as_call(statement.value(), op::kAllocTensor)) return allocate(var);
  const Text value = expression(statement.value());
  // A view that changes only the shape goes by its tensor's name.
  if (var.is_tensor() && is_usable_name(value.code)) {
    bindings_[var.id()] = {value};
    return;
  }
  const std::string spelt = type(var.type(), var);
  line(fmt::format("{}{} {} = {};", var.dtype() ? "const " : "", spelt, declare(var), value.code));
}

void FunctionEmitter::allocate(Var tensor, std::string_view initial) {
  const TensorType type = tensor.tensor_type();
  const std::string element = type_name(type.dtype());
  const std::optional<Layout> layout = Layout::of(type);
  const std::string name = declare(tensor);
  if (type.scope() == MemoryScope::SharedDyn && function_.attrs().find(attr::kSharedBytes)) {
    line(fmt::format("extern __shared__ __align__({}) {} {}[];", type.data_alignment(), element,
                     name));
  } else if (type.scope() != MemoryScope::Local) {
    fail(error(Code::Unsupported, "`{}` cannot be allocated in {} memory here", tensor.name(),
               to_string(type.scope()))
             .help("allocate shared memory in the kernel itself, and global memory before "
                   "T.device_entry"),
         tensor);
  } else if (!layout || layout->span() > type.dtype().elements_in(kMaxLocalBytes)) {
    fail(error(Code::Resources, "`{}` is local, so its size must be a constant of at most {} bytes",
               tensor.name(), kMaxLocalBytes),
         tensor);
  } else if (is_scalar(tensor)) {
    bindings_[tensor.id()].is_scalar = true;
    line(fmt::format("{} {}{}{};", element, name, initial.empty() ? "" : " = ", initial));
  } else {
    const std::int64_t count =
        type.dtype().is_packed() ? type.dtype().bytes_for(layout->span()) : layout->span();
    line(fmt::format("alignas(16) {} {}[{}];", element, name, std::max<std::int64_t>(count, 1)));
  }
}

/// Joins a scalar's allocation and its first store into one declaration.
bool FunctionEmitter::initialize_scalar(Stmt first, Stmt second) {
  const std::optional<Var> scalar = initialized_scalar(first, second);
  if (!scalar || !is_scalar(*scalar)) return false;
  mark(second);
  allocate(*scalar, expression(second.to<TensorStore>().value()).code);
  return true;
}

void FunctionEmitter::store(TensorStore statement) {
  const Var tensor = statement.dest();
  const std::optional<Expr> index = flat_index(statement, tensor, statement.indices());
  if (!index) return;
  const DType stored = statement.value().dtype();
  const bool is_wide = is_wide_access(tensor, statement.indices());
  if (tensor.tensor_type().dtype().is_packed() && !is_wide) {
    const auto store_one = [&](std::span<const Text> x) {
      return access_nibble("store", tensor, std::array{x[1], x[0]});
    };
    return line(by_lane(stored, std::array{statement.value(), *index}, store_one).code + ';');
  }
  const Text text =
      in_order(std::array{statement.value(), *index}, [&](std::span<const Text> operands) -> Text {
        if (is_wide) {
          return call_text(stored.element().is_packed() ? "store_nibbles" : "store_wide",
                           std::array{wide_address(tensor, operands[1]), operands[0]});
        }
        if (index->dtype().is_vector())
          return call_text("scatter", std::array{pointer_to(tensor), operands[1], operands[0]});
        return {element(tensor, operands[1]).code + " = " + operands[0].code,
                Precedence::Conditional};
      });
  line(text.code + ';');
}

void FunctionEmitter::loop(For statement) {
  const DType type = statement.var().dtype();
  const auto varies = [&](Expr bound) {
    return has_effects(bound) || contains<TensorLoad>(bound) || any_of<Call>(bound, can_fail);
  };
  // The bounds are evaluated once, and in order.
  const bool ordered = has_effects(statement.begin()) || has_effects(statement.end()) ||
                       has_effects(statement.step());
  const auto once = [&](Expr bound, std::string_view role, bool repeated) -> Text {
    if (!varies(bound) || !(ordered || repeated)) return expression(bound);
    const std::string value = expression(bound).code;
    const std::string name = names_.claim(fmt::format("{}_{}", statement.var().name(), role));
    mark(statement);
    line(fmt::format("const {} {} = {};", type_name(type), name, value));
    return {name};
  };
  const Text begin = once(statement.begin(), "begin", false);
  const Text end = once(statement.end(), "end", true);
  const Text step = once(statement.step(), "step", true);

  const std::size_t outer = names_.mark();
  const Text index{declare(statement.var())};
  const bool cannot_overflow =
      end.constant && step.constant && fits(*end.constant - 1 + *step.constant, type);
  const std::string advance =
      step.constant == 1 ? "++" + index.code
      : cannot_overflow
          ? index.code + " += " + step.code
          : index.code + " = " + call_text("next_index", std::array{index, step, end}).code;
  const Attrs annotations = statement.annotations();
  const std::optional<Expr> factor = annotations.find(attr::kPragmaUnroll);
  const bool wants_unrolling =
      statement.loop_kind() == ForKind::Vectorized || statement.loop_kind() == ForKind::Unrolled;
  if (annotations.flag(attr::kDisableUnroll)) {
    line("#pragma unroll 1");
  } else if (factor && !factor->dtype().is_bool() && factor->as_int().value_or(0) > 0) {
    line(fmt::format("#pragma unroll {}",
                     std::min<std::int64_t>(factor->as_int().value_or(1), INT16_MAX)));
  } else if (annotations.flag(attr::kPragmaUnroll) ||
             (wants_unrolling && begin.constant && end.constant &&
              *end.constant - *begin.constant <= 256)) {
    line("#pragma unroll");
  }
  mark(statement);
  block(fmt::format("for ({} {} = {}; {}; {})", type_name(type), index.code, begin.code,
                    binary_text(BinaryOp::LT, type, index, end).code, advance),
        statement.body());
  names_.release(outer);
}

void FunctionEmitter::branch(If statement, std::string_view prefix) {
  const std::optional<SeqStmt> otherwise = statement.else_case();
  const bool has_else = otherwise && !otherwise->seq().empty();
  block(fmt::format("{}if ({})", prefix, expression(statement.condition()).code),
        statement.then_case(), has_else ? "" : "}");
  if (!has_else) return;
  if (otherwise->seq().size() == 1 && (*otherwise)[0].is<If>()) {
    mark((*otherwise)[0]);
    return branch((*otherwise)[0].to<If>(), "} else ");
  }
  block("} else", *otherwise);
}

}  // namespace flatir::codegen
