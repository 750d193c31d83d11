# Blackwell, step 1: a K loop over a grid. Each block owns one tile of D = A B^T. Its threads fill
# shared memory, one of them starts the product into tensor memory, and all wait for that to end.
# Nothing overlaps. Every step handles tensor memory in the same way, which _blackwell.py shows.

from _blackwell import allocate_tmem, free_tmem, read_sums, row_per_thread, sums_in_tmem
from flatir.pieces import BarrierRing, PipelineState
from flatir.script import SwizzleMode, T, Tx


def blackwell_1_loop(dtype="float16", TILE_N=128, TILE_K=64):
    TILE_M = 128
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        T.device_entry()
        row, column = T.cta_id([T.ceildiv(M, TILE_M), T.ceildiv(N, TILE_N)])
        thread = T.thread_id([128])
        top, left = row * TILE_M, column * TILE_N

        pool = T.SMEMPool()
        a_tile = pool.alloc((TILE_M, TILE_K), dtype, swizzle=swizzle)
        b_tile = pool.alloc((TILE_N, TILE_K), dtype, swizzle=swizzle)
        multiplied = BarrierRing(pool, 1)
        tmem_base = pool.alloc((1,), "uint32")
        if thread < 32:
            allocate_tmem(tmem_base, TILE_N)
        if thread == 0:
            multiplied.init()
        T.cuda.cta_sync()
        sums = sums_in_tmem(tmem_base, TILE_M, TILE_N)

        state = PipelineState(1)
        for step in range(T.ceildiv(K, TILE_K)):
            k = step * TILE_K
            Tx.cta.copy(a_tile, A[top : top + TILE_M, k : k + TILE_K], clip=True)
            Tx.cta.copy(b_tile, B[left : left + TILE_N, k : k + TILE_K], clip=True)
            # Tensor cores read through another path than the one that the threads wrote by.
            T.ptx.fence.proxy_async("shared::cta")
            T.cuda.cta_sync()
            if thread == 0:
                T.ptx.tcgen05.fence.after_thread_sync()
                Tx.gemm_async(sums, a_tile, b_tile, accum=step > 0)
                T.ptx.tcgen05.commit(multiplied.at(0))
            multiplied.wait(state)
            state.advance()

        result = row_per_thread(TILE_M, TILE_N)
        read_sums(result, sums, K)
        Tx.wg.cast(D[top : top + TILE_M, left : left + TILE_N], result, clip=True)

        T.ptx.tcgen05.fence.before_thread_sync()
        T.cuda.cta_sync()
        if thread < 32:
            free_tmem(tmem_base, TILE_N)
