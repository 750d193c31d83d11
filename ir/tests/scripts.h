#pragma once

#include <flatir/ir/equality.h>
#include <flatir/ir/script.h>
#include <flatir/support/tests/testing.h>

namespace flatir::testing {

/// The module of a script named k.py. An error fails the test, and quotes the script.
inline ir::Module parsed(std::string_view source, ir::ScriptOptions options = {}) {
  options.file = "k.py";
  Result<ir::Module> module = ir::parse_script(source, options);
  if (!module) throw std::runtime_error(render(module.error(), {{"k.py", std::string(source)}}));
  return *std::move(module);
}

/// A function around some lines, the first of which is line 3.
inline std::string function_of(std::string_view lines, std::string_view decorator = "T.function") {
  std::string source = fmt::format(
      "@{}\ndef f[n](A: T.Tensor((n,), T.float32), M: T.Tensor((8, 16), T.int32), k: T.int32):\n ",
      decorator);
  for (const char c : lines) source += c == '\n' ? std::string("\n ") : std::string(1, c);
  return source;
}

/// Prints a module, expects the text to give the module back, and returns the text.
inline std::string round_trip(const ir::Module& module) {
  std::string text = must(ir::print_script(module));
  EXPECT_TRUE(must(ir::structural_equal(module, parsed(text)))) << text;
  return text;
}

inline std::string repeat(std::string_view text, int count) {
  std::string out;
  while (count-- > 0) out += text;
  return out;
}

}  // namespace flatir::testing
