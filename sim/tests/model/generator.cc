#include <flatir/sim/tests/model/generator.h>

#include <algorithm>
#include <utility>

// A statement waits only for statements that were generated before it, so no program can hang.
namespace flatir::sim::model {
namespace {

using enum Semantics;
using enum Statement::Type;

/// No turn starts after this many statements. Unique values last for 127.
constexpr std::size_t kEnoughStatements = 24;
constexpr u32 kLastBarrier = 15;

Shape random_shape(Dice& dice) {
  Shape shape;
  const bool has_whole_warps = dice.percent(8);
  do {
    shape = {dice.one_of({1U, 1U, 2U, 2U, 3U}), 1 + dice.below(2), 1 + dice.below(2)};
  } while (shape.warps() > (has_whole_warps ? 3 : 8));
  shape.lanes = has_whole_warps ? kAllLanes : 0;
  for (u32 count = 2 + dice.below(3); count > 0; --count)
    shape.lanes |= lane_bit(dice.below(kLanes));
  return shape;
}

/// A party is some lanes of one warp that act together.
class Generator {
 public:
  explicit Generator(Dice& dice)
      : dice_(dice),
        shape_(random_shape(dice)),
        allows_peers_(dice.percent(50)),
        mixes_sizes_(dice.percent(20)),
        noise_percent_(dice.one_of({0U, 0U, 10U, 30U})) {}

  Program generate() && {
    if (dice_.percent(15)) {
      free_for_all();
    } else {
      take_turns();
      if (dice_.percent(30)) take_turns();
    }
    reorder();
    return {shape_, std::move(variables_), std::move(statements_)};
  }

 private:
  // Whole programs.

  /// Each turn belongs to one party, or to two that only read.
  void take_turns() {
    const Group region = random_region();
    const u32 data = declare_data(region);
    std::vector<Group> holders;
    for (u32 turn = 0, turns = 2 + dice_.below(3); turn < turns; ++turn) {
      if (statements_.size() > kEnoughStatements) break;
      std::vector<Group> next{party_in(region)};
      if (holders.size() < 2 && dice_.percent(25)) next.push_back(party_in(region));
      for (const Group to : next) {
        for (const Group from : holders) hand_over(from, to);
        // A party that leaves the data alone still has to pass on what it has learnt.
        if (turn > 0 && turn + 1 < turns && dice_.percent(40)) continue;
        use(data, to, next.size() == 1 && dice_.percent(turn == 0 ? 80 : 55));
      }
      holders = next;
    }
  }

  void free_for_all() {
    const Group region = random_region();
    declare_data(region);
    declare_data(region);
    for (u32 count = 4 + dice_.below(12); count > 0; --count) {
      const Group party = party_in(region);
      if (dice_.percent(12)) {
        hand_over(party, party_in(region));
      } else {
        add_random(party);
      }
      if (statements_.size() > kEnoughStatements) break;
    }
  }

  /// Moves statements past those of other threads, so that a wait may come before its signal.
  void reorder() {
    if (statements_.size() < 2 || dice_.percent(50)) return;
    for (std::size_t tries = 8 * statements_.size(); tries > 0; --tries) {
      const u32 at = dice_.below(statements_.size() - 1);
      if (!statements_[at].threads.meets(statements_[at + 1].threads))
        std::swap(statements_[at], statements_[at + 1]);
    }
  }

  // Ways to order one party before another.

  void hand_over(Group from, Group to) {
    const Scope scope = scope_of(from, to);
    if (from.warps == to.warps && dice_.percent(55)) {
      const LaneMask others = dice_.percent(30) ? dice_.some_of(shape_.lanes) : 0;
      warp_barrier(from.with_lanes(from.lanes | to.lanes | others));
    } else if (scope == Scope::Cta && dice_.percent(25)) {
      block_barrier(from, to);
    } else if (scope <= Scope::Cluster && dice_.percent(25)) {
      cluster_barrier(from, scope);
    } else if (dice_.percent(8)) {
      fence_pair(from, to, scope);
    } else {
      pass_flag(from, to, scope);
    }
  }

  void warp_barrier(Group lanes) {
    if (lanes.lanes != lanes.leader().lanes) add({WarpSync, lanes});
  }

  void block_barrier(Group from, Group to) {
    if (from.warps == to.warps || barriers_ == kLastBarrier || dice_.percent(60))
      return add({BlockSync, shape_.block(shape_.first_of(from).block)});
    ++barriers_;
    add({.type = BlockArrive, .threads = from.with_lanes(shape_.lanes), .barrier = barriers_});
    add({.type = BlockSync, .threads = to.with_lanes(shape_.lanes), .barrier = barriers_});
  }

