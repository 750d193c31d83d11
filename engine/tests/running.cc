#include <flatir/engine/tests/running.h>
#include <flatir/ir/equality.h>

#include <algorithm>
#include <cstdlib>
#include <random>

namespace flatir::testing {

using runtime::Array;

ir::Module parse(std::string_view source, const Definitions& definitions) {
  return must(ir::parse_script(source, {.definitions = definitions}));
}

std::string read_text(const std::string& path) { return std::string(must(read_file(path)).view()); }

engine::RunOptions test_options() {
  const char* device = std::getenv("FLATIR_TEST_DEVICE");
  const bool any = device != nullptr && std::string_view(device) == "auto";
  return {.device = any ? engine::DeviceChoice::Auto : engine::DeviceChoice::Simulator,
          .compile = {.cache_folder = ""}};
}

Array array(ir::DType dtype, const Numbers& numbers) { return must(Array::of(dtype, numbers)); }

Array random_array(ir::DType dtype, std::vector<std::int64_t> shape, unsigned seed, bool whole) {
  Array result = must(Array::zeros(dtype, std::move(shape)));
  std::mt19937 random(seed);
  std::normal_distribution<double> normal;
  for (std::int64_t i = 0; i < result.size(); ++i) {
    result.set(i, ir::Value::from_double(
                      ir::float64, whole ? static_cast<int>(random() % 9) - 4 : normal(random)));
  }
  return result;
}

engine::Outcome run(const ir::Module& module, const std::vector<runtime::Argument>& arguments,
                    const engine::RunOptions& options) {
  Result<engine::Program> program = engine::Program::load(module, options);
  if (!program) return {.diagnostics = {program.error()}};
  const std::vector<ir::Function> functions = must(module.functions());
  const auto entry = std::ranges::find_if(
      functions, [](const ir::Function& f) { return f.global_symbol().has_value(); });
  return program->run(entry->global_symbol().value(), arguments);
}

std::string error_of(std::string_view source, const std::vector<runtime::Argument>& arguments,
                     const engine::RunOptions& options) {
  const engine::Outcome outcome = run(parse(source), arguments, options);
  return outcome.failed() ? render(outcome.diagnostics.front(), {{"<script>", std::string(source)}})
                          : "no error";
}

Numbers matmul_reference(const Array& a, const Array& b) {
  const Numbers left = a.to_doubles();
  const Numbers right = b.to_doubles();
  const std::int64_t depth = a.shape()[1];
  Numbers product;
  for (std::int64_t row = 0; row < a.shape()[0]; ++row) {
    for (std::int64_t column = 0; column < b.shape()[0]; ++column) {
      const double* x = left.data() + (row * depth);
      const double* y = right.data() + (column * depth);
      double sum = 0;
      for (std::int64_t k = 0; k < depth; ++k) sum += x[k] * y[k];
      product.push_back(sum);
    }
  }
  return product;
}

int count(std::string_view text, std::string_view part) {
  int found = 0;
  for (std::size_t at = text.find(part); at != std::string_view::npos; at = text.find(part, at + 1))
    ++found;
  return found;
}

std::string replaced(std::string text, std::string_view from, std::string_view to) {
  if (text.find(from) == std::string::npos)
    throw std::runtime_error("no `" + std::string(from) + "` to replace");
  for (std::size_t at = text.find(from); at != std::string::npos;
       at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

void expect_same(const ir::Module& a, const ir::Module& b) {
  EXPECT_EQ(must(print_script(a)), must(print_script(b)));
  EXPECT_TRUE(must(structural_equal(a, b)));
}

void expect_clean(const engine::Outcome& outcome) {
  for (const Diagnostic& diagnostic : outcome.diagnostics) ADD_FAILURE() << render(diagnostic);
}

engine::RunOptions checking() {
  engine::RunOptions options = test_options();
  options.simulator.check = options.device == engine::DeviceChoice::Simulator;
  return options;
}

std::string ptx_of(const ir::Module& module) {
  return std::string(must(engine::image_of(must(engine::compile(module, test_options().compile)),
                                           ir::Image::Kind::Ptx))
                         .data.view());
}

runtime::Array transposed(const runtime::Array& matrix) {
  const auto [rows, columns] = std::pair(matrix.shape()[0], matrix.shape()[1]);
  runtime::Array result = must(runtime::Array::zeros(matrix.dtype(), {columns, rows}));
  for (std::int64_t i = 0; i < matrix.size(); ++i)
    result.set((i % columns * rows) + (i / columns), matrix[i]);
  return result;
}

}  // namespace flatir::testing
