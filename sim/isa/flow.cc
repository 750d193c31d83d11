#include <flatir/sim/isa/flow.h>

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>
#include <vector>

namespace flatir::sim {
namespace {

using Graph = std::vector<std::vector<u32>>;

/// Ranks what the entry reaches in reverse postorder, and returns it in postorder. Of a node's
/// successors, the first gets the highest rank.
std::vector<u32> rank_nodes(const Graph& successors, std::span<Instruction> code) {
  std::vector<u32> postorder;
  std::vector<bool> seen(code.size());
  std::vector<std::pair<u32, u32>> path{{0, 0}};
  seen[0] = true;
  while (!path.empty()) {
    auto& [node, edge] = path.back();
    if (edge == successors[node].size()) {
      code[node].rank = static_cast<u32>(code.size() - postorder.size());
      postorder.push_back(node);
      path.pop_back();
    } else if (const u32 next = successors[node][edge++]; !seen[next]) {
      seen[next] = true;
      path.emplace_back(next, 0);
    }
  }
  return postorder;
}

/// For each node, the rank of the header of the innermost loop around it, or 0.
std::vector<u32> innermost_loops(const Graph& successors, const std::vector<u32>& postorder,
                                 std::span<const Instruction> code) {
  Graph predecessors(code.size());
  for (const u32 node : postorder) {
    for (const u32 next : successors[node]) predecessors[next].push_back(node);
  }
  std::vector<u32> loop(code.size());
  for (const u32 header : std::views::reverse(postorder)) {
    const u32 rank = code[header].rank;
    std::vector<u32> work = predecessors[header];
    while (!work.empty()) {
      const u32 node = work.back();
      work.pop_back();
      if (code[node].rank < rank || loop[node] == rank) continue;
      loop[node] = rank;
      work.insert(work.end(), predecessors[node].begin(), predecessors[node].end());
    }
  }
  return loop;
}

}  // namespace

void analyse_flow(std::span<Instruction> code) {
  Graph successors(code.size());
  for (u32 pc = 0; pc < code.size(); ++pc) {
    successors[pc] = code[pc].targets;
    if (code[pc].falls_through || code[pc].guard) successors[pc].push_back(pc + 1);
  }
  const std::vector<u32> loop = innermost_loops(successors, rank_nodes(successors, code), code);
  for (u32 pc = 0; pc < code.size(); ++pc) {
    // Edges that leave the loop go first. A loop that starts at their end is not this one.
    const auto stays = [&](u32 next) { return loop[next] == loop[pc]; };
    std::vector<u32> sorted;
    std::ranges::remove_copy_if(successors[pc], std::back_inserter(sorted), stays);
    std::ranges::copy_if(successors[pc], std::back_inserter(sorted), stays);
    code[pc].loop = loop[pc];
    const bool exits = !code[pc].falls_through && code[pc].targets.empty();
    code[pc].leaves_loop = loop[pc] != 0 && (exits || !std::ranges::all_of(sorted, stays));
    successors[pc] = std::move(sorted);
  }
  for (const u32 pc : rank_nodes(successors, code)) {
    const auto is_doomed = [&](u32 next) { return code[next].doomed; };
    const bool exits = !code[pc].falls_through && code[pc].targets.empty() && !code[pc].doomed;
    if (!successors[pc].empty())
      code[pc].doomed = !exits && std::ranges::all_of(successors[pc], is_doomed);
  }
}

}  // namespace flatir::sim
