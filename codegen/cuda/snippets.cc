#include <flatir/codegen/cuda/snippets.h>
#include <flatir/ir/storage/site.h>

namespace flatir::codegen {
namespace {

/// It finds the function in the snippets, or else among CUDA's own. Its parameters are constant, so
/// a function that would write through a reference does not compile: to the passes, an argument is
/// only a value. It is one line, since each line stands for a site.
constexpr std::string_view kCaller =
    "template <class... Values> __device__ __forceinline__ auto "
    "flatir_call_{0}(const Values... values) {{ return {0}(values...); }}\n";

}  // namespace

std::string Snippets::add(const ir::FuncCall& call, std::optional<std::uint64_t> site) {
  if (sources_.insert(call.source).second) {
    if (site) text_ += fmt::format("#line 1 \"{}{}\"\n", ir::kSnippetFile, *site);
    // The empty line ends one that the snippet leaves open with a backslash.
    text_.append(call.source) += "\n\n";
  }
  if (names_.insert(call.name).second) {
    if (site) callers_ += fmt::format("#line {} \"{}\"\n", *site, ir::kSiteFile);
    callers_ += fmt::format(kCaller, call.name);
  }
  return fmt::format("snippets::flatir_call_{}", call.name);
}

std::string Snippets::definitions() const {
  return names_.empty() ? "" : fmt::format("\nnamespace snippets {{\n{}{}}}\n", text_, callers_);
}

}  // namespace flatir::codegen
