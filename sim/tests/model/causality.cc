#include <flatir/sim/tests/model/causality.h>
#include <flatir/sim/tests/model/relation.h>

#include <algorithm>

// There is one function for each definition in the manual. Where its text allows two readings, a
// comment gives the one taken. All operations use the generic proxy.
namespace flatir::sim::model {
namespace {

using enum Operation::Type;

/// The pairs that satisfy a condition, of which the first ran no later than the second. No relation
/// of the model points backwards in a sequentially consistent execution.
template <class Condition>
Relation pairs(const Execution& execution, Condition holds) {
  Relation relation(execution.size());
  for (std::size_t first = 0; first < execution.size(); ++first) {
    for (std::size_t second = first; second < execution.size(); ++second) {
      if (holds(execution[first], execution[second])) relation.add(first, second);
    }
  }
  return relation;
}

bool is_same(const Operation& a, const Operation& b) { return &a == &b; }

bool in_program_order(const Operation& a, const Operation& b) {
  return a.thread == b.thread && &a < &b;
}

bool are_morally_strong(const Operation& a, const Operation& b) {
  if (a.is_access() && b.is_access() && a.location != b.location) return false;
  if (a.thread == b.thread) return true;
  return a.is_strong() && b.is_strong() &&
         std::min(a.scope, b.scope) >= common_scope(a.thread, b.thread);
}

bool conflict(const Operation& a, const Operation& b) {
  return a.is_access() && b.is_access() && (a.writes() || b.writes()) &&
         a.location.overlaps(b.location);
}

bool meet_at_barrier(const Operation& a, const Operation& b) {
  return a.type == Arrive && b.type == Wait && a.location == b.location;
}

/// `barrier.cluster.arrive.relaxed` counts as a relaxed write, which every wait of its phase reads.
bool is_relaxed_arrival(const Operation& a) { return a.type == Arrive && !a.releases(); }

/// A read takes the value of the latest write to any of its bytes. If that write covers only some
/// of them, the two are not morally strong, and so the read observes nothing.
Relation reads_from(const Execution& execution) {
  Relation relation = pairs(execution, [](const Operation& a, const Operation& b) {
    return is_relaxed_arrival(a) && meet_at_barrier(a, b);
  });
  for (std::size_t read = 0; read < execution.size(); ++read) {
    if (!execution[read].reads()) continue;
    for (std::size_t write = read; write-- > 0;) {
      if (!execution[write].writes() || !conflict(execution[write], execution[read])) continue;
      relation.add(write, read);
      break;
    }
  }
  return relation;
}

/// From the first operation of each release pattern to its write.
Relation release_patterns(const Execution& execution) {
  return pairs(execution, [](const Operation& first, const Operation& write) {
    if (!first.releases()) return false;
    if (!(write.writes() && write.is_strong()) && !is_relaxed_arrival(write)) return false;
    if (is_same(first, write)) return true;
    return in_program_order(first, write) &&
           (first.type == Fence || first.location == write.location);
  });
}

/// From the read of each acquire pattern to its last operation. A `red` starts none.
Relation acquire_patterns(const Execution& execution) {
  return pairs(execution, [](const Operation& read, const Operation& last) {
    if (!read.is_strong() || (read.type != Load && read.type != Atom && read.type != Wait))
      return false;
    if (!last.acquires()) return false;
    if (is_same(read, last)) return true;
    return in_program_order(read, last) && (last.type == Fence || last.location == read.location);
  });
}

/// The order of execution, which does not separate the lanes of one instruction.
Relation fence_sc_order(const Execution& execution) {
  return pairs(execution, [](const Operation& a, const Operation& b) {
    return a.semantics == Semantics::Sc && b.semantics == Semantics::Sc && a.issue != b.issue &&
           are_morally_strong(a, b);
  });
}

Relation barrier_order(const Execution& execution) {
  return pairs(execution, [](const Operation& a, const Operation& b) {
    return a.releases() && meet_at_barrier(a, b);
  });
}

Relation causality_order(const Relation& program, const Relation& observation,
                         const Relation& synchronizes) {
  const Relation base = (program | synchronizes).closure();
  // An acquire orders what follows it and not its own access, so a path must end in program order.
  // A path may still go on through the release of an `atom.acq_rel`.
  const Relation visible = program | base.then(program);
  return visible | observation.then(visible);
}

}  // namespace

Verdict judge(const Execution& execution) {
  const Relation program = pairs(execution, in_program_order);
  const Relation morally_strong = pairs(execution, are_morally_strong);
  // Only an `atom` or a `red` both ends one step and starts the next.
  const Relation observation = (reads_from(execution) & morally_strong).closure();
  const Relation patterns =
      release_patterns(execution).then(observation).then(acquire_patterns(execution));
  const Relation synchronizes = barrier_order(execution) | (patterns & morally_strong);

  const Relation causality =
      causality_order(program, observation, synchronizes | fence_sc_order(execution));
  // The manual leaves the order of two fences open. Kernels rely on it between two for the whole
  // device, where one waits for the other, however relaxed the wait is.
  const Relation waits_for = (program | observation | pairs(execution, meet_at_barrier)).closure();
  const Relation for_device = pairs(execution, [](const Operation& a, const Operation& b) {
    return std::min(a.scope, b.scope) >= Scope::Gpu;
  });
  const Relation without_chance = causality_order(
      program, observation, synchronizes | (fence_sc_order(execution) & waits_for & for_device));

  Verdict verdict;
  for (std::size_t first = 0; first < execution.size(); ++first) {
    for (std::size_t second = first + 1; second < execution.size(); ++second) {
      const Operation& a = execution[first];
      const Operation& b = execution[second];
      if (!conflict(a, b) || a.thread == b.thread || morally_strong(first, second)) continue;
      std::set<Conflict>& group = !causality(first, second)        ? verdict.races
                                  : !without_chance(first, second) ? verdict.ordered_by_chance
                                                                   : verdict.ordered;
      group.insert(
          {a.location.object, std::min(a.ptx_line, b.ptx_line), std::max(a.ptx_line, b.ptx_line)});
    }
  }
  return verdict;
}

}  // namespace flatir::sim::model
