#include <flatir/codegen/c_text.h>
#include <flatir/codegen/host/export.h>
#include <flatir/codegen/host/host_emitter.h>
#include <flatir/ir/host/guards.h>
#include <flatir/ir/operators/checks.h>
#include <flatir/ir/script.h>
#include <flatir/ir/storage/site.h>
#include <flatir/support/c_names.h>
#include <flatir/support/dynamic_library.h>

#include <cstring>

namespace flatir::codegen {

using namespace ir;

namespace {

constexpr std::string_view kPrelude =
#include "prelude.inc"
    ;

/// Words keep an image aligned, and compile faster than bytes. A zero ends it, as PTX needs.
std::string array_of(std::string_view name, std::string_view bytes) {
  constexpr std::size_t kWordBytes = sizeof(std::uint64_t);
  std::string text = fmt::format("static const uint64_t {}[] = {{", name);
  for (std::size_t at = 0; at <= bytes.size(); at += kWordBytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data() + at, std::min(kWordBytes, bytes.size() - at));
    text += fmt::format("{}{:#x},", at % (8 * kWordBytes) == 0 ? "\n" : "", word);
  }
  return text + "\n};\n\n";
}

/// The images, and the choice among them that `DeviceInfo::runs_cubin` makes at run time.
Result<std::string> images_of(const Module& compiled) {
  constexpr std::string_view kHead =
      "static const void* fl_image_for(int major, int minor, bool is_integrated) {\n";
  const std::span<const Image> images = compiled.images();
  if (images.empty()) return std::string(kHead) + "  return NULL;\n}\n";
  const auto cubin = std::ranges::find(images, Image::Kind::Cubin, &Image::kind);
  const auto ptx = std::ranges::find(images, Image::Kind::Ptx, &Image::kind);
  const std::optional<Arch> arch = parse_arch(images.front().arch);
  if (cubin == images.end() || ptx == images.end() || !arch)
    return error(Code::NotFound, "the module has no cubin").help("build it again from its source");

  const Target& target = target_of(*arch);
  const auto [major, minor] = target.capability;
  std::string arrays = array_of("fl_cubin", cubin->data.view());
  std::string choice =
      fmt::format("  if (major == {} && minor == {}) return fl_cubin;\n", major, minor);
  if (target.portability != Portability::Exact) {
    arrays += array_of("fl_ptx", ptx->data.view());
    choice +=
        fmt::format("  if (major == {} && minor > {}) return is_integrated ? fl_ptx : fl_cubin;\n",
                    major, minor);
  }
  if (target.runs_on({major + 1, 0}))
    choice += fmt::format("  if (major > {}) return fl_ptx;\n", major);
  return fmt::format(
      "{}{}{}  fl_stop(CUDA_ERROR_NO_BINARY_FOR_GPU, \"this GPU (sm_%d%d) cannot run code for "
      "{}\", major, minor);\n}}\n",
      arrays, kHead, choice, to_string(*arch));
}

std::string failures_of(std::span<const Function> functions) {
  std::string cases;
  std::uint64_t site = Sites::kFirst;
  for (const Function& function : functions) {
    for (std::size_t id = 0; id < function.tree().size(); ++id, ++site) {
      const Node node = function.tree()[id];
      if (!function.on_device() || !can_fail(node)) continue;
      cases += fmt::format("    case {}: return {} {};\n", site, line_literal(node),
                           string_literal(failure_of(node).message));
    }
  }
  return fmt::format(
      "static const char* fl_failure_at(uint64_t site) {{\n  switch (site) {{\n{}"
      "    default: return \"a check in the kernel has failed\";\n  }}\n}}\n",
      cases);
}

/// Such a function would fail to compile or, like `write`, replace the library's in the whole
/// program.
Result<bool> is_in_c_library(const std::string& symbol) {
  return TRY(DynamicLibrary::open("libm.so.6")).find<void()>(symbol.c_str()).has_value();
}

class Exporter {
 public:
  Exporter(const Module& compiled, const ExportOptions& options)
      : options_(options), unit_{compiled, *options.operators} {}

  Result<ExportedC> run() {
    const std::vector<Function> functions = TRY(unit_.module.functions());
    for (const Function& function : functions) {
      unit_.functions[function.name()] = names_.claim(
          fmt::format("fl_{}_{}_", function.is_kernel() ? "launch" : "run", function.name()));
    }
    for (const Function* guard : {&launch_guard(), &map_start_guard(), &map_stride_guard()})
      definitions_ +=
          '\n' + TRY(HostEmitter(unit_, *guard).host_function("fl_" + guard->name())).body;
    for (const Function& function : functions) {
      if (function.is_kernel()) TRY(add_launcher(function));
      if (!function.on_device()) TRY(add_host_function(function));
    }
    if (declarations_.empty()) return error(Code::NotFound, "the module exports no function");
    return ExportedC{TRY(source(functions)), header()};
  }

