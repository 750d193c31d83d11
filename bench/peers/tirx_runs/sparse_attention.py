"""Attention to chosen tokens or blocks, and the kernels that prepare its work."""

# The linters run without the peers installed.
# mypy: disable-error-code="import-not-found"

from dataclasses import dataclass

import numpy as np

from .attention import Attention, attend, gradients
from .gemms import BlockScaled
from .run import Run, case
from .values import (
    LOG2_E,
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
)

SMALL_MLA = {"s_q": 3, "s_kv": 1024, "topk": 256}


def beside_sink(attention: Attention, sink: Array) -> Array:
    """The weight that the keys keep. A sink is one more score, whose value is zero."""
    kept: Array = 1 / (1 + np.exp(exact(sink) - attention.lse))[..., None]
    return kept


@case("flash_mla_sparse_fwd", **SMALL_MLA, d_qk=576)
@case("sparse_flashmla_prefill_head64_phase1", **SMALL_MLA)
@case("sparse_flashmla_prefill_head128_phase1", **SMALL_MLA)
@case("sparse_flashmla_prefill_head128_small_topk_phase1", **SMALL_MLA)
def latent_attention_to_chosen_tokens(run: Run) -> None:
    queries, keys, chosen, heads = run["s_q s_kv topk h_q"]
    width = run.settings.get("d_qk", 512)
    q, kv, sink = (
        run.normal((queries, heads, width), bf16),
        run.normal((keys, width), bf16),
        run.normal(heads, f32, mean=4),
    )
    indices = run.random.integers(0, keys, (queries, chosen)).astype(i32)
    indices[:, 5] = -1
    out, peaks, lse = (
        blank((queries, heads, 512), bf16),
        blank((queries, heads), f32),
        blank((queries, heads), f32),
    )
    run.call(q, kv, indices, sink, np.full(queries, chosen, i32), out, peaks, lse)
    run.wrote(peaks, lse)
    expected = attend(q, kv[indices], kv[indices][..., :512], bf16, indices[:, None] >= 0)
    run.matches(out, expected.output * beside_sink(expected, sink), expected.error)


