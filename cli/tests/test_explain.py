"""`flatir explain`, whose examples are run as it prints them. $FLATIR is the program."""

import json
import os
import pty
import re
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FLATIR = os.environ["FLATIR"]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)

# Those without an example, and why.
EXEMPT = {
    "E0004": "only a later flatir writes such a file",
    "E0999": "it would take a known bug",
    "race": "every finding of this kind has a name of its own",
    "uninitialized": "likewise",
    "not-arrived": "likewise",
    "missing-fence": "likewise",
}


def flatir(*arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([FLATIR, *arguments], capture_output=True, text=True, check=False)


def listed() -> list[str]:
    return [line.split()[0] for line in flatir("explain").stdout.splitlines()]


def run_example(explanation: str, side: str) -> tuple[int, set[str], str]:
    """With the lines that `side` marks. Gives the status, the codes and names, and all messages."""
    with tempfile.TemporaryDirectory() as folder:
        commands = 'flatir() { "$FLATIR" --message-format json "$@"; }\n'
        for language, title, block in BLOCK.findall(explanation):
            if language == "diff":
                kept = [line for line in block.splitlines() if line[:1] in ("", " ", side)]
                block = "".join(line[1:] + "\n" for line in kept)
            if title:
                Path(folder, title).write_text(block, encoding="utf-8")
            else:
                commands += block
        ran = subprocess.run(
            ["bash", "-ec", commands], cwd=folder, capture_output=True, text=True, check=False
        )
    messages = [json.loads(line) for line in ran.stderr.splitlines() if line.startswith("{")]
    found = {each[key] for each in messages for key in ("code", "name") if key in each}
    return ran.returncode, found, ran.stderr


class Explain(unittest.TestCase):
    def test_covers_every_code_and_finding(self) -> None:
        header = (ROOT / "support/diagnostic.h").read_text(encoding="utf-8")
        numbers = re.findall(r"^  \w+ = (\d+),$", header, re.MULTILINE)
        simulator = (ROOT / "sim/simulator.cc").read_text(encoding="utf-8")
        kinds = re.findall(r'case Kind::\w+: return "(.+)";', simulator)
        refusal = flatir("launch", "absent.ptx", "--block=1", "--allow=nothing").stderr
        names = refusal.partition("the names are ")[2].splitlines()[0].split(", ")
        self.assertCountEqual(
            listed(),
            {f"E{number:0>4}" for number in numbers} | {*kinds, *names},
            "give each a section in cli/explain/, and then run `./x reference`",
        )

    def test_each_example_shows_its_mistake_and_its_cure(self) -> None:
        for name in listed():
            with self.subTest(name):
                explanation = flatir("explain", name).stdout
                self.assertEqual("```" in explanation, name not in EXEMPT)
                if name in EXEMPT:
                    continue
                self.assertIn("\nCure: ", explanation)
                if "\nnvcc " in explanation and shutil.which("nvcc") is None:
                    self.skipTest("there is no nvcc")
                _, found, messages = run_example(explanation, "-")
                self.assertIn(name, found, messages)
                status, found, messages = run_example(explanation, "+")
                self.assertEqual((status, found), (0, set()), messages)

    def test_forgives_spelling(self) -> None:
        for written, name in [("e201", "E0201"), ("201", "E0201"), ("Data_Race", "data-race")]:
            self.assertRegex(flatir("explain", written).stdout, f"^# {name}\n")

    def test_suggests_the_nearest(self) -> None:
        for written, name in [
            ("datarace", "data-race"),
            ("proxy", "proxy-fence"),
            ("E0998", "E0999"),
        ]:
            ran = flatir("explain", written)
            self.assertEqual((ran.returncode, ran.stdout), (2, ""))
            self.assertIn(f"the nearest is `{name}`", ran.stderr)

    def test_only_a_terminal_is_led_to_it(self) -> None:
        check = [FLATIR, "check", "-"]
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.addCleanup(os.close, terminal)
        subprocess.run(check, input=b"x = y", stderr=terminal, check=False)
        os.write(terminal, b"end")
        shown = b""
        while not shown.endswith(b"end"):
            shown += os.read(screen, 4096)
        self.assertEqual(shown.count(b"`flatir explain E0103`"), 1)
        piped = subprocess.run(check, input=b"x = y", capture_output=True, check=False).stderr
        self.assertIn(b"E0103", piped)
        self.assertNotIn(b"explain", piped)
