// Which files a suite takes for its own, and which it may delete.

#include <flatir/golden/tests/harness.h>

#include <filesystem>

namespace flatir::testing {
namespace {

namespace fs = std::filesystem;
using namespace golden;

class Files : public Harness {
 protected:
  std::string problems_in(std::string_view path, const Options& options = {}) {
    std::string text;
    for (const CaseFiles& files : must(find_cases(folder / path)))
      text += explain(run_case(files, options));
    return text;
  }
};

TEST_F(Files, PruningDeletesEveryKindOfSnapshot) {
  folder.write("one.py", "@T.function\ndef f(): pass");
  folder.write("private.py", "@T.function(private=True)\ndef f(): pass");
  folder.write("k.py", script(kRight));
  folder.write("k.toml", "snapshots = ['tree', 'script', 'cuda', 'after-flatten']");
  ASSERT_EQ(problems({.bless = true}), "");
  folder.write("edited.tree.snap", "\uFEFFFunction \r\n├── params: []\r\n");
  for (const char* name : {"one.py", "private.py", "k.py", "k.toml"}) fs::remove(folder / name);
  EXPECT_EQ(problems({.prune = true}), "");
  EXPECT_TRUE(fs::is_empty(folder.path()));
}

TEST_F(Files, StoredSnapshotsAreRecognised) {
  std::size_t recognised = 0;
  for (const CaseFiles& files : must(find_cases(source_path("golden/cases"))))
    recognised += files.snapshots.size();
  std::size_t stored = 0;
  for (const auto& file : fs::recursive_directory_iterator(source_path("golden/cases")))
    stored += file.path().extension() == ".snap" ? 1 : 0;
  EXPECT_GT(stored, 0);
  EXPECT_EQ(recognised, stored);
}

TEST_F(Files, OtherToolsSnapshotsAreLeftAlone) {
  ASSERT_EQ(problems_of(script(kRight), kRun), "");
  fs::create_directory(folder / "folder.tree.snap");
  const std::vector<std::string> others{
      folder.write("ui.test.js.snap", "exports[`renders 1`] = `<p/>`;\n"),
      folder.write("parser.tree.snap", "FunctionDeclaration\n"),
      folder.write("k.cuda.snap", "---\nsource: tests/emit.rs\n---\n"),
      folder.write("k.log.snap", ""), folder / "folder.tree.snap"};
  EXPECT_EQ(problems(), "");
  EXPECT_EQ(problems({.prune = true}), "");
  for (const std::string& path : others) EXPECT_TRUE(fs::exists(path)) << path;
}

TEST_F(Files, PruningStaysInsideTheSuite) {
  folder.write("suite/inner/k.py", script(kRight));
  folder.write("suite2/k.py", script(kRight));
  fs::create_directory_symlink("../suite2", folder / "suite/linked");
  fs::create_directory_symlink("suite", folder / "door");
  ASSERT_EQ(problems_in("suite", {.bless = true}), "");
  for (const char* copy : {"suite/inner/gone.tree.snap", "suite2/gone.tree.snap"})
    fs::copy(folder / "suite2/k.tree.snap", folder / copy);
  folder.write("suite2/k.toml", "snapshots = ['script']");

  EXPECT_THAT(problems_in("door", {.prune = true}), HasSubstr("it lies outside the suite"));
  EXPECT_FALSE(fs::exists(folder / "suite/inner/gone.tree.snap"));
  EXPECT_TRUE(fs::exists(folder / "suite2/gone.tree.snap"));
  EXPECT_TRUE(fs::exists(folder / "suite2/k.tree.snap"));
  EXPECT_EQ(problems_in("suite/linked/gone.tree.snap", {.prune = true}), "");
  EXPECT_FALSE(fs::exists(folder / "suite2/gone.tree.snap"));
}

TEST_F(Files, APathMeansTheSameThroughALinkedFolder) {
  const auto save = [&](std::string_view name, const std::vector<double>& numbers) {
    folder.write(name, serialize_npy(must(runtime::Array::of(ir::int32, numbers)).to_npy()));
  };
  folder.write("real/k.py", script("for i in range(n): B[i] = 7"));
  folder.write("suite/k.py", script(kRight));
  save("real/a.npy", {1, 2});
  save("suite/a.npy", {1, 2, 3});
  folder.write("real/cases/c.toml",
               "script = '../k.py'\nsnapshots = []\n[[run]]\ninputs.A = '../a.npy'\n"
               "outputs.B.function = 'plain'");
  fs::create_directory_symlink("../real/cases", folder / "suite/linked");
  for (const char* path : {"real/cases", "suite", "suite/linked/c.toml", "suite/linked/../cases"})
    EXPECT_THAT(problems_in(path), HasSubstr("2 of 2 elements differ")) << path;
}

}  // namespace
}  // namespace flatir::testing
