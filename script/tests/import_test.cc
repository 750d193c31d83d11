#include <flatir/ir/tests/scripts.h>

#include <filesystem>

namespace flatir::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::StartsWith;

class Imports : public ::testing::Test {
 protected:
  void write(std::string_view name, std::string_view text) {
    fs::create_directories(fs::path(folder / name).parent_path());
    folder.write(name, text);
  }

  /// Reads `source` as app/k.py.
  Result<ir::Module> read(const std::string& source) {
    write("app/k.py", source);
    imported.clear();
    Result<ir::Module> module = ir::parse_script(source, options);
    sources = {{"k.py", source}};
    for (const ir::ImportedScript& script : imported) sources[script.name] = script.text;
    return module;
  }

  /// What `expression` is after the lines `before`, or the error.
  std::string value(std::string_view before, std::string_view expression) {
    const Result<ir::Module> module = read(fmt::format(
        "{}\n@T.function\ndef f(i: T.int32) -> T.int32:\n return {}\n", before, expression));
    if (!module) return render(module.error(), sources);
    const ir::Function function = must((*module)["f"]);
    return print_script(function.body().seq().back().to<ir::Return>().value());
  }

  std::vector<std::string> functions_of(const std::string& source) {
    const ir::Module module = must(read(source));
    must(check(module));
    std::vector<std::string> names;
    for (const ir::Function& function : must(module.functions()))
      names.push_back((function.global_symbol() ? "" : "private ") + function.name());
    return names;
  }

  ScratchFolder folder;
  std::vector<ir::ImportedScript> imported;
  Sources sources;
  ir::ScriptOptions options{.file = "k.py", .path = folder / "app/k.py", .imported = &imported};
};

TEST_F(Imports, TakeEveryFormThatPythonHas) {
  write("app/m.py", "A, B, _C = 1, 2, 3");
  write("app/lib/deep/n.py", "from . import peer\nfrom ...m import B\nD = peer.E + B");
  write("app/lib/deep/peer.py", "E = 40");
  EXPECT_EQ(value("import m", "m.A"), "1");
  EXPECT_EQ(value("import os, m as other", "other._C"), "3");
  EXPECT_EQ(value("from m import (A, B as second,)", "10 * A + second"), "12");
  EXPECT_EQ(value("from .m import B", "B"), "2");
  EXPECT_EQ(value("import lib.deep.n", "lib.deep.n.D"), "42");
  EXPECT_EQ(value("import lib.deep.n as n", "n.D"), "42");
  EXPECT_EQ(value("from lib.deep import n", "n.peer.E"), "40");
  EXPECT_EQ(value("from lib . deep . n import D", "D"), "42");
  EXPECT_EQ(value("def g():\n from m import B\n return B", "g()"), "2");
}

TEST_F(Imports, AStarTakesThePublicNames) {
  write("app/m.py", "from n import C\nA, _B = 1, 2");
  write("app/n.py", "__all__ = ['C']\nC, A = 3, 4");
  EXPECT_EQ(value("from m import *", "10 * A + C"), "13");
  EXPECT_EQ(value("A = 5\nfrom n import *", "10 * A + C"), "53");
  EXPECT_THAT(value("from m import *", "_B"), HasSubstr("`_B` is not defined"));
  EXPECT_THAT(value("from gone import *", "0"), HasSubstr("cannot find a script"));
  EXPECT_THAT(value("from . import *", "0"), HasSubstr("cannot find a script"));
  EXPECT_THAT(value("from m.A import *", "0"), HasSubstr("m.py is a script"));
}

TEST_F(Imports, AUsersOwnNameIsNeverABuiltIn) {
  const std::string import = "from mine import grouped_tile, min, S";
  for (const char* use : {"grouped_tile(0, 4, 4)[0]", "min(1, 2)", "S[4:1]"})
    EXPECT_THAT(value(import, use), HasSubstr("cannot find a script for the import of `mine."));
  write("app/mine.py", "def grouped_tile(i, rows, columns):\n return 100, 100");
  EXPECT_EQ(value(import, "grouped_tile(i, 4, 4)[0]"), "100");
  EXPECT_THAT(value(import, "min(1, 2)"), HasSubstr("mine.py does not define `min`"));
}

