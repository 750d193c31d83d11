#include <flatir/runtime/host/replay.h>

#include <algorithm>
#include <bit>

namespace flatir::runtime {
namespace {

/// No access needs a larger alignment than this.
constexpr std::uint64_t kWidestAlignment = 256;
/// A caller whose shapes never repeat must not fill the memory.
constexpr std::size_t kMaxRecordings = 1024;
constexpr std::size_t kUnusable = SIZE_MAX / 2;

}  // namespace

Signature::Signature(std::string_view symbol, std::span<const Argument> arguments,
                     std::span<const std::size_t> read_only) {
  const std::array sizes{symbol.size(), arguments.size(), read_only.size()};
  append(&sizes, sizeof sizes);
  append(symbol.data(), symbol.size());
  append(read_only.data(), read_only.size_bytes());
  if (arguments.size() > starts_.size()) size_ = kUnusable;
  for (; *this && count_ < arguments.size(); ++count_) {
    match(
        arguments[count_],
        [&](ir::Value number) {
          // The -1 tells a number from a tensor, whose first field is its rank.
          const std::array<std::int64_t, 5> fields{
              -1, static_cast<int>(number.type.scalar), number.type.lanes,
              static_cast<std::int64_t>(number.bits), static_cast<std::int64_t>(number.high_bits)};
          append(&fields, sizeof fields);
          starts_[count_] = 0;
        },
        [&](const DLTensor& tensor) { append(tensor); },
        [&](const MappedTensor& mapped) { append(mapped); });
  }
}

void Signature::append(const void* data, std::size_t size) {
  if (size != 0 && size_ + size <= bytes_.size()) std::memcpy(&bytes_[size_], data, size);
  size_ += size;
}

void Signature::append(const DLTensor& tensor) {
  const auto device = static_cast<int>(tensor.device.device_type);
  if ((device != kDLCUDA && device != kDLCUDAManaged) || tensor.ndim < 0) {
    size_ = kUnusable;
    return;
  }
  const std::uint64_t start = reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset;
  const std::int64_t twin = std::ranges::find(starts(), start) - starts().begin();
  const std::array<std::int64_t, 5> fields{
      tensor.ndim, std::bit_cast<std::int64_t>(tensor.device),
      std::bit_cast<std::int32_t>(tensor.dtype), twin,
      static_cast<std::int64_t>(start % kWidestAlignment << 2) | (tensor.data == nullptr ? 2 : 0) |
          (tensor.strides == nullptr ? 1 : 0)};
  append(&fields, sizeof fields);
  append(tensor.shape, tensor.ndim * sizeof *tensor.shape);
  if (tensor.strides != nullptr) append(tensor.strides, tensor.ndim * sizeof *tensor.strides);
  starts_[count_] = start;
}

void Signature::append(const MappedTensor& mapped) {
  append(static_cast<const DLTensor&>(mapped));
  const TensorMapOptions& map = *mapped.options;
  const std::array<std::int64_t, 7> fields{
      map.swizzle,      map.swizzle_atom,   map.offset,          map.interleave,
      map.l2_promotion, map.fills_with_nan, std::ssize(map.type)};
  append(&fields, sizeof fields);
  append(map.type.data(), map.type.size());
  for (const auto* list : {&map.box, &map.shape, &map.strides, &map.steps}) {
    const std::size_t length = list->size();
    append(&length, sizeof length);
    append(list->data(), std::span(*list).size_bytes());
  }
}

bool Recording::overlaps(const Signature& call) const {
  const std::span<const std::uint64_t> starts = call.starts();
  for (std::size_t outer = 0; outer < starts.size(); ++outer) {
    for (const std::uint64_t inner : starts) {
      if (starts[outer] < inner && inner < starts[outer] + sizes[outer]) return true;
    }
  }
  return false;
}

std::shared_ptr<const Recording> Recordings::find(const Signature& call) const {
  const std::scoped_lock lock(mutex_);
  const auto found = known_.find(call.bytes());
  return found == known_.end() || found->second->overlaps(call) ? nullptr : found->second;
}

void Recordings::add(const Signature& call, Recording recording) {
  const std::scoped_lock lock(mutex_);
  if (known_.size() == kMaxRecordings) known_.clear();
  known_.emplace(call.bytes(), std::make_shared<const Recording>(std::move(recording)));
}

}  // namespace flatir::runtime
