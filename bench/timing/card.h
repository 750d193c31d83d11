#pragma once

#include <flatir/runtime/device.h>
#include <flatir/support/driver.h>

#include "candidate.h"

namespace flatir::bench {

/// Where one copy of A, B and D lies on the card.
struct Buffers {
  CUdeviceptr a;
  CUdeviceptr b;
  CUdeviceptr d;
};

/// Queues one product on the default stream.
using Gemm = std::function<Result<>(const Buffers&)>;

/// A GEMM that is ready to time: a compiled candidate, or one of the baseline library's algorithms.
struct Implementation {
  std::string name;
  Gemm gemm;
};

/// What the benchmark needs of a GPU. Its context is current.
struct Card {
  const Driver* driver;
  runtime::Device device;
  std::int64_t l2_bytes;
  /// If not, it is given PTX, which its driver assembles.
  bool takes_cubins;
  /// The card, its clocks and the software's versions, which are saved with the results.
  std::map<std::string, std::string> facts;
  /// The seconds that the card takes for what the function queues.
  std::function<Result<double>(const std::function<Result<>()>&)> time;
  /// The algorithms that the vendor's library proposes for a problem.
  std::function<Result<std::vector<Implementation>>(Shape, ir::DType)> baselines;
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
