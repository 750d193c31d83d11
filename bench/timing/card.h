#pragma once

#include <flatir/runtime/device.h>
#include <flatir/support/driver.h>

#include "product.h"

namespace flatir::bench {

/// Where one copy of a call's tensors lies on the card, by the position of each parameter.
using Buffers = std::vector<CUdeviceptr>;

/// A kernel that is ready to time: a compiled candidate, or one of a library's algorithms.
struct Implementation {
  std::string name;
  /// Queues one call on the card's stream.
  std::function<Result<>(const Buffers&)> call;
};

/// Queues some work on the card's stream.
using Queue = std::function<Result<>()>;

/// What the benchmark needs of a GPU. Its context is current.
struct Card {
  const Driver* driver;
  runtime::Device device;
  std::int64_t l2_bytes;
  /// If not, it is given PTX, which its driver assembles.
  bool takes_cubins;
  /// The card, its clocks and the software's versions, which are saved with the results.
  std::map<std::string, std::string> facts;
  CUstream stream;
  /// The seconds that the card takes for the work.
  std::function<Result<double>(const Queue&)> time;
  /// Captures the work in a CUDA graph, and gives what launches that.
  std::function<Result<Queue>(const Queue&)> record;
  /// The bytes that the driver's own copy reads and writes in a second.
  double copy_rate;
  /// The algorithms that the vendor's library proposes for a product, or why it has none.
  std::function<Result<std::vector<Implementation>>(const Product&)> baselines;
};

/// The first GPU, timed by CUDA events, with cuBLASLt as the baseline.
Result<Card> open_card();

/// Device memory, which is freed when the last copy of this is destroyed.
struct Allocation {
  static Result<Allocation> make(const Driver& driver, std::size_t bytes);

  CUdeviceptr address;
  std::shared_ptr<void> owner;
};

/// Sets `baselines`, and adds the library's version to `facts`.
Result<> use_cublas_as_baseline(Card& card);

}  // namespace flatir::bench
