#include <flatir/tests/fuzz/tiles/steps.h>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

/// A copy by TMA between new tensors.
Operation tma_copy(Kernel& kernel, const Team& team, bool loads) {
  Choices& choices = kernel.choices;
  const DType dtype = any_dtype(choices);
  const int sixteen_bytes = strip_of(0, dtype);
  Request tile{.space = Space::Shared, .dtype = dtype, .written = loads};
  for (int rank = choices.pick({1, 2, 2, 2, 3, 3, 4, 5}); rank > 1; --rank)
    tile.shape.push_back(rank == 2 ? choices.pick({8, 1, 3, 5, 16}) : choices.pick({1, 2}));
  // A box starts at a multiple of 128 bytes or of the swizzle's period, which 8 rows always are.
  tile.grains.assign(tile.shape.size(), 1);
  if (!tile.shape.empty()) tile.grains.back() = 8;
  if (!tile.shape.empty() && !choices.one_in(3)) {
    tile.swizzle = choices.below(4);
    tile.grains.push_back(strip_of(*tile.swizzle, dtype));
    tile.shape.push_back(tile.grains.back() * choices.pick({1, 1, 2}));
  } else {
    tile.whole_rows = !tile.shape.empty() && choices.one_in(2);
    tile.grains.push_back(sixteen_bytes * (tile.whole_rows ? 1 : 8));
    tile.shape.push_back(sixteen_bytes * choices.pick({1, 2, 3, 8, tile.shape.empty() ? 64 : 4}));
  }
  Request tensor{.dtype = dtype,
                 .shape = tile.shape,
                 .written = !loads,
                 .clipped = choices.one_in(2),
                 .starts_inside = !loads};
  tensor.grains.assign(tile.shape.size(), 1);
  tensor.grains.back() = sixteen_bytes;

  const Slice shared = place(kernel, team, tile);
  const Slice global = place(kernel, team, tensor);
  Operation copy{{"copy_async", loads ? shared : global, {loads ? global : shared}}, "tma", team};
  if (choices.one_in(6)) copy.options.emplace_back("prefetch_tensormap=True");
  if (choices.one_in(6)) {
    copy.options.push_back(
        fmt::format(R"(cache_hint="evict_{}")", choices.pick({"first", "normal", "last"})));
  }
  return copy;
}

int bytes_of(const Operation& copy) {
  return size_of(copy.destination.shape()) * copy.destination.tensor->dtype.bytes();
}

/// A new mbarrier, which expects these bytes in the blocks where the condition holds.
std::string barrier_expecting(Kernel& kernel, int bytes, const std::string& condition = "True") {
  const std::string barrier = kernel.name("full");
  kernel.line(barrier + " = BarrierRing(pool, 1)");
  kernel.line(barrier + ".init()", {"if thread == 0:"});
  kernel.line("T.ptx.fence.mbarrier_init()", {"if thread == 0:"});
  kernel.line(fmt::format("{}.expect(0, {})", barrier, bytes),
              {"if thread == 0:", fmt::format("if {}:", condition)});
  return barrier;
}

std::string wait_for(const std::string& barrier) {
  return fmt::format("T.ptx.mbarrier.try_wait({}.at(0), 0)", barrier);
}

}  // namespace

void cp_async(Kernel& kernel) {
  Choices& choices = kernel.choices;
  const Team team = kernel.team(kernel.any_scope(), 4, /*may_loop=*/true);
  const DType dtype = any_dtype(choices);
  const int run = std::max(choices.pick({16, 8, 4}) / dtype.bytes(), 1);
  Shape shape = any_shape(choices, team.size == 1 ? 4 : team.size * 2 / team.parts);
  shape.back() *= run;
  Shape grains(shape.size(), 1);
  grains.back() = run;

  Request tile{Space::Shared, dtype, shape, true, grains};
  if (shape.size() > 1 && size_of(shape) / shape.back() <= 16 && choices.one_in(2))
    tile.swizzle = choices.below(4);
  Operation copy{{}, "cp.async", team, /*clip=*/choices.one_in(3)};
  copy.name = "copy_async";
  copy.destination = place(kernel, team, tile);
  copy.sources = {place(kernel, team,
                        {.dtype = dtype, .shape = shape, .grains = grains, .clipped = copy.clip})};
  if (!predict(copy, kernel.actors(team))) return;

  const bool waits = !omits_wait(kernel, "cp.async");
  perform(kernel, copy);
  kernel.line("T.ptx.cp_async.commit_group()");
  if (waits) kernel.line("T.ptx.cp_async.wait_group(0)");
  offer(kernel, team, copy.destination);
}

