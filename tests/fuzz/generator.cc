#include <flatir/ir/builtins.h>
#include <flatir/ir/launch.h>
#include <flatir/tests/fuzz/generator.h>

#include <cmath>
#include <random>

namespace flatir::fuzz {

using namespace ir;
using enum BinaryOp;

namespace {

constexpr int kThreads = 3;
constexpr int kRow = 16;
constexpr std::uint32_t kScalarKinds = static_cast<std::uint32_t>(ScalarKind::Float8E5M2) + 1;

/// Mostly small numbers, so that few programs overflow, and sometimes the ends of the type.
Value interesting(DType type, std::uint64_t choice) {
  const std::uint64_t which = choice / 32;
  if (type.is_float()) {
    constexpr std::array kSpecial{-0.0,    HUGE_VAL, -HUGE_VAL, double{NAN}, 1e-7,
                                  65504.0, 1e-40,    3e38,      0.1,         1e19};
    if (choice % 32 > 25) return Value::from_double(type, kSpecial[which % kSpecial.size()]);
    return Value::from_double(type,
                              (static_cast<double>(which % 400) - (which % 2 == 0 ? 0 : 400)) / 14);
  }
  if (choice % 32 == 31)
    return Value::from_integer(
        type, which % 2 == 0 ? max_of(type) - (which % 3) : min_of(type) + (which % 3));
  if (type.is_bool()) return Value::from_bool(which % 2 == 1);
  return Value::from_integer(type,
                             Wide{which % 10} * (type.is_signed() && choice % 3 == 1 ? -1 : 1));
}

/// A tensor whose last dimension is a row of kRow elements.
struct Row {
  Var tensor;
  std::optional<Expr> first_index;

  [[nodiscard]] DType dtype() const { return tensor.tensor_type().dtype(); }
};

struct Helper {
  std::string name;
  DType argument;
  DType result;
};

/// Writes the body of one function.
class BodyGenerator {
 public:
  BodyGenerator(Builder& out, Choices& choices, std::span<const DType> types,
                std::span<const Helper> helpers)
      : out_(out), choices_(choices), types_(types), helpers_(helpers) {}

  void add(Row row) { scope_.rows.push_back(row); }
  void add(Expr value) { scope_.values.push_back(value); }
  void may_return(DType type) { returns_ = type; }

  void statements(int depth) {
    for (int count = 1 + choices_.below(3 + depth); count > 0; --count) statement(depth);
  }

  Expr value(DType type, int depth) {
    if (type.is_vector()) return vector(type, depth);
    const Expr made = depth == 0 ? leaf(type) : compound(type, depth - 1);
    // Offering it again makes common subexpressions.
    if (depth > 0 && made.entry().expansion < 60 && choices_.one_in(3)) add(made);
    return made;
  }

 private:
  struct Scope {
    std::vector<Expr> values;
    std::vector<TensorLoad> scalars;
    std::vector<Row> rows;
    bool in_loop = false;
  };

  DType any_type() { return choices_.pick(types_); }
  std::string_view name() {
    return choices_.pick(std::array{"a", "b", "i", "max", "double", "threadIdx", "größe", "T"});
  }

  template <class Fill>
  void scoped(const Fill& fill) {
    const Scope outer = scope_;
    fill();
    scope_ = outer;
  }

  TensorLoad element(const Row& row, Expr index) {
    return row.first_index ? out_.load(row.tensor, {*row.first_index, index})
                           : out_.load(row.tensor, {index});
  }

  Expr index(int depth) {
    return choices_.one_in(2) ? value(int32, depth) % kRow : out_.expr(choices_.below(4));
  }

  Expr vector_index(int lanes, int depth) {
    switch (choices_.below(4)) {
      case 0: return out_.ramp(value(int32, depth) % (kRow / lanes) * lanes, 1, lanes);
      case 1: return out_.ramp(choices_.below(kRow - lanes + 1), 1, lanes);
      case 2: return out_.ramp(0, choices_.below(3), lanes);
      default: return value(int32.with_lanes(lanes), depth) % kRow;
    }
  }

  Expr leaf(DType type) {
    const int kind = choices_.below(5);
    if (kind == 0) return out_.constant(interesting(type, choices_.below(1 << 20)));
    if (kind == 1) return out_.convert(element(choices_.pick(scope_.rows), index(0)), type);
    const std::size_t recent = std::min<std::size_t>(scope_.values.size(), 6);
    return out_.convert(choices_.pick(std::span(scope_.values).last(recent)), type);
  }

