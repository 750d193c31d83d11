#include <flatir/runtime/array.h>
#include <flatir/runtime/host/memory.h>

#include <algorithm>
#include <cstring>

namespace flatir::runtime {

Result<> Memory::check_writable() const {
  if (!read_only) return {};
  Diagnostic refusal =
      error(Code::Argument, "`{}` cannot be shared with code that may write it: it is read-only",
            read_only->name())
          .at(read_only->location())
          .help("pass a writable copy");
  // Python raises this kind, as DLPack's producers do.
  refusal.error_kind = "BufferError";
  return refusal;
}

void Memory::note_host_use() {
  if (tracked) written.resize(2 * size);
}

void Memory::note_kernel_write() {
  newer = Copy::Device;
  tracked = false;
  written.clear();
}

ir::Value read_value(const std::byte* start, std::int64_t position, ir::DType scalar) {
  if (scalar.is_packed()) {
    const auto pair = static_cast<std::uint64_t>(start[position / 2]);
    return ir::Value::from_bits(scalar, pair >> (position % 2 * 4));
  }
  std::array<std::uint64_t, 2> words{};
  std::memcpy(words.data(), start + (position * scalar.bytes()), scalar.bytes());
  return {scalar, ir::Value::from_bits(scalar, words[0]).bits, words[1]};
}

void write_value(std::byte* start, std::int64_t position, ir::Value value) {
  if (value.type.is_packed()) {
    const std::int64_t shift = position % 2 * 4;
    const std::byte mask = std::byte{0xF} << shift;
    std::byte& pair = start[position / 2];
    pair = (pair & ~mask) | (static_cast<std::byte>(value.bits << shift) & mask);
    return;
  }
  const std::array words{value.bits, value.high_bits};
  std::memcpy(start + (position * value.type.bytes()), words.data(), value.type.bytes());
}

const TensorRef* Datum::tensor_within() const {
  if (std::holds_alternative<std::shared_ptr<TensorMap>>(*this)) return &tensor_map().tensor;
  return std::holds_alternative<std::shared_ptr<const TensorRef>>(*this) ? &tensor() : nullptr;
}

std::vector<std::byte> Datum::to_bytes() const {
  const auto* lanes = std::get_if<Lanes>(this);
  const std::int64_t count = lanes != nullptr ? std::ssize(*lanes) : 1;
  std::vector<std::byte> bytes(lane(0).type.bytes_for(count));
  for (std::int64_t i = 0; i < count; ++i) write_value(bytes.data(), i, lane(i));
  return bytes;
}

Datum Datum::from_bytes(const std::byte* bytes, ir::DType dtype) {
  if (dtype.is_scalar()) return read_value(bytes, 0, dtype);
  Lanes lanes(dtype.lanes);
  for (int i = 0; i < dtype.lanes; ++i) lanes[i] = read_value(bytes, i, dtype.element());
  return lanes;
}

Result<std::int64_t> storage_bytes(ir::DType dtype, std::span<const std::int64_t> shape,
                                   const std::optional<ir::Layout>& layout) {
  constexpr std::int64_t kAddressSpace = std::int64_t{1} << 47;
  if (std::ranges::any_of(shape, [](std::int64_t extent) { return extent < 0; })) {
    return error(Code::Fault, "the shape {} has a negative extent", shape_text(shape));
  }
  ir::Wide elements = 1;
  for (const std::int64_t extent : shape)
    elements = std::min<ir::Wide>(elements * extent, kAddressSpace);
  if (layout) {
    const bool forward = std::ranges::all_of(layout->shard, [](const ir::Layout::Iter& iter) {
      return iter.extent >= 0 && iter.stride >= 0;
    });
    if (!forward || layout->size() != elements) {
      return error(Code::Fault, "the layout does not fit the shape {}", shape_text(shape));
    }
    elements = layout->span();
  }
  if (dtype.bytes_for(elements) >= kAddressSpace) {
    return error(Code::Limit, "a {} tensor of shape {} is too large", to_string(dtype),
                 shape_text(shape));
  }
  return static_cast<std::int64_t>(dtype.bytes_for(elements));
}

}  // namespace flatir::runtime
