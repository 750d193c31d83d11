#include <flatir/sim/check/clock.h>

#include <algorithm>
#include <array>
#include <vector>

namespace flatir::sim {

/// What is known of one cluster. It changes only while one clock holds it.
struct Clock::Times {
  /// Lanes that are known beyond their agent's entry in `whole`.
  struct Lead {
    Agent agent{};
    u32 time = 0;
    LaneMask lanes = 0;
  };

  u32 cluster = 0;
  std::vector<u32> whole;
  /// In order of agent. No lane has two.
  std::vector<Lead> leads;

  [[nodiscard]] u32 whole_time(Agent agent) const {
    const auto at = static_cast<std::size_t>(agent);
    return at < whole.size() ? whole[at] : 0;
  }

  [[nodiscard]] LaneMask misses(Lead asked) const {
    if (asked.time <= whole_time(asked.agent)) return 0;
    for (const Lead& lead : std::ranges::equal_range(leads, asked.agent, {}, &Lead::agent)) {
      if (asked.time <= lead.time) asked.lanes &= ~lead.lanes;
    }
    return asked.lanes;
  }

  [[nodiscard]] bool includes(const Times& other) const {
    if (other.whole.size() > whole.size()) return false;
    for (std::size_t at = 0; at < other.whole.size(); ++at) {
      if (other.whole[at] > whole[at]) return false;
    }
    return std::ranges::all_of(other.leads, [&](const Lead& lead) { return misses(lead) == 0; });
  }

  void raise(Lead raised) {
    if ((raised.lanes = misses(raised)) == 0) return;
    LaneMask covered = raised.lanes;
    u32 earliest = raised.time;
    const auto siblings = std::ranges::equal_range(leads, raised.agent, {}, &Lead::agent);
    for (Lead& lead : siblings) {
      if (lead.time == raised.time) raised.lanes |= lead.lanes;
      covered |= lead.lanes;
      if ((lead.lanes &= ~raised.lanes) != 0) earliest = std::min(earliest, lead.time);
    }
    leads.insert(siblings.end(), raised);
    if (covered == kAllLanes) {
      const auto at = static_cast<std::size_t>(raised.agent);
      if (at >= whole.size()) whole.resize(at + 1);
      whole[at] = earliest;
    }
    drop_stale_leads();
  }

  void join(const Times& other) {
    if (other.whole.size() > whole.size()) whole.resize(other.whole.size());
    for (std::size_t at = 0; at < other.whole.size(); ++at)
      whole[at] = std::max(whole[at], other.whole[at]);
    drop_stale_leads();
    for (const Lead& lead : other.leads) raise(lead);
  }

  void drop_stale_leads() {
    std::erase_if(leads, [&](const Lead& lead) {
      return lead.lanes == 0 || lead.time <= whole_time(lead.agent);
    });
  }
};

/// An immutable radix tree of clusters.
struct Clock::Tree {
  static constexpr u32 kBits = 3;

  /// A join that has been worked out. Two flags that each carry the past of a whole grid differ in
  /// every node, and without this each block that used both would walk all of them.
  struct Joined {
    std::weak_ptr<const Tree> with;
    /// Null if this tree includes the other.
    std::shared_ptr<const Tree> result;
  };

