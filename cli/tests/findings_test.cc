// How findings are chosen, merged and shown: --allow, --deny, --seeds and --message-format.

#include <flatir/cli/tests/shell.h>
#include <flatir/support/npy.h>
#include <flatir/support/strings.h>

#include <nlohmann/json.hpp>

namespace flatir::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::SizeIs;

// Lines 9 and 11 race in each of the unrolled rounds, and lines 13 and 14 once.
constexpr std::string_view kTwoRaces = R"(@T.function
def f(A: T.Tensor((80, 64)), B: T.Tensor((81, 64))):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64))
    t = T.cuda.thread_idx("x")
    s = T.alloc_shared((64,))
    u = T.alloc_shared((64,))
    u[t] = 0
    for r in T.unroll(80):
        s[t] = A[r, t]
        T.cuda.cta_sync()
        B[r, t] = s[63 - t]
    T.cuda.cta_sync()
    u[t] = A[0, t]
    B[80, t] = u[63 - t]
)";

constexpr std::string_view kLaunchedInALoop = R"(@T.function
def f(n: T.int32, A: T.Tensor((1,), T.int32)):
    for i in range(n):
        with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64)):
            A[0] = T.cuda.thread_idx("x")
)";

// A[0] counts the calls, and A[1] says which warp drew the first ticket. With FAULT, it is an error
// for that to be the last warp.
constexpr std::string_view kTickets = R"(FAULT = False
@T.function
def f(X: T.Tensor((1,), T.int32), A: T.Tensor((3,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64))
    t = T.cuda.thread_idx("x")
    if t % 32 == 0:
        if T.cuda.atomic_add(T.address_of(A[2]), 1) == 0:
            A[0] = A[0] + 1
            A[1] = t // 32
            if FAULT:
                assert t == 0, ("ValueError", ["the last warp came first"])
)";

constexpr std::string_view kFreedTwice = R"(@T.function
def f(A: T.Tensor((1,), T.int32)):
    T.device_entry()
    warp = T.warp_id([2])
    lane = T.lane_id([32])
    address = T.alloc_shared((1,), "uint32")
    if warp == 0:
        T.ptx.tcgen05.alloc(T.address_of(address), n_cols=32, cta_group=1)
    T.cuda.cta_sync()
    T.ptx.tcgen05.dealloc(address[0], n_cols=32, cta_group=1)
    if warp + lane == 0:
        A[0] = 1
)";

class Findings : public Shell {
 protected:
  /// Each line of standard error must be an object. Gives those that are not notes.
  static std::vector<json> diagnostics_in(const Ran& ran) {
    std::vector<json> objects;
    for (const std::string_view line : split(ran.err, '\n')) {
      if (line.empty()) continue;
      json object = json::parse(line);
      if (object.at("severity") != "note") objects.push_back(std::move(object));
    }
    return objects;
  }
  std::vector<json> reported(std::string_view command) {
    return diagnostics_in(sh(fmt::format("flatir {} --message-format json", command)));
  }

  static std::set<int> lines_of(const json& diagnostic) {
    std::set<int> lines;
    for (const json& label : diagnostic.at("labels")) lines.insert(label.at("line").get<int>());
    return lines;
  }

  /// Writes k.ptx, in which two warps race on a word for each of these source lines, and a.npy.
  /// Each store adds to what the word held.
  void racing_ptx(const std::vector<int>& source_lines) {
    std::string stores;
    for (std::size_t i = 0; i < source_lines.size(); ++i)
      stores +=
          fmt::format(".loc 1 {} 1\nst.global.u32 [at + {}], t;\n", source_lines[i], 4 + (4 * i));
    folder.write("k.ptx", fmt::format(R"(.version 8.0
.target sm_80
.address_size 64
.file 1 "theirs.cu"
.entry k(.param .u64 out) {{
.reg .b32 t;
.reg .b64 at;
ld.param.u64 at, [out];
mov.u32 t, %tid.x;
red.global.add.u32 [at], 1;
{}}})",
                                      stores));
    folder.write("a.npy", serialize_npy({'u', 4, {32}, Bytes::copy_of(std::string(128, '\0'))}));
  }

  Ran test_case(std::string_view toml, std::string_view options = "") {
    folder.write("k.toml", fmt::format("snapshots = []\n{}", toml));
    return sh(fmt::format("flatir test k.toml --device sim {}", options));
  }
};

