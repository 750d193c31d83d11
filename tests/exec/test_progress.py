"""The line that long runs keep on a terminal, under `flatir exec` and the other commands."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

FLATIR = os.environ["FLATIR"]
ENDLESS = ["--max-steps", str(2**60)]
ERASE = b"\033[K"

SCRIPT = """
@T.function
def spin(A: T.Tensor((1,), T.int32)):
    T.device_entry(launch=T.cuda.LaunchConfig(grid=8, block=32))
    x: T.uint32 = 1
    while T.cuda.block_idx("x") == 5 and x != 0:
        x = x * 3
    A[0] = T.int32(x)

@T.function
def idle():
    while True:
        pass
"""
SPIN = ["run", "k.py", "--func", "spin", "A=zeros"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    (tmp_path / "k.py").write_text(SCRIPT)
    # A process that was started in the background ignores the signal, as would its children.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield tmp_path
    signal.signal(signal.SIGINT, before)


@contextlib.contextmanager
def started(words, output):
    with subprocess.Popen(
        [FLATIR, *words], stdout=output, stderr=output, start_new_session=True
    ) as running:
        try:
            yield running
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(running.pid, signal.SIGTERM)


class Terminal:
    def __init__(self, screen, running):
        self.screen, self.running, self.seen = screen, running, b""

    def read(self):
        """False once the command has ended, when the read fails."""
        with contextlib.suppress(OSError):
            self.seen += os.read(self.screen, 4096)
            return True
        return False

    def wait_for(self, pattern):
        while not re.search(pattern.encode(), self.seen):
            assert self.read() and len(self.seen) < 4096, self.seen

    def whole(self):
        while self.read():
            pass
        return self.seen


@contextlib.contextmanager
def on_terminal(*words):
    screen, device = pty.openpty()
    with started(words, device) as running, open(screen):
        os.close(device)
        yield Terminal(screen, running)


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ([*SPIN, *ENDLESS], r"spin\w*: 5 of 8 blocks \(\d+ s\)"),
        (["run", "k.py", "--func", "idle"], r"host code \(\d+ s\)"),
        (
            ["exec", *ENDLESS, "--", FLATIR, *SPIN, "--device", "cuda", "--message-format=json"],
            r"spin\w*: 5 of 8 blocks",
        ),
    ],
)
def test_a_run_shows_how_far_it_is_until_ctrl_c(words, line):
    with on_terminal(*words) as terminal:
        terminal.wait_for(line)
        terminal.running.send_signal(signal.SIGINT)
        assert terminal.running.wait() in (-signal.SIGINT, 128 + signal.SIGINT)


def test_ctrl_c_stops_a_launch_of_python_under_exec_and_records_no_case(folder):
    program = """if True:
        import flatir, numpy
        spin = flatir.compile(flatir.load("k.py")["spin"], device="cuda")
        spin(numpy.zeros(1, numpy.int32))"""
    words = ["exec", *ENDLESS, "--record", "cases", "--", sys.executable, "-c", program]
    with on_terminal(*words) as terminal:
        terminal.wait_for("5 of 8 blocks")
        terminal.running.send_signal(signal.SIGINT)
        assert b"the kernel was interrupted" in terminal.whole()
        assert b"KeyboardInterrupt" in terminal.seen
    assert not list(folder.glob("cases/*.toml"))


def test_a_launch_shows_its_blocks():
    build = ["build", "k.py", "--func", "spin", "--emit", "ptx", "-o", "k.ptx"]
    subprocess.run([FLATIR, *build], check=True)
    np.save("a.npy", np.zeros(1, np.int32))
    with on_terminal("launch", "k.ptx", "--grid=8", "--block=32", "a.npy", *ENDLESS) as terminal:
        terminal.wait_for(r"spin\w*: 5 of 8 blocks")


def test_a_suite_names_its_cases_and_erases_the_line_before_a_verdict(folder):
    (folder / "slow.py").write_text("@T.function\ndef f(A: T.Tensor((1,))):\n    A[0] = 1")
    run = 'inputs.A = "zeros"\noutputs.A.values = "late.npy"'
    (folder / "slow.toml").write_text(f"snapshots = []\n[[run]]\n{run}")
    # The case cannot end until something is written to this.
    os.mkfifo("late.npy")
    with on_terminal("test", "slow.toml") as terminal:
        terminal.wait_for("0 of 1 cases done, running slow")
        (folder / "late.npy").write_text("no array")
        assert ERASE + b"[1/1]" in terminal.whole()


def test_nothing_is_shown_in_a_pipe_or_beside_json_or_on_a_dumb_terminal(monkeypatch):
    idle = ["run", "k.py", "--func", "idle"]
    with contextlib.ExitStack() as stack:
        piped = stack.enter_context(started(idle, subprocess.PIPE))
        quiet = [stack.enter_context(on_terminal(*idle, "--message-format=json"))]
        with monkeypatch.context() as dumb:
            dumb.setenv("TERM", "dumb")
            quiet.append(stack.enter_context(on_terminal(*idle)))
        assert piped.stderr.readline() == b"running on the host\n"
        for terminal in quiet:
            terminal.wait_for("running on the host.*\n")
        # They have now run for longer than one that shows its line.
        with on_terminal(*idle) as terminal:
            terminal.wait_for("host code")

        piped.terminate()
        assert piped.stderr.read() == b""
        for terminal in quiet:
            terminal.running.terminate()
            assert b"\033" not in terminal.whole()