  Expr binary(DType type, int depth) {
    std::vector<BinaryOp> ops;
    for (int op = 0; op <= static_cast<int>(Or); ++op) {
      if (accepts(static_cast<BinaryOp>(op), type) && !is_comparison(static_cast<BinaryOp>(op)))
        ops.push_back(static_cast<BinaryOp>(op));
    }
    const BinaryOp op = choices_.pick(ops);
    const Expr a = value(type, depth);
    Expr b = value(type, depth);
    if (op == LShift || op == RShift) b = b & (type.bits() - 1);
    if (type.is_integer() && Div <= op && op <= CeilDiv) b = out_.select(b == 0, 3, b);
    return out_.binary(op, a, b);
  }

  /// The kind of arithmetic that addresses are made of, and that the simplifier has rules for.
  Expr address_like(DType type, int depth) {
    if (depth < 0) return choices_.one_in(2) ? leaf(type) % (2 + choices_.below(15)) : leaf(type);
    const Expr a = address_like(type, depth - 1 - choices_.below(2));
    const BinaryOp op = choices_.pick(std::array{Add, Add, Sub, Mul, Mul, FloorDiv, FloorMod,
                                                 FloorMod, CeilDiv, Min, Max, BitwiseXor});
    if ((op == Add || op == Sub) && !choices_.one_in(3))
      return out_.binary(op, a, address_like(type, depth - 1));
    const int constant = choices_.pick(std::array{1, 2, 4, 8, 3, 6, 12, 16});
    return out_.binary(op, a, type.is_signed() && choices_.one_in(6) ? -constant : constant);
  }

  Expr comparison(int lanes, int depth) {
    const DType type = any_type().with_lanes(lanes);
    const BinaryOp op = choices_.pick(std::array{LT, LE, EQ, NE, GT, GE});
    const Expr a = value(type, depth);
    return out_.binary(op, a, value(type, choices_.below(depth + 1)));
  }

  Expr math(DType type, int depth) {
    if (type.is_bool()) return !value(type, depth);
    if (!type.is_float() && choices_.one_in(2)) return ~value(type, depth);
    if (!type.is_float() || type.bits() == 8) return out_.call("tirx.abs", {value(type, depth)});
    const std::string op =
        choices_.pick(std::array{"abs", "sqrt", "floor", "ceil", "trunc", "round", "fma"});
    Operands args;
    for (int count = op == "fma" ? 3 : 1; count > 0; --count) args.emplace_back(value(type, depth));
    return out_.call("tirx." + op, args);
  }

  Expr choice(DType type, int depth) {
    const bool lazy = choices_.one_in(2);
    const Expr condition = comparison(lazy ? 1 : type.lanes, depth);
    const Expr a = value(type, depth);
    const Expr b = value(type, depth);
    return lazy ? out_.call(op::kIfThenElse, {condition, a, b}) : out_.select(condition, a, b);
  }

  Expr call_helper(int depth) {
    const Helper helper = choices_.pick(helpers_);
    const Expr argument = value(helper.argument, depth);
    return out_.call(out_.global_var(helper.name),
                     {argument, scope_.rows.front().tensor, *scope_.rows.front().first_index},
                     out_.type(helper.result));
  }

  Expr compound(DType type, int depth) {
    switch (choices_.below(12)) {
      case 0: return leaf(type);
      case 1: return out_.cast(value(any_type(), depth), type);
      case 2: return out_.convert(element(choices_.pick(scope_.rows), index(depth)), type);
      case 3: return choice(type, depth);
      case 4: return math(type, depth);
      case 5: {
        const Expr bound = value(any_type(), depth);
        const Var var = out_.var(name(), bound.type());
        Expr body;
        scoped([&] {
          add(var);
          body = value(type, depth);
        });
        return out_.let(var, bound, body);
      }
      case 6: return helpers_.empty() ? leaf(type) : out_.convert(call_helper(depth), type);
      case 7: {
        if (!choices_.one_in(3)) return binary(type, depth);
        const Expr source = vector(type.with_lanes(2), depth);
        return out_.shuffle({source}, {choices_.below(2)});
      }
      case 8: return type.is_bool() ? comparison(1, depth) : binary(type, depth);
      default:
        return type.is_bool()      ? comparison(1, depth)
               : type.is_integer() ? address_like(type, depth + 1)
                                   : binary(type, depth);
    }
  }

  Expr vector(DType type, int depth) {
    const int inner = std::max(depth - 1, 0);
    switch (choices_.below(depth == 0 ? 2 : 6)) {
      case 0: return out_.broadcast(value(type.element(), inner), type.lanes);
      case 1: {
        const Row row = choices_.pick(scope_.rows);
        return out_.convert(element(row, depth == 0 ? out_.ramp(0, 1, type.lanes)
                                                    : vector_index(type.lanes, inner)),
                            type);
      }
      case 2: return choice(type, inner);
      case 3: return math(type, inner);
      default: return binary(type, inner);
    }
  }

