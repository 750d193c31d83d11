#pragma once

// Internal: repeats one call or launch under several seeds.

#include <flatir/runtime/executable.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace flatir::engine {

/// Steps through the seeds of `--seeds`, so that each schedule starts from the same memory:
/// `do run(schedules.seed()); while (schedules.next());`. On destruction, the memory is as the
/// first schedule left it.
class Schedules {
 public:
  using Memory = std::vector<std::span<std::byte>>;

  /// `seeds` is as in `RunOptions`. The parts of `memory` may overlap, and one that no schedule
  /// changes is never written.
  Schedules(std::uint64_t first_seed, std::uint32_t seeds, Memory memory);
  Schedules(const Schedules&) = delete;
  Schedules& operator=(const Schedules&) = delete;
  ~Schedules();

  [[nodiscard]] bool is_first() const { return done_ == 0; }
  [[nodiscard]] std::uint64_t seed() const { return first_seed_ + done_; }
  /// The seed for findings to name, if the user asked for a number of them.
  [[nodiscard]] std::optional<std::uint64_t> named_seed() const;

  /// Puts the inputs back for another schedule, or returns false after the last.
  bool next();

 private:
  using Contents = std::vector<std::vector<std::byte>>;

  [[nodiscard]] Contents save() const;
  void restore(const Contents& contents) const;

  std::uint64_t first_seed_;
  std::uint32_t seeds_;
  std::uint32_t done_ = 0;
  Memory memory_;
  Contents inputs_;
  Contents outputs_;
};

/// The bytes from the first to the last element of each tensor that the CPU can reach.
[[nodiscard]] Schedules::Memory host_memory_of(std::span<const runtime::Argument> arguments);

}  // namespace flatir::engine
