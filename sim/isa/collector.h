#pragma once

#include <flatir/sim/isa/tcgen05.h>

#include <memory>
#include <vector>

// The tensor core may keep an operand of `tcgen05.mma` for later ones, or read it again as it
// likes. A program is right only if that makes no difference.
namespace flatir::sim {

/// What a collector buffer was filled with.
struct Collected {
  /// The descriptor, or the address in tensor memory.
  u64 source = 0;
  u32 rows = 0;
  bool mn_major = false;
  Site fill;
  /// What each block read, once the filling product has been performed.
  std::vector<std::vector<OperandRow>> contents;
};

/// An issued product's part in the life of a buffer.
struct CollectorAccess {
  std::shared_ptr<Collected> collected;
  bool fills = false;
  Site site;

  /// Notes the operand that the product has read for its block number `index`, or compares it.
  void see(Cluster& cluster, std::size_t index, std::span<const OperandRow> rows) const;
};

/// The modifier `.collector::buffer::op`.
struct CollectorUsage {
  enum class Operation : u8 { Fill, Use, LastUse, Discard };

  /// An index into `TensorMemory::collectors`.
  u32 buffer = 0;
  Operation operation = Operation::Discard;

  static CollectorUsage decode(Decoder& d, bool weight_stationary);

  /// Faults the cluster and gives nothing if the buffer is used, and does not hold this operand.
  [[nodiscard]] std::optional<CollectorAccess> issue(const Warp& warp, Block& block,
                                                     Collected operand) const;
};

}  // namespace flatir::sim
