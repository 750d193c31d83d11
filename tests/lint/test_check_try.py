"""Which forms leak was found by counting destructors in a program built with GCC 12."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import check_try

LEAKING = [
    "A x{name, TRY(f())};",
    "return {name, FLATIR_TRY(f())};",
    "A x{.name = name, .value = TRY(f())};",
    "A x{.value = TRY(f())};",
    "g({name, h(1, TRY(f()))});",
    "N x{name, {TRY(f()), 1}};",
    "N x{{name, TRY(f())}, 1};",
    "for (auto& x : {name, TRY(f())}) {}",
    "auto l = [name, value = TRY(f())] {};",
    "A x{[] { return 1; }, TRY(f())};",
    "A x{'}', 1'000, \"{;\", /* ; */ TRY(f())};",
]
SAFE = [
    "A x{TRY(f()), name};",
    "N x{{TRY(f()), name}, name};",
    "g(name, TRY(f()));",
    "TRY(g({name, name}));",
    "const auto [a, b] = TRY(f());",
    "std::pair<int, int> x = TRY(f());",
    "if (a) { for (std::pair<int, int> x : TRY(f())) { g(x); } }",
    "A x{name, [&]() -> Result<> { int a, b = TRY(f()); return {}; }};",
    "// A x{name, TRY(f())};",
    'g(R"x(" {name, TRY(f())})x");',
]


def in_function(statement: str) -> str:
    return f"#include <a>\nResult<> run() {{\n  {statement}\n}}\n"


class CheckTry(unittest.TestCase):
    def test_finds_each_form_that_leaks(self) -> None:
        for statement in LEAKING:
            self.assertEqual(check_try.leaking_lines(in_function(statement)), [3], statement)

    def test_passes_the_safe_forms(self) -> None:
        for statement in SAFE:
            self.assertEqual(check_try.leaking_lines(in_function(statement)), [], statement)

    def test_names_the_line_and_fails(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "leak.cc")
            path.write_text(in_function(LEAKING[0]))
            command = [sys.executable, check_try.__file__, str(path)]
            ran = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(ran.returncode, 1)
        self.assertIn("leak.cc:3: under GCC, this TRY leaks", ran.stdout)
