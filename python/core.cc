#include "core.h"

#include <nanobind/stl/string.h>

namespace flatir::python {
namespace {

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    // A script may hold any bytes, and a diagnostic quotes them.
    const nb::bytes text(failure.rendered.data(), failure.rendered.size());
    const nb::object raised = nb::module_::import_("flatir._errors")
                                  .attr("error_for")(to_string(failure.diagnostic.code),
                                                     failure.diagnostic.error_kind, text);
    PyErr_SetObject(raised.type().ptr(), raised.ptr());
  }
}

}  // namespace

std::optional<ir::Arch> arch_named(const std::optional<std::string>& name) {
  if (!name) return std::nullopt;
  const std::optional<ir::Arch> arch = ir::parse_arch(*name);
  return or_raise<ir::Arch>(
      arch ? Result<ir::Arch>(*arch)
           : error(Code::Usage, "`{}` is not {}", *name, to_string(ir::Archs())));
}

}  // namespace flatir::python

NB_MODULE(_core, core) {  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)
  using namespace flatir::python;
  // PyTorch keeps an operator's program until the process ends, which is no leak to report.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translate);
  core.attr("version") = FLATIR_VERSION;
  bind_module(core);
  bind_program(core);
}
