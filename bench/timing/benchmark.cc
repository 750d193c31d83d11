#include "benchmark.h"

#include <flatir/engine/compile.h>
#include <flatir/runtime/driver/calls.h>
#include <flatir/runtime/executable.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <random>
#include <thread>

namespace flatir::bench {

using runtime::Array;
using runtime::call;

namespace {

/// Bounds the allocations for a tiny problem.
constexpr std::int64_t kMaxCopies = 512;

/// Copies of one problem, enough that each is evicted from the L2 cache before it is used again.
class RotatingBuffers {
 public:
  static Result<RotatingBuffers> make(const Card& card, Problem problem) {
    RotatingBuffers buffers(card, std::move(problem));
    const Array poison = TRY(buffers.problem_.poisoned_result());
    const std::array arrays{&std::as_const(buffers.problem_.a), &std::as_const(buffers.problem_.b),
                            &poison};
    std::int64_t bytes = 0;
    for (const Array* array : arrays) bytes += std::ssize(array->bytes());
    while (std::ssize(buffers.copies_) < std::min(2 * card.l2_bytes / bytes + 2, kMaxCopies)) {
      for (const Array* array : arrays) {
        buffers.memory_.push_back(TRY(Allocation::make(*card.driver, array->bytes().size())));
        TRY(buffers.upload(buffers.memory_.back().address, *array));
      }
      const auto last = std::span(buffers.memory_).last(3);
      buffers.copies_.push_back({last[0].address, last[1].address, last[2].address});
    }
    return buffers;
  }

  [[nodiscard]] const Problem& problem() const { return problem_; }

  [[nodiscard]] Result<Array> result_of(const Gemm& gemm) const {
    const Driver& driver = *card_.driver;
    Array result = TRY(problem_.poisoned_result());
    TRY(upload(copies_[0].d, result));
    TRY(gemm(copies_[0]));
    TRY(call<&Driver::stream_synchronize>(driver, "finish the kernel", CUstream{}));
    TRY(call<&Driver::copy_to_host>(driver, "fetch the result", result.bytes().data(), copies_[0].d,
                                    result.bytes().size()));
    return result;
  }

  /// The mean time of one product, over as many calls as fill `seconds`.
  Result<double> sample(const Gemm& gemm, double seconds) {
    const double estimate = TRY(mean(gemm, 1));
    return mean(gemm, static_cast<int>(std::clamp(std::ceil(seconds / estimate), 1.0, 1e6)));
  }

 private:
  RotatingBuffers(const Card& card, Problem problem) : card_(card), problem_(std::move(problem)) {}

  [[nodiscard]] Result<> upload(CUdeviceptr address, const Array& array) const {
    return call<&Driver::copy_to_device>(*card_.driver, "copy to the card", address,
                                         array.bytes().data(), array.bytes().size());
  }

  Result<double> mean(const Gemm& gemm, int calls) {
    const auto queue = [&]() -> Result<> {
      for (int i = 0; i < calls; ++i) TRY(gemm(copies_[next_++ % copies_.size()]));
      return {};
    };
    return TRY(card_.time(queue)) / calls;
  }

