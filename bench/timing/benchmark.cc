#include "benchmark.h"

#include <flatir/engine/compile.h>
#include <flatir/runtime/driver/calls.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace flatir::bench {

using runtime::Array;
using runtime::call;

namespace {

/// Bounds the allocations for a tiny problem.
constexpr std::int64_t kMaxCopies = 512;
/// A graph is made long enough that its own launch does not count, as far as this many calls go.
constexpr int kGraphsInSample = 8;
constexpr double kMaxCallsInGraph = 1024;

/// Copies of one call's tensors, enough that each has left the L2 cache before it is used again.
class RotatingBuffers {
 public:
  static Result<RotatingBuffers> make(const Card& card, const Workload& workload) {
    RotatingBuffers buffers(card, workload);
    const std::int64_t bytes = std::max<std::int64_t>(workload.bytes(), 1);
    buffers.copies_.resize(std::min((2 * card.l2_bytes / bytes) + 2, kMaxCopies));
    for (Buffers& copy : buffers.copies_) {
      for (const Array* array : workload.arrays) {
        copy.push_back(0);
        if (array == nullptr) continue;
        buffers.memory_.push_back(TRY(Allocation::make(*card.driver, array->bytes().size())));
        copy.back() = buffers.memory_.back().address;
        TRY(buffers.upload(copy.back(), *array));
      }
    }
    return buffers;
  }

  [[nodiscard]] std::span<const Buffers> copies() const { return copies_; }

  /// What some work leaves in the first copy of the result.
  [[nodiscard]] Result<Array> result_of(const Queue& work) const {
    const Driver& driver = *card_.driver;
    const std::size_t position = workload_.result.value();
    Array result = TRY(workload_.arrays[position]->clone());
    TRY(upload(copies_[0][position], result));
    TRY(work());
    TRY(call<&Driver::stream_synchronize>(driver, "finish the kernel", card_.stream));
    TRY(call<&Driver::copy_to_host>(driver, "fetch the result", result.bytes().data(),
                                    copies_[0][position], result.bytes().size()));
    return result;
  }

 private:
  RotatingBuffers(const Card& card, const Workload& workload) : card_(card), workload_(workload) {}

  [[nodiscard]] Result<> upload(CUdeviceptr address, const Array& array) const {
    return call<&Driver::copy_to_device>(*card_.driver, "copy to the card", address,
                                         array.bytes().data(), array.bytes().size());
  }

  const Card& card_;
  const Workload& workload_;
  std::vector<Allocation> memory_;
  std::vector<Buffers> copies_;
};

/// Calls of one implementation that go round all the copies, perhaps several times.
struct Burst {
  Queue queue;
  double calls = 0;
  /// Roughly, for all of them.
  double seconds = 0;

  /// The mean time of one call, over as many bursts as fill `duration`.
  [[nodiscard]] Result<double> sample(const Card& card, double duration) const {
    const double repeats = std::clamp(std::ceil(duration / seconds), 1.0, 1e6);
    const Queue all = [&]() -> Result<> {
      for (int i = 0; i < static_cast<int>(repeats); ++i) TRY(queue());
      return {};
    };
    return TRY(card.time(all)) / (repeats * calls);
  }
};

/// The two ways to time an implementation.
struct Bursts {
  Burst launched;
  Burst in_graph;

  static Result<Bursts> of(const Card& card, const RotatingBuffers& buffers,
                           const Implementation& implementation, double sample_seconds) {
    Burst once{[&]() -> Result<> {
                 for (const Buffers& copy : buffers.copies()) TRY(implementation.call(copy));
                 return {};
               },
               static_cast<double>(buffers.copies().size())};
    once.seconds = TRY(card.time(once.queue));
    const double repeats = std::ceil(
        std::min(sample_seconds / kGraphsInSample / once.seconds, kMaxCallsInGraph / once.calls));
    const Queue all = [once, repeats]() -> Result<> {
      for (int i = 0; i < static_cast<int>(repeats); ++i) TRY(once.queue());
      return {};
    };
    Burst graph{TRY(card.record(all)), repeats * once.calls};
    // A graph's first launch also uploads it.
    for (int i = 0; i < 2; ++i) graph.seconds = TRY(card.time(graph.queue));
    return Bursts{once, graph};
  }
};

Result<Implementation> load(const Card& card, const Candidate& candidate,
                            const ir::Module& compiled, const Workload& workload) {
  const ir::Function function = TRY(engine::entry_function(compiled, ""));
  const auto kind = card.takes_cubins ? ir::Image::Kind::Cubin : ir::Image::Kind::Ptx;
  const auto executable =
      TRY(runtime::Executable::load(compiled, card.device, TRY(engine::image_of(compiled, kind))));
  const auto launch = [executable, stream = card.stream, arguments = workload.arguments,
                       symbol = std::string(function.global_symbol().value_or(""))](
                          const Buffers& buffers) mutable -> Result<> {
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      auto* tensor = std::get_if<DLTensor>(&arguments[i]);
      if (tensor == nullptr) continue;
      tensor->data = reinterpret_cast<void*>(buffers[i]);
      tensor->device = {kDLCUDA, 0};
    }
    TRY(executable.call(symbol, arguments, {.stream = stream}));
    return {};
  };
  return Implementation{candidate.text(), launch};
}

struct Compiled {
  const Candidate* candidate;
  ir::Module module;
};

