#include "product.h"

#include <flatir/ir/equality.h>

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace flatir::bench {
namespace {

/// For sizes that the benchmark makes up.
constexpr std::int64_t kMaxGroups = 1 << 20;

std::optional<std::size_t> position_of(const ir::Function& function, std::string_view name) {
  for (std::size_t i = 0; i < function.params().size(); ++i) {
    if (function.params()[i].name() == name) return i;
  }
  return std::nullopt;
}

bool is_matrix(ir::Var param) {
  const std::size_t rank = param.is_tensor() ? param.tensor_type().shape().size() : 0;
  return rank == 2 || rank == 3;
}

/// The extents of the last two axes.
std::array<ir::Expr, 2> sides_of(ir::Var matrix) {
  const ir::List<ir::Expr> shape = matrix.tensor_type().shape();
  return {shape[shape.size() - 2], shape.back()};
}

/// Uneven groups that add up to `rows`. Every fifth is empty.
std::string ragged_sizes(std::int64_t rows, std::int64_t groups) {
  std::vector<std::int64_t> sizes(groups);
  for (std::int64_t i = 0; i < groups; ++i) sizes[i] = (3 + (2 * i)) % 5;
  const std::int64_t weight = std::reduce(sizes.begin(), sizes.end());
  for (std::int64_t& size : sizes) size = rows * size / weight;
  sizes[0] += rows - std::reduce(sizes.begin(), sizes.end());
  return fmt::format("[{}]", fmt::join(sizes, ","));
}

}  // namespace

std::optional<Product> Product::of(const ir::Function& function) {
  const ir::List<ir::Var> params = function.params();
  std::size_t named = 0;
  const auto find = [&](std::string_view name) {
    const std::optional<std::size_t> position = position_of(function, name);
    named += position ? 1 : 0;
    return position;
  };
  Product product;
  const std::array matrices{find("A"), find("B"), find("D")};
  if (named == matrices.size()) {
    product = {matrices[0].value(), matrices[1].value(), matrices[2].value(), find("C"),
               find("SFA"),         find("SFB"),         find("sizes")};
    if (find("alpha").has_value() != product.c.has_value() ||
        find("beta").has_value() != product.c.has_value()) {
      return std::nullopt;
    }
  }
  if (params.size() != std::max(named, matrices.size()) || !is_matrix(params[product.a]) ||
      !is_matrix(params[product.b]) || !is_matrix(params[product.d])) {
    return std::nullopt;
  }
  for (const std::optional<std::size_t>& extra :
       {product.c, product.sfa, product.sfb, product.sizes}) {
    if (extra && !params[*extra].is_tensor()) return std::nullopt;
  }
  const auto a = sides_of(params[product.a]);
  const auto b = sides_of(params[product.b]);
  const auto d = sides_of(params[product.d]);
  // Tensors of one rectangular shape belong to an elementwise kernel.
  if (same(a[0], d[0]) && same(a[1], d[1]) && same(b[0], d[0]) && !same(d[0], d[1]))
    return std::nullopt;
  product.along_m = same(a[1], d[0]) && !same(a[0], d[0]);
  product.along_n = same(b[1], d[1]) && !same(b[0], d[1]);
  product.input = params[product.b].tensor_type().dtype();
  product.is_mixed = params[product.a].tensor_type().dtype() != product.input;
  product.output = params[product.d].tensor_type().dtype();
  if (product.sfb) {
    const ir::TensorType factors = params[*product.sfb].tensor_type();
    product.factor = factors.dtype();
    product.scaling = !product.sfa                  ? Scaling::Weights
                      : factors.shape().size() == 2 ? Scaling::Blocks
                                                    : Scaling::Chunks;
  }
  return product;
}

Result<Values> Product::inputs_for(const ir::Function& function, Values given) const {
  const ir::List<ir::Var> params = function.params();
  Values inputs = given;
  for (const char* name : {"M", "N", "K"}) inputs.erase(name);
  const auto bind = [&](std::size_t matrix, std::array<const char*, 2> names,
                        bool swapped) -> Result<> {
    if (swapped) std::swap(names[0], names[1]);
    for (std::size_t side = 0; side < names.size(); ++side) {
      const ir::Expr extent = sides_of(params[matrix])[side];
      const auto size = given.find(names[side]);
      if (size == given.end()) continue;
      if (const auto symbol = extent.as<ir::Var>()) inputs.emplace(symbol->name(), size->second);
      if (const auto fixed = extent.as_int(); fixed && std::to_string(*fixed) != size->second) {
        return error(Code::Argument, "`{}` has {} = {}, and not {}", params[matrix].name(),
                     names[side], *fixed, size->second);
      }
    }
    return {};
  };
  TRY(bind(a, {"M", "K"}, along_m));
  TRY(bind(b, {"N", "K"}, along_n));
  TRY(bind(d, {"M", "N"}, false));

  if (c) inputs.insert({{"alpha", "2"}, {"beta", "-1"}});
  // Every type of factor holds these.
  if (sfa) inputs.emplace("SFA", "integers(1,2)");
  if (sfb) inputs.emplace("SFB", "integers(1,2)");
  const std::int64_t groups = std::atoll(given["G"].c_str());
  const std::int64_t rows = std::atoll(given["M"].c_str());
  if (sizes && groups > 0 && groups <= kMaxGroups && fits(rows, ir::int32))
    inputs.emplace("sizes", ragged_sizes(rows, groups));
  return inputs;
}

Result<> Product::measure(const ir::Function& function,
                          std::span<const runtime::Argument> arguments,
                          std::span<const runtime::Array* const> arrays) {
  const std::vector<std::int64_t>& result = arrays[d]->shape();
  const std::vector<std::int64_t>& left = arrays[a]->shape();
  m = result[result.size() - 2];
  n = result.back();
  k = left[left.size() - (along_m ? 2 : 1)];
  batch = result.size() == 3 ? result[0] : 1;
  if (c) {
    alpha = std::get<ir::Value>(arguments[position_of(function, "alpha").value()]).to_double();
    beta = std::get<ir::Value>(arguments[position_of(function, "beta").value()]).to_double();
  }
  groups = {m};
  if (sizes) {
    const std::vector<double> given = arrays[*sizes]->to_doubles();
    groups.assign(given.begin(), given.end());
    if (std::reduce(groups.begin(), groups.end()) != m || groups.empty() ||
        std::ranges::min(groups) < 0)
      return error(Code::Argument, "the sizes of the groups must add up to M, which is {}", m);
  }
  if (arrays[a]->size() == batch * m * k &&
      arrays[b]->size() == batch * std::ssize(groups) * n * k &&
      (!c || arrays[*c]->shape() == result)) {
    return {};
  }
  return error(Code::Argument, "the tensors of `{}` are not the A, B and D of one product",
               function.name())
      .help("pass --unchecked to time a kernel that is no GEMM");
}

}  // namespace flatir::bench
