# D = A B^T on any card, where A is float16 and B is int4 with a float16 factor for each 128
# elements of a row. B is widened in registers. Few rows of A leave the tensor cores idle, so the
# warps of a block share out K, and many blocks then read B at once.

from _dense import require_rows
from flatir.pieces import PipelineState, mma_fragments
from flatir.script import S, SwizzleMode, T, TileLayout, Tx, laneid

BLOCK, WORDS, WARPS = 128, 16, 4


@T.inline
def widen(word, i):
    """The weights i and i + 4 of a word, as a pair of float16. A weight lands on the units of
    1024 or of 64 with its sign bit flipped, which adds 8. Taking away 1032 or 72 then leaves it."""
    mask, offset = T.meta_var(((0x000F000F, 0x64086408), (0x00F000F0, 0x54805480))[i % 2])
    bits = T.local_scalar("uint32")
    # One instruction computes (word & mask) ^ offset.
    T.ptx.lop3.b32(bits, word >> (i // 2 * 8), mask, offset, (0xF0 & 0xCC) ^ 0xAA)
    return T.reinterpret("float16x2", bits) - T.reinterpret("float16x2", T.uint32(offset))


def int4_weights(TILE_M=16, TILE_N=32, STAGES=3):
    assert TILE_M % 16 == 0 and TILE_N % 8 == 0, "a tile is a multiple of 16 by 8"
    assert STAGES >= 2, "a stage is loaded while another is multiplied"
    m, n = TILE_M // 16, TILE_N // 8
    d_fragment, a_fragment, b_fragment = mma_fragments(TILE_M, TILE_N, BLOCK, transpose_B=True)
    # A lane gets a word of eight adjacent weights from every 32, and pairs each with the fourth
    # after it. mma.sync expects other pairs, but a sum may take K in any order, so A is matched.
    a_loaded = TileLayout(S[(m * 2, 8, 4, 4, 8) : (32, 4 @ laneid, 8, 1 @ laneid, 1)])
    a_matched = TileLayout(S[(m, 2, 8, 4, 4, 2, 4) : (64, 2, 4 @ laneid, 16, 1 @ laneid, 1, 4)])
    b_loaded = TileLayout(S[(n, 8, 4, 4) : (4, 4 @ laneid, 1, 1 @ laneid)])
    # A is stored in strips of 32 columns. A spare row after each puts the next in the other banks.
    slots, strip = WARPS * STAGES, (TILE_M + 1) * 32
    a_stored = TileLayout(S[(slots, TILE_M, 4, 32) : (4 * strip, 32, strip, 1)])

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), "float16"),
        B: T.Tensor((N, K), "int4"),
        SFB: T.Tensor((T.ceildiv(K, BLOCK), N), "float16"),
        D: T.Tensor((M, N), "float16"),
    ):
        require_rows(N, 8, K, BLOCK)
        words = T.decl_buffer((N, K // 8), "uint32", data=B.data)
        T.device_entry()
        column, row = T.cta_id([T.ceildiv(N, TILE_N), T.ceildiv(M, TILE_M)])
        warp = T.cuda.shfl(T.warp_id([WARPS]), 0)
        lane = T.lane_id([32])
        top, left = row * TILE_M, column * TILE_N
        steps = T.ceildiv(K // BLOCK - warp, WARPS)

        # Each warp has stages of its own, so it waits for no other.
        pool = T.SMEMPool()
        a_tiles = pool.alloc((slots, TILE_M, BLOCK), "float16", layout=a_stored)
        b_tiles = pool.alloc((slots, TILE_N, WORDS), "uint32", swizzle=SwizzleMode.SWIZZLE_64B_ATOM)
        factors = pool.alloc((slots, TILE_N), "float16")
        rows_of_a = T.alloc_local((TILE_M, BLOCK), "float16", layout=a_loaded)
        a = T.alloc_local((TILE_M, BLOCK), "float16", layout=a_matched)
        weights = T.alloc_local((TILE_N, WORDS), "uint32", layout=b_loaded)
        b = T.alloc_local((TILE_N, BLOCK), "float16", layout=b_fragment)
        partial = T.alloc_local((TILE_M, TILE_N), "float32", layout=d_fragment)
        sums = T.alloc_local((TILE_M, TILE_N), "float32", layout=d_fragment)
        ahead, use = PipelineState(STAGES), PipelineState(STAGES)

        @T.inline
        def start_step(step):
            if step < steps:
                slot, index = warp * STAGES + ahead.stage, step * WARPS + warp
                of_a = A[top : top + TILE_M, index * BLOCK : index * BLOCK + BLOCK]
                of_b = words[left : left + TILE_N, index * WORDS : index * WORDS + WORDS]
                Tx.warp.copy_async(a_tiles[slot, :, :], of_a, clamp=0)
                Tx.warp.copy_async(b_tiles[slot, :, :], of_b, clamp=0)
                Tx.warp.copy_async(factors[slot, :], SFB[index, left : left + TILE_N], clamp=1)
            T.ptx.cp_async.commit_group()
            ahead.advance()

        for step in T.serial(STAGES - 1, unroll=True):
            start_step(step)
        Tx.warp.zero(sums)
        for step in T.serial(steps, unroll=False):
            T.ptx.cp_async.wait_group(STAGES - 2)
            T.cuda.warp_sync()
            start_step(step + (STAGES - 1))
            slot = warp * STAGES + use.stage
            # Asked for by name, a run stays one load, however its halves are then paired.
            for i in tuple(range(8 * m)):
                at, k = i // 4 * 8 + lane // 4, i % 4 * 32 + lane % 4 * 8
                run = rows_of_a.local(8 * m, 8)[i, :]
                Tx.copy(run, a_tiles[slot, at, k : k + 8], dispatch="vec_128b")
            Tx.warp.copy(a, rows_of_a)
            Tx.warp.copy(weights, b_tiles[slot, :, :])
            for at in T.serial(4 * n, unroll=True):
                for i in tuple(range(4)):
                    b.local(4 * n, 4, 2)[at, i, 0:2] = widen(weights.local()[at], i)
            matched = a.view(TILE_M, BLOCK, layout=a_fragment)
            Tx.warp.gemm(partial, matched, b, partial, transpose_B=True)
            Tx.warp.fma(sums, partial, factors[slot, :], sums)
            use.advance()

        # The warps' sums are added in one order, so the result repeats exactly.
        pool.move_base_to(0)
        parts = pool.alloc((WARPS, TILE_M, TILE_N), "float32", swizzle=SwizzleMode.SWIZZLE_32B_ATOM)
        T.ptx.cp_async.wait_group(0)
        T.cuda.cta_sync()
        Tx.warp.copy(parts[warp, :, :], sums)
        T.cuda.cta_sync()
        Tx.cta.map(
            D[top : top + TILE_M, left : left + TILE_N], lambda p, q, r, s: p + q + r + s,
            *[parts[i, :, :] for i in range(WARPS)], clip=True,
        )