auto passes() { return prints(HasSubstr("1 passed")); }
auto fails_with(const std::string& text) { return prints(HasSubstr(text), 1); }

TEST_F(Findings, UnrolledCopiesOfALineAreReportedOnce) {
  script(kTwoRaces);
  const std::vector<json> found = reported("run k.py --check A=1 B=zeros");
  ASSERT_THAT(found, SizeIs(2));
  EXPECT_THAT((std::set{lines_of(found[0]), lines_of(found[1])}),
              ElementsAre(ElementsAre(9, 11), ElementsAre(13, 14)));
  EXPECT_GE(std::max(found[0]["count"], found[1]["count"]), 79);
  EXPECT_THAT(run("--check A=1 B=zeros"),
              AllOf(fails("error[E0501]: race: "), says("note: this is `data-race`, seen "),
                    says("help: put a barrier")));
}

TEST_F(Findings, LaunchesOfOneKernelAddToOneCount) {
  script(kLaunchedInALoop);
  const std::vector<json> once = reported("run k.py --check n=1 A=0");
  const std::vector<json> often = reported("run k.py --check n=5 A=0");
  ASSERT_THAT(often, SizeIs(1));
  EXPECT_EQ(often[0]["count"], 5 * once.at(0)["count"].get<int>());
}

TEST_F(Findings, LaunchMergesBySourceLineAndCutsOnlyThePersonsList) {
  constexpr std::string_view kLaunch = "launch k.ptx --block 64 --check a.npy";
  racing_ptx({7, 7, 7, 8});
  EXPECT_THAT(reported(kLaunch), SizeIs(2));
  sh("sed -i /^.loc/d k.ptx");
  EXPECT_THAT(reported(kLaunch), SizeIs(4));

  racing_ptx({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13});
  EXPECT_THAT(reported(kLaunch), SizeIs(13));
  EXPECT_THAT(sh(fmt::format("flatir {}", kLaunch)), fails("3 are left out"));
  EXPECT_EQ(sh(fmt::format("flatir {} 2>&1 | grep -c ^error", kLaunch)).out, "10\n");
}

TEST_F(Findings, AllowAndDenyTakeANameOrAKind) {
  script(kTwoRaces);
  for (const char* names : {"data-race", "race", "proxy-fence --allow race", "proxy-fence,race"})
    EXPECT_THAT(run(fmt::format("--check --allow {} A=1 B=zeros", names)), prints("")) << names;
  EXPECT_THAT(run("--check --allow missing-fence A=1 B=zeros"), fails("race: "));
  EXPECT_THAT(run("--allow race --deny data-race A=1 B=zeros"), fails("race: "));
  EXPECT_THAT(sh("flatir bisect k.py --check --allow race A=1 B=zeros"), Not(says("race: ")));

  script(kFreedTwice);
  EXPECT_THAT(run("A=0"), fails("warning[E0501]: tensor-memory: ", 0));
  EXPECT_THAT(run("A=0 --deny double-free"), fails("error[E0501]: tensor-memory: "));
  EXPECT_THAT(run("A=0 --allow double-free --deny-warnings"), prints(""));

  racing_ptx({1});
  EXPECT_THAT(sh("flatir launch k.ptx --block 64 --deny race a.npy"), fails("race: "));
  EXPECT_THAT(sh("flatir launch k.ptx --block 64 --check --allow race a.npy"), prints(""));
}

TEST_F(Findings, AnUnknownNameIsWrongUsageOnEveryCommand) {
  script("@T.function\ndef f(): pass\n");
  racing_ptx({1});
  folder.write("k.toml", "");
  for (const char* command :
       {"run k.py", "bisect k.py", "bisect k.toml", "launch k.ptx --block 1 a.npy", "test k.py"}) {
    EXPECT_THAT(sh(fmt::format("flatir {} --allow data_race", command)),
                fails("the nearest name is `data-race`", 2));
    EXPECT_THAT(sh(fmt::format("flatir {} --deny deadlock", command)),
                fails("`deadlock` stops the kernel", 2));
    EXPECT_THAT(sh(fmt::format("flatir {} --seeds 0", command)), fails("--seeds", 2));
  }
}

