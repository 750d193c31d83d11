#include <flatir/ir/builder.h>
#include <flatir/ir/builtins.h>
#include <flatir/ir/host/guards.h>
#include <flatir/ir/operators/output.h>

namespace flatir::ir {
namespace {

constexpr int kTmaAlignment = 16;

struct Axis {
  std::string_view name;
  std::int64_t most_blocks;
  std::int64_t most_threads;
};

// These limits are the same on every card from sm_80 up.
constexpr auto kAxes =
    std::to_array<Axis>({{"x", INT32_MAX, 1024}, {"y", 65535, 1024}, {"z", 65535, 64}});
constexpr int kMostThreads = 1024;
constexpr int kLargestCluster = 8;

void refuse_if(Expr condition, const Operands& message, Code code = Code::Argument) {
  Builder& out = builder_of(condition);
  NamedOperands attrs{{std::string(attr::kSeparator), ""}};
  if (code == Code::Launch) attrs.emplace_back(attr::kOfLaunch, true);
  out.if_scope(condition, [&] { out.evaluate(out.call(op::kRefuse, message, attrs)); });
}

enum class Least : std::uint8_t { Zero, One };

/// The value is an int64 that was passed as unsigned, so one comparison checks both ends. The
/// interpreter pays for each node at every launch of a new shape.
void require_within(std::string_view what, Expr value, Least least, const Operand& most) {
  Builder& out = builder_of(value);
  refuse_if(least == Least::Zero ? value > most : value - 1 >= most,
            {fmt::format("{} is ", what), out.convert(value, int64),
             fmt::format(", but the limit is {} to ", static_cast<int>(least)), most},
            Code::Launch);
}

Expr alignment_of(Expr address) { return address & (~address + 1); }

Function build_launch_guard() {
  Builder out("check_launch");
  const auto extents = [&](std::string_view name) {
    std::vector<Expr> values;
    for (const Axis& axis : kAxes)
      values.push_back(out.input_scalar(fmt::format("{}_{}", name, axis.name), uint64));
    return values;
  };
  const std::vector<Expr> grid = extents("grid");
  const std::vector<Expr> block = extents("block");
  const std::vector<Expr> cluster = extents("cluster");
  const Expr shared_bytes = out.input_scalar("shared_bytes", uint64);
  const Expr most_shared_bytes = out.input_scalar("most_shared_bytes", uint64);

  for (std::size_t i = 0; i < kAxes.size(); ++i) {
    const std::string of_grid = fmt::format("the grid's {}", kAxes[i].name);
    require_within(of_grid, grid[i], Least::Zero, kAxes[i].most_blocks);
    require_within(fmt::format("the block's {}", kAxes[i].name), block[i], Least::One,
                   kAxes[i].most_threads);
    out.if_scope(cluster[i] != 1, [&] {
      require_within("a cluster's extent", cluster[i], Least::One, kLargestCluster);
      refuse_if(
          grid[i] % cluster[i] != 0,
          {of_grid + " is ", grid[i], ", which is not a whole number of clusters of ", cluster[i]},
          Code::Launch);
    });
  }
  require_within("the number of threads in a block",
                 out.bind("threads", block[0] * block[1] * block[2]), Least::One, kMostThreads);
  require_within("the number of bytes of shared memory", shared_bytes, Least::Zero,
                 most_shared_bytes);
  return out.finish().value();
}

Function build_map_start_guard() {
  Builder out("check_map_start");
  const Expr address = out.input_scalar("address", uint64);
  refuse_if(address % kTmaAlignment != 0,
            {"it is aligned to ", alignment_of(address), " bytes, not ", kTmaAlignment});
  return out.finish().value();
}

Function build_map_stride_guard() {
  Builder out("map_stride");
  const Expr axis = out.input_scalar("axis", int64);
  const Expr extent = out.input_scalar("extent", int64);
  const Expr stride = out.input_scalar("stride", int64);
  const Expr bits = out.input_scalar("bits", int64);
  const Expr inner_bytes = out.input_scalar("inner_bytes", int64);
  out.set_return_type(out.type(int64));
  // No address depends on the stride of an axis of one element, so any that TMA takes will do.
  out.if_scope(extent == 1,
               [&] { out.return_value(ceildiv(inner_bytes, kTmaAlignment) * kTmaAlignment); });
  const Expr bytes = out.bind("bytes", floordiv(stride * bits, 8));
  refuse_if(bytes % kTmaAlignment != 0, {"the stride of its axis ", axis, " is ", bytes,
                                         " bytes, which is no multiple of ", kTmaAlignment});
  out.return_value(bytes);
  return out.finish().value();
}

}  // namespace

const Function& launch_guard() {
  static const Function guard = build_launch_guard();
  return guard;
}

const Function& map_start_guard() {
  static const Function guard = build_map_start_guard();
  return guard;
}

const Function& map_stride_guard() {
  static const Function guard = build_map_stride_guard();
  return guard;
}

Result<std::optional<Function>> tensor_guard(const Function& function) {
  const bool must_be_apart = function.attrs().flag(attr::kNoPartialOverlap);
  std::vector<std::int64_t> alignments;
  if (function.is_kernel()) alignments = function.attrs().integers(attr::kAlignments);
  if (!must_be_apart && alignments.empty()) return std::nullopt;
  alignments.resize(function.params().size());

  struct Passed {
    Var param;
    Expr address;
    Expr bytes;
    std::int64_t alignment;
  };
  Builder out("check_" + function.name());
  out.set_file(function.tree().nodes().file);
  std::vector<Passed> tensors;
  for (std::size_t i = 0; i < alignments.size(); ++i) {
    const Var param = function.params()[i];
    if (!param.is_tensor()) continue;
    const Expr address = out.input_scalar(param.name(), uint64);
    const Expr bytes = out.input_scalar(fmt::format("{}_bytes", param.name()), uint64);
    tensors.push_back({param, address, bytes, alignments[i]});
  }

  for (const auto& [param, address, bytes, alignment] : tensors) {
    out.locate_at(param);
    for (const Passed& other : tensors) {
      if (!must_be_apart || other.param.is(param)) continue;
      refuse_if(
          bytes != 0 && other.address < address && address - other.address < other.bytes,
          {fmt::format("`{}` starts inside `{}`, and a vectorized loop needs its tensors to be "
                       "apart, or to start at one address",
                       param.name(), other.param.name())});
    }
    if (alignment < 2) continue;
    refuse_if(address % alignment != 0 && bytes != 0,
              {fmt::format("`{}` is aligned to ", param.name()), alignment_of(address),
               " bytes, but the kernel's accesses need ", alignment});
  }
  return std::optional(TRY(out.finish()));
}

}  // namespace flatir::ir
