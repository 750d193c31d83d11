// Each command, through the real program and a shell, as a user runs it.

#include <flatir/cli/tests/shell.h>
#include <flatir/support/npy.h>

#include <cstring>
#include <filesystem>
#include <set>

namespace flatir::testing {
namespace {

using ::testing::StartsWith;

constexpr std::string_view kScale = R"(from tvm_tirx.script import tirx as T

def make(FACTOR):
    @T.function
    def scale[n](A: T.Tensor((n,), T.float32), B: T.Tensor((n,), T.float32)):
        T.device_entry(launch=T.cuda.LaunchConfig(grid=T.ceildiv(n, 32), block=32))
        i = T.cuda.block_idx("x") * 32 + T.cuda.thread_idx("x")
        if i < n:
            B[i] = A[i] * FACTOR
    return scale
)";

constexpr std::string_view kLibrary = R"(@T.ir_module
class Module:
    @T.function(private=True)
    def square(x: T.int32) -> T.int32:
        return x * x

    @T.function
    def norm[n](A: T.Tensor((n,), T.int32)) -> T.int32:
        assert n > 0, ("ValueError", ["no elements"])
        total: T.int32 = 0
        for i in range(n):
            total += Module.square(A[i])
        return total

    @T.function
    def spin():
        while True:
            pass
)";

// Two warps store to one element, in turn or not. `FREES` of them free one allocation.
constexpr std::string_view kTurns = R"(def make(TURNS, FREES=1):
    @T.function
    def turns(A: T.Tensor((2, 3), T.int32)):
        T.device_entry()
        warp = T.warp_id([2])
        lane = T.lane_id([32])
        address = T.alloc_shared((1,), "uint32")
        if warp == 0:
            T.ptx.tcgen05.alloc(T.address_of(address), n_cols=32, cta_group=1)
        T.cuda.cta_sync()
        if warp == 0 and lane == 3:
            A[1, 2] = 10
        if TURNS:
            T.cuda.cta_sync()
        if warp == 1 and lane == 4:
            A[1, 2] = 20
        if warp < FREES:
            T.ptx.tcgen05.dealloc(address[0], n_cols=32, cta_group=1)
    return turns
)";

// `gather` multiplies a row that TMA fetches. With no wait, it reads the row before it has arrived.
constexpr std::string_view kForeignPtx = R"(.version 8.0
.target sm_90
.address_size 64
.extern .shared .align 128 .b8 pool[];
.file 1 "theirs.cu"

.entry fill(.param .u64 out, .param .align 4 .b8 pair[8]) {
  .reg .b32 x, y;
  .reg .b64 at;
  ld.param.u64 at, [out];
  ld.param.v2.u32 {x, y}, [pair];
  .loc 1 7 1
  st.global.u32 [at + 20], y;
}

.entry gather(.param .u64 map, .param .u64 out, .param .f32 factor, .param .s8 waits) {
  .reg .b32 t, from, flag;
  .reg .b64 tensor, at;
  .reg .f32 x, y;
  .reg .pred first, done;
  mov.u32 t, %tid.x;
  setp.eq.u32 first, t, 0;
  ld.param.u64 tensor, [map];
  @first mbarrier.init.shared.b64 [pool + 128], 1;
  bar.sync 0;
  @first mbarrier.arrive.expect_tx.shared.b64 _, [pool + 128], 16;
  @first cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes
      [pool], [tensor, {0, 1}], [pool + 128];
  ld.param.s8 flag, [waits];
  setp.eq.u32 done, flag, 0;
again:
  @!done mbarrier.try_wait.parity.shared.b64 done, [pool + 128], 0;
  @!done bra again;
  mad.lo.u32 from, t, 4, pool;
  ld.shared.f32 x, [from];
  ld.param.f32 y, [factor];
  mul.rn.f32 x, x, y;
  ld.param.u64 at, [out];
  mad.wide.u32 at, t, 4, at;
  st.global.f32 [at], x;
})";

