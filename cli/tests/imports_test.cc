// Scripts that import others, from the command line to the simulator's findings.

#include <flatir/cli/tests/shell.h>

namespace flatir::testing {
namespace {

class Importing : public Shell {
 protected:
  void SetUp() override {
    std::filesystem::create_directory(folder / "lib");
    folder.write("lib/parts.py", R"(# Parts of kernels.
@T.inline
def put(A, i):
    A[i] = 1

@T.function
def quotient(a: T.int32, b: T.int32) -> T.int32:
    return a // b

@T.inline
def share(S, t):
    S[0] = t

@T.inline
def fill(A):
    Tx.cta.fill(A, 1, dispatch="nonsense")
)");
  }

  /// A kernel of 64 threads whose first own line is line 6.
  void kernel(std::string_view lines) {
    script(fmt::format(R"(from parts import fill, put, quotient, share
@T.function
def k(A: T.Tensor((64,), T.int32), n: T.int32):
    T.device_entry()
    t = T.thread_id([64])
    {}
)",
                       lines));
  }
};

TEST_F(Importing, AUsersOwnPieceIsTheOneThatRuns) {
  folder.write("mine.py", "def grouped_tile(i, rows, columns):\n    return 100, 100\n");
  script(R"(from mine import grouped_tile
@T.function
def f(i: T.int32) -> T.int32:
    return grouped_tile(i, 4, 4)[0]
)");
  EXPECT_THAT(run("i=1"), gives("100"));
  EXPECT_THAT(sh("cd lib && flatir run ../k.py i=1"), gives("100"));
  EXPECT_THAT(sh("flatir run - i=1 < k.py"), fails("cannot find a script"));
  EXPECT_THAT(sh("flatir run - -I. i=1 < k.py"), gives("100"));
  EXPECT_THAT(run("-I gone i=1"), fails("gone", 2));
}

TEST_F(Importing, EveryCommandTakesFolders) {
  kernel("put(A, t)");
  for (const char* command : {"check k.py", "print k.py", "dump k.py", "info k.py",
                              "diff k.py k.py", "pack k.py -o k.ftir", "opt k.py",
                              "build k.py --emit cuda", "bisect k.py --device sim A=zeros n=0"}) {
    EXPECT_THAT(sh(fmt::format("flatir {}", command)), fails("sought parts.py")) << command;
    EXPECT_EQ(sh(fmt::format("flatir {} -I lib", command)).status, 0) << command;
  }
}

TEST_F(Importing, FaultsAndFindingsPointIntoTheImportedFile) {
  struct Fault {
    const char* lines;
    const char* place;
    const char* quoted;
  };
  const Fault faults[] = {
      {"put(A, t + n + 1)", "parts.py:4:", "4 |     A[i] = 1"},
      {"x = quotient(t, n)\n    A[t] = x", "parts.py:8:12", "8 |     return a // b"},
      {"S = T.alloc_shared((1,), T.int32)\n    share(S, t)", "parts.py:12:5", "12 |     S[0] = t"},
      {"put(A, t)\n    A[t + n + 1] = 2", "k.py:7:", "7 |     A[t + n + 1] = 2"},
  };
  for (const auto& [lines, place, quoted] : faults) {
    kernel(lines);
    EXPECT_THAT(run("-I lib --check A=zeros n=0"), AllOf(fails(place), says(quoted))) << lines;
    ASSERT_EQ(sh("flatir pack k.py -I lib -o k.ftir && flatir build k.py -I lib --check --emit "
                 "module -o built.ftir")
                  .status,
              0);
    std::filesystem::rename(folder / "lib", folder / "away");
    for (const char* file : {"k.ftir", "built.ftir"}) {
      EXPECT_THAT(sh(fmt::format("flatir run {} --device sim --check A=zeros n=0", file)),
                  fails(fmt::format("--> {}", place)))
          << lines;
    }
    std::filesystem::rename(folder / "away", folder / "lib");
  }
}

TEST_F(Importing, SoDoCompileErrorsHostFaultsAndStatistics) {
  kernel("fill(A)");
  EXPECT_THAT(sh("flatir build k.py -I lib --emit cuda"),
              AllOf(fails("--> lib/parts.py:16:5"), says("16 |     Tx.cta.fill(")));
  kernel("put(A, t)");
  EXPECT_THAT(run("-I lib --stats A=zeros n=0"), prints(HasSubstr("parts.py: A[i] = 1\n")));
  script(
      "import parts\n@T.function\ndef f(n: T.int32) -> T.int32:\n    return parts.quotient(7, n)");
  EXPECT_THAT(run("-I lib n=2"), gives("3"));
  EXPECT_THAT(run("-I lib n=0"),
              AllOf(fails("--> lib/parts.py:8:12"), says("8 |     return a // b")));
}

TEST_F(Importing, APackedModuleHoldsNoFolder) {
  kernel("put(A, t)");
  ASSERT_EQ(
      sh("flatir pack k.py -I lib -o a.ftir && flatir pack $PWD/k.py -I $PWD/lib -o b.ftir").status,
      0);
  EXPECT_EQ(text("a.ftir"), text("b.ftir"));
  EXPECT_THAT(sh("flatir info a.ftir"), prints(HasSubstr("format version 2,")));
  kernel("A[t] = 1");
  EXPECT_THAT(sh("flatir info k.py -I lib"), prints(HasSubstr("format version 1,")));
}

TEST_F(Importing, ACaseImportsScriptsThatAreNoCases) {
  kernel("put(A, t + n)");
  const std::string runs =
      "snapshots = []\ncheck = true\n[[run]]\ninputs = { A = 'zeros', n = 0 }\n"
      "outputs.A = { values = 1 }\n";
  folder.write("k.toml", runs);
  EXPECT_THAT(sh("flatir test . --list"), prints("k.toml\nlib/parts.py\n"));
  EXPECT_THAT(sh("flatir test . -I lib --device sim"), prints(HasSubstr("1 passed, 0 failed")));

  folder.write("k.toml", "include_dirs = ['lib']\n" + runs);
  EXPECT_THAT(sh("cd lib && flatir test .. --device sim"), prints(HasSubstr("1 passed, 0 failed")));
  kernel("put(A, t + n + 1)");
  EXPECT_THAT(sh("flatir test . --device sim"), prints(HasSubstr("4 |     A[i] = 1"), 1));
  folder.write("k.toml", "include_dirs = [1]\n" + runs);
  EXPECT_THAT(sh("flatir test k.toml"), prints(HasSubstr("the path of a folder"), 1));
}

TEST_F(Importing, AnImportedScriptWithACaseFileOrInACycleIsStillACase) {
  folder.write("lib/user.py", "import parts");
  folder.write("lib/a.py", "import b");
  folder.write("lib/b.py", "import a");
  EXPECT_THAT(sh("flatir test lib --list"), prints("lib/a.py\nlib/b.py\nlib/user.py\n"));
  EXPECT_THAT(sh("flatir test lib/parts.py --list"), prints("lib/parts.py\n"));
  folder.write("lib/parts.toml", "");
  EXPECT_THAT(sh("flatir test lib --list"), prints(HasSubstr("lib/parts.toml\n")));
}

}  // namespace
}  // namespace flatir::testing
