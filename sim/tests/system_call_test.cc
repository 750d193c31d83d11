#include <flatir/sim/machine/printout.h>
#include <flatir/sim/tests/bare.h>

namespace flatir::sim {
namespace {

std::string kernel_with(std::string_view body) {
  return cuda(fmt::format("extern \"C\" __global__ void k(u32* out, int number) {{ {} }}", body));
}

/// The expected text is what the C standard prescribes.
TEST(Printf, FormatsAsCDoes) {
  BareLaunch launch{kernel_with(R"(
      __shared__ char word[4];
      word[0] = 'a', word[1] = 'b', word[2] = 'c';
      out[0] = printf("%d|%5i|%-5u|%+05d|% d|%.3d|%#o|%#x|%X\n", -1, 2, 3, 4, 5, 6, 8, 255, 255);
      out[1] = printf("%c%hd %lld %hu %lx 100%%\n", 'x', 65535, -(1ll << 40), -1, 1ul << 36);
      out[2] = printf("%d %f %8.2lf %e %G %a\n", 1, 1.5f, -2.125, 1e10, 1e-10, 0.5);
      out[3] = printf("[%*d][%*d][%.*f][%.*f]\n", 3, 1, -3, 2, 1, 0.75, -1, 0.75);
      out[4] = printf("[%s][%5s][%-5.2s][%.3s][%s]\n", "one", "two", "three", word, (char*)0);
      out[5] = printf("%p %p\n", (void*)0x1234, (void*)0);
      out[6] = printf("plain\n");
      out[7] = printf(reinterpret_cast<const char*>(u64(number)));)")};
  const LaunchResult result = launch.run();
  EXPECT_EQ(text_of(result), "");
  EXPECT_EQ(result.printed,
            "-1|    2|3    |+0004| 5|006|010|0xff|FF\n"
            "x-1 -1099511627776 65535 1000000000 100%\n"
            "1 1.500000    -2.12 1.000000e+10 1E-10 0x1p-1\n"
            "[  1][2  ][0.8][0.750000]\n"
            "[one][  two][th   ][abc][(null)]\n"
            "0x1234 (nil)\n"
            "plain\n");
  EXPECT_THAT(std::span(launch.words).first(8), ElementsAre(9, 5, 6, 8, 5, 2, 0, ~0U));
}

TEST(Printf, TakesAtMost32Arguments) {
  std::string format;
  std::string arguments;
  for (int at = 0; at < 33; ++at) {
    format += "%d";
    arguments += ", 7";
  }
  BareLaunch launch{kernel_with(fmt::format("printf(\"{}\"{});", format, arguments))};
  EXPECT_EQ(launch.run().printed, std::string(32, '7') + "%d");
}

TEST(Printf, AFormatThatCudaDoesNotDefineStopsTheKernel) {
  BareLaunch launch{kernel_with(R"(
      const char* formats[] = {"%n", "%ls", "%1$d", "%zu", "50%", "%99999999999d", "%s"};
      printf(formats[number], 16ull);)")};
  for (const char* message : {"\"%n\"", "\"%ls\"", "\"%1$\"", "\"%zu\"", "conversion \"%\"",
                              "exceeds the limit", "at 0x10, where nothing is allocated"}) {
    const LaunchResult result = launch.run();
    EXPECT_TRUE(result.fault);
    EXPECT_THAT(text_of(result), HasSubstr(message));
    EXPECT_EQ(result.printed, "");
    ++launch.number;
  }
}

TEST(Printf, BlocksPrintInOrderUpToAFault) {
  BareLaunch launch{.ptx = kernel_with(R"(
                        printf("%d.%d ", blockIdx.x, threadIdx.x);
                        if (blockIdx.x == number) __trap();)"),
                    .threads = 2,
                    .number = 150,
                    .blocks = 300};
  std::string expected;
  for (int block = 0; block <= 150; ++block) expected += fmt::format("{0}.0 {0}.1 ", block);
  for (const unsigned threads : {1, 4}) {
    launch.options.threads = threads;
    const LaunchResult result = launch.run();
    EXPECT_EQ(result.printed, expected);
    EXPECT_EQ(result.fault, Kind::Trap);
    EXPECT_FALSE(result.failed_assertion);
  }
}

TEST(Printf, BlocksThatWaitForEachOtherPrintInThatOrder) {
  BareLaunch launch{.ptx = kernel_with(R"(
                        for (u32 turn = blockIdx.x; turn < 4; turn += 2) {
                          while (atomicAdd(out, 0) != turn) {}
                          printf("%u", turn);
                          atomicAdd(out, 1);
                        })"),
                    .blocks = 2};
  EXPECT_EQ(launch.run().printed, "0123");
}

TEST(Printf, SaysWhenItsOutputIsCut) {
  BareLaunch launch{.ptx = kernel_with(R"(printf("%65536d", 1);)"), .threads = 10, .blocks = 13};
  EXPECT_EQ(launch.run().printed.substr(Printout::kMaxBytes - 1),
            "1\n[the kernel printed 131072 more bytes, which the simulator left out]\n");
}

TEST(Printf, UsesWhatItPrints) {
  BareLaunch launch{.ptx = kernel_with(R"(
                        __shared__ volatile int cells[2];
                        __shared__ char word[2];
                        if (threadIdx.x == 0) cells[0] = 0, word[0] = 'a';
                        if (number != 3) __syncthreads();
                        if (threadIdx.x == 32) {
                          out[0] = printf("%d", number == 3 ? 0 : cells[number == 1], cells[1]);
                          printf("%.*s", number == 2 ? 2 : 1, word);
                        })"),
                    .threads = 64};
  for (const char* names : {"", "unwritten-value", "unwritten-value", "data-race"}) {
    EXPECT_EQ(Trial{.findings = launch.run().findings}.names(), names) << launch.number;
    ++launch.number;
  }
}

TEST(Assert, SaysWhatFailedAndWhere) {
  BareLaunch launch{.ptx = kernel_with("printf(\"a\");\n assert(threadIdx.x != number);"),
                    .threads = 3,
                    .number = 3};
  EXPECT_EQ(text_of(launch.run()), "");
  launch.number = 2;
  const LaunchResult result = launch.run();
  EXPECT_EQ(result.fault, Kind::Trap);
  EXPECT_TRUE(result.failed_assertion);
  EXPECT_EQ(result.printed, "aaa");
  EXPECT_THAT(result.findings.at(0).message,
              ::testing::MatchesRegex(
                  "the assertion `threadIdx.x != number` failed at test.cu:2, in `.*k.*`"));
  EXPECT_EQ(result.findings.at(0).accesses.at(0).lane, 2);
}

}  // namespace
}  // namespace flatir::sim