@dataclass(frozen=True)
class BlockSparse:
    """Operands by head, token and feature, where each block of queries sees some blocks of keys."""

    q: Array
    k: Array
    v: Array
    # By head and block of queries, the blocks of keys and their number. Then the size of each.
    blocks: Array
    counts: Array
    sizes: Array
    expected: Attention

    @staticmethod
    def random(run: Run, heads: int, block: int) -> "BlockSparse":
        queries, keys, chosen = run["seqlen_q seqlen_kv kv_blocks"]
        width = run.settings.get("head_dim", 128)
        q, k, v = (run.normal((heads, tokens, width), bf16) for tokens in (queries, keys, keys))
        of_query, of_key = np.arange(queries) // block, np.arange(keys) // block
        sizes = np.bincount(of_key).astype(i32)
        ranks = run.random.random((heads, of_query[-1] + 1, len(sizes))).argsort(-1)
        blocks = np.sort(ranks[..., :chosen]).astype(i32)
        expected = attend(q, k, v, bf16, (blocks[:, of_query, :, None] == of_key).any(2))
        return BlockSparse(q, k, v, blocks, np.full(blocks.shape[:2], chosen, i32), sizes, expected)

    def by_key_block(self) -> tuple[Array, Array]:
        """For each head, the blocks of queries that see each block of keys, as compressed rows."""
        edges = self.blocks.reshape(len(self.blocks), -1)
        starts = [offsets(np.bincount(it, minlength=len(self.sizes))) for it in edges]
        return np.array(starts), (edges.argsort(kind="stable") // self.blocks.shape[-1]).astype(i32)


def by_rows(x: Array, rows: int, swizzle: int = 128) -> TensorMap:
    return tiled(x.reshape(1, *x.shape), (1, 1, rows, swizzle // x.itemsize), swizzle)


@case("cudnn_sm100_bsa_forward_blk128")
def attention_to_blocks_of_128(run: Run) -> None:
    it = BlockSparse.random(run, run.settings["num_q_heads"], 128)
    out, lse = blank(it.q.shape, bf16), blank(it.q.shape[:2], f32)
    scale = LOG2_E / np.sqrt(it.q.shape[-1])
    run.call(it.q, it.k, it.v, out, lse, it.blocks, it.sizes, it.counts, it.blocks.shape[-1], scale)
    run.wrote(lse)
    run.matches(out, it.expected.output, it.expected.error)


@case("cudnn_sm100_bsa_forward_blk64", seqlen_q=320, seqlen_kv=512, kv_blocks=4, use_clc=True)
def attention_to_blocks_of_64(run: Run) -> None:
    it = BlockSparse.random(run, 2, 64)
    out, lse = blank(it.q.shape, bf16), blank(it.q.shape[:2], f32)
    k, v = (x.reshape(2, -1, 64, 2, 64).swapaxes(2, 3) for x in (it.k, it.v))
    run.call(
        *(
            by_rows(it.q, 64),
            tiled(k, (1, 1, 1, 64, 64), 128),
            tiled(v, (1, 1, 2, 64, 64), 128),
            by_rows(out, 64),
        ),
        *(lse, it.blocks, it.sizes, it.counts, np.zeros(2, i32), LOG2_E / np.sqrt(128)),
    )
    run.wrote(lse)
    run.matches(out, it.expected.output, it.expected.error)


@case("cudnn_sm100_bsa_backward_blk128", num_heads=2, seqlen_q=256, seqlen_kv=512, kv_blocks=4)
def gradients_of_attention_to_blocks(run: Run) -> None:
    it = BlockSparse.random(run, 2, 128)
    out, d_out = it.expected.output.astype(bf16), run.normal(it.q.shape, bf16)
    d_q, d_k, d_v = (blank(x.shape, bf16) for x in (it.q, it.k, it.v))
    # Two numbers for each query, and then the three gradients in float32.
    header, scale = 2 * it.expected.lse.size, 1 / np.sqrt(it.q.shape[-1])
    workspace = np.zeros(header + d_q.size + d_k.size + d_v.size, f32)
    run.call(out, d_out, it.expected.lse.astype(f32), workspace)

    starts, edges = it.by_key_block()
    run.call(
        *(by_rows(x, 128) for x in (it.q, it.k, it.v, d_out)),
        *(by_rows(d_v, 128, 64), by_rows(d_k, 128, 64), d_k, d_v),
        *(starts, edges, workspace, edges.shape[1], scale),
        function=1,
    )
    run.call(workspace, d_q, scale, function=2)
    expected = gradients(it.q, it.k, it.v, d_out, out, it.expected.weights)
    for found, (wanted, error) in zip((d_q, d_k, d_v), expected, strict=True):
        run.matches(found, wanted, error)


@case("cudnn_sm100_dsa_sparse_attention_backward", seqlen_q=8, seqlen_kv=256, max_topk=128)
def gradients_of_attention_to_tokens(run: Run) -> None:
    queries, keys, chosen, heads, width = run["seqlen_q seqlen_kv max_topk num_head head_dim"]
    q, d_out = (run.normal((queries, heads, width), bf16) for _ in range(2))
    kv, sink = run.normal((keys, width), bf16), run.normal(heads, f32, mean=4)
    indices = run.random.random((queries, keys)).argsort()[:, :chosen].astype(i32)
    forward = attend(q, kv[indices], kv[indices], bf16)
    kept = beside_sink(forward, sink)
    out, plane = (forward.output * kept).astype(bf16), queries * heads
    d_q, d_kv, d_sink = blank(q.shape, bf16), blank(kv.shape, bf16), np.zeros(heads, f32)
    workspace, sums = np.zeros(2 * plane, f32), np.zeros(kv.shape, f32)

    run.call(out, d_out, forward.lse.astype(f32), sink, workspace, queries, plane, -1.0, -LOG2_E)
    run.call(
        *(tiled(x, (1, 64, 64), 128) for x in (q, d_out, d_q)),
        *(
            kv,
            d_q,
            sums,
            indices,
            np.full(queries, chosen, i32),
            workspace,
            queries,
            keys,
            plane,
            width**-0.5,
        ),
        function=1,
    )
    run.call(sums, d_kv, keys, function=2)
    run.call(workspace, sink, d_sink, queries, plane, function=3)
    run.wrote(d_kv, d_sink)
    run.matches(d_q, *gradients(q, kv[indices], kv[indices], d_out, out, forward.weights * kept)[0])


@case("msa_sparse_atten_fwd_sm100", batch=1, head_kv=1, topk=4)
@case("msa_sparse_atten_fwd_nvfp4_kv_sm100", batch=1, head_kv=1, topk=4)
def partial_attention_by_block_of_keys(run: Run) -> None:
    tokens, (heads, splits) = 256, run["qhead_per_kv topk"]
    q = run.normal((tokens * heads, 128), bf16)
    if "nvfp4" in run.kernel:
        k, v = (BlockScaled.random(run, (tokens, 128), e2m1, 16, e4m3) for _ in range(2))
        operands = [
            k.stored.reshape(tokens, 1, 64),
            v.stored.reshape(tokens, 1, 64),
            k.tiles,
            v.tiles,
            np.ones(1, f32),
        ]
        keys, values = k.values, v.values
    else:
        operands = [run.normal((tokens, 1, 128), bf16) for _ in range(2)]
        keys, values = (x[:, 0] for x in operands)
    # Each block of keys lists the queries that may see it. The top byte numbers a query's results.
    edges = np.concatenate([np.arange(tokens), np.arange(128, tokens)]).astype(i32)
    numbered = edges | np.repeat(np.array([0, 1 << 24], i32), [tokens, 128])
    work = np.array([(0, 0, 0, tokens, 0, 0), (0, 1, 0, 128, 0, 1)], i32)
    parts, logs = blank((splits, tokens, heads, 128), f32), blank((splits, tokens, heads), f32)
    scale = LOG2_E / np.sqrt(128)
    run.call(
        *(
            *operands,
            edges,
            numbered,
            offsets([tokens, 128]),
            work,
            np.array([2], i32),
            parts,
            logs,
            q,
        ),
        *(offsets([tokens]), offsets([tokens]), scale, scale, 1.0),
        num_kv_blocks=2,
        num_heads_kv=1,
        seq_len_q=tokens,
        work_capacity=2,
        total_k=tokens,
        total_q=tokens,
        head_q=heads,
        nnz=len(edges),
        total_rows=2,
        num_batches=1,
        topk=splits,
        scale_numel=tokens * 8,
    )
    run.wrote(parts[0], parts[1, 128:])
    causal = np.repeat(np.tri(tokens, 128, dtype=bool), heads, axis=0)
    expected = attend(q, keys[:128], values[:128], bf16, causal)
    run.matches(logs[0], expected.lse.reshape(tokens, heads), expected.lse_error)


@case("cudnn_sm100_csa_compressor_fwd")
def compress_tokens(run: Run) -> None:
    lengths, width = [37, 22], 2 * 128
    kv, scores = (run.normal((sum(lengths), width), bf16) for _ in range(2))
    compressed = offsets([length // 4 for length in lengths])
    out = blank((compressed[-1], 128), bf16)
    run.call(
        kv, scores, run.normal((4, width), f32), offsets(lengths), compressed, out, len(out), 2
    )
    run.wrote(out)


@case("msa_sparse_prepare_flat_schedule_sm100")
def cut_rows_into_work(run: Run) -> None:
    counts, target = [70, 0, 32, 5, 33, 64], 32
    work, total = blank((16, 6), i32), np.zeros(1, i32)
    run.call(
        offsets(counts),
        offsets([128 * len(counts)]),
        work,
        total,
        len(counts),
        1,
        target,
        16,
        1,
        128,
    )
    # A head, a row, a range of its queries, a sequence and a block of keys.
    expected = [
        (0, row, start, min(target, count - start), 0, row)
        for row, count in enumerate(counts)
        for start in range(0, count, target)
    ]
    run.wrote(work[: total[0]])
    run.agrees(np.array(sorted(work[: total[0]].tolist())), np.array(expected))


@case("msa_sparse_prepare_fwd_split_atomic_sm100")
def number_the_splits_of_each_query(run: Run) -> None:
    queries, rows = 50, 4
    attends = run.random.random((rows, queries)) < 0.7
    counts, edges = attends.sum(1), np.nonzero(attends)[1].astype(i32)
    work = np.array([(0, row, 0, count, 0, row) for row, count in enumerate(counts)], i32)
    numbered, splits = blank(len(edges), i32), np.zeros(queries, i32)
    run.call(
        *(
            offsets(counts),
            edges,
            work,
            np.array([rows], i32),
            numbered,
            splits,
            offsets([queries]),
        ),
        *(rows, 1, rows, len(edges), queries, 1, queries, rows),
    )
    run.wrote(numbered, splits)
    run.agrees(splits, attends.sum(0))
