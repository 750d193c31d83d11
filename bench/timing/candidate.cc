#include "candidate.h"

#include <flatir/engine/arguments.h>
#include <flatir/support/strings.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <random>

namespace flatir::bench {

using runtime::Array;

namespace {

constexpr int kSamples = 4096;

/// Reads 16-bit floats by table, since a result may have a hundred million.
class Elements {
 public:
  explicit Elements(const Array& array) : bytes_(array.bytes()), values_(1 << 16) {
    for (std::size_t bits = 0; bits < values_.size(); ++bits)
      values_[bits] = ir::Value::from_bits(array.dtype(), bits).to_double();
  }

  double operator[](std::int64_t position) const {
    std::uint16_t bits = 0;
    std::memcpy(&bits, &bytes_[position * sizeof bits], sizeof bits);
    return values_[bits];
  }

 private:
  std::span<const std::byte> bytes_;
  std::vector<double> values_;
};

/// Two units in the last place, of the element or of a quarter of a typical sum.
Result<> check_element(const Problem& problem, std::int64_t position, double actual,
                       double expected) {
  const double unit = problem.a.dtype() == ir::float16 ? 0x1p-10 : 0x1p-7;
  const double typical = std::sqrt(static_cast<double>(problem.shape.k));
  if (std::abs(actual - expected) <= 2 * unit * (std::abs(expected) + (typical / 4))) return {};
  return error(Code::Case, "D[{}, {}] of {} is {}, but should be {}", position / problem.shape.n,
               position % problem.shape.n, problem.shape.text(), actual, expected);
}

}  // namespace

Result<Shape> Shape::parse(std::string_view text) {
  std::vector<std::int64_t> extents;
  for (const std::string_view part : split(text, 'x')) {
    std::int32_t extent = 0;
    const bool whole = std::from_chars(part.begin(), part.end(), extent).ptr == part.end();
    extents.push_back(whole ? extent : 0);
  }
  if (extents.size() == 1) extents.resize(3, extents[0]);
  if (extents.size() != 3 || std::ranges::min(extents) < 1)
    return error(Code::Argument, "a shape is a positive SIZE or MxNxK, not `{}`", text);
  return Shape{extents[0], extents[1], extents[2]};
}

std::string Shape::text() const { return fmt::format("{}x{}x{}", m, n, k); }

double Shape::operations() const {
  return 2 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
}

std::vector<Shape> standard_shapes() {
  return {{512, 512, 512},
          {1024, 1024, 1024},
          {2048, 2048, 2048},
          {4096, 4096, 4096},
          {8192, 8192, 8192},
          // A language model that decodes a small batch, and one that reads a prompt.
          {16, 4096, 4096},
          {128, 14336, 4096},
          {2048, 4096, 14336},
          {8192, 6144, 4096},
          // Ragged: a prompt of any length, and a vocabulary padded only to 8.
          {1357, 11008, 4096},
          {1000, 50264, 768}};
}

Result<ir::Module> Candidate::module(Shape shape) const {
  const Bytes source = TRY(read_file(path));
  ir::ScriptOptions options{
      .file = path, .definitions = definitions, .path = path, .include_dirs = include_dirs};
  const auto parse = [&] {
    std::vector<ir::ImportedScript> read{{path, path, std::string(source.view())}};
    options.imported = &read;
    Result<ir::Module> parsed = ir::parse_script(source.view(), options);
    if (sources == nullptr) return parsed;
    for (ir::ImportedScript& script : read) (*sources)[script.name] = std::move(script.text);
    return parsed;
  };
  Result<ir::Module> general = parse();
  const Result<ir::Function> function = general ? gemm_of(*general) : general.error();
  if (function && !function->symbols().empty()) return general;

  options.definitions.insert({{"M", std::to_string(shape.m)},
                              {"N", std::to_string(shape.n)},
                              {"K", std::to_string(shape.k)}});
  Result<ir::Module> fixed = parse();
  // If the script has no use for them either, the first reading says more.
  return !fixed && fixed.error().code == Code::Definition ? general : fixed;
}

std::string Candidate::text() const {
  std::string text = std::filesystem::path(path).filename();
  for (const auto& [name, value] : definitions) text += fmt::format(" {}={}", name, value);
  return text;
}

std::string_view best_script_for(ir::Arch arch) {
  const ir::Target target = ir::target_of(arch);
  if (target.has(ir::Feature::Tcgen05)) return "sm_100a.py";
  if (target.has(ir::Feature::Wgmma)) return "sm_90a.py";
  return "sm_80.py";
}

Result<std::vector<Candidate>> sweep(const Candidate& base, std::span<const std::string> sweeps) {
  std::vector<Candidate> candidates{base};
  for (const std::string_view written : sweeps) {
    const std::size_t equals = written.find('=');
    if (equals == 0 || equals == std::string_view::npos)
      return error(Code::Argument, "a sweep is NAME=VALUE,VALUE,..., not `{}`", written);
    for (const Candidate& candidate : std::exchange(candidates, {})) {
      for (const std::string_view value :
           split(written.substr(equals + 1), ',', Parentheses::KeepWhole))
        candidates.emplace_back(candidate).definitions[std::string(written.substr(0, equals))] =
            value;
    }
  }
  return candidates;
}

Result<ir::Function> gemm_of(const ir::Module& module) {
  const ir::Function function = TRY(engine::entry_function(module, ""));
  const ir::List<ir::Var> params = function.params();
  for (const ir::DType dtype : {ir::float16, ir::bfloat16}) {
    const auto is_matrix = [&](ir::Var param) {
      return param.is_tensor() && param.tensor_type().dtype() == dtype &&
             param.tensor_type().shape().size() == 2;
    };
    if (params.size() == 3 && std::ranges::all_of(params, is_matrix)) return function;
  }
  return error(Code::Argument,
               "`{}` must take A (M, K), B (N, K) and D (M, N), all float16 or all bfloat16",
               function.name())
      .at(function.location());
}

Result<Problem> Problem::make(Shape shape, ir::DType dtype) {
  Array a = TRY(engine::make_array(engine::Normal(), dtype, {shape.m, shape.k}, "A"));
  Array b = TRY(engine::make_array(engine::Normal(), dtype, {shape.n, shape.k}, "B"));
  return Problem{shape, std::move(a), std::move(b)};
}

Result<Array> Problem::poisoned_result() const {
  Array result = TRY(Array::zeros(a.dtype(), {shape.m, shape.n}));
  std::ranges::fill(result.bytes(), std::byte{0xFF});
  return result;
}

Result<> Problem::check_sample(const Array& result) const {
  const Elements left(a);
  const Elements right(b);
  const Elements actual(result);
  std::vector<std::int64_t> positions{0, shape.n - 1, result.size() - shape.n, result.size() - 1};
  std::mt19937_64 random;
  while (positions.size() < kSamples) positions.push_back(random() % result.size());
  for (const std::int64_t position : positions) {
    double sum = 0;
    for (std::int64_t k = 0; k < shape.k; ++k)
      sum += left[(position / shape.n * shape.k) + k] * right[(position % shape.n * shape.k) + k];
    TRY(check_element(*this, position, actual[position], sum));
  }
  return {};
}

Result<> Problem::check_against(const Array& result, const Array& checked) const {
  const Elements actual(result);
  const Elements expected(checked);
  for (std::int64_t position = 0, size = result.size(); position < size; ++position)
    TRY(check_element(*this, position, actual[position], expected[position]));
  return {};
}

}  // namespace flatir::bench
