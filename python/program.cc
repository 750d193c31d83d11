#include <flatir/engine/program.h>
#include <flatir/runtime/array.h>

#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "core.h"

namespace flatir::python {
namespace {

using Number = std::variant<bool, std::int64_t, std::uint64_t, double>;
/// A DLPack capsule, and the dtype of its elements if its producer has no name for that.
using Exported = std::pair<nb::capsule, std::string>;
using Given = std::variant<bool, std::int64_t, std::uint64_t, double, Exported>;

runtime::Argument to_argument(const Given& given) {
  using runtime::Argument;
  return match(
      given, [](bool value) { return Argument(ir::Value::from_bool(value)); },
      [](std::int64_t value) { return Argument(ir::Value::from_integer(ir::int64, value)); },
      [](std::uint64_t value) { return Argument(ir::Value::from_integer(ir::uint64, value)); },
      [](double value) { return Argument(ir::Value::from_double(ir::float64, value)); },
      [](const Exported& exported) {
        // The capsule is only borrowed from: it outlives the call, and frees its tensor itself.
        DLTensor tensor = static_cast<DLManagedTensor*>(exported.first.data("dltensor"))->dl_tensor;
        if (const auto dtype = ir::parse_dtype(exported.second))
          tensor.dtype = runtime::to_dlpack(*dtype);
        return Argument(tensor);
      });
}

Number to_number(ir::Value value) {
  if (value.type.is_float()) return value.to_double();
  if (value.type.is_bool()) return value.bits != 0;
  return value.type.is_signed() ? Number(static_cast<std::int64_t>(value.bits)) : value.bits;
}

engine::RunOptions run_options(const std::optional<std::string>& arch, const std::string& device,
                               int ordinal, bool check, bool fast_math, std::uint64_t max_steps) {
  using enum engine::DeviceChoice;
  engine::RunOptions options{.device = device == "sim"    ? Simulator
                                       : device == "cuda" ? Cuda
                                                          : Auto,
                             .compile = {.arch = arch_named(arch), .fast_math = fast_math},
                             .simulator = {.check = check},
                             .gpu_ordinal = ordinal};
  if (max_steps != 0) options.max_host_steps = options.simulator.max_steps = max_steps;
  return options;
}

class Program {
 public:
  Program(const Module& module, const std::optional<std::string>& arch, const std::string& device,
          int ordinal, bool check, bool fast_math, std::uint64_t max_steps)
      : program_(or_raise(engine::Program::load(module.ir, run_options(arch, device, ordinal, check,
                                                                       fast_math, max_steps)),
                          module.sources)),
        sources_(module.sources) {}

  [[nodiscard]] const std::string& device() const { return program_.device(); }
  [[nodiscard]] bool on_gpu() const { return program_.on_gpu(); }
  [[nodiscard]] Module module() const { return {program_.executable().module(), sources_}; }

  [[nodiscard]] std::vector<std::string> exports() const {
    std::vector<std::string> symbols;
    for (const ir::Function& function : or_raise(program_.executable().module().functions())) {
      const auto symbol = function.global_symbol();
      if (symbol && !function.on_device()) symbols.emplace_back(*symbol);
    }
    return symbols;
  }

  [[nodiscard]] std::vector<std::string> parameters(const std::string& symbol) const {
    const ir::Function function = or_raise(program_.executable().find(symbol));
    std::vector<std::string> names;
    for (const ir::Var param : function.params()) names.emplace_back(param.name());
    return names;
  }

  [[nodiscard]] std::string source(bool ptx) const {
    using enum ir::Image::Kind;
    const auto image = engine::image_of(program_.executable().module(), ptx ? Ptx : Cuda);
    return std::string(or_raise(image).data.view());
  }

  /// The returned numbers, and the warnings.
  std::pair<std::vector<Number>, std::vector<std::string>> call(const std::string& symbol,
                                                                const std::vector<Given>& given,
                                                                std::uintptr_t stream) {
    std::vector<runtime::Argument> arguments(given.size());
    std::ranges::transform(given, arguments.begin(), to_argument);
    const nb::gil_scoped_release unlocked;
    const std::scoped_lock one_at_a_time(running_);
    const engine::Outcome outcome =
        program_.run(symbol, arguments, reinterpret_cast<void*>(stream));

    std::vector<std::string> reports;
    for (const Diagnostic& found : outcome.diagnostics) reports.push_back(render(found, sources_));
    if (outcome.failed())
      throw Failure{outcome.diagnostics.front(), fmt::to_string(fmt::join(reports, ""))};
    std::vector<Number> numbers(outcome.returned.size());
    std::ranges::transform(outcome.returned, numbers.begin(), to_number);
    return {numbers, reports};
  }

 private:
  engine::Program program_;
  Sources sources_;
  std::mutex running_;
};

}  // namespace

void bind_program(nb::module_& core) {
  nb::class_<Program>(core, "Program")
      .def(nb::init<const Module&, const std::optional<std::string>&, const std::string&, int, bool,
                    bool, std::uint64_t>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::call_guard<nb::gil_scoped_release>())
      .def("device", &Program::device)
      .def("on_gpu", &Program::on_gpu)
      .def("module", &Program::module)
      .def("exports", &Program::exports)
      .def("parameters", &Program::parameters)
      .def("source", &Program::source)
      .def("call", &Program::call);
}

}  // namespace flatir::python
