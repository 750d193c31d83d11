#include <flatir/ir/builtins.h>
#include <flatir/ir/layout.h>
#include <flatir/ir/print/printer.h>
#include <flatir/ir/script.h>

#include <algorithm>

namespace flatir::ir {
namespace {

using script::Printer;

/// The imports are comments, as upstream's are: the parser knows these names anyway.
std::string preamble(std::span<const Function> functions) {
  const auto uses_tiles = [](const Function& function) {
    return function.has<Op>([](Op op) { return op.name().starts_with(op::kTilePrefix); });
  };
  const auto uses_axes = [](const Function& function) {
    return function.has<Iter>([](Iter iter) { return iter.axis() != axis::kMemory; });
  };
  std::string text =
      "from __future__ import annotations\n\n# from tvm_tirx.script import tirx as T\n";
  if (std::ranges::any_of(functions, uses_tiles))
    text += "# from tvm.script.tirx import tile as Tx\n";
  if (std::ranges::any_of(functions, uses_axes)) text += "# from tvm.tirx.layout import Axis\n";
  return text;
}

}  // namespace

std::string print_script(const Function& function) {
  Printer printer;
  printer.function(function.def(), function.name(), script::Names().claim(function.name()));
  return preamble({&function, 1}) + '\n' + printer.lines();
}

Result<std::string> print_script(const Module& module) {
  const std::vector<Function> functions = TRY(module.functions());
  if (functions.size() == 1 && module.attrs().empty() && module.global_infos().empty()) {
    return print_script(functions[0]);
  }
  script::Names names;
  std::vector<script::Member> members;
  members.reserve(functions.size());
  script::MemberTable table;
  for (const Function& function : functions) {
    table[function.name()] =
        &members.emplace_back(script::Member{function, names.claim(function.name())});
  }

  std::string body;
  if (!module.attrs().empty())
    body += fmt::format("    T.module_attrs({})\n", Printer().dict(module.attrs()));
  if (!module.global_infos().empty()) {
    body += fmt::format("    T.module_global_infos({})\n", Printer().dict(module.global_infos()));
  }
  for (const auto& [function, name] : members) {
    Printer printer(&table, 1);
    printer.function(function.def(), function.name(), name);
    body.append(body.empty() ? "" : "\n").append(printer.lines());
  }
  return preamble(functions) + "\n@T.ir_module\nclass Module:\n" +
         (body.empty() ? "    pass\n" : body);
}

std::string print_script(Node node) {
  Printer printer;
  if (const auto expr = node.as<Expr>()) return printer.expr(*expr);
  if (const auto type = node.as<Type>()) return printer.type(*type);
  if (const auto layout = node.as<LayoutNode>()) return printer.layout(*layout);
  if (const auto iter = node.as<Iter>()) {
    return printer.expr(iter->extent()) + ":" + printer.stride(iter->stride(), iter->axis());
  }
  if (const auto def = node.as<FunctionDef>()) {
    const std::string_view name = def->attrs().string(attr::kGlobalSymbol).value_or("function");
    printer.function(*def, name, script::Names().claim(name));
  } else {
    printer.statement(node.to<Stmt>());
  }
  return printer.lines().substr(0, printer.lines().size() - 1);
}

std::string print_signature(const Function& function) {
  Printer printer;
  std::vector<std::string> params;
  for (const Var param : function.params()) params.push_back(printer.type(param.type()));
  return script::called("T.Func", {script::list(params), printer.type(function.ret_type())});
}

}  // namespace flatir::ir