class Commands : public Shell {
 protected:
  Commands() {
    folder.write("scale.py", kScale);
    folder.write("lib/norm.py", kLibrary);
  }
};

TEST_F(Commands, WrongUsageIsStatusTwo) {
  EXPECT_THAT(sh("flatir --help"), prints(HasSubstr("Run golden cases")));
  EXPECT_THAT(sh("flatir"), fails("Usage", 2));
  EXPECT_THAT(sh("flatir compile scale.py"), fails("compile", 2));
  EXPECT_THAT(sh("flatir pack scale.py"), fails("-o is required", 2));
  EXPECT_THAT(sh("flatir check scale.py -D FACTOR"), fails("-D takes NAME=VALUE", 2));
  EXPECT_THAT(sh("flatir check scale.py -DFACTOR=1 -DFACTOR=2"), fails("`FACTOR` twice", 2));
  EXPECT_THAT(sh("flatir build scale.py --arch sm_75"), fails("sm_90a", 2));
  EXPECT_THAT(sh("flatir dump lib/norm.py --hide bodies"), fails("no node has a field", 2));
  EXPECT_THAT(sh("flatir opt lib/norm.py --passes simplfy"), fails("no pass `simplfy`", 2));
  EXPECT_THAT(sh("flatir test lib --shard 0/2"), fails("--shard takes i/n", 2));
}

TEST_F(Commands, CheckIsSilentOrPointsAtTheLine) {
  EXPECT_THAT(sh("flatir check -D FACTOR=2 scale.py 2>&1 && flatir check - <lib/norm.py 2>&1"),
              prints(""));
  EXPECT_THAT(sh("flatir check missing.py"), fails("cannot read missing.py"));
  EXPECT_THAT(sh("flatir check scale.py"), fails("pass -D FACTOR=VALUE"));
  EXPECT_THAT(sh("sed -i 's/x \\* x/x * y/' lib/norm.py; flatir check lib/norm.py"),
              fails(" --> lib/norm.py:5:20\n5 |         return x * y\n"));
}

TEST_F(Commands, APackedFileReadsLikeItsScript) {
  ASSERT_THAT(
      sh("flatir pack lib/norm.py -o m.ftir && flatir pack lib/norm.py --strip -o bare.bin"),
      prints(""));
  EXPECT_LT(text("bare.bin").size(), text("m.ftir").size());
  EXPECT_THAT(sh("flatir pack $PWD/lib/norm.py -o - | cmp - m.ftir"), prints(""));
  EXPECT_THAT(sh("flatir print bare.bin | flatir diff - lib/norm.py"), prints(""));
  EXPECT_THAT(sh("flatir dump - --func square --at 'body[0].value' --hide b --types <m.ftir"),
              prints("Mul(ty=int32)\n└── a: x\n"));
  EXPECT_THAT(sh("flatir dump m.ftir --at body"), fails("pick one with --func"));
  EXPECT_THAT(sh("flatir print m.ftir --func cube"), fails("cube"));
  EXPECT_THAT(sh("flatir check m.ftir -D N=1"), fails("is packed already"));
  for (const int size : {5, 100, 1000}) {
    EXPECT_THAT(sh(fmt::format("head -c {} m.ftir >cut; flatir check cut", size)), fails("E0003"))
        << size;
  }
}

TEST_F(Commands, PackExtractsAFunctionWithItsCallees) {
  EXPECT_THAT(sh("flatir pack lib/norm.py --func norm -o - | flatir info -"),
              prints(AllOf(StartsWith("format version 1, "), HasSubstr("function square: private"),
                           HasSubstr("\n  T.Func([T.Tensor((n,), T.int32)], T.int32)\n"),
                           HasSubstr("operator tirx.alloc_tensor\n"), Not(HasSubstr("spin")))));
}

