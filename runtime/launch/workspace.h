#pragma once

// Internal: device memory for the tensors that host functions allocate for their kernels.

#include <flatir/runtime/driver/stream.h>

#include <list>
#include <memory>
#include <mutex>

namespace flatir::runtime {

struct Block {
  CUdeviceptr address = 0;
  std::size_t bytes = 0;
  /// The stream that used it last.
  CUstream stream = nullptr;
  /// Marks the end of that use. A graph's block has none.
  CUevent released = nullptr;
};

/// The blocks that one module keeps between calls, for any number of threads. A call takes the
/// blocks that it needs, and gives them back once its launches are queued, not once they have run.
class BlockPool {
 public:
  explicit BlockPool(const Driver& driver) : driver_(driver) {}

  /// Notes that the graph being captured uses the module, for as long as the graph lives.
  Result<> enter(const Capture& capture);

  /// A block that is safe to use in what is queued on the stream from now on.
  Result<Block> take(std::size_t bytes, const Stream& stream);
  void give_back(Block block, const Stream& stream);

  /// Frees every block that no graph holds, once its work has ended. Returns whether any graph is
  /// still alive.
  bool close();

 private:
  /// A graph may run at any time and on any stream, so it shares its blocks with nothing.
  struct Graph {
    cuuint64_t capture;
    /// Expires when the driver has destroyed the graph and all that was instantiated from it.
    std::weak_ptr<void> alive;
    std::vector<Block> blocks;
  };

  std::vector<Block>& blocks_for(const Stream& stream);
  [[nodiscard]] bool is_idle(const Block& block) const;
  /// Frees the blocks that are idle, and those of dead graphs.
  void trim();
  void free(const Block& block) const;

  const Driver& driver_;
  std::mutex mutex_;
  std::vector<Block> blocks_;
  std::list<Graph> graphs_;
};

/// The blocks of one call, by number.
class Workspace {
 public:
  /// With no pool, each block is new and has just the size that is asked for.
  Workspace(BlockPool* pool, const Stream& stream) : pool_(pool), stream_(stream) {}
  Workspace(const Workspace&) = delete;
  Workspace& operator=(const Workspace&) = delete;
  ~Workspace();

  /// Takes the next block.
  Result<> add(std::size_t bytes);
  /// Returns the number of a block, which stays reserved for as long as `owner` lives.
  Result<std::size_t> assign(std::weak_ptr<void> owner, std::size_t bytes);

  [[nodiscard]] CUdeviceptr address(std::size_t number) const {
    return slots_[number].block.address;
  }
  /// What to `add` in order to have the same blocks again.
  [[nodiscard]] std::vector<std::size_t> sizes() const;

 private:
  struct Slot {
    Block block;
    std::size_t bytes;
    std::weak_ptr<void> owner;
  };

  [[nodiscard]] Result<Block> take(std::size_t bytes) const;
  void give_back(const Block& block) const;

  BlockPool* pool_;
  const Stream& stream_;
  std::vector<Slot> slots_;
};

}  // namespace flatir::runtime
