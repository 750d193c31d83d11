"""Runs CUB's device-wide algorithms under the checker with four seeds, and compares with NumPy.

CUB's own host code picks the kernels and launches them, through the stand-in for the CUDA runtime
in cub/runtime.cu. It is used everywhere on real cards, so an error here is most likely the
checker's.
"""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import argparse
import ctypes
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import sim_findings
from sim_case import Array
from sim_findings import Finding

SOURCES = Path(__file__).resolve().with_name("cub")
# CUB tunes each of these differently.
ARCHS = ("sm_80", "sm_90", "sm_100")
# Less than one tile, and several tiles with a ragged end.
ONE_BLOCK, SEVERAL_BLOCKS = 333, 40_009
# More tiles than the 32 that a warp looks back over at once.
LONG_LOOK_BACK = 400_009
TO_DEVICE, TO_HOST = 1, 2
TAKE_FINDING = ctypes.CFUNCTYPE(None, ctypes.c_bool, *[ctypes.c_char_p] * 3)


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
    # In cub/algorithms.cu.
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
    """Makes a library of the algorithms, the stand-in and the simulator, with its PTX beside it."""
    folder = out / "cub" / arch
    folder.mkdir(parents=True, exist_ok=True)

    def make(target: str, sources: list[Path], *options: str, after: Sequence[Path] = ()) -> Path:
        made = folder / target
        newest = max(it.stat().st_mtime for it in [*sources, *after])
        if not made.exists() or made.stat().st_mtime < newest:
            command = ["nvcc", "-std=c++20", "-Xcompiler=-fPIC", *options, *map(str, sources)]
            subprocess.run([*command, "-o", target], cwd=folder, check=True)
        return made

    virtual = arch.replace("sm", "compute")
    target = f"-gencode=arch={virtual},code={virtual}"
    algorithms = make("algorithms.o", [SOURCES / "algorithms.cu"], "-c", "--keep", target)
    libraries = [out / name / f"libflatir_{name}.a" for name in ("sim", "support")]
    includes = [f"-I{out}/include/{name}" for name in ("sim", "support")]
    # fmt gives up constexpr if it takes the compiler for nvcc.
    as_host = ["-c", "-x=c++", "-Xcompiler=-U__NVCC__", *includes]
    runtime = make("runtime.o", [SOURCES / "runtime.cu"], *as_host, after=libraries)
    linking = ["-shared", "-cudart=none", "-nodlink", "-Xlinker=--no-undefined", "-lfmt"]
    return make("algorithms.so", [algorithms, runtime, *libraries], *linking)


class Failure(Exception):
    """A call was refused, a kernel was stopped, or a result is wrong."""


class Peer:
    def __init__(self, library: Path, arch: str) -> None:
        self.library = ctypes.CDLL(str(library))
        self.ptx = library.with_suffix(".ptx").read_bytes()
        self.arch = arch

    def call(self, function: str, *arguments: object) -> None:
        if status := self.library[function](*arguments):
            raise Failure(f"{function} gives CUDA error {status}")

    def allocate(self, size: int) -> ctypes.c_void_p:
        pointer = ctypes.c_void_p()
        self.call("cudaMalloc", ctypes.byref(pointer), ctypes.c_size_t(size))
        return pointer

    def copy(self, array: Array, pointer: ctypes.c_void_p, kind: int) -> None:
        host = ctypes.c_void_p(array.ctypes.data)
        to, source = (pointer, host) if kind == TO_DEVICE else (host, pointer)
        self.call("cudaMemcpyAsync", to, source, ctypes.c_size_t(array.nbytes), kind, None)

    def place(self, buffer: Buffer) -> ctypes.c_void_p:
        pointer = self.allocate(buffer.size * buffer.dtype.itemsize)
        if buffer.initial is not None:
            self.copy(buffer.initial, pointer, TO_DEVICE)
        return pointer

    def run(self, case: Case, seed: int) -> None:
        self.call("peer_start", self.ptx, self.arch.encode(), ctypes.c_uint64(seed))
        passed = [it if isinstance(it, int) else self.place(it) for it in case.arguments]
        size = ctypes.c_size_t()
        self.call(case.function, None, ctypes.byref(size), case.count, *passed)
        self.call(case.function, self.allocate(size.value), ctypes.byref(size), case.count, *passed)

        for index, (buffer, pointer) in enumerate(zip(case.arguments, passed, strict=True)):
            if isinstance(buffer, Buffer) and not isinstance(pointer, int):
                found = np.empty_like(buffer.expected)
                self.copy(found, pointer, TO_HOST)
                if wrong := np.count_nonzero(found != buffer.expected):
                    raise Failure(f"array {index} differs from NumPy's in {wrong} elements")
        if case.count > ONE_BLOCK and self.blocks() < 2:
            raise Failure("no kernel has several blocks")

    def blocks(self) -> int:
        return int(self.library.peer_most_blocks())

    def judge(self, case: Case) -> tuple[list[str], list[Finding]]:
        """The failures under every seed, and each finding once for each set of PTX lines."""
        failures = []
        findings: dict[tuple[bytes, frozenset[bytes]], Finding] = {}
        for seed in range(sim_findings.SEEDS):
            try:
                self.run(case, seed)
            except Failure as failure:
                failures.append(f"under seed {seed}, {failure}\n")

            def take(error: bool, name: bytes, lines: bytes, text: bytes, seed: int = seed) -> None:
                finding = Finding(error, name.decode(), f"{text.decode()}  under seed {seed}\n")
                findings.setdefault((name, frozenset(lines.split())), finding)

            self.library.peer_findings(TAKE_FINDING(take))
        return failures, list(findings.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the build folder, in whose cub/ the PTX is left")
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    parser.add_argument("--verbose", action="store_true", help="show every finding in full")
    options = parser.parse_args()

    passed = failed = 0
    tally = sim_findings.Tally()
    for arch in ARCHS:
        chosen = [case for case in cases() if options.only in f"cub {arch} {case}"]
        if not chosen:
            continue
        peer = Peer(build(options.out.resolve(), arch), arch)
        for case in chosen:
            failures, findings = peer.judge(case)
            tally.add(findings)
            status = "WRONG" if failures else "FOUND" if sim_findings.has_error(findings) else "ok"
            passed, failed = passed + (status == "ok"), failed + (status != "ok")
            line = f"{status:5} cub {arch} {case} in {peer.blocks()} blocks"
            print(f"{line}  {sim_findings.summary(findings)}".rstrip())
            print(*failures, sim_findings.details(findings, options.verbose), sep="", end="")
            sys.stdout.flush()
    print(f"{tally}\n{passed} passed, {failed} failed")
    return 0 if passed and not failed else 1


if __name__ == "__main__":
    sys.exit(main())
