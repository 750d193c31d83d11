#include <flatir/sim/isa/initial_value.h>

#include <algorithm>
#include <cstring>

namespace flatir::sim {
namespace {

Result<u64> address_named(std::string_view name, const ptx::Module& module,
                          const GlobalAddresses& globals) {
  if (const auto variable = globals.find(name); variable != globals.end()) return variable->second;
  if (module.functions.contains(name)) return function_address(name);
  return error(Code::Simulation, "the address of `{}` as an initial value is not modelled", name);
}

}  // namespace

Result<> initialise(const ptx::Variable& variable, const ptx::Module& module,
                    const GlobalAddresses& globals, std::byte* data) {
  std::fill_n(data, variable.bytes(), std::byte{});
  for (const ptx::Term& term : variable.initializer) {
    u64 bits = term.name.empty() ? term.bits_as(variable.type)
                                 : TRY(address_named(term.name, module, globals)) + term.value;
    if (term.byte) bits = bit_field(bits, 8 * *term.byte, 8);
    std::memcpy(data, &bits, std::min(variable.element_bytes, 8U));
    data += variable.element_bytes;
  }
  return {};
}

}  // namespace flatir::sim