TEST_F(Findings, EveryScheduleStartsFromTheInputsAndTheFirstGivesTheResults) {
  script(kTickets);
  std::set<std::string> results;
  for (int seed = 0; seed < 8; ++seed) {
    const std::string options = fmt::format("X=0 A=0 --out A=- --stats --check --seed {}", seed);
    const std::string alone = run(options).out;
    EXPECT_THAT(run(options + " --seeds 3"), prints(alone));
    results.insert(alone.substr(0, alone.find('\n')));
  }
  EXPECT_THAT(results, ElementsAre("A = [1, 0, 2]", "A = [1, 1, 2]"));

  racing_ptx({1});
  const std::vector<json> found =
      reported("launch k.ptx --block 64 --seed 5 --seeds 4 a.npy --out a.npy=r.npy");
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0]["seed"], 5);
  EXPECT_EQ(must(read_npy(folder / "r.npy")).data.view()[0], 64);
}

TEST_F(Findings, TheNamedSeedRepeatsTheFailure) {
  script(kTickets);
  EXPECT_THAT(run("-DFAULT=True X=randn A=0 --check"), prints(""));
  const std::vector<json> found = reported("run k.py -DFAULT=True X=randn A=0 --seeds 16");
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0]["kind"], "ValueError");
  const std::string again =
      fmt::format("--check --seed {} --input-seed 0", found[0]["seed"].get<int>());
  EXPECT_THAT(found[0]["notes"].back().get<std::string>(), HasSubstr(in_backticks(again)));
  EXPECT_THAT(run("-DFAULT=True X=randn A=0 " + again), fails("the last warp came first"));

  constexpr std::string_view kShow = "X=integers\\(0,999999\\) A=0 --out X=-";
  EXPECT_EQ(run(fmt::format("{} --seed 3 --input-seed 7", kShow)).out,
            run(fmt::format("{} --seed 7", kShow)).out);
  EXPECT_THAT(sh("flatir run k.py X=0 A=0 --seeds 2 --device cuda"),
              fails("need the simulator", 2));
}

TEST_F(Findings, JsonHoldsEveryPartOfADiagnostic) {
  script(kLaunchedInALoop);
  const json found = reported("run ./k.py --seeds 2 n=1 A=0").at(0);
  for (const auto& [key, value] :
       {std::pair{"severity", "error"}, {"code", "E0501"}, {"kind", "race"}, {"name", "data-race"}})
    EXPECT_EQ(found.at(key), value);
  EXPECT_EQ(found.at("seed"), 0);
  EXPECT_THAT(found.at("message").get<std::string>(), ::testing::StartsWith("race: "));
  EXPECT_THAT(found.at("help").get<std::string>(), HasSubstr("barrier"));
  const json& label = found.at("labels").at(0);
  EXPECT_EQ(label.at("file"), "./k.py");
  EXPECT_EQ(label.at("line"), 5);
  EXPECT_EQ(label.at("column"), 13);
  EXPECT_THAT(label.at("text").get<std::string>(), HasSubstr("at A[0]"));
  EXPECT_THAT(label.at("source").get<std::string>(), HasSubstr("A[0] = T.cuda"));
}

TEST_F(Findings, JsonIsAllThatStandardErrorHolds) {
  script(kLaunchedInALoop);
  EXPECT_THAT(reported("opt k.py --time"), SizeIs(0));
  for (const char* wrong : {"", "run", "run k.py --bogus", "bogus", "build k.py --arch sm_1"})
    EXPECT_EQ(reported(wrong).at(0).at("code"), "E0002") << wrong;
  EXPECT_EQ(diagnostics_in(sh("flatir --message-format=json check absent")).at(0)["code"], "E0001");
  EXPECT_THAT(sh("flatir check k.py --message-format xml"), fails("xml", 2));

  folder.write("\xFF.py", "x = ( # \xC3\n");
  EXPECT_EQ(reported("check $'\\xFF.py'").at(0).at("labels").at(0).at("file"), "\uFFFD.py");
}

