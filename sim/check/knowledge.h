#pragma once

#include <flatir/sim/check/clock.h>
#include <flatir/sim/machine/consistency.h>

#include <array>
#include <map>

namespace flatir::sim {

/// A sense in which an earlier access can come before a thread's next instruction.
enum class Sense : u8 {
  /// It was executed first, as a chain of barriers and flags shows, however relaxed they are.
  Ordered,
  /// The manual's base causality order, without the order of `fence.sc`.
  Visible,
  /// What the order of `fence.sc` on this run adds to that.
  ByFenceOrder,
  /// Behind a `fence.sc` for the whole device, and then behind another that is sure to follow it.
  SequenceReleased,
  SequenceAcquired,
  /// Visible through a fence that is restricted to shared memory, or to `mbarrier.init`.
  SharedOnly,
  InitsOnly,
  /// Visible to the async proxy, in shared and in global memory.
  SharedProxied,
  GlobalProxied,
  /// Behind the two halves of a fence for tensor maps.
  MapReleased,
  MapAcquired,
  /// Behind `tcgen05.fence::before_thread_sync`, and then the thread's own `after_thread_sync`.
  TensorReleased,
  TensorAcquired,
  /// Not empty once some `griddepcontrol.wait` is known to have ended.
  AfterEarlierGrids,
};

inline constexpr u32 kSenses = static_cast<u32>(Sense::AfterEarlierGrids) + 1;

/// A bit for each of some senses.
using Senses = u32;

template <class... Each>
constexpr Senses senses(Each... each) {
  return ((Senses{1} << static_cast<u32>(each)) | ...);
}

inline constexpr Senses kCausal = senses(Sense::Visible, Sense::ByFenceOrder);
/// The part of that which holds on every run.
inline constexpr Senses kCertain = senses(Sense::Visible, Sense::SequenceAcquired);
/// What any synchronisation passes on, and what only a release and an acquire do.
inline constexpr Senses kAlwaysSent = senses(Sense::Ordered, Sense::SequenceReleased,
                                             Sense::TensorReleased, Sense::AfterEarlierGrids);
inline constexpr Senses kReleased =
    kCausal | senses(Sense::SequenceAcquired, Sense::SharedOnly, Sense::InitsOnly,
                     Sense::SharedProxied, Sense::GlobalProxied, Sense::MapReleased,
                     Sense::MapAcquired);

template <class T>
struct BySense : std::array<T, kSenses> {
  using std::array<T, kSenses>::operator[];
  T& operator[](Sense sense) { return (*this)[static_cast<u32>(sense)]; }
  const T& operator[](Sense sense) const { return (*this)[static_cast<u32>(sense)]; }
};

struct Knowledge : BySense<Clock> {
  void join(const Knowledge& other) {
    for (u32 sense = 0; sense < size(); ++sense) (*this)[sense].join(other[sense]);
  }
};

/// The threads that a scope stands for: one block, one cluster, or all.
enum class Domain : u64 {};

constexpr Domain domain_of(Scope scope, u32 cluster, u32 rank) {
  if (scope == Scope::Device) return Domain{~u64{0}};
  return Domain{u64{cluster} << 32 | (scope == Scope::Block ? rank : ~0U)};
}

/// What threads have left at a barrier, an mbarrier or a flag for others to find.
struct Mailbox {
  Knowledge sent;
  /// A release is filed under each domain that its scope holds. An acquire looks under each that
  /// its own holds, so they meet just when each scope includes the other thread.
  std::map<Domain, Knowledge> released;

  void join(const Mailbox& other) {
    sent.join(other.sent);
    for (const auto& [domain, known] : other.released) released[domain].join(known);
  }
};

}  // namespace flatir::sim
