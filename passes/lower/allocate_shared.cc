// All shared memory is one array, because NVRTC deletes reads of a static array that nothing wrote
// and so would hide that fault from the simulator.

#include <flatir/ir/builtins.h>
#include <flatir/ir/operators/conventions.h>
#include <flatir/ir/operators/cuda.h>
#include <flatir/passes/lower/addressing.h>
#include <flatir/passes/passes.h>
#include <flatir/passes/rewriter.h>

#include <algorithm>
#include <map>

namespace flatir::passes {

using namespace ir;

namespace {

bool allocates_shared(Node node) {
  const auto call = as_call(node, op::kAllocTensor);
  return call && is_shared(call->type().to<TensorType>().scope());
}

struct Allocation {
  Var var;
  std::int64_t bytes = 0;
  /// A pool is declared with no elements, and is as large as its views need, unless the kernel
  /// gives its size.
  bool grows = false;
  std::int64_t offset = 0;
};

struct Plan {
  /// By the id of the variable.
  std::map<std::uint32_t, Allocation> allocations;
  std::int64_t bytes = 0;
  Allocation largest;
  /// Each tensor whose place is constant.
  std::vector<std::pair<Var, Origin>> placed;
};

Result<Plan> plan(const Function& kernel, const Context& context) {
  std::vector<Bind> binds;
  std::optional<std::int64_t> pool_bytes;
  walk(kernel.body(), [&](Node node) {
    if (node.is<Bind>()) binds.push_back(node.to<Bind>());
    if (const auto declared = declared_pool_bytes(node)) pool_bytes = declared;
  });
  Plan plan;
  Facts facts(*context.operators);
  for (const Bind bind : binds) {
    const Var var = bind.var();
    facts.define(var, bind.value());
    if (!var.is_tensor() || !is_shared(var.tensor_type().scope())) continue;
    const std::optional<Layout> layout = Layout::of(var.tensor_type());
    const bool is_allocation = allocates_shared(bind.value());
    if (!layout && is_allocation) {
      return error(Code::Unsupported, "`{}` is in shared memory, so its shape must be constant",
                   var.name())
          .at(bind.location());
    }
    const std::int64_t bytes =
        layout
            ? var.tensor_type().dtype().bytes_for(std::min<std::int64_t>(layout->span(), INT32_MAX))
            : 0;
    if (is_allocation) plan.allocations[var.id()] = {var, bytes, bytes == 0};
    if (bytes > plan.largest.bytes) plan.largest = {var, bytes};

    const Origin origin = facts.origin(var);
    const auto pool =
        origin.root ? plan.allocations.find(origin.root->id()) : plan.allocations.end();
    if (pool != plan.allocations.end() && origin.offset.constant() && bytes != 0 &&
        var.type().entry().closed)
      plan.placed.emplace_back(var, origin);
    // A view at a varying offset must lie within what the constant ones have claimed.
    if (pool != plan.allocations.end() && pool->second.grows && origin.offset.constant()) {
      const Wide end = std::min<Wide>(origin.offset.max + bytes, INT32_MAX);
      pool->second.bytes = std::max(pool->second.bytes, static_cast<std::int64_t>(end));
    }
  }

  for (auto& [id, allocation] : plan.allocations) {
    const TensorType type = allocation.var.tensor_type();
    if (type.data_alignment() > kPoolAlignment) {
      return error(Code::Unsupported, "shared memory is aligned to at most {} bytes",
                   kPoolAlignment)
          .at(allocation.var.location());
    }
    if (allocation.grows && pool_bytes) allocation.bytes = *pool_bytes;
    const std::int64_t alignment = std::max<std::int64_t>(type.data_alignment(), 16);
    allocation.offset = (plan.bytes + alignment - 1) / alignment * alignment;
    plan.bytes = allocation.offset + allocation.bytes;
  }
  return plan;
}

}  // namespace

Result<Function> allocate_shared(const Function& function, const Context& context) {
  const bool done = function.attrs().find(attr::kSharedBytes).has_value();
  if (!function.is_kernel() || done || !function.has<Call>(allocates_shared)) return function;
  const Plan planned = TRY(plan(function, context));
  if (planned.bytes > max_shared_bytes(context.arch)) {
    return error(Code::Resources,
                 "the kernel needs {} bytes of shared memory, and the limit on {} is {}",
                 planned.bytes, to_string(context.arch), max_shared_bytes(context.arch))
        .at(planned.largest.var.location(),
            fmt::format("this takes {} bytes", planned.largest.bytes))
        .help("use a smaller tile, or fewer stages");
  }

  Rewriter rewriter(function, context);
  Builder& out = rewriter.out();
  rewriter.start();
  out.set_attr(attr::kSharedBytes, planned.bytes);
  Operands tensors;
  for (const auto& [var, origin] : planned.placed) {
    const Wide offset = planned.allocations.at(origin.root.value().id()).offset + origin.offset.min;
    const Expr type = out.make<TypeImm>(out.opaque_type(opaque::kType), rewriter(var.type()));
    tensors.emplace_back(out.tuple({var.name(), offset, type}));
  }
  out.set_attr(attr::kSharedTensors, out.tuple(tensors));
  const Tensor all = out.alloc(
      "shared", out.tensor_type({planned.bytes}, uint8,
                                {.scope = MemoryScope::SharedDyn, .alignment = kPoolAlignment}));
  rewriter.on([&](Rewriter&, Evaluate statement) {
    return declared_pool_bytes(statement.value()) ? Outcome::Replaced : Outcome::Keep;
  });
  rewriter.on([&](Rewriter&, Bind bind) {
    if (!allocates_shared(bind.value())) return Outcome::Keep;
    const Allocation& allocation = planned.allocations.at(bind.var().id());
    const Expr start =
        allocation.offset == 0 ? out.data(all) : out.address_of(all, {allocation.offset});
    const auto type = rewriter(bind.var().type()).to<TensorType>();
    rewriter.substitute(bind.var(), out.view(bind.var().name(), type, start));
    return Outcome::Replaced;
  });
  rewriter.emit(function.body());
  return rewriter.finish();
}

}  // namespace flatir::passes
