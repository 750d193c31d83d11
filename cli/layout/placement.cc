#include <flatir/cli/layout/placement.h>
#include <flatir/passes/tile/fragment.h>

#include <algorithm>
#include <set>

namespace flatir::cli {
namespace {

namespace axis = ir::axis;

/// Of a register, a bank, and a column of tensor memory.
constexpr std::int64_t kWordBits = 32;
constexpr std::int64_t kBanks = 32;
/// The widest access of a thread takes this many banks, and a swizzle moves them together.
constexpr std::int64_t kBanksInChunk = 4;
/// The fewest lanes of tensor memory that an instruction takes.
constexpr std::int64_t kLanesInGroup = 16;

std::set<std::string> axes_of(const ir::Layout& layout) {
  std::set<std::string> axes;
  for (const auto* iters : {&layout.shard, &layout.replica}) {
    for (const ir::Layout::Iter& iter : *iters) axes.insert(iter.axis);
  }
  for (const auto& [name, amount] : layout.offset) axes.insert(name);
  return axes;
}

bool counts_threads(std::string_view name) { return passes::threads_per_step(name).has_value(); }

/// "4 copies, 1 thread apart".
std::string describe_copies(const ir::Layout::Iter& replica) {
  const std::optional<std::int64_t> threads = passes::threads_per_step(replica.axis);
  const ir::Wide distance = ir::Wide{replica.stride} * threads.value_or(1);
  const std::string_view unit = threads ? "thread" : replica.axis == axis::kTmemLane ? "lane" : "";
  return unit.empty()
             ? fmt::format("{} copies, {} apart on `{}`", replica.extent, distance, replica.axis)
             : fmt::format("{} copies, {} {}{} apart", replica.extent, distance, unit,
                           distance == 1 ? "" : "s");
}

}  // namespace

Result<Placement> Placement::of(const DeclaredTensor& tensor, bool offsets) {
  const ir::TensorType type = tensor.var.tensor_type();
  auto shape = type.static_shape();
  std::optional<ir::Layout> layout = ir::Layout::of(type);
  if (!shape || !layout) {
    return error(Code::Layout, "the shape or the layout of `{}` is known only at run time",
                 tensor.var.name())
        .at(tensor.location);
  }
  if (layout->size() < 1)
    return error(Code::Layout, "`{}` has no elements", tensor.var.name()).at(tensor.location);
  // Within these bounds, nothing that follows can overflow.
  constexpr std::int64_t kMaxSpan = std::int64_t{1} << 40;
  const auto is_huge = [&](const std::string& name) { return layout->span(name) > kMaxSpan; };
  if (layout->size() > kMaxSpan || std::ranges::any_of(axes_of(*layout), is_huge))
    return error(Code::Limit, "`{}` is too large to draw", tensor.var.name()).at(tensor.location);
  return Placement(tensor, *std::move(shape), *std::move(layout), offsets);
}

Placement::Placement(DeclaredTensor tensor, std::vector<std::int64_t> shape, ir::Layout layout,
                     bool offsets)
    : tensor_(std::move(tensor)), shape_(std::move(shape)), layout_(std::move(layout)) {
  const ir::MemoryScope scope = tensor_.var.tensor_type().scope();
  const std::set<std::string> axes = axes_of(layout_);
  if (scope == ir::MemoryScope::Tmem) {
    unit_ = Unit::TensorMemory;
  } else if (scope == ir::MemoryScope::Local) {
    unit_ = std::ranges::any_of(axes, counts_threads) ? Unit::Thread : Unit::Register;
  } else if (is_shared(scope) && !offsets) {
    unit_ = Unit::Bank;
  }
  for (const std::string& name : axes) {
    const bool is_shown =
        unit_ == Unit::TensorMemory
            ? name == axis::kTmemLane || name == axis::kTmemColumn
            : name == axis::kMemory || (unit_ == Unit::Thread && counts_threads(name));
    if (!is_shown && (name != axis::kMemory || layout_.span() > 1)) other_axes_.push_back(name);
  }
}

Picture::Cell Placement::cell(std::int64_t position) const {
  const std::int64_t offset = layout_.locate(position);
  const std::int64_t word = (tensor_.bits_after_base + (offset * bits())) / kWordBits;
  const std::int64_t bank = ((word % kBanks) + kBanks) % kBanks;
  Picture::Cell cell;
  switch (unit_) {
    case Unit::Offset: cell = {std::to_string(offset), bank / kBanksInChunk}; break;
    case Unit::Bank: cell = {std::to_string(bank), bank / kBanksInChunk}; break;
    case Unit::Register: cell = {fmt::format("V{}", offset), offset * bits() / kWordBits}; break;
    case Unit::Thread: {
      std::int64_t thread = 0;
      for (const auto& [name, threads] : passes::kThreadAxes)
        thread += layout_.locate(position, name) * threads;
      cell = {fmt::format("T{}V{}", thread, offset), thread};
      break;
    }
    case Unit::TensorMemory: {
      const std::int64_t lane = layout_.locate(position, axis::kTmemLane);
      const std::int64_t column = layout_.locate(position, axis::kTmemColumn) * bits() / kWordBits;
      cell = {fmt::format("L{}C{}", lane, column), lane / kLanesInGroup};
      break;
    }
  }
  for (const std::string& name : other_axes_)
    cell.text += fmt::format(",{}={}", name, layout_.locate(position, name));
  return cell;
}

std::string Placement::packing(std::string_view container) const {
  if (bits() == kWordBits) return fmt::format("An element fills a {}.", container);
  return bits() < kWordBits ? fmt::format("{} elements share a {}.", kWordBits / bits(), container)
                            : fmt::format("An element takes {} {}s.",
                                          (bits() + kWordBits - 1) / kWordBits, container);
}

std::vector<std::string> Placement::legend() const {
  std::vector<std::string> lines;
  switch (unit_) {
    case Unit::Offset: lines = {"Each cell is the element's offset, in elements."}; break;
    case Unit::Bank:
      lines = {fmt::format("Each cell is a bank, counted from the start of `{}`. {}",
                           tensor_.base.name(), packing("bank"))};
      break;
    case Unit::Register:
      lines = {"Every thread has the whole tensor, and V2 is its value 2. " + packing("register")};
      break;
    case Unit::Thread: lines = {"T5V2 is thread 5's value 2. " + packing("register")}; break;
    case Unit::TensorMemory:
      lines = {"L5C2 is lane 5 and column 2, counted from the tensor's address. " +
               packing("column")};
      break;
  }
  std::string copies;
  for (const ir::Layout::Iter& replica : layout_.replica) {
    if (replica.extent > 1)
      copies += (copies.empty() ? "" : ", and each of those for ") + describe_copies(replica);
  }
  if (!copies.empty()) lines.push_back(fmt::format("Each cell stands for {}.", copies));
  return lines;
}

}  // namespace flatir::cli
