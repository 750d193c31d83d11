// The types that are only loaded, stored and cast: fp4, e8m0, the 4-bit integers and uint128.

#include <flatir/engine/arguments.h>
#include <flatir/engine/tests/running.h>
#include <flatir/ir/equality.h>

#include <cmath>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

using Octets = std::vector<int>;

Octets octets_of(const Array& array) {
  Octets octets;
  for (const std::byte byte : array.bytes()) octets.push_back(static_cast<int>(byte));
  return octets;
}

Array from_octets(DType dtype, const Octets& octets) {
  Array array = must(Array::zeros(dtype, {dtype.elements_in(std::ssize(octets))}));
  std::ranges::transform(octets, array.bytes().begin(), [](int octet) { return std::byte(octet); });
  return array;
}

/// Each pair is a low and a high half.
Array wide_integers(const std::vector<std::array<std::uint64_t, 2>>& halves) {
  Array array = must(Array::zeros(uint128, {std::ssize(halves)}));
  for (std::int64_t i = 0; i < array.size(); ++i)
    array.set(i, {uint128, halves[i][0], halves[i][1]});
  return array;
}

/// Casts on the host, and in a kernel with one thread for each element. The two must agree.
Array cast_all(Array input, DType to) {
  const std::string head =
      fmt::format("@T.function\ndef f(X: T.Tensor(({0},), '{1}'), Y: T.Tensor(({0},), '{2}')):\n",
                  input.size(), to_string(input.dtype()), to_string(to));
  const std::string store = fmt::format("Y[i] = T.Cast('{}', X[i])\n", to_string(to));
  Array on_host = must(Array::zeros(to, input.shape()));
  Array on_device = must(Array::zeros(to, input.shape()));
  expect_clean(run(parse(fmt::format("{} for i in range({}):\n  {}", head, input.size(), store)),
                   {input.view(), on_host.view()}));
  expect_clean(run(parse(fmt::format("{} T.device_entry()\n i = T.thread_id([{}])\n {}", head,
                                     input.size(), store)),
                   {input.view(), on_device.view()}, checking()));
  for (std::int64_t i = 0; i < input.size(); ++i) {
    if (std::isnan(on_host[i].to_double()) && std::isnan(on_device[i].to_double())) continue;
    EXPECT_TRUE(on_host[i] == on_device[i])
        << to_string(input[i]) << " gives " << to_string(on_host[i]) << " on the host, and "
        << to_string(on_device[i]) << " in a kernel";
  }
  return on_device;
}

Array every_nibble(DType dtype) {
  return from_octets(dtype, {0x10, 0x32, 0x54, 0x76, 0x98, 0xBA, 0xDC, 0xFE});
}

// The sixteen values are those of the OCP Microscaling specification.
TEST(Float4, HasSixteenValuesWithTheLowerIndexInTheLowerBits) {
  EXPECT_THAT(cast_all(every_nibble(float4_e2m1fn), float32).to_doubles(),
              ElementsAre(0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6));
}

TEST(Float4, RoundsOnceToEvenAndSaturates) {
  const Numbers ties{0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -5, 7, 1e30, -INFINITY, NAN, -0.1};
  EXPECT_THAT(octets_of(cast_all(array(float32, ties), float4_e2m1fn)),
              ElementsAre(0x20, 0x42, 0x64, 0xE6, 0x77, 0x7F, 0x08));
  // As a float32, each of these would be a tie.
  EXPECT_THAT(cast_all(array(float64, {2.5 + 1e-12, 0.75 - 1e-12}), float4_e2m1fn).to_doubles(),
              ElementsAre(3, 0.5));
  EXPECT_THAT(cast_all(array(int64, {5, -100}), float4_e2m1fn).to_doubles(), ElementsAre(4, -6));
}

TEST(Float8E8M0, IsTheNearestPowerOfTwo) {
  const Array decoded = cast_all(from_octets(float8_e8m0fnu, {0, 1, 127, 130, 254, 255}), float64);
  EXPECT_THAT(decoded.to_doubles(),
              ElementsAre(0x1p-127, 0x1p-126, 1, 8, 0x1p127, ::testing::IsNan()));
  const Numbers reals{1, 1.49, 1.5, 3, -4, 0, 0x1.7p-127, 0x1.8p-127, 0x1.8p127, INFINITY, NAN};
  for (const DType from : {float32, float64}) {
    EXPECT_THAT(octets_of(cast_all(array(from, reals), float8_e8m0fnu)),
                ElementsAre(127, 127, 128, 129, 129, 0, 0, 1, 254, 254, 255));
  }
}

