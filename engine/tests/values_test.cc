// Kinds of miscompile that other kernel compilers have had. Each value must be the same on the
// host, after every pass, after printing and parsing, after saving and loading, and in a kernel.

#include <flatir/engine/tests/running.h>
#include <flatir/ir/equality.h>

#include <cmath>
#include <sstream>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

/// A body over an input `X` and an output `Y` of one dtype.
struct Case {
  std::string body;
  DType dtype = int32;
  Numbers input{0};
  std::string decorator = "T.function";

  [[nodiscard]] Module module(std::size_t outputs, bool kernel) const {
    std::string source =
        fmt::format("@{0}\ndef f(X: T.Tensor(({1},), '{3}'), Y: T.Tensor(({2},), '{3}')):\n",
                    decorator, input.size(), outputs, to_string(dtype));
    if (kernel) source += "    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))\n";
    std::istringstream lines(body);
    for (std::string line; std::getline(lines, line);) source += "    " + line + '\n';
    return parse(source);
  }
};

/// Checks each form of the case. A computed NaN may have any bits, unless `exact_nans`.
void expect_bits(const Case& given, const std::vector<std::uint64_t>& expected,
                 bool exact_nans = true) {
  const auto check = [&](const Module& module, std::string_view form) {
    Array x = array(given.dtype, given.input);
    Array y = array(given.dtype, Numbers(expected.size()));
    expect_clean(run(module, {x.view(), y.view()}));
    std::vector<std::uint64_t> found;
    for (std::int64_t i = 0; i < y.size(); ++i) {
      found.push_back(!exact_nans && std::isnan(y[i].to_double())
                          ? Value::from_double(given.dtype, NAN).bits
                          : y[i].bits);
    }
    EXPECT_EQ(found, expected) << form << ":\n" << given.body;
  };
  const Module host = given.module(expected.size(), /*kernel=*/false);
  check(host, "on the host");
  check(parse(must(print_script(host))), "printed");
  check(must(Module::open(must(host.serialize()))), "saved");
  Module all = host;
  for (const passes::Pass& pass : passes::builtin_passes()) {
    check(must(pass.run(host, {})), pass.name);
    check(all = must(pass.run(all, {})), "up to " + pass.name);
  }
  check(given.module(expected.size(), /*kernel=*/true), "in a kernel");
}

void expect_values(const Case& given, const Numbers& expected) {
  std::vector<std::uint64_t> bits;
  for (const double number : expected) bits.push_back(Value::from_double(given.dtype, number).bits);
  expect_bits(given, bits, /*exact_nans=*/false);
}

TEST(Values, SpecialFloatsKeepTheirBits) {
  const auto specials = [](DType dtype) {
    return Case{
        fmt::format(
            "Y[0] = T.{0}('nan')\nY[1] = T.{0}(-0.0)\nY[2] = T.{0}('inf')\nY[3] = T.{0}('-inf')",
            to_string(dtype)),
        dtype};
  };
  expect_bits(specials(float32), {0x7FC00000, 0x80000000, 0x7F800000, 0xFF800000});
  expect_bits(specials(float64), {0x7FF8ULL << 48, 1ULL << 63, 0x7FF0ULL << 48, 0xFFF0ULL << 48});
  expect_bits(specials(float16), {0x7E00, 0x8000, 0x7C00, 0xFC00});
  expect_bits(specials(bfloat16), {0x7FC0, 0x8000, 0x7F80, 0xFF80});
  expect_bits(specials(float8_e5m2), {0x7E, 0x80, 0x7C, 0xFC});
  expect_bits({"Y[0] = T.float8_e4m3fn('nan')\nY[1] = T.float8_e4m3fn(-0.0)", float8_e4m3fn},
              {0x7F, 0x80});
}

TEST(Values, NoDigitIsLost) {
  expect_bits({"Y[0] = T.float64(0.30000000000000004)", float64}, {0x3FD3333333333334});
  expect_bits({"Y[0] = T.float32(1.401298464324817e-45)", float32}, {1});
}

TEST(Values, IdentitySeesConstantsButNotNamesOrBlankLines) {
  const auto hash = [](const std::string& body) {
    return must(structural_hash(Case{body, float32}.module(1, false)));
  };
  const auto equal = [&](const std::string& a, const std::string& b) {
    const bool same = must(
        structural_equal(Case{a, float32}.module(1, false), Case{b, float32}.module(1, false)));
    EXPECT_EQ(hash(a) == hash(b), same);
    return same;
  };
  EXPECT_TRUE(equal("Y[0] = T.float32('nan')", "Y[0] = T.float32('nan')"));
  EXPECT_FALSE(equal("Y[0] = 1e-12", "Y[0] = 2e-12"));
  EXPECT_TRUE(equal("a = X[0]\nY[0] = a", "\n\nb = X[0]\n\nY[0] = b"));
  EXPECT_FALSE(equal("Y[0] = X[T.int32(0)]", "Y[0] = X[T.int64(0)]"));
}

