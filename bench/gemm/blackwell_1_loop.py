# Blackwell, step 1: a K loop over a grid. Each block owns one tile of D = A B^T. Its threads fill
# shared memory, one of them starts the product into tensor memory, and all wait for that to end.
# Nothing overlaps.

from flatir.pieces import BarrierRing, PipelineState
from tvm_tirx.layout import S, SwizzleMode, TCol, TileLayout, TLane, tid_in_wg


def blackwell_1_loop(dtype="float16", TILE_N=128, TILE_K=64):
    TILE_M = 128
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM
    in_tmem = TileLayout(S[(TILE_M, TILE_N) : (1 @ TLane, 1 @ TCol)])
    row_per_thread = TileLayout(S[(TILE_M, TILE_N) : (1 @ tid_in_wg, 1)])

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
            T.ptx.tcgen05.alloc(tmem_base.data, TILE_N)
            T.ptx.tcgen05.relinquish_alloc_permit()
        if thread == 0:
            multiplied.init()
        T.cuda.cta_sync()
        sums = T.decl_buffer(
            (TILE_M, TILE_N), scope="tmem", allocated_addr=tmem_base[0], layout=in_tmem
        )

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

        result = T.alloc_local((TILE_M, TILE_N), "float32", layout=row_per_thread)
        if K > 0:
            T.ptx.tcgen05.fence.after_thread_sync()
            Tx.wg.copy_async(result, sums)
            T.ptx.tcgen05.wait.ld()
        else:
            Tx.wg.zero(result)
        Tx.wg.cast(D[top : top + TILE_M, left : left + TILE_N], result, clip=True)

        T.ptx.tcgen05.fence.before_thread_sync()
        T.cuda.cta_sync()
        if thread < 32:
            T.ptx.tcgen05.fence.after_thread_sync()
            T.ptx.tcgen05.dealloc(tmem_base[0], TILE_N)
