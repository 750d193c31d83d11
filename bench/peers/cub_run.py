"""Runs CUB's device-wide algorithms under the checker with four seeds, and compares with NumPy.

CUB's own host code picks the kernels and launches them, under `flatir exec`. It is used everywhere
on real cards, so an error here is most likely the checker's.
"""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import argparse
import ctypes
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sim_findings
from sim_case import Array
from sim_findings import Finding

SOURCE = Path(__file__).resolve().with_name("cub_algorithms.cu")
# CUB tunes each of these differently.
ARCHS = ("sm_80", "sm_90", "sm_100")
# Less than one tile, and several tiles with a ragged end.
ONE_BLOCK, SEVERAL_BLOCKS = 333, 40_009
# More tiles than the 32 that a warp looks back over at once.
LONG_LOOK_BACK = 400_009
TO_DEVICE, TO_HOST = 1, 2


@dataclass(frozen=True)
class Buffer:
    size: int
    dtype: np.dtype[np.generic]
    # None leaves the memory unwritten.
    initial: Array | None
    # What its first elements must be afterwards.
    expected: Array


def given(array: Array, becomes: Array | None = None) -> Buffer:
    return Buffer(array.size, array.dtype, array, array if becomes is None else becomes)


def result(expected: Array, room: int = 0) -> Buffer:
    return Buffer(max(room, expected.size), expected.dtype, None, expected)


@dataclass(frozen=True)
class Case:
    # In cub_algorithms.cu.
    function: str
    count: int
    arguments: Sequence[Buffer | int]

    def __str__(self) -> str:
        numbers = [self.count, *(it for it in self.arguments if isinstance(it, int))]
        return f"{self.function}({', '.join(map(str, numbers))})"


