# D = A B^T for Hopper. Each block stays on its multiprocessor and walks over tiles. One warpgroup
# feeds a ring of stages by TMA, and the others multiply 64 rows each by wgmma. The blocks of a
# cluster take tiles one above the other, so each loads a share of B and delivers it to all.

from flatir.pieces import BarrierRing, PipelineState, TileScheduler, wgmma_fragment
from tvm_tirx.layout import SwizzleMode

# Height, width, and blocks in a cluster. The first loads the least; the others fill the card where
# it would not.
TILES = (
    (128, 256, 2), (128, 240, 1), (128, 192, 2), (128, 128, 1), (128, 112, 1),
    (64, 128, 1), (64, 64, 1), (16, 64, 1),
)
# For rows of 16, 32 and 64 elements.
SWIZZLES = (
    SwizzleMode.SWIZZLE_32B_ATOM, SwizzleMode.SWIZZLE_64B_ATOM, SwizzleMode.SWIZZLE_128B_ATOM,
)


@T.inline
def launch(A, B, D, blocks, TILE_M, TILE_N, CLUSTER, TILE_K, STAGES, GROUP):
    assert TILE_M in (16, 32, 64, 128) and TILE_N % 16 == 0 and TILE_N >= 64, (
        "TILE_M is 16, 32, 64 or 128, and TILE_N a multiple of 16 from 64"
    )
    (M, K), N = A.shape, B.shape[0]
    CONSUMERS, SHARE = T.meta_var((max(TILE_M // 64, 1), TILE_N // CLUSTER))
    STRIP = T.meta_var(min(TILE_N & -TILE_N, 64))
    STRIPS, STAGE_BYTES = T.meta_var((TILE_N // STRIP, (TILE_M + TILE_N) * TILE_K * 2))
    RING = T.meta_var(STAGES or (226 * 1024 - CONSUMERS * 256 * STRIP) // STAGE_BYTES)
    assert RING >= 2, "the ring needs two stages or more"
    steps = T.ceildiv(K, TILE_K)
    rows, columns = T.ceildiv(M, TILE_M * CLUSTER), T.ceildiv(N, TILE_N)
    scheduler = TileScheduler(rows, columns, CLUSTER, GROUP, blocks)

    T.device_entry(
        launch=T.cuda.LaunchConfig(programmatic_stream_serialization=True),
        kernel_attrs=T.cuda.KernelAttributes(min_blocks_per_sm=1),
    )
    block = T.cta_id([scheduler.blocks])
    rank = T.cta_id_in_cluster([CLUSTER]) if CLUSTER > 1 else 0
    warpgroup = T.cuda.shfl(T.warpgroup_id([1 + CONSUMERS]), 0)
    thread = T.thread_id_in_wg([128])
    warp = T.cuda.shfl(thread // 32, 0)

    # A stage is A's rows and then B's. Under a tile of fewer than 64 rows, wgmma reads on into B,
    # and those sums are dropped. That is faster than having TMA pad with zeros.
    pool = T.SMEMPool()
    tiles = pool.alloc((RING, TILE_M + TILE_N, TILE_K), A.dtype, swizzle=SWIZZLES[2])
    strips = pool.alloc((CONSUMERS, 2, 64, STRIP), D.dtype, swizzle=SWIZZLES[STRIP // 32])
    full = BarrierRing(pool, RING)
    used = BarrierRing(pool, RING, arrivals=CONSUMERS)
    empty = BarrierRing(pool, RING, arrivals=CLUSTER) if CLUSTER > 1 else used
    if warpgroup == 1 and thread == 0:
        for ring in (full, used, empty) if CLUSTER > 1 else (full, used):
            ring.init()
        T.ptx.fence.mbarrier_init()
    if CLUSTER > 1:
        T.cuda.cluster_sync()
    else:
        T.cuda.cta_sync()
    # So far, this may have run beside the kernel before it. Global memory comes next.
    T.ptx.griddepcontrol.launch_dependents()
    T.ptx.griddepcontrol.wait()

    def corner(tile):
        row, column = scheduler.position(tile)
        return (row * CLUSTER + rank) * TILE_M, column * TILE_N

    @T.inline
    def produce():
        load = PipelineState(RING, producer=True)
        first = rank * SHARE
        for tile in scheduler.tiles_of(block):
            top, left = corner(tile)
            for step in T.serial(steps, unroll=False):
                k = step * TILE_K
                empty.wait(load)
                full.expect(load.stage, STAGE_BYTES)
                Tx.copy_async(
                    tiles[load.stage, 0:TILE_M, :],
                    A[top : top + TILE_M, k : k + TILE_K],
                    mbar=full.at(load.stage),
                    prefetch_tensormap=True,
                )
                Tx.copy_async(
                    tiles[load.stage, TILE_M + first : TILE_M + first + SHARE, :],
                    B[left + first : left + first + SHARE, k : k + TILE_K],
                    mbar=full.at(load.stage),
                    cta_mask=(1 << CLUSTER) - 1 if CLUSTER > 1 else 0,
                    prefetch_tensormap=True,
                )
                load.advance()

    # Signalling another block takes a fence, which an idle warp spares the consumers.
    @T.inline
    def relay(peer):
        done = PipelineState(RING)
        for _ in scheduler.tiles_of(block):
            for _ in T.serial(steps, unroll=False):
                used.wait(done)
                empty.arrive(done.stage, rank=peer)
                done.advance()

    @T.inline
    def consume(consumer):
        use = PipelineState(RING)
        previous: T.int32 = 0
        sums = T.alloc_local((64, TILE_N), "float32", layout=wgmma_fragment(64, TILE_N))
        # The tile before, which is stored during this one's first steps, and where it goes.
        result = T.alloc_local((64, TILE_N), D.dtype, layout=wgmma_fragment(64, TILE_N))
        top: T.int32 = -1
        left: T.int32 = 0
        turn: T.int32 = 0

        @T.inline
        def multiply(step):
            full.wait(use)
            Tx.wg.gemm_async(
                sums,
                tiles[use.stage, consumer * 64 : consumer * 64 + 64, :],
                tiles[use.stage, TILE_M : TILE_M + TILE_N, :],
                accum=step > 0,
            )
            T.ptx.wgmma.commit_group()
            # One product stays in flight, so the tensor cores never wait for this warp.
            T.ptx.wgmma.wait_group(1)
            if step > 0 and thread == 0:
                used.arrive(previous)
            previous = use.stage
            use.advance()

        # Each warp stores its own 16 rows, through two buffers that take turns.
        @T.inline
        def store(i):
            if thread % 32 == 0:
                T.ptx.cp_async.bulk.wait_group(1)
            T.cuda.warp_sync()
            Tx.wg.copy(strips[consumer, turn, :, :], result[:, i * STRIP : (i + 1) * STRIP])
            T.ptx.fence.proxy_async("shared::cta")
            T.cuda.warp_sync()
            if thread % 32 == 0 and (TILE_M >= 64 or warp * 16 < TILE_M):
                row, column = top + warp * 16, left + i * STRIP
                Tx.copy_async(
                    D[row : row + 16, column : column + STRIP],
                    strips[consumer, turn, warp * 16 : warp * 16 + 16, :],
                    prefetch_tensormap=True,
                )
                T.ptx.cp_async.bulk.commit_group()
            turn = turn ^ 1

        # A tile's first product overwrites these, unless K is 0.
        Tx.wg.zero(sums)
        for tile in scheduler.tiles_of(block):
            for step in T.serial(STRIPS, unroll=True):
                if step < steps:
                    multiply(step)
                if top >= 0:
                    store(step)
            place = corner(tile)
            top = place[0] + consumer * 64
            left = place[1]
            for step in T.serial(STRIPS, steps, unroll=False):
                multiply(step)
            T.ptx.wgmma.wait_group(0)
            if steps > 0 and thread == 0:
                used.arrive(previous)
            Tx.wg.cast(result, sums)
        for i in T.serial(STRIPS, unroll=True):
            store(i)
        if thread % 32 == 0:
            T.ptx.cp_async.bulk.wait_group(0, read=False)

    if warpgroup == 0:
        if CONSUMERS > 1:
            T.ptx.setmaxnreg.dec(40)
        if warp == 0 and T.ptx.elect_sync():
            produce()
        elif CLUSTER > 1 and 32 <= thread < 32 + CLUSTER:
            relay(thread - 32)
    else:
        if CONSUMERS > 1:
            T.ptx.setmaxnreg.inc(232)
        consume(warpgroup - 1)

    # No block leaves while another may still signal its barriers.
    if CLUSTER > 1:
        T.cuda.warp_sync()
        T.cuda.cluster_sync()


def cost(M, N, blocks, height, width, cluster):
    """The tiles of the busiest block, times a step's products and the rows that it loads."""
    tiles = T.int64(T.ceildiv(M, height * cluster)) * T.ceildiv(N, width)
    waves = T.ceildiv(tiles, T.max(blocks // cluster, 1))
    return waves * (max(height, 64) * width // 16 + height + width // cluster)


def sm_90a(dtype="float16", TILE=None, TILE_K=64, STAGES=None, GROUP=8, MAX_BLOCKS=None):
    choices = TILES if TILE is None else (TILE,)

    @T.function
    def gemm[M, N, K](
        A: T.Tensor((M, K), dtype), B: T.Tensor((N, K), dtype), D: T.Tensor((M, N), dtype)
    ):
        assert N % 8 == 0 and K % 8 == 0, ("ValueError", ["N and K must be multiples of 8"])
        blocks = MAX_BLOCKS or T.cuda.sm_count()
        costs = [cost(M, N, blocks, *tile) for tile in choices]
        best: T.int32 = 0
        least: T.int64 = costs[0]
        for i, spent in enumerate(costs):
            if spent < least:
                best = i
                least = spent
        for i, tile in enumerate(choices):
            if best == i:
                launch(A, B, D, blocks, *tile, TILE_K, STAGES, GROUP)
