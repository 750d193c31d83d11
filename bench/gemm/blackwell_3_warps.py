# Blackwell, step 3: specialised warps. One warp only loads, one only multiplies, and four only
# store, so none waits for work that is another's. Blocks stay and walk over tiles, and the next
# tile's loads overlap this one's stores. sm_100a.py adds pairs of blocks and a second accumulator.

from flatir.pieces import BarrierRing, PipelineState, TileScheduler
from tvm_tirx.layout import S, SwizzleMode, TCol, TileLayout, TLane, tid_in_wg


def blackwell_3_warps(dtype="float16", TILE_N=128, TILE_K=64, STAGES=4, GROUP=8, MAX_BLOCKS=None):
    TILE_M, LOADER, MULTIPLIER = 128, 4, 5
    STAGE_BYTES = (TILE_M + TILE_N) * TILE_K * 2
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM
    in_tmem = TileLayout(S[(TILE_M, TILE_N) : (1 @ TLane, 1 @ TCol)])
    row_per_thread = TileLayout(S[(TILE_M, TILE_N) : (1 @ tid_in_wg, 1)])

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        steps = T.ceildiv(K, TILE_K)
        scheduler = TileScheduler(T.ceildiv(M, TILE_M), T.ceildiv(N, TILE_N), 1, GROUP, MAX_BLOCKS)

        T.device_entry()
        block = T.cta_id([scheduler.blocks])
        thread = T.thread_id([256])
        # The shuffle tells the assembler that a warp's threads agree.
        warp = T.cuda.shfl(thread // 32, 0)

        pool = T.SMEMPool()
        a_tiles = pool.alloc((STAGES, TILE_M, TILE_K), dtype, swizzle=swizzle)
        b_tiles = pool.alloc((STAGES, TILE_N, TILE_K), dtype, swizzle=swizzle)
        full = BarrierRing(pool, STAGES)
        empty = BarrierRing(pool, STAGES)
        summed = BarrierRing(pool, 1)
        drained = BarrierRing(pool, 1, arrivals=128)
        tmem_base = pool.alloc((1,), "uint32")
        if warp == MULTIPLIER:
            T.ptx.tcgen05.alloc(tmem_base.data, TILE_N)
            T.ptx.tcgen05.relinquish_alloc_permit()
        if thread == 0:
            for ring in (full, empty, summed, drained):
                ring.init()
            T.ptx.fence.mbarrier_init()
        T.cuda.cta_sync()
        sums = T.decl_buffer(
            (TILE_M, TILE_N), scope="tmem", allocated_addr=tmem_base[0], layout=in_tmem
        )

        def corner(tile):
            row, column = scheduler.position(tile)
            return row * TILE_M, column * TILE_N

        if warp == LOADER and T.ptx.elect_sync():
            ahead = PipelineState(STAGES, producer=True)
            for tile in scheduler.tiles_of(block):
                top, left = corner(tile)
                for step in range(steps):
                    k, bar = step * TILE_K, full.at(ahead.stage)
                    empty.wait(ahead)
                    full.expect(ahead.stage, STAGE_BYTES)
                    Tx.copy_async(
                        a_tiles[ahead.stage, :, :], A[top : top + TILE_M, k : k + TILE_K], mbar=bar
                    )
                    Tx.copy_async(
                        b_tiles[ahead.stage, :, :],
                        B[left : left + TILE_N, k : k + TILE_K],
                        mbar=bar,
                    )
                    ahead.advance()

        if warp == MULTIPLIER and T.ptx.elect_sync():
            use = PipelineState(STAGES)
            target = PipelineState(1, producer=True)
            for _ in scheduler.tiles_of(block):
                drained.wait(target)
                for step in range(steps):
                    full.wait(use)
                    T.ptx.tcgen05.fence.after_thread_sync()
                    Tx.gemm_async(
                        sums, a_tiles[use.stage, :, :], b_tiles[use.stage, :, :], accum=step > 0
                    )
                    T.ptx.tcgen05.commit(empty.at(use.stage))
                    use.advance()
                T.ptx.tcgen05.commit(summed.at(0))
                target.advance()

        if warp < 4:
            source = PipelineState(1)
            result = T.alloc_local((TILE_M, TILE_N), "float32", layout=row_per_thread)
            for tile in scheduler.tiles_of(block):
                top, left = corner(tile)
                summed.wait(source)
                if K > 0:
                    T.ptx.tcgen05.fence.after_thread_sync()
                    Tx.wg.copy_async(result, sums)
                    T.ptx.tcgen05.wait.ld()
                else:
                    Tx.wg.zero(result)
                T.ptx.tcgen05.fence.before_thread_sync()
                drained.arrive(0)
                Tx.wg.cast(D[top : top + TILE_M, left : left + TILE_N], result, clip=True)
                source.advance()

        T.cuda.warp_sync()
        T.cuda.cta_sync()
        if warp == MULTIPLIER:
            T.ptx.tcgen05.fence.after_thread_sync()
            T.ptx.tcgen05.dealloc(tmem_base[0], TILE_N)
