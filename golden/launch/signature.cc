#include <flatir/golden/launch/signature.h>
#include <flatir/ir/builder.h>

#include <algorithm>
#include <charconv>

namespace flatir::golden {
namespace {

/// So that one `define` can name a type both for the C++ compiler and for a parameter.
constexpr std::pair<std::string_view, ir::DType> kCudaTypes[] = {
    {"float", ir::float32},
    {"double", ir::float64},
    {"half", ir::float16},
    {"__half", ir::float16},
    {"nv_bfloat16", ir::bfloat16},
    {"__nv_bfloat16", ir::bfloat16},
    {"__nv_fp8_e4m3", ir::float8_e4m3fn},
    {"__nv_fp8_e5m2", ir::float8_e5m2},
    {"int", ir::int32},
    {"unsigned", ir::uint32},
    {"size_t", ir::uint64},
};

Result<ir::DType> dtype_of(const Written& type, const Definitions& definitions) {
  const auto defined = definitions.find(type.text);
  const std::string_view name = defined != definitions.end() ? defined->second : type.text;
  for (const auto& [spelling, dtype] : kCudaTypes) {
    if (spelling == name) return dtype;
  }
  if (const auto dtype =
          ir::parse_dtype(name.substr(0, name.size() - (name.ends_with("_t") ? 2 : 0))))
    return *dtype;
  return error(Code::Case, "`{}` is not a dtype", name)
      .at(type.location)
      .help("write one such as float32, bfloat16 or uint8");
}

Result<std::int64_t> defined_number(const Definitions::value_type& definition) {
  const std::string_view text = definition.second;
  std::int64_t number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  if (problem == std::errc{} && end == text.end()) return number;
  return error(Code::Case, "`{}` is defined as {}, which is no whole number", definition.first,
               text);
}

Diagnostic not_whole(std::string_view name) {
  return error(Code::Case, "`{}` is not an integer scalar", name);
}

class SignatureBuilder {
 public:
  SignatureBuilder(const Launch& launch, const Definitions& definitions)
      : launch_(launch), definitions_(definitions) {}

  Result<ir::Function> build() {
    b_.set_file(launch_.location.file);
    for (const auto& [name, type, shape] : launch_.parameters) {
      if (!shape) continue;
      b_.set_span(type.location.span);
      ir::Operands extents;
      for (const Formula& formula : *shape) extents.emplace_back(TRY(extent(formula)));
      b_.tensor_param(name, extents, TRY(dtype_of(type, definitions_)));
    }
    for (const auto& [name, type, shape] : launch_.parameters) {
      if (shape || symbols_.contains(name)) continue;
      b_.set_span(type.location.span);
      b_.input_scalar(name, TRY(dtype_of(type, definitions_)));
    }
    b_.set_span(launch_.location.span);
    return b_.finish();
  }

 private:
  Result<ir::Expr> extent(const Formula& formula) {
    return formula.fold<ir::Expr>([&](std::int64_t number) { return constant(number); },
                                  [&](const std::string& name) { return named(name); },
                                  [&](ir::BinaryOp op, ir::Expr left, ir::Expr right) {
                                    return b_.binary(op, b_.convert(left, ir::int64),
                                                     b_.convert(right, ir::int64));
                                  });
  }

  ir::Expr constant(std::int64_t number) {
    return b_.constant(ir::Value::from_integer(ir::int64, number));
  }

  Result<ir::Expr> named(const std::string& name) {
    if (const auto known = symbols_.find(name); known != symbols_.end()) return known->second;
    ir::DType dtype = ir::int64;
    const auto declared = std::ranges::find(launch_.parameters, name, &Launch::Parameter::name);
    if (declared != launch_.parameters.end()) {
      dtype = TRY(dtype_of(declared->type, definitions_));
      if (declared->shape || !dtype.is_integer() || !dtype.is_scalar()) return not_whole(name);
    } else if (const auto defined = definitions_.find(name); defined != definitions_.end()) {
      return constant(TRY(defined_number(*defined)));
    }
    const ir::Var var = b_.symbol(name, dtype);
    // Only a whole extent binds a symbol. Any other name needs an input, as a scalar does.
    if (!is_an_extent(name)) b_.param(var);
    return symbols_.emplace(name, var).first->second;
  }

  [[nodiscard]] bool is_an_extent(const std::string& name) const {
    const std::vector<Formula::Step> alone{name};
    return std::ranges::any_of(launch_.parameters, [&](const Launch::Parameter& parameter) {
      return parameter.shape && std::ranges::count(*parameter.shape, alone, &Formula::steps) != 0;
    });
  }

  const Launch& launch_;
  const Definitions& definitions_;
  ir::Builder b_{"launch"};
  std::map<std::string, ir::Expr> symbols_;
};

}  // namespace

Result<ir::Function> signature_of(const Launch& launch, const Definitions& definitions) {
  return of_the_case(SignatureBuilder(launch, definitions).build(), launch.location);
}

Result<std::int64_t> evaluate(const Formula& formula, const engine::Arguments& arguments,
                              const Definitions& definitions) {
  const auto of_number = [](ir::Wide number) { return ir::Value::from_integer(ir::int64, number); };
  const auto of_name = [&](const std::string& name) -> Result<ir::Value> {
    if (const auto given = arguments.numbers().find(name); given != arguments.numbers().end()) {
      if (given->second.type.is_float()) return not_whole(name);
      if (fits(given->second.integer(), ir::int64)) return of_number(given->second.integer());
      return error(Code::Case, "`{}` is {}, which does not fit in int64", name,
                   to_string(given->second));
    }
    if (const auto defined = definitions.find(name); defined != definitions.end())
      return of_number(TRY(defined_number(*defined)));
    return error(Code::Case, "`{}` is not a scalar, a shape symbol or a `define`", name);
  };
  const auto combine = [](ir::BinaryOp op, ir::Value left, ir::Value right) {
    return ir::evaluate(op, left, right);
  };
  const Result<ir::Value> value = formula.fold<ir::Value>(of_number, of_name, combine);
  return static_cast<std::int64_t>(TRY(of_the_case(value, formula.location)).integer());
}

}  // namespace flatir::golden
