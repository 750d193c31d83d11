# D = A B^T for Blackwell. A pair of blocks stays on its multiprocessors and walks over tiles of 256
# rows, and each block loads half of A and half of B. One warp loads and one multiplies. Four store,
# from one of two accumulators in tensor memory, while the next tile goes into the other.

from flatir.pieces import BarrierRing, PipelineState, TileScheduler
from tvm_tirx.layout import S, SwizzleMode, TCol, TileLayout, TLane, tid_in_wg


def sm_100a(dtype="float16", TILE_N=256, TILE_K=64, STAGES=6, GROUP=8, MAX_BLOCKS=None):
    ROWS, HALF, STRIP = 128, TILE_N // 2, 64
    LOADER, MULTIPLIER, BOTH = 4, 5, 0b11
    STAGE_BYTES = 2 * (ROWS + HALF) * TILE_K * 2
    assert TILE_N in (128, 256), "two accumulators must fill a power of two of 512 columns at most"
    swizzle = SwizzleMode.SWIZZLE_128B_ATOM
    in_tmem = TileLayout(S[(2, ROWS, TILE_N) : (TILE_N @ TCol, 1 @ TLane, 1 @ TCol)])
    row_per_thread = TileLayout(S[(ROWS, STRIP) : (1 @ tid_in_wg, 1)])

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        steps = T.ceildiv(K, TILE_K)
        scheduler = TileScheduler(
            T.ceildiv(M, 2 * ROWS), T.ceildiv(N, TILE_N), 2, GROUP, MAX_BLOCKS
        )

        T.device_entry()
        block = T.cta_id([scheduler.blocks])
        rank = T.cta_id_in_cluster([2])
        thread = T.thread_id([256])
        warp = T.cuda.shfl(thread // 32, 0)

        pool = T.SMEMPool()
        a_tiles = pool.alloc((STAGES, ROWS, TILE_K), dtype, swizzle=swizzle)
        b_tiles = pool.alloc((STAGES, HALF, TILE_K), dtype, swizzle=swizzle)
        d_strips = pool.alloc((2, ROWS, STRIP), dtype, swizzle=swizzle)
        # The first block multiplies for both, so only its `full` and `drained` are waited on.
        full = BarrierRing(pool, STAGES)
        empty = BarrierRing(pool, STAGES)
        summed = BarrierRing(pool, 2)
        drained = BarrierRing(pool, 2, arrivals=2)
        tmem_base = pool.alloc((1,), "uint32")
        # A pair allocates together, so each block must know that the other has started.
        T.cuda.cluster_sync()
        if thread == 0:
            for ring in (full, empty, summed, drained):
                ring.init()
            T.ptx.fence.mbarrier_init()
        if warp == MULTIPLIER:
            T.ptx.tcgen05.alloc(tmem_base.data, 2 * TILE_N, cta_group=2)
            T.ptx.tcgen05.relinquish_alloc_permit(cta_group=2)
        T.cuda.warp_sync()
        T.cuda.cluster_sync()
        sums = T.decl_buffer(
            (2, ROWS, TILE_N), scope="tmem", allocated_addr=tmem_base[0], layout=in_tmem
        )

        def corner(tile):
            row, column = scheduler.position(tile)
            return (2 * row + rank) * ROWS, column * TILE_N

        @T.inline
        def load():
            ahead = PipelineState(STAGES, producer=True)
            for tile in scheduler.tiles_of(block):
                top, left = corner(tile)
                first = left + rank * HALF
                for step in T.serial(steps, unroll=False):
                    k = step * TILE_K
                    empty.wait(ahead)
                    if rank == 0:
                        full.expect(ahead.stage, STAGE_BYTES)
                    signal = dict(mbar=full.at(ahead.stage, rank=0), cta_group=2)
                    Tx.copy_async(
                        a_tiles[ahead.stage, :, :], A[top : top + ROWS, k : k + TILE_K], **signal
                    )
                    Tx.copy_async(
                        b_tiles[ahead.stage, :, :],
                        B[first : first + HALF, k : k + TILE_K],
                        **signal,
                    )
                    ahead.advance()

        @T.inline
        def multiply():
            use = PipelineState(STAGES)
            target = PipelineState(2, producer=True)
            for _ in scheduler.tiles_of(block):
                drained.wait(target)
                for step in T.serial(steps, unroll=False):
                    full.wait(use)
                    T.ptx.tcgen05.fence.after_thread_sync()
                    a, b = a_tiles[use.stage, :, :], b_tiles[use.stage, :, :]
                    Tx.gemm_async(sums[target.stage, :, :], a, b, accum=step > 0, cta_group=2)
                    T.ptx.tcgen05.commit(empty.at(use.stage), cta_group=2, cta_mask=BOTH)
                    use.advance()
                T.ptx.tcgen05.commit(summed.at(target.stage), cta_group=2, cta_mask=BOTH)
                target.advance()

        # Two buffers take turns, so one strip is converted while the one before is stored.
        @T.inline
        def store():
            source = PipelineState(2)
            strip = T.alloc_local((ROWS, STRIP), "float32", layout=row_per_thread)
            for tile in scheduler.tiles_of(block):
                top, left = corner(tile)
                summed.wait(source)
                T.ptx.tcgen05.fence.after_thread_sync()
                for i in T.serial(TILE_N // STRIP, unroll=True):
                    if K > 0:
                        Tx.wg.copy_async(strip, sums[source.stage, :, i * STRIP : (i + 1) * STRIP])
                        T.ptx.tcgen05.wait.ld()
                    else:
                        Tx.wg.zero(strip)
                    T.ptx.tcgen05.fence.before_thread_sync()
                    if thread == 0:
                        T.ptx.cp_async.bulk.wait_group(1)
                    T.cuda.warpgroup_sync(1)
                    if i == TILE_N // STRIP - 1 and thread == 0:
                        drained.arrive(source.stage, rank=0)
                    Tx.wg.cast(d_strips[i % 2, :, :], strip)
                    T.ptx.fence.proxy_async("shared::cta")
                    T.cuda.warpgroup_sync(1)
                    if thread == 0:
                        start = left + i * STRIP
                        Tx.copy_async(
                            D[top : top + ROWS, start : start + STRIP], d_strips[i % 2, :, :]
                        )
                        T.ptx.cp_async.bulk.commit_group()
                source.advance()
            if thread == 0:
                T.ptx.cp_async.bulk.wait_group(0, read=False)

        if warp < 4:
            store()
        elif warp == LOADER and T.ptx.elect_sync():
            load()
        elif warp == MULTIPLIER and rank == 0 and T.ptx.elect_sync():
            multiply()

        T.cuda.warp_sync()
        T.cuda.cluster_sync()
        if warp == MULTIPLIER:
            T.ptx.tcgen05.fence.after_thread_sync()
            T.ptx.tcgen05.dealloc(tmem_base[0], 2 * TILE_N, cta_group=2)
