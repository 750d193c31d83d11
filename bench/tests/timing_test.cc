// The benchmark, with the simulator as its card and a fake clock.

#include <flatir/sim/simulator.h>
#include <flatir/support/tests/testing.h>

#include <set>

#include "../timing/inspect.h"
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
const Values kShape{{"M", "8"}, {"N", "16"}, {"K", "24"}};
constexpr TimingOptions kQuick{
    .warm_up_seconds = 12, .sample_seconds = 6, .trials = 2, .rounds = 3};

/// Each launch takes one second, and outside a graph another half. The baselines compute on the
/// host, in three seconds and in five.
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

  Card card(std::int64_t l2_bytes = 0) {
    Card card{&driver_, must(runtime::Device::open(driver_)), l2_bytes, false};
    CUcontext context = nullptr;
    driver_.primary_context_retain(this, &context, 0);
    driver_.context_push(this, context);
    card.time = [&](const Queue& queue) -> Result<double> {
      const double start = clock_;
      TRY(queue());
      return clock_ - start;
    };
    card.record = [&](const Queue& queue) -> Result<Queue> {
      return Queue([this, queue] {
        launch_seconds_ = 1;
        Result<> done = queue();
        launch_seconds_ = 1.5;
        return done;
      });
    };
    card.copy_rate = 100;
    card.baselines = [&](const Product&) -> Result<std::vector<Implementation>> {
      if (!has_baseline_) return error(Code::Unsupported, "it is not installed");
      return std::vector{baseline("slow", 5), baseline("fast", 3)};
    };
    return card;
  }

  Result<Measurement> measure(const std::vector<std::string>& sweeps, std::int64_t l2_bytes = 0) {
    return run_benchmark(card(l2_bytes), Task::Gemm,
                         must(sweep({folder_.write("plain.py", kScript)}, sweeps)), kShape, kQuick);
  }

  /// What the command writes and says.
  Result<std::string> command(Options options) {
    options.timing = kQuick;
    Sources sources;
    std::string text;
    const Front front{sources,
                      [&](std::string_view more) {
                        text += more;
                        return Result<>();
                      },
                      [&](std::string_view line) { text.append(line) += '\n'; },
                      [&](const Diagnostic& found) { text += render(found); }};
    if (Result<> done = run_on(card(), options, front); !done)
      return std::move(done).error().note(text);
    return text;
  }

  ScratchFolder folder_;
  std::set<CUdeviceptr> results_written_;
  bool has_baseline_ = true;

 private:
  template <auto... Entries>
  void forward() {
    ((driver_.*Entries =
          [](void* erased, auto... args) {
            Benchmark& self = *static_cast<Benchmark*>(erased);
            if constexpr (std::same_as<decltype(Entries), decltype(&Driver::launch_kernel)>)
              self.clock_ += self.launch_seconds_;
            const Driver& real = self.simulator_.driver();
            return (real.*Entries)(real.context, args...);
          }),
     ...);
  }

  Implementation baseline(const std::string& name, double seconds) {
    return {name, [=, this](const Buffers& buffers) -> Result<> {
              const auto factor = [](std::int64_t rows, std::string_view name) {
                return must(engine::make_array(engine::Normal(), ir::float16, {rows, 24}, name))
                    .to_doubles();
              };
              const std::vector<double> a = factor(8, "A");
              const std::vector<double> b = factor(16, "B");
              std::vector<double> sums(std::size_t{8} * 16);
              for (std::size_t i = 0; i < sums.size(); ++i) {
                for (std::size_t k = 0; k < 24; ++k)
                  sums[i] += a[(i / 16 * 24) + k] * b[(i % 16 * 24) + k];
              }
              const runtime::Array d = TRY(runtime::Array::of(ir::float16, sums));
              driver_.copy_to_device(this, buffers[2], d.bytes().data(), d.bytes().size());
              results_written_.insert(buffers[2]);
              clock_ += seconds;
              return {};
            }};
  }

  sim::Simulator simulator_{sim::model_for("sm_80").value()};
  Driver driver_{};
  double clock_ = 0;
  double launch_seconds_ = 1.5;
};