TEST_F(Commands, DiffShowsTheFirstDifference) {
  EXPECT_THAT(
      sh("flatir pack scale.py -DFACTOR=2 -o two.ftir; flatir diff two.ftir scale.py -DFACTOR=3"),
      prints("`scale` differs at body[0].body[1].then_case[0].value.b\n"
             "--- two.ftir:9\n- T.float32(2.0)\n+++ scale.py:9\n+ T.float32(3.0)\n",
             1));
  EXPECT_THAT(
      sh("sed s/spin/wait/ lib/norm.py | flatir diff lib/norm.py -"),
      prints("only lib/norm.py has the function `spin`\nonly - has the function `wait`\n", 1));
}

TEST_F(Commands, AFailedWriteIsAnErrorAndLeavesTheOldFile) {
  EXPECT_THAT(sh("flatir print lib/norm.py >/dev/full"), fails("No space left"));
  EXPECT_THAT(sh("echo old >m.ftir; ulimit -f 1; flatir pack lib/norm.py -o m.ftir"),
              fails("cannot write m.ftir"));
  EXPECT_THAT(sh("cat m.ftir*"), prints("old\n"));
  // Descriptor 4 is a pipe whose only reader has gone.
  EXPECT_THAT(sh("mkfifo pipe; exec 3<>pipe 4>pipe 3<&-; flatir print lib/norm.py >&4"),
              fails("cannot write standard output: Broken pipe"));
}

TEST_F(Commands, OptRunsPasses) {
  EXPECT_THAT(sh("flatir opt --list"), prints(HasSubstr("\nsimplify ")));
  EXPECT_THAT(sh("flatir opt scale.py -DFACTOR=2 --passes specialize,fold-constants --set n=64"),
              prints(HasSubstr("grid=2,")));
  EXPECT_THAT(
      sh("flatir opt scale.py -DFACTOR=2 --passes dce,split --print-after-all"),
      prints(AllOf(StartsWith("# ---- after dce ----\n"), HasSubstr("# ---- after split ----\n"))));
  EXPECT_THAT(
      sh("flatir opt scale.py -DFACTOR=2 --passes dead-functions,split --diff-after-all"),
      prints(StartsWith("# ---- dead-functions changes nothing\n# ---- split changes\n@@ line ")));
  EXPECT_THAT(sh("flatir opt scale.py -DFACTOR=2 -o low.ftir && flatir opt scale.py -DFACTOR=2 | "
                 "flatir diff - low.ftir"),
              prints(""));
}

TEST_F(Commands, BuildEmitsEachForm) {
  const std::string build = "flatir build scale.py -DFACTOR=2 --arch sm_90a --emit ";
  EXPECT_THAT(sh(build + "cuda"), prints(AllOf(HasSubstr("__global__"), Not(HasSubstr("#line")))));
  EXPECT_THAT(sh(build + "ptx"), prints(HasSubstr(".target sm_90a")));
  EXPECT_THAT(sh(build + "cubin -o k.cubin && head -c 4 k.cubin"), prints("\177ELF"));
  EXPECT_THAT(sh(build + "module -o k.ftir && flatir run k.ftir A=[1,2] B=zeros --out B=-"),
              prints("B = [2.0, 4.0]\n"));
}

/// A block of 1,024 threads leaves 64 registers for each, and the barrier keeps COUNT values live.
constexpr std::string_view kHoarder = R"(COUNT = 128

@T.function
def hoard(A: T.Tensor((COUNT, 1024))):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1024))
    t = T.cuda.thread_idx("x")
    kept = T.alloc_local((COUNT,), "float32")
    row = T.alloc_shared((1024,), "float32")
    for i in T.unroll(COUNT):
        kept[i] = A[i, t]
    row[t] = kept[0]
    T.cuda.cta_sync()
    for i in T.unroll(COUNT):
        A[i, 1023 - t] = kept[i] + row[1023 - t]
)";

