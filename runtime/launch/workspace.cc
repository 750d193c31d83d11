#include <flatir/runtime/launch/workspace.h>

#include <algorithm>
#include <bit>

namespace flatir::runtime {
namespace {

/// Rounds up by at most an eighth, so that a slowly growing size does not allocate at each call.
std::size_t with_headroom(std::size_t bytes) {
  const std::size_t step = std::max<std::size_t>(std::bit_floor(bytes) / 8, 512);
  return (bytes + step - 1) / step * step;
}

Result<Block> allocate(const Driver& driver, std::size_t bytes) {
  Block block{.bytes = bytes};
  TRY(call<&Driver::mem_alloc>(driver, "allocate a tensor", &block.address, bytes));
  return block;
}

/// Removes the smallest block that has room and passes the test.
template <class Test>
std::optional<Block> take_best(std::vector<Block>& blocks, std::size_t bytes, const Test& usable) {
  auto best = blocks.end();
  for (auto block = blocks.begin(); block != blocks.end(); ++block) {
    const bool closer = best == blocks.end() || block->bytes < best->bytes;
    if (block->bytes >= bytes && closer && usable(*block)) best = block;
  }
  if (best == blocks.end()) return std::nullopt;
  const Block taken = *best;
  blocks.erase(best);
  return taken;
}

}  // namespace

Result<> BlockPool::enter(const Capture& capture) {
  const std::scoped_lock lock(mutex_);
  if (std::ranges::count(graphs_, capture.id, &Graph::capture) != 0) return {};
  // The driver's callback may not call CUDA, so it only drops a token that the pool watches.
  using Token = std::shared_ptr<bool>;
  const Token token = std::make_shared<bool>();
  auto* held = new Token(token);
  const CUhostFn drop = [](void* doomed) { delete static_cast<Token*>(doomed); };
  CUuserObject object = nullptr;
  constexpr std::string_view kAction = "tie the module to the graph";
  if (Result<> made = call<&Driver::user_object_create>(driver_, kAction, &object, held, drop, 1U,
                                                        CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
      !made) {
    drop(held);
    return made;
  }
  TRY(call<&Driver::graph_retain_user_object>(driver_, kAction, capture.graph, object, 1U,
                                              CU_GRAPH_USER_OBJECT_MOVE));
  std::erase_if(graphs_,
                [](const Graph& graph) { return graph.alive.expired() && graph.blocks.empty(); });
  graphs_.push_back({capture.id, token});
  return {};
}

std::vector<Block>& BlockPool::blocks_for(const Stream& stream) {
  const std::optional<Capture>& capture = stream.capture();
  if (!capture) return blocks_;
  const auto graph = std::ranges::find(graphs_, capture->id, &Graph::capture);
  // A capture that fails may lose its graph in the middle of a call.
  return (graph != graphs_.end() ? *graph : graphs_.emplace_back(Graph{capture->id})).blocks;
}

Result<Block> BlockPool::take(std::size_t bytes, const Stream& stream) {
  const std::scoped_lock lock(mutex_);
  std::vector<Block>& blocks = blocks_for(stream);
  const auto on_this_stream = [&](const Block& block) { return block.stream == stream.handle(); };
  if (const std::optional<Block> block = take_best(blocks, bytes, on_this_stream)) {
    if (stream.capture()) return *block;
    // Equal handles do not prove that the stream is the same: each thread has its own default
    // stream, and a new stream may reuse an old one's handle.
    const Result<> ordered = call<&Driver::stream_wait_event>(driver_, "reuse a tensor",
                                                              stream.handle(), block->released, 0U);
    if (ordered) return *block;
    blocks.push_back(*block);
    return ordered.error();
  }

  const RelaxedCapture relaxed(driver_);
  if (stream.capture()) {
    // Freeing may synchronise, which would end the capture.
    for (Graph& graph : graphs_) {
      const auto dead = [&](const Block&) { return graph.alive.expired(); };
      if (const std::optional<Block> block = take_best(graph.blocks, bytes, dead)) return *block;
    }
    return allocate(driver_, with_headroom(bytes));
  }
  const auto idle = [&](const Block& block) { return is_idle(block); };
  if (const std::optional<Block> block = take_best(blocks, bytes, idle)) return *block;
  trim();
  Block block = TRY(allocate(driver_, with_headroom(bytes)));
  const Result<> made = call<&Driver::event_create>(driver_, "create an event", &block.released,
                                                    CU_EVENT_DISABLE_TIMING);
  if (made) return block;
  free(block);
  return made.error();
}

void BlockPool::give_back(Block block, const Stream& stream) {
  block.stream = stream.handle();
  // Without the event, there is no way to tell when the block is safe to reuse.
  if (!stream.capture() &&
      driver_.event_record(driver_.context, block.released, block.stream) != CUDA_SUCCESS) {
    return free(block);
  }
  const std::scoped_lock lock(mutex_);
  blocks_for(stream).push_back(block);
}

bool BlockPool::close() {
  for (const Block& block : std::exchange(blocks_, {})) {
    driver_.event_synchronize(driver_.context, block.released);
    free(block);
  }
  trim();
  return !graphs_.empty();
}

bool BlockPool::is_idle(const Block& block) const {
  return driver_.event_query(driver_.context, block.released) == CUDA_SUCCESS;
}

void BlockPool::trim() {
  std::erase_if(blocks_, [&](const Block& block) {
    if (!is_idle(block)) return false;
    free(block);
    return true;
  });
  graphs_.remove_if([&](const Graph& graph) {
    if (!graph.alive.expired()) return false;
    for (const Block& block : graph.blocks) free(block);
    return true;
  });
}

void BlockPool::free(const Block& block) const {
  driver_.mem_free(driver_.context, block.address);
  if (block.released != nullptr) driver_.event_destroy(driver_.context, block.released);
}

Workspace::~Workspace() {
  for (const Slot& slot : slots_) give_back(slot.block);
}

Result<Block> Workspace::take(std::size_t bytes) const {
  return pool_ != nullptr ? pool_->take(bytes, stream_) : allocate(stream_.driver(), bytes);
}

void Workspace::give_back(const Block& block) const {
  if (pool_ != nullptr) return pool_->give_back(block, stream_);
  stream_.driver().mem_free(stream_.driver().context, block.address);
}

Result<> Workspace::add(std::size_t bytes) {
  const Block block = TRY(take(bytes));
  slots_.push_back({block, bytes});
  return {};
}

Result<std::size_t> Workspace::assign(std::weak_ptr<void> owner, std::size_t bytes) {
  // Reuse a block whose owner is gone, or a host loop that allocates would take one for each
  // iteration.
  const auto vacant = [&](const Slot& slot) {
    return slot.owner.expired() && (pool_ == nullptr || slot.block.bytes >= bytes);
  };
  const std::size_t number = std::ranges::find_if(slots_, vacant) - slots_.begin();
  if (number == slots_.size()) {
    TRY(add(bytes));
  } else if (pool_ == nullptr) {
    give_back(std::exchange(slots_[number].block, TRY(take(bytes))));
  }
  slots_[number].bytes = std::max(slots_[number].bytes, bytes);
  slots_[number].owner = std::move(owner);
  return number;
}

std::vector<std::size_t> Workspace::sizes() const {
  std::vector<std::size_t> sizes(slots_.size());
  std::ranges::transform(slots_, sizes.begin(), &Slot::bytes);
  return sizes;
}

}  // namespace flatir::runtime
