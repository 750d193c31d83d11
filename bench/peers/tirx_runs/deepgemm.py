"""DeepGEMM's products, and its logits for choosing which tokens to attend to."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from typing import Any

import numpy as np
import tirx_corpus

from .gemms import BlockScaled, product
from .run import Run, case
from .values import (
    FLOAT32_FORMULA,
    FLOAT32_STEP,
    Array,
    TensorMap,
    bf16,
    blank,
    e2m1,
    e4m3,
    exact,
    f32,
    i32,
    offsets,
    tiled,
    u8,
)

SMS = 148


def tiling_of(run: Run) -> Any:
    """The tile sizes that the package's heuristics chose, which the tensor maps must follow."""
    return tirx_corpus.source_of(run.kernel)._spec_for(run.settings)


def swizzled(view: Array, rows: int, swizzle: int) -> TensorMap:
    """Each box is as wide as the swizzle."""
    return tiled(view, (*[1] * (view.ndim - 2), rows, swizzle // view.itemsize), swizzle)


def scale_words(scales: Array) -> Array:
    """Four consecutive scales of a row make a word, and the words of all rows lie side by side."""
    *outer, rows, count = scales.shape
    padded = np.zeros((*outer, rows, -(-count // 4) * 4), u8)
    padded[..., :count] = scales.view(u8)
    return np.ascontiguousarray(padded.view(i32).swapaxes(-1, -2)).reshape(-1, rows)


def multiply(
    run: Run, a: BlockScaled, b: BlockScaled, d: Array, layout: Array, batched: bool = False
) -> None:
    """Both operands are K-major. Groups are stacked as rows, unless they are a batch."""
    tiling = tiling_of(run)
    left, right, result = (
        it if batched else it.reshape(-1, it.shape[-1]) for it in (a.stored, b.stored, d)
    )
    run.call(
        *(layout, layout.size, *d.shape[-2:], a.values.shape[-1]),
        swizzled(left, tiling.load_block_m, tiling.swizzle_a_mode),
        tiled(right, (tiling.load_block_n, 128), 128, "b4x16_p64")
        if tiling.b_dtype == "fp4"
        else swizzled(right, tiling.load_block_n, tiling.swizzle_b_mode),
        tiled(scale_words(a.scales), (1, tiling.block_m)),
        tiled(scale_words(b.scales), (1, tiling.block_n)),
        swizzled(result, tiling.store_block_m, tiling.swizzle_cd_mode),
    )


@case("deepgemm_sm100_fp8_gemm_1d1d", M=384, N=576, K=1536)
def dense(run: Run) -> None:
    m, n, k = run["M N K"]
    a, b = (BlockScaled.random(run, (rows, k), e4m3, 128) for rows in (m, n))
    d = blank((m, n), bf16)
    multiply(run, a, b, d, np.zeros(1, i32))
    run.matches(d, *product(a.values, b.values))


@case("deepgemm_sm100_fp8_bmm", H=3, R=1024, D=256, B=128)
def batch(run: Run) -> None:
    count, m, n, k = run["H B D R"]
    a, b = (BlockScaled.random(run, (count, rows, k), e4m3, 128) for rows in (m, n))
    d = blank((count, m, n), bf16)
    multiply(run, a, b, d, np.zeros(1, i32), batched=True)
    run.matches(d, *product(a.values, b.values))


@case(
    "deepgemm_sm100_m_grouped_fp8_gemm_contiguous",
    num_groups=3,
    expected_m_per_group=200,
    N=512,
    K=1024,
)
def groups_of_rows(run: Run) -> None:
    n, k = run["N K"]
    # A group starts at a multiple of 224 rows.
    group_of_row = np.repeat(np.array([0, 1, 1, 2], i32), 224)
    a = BlockScaled.random(run, (len(group_of_row), k), e4m3, 128)
    b = BlockScaled.random(run, (3, n, k), e4m3, 128)
    d = blank((len(group_of_row), n), bf16)
    multiply(run, a, b, d, group_of_row)
    for start in range(0, len(d), 224):
        rows = slice(start, start + 224)
        run.matches(d[rows], *product(a.values[rows], b.values[group_of_row[start]]))


@case(
    "deepgemm_sm100_m_grouped_fp8_gemm_masked",
    num_groups=2,
    expected_m_per_group=100,
    N=512,
    K=512,
    b_dtype="fp4",
)
def masked_groups_by_fp4(run: Run) -> None:
    n, k = run["N K"]
    a, b = (
        BlockScaled.random(run, (2, 4096, k), e4m3, 128),
        BlockScaled.random(run, (2, n, k), e2m1, 32),
    )
    d, counts = blank((2, 4096, n), bf16), np.array([150, 33], i32)
    multiply(run, a, b, d, counts)
    for group, count in enumerate(counts):
        run.matches(d[group, :count], *product(a.values[group, :count], b.values[group]))


@case("deepgemm_sm100_k_grouped_fp8_gemm_contiguous", num_groups=3, M=256, N=384)
def groups_of_depth(run: Run) -> None:
    m, n, block = run["M N gran_k"]
    depths, tiling = [160, 96, 256], tiling_of(run)
    operands = [
        [BlockScaled.random(run, (rows, k), e4m3, block) for k in depths] for rows in (m, n)
    ]
    a, b = (np.ascontiguousarray(np.concatenate([it.stored.T for it in each])) for each in operands)
    a_scales, b_scales = (
        np.concatenate([scale_words(it.scales) for it in each]).copy(order="C") for each in operands
    )
    d = run.normal((3, m, n), f32)
    before = exact(d)
    run.call(
        *(np.array(depths, i32), 3, m, n, sum(depths)),
        swizzled(a, tiling.block_k, tiling.swizzle_a_mode),
        swizzled(b, tiling.block_k, tiling.swizzle_b_mode),
        tiled(a_scales, (1, tiling.block_m)),
        tiled(b_scales, (1, tiling.block_n)),
        swizzled(d.reshape(-1, n), tiling.store_block_m, tiling.swizzle_cd_mode),
    )
    for group, (left, right) in enumerate(zip(*operands, strict=True)):
        expected, error = product(left.values, right.values)
        run.matches(d[group], before[group] + expected, error)


def matches_logits(run: Run, logits: Array, q: Array, keys: Array, weights: Array) -> None:
    """One query's logits: a weighted sum over its heads of the positive scores."""
    scores, error = product(q, keys)
    positive = np.maximum(scores, 0)
    slack = error + (FLOAT32_FORMULA + len(weights) * FLOAT32_STEP) * positive
    run.matches(logits, exact(weights) @ positive, np.abs(exact(weights)) @ slack)


def indexer_operands(run: Run, queries: int, keys: int) -> tuple[BlockScaled, BlockScaled, Array]:
    """Queries of 64 heads, keys and the heads' weights. The scales of each row fill one word."""
    weights = run.normal((queries, 64), f32)
    if "fp4" in run.kernel:
        q, k = (BlockScaled.random(run, (rows, 128), e2m1, 32) for rows in (queries * 64, keys))
        return q, k, weights
    plain = run.normal((queries * 64, 128), e4m3)
    ones = np.ones((len(plain), 1), f32)
    return (
        BlockScaled(plain, ones, exact(plain)),
        BlockScaled.random(run, (keys, 128), e4m3, 128, f32),
        weights,
    )


@case("deepgemm_sm100_fp8_mqa_logits", seq_len=8, seq_len_kv=512)
@case("deepgemm_sm100_fp4_mqa_logits", seq_len=8, seq_len_kv=512)
def logits_of_ranges(run: Run) -> None:
    queries, keys = run["seq_len seq_len_kv"]
    q, k, weights = indexer_operands(run, queries, keys)
    starts, ends = np.arange(queries, dtype=i32) * 20, 300 + np.arange(queries, dtype=i32) * 30
    logits, width = blank((queries, keys + 256), f32), q.stored.shape[1]
    of_keys = tiled(k.scales.view(i32).reshape(-1), (256,))
    run.call(
        queries,
        keys,
        0,
        num_q_blocks=queries // 2,
        logits_stride=keys + 256,
        cu_seq_len_k_start=starts,
        cu_seq_len_k_end=ends,
        logits_flat=logits,
        kv_scales_map=of_keys,
        sf_kv_map=of_keys,
        sf_q_map=tiled(q.scales.view(i32).reshape(queries, 64), (2, 64)),
        kv_map=swizzled(k.stored, 256, width),
        q_map=swizzled(q.stored, 128, width),
        weights_map=tiled(weights, (2, 64)),
    )
    for row, heads in enumerate(np.split(q.values, queries)):
        seen = slice(starts[row], ends[row])
        matches_logits(run, logits[row, seen], heads, k.values[seen], weights[row])


@case(
    "deepgemm_sm100_fp8_paged_mqa_logits", batch_size=2, max_num_pages=8, num_pages=16, page_size=64
)
@case(
    "deepgemm_sm100_fp4_paged_mqa_logits", batch_size=2, max_num_pages=8, num_pages=16, page_size=64
)
def logits_of_pages(run: Run) -> None:
    q, k, weights = indexer_operands(run, 2, 16 * 64)
    lengths, table = np.array([500, 200], i32), run.random.permutation(16).astype(i32).reshape(2, 8)
    # Each SM starts at a query and a piece of 256 keys, and ends where the next starts.
    schedule = np.array([(0, 0), (0, 1), (1, 0)] + [(2, 0)] * (SMS - 2), i32)
    logits, width = blank((2, 512), f32), q.stored.shape[1]
    of_keys = tiled(k.scales.view(i32).reshape(16, 64), (1, 64))
    run.call(
        *(2, 512, 8, lengths, logits, table, offsets([1]), schedule),
        tensor_map_q=tiled(q.stored, (64, 128), width, "b4x16" if width == 64 else ""),
        tensor_map_kv=tiled(
            k.stored.reshape(16, 64, width), (1, 64, 128), width, "b4x16" if width == 64 else ""
        ),
        tensor_map_sf_q=tiled(q.scales.view(i32).reshape(2, 64), (1, 64)),
        tensor_map_sf_kv=of_keys,
        tensor_map_kv_scales=of_keys,
        tensor_map_weights=tiled(weights, (1, 64)),
    )
    for row, heads in enumerate(np.split(q.values, 2)):
        keys = k.values.reshape(16, 64, 128)[table[row]].reshape(-1, 128)[: lengths[row]]
        matches_logits(run, logits[row, : lengths[row]], heads, keys, weights[row])
