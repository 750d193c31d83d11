# D = A B^T on any card, where A is float16 and B is int4 with a float16 factor for each 128 elements
# of a row. B is widened in registers. Few rows of A leave the tensor cores idle, so the warps of a
# block share out K, and many blocks then read B at once.

from _dense import require_rows
from flatir.pieces import mma_fragments
from tvm_tirx.layout import S, SwizzleMode, TileLayout, laneid

BLOCK, WARPS = 128, 4


def int4_weights(TILE_M=16, TILE_N=32, STAGES=3):
    assert TILE_M % 16 == 0 and TILE_N % 8 == 0, "a tile is a multiple of 16 by 8"
    m, n = TILE_M // 16, TILE_N // 8
    d_fragment, a_fragment, b_fragment = mma_fragments(TILE_M, TILE_N, BLOCK, transpose_B=True)
    # ldmatrix gives a lane eight adjacent weights of every 32, where mma.sync expects four pairs. A
    # sum may take K in any order, so the weights stay where they are and A is loaded to match.
    a_loaded = TileLayout(S[(m * 2, 8, 4, 4, 8) : (32, 4 @ laneid, 8, 1 @ laneid, 1)])
    a_matched = TileLayout(S[(m, 2, 8, 4, 4, 4, 2) : (64, 2, 4 @ laneid, 16, 1 @ laneid, 4, 1)])
    b_loaded = TileLayout(S[(n, 8, 4, 4, 8) : (32, 4 @ laneid, 8, 1 @ laneid, 1)])

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), "float16"),
        B: T.Tensor((N, K), "int4"),
        SFB: T.Tensor((T.ceildiv(K, BLOCK), N), "float16"),
        D: T.Tensor((M, N), "float16"),
    ):
        require_rows(N, 8, K, BLOCK)
        T.device_entry()
        column, row = T.cta_id([T.ceildiv(N, TILE_N), T.ceildiv(M, TILE_M)])
        warp = T.cuda.shfl(T.warp_id([WARPS]), 0)
        top, left = row * TILE_M, column * TILE_N
        steps = T.ceildiv(K // BLOCK - warp, WARPS)

        # Each warp has stages of its own, so it waits for no other.
        pool = T.SMEMPool()
        slots = T.meta_var(WARPS * STAGES)
        a_tiles = pool.alloc((slots, TILE_M, BLOCK), "float16", swizzle=SwizzleMode.SWIZZLE_64B_ATOM)
        b_tiles = pool.alloc((slots, TILE_N, BLOCK), "int4", swizzle=SwizzleMode.SWIZZLE_64B_ATOM)
        factors = pool.alloc((slots, TILE_N), "float16")
        rows_of_a = T.alloc_local((TILE_M, BLOCK), "float16", layout=a_loaded)
        a = T.alloc_local((TILE_M, BLOCK), "float16", layout=a_matched)
        weights = T.alloc_local((TILE_N, BLOCK), "int4", layout=b_loaded)
        b = T.alloc_local((TILE_N, BLOCK), "float16", layout=b_loaded)
        partial = T.alloc_local((TILE_M, TILE_N), "float32", layout=d_fragment)
        sums = T.alloc_local((TILE_M, TILE_N), "float32", layout=d_fragment)

        @T.inline
        def start_step(step):
            if step < steps:
                slot, index = warp * STAGES + step % STAGES, step * WARPS + warp
                k = index * BLOCK
                Tx.warp.copy_async(a_tiles[slot, :, :], A[top : top + TILE_M, k : k + BLOCK], clamp=0)
                Tx.warp.copy_async(b_tiles[slot, :, :], B[left : left + TILE_N, k : k + BLOCK], clamp=0)
                Tx.warp.copy_async(factors[slot, :], SFB[index, left : left + TILE_N], clamp=1)
            T.ptx.cp_async.commit_group()

        for step in T.serial(STAGES - 1, unroll=True):
            start_step(step)
        Tx.warp.zero(sums)
        for step in T.serial(steps, unroll=False):
            T.ptx.cp_async.wait_group(STAGES - 2)
            T.cuda.warp_sync()
            start_step(step + (STAGES - 1))
            slot = warp * STAGES + step % STAGES
            Tx.warp.copy(rows_of_a, a_tiles[slot, :, :])
            Tx.warp.copy(a, rows_of_a)
            Tx.warp.copy(weights, b_tiles[slot, :, :])
            Tx.warp.cast(b, weights)
            Tx.warp.gemm(
                partial, a.view(TILE_M, BLOCK, layout=a_fragment), b.view(TILE_N, BLOCK, layout=b_fragment),
                partial, transpose_B=True,
            )
            Tx.warp.fma(sums, partial, factors[slot, :], sums)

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
