#include <flatir/ir/host/tensor_maps.h>

#include <fmt/core.h>

namespace flatir::ir {

std::string map_type_of(DType dtype) {
  const int bits = dtype.total_bits();
  // Sixteen 4-bit elements take 16 bytes of shared memory, as Apache TVM has it.
  if (bits == 4) return "b4x16_p64";
  if (dtype == bfloat16) return "bf16";
  const bool is_own_kind = dtype.is_scalar() && bits >= (dtype.is_float() ? 16 : 32);
  return fmt::format("{}{}",
                     !is_own_kind || dtype.is_unsigned() ? 'u'
                     : dtype.is_float()                  ? 'f'
                                                         : 's',
                     bits);
}

}  // namespace flatir::ir