 private:
  void add(const HostEmitter::Source& source) {
    prototypes_ += source.signature + ";\n";
    definitions_ += '\n' + source.body;
  }

  Result<> add_launcher(const Function& kernel) {
    std::optional<std::string> guard_name;
    if (const std::optional<Function> guard = TRY(tensor_guard(kernel));
        guard && !guard->params().empty()) {
      guard_name = names_.claim(fmt::format("fl_guard_{}_", kernel.name()));
      add(TRY(HostEmitter(unit_, *guard).host_function(*guard_name)));
    }
    add(TRY(HostEmitter(unit_, kernel).launcher(kernel_count_++, guard_name)));
    kernel_names_ += string_literal(kernel.name()) + ", ";
    return {};
  }

  Result<> add_host_function(const Function& function) {
    if (TRY(tensor_guard(function))) {
      return error(Code::Unsupported, "`{}` is vectorized host code, which cannot be exported",
                   function.name())
          .at(function.location());
    }
    add(TRY(HostEmitter(unit_, function).host_function(unit_.functions.at(function.name()))));
    const std::optional<std::string_view> exported = function.global_symbol();
    if (!exported) return {};
    const std::string symbol = options_.prefix + std::string(*exported);
    if (!is_c_name(symbol) || is_keyword(symbol) || symbol.starts_with("fl_") ||
        symbol == error_function() || TRY(is_in_c_library(symbol))) {
      return error(Code::Unsupported, "`{}` cannot be the name of a C function here", symbol)
          .at(function.location())
          .help("rename the function, or put something before its name with --prefix");
    }
    const HostEmitter::Source entry = TRY(HostEmitter(unit_, function).entry(symbol));
    definitions_ += '\n' + entry.body;
    declarations_ += '\n';
    for (const Var param : function.params()) {
      if (!param.is_tensor() && !is_narrow_float(param.dtype())) continue;
      declarations_ += "// " +
                       within_comment(fmt::format("{}: {}{}", param.name(),
                                                  param.is_tensor() ? "" : "the bits of a ",
                                                  print_script(param.type()))) +
                       '\n';
    }
    declarations_ += entry.signature + ";\n";
    return {};
  }

  /// The files' name, as far as C allows it in a function's.
  [[nodiscard]] std::string stem() const {
    std::string name = options_.prefix + options_.name;
    std::ranges::replace_if(name, std::not_fn(is_in_c_name), '_');
    return is_c_name(name) ? name : "flatir_" + name;
  }
  [[nodiscard]] std::string error_function() const { return stem() + "_error"; }

  [[nodiscard]] std::string banner() const {
    const std::span<const Image> images = unit_.module.images();
    return fmt::format("// Generated by flatir{}.\n",
                       images.empty() ? "" : " for " + within_comment(images[0].arch));
  }

  [[nodiscard]] std::string header() const {
    return fmt::format(R"({0}//
// Each function queues its work on the stream, which must belong to the thread's current context.
// It returns 0, or else a CUresult. Tensors are contiguous, unless their types have a layout.

#ifndef FLATIR_{1}_H
#define FLATIR_{1}_H

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif
{2}
// Why this thread's last call of a function above failed, or "" if it did not.
const char* {3}(void);

#ifdef __cplusplus
}}
#endif

#endif
)",
                       banner(), stem(), declarations_, error_function());
  }

  [[nodiscard]] Result<std::string> source(std::span<const Function> functions) const {
    return fmt::format(R"({0}
#include "{1}.h"

enum {{ FL_KERNEL_COUNT = {2} }};

{3}
// ---- The script ----

{4}{5}
const char* {6}(void) {{ return fl_call.message; }}

static const char* fl_kernel_name(int kernel) {{
  static const char* const names[] = {{{7}NULL}};
  return names[kernel];
}}

{8}
{9})",
                       banner(), options_.name, kernel_count_, kPrelude, prototypes_, definitions_,
                       error_function(), kernel_names_, failures_of(functions),
                       TRY(images_of(unit_.module)));
  }

  const ExportOptions& options_;
  HostUnit unit_;
  Names names_;
  int kernel_count_ = 0;
  std::string kernel_names_;
  std::string prototypes_;
  std::string definitions_;
  std::string declarations_;
};

}  // namespace

Result<ExportedC> emit_c(const Module& compiled, const ExportOptions& options) {
  // An #include has no way to escape these.
  if (options.name.empty() || options.name.find_first_of("\"\\\n\r?") != std::string::npos)
    return error(Code::Usage, "C cannot include a header named `{}.h`", options.name);
  return Exporter(compiled, options).run();
}

}  // namespace flatir::codegen
