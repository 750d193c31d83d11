#include <flatir/runtime/launch/assertions.h>

#include <set>

namespace flatir::runtime {

using namespace ir;

namespace {

/// A loop may spin on another thread's flag, and an opaque operator may synchronise.
bool may_wait(Node node, const Registry& operators) {
  if (node.is<While>()) return true;
  const auto op = node.as<Op>();
  const Operator* row = op ? operators.find(op->name()) : nullptr;
  return op && (row == nullptr || row->effect == Effect::Opaque);
}

}  // namespace

Result<Assertions> assertions_of(const Function& kernel, const Module& module,
                                 const Registry& operators) {
  bool asserts = false;
  bool waits = false;
  std::set<std::string, std::less<>> seen;
  for (std::vector<Function> pending{kernel}; !pending.empty();) {
    const Function function = pending.back();
    pending.pop_back();
    const Tree& tree = function.tree();
    for (std::size_t id = 0; id < tree.size(); ++id) {
      asserts = asserts || can_fail(tree[id]);
      waits = waits || may_wait(tree[id], operators);
      const auto callee = tree[id].as<GlobalVar>();
      if (callee && seen.emplace(callee->name()).second) pending.push_back(TRY(module[*callee]));
    }
  }
  if (!asserts) return Assertions::None;
  return waits ? Assertions::Trap : Assertions::Exit;
}

Reports::Reports() {
  for (std::size_t number = kTrapping + 1; number < kCount; ++number) reports_[number].exits = 1;
}

Result<> Reports::map(const Driver& driver) {
  TRY(call<&Driver::host_register>(driver, "map host memory", this, sizeof *this,
                                   CU_MEMHOSTREGISTER_DEVICEMAP));
  return call<&Driver::host_get_device_pointer>(driver, "map host memory", &address_,
                                                reports_.data(), 0U);
}

std::size_t Reports::claim() {
  for (std::size_t number = kTrapping + 1; number < kCount; ++number) {
    if (!claimed_[number].test_and_set()) return number;
  }
  return kTrapping;
}

std::uint64_t Reports::collect(std::size_t number) {
  const std::uint64_t site = reports_[number].site;
  if (site != 0) reports_[number].site = 0;
  claimed_[number].clear();
  return site;
}

}  // namespace flatir::runtime