TEST_F(Benchmark, KeepsTheBestOfEachSideAndSkipsWhatDoesNotCompile) {
  const Measurement measurement = must(measure({"COST=4,2,6", "BROKEN=False,True"}));
  EXPECT_EQ(measurement.kernel.text(), "plain.py BROKEN=False COST=2");
  EXPECT_EQ(measurement.baseline, "fast");
  std::vector<double> seconds;
  for (const Timing& timing : measurement.timings) seconds.push_back(timing.seconds);
  EXPECT_THAT(seconds, ElementsAre(2, 3, 4, 5, 6));
  EXPECT_THAT(measurement.remarks,
              ::testing::AllOf(::testing::SizeIs(3), ::testing::Each(HasSubstr("it is broken"))));
  const Score score = Score::of(measurement);
  EXPECT_EQ(score.ratio, 1.5);
  EXPECT_EQ(score.launched_microseconds, 3e6);
  EXPECT_EQ(score.launched_ratio, 1);
  EXPECT_DOUBLE_EQ(score.tflops, 2.0 * 8 * 16 * 24 / 2 / 1e12);
}

TEST_F(Benchmark, RefusesToTimeAWrongResult) {
  EXPECT_THAT(
      failure(measure({"EXTRA=0.0,0.5"})),
      ::testing::AllOf(HasSubstr("D[5, 7] of 8x16x24"), HasSubstr("from plain.py EXTRA=0.5")));
  EXPECT_THAT(failure(measure({"BROKEN=True"})), HasSubstr("it is broken"));
  EXPECT_THAT(failure(measure({"COTS=1"})), HasSubstr("-D COTS is not used"));
}

TEST_F(Benchmark, RotatesItsBuffersPastTwiceTheCache) {
  constexpr std::int64_t kBytes = std::int64_t{2} * ((8 * 24) + (16 * 24) + (8 * 16));
  must(measure({}, 3 * kBytes));
  EXPECT_GT(results_written_.size(), 6);
}

TEST_F(Benchmark, FallsBackOnTheCopyRate) {
  has_baseline_ = false;
  const Measurement measurement = must(measure({}));
  EXPECT_THAT(measurement.remarks, ElementsAre("there is no baseline: it is not installed"));
  // 1,408 bytes in one second, where a copy moves 100.
  EXPECT_DOUBLE_EQ(Score::of(measurement).ratio, 14.08);
  EXPECT_THAT(failure(measure({"EXTRA=0.5"})), HasSubstr("D[5, 7]"));
}

TEST_F(Benchmark, TimesAnyScriptAndSaysThatItIsNotChecked) {
  const std::string axpy = folder_.write("scale.py", R"(
@T.function
def scale[n](a: T.float32, X: T.Tensor((n,))):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=n))
    X[T.cuda.thread_idx("x")] *= a)");
  const std::string saved = folder_.path() + "/run.json";
  EXPECT_THAT(must(command({.subject = axpy, .arguments = {"n=50", "a=1"}, .output = saved})),
              ::testing::AllOf(HasSubstr("the result is not checked"),
                               HasSubstr("ratios to the copy rate: 2.000")));
  const Score score = must(Scores::parse(must(read_file(saved)).view())).scores.at(0);
  EXPECT_EQ(score.shape, "a=1 n=50");
  EXPECT_DOUBLE_EQ(score.gigabytes_per_second, 200e-9);
  EXPECT_THAT(failure(command({.subject = axpy, .arguments = {"n=50"}})),
              HasSubstr("needs a value for `a`"));
}

TEST_F(Benchmark, SavesATableThatAHostFunctionFollows) {
  has_baseline_ = false;
  // The number of launches is least where WAY is M.
  const std::string script = folder_.write("ways.py", R"(
def ways(WAY=0, NAME=None):
    @T.function
    def fill[M](X: T.Tensor((M,))):
        for _ in range(1 + T.abs(M - WAY)):
            with T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1)):
                X[0] = 1)");
  EXPECT_THAT(must(command({.subject = script,
                            .arguments = {"M=3"},
                            .sweeps = {"WAY=2,3,4", "NAME=a\"b"},
                            .table_folder = folder_.path()})),
              HasSubstr("/ways_simulated_a100.py"));
  const ir::Module user = must(ir::parse_script(R"(
from flatir.pieces import launch_tuned
from ways_simulated_a100 import TABLE

@T.function
def choose(M: T.int32, X: T.Tensor((1,), "int32")):
    @T.inline
    def launch(WAY=-1, NAME='a"b'):
        assert NAME == 'a"b'
        T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=1))
        X[0] = WAY
    launch_tuned(TABLE, dict(M=M), launch))",
                                                {.include_dirs = {folder_.path()}}));
  const auto way = [&](int m, ir::Arch card) {
    runtime::Array x = must(runtime::Array::zeros(ir::int32, {1}));
    must(must(engine::Program::load(
                  user, {.device = engine::DeviceChoice::Simulator, .simulated_card = card}))
             .call("choose", std::array<runtime::Argument, 2>{ir::Value::from_integer(ir::int32, m),
                                                              x.view()}));
    return x[0].to_double();
  };
  EXPECT_EQ(way(3, ir::Arch::Sm80), 3);
  EXPECT_EQ(way(4, ir::Arch::Sm80), -1);
  EXPECT_EQ(way(3, ir::Arch::Sm90a), -1);
}