TEST_F(Imports, OfBuiltInPackagesReadNoFile) {
  write("app/tvm.py", "not a script");
  write("app/flatir/pieces.py", "not a script");
  // Tile 5 of a band that is 4 rows high is in row 1.
  EXPECT_EQ(value("from flatir.pieces import grouped_tile", "grouped_tile(5, 4, 4)[0]"), "1");
  EXPECT_EQ(value("import flatir.pieces", "flatir.pieces.grouped_tile(5, 4, 4)[0]"), "1");
  EXPECT_EQ(value("from flatir import pieces as p", "p.grouped_tile(5, 4, 4)[0]"), "1");
  EXPECT_EQ(value("import tvm", "tvm.DataType('int8').bits"), "8");
  EXPECT_TRUE(imported.empty());
}

TEST_F(Imports, AreSoughtBesideTheImporterAndThenInOrder) {
  options.include_dirs = {folder / "first", folder / "second"};
  write("first/other.py", "");
  write("second/m.py", "X = 3");
  EXPECT_EQ(value("import m", "m.X"), "3");
  write("first/m.py", "X = 2");
  EXPECT_EQ(value("import m", "m.X"), "2");
  write("app/m.py", "X = 1");
  EXPECT_EQ(value("import m", "m.X"), "1");

  write("second/user.py", "from m import X");
  EXPECT_EQ(value("import m, user", "10 * m.X + user.X"), "13");
  EXPECT_EQ(imported.at(0).name, "m.py");
  EXPECT_EQ(imported.at(2).name, "m.py (2)");
  EXPECT_THAT(value("from . import user", "user.X"), HasSubstr("cannot find a script"));
  EXPECT_THAT(value("import lib.gone", "lib.gone.X"),
              HasSubstr(fmt::format("sought lib.py or lib/gone.py or lib/gone/X.py in {0}/app, "
                                    "{0}/first, {0}/second\n",
                                    folder.path())));
  options.include_dirs = {folder / "frist"};
  EXPECT_THAT(value("", "0"), HasSubstr("frist`: it is not a folder"));
}

TEST_F(Imports, TextWithoutAFileReadsOnlyTheGivenFolders) {
  write("app/m.py", "X = 1");
  options.path = "";
  const fs::path before = fs::current_path();
  fs::current_path(folder / "app");
  EXPECT_THAT(value("import m", "m.X"), HasSubstr("not read from a file"));
  options.include_dirs = {folder.path()};
  EXPECT_THAT(value("import m", "m.X"), HasSubstr("cannot find a script"));
  EXPECT_THAT(value("from .app import m", "m.X"), HasSubstr("cannot find a script"));
  EXPECT_EQ(value("from app import m", "m.X"), "1");
  fs::current_path(before);
}

TEST_F(Imports, ThatGiveNoValueAreHarmless) {
  write("app/torch.py", "class Tensor: pass\nmatch x:\n case 1j: pass");
  fs::create_directory(folder / "app/folder.py");
  EXPECT_EQ(value("import torch, numpy, k, folder\nfrom typing import Any", "7"), "7");
  EXPECT_TRUE(imported.empty());
  EXPECT_EQ(value("import torch, numpy\nKINDS = [torch.half, numpy.half]\n"
                  "def drive(device=torch.cuda.default): pass",
                  "7"),
            "7");
}

TEST_F(Imports, ThatFailedAreAnErrorWhereverAValueIsNeeded) {
  for (const char* use : {"X", "X + 1", "2 ** X", "X()", "X[0]", "X.y.z", "1 if X else 2",
                          "1 if X is None else 2", "1 if X == 'a' else 2", "1 if 1 in X else 2",
                          "X or 1", "not X", "len(X)", "T.cast(i, X)"}) {
    EXPECT_THAT(value("from gone import X", use),
                AllOf(StartsWith("error[E0006]: cannot find a script"), HasSubstr("k.py:1:1"),
                      HasSubstr("needed here")))
        << use;
  }
}

