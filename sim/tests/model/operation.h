#pragma once

#include <flatir/sim/machine/lanes.h>

#include <vector>

// The terms of the PTX memory model. Nothing in this folder shares logic with the checker.
namespace flatir::sim::model {

/// From the narrowest to the widest.
enum class Scope : u8 { Cta, Cluster, Gpu, Sys };

/// `volatile` is `Relaxed` at `Scope::Sys`.
enum class Semantics : u8 { Weak, Relaxed, Acquire, Release, AcqRel, Sc };

/// Each index counts through the whole grid, except the lane's.
struct Thread {
  u32 cluster = 0;
  u32 block = 0;
  u32 warp = 0;
  u32 lane = 0;

  friend bool operator==(const Thread&, const Thread&) = default;
};

/// The narrowest scope that holds both threads.
constexpr Scope common_scope(const Thread& a, const Thread& b) {
  if (a.block == b.block) return Scope::Cta;
  return a.cluster == b.cluster ? Scope::Cluster : Scope::Gpu;
}

/// Some bytes of a variable, or one phase of a barrier. No two of these share an `object`.
struct Location {
  u32 object = 0;
  u32 start = 0;
  u32 bytes = 0;

  [[nodiscard]] bool overlaps(const Location& other) const {
    return object == other.object && start < other.start + other.bytes &&
           other.start < start + bytes;
  }
  friend bool operator==(const Location&, const Location&) = default;
};

/// What one thread does in one instruction. A barrier is an `Arrive` and then a `Wait`.
struct Operation {
  enum Type : u8 { Load, Store, Atom, Red, Fence, Arrive, Wait };

  Type type = Load;
  Semantics semantics = Semantics::Weak;
  Scope scope = Scope::Sys;
  Thread thread;
  Location location;
  /// The same for lanes that executed the instruction together.
  u32 issue = 0;
  u32 ptx_line = 0;

  [[nodiscard]] bool reads() const { return type == Load || type == Atom || type == Red; }
  [[nodiscard]] bool writes() const { return type == Store || type == Atom || type == Red; }
  [[nodiscard]] bool is_access() const { return reads() || writes(); }
  [[nodiscard]] bool is_strong() const { return semantics != Semantics::Weak; }
  [[nodiscard]] bool acquires() const { return semantics == Semantics::Acquire || does_both(); }
  [[nodiscard]] bool releases() const { return semantics == Semantics::Release || does_both(); }

 private:
  [[nodiscard]] bool does_both() const {
    return semantics == Semantics::AcqRel || semantics == Semantics::Sc;
  }
};

/// The operations of all threads, in the order in which they took effect on a sequentially
/// consistent memory.
using Execution = std::vector<Operation>;

}  // namespace flatir::sim::model
