#include "survey.h"

#include <flatir/support/file.h>
#include <flatir/support/tests/testing.h>

#include <cstdlib>

#include "mutants.h"
#include "subject.h"

namespace flatir::bench {
namespace {

using namespace testing;

constexpr std::uint64_t kSeeds = 4;

std::string folder() { return source_path("bench/gemm"); }

Subject subject_of(std::string_view name, const Definitions& definitions, const Sizes& sizes) {
  const std::string file = fmt::format("{}.py", name);
  const std::string path = folder() + "/" + file;
  const ir::Module script = must(ir::parse_script(
      must(read_file(path)).view(), {.file = file, .definitions = definitions, .path = path}));
  engine::Inputs inputs;
  for (const auto& [symbol, text] : sizes) inputs.emplace(symbol, must(engine::parse_input(text)));
  for (const ir::Var& parameter : must(engine::entry_function(script, "")).params())
    inputs.emplace(parameter.name(), engine::Integers{-3, 3});
  return must(Subject::make(script, inputs));
}

/// The first finding under any seed, or "". A run without one must give the right result.
std::string first_finding(const Subject& subject, std::string_view ptx,
                          const std::vector<std::byte>& right) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    const Observation seen = must(subject.run(ptx, seed));
    if (!seen.findings.empty()) return to_string(seen.findings.front());
    EXPECT_TRUE(seen.result == right) << "a wrong result and no finding, with seed " << seed;
  }
  return "";
}

}  // namespace

std::string after_fence(int number) {
  return fmt::format(
      "T.ptx.tcgen05.fence.after_thread_sync(){}: without tcgen05.fence::after_thread_sync",
      number > 1 ? fmt::format(" #{}", number) : "");
}

void mutate(std::string_view name, const Definitions& definitions, const Sizes& sizes,
            const std::vector<Redundancy>& redundancies) {
  const Subject subject = subject_of(name, definitions, sizes);
  const std::vector<std::byte> right = must(subject.run(subject.own_ptx(), 0)).result;
  ASSERT_EQ(first_finding(subject, subject.own_ptx(), right), "");

  std::map<std::string, std::string_view> reasons;
  for (const auto& [reason, mutants] : redundancies) {
    for (const std::string& mutant : mutants) reasons.emplace(mutant, reason);
  }
  const std::vector<Mutant> mutants = must(mutants_of(subject.compiled(), folder()));
  const std::size_t listed_count = reasons.size();
  EXPECT_GT(mutants.size(), 2 * listed_count);
  for (const Mutant& mutant : mutants) {
    SCOPED_TRACE(mutant.name);
    const std::string finding = first_finding(subject, mutant.ptx, right);
    if (std::getenv("FLATIR_SHOW_MUTANTS") != nullptr)
      fmt::print("{}\n    {}\n", mutant.name, finding.substr(0, finding.find('\n')));
    if (const auto listed = reasons.extract(mutant.name)) {
      EXPECT_EQ(finding, "") << "It is listed as redundant: " << listed.mapped();
    } else if (finding.empty()) {
      ADD_FAILURE() << "The checker finds nothing, and the mutant is not listed as redundant.";
    }
  }
  fmt::print("{} mutants, of which {} are redundant\n", mutants.size(), listed_count);
  for (const auto& [mutant, reason] : reasons) ADD_FAILURE() << "There is no mutant " << mutant;
}

}  // namespace flatir::bench
