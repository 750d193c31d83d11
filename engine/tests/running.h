#pragma once

#include <flatir/engine/program.h>
#include <flatir/ir/script.h>
#include <flatir/runtime/array.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {

using Definitions = decltype(ir::ScriptOptions::definitions);
using Numbers = std::vector<double>;

ir::Module parse(std::string_view source, const Definitions& definitions = {});
std::string read_text(const std::string& path);

/// On the simulator, with no cache, unless FLATIR_TEST_DEVICE is "auto".
engine::RunOptions test_options();

/// The same, with the simulator's checks.
engine::RunOptions checking();

std::string ptx_of(const ir::Module& module);

runtime::Array array(ir::DType dtype, const Numbers& numbers);
/// Whole numbers from -4 to 4, on which every order of summing is exact; or else normal ones.
runtime::Array random_array(ir::DType dtype, std::vector<std::int64_t> shape, unsigned seed,
                            bool whole = true);

/// Runs the module's first exported function.
engine::Outcome run(const ir::Module& module, const std::vector<runtime::Argument>& arguments,
                    const engine::RunOptions& options = test_options());
/// The first error of compiling and running, with the script's line; or "no error".
std::string error_of(std::string_view source, const std::vector<runtime::Argument>& arguments = {},
                     const engine::RunOptions& options = test_options());

runtime::Array transposed(const runtime::Array& matrix);
/// A times the transpose of B, in float64.
Numbers matmul_reference(const runtime::Array& a, const runtime::Array& b);

int count(std::string_view text, std::string_view part);
std::string replaced(std::string text, std::string_view from, std::string_view to);

/// Fails the test unless they are equal, and says where they differ.
void expect_same(const ir::Module& a, const ir::Module& b);

/// Fails the test on any diagnostic.
void expect_clean(const engine::Outcome& outcome);

}  // namespace flatir::testing
