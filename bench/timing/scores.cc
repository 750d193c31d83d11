#include "scores.h"

#include <flatir/ir/print/text.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace flatir::bench {
namespace {

struct Counter {
  const char* name;
  double Score::* member;
  /// Whether every saved run has it.
  bool is_required = false;
};

constexpr auto kCounters = std::to_array<Counter>({
    {"tflops", &Score::tflops, true},
    {"cublas_tflops", &Score::baseline_tflops, true},
    {"ratio", &Score::ratio, true},
    {"lowest_ratio", &Score::lowest_ratio, true},
    {"highest_ratio", &Score::highest_ratio, true},
    {"against_copy", &Score::against_copy},
    {"microseconds", &Score::microseconds},
    {"gigabytes_per_second", &Score::gigabytes_per_second},
    {"launched_microseconds", &Score::launched_microseconds},
    {"launched_ratio", &Score::launched_ratio},
});

template <class Measure>
std::vector<double> sorted(std::span<const Round> rounds, Measure measure) {
  std::vector<double> values(rounds.size());
  std::ranges::transform(rounds, values.begin(), measure);
  std::ranges::sort(values);
  return values;
}

double ratio_of(Round round) { return round.theirs / round.ours; }

/// "geometric mean of the ratios: ...", for each kind of baseline that the run has.
std::vector<std::string> summaries(std::span<const Score> scores) {
  std::vector<std::string> lines;
  for (const bool to_copy : {false, true}) {
    double sum = 0;
    double lowest = HUGE_VAL;
    int count = 0;
    for (const Score& score : scores) {
      if ((score.against_copy != 0) != to_copy) continue;
      sum += std::log(score.ratio);
      lowest = std::min(lowest, score.ratio);
      ++count;
    }
    if (count == 0) continue;
    lines.push_back(fmt::format("geometric mean of the ratios to {}: {:.3f}, and the lowest {:.3f}",
                                to_copy ? "the copy rate" : "cuBLASLt", std::exp(sum / count),
                                lowest));
  }
  return lines;
}

}  // namespace

Score Score::of(const Measurement& measurement) {
  const std::size_t middle = measurement.rounds.size() / 2;
  const double ours = sorted(measurement.rounds, &Round::ours)[middle];
  const double theirs = sorted(measurement.rounds, &Round::theirs)[middle];
  const std::vector<double> ratios = sorted(measurement.rounds, ratio_of);
  const double trillions = measurement.operations / 1e12;
  const bool has_baseline = !measurement.baseline.empty();
  return {.shape = measurement.shape,
          .kernel = measurement.kernel.text(),
          .against_copy = has_baseline ? 0.0 : 1.0,
          .microseconds = ours * 1e6,
          .tflops = trillions / ours,
          .baseline_tflops = has_baseline ? trillions / theirs : 0,
          .gigabytes_per_second = static_cast<double>(measurement.bytes) / 1e9 / ours,
          .ratio = ratios[middle],
          .lowest_ratio = ratios.front(),
          .highest_ratio = ratios.back(),
          .launched_microseconds = sorted(measurement.launched_rounds, &Round::ours)[middle] * 1e6,
          .launched_ratio = sorted(measurement.launched_rounds, ratio_of)[middle]};
}

std::map<std::string, double> Score::counters() const {
  std::map<std::string, double> named;
  for (const Counter& counter : kCounters) named[counter.name] = this->*counter.member;
  return named;
}

Result<Scores> Scores::parse(std::string_view json) try {
  const auto run = nlohmann::json::parse(json);
  Scores saved{run.at("context").at("card")};
  for (const auto& row : run.at("benchmarks")) {
    if (row.value("error_occurred", false) || row.value("run_type", "") == "aggregate") continue;
    const std::string name = row.at("name");
    Score& score = saved.scores.emplace_back(
        Score{name.substr(0, name.rfind("/iterations:")), row.value("label", "")});
    for (const auto& [counter, member, is_required] : kCounters)
      score.*member = is_required ? row.at(counter).get<double>() : row.value(counter, 0.0);
    if (score.ratio <= 0 ||
        (score.against_copy != 0 ? score.gigabytes_per_second : score.tflops) <= 0)
      return error(Code::DamagedFile, "the saved run has no positive rate for {}", score.shape);
  }
  if (saved.scores.empty()) return error(Code::DamagedFile, "the saved run has no results");
  return saved;
} catch (const nlohmann::json::exception& problem) {
  return error(Code::DamagedFile, "this is not the JSON of a benchmark's run").note(problem.what());
}

