#include <flatir/tests/fuzz/tiles/model.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

namespace flatir::fuzz::tiles {

using namespace ir;

namespace {

using Cells = std::vector<Cell>;

Cell exactly(Value value) { return {value, value}; }

/// Where each element of the slice is in its memory, or -1 if it is outside the tensor.
std::vector<int> positions(const Slice& slice, Actor actor) {
  std::vector<int> found{0};
  for (std::size_t axis = 0; axis < slice.ranges.size(); ++axis) {
    const int start = slice.ranges[axis].start.at(actor);
    const int edge = slice.tensor->shape[axis];
    std::vector<int> longer;
    for (const int outer : found) {
      for (int i = start; i < start + slice.ranges[axis].extent; ++i)
        longer.push_back(outer < 0 || i < 0 || i >= edge ? -1 : (outer * edge) + i);
    }
    found = std::move(longer);
  }
  for (int& position : found) position += position < 0 ? 0 : slice.tensor->offset;
  return found;
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

/// The float32 or float64 that is so many ULP above this one.
Value stepped(Value value, int ulps) {
  double number = value.to_double();
  const double toward = ulps < 0 ? -HUGE_VAL : HUGE_VAL;
  for (int left = std::abs(ulps); left > 0; --left) {
    number = value.type == float64
                 ? std::nextafter(number, toward)
                 : std::nextafter(static_cast<float>(number), static_cast<float>(toward));
  }
  return Value::from_double(value.type, number);
}

/// A kernel is within 2 ULP of the rounded true value, and narrow floats compute in float32.
Cell approximate(std::string_view name, Value argument) {
  const DType wide = argument.type == float64 ? float64 : float32;
  const auto around = [&](double number, int ulps) {
    return stepped(Value::from_double(wide, number), ulps);
  };
  const double x = argument.to_double();
  const auto bound = [&](int ulps) {
    if (name == "exp") return around(std::exp(x), ulps);
    if (name == "exp2") return around(std::exp2(x), ulps);
    if (name == "log2") return around(std::log2(x), ulps);
    if (name == "tanh") return around(std::tanh(x), ulps);
    return around(x / (1 + around(std::exp(-x), x < 0 ? ulps : -ulps).to_double()), ulps);
  };
  return {cast(bound(-2), argument.type), cast(bound(2), argument.type)};
}

Result<Cell> compute(std::string_view name, std::span<const Value> x) {
  static const std::map<std::string_view, BinaryOp> kBinary{
      {"add", BinaryOp::Add},  {"sub", BinaryOp::Sub},     {"mul", BinaryOp::Mul},
      {"fdiv", BinaryOp::Div}, {"maximum", BinaryOp::Max}, {"minimum", BinaryOp::Min}};
  const DType type = x[0].type;
  if (kBinary.contains(name)) return exactly(TRY(evaluate(kBinary.at(name), x[0], x[1])));
  if (is_approximate(name)) return approximate(name, x[0]);
  if (name == "sqrt") return exactly(Value::from_double(type, std::sqrt(x[0].to_double())));
  if (name == "reciprocal") return exactly(Value::from_double(type, 1 / x[0].to_double()));
  return exactly(name == "fma" ? fused_multiply_add(x[0], x[1], x[2]) : x[0]);
}

/// The operand's value for each element of the destination.
Cells spread(const Formula& formula, const Operand& operand, DType work, Actor actor) {
  const Shape shape = formula.destination.shape();
  if (const auto* number = std::get_if<Number>(&operand))
    return Cells(size_of(shape), exactly(Value::from_double(work, number->value)));
  const auto& slice = std::get<Slice>(operand);
  const Cells given = read(slice, actor, formula.padding);
  const std::vector<int> picked = broadcast(slice.shape(), shape).value();
  Cells cells;
  for (const int position : picked) cells.push_back(given[position]);
  return cells;
}

std::optional<Cells> elementwise(const Formula& formula, Actor actor) {
  const DType result = formula.destination.tensor->dtype;
  const DType work = formula.compute.value_or(result);
  if (formula.name == "zero") return spread(formula, Number{}, result, actor);
  std::vector<Cells> operands;
  for (const Operand& source : formula.sources)
    operands.push_back(spread(formula, source, work, actor));
  if (formula.name.starts_with("copy")) return operands[0];

  Cells cells;
  std::vector<Value> values(operands.size());
  for (std::size_t i = 0; i < operands[0].size(); ++i) {
    for (std::size_t k = 0; k < values.size(); ++k) values[k] = cast(operands[k][i].low, work);
    const Result<Cell> cell = compute(formula.name, values);
    if (!cell) return std::nullopt;
    cells.push_back({cast(cell->low, result), cast(cell->high, result)});
  }
  return cells;
}

/// Small multiples of an eighth add up exactly in any order, in any type that a sum may work in.
/// A sum of negative zeros would show which zero it started from.
bool sums_exactly(std::span<const Value> terms) {
  double total = 0;
  for (const Value term : terms) {
    const double number = term.to_double();
    if (number * 8 != std::floor(number * 8) || (number == 0 && std::signbit(number))) return false;
    total += std::abs(number);
  }
  return total < (1 << 20);
}

std::optional<Value> fold(std::string_view name, std::span<const Value> terms, Value start) {
  const BinaryOp op = name == "sum" ? BinaryOp::Add : name == "max" ? BinaryOp::Max : BinaryOp::Min;
  if (op == BinaryOp::Add && !sums_exactly(terms)) return std::nullopt;
  for (const Value term : terms) start = *evaluate(op, start, term);
  return start;
}

std::optional<Cells> reduce(const Formula& formula, Actor actor) {
  const auto& source = std::get<Slice>(formula.sources[0]);
  const DType result = formula.destination.tensor->dtype;
  const DType work = result.bits() >= 32 ? result : result.is_float() ? float32 : int32;
  const double first = formula.name == "sum" ? 0 : formula.name == "max" ? -HUGE_VAL : HUGE_VAL;
  const Value start = cast(Value::from_double(result.is_float() ? work : result, first), work);
  const Cells given = read(source, actor);
  Cells cells = read(formula.destination, actor);
  const std::size_t length = given.size() / cells.size();
  for (std::size_t row = 0; row < cells.size(); ++row) {
    std::vector<Value> terms;
    if (formula.accumulate) terms.push_back(cast(cells[row].low, work));
    for (std::size_t i = 0; i < length; ++i)
      terms.push_back(cast(given[(row * length) + i].low, work));
    const std::optional<Value> folded = fold(formula.name, terms, start);
    if (!folded) return std::nullopt;
    const bool saturates = source.tensor->dtype.is_float() && work != result;
    cells[row] = exactly(cast(saturates ? cast(*folded, float64) : *folded, result));
  }
  return cells;
}

}  // namespace

int size_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies());
}