TEST(Values, RemaindersAndGuardsAreNotProvedAway) {
  expect_values({"for i in range(8):\n  Y[i] = i % 6 % 4"}, {0, 1, 2, 3, 0, 1, 0, 1});
  expect_values({"for i in range(4):\n  if (i * 6 + 7) % 8 < 4:\n    Y[i] = 1"}, {0, 0, 1, 1});
}

TEST(Values, DivisionRoundsTheSameForConstantsAndInputs) {
  const std::string uses = "Y[0] = T.ceildiv(a, b)\nY[1] = a // b\nY[2] = a % b\nY[3] = c // d";
  const Numbers expected{-2, -3, -3, -715827883};
  expect_values(
      {"a = T.int32(9)\nb = T.int32(-4)\nc = T.int32(-2147483648)\nd = T.int32(3)\n" + uses},
      expected);
  expect_values({"a, b, c, d = 9, -4, -2147483648, 3\n" + uses}, expected);
  expect_values(
      {"a = X[0]\nb = X[1]\nc = X[2]\nd = X[3]\n" + uses, int32, {9, -4, -2147483648.0, 3}},
      expected);
}

TEST(Values, FloatsHaveNoIdentities) {
  for (const DType dtype : {float32, float16, float64}) {
    expect_values({"Y[0] = X[0] * 0.0\nY[1] = X[0] - X[0]\nY[2] = X[1] * 0.0\nY[3] = X[2] + 0.0",
                   dtype,
                   {INFINITY, -2, -0.0}},
                  {NAN, NAN, -0.0, 0.0});
  }
}

TEST(Values, NothingIsFusedUnlessItSaysSo) {
  // The square of 1 + 2^-6 ends in a bit that float16 drops.
  expect_values({"Y[0] = X[0] * X[0] - X[1]\nY[1] = T.fma(X[0], X[0], -X[1])",
                 float16,
                 {1 + 0x1p-6, 1 + 0x1p-5}},
                {0, 0x1p-12});
  expect_values({"Y[0] = X[0] * X[0] - X[1]\nY[1] = T.fma(X[0], X[0], -X[1])",
                 float32,
                 {1 + 0x1p-13, 1 + 0x1p-12}},
                {0, 0x1p-26});
}

TEST(Values, ApproximateFunctionsKeepTheirBound) {
  Numbers inputs;
  for (int i = 1; i <= 512; ++i) inputs.push_back(i * i / 9973.0);
  const std::vector<std::pair<const char*, double (*)(double)>> functions{
      {"exp(x)", std::exp},
      {"exp2(x)", std::exp2},
      {"log(x)", std::log},
      {"log2(x)", std::log2},
      {"sin(x)", std::sin},
      {"cos(x)", std::cos},
      {"tanh(x)", std::tanh},
      {"erf(x)", std::erf},
      {"rsqrt(x)", [](double x) { return 1 / std::sqrt(x); }},
      {"pow(x, x)", [](double x) { return std::pow(x, x); }}};
  for (const auto& [call, exact] : functions) {
    const Case each{fmt::format("for i in range(512):\n  x = X[i]\n  Y[i] = T.{}", call), float32,
                    inputs};
    for (const bool kernel : {false, true}) {
      Array x = array(float32, inputs);
      Array y = array(float32, inputs);
      expect_clean(run(each.module(inputs.size(), kernel), {x.view(), y.view()}));
      for (std::int64_t i = 0; i < y.size(); ++i) {
        const auto ulps = static_cast<std::int64_t>(
            y[i].bits - Value::from_double(float32, exact(x[i].to_double())).bits);
        ASSERT_LE(std::abs(ulps), std::string_view(call).starts_with("pow") ? 4 : 2)
            << call << " at " << x[i].to_double();
      }
    }
  }
}

TEST(Values, ConstantsMergeOnlyIfTheSumFits) {
  expect_values({"Y[0] = (X[0] + 1500000000) + 1500000000", int32, {-2000000000}}, {1000000000});
}

TEST(Values, ALoopsKindChangesNothing) {
  for (const char* kind : {"range", "T.vectorized", "T.unroll", "T.parallel"}) {
    const auto nested = [&](const char* bounds, const char* body) {
      return Case{fmt::format("for outer in range(2):\n  for i in {}({}):\n{}", kind, bounds, body),
                  int32,
                  {1, 2, 3, 4}};
    };
    expect_values(nested("4", "    if i == 2:\n      break\n    Y[i] = Y[i] + X[i]"), {2, 4, 0, 0});
    expect_values(nested("4", "    if i == 2:\n      continue\n    Y[i] = Y[i] + X[i]"),
                  {2, 4, 0, 8});
    expect_values(nested("2, 4", "    Y[i] = Y[i] + i"), {0, 0, 4, 6});
    expect_values(nested("4", "    Y[0] = Y[0] + X[i]"), {20, 0, 0, 0});
    expect_values(nested("3", "    Y[i + 1] = Y[i] + X[i]"), {0, 1, 3, 6});
  }
}

