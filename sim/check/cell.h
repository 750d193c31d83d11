#pragma once

#include <flatir/sim/check/clock.h>
#include <flatir/sim/check/shadow.h>
#include <flatir/sim/machine/consistency.h>

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>
#include <vector>

namespace flatir::sim {

/// How memory is accessed.
struct Use {
  bool writes : 1 = false;
  /// By TMA or a tensor core.
  bool async_proxy : 1 = false;
  /// By a warp as a whole, so that no one lane can be said to make it.
  bool collective : 1 = false;
  bool non_coherent : 1 = false;
  /// An operation on an mbarrier other than `mbarrier.init`, and that one.
  bool on_barrier : 1 = false;
  bool inits_barrier : 1 = false;
  /// TMA reads a tensor map.
  bool of_map : 1 = false;
  /// Volatile, and not a load that polls.
  bool volatile_data : 1 = false;

  /// A bit for the half of each byte that it leaves alone, if it is of 4-bit elements. The lower
  /// bit is for the lower half.
  u8 spared_half : 3 = 0;
  /// A weak store whose value is known.
  bool has_value : 1 = false;
  /// Nothing orders it with another store of the same value.
  bool has_twin : 1 = false;
  /// It replaced the record of a read, or of another value.
  bool replaced : 1 = false;
  /// The lanes lie side by side and fill the granule.
  bool is_row : 1 = false;
  /// Whichever lanes need it have made it, as when `tcgen05.alloc` stores its address.
  bool by_each_lane : 1 = false;

  Scope scope = Scope::Device;
  /// The size of each location if the access is strong, or else 0.
  u8 strong_bytes : 7 = 0;
  /// A load whose instruction may excuse a race, so that no other read can stand for it.
  bool excusable : 1 = false;

  [[nodiscard]] bool overlaps(Use other) const { return (spared_half | other.spared_half) != 3; }
  /// The manual's "morally strong", for accesses whose threads share no narrower scope than this.
  [[nodiscard]] bool is_strong_with(Use other, Scope distance) const {
    return strong_bytes != 0 && strong_bytes == other.strong_bytes &&
           std::min(scope, other.scope) >= distance;
  }
  friend bool operator==(Use a, Use b) { return std::bit_cast<u32>(a) == std::bit_cast<u32>(b); }
};

/// An earlier access that a later one may conflict with.
struct Record {
  u32 time = 0;
  Agent agent{};
  /// A bit for each byte of the granule.
  u16 bytes = 0;
  LaneMask lanes = 0;
  u32 cluster = 0;
  u32 pc = 0;
  Use use;

  /// Whether one gets the verdicts that the other would get in its place.
  [[nodiscard]] bool is_alike(const Record& other) const {
    return use == other.use && (!use.excusable || pc == other.pc);
  }
  [[nodiscard]] Moment moment() const {
    return {cluster, agent, time, use.collective ? kAllLanes : lanes};
  }
};

/// The bytes of a granule as weak stores last left them.
using Stored = std::array<std::byte, kGranule>;

/// What the checker remembers of a granule.
class Cell {
 public:
  [[nodiscard]] std::span<const Record> records() const { return records_; }
  /// Oldest first.
  [[nodiscard]] std::span<Record> writes() { return std::span(records_).first(writes_); }
  [[nodiscard]] std::span<Record> reads() { return std::span(records_).subspan(writes_); }
  [[nodiscard]] const Record* last_write(u16 bytes) const {
    for (u32 at = writes_; at-- > 0;) {
      if ((records_[at].bytes & bytes) != 0) return &records_[at];
    }
    return nullptr;
  }
  /// Whether every read is morally strong with this write, so that a counter that many threads
  /// watch costs no more than one that few do.
  [[nodiscard]] bool reads_tolerate(Use write) const {
    return sort_of(write) != kOtherSort && contains(sort_of(write), read_sorts_);
  }

  /// A thread's read stands for its earlier ones.
  [[gnu::always_inline]] void add_read(const Record& read) {
    read_sorts_ |= sort_of(read.use);
    for (Record* earlier = records_.data() + records_.size();
         earlier != records_.data() + writes_ && (--earlier)->cluster == read.cluster;) {
      if (earlier->agent != read.agent || earlier->bytes != read.bytes || !earlier->is_alike(read))
        continue;
      if (read.use.collective || contains(read.lanes, earlier->lanes)) return void(*earlier = read);
      if (earlier->time == read.time && earlier->pc == read.pc)
        return void(earlier->lanes |= read.lanes);
      earlier->lanes &= ~read.lanes;
    }
    make_room(read);
    records_.push_back(read);
  }

