#include <flatir/runtime/host/guard.h>
#include <flatir/runtime/launch/launcher.h>
#include <flatir/runtime/launch/staging.h>
#include <flatir/runtime/launch/tensor_map.h>

#include <algorithm>

namespace flatir::runtime {
namespace {

constexpr std::size_t kMaxRecordedLaunches = 64;

/// Up to this size, what host code wrote into an allocation is stored by the stream a word at a
/// time. Unlike a copy, that needs no wait, and can be replayed and captured.
constexpr std::int64_t kMaxStoredBytes = 64;
constexpr std::int64_t kWordBytes = sizeof(ReadyLaunch::Store::word);

Result<> check_limits(const Launch& launch, const DeviceInfo& device) {
  const auto& [grid, block, cluster] =
      std::array{launch.grid, launch.block, launch.cluster.value_or(Launch::Extents{1, 1, 1})};
  TRY(run_guard(ir::launch_guard(),
                std::to_array<std::int64_t>({grid[0], grid[1], grid[2], block[0], block[1],
                                             block[2], cluster[0], cluster[1], cluster[2],
                                             launch.shared_bytes, device.max_shared_bytes})));
  return {};
}

std::vector<PlacedTensor> placed_tensors(const ir::Function& kernel,
                                         std::span<const Datum> arguments, const ReadyLaunch& ready,
                                         const Bases& bases) {
  std::vector<PlacedTensor> placed;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ir::Var param = kernel.params()[i];
    const TensorRef* tensor = arguments[i].tensor_within();
    if (tensor == nullptr) continue;
    const Relative address = param.is_tensor()
                                 ? std::get<Relative>(ready.parameters[i])
                                 : std::get<ReadyLaunch::Mapped>(ready.parameters[i]).address;
    placed.push_back({param, bases.resolve(address), tensor->bytes, tensor->dtype, tensor->shape,
                      tensor->layout});
  }
  return placed;
}

}  // namespace

Launcher::Launcher(LoadedImage& image, const CallOptions& options,
                   std::span<const std::uint64_t> starts)
    : image_(image),
      options_(options),
      current_(image.driver(), image.context()),
      stream_(image.driver(), static_cast<CUstream>(options.stream)),
      workspace_(options.after_launch ? nullptr : &image.blocks(), stream_),
      bases_{starts, workspace_} {}

Result<> Launcher::open() {
  TRY(stream_.open());
  const std::optional<Capture>& capture = stream_.capture();
  if (!capture) return {};
  if (options_.after_launch) return stream_.allow_waiting("`after_launch` is set");
  return image_.blocks().enter(*capture);
}

bool Launcher::needs_staging(const Memory& memory) const {
  switch (memory.kind) {
    case Memory::Kind::Cpu:
    case Memory::Kind::Pinned: return true;
    case Memory::Kind::Managed: return !device().managed_memory;
    case Memory::Kind::Device:
    case Memory::Kind::Allocation: break;
  }
  return false;
}

Result<> Launcher::bring_to_device(ir::Var param, const std::shared_ptr<Memory>& memory,
                                   std::vector<ReadyLaunch::Store>& stores) {
  const bool small = memory->size <= kMaxStoredBytes;
  const std::int64_t bytes =
      small ? (memory->size + kWordBytes - 1) / kWordBytes * kWordBytes : memory->size;
  std::optional<std::size_t>& block = memory->block;
  if (!block) block = TRY(workspace_.assign(memory, bytes));
  if (memory->newer != Memory::Copy::Host) return {};
  memory->newer = Memory::Copy::Neither;
  // Bytes that the host never wrote become NaN, so that a kernel that reads them fails in the same
  // way on every run.
  for (std::size_t at = 0; at < memory->written.size(); ++at) {
    if (!memory->written[at]) memory->start[at / 2] |= std::byte{0xF} << (at % 2 * 4);
  }
  if (small) {
    for (std::int64_t at = 0; at < bytes; at += kWordBytes) {
      stores.push_back({{Relative::Base::Block, *block, static_cast<std::uint64_t>(at)}});
      std::memcpy(&stores.back().word, memory->start + at, std::min(kWordBytes, memory->size - at));
    }
    return {};
  }
  TRY(stream_.allow_waiting(fmt::format("host code writes `{}`, which has more than {} bytes",
                                        param.name(), kMaxStoredBytes)));
  stop_recording();
  TRY(stream_.upload(workspace_.address(*block), memory->start, bytes));
  return stream_.wait();
}

Result<> Launcher::bring_to_host(ir::Var tensor, Memory& memory) {
  const bool shared = memory.kind == Memory::Kind::Managed;
  if (!shared && memory.newer != Memory::Copy::Device) return {};
  stop_recording();
  if (shared && (idle_ || !device().managed_memory)) return {};
  TRY(stream_.allow_waiting(
      fmt::format("host code uses `{}`, which kernels may have written", tensor.name())));
  if (const std::optional<std::size_t> block = memory.block)
    TRY(stream_.download(memory.start, workspace_.address(*block), memory.size));
  TRY(stream_.wait());
  memory.newer = Memory::Copy::Neither;
  idle_ = true;
  return {};
}