TEST_F(Commands, BuildWarnsOfSpillsEvenFromTheCache) {
  script(kHoarder);
  const std::string build = "FLATIR_CACHE=cache flatir build k.py --emit module -o k.ftir";
  for (int round = 0; round < 2; ++round) {
    EXPECT_THAT(sh(build),
                AllOf(prints(""), says("warning[E0303]: on sm_80, `hoard_kernel` spills"),
                      says("--> k.py:")));
  }
  EXPECT_EQ(sh(build + " -DCOUNT=8").err, "");
}

TEST_F(Commands, InfoShowsRegistersAndSharedMemory) {
  script(kHoarder);
  const auto line = [](std::string_view arch) {
    return prints(HasSubstr(fmt::format(
        "\nkernel hoard_kernel for {}: 64 registers, 4096 bytes of shared memory, ", arch)));
  };
  EXPECT_THAT(sh("flatir info k.py"), line("sm_80"));
  EXPECT_THAT(sh("flatir info k.py --arch sm_89"), line("sm_89"));
  EXPECT_THAT(sh("flatir build k.py --arch sm_90a --emit module -o k.ftir && flatir info k.ftir"),
              line("sm_90a"));
}

TEST_F(Commands, InfoDescribesAModuleThatDoesNotCompile) {
  script(R"(@T.function
def greedy():
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
    tile = T.alloc_shared((1 << 20,), "float32")
    tile[0] = 1)");
  EXPECT_THAT(sh("flatir info k.py"),
              AllOf(prints(HasSubstr("function greedy")), says("registers are not shown")));
  EXPECT_THAT(sh("flatir info k.py --arch sm_80"),
              AllOf(prints(HasSubstr("function greedy"), 1), says("error[E0303]")));
}

TEST_F(Commands, RunReadsAndWritesNpyFiles) {
  const std::array<float, 3> input{1, -2, 0.5};
  const auto bytes = [](const auto& floats) {
    return std::string_view(reinterpret_cast<const char*>(floats.data()), sizeof floats);
  };
  folder.write("a.npy", serialize_npy({'f', 4, {3}, Bytes::copy_of(bytes(input))}));
  const Ran ran = sh("flatir run scale.py -D FACTOR=3 A=a.npy B=zeros --device sim --out B=b.npy");
  ASSERT_THAT(ran, prints(""));
  EXPECT_THAT(ran.err, StartsWith("running on the simulator"));
  EXPECT_EQ(must(read_npy(folder / "b.npy")).data.view(), bytes(std::array<float, 3>{3, -6, 1.5}));

  EXPECT_THAT(sh("flatir run scale.py -D FACTOR=3 A=a.npy B=[1,2]"),
              fails("`B` has `n` = 2, but `A` gives 3"));
  EXPECT_THAT(sh("flatir run lib/norm.py --func norm A=a.npy"), fails("float32"));
  EXPECT_THAT(sh("head -c 135 a.npy >cut.npy; flatir run scale.py -D FACTOR=3 A=cut.npy B=zeros"),
              fails("cut off"));
  EXPECT_THAT(sh("flatir run scale.py -D FACTOR=3 A=a.npy B=zeros --out C=c.npy"),
              fails("no tensor parameter `C`"));
}

TEST_F(Commands, RunPrintsTheResultOrTheFault) {
  EXPECT_THAT(sh("flatir run lib/norm.py --func norm A=[3,-4]"), prints("25\n"));
  EXPECT_THAT(sh("flatir run lib/norm.py A=[1]"), fails("name one of norm, spin"));
  EXPECT_THAT(sh("flatir run lib/norm.py --func norm A=[]"),
              fails("ValueError: no elements\n --> lib/norm.py:9:9"));
  EXPECT_THAT(sh("flatir run lib/norm.py --func spin --max-steps 1000"), fails("1000"));
  EXPECT_THAT(sh("flatir run scale.py -DFACTOR=2 n=40 A=randn B=zeros --stats | grep FACTOR"),
              prints(::testing::ContainsRegex(
                  "^ +9 +[0-9]+ +160 +160 .*  B\\[i\\] = A\\[i\\] \\* FACTOR\n")));
}

