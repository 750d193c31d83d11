"""One kernel from another compiler, and how to run it on the simulator."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import re
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import sim_findings
from numpy.typing import NDArray
from sim_findings import Finding

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class TensorMap:
    """Dimensions are outermost first, and strides are in bytes."""

    array: Array
    box: Sequence[int]
    swizzle: int
    shape: Sequence[int] = ()
    strides: Sequence[int] = ()


# A string is passed on as it is, such as "s32:7" or "null".
Argument: TypeAlias = Array | TensorMap | str


@dataclass(frozen=True)
class Case:
    ptx: str
    grid: Sequence[int]
    threads: int
    shared_bytes: int
    arguments: Sequence[Argument]
    output: Array
    expected: Array
    # Text that the PTX must hold, so that a case cannot quietly stop covering its instruction.
    uses: Sequence[str] = ()
    cluster: Sequence[int] = ()
    tolerance: float = 0.0


@dataclass(frozen=True)
class Verdict:
    right: bool
    findings: list[Finding]


def small_integers(shape: Sequence[int], dtype: Any, seed: int) -> Array:
    """Products of these are exact in any order of summation."""
    return np.random.default_rng(seed).integers(-3, 4, tuple(shape)).astype(dtype)


# A product's guard and opcode, its first two operands, and the descriptor of B.
OPERAND = r"(?:\{[^}]*\}|[^,{]+)\s*,\s*"
PRODUCT = re.compile(
    rf"((?:@\S+\s+)?(wgmma\.mma_async|tcgen05\.mma)\S+\s+{OPERAND}{OPERAND})(%?\w+)([^;]*;)"
)
# One bit of each field that the two kinds of descriptor share.
DESCRIPTOR_BITS = {"start address": 0, "leading offset": 19, "stride offset": 35, "swizzle": 62}


def product_of(case: Case) -> str | None:
    found = PRODUCT.search(case.ptx)
    return found[2] if found else None


def misread(case: Case, bit: int) -> Case:
    """The case as a simulator would run it that got this bit of B's descriptor wrong."""
    flipped = rf"{{ .reg .b64 misread; xor.b64 misread, \3, {1 << bit}; \1misread\4 }}"
    return replace(case, ptx=PRODUCT.sub(flipped, case.ptx))


def run(flatir: str, case: Case, seeds: int = sim_findings.SEEDS) -> Verdict:
    missing = [text for text in case.uses if text not in case.ptx]
    if missing:
        return Verdict(False, [Finding(True, "coverage", f"the PTX has no {', '.join(missing)}\n")])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def saved(array: Array) -> str:
            path = folder / f"{id(array)}.npy"
            # NumPy cannot read back the name that ml_dtypes gives one of the 8-bit floats.
            np.save(path, array.view(np.uint8) if array.itemsize == 1 else array)
            return str(path)

        def spelled(argument: Argument) -> str:
            if isinstance(argument, str):
                return argument
            if not isinstance(argument, TensorMap):
                return saved(argument)
            lists = {"box": argument.box, "shape": argument.shape, "strides": argument.strides}
            fields = [f"{key}={'x'.join(map(str, value))}" for key, value in lists.items() if value]
            return ",".join(
                [f"map:{saved(argument.array)}", f"swizzle={argument.swizzle}", *fields]
            )

        (folder / "kernel.ptx").write_text(case.ptx)
        result = folder / "result.npy"
        command = [flatir, "launch", str(folder / "kernel.ptx"), "--device", "sim"]
        command += sim_findings.check_options(seeds)
        command += ["--grid", ",".join(map(str, case.grid)), "--block", str(case.threads)]
        command += ["--shared", str(case.shared_bytes), "--out", f"{saved(case.output)}={result}"]
        if case.cluster:
            command += ["--cluster", ",".join(map(str, case.cluster))]
        command += map(spelled, case.arguments)
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        right = result.exists() and np.allclose(
            np.load(result).view(case.output.dtype).astype(np.float64),
            case.expected.astype(np.float64),
            rtol=case.tolerance,
            atol=case.tolerance / 100,
        )
    return Verdict(bool(right), sim_findings.of_run(done))
