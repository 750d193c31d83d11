#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>

#include <algorithm>

namespace flatir::ir {
namespace {

constexpr auto kExtents =
    std::to_array<std::string_view>({"grid.x", "grid.y", "grid.z", "block.x", "block.y", "block.z",
                                     "cluster.x", "cluster.y", "cluster.z"});

using Values = std::vector<std::pair<std::string_view, Expr>>;

Values values_of(Attrs attrs) {
  Values values;
  for (std::size_t i = 0; i < attrs.size(); ++i) {
    values.emplace_back(attrs.keys()[i].value(), attrs.values()[i]);
  }
  return values;
}

std::optional<Values> values_of(RegionStmt region) {
  const std::optional<Expr> listed = region.attrs().find(kLaunchFields);
  if (listed && !listed->is<Tuple>()) return std::nullopt;
  const List<Expr> names = listed ? listed->to<Tuple>().fields() : List<Expr>();
  if (names.size() != region.args().size()) return std::nullopt;
  Values values;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (!names[i].is<StringImm>()) return std::nullopt;
    values.emplace_back(names[i].to<StringImm>().value(), region.args()[i]);
  }
  return values;
}

LaunchConfig config_of(const Values& values) {
  LaunchConfig launch;
  const std::array groups{&launch.grid, &launch.block, &launch.cluster};
  for (const auto& [name, value] : values) {
    const std::size_t field = std::ranges::find(kExtents, name) - kExtents.begin();
    if (field < kExtents.size()) {
      groups[field / 3]->resize(3, 1);
      (*groups[field / 3])[field % 3] = value;
    } else if (std::optional<Operand>* scalar = launch.scalar(name)) {
      *scalar = value;
    }
  }
  return launch;
}

Result<> check_values(const Values& values) {
  for (const auto& [name, value] : values) {
    const bool known =
        std::ranges::count(kExtents, name) != 0 || LaunchConfig().scalar(name) != nullptr;
    if (!known || std::ranges::count(values, name, &Values::value_type::first) != 1) {
      return error(Code::Operands, "the launch field `{}` is unknown or repeated", name);
    }
    if (!value.dtype().is_integer() || !value.dtype().is_scalar()) {
      return error(Code::Type, "the launch field `{}` must be an integer", name);
    }
  }
  return {};
}

Result<> check_kernel_attrs(Expr attrs) {
  if (!attrs.is<Dict>()) return error(Code::Operands, "kernel attributes must be a dict");
  for (const auto& [name, value] : values_of(Attrs(attrs.to<Dict>()))) {
    if (name != kMinBlocksPerSm && name != kMaxRegistersPerThread) {
      return error(Code::Operands, "there is no kernel attribute `{}`", name);
    }
    if (value.as_int().value_or(0) < 1) {
      return error(Code::Operands, "`{}` must be a positive constant", name);
    }
  }
  return {};
}

}  // namespace

LaunchConfig LaunchConfig::of(RegionStmt device_entry) {
  LaunchConfig launch = config_of(values_of(device_entry).value_or(Values()));
  if (const auto attrs = device_entry.attrs().find(kKernelAttrs)) {
    for (const auto& [name, value] : values_of(Attrs(attrs->to<Dict>()))) {
      launch.kernel_attrs.emplace_back(name, value);
    }
  }
  return launch;
}

LaunchConfig LaunchConfig::of(Call launch) { return config_of(values_of(launch.attrs())); }

std::optional<Operand>* LaunchConfig::scalar(std::string_view name) {
  for (const auto& [known, member] : kLaunchScalars) {
    if (known == name) return &(this->*member);
  }
  return nullptr;
}

LaunchConfig LaunchConfig::map(const std::function<Expr(Expr)>& replace) const {
  LaunchConfig mapped = *this;
  const auto update = [&](Operand& value) {
    if (value.expr() != nullptr) value = replace(*value.expr());
  };
  for (Operands* group : {&mapped.grid, &mapped.block, &mapped.cluster})
    std::ranges::for_each(*group, update);
  for (const auto& [name, member] : kLaunchScalars) {
    if (std::optional<Operand>& value = mapped.*member) update(*value);
  }
  for (auto& [name, value] : mapped.kernel_attrs) update(value);
  return mapped;
}

NamedOperands LaunchConfig::fields() const {
  NamedOperands named;
  const auto* name = kExtents.begin();
  for (const Operands* group : {&grid, &block, &cluster}) {
    for (std::size_t axis = 0; axis < 3; ++axis, ++name) {
      if (!group->empty()) named.emplace_back(*name, axis < group->size() ? (*group)[axis] : 1);
    }
  }
  for (const auto& [key, member] : kLaunchScalars) {
    if (const std::optional<Operand>& value = this->*member) named.emplace_back(key, *value);
  }
  return named;
}

void device_entry(Builder& builder, const LaunchConfig& launch, SeqStmt body) {
  if (std::max({launch.grid.size(), launch.block.size(), launch.cluster.size()}) > 3) {
    builder.fail(error(Code::Operands, "a grid, a block or a cluster has at most three extents"));
  }
  Operands names;
  std::vector<Expr> values;
  for (const auto& [name, value] : launch.fields()) {
    names.emplace_back(name);
    values.push_back(builder.expr(value));
  }
  const Dict attrs = builder.dict({{std::string(kLaunchFields), builder.tuple(names)},
                                   {std::string(kKernelAttrs), builder.dict(launch.kernel_attrs)}});
  builder.emit(builder.make<RegionStmt>(builder.op(op::kDeviceEntry), attrs, values, List<Var>(),
                                        body, List<Var>()));
}

void device_entry(Builder& builder, const LaunchConfig& launch, const Builder::Body& body) {
  device_entry(builder, launch, builder.body(body));
}

Result<> check_launch(Node device_entry_or_launch) {
  if (const auto launch = device_entry_or_launch.as<Call>()) {
    if (!launch->args()[0].is<GlobalVar>()) {
      return error(Code::Type, "only a function of the module can be launched");
    }
    return check_values(values_of(launch->attrs()));
  }
  const auto region = device_entry_or_launch.to<RegionStmt>();
  for (const auto& [name, value] : values_of(region.attrs())) {
    if (name == kKernelAttrs) {
      TRY(check_kernel_attrs(value));
    } else if (name != kLaunchFields) {
      return error(Code::Operands, "a device region has no attribute `{}`", name);
    }
  }
  const std::optional<Values> values = values_of(region);
  if (!values) return error(Code::Operands, "`{}` must name each launch value", kLaunchFields);
  return check_values(*values);
}

}  // namespace flatir::ir
