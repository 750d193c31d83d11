#include <flatir/engine/check_kernels.h>
#include <flatir/engine/selection.h>
#include <flatir/ir/builder.h>
#include <flatir/ir/dump.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "core.h"

namespace flatir::python {
namespace {

using Definitions = decltype(ir::ScriptOptions::definitions);
using Folders = std::vector<std::string>;
using Attribute = std::variant<bool, std::int64_t, double, std::string>;

Module read_script(std::string_view text, ir::ScriptOptions options) {
  std::vector<Diagnostic> warnings;
  std::vector<ir::ImportedScript> imported;
  options.warnings = &warnings;
  options.imported = &imported;
  Result<ir::Module> parsed = ir::parse_script(text, options);
  Sources sources{{options.file, std::string(text)}};
  for (ir::ImportedScript& script : imported) sources[script.name] = std::move(script.text);
  Module module{or_raise(std::move(parsed), sources), sources};
  for (const Diagnostic& warning : warnings) module.warnings.push_back(render(warning, sources));
  return module;
}

Module open(const Bytes& bytes, const ir::ScriptOptions& options) {
  if (!ir::Module::recognises(bytes.view())) return read_script(bytes.view(), options);
  if (!options.definitions.empty() || !options.entry.empty()) {
    or_raise<Module>(
        error(Code::Definition, "{} is packed already, and has no factory", options.file));
  }
  return {or_raise(ir::Module::open(bytes))};
}

std::vector<std::string> names_in(const Module& module) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < module.ir.size(); ++i) names.emplace_back(module.ir.name(i));
  return names;
}

Result<std::string> dump(const ir::Module& module, const std::string& at,
                         const ir::DumpOptions& options) {
  for (const std::string& field : options.hide) {
    if (!ir::is_field_name(field))
      return error(Code::Usage, "no node has a field `{}` to hide", field);
  }
  if (at.empty()) return ir::dump(module, options);
  const ir::Function function = TRY(module.at(0));
  return ir::dump(TRY(ir::node_at(function.def(), at)), options);
}

Result<ir::Module> with_attr(const ir::Module& one, const std::string& key,
                             const Attribute& value) {
  const auto operand = std::visit([](const auto& given) { return ir::Operand(given); }, value);
  return ir::Module(TRY(TRY(one.at(0)).with_attr(key, operand)));
}

Module with_functions(Module module, const Module& more) {
  for (ir::Function& function : or_raise(more.ir.functions()))
    module.ir = module.ir.with_function(std::move(function));
  module.sources.insert(more.sources.begin(), more.sources.end());
  return module;
}

Result<ir::Module> run_passes(const ir::Module& module, const std::vector<std::string>& names,
                              std::optional<ir::Arch> arch,
                              const std::map<std::string, std::int64_t>& values) {
  passes::Context context{.arch = arch ? *arch : engine::usual_arch(module)};
  for (const auto& [name, value] : values)
    context.values.emplace(name, ir::Value::from_integer(ir::int64, value));
  return TRY(engine::pipeline_of(names, !values.empty())).run(module, context);
}

}  // namespace

void bind_module(nb::module_& core) {
  using Name = const std::string&;
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;

  nb::class_<Module>(core, "Module")
      .def_static("read",
                  [](const nb::bytes& data, Name file, Name entry, const Definitions& definitions,
                     const Folders& include_dirs) {
                    const Bytes bytes = Bytes::copy_of({data.c_str(), data.size()});
                    const nb::gil_scoped_release unlocked;
                    return open(bytes, {.file = file,
                                        .definitions = definitions,
                                        .entry = entry,
                                        .include_dirs = include_dirs});
                  })
      .def_static(
          "load",
          [](Name path, Name file, Name entry, const Definitions& definitions,
             const Folders& include_dirs) {
            return open(or_raise(read_file(path)), {.file = file,
                                                    .definitions = definitions,
                                                    .entry = entry,
                                                    .path = path == "-" ? "" : path,
                                                    .include_dirs = include_dirs});
          },
          Unlocked())
      .def("save", [](const Module& self, Name path) { or_raise(self.ir.save(path)); })
      .def("serialize",
           [](const Module& self) {
             const Bytes bytes = or_raise(self.ir.serialize());
             return nb::bytes(bytes.data(), bytes.size());
           })
      .def("stripped", [](const Module& self) { return self.derive(self.ir.stripped()); })
      .def("check",
           [](const Module& self) {
             or_raise(ir::check(self.ir), self.sources);
             or_raise(engine::check_kernels(self.ir), self.sources);
           })
      .def("warnings",
           [](const Module& self) {
             // A script may hold any bytes, and a diagnostic quotes them.
             std::vector<nb::bytes> texts;
             for (const std::string& text : self.warnings)
               texts.emplace_back(text.data(), text.size());
             return texts;
           })
      .def("names", names_in)
      .def("only", [](const Module& self,
                      Name name) { return self.derive(ir::Module(or_raise(self.ir[name]))); })
      .def("script", [](const Module& self) { return or_raise(ir::print_script(self.ir)); })
      .def("dump", [](const Module& self, Name at, const std::vector<std::string>& hide,
                      bool types) { return or_raise(dump(self.ir, at, {hide, types})); })
      .def("equals",
           [](const Module& self, const Module& other) {
             return or_raise(structural_equal(self.ir, other.ir));
           })
      .def("hash", [](const Module& self) { return or_raise(structural_hash(self.ir)); })
      .def("with_attr",
           [](const Module& self, Name key, const Attribute& value) {
             return self.derive(with_attr(self.ir, key, value));
           })
      .def("with_functions", with_functions)
      .def(
          "run_passes",
          [](const Module& self, const std::vector<std::string>& names,
             const std::optional<std::string>& arch,
             const std::map<std::string, std::int64_t>& values) {
            return self.derive(run_passes(self.ir, names, arch_named(arch), values));
          },
          nb::arg(), nb::arg().none(), nb::arg(), Unlocked());

  core.def("passes", [] {
    std::map<std::string, std::string> summaries;
    for (const passes::Pass& pass : passes::builtin_passes()) summaries[pass.name] = pass.summary;
    return summaries;
  });
}

}  // namespace flatir::python