TEST_F(Commands, RunShowsBothSidesOfARaceAndFailsOnWarningsIfAsked) {
  folder.write("turns.py", kTurns);
  const auto run = [&](std::string_view options) {
    return sh(fmt::format("flatir run turns.py --device sim A=zeros {}", options));
  };
  EXPECT_THAT(run("-DTURNS=1 --check --deny-warnings"), prints(""));
  EXPECT_THAT(run("-DTURNS=0 --check"),
              AllOf(fails("race: "), fails("12 |             A[1, 2] = 10"),
                    fails("16 |             A[1, 2] = 20"),
                    fails("block (0, 0, 0), warp 0, lane 3: write by st.global.u32, at A[1, 2]"),
                    fails("block (0, 0, 0), warp 1, lane 4: write by st.global.u32, at A[1, 2]")));
  EXPECT_THAT(run("-DTURNS=1 -DFREES=2"), fails("tensor memory is freed twice", 0));
  EXPECT_THAT(run("-DTURNS=1 -DFREES=2 --deny-warnings"), fails("tensor memory is freed twice"));
  EXPECT_THAT(run("-DTURNS=1 -DFREES=0"), fails("without freeing 32 columns"));

  std::set<std::string> results;
  for (int seed = 0; seed < 8; ++seed)
    results.insert(run(fmt::format("-DTURNS=0 --out A=- --seed {}", seed)).out);
  EXPECT_THAT(results,
              ElementsAre("A = [[0, 0, 0], [0, 0, 10]]\n", "A = [[0, 0, 0], [0, 0, 20]]\n"));
}

TEST_F(Commands, OneFunctionOfACompiledModuleKeepsItsMessages) {
  std::string script;
  for (const char* name : {"first", "second"}) {
    script += fmt::format(
        "@T.function\ndef {0}(X: T.Tensor((1,), T.int32)):\n"
        " T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))\n"
        " assert X[0] < 0, 'from the {0}'\n",
        name);
  }
  folder.write("two.py", script);
  EXPECT_THAT(sh("flatir build two.py --emit module -o two.ftir && "
                 "flatir run two.ftir --device sim --func second X=[1]")
                  .err,
              HasSubstr("from the second"));
}

TEST_F(Commands, NoValueIsDroppedOrChangedInSilence) {
  EXPECT_THAT(sh("flatir diff scale.py scale.py -D FACTOR=2 -D factor=3").err,
              HasSubstr("-D factor is used by neither"));
  EXPECT_THAT(sh("flatir opt scale.py -D FACTOR=2 --set n=8").err, HasSubstr("`specialize`"));
  folder.write("echo.py", "@T.function\ndef f(a: T.int64) -> T.int64:\n return a");
  EXPECT_THAT(sh("flatir run echo.py a=-9223372036854775809").err, HasSubstr("cannot hold"));
  folder.write("swap.py",
               "@T.function\ndef f(A: T.Tensor((4,), T.int32)):\n"
               " A[0:2], A[2:4] = A[2:4], A[0:2]");
  EXPECT_EQ(sh("flatir run swap.py A=[0,1,2,3] --out A=-").out, "A = [2, 3, 0, 1]\n");
}

class Launch : public Commands {
 protected:
  Launch() {
    folder.write("k.ptx", kForeignPtx);
    save("a.npy", {2, 4}, {1, 2, 3, 4, 5, 6, 7, 8});
    save("pair.npy", {2}, {0, 9});
  }