TEST_F(Imports, EachScriptHasItsOwnGlobalsAndIsReadOnce) {
  write("app/m.py",
        "N = 1\ndef get(): return N\ndef peek(): return SECRET\n"
        "def larger(a, b): return max(a, b)");
  write("app/n.py", "from m import get");
  fs::create_symlink("m.py", folder / "app/link.py");
  EXPECT_EQ(value("import m, n, link\nN = 2", "1000 * N + 100 * m.get() + 10 * n.get() + link.N"),
            "2111");
  EXPECT_EQ(imported.size(), 2);
  EXPECT_THAT(value("import m\nSECRET = 2", "m.peek()"), HasSubstr("`SECRET` is not defined"));
  EXPECT_EQ(failure(read("import m\n" + function_of("if k > 0:\n max = k\nA[0] = m.larger(1, 2)"))),
            "no error");
}

TEST_F(Imports, DefinitionsReachOnlyTheMainScript) {
  write("app/m.py", "N = 1\ndef open_name(): return N2");
  options.definitions = {{"N", "5"}};
  EXPECT_EQ(value("import m\nN = 2", "10 * N + m.N"), "51");
  EXPECT_THAT(value("from m import N", "N"), HasSubstr("-D N is not used by k.py"));
  options.definitions = {{"N2", "5"}};
  EXPECT_THAT(value("import m", "m.open_name()"), HasSubstr("-D does not reach imported scripts"));
}

TEST_F(Imports, AFunctionJoinsTheModuleOnlyIfItIsCalled) {
  write("app/m.py", R"(
SIZE = 4
@T.function
def inner(): pass
@T.function
def by_text(): pass
@T.function
def outer():
    inner()
    T.call(T.GlobalVar("by_text"))
@T.function
def f(): pass
def factory(n):
    @T.function
    def made(A: T.Tensor((n,))): inner()
)");
  const std::string head = "import m\n@T.function\ndef f():\n ";
  EXPECT_THAT(functions_of(head + "x = m.SIZE"), ElementsAre("f"));
  EXPECT_THAT(functions_of(head + "m.outer()"),
              ElementsAre("f", "private outer", "private inner", "private by_text"));
  EXPECT_THAT(functions_of("import m\nm.factory(8)"), ElementsAre("made", "private inner"));
  EXPECT_THAT(failure(read(head + "m.f()")), AllOf(HasSubstr("`f` is defined twice"),
                                                   HasSubstr("m.py:12:1"), HasSubstr("k.py:3:1")));
}

TEST_F(Imports, ACycleIsAnError) {
  write("app/a.py", "import b\nX = 1\ndef get(): return b.Y");
  write("app/b.py", "import a\nY = 2");
  write("app/back.py", "from k import f\nZ = 3");
  EXPECT_THAT(value("import a", "a.get()"),
              AllOf(HasSubstr("cycle: a.py imports b.py imports a.py"), HasSubstr("b.py:1:1")));
  EXPECT_THAT(value("import a, b", "a.X + b.Y"),
              HasSubstr("cycle: a.py imports b.py imports a.py"));
  EXPECT_THAT(value("import back", "back.Z"),
              HasSubstr("cycle: k.py imports back.py imports k.py"));
  EXPECT_THAT(value("import k\nX = 1", "k.X"), HasSubstr("cycle: k.py imports k.py"));
}