  void store(int lanes) {
    const Row row = choices_.pick(scope_.rows);
    const Expr stored = value(row.dtype().with_lanes(lanes), 1 + choices_.below(3));
    Element(element(row, lanes == 1 ? index(1) : vector_index(lanes, 1))) = stored;
  }

  void loop(int depth) {
    const DType type = choices_.pick(std::array{int32, int32, int32, int64, uint8, int8});
    const Expr begin =
        choices_.one_in(4) ? value(type, 1) % 4 : out_.convert(choices_.below(3), type);
    const Expr end =
        choices_.one_in(3) ? value(type, 1) % 6 : out_.convert(choices_.below(6), type);
    const Expr step = choices_.one_in(6) ? value(type, 0) % 3 + 1
                                         : out_.convert(choices_.one_in(4) ? 2 : 1, type);
    const ForKind kind = choices_.pick(
        std::array{ForKind::Default, ForKind::Unrolled, ForKind::Vectorized, ForKind::Parallel});
    out_.for_range(name(), begin, end, {.step = step, .kind = kind}, [&](Var var) {
      scoped([&] {
        add(var);
        scope_.in_loop = true;
        statements(depth - 1);
      });
    });
  }

  /// Close to what vectorizes, so that each of its conditions is sometimes the one that fails.
  void vectorizable_loop() {
    const int lanes = choices_.pick(std::array{4, 2, 8, 3});
    const int begin = choices_.one_in(3) ? choices_.below(3) : 0;
    out_.for_range("v", begin, begin + lanes, {.kind = ForKind::Vectorized}, [&](Var var) {
      scoped([&] {
        const auto shifted = [&] { return var + (choices_.one_in(4) ? choices_.below(5) : 0); };
        add(var);
        for (int count = 1 + choices_.below(2); count > 0; --count) {
          const Row from = choices_.pick(scope_.rows);
          add(out_.bind(name(), element(from, shifted())));
          const Row to = choices_.pick(scope_.rows);
          const Expr stored = value(to.dtype(), choices_.below(3));
          Element(element(to, shifted())) = stored;
        }
      });
    });
  }

  void while_loop(int depth) {
    const Scalar left = out_.scalar("left", int32, 1 + choices_.below(3));
    out_.while_scope(left > 0 && value(boolean, 1), [&] {
      scoped([&] {
        left.set_as(left - 1);
        scope_.in_loop = true;
        statements(depth - 1);
      });
    });
  }

  void local_array() {
    const std::array layouts{Layout{{{kRow, 1}}}, Layout{{{4, 1}, {4, 4}}},
                             Layout{{{kRow, 2}}, {}, {{"m", 3}}},
                             Layout{{{kRow, 1}}, {}, {}, Swizzle{1, 1, 2}}};
    TensorOptions options{.scope = MemoryScope::Local};
    if (choices_.one_in(2)) options.layout = out_.layout(choices_.pick(layouts));
    const Row from = choices_.pick(scope_.rows);
    const Tensor local = out_.alloc(name(), out_.tensor_type({kRow}, any_type(), options));
    out_.for_range("i", kRow, [&](Var i) { local[i] = element(from, i); });
    add(Row{local});
  }

  /// A computed NaN's bits are unspecified, so only integers are seen as another type.
  void alias() {
    const Row row = choices_.pick(scope_.rows);
    const TensorType type = row.tensor.tensor_type();
    if (type.layout()) return;
    const DType dtype = row.dtype().is_integer() && choices_.one_in(2)
                            ? (row.dtype().bits() > 16 ? int16 : uint8)
                            : row.dtype();
    const Expr start =
        out_.address_of(row.tensor, row.first_index ? Operands{*row.first_index, 0} : Operands{0});
    const int offset = dtype.bits() < row.dtype().bits() ? choices_.below(kRow) : 0;
    add(Row{out_.view(name(), out_.tensor_type({kRow}, dtype, {.scope = type.scope()}), start,
                      offset)});
  }

  void leave() {
    const Expr condition = comparison(1, 1);
    if (scope_.in_loop) {
      out_.if_scope(condition,
                    [&] { choices_.one_in(2) ? out_.break_loop() : out_.continue_loop(); });
    } else if (returns_) {
      out_.if_scope(condition, [&] { scoped([&] { out_.return_value(value(*returns_, 1)); }); });
    } else {
      const Expr bounded = out_.bind(name(), value(int32, 1) * 4);
      out_.assert_that(bounded % 4 == 0 && bounded < 400, {"a \"quoted\" %s */ \\", "\nmessage"});
      add(bounded);
    }
  }

