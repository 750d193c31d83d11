#include <flatir/sim/tests/model/weakening.h>

#include <algorithm>

namespace flatir::sim::model {
namespace {

using Position = std::vector<Statement>::iterator;

// Each of these changes the program at one statement, or returns false if it does not apply there.

bool narrow_scope(Program&, Position at, Dice&) {
  if (!at->is_access() && at->type != Statement::Fence) return false;
  if (at->semantics == Semantics::Weak || at->scope == Scope::Cta) return false;
  // No thread here is outside `.gpu`.
  at->scope = at->scope == Scope::Cluster ? Scope::Cta : Scope::Cluster;
  return true;
}

bool relax(Program&, Position at, Dice& dice) {
  using enum Semantics;
  const bool is_fence = at->type == Statement::Fence;
  switch (at->semantics) {
    case Sc: at->semantics = AcqRel; return true;
    case AcqRel: at->semantics = dice.one_of({Acquire, Release}); return true;
    case Acquire: at->semantics = is_fence ? Release : Relaxed; return true;
    case Release: at->semantics = is_fence ? Acquire : Relaxed; return true;
    case Relaxed:
      if (at->polls || (at->type != Statement::Load && at->type != Statement::Store)) return false;
      at->semantics = Weak;
      return true;
    case Weak: return false;
  }
  return false;
}

bool is_whole_block_barrier(const Statement& statement) {
  return statement.type == Statement::BlockSync && statement.barrier == 0;
}

bool leave_out(Program& program, Position at, Dice&) {
  if (at->type != Statement::Fence && at->type != Statement::WarpSync &&
      !is_whole_block_barrier(*at))
    return false;
  program.statements.erase(at);
  return true;
}

bool shuffle_instead(Program&, Position at, Dice&) {
  if (at->type != Statement::WarpSync) return false;
  at->type = Statement::Shuffle;
  return true;
}

bool leave_out_lane(Program&, Position at, Dice& dice) {
  if (at->type != Statement::WarpSync && at->type != Statement::Fence) return false;
  if (at->threads.lanes == at->threads.leader().lanes) return false;
  at->threads.lanes ^= dice.bit_of(at->threads.lanes);
  return true;
}

/// Hands the read of an acquire pattern to a `red`. The wait goes, since a `red` returns nothing.
bool reduce_instead(Program&, Position at, Dice&) {
  if (!at->polls || at->semantics != Semantics::Relaxed) return false;
  at->type = Statement::Red;
  at->operand = Operand::Mark;
  at->polls = false;
  return true;
}

/// Makes a thread exit instead of arriving, if it has nothing but barriers left to do.
bool exit_instead(Program& program, Position at, Dice& dice) {
  if (!is_whole_block_barrier(*at) && at->type != Statement::ClusterArrive) return false;
  const Group thread = dice.thread_of(at->threads);
  const auto can_skip = [&](const Statement& later) {
    return !later.threads.meets(thread) || is_whole_block_barrier(later) ||
           later.type == Statement::ClusterArrive || later.type == Statement::ClusterWait;
  };
  if (program.uses_peers() || !std::all_of(at, program.statements.end(), can_skip)) return false;
  program.statements.insert(at, {Statement::Exit, thread});
  return true;
}

}  // namespace

Program weaken(Program program, Dice& dice) {
  constexpr u32 kTries = 200;
  for (u32 tries = 0; tries < kTries && !program.statements.empty(); ++tries) {
    const auto at = program.statements.begin() + dice.below(program.statements.size());
    const auto change =
        dice.one_of({narrow_scope, narrow_scope, relax, relax, leave_out, shuffle_instead,
                     leave_out_lane, reduce_instead, exit_instead});
    if (change(program, at, dice)) break;
  }
  return program;
}

}  // namespace flatir::sim::model
