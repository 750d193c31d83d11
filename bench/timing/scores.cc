#include "scores.h"

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

namespace flatir::bench {
namespace {

constexpr auto kCounters = std::to_array<std::pair<const char*, double Score::*>>({
    {"tflops", &Score::tflops},
    {"cublas_tflops", &Score::baseline_tflops},
    {"ratio", &Score::ratio},
    {"lowest_ratio", &Score::lowest_ratio},
    {"highest_ratio", &Score::highest_ratio},
});

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text)
    safe += letter == '<' ? "&lt;" : letter == '&' ? "&amp;" : std::string(1, letter);
  return safe;
}

}  // namespace

Score Score::of(Shape shape, const Measurement& measurement) {
  const auto sorted = [&](auto measure) {
    std::vector<double> values(measurement.rounds.size());
    std::ranges::transform(measurement.rounds, values.begin(), measure);
    std::ranges::sort(values);
    return values;
  };
  const std::size_t middle = measurement.rounds.size() / 2;
  const double ours = sorted(&Round::ours)[middle];
  const double theirs = sorted(&Round::theirs)[middle];
  const std::vector<double> ratios = sorted([](Round round) { return round.theirs / round.ours; });
  const double trillions = shape.operations() / 1e12;
  return {shape.text(),       measurement.kernel, ours,           trillions / ours,
          trillions / theirs, ratios[middle],     ratios.front(), ratios.back()};
}

std::map<std::string, double> Score::counters() const {
  std::map<std::string, double> named;
  for (const auto& [name, member] : kCounters) named[name] = this->*member;
  return named;
}

Result<Scores> Scores::parse(std::string_view json) try {
  const auto run = nlohmann::json::parse(json);
  Scores saved{run.at("context").at("card")};
  for (const auto& row : run.at("benchmarks")) {
    if (row.value("error_occurred", false) || row.value("run_type", "") == "aggregate") continue;
    const std::string name = row.at("name");
    Score& score =
        saved.scores.emplace_back(Score{name.substr(0, name.find('/')), row.value("label", "")});
    for (const auto& [counter, member] : kCounters) score.*member = row.at(counter);
  }
  if (saved.scores.empty()) return error(Code::DamagedFile, "the saved run has no results");
  return saved;
} catch (const nlohmann::json::exception& problem) {
  return error(Code::DamagedFile, "this is not the JSON of a GEMM run").note(problem.what());
}

double Scores::geometric_mean() const {
  double sum = 0;
  for (const Score& score : scores) sum += std::log(score.ratio);
  return std::exp(sum / static_cast<double>(scores.size()));
}

std::string Scores::table() const {
  std::string text = fmt::format("{:>18} {:>8} {:>8} {:>6}  {:<14}  {}\n", "M x N x K", "TFLOP/s",
                                 "cuBLAS", "ratio", "its rounds", "kernel");
  for (const Score& score : scores) {
    text += fmt::format("{:>18} {:8.1f} {:8.1f} {:6.3f}  {:.3f} to {:.3f}  {}\n", score.shape,
                        score.tflops, score.baseline_tflops, score.ratio, score.lowest_ratio,
                        score.highest_ratio, score.kernel);
  }
  return text +
         fmt::format("geometric mean of the ratios: {:.3f}, on {}\n", geometric_mean(), card);
}

std::string Scores::svg() const {
  constexpr int kLeft = 150;
  constexpr int kTop = 64;
  constexpr int kRow = 36;
  constexpr double kLongest = 480;
  constexpr std::array kColours{"#1f6fb4", "#b0b0b0"};
  double most = 0;
  for (const Score& score : scores) most = std::max({most, score.tflops, score.baseline_tflops});

  std::string svg = fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="24" font-size="15" font-weight="bold">TFLOP/s on {}</text>
<text x="12" y="44"><tspan fill="{}">&#9632;</tspan> flatir <tspan fill="{}">&#9632;</tspan> cuBLASLt; geometric mean of the ratios {:.2f}</text>
)",
      kTop + (kRow * scores.size()) + 8, escaped(card), kColours[0], kColours[1], geometric_mean());
  int y = kTop;
  for (const Score& score : scores) {
    svg += fmt::format(R"(<text x="{}" y="{}" text-anchor="end">{}</text>)", kLeft - 8, y + 18,
                       escaped(score.shape));
    for (const int side : {0, 1}) {
      const double tflops = side == 0 ? score.tflops : score.baseline_tflops;
      const double length = tflops / most * kLongest;
      svg += fmt::format(
          R"(<rect x="{}" y="{}" width="{:.1f}" height="13" fill="{}"/><text x="{:.1f}" y="{}">{:.1f}{}</text>)",
          kLeft, y + (14 * side), length, kColours[side], kLeft + length + 5, y + (14 * side) + 11,
          tflops, side == 0 ? fmt::format(" ({:.2f}&#215;)", score.ratio) : "");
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
    if (score.ratio >= before->ratio * (1 - tolerance)) continue;
    slower.notes.push_back(fmt::format("{}: the ratio fell from {:.3f} to {:.3f}", score.shape,
                                       before->ratio, score.ratio));
  }
  if (!compared) return error(Code::Case, "the saved run has none of these shapes");
  return slower.notes.empty() ? Result<>() : slower;
}

}  // namespace flatir::bench
