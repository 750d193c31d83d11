#pragma once

#include <flatir/sim/check/rules.h>
#include <flatir/sim/machine/launch.h>
#include <flatir/sim/machine/printout.h>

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

/// Collects findings and output. Of findings that recur on the same lines, it keeps the first and a
/// count.
class Report {
 public:
  struct Party {
    Site site;
    /// Defaults to the opcode.
    std::string what;
    /// Null unless the site is in an earlier launch.
    const Launch* launch = nullptr;
  };
  struct Account {
    std::string message;
    std::vector<Party> parties;
  };

  explicit Report(const Launch& launch) : launch_(&launch) {}

  /// Counts a finding between two instructions, which may be the same. `tell` gives its `Account`,
  /// and is called only the first time.
  template <class Tell>
  void add(Rule rule, u32 pc, u32 other_pc, Tell tell) {
    if (Finding* finding = count(rule, line_of(pc), line_of(other_pc))) fill(*finding, tell());
  }
  /// Takes back that many of what `add` has counted.
  void withdraw(Rule rule, u32 pc, u32 other_pc, u64 times);
  /// Adds the error that stops the kernel. Only the first counts.
  void fail(Kind kind, std::string message, const std::vector<Party>& parties);
  void fail_assertion(std::string message, const Site& site);
  /// Moves in the findings and the output of clusters that come after these.
  void absorb(Report& later);

  [[nodiscard]] std::optional<Kind> fault() const {
    return fault_ ? std::optional(fault_->kind) : std::nullopt;
  }
  [[nodiscard]] bool failed_assertion() const { return failed_assertion_; }
  [[nodiscard]] std::vector<Finding> findings() const;

  Printout printout;

 private:
  [[nodiscard]] u64 line_of(u32 pc) const;
  /// Returns the finding if it is new and not allowed.
  Finding* count(Rule rule, u64 line, u64 other_line);
  void fill(Finding& finding, Account account) const;

  const Launch* launch_;
  /// Those that the options allow are empty.
  std::map<std::tuple<Rule, u64, u64>, std::optional<Finding>> findings_;
  std::optional<Finding> fault_;
  bool failed_assertion_ = false;
};

}  // namespace flatir::sim
