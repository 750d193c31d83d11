// Atomic accesses and fences, with PTX's orders and scopes.

#include <flatir/ir/operators/rows.h>

namespace flatir::ir {
namespace {

using enum Accepts;

/// The instruction is chosen by the value, so memory of another type would get its raw bits.
Result<> check_access(Call call, DType value) {
  TRY(check_whole_words(call, value));
  const auto pointer = call.args()[0].type().to<PtrType>();
  const DType stored = pointer.element_type().prim();
  if (!stored || stored == value ||
      (stored.is_integer() && value.is_integer() && stored.total_bits() == value.total_bits())) {
    return {};
  }
  return error(Code::Type, "`{}` is given {} for a pointer to {}", call.op_name(), to_string(value),
               to_string(stored))
      .help("convert the value with T.Cast, or view the memory with the value's type");
}

/// For an operator whose second operand is what it stores.
Result<> check_update(Node node) {
  return check_access(node.to<Call>(), node.to<Call>().args()[1].dtype());
}

/// The result depends on whether the integers have a sign, so there the types must be equal.
Result<> check_integer_update(Node node) {
  const auto call = node.to<Call>();
  TRY(check_update(node));
  const DType stored = call.args()[0].type().to<PtrType>().element_type().prim();
  if (call.dtype().is_integer() && (!stored || stored == call.dtype())) return {};
  return error(Code::Type, "`{}` takes an integer of the very type that it points to, not {}",
               call.op_name(), to_string(call.dtype()));
}

Result<> check_shared_by_threads(Call call) {
  if (call.args()[0].type().to<PtrType>().scope() != MemoryScope::Local) return {};
  return error(Code::Type, "`{}` works on global or shared memory, not local", call.op_name());
}

}  // namespace

Result<> check_whole_words(Call call, DType type) {
  if (type.is_scalar() && type.has_arithmetic() && type.bits() >= 32) return {};
  return error(Code::Type, "`{}` takes numbers of 32 or 64 bits, not {}", call.op_name(),
               to_string(type));
}

std::vector<Operator> atomic_rows() {
  std::vector<Operator> rows;
  const auto add = [&](std::string_view name, std::string summary,
                       std::vector<Parameter> parameters, TypeRule result,
                       Result<> (*check)(Node)) -> Operator& {
    return rows.emplace_back(Operator{.name = "tirx.cuda." + std::string(name),
                                      .parameters = std::move(parameters),
                                      .result = std::move(result),
                                      .place = Place::Device,
                                      .check = check,
                                      .summary = std::move(summary)});
  };
  const Parameter word{.name = "pointer", .accepts = Pointer, .types_literals = true};
  const Parameter value{"value", Number};
  const Parameter expected{"expected", Number};
  const Parameter order{"order", Text, "relaxed", {"relaxed", "acquire", "release", "acq_rel"}};
  const Parameter scope{"scope", Text, "gpu", {"cta", "cluster", "gpu", "sys"}};
  const returns::LikeOperand old{1};

  // These two are upstream's, and have no order or scope.
  add("atomic_add", "CUDA's `atomicAdd`: a relaxed atomic addition, which gives the old value.",
      {word, value}, old, check_update)
      .cuda = "atomic_add($pointer, $value)";
  add("atomic_cas",
      "CUDA's `atomicCAS`: stores `value` if the word is `expected`, and gives the old value.",
      {word, expected, value}, old, check_update)
      .cuda = "atomic_cas($pointer, $expected, $value)";

  const std::size_t first_ordered = rows.size();
  const auto add_update = [&](std::string_view name, std::string_view action,
                              std::string_view operation, auto check) {
    add(name, fmt::format("Atomically {}, and gives the old value.", action),
        {word, value, order, scope}, old, check)
        .ptx = fmt::format("atom.$order.$scope.{} $result, [$pointer], $value;", operation);
  };
  add_update("fetch_add", "adds `value`", "add.${value.unsigned_type}", check_update);
  add_update("fetch_min", "keeps the smaller integer", "min.${value.type}", check_integer_update);
  add_update("fetch_max", "keeps the larger integer", "max.${value.type}", check_integer_update);
  add_update("fetch_and", "applies a bitwise and", "and.b${value.bits}", check_integer_update);
  add_update("fetch_or", "applies a bitwise or", "or.b${value.bits}", check_integer_update);
  add_update("fetch_xor", "applies a bitwise xor", "xor.b${value.bits}", check_integer_update);
  add_update("exchange", "stores `value`", "exch.b${value.bits}", check_update);
  add("compare_exchange",
      "Atomically stores `value` if the word is `expected`, and gives the old value.",
      {word, expected, value, order, scope}, old, check_update)
      .ptx = "atom.$order.$scope.cas.b${value.bits} $result, [$pointer], $expected, $value;";

  add("load_acquire", "Loads a word, and makes visible what its writer released.",
      {{.name = "pointer", .accepts = Pointer, .read_only = true}, scope}, returns::TypeArgument{},
      [](Node node) { return check_access(node.to<Call>(), node.to<Call>().dtype()); })
      .ptx = "ld.acquire.$scope.b${result.bits} $result, [$pointer];";
  add("store_release",
      "Stores a word, and releases this thread's earlier accesses to whoever acquires it.",
      {word, value, scope}, returns::Nothing{}, check_update)
      .ptx = "st.release.$scope.b${value.bits} [$pointer], $value;";
  add("fence", "Orders this thread's memory accesses for the threads of `scope`.",
      {{"order", Text, "acq_rel", {"acq_rel", "sc"}}, scope}, returns::Nothing{}, nullptr)
      .ptx = "fence.$order.$scope;";
  for (Operator& row : std::span(rows).subspan(first_ordered)) {
    row.needs = [](Call call) {
      return call.args().back().to<StringImm>().value() == "cluster" ? Feature::Clusters
                                                                     : Feature::None;
    };
    if (row.parameters[0].accepts != Pointer) continue;
    row.check = [check = row.check](Node node) -> Result<> {
      TRY(check_shared_by_threads(node.to<Call>()));
      return check(node);
    };
  }
  return rows;
}

}  // namespace flatir::ir
