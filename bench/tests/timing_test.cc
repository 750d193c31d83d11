// The benchmark, with the simulator as its card and a fake clock.

#include <flatir/sim/simulator.h>
#include <flatir/support/tests/testing.h>

#include <set>

#include "../timing/scores.h"

namespace flatir::bench {
namespace {

using namespace testing;

constexpr std::string_view kScript = R"(
def plain(COST=1, EXTRA=0.0, BROKEN=False):
    assert not BROKEN, "it is broken"
    @T.function
    def gemm[M, N, K](A: T.Tensor((M, K), "float16"), B: T.Tensor((N, K), "float16"), D: T.Tensor((M, N), "float16")):
        for _ in range(COST):
            with T.device_entry(launch=T.cuda.LaunchConfig(grid=M, block=N)):
                i, j = T.cuda.block_idx("x"), T.cuda.thread_idx("x")
                total: T.float32 = EXTRA if i == 5 and j == 7 else 0.0
                for k in range(K):
                    total += T.float32(A[i, k]) * T.float32(B[j, k])
                D[i, j] = total
)";
constexpr Shape kShape{8, 16, 24};
constexpr TimingOptions kQuick{
    .warm_up_seconds = 12, .sample_seconds = 6, .trials = 2, .rounds = 3};

/// Each launch takes one second. The baselines compute on the host, in three seconds and in five.
class Benchmark : public ::testing::Test {
 protected:
  Benchmark() {
    driver_.context = this;
    forward<&Driver::init, &Driver::get_error_name, &Driver::get_error_string, &Driver::device_get,
            &Driver::device_get_name, &Driver::device_get_attribute,
            &Driver::primary_context_retain, &Driver::primary_context_release,
            &Driver::context_push, &Driver::context_pop, &Driver::module_load_data,
            &Driver::module_unload, &Driver::module_get_function, &Driver::mem_alloc,
            &Driver::mem_free, &Driver::copy_to_device, &Driver::copy_to_host,
            &Driver::launch_kernel, &Driver::stream_synchronize, &Driver::driver_get_version,
            &Driver::exchange_capture_mode>();
  }

  Result<Measurement> run(const std::vector<std::string>& sweeps, std::int64_t l2_bytes = 0) {
    Card card{&driver_, must(runtime::Device::open(driver_)), l2_bytes, false};
    CUcontext context = nullptr;
    driver_.primary_context_retain(this, &context, 0);
    driver_.context_push(this, context);
    card.time = [&](const auto& queue) -> Result<double> {
      const double start = clock_;
      TRY(queue());
      return clock_ - start;
    };
    card.baselines = [&](Shape, ir::DType) {
      return std::vector{baseline("slow", 5), baseline("fast", 3)};
    };
    return run_benchmark(card, must(sweep({folder_.write("plain.py", kScript)}, sweeps)), kShape,
                         kQuick);
  }

  std::set<CUdeviceptr> results_written_;

 private:
  template <auto... Entries>
  void forward() {
    ((driver_.*Entries =
          [](void* erased, auto... args) {
            Benchmark& self = *static_cast<Benchmark*>(erased);
            if constexpr (std::same_as<decltype(Entries), decltype(&Driver::launch_kernel)>)
              ++self.clock_;
            const Driver& real = self.simulator_.driver();
            return (real.*Entries)(real.context, args...);
          }),
     ...);
  }

  Implementation baseline(const std::string& name, double seconds) {
    return {name, [=, this](const Buffers& buffers) -> Result<> {
              const Problem problem = TRY(Problem::make(kShape, ir::float16));
              const std::vector<double> a = problem.a.to_doubles();
              const std::vector<double> b = problem.b.to_doubles();
              std::vector<double> sums(kShape.m * kShape.n);
              for (std::int64_t i = 0; i < std::ssize(sums) * kShape.k; ++i) {
                const auto [position, k] = std::div(i, kShape.k);
                sums[position] += a[(position / kShape.n * kShape.k) + k] *
                                  b[(position % kShape.n * kShape.k) + k];
              }
              const runtime::Array d = TRY(runtime::Array::of(ir::float16, sums));
              driver_.copy_to_device(this, buffers.d, d.bytes().data(), d.bytes().size());
              results_written_.insert(buffers.d);
              clock_ += seconds;
              return {};
            }};
  }

