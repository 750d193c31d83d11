#include <flatir/engine/schedules.h>

#include <algorithm>
#include <cstring>

namespace flatir::engine {
namespace {

/// Empty also for a tensor that the call will refuse as too large.
std::span<std::byte> bytes_of(const DLTensor& tensor) {
  constexpr ir::Wide kMaxElements = ir::Wide{1} << 48;
  if (tensor.data == nullptr || tensor.device.device_type == kDLCUDA) return {};
  ir::Wide elements = 1;
  for (int axis = tensor.ndim; axis-- > 0;) {
    const ir::Wide stride = tensor.strides != nullptr ? tensor.strides[axis] : elements;
    if (tensor.shape[axis] <= 0) return {};
    elements += (tensor.shape[axis] - 1) * std::max<ir::Wide>(stride, 0);
    if (elements > kMaxElements) return {};
  }
  const ir::Wide bits = elements * tensor.dtype.bits * tensor.dtype.lanes;
  return {static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
          static_cast<std::size_t>((bits + 7) / 8)};
}

}  // namespace

Schedules::Schedules(std::uint64_t first_seed, std::uint32_t seeds, Memory memory)
    : first_seed_(first_seed), seeds_(seeds), memory_(std::move(memory)) {
  std::erase_if(memory_, [](std::span<std::byte> part) { return part.empty(); });
  if (seeds_ > 1) inputs_ = save();
}

Schedules::~Schedules() { restore(outputs_); }

std::optional<std::uint64_t> Schedules::named_seed() const {
  return seeds_ != 0 ? std::optional(seed()) : std::nullopt;
}

bool Schedules::next() {
  if (done_ + 1 >= seeds_) return false;
  if (is_first()) outputs_ = save();
  restore(inputs_);
  ++done_;
  return true;
}

Schedules::Contents Schedules::save() const {
  Contents contents;
  for (const std::span<std::byte> part : memory_) contents.emplace_back(part.begin(), part.end());
  return contents;
}

void Schedules::restore(const Contents& contents) const {
  for (std::size_t at = 0; at < contents.size(); ++at) {
    // An input may lie in pages that cannot be written.
    if (std::memcmp(memory_[at].data(), contents[at].data(), contents[at].size()) != 0)
      std::ranges::copy(contents[at], memory_[at].begin());
  }
}

Schedules::Memory host_memory_of(std::span<const runtime::Argument> arguments) {
  Schedules::Memory memory;
  for (const runtime::Argument& argument : arguments) {
    match(
        argument, [](ir::Value) {},
        [&](const DLTensor& tensor) { memory.push_back(bytes_of(tensor)); });
  }
  return memory;
}

}  // namespace flatir::engine
