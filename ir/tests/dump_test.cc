#include <flatir/ir/dump.h>
#include <flatir/ir/tests/scripts.h>

#include <filesystem>
#include <sstream>

namespace flatir::testing {
namespace {

using namespace ir;

std::string dumped(const Module& module, std::string_view path, const DumpOptions& options = {}) {
  const Function function = must(module.at(0));
  const Result<Node> node = node_at(function.def(), path);
  return node ? dump(*node, options) : render(node.error());
}

TEST(Dump, DrawsAFunction) {
  const Module module = parsed(R"(
@T.function
def f[n](S: T.Tensor((n, 2), T.float16, scope="shared", align=8)):
    for i in T.unroll(1, n, step=2):
        if not i < 3:
            S[i, 0] = 1e-05
        T.call("lib.log", "it's", attrs={"level": 2})
)");
  EXPECT_EQ(must(dump(module)), R"(Function
├── params[0]: S = Var(ty=TensorType(shape=[n, IntImm(value=2)], dtype=float16, scope=MemoryScope(shared), data_alignment=8))
└── body: SeqStmt
    └── seq[0]: For(begin=IntImm(value=1), end=n, step=IntImm(value=2), kind=ForKind(UNROLLED))
        ├── var: i = Var(ty=int32)
        └── body: SeqStmt
            ├── seq[0]: If(else_case=None)
            │   ├── condition: Not
            │   │   └── a: LT
            │   │       ├── a: i
            │   │       └── b: IntImm(value=3)
            │   └── then_case: SeqStmt
            │       └── seq[0]: TensorStore(dest=S, indices=[i, IntImm(value=0)])
            │           └── value: FloatImm(value=1e-05)
            └── seq[1]: Evaluate
                └── value: Call(op=lib.log)
                    ├── args[0]: StringImm(value="it's")
                    ├── attrs: Map
                    │   └── 'level': IntImm(value=2)
                    └── ty_args: []
)");
}

TEST(Dump, ShowsTypesAndHidesFields) {
  const Module module = parsed("@T.function\ndef f() -> T.int64: return 1");
  EXPECT_EQ(must(dump(module, {.hide = {"params"}, .types = true})), R"(Function
├── attrs: Map
│   └── 'global_symbol': StringImm(value='f')
├── ret_type: PrimType(dtype=int64)
└── body: SeqStmt
    └── seq[0]: Return
        └── value: IntImm(ty=int64, value=1)
)");
  EXPECT_EQ(dumped(module, "body[0]", {.hide = {"value"}}), "Return()\n");
}

TEST(Dump, DrawsAModule) {
  const Module module = parsed("@T.function\ndef f(): pass\n@T.function\ndef g(): pass");
  EXPECT_EQ(must(dump(module, {.hide = {"params", "body"}})),
            "IRModule\n├── functions['f']: Function()\n└── functions['g']: Function()\n");
}

TEST(Dump, FollowsPaths) {
  const Module module = parsed(function_of("A[k] = 2"));
  EXPECT_EQ(dumped(module, "body.seq[0].indices[0]"), "k = Var(ty=int32)\n");
  EXPECT_EQ(dumped(module, "body[0].value.ty"), "PrimType(dtype=float32)\n");
  EXPECT_EQ(dumped(module, "attrs['global_symbol']"), "StringImm(value='f')\n");
  EXPECT_THAT(dumped(module, "body[1]"), HasSubstr("there is no `seq[1]`: its length is 1"));
  EXPECT_THAT(dumped(module, "body[0].body"), HasSubstr("it has dest, indices, value"));
  EXPECT_THAT(dumped(module, "params"), HasSubstr("`params` is a list"));
  EXPECT_THAT(dumped(module, "body[0"), HasSubstr("never closed"));
}

/// The manual's examples, each as its script gives it and as its packed file does.
class Conformance : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!external_path("conformance")) GTEST_SKIP() << "FLATIR_EXTERNAL_DATA is not set";
  }
  static std::string folder() { return external_path("conformance/").value_or(""); }
  static std::string text(const std::string& name) {
    return std::string(must(read_file(folder() + name)).view());
  }
  static std::array<Module, 2> both_forms(const std::string& name) {
    std::set<std::string, std::less<>> used;
    const Module module = parsed(
        text(name),
        {.definitions = {{"M", "128"}, {"N", "128"}, {"K", "64"}}, .used_definitions = &used});
    return {module, must(Module::open(must(module.serialize())))};
  }
  static std::vector<std::string> split(const std::string& joined, char separator) {
    std::vector<std::string> parts;
    std::istringstream stream(joined);
    for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
    return parts;
  }
};

TEST_F(Conformance, DumpsMatchTheManual) {
  const std::vector<std::string> rows = split(text("dumps.tsv"), '\n');
  ASSERT_GT(rows.size(), 1);
  for (const std::string& row : std::span(rows).subspan(1)) {
    const std::vector<std::string> cells = split(row + '\t', '\t');
    for (const Module& module : both_forms(cells[1])) {
      EXPECT_EQ(dumped(module, cells[2], {split(cells[3], ',')}), text(cells[0]));
    }
  }
}

TEST_F(Conformance, PrintoutMatchesTheManual) {
  for (const Module& module : both_forms("func_attr.py"))
    EXPECT_EQ(round_trip(module), text("func_attr.printed"));
}

TEST_F(Conformance, EveryScriptChecksAndRoundTrips) {
  for (const auto& entry : std::filesystem::directory_iterator(folder())) {
    if (entry.path().extension() != ".py") continue;
    const auto [script, packed] = both_forms(entry.path().filename());
    EXPECT_EQ(failure(check(packed)), "no error");
    EXPECT_EQ(round_trip(script), round_trip(packed));
  }
}

}  // namespace
}  // namespace flatir::testing
