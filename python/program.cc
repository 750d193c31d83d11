#include <flatir/engine/findings.h>
#include <flatir/engine/program.h>
#include <flatir/engine/tensor_maps.h>
#include <flatir/engine/writes.h>
#include <flatir/runtime/array.h>

#include <fmt/format.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "core.h"
#include "turns.h"

namespace flatir::python {
namespace {

using Number = std::variant<bool, std::int64_t, std::uint64_t, double>;
/// A DLPack capsule, and the dtype of its elements if its producer has no name for that.
using Exported = std::pair<nb::capsule, std::string>;
using Given = std::variant<bool, std::int64_t, std::uint64_t, double, Exported>;

/// The names to allow, the names to deny, the first seed, and how many seeds or 0.
using Checking =
    std::tuple<std::vector<std::string>, std::vector<std::string>, std::uint64_t, std::uint32_t>;

/// A file, a line, and what `sim::Counts` has for it, in order.
using LineCounts = std::tuple<std::string, std::uint32_t, std::vector<std::uint64_t>>;

/// DLPack 1's DLManagedTensorVersioned, which older headers lack.
struct VersionedTensor {
  static constexpr std::uint64_t kReadOnly = 1;
  static constexpr std::uint64_t kCopied = 2;

  std::uint32_t major;
  std::uint32_t minor;
  void* manager;
  void (*deleter)(VersionedTensor*);
  std::uint64_t flags;
  DLTensor tensor;
};

struct Borrowed {
  runtime::Argument argument;
  bool read_only = false;
};

/// The capsule is only borrowed from: it outlives the call, and frees its tensor itself.
Result<Borrowed> borrow(const Exported& exported) {
  const char* name = exported.first.name();
  const std::string_view kind = name != nullptr ? name : "";
  DLTensor tensor{};
  bool read_only = false;
  if (kind == "dltensor") {
    tensor = static_cast<DLManagedTensor*>(exported.first.data())->dl_tensor;
  } else if (kind == "dltensor_versioned") {
    const auto* versioned = static_cast<VersionedTensor*>(exported.first.data());
    if (versioned->major != 1) {
      return error(Code::Argument, "is exported as DLPack {}.{}, and flatir reads version 1",
                   versioned->major, versioned->minor);
    }
    tensor = versioned->tensor;
    // What was written into a copy would be lost.
    read_only = (versioned->flags & (VersionedTensor::kReadOnly | VersionedTensor::kCopied)) != 0;
  } else {
    return error(Code::Argument, "is exported as a capsule named \"{}\", not as a DLPack tensor",
                 kind);
  }
  if (const auto dtype = ir::parse_dtype(exported.second))
    tensor.dtype = runtime::to_dlpack(*dtype);
  return Borrowed{tensor, read_only};
}

Result<Borrowed> to_argument(const Given& given) {
  const auto number = [](ir::Value value) -> Result<Borrowed> { return Borrowed{value}; };
  return match(
      given, [&](bool value) { return number(ir::Value::from_bool(value)); },
      [&](std::int64_t value) { return number(ir::Value::from_integer(ir::int64, value)); },
      [&](std::uint64_t value) { return number(ir::Value::from_integer(ir::uint64, value)); },
      [&](double value) { return number(ir::Value::from_double(ir::float64, value)); },
      [](const Exported& exported) { return borrow(exported); });
}

Number to_number(ir::Value value) {
  if (value.type.is_float()) return value.to_double();
  if (value.type.is_bool()) return value.bits != 0;
  return value.type.is_signed() ? Number(static_cast<std::int64_t>(value.bits)) : value.bits;
}

/// One word for a tensor or a number, and else a description.
std::string kind_of(ir::Var param) {
  const ir::DType type = param.dtype();
  if (param.is_tensor()) return "tensor";
  if (!type || !type.is_scalar()) return ir::describe(param.type());
  return type.is_float() ? "float" : type.is_bool() ? "bool" : "integer";
}

LineCounts to_line_counts(const engine::LineStats& line) {
  const auto& [instructions, read, written, sectors, conflicts, products] = line.counts;
  return {line.location.file,
          line.location.span.line,
          {instructions, read, written, sectors, conflicts, products}};
}

engine::RunOptions run_options(const std::optional<std::string>& arch, const std::string& device,
                               int ordinal, bool check, bool fast_math, std::uint64_t max_steps,
                               const Checking& checking) {
  using enum engine::DeviceChoice;
  engine::RunOptions options{.device = device == "sim"    ? Simulator
                                       : device == "cuda" ? Cuda
                                                          : Auto,
                             .compile = {.arch = arch_named(arch), .fast_math = fast_math},
                             .simulator = {.check = check},
                             .gpu_ordinal = ordinal};
  std::tie(options.simulator.allow, options.simulator.deny, options.simulator.seed, options.seeds) =
      checking;
  if (max_steps != 0) options.max_host_steps = options.simulator.max_steps = max_steps;
  return options;
}

class Program {
 public:
  Program(const Module& module, const std::optional<std::string>& arch, const std::string& device,
          int ordinal, bool check, bool fast_math, std::uint64_t max_steps,
          const Checking& checking)
      : options_(run_options(arch, device, ordinal, check, fast_math, max_steps, checking)),
        loaded_(std::make_unique<Loaded>(module, options_)),
        sources_(module.sources) {}
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    if (loaded_->process != ::getpid()) std::ignore = loaded_.release();
  }

  [[nodiscard]] const std::string& device() const { return loaded_->program.device(); }
  [[nodiscard]] bool on_gpu() const { return loaded_->program.on_gpu(); }
  [[nodiscard]] Module module() const { return {loaded_->program.executable().module(), sources_}; }