  void save(std::string_view name, std::vector<std::int64_t> shape, std::vector<float> values) {
    const std::string_view bytes(reinterpret_cast<char*>(values.data()), 4 * values.size());
    folder.write(name, serialize_npy({'f', 4, std::move(shape), Bytes::copy_of(bytes)}));
  }
  std::vector<float> result() {
    const NpyArray file = must(read_npy(folder / "r.npy"));
    std::vector<float> values(file.data.size() / 4);
    std::memcpy(values.data(), file.data.data(), file.data.size());
    return values;
  }
  Ran gather(std::string_view rest) {
    return sh(fmt::format("flatir launch k.ptx --kernel gather --block 4 --shared 136 {}", rest));
  }
};

TEST_F(Launch, PassesMapsPointersAndScalars) {
  EXPECT_THAT(gather("--check map:a.npy,box=1x4,by=pointer a.npy f32:-0.5 s8:1 --out a.npy=r.npy"),
              prints(""));
  EXPECT_THAT(result(), ElementsAre(-2.5, -3, -3.5, -4, 5, 6, 7, 8));
  // A narrower view of the same rows clips the box.
  EXPECT_THAT(gather("map:a.npy,box=1x4,shape=2x2,strides=16,by=pointer a.npy f32:1 s8:1 "
                     "--out a.npy=r.npy"),
              prints(""));
  EXPECT_THAT(result(), ElementsAre(5, 6, 0, 0, 5, 6, 7, 8));
  EXPECT_THAT(sh("flatir launch - --kernel fill --block 1 a.npy value:pair.npy --out a.npy=r.npy "
                 "--stats <k.ptx | tr -s ' '"),
              prints(HasSubstr(" 7 1 0 4 1 0 0 theirs.cu\n")));
  EXPECT_THAT(result(), ElementsAre(1, 2, 3, 4, 5, 9, 7, 8));
}

TEST_F(Launch, ShowsFindingsOnLinesOfThePtx) {
  EXPECT_THAT(gather("--check map:a.npy,box=1x4,by=pointer a.npy f32:1 s8:0"),
              AllOf(fails("not-arrived"), fails("35 |   ld.shared.f32 x, [from];"),
                    fails("--> k.ptx:27:3"), fails("at byte 0 of dynamic shared memory")));
  EXPECT_THAT(
      sh("flatir launch k.ptx --kernel fill --grid 1,2 --block 1 --deny race a.npy value:pair.npy"),
      AllOf(fails("block (0, 1, 0), warp 0, lane 0: write, at a.npy[1, 1]"),
            fails("line 13 was compiled from theirs.cu:7")));
  EXPECT_THAT(sh("flatir launch k.ptx --kernel fill --block 1 null value:pair.npy"),
              fails("where nothing is allocated"));
}

TEST_F(Launch, RefusesWhatDoesNotFit) {
  EXPECT_THAT(sh("flatir launch k.ptx --block 1"), fails("it has `fill`, `gather`"));
  EXPECT_THAT(gather("null null"), fails("takes 4 arguments, not 2"));
  EXPECT_THAT(gather("map:a.npy,box=1x4 null f32:1 s8:1"), fails("argument 1 has 128 bytes"));
  EXPECT_THAT(gather("map:a.npy,box=1x3,by=pointer null f32:1 s8:1"), fails("16"));
  EXPECT_THAT(gather("null null f32:1 s8:300"), fails("300"));
  EXPECT_THAT(gather("null null f32:1 s8:1 --grid 1,70000"), fails("the limit is 1 to 65535"));
  EXPECT_THAT(gather("null null f32:1 s8:1 --arch sm_80"), fails("sm_90"));
  EXPECT_THAT(gather("map:a.npy"), fails("needs a box", 2));
  EXPECT_THAT(gather("7"), fails("s32:7", 2));
  EXPECT_THAT(gather("--grid 2x2"), fails("--grid takes whole numbers", 2));
  EXPECT_THAT(gather("--out a.npy=r.npy"), fails("which no argument points to", 2));
}

