"""The pytest plug-in, in projects of its own."""

import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]

ONE = "@T.function\ndef one(A: T.Tensor((1,), T.int32)): A[0] = 1\n"

KERNELS = """
@T.function
def race(A: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64))
    A[0] = T.cuda.thread_idx("x")

@T.function
def same_value(A: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=1, block=64))
    A[0] = 1
"""

FINDINGS = """
import flatir, numpy as np, pytest

KERNELS, A = flatir.load("kernels.py"), np.zeros(1, np.int32)

def test_race(flatir_device):
    flatir_device.compile(KERNELS["race"])(A)

def test_warning(flatir_device):
    flatir_device.compile(KERNELS["same_value"], check=True)(A)

def test_expected(flatir_device):
    with pytest.warns(flatir.KernelWarning):
        flatir_device.compile(KERNELS["same_value"], check=True)(A)

def test_without_fixture():
    flatir.compile(KERNELS["same_value"], check=True)(A)
"""

SNAPSHOTS = """
import pytest

@pytest.mark.parametrize("text", ["a/b", "a_b"])
def test_text(flatir_snapshot, text):
    flatir_snapshot(text)

def test_failing(flatir_snapshot):
    flatir_snapshot("text")
    assert False

def test_twice(flatir_snapshot):
    flatir_snapshot("one")
    flatir_snapshot("two")
"""

UNDER_EXEC = """
import pytest, unittest
from conftest import pending

@pytest.fixture
def early(): pending.append("error: early")

@pytest.fixture
def late():
    yield
    pending.append("error: late")

def test_setup(early): pass
def test_teardown(late): pass
def test_call(): pending.append("error: call")
def test_failed(): pending.append("error: " + "too"); 1 / 0
def test_skipped(): pending.append("error: call"); pytest.skip()
@pytest.mark.xfail(strict=True)
def test_expected(): pending.append("error: known")
def test_warning(): pending.append("warning: late")
def test_clean(): pass

class Unit(unittest.TestCase):
    def test_unit(self): pending.append("error: in a " + "unittest"); self.skipTest("")
"""

# Stands in for the library of `flatir exec`. Tests make findings by adding to `pending`.
EXEC = """
import ctypes, types
pending = []

def take(errors):
    errors._obj.value = sum(text.startswith("error") for text in pending)
    text = "".join(pending)
    pending.clear()
    return text.encode()

ctypes.CDLL = {"libcuda.so.1": types.SimpleNamespace(flatirTakeFindings=take)}.get
"""


