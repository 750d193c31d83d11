"""Runs the examples of the manual, each page in an empty folder and from top to bottom.

A block with a title, as in ```python title="a.py", is saved under that name. In a `console` block
each `$` line is run, and must print what follows it; a `pycon` block is a doctest. In expected
output, `...` stands for any text.
"""

import doctest
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import flatir

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    "tutorial",
    "python",
    "command-line",
    "format",
    "golden-tests",
    "cuda-cases",
    "pytest",
    "interchange",
    "script",
    "editors",
    "ptx",
]
# What examples refer to in the checkout.
FOLDERS = ["bench", "golden", "schema"]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


class Manual(unittest.TestCase):
    def run_console(self, block: str) -> None:
        folders = Path(flatir.__file__).parent, Path(sys.executable).parent, os.environ["PATH"]
        path = os.pathsep.join(map(str, folders))
        for command, expected in COMMAND.findall(block):
            ran = subprocess.run(
                ["bash", "-o", "pipefail", "-c", command],
                # The pages show the simulator, also where a card would be chosen.
                env=os.environ
                | {"PATH": path, "CUDA_VISIBLE_DEVICES": "", "FLATIR_PYTHON": sys.executable},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                check=False,
            )
            report = f"$ {command}\n{ran.stdout}"
            if not doctest.OutputChecker().check_output(expected, ran.stdout, LOOSELY):
                self.fail(f"{report}but the page has\n{expected}")
            shows_failure = re.search(r"^error|FAIL|differ", expected, re.MULTILINE) is not None
            self.assertEqual(ran.returncode, int(shows_failure), report)

    def run_page(self, page: Path) -> None:
        session: dict[str, object] = {}
        examples = 0
        for language, title, block in BLOCK.findall(page.read_text(encoding="utf-8")):
            examples += language in ("console", "pycon")
            if title:
                Path(title).parent.mkdir(parents=True, exist_ok=True)
                Path(title).write_text(block, encoding="utf-8")
            elif language == "console":
                self.run_console(block)
            elif language == "pycon":
                test = doctest.DocTestParser().get_doctest(block, session, page.name, None, None)
                ran = doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False)
                self.assertEqual(ran.failed, 0)
                session = test.globs
        self.assertGreater(examples, 0)

    def test_examples(self) -> None:
        self.addCleanup(os.chdir, Path.cwd())
        for name in PAGES:
            with self.subTest(name), tempfile.TemporaryDirectory() as scratch:
                os.chdir(scratch)
                for folder in FOLDERS:
                    Path(folder).symlink_to(ROOT / folder)
                self.run_page(ROOT / "docs" / f"{name}.md")