bool Cell::admits(Value value) const {
  const double number = value.to_double();
  if (std::isnan(number)) return std::isnan(low.to_double()) || std::isnan(high.to_double());
  if (low == high) return value == low;
  return low.to_double() <= number && number <= high.to_double();
}

std::span<Cell> Memory::seen_by(Actor actor) {
  std::size_t copy = space == Space::Global ? 0 : actor.block;
  if (space == Space::Local) copy = (copy * parts) + actor.part;
  return std::span(cells).subspan(copy * size, size);
}

Shape Slice::shape() const {
  Shape extents;
  for (const Range& range : ranges) {
    if (!range.dropped) extents.push_back(range.extent);
  }
  return extents;
}

bool is_approximate(std::string_view name) {
  return name == "exp" || name == "exp2" || name == "log2" || name == "tanh" || name == "silu";
}

bool is_reduction(std::string_view name) { return name == "sum" || name == "max" || name == "min"; }

std::optional<std::vector<int>> broadcast(const Shape& source, const Shape& destination) {
  std::vector<int> picked(size_of(destination));
  if (without_ones(source) == without_ones(destination)) {
    std::iota(picked.begin(), picked.end(), 0);
    return picked;
  }
  int source_stride = 1;
  int stride = 1;
  for (std::size_t back = 1; back <= source.size(); ++back) {
    const int from = source[source.size() - back];
    const int to = back <= destination.size() ? destination[destination.size() - back] : 1;
    if (from != 1 && from != to) return std::nullopt;
    for (int i = 0; i < std::ssize(picked); ++i) picked[i] += i / stride % from * source_stride;
    source_stride *= from;
    stride *= to;
  }
  return picked;
}

Cells read(const Slice& slice, Actor actor, int padding) {
  const std::span<const Cell> memory = slice.tensor->memory->seen_by(actor);
  const Cell outside = exactly(Value::from_integer(slice.tensor->dtype, padding));
  Cells cells;
  for (const int position : positions(slice, actor))
    cells.push_back(position < 0 ? outside : memory[position]);
  return cells;
}

void write(const Slice& slice, Actor actor, std::span<const Cell> cells) {
  const std::span<Cell> memory = slice.tensor->memory->seen_by(actor);
  const std::vector<int> places = positions(slice, actor);
  for (std::size_t i = 0; i < places.size(); ++i) {
    if (places[i] >= 0) memory[places[i]] = cells[i];
  }
}

bool predict(const Formula& formula, std::span<const Actor> actors) {
  const bool reduces = is_reduction(formula.name);
  std::vector<Cells> results;
  for (const Actor actor : actors) {
    std::optional<Cells> cells = reduces ? reduce(formula, actor) : elementwise(formula, actor);
    if (!cells) return false;
    results.push_back(*std::move(cells));
  }
  for (std::size_t i = 0; i < actors.size(); ++i) write(formula.destination, actors[i], results[i]);
  formula.destination.tensor->memory->approximate |= is_approximate(formula.name);
  return true;
}

Matrix Matrix::of(const Slice& slice, Actor actor, bool transpose) {
  const Shape shape = slice.shape();
  const Cells cells = read(slice, actor);
  Matrix matrix{shape[transpose ? 1 : 0], shape[transpose ? 0 : 1]};
  for (int i = 0; i < matrix.rows; ++i) {
    for (int j = 0; j < matrix.columns; ++j) {
      const int position = transpose ? (j * matrix.rows) + i : (i * matrix.columns) + j;
      matrix.elements.push_back(cells[position].low.to_double());
    }
  }
  return matrix;
}

void multiply(const Slice& result, Actor actor, const Matrix& a, const Matrix& b,
              const Slice* addend) {
  const Cells before = addend != nullptr ? read(*addend, actor) : Cells();
  Cells cells;
  for (int i = 0; i < a.rows; ++i) {
    for (int j = 0; j < b.rows; ++j) {
      double sum = addend != nullptr ? before[cells.size()].low.to_double() : 0;
      for (int k = 0; k < a.columns; ++k)
        sum += a.elements[(i * a.columns) + k] * b.elements[(j * b.columns) + k];
      cells.push_back(exactly(Value::from_double(float32, sum)));
    }
  }
  write(result, actor, cells);
}

}  // namespace flatir::fuzz::tiles
