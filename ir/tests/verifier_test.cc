#include <flatir/ir/launch.h>
#include <flatir/support/tests/testing.h>

namespace flatir::ir {
namespace {

using namespace flatir::testing;

/// The error, if any, of a function over one float32 tensor of eight elements.
std::string verdict(const std::function<void(Builder&, Tensor)>& fill) {
  Builder b("f");
  fill(b, b.tensor_param("x", {8}, float32));
  return failure(b.finish());
}

TEST(Verifier, AVariableEndsWithItsBody) {
  EXPECT_THAT(verdict([](Builder& b, Tensor x) {
                Var leaked;
                b.for_range("i", 8, [&](Var i) { leaked = i; });
                x[leaked] = 0;
              }),
              HasSubstr("`i` is not in scope"));
}

TEST(Verifier, TypesAreInScopeToo) {
  EXPECT_THAT(verdict([](Builder& b, Tensor) { b.alloc_local("t", {b.symbol("n")}, int32); }),
              HasSubstr("`n` is not in scope"));
  EXPECT_THAT(verdict([](Builder& b, Tensor) { b.tensor_param("y", {b.symbol("n") * 2}, int32); }),
              HasSubstr("no argument gives `n` its value"));
  EXPECT_THAT(
      verdict([](Builder& b, Tensor x) { b.alloc_local("t", {b.cast(x[0], int32)}, int32); }),
      HasSubstr("bind the value to a name"));
}

TEST(Verifier, BreakStaysInItsLoopAndRegion) {
  EXPECT_THAT(verdict([](Builder& b, Tensor) { b.break_loop(); }), HasSubstr("outside a loop"));
  EXPECT_THAT(verdict([](Builder& b, Tensor) {
                b.for_range("i", 8,
                            [&](Var) { device_entry(b, {{1}, {1}}, [&] { b.break_loop(); }); });
              }),
              HasSubstr("cannot leave its region"));
}

TEST(Verifier, NamesTypeErrors) {
  EXPECT_THAT(verdict([](Builder&, Tensor x) { x[0] = x + 1; }),
              HasSubstr("Add is not defined on a global float32 tensor"));
  EXPECT_THAT(verdict([](Builder&, Tensor x) { x[x[0]] = 1; }),
              HasSubstr("index must be an integer"));
  EXPECT_THAT(verdict([](Builder&, Tensor x) { x[{0, 0}] = 1; }),
              HasSubstr("needs 1 indices, not 2"));
  EXPECT_THAT(verdict([](Builder& b, Tensor x) { b.if_scope(x[0], [] {}); }),
              HasSubstr("must be bool"));
  EXPECT_THAT(verdict([](Builder& b, Tensor x) { b.return_value(x[0]); }),
              HasSubstr("returns nothing"));
  EXPECT_THAT(verdict([](Builder& b, Tensor) { b.scalar("s", uint8, 300); }),
              HasSubstr("does not fit"));
}

TEST(Verifier, ChecksOperatorsAgainstTheirRows) {
  const auto calling = [](std::string_view op, const Operands& args) {
    return verdict([&](Builder& b, Tensor) { b.evaluate(b.call(op, args)); });
  };
  EXPECT_THAT(calling("tirx.cuda.thread_idx", {"w"}), HasSubstr(R"(one of "x", "y", "z")"));
  EXPECT_THAT(calling("tirx.fma", {1.0}), HasSubstr("missing its operand `b`"));
  EXPECT_THAT(calling("tirx.ptx.mbarrier.init", {0}), HasSubstr("a pointer to shared memory"));
  EXPECT_THAT(calling("tirx.device_entry", {}), HasSubstr("needs a body"));
  EXPECT_THAT(calling("no.such", {}), HasSubstr("no operator `no.such`"));
}

TEST(Verifier, PassesUnknownOperators) {
  EXPECT_EQ(verdict([](Builder& b, Tensor x) {
              x[0] = b.call(b.op("their.op"), {x, "text"}, b.type(float32), {{"level", 3}});
            }),
            "no error");
}

TEST(Verifier, AStatementEmittedTwiceGetsItsOwnVariables) {
  Builder b("f");
  const Tensor x = b.tensor_param("x", {1}, int32);
  const SeqStmt twice = b.body([&] { x[0] = b.bind("v", x[0] + 1); });
  b.emit(twice);
  b.emit(twice);
  const Function function = must(b.finish());
  EXPECT_FALSE(function.body()[0].to<Bind>().var().is(function.body()[2].to<Bind>().var()));
}

TEST(Verifier, LongChainsWorkAndDeepOnesNameTheirLimit) {
  EXPECT_EQ(verdict([](Builder& b, Tensor x) {
              Var last = b.bind("v", x[0]);
              for (int i = 0; i < 100000; ++i) last = b.bind("v", last + 1);
            }),
            "no error");
  EXPECT_THAT(verdict([](Builder&, Tensor x) {
                Expr sum = x[0];
                for (int i = 0; i < 100000; ++i) sum = sum + 1;
                x[0] = sum;
              }),
              HasSubstr("limit of 1000 levels"));
  EXPECT_THAT(verdict([](Builder&, Tensor x) {
                Expr doubled = x[0];
                for (int i = 0; i < 60; ++i) doubled = doubled + doubled;
                x[0] = doubled;
              }),
              HasSubstr("an alias is copied at each use"));
}

}  // namespace
}  // namespace flatir::ir
