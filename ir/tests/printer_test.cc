#include <flatir/ir/builder.h>
#include <flatir/ir/tests/scripts.h>

#include <random>

namespace flatir::testing {
namespace {

using namespace ir;

std::string printed(Builder& b) { return round_trip(Module(must(b.finish()))); }

TEST(Printer, WritesEachFormAsItIsRead) {
  const std::string text = R"(from __future__ import annotations

# from tvm_tirx.script import tirx as T
# from tvm.script.tirx import tile as Tx
# from tvm.tirx.layout import Axis

@T.ir_module
class Module:
    T.module_attrs({"sizes": (1, T.int64(2)), "target": {"arch": "sm_90a"}})
    T.module_global_infos({"element": T.float16})

    @T.function(private=True, name="a-b")
    def a_b(x: T.int32, p: T.Ptr(T.Tuple()), map: T.TensorMap()) -> T.int32:
        half = T.dynamic("half", dtype="int32")
        T.func_attr({"of x": x, "type": T.Func([T.bool], T.Tuple())})
        v: T.let[T.int32x4] = T.Ramp(x, 2, 4) * T.Broadcast(x, 4)
        T.evaluate(T.Shuffle([v, x], [4, 0]))
        T.evaluate(T.TupleGetItem((x, "text", T.Op("o"), T.GlobalVar("g")), 0))
        T.call("lib.map", T.Lambda([T.int32], lambda y: y - (x - 1)), attrs={"on": True}, ty_args=[T.int8])
        T.call(T.GlobalVar("elsewhere"), T.Add(8, 1), T.BitwiseNot(1), ~x)
        with T.region("lib.scan", x, attrs={"axis": 0}, params=[T.int32], results=[T.bool]) as (step, done):
            assert step > 0, ("ValueError", ["step", " is too small"])
        if not (done or (x < 0) == done):
            pass
        elif done:
            return T.Let(T.Select(done, half, T.truncmod(Module.a_b(x, p, map), 2)), where={half: T.Div(x, 2)})
        else:
            pass
        return Module.a_b(1, p, map)

    @T.function
    def main[n, m: T.int64](A: T.Tensor((n, m), T.int8, align=16), Z: T.Tensor((), T.bool)):
        T.func_attr({"global_symbol": "exported"})
        for i in range(2, n, T.int32(0)):
            Z[()] = True
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=(n, 2), block=64, cluster=2, dynamic_smem_bytes=16, programmatic_stream_serialization=1), kernel_attrs=T.cuda.KernelAttributes(min_blocks_per_sm=2)):
            s: T.int32
            s = s + s[n]
            R = T.alloc_shared((4,), T.int8, layout=T.ComposeLayout(1, 1, 1, T.TileLayout(T.S[4:1 @ Axis("a b")] + 1 @ Axis.tx)))
            Tx.cluster.copy(T.TensorRegion(A, [n, 0], [n - 1, 4]), s[:], attrs={"dst": 1})
            Tx.copy(A[n:n + n, :4], T.TensorRegion(Z, [], []))
            T.call("lib.keep", s.buffer)
            T.evaluate(s.data)
        T.launch(T.GlobalVar("kernel"), A, attrs={"grid.x": n})
        return ()
)";
  EXPECT_EQ(round_trip(parsed(text)), text);
  EXPECT_THAT(round_trip(Module()), HasSubstr("class Module:\n    pass\n"));
}

TEST(Printer, KeepsEveryBitOfAFloat) {
  const auto bits = [](std::string_view written) {
    const Function function = must(parsed(function_of(fmt::format("x = {}", written))).at(0));
    return function.body()[0].to<Bind>().value().to<FloatImm>().value().bits;
  };
  EXPECT_EQ(bits("T.float16('-inf')"), 0xFC00);
  EXPECT_EQ(bits("T.float8_e5m2('inf')"), 0x7C);
  EXPECT_EQ(bits("T.float32('nan')"), 0x7FC00000);
  EXPECT_EQ(bits("T.bfloat16(-0.0)"), 0x8000);
  EXPECT_EQ(bits("T.float32(1.401298464324817e-45)"), 1);
  EXPECT_EQ(bits("T.float64(0.30000000000000004)"), 0x3FD3333333333334);

  Builder b("floats");
  std::mt19937_64 random(1);
  for (const DType type : {float8_e4m3fn, float8_e5m2, float16, bfloat16, float32, float64}) {
    for (std::uint64_t top = 0; top < 256; ++top) {
      const std::uint64_t high = top << (type.bits() - 8);
      b.evaluate(b.constant(Value::from_bits(type, high)));
      b.evaluate(b.constant(Value::from_bits(type, high | random() >> 1 >> (71 - type.bits()))));
    }
  }
  EXPECT_THAT(printed(b), HasSubstr("T.from_bits(T.float16, 0xFE00)"));
}

