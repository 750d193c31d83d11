#include <flatir/ir/builder.h>
#include <flatir/ir/equality.h>
#include <flatir/schema/module_generated.h>
#include <flatir/support/tests/testing.h>

#include <cmath>
#include <random>

namespace flatir::ir {
namespace {

using namespace flatir::testing;

Function shift(const std::string& name, const Operand& amount, std::string_view index = "i") {
  Builder b(name);
  b.set_file("shift.py");
  b.set_span({3, 1, 3, 9});
  const Var n = b.symbol("n");
  const Tensor x = b.tensor_param("x", {n}, float32);
  b.for_range(index, n, [&](Var i) { x[i] = x[i] + amount; });
  return must(b.finish());
}

Function caller_of(std::string_view callee, DType dtype) {
  Builder b("caller");
  const Tensor x = b.tensor_param("x", {4}, dtype);
  b.evaluate(b.call(b.global_var(callee), {x}, b.void_type()));
  return must(b.finish());
}

Module reopened(const Module& module) { return must(Module::open(must(module.serialize()))); }

Bytes bytes_of(const flatbuffers::FlatBufferBuilder& out) {
  return Bytes::copy_of({reinterpret_cast<char*>(out.GetBufferPointer()), out.GetSize()});
}

TEST(Module, SavesAndLoads) {
  const ScratchFolder folder;
  const Module module = must(Module::of({shift("up", 1), shift("down", -1)}));
  must(module.save(folder / "m.ftir"));
  const Module loaded = must(Module::load(folder / "m.ftir"));
  EXPECT_TRUE(must(structural_equal(module, loaded)));
  EXPECT_EQ(loaded.name(1), "down");
  EXPECT_EQ(must(loaded["up"]).location().file, "shift.py");
  EXPECT_EQ(must(loaded.serialize()).view(), must(module.serialize()).view());
  EXPECT_THAT(failure(loaded["sideways"]), HasSubstr("it has `up`, `down`"));
}

TEST(Module, GeneratedCodeReadsWhatWeWrite) {
  const Bytes bytes = must(Module(shift("up", -0.0)).serialize());
  flatbuffers::Verifier verifier(bytes.data(), bytes.size());
  ASSERT_TRUE(fb::VerifyModuleBuffer(verifier));

  const auto& nodes =
      *fb::GetModule(bytes.data())->functions()->Get(0)->tree_nested_root()->nodes();
  const auto at = [&](const auto* id) { return nodes.Get(id->index()); };
  const fb::FunctionDef* def = nodes.Get(nodes.size() - 1)->kind_as_FunctionDef();
  const fb::For* loop = at(at(def->body())->kind_as_SeqStmt()->seq()->Get(0))->kind_as_For();
  EXPECT_EQ(at(loop->var())->kind_as_Var()->name()->str(), "i");
  EXPECT_EQ(at(loop->step())->kind_as_IntImm()->value(), 1);
  const auto* store = at(at(loop->body())->kind_as_SeqStmt()->seq()->Get(0))->kind_as_TensorStore();
  const fb::Binary* sum = at(store->value())->kind_as_Binary();
  EXPECT_EQ(sum->op(), fb::BinaryOp::Add);
  EXPECT_EQ(at(sum->b())->kind_as_FloatImm()->bits(), 0x80000000U);
}

TEST(Module, EnumsAgreeWithTheSchema) {
  for (const fb::BinaryOp op : fb::EnumValuesBinaryOp()) {
    EXPECT_EQ(to_string(static_cast<BinaryOp>(op)), fb::EnumNameBinaryOp(op));
  }
  EXPECT_EQ(to_string(Kind::Shuffle), "Shuffle");
  EXPECT_EQ(to_string(Kind::AssertStmt), "AssertStmt");
}

TEST(Module, WithAttrLeavesTheOriginalAlone) {
  const Function original = shift("up", 1);
  const Function marked = must(original.with_attr("note", "hello"));
  EXPECT_EQ(marked.attrs().string("note"), "hello");
  EXPECT_EQ(marked.global_symbol(), "up");
  EXPECT_FALSE(original.attrs().find("note").has_value());
  EXPECT_FALSE(first_difference(original.body(), marked.body()).has_value());
}

TEST(Module, KeepsAttributesAndGlobalInfos) {
  Builder b("");
  const Module module = reopened(Module(shift("up", 1))
                                     .with_attrs(must(b.finish_attrs({{"owner", "us"}})))
                                     .with_global_infos(must(b.finish_attrs({{"cards", 8}}))));
  EXPECT_EQ(module.attrs().string("owner"), "us");
  EXPECT_EQ(module.global_infos().integer("cards"), 8);
  EXPECT_FALSE(must(structural_equal(module, Module(shift("up", 1)))));
}

TEST(Module, ReplacingAFunctionCopiesNoOther) {
  const Module before = must(Module::of({caller_of("up", float32), shift("up", 1)}));
  const Module after = before.with_function(shift("up", 2));
  must(check(after));
  const Function caller = must(after["caller"]);
  EXPECT_EQ(caller.tree().bytes().data(), must(before["caller"]).tree().bytes().data());
  const auto reference = caller.body()[0].to<Evaluate>().value().to<Call>().op().to<GlobalVar>();
  EXPECT_TRUE(structural_equal(must(after[reference]), shift("up", 2)));
  EXPECT_TRUE(structural_equal(must(before[reference]), shift("up", 1)));
}

TEST(Module, CheckComparesCallsWithCallees) {
  EXPECT_THAT(failure(check(must(Module::of({caller_of("up", int8), shift("up", 1)})))),
              HasSubstr("takes a global float32 tensor of shape (n,) for `x`"));
  EXPECT_THAT(failure(check(Module(caller_of("gone", int8)))), HasSubstr("no function `gone`"));
  EXPECT_THAT(failure(Module::of({shift("up", 1), shift("up", 2)})), HasSubstr("two functions"));
}

TEST(Module, StrippingRemovesOnlyLocations) {
  const Module module(shift("up", 1));
  const Module stripped = reopened(must(module.stripped()));
  EXPECT_TRUE(must(structural_equal(module, stripped)));
  EXPECT_EQ(must(stripped.serialize()).view().find("shift.py"), std::string_view::npos);
}

TEST(Module, RefusesANewerVersion) {
  flatbuffers::FlatBufferBuilder out;
  fb::FinishModuleBuffer(out, fb::CreateModule(out, 7));
  EXPECT_THAT(failure(Module::open(bytes_of(out))),
              HasSubstr("format version 7, and this flatir reads up to 2"));
}

/// One store from each of main.py, lib/b.py and a.py, on the lines 1, 2 and 3.
Function from_three_files() {
  Builder b("f");
  b.set_file("main.py");
  const Tensor x = b.tensor_param("x", {3}, float32);
  b.imported_file("unused.py");
  const std::uint32_t a = b.imported_file("a.py");
  for (std::uint32_t line = 1; const std::uint32_t file : {0U, b.imported_file("lib/b.py"), a}) {
    b.set_file_span({{line++, 1, 9, 9}, file});
    x[0] = 1.0;
  }
  return must(b.finish());
}

std::vector<std::string> places_in(const Function& function) {
  std::vector<std::string> places;
  for (const Stmt stmt : function.body().seq())
    places.push_back(fmt::format("{}:{}", stmt.location().file, stmt.span().line));
  return places;
}

TEST(SourceFiles, SurviveSavingAndCopying) {
  const Function loaded = must(reopened(Module(from_three_files())).at(0));
  EXPECT_THAT(places_in(loaded), ElementsAre("main.py:1", "lib/b.py:2", "a.py:3"));
  EXPECT_THAT(loaded.tree().nodes().imported_files,
              ::testing::UnorderedElementsAre("lib/b.py", "a.py"));
  EXPECT_EQ(loaded.tree().nodes().file, "main.py");
  EXPECT_EQ(places_in(must(loaded.with_attr("key", 1))), places_in(loaded));
}

TEST(SourceFiles, AloneNeedVersionTwo) {
  const auto written = [](const Module& module) {
    return fb::GetModule(must(module.serialize()).data())->format_version();
  };
  const Module module = must(Module::of({shift("up", 1), from_three_files()}));
  EXPECT_EQ(written(module), 2);
  EXPECT_EQ(written(Module(must(reopened(module)["up"]))), 1);
  EXPECT_EQ(written(must(module.stripped())), 1);
  EXPECT_THAT(must(must(module.stripped()).serialize()).view(), Not(HasSubstr("a.py")));
}

TEST(SourceFiles, InAFileOfVersionOneAreDamage) {
  const Bytes tree = from_three_files().tree().bytes();
  flatbuffers::FlatBufferBuilder out;
  const auto nested = out.CreateVector(tree.data(), tree.size());
  const std::vector functions{fb::CreateFunction(out, out.CreateString("f"), nested)};
  fb::FinishModuleBuffer(out, fb::CreateModule(out, 1, out.CreateVector(functions)));
  EXPECT_THAT(failure(must(Module::open(bytes_of(out))).at(0)),
              HasSubstr("E0003]: the function `f` is damaged: it needs format version 2"));
}

TEST(SourceFiles, MustMatchTheNodes) {
  using Names = std::vector<std::string>;
  using Ids = std::vector<std::uint32_t>;
  const auto verdict = [](const std::optional<Names>& names, const std::optional<Ids>& ids) {
    flatbuffers::FlatBufferBuilder out;
    const std::vector nodes{
        fb::CreateNode(out, fb::Kind::TupleType, fb::CreateTupleType(out).Union())};
    const std::vector spans{fb::Span(1, 1, 1, 2)};
    out.Finish(fb::CreateTree(out, out.CreateVector(nodes), 0, out.CreateVectorOfStructs(spans),
                              names ? out.CreateVectorOfStrings(*names) : 0,
                              ids ? out.CreateVector(*ids) : 0));
    return failure(Tree::verified(bytes_of(out)));
  };
  EXPECT_EQ(verdict(Names{"a.py"}, Ids{1}), "no error");
  for (const std::string& refusal :
       {verdict(Names{"a.py"}, Ids{2}), verdict(Names{"a.py"}, Ids{1, 1}),
        verdict(Names{"a.py"}, Ids{}), verdict(Names{}, Ids{0}),
        verdict(Names{"a.py"}, std::nullopt), verdict(std::nullopt, Ids{1})}) {
    EXPECT_THAT(refusal, HasSubstr("its table of source files does not match its nodes"));
  }
}

TEST(Module, RefusesEveryCutOffFile) {
  const Bytes whole = must(Module(shift("up", 1)).serialize());
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_FALSE(Module::open(Bytes::copy_of(whole.view().substr(0, size)))) << size;
  }
}

TEST(Module, SurvivesDamagedBytes) {
  const Module intact = must(Module::of({shift("up", 1), from_three_files()}));
  const std::string whole(must(intact.serialize()).view());
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(trial % 2 == 0 ? random() : random() % 48);
    const Result<Module> module = Module::open(Bytes::copy_of(bytes));
    if (!module || !check(*module)) {
      ++refused;
    } else {
      ASSERT_EQ(must(structural_hash(*module)), must(structural_hash(must(module->stripped()))));
    }
  }
  EXPECT_GT(refused, 1000);
}

