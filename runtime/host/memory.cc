#include <flatir/runtime/array.h>
#include <flatir/runtime/host/memory.h>

#include <algorithm>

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
  if (tracked) written.resize(size);
}

void Memory::note_kernel_write() {
  newer = Copy::Device;
  tracked = false;
  written.clear();
}

std::vector<std::byte> Datum::to_bytes() const {
  const auto* lanes = std::get_if<Lanes>(this);
  const std::size_t count = lanes != nullptr ? lanes->size() : 1;
  const std::size_t width = lane(0).type.bytes();
  std::vector<std::byte> bytes(count * width);
  for (std::size_t i = 0; i < count; ++i) write_value(&bytes[i * width], lane(i));
  return bytes;
}

Datum Datum::from_bytes(const std::byte* bytes, ir::DType dtype) {
  if (dtype.is_scalar()) return read_value(bytes, dtype);
  Lanes lanes(dtype.lanes);
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    lanes[i] = read_value(bytes + (i * dtype.element().bytes()), dtype.element());
  }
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
  if (elements * dtype.bytes() >= kAddressSpace) {
    return error(Code::Limit, "a {} tensor of shape {} is too large", to_string(dtype),
                 shape_text(shape));
  }
  return static_cast<std::int64_t>(elements) * dtype.bytes();
}

}  // namespace flatir::runtime
