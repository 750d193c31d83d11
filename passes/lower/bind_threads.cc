// A call such as `T.thread_id([128])` gives a thread's index, and also says how many threads to
// launch. This pass replaces it by CUDA's own indices, and fills in the region's launch.

#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <set>

namespace flatir::passes {

using namespace ir;

namespace {

constexpr std::int64_t kWarp = 32;
constexpr std::int64_t kWarpgroup = 128;

/// A level within a block: it counts units of `unit` threads within groups of `within`, or within
/// the whole block where that is 0.
struct Level {
  std::string_view op;
  std::int64_t unit;
  std::int64_t within;
};

constexpr auto kLevels = std::to_array<Level>({
    {op::kWarpgroupId, kWarpgroup, 0},
    {op::kWarpId, kWarp, 0},
    {op::kWarpIdInWg, kWarp, kWarpgroup},
    {op::kThreadIdInWg, 1, kWarpgroup},
    {op::kLaneId, 1, kWarp},
});

const Level* level_of(Call call) {
  const auto* level = std::ranges::find(kLevels, call.op_name(), &Level::op);
  return level == kLevels.end() ? nullptr : level;
}

std::string_view axis_of(Call call) {
  return std::string_view("xyz").substr(call.args()[1].bits(0), 1);
}

bool gives_extent(Call call) {
  const std::string_view name = call.op_name();
  return name == op::kCtaId || name == op::kCtaIdInCluster || name == op::kThreadId;
}

Result<> check_known_on_host(RegionStmt region, std::span<const Call> calls) {
  std::set<std::uint32_t> local;
  walk<Bind>(region.body(), [&](Bind bind) { local.insert(bind.var().id()); });
  for (const Call call : calls) {
    if (gives_extent(call) &&
        any_of<Var>(call.args()[0], [&](Var var) { return local.contains(var.id()); })) {
      return error(Code::OutOfScope, "the host needs this extent to launch the kernel")
          .at(call.location())
          .help("compute it before T.device_entry");
    }
  }
  return {};
}

/// Apache TVM says so among the parameters that it lists for a function's launches.
bool asks_to_start_early(const Function& function) {
  const std::optional<Expr> listed = function.attrs().find("tirx.kernel_launch_params");
  return listed && any_of<StringImm>(*listed, [](StringImm tag) {
           return tag.value() == "tirx.use_programtic_dependent_launch";
         });
}

class ThreadBinder {
 public:
  ThreadBinder(const Function& function, const Context& context)
      : rewriter_(function, context),
        out_(rewriter_.out()),
        starts_early_(asks_to_start_early(function)) {}

  Result<Function> run() {
    return rewriter_.on([&](Rewriter&, RegionStmt region) { return bind_region(region); })
        .on([&](Rewriter&, Call call) { return on_device_ ? index_for(call) : std::nullopt; })
        .on([&](Rewriter&, Evaluate statement) {
          // The size of the pool stays, for `allocate-shared`.
          const bool is_taken = on_device_ && as_call(statement.value(), op::kLaunchAttr) &&
                                !declared_pool_bytes(statement.value());
          return is_taken ? Outcome::Replaced : Outcome::Keep;
        })
        .run();
  }

 private:
  Outcome bind_region(RegionStmt region) {
    if (region.op().name() != op::kDeviceEntry) return Outcome::Keep;
    LaunchConfig launch =
        LaunchConfig::of(region).map([&](Expr value) { return rewriter_(value); });
    if (Result<> derived = derive(region, launch); !derived) {
      out_.fail(std::move(derived).error());
      return Outcome::Replaced;
    }
    on_device_ = true;
    const SeqStmt body = rewriter_.body(region.body());
    on_device_ = false;
    device_entry(out_, launch, body);
    return Outcome::Replaced;
  }