  [[nodiscard]] std::vector<std::string> exports() const {
    std::vector<std::string> symbols;
    for (const ir::Function& function :
         or_raise(loaded_->program.executable().module().functions())) {
      const auto symbol = function.global_symbol();
      if (symbol && !function.on_device()) symbols.emplace_back(*symbol);
    }
    return symbols;
  }

  [[nodiscard]] std::vector<std::string> parameters(const std::string& symbol) const {
    const ir::Function function = or_raise(loaded_->program.executable().find(symbol));
    std::vector<std::string> names;
    for (const ir::Var param : function.params()) names.emplace_back(param.name());
    return names;
  }

  /// The kind of each parameter, whether it may be written, and whether a value is returned.
  [[nodiscard]] std::tuple<std::vector<std::string>, std::vector<bool>, bool> signature(
      const std::string& symbol) const {
    const runtime::Executable& executable = loaded_->program.executable();
    const ir::Function function = or_raise(executable.find(symbol));
    std::vector<std::string> kinds;
    for (const ir::Var param : function.params()) kinds.push_back(kind_of(param));
    return {kinds, or_raise(engine::written_parameters(executable.module(), function)),
            !function.ret_type().is_void()};
  }

  [[nodiscard]] std::string source(bool ptx) const {
    using enum ir::Image::Kind;
    const auto image = engine::image_of(loaded_->program.executable().module(), ptx ? Ptx : Cuda);
    return std::string(or_raise(image).data.view());
  }

  /// The returned numbers, the warnings and the counters. `maps` has the options of each tensor
  /// map.
  std::tuple<std::vector<Number>, std::vector<std::string>, std::vector<LineCounts>> call(
      const std::string& symbol, const std::vector<Given>& given,
      const std::vector<std::string>& maps, std::uintptr_t stream,
      std::optional<std::uint64_t> seed, bool count) {
    std::vector<runtime::Argument> arguments;
    std::vector<std::size_t> read_only;
    std::list<runtime::TensorMapOptions> map_options;
    for (std::size_t i = 0; i < given.size(); ++i) {
      Result<Borrowed> borrowed = to_argument(given[i]);
      if (!borrowed) borrowed.error().message.insert(0, '`' + parameters(symbol).at(i) + "` ");
      const Borrowed lent = or_raise(std::move(borrowed));
      arguments.push_back(lent.argument);
      if (const auto* tensor = std::get_if<DLTensor>(&lent.argument);
          tensor != nullptr && !maps.at(i).empty()) {
        map_options.push_back(or_raise(engine::parse_map_options(maps[i])));
        arguments.back() = runtime::MappedTensor{*tensor, &map_options.back()};
      }
      if (lent.read_only) read_only.push_back(i);
    }
    if (loaded_->process != ::getpid()) load_after_fork();
    Loaded& loaded = *loaded_;
    engine::Outcome outcome;
    loaded.turns.take([&] {
      outcome = loaded.program.run_with({reinterpret_cast<void*>(stream), read_only, seed, count},
                                        symbol, arguments);
    });

    std::vector<std::string> reports;
    for (Diagnostic& found : engine::abridged(outcome.diagnostics)) {
      if (found.seed) {
        found.notes.push_back(
            fmt::format("`check=True, seed={}` repeats that schedule alone", *found.seed));
      }
      reports.push_back(render(found, sources_));
    }
    if (outcome.failed())
      throw Failure{outcome.diagnostics.front(), fmt::to_string(fmt::join(reports, ""))};
    std::vector<Number> numbers(outcome.returned.size());
    std::ranges::transform(outcome.returned, numbers.begin(), to_number);
    std::vector<LineCounts> counters(outcome.stats.size());
    std::ranges::transform(outcome.stats, counters.begin(), to_line_counts);
    return {numbers, reports, counters};
  }

 private:
  struct Loaded {
    Loaded(const Module& module, engine::RunOptions options)
        : program([&] {
            options.watcher = turns.watcher();
            return or_raise(engine::Program::load(module.ir, options), module.sources);
          }()) {}

    Turns turns;
    engine::Program program;
    pid_t process = ::getpid();
  };

  /// The fork may have caught another thread in the middle of a call, and that thread does not
  /// exist here. So the child never runs or frees what it inherited. The GIL is held.
  void load_after_fork() {
    if (on_gpu()) {
      or_raise<std::monostate>(
          error(Code::Driver, "a forked process cannot use the GPU that its parent has opened")
              .help("start it with multiprocessing's \"spawn\" method"));
    }
    options_.device = engine::DeviceChoice::Simulator;
    std::ignore = std::exchange(loaded_, std::make_unique<Loaded>(module(), options_)).release();
  }

  engine::RunOptions options_;
  std::unique_ptr<Loaded> loaded_;
  Sources sources_;
};

}  // namespace

void bind_program(nb::module_& core) {
  nb::class_<Program>(core, "Program")
      .def(nb::init<const Module&, const std::optional<std::string>&, const std::string&, int, bool,
                    bool, std::uint64_t, const Checking&>(),
           nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::call_guard<nb::gil_scoped_release>())
      .def("device", &Program::device)
      .def("on_gpu", &Program::on_gpu)
      .def("module", &Program::module)
      .def("exports", &Program::exports)
      .def("parameters", &Program::parameters)
      .def("signature", &Program::signature)
      .def("source", &Program::source)
      .def("call", &Program::call, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
           nb::arg());
}

}  // namespace flatir::python
