// The operators that `--check` adds to device code.

#include <flatir/ir/operators/checks.h>
#include <flatir/ir/operators/rows.h>

#include <algorithm>

namespace flatir::ir {
namespace {

using enum Accepts;
using std::string;

Result<> check_integer(Node node) {
  if (node.to<Call>().dtype().is_integer() && node.to<Call>().dtype().has_arithmetic()) return {};
  return error(Code::Type, "an index must be an integer");
}

Result<> check_signed(Node node) {
  if (node.to<Call>().dtype().is_signed() && node.to<Call>().dtype().has_arithmetic()) return {};
  return error(Code::Type, "only a signed integer can overflow");
}

void add_failing(std::vector<Operator>& rows) {
  rows.push_back({.name = string(op::kCheckedIndex),
                  .parameters = {{"index", Number}, {"extent", Number}, {"tensor", Text}},
                  .result = returns::LikeOperand{0},
                  .effect = Effect::Declares,
                  .check = check_integer,
                  .summary = "The index, if it is at least 0 and below the extent, and else a "
                             "fault. `--check` adds it."});
  rows.push_back({.name = string(op::kCheckedThat),
                  .parameters = {{"condition", Bool}, {"fault", Text}, {"value", Number, 0}},
                  .result = returns::LikeOperand{2},
                  .effect = Effect::Declares,
                  .summary = "The value, if the condition holds, and else the fault that `fault` "
                             "describes. `--check` adds it."});
  for (const CheckedArithmetic& checked : kCheckedArithmetic) {
    rows.push_back({.name = string(checked.name),
                    .parameters = {{"a", Number}, {"b", Number}},
                    .result = returns::LikeOperand{0},
                    .effect = Effect::Declares,
                    .check = check_signed,
                    .evaluate =
                        [op = checked.op](std::span<const Value> operands) {
                          return evaluate(op, operands[0], operands[1]);
                        },
                    .summary = fmt::format("The {}, or a fault if it overflows. `--check` adds it.",
                                           checked.result)});
  }
}

/// `flags` has a bit for each byte of a local tensor. Nothing else of the kernel reads it.
void add_written_flags(std::vector<Operator>& rows) {
  const std::vector<Parameter> bytes{{"flags", Pointer}, {"first", Integer}, {"count", Constant}};
  rows.push_back(
      {.name = string(op::kMarkWritten),
       .parameters = bytes,
       .effect = Effect::Declares,
       .place = Place::Device,
       .cuda = "mark_written<$count>($flags, $first)",
       .summary = "Notes that these bytes of a local tensor are written. `--check` adds it."});
  rows.push_back(
      {.name = string(op::kIsWritten),
       .parameters = bytes,
       .result = boolean,
       .effect = Effect::Declares,
       .place = Place::Device,
       .cuda = "is_written<$count>($flags, $first)",
       .summary = "Whether these bytes of a local tensor are written. `--check` adds it."});
}

/// A card sees only comments, and the simulator acts on them. Checking these rules with real
/// instructions would synchronise the threads, and so hide their races.
void add_annotations(std::vector<Operator>& rows) {
  const auto add = [&](std::string_view name, const string& summary,
                       std::vector<Parameter> parameters) {
    string text = "//flatir annotate" + string(name.substr(name.rfind('.')));
    for (const Parameter& parameter : parameters)
      text += (&parameter == parameters.data() ? " $" : ", $") + parameter.name;
    rows.push_back({.name = string(name),
                    .parameters = std::move(parameters),
                    .effect = Effect::Declares,
                    .place = Place::Device,
                    .ptx = text + ';',
                    .summary = summary});
  };
  add(op::kAnnotateUniform,
      "Promises the checker that each group of so many threads passes this mark equally often, and "
      "with the same values.",
      {{"threads", Integer}, {"mark", Integer}, {"value", Integer64}});
  add(op::kAnnotateDestination,
      "Tells the checker of bytes that this thread writes, which no source may overlap until "
      "`done`.",
      {{"address", Integer64}, {"bytes", Integer}});
  add(op::kAnnotateSource,
      "Promises the checker that these bytes overlap no destination that this thread has named.",
      {{"address", Integer64}, {"bytes", Integer}});
  add(op::kAnnotateDone, "Makes the checker forget this thread's destinations.", {});
}

}  // namespace

std::vector<Operator> check_rows() {
  std::vector<Operator> rows;
  add_failing(rows);
  add_written_flags(rows);
  add_annotations(rows);
  return rows;
}

const CheckedArithmetic* find_checked_arithmetic(std::string_view name) {
  const auto* found = std::ranges::find(kCheckedArithmetic, name, &CheckedArithmetic::name);
  return found != kCheckedArithmetic.end() ? found : nullptr;
}

bool can_fail(Node node) {
  if (!node.is<Call>()) return node.is<AssertStmt>();
  const std::string_view name = node.to<Call>().op_name();
  return name == op::kCheckedIndex || name == op::kCheckedThat ||
         find_checked_arithmetic(name) != nullptr;
}

Diagnostic failure_of(Node node) {
  if (node.is<AssertStmt>()) return node.to<AssertStmt>().failure();
  const auto call = node.to<Call>();
  const auto text = [&](std::size_t i) { return call.args()[i].to<StringImm>().value(); };
  const CheckedArithmetic* arithmetic = find_checked_arithmetic(call.op_name());
  const string fault =
      arithmetic != nullptr ? fmt::format("this {} overflows {}", arithmetic->result,
                                          to_string(call.dtype().element()))
      : call.op_name() == op::kCheckedIndex ? fmt::format("an index is outside `{}`", text(2))
                                            : string(text(1));
  return Diagnostic(Code::Fault, fault).at(node.location());
}

}  // namespace flatir::ir
