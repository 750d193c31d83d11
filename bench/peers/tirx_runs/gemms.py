"""Dense matrix products, some with block scales or an epilogue."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from dataclasses import dataclass
from typing import Any

import numpy as np

from .run import Run, case
from .values import (
    FLOAT32_STEP,
    Array,
    Shape,
    bf16,
    blank,
    e2m1,
    e4m3,
    e5m2,
    exact,
    f16,
    f32,
    offsets,
    pack_nibbles,
    scaled,
    tiled,
    to_scale_tiles,
    u8,
    ue8m0,
)


def product(a: Array, b: Array) -> tuple[Array, Array]:
    """A times B transposed, and its error if each addition is truncated to float32."""
    a, b = exact(a), exact(b).swapaxes(-1, -2)
    return a @ b, a.shape[-1] * FLOAT32_STEP * (np.abs(a) @ np.abs(b))


@dataclass(frozen=True)
class BlockScaled:
    """A random operand whose last axis has a scale factor for each block."""

    stored: Array
    scales: Array
    values: Array

    @staticmethod
    def random(
        run: Run, shape: tuple[int, ...], dtype: Any, block: int, scale_type: Any = ue8m0
    ) -> "BlockScaled":
        elements = run.normal(shape, dtype, 2)
        of_scales: Shape = (*shape[:-1], shape[-1] // block)
        scales = np.exp2(run.uniform(of_scales, f32, -3, 1)).astype(scale_type)
        stored = pack_nibbles(elements) if dtype is e2m1 else elements
        return BlockScaled(stored, scales, scaled(elements, scales))

    @property
    def tiles(self) -> Array:
        return to_scale_tiles(self.scales)


@case("fp16_bf16_gemm")
def half_precision(run: Run) -> None:
    m, n, k = run["M N K"]
    a, b, d = run.normal((m, k), f16), run.normal((n, k), f16), blank((m, n), f16)
    run.call(a, b, d)
    run.matches(d, *product(a, b))


@case("nvfp4_gemm", M=512, N=512, K=1536)
def nvfp4(run: Run) -> None:
    m, n, k = run["M N K"]
    a, b = (BlockScaled.random(run, (rows, k), e2m1, 16, e4m3) for rows in (m, n))
    d = blank((m, n), bf16)
    run.call(
        *(tiled(it.stored, (128, 128), 128) for it in (a, b)),
        *(tiled(it.tiles.reshape(-1, k // 64, 512).view(np.uint16), (1, 4, 256)) for it in (a, b)),
        tiled(d, (128, 64), 128),
        np.array([0.5], f32),
    )
    run.matches(d, *product(a.values / 2, b.values))


@case("cudnn_sm100_dense_gemm_persistent_swiglu")
def with_swiglu(run: Run) -> None:
    m, n, k, alpha = run["M N K alpha"]
    a, b = run.normal((m, k), bf16), run.normal((n, k), bf16, 0.1)
    both, gated = blank((n, m), bf16), blank((n // 2, m), bf16)
    run.call(a, b, both, gated, alpha)
    run.matches(both.T, *product(alpha * exact(a), b))
    run.wrote(gated)


@case("cudnn_sm100_dense_blockscaled_gemm_persistent_amax")
def mxfp8_with_peak(run: Run) -> None:
    m, n, k = run["M N K"]
    a, b = (BlockScaled.random(run, (rows, k), e4m3, 32) for rows in (m, n))
    transposed, peak = blank((n, m), bf16), np.zeros(1, f32)
    run.call(a.stored, b.stored, a.tiles, b.tiles, transposed, peak)
    expected, error = product(a.values, b.values)
    run.matches(transposed.T, expected, error)
    run.matches(peak, np.abs(expected).max().reshape(1), error.max())


def batch_of_fp4(run: Run, scale_type: Any) -> tuple[list[Array], Array, Array]:
    """The operands and their scales, and their product times alpha with its error."""
    batch, m, n, k, block, alpha = run["L M N K sf_vec_size alpha"]
    a, b = (BlockScaled.random(run, (batch, rows, k), e2m1, block, scale_type) for rows in (m, n))
    return [a.stored, b.stored, a.tiles, b.tiles], *product(float(f32(alpha)) * a.values, b.values)


@case("cudnn_sm100_dense_blockscaled_gemm_persistent_srelu_quant")
def fp4_with_squared_relu(run: Run) -> None:
    operands, expected, error = batch_of_fp4(run, ue8m0)
    c, d, peak = blank(expected.shape, bf16), blank(expected.shape, bf16), np.zeros(1, f32)
    run.call(*operands, c, d, run.uniform(run["L M"], f32, 0, 1), peak, *run["alpha"])
    run.matches(c, expected, error)
    run.wrote(d, peak)


@case("cudnn_sm100_dense_blockscaled_gemm_persistent_dsrelu_quant")
def fp4_with_gradient_of_squared_relu(run: Run) -> None:
    operands, expected, _ = batch_of_fp4(run, ue8m0)
    c, d, peak = run.normal(expected.shape, bf16), blank(expected.shape, bf16), np.zeros(1, f32)
    weights, gradients = run.uniform(run["L M"], f32, 0, 1), np.zeros(run["L M"], f32)
    run.call(*operands, c, d, weights, gradients, peak, *run["alpha"])
    run.wrote(d, gradients, peak)


@case("cudnn_sm100_dense_blockscaled_gemm_persistent_swiglu_interleaved_quant", M=256, N=256, K=256)
def nvfp4_with_swiglu(run: Run) -> None:
    operands, expected, error = batch_of_fp4(run, e4m3)
    both, gated, peak = blank((256, 256), bf16), blank((128, 256), bf16), np.zeros(1, f32)
    run.call(*operands, gated, both, peak, blank(2048, e4m3), np.ones(1, f32), *run["alpha"])
    run.matches(both.T, expected[0], error[0])
    run.wrote(gated)


@case("cudnn_sm100_gemm_proj_rope_mxfp8_bf16in")
@case("cudnn_sm100_gemm_proj_rope_mxfp8_mxfp8in")
def projection_with_rotation_to_mxfp8(run: Run) -> None:
    tokens, k, heads = run["tokens k_dim num_heads"]
    n = heads * 192
    if run.kernel.endswith("bf16in"):
        operands = [run.normal((tokens, k), bf16), run.normal((k, n), bf16)]
    else:
        x, w = (BlockScaled.random(run, (rows, k), e4m3, 32) for rows in (tokens, n))
        operands = [x.stored, x.scales, w.stored, w.scales]
    angles = run.uniform((tokens, 64), f32, 0, 2 * np.pi)
    # Scaled along the rows, and again along the columns.
    outputs = [blank(tokens * n // each, dtype) for each, dtype in [(1, e4m3), (32, ue8m0)] * 2]
    run.call(*operands, np.cos(angles).astype(bf16), np.sin(angles).astype(bf16), *outputs)
    run.wrote(*outputs)


# With the weights in one array, since a table of addresses cannot be passed.
EXPERTS = {"weight_mode": "dense", "b_major": "k", "with_dbias": False}


@case("cudnn_sm100_moe_grouped_gemm_dglu_dbias", **EXPERTS)
@case("cudnn_sm100_moe_blockscaled_grouped_gemm_dglu_dbias", **EXPERTS)
def experts_with_gradient_of_glu(run: Run) -> None:
    experts, rows, n, k = 4, 1024, 512, 512
    ends, counter = offsets([256] * experts)[1:].copy(), blank(4, u8)
    factors = [run.uniform(experts, f32, 0.25, 0.5) for _ in range(2)]
    if "blockscaled" in run.kernel:
        a, b = (BlockScaled.random(run, shape, e4m3, 32) for shape in ((rows, k), (experts, n, k)))
        c, peaks = run.normal((rows, 2 * n), e5m2), np.zeros(2 * experts, f32)
        outputs = [blank(c.size, e4m3) for _ in range(2)] + [
            blank(c.size // 32, ue8m0) for _ in range(2)
        ]
        run.call(ends, ends, counter)
        run.call(
            *(a.stored, b.stored, a.tiles, b.tiles, c, *outputs, np.ones(1, f32), peaks),
            *(ends, *factors, counter),
            function=1,
        )
    else:
        inputs = [
            run.normal(shape, bf16, 0.25) for shape in ((rows, k), (experts, n, k), (rows, 2 * n))
        ]
        outputs = [blank((rows, 2 * n), f16), np.zeros(rows, f32)]
        run.call(ends, counter)
        run.call(
            *inputs,
            outputs[0],
            ends,
            *factors,
            run.uniform(rows, f32, 0, 1),
            outputs[1],
            counter,
            function=1,
        )
    run.wrote(*outputs)
