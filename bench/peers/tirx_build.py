"""Reads, stores, prints and builds every kernel of tirx-kernels, in two configurations each.

A build is held against TVM's own: flatir must build whatever TVM does, and may spill registers
only where TVM's build does too. In the first configuration, the simulator must decode both.
"""

import argparse
import re
import subprocess
import sys
import tempfile
from collections import Counter
from functools import cached_property
from pathlib import Path

import numpy as np
import tirx_corpus
from tirx_corpus import Sample

# Fewer means that the environment lacks something which the package imports.
PRINTED_KERNELS = 93
PARAMETER = re.compile(r"\.param[^,]*?\.[a-z](\d+)[^,\[]*(?:\[(\d+)\])?")


class Shortfall(Exception):
    pass


class Trial:
    def __init__(self, flatir: Path, sample: Sample, folder: Path) -> None:
        self.flatir, self.sample, self.folder = flatir, sample, folder

    def run(self, *command: str | Path) -> subprocess.CompletedProcess[str]:
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise Shortfall((done.stderr or done.stdout)[:600])
        return done

    def round_trip(self) -> None:
        (self.folder / "tvm.py").write_text(self.sample.printout)
        self.run(self.flatir, "pack", "tvm.py", "-o", "kernel.ftir")
        (self.folder / "printed.py").write_text(
            self.run(self.flatir, "print", "kernel.ftir").stdout
        )
        self.run(self.flatir, "diff", "kernel.ftir", "printed.py")

    @cached_property
    def ptx_of_tvm(self) -> str:
        try:
            ptx = tirx_corpus.compile_cuda(tirx_corpus.lower(self.sample.function()).cuda)
        except RuntimeError as refusal:
            raise Shortfall(str(refusal)[:600]) from refusal
        (self.folder / "tvm.ptx").write_bytes(ptx)
        # CUDA 13.0 refuses a kernel that has both bounds. Without one, its spills can be compared.
        mended = re.sub(rb"\.maxntid.*", b"", ptx) if b".reqntid" in ptx else ptx
        (self.folder / "mended_tvm.ptx").write_bytes(mended)
        return "tvm.ptx"

    def spilled_bytes(self, ptx: str, *options: str) -> int:
        """What ptxas stores of registers that it has no room for."""
        remarks = self.run("ptxas", "-v", "-arch", tirx_corpus.ARCH, *options, ptx).stderr
        return sum(map(int, re.findall(r"(\d+) bytes spill stores", remarks)))

    def spilled_by_tvm(self, prefix: str = "") -> int | None:
        """With TVM's own options. None if it cannot build the function."""
        try:
            return self.spilled_bytes(prefix + self.ptx_of_tvm, "--register-usage-level=10")
        except Shortfall:
            return None

    def build(self) -> tuple[str, str]:
        """A verdict and its details. TVM's build is made only where it could be the better one."""
        options = ["--arch", tirx_corpus.ARCH, "--fast-math", "--emit", "ptx"]
        try:
            self.run(self.flatir, "build", "kernel.ftir", *options, "-o", "flatir.ptx")
            ours = self.spilled_bytes("flatir.ptx")
        except Shortfall as shortfall:
            if self.spilled_by_tvm() is None:
                return "built by neither", str(shortfall).splitlines()[0]
            raise
        if ours == 0:
            return "built with no spill", ""
        theirs = self.spilled_by_tvm("mended_")
        if theirs == 0:
            raise Shortfall(f"it spills {ours} bytes, and TVM's build none")
        if theirs is None:
            return "built with a spill, and not by TVM", f"{ours} bytes"
        return "built with a spill, as by TVM", f"{ours} bytes, and TVM's {theirs}"

    def decode(self, ptx: str) -> None:
        """The simulator decodes a kernel as it loads it, and only then refuses an empty grid."""
        signature = (self.folder / ptx).read_text().partition(".entry")[2].partition(")")[0]
        arguments = []
        for at, (bits, count) in enumerate(PARAMETER.findall(signature)):
            np.save(self.folder / f"{at}.npy", np.zeros(int(bits) // 8 * int(count or 1), np.uint8))
            arguments.append(f"value:{at}.npy")
        try:
            self.run(self.flatir, "launch", ptx, "--grid", "0", "--block", "1", *arguments)
        except Shortfall as refusal:
            if "grid x is 0" not in str(refusal):
                raise


def passes(trial: Trial, verdicts: Counter[str]) -> bool:
    """Whether it came back equal, was built, and was decoded."""
    try:
        trial.round_trip()
        verdicts["came back equal"] += 1
        verdict, details = trial.build()
        if verdict != "built by neither" and trial.sample.configuration == 0:
            trial.decode("flatir.ptx")
            trial.decode(trial.ptx_of_tvm)
    except Shortfall as shortfall:
        verdict, details = "FAILED", str(shortfall)
    print(f"{trial.sample}: {verdict}{details and f' ({details})'}", flush=True)
    verdicts[verdict] += 1
    return verdict not in ("built by neither", "FAILED")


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
        passed = []
        for sample in first + other:
            with tempfile.TemporaryDirectory() as scratch:
                trial = Trial(options.flatir.resolve(), sample, Path(scratch))
                passed.append(passes(trial, functions))
        kernels["decoded from both compilers"] += bool(first) and all(passed[: len(first)])
    for title, counts in (("kernels", kernels), ("functions", functions)):
        print(f"{title}:", "; ".join(f"{count} {what}" for what, count in counts.items()))
    if not options.only and kernels["in two configurations"] < PRINTED_KERNELS:
        print(f"FAILED: TVM should print {PRINTED_KERNELS} kernels in two configurations")
        return 1
    return 0 if functions and not functions["FAILED"] else 1


if __name__ == "__main__":
    sys.exit(main())
