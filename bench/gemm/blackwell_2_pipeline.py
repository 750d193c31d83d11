# Blackwell, step 2: a TMA pipeline. The threads no longer copy. One of them asks TMA for the next
# stages of a ring, and multiplies each as it arrives, so loads overlap products. TMA also takes
# care of the edges.

from flatir.pieces import BarrierRing, PipelineState
from tvm_tirx.layout import S, SwizzleMode, TCol, TileLayout, TLane, tid_in_wg


def blackwell_2_pipeline(dtype="float16", TILE_N=128, TILE_K=64, STAGES=3):
    TILE_M = 128
    STAGE_BYTES = (TILE_M + TILE_N) * TILE_K * 2
    assert STAGES >= 2, "a stage is loaded while another is multiplied"
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM
    in_tmem = TileLayout(S[(TILE_M, TILE_N) : (1 @ TLane, 1 @ TCol)])
    row_per_thread = TileLayout(S[(TILE_M, TILE_N) : (1 @ tid_in_wg, 1)])

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        steps = T.ceildiv(K, TILE_K)
        T.device_entry()
        row, column = T.cta_id([T.ceildiv(M, TILE_M), T.ceildiv(N, TILE_N)])
        thread = T.thread_id([128])
        top, left = row * TILE_M, column * TILE_N

        pool = T.SMEMPool()
        a_tiles = pool.alloc((STAGES, TILE_M, TILE_K), dtype, swizzle=swizzle)
        b_tiles = pool.alloc((STAGES, TILE_N, TILE_K), dtype, swizzle=swizzle)
        full = BarrierRing(pool, STAGES)
        empty = BarrierRing(pool, STAGES)
        summed = BarrierRing(pool, 1)
        tmem_base = pool.alloc((1,), "uint32")
        if thread < 32:
            T.ptx.tcgen05.alloc(tmem_base.data, TILE_N)
            T.ptx.tcgen05.relinquish_alloc_permit()
        if thread == 0:
            for ring in (full, empty, summed):
                ring.init()
            T.ptx.fence.mbarrier_init()
        T.cuda.cta_sync()
        sums = T.decl_buffer(
            (TILE_M, TILE_N), scope="tmem", allocated_addr=tmem_base[0], layout=in_tmem
        )

        ahead = PipelineState(STAGES, producer=True)
        use = PipelineState(STAGES)

        @T.inline
        def load(step):
            if step < steps:
                k, bar = step * TILE_K, full.at(ahead.stage)
                empty.wait(ahead)
                full.expect(ahead.stage, STAGE_BYTES)
                Tx.copy_async(
                    a_tiles[ahead.stage, :, :], A[top : top + TILE_M, k : k + TILE_K], mbar=bar
                )
                Tx.copy_async(
                    b_tiles[ahead.stage, :, :], B[left : left + TILE_N, k : k + TILE_K], mbar=bar
                )
                ahead.advance()

        if thread < 32 and T.ptx.elect_sync():
            for step in range(STAGES - 1):
                load(step)
            for step in range(steps):
                full.wait(use)
                T.ptx.tcgen05.fence.after_thread_sync()
                Tx.gemm_async(
                    sums, a_tiles[use.stage, :, :], b_tiles[use.stage, :, :], accum=step > 0
                )
                T.ptx.tcgen05.commit(empty.at(use.stage))
                use.advance()
                load(step + (STAGES - 1))
            T.ptx.tcgen05.commit(summed.at(0))
        T.cuda.warp_sync()
        summed.wait(PipelineState(1))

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
