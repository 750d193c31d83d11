#include <flatir/golden/launch/source.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <filesystem>

namespace flatir::golden {
namespace {

namespace fs = std::filesystem;

/// The identifiers of everything that could read a `define`.
class Vocabulary {
 public:
  explicit Vocabulary(std::span<const std::string> include_dirs) : include_dirs_(include_dirs) {}

  [[nodiscard]] bool contains(std::string_view word) const { return words_.contains(word); }

  void add(std::string_view text) {
    for (auto start = text.begin(); start != text.end();) {
      const auto end = std::find_if_not(start, text.end(), is_name_character);
      words_.emplace(start, end);
      start = std::find_if(end, text.end(), is_name_character);
    }
  }

  void add(std::span<const Formula> formulas) {
    for (const Formula& formula : formulas) {
      for (const Formula::Step& step : formula.steps) {
        if (const auto* name = std::get_if<std::string>(&step)) add(*name);
      }
    }
  }

  void add(const Launch& launch) {
    for (const Launch::Parameter& parameter : launch.parameters) {
      add(parameter.type.text);
      if (parameter.shape) add(*parameter.shape);
    }
    for (const Written& argument : launch.arguments) add(argument.text);
    for (const Launch::Pointer& pointer : launch.pointers) add(pointer.target.text);
    for (const auto* extents : {&launch.grid, &launch.block, &launch.cluster}) add(*extents);
    if (launch.shared) add(std::span(&*launch.shared, 1));
  }

  /// With the user's headers that it includes. A file that cannot be read adds nothing.
  void add_file(const fs::path& path) {
    std::error_code missing;
    if (!fs::is_regular_file(path, missing) || !files_.insert(fs::canonical(path, missing)).second)
      return;
    const Bytes text = read_file(path).value_or(Bytes());
    add(text.view());
    for (const std::string_view line : split(text.view(), '\n')) {
      const std::size_t open = line.find_first_of("\"<", line.find("include"));
      if (open == std::string_view::npos) continue;
      const std::string_view header =
          line.substr(open + 1, line.find_first_of("\">", open + 1) - open - 1);
      add_file(path.parent_path() / header);
      for (const std::string& folder : include_dirs_) add_file(fs::path(folder) / header);
    }
  }

 private:
  std::span<const std::string> include_dirs_;
  std::set<std::string, std::less<>> words_;
  std::set<fs::path> files_;
};

}  // namespace

Result<const engine::CudaFile*> KernelSource::compiled(const Case& asked, const Setup& setup) {
  engine::CudaOptions options{.arch = setup.arch.value_or(ir::kArchs.front()),
                              .fast_math = setup.fast_math,
                              .macros = setup.definitions,
                              .include_dirs = include_dirs_,
                              .kernel = setup.function};
  for (auto& [name, value] : options.macros)
    value = value == "True" ? "true" : value == "False" ? "false" : value;
  if (asked.launch) {
    for (const Launch::Variable& variable : asked.launch->variables)
      options.variables.push_back(variable.name.text);
  }
  auto known = compiled_.find(options);
  if (known == compiled_.end())
    known = compiled_.emplace(options, engine::CudaFile::load(path_, options, *sources_)).first;
  if (known->second) return &*known->second;

  const Diagnostic& failure = known->second.error();
  if (failure.code != Code::NotFound && failure.code != Code::Definition) return failure;
  const bool blames_function = failure.code == Code::NotFound && options.variables.empty();
  return of_the_case<const engine::CudaFile*>(
      failure, blames_function ? setup.function_key : asked.launch.value_or(Launch{}).location);
}

Result<> KernelSource::check_definitions(const Case& asked) const {
  Vocabulary named(include_dirs_);
  // The C library reads it.
  named.add("NDEBUG");
  if (!engine::is_ptx_file(path_)) {
    TRY(read_file(path_));
    named.add_file(path_);
  }
  if (asked.launch) named.add(*asked.launch);
  for (const std::string& file : asked.python_files()) named.add_file(file);
  std::vector<const Setup*> setups{&asked.setup};
  for (const Run& run : asked.runs) setups.push_back(&run.setup);
  for (const Setup* setup : setups) named.add(setup->function);

  for (const Setup* setup : setups) {
    for (const auto& [name, location] : setup->definition_keys) {
      if (named.contains(name)) continue;
      return error(Code::Case, "`{}` is defined, but nothing uses it", name)
          .at(location)
          .help("if only one of CUDA's own headers reads it, name it in a comment of the source");
    }
  }
  return {};
}

}  // namespace flatir::golden
