# D = A B^T for Hopper. Each block stays on its multiprocessor and walks over tiles. One warpgroup
# feeds a ring of stages by TMA, and two multiply 64 rows each by wgmma. The blocks of a cluster
# take tiles one above the other, so each loads a share of B and delivers it to all.

from flatir.pieces import BarrierRing, PipelineState, TileScheduler, wgmma_fragment
from tvm_tirx.layout import SwizzleMode

TILE_M, CONSUMERS = 128, 2
WIDE, NARROW = SwizzleMode.SWIZZLE_128B_ATOM, SwizzleMode.SWIZZLE_64B_ATOM


def stage_bytes(width, depth):
    return (TILE_M + width) * depth * 2


@T.inline
def launch(A, B, D, blocks, TILE_N, TILE_K, STAGES, CLUSTER, GROUP):
    assert TILE_N in (64, 128, 256) and STAGES >= 2, (
        "TILE_N is 64, 128 or 256, with two stages or more"
    )
    (M, K), N = A.shape, B.shape[0]
    SHARE, STRIP = T.meta_var((TILE_N // CLUSTER, min(64, TILE_N // 2)))
    steps = T.ceildiv(K, TILE_K)
    rows, columns = T.ceildiv(M, TILE_M * CLUSTER), T.ceildiv(N, TILE_N)
    scheduler = TileScheduler(rows, columns, CLUSTER, GROUP, blocks)

    T.device_entry(kernel_attrs=T.cuda.KernelAttributes(min_blocks_per_sm=1))
    block = T.cta_id([scheduler.blocks])
    rank = T.cta_id_in_cluster([CLUSTER])
    warpgroup = T.cuda.shfl(T.warpgroup_id([1 + CONSUMERS]), 0)
    thread = T.thread_id_in_wg([128])

    pool = T.SMEMPool()
    a_tiles = pool.alloc((STAGES, TILE_M, TILE_K), A.dtype, swizzle=WIDE)
    b_tiles = pool.alloc((STAGES, TILE_N, TILE_K), A.dtype, swizzle=WIDE)
    d_strips = pool.alloc(
        (CONSUMERS, 2, 64, STRIP), D.dtype, swizzle=WIDE if STRIP == 64 else NARROW
    )
    full = BarrierRing(pool, STAGES)
    used = BarrierRing(pool, STAGES, arrivals=CONSUMERS)
    empty = BarrierRing(pool, STAGES, arrivals=CLUSTER) if CLUSTER > 1 else used
    if warpgroup == 0 and thread == 0:
        for ring in (full, used, empty) if CLUSTER > 1 else (full, used):
            ring.init()
        T.ptx.fence.mbarrier_init()
    T.cuda.cluster_sync()

    def corner(tile):
        row, column = scheduler.position(tile)
        return (row * CLUSTER + rank) * TILE_M, column * TILE_N

    @T.inline
    def produce():
        load = PipelineState(STAGES, producer=True)
        for tile in scheduler.tiles_of(block):
            top, left = corner(tile)
            first = rank * SHARE
            for step in T.serial(steps, unroll=False):
                k = step * TILE_K
                empty.wait(load)
                full.expect(load.stage, stage_bytes(TILE_N, TILE_K))
                Tx.copy_async(
                    a_tiles[load.stage, :, :],
                    A[top : top + TILE_M, k : k + TILE_K],
                    mbar=full.at(load.stage),
                )
                Tx.copy_async(
                    b_tiles[load.stage, first : first + SHARE, :],
                    B[left + first : left + first + SHARE, k : k + TILE_K],
                    mbar=full.at(load.stage),
                    cta_mask=(1 << CLUSTER) - 1 if CLUSTER > 1 else 0,
                )
                load.advance()

    # Signalling another block takes a fence, which an idle warp spares the consumers.
    @T.inline
    def relay(peer):
        done = PipelineState(STAGES)
        for _ in scheduler.tiles_of(block):
            for _ in T.serial(steps, unroll=False):
                used.wait(done)
                empty.arrive(done.stage, rank=peer)
                done.advance()

    @T.inline
    def multiply(sums, use, first):
        previous: T.int32 = 0
        for step in T.serial(steps, unroll=False):
            full.wait(use)
            Tx.wg.gemm_async(
                sums,
                a_tiles[use.stage, first : first + 64, :],
                b_tiles[use.stage, :, :],
                accum=step > 0,
            )
            T.ptx.wgmma.commit_group()
            # One product stays in flight, so the tensor cores never wait for this warp.
            T.ptx.wgmma.wait_group(1)
            if step > 0 and thread == 0:
                used.arrive(previous)
            previous = use.stage
            use.advance()
        T.ptx.wgmma.wait_group(0)
        if thread == 0:
            used.arrive(previous)

    # Two buffers take turns, so one strip is converted while the one before is stored.
    @T.inline
    def store(sums, consumer, top, left):
        for i in T.serial(TILE_N // STRIP, unroll=True):
            strip = T.alloc_local((64, STRIP), D.dtype, layout=wgmma_fragment(64, STRIP))
            Tx.wg.cast(strip, sums[:, i * STRIP : (i + 1) * STRIP])
            if thread == 0:
                T.ptx.cp_async.bulk.wait_group(1)
            T.cuda.warpgroup_sync(1 + consumer)
            Tx.wg.copy(d_strips[consumer, i % 2, :, :], strip)
            T.ptx.fence.proxy_async("shared::cta")
            T.cuda.warpgroup_sync(1 + consumer)
            if thread == 0:
                start = left + i * STRIP
                Tx.copy_async(
                    D[top : top + 64, start : start + STRIP], d_strips[consumer, i % 2, :, :]
                )
                T.ptx.cp_async.bulk.commit_group()

    if warpgroup == 0:
        T.ptx.setmaxnreg.dec(40)
        if T.cuda.shfl(thread // 32, 0) == 0 and T.ptx.elect_sync():
            produce()
        elif CLUSTER > 1 and 32 <= thread < 32 + CLUSTER:
            relay(thread - 32)
    else:
        T.ptx.setmaxnreg.inc(232)
        consumer = warpgroup - 1
        use = PipelineState(STAGES)
        sums = T.alloc_local((64, TILE_N), "float32", layout=wgmma_fragment(64, TILE_N))
        # A tile's first product overwrites these, unless K is 0.
        Tx.wg.zero(sums)
        for tile in scheduler.tiles_of(block):
            top, left = corner(tile)
            if steps > 0:
                multiply(sums, use, consumer * 64)
            store(sums, consumer, top + consumer * 64, left)
        if thread == 0:
            T.ptx.cp_async.bulk.wait_group(0, read=False)

    # No block leaves while another may still signal its barriers.
    T.cuda.warp_sync()
    T.cuda.cluster_sync()


def sm_90a(
    dtype="float16", TILE_N=None, TILE_K=64, STAGES=None, CLUSTER=None, GROUP=8, MAX_BLOCKS=None
):
    def options(width):
        stages = STAGES or 192 * 1024 // stage_bytes(width, TILE_K)
        return width, TILE_K, stages, CLUSTER or (2 if width == 256 else 1), GROUP

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        blocks = MAX_BLOCKS or T.cuda.sm_count()
        # Wide tiles load the least, but a small problem has too few of them to fill the card.
        if TILE_N is not None:
            launch(A, B, D, blocks, *options(TILE_N))
        elif T.ceildiv(M, TILE_M) * T.ceildiv(N, 64) <= blocks:
            launch(A, B, D, blocks, *options(64))
        elif T.ceildiv(M, TILE_M) * T.ceildiv(N, 128) <= blocks:
            launch(A, B, D, blocks, *options(128))
        else:
            launch(A, B, D, blocks, *options(256))
