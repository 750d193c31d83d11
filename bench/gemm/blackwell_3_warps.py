# Blackwell, step 3: specialised warps. One warp only loads, one only multiplies, and four only
# store, so none waits for work that is another's. Blocks stay and walk over tiles, and the next
# tile's loads overlap this one's stores. sm_100a.py adds pairs of blocks and a second accumulator.

from _blackwell import allocate_tmem, free_tmem, read_sums, row_per_thread, sums_in_tmem
from blackwell_2_pipeline import TileRing
from flatir.pieces import BarrierRing, PipelineState, TileScheduler
from flatir.script import T, Tx


def blackwell_3_warps(dtype="float16", TILE_N=128, TILE_K=64, STAGES=4, GROUP=8, MAX_BLOCKS=None):
    TILE_M, LOADER, MULTIPLIER = 128, 4, 5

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
        ring = TileRing(pool, dtype, STAGES, TILE_M, TILE_N, TILE_K)
        summed = BarrierRing(pool, 1)
        drained = BarrierRing(pool, 1, arrivals=128)
        tmem_base = pool.alloc((1,), "uint32")
        if warp == MULTIPLIER:
            allocate_tmem(tmem_base, TILE_N)
        if thread == 0:
            for barriers in (ring.full, ring.empty, summed, drained):
                barriers.init()
            T.ptx.fence.mbarrier_init()
        T.cuda.cta_sync()
        sums = sums_in_tmem(tmem_base, TILE_M, TILE_N)

        def corner(tile):
            row, column = scheduler.position(tile)
            return row * TILE_M, column * TILE_N

        if warp == LOADER and T.ptx.elect_sync():
            ahead = PipelineState(STAGES, producer=True)
            for tile in scheduler.tiles_of(block):
                top, left = corner(tile)
                for step in range(steps):
                    ring.load(ahead, A, B, top, left, step)

        if warp == MULTIPLIER and T.ptx.elect_sync():
            use = PipelineState(STAGES)
            target = PipelineState(1, producer=True)
            for _ in scheduler.tiles_of(block):
                drained.wait(target)
                for step in range(steps):
                    ring.multiply(use, sums, step)
                T.ptx.tcgen05.commit(summed.at(0))
                target.advance()

        if warp < 4:
            source = PipelineState(1)
            result = row_per_thread(TILE_M, TILE_N)
            for tile in scheduler.tiles_of(block):
                top, left = corner(tile)
                summed.wait(source)
                read_sums(result, sums, K)
                T.ptx.tcgen05.fence.before_thread_sync()
                drained.arrive(0)
                Tx.wg.cast(D[top : top + TILE_M, left : left + TILE_N], result, clip=True)
                source.advance()

        T.cuda.warp_sync()
        T.cuda.cta_sync()
        if warp == MULTIPLIER:
            free_tmem(tmem_base, TILE_N)