std::string Scores::json(const std::map<std::string, std::string>& facts) const {
  nlohmann::json run{{"context", facts}, {"benchmarks", nlohmann::json::array()}};
  run["context"]["card"] = card;
  for (const Score& score : scores) {
    nlohmann::json& row = run["benchmarks"].emplace_back(score.counters());
    row["name"] = score.shape;
    row["label"] = score.kernel;
  }
  return run.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

std::string Scores::table() const {
  constexpr std::string_view kRow =
      "{:>{}} {:>9} {:>8} {:>8} {:>7} {:>6}  {:<14} {:>9} {:>6}  {}\n";
  const auto figure = [](double value, int digits) {
    return value == 0 ? "-" : fmt::format("{:.{}f}", value, digits);
  };
  std::size_t width = 5;
  for (const Score& score : scores) width = std::max(width, score.shape.size());
  std::string text = fmt::format(kRow, "shape", width, "us", "TFLOP/s", "cuBLASLt", "GB/s", "ratio",
                                 "its rounds", "launched", "ratio", "kernel");
  for (const Score& score : scores) {
    text += fmt::format(kRow, score.shape, width, figure(score.microseconds, 2),
                        figure(score.tflops, 1), figure(score.baseline_tflops, 1),
                        figure(score.gigabytes_per_second, 0), figure(score.ratio, 3),
                        fmt::format("{:.3f} to {:.3f}", score.lowest_ratio, score.highest_ratio),
                        figure(score.launched_microseconds, 2), figure(score.launched_ratio, 3),
                        score.kernel);
  }
  for (const std::string& line : summaries(scores)) text += fmt::format("{}, on {}\n", line, card);
  return text;
}

std::string Scores::svg() const {
  constexpr int kLeft = 210;
  constexpr int kTop = 64;
  constexpr int kRow = 36;
  constexpr double kLongest = 480;
  constexpr std::array kColours{"#1f6fb4", "#b0b0b0"};
  // Without cuBLASLt, the bars show bytes, beside those of a copy.
  const bool in_bytes = std::ranges::count(scores, 0, &Score::against_copy) == 0;
  const auto bars = [&](const Score& score) {
    return in_bytes
               ? std::array{score.gigabytes_per_second, score.gigabytes_per_second / score.ratio}
               : std::array{score.tflops, score.baseline_tflops};
  };
  double most = 0;
  for (const Score& score : scores) most = std::max(most, std::ranges::max(bars(score)));

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="840" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">{} on {}</text>
<text x="12" y="44"><tspan fill="{}">&#9632;</tspan> flatir <tspan fill="{}">&#9632;</tspan> {}; {}</text>
)",
      kTop + (kRow * scores.size()) + 8, in_bytes ? "GB/s" : "TFLOP/s",
      ir::script::escape_markup(card), kColours[0], kColours[1], in_bytes ? "a copy" : "cuBLASLt",
      summaries(scores).front());
  int y = kTop;
  for (const Score& score : scores) {
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kLeft - 8, y + 18,
                       ir::script::escape_markup(score.shape));
    for (const int side : {0, 1}) {
      const double rate = bars(score)[side];
      const double length = rate / most * kLongest;
      svg += fmt::format(
          R"(<rect x="{}" y="{}" width="{:.1f}" height="13" fill="{}"/><text x="{:.1f}" y="{}">{:.1f}{}</text>)",
          kLeft, y + (14 * side), length, kColours[side], kLeft + length + 5, y + (14 * side) + 11,
          rate, side == 0 ? fmt::format(" ({:.2f}&#215;)", score.ratio) : "");
    }
    svg += '\n';
    y += kRow;
  }
  return svg + "</svg>\n";
}

Result<> Scores::check_against(const Scores& saved, double tolerance) const {
  if (card != saved.card)
    return error(Code::Case, "the saved run is from {}, and this one from {}", saved.card, card);
  Diagnostic slower = error(Code::Case, "this run is slower than the saved one");
  bool compared = false;
  for (const Score& score : scores) {
    const auto before = std::ranges::find(saved.scores, score.shape, &Score::shape);
    if (before == saved.scores.end()) continue;
    compared = true;
    if (score.against_copy != before->against_copy) {
      return error(Code::Case, "only one of the two runs has cuBLASLt beside {}", score.shape);
    }
    const auto like = [](const Score& own, const Score& other) {
      return own.is_from_graphs() && !other.is_from_graphs() ? own.launched_ratio : own.ratio;
    };
    const double now = like(score, *before);
    const double then = like(*before, score);
    if (now >= then * (1 - tolerance)) continue;
    slower.notes.push_back(
        fmt::format("{}: the ratio fell from {:.3f} to {:.3f}", score.shape, then, now));
  }
  if (!compared) return error(Code::Case, "the saved run has none of these shapes");
  return slower.notes.empty() ? Result<>() : slower;
}

}  // namespace flatir::bench
