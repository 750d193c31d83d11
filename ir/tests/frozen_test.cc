// What a released format version wrote must read the same for good. Nothing regenerates these
// files.

#include <flatir/ir/tests/scripts.h>

#include <fmt/format.h>

#include <set>
#include <sstream>

namespace flatir::testing {
namespace {

using namespace ir;

/// A version is frozen when it is released.
constexpr std::uint32_t kNewestFrozen = 2;

Bytes frozen(std::uint32_t version, std::string_view name) {
  return must(read_file(source_path(fmt::format("schema/frozen/v{}/{}", version, name))));
}

/// What a stored call depends on: the name, the operands in order, and what else it may hold.
std::string describe(const Operator& row) {
  constexpr auto kAccepts = std::to_array<std::string_view>(
      {"any", "bool", "integer", "integer16", "integer64", "number", "float", "pointer",
       "shared_pointer", "tensor", "region", "constant", "text", "registers_in", "registers_out",
       "registers_in_out", "tensor_map"});
  std::vector<std::string> operands;
  for (const Parameter& parameter : row.parameters) {
    operands.push_back(
        fmt::format("{}: {}", parameter.name, kAccepts.at(static_cast<int>(parameter.accepts))));
  }
  if (row.rest) operands.push_back(fmt::format("{}...", kAccepts.at(static_cast<int>(*row.rest))));
  if (row.has_attrs) operands.emplace_back("attrs");
  const std::string result = match(
      row.result, [](returns::Nothing) { return std::string(); },
      [](DType dtype) { return " -> " + to_string(dtype); },
      [](returns::LikeOperand like) { return fmt::format(" -> like operand {}", like.index); },
      [](returns::PointerInto into) {
        return fmt::format(" -> pointer into operand {}", into.index);
      },
      [](returns::TypeArgument) { return std::string(" -> type argument"); },
      [](const returns::Opaque& opaque) { return " -> " + opaque.name; });
  return fmt::format("{} {}({}){}", row.form == Operator::Form::Call ? "call" : "region", row.name,
                     fmt::join(operands, ", "), result);
}

TEST(Frozen, EachVersionsModuleStillMeansItsScript) {
  for (std::uint32_t version = 1; version <= kNewestFrozen; ++version) {
    const Module stored = must(Module::open(frozen(version, "every_node.ftir")));
    EXPECT_EQ(failure(check(stored)), "no error");
    const Module script = must(
        parse_script(frozen(version, "every_node.py").view(),
                     {.include_dirs = {source_path(fmt::format("schema/frozen/v{}", version))}}));
    EXPECT_EQ(round_trip(stored), round_trip(script));
  }
}

TEST(Frozen, EachVersionsModulesAreWrittenBackByteForByte) {
  for (std::uint32_t version = 1; version <= kNewestFrozen; ++version) {
    for (const char* name : {"every_node.ftir", "lowered.ftir", "compiled.ftir"}) {
      const Bytes stored = frozen(version, name);
      const Module module = must(Module::open(stored));
      EXPECT_EQ(must(module.format_version()), version) << name;
      EXPECT_TRUE(must(module.serialize()).view() == stored.view()) << name;
    }
  }
}

TEST(Frozen, TheNewestModuleHoldsEveryKindOfNode) {
  std::set<Kind> kinds;
  std::set<BinaryOp> operations;
  for (const Function& function :
       must(must(Module::open(frozen(kNewestFrozen, "every_node.ftir"))).functions())) {
    for (std::size_t id = 0; id < function.tree().size(); ++id) {
      kinds.insert(function.tree()[id].kind());
      if (const auto binary = function.tree()[id].as<Binary>()) operations.insert(binary->op());
    }
  }
  EXPECT_EQ(kinds.size(), static_cast<std::size_t>(Node::kKinds.last));
  EXPECT_EQ(operations.size(), static_cast<std::size_t>(BinaryOp::Or) + 1);
}

TEST(Frozen, OperatorsKeepTheirOperands) {
  std::set<std::string> current;
  for (const Operator* row : Registry::builtin().all()) current.insert(describe(*row));
  std::set<std::string> unlisted = current;
  for (std::uint32_t version = 1; version <= kNewestFrozen; ++version) {
    std::istringstream lines{std::string(frozen(version, "operators.txt").view())};
    for (std::string line; std::getline(lines, line);) {
      EXPECT_TRUE(current.contains(line))
          << "A released operator cannot change or go; add one of another name:\n"
          << line;
      unlisted.erase(line);
    }
  }
  EXPECT_THAT(unlisted, ::testing::IsEmpty())
      << "Add each new operator to the newest operators.txt.";
}

}  // namespace
}  // namespace flatir::testing
