"""Times flatir and Apache TVM on each kernel of tirx-kernels, in one run.

usage: tirx_time.py BUILD_FOLDER

Both sides start from TVM's printout. TVM cannot parse all of those, and parsing is most of its time,
so a second comparison lets it start from the function in memory while flatir still reads the text.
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
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import tirx_corpus
import tvm.script
from tirx_corpus import Sample

TEXT, LOWERING, LOADING = "text to CUDA", "text to CUDA, against TVM's lowering alone", "loading"
# How many times faster than TVM flatir has to be.
GOALS = {TEXT: 30, LOADING: 100}
LEAST_SECONDS = 0.05
# The benchmarks link OpenBLAS, whose idle threads spin at first. That would count as flatir's time.
NO_BLAS_THREADS = {"OPENBLAS_NUM_THREADS": "1"}


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of one call. Freeing the result is not counted, though on flatir's side it is."""
    spent, calls = 0.0, 0
    while spent < LEAST_SECONDS:
        start = time.process_time()
        result = work()
        spent, calls = spent + time.process_time() - start, calls + 1
        del result
    return spent / calls


def flatir_seconds(build: Path, sample: Sample, folder: Path) -> list[float]:
    """To CUDA, and to load. A `ValueError` says why it cannot be compiled for the target."""
    script, module = folder / "kernel.py", folder / "kernel.ftir"
    script.write_text(sample.printout)
    subprocess.run([build / "flatir", "pack", script, "-o", module], check=True)
    files = {"FLATIR_BENCH_SCRIPT": str(script), "FLATIR_BENCH_MODULE": str(module)}
    done = subprocess.run(
        [
            build / "flatir_bench",
            "--benchmark_filter=^Given/(ScriptToCuda|LoadAndVerify)",
            f"--benchmark_min_time={LEAST_SECONDS}",
            "--benchmark_format=json",
        ],
        env=os.environ | NO_BLAS_THREADS | files,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise ValueError(done.stderr[done.stderr.index("error[") :].splitlines()[0])
    rows = {row["name"].split("/")[1]: row for row in json.loads(done.stdout)["benchmarks"]}
    return [rows[name]["cpu_time"] / 1e6 for name in ("ScriptToCuda", "LoadAndVerify")]


def compare(build: Path, sample: Sample, folder: Path) -> dict[str, float]:
    compiling, loading = flatir_seconds(build, sample, folder)
    function = sample.function()
    lowering = cpu_seconds(lambda: tirx_corpus.lower(function))
    ratios = {LOWERING: lowering / compiling, LOADING: cpu_seconds(sample.function) / loading}
    try:
        parsing = cpu_seconds(lambda: tvm.script.from_source(sample.printout))
    except Exception:  # noqa: BLE001 (its parser passes on whatever a printout raises)
        return ratios
    return ratios | {TEXT: (parsing + lowering) / compiling}


def main() -> int:
    # The first use of TVM's parser imports much.
    tvm.script.from_source(tirx_corpus.samples("act_and_mul", 0)[0].printout)
    ratios: dict[str, list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as scratch:
        for kernel in tirx_corpus.names():
            for sample in tirx_corpus.samples(kernel, 0):
                try:
                    found = compare(Path(sys.argv[1]), sample, Path(scratch))
                except ValueError as refusal:
                    print(f"{sample} is left out: {refusal}")
                    continue
                print(sample, *(f"{ratio:.1f}" for ratio in found.values()), flush=True)
                for name, ratio in found.items():
                    ratios[name].append(ratio)
    means = {name: statistics.geometric_mean(each) for name, each in ratios.items()}
    for name, each in ratios.items():
        print(
            f"{name}: {means[name]:.1f} times faster, as the geometric mean of {len(each)}"
            f" functions, from {min(each):.1f} to {max(each):.1f}"
        )
    return 0 if all(means[name] >= goal for name, goal in GOALS.items()) else 1


if __name__ == "__main__":
    sys.exit(main())