/// Those that compile for the card. It is an error if none does.
Result<std::vector<Compiled>> compile_all(const Card& card, std::span<const Candidate> candidates,
                                          const Values& shape, std::vector<std::string>& remarks) {
  std::vector<Result<ir::Module>> modules;
  for (const Candidate& candidate : candidates) modules.push_back(candidate.module(shape));
  const engine::CompileOptions options{.arch = card.device.info().own_arch(),
                                       .assemble = card.takes_cubins};
  in_parallel(modules.size(), [&](std::size_t i) {
    if (modules[i]) modules[i] = engine::compile(*modules[i], options);
  });
  std::vector<Compiled> compiled;
  for (std::size_t i = 0; i < modules.size(); ++i) {
    if (modules[i]) {
      compiled.push_back({&candidates[i], *modules[i]});
    } else {
      remarks.push_back(
          fmt::format("skipped {}: {}", candidates[i].text(), modules[i].error().message));
    }
  }
  if (compiled.empty()) return modules.back().error();
  return compiled;
}

/// Compares some elements with float64, and all with `checked`. The first call sets `checked`.
Result<> check(const RotatingBuffers& buffers, const Workload& workload, const Queue& work,
               std::optional<Array>& checked) {
  Array result = TRY(buffers.result_of(work));
  if (checked && std::ranges::equal(result.bytes(), checked->bytes())) return {};
  TRY(workload.check_sample(result));
  if (checked) return workload.check_against(result, *checked);
  checked = std::move(result);
  return {};
}

/// A card at its power limit varies its clock by a tenth, so there are several trials, each in a
/// shuffled order. Gives the mean of each.
Result<std::vector<double>> run_trials(const Card& card, std::span<const Bursts> all,
                                       const TimingOptions& timing) {
  std::vector<double> seconds(all.size());
  std::vector<std::size_t> order(all.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random;
  TRY(all[0].in_graph.sample(card, timing.warm_up_seconds));
  for (int trial = 0; trial < timing.trials; ++trial) {
    std::ranges::shuffle(order, random);
    for (const std::size_t i : order)
      seconds[i] += TRY(all[i].in_graph.sample(card, timing.sample_seconds)) / timing.trials;
  }
  return seconds;
}

/// `theirs` may be null, and `otherwise` is then its time.
Result<std::vector<Round>> run_rounds(const Card& card, const Burst& ours, const Burst* theirs,
                                      double otherwise, const TimingOptions& timing) {
  TRY(ours.sample(card, timing.warm_up_seconds));
  if (theirs != nullptr) TRY(theirs->sample(card, timing.warm_up_seconds));
  std::vector<Round> rounds(timing.rounds, {0, otherwise});
  for (int number = 0; number < timing.rounds; ++number) {
    // The card is warmer for the second side, so the order alternates.
    for (const bool is_ours : {number % 2 == 0, number % 2 != 0}) {
      if (is_ours) {
        rounds[number].ours = TRY(ours.sample(card, timing.sample_seconds));
      } else if (theirs != nullptr) {
        rounds[number].theirs = TRY(theirs->sample(card, timing.sample_seconds));
      }
    }
  }
  return rounds;
}

}  // namespace

Result<Measurement> run_benchmark(const Card& card, Task task,
                                  std::span<const Candidate> candidates, const Values& shape,
                                  const TimingOptions& timing) {
  Measurement measurement;
  std::vector<std::string>& remarks = measurement.remarks;
  const std::vector<Compiled> compiled = TRY(compile_all(card, candidates, shape, remarks));
  const ir::Function function = TRY(engine::entry_function(compiled[0].module, ""));
  const Workload workload = TRY(Workload::make(task, function, shape));
  measurement.shape = workload.shape;
  measurement.operations = workload.operations;
  measurement.bytes = workload.bytes();
  if (!workload.result)
    remarks.emplace_back("the result is not checked, since it has no reference");

  std::vector<Implementation> all;
  if (workload.product) {
    const Result<std::vector<Implementation>> offered = card.baselines(*workload.product);
    if (offered) all = *offered;
    if (!offered) remarks.push_back("there is no baseline: " + offered.error().message);
  }
  const auto baselines = std::ssize(all);
  for (const auto& [candidate, module] : compiled)
    all.push_back(TRY(load(card, *candidate, module, workload)));

  const RotatingBuffers buffers = TRY(RotatingBuffers::make(card, workload));
  std::vector<Bursts> bursts;
  std::optional<Array> checked;
  const auto prepare = [&](const Implementation& implementation) -> Result<> {
    // The first call may load code, which is not to be timed.
    TRY(implementation.call(buffers.copies()[0]));
    bursts.push_back(TRY(Bursts::of(card, buffers, implementation, timing.sample_seconds)));
    // What is checked is the very graph that will be timed.
    if (workload.result) TRY(check(buffers, workload, bursts.back().in_graph.queue, checked));
    return {};
  };
  for (const Implementation& implementation : all) {
    if (Result<> ready = prepare(implementation); !ready)
      return std::move(ready).error().note("from " + implementation.name);
  }

  const std::vector<double> seconds = TRY(run_trials(card, bursts, timing));
  for (std::size_t i = 0; i < all.size(); ++i)
    measurement.timings.push_back({all[i].name, seconds[i]});
  std::ranges::stable_sort(measurement.timings, {}, &Timing::seconds);
  const auto first = seconds.begin();
  const auto ours = std::min_element(first + baselines, seconds.end()) - first;
  const auto theirs = std::min_element(first, first + baselines) - first;
  measurement.kernel = *compiled[ours - baselines].candidate;
  if (baselines != 0) measurement.baseline = all[theirs].name;

  const double copying = static_cast<double>(measurement.bytes) / card.copy_rate;
  const auto compare = [&](Burst Bursts::* way) {
    return run_rounds(card, bursts[ours].*way, baselines != 0 ? &(bursts[theirs].*way) : nullptr,
                      copying, timing);
  };
  measurement.rounds = TRY(compare(&Bursts::in_graph));
  measurement.launched_rounds = TRY(compare(&Bursts::launched));
  return measurement;
}

}  // namespace flatir::bench
