#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/decoder.h>
#include <flatir/sim/machine/tensor_map.h>

#include <algorithm>
#include <cstring>
#include <limits>

// Tensor maps that a kernel makes for itself. They are validated where they are used.
namespace flatir::sim {
namespace {

/// By the values of `.elemtype`, which are not the driver's.
constexpr std::array<std::string_view, 16> kElementTypes{
    "u8",      "u16", "u32",  "s32",  "u64",      "s64",   "f16",       "f32",
    "f32.ftz", "f64", "bf16", "tf32", "tf32.ftz", "b4x16", "b4x16_p64", "b6x16_p32"};

using Edit = std::function<void(TensorMap&, u64 value)>;

/// A value that does not fit its field must stay invalid.
template <class T>
void saturate(T& field, u64 value) {
  field = static_cast<T>(std::min<u64>(value, std::numeric_limits<T>::max()));
}

Edit edit_of_axis(Decoder& d, std::string_view field) {
  // Dimension 0 has no stride, so strides are counted from the next.
  const u64 axis = static_cast<u64>(d.immediate()) + (field == "global_stride" ? 1 : 0);
  if (axis >= TensorMap::kMaxRank) d.reject("a tensor map has no such dimension");
  return [=](TensorMap& map, u64 value) {
    if (field == "global_dim") map.extents[axis] = value;
    if (field == "global_stride") map.strides[axis] = value;
    if (field == "box_dim") saturate(map.box[axis], value);
    if (field == "element_stride") saturate(map.steps[axis], value);
  };
}

Edit edit_of_mode(Decoder& d, std::string_view field) {
  const auto code = static_cast<u64>(d.immediate());
  if (field == "elemtype" && code < kElementTypes.size()) {
    if (const std::optional<u8> type = TensorMap::type_named(kElementTypes[code]))
      return [type](TensorMap& map, u64) { map.type = *type; };
  }
  // One number holds the mode and the atoms, and each field must leave the other as it is.
  if (field == "swizzle_mode" && code <= TensorMap::kWidestSwizzle) {
    return [code](TensorMap& map, u64) {
      if (code != std::min(map.swizzle, TensorMap::kWidestSwizzle))
        map.swizzle = static_cast<u8>(code);
    };
  }
  if (field == "swizzle_atomicity" && code == 0)
    return
        [](TensorMap& map, u64) { map.swizzle = std::min(map.swizzle, TensorMap::kWidestSwizzle); };
  if (field == "fill_mode" && code <= 1)
    return [code](TensorMap& map, u64) { map.fills_with_nan = static_cast<u8>(code); };
  if (code != 0) d.reject(fmt::format("a .{} of {} is not modelled", field, code));
  return [](TensorMap&, u64) {};
}

void touch_map(const Warp& warp, LaneMask lanes, u64 address, Use use) {
  if (warp.checker == nullptr) return;
  Touch touch = warp.checker->by(warp, lanes, use);
  warp.checker->touch(touch, address, TensorMap::kBytes);
  warp.checker->undefined.require_written(touch);
}

void replace(Decoder& d) {
  d.require("tile");
  d.require("b1024");
  const std::string_view field = d.require(
      "global_address rank box_dim global_dim global_stride element_stride elemtype "
      "interleave_layout swizzle_mode swizzle_atomicity fill_mode");
  const Type type = d.type(is_among(field, "global_address global_stride") ? "b64" : "b32");
  const Address address = d.address(d.window("global shared::cta"));
  const bool is_mode = !is_among(field, "global_address rank") && d.operands_left() == 1;
  Edit edit;
  if (field == "global_address") {
    edit = [](TensorMap& map, u64 value) { map.address = value; };
  } else if (field == "rank") {
    edit = [](TensorMap& map, u64 value) { saturate(map.rank, value + 1); };
  } else if (is_among(field, "box_dim global_dim global_stride element_stride")) {
    edit = edit_of_axis(d, field);
  } else {
    edit = edit_of_mode(d, field);
  }
  d.emit([=, value = is_mode ? d.constant(0) : d.source(type)](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      const u64 at = address.of(warp, lane);
      std::byte* const bytes =
          locate(warp, lane, address.window, at, {TensorMap::kBytes, TensorMap::kAlignment, true});
      if (bytes == nullptr) return Step::Fault;
      TensorMap map = TensorMap::read(bytes);
      // Triton builds its maps up from zeros, and a card's field holds one less than the rank.
      if (map.magic == 0) map = {.rank = 1};
      edit(map, warp.get_bits(value, lane));
      map.write(bytes);
      touch_map(warp, lane_bit(lane), at, {.writes = true});
    }
    return Step::Next;
  });
}

void publish(Decoder& d) {
  for (const std::string_view modifier : {"global", "shared::cta", "tensormap::generic", "release",
                                          "cta cluster gpu sys", "sync", "aligned"})
    d.require(modifier);
  const Address to = d.address(Window::Global);
  const Address from = d.address(Window::Shared);
  if (d.immediate() != TensorMap::kBytes) d.reject("it copies 128 bytes");
  d.emit([=](Warp& warp) {
    if (const auto step = warp.gather_whole_warp()) return *step;
    const auto place = [&](const Address& address, bool writes) {
      const u64 at = address.of(warp, 0);
      std::byte* const bytes =
          locate(warp, 0, address.window, at, {TensorMap::kBytes, TensorMap::kAlignment, writes});
      if (bytes != nullptr)
        touch_map(warp, kAllLanes, at,
                  {.writes = writes, .collective = true, .by_each_lane = true});
      return bytes;
    };
    const std::byte* const source = place(from, false);
    std::byte* const target = place(to, true);
    if (source == nullptr || target == nullptr) return Step::Fault;
    std::memcpy(target, source, TensorMap::kBytes);
    if (warp.checker != nullptr) warp.checker->order.promote(warp, kCausal, Sense::MapReleased);
    count_range(warp, to.of(warp, 0), TensorMap::kBytes, true);
    return Step::Next;
  });
}

void tensormap(Decoder& d) {
  d.require("replace cp_fenceproxy") == "replace" ? replace(d) : publish(d);
}

}  // namespace

std::span<const Family> tensormap_families() {
  static constexpr Family kFamilies[] = {{"tensormap", tensormap}};
  return kFamilies;
}

}  // namespace flatir::sim
