#pragma once

#include <flatir/sim/machine/lanes.h>

#include <array>
#include <string_view>

// The words in which an instruction states its place in the memory model.
namespace flatir::sim {

/// There is one device and no other observer, so `.sys` is `.gpu`.
enum class Scope : u8 { Block, Cluster, Device };
inline constexpr std::array kScopes{Scope::Block, Scope::Cluster, Scope::Device};

constexpr Scope scope_named(std::string_view name) {
  return name == "cta" ? Scope::Block : name == "cluster" ? Scope::Cluster : Scope::Device;
}

/// How one side of a synchronisation orders memory.
struct Semantics {
  /// Whether it releases or acquires. Otherwise it is relaxed, and needs a fence to.
  bool orders = true;
  Scope scope = Scope::Block;
};

/// A load, store or atomic that is not weak.
struct StrongAccess {
  bool reads = false;
  bool writes = false;
  /// Whether the thread gets what was read. `red` does not, and so cannot acquire.
  bool returns = false;
  /// `atom.cas`.
  bool compares = false;
  bool acquires = false;
  bool releases = false;
  bool is_volatile = false;
  Scope scope = Scope::Device;
  /// Each element of a vector, or of a packed type, is a location of its own.
  u8 element_bytes = 0;
  u8 elements = 1;
};

struct Fence {
  enum class Restriction : u8 { None, Shared, Inits };

  bool acquires = false;
  bool releases = false;
  bool is_sequential = false;
  Scope scope = Scope::Device;
  Restriction restriction = Restriction::None;
};

/// What a kernel's strong accesses and fences have in common, which spares the checker much
/// bookkeeping that nothing could use.
struct Synchronisation {
  /// Whether a thread can learn anything from a strong read.
  bool listens = false;
  bool has_acquiring_read = false;
  /// Whether some strong write releases less than to the whole device.
  bool has_lesser_write = false;
  Scope narrowest_access = Scope::Device;
  /// Of accesses and fences.
  Scope narrowest = Scope::Device;
};

}  // namespace flatir::sim
