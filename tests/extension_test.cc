// What a library can add, and the tools that find its mistakes.

#include <flatir/engine/bisect.h>
#include <flatir/engine/tests/running.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/launch.h>
#include <flatir/passes/lowering.h>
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

/// Reverses a row. One lowering is enough to give a library's tile operation its checks too.
struct Reversing {
  Registry operators = Registry::builtin();
  passes::Lowerings lowerings = passes::Lowerings::builtin();

  Reversing() {
    must(operators.add({.name = "tirx.tile.reverse",
                        .parameters = {{"dst", Accepts::Region}, {"src", Accepts::Region}},
                        .has_attrs = true,
                        .place = Place::Device}));
    must(lowerings.add({.name = "reversed",
                        .operators = {"tirx.tile.reverse", "tirx.tile.copy"},
                        .scope = passes::Scope::Warp,
                        .lower = lower}));
  }

  static Result<> lower(passes::Tile& tile) {
    const passes::Slice dst = TRY(tile.slice(tile.call.args()[0]));
    const passes::Slice src = TRY(tile.slice(tile.call.args()[1]));
    TRY(tile.require_alike(dst, src));
    if (dst.extents.size() != 1) return passes::refuse("it reverses one row");
    const Expr thread = TRY(tile.thread());
    return tile.distribute(dst.extents, 1, thread, 32, [&](const passes::Point& at) -> Result<> {
      const Operands from = TRY(tile.indices(src, {dst.extents[0] - 1 - at[0]}));
      tile.out.store(dst.tensor, TRY(tile.indices(dst, at)), tile.out.load(src.tensor, from));
      return {};
    });
  }

  /// `X` after the statement, from 0, 1, 2, 3, 4, 5; or else the error.
  [[nodiscard]] std::string after(std::string_view statement) const {
    const Module module =
        must(parse_script(fmt::format("@T.function\ndef f(X: T.Tensor((6,), T.int32)):\n  "
                                      "T.device_entry()\n  T.thread_id([32])\n  {}",
                                      statement),
                          {.operators = &operators}));
    engine::RunOptions options = checking();
    options.compile.operators = &operators;
    options.compile.lowerings = &lowerings;
    Array x = array(int32, {0, 1, 2, 3, 4, 5});
    const engine::Outcome outcome = run(module, {x.view()}, options);
    return outcome.failed() ? render(outcome.diagnostics.front())
                            : ::testing::PrintToString(x.to_doubles());
  }
};

TEST(Extension, ALibraryLowersItsOwnTileOperation) {
  const Reversing library;
  EXPECT_EQ(library.after("Tx.warp.reverse(X[0:3], X[3:6])"), "{ 5, 4, 3, 3, 4, 5 }");
  EXPECT_THAT(library.after("Tx.cta.reverse(X[0:3], X[3:6])"),
              HasSubstr("a warp does it, not a cta"));
  EXPECT_THAT(library.after("Tx.warp.reverse(X[0:3], X[2:5])"),
              HasSubstr("overlaps the destination"));
}

TEST(Extension, ALibrarysLoweringIsTriedFirst) {
  Reversing library;
  EXPECT_EQ(library.after("Tx.warp.copy(X[0:3], X[3:6])"), "{ 5, 4, 3, 3, 4, 5 }");
  EXPECT_EQ(library.after("Tx.cta.copy(X[0:3], X[3:6])"), "{ 3, 4, 5, 3, 4, 5 }");
  EXPECT_EQ(library.after("Tx.warp.copy(X[0:3], X[3:6], dispatch='vec_auto')"),
            "{ 3, 4, 5, 3, 4, 5 }");
  EXPECT_THAT(
      failure(library.lowerings.add(
          {.name = "tma", .operators = {"tirx.tile.copy_async"}, .lower = Reversing::lower})),
      HasSubstr("already has a lowering"));
}

TEST(Extension, RegistersThatARowWritesLateArePinnedAtItsWait) {
  Registry operators = Registry::builtin();
  must(operators.add({.name = "tirx.ptx.late",
                      .parameters = {{.name = "dst",
                                      .accepts = Accepts::RegistersOut,
                                      .count = [](List<Expr>) { return 2; }}},
                      .place = Place::Device,
                      .ptx = "late $dst;",
                      .writes_late = LateWrite{.wait = "tirx.ptx.late_wait"}}));
  must(operators.add({.name = "tirx.ptx.late_wait", .place = Place::Device, .ptx = "late_wait;"}));
  const Module module =
      must(parse_script("@T.function\ndef f(X: T.Tensor((1,), T.float32)):\n  T.device_entry()\n  "
                        "T.thread_id([1])\n  r = T.alloc_local((2,), 'float32')\n"
                        "  T.ptx.late(r.data)\n  T.ptx.late_wait()\n  X[0] = r[1]",
                        {.operators = &operators}));
  EXPECT_THAT(must(engine::cuda_source(module, {.operators = &operators})),
              HasSubstr("  late_wait();\n  pin_registers<2>(r);\n"));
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
