# Blackwell, step 2: a TMA pipeline. The threads no longer copy. One of them asks TMA for the next
# stages of a ring, and multiplies each as it arrives, so loads overlap products. TMA also takes
# care of the edges.

from _blackwell import allocate_tmem, free_tmem, read_sums, row_per_thread, sums_in_tmem
from flatir.pieces import BarrierRing, PipelineState
from flatir.script import SwizzleMode, T, Tx, dict

SWIZZLE = SwizzleMode.SWIZZLE_128B_ATOM


@T.inline
def TileRing(pool, dtype, stages, tile_m, tile_n, tile_k):
    """Stages of A and B. TMA marks a stage `full`, and its product then marks it `empty`."""
    a_tiles = pool.alloc((stages, tile_m, tile_k), dtype, swizzle=SWIZZLE)
    b_tiles = pool.alloc((stages, tile_n, tile_k), dtype, swizzle=SWIZZLE)
    full = BarrierRing(pool, stages)
    empty = BarrierRing(pool, stages)

    @T.inline
    def load(state, A, B, top, left, step):
        k, bar = step * tile_k, full.at(state.stage)
        empty.wait(state)
        full.expect(state.stage, (tile_m + tile_n) * tile_k * 2)
        Tx.copy_async(a_tiles[state.stage, :, :], A[top : top + tile_m, k : k + tile_k], mbar=bar)
        Tx.copy_async(b_tiles[state.stage, :, :], B[left : left + tile_n, k : k + tile_k], mbar=bar)
        state.advance()

    @T.inline
    def multiply(state, sums, step):
        full.wait(state)
        T.ptx.tcgen05.fence.after_thread_sync()
        Tx.gemm_async(sums, a_tiles[state.stage, :, :], b_tiles[state.stage, :, :], accum=step > 0)
        T.ptx.tcgen05.commit(empty.at(state.stage))
        state.advance()

    return dict(full=full, empty=empty, load=load, multiply=multiply)


def blackwell_2_pipeline(dtype="float16", TILE_N=128, TILE_K=64, STAGES=3):
    TILE_M = 128
    assert STAGES >= 2, "a stage is loaded while another is multiplied"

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
        ring = TileRing(pool, dtype, STAGES, TILE_M, TILE_N, TILE_K)
        summed = BarrierRing(pool, 1)
        tmem_base = pool.alloc((1,), "uint32")
        if thread < 32:
            allocate_tmem(tmem_base, TILE_N)
        if thread == 0:
            for barriers in (ring.full, ring.empty, summed):
                barriers.init()
            T.ptx.fence.mbarrier_init()
        T.cuda.cta_sync()
        sums = sums_in_tmem(tmem_base, TILE_M, TILE_N)

        ahead = PipelineState(STAGES, producer=True)
        use = PipelineState(STAGES)

        @T.inline
        def load(step):
            if step < steps:
                ring.load(ahead, A, B, top, left, step)

        if thread < 32 and T.ptx.elect_sync():
            for step in range(STAGES - 1):
                load(step)
            for step in range(steps):
                ring.multiply(use, sums, step)
                load(step + (STAGES - 1))
            T.ptx.tcgen05.commit(summed.at(0))
        T.cuda.warp_sync()
        summed.wait(PipelineState(1))

        result = row_per_thread(TILE_M, TILE_N)
        read_sums(result, sums, K)
        Tx.wg.cast(D[top : top + TILE_M, left : left + TILE_N], result, clip=True)

        T.ptx.tcgen05.fence.before_thread_sync()
        T.cuda.cta_sync()
        if thread < 32:
            free_tmem(tmem_base, TILE_N)