  u32 height = 0;
  /// At height 0.
  std::shared_ptr<Times> times;
  std::array<std::shared_ptr<const Tree>, 1 << kBits> children;
  mutable std::array<Joined, 2> recent;
};

namespace {

using Times = Clock::Times;
using Tree = Clock::Tree;
using TreePointer = std::shared_ptr<const Tree>;

Times& editable(std::shared_ptr<Times>& times) {
  if (times.use_count() > 1) times = std::make_shared<Times>(*times);
  return *times;
}

void join_times(std::shared_ptr<Times>& times, const std::shared_ptr<Times>& other) {
  if (other == nullptr || times == other) return;
  if (times == nullptr || other->includes(*times)) {
    times = other;
  } else if (!times->includes(*other)) {
    editable(times).join(*other);
  }
}

const std::shared_ptr<Times>* find_times(const Tree* tree, u64 cluster) {
  if (tree == nullptr || cluster >> Tree::kBits * tree->height != 0) return nullptr;
  while (tree != nullptr && tree->height > 0)
    tree = tree->children[bit_field(cluster, Tree::kBits * (tree->height - 1), Tree::kBits)].get();
  return tree != nullptr ? &tree->times : nullptr;
}

TreePointer parent_of(TreePointer child, u32 position) {
  Tree parent{.height = child->height + 1};
  parent.children[position] = std::move(child);
  return std::make_shared<const Tree>(std::move(parent));
}

TreePointer recalled(const TreePointer& a, const TreePointer& b) {
  for (const Tree::Joined& joined : a->recent) {
    if (!joined.with.owner_before(b) && !b.owner_before(joined.with))
      return joined.result != nullptr ? joined.result : a;
  }
  return nullptr;
}

TreePointer join_trees(const TreePointer& a, const TreePointer& b) {
  if (a == nullptr || a == b) return b;
  if (b == nullptr) return a;
  if (a->height < b->height) return join_trees(parent_of(a, 0), b);
  if (b->height < a->height) return join_trees(a, parent_of(b, 0));
  if (TreePointer known = recalled(b, a)) return known;
  if (TreePointer known = recalled(a, b)) return known;

  Tree both{a->height, a->times};
  join_times(both.times, b->times);
  std::ranges::transform(a->children, b->children, both.children.begin(), join_trees);
  const auto is_both = [&](const TreePointer& it) {
    return it->times == both.times && it->children == both.children;
  };
  const auto remember = [](const TreePointer& tree, Tree::Joined joined) {
    tree->recent = {std::move(joined), std::move(tree->recent[0])};
    return tree->recent[0].result != nullptr ? tree->recent[0].result : tree;
  };
  if (is_both(b)) return remember(b, {a});
  if (is_both(a)) return remember(a, {b});
  return remember(a, {b, std::make_shared<const Tree>(std::move(both))});
}

/// The tree, or a new one at `height`, with these times in place of their cluster's.
TreePointer with_times(const Tree* tree, u32 height, const std::shared_ptr<Times>& times) {
  Tree made{.height = height};
  if (height == 0) {
    made.times = times;
  } else {
    if (tree != nullptr) made.children = tree->children;
    TreePointer& child =
        made.children[bit_field(times->cluster, Tree::kBits * (height - 1), Tree::kBits)];
    child = with_times(child.get(), height - 1, times);
  }
  return std::make_shared<const Tree>(std::move(made));
}

void insert_times(TreePointer& tree, const std::shared_ptr<Times>& times) {
  const std::shared_ptr<Times>* old = find_times(tree.get(), times->cluster);
  if (old != nullptr && (*old)->includes(*times)) return;
  std::shared_ptr<Times> both = old != nullptr ? *old : nullptr;
  join_times(both, times);
  const u32 needed = (std::bit_width(times->cluster) + Tree::kBits - 1) / Tree::kBits;
  while (tree != nullptr && tree->height < needed) tree = parent_of(tree, 0);
  tree = with_times(tree.get(), tree != nullptr ? tree->height : needed, both);
}

}  // namespace

const Times* Clock::times_of(u32 cluster) const {
  if (home_ == nullptr || home_->cluster == cluster) return home_.get();
  const std::shared_ptr<Times>* found = find_times(others_.get(), cluster);
  return found != nullptr ? found->get() : nullptr;
}

LaneMask Clock::misses(const Moment& moment) const {
  const Times* times = times_of(moment.cluster);
  return times != nullptr ? times->misses({moment.agent, moment.time, moment.lanes}) : moment.lanes;
}

std::span<const u32> Clock::whole_times(u32 cluster) const {
  const Times* times = times_of(cluster);
  return times != nullptr ? times->whole : std::span<const u32>();
}

void Clock::move_home(u32 cluster) {
  if (home_ != nullptr && home_->cluster == cluster) return;
  if (home_ != nullptr) insert_times(others_, home_);
  const std::shared_ptr<Times>* found = find_times(others_.get(), cluster);
  home_ = found != nullptr ? *found : std::make_shared<Times>(Times{cluster});
}

void Clock::raise(const Moment& moment) {
  if (moment.time == 0 || knows(moment)) return;
  move_home(moment.cluster);
  editable(home_).raise({moment.agent, moment.time, moment.lanes});
}

void Clock::absorb(const Clock& other) {
  if (empty()) {
    *this = other;
    return;
  }
  others_ = join_trees(others_, other.others_);
  move_home(other.home_->cluster);
  join_times(home_, other.home_);
}

}  // namespace flatir::sim