  void cluster_barrier(Group from, Scope scope) {
    const Group cluster = shape_.cluster(shape_.first_of(from).cluster);
    const bool is_fenced = dice_.percent(40);
    if (is_fenced) fence(from, Release, scope);
    add({ClusterArrive, cluster, is_fenced ? Relaxed : Release});
    add({ClusterWait, cluster});
  }

  /// Only the order in which the two fences happen to run orders the parties.
  void fence_pair(Group from, Group to, Scope scope) {
    add({Fence, from, Sc, at_least(scope)});
    add({Fence, to, Sc, at_least(scope)});
  }

  void pass_flag(Group from, Group to, Scope scope) {
    const Group sender = dice_.percent(70) ? from.leader() : from;
    const Group receiver = dice_.percent(50) ? to.leader() : to;
    const Place flag{declare({.block = random_home({from.warps | to.warps, shape_.lanes})})};
    if (sender.lanes != from.lanes) warp_barrier(from);
    release(sender, flag, scope);
    if (dice_.percent(25)) relay(flag, receiver);
    acquire(receiver, flag, scope);
    if (receiver.lanes != to.lanes) warp_barrier(to);
    // Having observed a write is enough to be ordered after it.
    if (dice_.percent(12)) add({dice_.one_of({Load, Store}), to.leader(), Weak, scope, flag});
  }

  /// One of the three release patterns. Lanes that signal together have to keep each other's write
  /// in the chain, which a store would not.
  void release(Group sender, Place flag, Scope scope) {
    const auto write = [&](Semantics semantics) {
      const Statement::Type type = sender.lanes == sender.leader().lanes
                                       ? dice_.one_of({Store, Store, Atom, Red})
                                       : dice_.one_of({Atom, Red});
      if (type == Atom && semantics == Release && dice_.percent(40)) semantics = AcqRel;
      add({type, sender, semantics, at_least(scope), flag, operand_for(type)});
    };
    switch (dice_.below(3)) {
      case 0: return write(Release);
      case 1: write(Release); return write(Relaxed);
      default: fence(sender, Release, scope); return write(Relaxed);
    }
  }

  /// One of the three acquire patterns.
  void acquire(Group receiver, Place flag, Scope scope) {
    const auto read = [&](Semantics semantics, bool polls) {
      const Statement::Type type =
          receiver.lanes == kAllLanes ? Load : dice_.one_of({Load, Load, Atom});
      if (type == Atom && semantics == Acquire && dice_.percent(40)) semantics = AcqRel;
      add({type, receiver, semantics, at_least(scope), flag, Operand::Zero, polls});
    };
    switch (dice_.below(3)) {
      case 0: return read(Acquire, true);
      case 1: read(Relaxed, true); return read(Acquire, false);
      default: read(Relaxed, true); return fence(receiver, Acquire, scope);
    }
  }

  /// A third thread writes to a flag after it is set, and before the receiver looks at it.
  void relay(Place flag, Group receiver) {
    const Group third = dice_.thread_of(reach_of(flag.variable));
    const Place done{declare({})};
    const Statement::Type type = dice_.one_of({Atom, Atom, Red, Red, Store});
    add({.type = Load, .threads = third, .semantics = Relaxed, .place = flag, .polls = true});
    add({type, third, Relaxed, dice_.percent(70) ? Scope::Gpu : at_least(Scope::Cta), flag,
         operand_for(type)});
    add({.type = Store, .threads = third, .semantics = Relaxed, .place = done});
    add({.type = Load, .threads = receiver, .semantics = Relaxed, .place = done, .polls = true});
  }

  // Single statements.

  void fence(Group threads, Semantics needed, Scope scope) {
    add({Fence, threads, dice_.one_of({needed, AcqRel, Sc}), at_least(scope)});
  }

  /// An access by a party whose lanes do not race with each other.
  void use(u32 variable, Group party, bool writes) {
    if (writes && !variables_[variable].is_array) party = dice_.thread_of(party);
    const Statement::Type type = writes ? Store : Load;
    if (dice_.percent(75)) return add({type, party, Weak, Scope::Sys, place_in(variable, type)});
    add(strong_access(writes ? dice_.one_of({Store, Atom, Red}) : Load, party, variable));
  }

  Statement strong_access(Statement::Type type, Group party, u32 variable) {
    Semantics semantics = dice_.one_of({Relaxed, type == Load ? Acquire : Release});
    if (type == Atom) semantics = dice_.one_of({Relaxed, Acquire, Release, AcqRel});
    return {
        type, party, semantics, at_least(Scope::Cta), place_in(variable, type), operand_for(type)};
  }

