"""Reads, stores, prints and builds every kernel of tirx-kernels, in two configurations each.

A build is held against TVM's own: flatir must build whatever TVM does, and need no more stack,
which is where registers are spilled to.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import tirx_corpus
from tirx_corpus import Sample


class Shortfall(Exception):
    pass


def stack_bytes(cubin: Path) -> int:
    usage = subprocess.run(["cuobjdump", "-res-usage", cubin], check=True, capture_output=True)
    return max(int(size) for size in re.findall(rb"STACK:(\d+)", usage.stdout))


def stack_of_tvm(sample: Sample, folder: Path) -> int | None:
    """None if TVM cannot build it."""
    try:
        image = tirx_corpus.compile_cuda(tirx_corpus.lower(sample.function()).cuda, "cubin")
    except RuntimeError:
        return None
    (folder / "tvm.cubin").write_bytes(image)
    return stack_bytes(folder / "tvm.cubin")


class Trial:
    def __init__(self, flatir: Path, sample: Sample, folder: Path) -> None:
        self.program, self.sample, self.folder = flatir, sample, folder

    def flatir(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.program, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            raise Shortfall(f"flatir {arguments[0]}: {(done.stderr or done.stdout)[:600]}")
        return done.stdout

    def round_trip(self) -> None:
        (self.folder / "tvm.py").write_text(self.sample.printout)
        self.flatir("pack", "tvm.py", "-o", "kernel.ftir")
        (self.folder / "printed.py").write_text(self.flatir("print", "kernel.ftir"))
        self.flatir("diff", "kernel.ftir", "printed.py")

    def build(self) -> str:
        """TVM's build is made only where it could be the better one."""
        options = ["--arch", tirx_corpus.ARCH, "--fast-math", "--emit", "cubin"]
        try:
            self.flatir("build", "kernel.ftir", *options, "-o", "flatir.cubin")
        except Shortfall:
            if stack_of_tvm(self.sample, self.folder) is None:
                return "neither builds it"
            raise
        if (ours := stack_bytes(self.folder / "flatir.cubin")) == 0:
            return "built, with no stack"
        theirs = stack_of_tvm(self.sample, self.folder)
        if theirs is not None and ours > theirs:
            raise Shortfall(f"it needs {ours} bytes of stack, and TVM's build {theirs}")
        return "built, with no more stack than TVM's"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("flatir", type=Path, help="the program")
    parser.add_argument("--only", default="", help="a regular expression for the kernels' names")
    options = parser.parse_args()

    kernels: Counter[str] = Counter()
    functions: Counter[str] = Counter()
    for name in filter(re.compile(options.only).search, tirx_corpus.names()):
        first = tirx_corpus.samples(name, 0)
        other = tirx_corpus.other_samples(name) if first else []
        kernels["in two configurations" if other else "in one" if first else "not printed"] += 1
        for sample in first + other:
            with tempfile.TemporaryDirectory() as scratch:
                trial = Trial(options.flatir.resolve(), sample, Path(scratch))
                try:
                    trial.round_trip()
                    functions["came back equal"] += 1
                    verdict = trial.build()
                    print(f"{sample}: {verdict}", flush=True)
                except Shortfall as shortfall:
                    verdict = "FAILED"
                    print(f"{sample}: {verdict}: {shortfall}", flush=True)
            functions[verdict] += 1
    for title, counts in (("kernels", kernels), ("functions", functions)):
        print(f"{title}:", "; ".join(f"{count} {what}" for what, count in counts.items()))
    return 0 if functions and not functions["FAILED"] else 1


if __name__ == "__main__":
    sys.exit(main())
