"""The two ways to run a function on the simulator. Each gives the bytes that it leaves."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import sim_findings
import tirx_corpus
from sim_findings import Finding

from .function import Function
from .tvm_host import capture
from .values import Argument, Array, TensorMap, bytes_of, owner

# By the `id` of the array that owns the memory.
Contents: TypeAlias = dict[int, Array]


class Failure(Exception):
    """A case does not pass."""


def memory_of(argument: Argument) -> Array | None:
    if isinstance(argument, TensorMap):
        return argument.memory
    return owner(argument) if isinstance(argument, np.ndarray) else None


def number(value: Argument, dtype: str) -> str:
    return repr(np.dtype(dtype).type(value).item())


@dataclass(frozen=True)
class Sides:
    flatir: Path
    folder: Path
    # How many schedules to check, or 0 for none.
    seeds: int
    # Receives what the checker finds.
    findings: list[Finding]

    def spawn(self, script: str, words: Sequence[str]) -> subprocess.CompletedProcess[str]:
        command = [str(self.flatir), *words, "--arch", tirx_corpus.ARCH]
        text = f"cd {shlex.quote(str(self.folder))}\n{shlex.join(command)}\n"
        (self.folder / script).write_text(text)
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)

    def require(self, words: Sequence[str]) -> None:
        script = f"{words[0]}.sh"
        done = self.spawn(script, words)
        if done.returncode != 0:
            raise Failure(f"{self.folder / script} failed: {done.stderr[:1500]}")

    def execute(self, words: Sequence[str], outputs: Sequence[str]) -> None:
        """The outputs come from a run of their own, since an error would withhold them."""
        self.require([*words, "--device", "sim", *outputs])
        if self.seeds:
            checking = [*words, *sim_findings.check_options(self.seeds)]
            self.findings.extend(sim_findings.of_run(self.spawn(f"check_{words[0]}.sh", checking)))

    def load(self, file: str) -> Array:
        return bytes_of(np.load(self.folder / file))

    def by_tvm(self, function: Function, arguments: Sequence[Argument]) -> Contents:
        """TVM's own PTX, launched as its host function asks."""
        launch = capture(function, arguments)
        (self.folder / "tvm.ptx").write_bytes(tirx_corpus.compile_cuda(function.cuda))
        words = ["launch", "tvm.ptx", "--shared", str(launch.shared_bytes)]
        for option, sizes in (
            ("grid", launch.grid),
            ("block", launch.block),
            ("cluster", launch.cluster),
        ):
            words += [f"--{option}", ",".join(map(str, sizes))] if sizes else []
        files: dict[int, str] = {}
        for parameter, value in zip(function.kernel_parameters, launch.arguments, strict=True):
            memory = memory_of(value)
            if memory is None:
                kind = np.dtype(parameter.dtype)
                prefix = f"{kind.kind.replace('i', 's')}{8 * kind.itemsize}"
                words.append(f"{prefix}:{number(value, parameter.dtype)}")
                continue
            if id(memory) not in files:
                files[id(memory)] = f"tvm_{len(files)}_{parameter.name}.npy"
                np.save(self.folder / files[id(memory)], memory.view(f"u{memory.itemsize}"))
            file = files[id(memory)]
            words.append(value.spelling(file) if isinstance(value, TensorMap) else file)
        self.execute(words, [f"--out={file}=after_{file}" for file in files.values()])
        return {key: self.load(f"after_{file}") for key, file in files.items()}

    def by_flatir(self, function: Function, arguments: Sequence[Argument]) -> Contents:
        """TVM's printout, read and compiled by flatir with fast math, as TVM's is."""
        (self.folder / "printout.py").write_text(function.printout)
        # Built first, it lacks the guards for a script's rules, on which NVRTC can spend minutes.
        self.require(["build", "printout.py", "--fast-math", "--emit=module", "-o", "built.ftir"])
        words = ["run", "built.ftir"]
        outputs = []
        memories: dict[str, Array] = {}
        for parameter, value in zip(function.parameters, arguments, strict=True):
            name, file, memory = parameter.name, f"{parameter.name}.npy", memory_of(value)
            if memory is None:
                words.append(f"{name}={number(value, parameter.dtype)}")
                continue
            np.save(
                self.folder / file, value if isinstance(value, np.ndarray) else bytes_of(memory)
            )
            spelling = value.spelling(file) if isinstance(value, TensorMap) else file
            words.append(f"{name}={spelling}")
            outputs.append(f"--out={name}=after_{file}")
            memories[file] = memory
        self.execute(words, outputs)
        # Parameters that share memory each had a copy, so their changes are gathered.
        contents = {id(it): bytes_of(it).copy() for it in memories.values()}
        for file, memory in memories.items():
            after = self.load(f"after_{file}")
            np.copyto(contents[id(memory)], after, where=after != bytes_of(memory))
        return contents