  /// Anything that the party can do by itself.
  void add_random(Group party) {
    const u32 variable = dice_.below(variables_.size());
    const Statement::Type type =
        dice_.one_of({Load, Load, Store, Store, Atom, Red, Fence, Fence, WarpSync, Shuffle});
    if (type == Fence) return fence(party, dice_.one_of({Acquire, Release}), Scope::Cta);
    if (type == WarpSync || type == Shuffle)
      return add({type, party.with_lanes(party.lanes | dice_.some_of(shape_.lanes))});
    if (!reach_of(variable).meets(party)) return;
    Statement access = strong_access(type, party, variable);
    if ((type == Load || type == Store) && dice_.percent(30)) access.semantics = Weak;
    add(access);
  }

  void add(Statement statement) {
    statement.spelling = {.is_terse = dice_.percent(50),
                          .branches = dice_.percent(50),
                          .is_generic = dice_.percent(20),
                          .apart = dice_.percent(30) ? dice_.some_of(kAllLanes) : 0};
    statements_.push_back(statement);
    if (statements_.size() > 2 * kEnoughStatements || !dice_.percent(noise_percent_)) return;
    add_random(party_in(dice_.percent(50) ? statement.threads : shape_.grid()));
  }

  // Threads, memory and qualifiers.

  /// The threads that share some data.
  Group random_region() {
    const Thread member = shape_.first_of(dice_.thread_of(shape_.grid()));
    return dice_.one_of({shape_.warp(member.warp), shape_.block(member.block),
                         shape_.cluster(member.cluster), shape_.cluster(member.cluster),
                         shape_.grid(), shape_.grid(), shape_.grid()});
  }

  Group party_in(Group region) {
    const Group thread = dice_.thread_of(region);
    if (dice_.percent(shape_.lanes == kAllLanes ? 60 : 15)) return thread.with_lanes(region.lanes);
    return thread.with_lanes(thread.lanes | (dice_.percent(25) ? dice_.some_of(region.lanes) : 0));
  }

  /// The narrowest scope that holds all the warps of both groups.
  [[nodiscard]] Scope scope_of(Group a, Group b) const {
    Scope scope = Scope::Cta;
    for (const u32 warp : Each(a.warps | b.warps))
      scope = std::max(scope, common_scope(shape_.first_of(a), shape_.thread(warp, 0)));
    return scope;
  }

  /// Often just enough, so that one step less is too little.
  Scope at_least(Scope scope) {
    if (dice_.percent(50)) return scope;
    return std::max(scope, dice_.one_of({Scope::Cluster, Scope::Gpu, Scope::Sys, Scope::Sys}));
  }

  /// The block of a variable that all the users can reach, or `std::nullopt` for global memory.
  std::optional<u32> random_home(Group users) {
    if (scope_of(users, users) > (allows_peers_ ? Scope::Cluster : Scope::Cta) || dice_.percent(50))
      return std::nullopt;
    return shape_.first_of(dice_.thread_of(users)).block;
  }

  /// The threads that may access a variable.
  [[nodiscard]] Group reach_of(u32 variable) const {
    const std::optional<u32> block = variables_[variable].block;
    if (!block) return shape_.grid();
    return allows_peers_ ? shape_.cluster(*block / shape_.cluster_blocks) : shape_.block(*block);
  }

  u32 declare(const Variable& variable) {
    variables_.push_back(variable);
    return static_cast<u32>(variables_.size() - 1);
  }

  u32 declare_data(Group users) {
    return declare({.block = random_home(users),
                    .element_bytes = dice_.one_of({4U, mixes_sizes_ ? 8U : 4U, 8U}),
                    .is_array = dice_.percent(shape_.lanes == kAllLanes ? 75 : 10)});
  }

  Place place_in(u32 variable, Statement::Type type) {
    const u32 whole = variables_[variable].element_bytes;
    const u32 least = type == Load || type == Store ? 2 : 4;
    const u32 bytes = mixes_sizes_ ? dice_.one_of({least, 4U, whole}) : whole;
    const u32 offset = dice_.below(whole / bytes) * bytes;
    return {variable, offset, bytes, shape_.lanes == kAllLanes ? dice_.one_of({0U, 1U, 21U}) : 0};
  }

  Operand operand_for(Statement::Type type) {
    return type == Red || (type == Atom && dice_.percent(50)) ? Operand::Mark : Operand::Unique;
  }

  Dice& dice_;
  Shape shape_;
  bool allows_peers_;
  bool mixes_sizes_;
  /// The chance that a random statement follows each statement.
  u32 noise_percent_;

  std::vector<Variable> variables_;
  std::vector<Statement> statements_;
  u32 barriers_ = 0;
};

}  // namespace

Program generate(Dice& dice) { return Generator(dice).generate(); }

}  // namespace flatir::sim::model
