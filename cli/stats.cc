#include <flatir/cli/stats.h>

namespace flatir::cli {

std::string stats_table(std::span<const engine::LineStats> stats,
                        const std::function<std::string(const Location&)>& source) {
  const auto row = [](const auto& line, const auto&... cells) {
    return fmt::format("{:>5} {:>12} {:>10} {:>10} {:>9} {:>9} {:>7}  {}\n", line, cells...);
  };
  const auto counted = [&](const auto& line, const sim::Counts& counts, std::string_view last) {
    return row(line, counts.instructions, counts.global_read_bytes, counts.global_written_bytes,
               counts.global_sectors, counts.bank_conflicts, counts.tensor_core_instructions, last);
  };
  std::string text =
      row("line", "instructions", "read B", "written B", "sectors", "conflicts", "mma", "source");
  sim::Counts total;
  for (const auto& [location, counts] : stats) {
    text +=
        counted(location.span ? std::to_string(location.span.line) : "?", counts, source(location));
    total += counts;
  }
  return text + counted("all", total, "counted on the simulator; no measure of time");
}

}  // namespace flatir::cli
