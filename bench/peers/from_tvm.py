"""Checks `flatir.from_tvm` with whichever TVM this Python has, by running what it reads.

usage: from_tvm.py FLATIR

The package is built for one Python and each TVM has its own, so the script that `from_tvm` would
parse goes to the program instead.
"""

import importlib.util
import runpy
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
script_of = runpy.run_path(str(HERE.parents[1] / "python/flatir/_tvm.py"))["script_of"]


def flatir(command: str, script: str, *arguments: str) -> str:
    words = [sys.argv[1], command, "-", *arguments]
    return subprocess.run(words, input=script, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    package = "tvm" if importlib.util.find_spec("tvm") else "tvm_tirx"
    made = runpy.run_path(str(HERE / f"kernels/shared_scalar_in_{package}.py"))
    for kind in ("function", "module"):
        script = script_of(made[kind])
        # Were the scalar local, the second thread would keep its own first value, 0.
        result = flatir("run", script, "--check", "X=[7,8]", "Y=zeros", "--out", "Y=-")
        if result != "Y = [7, 7]\n" or "n: T.int64" not in flatir("print", script):
            sys.exit(f"from_tvm lost something of this {kind}, and got {result}{script}")
    print(f"from_tvm keeps a shared scalar and an int64 symbol of {made['version']}")


if __name__ == "__main__":
    main()
