#pragma once

#include <flatir/sim/check/order.h>

#include <functional>
#include <map>
#include <vector>

namespace flatir::sim {

/// The locations that strong accesses use. A release reaches an acquire through the location that
/// it wrote, and through the atomics that have updated it since.
class Flags {
 public:
  /// One element of a strong access. Several lanes may only read together.
  void access(Order& order, const Warp& warp, LaneMask lanes, const StrongAccess& how, u64 address);
  /// A thread is morally strong with itself, so its atomic observes its own weak write.
  void adopt(const Warp& warp, const Moment& weak_write, u64 address, u32 bytes);
  /// A weak write has replaced these bytes. Returns whether their granule still has a flag.
  bool overwrite(u64 address, u64 bytes) { return supersede(address, bytes, /*forgets=*/true); }
  /// Whether a write comes, in the manual's observation order, before a read that is known.
  [[nodiscard]] bool was_observed(u64 address, u32 bytes, const Moment& write, bool is_weak,
                                  const std::function<bool(const Moment&)>& is_known) const;
  void clear();

 private:
  struct Event {
    Moment moment;
    bool writes = false;
    /// Whether it read the write before it, and is morally strong with that.
    bool observes = false;
    bool is_weak = false;
  };

  /// Two operations on one location by one thread can make a release or an acquire pattern.
  struct Visit {
    Mailbox released;
    Mailbox heard;
  };

  struct Flag {
    /// False once a write of another size or strength has hit it, which no read can observe.
    bool is_current = false;
    /// The threads that are morally strong with the last write, if their own scope reaches as far.
    u32 cluster = 0;
    u32 rank = 0;
    Scope scope = Scope::Block;
    Mailbox mailbox;
    std::vector<Event> history;
  };

  /// `forgets` drops the flags that lie wholly in the bytes.
  bool supersede(u64 address, u64 bytes, bool forgets);
  void read(Order& order, const Warp& warp, LaneMask lanes, const StrongAccess& how, u64 address,
            const Flag* observed);
  void write(Order& order, const Warp& warp, LaneMask lane, const StrongAccess& how, u64 address,
             bool continues);

  /// By address and size.
  std::map<std::pair<u64, u32>, Flag> flags_;
  /// By address, size, cluster and thread.
  std::map<std::array<u64, 4>, Visit> visits_;
};

}  // namespace flatir::sim
