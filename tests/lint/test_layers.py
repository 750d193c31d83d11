"""Breaks each rule of cmake/CheckLayers.cmake in a small tree of its own."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "cmake" / "CheckLayers.cmake"
TABLE = "| `<flatir/...>` | For |\n|---|---|\n"
TREE = {
    "docs/architecture.md": TABLE + "| `ir/module.h` | Modules |\n\nSee also `ir/tree.h`.\n",
    "ir/CMakeLists.txt": "flatir_library(ir PUBLIC_HEADERS module.h DETAIL_HEADERS ids.h)",
    "ir/module.h": "#include <flatir/ir/ids.h>",
    "ir/ids.h": "",
    "ir/tests/module_test.cc": "#include <flatir/golden/suite.h>",
    "cli/CMakeLists.txt": "",
    "cli/run.cc": "#include <flatir/cli/call.h>",
    "cli/call.h": "#include <flatir/ir/module.h>",
    "cli/test.cc": "#include <flatir/golden/suite.h>",
}


def check(changes: dict[str, str]) -> str:
    """The errors on one line, or "" if the check passes."""
    with tempfile.TemporaryDirectory() as root:
        for name, text in (TREE | changes).items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        command = [os.environ.get("CMAKE", "cmake"), f"-Droot={root}", "-P", str(SCRIPT)]
        ran = subprocess.run(command, capture_output=True, text=True, check=False)
    return " ".join(ran.stderr.split()) if ran.returncode != 0 else ""


class Layers(unittest.TestCase):
    def test_passes_a_sound_tree(self) -> None:
        self.assertEqual(check({}), "")

    def test_names_each_broken_rule(self) -> None:
        for name, text, message in [
            ("ir/a.cc", "#include <flatir/sim/a.h>", "ir/ may not use sim/"),
            ("ir/b/a.cc", '#include "../../sim/a.h"', "ir/ may not use sim/"),
            ("cli/a.cc", "#include <flatir/ir/tests/a.h>", "only tests may include ir/tests/a.h"),
            ("cli/call.h", "#include <flatir/golden/a.h>", "cli/run.cc may not use golden/"),
            ("ir/ids.h", "#include <flatir/ir/tree.h>", "includes ir/tree.h, which is not"),
            ("docs/architecture.md", TABLE, "ir/module.h is public, but not in the table"),
            ("docs/architecture.md", TABLE + "| `ir/ids.h` |", "but not in PUBLIC_HEADERS"),
        ]:
            self.assertIn(message, check({name: text}))
