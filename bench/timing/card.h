#pragma once

#include <flatir/runtime/device.h>
#include <flatir/support/driver.h>

#include "entrant.h"

namespace flatir::bench {

/// Where one copy of A, B and D lies on the card.
struct Buffers {
  CUdeviceptr a;
  CUdeviceptr b;
  CUdeviceptr d;
};

/// Queues one product on the default stream.
using Gemm = std::function<Result<>(const Buffers&)>;

/// One way to compute a problem.
struct Candidate {
  std::string name;
  Gemm gemm;
};

/// All that a race needs of a GPU, whose context is current.
struct Card {
  const Driver* driver;
  runtime::Device device;
  std::int64_t l2_bytes;
  /// Or else it assembles PTX itself.
  bool takes_cubins;
  /// The card, its clocks and the software's versions, for the record.
  std::map<std::string, std::string> facts;
  /// The seconds that the card takes for what the function queues.
  std::function<Result<double>(const std::function<Result<>()>&)> time;
  /// The rival's best guesses for a problem.
  std::function<Result<std::vector<Candidate>>(Shape, ir::DType)> rivals;
};

/// The first GPU, timed by CUDA events, with cuBLASLt as the rival.
Result<Card> open_card();

/// Freed with the last copy.
struct Allocation {
  static Result<Allocation> make(const Driver& driver, std::size_t bytes);

  CUdeviceptr address;
  std::shared_ptr<void> owner;
};

/// Sets `rivals`, and adds the library's version to `facts`.
Result<> enter_cublas(Card& card);

}  // namespace flatir::bench