  /// Fills in what the launch leaves out, and checks the rest against the hierarchy.
  Result<> derive(RegionStmt region, LaunchConfig& launch) {
    std::vector<Call> calls;
    walk<Call>(region.body(), [&](Call call) { calls.push_back(call); });
    TRY(check_known_on_host(region, calls));
    TRY(derive_extents(calls, op::kCtaId, launch.grid));
    TRY(derive_extents(calls, op::kCtaIdInCluster, launch.cluster));
    TRY(derive_extents(calls, op::kThreadId, launch.block));
    if (launch.grid.empty()) launch.grid = {1};
    if (starts_early_ && !launch.programmatic_stream_serialization)
      launch.programmatic_stream_serialization = 1;
    for (const Call call : calls) {
      if (call.op_name() != op::kLaunchAttr) continue;
      if (const auto limit = kernel_attr_of(call.args()[0].to<StringImm>().value()))
        launch.kernel_attrs.emplace_back(*limit, rewriter_(call.args()[1]));
    }

    // The outermost level that is named gives the size of the block. A lone warpgroup may have
    // fewer than four warps.
    const auto has = [&](std::string_view op) {
      return std::ranges::find(calls, op, &Call::op_name) != calls.end();
    };
    for (const Level& level : kLevels) {
      for (const Call call : calls) {
        if (call.op_name() != level.op) continue;
        const std::int64_t extent = call.args()[0].as_int().value_or(0);
        if (extent < 1 || extent > 1024) {
          return error(Code::Operands, "the extent of `{}` must be a constant from 1 to 1024",
                       level.op)
              .at(call.location());
        }
        if (level.op == op::kWarpgroupId && extent == 1 && has(op::kWarpIdInWg) &&
            (launch.block.empty() || threads_of(launch) < kWarpgroup) && !has(op::kWarpId)) {
          continue;
        }
        if (launch.block.empty()) launch.block = {extent * level.unit};
        const std::optional<std::int64_t> threads = threads_of(launch);
        const std::int64_t covered = level.within == 0
                                         ? threads.value_or(0)
                                         : std::min(threads.value_or(level.within), level.within);
        if (threads && extent * level.unit != covered) {
          return error(Code::Operands, "`{}` of extent {} covers {} threads, but there are {}",
                       level.op, extent, extent * level.unit, covered)
              .at(call.location());
        }
      }
    }
    if (launch.block.empty()) {
      return error(Code::Operands, "this kernel does not say how many threads it has")
          .help("give T.device_entry a launch, or name the threads with T.thread_id([...])");
    }
    return {};
  }

  Result<> derive_extents(std::span<const Call> calls, std::string_view op, Operands& extents) {
    std::array<std::optional<Expr>, 3> known;
    for (std::size_t axis = 0; axis < extents.size(); ++axis)
      known[axis] = out_.expr(extents[axis]);
    for (const Call call : calls) {
      if (call.op_name() != op) continue;
      const Expr extent = rewriter_(call.args()[0]);
      std::optional<Expr>& earlier = known[call.args()[1].bits(0)];
      if (earlier && earlier->as_int() && extent.as_int() && earlier->as_int() != extent.as_int()) {
        return error(Code::Operands, "`{}` has the extent {} here, but {} elsewhere", op,
                     extent.as_int().value_or(0), earlier->as_int().value_or(0))
            .at(call.location());
      }
      if (!earlier) earlier = extent;
    }
    if (std::ranges::none_of(known, [](const auto& extent) { return extent.has_value(); }))
      return {};
    extents.clear();
    for (const std::optional<Expr>& extent : known)
      extents.push_back(extent ? Operand(*extent) : 1);
    return {};
  }

  std::optional<std::int64_t> threads_of(const LaunchConfig& launch) {
    std::int64_t threads = 1;
    for (const Operand& extent : launch.block) {
      const std::optional<std::int64_t> value = out_.expr(extent).as_int();
      if (!value || *value < 1 || *value > INT16_MAX) return std::nullopt;
      threads *= *value;
    }
    return threads;
  }

  std::optional<Expr> index_for(Call call) {
    const std::string_view name = call.op_name();
    if (name == op::kCtaId) return out_.call(op::kBlockIdx, {axis_of(call)});
    if (name == op::kCtaIdInCluster) return out_.call(op::kClusterBlockIdx, {axis_of(call)});
    if (name == op::kThreadId) return out_.call(op::kThreadIdx, {axis_of(call)});
    const Level* level = level_of(call);
    if (level == nullptr) return std::nullopt;
    const Expr rank = out_.call(op::kThreadRank);
    return floordiv(level->within == 0 ? rank : rank % level->within, level->unit);
  }

  Rewriter rewriter_;
  Builder& out_;
  bool starts_early_;
  bool on_device_ = false;
};

}  // namespace

Result<Function> bind_threads(const Function& function, const Context& context) {
  const bool needed = function.has<RegionStmt>([](RegionStmt region) {
    const auto launch = region.op().name() == op::kDeviceEntry
                            ? std::optional(LaunchConfig::of(region))
                            : std::nullopt;
    return launch && (launch->grid.empty() || launch->block.empty());
  }) || function.has<Call>([](Call call) {
    return level_of(call) != nullptr || gives_extent(call) || call.op_name() == op::kLaunchAttr;
  });
  return needed ? ThreadBinder(function, context).run() : function;
}

}  // namespace flatir::passes
