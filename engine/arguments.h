#pragma once

// Arguments as the command line and a case file write them.

#include <flatir/runtime/array.h>
#include <flatir/runtime/executable.h>

#include <map>
#include <string>
#include <variant>

namespace flatir::engine {

/// Numbers as written: int64, uint64, float64 or bool. One number alone has no dimensions.
struct Numbers {
  std::vector<ir::Value> values;
  std::vector<std::int64_t> shape;
};
struct File {
  std::string path;
};
struct Zeros {};
/// Close to the standard normal distribution, or for an integer type `integers(-8, 8)`.
struct Normal {};
/// Whole numbers from `low` to `high` inclusive, in any type. Sums of small ones are exact.
struct Integers {
  std::int64_t low;
  std::int64_t high;
};

/// A tensor map over the elements of a file.
struct MappedFile {
  File file;
  runtime::TensorMapOptions options;
};

using Input = std::variant<Numbers, File, Zeros, Normal, Integers, MappedFile>;
/// By the name of a parameter or of a shape symbol.
using Inputs = std::map<std::string, Input, std::less<>>;

[[nodiscard]] inline bool is_random(const Input& input) {
  return std::holds_alternative<Normal>(input) || std::holds_alternative<Integers>(input);
}

/// Reads `3`, `[[1, 2], [3, 4]]`, `zeros`, `randn`, `integers(-2, 2)`, a path to a `.npy` file, or
/// `map:FILE.npy,box=64x64`.
Result<Input> parse_input(std::string_view text);

/// An array of a known type and shape. Random values depend on `name` and `seed` alone, and are the
/// same on every platform.
Result<runtime::Array> make_array(const Input& input, ir::DType dtype,
                                  std::vector<std::int64_t> shape, std::string_view name,
                                  std::uint64_t seed = 0);

/// The arguments of one call, which own their tensors.
class Arguments {
 public:
  /// Every parameter needs an input. Those that have no shape take it from the others. Inputs that
  /// describe no tensor at all fail with `malformed`, and those that the function would refuse with
  /// Code::Argument.
  static Result<Arguments> make(const ir::Function& function, const Inputs& inputs,
                                std::uint64_t seed = 0, Code malformed = Code::Argument);

  [[nodiscard]] Result<Arguments> clone() const;
  /// Arguments for any function whose parameters have these names. The views are valid while this
  /// object lives.
  Result<std::vector<runtime::Argument>> views(const ir::Function& function);
  Result<runtime::Array*> tensor(std::string_view name);
  /// The names of the tensors, in the function's order.
  [[nodiscard]] std::vector<std::string> tensor_names() const;
  /// Each scalar parameter, and each symbol that an input gives or that is a tensor's extent.
  [[nodiscard]] const std::map<std::string, ir::Value, std::less<>>& numbers() const {
    return numbers_;
  }

 private:
  struct Named {
    std::string name;
    std::variant<std::monostate, ir::Value, runtime::Array> value;
    /// Set for a tensor map.
    std::optional<runtime::TensorMapOptions> map;
    /// The argument whose elements it maps, if another has the same file.
    std::optional<std::size_t> owner;
  };

  [[nodiscard]] std::optional<runtime::Argument> view(Named& named);
  /// Null if the argument has no elements yet, or is a number.
  [[nodiscard]] runtime::Array* array_of(Named& named);

  std::vector<Named> named_;
  std::map<std::string, ir::Value, std::less<>> numbers_;
};

/// The function of that name, or else the module's only exported function, not counting `others`.
Result<ir::Function> entry_function(const ir::Module& module, std::string_view name,
                                    std::span<const std::string> others = {});

}  // namespace flatir::engine
