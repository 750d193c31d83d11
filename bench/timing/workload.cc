#include "workload.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

namespace flatir::bench {

using runtime::Array;

namespace {

/// How many terms the reference may add up, which takes about a second. A result that needs no more
/// is checked whole.
constexpr std::int64_t kMaxTerms = std::int64_t{1} << 28;
constexpr std::int64_t kMaxSamples = std::int64_t{1} << 20;

/// The distance from 1 to the next number.
double unit_of(ir::DType dtype) {
  return dtype.is_float() ? std::ldexp(1, -dtype.info().fraction_bits()) : 0;
}

Result<engine::Inputs> inputs_of(const ir::Function& function, const Values& given) {
  engine::Inputs inputs;
  for (const auto& [name, text] : given) inputs.emplace(name, TRY(engine::parse_input(text)));
  for (const ir::Var param : function.params()) {
    if (!param.is_tensor()) continue;
    const ir::DType dtype = param.tensor_type().dtype();
    const engine::Integers small{dtype.is_signed() ? -8 : 0, dtype.is_bool() ? 1 : 7};
    inputs.emplace(param.name(), dtype.is_float() ? engine::Input(engine::Normal()) : small);
  }
  return inputs;
}

bool has_ranks(std::span<Array* const> arrays, std::initializer_list<int> ranks) {
  return std::ranges::equal(arrays, ranks, {}, [](const Array* array) {
    return array != nullptr ? static_cast<int>(array->shape().size()) : -1;
  });
}

}  // namespace

Result<Workload> Workload::make(Task task, const ir::Function& function, const Values& shape) {
  const std::optional<Product> product = task == Task::Gemm ? Product::of(function) : std::nullopt;
  if (task == Task::Gemm && !product) {
    return error(Code::Argument, "`{}` must take A (M, K), B (N, K) and D (M, N)", function.name())
        .at(function.location());
  }
  Values given = product ? TRY(product->inputs_for(function, shape)) : shape;
  // Large enough that a kernel which drops it is noticed.
  if (task == Task::RmsNorm) given.emplace("epsilon", "0.25");
  // A script with constant shapes has taken these as options.
  if (function.symbols().empty() && !product) {
    for (const char* name : {"M", "N", "K"}) {
      if (std::ranges::count(function.params(), std::string_view(name), &ir::Var::name) == 0)
        given.erase(name);
    }
  }

  Workload self(TRY(engine::Arguments::make(function, TRY(inputs_of(function, given)))));
  self.shape = shape_text(shape);
  self.product = product;
  self.arguments = TRY(self.owner_.views(function));
  for (const ir::Var param : function.params()) {
    if (param.type().is_opaque(ir::opaque::kTensorMap))
      return error(Code::Unsupported, "`{}` is a tensor map; take a tensor instead", param.name());
    self.arrays.push_back(param.is_tensor() ? TRY(self.owner_.tensor(param.name())) : nullptr);
  }
  switch (task) {
    case Task::Gemm: TRY(self.expect_gemm(function)); break;
    case Task::Attention: TRY(self.expect_attention(/*causal=*/false)); break;
    case Task::CausalAttention: TRY(self.expect_attention(/*causal=*/true)); break;
    case Task::RmsNorm: TRY(self.expect_rms_norm()); break;
    case Task::Unknown: return self;
  }
  self.result_name_ = function.params()[self.result.value()].name();
  if (self.samples_.empty())
    return error(Code::Argument, "`{}` is empty, so there is nothing to time", self.result_name_);
  std::ranges::fill(self.arrays[self.result.value()]->bytes(), std::byte{0xFF});
  return self;
}

Result<> Workload::expect_gemm(const ir::Function& function) {
  Product& gemm = product.value();
  TRY(gemm.measure(function, arguments, arrays));
  result = gemm.d;
  operations = 2 * static_cast<double>(arrays[gemm.d]->size()) * static_cast<double>(gemm.k);
  // Tensor cores drop the last 13 bits of a tf32, and some of them all but 14 of a sum of fp8.
  const bool is_coarse =
      gemm.input == ir::float32 || (gemm.input.is_float() && gemm.input.bits() == 8);
  sample(gemm_reference(gemm, arrays), is_coarse ? 0x1p-7 : 0x1p-11);
  return {};
}

Result<> Workload::expect_attention(bool causal) {
  if (!has_ranks(arrays, {3, 3, 3, 3}) || arrays[0]->shape() != arrays[3]->shape() ||
      arrays[1]->shape() != arrays[2]->shape() || arrays[1]->size() == 0 ||
      arrays[0]->shape()[2] != arrays[1]->shape()[2] ||
      arrays[0]->shape()[0] % arrays[1]->shape()[0] != 0) {
    return error(Code::Argument,
                 "attention takes Q (H, M, D), K and V (G, N, D) and O (H, M, D), "
                 "where G divides H");
  }
  result = 3;
  const std::vector<std::int64_t>& queries = arrays[0]->shape();
  const std::int64_t keys = arrays[1]->shape()[1];
  for (std::int64_t i = 0; i < queries[1]; ++i) {
    const std::int64_t seen = causal ? std::max<std::int64_t>(i + 1 + keys - queries[1], 0) : keys;
    operations += static_cast<double>(4 * queries[0] * queries[2] * seen);
  }
  // The weights are rounded to the type of V.
  sample(attention_reference(arrays, causal), 2 * unit_of(arrays[2]->dtype()));
  return {};
}

Result<> Workload::expect_rms_norm() {
  if (!has_ranks(arrays, {2, 1, 2, -1}) || arrays[0]->shape() != arrays[2]->shape() ||
      arrays[0]->shape()[1] != arrays[1]->size())
    return error(Code::Argument, "RMSNorm takes X (M, N), W (N,), Y (M, N) and epsilon");
  result = 2;
  sample(rms_norm_reference(arrays, std::get<ir::Value>(arguments[3]).to_double()), 0x1p-18);
  return {};
}

void Workload::sample(const Reference& reference, double slack) {
  const Array& like = *arrays[result.value()];
  unit_ = unit_of(like.dtype());
  slack_ = like.dtype().is_float() ? std::max(slack, unit_ / 2) : 0;
  const std::int64_t size = like.size();
  if (size == 0) return;
  const std::int64_t runs = size / reference.run;
  const std::int64_t affordable = std::max<std::int64_t>(
      std::min(kMaxTerms / std::max<std::int64_t>(reference.terms, 1), kMaxSamples / reference.run),
      4);
  std::vector<std::int64_t> chosen(std::min(runs, affordable));
  std::iota(chosen.begin(), chosen.end(), 0);
  if (runs > affordable) {
    std::mt19937_64 random;
    for (std::int64_t& run : chosen) run = static_cast<std::int64_t>(random() % runs);
    const std::int64_t row = like.shape().back() / reference.run;
    std::ranges::copy(std::array<std::int64_t, 4>{0, row - 1, runs - row, runs - 1},
                      chosen.begin());
  }
  samples_.resize(chosen.size() * reference.run);
  in_parallel(chosen.size(), [&](std::size_t i) {
    const std::vector<Expected> values = reference.at(chosen[i]);
    for (std::int64_t j = 0; j < reference.run; ++j) {
      const double rounded = ir::Value::from_double(like.dtype(), values[j].value).to_double();
      samples_[(i * reference.run) + j] = {(chosen[i] * reference.run) + j,
                                           {rounded, values[j].magnitude}};
    }
  });
}

std::int64_t Workload::bytes() const {
  std::int64_t total = 0;
  for (const Array* array : arrays) total += array != nullptr ? std::ssize(array->bytes()) : 0;
  return total;
}

Result<> Workload::check_element(std::int64_t position, double actual, Expected expected) const {
  const double allowed = (2 * unit_ * std::abs(expected.value)) + (slack_ * expected.magnitude);
  if (actual == expected.value ||
      (std::isfinite(allowed) && std::abs(actual - expected.value) <= allowed))
    return {};
  std::vector<std::int64_t> index = arrays[result.value()]->shape();
  for (std::size_t axis = index.size(); axis-- > 0;)
    index[axis] = std::exchange(position, position / index[axis]) % index[axis];
  return error(Code::Case, "{}[{}] of {} is {}, but should be {}", result_name_,
               fmt::join(index, ", "), shape, actual, expected.value);
}

Result<> Workload::check_sample(const Array& actual) const {
  const Elements elements(actual);
  for (const auto& [position, expected] : samples_)
    TRY(check_element(position, elements[position], expected));
  for (std::int64_t position = 0; position < actual.size(); ++position) {
    if (!std::isfinite(elements[position]))
      return error(Code::Case, "element {} of {} was not written, or is not finite", position,
                   result_name_);
  }
  return {};
}

Result<> Workload::check_against(const Array& actual, const Array& checked) const {
  double magnitude = 0;
  for (const auto& [position, expected] : samples_)
    magnitude = std::max(magnitude, expected.magnitude);
  const Elements ours(actual);
  const Elements theirs(checked);
  for (std::int64_t position = 0; position < actual.size(); ++position)
    TRY(check_element(position, ours[position], {theirs[position], magnitude}));
  return {};
}

}  // namespace flatir::bench
