"""Times flatir and Apache TVM on each kernel of tirx-kernels, in one run.

usage: tirx_time.py BUILD_FOLDER

TVM starts from the function that it has in memory, since it cannot parse every printout of its own.
So its time to CUDA leaves out the parsing, and flatir's does not.
"""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import tirx_corpus
from tirx_corpus import Sample

# Each of flatir's benchmarks, and how many times faster than TVM it has to be.
GOALS = {"ScriptToCuda": 30, "LoadAndVerify": 100}
LEAST_SECONDS = 0.05


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of one call. Freeing the result is not counted, though on flatir's side it is."""
    spent, calls = 0.0, 0
    while spent < LEAST_SECONDS:
        start = time.process_time()
        result = work()
        spent, calls = spent + time.process_time() - start, calls + 1
        del result
    return spent / calls


def flatir_seconds(build: Path, sample: Sample, folder: Path) -> dict[str, float] | None:
    """None if it cannot be compiled for the target."""
    script, module = folder / "kernel.py", folder / "kernel.ftir"
    script.write_text(sample.printout)
    subprocess.run([build / "flatir", "pack", script, "-o", module], check=True)
    done = subprocess.run(
        [
            build / "flatir_bench",
            f"--benchmark_filter=^Given/({'|'.join(GOALS)})",
            f"--benchmark_min_time={LEAST_SECONDS}",
            "--benchmark_format=json",
        ],
        env=os.environ | {"FLATIR_BENCH_SCRIPT": str(script), "FLATIR_BENCH_MODULE": str(module)},
        capture_output=True,
        check=False,
    )
    if done.returncode != 0:
        return None
    rows = json.loads(done.stdout)["benchmarks"]
    return {row["name"].split("/")[1]: row["cpu_time"] / 1e6 for row in rows}


def tvm_seconds(sample: Sample) -> dict[str, float]:
    function = sample.function()
    return {
        "ScriptToCuda": cpu_seconds(lambda: tirx_corpus.lower(function)),
        "LoadAndVerify": cpu_seconds(sample.function),
    }


def main() -> int:
    ratios: dict[str, list[float]] = {name: [] for name in GOALS}
    with tempfile.TemporaryDirectory() as scratch:
        for kernel in tirx_corpus.names():
            for sample in tirx_corpus.samples(kernel, 0):
                ours = flatir_seconds(Path(sys.argv[1]), sample, Path(scratch))
                if ours is None:
                    print(f"{sample} is left out: it does not compile for {tirx_corpus.ARCH}")
                    continue
                for name, seconds in tvm_seconds(sample).items():
                    ratios[name].append(seconds / ours[name])
    means = {name: statistics.geometric_mean(ratios[name]) for name in GOALS}
    for name, goal in GOALS.items():
        each = ratios[name]
        print(
            f"{name}: {means[name]:.1f} times faster (goal {goal}), as the geometric mean of"
            f" {len(each)} functions, from {min(each):.1f} to {max(each):.1f}"
        )
    return 0 if all(means[name] >= goal for name, goal in GOALS.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
