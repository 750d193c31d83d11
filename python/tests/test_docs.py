"""Checks the manual: every example, and every link.

Each page runs in an empty folder, from top to bottom. A block that is none of these is a failure:

- A block with a title, as in ```python title="a.py", is saved under that name. C++ is compiled.
  Any other file must be named by a later block, except a script, which then gets `flatir check`.
- In a `console` block each `$` line is run, and must print what follows it. A `pycon` block is a
  doctest. In expected output, `...` stands for any text.
- A C, C++ or CMake block with no title is an excerpt of a file in examples/.
- A block under the line `<!-- not run: REASON -->` is counted in NOT_RUN.

A block under `<!-- needs: nvcc -->` is skipped without nvcc, and one under `<!-- needs: torch -->`
is left to `./x clients`.
"""

import doctest
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path

import flatir

ROOT = Path(__file__).resolve().parents[2]
ALL_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# The tests of `flatir explain` run the examples of the generated reference.
PAGES = [page for page in ALL_PAGES if page.parent != ROOT / "docs/reference"]
# What examples refer to in the checkout.
FOLDERS = ["bench", "examples", "golden", "schema"]

# The reason of each block that is not run, in the order of its page.
NOT_RUN = {
    "README.md": ["needs your kernels", "builds flatir"],
    "docs/architecture.md": ["diagram"],
    "docs/benchmark.md": ["needs a card", "needs a card"],
    "docs/format.md": ["diagram"],
    "docs/golden-tests.md": ["diagram", "needs a card"],
    "docs/python.md": ["builds flatir", "builds flatir", "tests/exec/clients/operators.py runs it"],
    "docs/tutorial.md": ["builds flatir", "./x lint checks it"],
}

BLOCK = re.compile(
    r"^(?:<!-- (?:needs: (?P<needs>nvcc|torch)|not run: (?P<not_run>[^\n]+)) -->\n)?"
    r'```(?P<language>\w*)(?: title="(?P<title>[^"\n]+)")?\n(?P<text>.*?)^```$',
    re.MULTILINE | re.DOTALL,
)
# What Markdown shows as code although BLOCK does not match it, and a mark on no block.
STRAY = re.compile(r"^[ >]*(?:```|~~~|<pre|<!-- (?:needs|not run)).*|(?<=\n\n) {4}.*", re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
LOOSELY = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@dataclass
class Block:
    needs: str | None
    not_run: str | None
    language: str
    title: str | None
    text: str


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def blocks_of(page: Path) -> list[Block]:
    return [Block(**match.groupdict()) for match in BLOCK.finditer(read(page))]


def prose_of(page: Path) -> str:
    return BLOCK.sub("", read(page))


def anchors_of(page: Path) -> set[str]:
    """As GitHub makes them of headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def is_named(file: Path, blocks: list[Block]) -> bool:
    """Whether a command or an import names the file, or a command names its folder."""
    name, stem, folder = map(re.escape, (file.name, file.stem, file.parent.name))
    use = rf"\b{name}\b|(from|import) {stem}\b"
    if folder:
        use += rf"|^\$ .* {folder}/?( |$)"
    return any(re.search(use, it.text, re.MULTILINE) for it in blocks if not it.not_run)


class Manual(unittest.TestCase):
    maxDiff = None

    def run_command(self, command: str, expected: str = "") -> None:
        folders = Path(flatir.__file__).parent, Path(sys.executable).parent, os.environ["PATH"]
        path = os.pathsep.join(map(str, folders))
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

    def run_console(self, text: str) -> None:
        self.assertRegex(text, r"\A\$ ")
        for command, expected in COMMAND.findall(text):
            self.run_command(command, expected)

    def run_pycon(self, text: str, session: dict[str, object]) -> None:
        self.assertRegex(text, r"\A>>> ")
        test = doctest.DocTestParser().get_doctest(text, session, "pycon", None, None)
        ran = doctest.DocTestRunner(optionflags=LOOSELY).run(test, clear_globs=False)
        self.assertEqual(ran.failed, 0)
        session.update(test.globs)

    def compile_cpp(self, file: Path) -> None:
        with tempfile.TemporaryDirectory() as include:
            Path(include, "flatir").symlink_to(ROOT)
            self.run_command(f"c++ -std=c++20 -fsyntax-only -I{include} {file}")

    def save(self, file: Path, block: Block, later: list[Block]) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(block.text, encoding="utf-8")
        if block.language == "cpp":
            self.compile_cpp(file)
        elif not is_named(file, later):
            self.assertRegex(block.text, r"@T\.", f"nothing uses {file}, and it is no script")
            self.run_command(f"flatir check {file}")

    def check_block(self, block: Block, later: list[Block], session: dict[str, object]) -> None:
        if block.title:
            self.save(Path(block.title), block, later)
        elif block.language == "console":
            self.run_console(block.text)
        elif block.language == "pycon":
            self.run_pycon(block.text, session)
        elif block.language in ("c", "cpp", "cmake"):
            files = [it for it in ROOT.glob("examples/**/*") if it.suffix in (".c", ".cc", ".txt")]
            is_excerpt = any(block.text in read(file) for file in files)
            self.assertTrue(is_excerpt, f"no file in examples/ has\n{block.text}")
        else:
            self.fail(f"nothing checks this block; {__file__} says what can\n{block.text}")

    def run_page(self, page: Path, with_torch: bool) -> None:
        self.addCleanup(os.chdir, Path.cwd())
        blocks = blocks_of(page)
        session: dict[str, object] = {}
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            for folder in FOLDERS:
                Path(folder).symlink_to(ROOT / folder)
            for index, block in enumerate(blocks):
                if block.not_run or (block.needs == "torch" and not with_torch):
                    continue
                with self.subTest(page=page.name, block=block.title or block.text.split("\n")[0]):
                    if block.needs == "nvcc" and not shutil.which("nvcc"):
                        self.skipTest("needs nvcc")
                    self.check_block(block, blocks[index + 1 :], session)
            os.chdir(ROOT)

    def test_examples(self) -> None:
        for page in PAGES:
            self.run_page(page, with_torch=False)

    @unittest.skipUnless(importlib.util.find_spec("torch"), "./x clients runs these")
    def test_examples_with_torch(self) -> None:
        pages = [page for page in PAGES if any(it.needs == "torch" for it in blocks_of(page))]
        self.assertTrue(pages)
        for page in pages:
            self.run_page(page, with_torch=True)

    def test_only_the_listed_blocks_are_not_run(self) -> None:
        marked = {
            str(page.relative_to(ROOT)): reasons
            for page in PAGES
            if (reasons := [it.not_run for it in blocks_of(page) if it.not_run])
        }
        self.assertEqual(marked, NOT_RUN)

    def test_no_block_is_overlooked(self) -> None:
        for page in PAGES:
            with self.subTest(page=page.name):
                self.assertEqual(STRAY.findall(prose_of(page)), [])

    def test_links(self) -> None:
        for page in ALL_PAGES:
            text = re.sub(r"`[^`]*`", "", prose_of(page))
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists(), "no such file")
                    self.assertTrue(not anchor or anchor in anchors_of(target), "no such heading")
