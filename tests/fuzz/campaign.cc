#include <flatir/engine/program.h>
#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>
#include <flatir/tests/fuzz/campaign.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace flatir::fuzz {

using namespace ir;
using runtime::Argument;
using runtime::Array;

namespace {

using Call = std::function<Result<std::vector<Value>>(std::span<const Argument>)>;

/// Every element that the program leaves, with all NaNs alike.
Result<std::vector<Value>> results_of(const Program& program, const Call& call) {
  std::vector<Array> tensors;
  std::vector<Argument> arguments;
  tensors.reserve(program.tensors.size());
  for (const Array& tensor : program.tensors)
    arguments.emplace_back(tensors.emplace_back(TRY(tensor.clone())).view());
  arguments.emplace_back(program.number);
  TRY(call(arguments));
  std::vector<Value> values;
  for (const Array& tensor : tensors) {
    for (std::int64_t i = 0; i < tensor.size(); ++i) {
      values.push_back(std::isnan(tensor[i].to_double()) ? Value::from_double(tensor.dtype(), NAN)
                                                         : tensor[i]);
    }
  }
  return values;
}

Result<std::vector<Value>> interpret(const Program& program, const Module& module) {
  const runtime::Executable executable = TRY(runtime::Executable::load(module));
  return results_of(program, [&](std::span<const Argument> arguments) {
    return executable.call("main", arguments);
  });
}

Result<> expect_same(const std::vector<Value>& expected, const std::vector<Value>& found) {
  const auto [left, right] = std::ranges::mismatch(expected, found);
  if (left == expected.end()) return {};
  return error(Code::Internal, "element {} is {} instead of {}", left - expected.begin(),
               to_string(*right), to_string(*left));
}

Result<> check_round_trips(const Program& program, const Module& module,
                           const std::vector<Value>& expected) {
  const Module printed = TRY(parse_script(TRY(print_script(module))));
  const Module stored = TRY(Module::open(TRY(module.serialize())));
  for (const Module& copy : {printed, stored}) {
    if (!TRY(structural_equal(module, copy)) ||
        TRY(structural_hash(module)) != TRY(structural_hash(copy))) {
      return error(Code::Internal, "the module changed in print or in a file:\n{}",
                   TRY(print_script(copy)));
    }
    TRY(expect_same(expected, TRY(interpret(program, copy))));
  }
  return {};
}

/// The passes run one after another in a random order, so that each meets the others' output.
Result<> check_on_host(const Program& program, const std::vector<Value>& expected,
                       std::vector<passes::Pass> passes, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  for (std::size_t i = passes.size(); i > 1; --i) std::swap(passes[i - 1], passes[random() % i]);
  const std::size_t printed_after = random() % passes.size();
  if (random() % 4 == 0) TRY(check_round_trips(program, program.module, expected));

  Module module = program.module;
  for (std::size_t i = 0; i < passes.size(); ++i) {
    const auto check = [&]() -> Result<> {
      const Module after = TRY(passes[i].run(module, {}));
      if (!TRY(structural_equal(module, after)))
        TRY(expect_same(expected, TRY(interpret(program, after))));
      if (i == printed_after) TRY(check_round_trips(program, after, expected));
      module = after;
      return {};
    };
    if (Result<> checked = check(); !checked) {
      return std::move(checked).error().note(
          fmt::format("after `{}` on:\n{}", passes[i].name, TRY(print_script(module))));
    }
  }
  return {};
}

Result<> check_as_kernel(const Tape& tape, const std::vector<Value>& expected, std::uint64_t seed) {
  const Program program = TRY(generate(tape, Form::Kernel));
  const engine::RunOptions options{
      .device = engine::DeviceChoice::Simulator,
      .compile = {.arch = kArchs[seed % kArchs.size()], .check = seed % 5 == 0, .cache_folder = ""},
      .simulate_copies = seed % 2 == 0};
  const auto check = [&]() -> Result<> {
    engine::Program loaded = TRY(engine::Program::load(program.module, options));
    const Module& lowered = loaded.executable().module();
    if (!TRY(structural_equal(lowered, TRY(parse_script(TRY(print_script(lowered))))))) {
      return error(Code::Internal, "the lowered module changed in print");
    }
    return expect_same(
        expected,
        TRY(results_of(program, [&](auto arguments) { return loaded.call("main", arguments); })));
  };
  if (Result<> checked = check(); !checked) {
    return std::move(checked).error().note(fmt::format(
        "for {}:\n{}", to_string(options.compile.arch.value()), TRY(print_script(program.module))));
  }
  return {};
}

/// False if the program is discarded.
Result<bool> check(const Campaign& campaign, const Tape& tape, std::uint64_t seed) {
  const Program program = TRY(generate(tape, Form::HostLoop));
  const Result<std::vector<Value>> expected = interpret(program, program.module);
  if (!expected) {
    const Code code = expected.error().code;
    if (code == Code::Fault || code == Code::Assertion) return false;
    return expected.error();
  }
  TRY(campaign.form == Form::Kernel ? check_as_kernel(tape, *expected, seed)
                                    : check_on_host(program, *expected, campaign.passes, seed));
  return true;
}

}  // namespace

Report run(Campaign campaign) {
  if (campaign.passes.empty()) {
    for (const char* name :
         {"inline", "bind-scalars", "fold-constants", "check-bounds", "check-arithmetic", "unroll",
          "vectorize", "flatten", "simplify", "narrow", "hoist", "cse", "dce", "dead-functions"}) {
      campaign.passes.push_back(passes::find_pass(name).value());
    }
  }
  Report report;
  for (std::uint64_t seed = campaign.first_seed; report.compared < campaign.programs; ++seed) {
    const Result<bool> compared = check(campaign, random_tape(seed), seed);
    if (!compared) {
      const int attempts = campaign.form == Form::Kernel ? 300 : 3000;
      const Tape smallest = shrink(random_tape(seed), attempts,
                                   [&](const Tape& tape) { return !check(campaign, tape, seed); });
      report.failure =
          fmt::format("seed {}: {}", seed, render(check(campaign, smallest, seed).error()));
      break;
    }
    ++(*compared ? report.compared : report.discarded);
  }
  return report;
}

}  // namespace flatir::fuzz