TEST_F(Commands, BisectTakesACallOrACase) {
  folder.write("scale.toml", "define.FACTOR = 2\n[[run]]\ninputs.A = [1]\noutputs.B.values = 2");
  EXPECT_THAT(sh("flatir bisect scale.py -DFACTOR=2 A=[1,nan] B=zeros"),
              prints("no pass changes the result\n"));
  EXPECT_THAT(sh("flatir bisect scale.toml"), prints("no pass changes the result\n"));
  EXPECT_THAT(sh("flatir bisect scale.toml A=1"), fails("brings its own arguments", 2));
}

TEST_F(Commands, TestBlessesFiltersAndShards) {
  ASSERT_THAT(sh("cp lib/norm.py lib/other.py; flatir test lib"),
              prints(HasSubstr("0 passed, 2 failed\n"), 1));
  EXPECT_THAT(sh("flatir test lib --bless"), prints(HasSubstr("blessed lib/norm.tree.snap")));
  EXPECT_THAT(sh("flatir test lib/other.py"), prints(HasSubstr("1 passed, 0 failed\n")));
  EXPECT_THAT(sh("flatir test lib --list --shard 2/2"), prints("lib/other.py\n"));
  EXPECT_THAT(sh("flatir test lib --list --filter no"), prints("lib/norm.py\n"));
  EXPECT_THAT(sh("flatir test lib --filter none"), fails("no case matches"));
}

TEST_F(Commands, TestWarnsOfCasesThatItCannotFind) {
  ASSERT_THAT(sh("flatir test lib --bless --deny-warnings"), prints(HasSubstr("1 passed")));
  const std::string filters = "flatir test lib --list --filter norm --filter gemn";
  EXPECT_THAT(sh(filters), warns("lib/norm.py", "no case matches `--filter gemn`"));
  EXPECT_THAT(sh(filters + " --deny-warnings"), fails("cases may be missing"));
  EXPECT_THAT(sh("flatir test lib --list --filter norm --filter no"), gives("lib/norm.py"));

  EXPECT_THAT(sh("ln -s ../moved lib/more; flatir test lib --list"),
              warns("lib/norm.py", "lib/more is a broken link"));
  EXPECT_THAT(sh("flatir test lib --deny-warnings"), fails("cases may be missing"));
  EXPECT_THAT(sh("mv lib/more lib/_more; flatir test lib --list"), gives("lib/norm.py"));
}

TEST_F(Commands, ACycleOfLinksRepeatsNoCase) {
  ASSERT_THAT(sh("mkdir more; cp lib/norm.py more; ln -s . lib/self; ln -s ../more lib/out; "
                 "ln -s ../lib more/back"),
              prints(""));
  for (const std::string lib : {"lib", "lib/"})
    EXPECT_THAT(sh("flatir test --list " + lib), gives("lib/norm.py\nlib/out/norm.py"));
}

TEST_F(Commands, PruningMovesNoCaseToAnotherShard) {
  ASSERT_THAT(sh("for k in a b c d; do cp lib/norm.py lib/$k.py; done; flatir test lib --bless; "
                 "rm lib/a.py"),
              prints(HasSubstr("5 passed")));
  const auto second = prints("lib/c.py\nlib/norm.py\n");
  EXPECT_THAT(sh("flatir test lib --list --shard 2/2"), second);
  EXPECT_THAT(sh("flatir test lib/* --list --shard 2/2"), second);
  EXPECT_THAT(sh("flatir test lib --prune --shard 1/2"), prints(HasSubstr("pruned lib/a.tree")));
  EXPECT_THAT(sh("flatir test lib --list --shard 1/2"), prints("lib/b.py\nlib/d.py\n"));
  EXPECT_THAT(sh("flatir test lib --list --shard 2/2"), second);
}

