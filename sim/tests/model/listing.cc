#include <flatir/sim/tests/model/listing.h>

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

namespace flatir::sim::model {
namespace {

/// Repeats a 16-bit value through a word, so that stores of any size differ wherever they overlap.
constexpr u64 kEachHalf = 0x0001'0001'0001'0001;
constexpr u64 kMark = 0x8000;

/// `%self` has the thread's warp as a bit of its high word, and its lane as a bit of the low one.
constexpr std::string_view kPrologue = R"(.version 9.0
.target sm_90a
.address_size 64
.extern .shared .align 16 .b8 pool[];
.entry program(.param .u64 variables, .param .u64 results) {
  .reg .pred %p; .reg .b32 %warp, %lane, %t, %u, %id32, %in32, %out32;
  .reg .b64 %self, %w, %at, %global, %shared, %generic, %slot, %id64, %in64, %out64;
  mov.u32 %t, %ctaid.x; mov.u32 %u, %ntid.x; mov.u32 %id32, %tid.x; mad.lo.u32 %id32, %t, %u, %id32;
  shr.u32 %warp, %id32, 5; and.b32 %lane, %id32, 31;
  shl.b32 %t, 1, %lane; shl.b32 %u, 1, %warp; mov.b64 %self, {%t, %u};
  ld.param.u64 %global, [variables]; mov.u64 %shared, pool; cvta.shared.u64 %generic, %shared;
  ld.param.u64 %slot, [results]; mad.wide.u32 %slot, %id32, 8, %slot;
  mul.lo.u32 %id32, %id32, 0x10001; mov.b64 %id64, {%id32, %id32};
)";

std::string_view name_of(Scope scope) {
  constexpr std::string_view kNames[] = {".cta", ".cluster", ".gpu", ".sys"};
  return kNames[static_cast<u32>(scope)];
}

std::string_view name_of(Semantics semantics) {
  constexpr std::string_view kNames[] = {".weak",    ".relaxed", ".acquire",
                                         ".release", ".acq_rel", ".sc"};
  return kNames[static_cast<u32>(semantics)];
}

/// The semantics and scope of an access.
std::string ordering_of(const Statement& access) {
  const bool is_terse = access.spelling.is_terse;
  const bool is_relaxed = access.semantics == Semantics::Relaxed;
  const bool is_atomic = access.type == Statement::Atom || access.type == Statement::Red;
  if (access.semantics == Semantics::Weak) return is_terse ? "" : ".weak";
  if (is_terse && is_atomic) {
    return fmt::format("{}{}", is_relaxed ? "" : name_of(access.semantics),
                       access.scope == Scope::Gpu ? "" : name_of(access.scope));
  }
  if (is_terse && is_relaxed && access.scope == Scope::Sys) return ".volatile";
  return fmt::format("{}{}", name_of(access.semantics), name_of(access.scope));
}

std::string fence_of(const Statement& fence) {
  const std::string_view scope = name_of(fence.scope);
  if (fence.spelling.is_terse) {
    if (fence.semantics == Semantics::AcqRel) return fmt::format("fence{}", scope);
    if (fence.semantics == Semantics::Sc && fence.scope != Scope::Cluster)
      return fmt::format("membar{}", fence.scope == Scope::Gpu ? ".gl" : scope);
  }
  return fmt::format("fence{}{}", name_of(fence.semantics), scope);
}

/// A fence or a barrier.
std::string synchronisation_of(const Statement& statement) {
  const bool is_terse = statement.spelling.is_terse;
  const std::string_view barrier = is_terse ? "bar" : "barrier";
  switch (statement.type) {
    case Statement::WarpSync: return fmt::format("bar.warp.sync {:#x}", statement.threads.lanes);
    case Statement::BlockArrive: return fmt::format("{}.arrive {}, 64", barrier, statement.barrier);
    case Statement::BlockSync:
      return fmt::format("{}.sync {}{}", barrier, statement.barrier,
                         statement.barrier == 0 ? "" : ", 64");
    case Statement::ClusterArrive:
      return fmt::format(
          "barrier.cluster.arrive{}{}",
          is_terse && statement.semantics == Semantics::Release ? "" : name_of(statement.semantics),
          is_terse ? ".aligned" : "");
    case Statement::ClusterWait:
      return fmt::format("barrier.cluster.wait{}", is_terse ? ".aligned" : ".acquire");
    default: return fence_of(statement);
  }
}

std::string_view update_with(Operand operand) {
  if (operand == Operand::Zero) return "add.u";
  return operand == Operand::Mark ? "or.b" : "exch.b";
}

class Writer {
 public:
  explicit Writer(const Program& program) : program_(program) {}

  Listing write() && {
    if (program_.shape.lanes != kAllLanes) {
      select(program_.shape.grid());
      line("@!%p exit;");
    }
    for (const Statement& statement : program_.statements) {
      const Group all = statement.threads;
      const LaneMask apart = statement.type == Statement::WarpSync ? statement.spelling.apart : 0;
      for (const LaneMask lanes : {all.lanes & apart, all.lanes & ~apart}) {
        if (lanes != 0) write(statement, all.with_lanes(lanes));
      }
      ++index_;
    }
    listing_.ptx += "  ret;\n}\n";
    return std::move(listing_);
  }