/// Each suite's reference must notice a kernel that computes something else.
TEST(References, RefuseWhatIsNotTheirTask) {
  const auto verdict = [](Task task, std::string_view name, const Values& shape) {
    const Candidate ours{source_path("bench/gemm/") + std::string(name)};
    const ir::Function function = must(engine::entry_function(must(ours.module(shape)), ""));
    const Workload workload = must(Workload::make(task, function, shape));
    must(must(engine::Program::load(must(ours.module(shape)),
                                    {.device = engine::DeviceChoice::Simulator}))
             .call(function.global_symbol().value(), workload.arguments));
    runtime::Array& result = *workload.arrays[workload.result.value()];
    std::string as_it_is = failure(workload.check_sample(result));
    result.set(9, ir::Value::from_double(result.dtype(), (result[9].to_double() * 1.05) + 0.01));
    return std::pair(as_it_is, failure(workload.check_sample(result)));
  };
  using ::testing::Pair;
  const Values heads{{"H", "2"}, {"G", "1"}, {"M", "40"}, {"N", "70"}};
  EXPECT_THAT(verdict(Task::Attention, "attention_sm_80.py", heads),
              Pair("no error", HasSubstr("O[0, 0, 9]")));
  EXPECT_THAT(verdict(Task::CausalAttention, "attention_sm_80.py", heads).first,
              HasSubstr("should be"));
  EXPECT_THAT(verdict(Task::RmsNorm, "rms_norm.py", {{"M", "3"}, {"N", "64"}}),
              Pair("no error", HasSubstr("Y[0, 9]")));
  EXPECT_THAT(verdict(Task::Gemm, "int4_weights.py", {{"M", "3"}, {"N", "8"}, {"K", "256"}}),
              Pair("no error", HasSubstr("D[1, 1]")));
}

TEST(Shapes, AreReadOrRefused) {
  EXPECT_EQ(shape_text(must(parse_shape("64"))), "64x64x64");
  EXPECT_EQ(shape_text(must(parse_shape("1x2x3"))), "1x2x3");
  for (const char* bad : {"", "0", "1x2", "1x2x-3", "4k", "99999999999"})
    EXPECT_THAT(failure(parse_shape(bad)), HasSubstr("a shape is")) << bad;
}

TEST(Scripts, SuitTheTensorCoresOfEachTarget) {
  std::vector<std::string_view> scripts;
  for (const char* name : {"sm_80", "sm_89", "sm_90a", "sm_100a", "sm_100f", "sm_120"})
    scripts.push_back(find_suite("gemm")->script(ir::target_of(ir::parse_arch(name).value())));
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
  EXPECT_THAT(failure(Scores::parse("[1]")), HasSubstr("not the JSON of a benchmark's run"));
}

TEST(Scores, CompareLikeWithLike) {
  const Scores launched = saved_run("card", 1, 1);
  Scores in_graphs = saved_run("card", 0.5, 0.5);
  for (Score& score : in_graphs.scores) score.launched_ratio = 1;
  in_graphs = must(Scores::parse(in_graphs.json({})));
  EXPECT_EQ(failure(in_graphs.check_against(launched, 0.03)), "no error");
  in_graphs.scores[0].against_copy = 1;
  EXPECT_THAT(failure(in_graphs.check_against(launched, 0.03)),
              HasSubstr("only one of the two runs"));
}

TEST(Scores, AreTabledAndDrawn) {
  const Scores scores = saved_run("A<B", 0.5, 2);
  EXPECT_THAT(
      scores.table(),
      HasSubstr("geometric mean of the ratios to cuBLASLt: 1.000, and the lowest 0.500, on A<B"));
  EXPECT_THAT(scores.svg(), ::testing::AllOf(HasSubstr("on A&#60;B"), HasSubstr(R"(width="480.0")"),
                                             HasSubstr(R"(width="120.0")")));
}

}  // namespace
}  // namespace flatir::bench
