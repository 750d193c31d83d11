// The manual's scripts, unchanged. They are other people's work, and live outside the repository.

#include <flatir/engine/tests/running.h>

#include <cmath>
#include <numeric>

namespace flatir::testing {
namespace {

using namespace ir;
using runtime::Array;

class Manual : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!external_path("")) GTEST_SKIP() << "FLATIR_EXTERNAL_DATA is not set";
  }
  static std::string script(const std::string& name) {
    return read_text(external_path("conformance/" + name + ".py").value());
  }

  /// What a function of one input and one output makes of the input.
  static Numbers mapped(const std::string& name, DType dtype, const Numbers& input,
                        std::size_t outputs) {
    Array a = array(dtype, input);
    Array b = array(dtype, Numbers(outputs, 99));
    expect_clean(run(parse(script(name)), {a.view(), b.view()}));
    return b.to_doubles();
  }
};

TEST_F(Manual, HostFunctionsGiveTheirValues) {
  for (const char* name : {"add_one", "add_one_bind", "func_attr", "module"}) {
    EXPECT_THAT(mapped(name, float32, {-1.5, 0, 2}, 3), ElementsAre(-0.5, 1, 3)) << name;
  }
  EXPECT_THAT(mapped("relu", float32, {-1.5, 0, 2}, 3), ElementsAre(0, 0, 2));
  EXPECT_THAT(mapped("first_positive", int32, {-3, 0, 7, 9}, 1), ElementsAre(2));
  EXPECT_THAT(mapped("first_positive", int32, {-3, 0}, 1), ElementsAre(-1));

  Array x = array(float32, {12});
  expect_clean(run(parse(script("halve_until_small")), {x.view()}));
  EXPECT_THAT(x.to_doubles(), ElementsAre(0.75));
  EXPECT_THAT(run(parse(script("first_plus_one")), {x.view()}).returned,
              ElementsAre(Value::from_double(float32, 1.75)));
  EXPECT_THAT(error_of(script("first_plus_one"), {array(float32, {}).view()}),
              HasSubstr("RuntimeError: the input must contain at least one element"));

  Array y = array(float32, {0});
  must(must(engine::Program::load(parse(script("module"))))
           .call("add_two", std::array<runtime::Argument, 2>{x.view(), y.view()}));
  EXPECT_THAT(y.to_doubles(), ElementsAre(2.75));
}

TEST_F(Manual, KernelsGiveTheirValues) {
  Numbers input(1000);
  std::iota(input.begin(), input.end(), 0);
  Numbers expected(1000);
  std::iota(expected.begin(), expected.end(), 1);
  EXPECT_EQ(mapped("gpu_add_one", float32, input, 1000), expected);
  EXPECT_EQ(mapped("gpu_add_one", float32, {}, 0), Numbers());
  expect_clean(run(parse(script("sync_block")), {array(float32, Numbers(128)).view()}));
}

/// The manual's GEMM with some edits, and the descriptors that Apache TVM 0.26 generates for it.
struct Variant {
  const char* name;
  std::vector<std::pair<std::string, std::string>> edits;
  std::array<int, 3> size;
  std::uint32_t instruction;
  /// A's leading offset and B's, the stride offset, and the swizzle's code.
  std::array<std::uint64_t, 4> fields;
  std::vector<int> a_steps;
  std::vector<int> b_steps{};
  DType input = float16;
  DType output = float16;
};

class ManualGemm : public Manual, public ::testing::WithParamInterface<Variant> {
 protected:
  static Module module() {
    std::string source = script("hgemm_v1");
    for (const auto& [from, to] : GetParam().edits) source = replaced(source, from, to);
    const auto [m, n, k] = GetParam().size;
    return parse(source,
                 {{"M", std::to_string(m)}, {"N", std::to_string(n)}, {"K", std::to_string(k)}});
  }
};

TEST_P(ManualGemm, IsExactOnSmallIntegersAndCloseOnRandomInputs) {
  const auto [m, n, k] = GetParam().size;
  engine::Program program = must(engine::Program::load(module(), test_options()));
  for (const bool whole : {true, false}) {
    Array a = random_array(GetParam().input, {m, k}, 1, whole);
    Array b = random_array(GetParam().input, {n, k}, 2, whole);
    Array d = must(Array::zeros(GetParam().output, {m, n}));
    must(program.call("kernel", std::array<runtime::Argument, 3>{a.view(), b.view(), d.view()}));
    const Numbers expected = matmul_reference(a, b);
    const Numbers found = d.to_doubles();
    for (std::size_t i = 0; i < expected.size(); ++i) {
      ASSERT_NEAR(found[i], expected[i], whole ? 0 : 1e-2 + (2e-2 * std::abs(expected[i]))) << i;
    }
  }
}

