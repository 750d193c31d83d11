"""PyTorch and Triton under `flatir exec`, through the test files of clients/."""

import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

CLIENTS = Path(__file__).parent / "clients"
PYTEST = [
    sys.executable,
    "-B",
    "-m",
    "pytest",
    "-p",
    "flatir.pytest_plugin",
    "-p",
    "no:cacheprovider",
]


@pytest.fixture
def run_tests(flatir, tmp_path_factory):
    def run(options, *words):
        cache = tmp_path_factory.getbasetemp() / "triton"
        return flatir(
            "exec",
            "--check",
            *options,
            "--",
            *PYTEST,
            *words,
            cwd=CLIENTS,
            TRITON_CACHE_DIR=str(cache),
        )

    return run


def test_right_tests_pass(run_tests):
    run_tests([], "right.py").assert_clean()


@pytest.mark.parametrize("arch", ["sm_80", "sm_100"])
def test_other_cards(run_tests, arch):
    outcome = run_tests(["--arch", arch], "right.py", "-k", "autotuning")
    assert outcome.status == 0 and "1 passed" in outcome.output, outcome


def test_a_finding_fails_its_own_test_on_either_worker(run_tests, marked_lines, tmp_path):
    outcome = run_tests([], "wrong.py", "-n", "2", f"--junitxml={tmp_path}/report.xml")
    failures = {
        case.get("name"): "".join(failure.text for failure in case.iter("failure"))
        for case in ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    }
    assert "at out_ptr[100]" in failures["test_past_the_end"]
    assert "at total_ptr[3]" in failures["test_race"]
    assert (
        "PyTorch's `sum` on the default stream does not wait"
        in failures["test_stream_is_not_awaited"]
    )
    assert "`host-race`" in failures["test_copy_is_not_awaited"]
    assert "`host-race`" in failures["test_conversion_is_not_awaited"]
    assert "`stream-race`" in failures["test_statistics_are_not_awaited"]
    assert failures["test_innocent"] == ""
    assert outcome.status == 1
    assert {"past the end", "every block stores"} < set().union(*map(marked_lines, outcome.errors))


def test_a_recording_needs_no_python(run_tests, flatir, tmp_path):
    run_tests(["--record", tmp_path], "right.py", "-k", "slice or autotuning").assert_clean()
    case = next(tmp_path.glob("add-*.toml")).read_text()
    assert '"out_ptr: float32[1004]"' in case and '"out_ptr + 16"' in case
    replay = flatir("test", tmp_path, "--deny-warnings", PATH="")
    assert replay.status == 0 and "2 passed" in replay.output, replay


def test_functions_are_pytorchs_operators(run_tests, monkeypatch, tmp_path):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TORCHINDUCTOR_COMPILE_THREADS", "1")
    outcome = run_tests([], "operators.py")
    assert re.search(r"= \d+ passed(, \d+ warnings?)? in ", outcome.output), outcome
    # One of the tests makes this race on purpose.
    assert outcome.only_error()["name"] == "stream-race"


def test_importing_flatir_does_not_import_pytorch():
    script = "import flatir, sys; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_the_examples_of_the_manual(monkeypatch, tmp_path):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("TRITON_DEFAULT_FP_FUSION", "1")  # or Triton warns that it will change
    ran = subprocess.run(
        [sys.executable, "-B", "-m", "unittest", "-v", "test_docs", "-k", "with_torch"],
        cwd=Path(__file__).parents[2] / "python/tests",
        capture_output=True,
        text=True,
        check=False,
    )
    assert ran.returncode == 0 and "Ran 1 test" in ran.stderr, ran.stderr
    assert "runs these" not in ran.stderr, "the test was skipped"