def cases() -> Iterator[Case]:
    random = np.random.default_rng(0)
    for count in (ONE_BLOCK, SEVERAL_BLOCKS, LONG_LOOK_BACK):
        values = random.integers(-1000, 1000, count, np.int32)
        sums = np.cumsum(values, dtype=np.int32)
        wide = values.astype(np.int64) << 32
        thirds = values[values % 3 == 0]
        selected = np.array([thirds.size], np.int32)
        yield Case("reduce_sum", count, [given(values), result(sums[-1:])])
        yield Case("scan_int32", count, [given(values), result(sums - values)])
        yield Case("scan_int64", count, [given(wide), result(np.cumsum(wide))])
        yield Case("select_thirds", count, [given(values), result(thirds, count), result(selected)])

    for count in (ONE_BLOCK, SEVERAL_BLOCKS):
        # Keys repeat, so that the values show whether a sort is stable.
        keys = random.choice(random.integers(-(2**31), 2**31, count // 2, np.int32), count)
        values = np.arange(count, dtype=np.int32)
        order = np.argsort(keys, kind="stable").astype(np.int32)
        yield Case(
            "radix_sort", count, [given(keys), given(values), result(keys[order]), result(order)]
        )
        yield Case("merge_sort", count, [given(keys, keys[order]), given(values, order)])
        for bins in (200, 1000):
            samples = random.integers(0, bins, count, np.int32)
            counts = np.bincount(samples, minlength=bins).astype(np.int32)
            yield Case("histogram", count, [given(samples), result(counts), bins])


def build(out: Path, arch: str) -> Path:
    library = out / "cub" / f"{arch}.so"
    library.parent.mkdir(exist_ok=True)
    if not library.exists() or library.stat().st_mtime < SOURCE.stat().st_mtime:
        virtual = arch.replace("sm", "compute")
        options = ["-std=c++20", "-shared", "-Xcompiler=-fPIC", "-cudart=shared"]
        target = f"-gencode=arch={virtual},code={virtual}"
        subprocess.run(["nvcc", *options, target, SOURCE, "-o", library], check=True)
    return library


class Child:
    """Runs one case, inside `flatir exec`. It exits with a message if the case fails."""

    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)

    def call(self, function: str, *arguments: object) -> None:
        if status := self.library[function](*arguments):
            self.fail(f"{function} gives CUDA error {status}")

    def fail(self, message: str) -> None:
        print(message)
        sys.exit(1)

    def allocate(self, size: int) -> ctypes.c_void_p:
        pointer = ctypes.c_void_p()
        self.call("cudaMalloc", ctypes.byref(pointer), ctypes.c_size_t(size))
        return pointer

    def copy(self, array: Array, pointer: ctypes.c_void_p, kind: int) -> None:
        host = ctypes.c_void_p(array.ctypes.data)
        to, source = (pointer, host) if kind == TO_DEVICE else (host, pointer)
        self.call("cudaMemcpy", to, source, ctypes.c_size_t(array.nbytes), kind)

    def place(self, buffer: Buffer) -> ctypes.c_void_p:
        pointer = self.allocate(buffer.size * buffer.dtype.itemsize)
        if buffer.initial is not None:
            self.copy(buffer.initial, pointer, TO_DEVICE)
        return pointer

    def run(self, case: Case) -> None:
        passed = [it if isinstance(it, int) else self.place(it) for it in case.arguments]
        size = ctypes.c_size_t()
        self.call(case.function, None, ctypes.byref(size), case.count, *passed)
        self.call(case.function, self.allocate(size.value), ctypes.byref(size), case.count, *passed)

        for index, (buffer, pointer) in enumerate(zip(case.arguments, passed, strict=True)):
            if isinstance(buffer, Buffer) and not isinstance(pointer, int):
                found = np.empty_like(buffer.expected)
                self.copy(found, pointer, TO_HOST)
                if wrong := np.count_nonzero(found != buffer.expected):
                    self.fail(f"array {index} differs from NumPy's in {wrong} elements")


def run_once(out: Path, arch: str, case: Case, seed: int) -> tuple[str, list[Finding]]:
    """Why the case fails under a seed, if it does, and what the checker finds."""
    options = ["--check", f"--arch={arch}", f"--seed={seed}", "--message-format=json"]
    child = [sys.executable, __file__, str(out), "--child", str(build(out, arch)), str(case)]
    # Only a recording shows the grids that CUB has chosen.
    with tempfile.TemporaryDirectory() as folder:
        command = [str(out / "flatir"), "exec", *options, f"--record={folder}", "--", *child]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        recorded = "".join(it.read_text() for it in Path(folder).glob("*.toml"))
    found = sim_findings.of_run(done)
    if done.stdout or (done.returncode != 0 and not sim_findings.has_error(found)):
        return done.stdout or "the program failed\n", found
    if case.count > ONE_BLOCK and set(re.findall(r"(?m)^grid = (.*)", recorded)) <= {"[1, 1, 1]"}:
        return "no kernel has several blocks\n", found
    return "", found


def judge(out: Path, arch: str, case: Case) -> tuple[list[str], list[Finding]]:
    """The failures under every seed, and each finding as often as the seed that has it most."""
    failures = []
    findings: dict[tuple[str, int], Finding] = {}
    for seed in range(sim_findings.SEEDS):
        failure, found = run_once(out, arch, case, seed)
        if failure:
            failures.append(f"under seed {seed}, {failure}")
        seen: Counter[str] = Counter()
        for finding in found:
            seen[finding.name] += 1
            findings.setdefault((finding.name, seen[finding.name]), finding)
    return failures, list(findings.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the build folder, in whose cub/ the builds go")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--verbose", action="store_true", help="show every finding in full")
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.child:
        library, name = options.child
        Child(library).run(next(case for case in cases() if str(case) == name))
        return 0

    passed = failed = 0
    tally = sim_findings.Tally()
    for arch in ARCHS:
        for case in (case for case in cases() if options.only in f"cub {arch} {case}"):
            failures, findings = judge(options.out.resolve(), arch, case)
            tally.add(findings)
            status = "WRONG" if failures else "FOUND" if sim_findings.has_error(findings) else "ok"
            passed, failed = passed + (status == "ok"), failed + (status != "ok")
            print(f"{status:5} cub {arch} {case}  {sim_findings.summary(findings)}".rstrip())
            print(*failures, sim_findings.details(findings, options.verbose), sep="", end="")
            sys.stdout.flush()
    print(f"{tally}\n{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