Relative Launcher::address_of(const TensorRef& tensor, const Staging& staging) {
  using enum Relative::Base;
  if (tensor.bytes == 0) return {};
  const Memory& memory = *tensor.data.memory;
  const auto offset = static_cast<std::uint64_t>(tensor.data.offset);
  if (memory.block) return {Block, *memory.block, offset};

  const bool staged = needs_staging(memory);
  const auto start = reinterpret_cast<std::uintptr_t>(memory.start);
  const std::size_t argument =
      std::ranges::find(bases_.arguments, start) - bases_.arguments.begin();
  if (!staged && argument < bases_.arguments.size()) return {Argument, argument, offset};
  stop_recording();
  return {.offset = staged ? staging.address_of(tensor) : start + offset};
}

Result<> Launcher::launch(const ir::Function& kernel, Launch launch,
                          std::span<const Datum> arguments) {
  LoadedKernel& loaded = image_.kernel(kernel);
  launch.shared_bytes = std::max(launch.shared_bytes, loaded.needs.shared_bytes);
  TRY(check_limits(launch, device()));
  if (std::ranges::count(launch.grid, 0) != 0) return {};
  TRY(check_tensors(loaded.tensor_guard, arguments));

  ReadyLaunch ready{&loaded, launch};
  Staging staging(stream_, device().integrated);
  std::vector<Memory*> overwritten;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ir::Var param = kernel.params()[i];
    const TensorRef* tensor = arguments[i].tensor_within();
    if (tensor == nullptr && !param.dtype())
      return error(Code::Unsupported, "a kernel cannot take {}", describe(param.type()));
    if (tensor == nullptr || tensor->bytes == 0) continue;
    Memory& memory = *tensor->data.memory;
    const bool written = loaded.needs.writes[i];
    if (written) TRY(memory.check_writable());
    if (memory.kind == Memory::Kind::Allocation) {
      TRY(bring_to_device(param, tensor->data.memory, ready.stores));
      if (written) overwritten.push_back(&memory);
    } else if (needs_staging(memory)) {
      TRY(stream_.allow_waiting(fmt::format("`{}` is on the CPU", param.name())));
      staging.add(*tensor, written);
    }
  }
  for (Memory* memory : overwritten) memory->note_kernel_write();

  if (Result<> ran = stage_and_run(kernel, arguments, ready, staging); !ran) {
    // A copy may still be using the caller's memory, or the staging's.
    if (!staging.empty()) std::ignore = stream_.wait();
    return ran;
  }
  if (recorded_ && recorded_->size() == kMaxRecordedLaunches) stop_recording();
  if (recorded_) recorded_->push_back(std::move(ready));
  return {};
}

Result<> Launcher::stage_and_run(const ir::Function& kernel, std::span<const Datum> arguments,
                                 ReadyLaunch& ready, Staging& staging) {
  TRY(staging.upload());
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ir::Var param = kernel.params()[i];
    if (param.is_tensor()) {
      ready.parameters.emplace_back(address_of(arguments[i].tensor(), staging));
    } else if (param.dtype()) {
      ready.parameters.emplace_back(arguments[i].to_bytes());
    } else {
      const TensorMap& map = arguments[i].tensor_map();
      const Relative address = address_of(map.tensor, staging);
      const std::optional<TiledTensor> tiled =
          TRY(describe_map(map, bases_.resolve(address), param));
      ready.parameters.emplace_back(ReadyLaunch::Mapped{address, tiled});
    }
  }
  const Result<> ran = run(ready, !staging.empty() || options_.after_launch);
  if (options_.after_launch)
    options_.after_launch(kernel, placed_tensors(kernel, arguments, ready, bases_));
  return ran ? staging.download() : ran;
}

Result<> Launcher::run(const ReadyLaunch& ready, bool waits) {
  TRY(image_.allow_shared_bytes(*ready.kernel, ready.launch.shared_bytes));
  using ir::Assertions;
  const ir::LaunchNeeds& needs = ready.kernel->needs;
  // Nobody reads the report of a launch in a graph, so there a failure has to trap.
  const Assertions assertions = stream_.capture() ? Assertions::None : needs.assertions;
  waits = waits || assertions != Assertions::None || (needs.prints && !stream_.capture());
  Reports* reports = image_.reports();
  const bool exits = assertions == Assertions::Exit && !options_.after_launch;
  const std::size_t report = exits ? reports->claim() : Reports::kTrapping;

  Result<> outcome =
      enqueue(ready, bases_, reports != nullptr ? reports->address(report) : 0, stream_);
  idle_ = outcome && waits;
  if (idle_) outcome = stream_.wait();
  if (reports == nullptr || (outcome && report == Reports::kTrapping)) return outcome;
  return explain(std::move(outcome), reports->collect(report));
}

Result<> Launcher::explain(Result<> outcome, std::uint64_t site) const {
  const std::optional<ir::Node> node = site != 0 ? image_.sites().find(site) : std::nullopt;
  if (!node || !can_fail(*node)) {
    if (site == 0 || !outcome) return outcome;
    return error(Code::Fault, "a check in the kernel has failed");
  }
  Diagnostic failure = failure_of(*node);
  // The simulator carries on after a trap, but a card gives the same error for ever.
  const bool lost = !outcome && !stream_.capture() && !stream_.wait();
  return lost ? with_lost_context(std::move(failure)) : failure;
}

std::optional<RecordedLaunches> Launcher::take_recording() {
  if (!recorded_) return std::nullopt;
  return RecordedLaunches{workspace_.sizes(), *std::move(recorded_)};
}

Result<> Launcher::replay(const RecordedLaunches& recording) {
  for (const std::size_t bytes : recording.blocks) TRY(workspace_.add(bytes));
  for (const ReadyLaunch& ready : recording.launches) TRY(run(ready, /*waits=*/false));
  return {};
}

}  // namespace flatir::runtime
