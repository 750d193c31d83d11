#include <flatir/engine/arguments.h>
#include <flatir/ir/script.h>
#include <flatir/support/tests/testing.h>

#include <cmath>
#include <numeric>

namespace flatir::testing {
namespace {

using namespace engine;

Result<Arguments> arguments(const std::map<std::string, std::string>& written) {
  const ir::Module module =
      must(ir::parse_script("@T.function\ndef f[n](A: T.Tensor((n, 2), T.int64), B: T.Tensor((n + "
                            "1,), T.float16), k: T.int8): pass"));
  Inputs inputs{{"A", Zeros{}}, {"B", Zeros{}}, {"k", must(parse_input("0"))}};
  for (const auto& [name, text] : written) inputs[name] = TRY(parse_input(text));
  return Arguments::make(must(module.at(0)), inputs);
}

TEST(Inputs, ListsAndSymbolsGiveTheOthersTheirShapes) {
  Arguments listed = must(arguments({{"A", "[[9007199254740993, -1], [2.0, 3],]"}, {"B", "-inf"}}));
  EXPECT_EQ(to_string((*must(listed.tensor("A")))[0]), "9007199254740993");
  EXPECT_THAT(must(listed.tensor("B"))->to_doubles(), ElementsAre(-HUGE_VAL, -HUGE_VAL, -HUGE_VAL));

  Arguments flat = must(arguments({{"n", "2"}, {"A", "[1,2,3,4]"}}));
  EXPECT_THAT(must(flat.tensor("A"))->shape(), ElementsAre(2, 2));
}

TEST(Inputs, RefuseWhatDoesNotFit) {
  EXPECT_THAT(failure(arguments({})), HasSubstr("the shape of `A` is unknown"));
  EXPECT_THAT(failure(arguments({{"a", "1"}})), HasSubstr("it takes A, B, k, n"));
  EXPECT_THAT(failure(arguments({{"A", "[[1.5, 2]]"}})),
              HasSubstr("`A` is int64, which cannot hold 1.5"));
  EXPECT_THAT(failure(arguments({{"n", "1"}, {"k", "128"}})), HasSubstr("cannot hold 128"));
  EXPECT_THAT(failure(arguments({{"n", "1"}, {"k", "randn"}})), HasSubstr("needs a number"));
  EXPECT_THAT(failure(arguments({{"n", "2"}, {"A", "[1,2,3]"}})),
              HasSubstr("has shape (2, 2), but its list has (3,)"));
  for (const char* text :
       {"[[1],[2,3]]", "[1,[2]]", "[[1],2]", "[1 2]", "[1", "1,5", "rand", "", "integers(3,1)"}) {
    EXPECT_THAT(failure(parse_input(text)), HasSubstr("is not a value")) << text;
  }
}

TEST(Inputs, RandomValuesAreFixedByNameAndSeed) {
  const auto draw = [](const Input& input, std::string_view name, std::uint64_t seed) {
    return must(make_array(input, ir::float64, {10'000}, name, seed)).to_doubles();
  };
  // SplitMix64's published first output for the seed 0 is 0xE220A8397B1DCDAF.
  EXPECT_EQ(draw(Integers{0, 0xFFFF}, "", 0)[0], 0xCDAF);
  const std::vector<double> normal = draw(Normal{}, "A", 0);
  EXPECT_NEAR(std::reduce(normal.begin(), normal.end()) / 1e4, 0, 0.04);
  EXPECT_NEAR(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0) / 1e4, 1, 0.05);
  EXPECT_NE(normal, draw(Normal{}, "B", 0));
  EXPECT_NE(normal, draw(Normal{}, "A", 1));
}

}  // namespace
}  // namespace flatir::testing
