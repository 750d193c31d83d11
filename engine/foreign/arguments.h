#pragma once

// Internal: the arguments of a kernel from any compiler, as `flatir launch` and a case file write
// them.

#include <flatir/sim/launch_ptx.h>

#include <functional>

namespace flatir::engine {

/// Memory that a kernel is given, with what findings and tensor maps need to know of it.
struct Buffer {
  std::string name;
  std::span<std::byte> bytes;
  std::vector<std::int64_t> shape;
  std::int64_t element_bits = 8;
  /// The element type of a tensor map that names none.
  std::string map_type;
};

/// Gives the position of the buffer of that name, and the buffer.
using FindBuffer = std::function<Result<std::pair<std::size_t, Buffer>>(const std::string& name)>;

/// Reads `null`, `TYPE:NUMBER`, `value:NAME` and `map:NAME,FIELD=VALUE,...`. Any other text gives
/// `std::nullopt`.
Result<std::optional<sim::Argument>> parse_launch_argument(std::string_view text,
                                                           const FindBuffer& find);

}  // namespace flatir::engine
