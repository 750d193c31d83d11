#pragma once

#include <flatir/sim/machine/launch.h>

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace flatir::sim {

/// A thread at an instruction, and perhaps the location that it touches.
struct Site {
  u64 cluster = 0;
  /// Counted through the whole cluster.
  u32 warp = 0;
  u32 lane = 0;
  u32 pc = 0;
  std::optional<u64> address;
};

/// Collects findings, and keeps the first of those that recur on the same lines.
class Report {
 public:
  struct Party {
    Site site;
    /// Defaults to the opcode.
    std::string what;
  };

  explicit Report(const Launch& launch) : launch_(&launch) {}

  /// Whether `add` would keep such a finding, which spares formatting it again and again.
  [[nodiscard]] bool wants(Severity severity, Kind kind, u32 pc, u32 other_pc) const;
  void add(Severity severity, Kind kind, std::string message, const std::vector<Party>& parties);
  /// Adds the error that stops the kernel. Only the first counts.
  void fail(Kind kind, std::string message, const std::vector<Party>& parties);
  /// Moves in the findings of clusters that come after these.
  void absorb(Report& later);

  [[nodiscard]] std::optional<Kind> fault() const {
    return fault_ ? std::optional(fault_->kind) : std::nullopt;
  }
  [[nodiscard]] std::vector<Finding> findings() const;

 private:
  using Key = std::tuple<Severity, Kind, u64, u64>;

  [[nodiscard]] Key key(Severity severity, Kind kind, u32 pc, u32 other_pc) const;
  [[nodiscard]] bool has_room_for(const Key& key) const;
  [[nodiscard]] std::vector<Access> describe(const std::vector<Party>& parties) const;

  const Launch* launch_;
  std::map<Key, Finding> findings_;
  std::optional<Finding> fault_;
};

}  // namespace flatir::sim
