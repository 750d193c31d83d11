#include <flatir/engine/arguments.h>
#include <flatir/engine/tensor_maps.h>
#include <flatir/ir/builtins.h>
#include <flatir/runtime/host/numbers.h>

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

namespace flatir::engine {
namespace {

using ir::DType;
using ir::Value;
using runtime::Array;
using runtime::check_holds;

constexpr std::size_t kMaxRank = 32;

/// SplitMix64. The standard library's distributions differ from one platform to the next.
class Random {
 public:
  Random(std::string_view name, std::uint64_t seed) : state_(seed) {
    for (const char letter : name) state_ = next() ^ static_cast<unsigned char>(letter);
  }

  std::int64_t between(std::int64_t low, std::int64_t high) {
    return static_cast<std::int64_t>(low + next() % (ir::Wide{high} - low + 1));
  }
  /// The sum of twelve uniform numbers, which needs no logarithm and so is exact everywhere.
  double normal() {
    std::uint64_t sum = 0;
    for (int i = 0; i < 6; ++i) {
      const std::uint64_t two = next();
      sum += (two >> 32) + (two & UINT32_MAX);
    }
    return static_cast<double>(sum) * 0x1p-32 - 6;
  }

 private:
  std::uint64_t next() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  std::uint64_t state_;
};

template <class Number>
std::optional<Number> read_all(std::string_view text) {
  Number number{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  return failure == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

std::optional<Value> parse_number(std::string_view text) {
  if (text == "True" || text == "true") return Value::from_bool(true);
  if (text == "False" || text == "false") return Value::from_bool(false);
  if (text.starts_with('+')) text.remove_prefix(1);
  if (const auto number = read_all<std::int64_t>(text))
    return Value::from_integer(ir::int64, *number);
  if (const auto number = read_all<std::uint64_t>(text))
    return Value::from_integer(ir::uint64, *number);
  if (const auto number = read_all<double>(text)) return Value::from_double(ir::float64, *number);
  return std::nullopt;
}

/// Reads a number or nested lists of them, whose lengths must agree at each depth.
class NumberReader {
 public:
  explicit NumberReader(std::string_view text) : rest_(text) {}

  std::optional<Numbers> read() && {
    if (!item(0) || !peek().empty()) return std::nullopt;
    return std::move(numbers_);
  }

 private:
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.substr(0, 1);
  }
  bool take(std::string_view mark) { return peek() == mark && (rest_.remove_prefix(1), true); }

  bool item(std::size_t depth) {
    std::vector<std::int64_t>& shape = numbers_.shape;
    if (!take("[")) {
      const std::string_view word = rest_.substr(0, rest_.find_first_of(",] \t\r\n"));
      rest_.remove_prefix(word.size());
      const std::optional<Value> number = parse_number(word);
      if (number) numbers_.values.push_back(*number);
      return number && depth == shape.size();
    }
    if (depth == shape.size()) {
      if (!numbers_.values.empty() || depth == kMaxRank) return false;
      shape.push_back(-1);
    }
    std::int64_t length = 0;
    for (; !take("]"); ++length) {
      if (!item(depth + 1) || (!take(",") && peek() != "]")) return false;
    }
    if (shape[depth] < 0) shape[depth] = length;
    return shape[depth] == length;
  }

  std::string_view rest_;
  Numbers numbers_;
};

Result<> fill_integers(Array& array, Integers range, std::string_view name, std::uint64_t seed) {
  for (const std::int64_t bound : {range.low, range.high}) {
    TRY(check_holds(array.dtype(), Value::from_integer(ir::int64, bound), name));
  }
  Random random(name, seed);
  for (std::int64_t i = 0; i < array.size(); ++i) {
    array.set(i, Value::from_integer(ir::int64, random.between(range.low, range.high)));
  }
  return {};
}

Result<> fill_normal(Array& array, std::string_view name, std::uint64_t seed) {
  const DType dtype = array.dtype();
  if (!dtype.is_float()) {
    const auto most = static_cast<std::int64_t>(std::min<ir::Wide>(max_of(dtype), 8));
    return fill_integers(array, {dtype.is_signed() ? -8 : 0, most}, name, seed);
  }
  Random random(name, seed);
  for (std::int64_t i = 0; i < array.size(); ++i)
    array.set(i, Value::from_double(ir::float64, random.normal()));
  return {};
}

Result<> fill_numbers(Array& array, const Numbers& numbers, std::string_view name) {
  const bool repeats = numbers.shape.empty();
  std::vector<std::int64_t> shape = array.shape();
  if (array.dtype().is_vector()) shape.push_back(array.dtype().lanes);
  if (!repeats &&
      (numbers.shape.size() == 1 ? numbers.shape[0] != array.size() : numbers.shape != shape)) {
    return error(Code::Argument, "`{}` has shape {}, but its list has {}", name,
                 runtime::shape_text(shape), runtime::shape_text(numbers.shape));
  }
  for (const Value value : numbers.values) TRY(check_holds(array.dtype(), value, name));
  for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, numbers.values[repeats ? 0 : i]);
  return {};
}

/// The shape of a nested list whose rank is the tensor's. A flat list that fills a matrix gives
/// none.
std::optional<std::vector<std::int64_t>> own_shape(const Input& input, ir::TensorType type) {
  const auto* numbers = std::get_if<Numbers>(&input);
  const std::size_t rank = type.shape().size();
  if (numbers == nullptr || numbers->shape.size() != rank + (type.dtype().is_vector() ? 1 : 0))
    return std::nullopt;
  return std::vector(numbers->shape.begin(), numbers->shape.begin() + rank);
}

Result<Value> one_number(const Input& input, ir::Var var) {
  const auto* numbers = std::get_if<Numbers>(&input);
  if (!var.dtype().is_scalar() || numbers == nullptr || !numbers->shape.empty()) {
    return error(Code::Argument, "`{}` is {}, and {}", var.name(), describe(var.type()),
                 var.dtype().is_scalar() ? "needs a number" : "cannot be given from here")
        .at(var.location());
  }
  TRY(check_holds(var.dtype(), numbers->values[0], var.name()));
  return cast(numbers->values[0], var.dtype());
}

/// Whether each parameter has an input, and each input a parameter or a shape symbol.
Result<> check_names(const ir::Function& function, const Inputs& inputs) {
  std::vector<std::string_view> known;
  for (const ir::Var param : function.params()) known.push_back(param.name());
  for (const ir::Var symbol : function.symbols()) known.push_back(symbol.name());
  for (const auto& [name, input] : inputs) {
    if (const auto count = std::ranges::count(known, name); count != 1) {
      return error(Code::Argument, "`{}` has {} `{}`", function.name(),
                   count == 0 ? "no parameter" : "several parameters named", name)
          .help(known.empty() ? "" : fmt::format("it takes {}", fmt::join(known, ", ")));
    }
  }
  for (const ir::Var param : function.params()) {
    if (inputs.contains(param.name())) continue;
    return error(Code::Argument, "`{}` needs a value for `{}`", function.name(), param.name())
        .at(param.location());
  }
  return {};
}

template <class T>
Result<T> with_code(Code code, Result<T> result) {
  if (!result && result.error().code == Code::Argument) result.error().code = code;
  return result;
}

}  // namespace

Result<Input> parse_input(std::string_view text) {
  constexpr std::string_view kIntegers = "integers(";
  if (text.starts_with("map:")) return Input(TRY(parse_tensor_map(text.substr(4))));
  if (text == "zeros") return Input(Zeros{});
  if (text == "randn") return Input(Normal{});
  if (text.starts_with(kIntegers) && text.ends_with(')')) {
    const std::string_view inside =
        text.substr(kIntegers.size(), text.size() - kIntegers.size() - 1);
    const std::optional<Numbers> bounds = NumberReader(fmt::format("[{}]", inside)).read();
    if (bounds && bounds->values.size() == 2 && bounds->values[0].type == ir::int64 &&
        bounds->values[1].type == ir::int64 &&
        bounds->values[0].integer() <= bounds->values[1].integer()) {
      return Input(Integers{static_cast<std::int64_t>(bounds->values[0].bits),
                            static_cast<std::int64_t>(bounds->values[1].bits)});
    }
  } else if (std::optional<Numbers> numbers = NumberReader(text).read()) {
    return Input(*std::move(numbers));
  } else if (text.ends_with(".npy") || text.starts_with("/")) {
    return Input(File{std::string(text)});
  }
  return error(Code::Argument, "`{}` is not a value", text.substr(0, 60))
      .help(
          "write a .npy path, a number, a list such as [1,2,3] with rows of one length, zeros, "
          "randn or integers(LOW,HIGH)");
}

Result<Array> make_array(const Input& input, DType dtype, std::vector<std::int64_t> shape,
                         std::string_view name, std::uint64_t seed) {
  if (const auto* file = std::get_if<File>(&input))
    return Array::from_npy(TRY(read_npy(file->path)), dtype, shape.empty() ? 0 : shape.back());
  Array array = TRY(Array::zeros(dtype, std::move(shape)));
  TRY(match(
      input, [&](const Numbers& numbers) { return fill_numbers(array, numbers, name); },
      [&](Normal) { return fill_normal(array, name, seed); },
      [&](Integers range) { return fill_integers(array, range, name, seed); },
      [](Zeros) { return Result<>(); }, [](const File&) { return Result<>(); },
      [&](const MappedFile&) -> Result<> {
        return error(Code::Argument, "`{}` is a tensor, and takes no tensor map", name);
      }));
  return array;
}

Array* Arguments::array_of(Named& named) {
  return std::get_if<Array>(named.owner ? &named_[*named.owner].value : &named.value);
}

std::optional<runtime::Argument> Arguments::view(Named& named) {
  if (const auto* number = std::get_if<Value>(&named.value)) return *number;
  Array* array = array_of(named);
  if (array == nullptr) return std::nullopt;
  if (named.map) return runtime::MappedTensor{array->view(), &*named.map};
  return array->view();
}

Result<Arguments> Arguments::make(const ir::Function& function, const Inputs& inputs,
                                  std::uint64_t seed, Code malformed) {
  TRY(with_code(malformed, check_names(function, inputs)));
  std::vector<std::pair<ir::Var, Value>> symbols;
  for (const ir::Var symbol : function.symbols()) {
    const auto given = inputs.find(symbol.name());
    if (given != inputs.end()) symbols.emplace_back(symbol, TRY(one_number(given->second, symbol)));
  }

  Arguments made;
  // The views point into it.
  made.named_.reserve(function.params().size());
  std::vector<std::optional<runtime::Argument>> known;
  for (const ir::Var param : function.params()) {
    Named& named = made.named_.emplace_back(Named{std::string(param.name())});
    const Input& input = inputs.find(param.name())->second;
    if (param.type().is_opaque(ir::opaque::kTensorMap)) {
      const auto* mapped = std::get_if<MappedFile>(&input);
      if (mapped == nullptr) {
        return error(malformed, "`{}` is a tensor map", param.name())
            .at(param.location())
            .help("give it as map:FILE.npy,box=64x64,swizzle=128");
      }
      named.map = mapped->options;
      if (const std::size_t owner = owner_of(mapped->file, function, inputs);
          !function.params()[owner].is(param)) {
        named.owner = owner;
      } else {
        named.value = TRY(with_code(malformed, read_mapped(mapped->file)));
      }
    } else if (!param.is_tensor()) {
      named.value = TRY(one_number(input, param));
    } else if (const auto shape = own_shape(input, param.tensor_type());
               shape || std::holds_alternative<File>(input)) {
      const ir::TensorType type = param.tensor_type();
      const auto declared = type.static_shape().value_or(std::vector<std::int64_t>());
      named.value = TRY(with_code(
          malformed, make_array(input, type.dtype(), shape.value_or(declared), named.name)));
    }
    known.push_back(named.map ? std::nullopt : made.view(named));
  }

  Result<std::vector<std::vector<std::int64_t>>> shapes =
      runtime::infer_shapes(function, known, symbols);
  if (!shapes) {
    if (shapes.error().message.starts_with("the shape of")) {
      shapes.error().code = malformed;
      shapes.error().hint = "give the symbol a value, as in n=1024";
    }
    return std::move(shapes.error());
  }
  for (std::size_t i = 0; i < known.size(); ++i) {
    if (known[i] || made.named_[i].map) continue;
    Named& named = made.named_[i];
    const DType dtype = function.params()[i].tensor_type().dtype();
    named.value = TRY(with_code(malformed, make_array(inputs.find(named.name)->second, dtype,
                                                      (*shapes)[i], named.name, seed)));
  }

  for (const auto& [symbol, value] : symbols) made.numbers_.emplace(symbol.name(), value);
  for (std::size_t i = 0; i < known.size(); ++i) {
    const ir::Var param = function.params()[i];
    if (const auto* number = std::get_if<Value>(&made.named_[i].value))
      made.numbers_.emplace(param.name(), *number);
    for (std::size_t axis = 0; axis < (*shapes)[i].size(); ++axis) {
      if (const auto symbol = param.tensor_type().shape()[axis].as<ir::Var>())
        made.numbers_.emplace(symbol->name(),
                              Value::from_integer(symbol->dtype(), (*shapes)[i][axis]));
    }
  }
  return made;
}

Result<Arguments> Arguments::clone() const {
  Arguments copy;
  copy.numbers_ = numbers_;
  for (const auto& [name, value, map, owner] : named_) {
    Named& named = copy.named_.emplace_back(Named{name, {}, map, owner});
    if (const auto* array = std::get_if<Array>(&value)) named.value = TRY(array->clone());
    if (const auto* number = std::get_if<Value>(&value)) named.value = *number;
  }
  return copy;
}

Result<std::vector<runtime::Argument>> Arguments::views(const ir::Function& function) {
  std::vector<runtime::Argument> found;
  for (const ir::Var param : function.params()) {
    const auto named = std::ranges::find(named_, param.name(), &Named::name);
    const std::optional<runtime::Argument> given =
        named != named_.end() ? view(*named) : std::nullopt;
    if (!given) {
      return error(Code::Argument, "there is no argument `{}` for `{}`", param.name(),
                   function.name())
          .at(param.location());
    }
    found.push_back(*given);
  }
  return found;
}

Result<Array*> Arguments::tensor(std::string_view name) {
  const auto named = std::ranges::find(named_, name, &Named::name);
  if (Array* array = named != named_.end() ? array_of(*named) : nullptr) return array;
  return error(Code::Argument, "there is no tensor parameter `{}`", name)
      .help(fmt::format("the tensors are {}", fmt::join(tensor_names(), ", ")));
}

std::vector<std::string> Arguments::tensor_names() const {
  std::vector<std::string> names;
  for (const Named& named : named_) {
    if (std::holds_alternative<Array>(named.value)) names.push_back(named.name);
  }
  return names;
}

Result<ir::Function> entry_function(const ir::Module& module, std::string_view name,
                                    std::span<const std::string> others) {
  if (!name.empty() && module.contains(name)) return module[name];
  std::vector<ir::Function> exported;
  std::vector<std::string_view> names;
  const std::vector<ir::Function> functions = TRY(module.functions());
  for (const ir::Function& function : functions) {
    if (!function.global_symbol() || function.attrs().flag(ir::attr::kKernel) ||
        std::ranges::count(others, function.name()) != 0)
      continue;
    exported.push_back(function);
    names.push_back(function.name());
  }
  if (exported.size() == 1) return exported[0];
  if (exported.empty()) return error(Code::NotFound, "the module exports no function");
  return error(Code::NotFound, "the module exports several functions")
      .help(fmt::format("name one of {}", fmt::join(names, ", ")));
}

}  // namespace flatir::engine