TEST(Values, ALoadAfterAStoreIsANewValue) {
  expect_values({"Y[0] = X[0] * 3\nX[0] = 5\nY[1] = X[0] * 3", int32, {1}}, {3, 15});
  expect_values({"V = T.decl_tensor(X.data, ty_args=[T.Tensor((2,), T.int16)])\n"
                 "Y[0] = X[0] * 3\nV[0] = 5\nY[1] = X[0] * 3",
                 int32,
                 {1}},
                {3, 15});
}

TEST(Values, AssigningAgainSumsOrIsAnError) {
  const std::string body = "x = X[0]\nfor i in range(1, 4):\n  x = x + X[i]\nY[0] = x";
  expect_values({body, int32, {1, 2, 3, 4}, "T.prim_func"}, {10});
  EXPECT_THAT([&] { static_cast<void>(Case{body}.module(1, false)); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("E0104")));
}

TEST(Values, AnyNameCompiles) {
  expect_values({"double = X[0] + 1\nmax = double + 1\nthreadIdx = T.max(max, 0) + 1\ngröße = "
                 "threadIdx + 1\nhalf = größe + 1\n"
                 "for i in range(2):\n  outer = T.meta_var(i)\n  for i in range(2):\n    Y[outer * "
                 "2 + i] = half + outer - i"},
                {5, 4, 6, 5});
}

TEST(Values, TextStaysText) {
  const Case hostile{R"(T.func_attr({"note": "*/ \"%s\" \\"})
assert X[0] > 0, "say \"%s\" */ \\\nY[0] = 1; \\"
Y[0] = 7)",
                     int32,
                     {1}};
  expect_values(hostile, {7});
  for (const bool kernel : {false, true}) {
    const engine::Outcome outcome =
        run(hostile.module(1, kernel), {array(int32, {0}).view(), array(int32, {0}).view()});
    EXPECT_EQ(outcome.diagnostics.at(0).message, "say \"%s\" */ \\\nY[0] = 1; \\");
  }
}

TEST(Values, OffsetsCanPassTwoToTheThirtyOne) {
  for (const char* shape : {"65537, 32768", "n, 32768"}) {
    for (const char* entry :
         {"pass", "T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))"}) {
      const Module module =
          parse(fmt::format("n = T.dynamic('n')\n@T.function\ndef f(X: T.Tensor(({}), T.int8), Y: "
                            "T.Tensor((1,), T.int8), row: T.int32):\n"
                            "    {}\n    Y[0] = X[row, 5] + X[65536, 5]",
                            shape, entry));
      Array x = must(Array::zeros(int8, {65537, 32768}));
      x.set(2147483653, Value::from_integer(int8, 21));
      Module changed = module;
      for (const char* pass : {"fold-constants", "flatten", "simplify", "narrow"}) {
        Array y = array(int8, {0});
        changed = must(must(passes::find_pass(pass)).run(changed, {}));
        expect_clean(run(changed, {x.view(), y.view(), Value::from_integer(int32, 65536)}));
        EXPECT_THAT(y.to_doubles(), ElementsAre(42)) << shape << entry << pass;
      }
    }
  }
}

TEST(Values, LongChainsWorkAndADeepSumNamesItsLimit) {
  std::string chain = "v0 = X[0]\n";
  std::string sum = "Y[0] = X[0]";
  for (int i = 0; i < 100000; ++i) {
    chain += fmt::format("v{} = v{} + 1\n", i + 1, i);
    sum += " + X[0]";
  }
  const Case chained{chain + "Y[0] = v100000"};
  Module module = parse(must(print_script(chained.module(1, false))));
  for (const passes::Pass& pass : passes::builtin_passes()) module = must(pass.run(module, {}));
  Array y = array(int32, {0});
  expect_clean(
      run(must(Module::open(must(module.serialize()))), {array(int32, {5}).view(), y.view()}));
  EXPECT_THAT(y.to_doubles(), ElementsAre(100005));
  EXPECT_THAT(must(engine::cuda_source(chained.module(1, true))), HasSubstr("Y[0] = v100000;"));
  EXPECT_THAT([&] { static_cast<void>(Case{sum}.module(1, false)); },
              ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("limit")));
}

}  // namespace
}  // namespace flatir::testing
