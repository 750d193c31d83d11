#include <flatir/sim/check/checker.h>
#include <flatir/sim/machine/cluster.h>

#include <algorithm>

namespace flatir::sim {

void Warp::write_some(Reg reg, const Row& value) {
  const Row chosen = predicate_of(active);
  Row merged = *(*this)[reg];
  for (u32 lane = 0; lane < kLanes; ++lane)
    merged[lane] ^= (merged[lane] ^ value[lane]) & chosen[lane];
  *(*this)[reg] = merged;
}

bool Warp::is_uniform(Reg reg) const {
  for (u32 word = 0; word < reg.rows; ++word) {
    const Row& row = *(*this)[reg.word(word)];
    if (std::equal(row.begin() + 1, row.end(), row.begin())) continue;
    for (const u32 lane : Each(active)) {
      if (row[lane] != row[first_lane(active)]) return false;
    }
  }
  return true;
}

Step Warp::branch(LaneMask lanes, u32 target) {
  strands.push_back({target, lanes});
  present &= ~lanes;
  return Step::Split;
}

Step Warp::exit() {
  if (checker != nullptr) checker->exit(*this);
  live &= ~active;
  present &= ~active;
  if (live == 0) --block->live_warps;
  cluster->signal();
  return Step::Split;
}

Step Warp::park(LaneMask lanes) {
  strands.push_back({pc, lanes, cluster->events});
  present &= ~lanes;
  return Step::Split;
}

bool Warp::is_being_questioned() const { return cluster->stuck != nullptr; }

void Warp::answer(LaneMask lanes, std::string why, std::optional<u64> address) const {
  cluster->stuck->push_back({site(first_lane(lanes), address), std::move(why)});
}

Step Warp::await_lanes(LaneMask held, LaneMask missing) {
  return hold(held, [&] {
    return fmt::format("waits for lanes {:#010x} to reach this {}", missing, instruction().opcode);
  });
}

Step Warp::await_all_lanes() {
  if (live == kAllLanes) return await_lanes(active, ~active);
  return fail(Kind::Misuse, "{} needs a whole warp, but lanes {:#010x} have exited or do not exist",
              instruction().opcode, ~live);
}

void Warp::poll(u64 digest) {
  digest = digest * 31 + pc + 1;
  polled = true;
  if (std::ranges::find(polls, digest) != polls.end()) {
    spinning = yields = true;
  } else {
    std::shift_right(polls.begin(), polls.end(), 1);
    polls[0] = digest;
  }
}

void Warp::note_draw() {
  // Lanes that poll give way to the rest of their warp. Doing so at each draw would keep lanes
  // apart that are about to meet.
  constexpr u32 kDrawsInTurn = 64;
  yields = true;
  polled = spinning || ++draws % kDrawsInTurn == 0;
}

void Warp::promise(const std::vector<Reg>& results, Work work, Ticket ticket) {
  producers.resize(kernel->variable_rows);
  tracks_registers = true;
  for (const Reg reg : results) producers[reg.row] = {work, ticket, pc};
}

void Warp::settle_operands() {
  const Instruction& user = instruction();
  Producer moved;
  for (const RegisterUse& source : user.reads) {
    const Reg reg = source.reg;
    for (u32 word = 0; reg.row >= 0 && word < reg.rows; ++word) {
      const Producer& producer = producers[reg.word(word).row];
      if (user.is_move && producer.ticket >= moved.ticket) moved = producer;
      if (producer.ticket <= queue(producer.work).awaited()) continue;
      queue(producer.work).perform_through(producer.ticket);
      if (checker != nullptr && !user.is_move) checker->used_early(*this, producer);
    }
  }
  // Compilers copy results before the wait, so a move makes its destination pending instead of
  // being reported.
  if (!user.is_move) moved.written_after = wgmma_fences + 1;
  for (const RegisterUse& result : user.writes) {
    for (u32 word = 0; word < result.reg.rows; ++word) {
      Producer& producer = producers[result.reg.word(word).row];
      queue(producer.work).perform_through(producer.ticket);
      // Replacing a load's result is a register dependency too.
      if (checker != nullptr && producer.work == Work::TensorLoad &&
          producer.ticket > queue(producer.work).awaited())
        checker->used_early(*this, producer);
      producer = moved;
    }
  }
}

void Warp::finish_wait(Work work, const std::vector<Queue::Group>& reached) {
  for (const auto [lanes, ticket] : reached) {
    if (checker != nullptr) checker->order.complete(*this, lanes, work, ticket);
  }
  const auto is_idle = [&](Work kind) { return queue(kind).awaited() == queue(kind).issued(); };
  const bool checks_fences = checker != nullptr && kernel->uses_wgmma;
  if (is_idle(Work::Wgmma) && is_idle(Work::TensorLoad) && !checks_fences) tracks_registers = false;
}

Site Warp::site(u32 lane, std::optional<u64> address) const {
  return {cluster->index, index_in_cluster, lane, pc, address};
}

Step Warp::fail(Kind kind, const Site& where, std::string message) const {
  cluster->report.fail(kind, std::move(message), {{where}});
  return Step::Fault;
}

void Warp::report(Rule rule, const Site& where, std::string_view message) const {
  cluster->report.add(rule, where.pc, where.pc,
                      [&] { return Report::Account{std::string(message), {{where}}}; });
}

}  // namespace flatir::sim
