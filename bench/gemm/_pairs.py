# The kernel of Blackwell's GEMMs. A pair of blocks stays on its multiprocessors and walks over
# tiles of 256 rows, and each block loads half of A and half of B. One warp loads and one
# multiplies. Four store, from one of two accumulators in tensor memory, while the next tile goes
# into the other.

from _blackwell import row_per_thread
from _dense import box, elements_in, swizzle_for
from flatir.pieces import BarrierRing, PipelineState, TileScheduler
from flatir.script import S, T, TCol, TileLayout, TLane, Tx

ROWS, LOADER, MULTIPLIER, BOTH = 128, 4, 5, 0b11


@T.inline
def multiply_in_pairs(problem, TILE_N, TILE_K, STAGES, GROUP, MAX_BLOCKS, scales=None):
    """`scales` is for a product whose blocks of K have factors, as in block_scaled.py. They take
    tensor memory too, which may leave room for only one accumulator."""
    assert TILE_N in (128, 256), "the accumulators must fill a power of two of 512 columns at most"
    a, b = T.meta_var((problem.a, problem.b))
    HALF, STRIP = T.meta_var((TILE_N // 2, min(elements_in(128, problem.out), 64)))
    SUMS, COLUMNS = T.meta_var((2, 2 * TILE_N) if scales is None else (256 // TILE_N, 512))
    SCALE_BYTES = T.meta_var(0 if scales is None else scales.bytes)
    STAGE_BYTES = T.meta_var(2 * ((ROWS + HALF) * TILE_K * problem.dtype.bits // 8 + SCALE_BYTES))
    steps = T.ceildiv(problem.K, TILE_K)
    rows, columns = T.ceildiv(problem.M, 2 * ROWS), T.ceildiv(problem.N, TILE_N)
    scheduler = TileScheduler(rows, columns, 2, GROUP, MAX_BLOCKS, problem.batch)

    T.device_entry()
    block = T.cta_id([scheduler.blocks])
    rank = T.cta_id_in_cluster([2])
    thread = T.thread_id([256])
    warp = T.cuda.shfl(thread // 32, 0)

    pool = T.SMEMPool()
    a_tiles = a.stages(pool, STAGES, ROWS, TILE_K)
    b_tiles = b.stages(pool, STAGES, HALF, TILE_K)
    d_strips = pool.alloc((2, ROWS, STRIP), problem.out, swizzle=swizzle_for(STRIP, problem.out))
    # The first block multiplies for both, so only its `full` and `drained` are waited on.
    full = BarrierRing(pool, STAGES)
    empty = BarrierRing(pool, STAGES)
    summed = BarrierRing(pool, SUMS)
    drained = BarrierRing(pool, SUMS, arrivals=2)
    tmem_base = pool.alloc((1,), "uint32")
    # A pair allocates together, so each block must know that the other has started.
    T.cuda.cluster_sync()
    if thread == 0:
        for ring in (full, empty, summed, drained):
            ring.init()
        T.ptx.fence.mbarrier_init()
    if warp == MULTIPLIER:
        T.ptx.tcgen05.alloc(tmem_base.data, COLUMNS, cta_group=2)
        T.ptx.tcgen05.relinquish_alloc_permit(cta_group=2)
    T.cuda.warp_sync()
    T.cuda.cluster_sync()
    sums = T.decl_buffer(
        (SUMS, ROWS, TILE_N), problem.sums, scope="tmem", allocated_addr=tmem_base[0],
        layout=TileLayout(S[(SUMS, ROWS, TILE_N) : (TILE_N @ TCol, 1 @ TLane, 1 @ TCol)]),
    )
    factors = None if scales is None else scales.stages(pool, tmem_base[0] + SUMS * TILE_N)

    def corner(tile):
        row, column = scheduler.position(tile)
        return (2 * row + rank) * ROWS, column * TILE_N

    @T.inline
    def load():
        ahead = PipelineState(STAGES, producer=True)
        for tile in scheduler.tiles_of(block):
            item = T.meta_var(scheduler.item(tile))
            top, left = corner(tile)
            for step in T.serial(steps, unroll=False):
                empty.wait(ahead)
                if rank == 0:
                    full.expect(ahead.stage, STAGE_BYTES)
                signal = dict(mbar=full.at(ahead.stage, rank=0), cta_group=2)
                a.load(a_tiles, ahead.stage, item, top, step, signal)
                b.load(b_tiles, ahead.stage, item, left + rank * HALF, step, signal)
                if factors is not None:
                    factors.load(ahead.stage, top, left, step, signal)
                ahead.advance()

    # The whole warp runs this loop, which lets the assembler keep its state in uniform registers.
    @T.inline
    def multiply():
        use = PipelineState(STAGES)
        target = PipelineState(SUMS, producer=True)
        for _ in scheduler.tiles_of(block):
            drained.wait(target)
            for step in T.serial(steps, unroll=False):
                full.wait(use)
                T.ptx.tcgen05.fence.after_thread_sync()
                if T.ptx.elect_sync():
                    in_tmem = T.meta_var(() if factors is None else factors.to_tmem(use.stage))
                    tiles = T.meta_var((a_tiles[use.stage, :, :], b_tiles[use.stage, :, :]))
                    Tx.gemm_async(
                        sums[target.stage, :, :], *tiles, *in_tmem, transA=a.transposed,
                        transB=b.transposed, accum=step > 0, cta_group=2, **problem.options,
                    )
                    T.ptx.tcgen05.commit(empty.at(use.stage), cta_group=2, cta_mask=BOTH)
                use.advance()
            if T.ptx.elect_sync():
                T.ptx.tcgen05.commit(summed.at(target.stage), cta_group=2, cta_mask=BOTH)
            target.advance()

    # Two buffers take turns, so one strip is converted while the one before is stored.
    @T.inline
    def store():
        source = PipelineState(SUMS)
        strip = row_per_thread(ROWS, STRIP, problem.sums)
        # If K is 0, nothing writes the sums.
        Tx.wg.zero(strip)
        for tile in scheduler.tiles_of(block):
            item = T.meta_var(scheduler.item(tile))
            top, left = corner(tile)
            summed.wait(source)
            T.ptx.tcgen05.fence.after_thread_sync()
            for i in T.serial(TILE_N // STRIP, unroll=True):
                if problem.K > 0:
                    Tx.wg.copy_async(strip, sums[source.stage, :, i * STRIP : (i + 1) * STRIP])
                    T.ptx.tcgen05.wait.ld()
                T.ptx.tcgen05.fence.before_thread_sync()
                if thread == 0:
                    T.ptx.cp_async.bulk.wait_group(1)
                T.cuda.warpgroup_sync(1)
                if i == TILE_N // STRIP - 1 and thread == 0:
                    drained.arrive(source.stage, rank=0)
                start = left + i * STRIP
                problem.finish(Tx.wg, d_strips[i % 2, :, :], strip, item, top, start)
                T.ptx.fence.proxy_async("shared::cta")
                T.cuda.warpgroup_sync(1)
                if thread == 0:
                    result = box(problem.D, item, top, ROWS, start, STRIP)
                    Tx.copy_async(result, d_strips[i % 2, :, :])
                    T.ptx.cp_async.bulk.commit_group()
            source.advance()
        if thread == 0:
            T.ptx.cp_async.bulk.wait_group(0, read=False)

    if warp < 4:
        store()
    elif warp == LOADER and T.ptx.elect_sync():
        load()
    elif warp == MULTIPLIER and rank == 0:
        multiply()

    T.cuda.warp_sync()
    T.cuda.cluster_sync()
    if warp == MULTIPLIER:
        T.ptx.tcgen05.fence.after_thread_sync()
        T.ptx.tcgen05.dealloc(tmem_base[0], COLUMNS, cta_group=2)
