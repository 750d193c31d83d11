"""Times script to CUDA source in flatir and in Apache TVM, in one run.

usage: compile_time.py BUILD_FOLDER
"""

import importlib
import json
import runpy
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

KERNELS = Path(__file__).parent.parent / "kernels"
ROUNDS = 7
# The script that flatir is timed on, and the same kernel in TVM's spelling.
SCRIPT_PAIRS = (("blackwell_tile", "blackwell_tile"), ("sm_100a", "blackwell_pair"))


def tvm_compiler(name: str) -> Callable[[], str]:
    """From the factory's call to the CUDA text, leaving out imports and host code generation."""
    tvm = importlib.import_module("tvm")
    build = importlib.import_module("tvm.tirx.build")
    factory = runpy.run_path(str(KERNELS / f"{name}.py"))[name]
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_100a"}, host="c")
    # Where TVM has CUDA, it would go on to run NVRTC.
    tvm.register_global_func("tvm_callback_cuda_compile", lambda *_: bytearray(b"/"), override=True)

    def compile_once() -> str:
        with target:
            module = tvm.tirx.transform.BindTarget(target)(tvm.IRModule({"main": factory()}))
            lower, _, finish_device = tvm.tirx.get_tir_pipeline("tirx")
            _, devices = build.split_host_device_mods(lower(module))
            ((device_target, device),) = devices.items()
            return str(build.codegen_build(finish_device()(device), device_target).inspect_source())

    return compile_once


def cpu_milliseconds(work: Callable[[], str]) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000


def flatir_milliseconds(bench: Path, name: str) -> float:
    command = [str(bench), f"--benchmark_filter=^ScriptToCuda/{name}", "--benchmark_format=json"]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return float(report["benchmarks"][0]["cpu_time"]) / 1000


def compare(bench: Path, our_script: str, their_script: str) -> None:
    compile_with_tvm = tvm_compiler(their_script)
    if "tcgen05.mma" not in compile_with_tvm():
        sys.exit("TVM's CUDA has no tcgen05.mma")
    rounds = [
        (cpu_milliseconds(compile_with_tvm), flatir_milliseconds(bench, our_script))
        for _ in range(ROUNDS)
    ]
    theirs, ours = (statistics.median(side) for side in zip(*rounds, strict=True))
    ratios = [tvm_time / flatir_time for tvm_time, flatir_time in rounds]
    print(f"script to CUDA for {our_script}.py, CPU time, medians of {ROUNDS} alternating rounds")
    print(f"  Apache TVM {theirs:.1f} ms, flatir {ours:.2f} ms")
    print(f"  {theirs / ours:.1f} times faster (rounds: {min(ratios):.1f} to {max(ratios):.1f})")


if __name__ == "__main__":
    for scripts in SCRIPT_PAIRS:
        compare(Path(sys.argv[1]) / "flatir_bench", *scripts)