  ScratchFolder folder_;
  sim::Simulator simulator_{sim::model_for("sm_80").value()};
  Driver driver_{};
  double clock_ = 0;
};

TEST_F(Benchmark, KeepsTheBestOfEachSideAndSkipsWhatDoesNotCompile) {
  const Measurement measurement = must(run({"COST=4,2,6", "BROKEN=False,True"}));
  EXPECT_EQ(measurement.kernel, "plain.py BROKEN=False COST=2");
  EXPECT_EQ(measurement.baseline, "fast");
  std::vector<double> seconds;
  for (const Timing& timing : measurement.timings) seconds.push_back(timing.seconds);
  EXPECT_THAT(seconds, ElementsAre(2, 3, 4, 5, 6));
  EXPECT_THAT(measurement.skipped,
              ::testing::AllOf(::testing::SizeIs(3), ::testing::Each(HasSubstr("it is broken"))));
  const Score score = Score::of(kShape, measurement);
  EXPECT_EQ(score.ratio, 1.5);
  EXPECT_DOUBLE_EQ(score.tflops, 2.0 * 8 * 16 * 24 / 2 / 1e12);
}

TEST_F(Benchmark, RefusesToTimeAWrongResult) {
  EXPECT_THAT(
      failure(run({"EXTRA=0.0,0.5"})),
      ::testing::AllOf(HasSubstr("D[5, 7] of 8x16x24"), HasSubstr("from plain.py EXTRA=0.5")));
  EXPECT_THAT(failure(run({"BROKEN=True"})), HasSubstr("it is broken"));
  EXPECT_THAT(failure(run({"COTS=1"})), HasSubstr("-D COTS is not used"));
}

TEST_F(Benchmark, RotatesItsBuffersPastTwiceTheCache) {
  constexpr std::int64_t kBytes = std::int64_t{2} * ((8 * 24) + (16 * 24) + (8 * 16));
  must(run({}, 3 * kBytes));
  EXPECT_GT(results_written_.size(), 6);
}

TEST(Shapes, AreReadOrRefused) {
  EXPECT_EQ(must(Shape::parse("64")).text(), "64x64x64");
  EXPECT_EQ(must(Shape::parse("1x2x3")).text(), "1x2x3");
  for (const char* bad : {"", "0", "1x2", "1x2x-3", "4k", "99999999999"})
    EXPECT_THAT(failure(Shape::parse(bad)), HasSubstr("a shape is")) << bad;
}

TEST(Scripts, SuitTheTensorCoresOfEachTarget) {
  std::vector<std::string_view> scripts;
  for (const char* name : {"sm_80", "sm_89", "sm_90a", "sm_100a", "sm_100f", "sm_120"})
    scripts.push_back(best_script_for(ir::parse_arch(name).value()));
  EXPECT_THAT(scripts, ElementsAre("sm_80.py", "sm_80.py", "sm_90a.py", "sm_100a.py", "sm_100a.py",
                                   "sm_80.py"));
}

TEST(Sweeps, KeepTuplesWhole) {
  const auto candidates = must(sweep({"a/b.py"}, std::array<std::string, 1>{"WARPS=(2,2),(2,4)"}));
  ASSERT_EQ(candidates.size(), 2);
  EXPECT_EQ(candidates[1].text(), "b.py WARPS=(2,4)");
}

Scores saved_run(std::string_view card, double first, double second) {
  const auto row = [](std::string_view shape, double ratio) {
    return fmt::format(R"({{"name": "{}/iterations:1/manual_time", "label": "mine.py", "tflops": {},
        "cublas_tflops": 100, "ratio": {}, "lowest_ratio": 0.1, "highest_ratio": 9}})",
                       shape, ratio * 100, ratio);
  };
  return must(
      Scores::parse(fmt::format(R"({{"context": {{"card": "{}"}}, "benchmarks": [{}, {}]}})", card,
                                row("1x1x1", first), row("2x2x2", second))));
}

TEST(Scores, FailOnASlowdownBeyondTheTolerance) {
  const Scores before = saved_run("card", 1, 1);
  EXPECT_EQ(failure(saved_run("card", 0.98, 2).check_against(before, 0.03)), "no error");
  EXPECT_THAT(failure(saved_run("card", 2, 0.96).check_against(before, 0.03)),
              ::testing::AllOf(HasSubstr("2x2x2: the ratio fell from 1.000 to 0.960"),
                               Not(HasSubstr("1x1x1"))));
  EXPECT_THAT(failure(saved_run("other", 1, 1).check_against(before, 0.03)),
              HasSubstr("is from card"));
  EXPECT_THAT(failure(Scores::parse("[1]")), HasSubstr("not the JSON of a GEMM run"));
}

TEST(Scores, AreTabledAndDrawn) {
  const Scores scores = saved_run("A<B", 0.5, 2);
  EXPECT_THAT(scores.table(), HasSubstr("geometric mean of the ratios: 1.000, on A<B"));
  EXPECT_THAT(scores.svg(), ::testing::AllOf(HasSubstr("on A&lt;B"), HasSubstr(R"(width="480.0")"),
                                             HasSubstr(R"(width="120.0")")));
}

}  // namespace
}  // namespace flatir::bench
