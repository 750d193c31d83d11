#include <flatir/support/file.h>
#include <flatir/support/tests/testing.h>

#include <filesystem>

namespace flatir::testing {
namespace {

TEST(File, AMappingSurvivesReplacingItsFile) {
  ScratchFolder folder;
  const std::string path = folder.write("a", "old");
  const Bytes before = must(read_file(path));
  must(write_file(path, "newer"));
  EXPECT_EQ(before.view(), "old");
  EXPECT_EQ(must(read_file(path)).view(), "newer");
}

TEST(File, WritesThroughASymbolicLink) {
  ScratchFolder folder;
  std::filesystem::create_symlink(folder.write("file", "old"), folder / "link");
  must(write_file(folder / "link", "new"));
  EXPECT_EQ(must(read_file(folder / "file")).view(), "new");
}

TEST(File, ErrorsNameThePathAndTheCause) {
  const ScratchFolder folder;
  EXPECT_THAT(failure(read_file(folder / "gone")), HasSubstr("gone: No such file"));
  EXPECT_THAT(failure(read_file(folder.path())), HasSubstr("Is a directory"));
  EXPECT_THAT(failure(write_file("/dev/full", "x")), HasSubstr("No space left"));
}

}  // namespace
}  // namespace flatir::testing
