#include <flatir/engine/program.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>
#include <flatir/tests/fuzz/tiles/judge.h>

#include <algorithm>
#include <cctype>
#include <cstring>
#include <filesystem>

namespace flatir::fuzz::tiles {

using namespace ir;
using runtime::Array;
using enum Verdict::Kind;

namespace {

constexpr const char* kFile = "kernel.py";

Result<Array> array_of(const TensorArgument& tensor, const std::vector<Cell>& cells) {
  Array array = TRY(Array::zeros(tensor.dtype, {tensor.shape.begin(), tensor.shape.end()}));
  const std::size_t width = cells[0].low.type.bytes();
  for (std::size_t i = 0; i < cells.size(); ++i)
    std::memcpy(&array.bytes()[i * width], &cells[i].low.bits, width);
  return array;
}

/// A diagnostic's code and message, without its names and numbers.
std::string gist(const Diagnostic& diagnostic) {
  std::string message = diagnostic.message;
  // Each lowering's reason is a note that starts with its quoted name, and the last is the most
  // general.
  for (const std::string& note : diagnostic.notes) {
    if (note.starts_with('"')) message = note;
  }
  std::string text;
  bool in_name = false;
  for (const char letter : message.substr(0, message.find('\n'))) {
    if (letter == '`') in_name = !in_name;
    if (!in_name && letter != '`' && std::isdigit(static_cast<unsigned char>(letter)) == 0) {
      text += letter;
    } else if (!text.ends_with('_')) {
      text += '_';
    }
  }
  return to_string(diagnostic.code) + " " + text;
}

bool points_at(const Diagnostic& diagnostic, int line) {
  return std::ranges::any_of(diagnostic.labels, [&](const Label& label) {
    return std::cmp_equal(label.location.span.line, line);
  });
}

Verdict failed(const Program& program, std::string cause, const Diagnostic& diagnostic) {
  return {Failed, std::move(cause), render(diagnostic, {{kFile, program.script}})};
}

std::string name_of(const Plant& plant) {
  return fmt::format("{} in {}", plant.rule->name, plant.lowering);
}

Verdict judge_error(const Program& program, const Diagnostic& error, bool compiling) {
  if (!program.plant || (compiling && !points_at(error, program.plant->line)))
    return failed(program, gist(error), error);

  const Plant& plant = *program.plant;
  const Rule& rule = *plant.rule;
  const bool refused =
      compiling && rule.has_line && error.code >= Code::Type && error.code < Code::Argument;
  const bool found =
      std::ranges::count(rule.codes, error.code) > 0 &&
      (error.code != Code::Simulation || error.message.find(rule.finding) != std::string::npos);
  const bool fitting = refused || found;
  if (fitting && (!plant.rule->has_line || points_at(error, plant.line)))
    return {compiling ? Refused : Found};
  return failed(
      program,
      fmt::format("{} gives {}{}", name_of(plant), gist(error), fitting ? ", elsewhere" : ""),
      error);
}

Verdict judge_values(const Program& program, const std::vector<Array>& arrays) {
  for (std::size_t which = 0; which < arrays.size(); ++which) {
    const TensorArgument& tensor = program.tensors[which];
    const DType dtype = tensor.after[0].low.type;
    for (std::size_t i = 0; i < tensor.after.size(); ++i) {
      std::uint64_t bits = 0;
      std::memcpy(&bits, &arrays[which].bytes()[i * dtype.bytes()], dtype.bytes());
      const Value found = Value::from_bits(dtype, bits);
      const Cell& expected = tensor.after[i];
      if (expected.admits(found)) continue;
      return {Failed,
              "a wrong value from " + (tensor.writer.empty() ? "a stray write" : tensor.writer),
              fmt::format("element {} of {}, as {}, is {} instead of {}{}\n", i, tensor.name,
                          to_string(dtype), to_string(found), to_string(expected.low),
                          expected.low == expected.high ? "" : " to " + to_string(expected.high))};
    }
  }
  return {Agreed};
}

}  // namespace

Result<Verdict> judge(const Program& program) {
  if (!program.fits_shared_memory) return Verdict{Discarded, "shared memory is too small"};
  std::vector<Diagnostic> warnings;
  const Result<Module> module =
      parse_script(program.script, {.file = kFile, .warnings = &warnings});
  if (!module) return judge_error(program, module.error(), true);
  if (std::ranges::count(warnings, Code::Operands, &Diagnostic::code) != 0)
    return Verdict{Discarded, "a warning says that it does not broadcast as NumPy would"};
  Result<engine::Program> loaded = engine::Program::load(
      *module, {.device = engine::DeviceChoice::Simulator,
                .compile = {.arch = program.arch, .cache_folder = ""},
                .simulator = {.check = program.check,
                              .seed = static_cast<std::uint64_t>(program.simulator_seed),
                              .max_steps = 20'000'000,
                              .threads = 1}});
  if (!loaded) return judge_error(program, loaded.error(), true);

  std::vector<Array> arrays;
  std::vector<runtime::Argument> arguments;
  arrays.reserve(program.tensors.size());
  for (const TensorArgument& tensor : program.tensors)
    arguments.emplace_back(arrays.emplace_back(TRY(array_of(tensor, tensor.before))).view());
  for (const int scalar : program.scalars)
    arguments.emplace_back(Value::from_integer(int32, scalar));
  const engine::Outcome outcome = loaded->run("main", arguments);

  if (outcome.failed()) return judge_error(program, outcome.diagnostics.front(), false);
  if (program.plant) return Verdict{Failed, name_of(*program.plant) + " is missed"};
  if (!outcome.diagnostics.empty())
    return failed(program, gist(outcome.diagnostics.front()), outcome.diagnostics.front());
  return judge_values(program, arrays);
}

std::string runnable_script(const Program& program) {
  std::string text = program.script + "\n";
  if (const std::optional<Plant>& plant = program.plant) {
    text += "# Planted: " + name_of(*plant);
    if (plant->rule->has_line) text += fmt::format(", on line {}", plant->line);
    text += plant->how.empty() ? "\n" : fmt::format(" ({})\n", plant->how);
  }
  text +=
      fmt::format("# flatir run {} --device sim --arch {} --seed {}{}", kFile,
                  to_string(program.arch), program.simulator_seed, program.check ? " --check" : "");
  for (const TensorArgument& tensor : program.tensors)
    text += fmt::format(" {0}={0}.npy", tensor.name);
  for (std::size_t i = 0; i < program.scalars.size(); ++i)
    text += fmt::format(" p{}={}", i, program.scalars[i]);
  return text + "\n";
}

Result<> save(const Program& program, const std::string& folder) {
  std::error_code failure;
  std::filesystem::create_directories(folder, failure);
  if (failure) return error(Code::Io, "cannot make {}: {}", folder, failure.message());
  for (const TensorArgument& tensor : program.tensors) {
    const std::string stem = folder + "/" + tensor.name;
    TRY(write_file(stem + ".npy", serialize_npy(TRY(array_of(tensor, tensor.before)).to_npy())));
    TRY(write_file(stem + ".expected.npy",
                   serialize_npy(TRY(array_of(tensor, tensor.after)).to_npy())));
  }
  return write_file(folder + "/" + kFile, runnable_script(program));
}

}  // namespace flatir::fuzz::tiles
