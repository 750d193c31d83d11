#include <flatir/sim/tests/model/program.h>

#include <algorithm>

namespace flatir::sim::model {

bool Program::reaches_peer(const Statement& statement) const {
  if (!statement.is_access()) return false;
  const std::optional<u32> owner = variables[statement.place.variable].block;
  return owner && *owner != shape.first_of(statement.threads).block;
}

bool Program::uses_peers() const {
  return std::ranges::any_of(statements, [&](const Statement& it) { return reaches_peer(it); });
}

Program Program::framed() const {
  Program whole{shape, variables};
  std::vector<Statement>& out = whole.statements;
  const auto cluster_barrier = [&] {
    out.push_back({Statement::ClusterArrive, shape.grid(), Semantics::Release});
    out.push_back({Statement::ClusterWait, shape.grid()});
  };

  for (u32 index = 0; index < variables.size(); ++index) {
    const Variable& variable = variables[index];
    if (!variable.block) continue;
    const Group warp = shape.warp(*variable.block * shape.block_warps);
    out.push_back({.type = Statement::Store,
                   .threads = variable.is_array ? warp : warp.leader(),
                   .place = {.variable = index, .bytes = variable.element_bytes},
                   .operand = Operand::Zero});
  }
  if (uses_peers()) {
    cluster_barrier();
  } else if (!out.empty()) {
    out.push_back({Statement::BlockSync, shape.grid()});
  }
  out.insert(out.end(), statements.begin(), statements.end());
  if (uses_peers()) cluster_barrier();
  return whole;
}

}  // namespace flatir::sim::model
