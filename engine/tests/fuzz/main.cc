// flatir_fuzz host|kernel PROGRAMS [FIRST_SEED]

#include <flatir/engine/tests/fuzz/campaign.h>

#include <cstdlib>

int main(int argc, char** argv) {
  using namespace flatir::fuzz;
  const std::string_view form = argc > 2 ? argv[1] : "";
  if (form != "host" && form != "kernel") {
    fmt::print(stderr, "usage: flatir_fuzz host|kernel PROGRAMS [FIRST_SEED]\n");
    return 2;
  }
  const Report report = run({.form = form == "host" ? Form::HostLoop : Form::Kernel,
                             .first_seed = argc > 3 ? std::strtoull(argv[3], nullptr, 10) : 0,
                             .programs = std::atoi(argv[2])});
  fmt::print("{} programs agreed, and {} were discarded\n{}", report.compared, report.discarded,
             report.failure.value_or(""));
  return report.failure ? 1 : 0;
}