class Plugin(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.write("pytest.ini", "[pytest]")

    def write(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text)

    def case(self, name: str, output: str, top: str = "") -> None:
        self.write(f"{name}.py", ONE)
        self.write(f"{name}.toml", f"snapshots = []\n{top}\n[[run]]\noutputs.A = {{ {output} }}")

    def pytest(self, *arguments: str, **environment: str) -> dict[str, str]:
        """The outcome of each test, as JUnit has it. Its text is left in `self.texts`."""
        report = self.folder / "report.xml"
        report.unlink(missing_ok=True)
        plugins = ["-p", "flatir.pytest_plugin", "-p", "no:cacheprovider"]
        ran = subprocess.run(
            [sys.executable, "-B", "-m", "pytest", *plugins, f"--junitxml={report}", *arguments],
            cwd=self.folder,
            env=os.environ | {"FLATIR_PYTHON": "", "CUDA_VISIBLE_DEVICES": ""} | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.output = ran.stdout + ran.stderr
        self.status = ran.returncode
        outcomes, self.texts = {}, {}
        for test in ElementTree.parse(report).iter("testcase") if report.exists() else ():
            name = test.attrib["name"]
            tags = [child.tag for child in test if child.tag in ("failure", "error", "skipped")]
            outcomes[name] = tags[0] if tags else "passed"
            self.texts[name] = ElementTree.tostring(test, encoding="unicode")
        return outcomes

    def test_cases_are_items_for_two_workers(self) -> None:
        self.write("pytest.ini", "[pytest]\nflatir_cases = kernels\ntestpaths = other")
        self.write("other/test_other.py", "def test_other(): pass")
        self.write("kernels/test_beside.py", "def test_beside(): pass")
        shutil.copytree(ROOT / "golden/cases/python", self.folder / "kernels/python")
        self.case("kernels/build/wrong", "values = 2")
        self.case("kernels/weak", "values = 1, atol = 5")
        self.case("kernels/recorded", "recorded = 1")
        self.write("kernels/gone.tree.snap", "")
        self.write("kernels/malformed.toml", "markers = [")
        outcomes = self.pytest("-n", "2", "-v")
        passing = ["test_other", "test_beside", "rms_norm", "weak", "recorded"]
        failing = ["wrong", "gone.tree", "malformed"]
        expected = dict.fromkeys(passing, "passed") | dict.fromkeys(failing, "failure")
        self.assertEqual(outcomes, expected, self.output)
        self.assertIn("PASSED kernels/python/rms_norm.toml::rms_norm", self.output)
        self.assertIn("KernelWarning: warning[E0601]: zeros would pass", self.output)
        self.assertIn("rerun with: flatir test kernels/build/wrong.toml", self.texts["wrong"])
        self.assertIn("only a recording", self.texts["recorded"])

    def test_cases_are_picked_and_blessed(self) -> None:
        self.write("pytest.ini", "[pytest]\nmarkers = slow")
        self.write("test_other.py", "def test_other(): pass")
        self.write("kernels/bare.py", ONE)
        self.case("kernels/weak", "values = 1, atol = 5", "markers = ['slow']")
        cases = "--flatir-cases=kernels"
        self.assertEqual(self.pytest(cases, "kernels/bare.py"), {"bare": "failure"})
        self.assertEqual(
            self.pytest(cases, "test_other.py", "-m", "flatir and not slow", "--flatir-bless"),
            {"bare": "passed"},
        )
        self.assertEqual(
            self.pytest(cases, "-k", "not other", "--flatir-deny-warnings"),
            {"bare": "passed", "weak": "failure"},
        )
        self.pytest("--flatir-cases=absent")
        self.assertEqual((self.status, "cannot read absent" in self.output), (4, True))

    def test_a_case_that_no_card_can_run_is_skipped(self) -> None:
        self.write("kernels/k.py", ONE)
        self.write("kernels/k.toml", "snapshots = []\n[[run]]\nseeds = 2\nerror = 'race'")
        outcomes = self.pytest("--flatir-cases=kernels", "--flatir-device=cuda")
        self.assertEqual(outcomes, {"k": "skipped"})

    def test_a_finding_fails_its_test(self) -> None:
        self.write("kernels.py", KERNELS)
        self.write("test_k.py", FINDINGS)
        passed = dict.fromkeys(["test_race", "test_expected", "test_without_fixture"], "passed")
        self.assertEqual(self.pytest(), passed | {"test_warning": "failure"}, self.output)
        outcomes = self.pytest("--flatir-seeds=2")
        self.assertEqual(outcomes, dict.fromkeys(outcomes, "failure") | {"test_expected": "passed"})
        self.assertIn("under seed 0", self.texts["test_race"])

    def test_snapshots_are_blessed_only_if_the_test_passes(self) -> None:
        self.write("test_k.py", SNAPSHOTS)
        names = ["test_text[a/b]", "test_text[a_b]"]
        failing = {"test_failing": "failure", "test_twice": "failure"}
        self.assertEqual(self.pytest("--flatir-bless"), dict.fromkeys(names, "passed") | failing)
        self.assertEqual(len(list(self.folder.glob("_snapshots/test_k/*.txt"))), 2)
        self.write("_snapshots/test_k/test_text[a_b].txt", "old\n")
        self.assertEqual(self.pytest(), {names[0]: "passed", names[1]: "failure"} | failing)
        self.assertIn("-old", self.texts[names[1]])
        self.assertIn("does not exist", self.texts["test_failing"])

    def test_findings_under_exec_go_to_their_tests(self) -> None:
        self.write("conftest.py", EXEC)
        self.write("test_k.py", UNDER_EXEC)
        self.write("test_import.py", "from conftest import pending\npending.append('error: top')")
        outcomes = self.pytest("--continue-on-collection-errors", FLATIR_EXEC="1")
        self.assertEqual(
            outcomes,
            dict.fromkeys(["test_import", "test_setup", "test_teardown"], "error")
            | dict.fromkeys(["test_call", "test_failed", "test_skipped", "test_unit"], "failure")
            | {"test_expected": "skipped", "test_warning": "passed", "test_clean": "passed"},
            self.output,
        )
        self.assertRegex(self.texts["test_failed"], "(?s)ZeroDivisionError.*error: too")
        self.assertIn("error: in a unittest", self.texts["test_unit"])
        self.assertIn("warning: late", self.output)
        outcomes = self.pytest("test_k.py::test_warning", "-Werror", FLATIR_EXEC="1")
        self.assertEqual(outcomes, {"test_warning": "failure"})