TEST_F(Findings, JsonReportsWhatFailsACase) {
  folder.write("suite/k.py", kLaunchedInALoop);
  folder.write("suite/k.toml", "snapshots = []\n[[run]]\ninputs.n = 1\noutputs.A.values = [63]\n");
  const std::vector<json> found = reported("test suite --seeds 2");
  ASSERT_THAT(found, SizeIs(1));
  EXPECT_EQ(found[0]["name"], "data-race");
  EXPECT_EQ(found[0]["seed"], 0);
  EXPECT_EQ(found[0]["labels"][0]["file"], "suite/k.py");
  EXPECT_EQ(found[0]["notes"].back(), "in the case suite/k.toml");
}

TEST_F(Findings, ACaseMatchesAnyErrorByItsTextOrItsName) {
  script(kTwoRaces);
  const auto expecting = [&](std::string_view text) {
    return test_case(
        fmt::format("check = true\n[[run]]\ninputs = {{ A = 1, B = 0 }}\nerror = '{}'", text));
  };
  for (const char* text : {"race: nothing orders", "data-race", "at s[", "at u["})
    EXPECT_THAT(expecting(text), passes()) << text;
  EXPECT_THAT(expecting("times"), AllOf(fails_with("at s["), fails_with("at u[")));
}

TEST_F(Findings, ACaseMatchesTheWordsOfAFindingThatWasMerged) {
  script(R"(@T.function
def f(A: T.Tensor((64,), T.int32), B: T.Tensor((2, 64), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64))
    t = T.cuda.thread_idx("x")
    s = T.alloc_shared((64,), "int32")
    s[t] = 0
    T.cuda.cta_sync()
    A[t] = t + 1; s[t] = t + 1
    B[0, t] = A[63 - t]; B[1, t] = s[63 - t]
)");
  EXPECT_THAT(reported("run k.py --check A=0 B=0"), SizeIs(1));
  for (const char* text : {"global memory", "shared memory"}) {
    EXPECT_THAT(test_case(fmt::format(
                    "check = true\n[[run]]\ninputs = {{ A = 0, B = 0 }}\nerror = '{}'", text)),
                passes());
  }
}

TEST_F(Findings, TheNearestLevelWinsInACase) {
  script(kFreedTwice);
  const std::string run = "[[run]]\noutputs.A.values = [1]\n";
  const std::string allow = "allow = ['double-free']\n";
  const std::string deny = "deny = ['double-free']\n";
  EXPECT_THAT(test_case(run), fails_with("warning[E0501]"));
  EXPECT_THAT(test_case(run + "warning = 'double-free'"), passes());
  EXPECT_THAT(test_case(run, "--allow tensor-memory"), passes());
  EXPECT_THAT(test_case(deny + run + allow), passes());
  EXPECT_THAT(test_case(allow + run, "--deny double-free"), passes());
  EXPECT_THAT(test_case(allow + run + deny), fails_with("error[E0501]"));
  EXPECT_THAT(test_case(run, "--deny double-free"), fails_with("--check --deny double-free"));

  script("@T.function\ndef f(A: T.Tensor((1,))): A[0] = 1e-9\n");
  const std::string weak = "[[run]]\noutputs.A.values = [1e-9]\n";
  EXPECT_THAT(test_case(weak, "--allow weak-reference --deny-warnings"), passes());
  EXPECT_THAT(test_case(weak + "deny = ['weak-reference']"), fails_with("zeros would pass"));
}

TEST_F(Findings, ACaseComparesTheOutputsOfEverySchedule) {
  script(kTickets);
  const std::string run = "[[run]]\ninputs = { X = 0, A = 0 }\noutputs.A.values = [1, 0, 2]\n";
  EXPECT_THAT(test_case(run), passes());
  EXPECT_THAT(test_case("seeds = 16\n" + run), fails_with("under seed "));
  EXPECT_THAT(test_case(run, "--seeds 16"),
              AllOf(fails_with("under seed "), fails_with("--seeds 16")));
  EXPECT_THAT(test_case("seeds = 16\n[[run]]\ninputs = { X = 0, A = 0 }\n"
                        "outputs.A = { values = [1, 0, 2], atol = 1 }"),
              passes());
}

}  // namespace
}  // namespace flatir::testing