TEST(Int4, WrapsFromIntegersAndSaturatesFromFloats) {
  EXPECT_TRUE(int4_packed.is_integer() && int4_packed.is_signed() && uint4_packed.is_unsigned());
  EXPECT_THAT(cast_all(every_nibble(int4_packed), int32).to_doubles(),
              ElementsAre(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1));
  EXPECT_THAT(cast_all(from_octets(uint4_packed, {0xF8}), float16).to_doubles(),
              ElementsAre(8, 15));
  EXPECT_THAT(cast_all(array(int64, {7, 8, 17, -9, -1}), int4_packed).to_doubles(),
              ElementsAre(7, -8, 1, 7, -1));
  const Numbers reals{7.9, 8, 1e20, -8.5, -1e20, NAN};
  EXPECT_THAT(cast_all(array(float32, reals), int4_packed).to_doubles(),
              ElementsAre(7, 7, 7, -8, -8, 0));
  EXPECT_THAT(cast_all(array(float32, reals), uint4_packed).to_doubles(),
              ElementsAre(7, 8, 15, 0, 0, 0));
  EXPECT_THAT(cast_all(from_octets(int4_packed, {0x3F}), uint4_packed).to_doubles(),
              ElementsAre(15, 3));
}

TEST(UInt128, KeepsBothHalves) {
  constexpr std::uint64_t kOnes = UINT64_MAX;
  const auto halves = [](const Array& array) {
    std::vector<std::array<std::uint64_t, 2>> all;
    for (std::int64_t i = 0; i < array.size(); ++i)
      all.push_back({array[i].bits, array[i].high_bits});
    return all;
  };
  using Halves = std::vector<std::array<std::uint64_t, 2>>;
  EXPECT_EQ(halves(cast_all(array(int32, {-2, 5}), uint128)), (Halves{{kOnes - 1, kOnes}, {5, 0}}));
  EXPECT_EQ(
      halves(cast_all(array(float64, {0x1p64 + 4096, 0x1p127, 0x1p128, -1, NAN, 2.9}), uint128)),
      (Halves{{4096, 1}, {0, 1ULL << 63}, {kOnes, kOnes}, {0, 0}, {0, 0}, {2, 0}}));
  const Halves wide{{7, 9}, {0, 1}, {kOnes, kOnes}, {0, 0}};
  EXPECT_EQ(halves(cast_all(wide_integers(wide), uint128)), wide);
  EXPECT_THAT(cast_all(wide_integers(wide), int8).to_doubles(), ElementsAre(7, 0, -1, 0));
  EXPECT_THAT(cast_all(wide_integers(wide), boolean).to_doubles(), ElementsAre(1, 1, 1, 0));
  EXPECT_EQ(to_string(wide_integers(wide)[2]), "340282366920938463463374607431768211455");

  // 2^100 + 2^76 lies midway between two float32s, and 2^100 + 2^47 between two float64s.
  const Halves ties{
      {0, (1ULL << 36) + (1 << 12)}, {1, (1ULL << 36) + (1 << 12)}, {kOnes, kOnes}, {3, 0}};
  EXPECT_THAT(cast_all(wide_integers(ties), float32).to_doubles(),
              ElementsAre(0x1p100, 0x1p100 + 0x1p77, INFINITY, 3));
  EXPECT_THAT(
      cast_all(wide_integers({{1ULL << 47, 1ULL << 36}, {(1ULL << 47) + 1, 1ULL << 36}}), float64)
          .to_doubles(),
      ElementsAre(0x1p100, 0x1p100 + 0x1p48));
}

TEST(StorageTypes, CastAlikeOnTheHostAndInAKernel) {
  const Numbers numbers{0, 1, -1, 2.5, 3, -7, 12, 100, 0.3, -1e6};
  for (const DType storage : {float4_e2m1fn, float8_e8m0fnu, int4_packed, uint128}) {
    for (const DType other :
         {boolean, uint8, bfloat16, float8_e4m3fn, float4_e2m1fn, uint4_packed, uint128}) {
      EXPECT_EQ(cast_all(cast_all(array(other, numbers), storage), other).size(),
                std::ssize(numbers));
    }
  }
}

/// A kernel of 64 threads `t` in each block `b`, over 128 elements of `X` and of `Y`.
std::string kernel(std::string_view body, int blocks = 1) {
  return fmt::format(
      "@T.function\ndef f(X: T.Tensor((128,), 'uint4'), Y: T.Tensor((128,), 'uint4')):\n"
      " T.device_entry()\n b = T.cta_id([{}])\n t = T.thread_id([64])\n {}\n",
      blocks, body);
}

Array counting() {
  Numbers numbers(128);
  for (std::size_t i = 0; i < numbers.size(); ++i)
    numbers[i] = static_cast<double>(((i * 7) + (i / 16)) % 16);
  return array(uint4_packed, numbers);
}

