#include <flatir/codegen/nvrtc/cache.h>
#include <flatir/codegen/nvrtc/cubin.h>
#include <flatir/codegen/nvrtc/ptxas.h>
#include <flatir/support/file.h>
#include <flatir/support/tests/testing.h>

#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

namespace flatir::codegen {
namespace {

using namespace flatir::testing;
namespace fs = std::filesystem;

std::vector<fs::path> files_in(const ScratchFolder& folder) {
  return {fs::directory_iterator(folder.path()), fs::directory_iterator()};
}

DeviceCode entry(char fill, std::size_t size = 1000) {
  return {std::string(size, fill), std::string("\0cubin", 6)};
}

TEST(Cache, IsKeyedBySourceAndOptions) {
  const ScratchFolder folder;
  const Cache cache(folder.path());
  const std::string source = "extern \"C\" __global__ void k(int* x) { *x = 1; }";
  const DeviceCode first = must(cache.compile(source, {}));
  EXPECT_EQ(must(cache.compile(source, {})).cubin, first.cubin);
  EXPECT_THAT(must(cache.compile(source, {})).remarks, HasSubstr("0 bytes spill stores"));
  EXPECT_EQ(files_in(folder).size(), 1U);
  EXPECT_THAT(must(cache.compile(source, {.arch = ir::Arch::Sm90a})).ptx, HasSubstr("sm_90a"));
  must(cache.compile(source, {.fast_math = true}));
  must(cache.compile(source + ' ', {}));
  EXPECT_EQ(files_in(folder).size(), 4U);
}

TEST(Cache, IgnoresDamagedEntries) {
  const ScratchFolder folder;
  const Cache cache(folder.path());
  cache.store("key", entry('p', 20));
  const std::string path = files_in(folder).at(0);
  const std::string whole(must(read_file(path)).view());
  for (std::size_t i = 0; i < whole.size(); ++i) {
    std::string flipped = whole;
    flipped[i] ^= 1;
    for (const std::string& damaged : {flipped, whole.substr(0, i)}) {
      must(write_file(path, damaged));
      EXPECT_FALSE(cache.find("key").has_value()) << i;
    }
  }
  cache.store("key", entry('p', 20));
  EXPECT_EQ(cache.find("key").value_or(DeviceCode()).cubin, entry('p').cubin);
}

TEST(Cache, DropsWhatWasUsedLongestAgoAndNothingElse) {
  ScratchFolder folder;
  const std::string foreign = folder.write("notes.txt", std::string(5000, 'n'));
  const Cache cache(folder.path(), 2500);
  cache.store("old", entry('o'));
  cache.store("used", entry('u'));
  for (const fs::path& file : files_in(folder))
    fs::last_write_time(file, fs::file_time_type::clock::now() - std::chrono::hours(1));
  EXPECT_TRUE(cache.find("used").has_value());
  cache.store("new", entry('n'));
  EXPECT_FALSE(cache.find("old").has_value());
  EXPECT_TRUE(cache.find("used") && cache.find("new") && fs::exists(foreign));
}

TEST(Cache, RacingProcessesSeeWholeEntriesOrNone) {
  const ScratchFolder folder;
  const Cache cache(folder.path(), 250000);
  for (int process = 0; process < 4; ++process) {
    if (::fork() != 0) continue;
    int hits = 0;
    for (int round = 0; round < 200; ++round) {
      const char key = static_cast<char>('a' + ((round + process) % 3));
      cache.store(std::string(1, key), entry(key, 100000));
      const std::optional<DeviceCode> found = cache.find(std::string(1, key));
      if (found && found->ptx != entry(key, 100000).ptx) ::_exit(1);
      hits += found ? 1 : 0;
    }
    ::_exit(hits > 0 ? 0 : 2);
  }
  for (int status = 0; ::wait(&status) > 0;) EXPECT_EQ(status, 0);
}

TEST(Cache, WorksWhereItCannotWrite) {
  EXPECT_THAT(must(Cache("/dev/null/cache").compile("__global__ void k() {}", {})).ptx,
              HasSubstr(".entry"));
}

TEST(Nvrtc, AFailureIsReportedAsOurBug) {
  EXPECT_THAT(failure(compile_cuda("not CUDA", {})), HasSubstr("a bug in flatir"));
}

TEST(Cubin, ShowsAStackFrame) {
  const DeviceCode code = must(compile_cuda(R"(
      extern "C" __global__ void lean(int* x) { *x = 1; }
      extern "C" __global__ void indexed(int* x) {
        int a[64] = {};
        for (int i = 0; i < x[65]; ++i) a[x[i]] += i;
        x[0] = a[x[64]];
      })",
                                            {}));
  const auto usage = must(read_usage(code.cubin));
  EXPECT_EQ(usage.at("lean").stack_bytes, 0);
  EXPECT_EQ(usage.at("indexed").stack_bytes, 64 * 4);
  EXPECT_GT(usage.at("lean").registers, 0);
  EXPECT_FALSE(read_usage(code.cubin.substr(0, code.cubin.size() / 2)));
}

TEST(Ptxas, SaysWhichFunctionSpills) {
  const DeviceCode code = must(compile_cuda(R"(
      __device__ __noinline__ void hoard(volatile int* x) {
        int a[128];
        _Pragma("unroll") for (int i = 0; i < 128; ++i) a[i] = x[i];
        _Pragma("unroll") for (int i = 0; i < 128; ++i) x[i] = a[127 - i];
      }
      extern "C" __global__ void __launch_bounds__(1024) caller(int* x) { hoard(x); })",
                                            {}));
  // Of 128 values, no more than 64 fit in the registers of so large a block.
  EXPECT_GE(spilled_bytes_in(code.remarks, "hoard"), 64 * 4) << code.remarks;
  EXPECT_EQ(spilled_bytes_in(code.remarks, "caller"), 0);
  EXPECT_EQ(spilled_bytes_in(code.remarks, "hoar"), 0);
}

}  // namespace
}  // namespace flatir::codegen
