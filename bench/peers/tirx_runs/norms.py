"""Normalisations and activations."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

import numpy as np

from .quantisers import check_nvfp4
from .run import Run, case
from .values import FLOAT32_FORMULA, Array, bf16, blank, e4m3, exact, f16, f32, u8

EPSILON = 1e-6
SCALE = 0.25


def rms_norm(x: Array, weight: Array) -> Array:
    normalised: Array = (
        exact(x) / np.sqrt(np.mean(exact(x) ** 2, -1, keepdims=True) + EPSILON) * exact(weight)
    )
    return normalised


def standardised(x: Array) -> Array:
    return rms_norm(exact(x) - exact(x).mean(-1, keepdims=True), np.ones(1))


def matches_formula(run: Run, output: Array, expected: Array) -> None:
    run.matches(output, expected, FLOAT32_FORMULA * np.abs(expected))


def rows_and_weight(run: Run) -> tuple[Array, Array]:
    return run.normal(run["M H"], f16), run.normal(run["H"], f16)


@case("act_and_mul", num_tokens=5, d=2048)
def silu_and_multiply(run: Run) -> None:
    x, out = run.normal((5, 4096), f16), blank((5, 2048), f16)
    run.call(x, out)
    gate, up = np.split(exact(x), 2, axis=1)
    matches_formula(run, out, gate / (1 + np.exp(-gate)) * up)


@case("rmsnorm", hidden_size=4096, batch_size=5)
def plain_rms_norm(run: Run) -> None:
    x, weight, y = run.normal((5, 4096), f16), run.normal(4096, f16), blank((5, 4096), f16)
    run.call(x, weight, y, 5)
    matches_formula(run, y, rms_norm(x, weight))


# A row this long is shared by the blocks of a cluster.
@case("flashinfer_rmsnorm", M=3, H=131072)
def flashinfer_rms_norm(run: Run) -> None:
    x, weight = rows_and_weight(run)
    y = blank(x.shape, f16)
    run.call(x, weight, y, len(x), EPSILON)
    matches_formula(run, y, rms_norm(x, weight))


@case("flashinfer_rmsnorm_quant", M=19, H=500)
def rms_norm_to_fp8(run: Run) -> None:
    x, weight = rows_and_weight(run)
    y = blank(x.shape, e4m3)
    run.call(x, weight, y, len(x), np.array([SCALE], f32), EPSILON)
    matches_formula(run, y, rms_norm(x, weight) / SCALE)


@case("flashinfer_qk_rmsnorm", B=5, N=7)
def rms_norm_of_heads(run: Run) -> None:
    x, weight, y = run.normal((5, 7, 64), f16), run.normal(64, f16), blank((5, 7, 64), f16)
    run.call(x, weight, y, 5, 7, EPSILON, 7 * 64, 64, 7 * 64, 64)
    matches_formula(run, y, rms_norm(x, weight))


@case("flashinfer_fused_add_rmsnorm", M=19)
def add_and_rms_norm(run: Run) -> None:
    x, weight = rows_and_weight(run)
    residual = run.normal(x.shape, f16)
    total = exact(x) + exact(residual)
    run.call(x, residual, weight, len(x), EPSILON)
    matches_formula(run, residual, total)
    matches_formula(run, x, rms_norm(total, weight))


@case("flashinfer_fused_add_rmsnorm_quant", M=19, H=1024)
def add_and_rms_norm_to_fp8(run: Run) -> None:
    x, weight = rows_and_weight(run)
    residual, y = run.normal(x.shape, f16), blank(x.shape, e4m3)
    total = exact(x) + exact(residual)
    run.call(y, x, residual, weight, len(x), np.array([SCALE], f32), EPSILON)
    matches_formula(run, residual, total)
    matches_formula(run, y, rms_norm(total, weight) / SCALE)


@case("flashinfer_rmsnorm_fp4quant", M=7, H=256)
def rms_norm_to_nvfp4(run: Run) -> None:
    x, weight = rows_and_weight(run)
    y, scales = blank((7, 128), u8), blank((7, 16), e4m3)
    run.call(x, weight, y, scales, np.array([4], f32), 7, EPSILON)
    check_nvfp4(run, y, scales, 4 * rms_norm(x, weight))


@case("flashinfer_add_rmsnorm_fp4quant", M=7, H=256)
def add_and_rms_norm_to_nvfp4(run: Run) -> None:
    x, weight = rows_and_weight(run)
    residual, y, scales = run.normal(x.shape, f16), blank((7, 128), u8), blank((7, 16), e4m3)
    total = exact(x) + exact(residual)
    unused = blank(scales.shape, u8), blank(x.shape, f16)
    run.call(x, residual, weight, y, scales, *unused, np.ones(1, f32), 7, EPSILON)
    matches_formula(run, residual, total)
    check_nvfp4(run, y, scales, rms_norm(total, weight))


@case("flashinfer_layernorm", M=3, H=1024)
def layer_norm(run: Run) -> None:
    x, y = run.normal((3, 1024), bf16, mean=0.5), blank((3, 1024), bf16)
    gamma, beta = run.normal(1024, f32), run.normal(1024, f32)
    run.call(y, x, gamma, beta, 3, EPSILON, 1024, 1024)
    terms = (np.abs(standardised(x)) + 1) * np.abs(gamma) + np.abs(beta)
    run.matches(y, standardised(x) * gamma + beta, FLOAT32_FORMULA * terms)


@case("flashinfer_fused_dit_layernorm", num_rows=3)
def gated_residual_and_layer_norm(run: Run) -> None:
    rows, width = 3, 3072
    x, residual = run.normal((rows, width), bf16), run.normal((rows, width), bf16)
    # The gate, the scale and the shift are each one of six slices of a row.
    gate, scale, shift = (run.normal((rows, 6, width), bf16) for _ in range(3))
    gate_bias, gamma, beta, scale_bias, shift_bias = (run.normal(width, f32) for _ in range(5))
    total, y = blank(x.shape, bf16), blank(x.shape, bf16)
    run.call(
        *(x, residual, gate, gate_bias, gamma, beta, scale, scale_bias, shift, shift_bias),
        *(total, y, blank(16, u8), np.ones(1, f32), np.ones(1, f32), 1, rows, EPSILON, 1),
    )
    update = exact(x) * (exact(gate[:, 0]) + gate_bias)
    run.matches(
        total,
        exact(residual) + update,
        FLOAT32_FORMULA * (np.abs(update) + np.abs(exact(residual))),
    )
    run.wrote(y)
