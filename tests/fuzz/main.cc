#include <flatir/tests/fuzz/campaign.h>
#include <flatir/tests/fuzz/tiles/campaign.h>

#include <cstdlib>

namespace {

using namespace flatir;
using namespace flatir::fuzz;

int usage() {
  fmt::print(
      stderr,
      "usage: flatir_fuzz host|kernel PROGRAMS [FIRST_SEED]\n"
      "       flatir_fuzz tiles PROGRAMS [FIRST_SEED] [--shrink ATTEMPTS] [--save FOLDER]\n");
  return 2;
}

int run_tiles(tiles::Campaign campaign, std::span<char*> options) {
  for (; !options.empty(); options = options.subspan(2)) {
    const std::string_view option = options.size() > 1 ? options[0] : "";
    if (option == "--shrink") {
      campaign.shrink_attempts = std::atoi(options[1]);
    } else if (option == "--save") {
      campaign.save_folder = options[1];
    } else {
      return usage();
    }
  }
  const Result<bool> passed = tiles::run(campaign);
  if (!passed) fmt::print(stderr, "{}", render(passed.error()));
  return passed && *passed ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3) return usage();
  const std::string_view form = argv[1];
  const int programs = std::atoi(argv[2]);
  if (programs < 1) return usage();
  const bool has_seed = argc > 3 && argv[3][0] != '-';
  const std::uint64_t seed = has_seed ? std::strtoull(argv[3], nullptr, 10) : 0;
  const std::span options(argv + (has_seed ? 4 : 3), argv + argc);
  if (form == "tiles") return run_tiles({.first_seed = seed, .programs = programs}, options);
  if ((form != "host" && form != "kernel") || !options.empty()) return usage();

  const Report report = run({.form = form == "host" ? Form::HostLoop : Form::Kernel,
                             .first_seed = seed,
                             .programs = programs});
  fmt::print("{} programs agreed, and {} were discarded\n{}", report.compared, report.discarded,
             report.failure.value_or(""));
  return report.failure ? 1 : 0;
}