TEST_F(Imports, ErrorsQuoteTheImportedFile) {
  write("app/lib/m.py", "\n\ndef half(x):\n    return x / 2\n");
  EXPECT_EQ(value("from lib.m import half", "half(i)"),
            "error[E0201]: `/` on two integers is ambiguous\n"
            " --> lib/m.py:4:12\n"
            "4 |     return x / 2\n"
            "  |            ^^^^^\n"
            " --> k.py:4:9\n"
            "4 |  return half(i)\n"
            "  |         ------- in this call\n"
            "  = help: write `//`, or convert one side to a float\n");

  const std::pair<const char*, const char*> mistakes[] = {
      {"X = = 1", "m.py:2:5\n2 | X = = 1"},
      {"X = (1", "m.py:2:5\n2 | X = (1"},
      {"X = Y", "m.py:2:5\n2 | X = Y"},
      {"X = T.int8(300)", "m.py:2:5\n2 | X = T.int8(300)"},
      {"X = T.cuda.cta_snyc()", "`T.cuda.cta_snyc` is not known"},
      {"return 1", "`return` is outside a function"},
      {"from flatir.pieces import wgmma_fragment as w; X = w(60, 8)", "m.py:2:52\n"},
      {"while True: pass", "limit of 4194304 steps"},
  };
  for (const auto& [line, expected] : mistakes) {
    write("app/m.py", fmt::format("# One.\n{}\n", line));
    EXPECT_THAT(value("from m import X", "X"),
                AllOf(HasSubstr(expected), HasSubstr("imported here")));
  }
}

TEST_F(Imports, AreReadAsTheMainScriptIs) {
  for (const std::string end : {"\n", "\r\n", "\r"}) {
    write("app/m.py", fmt::format("\uFEFFX = 1{0}def bad():{0}\treturn Y{0}", end));
    EXPECT_EQ(value("import m", "m.X"), "1");
    EXPECT_THAT(value("import m", "m.bad()"), HasSubstr("m.py:3:9\n3 | \treturn Y\n"));
  }
  write("app/m.py", "");
  EXPECT_THAT(value("import m", "m.X"), HasSubstr("m.py does not define `X`"));
  write("app/m.py", std::string_view("\x14\0\0\0FTIR", 8));
  EXPECT_THAT(value("import m", "m.X"), AllOf(HasSubstr("E0101"), HasSubstr("m.py:1:")));
}

TEST_F(Imports, WarningsAtOnePlaceOfTwoFilesAreTwo) {
  std::vector<Diagnostic> warnings;
  options.warnings = &warnings;
  for (const char* name : {"app/a.py", "app/b.py"})
    write(name, "@T.inline\ndef g(k):\n x: T.let = k\n if k > 1:\n  x = 2");
  must(read("import a, b\n" + function_of("a.g(k)\nb.g(k)\na.g(k)", "T.prim_func")));
  ASSERT_EQ(warnings.size(), 2);
  EXPECT_EQ(warnings[0].labels.at(0).location.file, "a.py");
  EXPECT_EQ(warnings[1].labels.at(0).location.file, "b.py");
}

TEST_F(Imports, HidingAConstantInABranchWarnsBeforeItsFirstUse) {
  std::vector<Diagnostic> warnings;
  options.warnings = &warnings;
  write("app/m.py", "N = 1");
  must(read("from m import N\n" + function_of("if k > 0:\n N = 2\nA[0] = N")));
  ASSERT_EQ(warnings.size(), 1);
  EXPECT_EQ(warnings[0].message, "the new value of `N` ends with this body");
}

TEST_F(Imports, ASymbolAndATypeAreSharedWithTheImporter) {
  write("app/m.py", "n = T.dynamic('n')\nRow = T.Tensor((n,), T.int8)");
  const std::string function = "@T.function\ndef f(A: Row, B: Row):\n A[n - 1] = B[0]";
  EXPECT_TRUE(must(structural_equal(
      must(read("from m import Row, n\n" + function)),
      parsed("@T.function\ndef f[n](A: T.Tensor((n,), T.int8), B: T.Tensor((n,), T.int8)):\n"
             " A[n - 1] = B[0]"))));
}

TEST_F(Imports, ALongChainMeetsALimit) {
  constexpr int kScripts = 5200;
  for (int i = 0; i < kScripts; ++i)
    write(fmt::format("app/m{}.py", i), fmt::format("from m{} import X", i + 1));
  EXPECT_THAT(value("from m0 import X", "X"), HasSubstr("error[E0005]"));
}

}  // namespace
}  // namespace flatir::testing