TEST_P(ManualGemm, HasTheDescriptorsOfTvmAndNoSpills) {
  const Variant& variant = GetParam();
  const Module compiled = must(engine::compile(module(), test_options().compile));
  const Image ptx = must(engine::image_of(compiled, Image::Kind::Ptx));
  EXPECT_EQ(ptx.arch, "sm_100a");
  EXPECT_EQ(count(ptx.data.view(), "tcgen05.mma"), std::ssize(variant.a_steps));
  EXPECT_EQ(must(engine::resources_of(compiled)).at(0).stack_bytes, 0);

  // A descriptor is `uint64(low + step) | high`, and `low` is the address, perhaps ORed with more.
  const auto split = [](Expr expr, BinaryOp op) {
    const auto binary = expr.as<Binary>();
    return binary && binary->op() == op ? std::pair(binary->a(), binary->b().bits(0))
                                        : std::pair(expr, std::uint64_t{0});
  };
  std::map<std::uint32_t, std::uint64_t> low_bits;
  std::array<std::vector<int>, 2> steps;
  const Function kernel = must(compiled["kernel_kernel"]);
  walk<Bind>(kernel.body(), [&](Bind bind) {
    low_bits[bind.var().id()] = split(bind.value(), BinaryOp::BitwiseOr).second;
  });
  walk<Call>(kernel.body(), [&](Call call) {
    if (call.op_name() != "tirx.ptx.tcgen05.mma") return;
    EXPECT_EQ(call.args()[3].as_int(), variant.instruction);
    for (const std::size_t operand : {0, 1}) {
      const auto [widened, high] = split(call.args()[1 + operand], BinaryOp::BitwiseOr);
      const auto [low, step] = split(widened.to<Cast>().value(), BinaryOp::Add);
      steps[operand].push_back(static_cast<int>(step));
      EXPECT_EQ(low_bits.at(low.id()) | high, (variant.fields[operand] << 16) |
                                                  (variant.fields[2] << 32) | (1ULL << 46) |
                                                  (variant.fields[3] << 61));
    }
  });
  EXPECT_EQ(steps[0], variant.a_steps);
  EXPECT_EQ(steps[1], variant.b_steps.empty() ? variant.a_steps : variant.b_steps);
}

std::vector<Variant> variants() {
  const auto swizzle = [](const char* mode) {
    return std::pair<std::string, std::string>("SWIZZLE_128B_ATOM", mode);
  };
  const auto dtype = [](const std::string& name, const std::string& to) {
    return std::pair(name + "_type = tvm.DataType(\"float16\")",
                     name + "_type = tvm.DataType(\"" + to + "\")");
  };
  return {
      {"Unchanged", {}, {128, 128, 64}, 0x08200010, {0, 0, 64, 2}, {0, 2, 4, 6}},
      {"Grid", {}, {256, 384, 64}, 0x08200010, {0, 0, 64, 2}, {0, 2, 4, 6}},
      {"Swizzle64",
       {swizzle("SWIZZLE_64B_ATOM")},
       {128, 128, 64},
       0x08200010,
       {512, 512, 32, 4},
       {0, 2, 512, 514}},
      {"Swizzle32",
       {swizzle("SWIZZLE_32B_ATOM")},
       {128, 128, 64},
       0x08200010,
       {256, 256, 16, 6},
       {0, 256, 512, 768}},
      {"NoSwizzle",
       {swizzle("SWIZZLE_NONE")},
       {128, 128, 64},
       0x08200010,
       {128, 128, 8, 0},
       {0, 256, 512, 768}},
      {"Tile",
       {{"128, 128, 64", "128, 64, 128"}},
       {128, 128, 128},
       0x08100010,
       {1024, 512, 64, 2},
       {0, 2, 4, 6, 1024, 1026, 1028, 1030},
       {0, 2, 4, 6, 512, 514, 516, 518}},
      {"BFloat16",
       {dtype("a", "bfloat16"), dtype("b", "bfloat16")},
       {128, 128, 64},
       0x08200490,
       {0, 0, 64, 2},
       {0, 2, 4, 6},
       {},
       bfloat16},
      {"Float32",
       {dtype("d", "float32")},
       {128, 128, 64},
       0x08200010,
       {0, 0, 64, 2},
       {0, 2, 4, 6},
       {},
       float16,
       float32},
  };
}

INSTANTIATE_TEST_SUITE_P(Edits, ManualGemm, ::testing::ValuesIn(variants()),
                         [](const auto& info) { return std::string(info.param.name); });

}  // namespace
}  // namespace flatir::testing
