#pragma once

#include <flatir/support/diagnostic.h>
#include <flatir/support/progress.h>

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace flatir {
struct Driver;
}

namespace flatir::sim {

/// The card that is simulated. Its compute capability also picks its features, the limits of an SM
/// and the tensor cores' rounding.
struct DeviceModel {
  std::string name;
  int major = 0;
  int minor = 0;
  int sm_count = 0;
  /// The most shared memory that a block can ask for through the function attribute.
  std::uint32_t max_shared_bytes = 0;
  std::uint32_t max_block_threads = 1024;
  /// Blocks in a cluster, without the attribute that allows sizes that are not portable.
  std::uint32_t max_cluster_blocks = 8;
  /// Whether the device says that it shares the host's memory, which spares a runtime its copies.
  bool integrated = true;
};

/// The card for a target: an A100 for "sm_80", an H100 for "sm_90" or "sm_90a", and so on.
/// docs/simulator.md lists them.
[[nodiscard]] std::optional<DeviceModel> model_for(std::string_view arch);

struct Options {
  /// Also look for races, reads of unwritten memory, results used early and missing fences.
  bool check = false;
  /// Fill `Simulator::counters`.
  bool count = false;
  /// Picks the order in which warps run and asynchronous work completes. 0 is round robin.
  std::uint64_t seed = 0;
  /// Warp instructions that one cluster may execute. Accesses, copies and products count as many.
  std::uint64_t max_steps = 200'000'000;
  /// Host threads, or 0 for one on each core. Results do not depend on it.
  unsigned threads = 0;
  /// Findings to leave out, and findings to make errors. Each is the name of a `Lint`, or of a
  /// `Kind` for all its lints. A lint's own name outweighs its kind's, and `deny` outweighs
  /// `allow`.
  std::vector<std::string> allow;
  std::vector<std::string> deny;
  /// Follows each launch. A launch that it stops fails as one does at the limit of steps.
  Watcher watcher{};
};

enum class Kind : std::uint8_t {
  /// A driver call that a real driver refuses too.
  Refused,
  /// PTX that is malformed, or that uses something that is not modelled.
  Unsupported,
  Trap,
  OutOfRange,
  Misaligned,
  /// An instruction used against the PTX manual's rules.
  Misuse,
  TensorMemory,
  Deadlock,
  StepLimit,
  // The rest need `Options::check`.
  Race,
  Uninitialized,
  /// The result of an asynchronous operation, used before the wait for it.
  NotArrived,
  MissingFence,
};

/// "out-of-range", "missing-fence" and so on.
[[nodiscard]] std::string_view to_string(Kind kind);

/// A sort of finding that lets the kernel run on, and so can be allowed or denied.
struct Lint {
  std::string_view name;
  Kind kind = Kind::Race;
  Severity severity = Severity::Error;
  /// What would mend it.
  std::string_view help;
};

[[nodiscard]] std::span<const Lint> lints();

/// A line as `.loc` gives it. For inlined code, it is the line of the outermost caller.
struct SourceLine {
  /// Empty, with line 0, when the PTX has no line information.
  std::string file;
  std::uint32_t line = 0;

  friend auto operator<=>(const SourceLine&, const SourceLine&) = default;
};

struct Dim3 {
  std::uint32_t x = 1;
  std::uint32_t y = 1;
  std::uint32_t z = 1;

  [[nodiscard]] std::uint64_t volume() const { return std::uint64_t{x} * y * z; }
  friend auto operator<=>(const Dim3&, const Dim3&) = default;
};

enum class Space : std::uint8_t { None, Global, Shared, Tensor, Local, Parameter };

/// One thread's part in a finding.
struct Access {
  /// What it did, such as "write by st.shared.u32" or "waits for phase 3, 1 arrival short".
  std::string what;
  SourceLine source;
  std::uint32_t ptx_line = 0;
  Dim3 block;
  std::uint32_t warp = 0;
  std::uint32_t lane = 0;
  Space space = Space::None;
  /// Global: the device address. Shared: bytes from the start of dynamic shared memory, negative
  /// for static variables, which lie before it. Tensor: the lane times 65536, plus the column.
  std::int64_t address = 0;
  /// False in a race between streams, whose parties are whole kernels and copies.
  bool names_thread = true;
  /// The symbol of the static shared variable that holds the address, if one does, and where.
  std::string variable{};
  std::uint32_t variable_offset = 0;

  friend auto operator<=>(const Access&, const Access&) = default;
};

/// A fault that recurs on the same lines is reported once, for the first block that shows it.
struct Finding {
  Severity severity = Severity::Error;
  Kind kind = Kind::Misuse;
  std::string message;
  /// The access at fault comes first, then what it conflicts with. Empty for a refused call.
  std::vector<Access> accesses;
  /// That of its `Lint`, or of its kind if it stops the kernel.
  std::string name;
  /// What would mend it, unless the message says so.
  std::string help;
  /// How often it was seen.
  std::uint64_t count = 1;

  friend auto operator<=>(const Finding&, const Finding&) = default;
};

/// A finding as plain text, for callers that have no source to quote.
[[nodiscard]] std::string to_string(const Finding& finding);

struct Counts {
  /// Instructions, counted once for each warp that executes them.
  std::uint64_t instructions = 0;
  std::uint64_t global_read_bytes = 0;
  std::uint64_t global_written_bytes = 0;
  /// Distinct 32-byte sectors that each instruction touched, summed.
  std::uint64_t global_sectors = 0;
  /// Passes through shared memory beyond the fewest that each instruction's width allows.
  std::uint64_t bank_conflicts = 0;
  /// `mma.sync` for each warp, `wgmma.mma_async` for each warpgroup, and `tcgen05.mma`.
  std::uint64_t tensor_core_instructions = 0;

  Counts& operator+=(const Counts& other);
  friend bool operator==(const Counts&, const Counts&) = default;
};

struct LineCounts {
  SourceLine source;
  Counts counts;
};

/// A CPU implementation of the Driver API calls in `Driver`, which executes PTX.
///
/// A launch runs to its end inside `launch_kernel`. As on a card, the next `stream_synchronize`
/// returns a fault in the kernel, and writes what it printed to standard output; unlike on a card,
/// the context can then be used again. What only `Options::check` finds does not fail a call, so
/// read `findings()` after a success too.
class Simulator {
 public:
  explicit Simulator(DeviceModel model, Options options = {});
  Simulator(Simulator&&) noexcept;
  Simulator& operator=(Simulator&&) noexcept;
  ~Simulator();

  /// Stays valid when the simulator is moved. One thread at a time may call through it.
  [[nodiscard]] const Driver& driver() const;

  /// Everything found since the last `clear`, errors first.
  [[nodiscard]] std::vector<Finding> findings() const;
  /// Totals since the last `clear`, in order of file and line.
  [[nodiscard]] std::vector<LineCounts> counters() const;
  void clear();
  /// Overrides whether the host has waited for the last launch, as for a wait that was only to read
  /// the findings. If it has not, a launch that starts early is checked against the ones before.
  void assume_waited(bool waited);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace flatir::sim