  const Card& card_;
  Problem problem_;
  std::vector<Allocation> memory_;
  std::vector<Buffers> copies_;
  std::size_t next_ = 0;
};

struct Loaded {
  Implementation implementation;
  ir::DType dtype;
};

Result<Loaded> load(const Card& card, const Candidate& candidate, const ir::Module& compiled,
                    Shape shape) {
  const ir::Function function = TRY(gemm_of(compiled));
  const ir::DType dtype = function.params()[0].tensor_type().dtype();
  const auto kind = card.takes_cubins ? ir::Image::Kind::Cubin : ir::Image::Kind::Ptx;
  const auto executable =
      TRY(runtime::Executable::load(compiled, card.device, TRY(engine::image_of(compiled, kind))));

  const auto gemm = [=, symbol = std::string(function.global_symbol().value_or(""))](
                        const Buffers& buffers) -> Result<> {
    std::array extents{shape.m, shape.k, shape.n, shape.k, shape.m, shape.n};
    const auto matrix = [&](CUdeviceptr address, int operand) {
      return DLTensor{.data = reinterpret_cast<void*>(address),
                      .device = {kDLCUDA, 0},
                      .ndim = 2,
                      .dtype = runtime::to_dlpack(dtype),
                      .shape = &extents[std::size_t{2} * operand]};
    };
    const std::array<runtime::Argument, 3> arguments{matrix(buffers.a, 0), matrix(buffers.b, 1),
                                                     matrix(buffers.d, 2)};
    TRY(executable.call(symbol, arguments));
    return {};
  };
  return Loaded{{candidate.text(), gemm}, dtype};
}

/// Compares some elements with float64 sums, and all with `checked`. The first call sets `checked`.
Result<> check(const RotatingBuffers& buffers, const Implementation& implementation,
               std::optional<Array>& checked) {
  Array result = TRY(buffers.result_of(implementation.gemm));
  if (checked && std::ranges::equal(result.bytes(), checked->bytes())) return {};
  TRY(buffers.problem().check_sample(result));
  if (checked) return buffers.problem().check_against(result, *checked);
  checked = std::move(result);
  return {};
}

/// A card at its power limit varies its clock by a tenth, so there are several trials, each in a
/// shuffled order. The timings are sorted with the fastest first.
Result<std::vector<Timing>> run_trials(RotatingBuffers& buffers,
                                       std::span<const Implementation> implementations,
                                       const TimingOptions& timing) {
  std::vector<Timing> timings;
  std::vector<std::size_t> order;
  for (const Implementation& implementation : implementations) {
    order.push_back(timings.size());
    timings.push_back({implementation.name, 0});
  }
  std::mt19937 random;
  TRY(buffers.sample(implementations[0].gemm, timing.warm_up_seconds));
  for (int trial = 0; trial < timing.trials; ++trial) {
    std::ranges::shuffle(order, random);
    for (const std::size_t i : order)
      timings[i].seconds +=
          TRY(buffers.sample(implementations[i].gemm, timing.sample_seconds)) / timing.trials;
  }
  std::ranges::sort(timings, {}, &Timing::seconds);
  return timings;
}

/// A sweep spends most of its time compiling, so each core takes candidates until none is left.
std::vector<Result<ir::Module>> compile_all(std::span<const Candidate> candidates, Shape shape,
                                            const engine::CompileOptions& options) {
  std::vector<Result<ir::Module>> modules(candidates.size(), error(Code::Internal, "not compiled"));
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t i = next++; i < candidates.size(); i = next++) {
        modules[i] = [&]() -> Result<ir::Module> {
          return engine::compile(TRY(candidates[i].module(shape)), options);
        }();
      }
    });
  }
  workers.clear();
  return modules;
}

}  // namespace

Result<Measurement> run_benchmark(const Card& card, std::span<const Candidate> candidates,
                                  Shape shape, const TimingOptions& timing) {
  Measurement measurement;
  std::vector<Implementation> implementations;
  ir::DType dtype;
  const std::vector modules = compile_all(
      candidates, shape, {.arch = card.device.info().own_arch(), .assemble = card.takes_cubins});
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    const Candidate& candidate = candidates[i];
    Result<Loaded> loaded =
        modules[i] ? load(card, candidate, *modules[i], shape) : modules[i].error();
    if (!loaded && measurement.skipped.size() + 1 == candidates.size())
      return std::move(loaded).error();
    if (!loaded) {
      measurement.skipped.push_back(
          fmt::format("{}: {}", candidate.text(), loaded.error().message));
      continue;
    }
    if (dtype && dtype != loaded->dtype)
      return error(Code::Argument, "a sweep cannot change the dtype");
    dtype = loaded->dtype;
    implementations.push_back(std::move(loaded->implementation));
  }

  RotatingBuffers buffers = TRY(RotatingBuffers::make(card, TRY(Problem::make(shape, dtype))));
  std::vector<Implementation> all = TRY(card.baselines(shape, dtype));
  const std::size_t baselines = all.size();
  if (baselines == 0)
    return error(Code::Unsupported, "the baseline has no algorithm for {}", shape.text());
  all.insert(all.end(), implementations.begin(), implementations.end());
  std::optional<Array> checked;
  for (const Implementation& implementation : all) {
    if (Result<> right = check(buffers, implementation, checked); !right)
      return std::move(right).error().note("from " + implementation.name);
  }

  measurement.timings = TRY(run_trials(buffers, all, timing));
  const auto fastest = [&](std::span<const Implementation> side) {
    return *std::ranges::min_element(side, {}, [&](const Implementation& implementation) {
      return std::ranges::find(measurement.timings, implementation.name, &Timing::name);
    });
  };
  const Implementation theirs = fastest(std::span(all).first(baselines));
  const Implementation ours = fastest(implementations);
  measurement.kernel = ours.name;
  measurement.baseline = theirs.name;

  TRY(buffers.sample(ours.gemm, timing.warm_up_seconds));
  TRY(buffers.sample(theirs.gemm, timing.warm_up_seconds));
  for (int number = 0; number < timing.rounds; ++number) {
    // The card is warmer for the second side, so the order alternates.
    Round& round = measurement.rounds.emplace_back();
    for (const bool is_ours : {number % 2 == 0, number % 2 != 0})
      (is_ours ? round.ours : round.theirs) =
          TRY(buffers.sample((is_ours ? ours : theirs).gemm, timing.sample_seconds));
  }
  return measurement;
}

}  // namespace flatir::bench
