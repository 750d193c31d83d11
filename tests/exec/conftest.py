"""These tests run the `flatir` that the environment variable FLATIR names."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

collect_ignore = ["clients"]


@dataclass
class Outcome:
    status: int
    output: str
    messages: list

    def of_severity(self, severity):
        return [it for it in self.messages if it["severity"] == severity]

    @property
    def errors(self):
        return self.of_severity("error")

    def only_error(self):
        assert self.status == 1 and len(self.errors) == 1, self
        return self.errors[0]

    def assert_clean(self):
        assert self.status == 0 and not self.errors and not self.of_severity("warning"), self

    def says(self, text):
        return any(text in it["message"] for it in self.messages)


def run_flatir(command, *words, cwd=None, **environment):
    done = subprocess.run(
        [run_flatir.path, command, "--message-format=json", *map(str, words)],
        capture_output=True,
        text=True,
        check=False,
        cwd=cwd,
        env=os.environ | environment,
    )
    lines = done.stderr.splitlines()
    messages = [json.loads(line) for line in lines if line.startswith('{"severity"')]
    others = "".join(f"{line}\n" for line in lines if not line.startswith('{"severity"'))
    return Outcome(done.returncode, done.stdout + others, messages)


run_flatir.path = os.environ["FLATIR"]


@pytest.fixture(scope="session")
def flatir():
    return run_flatir


@pytest.fixture(scope="session")
def marked_lines():
    """The comment at the end of each line that a diagnostic points at."""

    def comments(diagnostic):
        texts = [
            Path(label["file"]).read_text().splitlines()[label["line"] - 1]
            for label in diagnostic["labels"]
        ]
        return {text.replace("//", "#").partition("# ")[2] for text in texts}

    return comments
