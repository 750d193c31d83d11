#include <flatir/ir/host/launch_needs.h>
#include <flatir/ir/operators/checks.h>
#include <flatir/ir/operators/output.h>

#include <set>

namespace flatir::ir {
namespace {

/// A loop may spin on another thread's flag, and an opaque operator may synchronise.
bool may_wait(Node node, const Registry& operators) {
  if (node.is<While>()) return true;
  const auto op = node.as<Op>();
  if (!op || op->name() == op::kPrint) return false;
  const Operator* row = operators.find(op->name());
  return row == nullptr || row->effect == Effect::Opaque;
}

}  // namespace

Result<LaunchNeeds> LaunchNeeds::of(const Function& kernel, const Module& module,
                                    const Registry& operators) {
  LaunchNeeds needs;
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
      needs.prints = needs.prints || as_call(tree[id], op::kPrint);
      const auto callee = tree[id].as<GlobalVar>();
      if (callee && seen.emplace(callee->name()).second) pending.push_back(TRY(module[*callee]));
    }
  }
  if (asserts) needs.assertions = waits ? Assertions::Trap : Assertions::Exit;

  // NVRTC may widen the load of a tensor's last elements to 16 bytes.
  const std::int64_t used = std::clamp<std::int64_t>(
      kernel.attrs().integer(attr::kSharedBytes).value_or(0), 0, INT32_MAX);
  needs.shared_bytes = used + (-used & 15);

  const std::vector<std::int64_t> only_read = kernel.attrs().integers(attr::kReadOnly);
  for (const Var param : kernel.params())
    needs.writes.push_back(!param.dtype() &&
                           std::ranges::count(only_read, needs.writes.size()) == 0);
  return needs;
}

}  // namespace flatir::ir