  void statement(int depth) {
    switch (choices_.below(depth == 0 ? 10 : 16)) {
      case 1: return add(out_.bind(name(), value(any_type(), 2)));
      case 2: {
        const DType type = any_type();
        const Expr initial = value(type, 1);
        return add(scope_.scalars.emplace_back(out_.scalar(name(), type, initial)));
      }
      case 3: {
        if (scope_.scalars.empty()) return store(1);
        const TensorLoad scalar = choices_.pick(scope_.scalars);
        return Scalar(scalar).set_as(value(scalar.dtype(), 2));
      }
      case 4: return store(choices_.pick(std::array{4, 2, 8}));
      case 5: return leave();
      case 6: return alias();
      case 7: return helpers_.empty() ? store(1) : add(out_.bind(name(), call_helper(1)));
      case 10:
      case 11: return loop(depth);
      case 12: return vectorizable_loop();
      case 13: return choices_.one_in(2) ? while_loop(depth) : local_array();
      case 14:
      case 15: {
        const Builder::Body branch = [&] { scoped([&] { statements(depth - 1); }); };
        const Expr condition = value(boolean, 2);
        return out_.if_scope(condition, branch, choices_.one_in(2) ? branch : nullptr);
      }
      default: return store(1);
    }
  }

  Builder& out_;
  Choices& choices_;
  std::span<const DType> types_;
  std::span<const Helper> helpers_;
  std::optional<DType> returns_;
  Scope scope_;
};

Result<Function> generate_helper(const Helper& helper, Choices& choices,
                                 std::span<const DType> types, std::span<const Helper> earlier) {
  Builder out(helper.name);
  out.make_private();
  out.set_return_type(out.type(helper.result));
  BodyGenerator body(out, choices, types, earlier);
  body.add(out.input_scalar("x", helper.argument));
  const Var rows = out.symbol("rows");
  const Tensor shared = out.tensor_param("t", {rows, kRow}, types[0]);
  body.add(Row{shared, out.input_scalar("row", int32)});
  body.add(rows);
  body.may_return(helper.result);
  if (choices.one_in(2)) body.statements(0);
  out.return_value(body.value(helper.result, 2));
  return out.finish();
}

}  // namespace

Result<Program> generate(const Tape& tape, Form form) {
  Choices choices(tape);
  std::mt19937_64 data(choices.below(1 << 16));
  std::vector<DType> types{int32};
  for (int i = 0; i < 2; ++i)
    types.push_back({static_cast<ScalarKind>((choices.below(kScalarKinds) + 3) % kScalarKinds), 1});

  std::vector<Function> functions;
  std::vector<Helper> helpers;
  for (int count = choices.below(3); count > 0; --count) {
    const Helper helper{fmt::format("helper{}", count), choices.pick(types), choices.pick(types)};
    functions.push_back(TRY(generate_helper(helper, choices, types, helpers)));
    helpers.push_back(helper);
  }

  Program program;
  Builder out("main");
  if (choices.one_in(2)) out.set_attr(attr::kNoAlias, true);
  const Var n = out.symbol("n");
  std::vector<Var> tensors;
  for (const DType type : types) {
    tensors.push_back(
        out.tensor_param("t", {tensors.size() == 1 ? Operand(n) : kThreads, kRow}, type));
    runtime::Array& array =
        program.tensors.emplace_back(TRY(runtime::Array::zeros(type, {kThreads, kRow})));
    for (std::int64_t i = 0; i < array.size(); ++i) array.set(i, interesting(type, data() >> 8));
  }
  program.number = interesting(types.back(), data() >> 8);
  const Var number = out.input_scalar("s", types.back());

  const auto for_thread = [&](Var thread) {
    BodyGenerator body(out, choices, types, helpers);
    for (const Var tensor : tensors) body.add(Row{tensor, thread});
    for (const Var var : {n, number, thread}) body.add(var);
    for (int round = 0; round < 2; ++round) body.statements(2);
  };
  if (form == Form::HostLoop) {
    out.for_range("thread", kThreads, for_thread);
  } else {
    device_entry(out, {{1}, {kThreads}},
                 [&] { for_thread(out.bind("thread", out.call(op::kThreadIdx))); });
  }
  functions.push_back(TRY(out.finish()));
  program.module = TRY(Module::of(std::move(functions)));
  return program;
}

}  // namespace flatir::fuzz
