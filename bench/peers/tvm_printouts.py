"""Checks that the cases in golden/cases/tvm/ are what Apache TVM prints for our own kernels.

usage: tvm_printouts.py FLATIR [--write]
"""

import runpy
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CASES = ROOT / "golden/cases/tvm"
HEADER = "# As Apache TVM 0.26 prints it; bench/peers/tvm_printouts.py has the source.\n"


def printouts() -> dict[str, str]:
    kernels = runpy.run_path(str(ROOT / "bench/peers/kernels/tvm_kernels.py"))
    factory = runpy.run_path(str(ROOT / "bench/kernels/blackwell_tile.py"))["blackwell_tile"]
    functions = {name: kernels[name] for name in ("ring_copy", "pair_gemm")}
    functions["tile_gemm"] = factory(M=128, N=64, K=128, TILE_N=32)
    return {name: f"{HEADER}{function.script()}\n" for name, function in functions.items()}


def main() -> None:
    for name, text in printouts().items():
        case = CASES / f"{name}.py"
        if "--write" in sys.argv:
            case.write_text(text)
        elif case.read_text() != text:
            sys.exit(f"{case} is not what TVM prints; --write replaces it")
    sys.exit(subprocess.run([sys.argv[1], "test", CASES], check=False).returncode)


if __name__ == "__main__":
    main()