TEST(Equality, SeesValuesAndTypesButNotNames) {
  EXPECT_TRUE(structural_equal(shift("f", 1), shift("f", 1, "renamed")));
  EXPECT_EQ(structural_hash(shift("f", 1)), structural_hash(shift("f", 1, "renamed")));
  EXPECT_TRUE(structural_equal(shift("f", NAN), shift("f", NAN)));
  EXPECT_FALSE(structural_equal(shift("f", 1e-12), shift("f", 2e-12)));
  EXPECT_FALSE(structural_equal(shift("f", 0.0), shift("f", -0.0)));
  EXPECT_NE(structural_hash(shift("f", 1)), structural_hash(shift("f", 2)));
  EXPECT_FALSE(structural_equal(shift("f", 1), shift("g", 1)));
}

TEST(Equality, TellsVariablesApart) {
  const auto difference = [](bool swapped) {
    Builder b("f");
    const Var x = b.input_scalar("v", int32);
    const Var y = b.input_scalar("v", int32);
    b.set_return_type(b.type(int32));
    b.return_value(swapped ? y - x : x - y);
    return must(b.finish());
  };
  const Function a = difference(false);
  const Function b = difference(true);
  EXPECT_EQ(first_difference(a.def(), b.def()).value_or(Difference()).path, "body[0].value.a");
  EXPECT_NE(structural_hash(a), structural_hash(b));
}

}  // namespace
}  // namespace flatir::ir
