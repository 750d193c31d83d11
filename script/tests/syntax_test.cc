#include <flatir/ir/print/text.h>
#include <flatir/script/syntax/syntax.h>
#include <flatir/support/match.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {
namespace {

namespace script = ir::script;
using namespace script::syntax;
using namespace std::string_literals;

/// Writes an expression with every grouping made explicit.
std::string grouped(const Expr* expr) {
  if (expr == nullptr) return "";
  return match(
      expr->form, [](Name name) { return std::string(name.text); },
      [](Integer integer) { return std::to_string(integer.value); },
      [](Float real) { return script::float_repr(real.value); },
      [](String text) { return fmt::format("<{}>", text.value); },
      [](Unary unary) {
        return fmt::format("({} {})", spelling(unary.op), grouped(unary.operand));
      },
      [](Chain chain) {
        std::string out = "(" + grouped(chain.first);
        for (const Link link : chain.links) {
          out += fmt::format(" {} {}", spelling(link.op), grouped(link.operand));
        }
        return out + ")";
      },
      [](Sequence sequence) {
        std::string out = "[";
        for (const Expr* item : sequence.items) out += grouped(item) + ";";
        return out + "]";
      },
      [](Subscript access) { return grouped(access.object) + "{" + grouped(access.index) + "}"; },
      [](Slice slice) { return grouped(slice.lower) + ":" + grouped(slice.upper); },
      [](Unsupported refused) { return std::string(refused.construct); },
      [](const auto&) { return "?"s; });
}

std::string grouped(std::string_view source) {
  const Tree tree = must(parse(source, "k.py"));
  return grouped(std::get<Evaluate>(tree.body[0].form).value);
}

std::string refusal(std::string_view source) { return failure(parse(source, "k.py")); }

TEST(Syntax, GroupsAsPythonDoes) {
  EXPECT_EQ(grouped("a + b * c - d"), "(a + (b * c) - d)");
  EXPECT_EQ(grouped("a | b ^ c & d << 1 + e"), "(a | (b ^ (c & (d << (1 + e)))))");
  EXPECT_EQ(grouped("not a < b <= c or d and e"), "((not (a < b <= c)) or (d and e))");
  EXPECT_EQ(grouped("-a ** -b ** c * d"), "((- (a ** (- (b ** c)))) * d)");
  EXPECT_EQ(grouped("a is not b not in c"), "(a is not b not in c)");
  EXPECT_EQ(grouped("S[(8, 4):(1@x, 1)]"), "S{[8;4;]:[(1 @ x);1;]}");
  EXPECT_EQ(grouped("A[:, :n, i:], (a), (b,)"), "[A{[:;:n;i:;]};a;[b;];]");
}

TEST(Syntax, ReadsNumbers) {
  EXPECT_EQ(grouped("0xFF, 0o17, 0b101, 1_000, 18446744073709551615, 0x1e+1"),
            "[255;15;5;1000;18446744073709551615;(30 + 1);]");
  EXPECT_EQ(grouped("1., .5, 1e-5, 2.5E+3, 1e999, 1e-999, 5e-324"),
            "[1.0;0.5;1e-05;2500.0;inf;0.0;5e-324;]");
  const std::string zeros(400, '0');
  EXPECT_EQ(grouped("0." + zeros + "1, 1" + zeros + "e-1"), "[0.0;inf;]");
  EXPECT_THAT(refusal("x = 18446744073709551616"), HasSubstr("does not fit in 64 bits"));
  for (const char* text : {"1j", "012", "0x", "1.0f", "1e"}) {
    EXPECT_THAT(refusal(text), HasSubstr("is not a number")) << text;
  }
}

TEST(Syntax, ReadsStrings) {
  EXPECT_EQ(grouped(R"('a\t"' "\x41\u00f6\101\q" r'\n')"), "<a\t\"AöA\\q\\n>");
  EXPECT_EQ(grouped("'''a\r\n'b'\\\r\nc'''"), "<a\n'b'c>");
  EXPECT_THAT(refusal(R"("\x4")"), HasSubstr("hexadecimal digits"));
}

TEST(Syntax, QuotesAnyBytes) {
  std::string bytes = "größe \u2028 🙂";
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(grouped(script::quote(bytes)), "<" + bytes + ">");
  EXPECT_EQ(script::quote("a\"\\\n\xFFö"), R"("a\"\\\n\udcffö")");
}

TEST(Syntax, ReadsWhatEditorsSave) {
  const Tree tree = must(
      parse("\xEF\xBB\xBF"
            "def f[n](größe,\r\n  b):\r\n\t'doc'\r\n\r\n # note \xE9\r\n\tx = 1 + \\\r\n 2; y = 3",
            "k.py"));
  const Def& def = *std::get<const Def*>(tree.body[0].form);
  EXPECT_EQ(def.symbols[0].name, "n");
  EXPECT_EQ(def.parameters[0].name, "größe");
  EXPECT_EQ(def.parameters[0].span, (Span{1, 10, 1, 17}));
  ASSERT_EQ(def.body.size(), 3);
  EXPECT_EQ(def.body[1].span, (Span{6, 2, 7, 3}));
}

TEST(Syntax, KeepsUnsupportedPythonForLater) {
  EXPECT_EQ(grouped("(y := 1), f'{a}', b'a'"), "[the `:=` operator;an f-string;a bytes literal;]");
  const Tree tree =
      must(parse("try:\n  if a:\n    b\nexcept E:\n  c\nraise E(1)\nx = 1\n", "k.py"));
  ASSERT_EQ(tree.body.size(), 3);
  EXPECT_EQ(std::get<Unsupported>(tree.body[0].form).construct, "`try`");
  EXPECT_EQ(std::get<Unsupported>(tree.body[1].form).construct, "`raise`");
}

TEST(Syntax, PointsAtErrors) {
  const std::pair<const char*, const char*> cases[] = {
      {"x = 1\nif x\n  y\n", "expected `:`, found the end of the line\n --> k.py:2:5"},
      {"f(a,\nx = 1\n", "this `(` is never closed\n --> k.py:1:2"},
      {"f(a]\n", "this `]` does not match `(`\n --> k.py:1:4"},
      {"x = 'a\n", "this string is never closed\n --> k.py:1:5"},
      {"if a:\n    b\n  c\n", "matches no enclosing block\n --> k.py:3:1"},
      {"if a:\n\tb\n        c\n", "matches no enclosing block\n --> k.py:3:1"},
      {"a\n  b\n", "no block starts here\n --> k.py:2:3"},
      {"if a:\n", "expected an indented block"},
      {"f(a=1, b)\n", "a positional argument follows"},
      {"x = “a”\n", "the character \"“\" has no meaning here\n --> k.py:1:5"},
      {"x = a\u00A0b\n", "the character \"\\xa0\""},
      {"\xFF\xFEx", "not UTF-8"},
  };
  for (const auto& [source, message] : cases) EXPECT_THAT(refusal(source), HasSubstr(message));
}

}  // namespace
}  // namespace flatir::testing
