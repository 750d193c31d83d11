#pragma once

#include <flatir/sim/check/shadow.h>
#include <flatir/sim/machine/access.h>

#include <functional>
#include <optional>
#include <span>
#include <vector>

namespace flatir::sim {

struct Cluster;
struct Touch;

/// Follows values that mean nothing: unwritten memory, what lies past a shared array, and what an
/// absent lane gives a shuffle. Kernels load such values and discard them, so one is reported only
/// when it reaches global memory, an address or a branch.
///
/// A warp that holds one gets a second register file, with a bit set for each undefined bit.
class Undefined {
 public:
  /// Where an undefined value came from.
  enum class Origin : u32 {};
  /// Moves data between the registers and the places, as the instruction itself does.
  using Move = std::function<void(const Places&)>;

  explicit Undefined(Cluster& cluster) : cluster_(cluster) {}
  void start();

  /// Executes an instruction of a warp that holds undefined values.
  Step execute(Warp& warp, const Instruction& instruction);

  struct Transfer {
    /// The lanes that give an address.
    LaneMask lanes = 0;
    const Places& places;
    u32 bytes = 0;
    std::span<const Reg> regs;
    /// A bit for each of those bytes that is used.
    u32 used = ~0U;
    /// For each lane, a bit for each byte of global memory that nothing has written.
    std::optional<PerLane<u32>> fresh;
  };
  /// Follows a load that has happened. `met_unwritten` is what its touch found.
  void load(Warp& warp, const Transfer& transfer, bool met_unwritten, const Move& move);
  void store(Warp& warp, const Transfer& transfer, const Move& move);
  /// An atomic has read the value there, and has left these bits the same whatever it read.
  void replace(const Warp& warp, u32 lane, u64 address, u32 bytes, u64 bits);
  /// Follows a copy within the cluster's shared memory, whose read met something unwritten.
  void copy(const Warp& warp, u64 to, u64 from, u32 bytes);
  /// Each active lane gets `in` from the lane that `sources` names, or from none if that is 32.
  void shuffle(Warp& warp, Reg out, Reg in, const PerLane<u8>& sources);
  /// The same for a whole warp, where `move` takes bits from `in` to `out`.
  void rearrange(Warp& warp, Reg out, Reg in, const std::function<void()>& move);

  /// For an access whose data cannot be followed: it must have read only what is written.
  void require_written(const Touch& touch);
  /// The same for some of `Warp::local_memory`.
  void require_local(const Warp& warp, u32 lane, std::span<const std::byte> bytes);
  void define_local(const Warp& warp, std::span<const std::byte> bytes);

  // Poison is NaN, which a tensor core spreads to just the sums that depend on it. So a product's
  // undefined results are its NaNs. These give the origin of what travels that way, and report an
  // undefined value that cannot.
  std::optional<Origin> as_nan(const Touch& touch, bool format_has_nan = true);
  std::optional<Origin> as_nan(Warp& warp, std::span<const Reg> regs, bool format_has_nan = true);
  void mark_nans(Warp& warp, std::span<const Reg> regs, bool are_halves, Origin origin);
  void define(Warp& warp, std::span<const Reg> regs, LaneMask lanes = kAllLanes);
  /// Some columns of the 16 lanes of tensor memory from `lane` on may hold such NaNs.
  void spoil_tensor(u32 rank, u32 lane, u32 column, u32 columns, Origin origin);

 private:
  struct Source {
    Rule rule{};
    Site site;
    /// A wait that passed at once, and so explains a read of unwritten memory.
    std::optional<Site> hollow_wait;
    const SharedArray* array = nullptr;
  };

  /// Beside each row of registers, and each byte of local memory.
  struct Marks {
    std::vector<Row> bits;
    std::vector<PerLane<Origin>> origins;
    /// False if the row is wholly defined.
    std::vector<bool> suspect;
    std::vector<std::pair<std::byte, Origin>> local;
  };

  /// A granule that an undefined value was stored to.
  struct Spoilt {
    Origin origin{};
    /// Of each byte that does not count as written.
    std::array<u8, kGranule> defined_bits{};
  };

  /// One warp's marks, by register.
  class File;
  File file_of(Warp& warp);

  std::pair<std::byte, Origin>& local_mark(const Warp& warp, const std::byte* data);
  Origin add(const Source& source);
  Origin of_memory(const Warp& warp, u32 lane, u64 address);
  [[nodiscard]] u8 undefined_bits(u64 address) const;
  Spoilt& spoil(u64 address, u16 bytes, Origin origin);
  void spoil_byte(u64 address, u8 bits, Origin origin);
  void report(Origin origin, const Site& use, std::string_view what);
  void report(Warp& warp, const RegisterUse& operand, LaneMask lanes);

  // In undefined_flow.cc.
  void through_elements(Warp& warp, const Instruction& instruction);
  void through_bits(Warp& warp, const Instruction& instruction);
  Step through_product(Warp& warp, const Instruction& instruction);

  Cluster& cluster_;
  std::vector<Source> sources_;
  /// By warp.
  std::vector<Marks> marks_;
  /// By cell.
  std::unordered_map<const void*, Spoilt> stored_;
};

class Undefined::File {
 public:
  File(Marks& marks, s32 presets) : marks_(marks), presets_(presets) {}

  /// Row 0, so that an instruction can run on the marks in place of the values.
  [[nodiscard]] Row* rows() const { return &marks_.bits[presets_]; }
  [[nodiscard]] Row& bits(Reg word) const { return rows()[word.row]; }
  [[nodiscard]] PerLane<Origin>& origins(Reg word) const {
    return marks_.origins[presets_ + word.row];
  }
  /// The lanes in which some bit of the register is undefined.
  [[nodiscard]] LaneMask lanes(Reg reg) const;
  /// Of a lane that is among those.
  [[nodiscard]] Origin origin(Reg reg, u32 lane) const;
  void set(Reg word, u32 lane, u32 undefined, Origin origin) const;
  void define(Reg reg, LaneMask lanes) const;

 private:
  Marks& marks_;
  s32 presets_;
};

}  // namespace flatir::sim
