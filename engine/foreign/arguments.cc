#include <flatir/engine/foreign/arguments.h>
#include <flatir/engine/tensor_maps.h>
#include <flatir/support/strings.h>

#include <fmt/format.h>

#include <algorithm>
#include <limits>

namespace flatir::engine {
namespace {

/// By the names that PTX gives them.
constexpr std::pair<std::string_view, ir::DType> kTypes[] = {
    {"s8", ir::int8},     {"s16", ir::int16},     {"s32", ir::int32},   {"s64", ir::int64},
    {"u8", ir::uint8},    {"u16", ir::uint16},    {"u32", ir::uint32},  {"u64", ir::uint64},
    {"f16", ir::float16}, {"bf16", ir::bfloat16}, {"f32", ir::float32}, {"f64", ir::float64}};

/// The user writes the outermost dimension first, as NumPy does, and the driver wants it last.
template <class T>
std::vector<T> innermost_first(std::span<const std::int64_t> numbers) {
  std::vector<T> reversed;
  // The driver refuses a number that is too large, so it must not wrap into range.
  for (const std::int64_t number : numbers)
    reversed.insert(reversed.begin(),
                    std::min<std::uint64_t>(number, std::numeric_limits<T>::max()));
  return reversed;
}

Result<sim::Argument> scalar_argument(std::string_view text, ir::DType dtype) {
  const runtime::Array value =
      TRY(make_array(TRY(parse_input(text)), dtype, {}, "a scalar argument"));
  return sim::Value{{value.bytes().begin(), value.bytes().end()}};
}

Result<sim::Argument> map_argument(std::string_view text, const FindBuffer& find) {
  std::vector<std::string_view> fields = split(text, ',');
  const bool by_pointer = std::erase(fields, "by=pointer") != 0;
  std::erase(fields, "by=value");
  const auto [file, map] = TRY(parse_tensor_map(fmt::to_string(fmt::join(fields, ","))));
  const auto [at, buffer] = TRY(find(file.path));
  return sim::TensorMapArgument{
      .buffer = at,
      .type = map.type.empty() ? buffer.map_type : map.type,
      .extents = innermost_first<std::uint64_t>(map.shape.empty() ? buffer.shape : map.shape),
      .strides = innermost_first<std::uint64_t>(map.strides),
      .box = innermost_first<std::uint32_t>(map.box),
      .swizzle = static_cast<std::uint32_t>(map.swizzle),
      .by_pointer = by_pointer,
      .offset = static_cast<std::uint64_t>(map.offset),
      .steps = innermost_first<std::uint32_t>(map.steps),
      .swizzle_atom = static_cast<std::uint32_t>(map.swizzle_atom),
      .fills_with_nan = map.fills_with_nan};
}

}  // namespace

Result<std::optional<sim::Argument>> parse_launch_argument(std::string_view text,
                                                           const FindBuffer& find) {
  using Parsed = std::optional<sim::Argument>;
  if (text == "null") return Parsed(sim::Value::of(std::uint64_t{0}));
  const std::size_t colon = text.find(':');
  if (colon == std::string_view::npos) return Parsed();
  const std::string_view prefix = text.substr(0, colon);
  const std::string rest(text.substr(colon + 1));
  if (prefix == "map") return Parsed(TRY(map_argument(rest, find)));
  if (prefix == "value") {
    const std::size_t buffer = TRY(find(rest)).first;
    return Parsed(sim::Value{.buffer = buffer});
  }
  for (const auto& [name, dtype] : kTypes) {
    if (name == prefix) return Parsed(TRY(scalar_argument(rest, dtype)));
  }
  return Parsed();
}

}  // namespace flatir::engine
