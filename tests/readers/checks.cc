#include "checks.h"

#include <flatir/codegen/cuda/cuda.h>
#include <flatir/ir/dump.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>
#include <flatir/passes/pass.h>

#include "target.h"

namespace flatir::fuzz {
namespace {

void require_equal(const ir::Module& module, const Result<ir::Module>& copy,
                   const std::string& script) {
  require(copy.has_value(), copy ? "" : render(copy.error(), {{"<script>", script}}));
  require(ir::structural_equal(module, *copy).value(), "a copy equals\n" + script);
  require(ir::structural_hash(module).value() == ir::structural_hash(*copy).value(),
          "a copy has the hash of\n" + script);
}

}  // namespace

void check_round_trips(const ir::Module& module) {
  require(ir::dump(module, {.types = true}).has_value(), "a verified module can be dumped");
  const std::string script = ir::print_script(module).value();
  require_equal(module, ir::parse_script(script), script);
  require_equal(module, ir::Module::open(module.stripped().value().serialize().value()), script);
}

void check_lowering(const ir::Module& module) {
  const ir::Arch arch = ir::Arch::Sm100a;
  const Result<ir::Module> lowered = passes::Pipeline::standard().run(module, {.arch = arch});
  if (accepted(lowered)) accepted(codegen::emit_cuda(*lowered, {arch}));
}

}  // namespace flatir::fuzz
