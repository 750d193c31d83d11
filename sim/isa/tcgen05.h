#pragma once

#include <flatir/sim/check/checker.h>
#include <flatir/sim/isa/matrix.h>
#include <flatir/sim/isa/tensor_memory.h>
#include <flatir/sim/machine/cluster.h>

#include <optional>
#include <span>

// What the tcgen05 instructions that read shared memory have in common.
namespace flatir::sim {

/// A `.kind` of `tcgen05.mma`.
struct MmaKind {
  std::string_view name;
  /// By the code that an instruction descriptor has for a type.
  std::array<std::optional<Element>, 8> elements;
  /// How many scale factors a row has when each covers 32 elements, or 0 without block scaling.
  u32 scales_of_32 = 0;
};

/// What the opcode of a `tcgen05.mma` says.
struct MmaOpcode {
  const MmaKind* kind = nullptr;
  u32 blocks = 1;
  bool weight_stationary = false;
  u32 scales = 0;

  static MmaOpcode decode(Decoder& d);
};

/// What its instruction descriptor adds.
struct InstructionDescriptor {
  Product product;
  u32 m = 0;
  u32 n = 0;
  bool a_mn_major = false;
  bool b_mn_major = false;
  /// The byte of a word of tensor memory at which the scale factors start.
  u32 a_scale_byte = 0;
  u32 b_scale_byte = 0;

  /// Faults the cluster and gives nothing if the descriptor does not fit the opcode.
  static std::optional<InstructionDescriptor> from(const Warp& warp, const MmaOpcode& opcode,
                                                   u32 bits);
};

/// The matrix behind a shared-memory descriptor. Faults the cluster and gives nothing if there is
/// none.
std::optional<SharedMatrix> described_matrix(Warp& warp, u64 descriptor, const MatrixShape& shape);

/// The warp's block, or its pair. Faults the cluster and is empty if there is no pair.
std::span<Block> blocks_of_group(const Warp& warp, u32 blocks);

/// `locate_tensor` in each of the blocks.
std::optional<TensorPlace> locate_tensor(Warp& warp, std::span<const Block> blocks, u32 address,
                                         u32 columns);

/// Makes the warp's next product or copy wait for those that other warps have fenced.
void follow_fenced_work(Warp& warp);

/// Queues a product or a copy. A warp's are performed in order, and `tcgen05.commit` tracks both.
template <class Issued>
void issue_to_pipeline(Warp& warp, Issued issued) {
  follow_fenced_work(warp);
  Queue& queue = warp.queue(Work::TensorMma);
  if (warp.checker != nullptr) issued.check(warp, queue.issued() + 1);
  queue.push(std::move(issued));
}

/// Emits an instruction that each thread issues as a whole, as its warp's only active lane.
template <class Issue>
void emit_for_each_thread(Decoder& d, Issue issue) {
  d.emit([issue = std::move(issue)](Warp& warp) {
    for (const u32 lane : Each(warp.active)) {
      warp.active = lane_bit(lane);
      if (issue(warp) == Step::Fault) return Step::Fault;
    }
    return Step::Next;
  });
}

void decode_tensor_multiply(Decoder& d);
void decode_tensor_copy(Decoder& d);

}  // namespace flatir::sim
