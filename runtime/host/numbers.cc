#include <flatir/runtime/host/numbers.h>

#include <cmath>

namespace flatir::runtime {

Result<> check_holds(ir::DType dtype, ir::Value value, std::string_view name) {
  const double real = value.to_double();
  // From 2^53 up, a double may be the rounded form of another integer than the one meant.
  const bool whole =
      !value.type.is_float() || (real == std::trunc(real) && std::fabs(real) < 0x1p53);
  if (dtype.is_float() || value.type == dtype.element() ||
      (whole && fits(value.type.is_float() ? static_cast<ir::Wide>(real) : value.integer(),
                     dtype.element()))) {
    return {};
  }
  return error(Code::Argument, "`{}` is {}, which cannot hold {}", name, to_string(dtype),
               to_string(value));
}

}  // namespace flatir::runtime
