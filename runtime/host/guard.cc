#include <flatir/runtime/host/guard.h>
#include <flatir/runtime/host/interpreter.h>

namespace flatir::runtime {

Result<std::int64_t> run_guard(const ir::Function& guard, std::span<const std::int64_t> arguments) {
  const ir::Module no_callees;
  const CallOptions options;
  Machine machine{no_callees, ir::Registry::builtin(), nullptr, options};
  Frame frame(machine, guard);
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ir::Var param = guard.params()[i];
    frame.set(param, ir::Value{param.dtype(), static_cast<std::uint64_t>(arguments[i])});
  }
  const Datum returned = TRY(frame.run());
  return guard.ret_type().is_void() ? 0 : static_cast<std::int64_t>(returned.number().bits);
}

Result<> check_tensors(const std::optional<ir::Function>& guard, std::span<const Datum> arguments) {
  if (!guard) return {};
  std::vector<std::int64_t> places;
  for (const Datum& argument : arguments) {
    const auto* tensor = std::get_if<std::shared_ptr<const TensorRef>>(&argument);
    if (tensor == nullptr) continue;
    places.push_back(reinterpret_cast<std::intptr_t>((*tensor)->data.address()));
    places.push_back((*tensor)->bytes);
  }
  TRY(run_guard(*guard, places));
  return {};
}

}  // namespace flatir::runtime
