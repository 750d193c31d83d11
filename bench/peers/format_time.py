"""Loads, saves and hashes the same functions in flatir and in Apache TVM, in one run.

usage: format_time.py BUILD_FOLDER [NODES...]
"""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

tvm = importlib.import_module("tvm")
tvm_ffi = importlib.import_module("tvm_ffi")
tirx = tvm.tirx

NODES_PER_LOOP = 29
ROUNDS = 3
# Each of flatir's benchmarks, and how many times faster than TVM it has to be.
GOALS = {"LoadAndVerify": 100, "RebuildAndSave": 10, "Hash": 3}


def function(nodes: int) -> Any:
    """Many loops with bindings, a branch, index arithmetic, loads, a call and a store."""
    a, b = (tirx.decl_buffer((4096, 64), "float32", name) for name in "AB")
    loops = []
    for n in range(nodes // NODES_PER_LOOP):
        i, row, x = tirx.Var("i", "int32"), tirx.Var("row", "int32"), tirx.Var("x", "float32")
        update = [
            tirx.Bind(x, a[row, i] * a[row + 1, (i + n % 61 + 1) % 64]),
            tirx.BufferStore(b, tirx.max(b[row, i], tirx.exp(x) + float(n % 97 + 1)), [row, i]),
        ]
        body = [
            tirx.Bind(row, (i * 64 + (n + 1)) // 3),
            tirx.IfThenElse(tirx.all(row > 0, row < 4095), tirx.SeqStmt(update), None),
        ]
        loops.append(tirx.For(i, 0, 64, tirx.ForKind.SERIAL, tirx.SeqStmt(body)))
    return tirx.PrimFunc([a, b], tirx.SeqStmt(loops)).with_attr("global_symbol", "main")


def cpu_seconds(work: Callable[[], object]) -> float:
    """Of one call. Freeing the result is not counted, though on flatir's side it is."""
    spent, calls = 0.0, 0
    while spent < 0.2:
        start = time.process_time()
        result = work()
        spent, calls = spent + time.process_time() - start, calls + 1
        del result
    return spent / calls


def flatir_report(build: Path, module: Path) -> dict[str, Any]:
    command = [f"{build}/flatir_bench", "--benchmark_filter=^Given/", "--benchmark_format=json"]
    given = os.environ | {"FLATIR_BENCH_MODULE": str(module)}
    output = subprocess.run(command, env=given, check=True, capture_output=True).stdout
    return {row["name"].removeprefix("Given/"): row for row in json.loads(output)["benchmarks"]}


def compare(build: Path, nodes: int, module: Path) -> bool:
    theirs = function(nodes)
    pack = [str(build / "flatir"), "pack", "-", "--strip", "-o", str(module)]
    subprocess.run(pack, input=theirs.script(), text=True, check=True)
    saved = tvm.ir.save_json(theirs)
    work: dict[str, Callable[[], object]] = {
        "LoadAndVerify": lambda: tvm.ir.load_json(saved),
        "RebuildAndSave": lambda: tvm.ir.save_json(theirs),
        "Hash": lambda: tvm_ffi.structural_hash(theirs),
    }
    rounds = [
        ({name: cpu_seconds(work[name]) for name in GOALS}, flatir_report(build, module))
        for _ in range(ROUNDS)
    ]

    tvm_nodes, size = len(json.loads(saved)["nodes"]), module.stat().st_size
    print(f"{rounds[0][1]['Hash']['nodes']:,.0f} nodes in flatir, {tvm_nodes:,} in TVM's JSON")
    rows = [("File", f"{len(saved):,} B", f"{size:,} B", len(saved) / size, 2)]
    for name, goal in GOALS.items():
        slow = statistics.median(times[name] for times, _ in rounds) * 1e3
        fast = statistics.median(report[name]["cpu_time"] for _, report in rounds) / 1e3
        rows.append((name, f"{slow:.3f} ms", f"{fast:.3f} ms", slow / fast, goal))
    for name, tvm_cost, flatir_cost, ratio, goal in rows:
        verdict = f"goal {goal}" + ("" if ratio >= goal else ", MISSED")
        print(
            f"  {name:<15} TVM {tvm_cost:>14}  flatir {flatir_cost:>13} {ratio:6.1f}x ({verdict})"
        )
    return all(ratio >= goal for *_, ratio, goal in rows)


def main() -> None:
    sizes = [int(size) for size in sys.argv[2:]] or [1_000, 100_000, 1_000_000]
    print(f"CPU time, medians of {ROUNDS} alternating rounds")
    with tempfile.TemporaryDirectory() as scratch:
        met = [compare(Path(sys.argv[1]), size, Path(scratch) / "main.ftir") for size in sizes]
    sys.exit(0 if all(met) else "a goal was missed")


if __name__ == "__main__":
    main()
