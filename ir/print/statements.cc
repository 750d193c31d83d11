#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/print/printer.h>
#include <flatir/ir/print/text.h>

#include <fmt/format.h>

#include <algorithm>

namespace flatir::ir::script {
namespace {

/// The names that printed code itself uses.
constexpr auto kReserved = std::to_array<std::string_view>({"T", "Tx", "Axis", "Module", "range"});
constexpr auto kLoops =
    std::to_array<std::string_view>({"T.serial", "T.parallel", "T.vectorized", "T.unroll"});

/// Whether `x: T.int32` declares exactly this tensor.
bool declares_cell(Bind node) {
  if (!as_call(node.value(), op::kAllocTensor)) return false;
  const TensorType type = node.var().tensor_type();
  return type.scope() == MemoryScope::Local && type.data_alignment() == kDefaultAlignment &&
         !type.layout() && type.shape().size() == 1 && is_int32(type.shape()[0], 1);
}

/// The value that `next` gives the scalar that `node` declares, if it can stand on that line.
std::optional<Expr> first_value(Stmt node, Stmt next) {
  const auto bind = node.as<Bind>();
  const auto store = next.as<TensorStore>();
  if (!bind || !store || !declares_cell(*bind) || !store->dest().is(bind->var()) ||
      !is_int32(store->indices()[0], 0) ||
      any_of<Var>(store->value(), [&](Var var) { return var.is(bind->var()); })) {
    return std::nullopt;
  }
  return store->value();
}

}  // namespace

std::string Names::claim(std::string_view hint) {
  std::string stem;
  while (!hint.empty()) {
    const std::size_t length = word_length(hint);
    stem += length > 0 ? hint.substr(0, length) : "_";
    hint.remove_prefix(std::max<std::size_t>(length, 1));
  }
  if (stem.empty() || ('0' <= stem[0] && stem[0] <= '9')) stem.insert(0, "v");
  std::string name = stem;
  const bool reserved = is_keyword(stem) || std::ranges::count(kReserved, stem) != 0;
  for (bool usable = !reserved; !usable || !taken_.insert(name).second; usable = true) {
    name = fmt::format("{}_{}", stem, ++suffixes_[stem]);
  }
  claimed_.emplace_back(name, std::move(stem));
  return name;
}

void Names::close_scope(std::size_t opened) {
  for (; claimed_.size() > opened; claimed_.pop_back()) {
    const auto& [name, stem] = claimed_.back();
    taken_.erase(name);
    if (name != stem) --suffixes_[stem];
  }
}

const std::string& Printer::define(Var var) {
  return var_names_[var.id()] = names_.claim(var.name());
}

std::string Printer::name(Var var) const {
  const auto found = var_names_.find(var.id());
  return found != var_names_.end() ? found->second : std::string(var.name());
}

void Printer::line(std::string_view text) {
  lines_.append(4 * static_cast<std::size_t>(indent_), ' ').append(text) += '\n';
}

void Printer::function(FunctionDef def, std::string_view name, std::string_view python_name) {
  const Attrs attrs = def.attrs();
  Parts options;
  if (!attrs.find(attr::kGlobalSymbol)) options.emplace_back("private=True");
  if (name != python_name) options.push_back("name=" + quote(name));
  line(options.empty() ? "@T.function" : called("@T.function", options));

  for (const List<Var> vars : {def.symbols(), def.params()}) {
    for (const Var var : vars) define(var);
  }
  const auto declarations = [&](List<Var> vars, DType implied) {
    Parts parts;
    for (const Var var : vars) {
      parts.push_back(this->name(var) +
                      (implied && var.dtype() == implied ? "" : ": " + type(var.type())));
    }
    return parts;
  };
  line(fmt::format("def {}{}{}{}:", python_name,
                   def.symbols().empty() ? "" : list(declarations(def.symbols(), int32)),
                   called("", declarations(def.params(), {})),
                   def.ret_type().is_void() ? "" : " -> " + type(def.ret_type())));

  ++indent_;
  walk<Let>(def, [&](Let let) {
    const std::string& variable = define(let.var());
    line(variable + " = " +
         called("T.dynamic", {quote(variable), "dtype=" + quote(to_string(let.var().dtype()))}));
  });
  Parts shown;
  for (std::size_t i = 0; i < attrs.size(); ++i) {
    const std::string_view key = attrs.keys()[i].value();
    if (key == attr::kGlobalSymbol && attrs.string(key) == name) continue;
    shown.push_back(quote(key) + ": " + argument(attrs.values()[i]));
  }
  if (!shown.empty()) line(fmt::format("T.func_attr({{{}}})", fmt::join(shown, ", ")));
  if (shown.empty() && def.body().seq().empty()) line("pass");
  statements(def.body().seq());
  --indent_;
}

void Printer::body(SeqStmt node) {
  const std::size_t scope = names_.open_scope();
  ++indent_;
  if (node.seq().empty()) line("pass");
  statements(node.seq());
  --indent_;
  names_.close_scope(scope);
}

void Printer::statements(List<Stmt> all) {
  for (std::size_t i = 0; i < all.size(); ++i) {
    const bool is_last = i + 1 == all.size();
    const auto last_region = is_last ? all[i].as<RegionStmt>() : std::nullopt;
    // A bare `T.device_entry()` covers the rest of its body, and saves a level of indentation.
    if (const auto entry = last_region ? device_entry(*last_region) : std::nullopt) {
      line(*entry);
      statements(last_region->body().seq());
    } else if (const auto value = is_last ? std::nullopt : first_value(all[i], all[i + 1])) {
      bind(all[i++].to<Bind>(), " = " + argument(*value));
    } else {
      statement(all[i]);
    }
  }
}

void Printer::statement(Stmt stmt) {
  match(
      stmt, [&](SeqStmt sequence) { statements(sequence.seq()); },
      [&](Bind node) { bind(node, ""); },
      [&](TensorStore store) {
        line(element(store.dest(), store.indices()) + " = " + argument(store.value()));
      },
      [&](Evaluate node) {
        const bool reads_as_call =
            node.value().is<Call>() && !as_call(node.value(), op::kTensorData);
        line(reads_as_call ? expr(node.value()) : called("T.evaluate", {expr(node.value())}));
      },
      [&](For node) { loop(node); },
      [&](While node) {
        line("while " + expr(node.condition()) + ":");
        body(node.body());
      },
      [&](If node) { branch(node); }, [&](Break) { line("break"); },
      [&](Continue) { line("continue"); }, [&](AssertStmt node) { assertion(node); },
      [&](Return node) { line("return " + argument(node.value())); },
      [&](RegionStmt node) { region(node); });
}

void Printer::bind(Bind node, std::string_view first_store) {
  const Var var = node.var();
  if (declares_cell(node)) {
    cells_.insert(var.id());
    return line(
        fmt::format("{}: T.{}{}", define(var), to_string(var.tensor_type().dtype()), first_store));
  }
  const std::string value = argument(node.value());
  const bool makes_tensor =
      as_call(node.value(), op::kAllocTensor) || as_call(node.value(), op::kDeclTensor);
  const std::string annotation = makes_tensor ? "" : ": T.let[" + type(var.type()) + "]";
  line(define(var) + annotation + " = " + value);
}

void Printer::loop(For node) {
  const bool plain = node.loop_kind() == ForKind::Default && node.annotations().empty();
  const bool unit_step = node.step().as_int() == 1;
  Parts parts{expr(node.end())};
  if (node.begin().as_int() != 0 || !unit_step) parts.insert(parts.begin(), expr(node.begin()));
  if (!unit_step) {
    // The parser refuses a bare step below 1.
    const bool refused = node.step().dtype() == int32 && node.step().as_int().value_or(1) < 1;
    const std::string step = expr(node.step());
    parts.push_back((plain ? "" : "step=") + (refused ? called("T.int32", {step}) : step));
  }
  if (!node.annotations().empty()) parts.push_back("annotations=" + dict(node.annotations()));

  const std::size_t scope = names_.open_scope();
  line(fmt::format(
      "for {} in {}:", define(node.var()),
      called(plain ? "range" : kLoops[static_cast<std::size_t>(node.loop_kind())], parts)));
  body(node.body());
  names_.close_scope(scope);
}

void Printer::branch(If node) {
  for (std::string keyword = "if ";; keyword = "elif ") {
    line(keyword + expr(node.condition()) + ":");
    body(node.then_case());
    const std::optional<SeqStmt> otherwise = node.else_case();
    if (!otherwise) return;
    if (otherwise->seq().size() != 1 || !(*otherwise)[0].is<If>()) {
      line("else:");
      return body(*otherwise);
    }
    node = (*otherwise)[0].to<If>();
  }
}

void Printer::assertion(AssertStmt node) {
  Parts parts;
  for (const StringImm part : node.message_parts()) parts.push_back(quote(part.value()));
  line(fmt::format("assert {}, {}", expr(node.condition()),
                   tuple({quote(node.error_kind().value()), list(parts)})));
}

/// `std::nullopt` unless the region holds its launch as `ir::device_entry` would write it.
std::optional<std::string> Printer::device_entry(RegionStmt node) {
  if (node.op().name() != op::kDeviceEntry || node.attrs().size() != 2) return std::nullopt;
  const LaunchConfig launch = LaunchConfig::of(node);
  const auto listed = node.attrs().find(kLaunchFields).value_or(Expr()).to<Tuple>().fields();
  const bool usual = std::ranges::equal(launch.fields(), listed, [](const auto& field, Expr name) {
    return field.first == name.to<StringImm>().value();
  });
  if (!usual) return std::nullopt;

  Parts fields;
  for (const auto& [name, values] :
       {std::pair("grid", &launch.grid), {"block", &launch.block}, {"cluster", &launch.cluster}}) {
    std::size_t count = values->size();
    while (count > 1 && is_int32(*(*values)[count - 1].expr(), 1)) --count;
    Parts extents;
    for (std::size_t i = 0; i < count; ++i) extents.push_back(expr(*(*values)[i].expr()));
    if (count > 0)
      fields.push_back(fmt::format("{}={}", name, count == 1 ? extents[0] : tuple(extents)));
  }
  for (const auto& [name, member] : kLaunchScalars) {
    if (const std::optional<Operand>& value = launch.*member)
      fields.push_back(fmt::format("{}={}", name, expr(*value->expr())));
  }
  Parts limits;
  for (const auto& [name, value] : launch.kernel_attrs)
    limits.push_back(name + "=" + expr(*value.expr()));

  Parts parts;
  if (!fields.empty()) parts.push_back(called("launch=T.cuda.LaunchConfig", fields));
  if (!limits.empty()) parts.push_back(called("kernel_attrs=T.cuda.KernelAttributes", limits));
  return called("T.device_entry", parts);
}

void Printer::region(RegionStmt node) {
  if (const std::optional<std::string> entry = device_entry(node)) {
    line("with " + *entry + ":");
    return body(node.body());
  }
  Parts parts = arguments(node.args());
  parts.insert(parts.begin(), quote(node.op().name()));
  if (!node.attrs().empty()) parts.push_back("attrs=" + dict(node.attrs()));

  // The results outlive the body, so they take their names first.
  for (const Var result : node.result_vars()) define(result);
  const std::size_t scope = names_.open_scope();
  for (const Var param : node.body_params()) define(param);
  Parts targets;
  for (const auto& [keyword, vars] :
       {std::pair("params=", node.body_params()), {"results=", node.result_vars()}}) {
    Parts declared;
    for (const Var var : vars) {
      targets.push_back(name(var));
      declared.push_back(type(var.type()));
    }
    if (!vars.empty()) parts.push_back(keyword + list(declared));
  }
  line(fmt::format("with {}{}{}:", called("T.region", parts), targets.empty() ? "" : " as ",
                   targets.size() > 1 ? tuple(targets) : fmt::to_string(fmt::join(targets, ""))));
  body(node.body());
  names_.close_scope(scope);
}

}  // namespace flatir::ir::script