TEST(Printer, RenamesOnlyWhatWouldClash) {
  Builder b("lambda");
  Operands all;
  for (const char* name : {"double", "max", "threadIdx", "größe", "i", "i", "i_1", "T", "range",
                           "if", "", "2d", "a.b\n"}) {
    all.emplace_back(b.input_scalar(name, int32));
  }
  for (int twice = 0; twice < 2; ++twice) b.for_range("i", 4, [&](Var i) { b.evaluate(i); });
  b.evaluate(b.tuple(all));
  const std::string text = printed(b);
  EXPECT_THAT(text, HasSubstr("@T.function(name=\"lambda\")\ndef lambda_1("));
  EXPECT_THAT(
      text,
      HasSubstr(
          "(double, max, threadIdx, größe, i, i_1, i_1_1, T_1, range_1, if_1, v, v2d, a_b_)"));
  EXPECT_THAT(text, HasSubstr(repeat("    for i_2 in range(4):\n        T.evaluate(i_2)\n", 2)));
}

TEST(Printer, KeepsHostileTextAsText) {
  const std::string hostile("\"'\\ %s {} */ \"\"\" \n\r\0\xFF\xE2\x80\xAE", 24);
  Builder b(hostile);
  b.set_attr(hostile, hostile);
  b.assert_that(false, {hostile, ""}, hostile);
  b.evaluate(b.call(b.op(hostile), {hostile}, b.opaque_type(hostile)));
  EXPECT_EQ(std::ranges::count(printed(b), '\n'), 9);
}

TEST(Printer, RoundTripsTheDeepestTrees) {
  Builder b("deep");
  const Var x = b.input_scalar("x", int32);
  Expr sum = x;
  Expr shuffled = x;
  Expr bound = x;
  while (sum.entry().depth < kMaxDepth - 3) {
    sum = x - sum;
    bound = b.let(b.symbol("y"), x, bound);
    shuffled = b.shuffle({shuffled}, {0});
  }
  b.evaluate(sum);
  b.evaluate(bound);
  b.evaluate(shuffled);
  const std::function<void(int)> nest = [&](int depth) {
    if (depth > 0) b.if_scope(x > 0, [] {}, [&] { nest(depth - 1); });
  };
  nest(kMaxDepth / 2 - 3);
  EXPECT_THAT(printed(b), HasSubstr("x - (x - (x - x))"));
}

/// Random well-typed expressions, with constants in the places where a parser would fold them.
class Expressions {
 public:
  explicit Expressions(Builder& b) : b_(b), tensor_(b.tensor_param("A", {64}, int32)) {
    for (const DType type : kTypes) vars_.push_back(b.input_scalar("x", type));
  }

  Expr any(int depth) { return make(pick(kTypes.size()), depth); }
  Expr region() { return b_.region(tensor_, {make(1 + pick(4), pick(3))}, {extent()}); }

 private:
  static constexpr std::array kTypes{boolean, int32, int8, int64, uint64, float16, float32};

  int pick(std::size_t count) { return static_cast<int>(random_() % count); }
  Expr extent() {
    const int type = 1 + pick(4);
    return pick(2) == 0 ? Expr(vars_[type]) : b_.convert(pick(3), kTypes[type]);
  }

  Expr make(int type, int depth) {
    const DType dtype = kTypes[type];
    if (depth <= 0)
      return pick(2) == 0 ? vars_[type] : b_.constant(Value::from_integer(dtype, pick(5) - 2));
    const auto op = static_cast<BinaryOp>(pick(static_cast<int>(BinaryOp::Or) + 1));
    const int operands = is_comparison(op) ? pick(kTypes.size()) : type;
    const auto part = [&](int of) { return make(of, pick(depth)); };
    if (is_comparison(op) == dtype.is_bool() || op >= BinaryOp::And) {
      if (accepts(op, kTypes[operands])) return b_.binary(op, part(operands), part(operands));
    }
    if (!dtype.is_float() && pick(2) == 0) {
      return b_.unary(dtype.is_bool() ? UnaryOp::Not : UnaryOp::BitwiseNot, part(type));
    }
    return pick(2) == 0 ? b_.cast(any(depth - 1), dtype)
                        : b_.select(part(0), part(type), part(type));
  }

  Builder& b_;
  Tensor tensor_;
  std::vector<Var> vars_;
  std::mt19937 random_{7};
};

TEST(Printer, RoundTripsRandomExpressions) {
  Builder b("random");
  Expressions random(b);
  for (int i = 0; i < 1000; ++i) {
    b.bind("y", random.any(6));
    b.evaluate(random.region());
  }
  EXPECT_THAT(printed(b), HasSubstr("y_999: "));
}

}  // namespace
}  // namespace flatir::testing
