#pragma once

#include <flatir/sim/libraries/session.h>

#include <set>

namespace flatir::cli {

/// The folder of `--record`, which all of a program's processes fill within one limit.
class Recordings {
 public:
  static Result<Recordings> open(const std::string& folder, std::uint64_t max_bytes);

  /// Writes a case whole or not at all, and never replaces a file.
  Result<> add(const sim::exec::Recording& recording);
  /// What was written, and what was left out and why.
  [[nodiscard]] std::vector<std::string> summary() const;

 private:
  Recordings(std::string folder, std::uint64_t max_bytes)
      : folder_(std::move(folder)), max_bytes_(max_bytes) {}

  std::string folder_;
  std::uint64_t max_bytes_;
  std::uint64_t written_bytes_ = 0;
  std::set<std::string> offered_;
  /// Those that fail are counted apart, so that there is always room for the first.
  std::map<std::pair<std::string, bool>, std::size_t> cases_by_kernel_;
  /// By reason, the kernel of each launch.
  std::map<std::string, std::multiset<std::string>> left_out_;
};

}  // namespace flatir::cli
