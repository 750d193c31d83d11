#include <flatir/ir/builder.h>
#include <flatir/support/tests/testing.h>

#include <set>

namespace flatir::ir {
namespace {

using namespace flatir::testing;
using Iters = std::vector<Layout::Iter>;

Result<Layout> halves(SwizzleMode mode, const std::vector<std::int64_t>& shape) {
  return mma_shared_layout(float16, mode, shape);
}

// The expected strides are those that Apache TVM 0.26 gives.
TEST(Layout, TensorCoreLayoutsStoreWholeStrips) {
  using enum SwizzleMode;
  EXPECT_EQ(must(halves(None, {128, 64})).shard, (Iters{{128, 8}, {8, 1024}, {8, 1}}));
  EXPECT_EQ(must(halves(Bytes32, {128, 64})).shard, (Iters{{128, 16}, {4, 2048}, {16, 1}}));
  EXPECT_EQ(must(halves(Bytes128, {128, 128})).shard, (Iters{{128, 64}, {2, 8192}, {64, 1}}));
  EXPECT_EQ(must(halves(Bytes64, {128, 64})).swizzle, (Swizzle{3, 2, 3}));
  EXPECT_THAT(failure(halves(Bytes128, {8, 32})), HasSubstr("128-byte strips"));
}

TEST(Layout, ASwizzlePermutesTheChunksOfEachRow) {
  const Layout layout = must(halves(SwizzleMode::Bytes128, {2, 16, 64}));
  EXPECT_EQ(layout.locate((5 * 64) + 8), (5 * 64) + ((1 ^ 5) * 8));
  std::set<std::int64_t> places;
  for (std::int64_t position = 0; position < layout.size(); ++position)
    places.insert(layout.locate(position));
  EXPECT_EQ(places.size(), 2048U);
  EXPECT_EQ(layout.span(), 2048);
}

TEST(Layout, NamedAxesReplicasAndOffsetsSurviveTheIr) {
  const Layout layout{
      .shard = {{8, 4, "laneid"}, {2, 1}}, .replica = {{4, 1, "laneid"}}, .offset = {{"m", 6}}};
  EXPECT_EQ(layout.locate(7, axis::kLane), 12);
  EXPECT_EQ(layout.locate(7), 7);
  EXPECT_EQ(layout.span(axis::kLane), 32);
  Builder b("f");
  EXPECT_EQ(Layout::of(b.layout(layout)), layout);
}

}  // namespace
}  // namespace flatir::ir
