"""GEMMs that Apache TVM lowers and nvcc compiles, with no GPU."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import ast
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
import sim_tvm_kernels
import tvm
from sim_case import Argument, Array, Case, TensorMap, small_integers
from tvm.tirx.build import codegen_build, split_host_device_mods

M, N, K = 256, 256, 192
SWIZZLES = (0, 32, 64, 128)


def to_ptx(cuda: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder) / "kernel.cu"
        source.write_text(cuda)
        subprocess.run(["nvcc", "-w", "-arch=sm_100a", "-ptx", source], cwd=folder, check=True)
        return source.with_suffix(".ptx").read_text()


def packed_calls(script: str) -> Iterator[list[Any]]:
    """The operands of each call in TVM's host function: constants, or the text of the rest."""
    for line in script.splitlines():
        if line.strip().startswith("T.call_packed("):
            call = ast.parse(line.strip(), mode="eval").body
            assert isinstance(call, ast.Call)
            yield [
                it.value if isinstance(it, ast.Constant) else ast.unparse(it) for it in call.args
            ]


def tensor_map(array: Array, rank: int, numbers: list[int]) -> TensorMap:
    """The numbers are those of cuTensorMapEncodeTiled, in its order."""
    shape, strides = numbers[:rank], numbers[rank : 2 * rank - 1]
    box, swizzle = numbers[2 * rank - 1 : 3 * rank - 1], numbers[4 * rank]
    return TensorMap(array, box[::-1], SWIZZLES[swizzle], shape[::-1], strides[::-1])


def build(function: Any, arrays: dict[str, Array], expected: Array, uses: list[str]) -> Case:
    target = tvm.target.Target({"kind": "cuda", "arch": "sm_100a"}, host="c")
    with target:
        module = tvm.tirx.transform.BindTarget(target)(tvm.IRModule({"main": function}))
        lower, _, finish_device = tvm.tirx.get_tir_pipeline("tirx")
        host, devices = split_host_device_mods(lower(module))
        ((device_target, device),) = devices.items()
        cuda = codegen_build(finish_device()(device), device_target).inspect_source()

    # The host function says how TVM would launch the kernel. Its names start with the tensor's.
    maps: dict[str, Argument] = {}
    *earlier, (_, *operands) = packed_calls(host.script())
    for call in earlier:
        if call[0] == "runtime.cuTensorMapEncodeTiled":
            maps[call[1]] = tensor_map(arrays[call[1][0]], call[3], call[5:])
    (kernel,) = device.functions.values()
    names, numbers = operands[: len(kernel.params)], operands[len(kernel.params) :]
    launch = dict(zip(kernel.attrs["tirx.kernel_launch_params"], numbers, strict=True))
    return Case(
        to_ptx(cuda),
        grid=[launch["blockIdx.x"], launch["blockIdx.y"]],
        threads=launch["threadIdx.x"],
        shared_bytes=launch["tirx.use_dyn_shared_memory"],
        arguments=[maps.get(name, arrays[name[0]]) for name in names],
        output=arrays["D"],
        expected=expected,
        uses=uses,
        cluster=[launch["clusterCtaIdx.x"]] if "clusterCtaIdx.x" in launch else [],
    )


def gemm(
    dtype: Any, swizzle: int, transposed: bool = False, pair_rows: int = 0, shape: str = "32x32b"
) -> Case:
    a, b = small_integers([M, K], dtype, 1), small_integers([N, K], dtype, 2)
    expected = a.astype(np.float32) @ b.astype(np.float32).T
    if transposed:
        a, b = a.T.copy(), b.T.copy()
    arrays = {"A": a, "B": b, "D": np.zeros((M, N), np.float32)}
    common = (M, N, K, a.dtype.name, SWIZZLES.index(swizzle))
    if pair_rows:
        function = sim_tvm_kernels.by_pairs(*common, pair_rows)
        return build(function, arrays, expected, ["tcgen05.mma.cta_group::2", "bulk.tensor"])
    function = sim_tvm_kernels.by_threads(*common, transposed, shape)
    return build(function, arrays, expected, ["tcgen05.mma.cta_group::1", shape])


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    for swizzle in SWIZZLES:
        name = f"tvm sm_100 swizzle {swizzle}"
        yield f"{name} K-major", partial(gemm, np.float16, swizzle)
        # Unswizzled and MN-major, TVM 0.26 swaps the two offsets that the manual and CuTe agree on.
        if swizzle:
            yield (
                f"{name} MN-major bf16",
                partial(gemm, ml_dtypes.bfloat16, swizzle, transposed=True),
            )
        yield f"{name} pairs with TMA", partial(gemm, np.float16, swizzle, pair_rows=128)
    yield "tvm sm_100 pairs of 64 rows", partial(gemm, np.float16, 128, pair_rows=64)
    for shape in ("16x64b", "16x128b", "16x256b"):
        yield f"tvm sm_100 loads of shape {shape}", partial(gemm, np.float16, 128, shape=shape)
