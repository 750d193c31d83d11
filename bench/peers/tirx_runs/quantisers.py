"""Conversions to block-scaled formats."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from typing import Any

import numpy as np

from .run import Run, case
from .values import (
    FLOAT32_FORMULA,
    Array,
    bf16,
    blank,
    e2m1,
    e4m3,
    exact,
    f16,
    f32,
    from_scale_tiles,
    i32,
    rounding_error,
    scaled,
    u8,
    ue8m0,
    unpack_nibbles,
)

LARGEST_E2M1, LARGEST_E4M3 = 6.0, 448.0


def peaks(x: Array, block: int) -> Array:
    largest: Array = np.abs(exact(x)).reshape(len(x), -1, block).max(-1)
    return largest


def check_nvfp4(run: Run, packed: Array, scales: Array, x: Array) -> None:
    """Each 16 numbers have the e4m3 nearest to a sixth of their peak, and are rounded under it."""
    run.wrote(packed)
    # A fused kernel may hold the numbers as float16, rounded twice.
    slack = 2.0**-10 + FLOAT32_FORMULA
    wanted = peaks(x, 16) / LARGEST_E2M1
    run.agrees(scales, wanted, rounding_error(wanted * (1 + slack), e4m3) + slack * wanted)
    ratios = np.clip(scaled(x, 1 / exact(scales)), -LARGEST_E2M1, LARGEST_E2M1)
    half_step = np.select([np.abs(ratios) < 2, np.abs(ratios) < 4], [0.25, 0.5], 1.0)
    run.agrees(unpack_nibbles(packed), ratios, half_step + slack * np.abs(ratios))


def microscaled(x: Array, largest: float, dtype: Any) -> tuple[Array, Array]:
    """Each 32 numbers have the least power of two that brings them within range."""
    scales = 2 ** np.ceil(np.log2(peaks(x, 32) / largest))
    return exact(scaled(x, 1 / scales).astype(dtype)), scales


@case("mxfp8_quantize", m=13, k=1056)
def to_mxfp8(run: Run) -> None:
    x, y, scales = run.normal((13, 1056), f16), blank((13, 1056), e4m3), blank((13, 33), ue8m0)
    run.call(x, y, scales, scales.size)
    run.wrote(y, scales)
    for found, expected in zip((y, scales), microscaled(x, LARGEST_E4M3, e4m3), strict=True):
        run.agrees(found, expected)


@case("mxfp4_quantize", dtype="bfloat16", m=128, k=1024, sf_layout="128x4")
def to_mxfp4(run: Run) -> None:
    x, y, scales = run.normal((128, 1024), bf16), blank((128, 512), u8), blank(128 * 32, ue8m0)
    run.call(x, y, scales)
    run.wrote(y, scales)
    values, powers = microscaled(x, LARGEST_E2M1, e2m1)
    run.agrees(from_scale_tiles(scales, 32), powers)
    run.agrees(unpack_nibbles(y), values)


@case("nvfp4_quantize", m=13, k=1040)
def to_nvfp4(run: Run) -> None:
    x, y, scales = run.normal((13, 1040), f16), blank((13, 520), u8), blank((13, 65), e4m3)
    run.call(x, y, scales, 13, scales.size, np.array([1.5], f32))
    check_nvfp4(run, y, scales, 1.5 * exact(x))


@case("nvfp4_quantize_per_token", m=13, k=1024)
def to_nvfp4_by_row(run: Run) -> None:
    x, y, scales = run.normal((13, 1024), f16), blank((13, 512), u8), blank((13, 64), e4m3)
    of_rows, unit = blank((13, 1), f32), 1 / (LARGEST_E4M3 * LARGEST_E2M1)
    run.call(x, y, scales, of_rows, 13, np.array([unit], f32))
    expected = peaks(x, 1024) * unit
    run.matches(of_rows, expected, FLOAT32_FORMULA * expected)
    check_nvfp4(run, y, scales, exact(x) / expected)


@case("silu_and_mul_nvfp4_experts_quantize", n_experts=2, m=128, k=128)
def silu_of_experts_to_nvfp4(run: Run) -> None:
    x, y, scales = run.normal((2, 128, 256), f16), blank((2, 128, 64), u8), blank((2, 1024), e4m3)
    factors, rows = np.array([8, 20], f32), np.array([128, 37], i32)
    run.call(x, factors, y, scales, rows, 2 * 128, 128, 2, 1)
    gate, up = np.split(exact(x), 2, axis=-1)
    expected = gate / (1 + np.exp(-gate)) * up * factors[:, None, None]
    for expert, count in enumerate(rows):
        of_expert = from_scale_tiles(scales[expert], 8)
        check_nvfp4(run, y[expert, :count], of_expert[:count], expected[expert, :count])
