"""Dense attention, and the kernels that merge partial results."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from .gemms import product
from .run import Run, case
from .values import (
    FLOAT32_FORMULA,
    LOG2_E,
    Array,
    TensorMap,
    bf16,
    blank,
    exact,
    f16,
    f32,
    i32,
    offsets,
    tiled,
)


@dataclass(frozen=True)
class Attention:
    weights: Array
    output: Array
    error: Array
    # The natural logarithm of the softmax's denominator.
    lse: Array
    lse_error: float


def attend(q: Array, k: Array, v: Array, dtype: Any, allowed: Array | bool = True) -> Attention:
    """The last two axes are tokens and features. The weights are rounded to `dtype` on a card."""
    scores, score_error = (it / np.sqrt(q.shape[-1]) for it in product(q, k))
    scores = np.where(allowed, scores, -np.inf)
    lse = np.logaddexp.reduce(scores, axis=-1)
    weights = np.exp(scores - lse[..., None])
    # Each weight is rounded once. Its exponential may be a cubic, good to 2^-13, and that error
    # and the score's reach both the numerator and the denominator.
    lse_error = 2.0**-13 + float(score_error.max())
    relative = float(ml_dtypes.finfo(dtype).eps) / 2 + 2 * lse_error
    return Attention(
        weights, weights @ exact(v), relative * (weights @ np.abs(exact(v))), lse, lse_error
    )


def gradients(
    q: Array, k: Array, v: Array, d_out: Array, out: Array, weights: Array
) -> list[tuple[Array, Array]]:
    """Those of Q, K and V, each with its error."""
    d_weights, sum_error = product(d_out, v)
    d_scores = weights * (d_weights - (exact(out) * exact(d_out)).sum(-1, keepdims=True))
    # A weight and then its gradient are each rounded to the operands' type.
    step = float(ml_dtypes.finfo(q.dtype).eps)
    slack = step * np.abs(d_scores) + 2 * weights * sum_error
    scale = 1 / np.sqrt(q.shape[-1])
    return [
        (left @ exact(right), error @ np.abs(exact(right)))
        for left, error, right in (
            (scale * d_scores, scale * slack, k),
            (scale * d_scores.swapaxes(-1, -2), scale * slack.swapaxes(-1, -2), q),
            (weights.swapaxes(-1, -2), step * weights.swapaxes(-1, -2), d_out),
        )
    ]


def by_head(x: Array) -> Array:
    """From tokens, heads and features to heads, tokens and features."""
    return x.swapaxes(0, 1)


@case("flash_attention4", seq_len=512, num_qo_heads=2, num_kv_heads=2, is_causal=True)
def flash_attention(run: Run) -> None:
    q, k, v = (run.normal((512, 2, 128), f16) for _ in range(3))
    out = blank(q.shape, f16)
    run.call(
        *(
            tiled(by_head(it.reshape(512, 4, 64)), (2, 128, 64), 128)
            for it in (q, q, k, k, v, v, out)
        )
    )
    expected = attend(by_head(q), by_head(k), by_head(v), f16, np.tri(512, dtype=bool))
    run.matches(by_head(out), expected.output, expected.error)


@case("flash_attention_backward_sm100", seq_len=512, num_heads=1)
def flash_attention_backward(run: Run) -> None:
    q, k, v, d_out = (run.normal((512, 128), f16) for _ in range(4))
    forward = attend(q, k, v, f16, np.tri(512, dtype=bool))
    dots = (forward.output * exact(d_out)).sum(-1)
    d_k, d_v, d_q = blank(k.shape, f16), blank(v.shape, f16), np.zeros(q.shape, f32)

    def rows(x: Array, count: int) -> TensorMap:
        return tiled(x.reshape(1, 1, 512, 2, 64).swapaxes(2, 3), (1, 1, 2, count, 64), 128)

    def columns(x: Array, count: int) -> TensorMap:
        return tiled(x.reshape(1, 1, 512, 128), (1, 1, count, 64), 128)

    run.call(
        *(q, k, v, d_out, (forward.lse * LOG2_E).astype(f32), dots.astype(f32), d_k, d_v, d_q),
        *(rows(q, 64), columns(q, 128), rows(k, 128), columns(k, 256), rows(v, 128)),
        *(rows(d_out, 64), columns(d_out, 128), columns(d_k, 128), columns(d_v, 128)),
        tiled(d_q.reshape(1, 1, 512, 128), (1, 1, 8, 128)),
    )
    # The gradient of Q is left unscaled and in the kernel's own order.
    run.wrote(d_q)
    _, of_k, of_v = gradients(q, k, v, d_out, forward.output, forward.weights)
    run.matches(d_k, *of_k)
    run.matches(d_v, *of_v)


def matches_merge(
    run: Run, out: Array, lse: Array, parts: Array, logs: Array, unit: float = 1.0
) -> None:
    """The first axis is of partial results. `unit` is the natural logarithm of the logs' base."""
    total = np.logaddexp.reduce(exact(logs) * unit, axis=0)
    terms = np.exp(exact(logs) * unit - total)[..., None] * exact(parts)
    run.matches(out, terms.sum(0), FLOAT32_FORMULA * np.abs(terms).sum(0))
    run.matches(lse, total / unit, FLOAT32_FORMULA * (1 + np.abs(total)))


