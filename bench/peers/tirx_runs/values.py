"""Arrays and tensor maps as arguments, and the number formats of their elements."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = int | Sequence[int]

f16, bf16, f32, f64 = np.float16, ml_dtypes.bfloat16, np.float32, np.float64
e4m3, e2m1, ue8m0 = ml_dtypes.float8_e4m3fn, ml_dtypes.float4_e2m1fn, ml_dtypes.float8_e8m0fnu
e5m2 = ml_dtypes.float8_e5m2
u8, i32, i64 = np.uint8, np.int32, np.int64

LOG2_E = float(np.log2(np.e))
# The relative error of one float32 operation, even if it truncates.
FLOAT32_STEP = 2.0**-23
# That of a short formula in float32: some tens of operations, a few of them approximate.
FLOAT32_FORMULA = 2.0**-18


def blank(shape: Shape, dtype: Any) -> Array:
    """Room for an output. All ones is NaN in every float format that has one."""
    array: Array = np.empty(shape, dtype)
    bytes_of(array)[:] = 0xFF
    return array


def bytes_of(array: Array) -> Array:
    return array.reshape(-1).view(u8)


def owner(view: Array) -> Array:
    """The array whose memory this is."""
    return view if view.base is None else owner(view.base)


def exact(array: Array) -> Array:
    return array.astype(f64)


def offsets(lengths: Sequence[int] | Array) -> Array:
    """Where each of several sequences starts, and where the last ends."""
    return np.cumsum([0, *lengths]).astype(i32)


def rounding_error(values: Array, dtype: Any) -> Array:
    """The most that rounding to nearest can change them."""
    about = ml_dtypes.finfo(dtype)
    return np.maximum(np.abs(values), float(about.smallest_normal)) * float(about.eps) / 2


def pack_nibbles(values: Array) -> Array:
    """Two e2m1 numbers in each byte, the first in its low half."""
    codes = values.astype(e2m1).view(u8)
    return codes[..., 0::2] | codes[..., 1::2] << 4


def unpack_nibbles(packed: Array) -> Array:
    codes = np.stack([packed & 15, packed >> 4], axis=-1)
    return exact(codes.reshape(*packed.shape[:-1], -1).view(e2m1))


def scaled(values: Array, scales: Array) -> Array:
    """Multiplies each run of the last axis by its scale factor."""
    products: Array = exact(values) * np.repeat(
        exact(scales), values.shape[-1] // scales.shape[-1], axis=-1
    )
    return products


def to_scale_tiles(scales: Array) -> Array:
    """The layout that tcgen05 reads: tiles of 128 rows by 4, with rows 32 apart side by side."""
    *outer, rows, columns = scales.shape
    split = scales.reshape(*outer, rows // 128, 4, 32, columns // 4, 4)
    return np.ascontiguousarray(split.swapaxes(-4, -2))


def from_scale_tiles(tiles: Array, columns: int) -> Array:
    return tiles.reshape(-1, columns // 4, 32, 4, 4).swapaxes(1, 3).reshape(-1, columns)


@dataclass(frozen=True)
class TensorMap:
    """Dimensions are outermost first, and the offset and strides are in bytes."""

    memory: Array
    offset: int
    type: str
    shape: Sequence[int]
    strides: Sequence[int]
    box: Sequence[int]
    swizzle: int = 0
    # Rarer fields, as the command line spells them.
    others: Sequence[str] = ()

    def spelling(self, file: str) -> str:
        lists = {"shape": self.shape, "strides": self.strides, "box": self.box}
        fields = [f"{key}={'x'.join(map(str, it))}" for key, it in lists.items() if it]
        fields += [f"type={self.type}", f"swizzle={self.swizzle}", *self.others]
        return ",".join(
            [f"map:{file}", *fields, *([f"offset={self.offset}"] if self.offset else [])]
        )


def map_type(dtype: Any) -> str:
    """A copy needs only the width of any other type."""
    dtype = np.dtype(dtype)
    named = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "int32": "s32"}
    return named.get(dtype.name, f"u{8 * dtype.itemsize}")


def tiled(view: Array, box: Sequence[int], swizzle: int = 0, type: str = "") -> TensorMap:
    """A tensor map with the shape and strides of a view. A type of 4 bits is a view of bytes."""
    memory = owner(view)
    *outer, width = view.shape
    shape = [*outer, 2 * width if type.startswith("b4") else width]
    offset = view.ctypes.data - memory.ctypes.data
    return TensorMap(
        memory, offset, type or map_type(view.dtype), shape, view.strides[:-1], box, swizzle
    )


Argument: TypeAlias = Array | TensorMap | int | float
