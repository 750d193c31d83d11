// The builder's split between an Expr, which is an alias, and a Scalar, which holds a value.
// The first five tests and the last follow the examples and the exercise of TIK's manual.

#include <flatir/ir/builder.h>
#include <flatir/ir/equality.h>
#include <flatir/runtime/array.h>
#include <flatir/runtime/executable.h>
#include <flatir/support/tests/testing.h>

namespace flatir::runtime {
namespace {

using namespace flatir::testing;
using namespace ir;

/// A function with two scalars `a` and `b`, and an output for the values under test.
struct TwoScalars {
  explicit TwoScalars(int first = 0, int second = 0)
      : a(builder.scalar("a", int32, first)), b(builder.scalar("b", int32, second)) {}

  std::size_t statements() { return must(builder.finish()).body().seq().size(); }

  std::vector<double> values(const Operands& shown, std::vector<Argument> inputs = {}) {
    const Tensor out = builder.tensor_param("out", {shown.size()}, int32);
    for (std::size_t i = 0; i < shown.size(); ++i) out[i] = shown[i];
    Array result = must(Array::of(int32, std::vector<double>(shown.size(), -1)));
    inputs.emplace_back(result.view());
    must(must(Executable::load(Module(must(builder.finish())))).call("f", inputs));
    return result.to_doubles();
  }

  Builder builder{"f"};
  Scalar a;
  Scalar b;
};

TEST(Tik, ASumOfScalarsIsAnExprAndEmitsNothing) {
  TwoScalars f;
  const std::size_t before = f.statements();
  const auto c = f.a + f.b;
  static_assert(std::is_same_v<decltype(c), const Expr>);
  EXPECT_TRUE(c.is<Binary>());
  EXPECT_EQ(f.statements(), before);
}

TEST(Tik, AnInitialValueInstantiatesAnExpr) {
  TwoScalars f(2, 3);
  const std::size_t before = f.statements();
  const Scalar c = f.builder.scalar("c", int32, f.a + f.b);
  EXPECT_EQ(f.statements(), before + 2);
  EXPECT_THAT(f.values({c}), ElementsAre(5));
}

TEST(Tik, SetAsInstantiatesAnExpr) {
  TwoScalars f(2, 3);
  const Scalar c = f.builder.scalar("c", int32, 0);
  c.set_as(f.a + f.b);
  EXPECT_THAT(f.values({c}), ElementsAre(5));
}

TEST(Tik, NamingAnExprChangesNothing) {
  TwoScalars direct;
  direct.builder.scalar("c", int32, 0).set_as(direct.a + direct.b);
  TwoScalars named;
  const Scalar c = named.builder.scalar("c", int32, 0);
  const Expr c_expr = named.a + named.b;
  c.set_as(c_expr);
  EXPECT_TRUE(structural_equal(must(direct.builder.finish()), must(named.builder.finish())));
}

TEST(Tik, AnExprSeesLaterWrites) {
  TwoScalars f;
  const Expr c_expr = f.a + f.b;
  const Scalar d = f.builder.scalar("d", int32, c_expr);
  f.a.set_as(f.a + 1);
  const Scalar e = f.builder.scalar("e", int32, c_expr);
  EXPECT_THAT(f.values({d, e}), ElementsAre(0, 1));
}

TEST(Tik, AScalarKeepsAQuotientThatAnExprComputesAgain) {
  TwoScalars f;
  const InputScalar points = f.builder.input_scalar("points", int32);
  f.a.set_as(points);
  const Scalar held_repeat = f.builder.scalar("repeat", int16, floordiv(f.a, 64));
  const Scalar held_residual = f.builder.scalar("residual", int16, f.a % 64);
  const Expr repeat = floordiv(f.a, 64);
  const Expr residual = f.a % 64;
  f.a.set_as(f.a + 100);
  EXPECT_THAT(
      f.values({held_repeat, held_residual, repeat, residual}, {Value::from_integer(int32, 200)}),
      ElementsAre(3, 8, 4, 44));
}

TEST(Builder, ScopesReadLikeTheScript) {
  TwoScalars f(27, 0);
  Builder& b = f.builder;
  b.while_scope(f.a != 1, [&] {
    b.if_scope(f.a % 2 == 0, [&] { f.a.set_as(f.a >> 1); }, [&] { f.a.set_as(3 * f.a + 1); });
    f.b.set_as(f.b + 1);
  });
  const Scalar odd_sum = b.scalar("odd_sum", int32, 0);
  b.for_range("i", 1, 100, {.step = 2}, [&](Var i) {
    b.if_scope(i > 9, [&] { b.break_loop(); });
    odd_sum.set_as(odd_sum + i);
  });
  // 27 is known for taking 111 steps of the Collatz map.
  EXPECT_THAT(f.values({f.b, odd_sum}), ElementsAre(111, 25));
}

}  // namespace
}  // namespace flatir::runtime
