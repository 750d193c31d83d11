#include <flatir/engine/program.h>
#include <flatir/golden/matchers.h>
#include <flatir/ir/script.h>

namespace {

using namespace flatir;
using runtime::Array;

ir::Module gemm() {
  return ir::parse_script(read_file("kernels/tile_gemm.py").value().view()).value();
}

Array filled(std::int64_t rows, std::int64_t columns, double value) {
  return Array::of(ir::float16, std::vector(rows * columns, value), {{rows, columns}}).value();
}

TEST(Gemm, TakesHalves) {
  const ir::Function function = gemm()["gemm"].value();
  EXPECT_THAT(function.params()[0],
              golden::DumpsAs("A = Var(ty=TensorType(shape=[IntImm(value=128), IntImm(value=128)], "
                              "dtype=float16))\n"));
}

TEST(Gemm, SumsAlongK) {
  Array a = filled(128, 128, 0.5);
  Array b = filled(64, 128, 3);
  Array d = filled(128, 64, 0);
  const std::array<runtime::Argument, 3> arguments{a.view(), b.view(), d.view()};
  const auto returned = engine::Program::load(gemm()).value().call("gemm", arguments);
  ASSERT_TRUE(returned) << render(returned.error());

  const Array expected = filled(128, 64, 128 * 0.5 * 3);
  EXPECT_THAT(d, golden::TensorMatches(std::cref(expected), golden::Ulps{0}));
}

}  // namespace
