"""`flatir exec` as a command, with programs that do not use CUDA."""

import os
import signal
import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 7"], 7),
        (["sh", "-c", "kill -SEGV $$"], 128 + signal.SIGSEGV),
        (["no such program"], 127),
        ([__file__], 126),
    ],
)
def test_exits_as_the_program_does(flatir, command, status):
    assert flatir("exec", "--", *command).status == status


def test_passes_arguments_on_as_they_are(flatir):
    words = ["--check", "a b", "", "--", "-h", "[x,y]", "é"]
    outcome = flatir("exec", "--", "printf", "<%s>", *words)
    assert outcome.output == "".join(f"<{word}>" for word in words)


def test_a_check_of_nothing_is_a_warning(flatir):
    assert flatir("exec", "--check", "--", "true").says("launched no kernel")
    assert flatir("exec", "--check", "--deny-warnings", "--", "true").status == 1


@pytest.mark.parametrize("option", ["--arch=sm_13", "--allow=races", "--record-limit=1"])
def test_refuses_bad_options_before_it_runs_anything(flatir, option):
    outcome = flatir("exec", option, "--", "echo", "ran")
    assert (outcome.status, outcome.output) == (2, "")


def test_passes_a_signal_on_and_cleans_up(tmp_path_factory):
    folder = tmp_path_factory.mktemp("t")
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen(
        [os.environ["FLATIR"], "exec", "--", "sh", "-c", script],
        stdout=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(folder)},
    ) as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait() == 9
    assert list(folder.iterdir()) == []


def test_keeps_the_users_own_sitecustomize(flatir, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    outcome = flatir("exec", "--", sys.executable, "-Bc", "", PYTHONPATH=str(tmp_path))
    assert outcome.output == "mine\n"


def test_an_error_in_a_grandchild_counts(flatir):
    call = "import ctypes; ctypes.CDLL('libcuda.so.1').cuGraphCreate(None, 0)"
    outcome = flatir(
        "exec", "--", "sh", "-c", '"$0" -Bc "$1" 2>/dev/null; true', sys.executable, call
    )
    assert "`cuGraphCreate`" in outcome.only_error()["message"]


def test_flatir_itself_takes_it_for_a_card(flatir):
    cases = os.path.join(os.path.dirname(__file__), "../../golden/cases")
    command = [
        os.environ["FLATIR"],
        "test",
        cases,
        "--filter=axpy",
        "--device=cuda",
        "--compare",
        "-v",
    ]
    outcome = flatir("exec", "--check", "--", *command)
    outcome.assert_clean()
    assert "ran on Simulated H100 (sm_80), compared with the simulator" in outcome.output
