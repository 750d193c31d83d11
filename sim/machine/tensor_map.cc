#include <flatir/sim/machine/tensor_map.h>

#include <cstring>

namespace flatir::sim {
namespace {

/// Calls `visit` with each field, the bit at which it is stored, and the mask of its bits. Every
/// field has room for a value that is too large, so an invalid map stays invalid.
template <class Map, class Visit>
void for_each_field(Map& map, Visit visit) {
  u32 position = 0;
  const auto next = [&](auto& field, u32 bits) {
    visit(field, position, ~u64{0} >> (64 - bits));
    position += bits;
  };
  next(map.address, 64);
  next(map.magic, 32);
  for (auto* small : {&map.rank, &map.swizzle, &map.type, &map.fills_with_nan}) next(*small, 4);
  for (u32 axis = 0; axis < TensorMap::kMaxRank; ++axis) {
    next(map.extents[axis], 33);
    next(map.box[axis], 9);
    next(map.steps[axis], 4);
    if (axis != 0) next(map.strides[axis], 40);
  }
}

u64 word_at(const std::byte* bytes, u32 position) {
  u64 word = 0;
  std::memcpy(&word, bytes + position / 8, sizeof word);
  return word;
}

}  // namespace

TensorMap TensorMap::read(const std::byte* bytes) {
  TensorMap map;
  for_each_field(map, [&]<class T>(T& field, u32 position, u64 mask) {
    field = static_cast<T>(word_at(bytes, position) >> position % 8 & mask);
  });
  return map;
}

void TensorMap::write(std::byte* bytes) const {
  std::memset(bytes, 0, kBytes);
  for_each_field(*this, [&](u64 field, u32 position, u64 mask) {
    const u64 word = word_at(bytes, position) | std::min(field, mask) << position % 8;
    std::memcpy(bytes + position / 8, &word, sizeof word);
  });
}

}  // namespace flatir::sim
