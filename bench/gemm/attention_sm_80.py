# FlashAttention forward for Ampere, and any later card; _attention.py says what it computes. Each
# warp has whole rows of the scores, so their weights are already where mma.sync takes its A from.
# V arrives while K is multiplied, and the next K while V is. The keys are taken from last to first,
# so only the copies before the loop can reach past their end.

from _attention import Heads, Softmax, Tiles
from flatir.pieces import mma_fragments
from flatir.script import SwizzleMode, T, Tx


def attention_sm_80(dtype="float16", D=128, causal=False, WARPS=4, KEYS=64, MAX_BLOCKS=None):
    queries, keys = Heads(dtype, D)
    QUERIES, swizzle = 16 * WARPS, SwizzleMode.SWIZZLE_128B_ATOM
    s_fragment, q_fragment, _ = mma_fragments(QUERIES, KEYS, D, (WARPS, 1), transpose_B=True)
    k_fragment = mma_fragments(QUERIES, KEYS, 16, (WARPS, 1), transpose_B=True)[2]
    o_fragment, _, v_fragment = mma_fragments(QUERIES, D, 16, (WARPS, 1))

    @T.function
    def attention(Q: queries, K: keys, V: keys, O: queries):
        tiles = Tiles(Q, K, causal, QUERIES, KEYS, MAX_BLOCKS or None)
        T.device_entry()
        block = T.cta_id([tiles.blocks])
        T.warp_id([WARPS])

        pool = T.SMEMPool()
        q_tile = pool.alloc((QUERIES, D), dtype, swizzle=swizzle)
        k_tile = pool.alloc((KEYS, D), dtype, swizzle=swizzle)
        v_tile = pool.alloc((KEYS, D), dtype, swizzle=swizzle)
        q = T.alloc_local((QUERIES, D), dtype, layout=q_fragment)
        k = T.alloc_local((KEYS, 16), dtype, layout=k_fragment)
        v = T.alloc_local((16, D), dtype, layout=v_fragment)
        scores = T.alloc_local((QUERIES, KEYS), "float32", layout=s_fragment)
        weights = T.alloc_local((QUERIES, KEYS), dtype, layout=s_fragment)
        sums = T.alloc_local((QUERIES, D), "float32", layout=o_fragment)

        @T.inline
        def start_edge(tile, X, head, first):
            Tx.cta.copy_async(tile, X[head, first : first + tile.shape[0], :], clip=True)
            T.ptx.cp_async.commit_group()

        @T.inline
        def start_whole(tile, X, head, first):
            # Through a view, the offset of the first row is worked out once for them all.
            start = (T.int64(head) * X.shape[1] + first) * D
            rows = T.decl_buffer(tile.shape, dtype, data=X.data, elem_offset=start)
            Tx.cta.copy_async(tile, rows)
            T.ptx.cp_async.commit_group()

        @T.inline
        def await_copies(pending=0):
            T.ptx.cp_async.wait_group(pending)
            T.cuda.cta_sync()

        for tile in tiles.of(block):
            at = tiles.locate(tile)
            softmax = Softmax(Tx.cta, scores, D)
            last = at.steps - 1
            start_edge(q_tile, Q, at.head, at.top)
            start_edge(k_tile, K, at.group, last * KEYS)
            start_edge(v_tile, V, at.group, last * KEYS)
            Tx.cta.zero(sums)
            await_copies(pending=1)
            Tx.cta.copy(q, q_tile)
            for done in T.serial(at.steps, unroll=False):
                step = last - done
                for i in tuple(range(0, D, 16)):
                    Tx.cta.copy(k, k_tile[:, i : i + 16])
                    part = q[:, i : i + 16]
                    Tx.cta.gemm(scores, part, k, scores, transpose_B=True, beta=min(i, 1))
                await_copies()
                if step > 0:
                    start_whole(k_tile, K, at.group, (step - 1) * KEYS)
                tiles.mask(Tx.cta, scores, at.top, step)
                softmax.weigh()
                Tx.cta.cast(weights, scores)
                Tx.cta.mul(sums, sums, softmax.correction)
                for i in tuple(range(0, KEYS, 16)):
                    Tx.cta.copy(v, v_tile[i : i + 16, :])
                    Tx.cta.gemm(sums, weights[:, i : i + 16], v, sums, beta=1)
                await_copies()
                if step > 0:
                    start_whole(v_tile, V, at.group, (step - 1) * KEYS)

            # The result leaves through Q's place, so that whole rows are stored at once.
            softmax.finish()
            await_copies()
            Tx.cta.mul(q_tile, sums, softmax.correction, compute="float32")
            T.cuda.cta_sync()
            Tx.cta.copy(O[at.head, at.top : at.top + QUERIES, :], q_tile, clip=True)
            T.cuda.cta_sync()
