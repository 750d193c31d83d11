// What a library can add, and the tools that find its mistakes.

#include <flatir/engine/bisect.h>
#include <flatir/engine/tests/running.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/launch.h>
#include <flatir/passes/optimize/simplifier.h>
#include <flatir/passes/rewriter.h>
#include <flatir/tests/fuzz/campaign.h>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

/// Runs its body on each index of a tensor whose element is positive, and gives how many were.
Registry with_each_positive() {
  Registry operators = Registry::builtin();
  must(operators.add({.name = "demo.each_positive",
                      .form = Operator::Form::Region,
                      .parameters = {{"tensor", Accepts::Tensor}},
                      .body_params = {int32},
                      .result_vars = {int32},
                      .lower_region = [](Builder& out, RegionStmt region) -> Result<> {
                        const Tensor tensor(region.args()[0].to<Var>());
                        const Scalar found = out.scalar("found", int32, 0);
                        out.for_range("i", tensor.tensor_type().shape()[0], [&](Var i) {
                          out.if_scope(tensor[i] > 0, [&] {
                            out.bind(region.body_params()[0], i);
                            out.emit(region.body());
                            found.set_as(found + 1);
                          });
                        });
                        out.bind(region.result_vars()[0], found);
                        return {};
                      }}));
  return operators;
}

Module scale_positives(const Registry& operators, bool on_device) {
  Builder b("f", operators);
  const Tensor x = b.tensor_param("x", {b.symbol("n")}, int32);
  const auto body = [&] {
    const std::vector<Var> results = b.region_scope(
        "demo.each_positive", {x}, {}, [&](std::span<const Var> at) { x[at[0]] = x[at[0]] * 10; });
    x[0] = results[0];
  };
  on_device ? device_entry(b, {{1}, {1}}, body) : body();
  return Module(must(b.finish()));
}

TEST(Extension, ARegionOperatorIsDefinedLoweredAndRun) {
  const Registry operators = with_each_positive();
  engine::RunOptions options = test_options();
  options.compile.operators = &operators;
  for (const bool on_device : {false, true}) {
    Array x = array(int32, {0, 4, -5, 6});
    expect_clean(run(scale_positives(operators, on_device), {x.view()}, options));
    EXPECT_THAT(x.to_doubles(), ElementsAre(2, 40, -5, 60));
  }
}

TEST(Extension, WithoutItsLibraryAnOperatorTravelsButDoesNotRun) {
  for (const bool on_device : {false, true}) {
    const Module module = scale_positives(with_each_positive(), on_device);
    const Module loaded = must(Module::open(must(module.serialize())));
    EXPECT_TRUE(must(structural_equal(module, parse(must(print_script(loaded))))));
    EXPECT_EQ(run(loaded, {array(int32, {1}).view()}).diagnostics.at(0).code,
              Code::UnknownOperator);
  }
}

TEST(Extension, ARowOfPtxIsEnoughForAnInstruction) {
  Registry operators = Registry::builtin();
  must(operators.add({.name = "tirx.ptx.brev",
                      .parameters = {{"x", Accepts::Integer}},
                      .result = uint32,
                      .effect = Effect::Pure,
                      .place = Place::Device,
                      .ptx = "brev.b32 $result, $x;"}));
  EXPECT_THAT(failure(operators.add({.name = "tirx.ptx.brev"})), HasSubstr("already registered"));
  const Module module =
      must(parse_script("@T.function\ndef f(X: T.Tensor((2,), T.uint32)):\n  T.device_entry()\n  i "
                        "= T.thread_id([2])\n  X[i] = T.ptx.brev(X[i])",
                        {.operators = &operators}));
  engine::RunOptions options = test_options();
  options.compile.operators = &operators;
  Array x = array(uint32, {1, 6});
  expect_clean(run(module, {x.view()}, options));
  EXPECT_THAT(x.to_doubles(), ElementsAre(0x80000000, 0x60000000));
}

/// The simplifier, with one more rule that is wrong unless d divides c.
passes::Pass planted() {
  return {"planted", "",
          passes::each_function([](const Function& function, const passes::Context& context) {
            std::vector<passes::Rule> rules{passes::Rule("x % c % d -> x % d")};
            rules.insert(rules.end(), passes::standard_rules().begin(),
                         passes::standard_rules().end());
            return passes::simplify_with(rules, function, context);
          })};
}

TEST(Bisect, NamesTheFirstPassThatChangesTheResult) {
  const Module module = parse(
      "@T.function\ndef f(X: T.Tensor((8,), T.int32)):\n  T.device_entry()\n  i = "
      "T.thread_id([8])\n  X[i] = i % 6 % 4");
  const engine::Evaluate evaluate = [](engine::Program& program) -> Result<std::string> {
    Array x = array(int32, Numbers(8));
    TRY(program.call("f", std::array{runtime::Argument(x.view())}));
    return ::testing::PrintToString(x.to_doubles());
  };
  engine::RunOptions options = test_options();
  EXPECT_EQ(must(engine::bisect(module, options, evaluate)).pass, "");
  must(options.compile.pipeline.emplace(passes::Pipeline::standard())
           .insert_before("narrow", planted()));
  const engine::Bisection found = must(engine::bisect(module, options, evaluate));
  EXPECT_EQ(found.pass, "planted");
  EXPECT_THAT(must(print_script(found.before)), HasSubstr("i % 6 % 4"));
  EXPECT_THAT(must(print_script(found.after)), HasSubstr("= i % 4"));
}

TEST(Fuzzer, CatchesAPlantedRuleAndShrinksTheProgram) {
  const std::string report =
      fuzz::run({.programs = 2000, .passes = {planted()}}).failure.value_or("");
  EXPECT_THAT(report, HasSubstr("after `planted`"));
  EXPECT_LT(count(report, "\n"), 25) << report;
}

}  // namespace
}  // namespace flatir::testing