TEST_F(Commands, TestShowsWarningsOrDeniesThem) {
  folder.write("lib/norm.toml", "passes = ['inline']");
  const auto warns = HasSubstr("warning[E0601]: `passes` has no effect");
  EXPECT_THAT(sh("flatir test lib --bless --junit r.xml --html r.html"),
              prints(AllOf(warns, HasSubstr("1 passed, 0 failed, 1 warning\n"))));
  EXPECT_THAT(text("r.xml"), AllOf(warns, HasSubstr(R"(failures="0")")));
  EXPECT_THAT(text("r.html"), warns);
  EXPECT_THAT(sh("flatir test lib --deny-warnings --junit r.xml"),
              prints(AllOf(warns, HasSubstr("flatir test lib/norm.toml --deny-warnings\n")), 1));
  EXPECT_THAT(text("r.xml"), AllOf(warns, HasSubstr(R"(failures="1")")));
}

TEST_F(Commands, AHangOrACrashFailsOnlyItsOwnCase) {
  folder.write("lib/hang.toml",
               "script = 'norm.py'\nsnapshots = []\n[[run]]\nfunction = 'spin'\nreturns = 1");
  EXPECT_THAT(
      sh("flatir test lib -j1 --bless --check --timeout 0.5 --junit r.xml --html r.html"),
      prints(AllOf(HasSubstr("stopped at its time limit"), HasSubstr("1 passed, 1 failed\n")), 1));
  EXPECT_THAT(text("r.xml"), HasSubstr(R"(tests="2" failures="1")"));
  EXPECT_THAT(text("r.html"), HasSubstr("flatir test lib/hang.toml --check<"));
  // The kernel kills a process that passes its limit of CPU time.
  EXPECT_THAT(sh("ulimit -c 0 -t 1; flatir test lib -j1"),
              prints(AllOf(HasSubstr("the case crashed"), HasSubstr("1 passed, 1 failed\n")), 1));
}

TEST_F(Commands, RunsEveryScriptOfTheManual) {
  const std::optional<std::string> manual = external_path("conformance");
  if (!manual) GTEST_SKIP() << "FLATIR_EXTERNAL_DATA is not set";
  const std::pair<const char*, const char*> runs[] = {
      {"add_one.py A=[1,2.5] B=zeros --out B=-", "B = [2.0, 3.5]\n"},
      {"add_one_bind.py A=[1,2.5] B=zeros --out B=-", "B = [2.0, 3.5]\n"},
      {"func_attr.py A=[1,2.5] B=zeros --out B=-", "B = [2.0, 3.5]\n"},
      {"gpu_add_one.py A=[1,2.5] B=zeros --out B=-", "B = [2.0, 3.5]\n"},
      {"module.py --func add_two A=[1,2.5] B=zeros --out B=-", "B = [3.0, 4.5]\n"},
      {"relu.py A=[-1,2] B=randn --out B=-", "B = [0.0, 2.0]\n"},
      {"halve_until_small.py X=[12] --out X=-", "X = [0.75]\n"},
      {"first_positive.py A=[0,-3,7,1] B=zeros --out B=-", "B = [2]\n"},
      {"first_plus_one.py A=[4,9]", "5.0\n"},
      {"sync_block.py A=zeros", ""},
  };
  for (const auto& [arguments, printed] : runs) {
    EXPECT_THAT(sh(fmt::format("flatir run '{}'/{}", *manual, arguments)), prints(printed))
        << arguments;
  }
  folder.write("gemm.toml", fmt::format(R"(script = '{}/hgemm_v1.py'
snapshots = []
define = {{ M = 128, N = 128, K = 64 }}
[[run]]
inputs = {{ A = 'randn', B = 'randn' }}
outputs.D = {{ matmul = ['A', 'B.T'], rtol = 2e-2, atol = 1e-2 }}
[[run]]
inputs = {{ A = 'integers(-4, 4)', B = 'integers(-4, 4)' }}
outputs.D = {{ matmul = ['A', 'B.T'], rtol = 0, atol = 0 }})",
                                        *manual));
  EXPECT_THAT(sh("flatir test gemm.toml"), prints(HasSubstr("1 passed, 0 failed\n")));
}

}  // namespace
}  // namespace flatir::testing
