#pragma once

// What the `[launch]` of a case file asks for. docs/cuda-cases.md describes each key.

#include <flatir/golden/launch/formula.h>

#include <optional>

namespace flatir::golden {

class Table;

/// A string of the case file.
struct Written {
  std::string text;
  Location location;
};

struct Launch {
  struct Parameter {
    std::string name;
    /// A dtype, or the name of a `define` that gives one.
    Written type;
    /// Absent for a scalar.
    std::optional<std::vector<Formula>> shape;
  };
  /// An address or a tensor map that is written into a tensor.
  struct Pointer {
    Written tensor;
    std::uint64_t offset = 0;
    Written target;
  };
  struct Variable {
    Written name;
    Written tensor;
  };

  Location location;
  std::vector<Parameter> parameters{};
  std::vector<Written> arguments{};
  /// Up to three extents each. Those that are left out are 1, but no `cluster` means none.
  std::vector<Formula> grid{};
  std::vector<Formula> block{};
  std::vector<Formula> cluster{};
  std::optional<Formula> shared{};
  bool cooperative = false;
  std::vector<Pointer> pointers{};
  std::vector<Variable> variables{};
};

Result<Launch> read_launch(Table table);

}  // namespace flatir::golden
