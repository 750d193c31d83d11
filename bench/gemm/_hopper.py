# The parts of a Hopper kernel. One warpgroup, the producer, feeds a ring of stages by TMA. The
# others, the consumers, multiply by wgmma and store by TMA.

from _dense import box, elements_in, is_fp8, swizzle_for
from flatir.pieces import BarrierRing, PipelineState, wgmma_fragment
from flatir.script import T, Tx, dict

SHARED_BYTES = 226 * 1024
# The kernel may start while the one before it runs. Block.start waits for that one.
LAUNCH = dict(
    launch=T.cuda.LaunchConfig(programmatic_stream_serialization=True),
    kernel_attrs=T.cuda.KernelAttributes(min_blocks_per_sm=1),
)


@T.inline
def Block(blocks, consumers, cluster=1):
    """Who a thread is. The shuffles tell the assembler that a warp's threads agree."""
    index = T.cta_id([blocks])
    rank = T.cta_id_in_cluster([cluster]) if cluster > 1 else 0
    warpgroup = T.cuda.shfl(T.warpgroup_id([1 + consumers]), 0)
    thread = T.thread_id_in_wg([128])
    warp = T.cuda.shfl(thread // 32, 0)

    @T.inline
    def start(barriers):
        if warpgroup == 1 and thread == 0:
            for ring in barriers:
                ring.init()
            T.ptx.fence.mbarrier_init()
        if cluster > 1:
            T.cuda.cluster_sync()
        else:
            T.cuda.cta_sync()
        # So far, this may have run beside the kernel before it. Global memory comes next.
        T.ptx.griddepcontrol.launch_dependents()
        T.ptx.griddepcontrol.wait()

    @T.inline
    def specialise(produce, consume, relay=None):
        if warpgroup == 0:
            if consumers > 1:
                T.ptx.setmaxnreg.dec(40)
            if warp == 0 and T.ptx.elect_sync():
                produce()
            elif cluster > 1 and 32 <= thread < 32 + cluster:
                relay(thread - 32)  # pyright: ignore
        else:
            if consumers > 1:
                T.ptx.setmaxnreg.inc(232)
            consume(warpgroup - 1)
        # No block leaves while another may still signal its barriers.
        if cluster > 1:
            T.cuda.warp_sync()
            T.cuda.cluster_sync()

    return dict(
        index=index, rank=rank, thread=thread, warp=warp, consumers=consumers, cluster=cluster,
        start=start, specialise=specialise,
    )


def strip_for(width, dtype):
    """How many columns of D leave at a time."""
    return min(width & -width, elements_in(128, dtype))


def stages_for(problem, consumers, height, width, depth, more_bytes=0):
    """As many as fit beside the strips of D."""
    strips = consumers * 2 * 64 * strip_for(width, problem.out) * problem.out.bits // 8
    stage = (height + width) * depth * problem.dtype.bits // 8 + more_bytes
    return (SHARED_BYTES - strips) // stage


@T.inline
def Stages(problem, pool, count, height, width, depth):
    """The tiles of A and B in shared memory."""
    a, b = T.meta_var((problem.a, problem.b))
    assert count >= 2, "the ring needs two stages or more"
    if a.transposed or b.transposed:
        a_tiles = a.stages(pool, count, height, depth)
        b_tiles = b.stages(pool, count, width, depth)
        return dict(a=a_tiles, b=b_tiles, b_first=0, count=count, shape=(height, width, depth))
    # A stage is A's rows and then B's. Under a tile of fewer than 64 rows, wgmma reads on into B,
    # and those sums are dropped. That is faster than having TMA pad with zeros.
    tiles = a.stages(pool, count, height + width, depth)
    return dict(a=tiles, b=tiles, b_first=height, count=count, shape=(height, width, depth))


@T.inline
def Ring(problem, block, pool, stages, readers, more_bytes=0):
    """The blocks of a cluster take tiles one above the other, so each loads a share of B and
    delivers it to all. A stage is free again once `readers` have arrived in each."""
    a, b, cluster = T.meta_var((problem.a, problem.b, block.cluster))
    height, width, depth = T.meta_var(stages.shape)
    stage_bytes = T.meta_var((height + width) * depth * problem.dtype.bits // 8 + more_bytes)
    full = BarrierRing(pool, stages.count)
    used = BarrierRing(pool, stages.count, arrivals=readers)
    empty = BarrierRing(pool, stages.count, arrivals=cluster) if cluster > 1 else used

    def part(operand, tiles, stage, first, rows, k=0, length=depth):
        if operand.transposed:
            return tiles[stage, k : k + length, first : first + rows]
        return tiles[stage, first : first + rows, k : k + length]

    @T.inline
    def load(state, item, top, left, step):
        k = step * depth
        empty.wait(state)
        full.expect(state.stage, stage_bytes)
        signal = dict(mbar=full.at(state.stage), prefetch_tensormap=True)
        Tx.copy_async(
            part(a, stages.a, state.stage, 0, height), a.tile(item, top, height, k, depth), **signal
        )
        # A share is some whole lines of B's tile, as it is stored.
        rows = T.meta_var(width if b.transposed else width // cluster)
        length = T.meta_var(depth // cluster if b.transposed else depth)
        first = T.meta_var(0 if b.transposed else block.rank * rows)
        skipped = T.meta_var(block.rank * length if b.transposed else 0)
        Tx.copy_async(
            part(b, stages.b, state.stage, stages.b_first + first, rows, skipped, length),
            b.tile(item, left + first, rows, k + skipped, length),
            cta_mask=(1 << cluster) - 1 if cluster > 1 else 0,
            **signal,
        )

    # Signalling another block takes a fence, which an idle warp spares the consumers.
    @T.inline
    def relay(state, peer, steps):
        for _ in T.serial(steps, unroll=False):
            used.wait(state)
            empty.arrive(state.stage, rank=peer)
            state.advance()

    @T.inline
    def start_product(sums, stage, first_row, accum):
        Tx.wg.gemm_async(
            sums,
            part(a, stages.a, stage, first_row, sums.shape[0]),
            part(b, stages.b, stage, stages.b_first, width),
            transA=a.transposed, transB=b.transposed, accum=accum, **problem.options,
        )
        T.ptx.wgmma.commit_group()

    return dict(
        count=stages.count, full=full, used=used, load=load, relay=relay,
        start_product=start_product, barriers=(full, used, empty) if cluster > 1 else (full, used),
    )


@T.inline
def registers(rows, columns, dtype):
    tile = T.alloc_local((rows, columns), dtype, layout=wgmma_fragment(rows, columns))
    return tile


@T.inline
def Consumer(problem, block, ring, first_row, rows, columns):
    """Multiplies some rows of each stage. A tile is `start`, a `step` for each stage, and `end`."""
    use = PipelineState(ring.count)
    previous: T.int32 = 0
    sums = registers(rows, columns, problem.sums)
    # wgmma keeps only 14 bits of a sum of fp8, so it gets no more than a step to add.
    promotes = T.meta_var(is_fp8(problem.dtype))
    partial = registers(rows, columns, "float32") if promotes else None

    @T.inline
    def start():
        if promotes:
            Tx.wg.zero(sums)

    @T.inline
    def step(follows, zeroed=False):
        ring.full.wait(use)
        if promotes:
            ring.start_product(partial, use.stage, first_row, False)
            T.ptx.wgmma.wait_group(0)
            if block.thread == 0:
                ring.used.arrive(use.stage)
            Tx.wg.add(sums, sums, partial)
        else:
            ring.start_product(sums, use.stage, first_row, zeroed or follows)
            # One product stays in flight, so the tensor cores never wait for this warp.
            T.ptx.wgmma.wait_group(1)
            if follows and block.thread == 0:
                ring.used.arrive(previous)
            previous = use.stage
        use.advance()

    @T.inline
    def end(has_steps):
        if not promotes:
            T.ptx.wgmma.wait_group(0)
            if has_steps and block.thread == 0:
                ring.used.arrive(previous)

    @T.inline
    def multiply(steps, once_issued=None):
        """All three at once."""
        Tx.wg.zero(sums)
        for i in T.serial(steps, unroll=False):
            step(i > 0, zeroed=True)
        if once_issued is not None:
            once_issued()
        end(steps > 0)

    return dict(sums=sums, use=use, start=start, step=step, end=end, multiply=multiply)


@T.inline
def Strips(D, block, pool, width):
    """D leaves in strips. Each warp stores its own 16 rows, through two buffers that take turns."""
    STRIP = T.meta_var(strip_for(width, D.dtype))
    swizzle = T.meta_var(swizzle_for(STRIP, D.dtype))
    strips = pool.alloc((block.consumers, 2, 64, STRIP), D.dtype, swizzle=swizzle)

    @T.inline
    def of(consumer):
        turn: T.int32 = 0
        leads = T.meta_var(block.thread % 32 == 0)

        @T.inline
        def store(result, item, top, left, i, first_row=0, height=64):
            if leads:
                T.ptx.cp_async.bulk.wait_group(1)
            T.cuda.warp_sync()
            strip = result[first_row : first_row + 64, i * STRIP : (i + 1) * STRIP]
            Tx.wg.cast(strips[consumer, turn, :, :], strip)
            T.ptx.fence.proxy_async("shared::cta")
            T.cuda.warp_sync()
            own = T.meta_var(block.warp * 16)
            if leads and (height >= 64 or own < height):
                Tx.copy_async(
                    box(D, item, top + first_row + own, 16, left + i * STRIP, STRIP),
                    strips[consumer, turn, own : own + 16, :],
                    prefetch_tensormap=True,
                )
                T.ptx.cp_async.bulk.commit_group()
            turn = turn ^ 1

        @T.inline
        def store_all(result, item, top, left, height=64):
            for first_row in tuple(range(0, result.shape[0], 64)):
                for i in T.serial(width // STRIP, unroll=True):
                    store(result, item, top, left, i, first_row, height)

        @T.inline
        def finish():
            if leads:
                T.ptx.cp_async.bulk.wait_group(0, read=False)

        return dict(store=store, store_all=store_all, finish=finish)

    return dict(count=width // STRIP, of=of)
