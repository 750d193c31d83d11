"""Calls TVM's host function with no GPU, and notes the launch that it asks for."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import ctypes
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tvm
import tvm_ffi
from tvm.tirx.build import codegen_build

from .function import Function, Parameter
from .values import Argument, Array, TensorMap, map_type, owner

# By the values of the driver's enumerations.
FORCED_TYPES = {
    10: "f32.ftz",
    11: "tf32",
    12: "tf32.ftz",
    13: "b4x16",
    14: "b4x16_p64",
    15: "b6x16_p32",
}
SWIZZLES = ((0, 16), (32, 16), (64, 16), (128, 16), (128, 32))


@dataclass(frozen=True)
class Launch:
    arguments: list[Argument]
    grid: list[int]
    block: list[int]
    cluster: list[int]
    shared_bytes: int


class OnCard:
    """An array whose DLPack description says that it is on a CUDA device."""

    # After the address of the data, a DLTensor has the type of its device.
    DEVICE_OFFSET, CUDA = 8, 2
    # And after the device and the rank, the type of its elements.
    DTYPE_OFFSET = 20

    def __init__(self, array: Array) -> None:
        self.array = array

    def __dlpack__(self, **_: Any) -> Any:
        capsule = self.array.view(f"u{self.array.itemsize}").__dlpack__()
        get_pointer = ctypes.pythonapi.PyCapsule_GetPointer
        get_pointer.restype, get_pointer.argtypes = (
            ctypes.c_void_p,
            [ctypes.py_object, ctypes.c_char_p],
        )
        tensor = get_pointer(capsule, b"dltensor")
        ctypes.c_int32.from_address(tensor + self.DEVICE_OFFSET).value = self.CUDA
        code = tvm_ffi.dtype(self.array.dtype.name).type_code
        ctypes.c_uint8.from_address(tensor + self.DTYPE_OFFSET).value = code
        return capsule


def address_of(handle: Any) -> int:
    return int(handle.value or 0) if handle is not None else 0


class Recorder:
    """Stands in for the functions of TVM's CUDA runtime."""

    def __init__(self, function: Function, arguments: Sequence[Argument]) -> None:
        self.function = function
        self.arrays = [owner(it) for it in arguments if isinstance(it, np.ndarray)]
        # By the address that stands for each.
        self.maps = {id(it): it for it in arguments if isinstance(it, TensorMap)}
        self.launches: list[Launch] = []

    def memory_at(self, address: int) -> tuple[Array, int]:
        return next(
            (it, address - it.ctypes.data)
            for it in self.arrays
            if 0 <= address - it.ctypes.data < it.nbytes
        )

    def encode(self, place: Any, dtype: Any, rank: int, data: Any, *numbers: int) -> None:
        """The numbers are those of cuTensorMapEncodeTiled, in its order."""
        rest = list(numbers)
        shape, strides, box, steps = (
            [rest.pop(0) for _ in range(count)][::-1] for count in (rank, rank - 1, rank, rank)
        )
        interleave, swizzle, _, nan_fill, forced = [*rest, -1][:5]
        assert interleave == 0
        span, atom = SWIZZLES[swizzle]
        others = [f"atom={atom}"] * (atom != 16) + ["fill=nan"] * nan_fill
        others += [f"steps={'x'.join(map(str, steps))}"] * (max(steps) > 1)
        usual = "b4x16" if str(dtype).startswith("float4") else map_type(str(dtype))
        self.maps[address_of(place)] = TensorMap(
            *self.memory_at(address_of(data)),
            FORCED_TYPES.get(forced, usual),
            shape,
            strides,
            box,
            span,
            others,
        )

    def argument(self, parameter: Parameter, value: Any) -> Argument:
        if parameter.dtype:
            scalar: Argument = value
            return scalar
        if address_of(value) in self.maps:
            return self.maps[address_of(value)]
        memory, offset = self.memory_at(address_of(value))
        assert offset == 0
        return memory

    def launch(self, *values: Any) -> None:
        parameters, tags = self.function.kernel_parameters, self.function.launch_tags
        # The other tags are flags, and have no value.
        valued = [tag for tag in tags if "Idx" in tag or tag == "tirx.use_dyn_shared_memory"]
        sizes = dict(zip(valued, values[len(parameters) :], strict=True))
        grid, block, cluster = (
            [sizes.get(f"{name}.{axis}", 1) for axis in "xyz"]
            for name in ("blockIdx", "threadIdx", "clusterCtaIdx")
        )
        if "tirx.use_required_block_dimension" in tags:
            grid = [blocks // each for blocks, each in zip(grid, cluster, strict=True)]
        self.launches.append(
            Launch(
                [self.argument(*pair) for pair in zip(parameters, values, strict=False)],
                grid,
                block,
                cluster if any(tag.startswith("cluster") for tag in tags) else [],
                sizes.get("tirx.use_dyn_shared_memory", 0),
            )
        )


def capture(function: Function, arguments: Sequence[Argument]) -> Launch:
    recorder = Recorder(function, arguments)
    for name, stand_in in (
        ("__tvm_set_device", lambda *_: None),
        ("runtime.cuTensorMapEncodeTiled", recorder.encode),
        (function.kernel_name, recorder.launch),
    ):
        tvm.register_global_func(name, stand_in, override=True)

    def for_tvm(value: Argument) -> Any:
        if isinstance(value, TensorMap):
            return ctypes.c_void_p(id(value))
        # TVM would take one of NumPy's own numbers for a tensor.
        if isinstance(value, np.generic):
            return value.item()
        return tvm_ffi.from_dlpack(OnCard(value)) if isinstance(value, np.ndarray) else value

    host = tvm.ir.load_json(function.host)
    (name,) = (str(it.attrs["global_symbol"]) for it in host.functions.values())
    _, finish_host, _ = tvm.tirx.get_tir_pipeline("tirx")
    module = codegen_build(finish_host()(host), tvm.target.Target("llvm"))
    module[name.removeprefix("__tvm_ffi_")](*map(for_tvm, arguments))
    (launch,) = recorder.launches
    return launch
