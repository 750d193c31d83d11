"""Triton's products in 8 bits and fewer, with block scales, and into other accumulators."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found, untyped-decorator"

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np
import triton
import triton.language as tl
from sim_case import Array, Case, small_integers
from sim_triton import Descriptor, build

TYPES = {
    "e4m3": ml_dtypes.float8_e4m3fn,
    "e5m2": ml_dtypes.float8_e5m2,
    "e2m1": ml_dtypes.float4_e2m1fn,
    "s8": np.int8,
    "s32": np.int32,
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
}


@triton.jit
def product_kernel(
    a: tl.tensor,
    b: tl.tensor,
    d: tl.tensor,
    k: tl.tensor,
    tile: tl.constexpr,
    mn_major: tl.constexpr,
) -> None:
    rows, columns = tl.arange(0, tile[0])[:, None], tl.arange(0, tile[1])[None, :]
    total = tl.zeros((tile[0], tile[1]), d.dtype.element_ty)
    for start in range(0, k, tile[2]):
        ks = start + tl.arange(0, tile[2])
        x = tl.load(a + (ks[None, :] * tile[0] + rows if mn_major else rows * k + ks[None, :]))
        y = tl.load(
            b + (ks[:, None] * tile[1] + columns if mn_major else columns * k + ks[:, None])
        )
        total = tl.dot(x, y, total, out_dtype=d.dtype.element_ty)
    tl.store(d + rows * tile[1] + columns, total)


@triton.jit
def load_scales(
    scales: tl.tensor,
    first: tl.tensor,
    each_row: tl.tensor,
    rows: tl.constexpr,
    count: tl.constexpr,
    tiled: tl.constexpr,
) -> tl.tensor:
    """`count` scale factors of each row. Tiled, they are stored as `in_tiles` leaves them."""
    if tiled:
        tiles = scales.load([0, 0, first // 4, 0, 0]).reshape(rows // 128, count // 4, 32, 4, 4)
        loaded = tiles.trans(0, 3, 2, 1, 4).reshape(rows, count)
    else:
        at = tl.arange(0, rows)[:, None] * each_row + first + tl.arange(0, count)[None, :]
        loaded = tl.load(scales + at)
    return loaded


@triton.jit
def scaled_kernel(
    a: tl.tensor,
    b: tl.tensor,
    a_scales: tl.tensor,
    b_scales: tl.tensor,
    d: tl.tensor,
    k: tl.tensor,
    tile: tl.constexpr,
    a_type: tl.constexpr,
    b_type: tl.constexpr,
    block: tl.constexpr,
    tiled: tl.constexpr,
) -> None:
    a_packed: tl.constexpr = 2 if a_type == "e2m1" else 1
    b_packed: tl.constexpr = 2 if b_type == "e2m1" else 1
    rows, columns = tl.arange(0, tile[0])[:, None], tl.arange(0, tile[1])[None, :]
    a_at = rows * (k // a_packed) + tl.arange(0, tile[2] // a_packed)[None, :]
    b_at = columns * (k // b_packed) + tl.arange(0, tile[2] // b_packed)[:, None]
    total = tl.zeros((tile[0], tile[1]), tl.float32)
    for step in range(k // tile[2]):
        x = tl.load(a + a_at + step * (tile[2] // a_packed))
        y = tl.load(b + b_at + step * (tile[2] // b_packed))
        first = step * (tile[2] // block)
        x_scales = load_scales(a_scales, first, k // block, tile[0], tile[2] // block, tiled)
        y_scales = load_scales(b_scales, first, k // block, tile[1], tile[2] // block, tiled)
        total = tl.dot_scaled(x, x_scales, a_type, y, y_scales, b_type, total)
    tl.store(d + rows * tile[1] + columns, total)


def product(arch: int, types: str, uses: str, rows: int = 128, mn_major: bool = False) -> Case:
    """`types` are those of A, B and D."""
    a_type, b_type, d_type = (TYPES[name] for name in types.split())
    tile, k = (rows, 64, 32 if d_type == np.float64 else 64), 192
    a, b = small_integers([rows, k], a_type, 15), small_integers([64, k], b_type, 16)
    d = np.zeros(tile[:2], d_type)
    return build(
        product_kernel,
        arch,
        [1],
        [*(x.T.copy() if mn_major else x for x in (a, b)), d, k],
        {"tile": tile, "mn_major": mn_major},
        uses=[uses],
        output=d,
        expected=a.astype(np.float64) @ b.astype(np.float64).T,
    )


def in_tiles(scales: Array, each_step: int) -> Descriptor:
    """The order of cuBLAS: tiles of 128 rows by 4, each of which is one `tcgen05.cp`."""
    rows, count = scales.shape
    tiles = scales.reshape(rows // 128, 4, 32, count // 4, 4).transpose(0, 3, 2, 1, 4)
    stored = tiles.reshape(1, rows // 128, count // 4, 2, 256).copy()
    return Descriptor(stored, (1, rows // 128, each_step // 4, 2, 256))


def scaled(
    arch: int, types: str, block: int, uses: str, columns: int = 128, tiled: bool = False
) -> Case:
    """Blocks of 32 have powers of two for scales, and blocks of 16 have e4m3."""
    tile, k = (128, columns, 128), 512
    operands, values = [], []
    scales: list[Array | Descriptor] = []
    for seed, (name, rows) in enumerate(zip(types.split(), tile, strict=False)):
        x = small_integers([rows, k], TYPES[name], 17 + seed)
        steps = small_integers([rows, k // block], np.int32, 19 + seed)
        factors = 2.0 ** (steps // 2) if block == 32 else 1 + steps / 4
        stored = (
            (127 + steps // 2).astype(np.uint8) if block == 32 else factors.astype(TYPES["e4m3"])
        )
        codes = x.view(np.uint8)
        operands.append(codes[:, ::2] | codes[:, 1::2] << 4 if name == "e2m1" else x)
        scales.append(in_tiles(stored, tile[2] // block) if tiled else stored)
        values.append(x.astype(np.float64) * factors.repeat(block, 1))
    d = np.zeros(tile[:2], np.float32)
    constants: dict[str, Any] = {"tile": tile, "block": block, "tiled": tiled}
    constants["a_type"], constants["b_type"] = types.split()
    return build(
        scaled_kernel,
        arch,
        [1],
        [*operands, *scales, d, k],
        constants,
        uses=[uses, *(["tcgen05.cp"] if tiled else [])],
        output=d,
        expected=values[0] @ values[1].T,
    )


PRODUCTS = [
    (80, "s8 s8 s32", "m16n8k32"),
    (80, "f16 f16 f16", "f16.f16.f16.f16"),
    (80, "f64 f64 f64", "f64.f64.f64.f64"),
    (89, "e4m3 e5m2 f32", "f32.e4m3.e5m2"),
    (89, "e4m3 e4m3 f16", "f16.e4m3.e4m3"),
    (90, "e4m3 e5m2 f32", "k32.f32.e4m3.e5m2"),
    (90, "s8 s8 s32", "k32.s32.s8.s8"),
    (90, "f16 f16 f16", "k16.f16.f16.f16"),
    (100, "e5m2 e4m3 f32", "kind::f8f6f4"),
    (100, "s8 s8 s32", "kind::i8"),
    (100, "f16 f16 f16", "kind::f16"),
    (120, "e4m3 e4m3 f32", "f32.e4m3.e4m3"),
]

SCALED_PRODUCTS = [
    ("e4m3 e5m2", 32, "kind::mxf8f6f4"),
    ("e4m3 e2m1", 32, "kind::mxf8f6f4"),
    ("e2m1 e2m1", 32, "kind::mxf4"),
    ("e2m1 e2m1", 16, "kind::mxf4nvf4"),
]


def cases() -> Iterator[tuple[str, Callable[[], Case]]]:
    for arch, types, uses in PRODUCTS:
        name, make = f"triton sm_{arch} product {types}", partial(product, arch, types, uses)
        yield name, make
        if arch == 100:
            yield f"{name}, 64 rows", partial(make, rows=64)
        if arch >= 100:
            yield f"{name}, MN-major", partial(make, mn_major=True)
    for types, block, uses in SCALED_PRODUCTS:
        name = f"product {types} in scaled blocks of {block}"
        yield f"triton sm_100 {name}", partial(scaled, 100, types, block, uses)
        yield f"triton sm_100 {name}, copied", partial(scaled, 100, types, block, uses, 256, True)
        if types != "e4m3 e2m1":
            yield f"triton sm_120 {name}", partial(scaled, 120, types, block, uses, 64)
