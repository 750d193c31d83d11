#include <flatir/codegen/nvrtc/ptxas.h>
#include <flatir/codegen/nvrtc/user_code.h>
#include <flatir/engine/foreign/cuda_file.h>
#include <flatir/engine/foreign/launch.h>
#include <flatir/engine/rejection.h>
#include <flatir/sim/explain.h>

#include <algorithm>

namespace flatir::engine {
namespace {

/// The file in which NVRTC looks up the names that it is asked for.
constexpr std::string_view kNameMap = "__nv_name_map";

}  // namespace

Result<CudaFile> CudaFile::load(const std::string& path, const CudaOptions& options,
                                Sources& sources) {
  CudaFile file(path, sources);
  const std::string& text = sources[path] = TRY(read_file(path)).view();
  if (file.is_ptx()) {
    file.ptx_ = text;
  } else {
    TRY(file.compile(options));
  }
  return file;
}

Result<> CudaFile::compile(const CudaOptions& options) {
  constexpr std::size_t kMaxShown = 10;
  codegen::UserCode code{path_, sources_->at(path_), options.macros, options.include_dirs};
  std::vector<std::string> names = options.variables;
  names.push_back(options.kernel);
  std::erase_if(names,
                [](const std::string& name) { return name.empty() || name.starts_with("_Z"); });
  for (const std::string& name : names) code.names.push_back('&' + name);
  alias_ = code.alias();
  // The assembler runs too, since only it can say whether a card takes inline PTX.
  codegen::NvrtcOptions nvrtc{options.arch, options.fast_math};
  codegen::NvrtcResult result = TRY(compile_user_code(code, nvrtc));
  for (const auto& [name, value] : code.macros) {
    // To the compiler this is only a warning, and the file's own value stands.
    if (result.code.remarks.find(fmt::format("redefinition of macro \"{}\"", name)) ==
        std::string::npos)
      continue;
    return error(Code::Definition, "{} defines `{}` itself, so it would not be {}", path_, name,
                 value)
        .help(fmt::format("put its #define under `#ifndef {}`", name));
  }
  if (result.accepted) {
    ptx_ = std::move(result.code.ptx);
    remarks_ = std::move(result.code.remarks);
    for (std::size_t i = 0; i < names.size(); ++i) symbols_[names[i]] = result.symbols[i];
    return {};
  }

  std::vector<Complaint> complaints = complaints_in(result.code.remarks);
  if (complaints.empty() || (!complaints[0].from_assembler && complaints[0].place.line == 0))
    return error(Code::Io, "NVRTC cannot compile {}", path_).note(result.code.remarks);
  const Complaint& first = complaints.front();
  if (first.place.file == kNameMap)
    return error(Code::NotFound, "a name does not fit {}: {}", path_, first.text);
  if (first.from_assembler) {
    nvrtc.cubin = false;
    const std::vector<sim::SourceLine> lines =
        lines_before(TRY(compile_user_code(code, nvrtc)).code.ptx, first.place.line);
    return first.explained().at(lines.empty() ? Location() : locate(lines.front()));
  }
  Diagnostic rejected = first.explained().at(locate(first.place));
  std::erase_if(complaints, [](const Complaint& each) { return each.place.file == kNameMap; });
  for (std::size_t i = 1; i < std::min(complaints.size(), kMaxShown); ++i)
    rejected = Diagnostic(std::move(rejected).at(locate(complaints[i].place), complaints[i].text));
  if (complaints.size() > kMaxShown)
    rejected.notes.push_back(fmt::format("{} more are left out", complaints.size() - kMaxShown));
  return rejected;
}

std::string CudaFile::symbol(const std::string& name) const {
  const auto found = symbols_.find(name);
  return found != symbols_.end() ? found->second : name;
}

Location CudaFile::locate(const sim::SourceLine& line) const {
  const std::string& file = line.file == alias_ ? path_ : line.file;
  if (line.line != 0) sim::read_source(file, *sources_);
  return sim::start_of_line(file, line.line, *sources_);
}

Location CudaFile::locate(const sim::Access& access) const {
  return locate(is_ptx() ? sim::SourceLine{path_, access.ptx_line} : access.source);
}

Result<KernelResources> CudaFile::resources(const std::string& kernel,
                                            std::string_view arch) const {
  const std::string remarks = is_ptx() ? TRY(codegen::assemble(ptx_, arch)) : remarks_;
  const codegen::Footprint used = TRY(codegen::footprint_in(remarks, kernel));
  return KernelResources{kernel, used.registers, used.stack_bytes, used.static_shared_bytes};
}

}  // namespace flatir::engine