  /// Returns false if the row must be compared with something, lane by lane.
  bool add_row(const Record& row) {
    if (row.use.writes ? !records_.empty() : writes_ != 0) return false;
    holds_rows = true;
    writes_ = row.use.writes ? 1 : 0;
    if (!row.use.writes) read_sorts_ |= kOtherSort;
    for (Record& earlier : std::views::reverse(records_)) {
      if (earlier.cluster != row.cluster) break;
      if (earlier.agent != row.agent || earlier.lanes != row.lanes || !earlier.is_alike(row))
        continue;
      earlier = row;
      return true;
    }
    records_.push_back(row);
    return true;
  }
  /// Gives each lane of each row a record of its own.
  void split_rows();

  /// For a write that later accesses need not conflict with, although they do with earlier ones.
  void add_write(const Record& write) {
    if (writes_ == kMaxWrites) drop_write(records_.front());
    make_room(write);
    records_.insert(records_.begin() + writes_++, write);
  }
  void drop_write(const Record& write) {
    records_.erase(records_.begin() + (&write - records_.data()));
    --writes_;
  }

  /// Whatever would conflict with an earlier access to these bytes conflicts with this write.
  [[gnu::always_inline]] void overwrite(const Record& write) {
    if (write.bytes == kAllBytes && !records_.empty()) {
      while (records_.size() > 1) records_.pop_back();
      records_[0] = write;
      writes_ = 1;
    } else {
      auto kept = records_.begin();
      for (Record earlier : records_) {
        if ((earlier.bytes &= ~write.bytes) != 0) {
          *kept++ = earlier;
        } else {
          writes_ -= earlier.use.writes ? 1 : 0;
        }
      }
      records_.erase(kept, records_.end());
      add_write(write);
    }
    if (records_.size() == writes_) read_sorts_ = 0;
  }

  /// Keeps its memory.
  void clear() {
    records_.clear();
    writes_ = read_sorts_ = barriers = written = 0;
    halves_written = {};
    holds_flag = holds_garbage = holds_rows = false;
  }

  static constexpr u16 kAllBytes = 0xFFFF;
  /// A bit for each byte that has a defined value, and for each whose lower or upper half has.
  u16 written = 0;
  std::array<u16, 2> halves_written{};
  /// A bit for each byte of a valid mbarrier.
  u16 barriers = 0;
  /// Whether `Flags` may know a location in it.
  bool holds_flag = false;
  /// Whether its undefined bytes may be anything, and not only the poison of fresh memory.
  bool holds_garbage = false;
  bool holds_rows = false;

 private:
  /// Unordered strong writes pile up, and each new one is compared with them all.
  static constexpr u8 kMaxWrites = 64;
  static constexpr u8 kOtherSort = 0x80;

  static u8 sort_of(Use use) {
    const bool is_plain = use.strong_bytes != 0 && use.scope == Scope::Device && !use.volatile_data;
    return is_plain ? use.strong_bytes : kOtherSort;
  }
  /// Neighbouring lanes are likely to access the rest of the granule next.
  void make_room(const Record& first) {
    if (records_.capacity() == 0 && first.bytes != kAllBytes) records_.reserve(4);
  }

  u8 writes_ = 0;
  u8 read_sorts_ = 0;
  /// The writes come first, because a read is compared with those alone.
  std::vector<Record> records_;
};

inline void Cell::split_rows() {
  holds_rows = false;
  writes_ = 0;
  for (Record record : std::exchange(records_, {})) {
    const LaneMask lanes = record.lanes;
    const bool is_row = record.use.is_row;
    const u32 count = is_row ? std::popcount(lanes) : 1;
    record.use.is_row = false;
    for (u32 at = 0, width = kGranule / count; at < count; ++at) {
      if (is_row) {
        record.lanes = lane_bit(first_lane(lanes) + at);
        record.bytes = granule_mask(u64{at} * width, width);
      }
      records_.push_back(record);
      writes_ += record.use.writes ? 1 : 0;
    }
  }
}

}  // namespace flatir::sim
