#pragma once

#include <flatir/sim/tests/model/program.h>

#include <map>
#include <string>

namespace flatir::sim::model {

/// The distance between variables, in global and in shared memory.
inline constexpr u32 kVariableBytes = kLanes * 8;

/// A program as PTX. The kernel takes the address of the global variables, and that of an array
/// `u64 results[statement][warp][lane]`, which receives what each statement has read.
struct Listing {
  std::string ptx;
  /// By line, the statement that an instruction carries out. Other lines only serve these.
  std::map<u32, Statement> statements;
};

[[nodiscard]] Listing list(const Program& program);

}  // namespace flatir::sim::model
