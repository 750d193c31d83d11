#include "race.h"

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

/// Copies of one problem, so many that the L2 cache has lost each before its turn comes again.
class Track {
 public:
  static Result<Track> lay(const Card& card, Problem problem) {
    Track track(card, std::move(problem));
    const Array poison = TRY(track.problem_.poisoned_result());
    const std::array arrays{&std::as_const(track.problem_.a), &std::as_const(track.problem_.b),
                            &poison};
    std::int64_t bytes = 0;
    for (const Array* array : arrays) bytes += std::ssize(array->bytes());
    while (std::ssize(track.copies_) < std::min(2 * card.l2_bytes / bytes + 2, kMaxCopies)) {
      for (const Array* array : arrays) {
        track.memory_.push_back(TRY(Allocation::make(*card.driver, array->bytes().size())));
        TRY(track.upload(track.memory_.back().address, *array));
      }
      const auto last = std::span(track.memory_).last(3);
      track.copies_.push_back({last[0].address, last[1].address, last[2].address});
    }
    return track;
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

  /// The seconds for one product, as the mean of enough to fill `seconds`.
  Result<double> lap(const Gemm& gemm, double seconds) {
    const double estimate = TRY(mean(gemm, 1));
    return mean(gemm, static_cast<int>(std::clamp(std::ceil(seconds / estimate), 1.0, 1e6)));
  }

 private:
  Track(const Card& card, Problem problem) : card_(card), problem_(std::move(problem)) {}

  [[nodiscard]] Result<> upload(CUdeviceptr address, const Array& array) const {
    return call<&Driver::copy_to_device>(*card_.driver, "copy to the card", address,
                                         array.bytes().data(), array.bytes().size());
  }

  Result<double> mean(const Gemm& gemm, int calls) {
    const auto queue = [&]() -> Result<> {
      for (int i = 0; i < calls; ++i) TRY(gemm(copies_[turn_++ % copies_.size()]));
      return {};
    };
    return TRY(card_.time(queue)) / calls;
  }

  const Card& card_;
  Problem problem_;
  std::vector<Allocation> memory_;
  std::vector<Buffers> copies_;
  std::size_t turn_ = 0;
};

struct Loaded {
  Candidate candidate;
  ir::DType dtype;
};

Result<Loaded> load(const Card& card, const Entrant& entrant, const ir::Module& compiled,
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
  return Loaded{{entrant.text(), gemm}, dtype};
}

/// Every candidate must agree with the sample, and with `checked`, which the first of all sets.
Result<> check(const Track& track, const Candidate& candidate, std::optional<Array>& checked) {
  Array result = TRY(track.result_of(candidate.gemm));
  if (checked && std::ranges::equal(result.bytes(), checked->bytes())) return {};
  TRY(track.problem().check_sample(result));
  if (checked) return track.problem().check_against(result, *checked);
  checked = std::move(result);
  return {};
}

/// A card at its power limit swings its clock by a tenth, so the candidates take many turns, in no
/// fixed order. The fastest comes first.
Result<std::vector<Placing>> run_heats(Track& track, std::span<const Candidate> candidates,
                                       const Rules& rules) {
  std::vector<Placing> placings;
  std::vector<std::size_t> order;
  for (const Candidate& candidate : candidates) {
    order.push_back(placings.size());
    placings.push_back({candidate.name, 0});
  }
  std::mt19937 random;
  TRY(track.lap(candidates[0].gemm, rules.warm_up_seconds));
  for (int heat = 0; heat < rules.heats; ++heat) {
    std::ranges::shuffle(order, random);
    for (const std::size_t i : order)
      placings[i].seconds += TRY(track.lap(candidates[i].gemm, rules.lap_seconds)) / rules.heats;
  }
  std::ranges::sort(placings, {}, &Placing::seconds);
  return placings;
}

/// A sweep spends most of its time compiling, so each core takes entrants until none is left.
std::vector<Result<ir::Module>> compile_all(std::span<const Entrant> entrants, Shape shape,
                                            const engine::CompileOptions& options) {
  std::vector<Result<ir::Module>> modules(entrants.size(), error(Code::Internal, "not compiled"));
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> workers(std::max(std::thread::hardware_concurrency(), 1U));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t i = next++; i < entrants.size(); i = next++) {
        modules[i] = [&]() -> Result<ir::Module> {
          return engine::compile(TRY(entrants[i].module(shape)), options);
        }();
      }
    });
  }
  workers.clear();
  return modules;
}

}  // namespace

Result<Standing> race(const Card& card, std::span<const Entrant> entrants, Shape shape,
                      const Rules& rules) {
  Standing standing;
  std::vector<Candidate> candidates;
  ir::DType dtype;
  const std::vector modules = compile_all(
      entrants, shape, {.arch = card.device.info().own_arch(), .assemble = card.takes_cubins});
  for (std::size_t i = 0; i < entrants.size(); ++i) {
    const Entrant& entrant = entrants[i];
    Result<Loaded> loaded =
        modules[i] ? load(card, entrant, *modules[i], shape) : modules[i].error();
    if (!loaded && standing.skipped.size() + 1 == entrants.size()) return std::move(loaded).error();
    if (!loaded) {
      standing.skipped.push_back(fmt::format("{}: {}", entrant.text(), loaded.error().message));
      continue;
    }
    if (dtype && dtype != loaded->dtype)
      return error(Code::Argument, "a sweep cannot change the dtype");
    dtype = loaded->dtype;
    candidates.push_back(std::move(loaded->candidate));
  }

  Track track = TRY(Track::lay(card, TRY(Problem::make(shape, dtype))));
  std::vector<Candidate> field = TRY(card.rivals(shape, dtype));
  const std::size_t rivals = field.size();
  if (rivals == 0) return error(Code::Unsupported, "the rival cannot do {}", shape.text());
  field.insert(field.end(), candidates.begin(), candidates.end());
  std::optional<Array> checked;
  for (const Candidate& candidate : field) {
    if (Result<> right = check(track, candidate, checked); !right)
      return std::move(right).error().note("from " + candidate.name);
  }

  standing.placings = TRY(run_heats(track, field, rules));
  const auto fastest = [&](std::span<const Candidate> side) {
    return *std::ranges::min_element(side, {}, [&](const Candidate& candidate) {
      return std::ranges::find(standing.placings, candidate.name, &Placing::name);
    });
  };
  const Candidate theirs = fastest(std::span(field).first(rivals));
  const Candidate ours = fastest(candidates);
  standing.winner = ours.name;
  standing.rival = theirs.name;

  TRY(track.lap(ours.gemm, rules.warm_up_seconds));
  TRY(track.lap(theirs.gemm, rules.warm_up_seconds));
  for (int number = 0; number < rules.rounds; ++number) {
    // Whoever goes second finds the card warmer, so they take turns at that.
    Round& round = standing.rounds.emplace_back();
    for (const bool is_ours : {number % 2 == 0, number % 2 != 0})
      (is_ours ? round.ours : round.theirs) =
          TRY(track.lap((is_ours ? ours : theirs).gemm, rules.lap_seconds));
  }
  return standing;
}

}  // namespace flatir::bench
