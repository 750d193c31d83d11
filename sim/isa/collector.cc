#include <flatir/sim/isa/collector.h>

#include <algorithm>

namespace flatir::sim {
namespace {

constexpr std::string_view kCollectorBuffers[] = {"a", "b0", "b1", "b2", "b3"};
/// By `CollectorUsage::Operation`.
constexpr std::string_view kCollectorOperations[] = {"fill", "use", "lastuse", "discard"};

void report_stale(Cluster& cluster, const Site& use, const Collected& collected,
                  std::string_view why) {
  cluster.report.fail(Kind::Misuse, fmt::format("a collector buffer is used, but {}", why),
                      {{use}, {collected.fill, "fills the buffer"}});
}

}  // namespace

void CollectorAccess::see(Cluster& cluster, std::size_t index,
                          std::span<const OperandRow> rows) const {
  if (!collected) return;
  if (fills) {
    collected->contents.emplace_back(rows.begin(), rows.end());
  } else if (index < collected->contents.size() &&
             !std::ranges::equal(rows, collected->contents[index])) {
    report_stale(cluster, site, *collected, "its operand has changed in memory since the fill");
  }
}

CollectorUsage CollectorUsage::decode(Decoder& d, bool weight_stationary) {
  const u32 first = weight_stationary ? 1 : 0;
  const u32 end = weight_stationary ? std::size(kCollectorBuffers) : 1;
  for (u32 buffer = first; buffer < end; ++buffer) {
    for (u32 operation = 0; operation < std::size(kCollectorOperations); ++operation) {
      if (d.take(fmt::format("collector::{}::{}", kCollectorBuffers[buffer],
                             kCollectorOperations[operation]))) {
        return {buffer, static_cast<Operation>(operation)};
      }
    }
  }
  return {first, Operation::Discard};
}

std::optional<CollectorAccess> CollectorUsage::issue(const Warp& warp, Block& block,
                                                     Collected operand) const {
  std::shared_ptr<Collected>& held = block.tensor.collectors[buffer];
  if (operation == Operation::Discard) {
    held.reset();
    return CollectorAccess{};
  }
  if (operation == Operation::Fill) {
    operand.fill = warp.site();
    held = std::make_shared<Collected>(std::move(operand));
    return CollectorAccess{held, true};
  }
  if (!held) {
    warp.fail(Kind::Misuse,
              "collector buffer {} is used, but was never filled or has been discarded since",
              kCollectorBuffers[buffer]);
    return std::nullopt;
  }
  if (held->source != operand.source || held->rows != operand.rows ||
      held->mn_major != operand.mn_major) {
    report_stale(*warp.cluster, warp.site(), *held, "it was filled with another matrix");
    return std::nullopt;
  }
  return CollectorAccess{operation == Operation::LastUse ? std::exchange(held, nullptr) : held,
                         false, warp.site()};
}

}  // namespace flatir::sim