void tma_load(Kernel& kernel) {
  const Team team = kernel.team(Scope::Thread, 2, /*may_loop=*/true);
  Operation copy = tma_copy(kernel, team, true);
  if (!predict(copy, kernel.actors(team))) return;
  const std::string barrier = barrier_expecting(kernel, bytes_of(copy) * team.parts);
  copy.options.push_back(fmt::format("mbar={}.at(0)", barrier));
  kernel.sync_with_async();
  const bool waits = !omits_wait(kernel, "tma load");
  perform(kernel, copy);
  if (waits) kernel.line(wait_for(barrier));
  offer(kernel, team, copy.destination);
}

/// Each block of a cluster loads a share, and delivers it to the blocks of the mask.
void tma_multicast(Kernel& kernel) {
  Choices& choices = kernel.choices;
  Team team = kernel.team(Scope::Thread, 1);
  team.parts = kernel.cluster;
  team.part = "rank";
  Operation copy = tma_copy(kernel, team, true);
  const int all = (1 << kernel.cluster) - 1;
  const int mask = choices.one_in(2) ? 1 + choices.below(all) : all;
  for (int block = 0; block < kernel.blocks; ++block) {
    const int rank = block % kernel.cluster;
    const std::vector<Cell> share = read(std::get<Slice>(copy.sources[0]), {block, rank});
    for (int target = 0; target < kernel.cluster; ++target) {
      if ((mask >> target & 1) != 0) write(copy.destination, {block - rank + target, rank}, share);
    }
  }

  const std::string receives = fmt::format("{} >> rank & 1 == 1", mask);
  const std::string barrier = barrier_expecting(kernel, bytes_of(copy) * team.parts, receives);
  copy.options.push_back(fmt::format("mbar={}.at(0), cta_mask={}", barrier, mask));
  kernel.sync_with_async(/*whole_cluster=*/true);
  perform(kernel, copy);
  kernel.line(wait_for(barrier), {fmt::format("if {}:", receives)});
  kernel.line("T.cuda.cluster_sync()");
  offer(kernel, team, copy.destination);
  kernel.note("lowering tma multicast");
}

/// Both blocks of a pair load for themselves, and one block's barrier counts all the bytes.
void tma_pair(Kernel& kernel) {
  const Team team = kernel.team(Scope::Thread, 1);
  Operation copy = tma_copy(kernel, team, true);
  if (!predict(copy, kernel.actors(team))) return;
  const int leader = kernel.choices.below(2);
  const std::string leads = fmt::format("rank == {}", leader);
  const std::string barrier = barrier_expecting(kernel, bytes_of(copy) * 2, leads);
  copy.options.push_back(fmt::format("mbar={}.at(0, rank={}), cta_group=2", barrier, leader));
  kernel.sync_with_async(/*whole_cluster=*/true);
  perform(kernel, copy);
  kernel.line(wait_for(barrier), {fmt::format("if {}:", leads)});
  kernel.line("T.cuda.cluster_sync()");
  offer(kernel, team, copy.destination);
  kernel.note("lowering tma pair");
}

void tma_store(Kernel& kernel) {
  const Team team = kernel.team(Scope::Thread, 2, /*may_loop=*/true);
  const Operation copy = tma_copy(kernel, team, false);
  if (!predict(copy, kernel.actors(team))) return;
  kernel.sync_with_async();
  perform(kernel, copy);
  kernel.line("T.ptx.cp_async.bulk.commit_group()");
  kernel.line("T.ptx.cp_async.bulk.wait_group(0, read=False)");
  offer(kernel, team, copy.destination);
}

}  // namespace flatir::fuzz::tiles