def magic_divisor(divisor: int) -> tuple[int, int, int]:
    """Granlund and Montgomery's multiplier and two shifts, with the first as a signed word."""
    bits = (divisor - 1).bit_length()
    multiplier = ((1 << bits) - divisor << 32) // divisor + 1
    return int(np.uint32(multiplier).astype(i32)), min(bits, 1), max(bits - 1, 0)


@case("merge_state")
def merge_two(run: Run) -> None:
    shape = run["seq_len num_heads head_dim"]
    parts, logs = run.normal((2, *shape), f16), run.normal((2, *shape[:2]), f32)
    out, lse = blank(shape, f16), blank(shape[:2], f32)
    run.call(parts[0].copy(), logs[0].copy(), parts[1].copy(), logs[1].copy(), out, lse)
    matches_merge(run, out, lse, parts, logs, np.log(2))


@case("cudnn_sm100_bsa_forward_combine_blk64", num_heads=3, seqlen_q=17, kv_splits=3)
def merge_splits(run: Run) -> None:
    parts, logs = run.normal((3, 3, 17, 128), f32), run.normal((3, 3, 17), f32)
    out, lse = blank((17, 3, 128), bf16), blank((17, 3), f32)
    run.call(parts, logs, out, lse, 1, 3, 17, 3, *magic_divisor(17))
    matches_merge(run, by_head(out), lse.T, parts, logs)


@case("msa_sparse_atten_fwd_combine_sm100")
def merge_counted_splits(run: Run) -> None:
    tokens, (splits, heads) = 9, run["topk qhead_per_kv"]
    parts, logs = (
        run.normal((splits, tokens, heads, 128), f32),
        run.normal((splits, tokens, heads), f32),
    )
    counts = run.random.integers(1, splits + 1, tokens).astype(i32)
    out, lse = blank(parts.shape[1:], bf16), blank(logs.shape[1:], f32)
    strides = (parts[0].size, heads * 128, 128, logs[0].size, heads, heads * 128, 128, heads, 1)
    run.call(
        *(
            parts,
            logs,
            out,
            lse,
            np.zeros(1, f32),
            np.zeros(1, f32),
            offsets([tokens]),
            np.zeros(1, i32),
            counts,
        ),
        *(np.ones(1, f32), *strides, heads, tokens, heads, 1, *magic_divisor(heads)),
    )
    run.wrote(out)
    live = np.where((np.arange(splits)[:, None] < counts)[..., None], exact(logs), -np.inf)
    total = np.logaddexp.reduce(live, axis=0)
    run.matches(lse, total, FLOAT32_FORMULA * (1 + np.abs(total)))