/// Expects `Y[i]` to end as `X[source(i)]`, with no finding.
void expect_moved(std::string_view body, int (*source)(int), int blocks = 1) {
  SCOPED_TRACE(body);
  Array x = counting();
  Array y = from_octets(uint4_packed, Octets(64, 0xA5));
  expect_clean(run(parse(kernel(body, blocks)), {x.view(), y.view()}, checking()));
  Numbers expected(128);
  for (int i = 0; i < 128; ++i) expected[i] = counting()[source(i)].to_double();
  EXPECT_EQ(y.to_doubles(), expected);
}

std::string finding_of(std::string_view body, int blocks = 1) {
  Array x = counting();
  Array y = counting();
  engine::RunOptions options = checking();
  options.device = engine::DeviceChoice::Simulator;
  options.simulator.check = true;
  return error_of(kernel(body, blocks), {x.view(), y.view()}, options);
}

int same_place(int i) { return i; }

TEST(Packed, NeighboursMayBelongToDifferentThreadsAndBlocks) {
  expect_moved("Y[2 * t + b] = X[127 - 2 * t - b]", [](int i) { return 127 - i; }, 2);
  expect_moved("Y[2 * t + b] = X[2 * t + b]\n X[2 * t + b] = 0", same_place, 2);
  expect_moved(
      "S = T.alloc_shared((128,), 'uint4')\n S[t] = X[t]\n S[127 - t] = X[127 - t]\n "
      "T.cuda.cta_sync()\n"
      " Y[2 * t] = S[2 * t + 1]\n Y[2 * t + 1] = S[2 * t]",
      [](int i) { return i ^ 1; });
}

TEST(Packed, TheCheckerSeesEachElement) {
  EXPECT_THAT(finding_of("Y[t // 2] = X[t]"), HasSubstr("nothing orders this write"));
  EXPECT_THAT(finding_of("Y[3] = X[t]"), HasSubstr("at Y[2] or Y[3]"));
  EXPECT_THAT(finding_of("Y[t] = X[t + b]", 2), HasSubstr("nothing orders two blocks"));
  EXPECT_THAT(finding_of("Y[t] = X[t]\n X[64 + t] = Y[t ^ 1]"),
              HasSubstr("nothing orders this read"));
  EXPECT_THAT(finding_of("Y[2 * t + 1] = X[t]\n B = Y.view('uint8')\n X[t] = B[63 - t]"),
              HasSubstr("nothing orders this"));
  EXPECT_THAT(
      finding_of("S = T.alloc_shared((128,), 'uint4')\n S[2 * t] = X[t]\n Y[t] = S[2 * t + 1]"),
      HasSubstr("nothing has written"));
  EXPECT_THAT(finding_of("L = T.alloc_local((2,), 'uint4')\n L[t % 2] = X[t]\n Y[t] = L[0]"),
              HasSubstr("that nothing wrote"));
  EXPECT_THAT(finding_of("Y[t + 65] = X[t]"), HasSubstr("outside"));
}

TEST(Packed, VectorsViewsAndTilesMoveWholeBytes) {
  const std::string_view vectorized =
      "if t < 16:\n  for i in T.vectorized(8):\n   Y[8 * t + i] = X[8 * t + i]";
  expect_moved(vectorized, same_place);
  EXPECT_THAT(must(engine::cuda_source(parse(kernel(vectorized)))), Not(HasSubstr("red.")));
  expect_moved(
      "if t < 42:\n  Y[3 * t : 3 * t + 3] = X[3 * t : 3 * t + 3]\n if t < 2:\n  Y[126 + t] = X[126 "
      "+ t]",
      same_place);
  expect_moved(
      "W = X.view('uint32')\n if t < 16:\n  Y[T.Ramp(8 * t, 1, 8)] = T.reinterpret('uint4x8', "
      "W[t])",
      same_place);
  expect_moved("A = X.view('uint4x2')\n B = Y.view('uint4x2')\n B[t] = T.Shuffle([A[t]], [1, 0])",
               [](int i) { return i ^ 1; });
  expect_moved(
      "V = T.decl_buffer((2,), 'uint4', data=X.data, elem_offset=2 * t)\n v = V[1]\n Y[2 * t] = "
      "v\n Y[2 * t + 1] = V[0]",
      [](int i) { return i ^ 1; });
  expect_moved(
      "pool = T.SMEMPool()\n S = pool.alloc((128,), 'uint4')\n F = pool.alloc((128,), 'float16')\n "
      "Tx.cta.copy_async(S, X)\n"
      " T.ptx.cp_async.commit_group()\n T.ptx.cp_async.wait_group(0)\n T.cuda.cta_sync()\n"
      " Tx.cta.cast(F, S)\n T.cuda.cta_sync()\n Tx.cta.cast(Y, F)",
      same_place);
  expect_moved("Tx.cta.copy(Y[0:127], X[1:128])\n Tx.cta.copy(Y[127:128], X[0:1])",
               [](int i) { return (i + 1) % 128; });
}