 private:
  template <class... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    listing_.ptx += "  ";
    fmt::format_to(std::back_inserter(listing_.ptx), format, std::forward<Args>(args)...);
    listing_.ptx += '\n';
    ++lines_;
  }

  /// Writes the instruction that a statement stands for.
  void instruction(const Statement& statement, std::string_view text) {
    line("  {}{};", guard_, text);
    listing_.statements.emplace(lines_, statement);
  }

  /// Sets `%p` in the threads of a group.
  void select(Group group) {
    line("and.b64 %w, %self, {:#x}; setp.eq.b64 %p, %w, %self;",
         u64{group.warps} << 32 | group.lanes);
  }

  void write(const Statement& statement, Group threads) {
    const u32 label = lines_;
    const bool branches = statement.spelling.branches || statement.polls;
    select(threads);
    guard_ = branches ? "" : "@%p ";
    if (branches) line("@!%p bra after{};", label);
    if (statement.polls) line("again{}:", label);

    if (statement.is_access()) {
      access(statement);
    } else if (statement.type == Statement::Shuffle) {
      instruction(statement, fmt::format("shfl.sync.idx.b32 %out32, %lane, {}, 31, {:#x}",
                                         first_lane(threads.lanes), threads.lanes));
      keep_result(32);
    } else {
      instruction(statement,
                  statement.type == Statement::Exit ? "exit" : synchronisation_of(statement));
    }

    if (statement.polls) line("  setp.eq.u32 %p, %out32, 0; @%p bra again{};", label);
    if (branches) line("after{}:", label);
  }

  void access(const Statement& statement) {
    const u32 bits = statement.place.bytes * 8;
    const u32 width = std::max(bits, 32U);
    const std::string form = ordering_of(statement) + space_of(statement);
    const std::string at = address(statement);
    if (statement.type == Statement::Load) {
      instruction(statement, fmt::format("ld{}.u{} %out{}, {}", form, bits, width, at));
      return keep_result(width);
    }
    const std::string value = operand(statement.operand, width);
    const std::string_view update = update_with(statement.operand);
    if (statement.type == Statement::Store) {
      instruction(statement, fmt::format("st{}.u{} {}, {}", form, bits, at, value));
    } else if (statement.type == Statement::Red) {
      instruction(statement, fmt::format("red{}.{}{} {}, {}", form, update, bits, at, value));
    } else {
      instruction(statement,
                  fmt::format("atom{}.{}{} %out{}, {}, {}", form, update, bits, width, at, value));
      keep_result(width);
    }
  }

  [[nodiscard]] const char* space_of(const Statement& access) const {
    if (access.spelling.is_generic) return "";
    if (!program_.variables[access.place.variable].block) return ".global";
    return program_.reaches_peer(access) ? ".shared::cluster" : ".shared";
  }

  /// Computes an address, and returns it as an operand.
  std::string address(const Statement& access) {
    const Place& place = access.place;
    const Variable& variable = program_.variables[place.variable];
    std::string_view base = "%global";
    if (variable.block) base = access.spelling.is_generic ? "%generic" : "%shared";
    if (program_.reaches_peer(access)) {
      line("  mapa{}.u64 %at, {}, {};", space_of(access), base,
           *variable.block % program_.shape.cluster_blocks);
      base = "%at";
    }
    if (variable.is_array) {
      line("  xor.b32 %t, %lane, {}; mad.wide.u32 %at, %t, {}, {};", place.twist,
           variable.element_bytes, base);
      base = "%at";
    }
    return fmt::format("[{}+{}]", base, place.variable * kVariableBytes + place.offset);
  }

  /// A unique value has the thread in its low byte, and the statement in the seven bits above.
  std::string operand(Operand operand, u32 width) {
    const auto repeated = [&](u64 half) { return half * kEachHalf >> (64 - width); };
    if (operand == Operand::Zero) return "0";
    if (operand == Operand::Mark) return fmt::format("{:#x}", repeated(kMark));
    if (operand == Operand::Loaded) return fmt::format("%out{}", width);
    line("  add.u{0} %in{0}, %id{0}, {1:#x};", width, repeated(u64{index_ + 1} << 8));
    return fmt::format("%in{}", width);
  }

  /// The checker ignores a load whose value is never used.
  void keep_result(u32 width) {
    line("  {0}st.global.u{1} [%slot+{2}], %out{1};", guard_, width,
         index_ * program_.shape.warps() * kLanes * 8);
  }

  const Program& program_;
  Listing listing_{std::string(kPrologue)};
  u32 lines_ = static_cast<u32>(std::ranges::count(kPrologue, '\n'));
  u32 index_ = 0;
  std::string_view guard_;
};

}  // namespace

Listing list(const Program& program) { return Writer(program).write(); }

}  // namespace flatir::sim::model
