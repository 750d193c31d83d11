# D = activation(A B^T + bias), for Ampere and any later card. The epilogue works on the sums while
# they are still float32 in registers, so D is rounded and written once.

from flatir.pieces import mma_fragments
from flatir.script import SwizzleMode, T, Tx


def bias_activation(dtype="float16", activation="silu", TILE_M=128, TILE_N=128, STAGES=3):
    assert activation in ("relu", "silu"), 'the activation is "relu" or "silu"'
    TILE_K = 32
    swizzle = SwizzleMode.SWIZZLE_64B_ATOM
    d_fragment, a_fragment, b_fragment = mma_fragments(
        TILE_M, TILE_N, TILE_K, (2, 4), transpose_B=True
    )

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype),
        B: T.Tensor((N, K), dtype),
        bias: T.Tensor((N,), dtype),
        D: T.Tensor((M, N), dtype),
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        T.device_entry()
        row, column = T.cta_id([T.ceildiv(M, TILE_M), T.ceildiv(N, TILE_N)])
        T.thread_id([256])
        top, left = row * TILE_M, column * TILE_N

        pool = T.SMEMPool()
        a_tiles = pool.alloc((STAGES, TILE_M, TILE_K), dtype, swizzle=swizzle)
        b_tiles = pool.alloc((STAGES, TILE_N, TILE_K), dtype, swizzle=swizzle)
        a = T.alloc_local((TILE_M, TILE_K), dtype, layout=a_fragment)
        b = T.alloc_local((TILE_N, TILE_K), dtype, layout=b_fragment)
        sums = T.alloc_local((TILE_M, TILE_N), "float32", layout=d_fragment)

        @T.inline
        def start_step(step):
            k, stage = step * TILE_K, step % STAGES
            Tx.cta.copy_async(
                a_tiles[stage, :, :], A[top : top + TILE_M, k : k + TILE_K], clip=True
            )
            Tx.cta.copy_async(
                b_tiles[stage, :, :], B[left : left + TILE_N, k : k + TILE_K], clip=True
            )
            T.ptx.cp_async.commit_group()

        for step in range(STAGES - 1):
            start_step(step)
        Tx.cta.zero(sums)
        for step in T.serial(T.ceildiv(K, TILE_K), unroll=False):
            T.ptx.cp_async.wait_group(STAGES - 2)
            T.cuda.cta_sync()
            start_step(step + (STAGES - 1))
            Tx.cta.copy(a, a_tiles[step % STAGES, :, :])
            Tx.cta.copy(b, b_tiles[step % STAGES, :, :])
            Tx.cta.gemm(sums, a, b, sums, transpose_B=True, beta=1)
        T.ptx.cp_async.wait_group(0)

        Tx.cta.add(sums, sums, bias[left : left + TILE_N], clip=True)
        if activation == "relu":
            Tx.cta.maximum(sums, sums, 0.0)
        else:
            Tx.cta.silu(sums, sums)
        Tx.cta.cast(D[top : top + TILE_M, left : left + TILE_N], sums, clip=True)