TEST(Packed, NothingStartsInTheMiddleOfAByte) {
  const std::string view =
      "V = T.decl_buffer((2,), 'uint4', data=X.data, elem_offset=t)\n Y[t] = V[0]";
  EXPECT_THAT(finding_of(view), HasSubstr("may start in the middle of a byte"));
  Array x = counting();
  EXPECT_THAT(error_of("@T.function\ndef f(X: T.Tensor((128,), 'uint4')):\n V = "
                       "T.decl_buffer((2,), 'uint4', data=X.data, elem_offset=3)\n X[0] = V[0]",
                       {x.view()}),
              HasSubstr("starts in the middle of a byte"));
}

TEST(StorageTypes, HaveNoArithmetic) {
  for (const std::string_view body :
       {"Y[t] = X[t] + 1", "Y[t] = X[X[t]]", "Y[t] = ~X[t]", "if X[t] == 0:\n  Y[t] = 1"})
    EXPECT_THAT(failure(parse_script(kernel(body))), HasSubstr("convert it with T.Cast")) << body;
}

TEST(StorageTypes, ATileOperationIntoOneRoundsOnlyItsResult) {
  Array x = array(float32, {10, 30, -100, 15});
  Array q = array(float4_e2m1fn, Numbers(4));
  const Module module = parse(
      "@T.function\ndef f(X: T.Tensor((4,), 'float32'), Q: T.Tensor((4,), 'float4_e2m1fn')):\n"
      " T.device_entry()\n T.thread_id([32])\n Tx.warp.mul(Q, X, 0.1)");
  expect_clean(run(module, {x.view(), q.view()}, checking()));
  EXPECT_THAT(q.to_doubles(), ElementsAre(1, 3, -6, 1.5));
}

TEST(StorageTypes, RandomIntegersStayInRange) {
  const Numbers drawn =
      must(engine::make_array(engine::Normal{}, int4_packed, {512}, "A")).to_doubles();
  EXPECT_EQ(std::ranges::min(drawn), -8);
  EXPECT_EQ(std::ranges::max(drawn), 7);
}

TEST(StorageTypes, TravelAsBytes) {
  // Each row of a file is whole bytes, even where the rows of the tensor are not.
  const Array odd = must(Array::of(int4_packed, {1, 2, 3, -1, -2, -3}, {{2, 3}}));
  const NpyArray file = odd.to_npy();
  EXPECT_EQ(std::pair(file.kind, file.item_size), std::pair('u', std::size_t{1}));
  EXPECT_THAT(file.shape, ElementsAre(2, 2));
  EXPECT_EQ(file.data.view(), std::string_view("\x21\x03\xEF\x0D", 4));
  EXPECT_EQ(must(Array::from_npy(file, int4_packed, 3)).to_doubles(), odd.to_doubles());
  EXPECT_THAT(must(Array::from_npy(file, float4_e2m1fn)).shape(), ElementsAre(2, 4));
  EXPECT_THAT(failure(Array::from_npy(array(int8, {1}).to_npy(), int4_packed)),
              HasSubstr("as uint8"));
  for (const Array& whole : std::array{wide_integers({{1, 2}}), array(float8_e8m0fnu, {4})})
    EXPECT_TRUE(must(Array::from_npy(must(parse_npy(Bytes::copy_of(serialize_npy(whole.to_npy())))),
                                     whole.dtype()))[0] == whole[0]);

  Array x = from_octets(uint8, octets_of(counting()));
  Array y = must(Array::zeros(uint4_packed.with_lanes(2), {64}));
  expect_clean(run(parse(kernel("Y[t] = X[t]\n Y[64 + t] = X[64 + t]")), {x.view(), y.view()}));
  EXPECT_EQ(octets_of(y), octets_of(x));
}

TEST(StorageTypes, NeedFormatVersion2AndSurviveBeingStored) {
  EXPECT_EQ(must(parse(replaced(kernel("Y[t] = X[t]"), "uint4", "uint8")).format_version()), 1);
  const Module module = parse(
      "@T.function\ndef f(A: T.Tensor((2,), 'float4_e2m1fn'), B: T.Tensor((2,), 'float8_e8m0fnu'), "
      "C: T.Tensor((2,), 'int4'), D: T.Tensor((1,), 'uint128')):\n"
      " A[0] = -1.5\n B[0] = 0.25\n B[1] = T.float8_e8m0fnu('nan')\n C[0] = -8\n D[0] = "
      "18446744073709551615\n");
  const Module loaded = must(Module::open(must(module.serialize())));
  EXPECT_EQ(must(loaded.format_version()), 2);
  EXPECT_THAT(must(print_script(loaded)), HasSubstr("T.float8_e8m0fnu(0.25)"));
  EXPECT_TRUE(must(structural_equal(module, parse(must(print_script(loaded))))));
}

}  // namespace
}  // namespace flatir::testing
