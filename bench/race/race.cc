#include "race.h"

#include <flatir/engine/compile.h>
#include <flatir/runtime/driver_calls.h>
#include <flatir/runtime/executable.h>

#include <algorithm>
#include <cmath>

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

Result<Loaded> load(const Card& card, const Entrant& entrant, Shape shape) {
  const ir::Module module = TRY(entrant.module(shape));
  const ir::Function function = TRY(gemm_of(module));
  const ir::DType dtype = function.params()[0].tensor_type().dtype();
  engine::CompileOptions options{.assemble = card.takes_cubins};
  for (const ir::Arch arch : ir::kArchs) {
    if (card.device.info().runs(arch)) options.arch = arch;
  }
  const ir::Module compiled = TRY(engine::compile(module, options));
  const auto executable = TRY(runtime::Executable::load(
      compiled, card.device,
      TRY(engine::image_of(compiled,
                           options.assemble ? ir::Image::Kind::Cubin : ir::Image::Kind::Ptx))));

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
Result<Candidate> fastest(Track& track, std::span<const Candidate> candidates,
                          std::optional<Array>& checked, const Rules& rules) {
  const Candidate* best = nullptr;
  double least = HUGE_VAL;
  for (const Candidate& candidate : candidates) {
    const auto trial = [&]() -> Result<double> {
      Array result = TRY(track.result_of(candidate.gemm));
      TRY(track.problem().check_sample(result));
      if (checked) TRY(track.problem().check_against(result, *checked));
      if (!checked) checked = std::move(result);
      return track.lap(candidate.gemm, rules.round_seconds);
    };
    Result<double> seconds = trial();
    if (!seconds) return std::move(seconds).error().note("from " + candidate.name);
    if (*seconds < least) std::tie(best, least) = std::pair(&candidate, *seconds);
  }
  if (best == nullptr)
    return error(Code::Unsupported, "the rival cannot do {}", track.problem().shape.text());
  return *best;
}

}  // namespace

Result<Standing> race(const Card& card, std::span<const Entrant> entrants, Shape shape,
                      const Rules& rules) {
  Standing standing;
  std::vector<Candidate> candidates;
  ir::DType dtype;
  for (const Entrant& entrant : entrants) {
    Result<Loaded> loaded = load(card, entrant, shape);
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
  std::optional<Array> checked;
  const Candidate theirs = TRY(fastest(track, TRY(card.rivals(shape, dtype)), checked, rules));
  const Candidate ours = TRY(fastest(track, candidates, checked, rules));
  standing.winner = ours.name;
  standing.rival = theirs.name;

  TRY(track.lap(ours.gemm, rules.warm_up_seconds));
  TRY(track.lap(theirs.gemm, rules.warm_up_seconds));
  for (int number = 0; number < rules.rounds; ++number) {
    // Whoever goes second finds the card warmer, so they take turns at that.
    Round& round = standing.rounds.emplace_back();
    for (const bool is_ours : {number % 2 == 0, number % 2 != 0})
      (is_ours ? round.ours : round.theirs) =
          TRY(track.lap((is_ours ? ours : theirs).gemm, rules.round_seconds));
  }
  return standing;
}

}  // namespace flatir::bench
